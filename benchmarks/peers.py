"""Peers run to the end, each followed at once by dephase on the same study. Each is imported where it is timed."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.commands import PAPER, XPHM, accuracy
from benchmarks.measuring import EXAMPLES, SHARED, Session, figures
from dephase.results.summary import Table
from validation.populations import beside_gwfast

HEADER = ["study", "peer's CPU s", "peer's result", "dephase's CPU s", "dephase's result", "peer / dephase"]


def peer_call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(f"benchmarks.{module}_peer"), function)(*arguments)


def _side_by_side(session: Session, study: Path, peer: str, argument: str) -> list[Any]:
    theirs = session.isolated(peer_call, peer, "sampled", argument)
    ours = [session.warm("run", study) for _ in range(3)]
    seconds, result = median(usage.cpu for usage in ours), ours[0].failure or accuracy(study.stem, ours[0].output)
    ratio = figures(theirs["seconds"] / seconds)
    return [study.stem, figures(theirs["seconds"]), theirs["answer"], figures(seconds), result, ratio]


def cogwheel(session: Session) -> Table:
    studies = (SHARED / "studies" / "gw150914.toml", XPHM)
    caption = (
        f"cogwheel {version('cogwheel-pe')} samples GR alone. dephase's command gives both hypotheses and a report."
    )
    return Table(caption, HEADER, [_side_by_side(session, study, "cogwheel", study.stem) for study in studies])


def bilby(session: Session) -> Table:
    caption = f"bilby {version('bilby')} with relative binning and nautilus, for both hypotheses."
    return Table(caption, HEADER, [_side_by_side(session, PAPER, "bilby", str(session.scratch))])


def lisabeta(session: Session) -> Table:
    caption = (
        f"lisabeta {version('lisabeta')} samples GR's 11 parameters and gives no evidence, so its cost is a floor. "
        "dephase's command gives that posterior, the one with 19 parameters, both evidences and a report."
    )
    row = _side_by_side(session, EXAMPLES / "lisa-generation.toml", "lisabeta", str(session.scratch))
    return Table(caption, HEADER, [row])


def gwfast(session: Session) -> Table:
    return gwfast_table(session.isolated(beside_gwfast, {"sources": 1000}))


def gwfast_table(found: dict[str, Any]) -> Table:
    ours, theirs = found["seconds"], found["their_seconds"]
    caption = "The Fisher matrix of one source in three detectors, with IMRPhenomD and the Earth's rotation."
    header = ["gwfast's CPU ms", "dephase's CPU ms", "gwfast / dephase"]
    return Table(caption, header, [[figures(theirs * 1e3), figures(ours * 1e3), figures(theirs / ours)]])
