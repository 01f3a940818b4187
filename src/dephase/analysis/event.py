"""What a catalogue needs of one event, and the reasons why two events may not belong together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import isclose
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase.errors import InputError
from dephase.parameters import DEVIATIONS, DISPERSION, POST_NEWTONIAN
from dephase.priors import Distribution

if TYPE_CHECKING:
    from dephase.results.result import Result

#: Mergers closer than this (s) are one event; the network's rate makes a chance coincidence negligible.
_COINCIDENCE = 1.0
_COMPARED_SAMPLES = 100


@dataclass(frozen=True, eq=False)
class Event:
    """The posterior of one event's deviations. Only the first two fields are needed; the rest add checks and odds."""

    label: str
    samples: Mapping[str, np.ndarray]  # of the free deviations
    weights: np.ndarray | None = None
    priors: Mapping[str, Distribution] = field(default_factory=dict)  # one that is missing is taken as flat
    effective_samples: float | None = None
    evidences: Mapping[tuple[str, ...], tuple[float, float]] = field(default_factory=dict)  # (ln Z, error); () is GR
    settings: Mapping[str, Any] = field(default_factory=dict)  # laid out as a study's; empty for another code's file
    time: float | None = None  # GPS time of an observed merger, s
    simulation: tuple[float, ...] | None = None  # numbers that tell one simulated data set from another
    file: Path | None = None  # another code's file, which may hold several analyses of its event

    @classmethod
    def from_result(cls, result: "Result", label: str) -> "Event":
        described = result.prior.describe()
        study = {key: value for key, value in (result.study or {}).items() if key != "campaign"}
        settings = study | {
            "waveform": {key: result.model[key] for key in ("model", "dchi_scales")},
            "cosmology": vars(result.prior.cosmology),
            "prior": {name: entry for name, entry in described.items() if name not in result.deviations},
            "test": {name: described[name] for name in result.deviations},
        }
        injection, times = result.injection, result.test.samples.get("geocent_time", result.epoch)
        return cls(
            label,
            result.deviation_samples,
            priors={name: result.prior.distributions[name] for name in result.deviations},
            effective_samples=result.test.effective_samples,
            evidences={tuple(sorted(k)): (h.ln_evidence, h.ln_evidence_error) for k, h in result.hypotheses.items()},
            settings=settings,
            time=None if injection else float(np.median(times)),
            simulation=(result.ln_noise_evidence, injection["chirp_mass"], injection["snr"]) if injection else None,
        )


def common_deviations(events: Sequence[Event], wanted: Iterable[str] | None = None) -> tuple[str, ...]:
    """The deviations to combine: those wanted, or else all, which must then be the same in every event."""
    first = events[0]
    names = tuple(dict.fromkeys(wanted or first.samples))
    for event in events:
        free = ", ".join(event.samples)
        if not free:
            raise InputError(f"{event.label} has no deviation from GR that varies, so there is nothing to combine")
        if not wanted and event.samples.keys() != first.samples.keys():
            shared = [name for name in names if all(name in other.samples for other in events)]
            advice = f"; --parameters {','.join(shared)} combines what they have in common" if shared else ""
            raise InputError(f"{first.label} tests {', '.join(names)}, but {event.label} tests {free}{advice}")
        if missing := [name for name in names if name not in event.samples]:
            raise InputError(f"{event.label} does not test {', '.join(missing)}; it tests {free}")
    return names


def check_conventions(events: Sequence[Event], names: Sequence[str]) -> None:
    """Refuse events in which the same name means different things."""
    meanings: dict[str, Any] = {
        "the deviations that are fixed away from GR": lambda settings: {
            name: value for name, value in settings["prior"].items() if name in DEVIATIONS and value != 0
        }
    }
    if POST_NEWTONIAN.keys() & names:
        meanings["dchi_scales"] = lambda settings: settings["waveform"]["dchi_scales"]
    if DISPERSION.keys() & names:
        meanings["the cosmology, which scales dispersion"] = lambda settings: settings["cosmology"]
    known = [event for event in events if event.settings]
    for what, read in meanings.items():
        for event in known[1:]:
            if (ours := read(event.settings)) != (theirs := read(known[0].settings)):
                raise InputError(f"{known[0].label} and {event.label} differ in {what}: {theirs} against {ours}")


def check_distinct(events: Sequence[Event], name: str, simulated: bool) -> None:
    """Refuse two analyses of the same data, which would count it twice. ``name`` is a deviation that all have."""
    for a, b, reason in _duplicates(events, name, simulated):
        raise InputError(f"{a.label} and {b.label} are the same event, which would count twice: {reason}")


def _duplicates(events: Sequence[Event], name: str, simulated: bool) -> Iterator[tuple[Event, Event, str]]:
    """Each rule sorts the events so that duplicates become neighbours, which is quicker than comparing every pair."""

    def neighbours(key: Callable[[Event], Any]) -> Iterator[tuple[Event, Event]]:
        return pairwise(sorted((event for event in events if key(event) is not None), key=key))

    for a, b in neighbours(lambda event: event.samples[name][:_COMPARED_SAMPLES].tobytes()):
        if np.array_equal(a.samples[name][:_COMPARED_SAMPLES], b.samples[name][:_COMPARED_SAMPLES]):
            yield a, b, "they hold the same samples"
    for a, b in neighbours(lambda event: event.simulation and [float(f"{x:.6g}") for x in event.simulation]):
        if all(map(isclose, a.simulation or (), b.simulation or ())):
            yield a, b, "they analyse the same injection in the same noise"
    if simulated:
        return
    advice = "If they are separate simulations, say so with --simulated"
    for a, b in neighbours(lambda event: event.time):
        if a.time and b.time and b.time - a.time < _COINCIDENCE:
            yield a, b, f"both merge at GPS {a.time:.0f}. {advice}"
    for a, b in neighbours(lambda event: event.file):
        if a.file == b.file and not (a.time and b.time):
            yield a, b, f"they are analyses in one file, and no merger times tell them apart. {advice}"
