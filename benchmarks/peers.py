"""What each whole job costs a peer on this machine. The peers are imported only in the processes that time them."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from benchmarks.measuring import Session

#: Runs to the end on one AMD EPYC core with bilby 2.8.3 and the settings of bilby_peer.py, in CPU seconds, and the
#: seconds that one relative-binning call took there.
RECORDED = {"bayes-factor": 1334}
RECORDED_CALL = 261e-6
#: cogwheel 1.6.0 with nautilus on GW150914 in GR, run to the end: the CPU seconds up to 2,000 effective samples and a
#: steady ln Z, and the seconds of that same call of bilby's on its machine. A test of GR needs two such runs.
COGWHEEL = {"gw150914": 245, "gw150914-xphm": 808}
COGWHEEL_CALL = 106e-6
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
    """A recorded cost, rescaled by a live timing; but in full mode bilby runs to the end."""
    if study.startswith("lisa"):
        seconds = _call_seconds(session, "lisabeta", "linear_residuals")
        return PeerCost(LISA_CALLS * seconds, f"estimate: 3e7 lisabeta calls of {seconds * 1e6:.0f} µs")
    if study in COGWHEEL:
        scale = _call_seconds(session, "bilby", "relative_binning") / COGWHEEL_CALL
        return PeerCost(
            2 * COGWHEEL[study] * scale, f"estimate: twice cogwheel's recorded {COGWHEEL[study]} s × {scale:.2f}"
        )
    if session.full:
        found = session.isolated(peer_call, "bilby", "paper_bayes_factor", str(session.scratch))
        return PeerCost(found["seconds"], f"bilby run to the end: {found['answer']}")
    scale = _call_seconds(session, "bilby", "relative_binning") / RECORDED_CALL
    return PeerCost(RECORDED[study] * scale, f"estimate: bilby's recorded {RECORDED[study]:,} s × {scale:.2f}")


@cache
def _call_seconds(session: Session, module: str, function: str) -> float:
    return session.isolated(peer_call, module, function)["seconds"]
