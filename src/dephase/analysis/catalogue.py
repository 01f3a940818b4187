"""Several events together: joint odds, one shared value of each deviation, and a population of values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.analysis.event import Event, check_conventions, check_distinct, common_deviations
from dephase.errors import InputError
from dephase.results.result import Result
from dephase.results.summary import Check, Summary, Table, plus_minus, to_precision
from dephase.stats.hierarchy import Curve, Population, allowed_range, population, shared_deviation
from dephase.stats.marginal import MarginalLikelihood, marginal_likelihood
from dephase.stats.odds import odds_from_evidences
from dephase.stats.summary import summarise

MOST_EVENTS = 2000


@dataclass(frozen=True, eq=False)
class CombinedDeviation:
    """One deviation across the events. Any others stay free in each event, under that event's prior."""

    likelihoods: Sequence[MarginalLikelihood]  # of each event, its prior divided out
    shared: Curve  # posterior of one value common to all, under a flat prior
    population: Population | None  # None for a single event

    def to_dict(self) -> dict[str, Any]:
        return {
            "shared": {**self.shared.summary(), "gr_quantile": self.shared.fraction_below(0)},
            "population": self.population and self.population.to_dict(),
        }


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The events, their joint odds against GR (None if ``why_no_odds``), and each deviation combined."""

    events: Sequence[Event]
    deviations: dict[str, CombinedDeviation]
    hypotheses: Sequence[tuple[str, ...]]  # those that the odds average over
    ln_odds: float | None
    ln_odds_error: float | None
    why_no_odds: str | None

    def event_odds(self, event: Event) -> float | None:
        """One event's own ln O."""
        return _odds([event], self.hypotheses)[0] if self.hypotheses else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "events": len(self.events),
            "ln_odds": self.ln_odds,
            "ln_odds_error": self.ln_odds_error,
            "hypotheses": [list(key) for key in self.hypotheses],
            "deviations": {name: combined.to_dict() for name, combined in self.deviations.items()},
            "each_event": [{"label": event.label, "ln_odds": self.event_odds(event)} for event in self.events],
            "checks": [vars(check) for check in self._checks()],
        }

    def summary(self) -> Summary:
        name, first = next(iter(self.deviations.items()))
        count = f"{len(self.events)} event{'s' * (len(self.events) > 1)}"
        answer = f"From {count}, a shared {name} is {_interval(first.shared.summary())} (90%)."
        if self.ln_odds is not None and self.ln_odds_error is not None:
            side = "GR" if self.ln_odds < 0 else "a deviation"
            answer += f" The odds against GR, ln O = {plus_minus(self.ln_odds, self.ln_odds_error)}, favour {side}."
        shared = [
            (name, _interval(each.shared.summary()), f"{each.shared.fraction_below(0):.1%}")
            for name, each in self.deviations.items()
        ]
        populations = [
            (name, _interval(found.mean.summary()), _interval(spread), spread["q90"], f"{found.gr_credible_level:.1%}")
            for name, each in self.deviations.items()
            if (found := each.population) and (spread := found.spread.summary())
        ]
        events = [
            (
                event.label,
                self.event_odds(event),
                *(_interval(summarise(event.samples[name], event.weights)) for name in self.deviations),
            )
            for event in self.events
        ]
        tables = [
            Table("One shared value", ("deviation", "median [5%, 95%]", "mass below GR"), shared),
            Table("A population", ("deviation", "mean", "spread", "90% limit on spread", "GR's level"), populations),
            Table("Each event, under its own prior", ("event", "ln O", *self.deviations), events),
        ]
        return Summary(answer, self._checks(), [table for table in tables if table.rows])

    def _checks(self) -> list[Check]:
        events, checks = self.events, []
        if self.why_no_odds:
            checks.append(Check(None, f"There are no joint odds, because {self.why_no_odds}."))
        elif len(self.hypotheses) == 1 and len(self.hypotheses[0]) > 1:
            checks.append(Check(None, "The odds are those of the full test, as not every event has sub-hypotheses."))
        if self.hypotheses and any(event.priors != events[0].priors for event in events):
            checks.append(Check(False, "The deviations' priors differ between events, and the odds depend on them."))
        if foreign := [event.label for event in events if not event.settings]:
            text = "every event is taken to define its deviations in the same way"
            checks.append(Check(False, f"No convention is recorded in {_some(foreign)}; {text}."))
        if len(models := {event.settings["waveform"]["model"] for event in events if event.settings}) > 1:
            checks.append(Check(False, f"The events use different waveforms: {', '.join(sorted(models))}."))
        if any(len(event.samples) > 1 for event in events):
            checks.append(Check(None, "Each deviation is combined alone; the others stay free in each event."))
        if 1 < len(events) < 5:
            text = "With under five events, the limit on a population's spread depends on the range of its flat prior."
            checks.append(Check(False, text))
        for name, combined in self.deviations.items():
            checks += _deviation_checks(name, combined, events)
        return checks

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def combine(
    results: Iterable[Result | Event], parameters: Sequence[str] | None = None, *, simulated: bool = False
) -> Catalogue:
    """Combine independent events in the deviations named by ``parameters`` (default: all).

    ``simulated`` says that other codes' posteriors are distinct even if they share a file or a merger time.
    ``dephase.combine`` takes the paths of files too.
    """
    events = [_as_event(each, f"event {number}") for number, each in enumerate(results, 1)]
    names = combinable(events, parameters, simulated=simulated)
    deviations = {}
    for name in names:
        likelihoods = [_likelihood(event, name) for event in events]
        spread = population(likelihoods) if len(events) > 1 else None
        deviations[name] = CombinedDeviation(likelihoods, shared_deviation(likelihoods), spread)

    if lacking := [event.label for event in events if not event.evidences]:
        return Catalogue(events, deviations, [], None, None, f"GR's evidence is missing from {_some(lacking)}")
    if any(event.samples.keys() != events[0].samples.keys() for event in events):
        return Catalogue(events, deviations, [], None, None, "the events test different sets of deviations")
    hypotheses = [key for key in events[0].evidences if key]
    if any(len(event.evidences) < 2 ** len(event.samples) for event in events):
        hypotheses = [max(hypotheses, key=len)]
    return Catalogue(events, deviations, hypotheses, *_odds(events, hypotheses), None)


def combinable(events: Sequence[Event], parameters: Sequence[str] | None, *, simulated: bool) -> tuple[str, ...]:
    """The deviations that ``combine`` would take. It quickly refuses events that do not belong together."""
    check_event_count(len(events))
    names = common_deviations(events, parameters)
    check_conventions(events, names)
    check_distinct(events, names[0], simulated)
    return names


def _as_event(given: object, label: str) -> Event:
    if isinstance(given, Result):
        return Event.from_result(given, label)
    if not isinstance(given, Event):
        raise InputError(f"{label} is a {type(given).__name__}, not a result of run; dephase.combine reads files too")
    return given


def check_event_count(count: int) -> None:
    if not 1 <= count <= MOST_EVENTS:
        raise InputError(f"combine takes from 1 to {MOST_EVENTS} events, not {count}")


def _odds(events: Sequence[Event], hypotheses: Sequence[tuple[str, ...]]) -> tuple[float, float]:
    return odds_from_evidences([{key: event.evidences[key] for key in ((), *hypotheses)} for event in events])


def _likelihood(event: Event, name: str) -> MarginalLikelihood:
    values, prior = event.samples[name], event.priors.get(name)
    # An unknown flat prior may end where the samples do. That matters only if they stop abruptly there.
    bounds = (prior.minimum, prior.maximum) if prior else (float(values.min()), float(values.max()))
    try:
        ln_prior = prior.ln_density if prior else None
        return marginal_likelihood(values, event.weights, bounds, ln_prior, event.effective_samples)
    except InputError as error:
        raise InputError(f"{name} of {event.label} cannot be combined: {error}") from None


def _deviation_checks(name: str, combined: CombinedDeviation, events: Sequence[Event]) -> list[Check]:
    unknown = [event.label for event in events if name not in event.priors]
    text = f"No prior of {name} is recorded in {_some(unknown)}, so a flat one is assumed; --prior states another."
    checks = [Check(False, text) if unknown else Check(True, f"Each event's prior of {name} is divided out.")]
    limits = allowed_range(combined.likelihoods)
    if np.isfinite(limits).any():
        text = f"The prior's edge cuts the likelihood of {name} in some events, so the combination is confined to"
        checks.append(Check(None, f"{text} ({limits[0]:.4g}, {limits[1]:.4g})."))
    narrow = [
        event.label
        for event, likelihood in zip(events, combined.likelihoods, strict=True)
        if name in event.priors and any(limits[0] < edge < limits[1] for edge in likelihood.known_range)
    ]
    if narrow:
        text = f"In {_some(narrow)}, a narrower prior cuts the likelihood of {name}, which is extrapolated beyond it."
        checks.append(Check(False, text))
    median = combined.shared.summary()["median"]
    ranges = (likelihood.sampled for likelihood in combined.likelihoods)
    if apart := [event.label for event, (a, b) in zip(events, ranges, strict=True) if not a <= median <= b]:
        text = f"The shared {name} lies beyond every sample of {_some(apart)}"
        checks.append(Check(False, f"{text}: it rests on extrapolated tails, and one value hardly fits all events."))
    return checks


def _interval(summary: dict[str, float]) -> str:
    width = (summary["q95"] - summary["q05"]) / 2
    return "{} [{}, {}]".format(*(to_precision(summary[key], width) for key in ("median", "q05", "q95")))


def _some(labels: Sequence[str]) -> str:
    return ", ".join(labels[:3]) + (f" and {len(labels) - 3} more" if len(labels) > 3 else "")
