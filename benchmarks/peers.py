"""What each whole job costs a peer on this machine. The peers are imported only in the processes that time them."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from benchmarks.measuring import Session

#: Runs to the end on one AMD EPYC core with bilby 2.8.3 and the settings of bilby_peer.py, in CPU seconds, and the
#: seconds that one relative-binning call took there.
RECORDED = {"bayes-factor": 1334, "gw150914": 1996}
RECORDED_CALL = 261e-6
#: A floor for one 19-parameter posterior by dynesty: 112 nats of information, 1,000 live points and 60 accepted steps
#: at an assumed acceptance of 25%. The acceptance measured near the posterior is at most 0.1%.
LISA_CALLS = 3e7


@dataclass(frozen=True)
class PeerCost:
    seconds: float
    how: str


def peer_call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(f"benchmarks.{module}_peer"), function)(*arguments)


@cache
def peer_cost(session: Session, study: str) -> PeerCost:
    """In full mode bilby runs to the end; otherwise its recorded cost is rescaled by a live timing."""
    if study.startswith("lisa"):
        seconds = _call_seconds(session, "lisabeta", "linear_residuals")
        return PeerCost(LISA_CALLS * seconds, f"estimate: 3e7 lisabeta calls of {seconds * 1e6:.0f} µs")
    if session.full:
        function = {"bayes-factor": "paper_bayes_factor", "gw150914": "gw150914"}[study]
        found = session.isolated(peer_call, "bilby", function, str(session.scratch))
        return PeerCost(found["seconds"], f"bilby run to the end: {found['answer']}")
    scale = _call_seconds(session, "bilby", "relative_binning") / RECORDED_CALL
    return PeerCost(RECORDED[study] * scale, f"estimate: bilby's recorded {RECORDED[study]:,} s × {scale:.2f}")


@cache
def _call_seconds(session: Session, module: str, function: str) -> float:
    return session.isolated(peer_call, module, function)["seconds"]
