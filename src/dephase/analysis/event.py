"""What a catalogue needs of one event, and the reasons why two events may not belong together."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import isclose
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase.errors import InputError
from dephase.priors import Distribution
from dephase.results.verdict import is_suspect
from dephase.stats.marginal import MarginalLikelihood, marginal_likelihood
from dephase.stats.summary import normalised_weights

if TYPE_CHECKING:
    from dephase.results.result import Result

#: Mergers closer than this (s) are one event; the network's rate makes a chance coincidence negligible.
_COINCIDENCE = 1.0
_COMPARED_SAMPLES = 100
#: The columns from which a theory's coupling follows.
_SOURCE = ("chirp_mass", "mass_ratio", "chi_1", "chi_2", "luminosity_distance")
#: The caution of an event whose result departs from GR, by its verdict.
_VERDICTS = {
    "deviation": "Its own verdict is a deviation from GR.",
    "explained": "It departs from the GR model, for a cause that is no deviation from GR and biases the combination.",
    "inconclusive": "Its own result departs from GR, but its verdict is inconclusive.",
}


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
    #: Samples of chirp_mass (M☉, detector frame), mass_ratio, chi_1, chi_2 and luminosity_distance (Mpc), for theories.
    source: Mapping[str, np.ndarray] = field(default_factory=dict)
    cautions: tuple[str, ...] = ()  # of its own analysis, as sentences
    automatic: tuple[str, ...] = ()  # parameters whose prior range was found from the data
    unconstrained: tuple[str, ...] = ()  # deviations that its data cannot constrain
    explained: str | None = None  # the ordinary cause that vetting found for its apparent deviation

    @classmethod
    def from_result(cls, result: Result, label: str) -> Event:
        """The event of a run, under the name ``label``."""
        described = result.prior.describe()
        study = {key: value for key, value in (result.study or {}).items() if key != "campaign"}
        settings = study | {
            "waveform": {key: result.model[key] for key in ("model", "dchi_scales")},
            "model": result.model,
            "cosmology": vars(result.prior.cosmology),
            "prior": {name: entry for name, entry in described.items() if name not in result.deviations},
            "test": {name: described[name] for name in result.deviations},
        }
        injection, times = result.injection, result.test.samples.get("geocent_time", result.epoch)
        cautions = [check.text for check in result.cautions]
        if is_suspect(result):
            cautions.insert(0, _VERDICTS[result.verdict])
        return cls(
            label,
            result.deviation_samples,
            priors={name: result.prior.distributions[name] for name in result.deviations},
            effective_samples=result.test.effective_samples,
            evidences={tuple(sorted(k)): (h.ln_evidence, h.ln_evidence_error) for k, h in result.hypotheses.items()},
            settings=settings,
            time=None if injection else float(np.median(times)),
            simulation=(result.ln_noise_evidence, injection["chirp_mass"], injection["snr"]) if injection else None,
            source={name: result.test.samples[name] for name in _SOURCE},
            cautions=tuple(cautions),
            automatic=tuple(result.automatic),
            unconstrained=tuple(result.unconstrained),
            explained=result.vetting.cause if result.vetting and result.verdict == "explained" else None,
        )

    def bounds(self, name: str) -> tuple[float, float]:
        """The range of a deviation's prior.

        An unknown flat prior may end where the samples do. That matters only if they stop abruptly there.
        """
        values, prior = self.samples[name], self.priors.get(name)
        return (prior.minimum, prior.maximum) if prior else (float(values.min()), float(values.max()))

    def shares(self, name: str) -> np.ndarray:
        """The weights of a deviation's samples, which sum to one."""
        return normalised_weights(self.weights, len(self.samples[name]))

    def likelihood(self, name: str, rows: np.ndarray | slice = slice(None)) -> MarginalLikelihood:
        """The likelihood of one deviation, which is its posterior over its prior, from all samples or some ``rows``."""
        values, prior = self.samples[name][rows], self.priors.get(name)
        effective = self.effective_samples and self.effective_samples * (len(values) / len(self.samples[name]))
        try:
            weights = None if self.weights is None else self.shares(name)[rows]
            return marginal_likelihood(
                values, weights, self.bounds(name), prior.ln_density if prior else None, effective
            )
        except InputError as error:
            raise InputError(f"{name} of {self.label} cannot be combined: {error}") from None


def own_name(result: Result) -> str | None:
    """The name that a run's study gives its event: its label, or else the catalogue name of its open data."""
    study = result.study or {}
    return study.get("label") or study.get("data", {}).get("event")


def distinct_names(choices: Sequence[Sequence[str | None]]) -> list[str]:
    """For each event the first of its choices of name that no other event would take, or else its last choice."""
    remaining = [list(dict.fromkeys(filter(None, each))) for each in choices]
    while True:
        counts = Counter(each[0] for each in remaining)
        if not (clashing := [each for each in remaining if counts[each[0]] > 1 and len(each) > 1]):
            return [each[0] for each in remaining]
        for each in clashing:
            del each[0]


def some(labels: Sequence[str]) -> str:
    """The first few of many names, for a sentence."""
    return ", ".join(labels[:3]) + (f" and {len(labels) - 3} more" if len(labels) > 3 else "")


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
        if all(map(isclose, a.simulation or (), b.simulation or (), strict=False)):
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
