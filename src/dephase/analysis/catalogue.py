"""Several events together: joint odds, one shared value of each deviation, and a population of values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from dephase.analysis.catalogue_summary import catalogue_checks, summarise_catalogue
from dephase.analysis.combined_bounds import combined_dispersion, combined_theories
from dephase.analysis.combined_deviation import CombinedDeviation, combined_deviation
from dephase.analysis.conventions import check_conventions
from dephase.analysis.event import Event, check_distinct, common_deviations, distinct_names, own_name, some
from dephase.analysis.joint_deviations import JointDeviations, joint_deviations
from dephase.errors import ComputationError, InputError
from dephase.parameters import DEVIATIONS
from dephase.results.dispersion_bounds import DispersionBounds
from dephase.results.result import Result
from dephase.results.summary import Summary
from dephase.results.theory_bounds import TheoryBounds
from dephase.stats.odds import odds_from_evidences

MOST_EVENTS = 2000


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The events, their joint odds against GR (None if ``why_no_odds``), and each deviation combined."""

    events: Sequence[Event]  # every analysis: if the terms were tested alone, an event has one for each of its terms
    deviations: dict[str, CombinedDeviation]
    hypotheses: Sequence[tuple[str, ...]]  # those that the odds average over
    ln_odds: float | None
    ln_odds_error: float | None
    why_no_odds: str | None
    joint: JointDeviations | None = None  # of several deviations that the events test together
    why_no_joint: str | None = None  # if they do, and it failed its checks
    #: Events that are left out because an ordinary cause biases them, each with that cause; and the catalogue with
    #: them.
    explained: Mapping[str, str] = field(default_factory=dict)
    with_explained: Catalogue | None = None

    @cached_property
    def labels(self) -> list[str]:
        """The events' names."""
        return list(dict.fromkeys(event.label for event in self.events))

    @cached_property
    def cautions(self) -> dict[str, dict[str, list[str]]]:
        """Event -> each caution of its own analyses -> the combined deviations that it concerns."""
        found: dict[str, dict[str, list[str]]] = {}
        for event in self.events:
            for text in event.cautions:
                terms = found.setdefault(event.label, {}).setdefault(text, [])
                terms += [name for name in event.samples if name in self.deviations]
        return found

    @cached_property
    def dispersion_bounds(self) -> DispersionBounds:
        """A_α and the graviton's mass, from all events. False if no dispersion term is combined."""
        return combined_dispersion(self.deviations, all(len(event.samples) == 1 for event in self.events))

    @cached_property
    def theory_bounds(self) -> TheoryBounds:
        """Theories' couplings, from all events. False if no combined deviation maps to a theory."""
        return combined_theories(self.deviations)

    def event_odds(self, event: Event) -> float | None:
        """One event's own ln O."""
        return _odds([event], self.hypotheses)[0] if self.hypotheses else None

    def to_dict(self) -> dict[str, Any]:
        """What ``dephase combine --json`` prints. "deviations" and "combined" are the same mapping."""
        combined = {name: each.to_dict() for name, each in self.deviations.items()}
        odds = {event.label: self.event_odds(event) for event in self.events}
        physical: dict[str, Any] = {"dispersion": self.dispersion_bounds, "theories": self.theory_bounds}
        return {
            "events": len(self.labels),
            "ln_odds": self.ln_odds,
            "ln_odds_error": self.ln_odds_error,
            "why_no_odds": self.why_no_odds,
            "hypotheses": [list(key) for key in self.hypotheses],
            "deviations": combined,
            "combined": combined,
            "explained": self.explained,
            "with_explained": self.with_explained
            and {n: each.to_dict() for n, each in self.with_explained.deviations.items()},
            "joint": self.joint and self.joint.to_dict(),
            "why_no_joint": self.why_no_joint,
            **{key: bounds.to_dict() for key, bounds in physical.items() if bounds},
            "each_event": [{"label": label, "ln_odds": value} for label, value in odds.items()],
            "cautions": {
                label: [{"text": text, "deviations": terms} for text, terms in own.items()]
                for label, own in self.cautions.items()
            },
            "checks": [vars(check) for check in catalogue_checks(self)],
        }

    def summary(self) -> Summary:
        return summarise_catalogue(self)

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
    given = list(results)
    own = [
        each.label if isinstance(each, Event) else own_name(each) if isinstance(each, Result) else None
        for each in given
    ]
    labels = distinct_names([(name, f"{name or 'event'} {number}") for number, name in enumerate(own, 1)])
    events = [_as_event(each, label) for each, label in zip(given, labels, strict=True)]
    names = combinable(events, parameters, simulated=simulated)
    return _without_explained(events, lambda kept: _together(kept, names))


def _together(events: Sequence[Event], names: Sequence[str]) -> Catalogue:
    catalogue = _with_odds(events, {name: combined_deviation(name, events) for name in names})
    if len(names) == 1:
        return catalogue
    try:
        return replace(catalogue, joint=joint_deviations(events, names))
    except ComputationError as error:
        return replace(catalogue, why_no_joint=str(error))


def combine_each(
    events: Mapping[str, Mapping[str, Result | Event]],
    parameters: Sequence[str] | None = None,
    *,
    simulated: bool = False,
) -> Catalogue:
    """Combine tests of one term at a time. ``events`` maps an event's name to its terms, and each term to its result.

    An event may lack terms, so each term has its own list of events. One whose samples give no likelihood is left out
    of that term, with a caution. ``parameters`` names the terms to combine (default: all), and ``simulated`` is as for
    ``combine``.
    """
    by_term = combinable_each(events, parameters, simulated=simulated)
    place = {label: number for number, label in enumerate(events)}
    analyses = sorted((event for tests in by_term.values() for event in tests), key=lambda event: place[event.label])
    return _without_explained(analyses, lambda kept: _one_at_a_time(kept, list(by_term)))


def _without_explained(events: Sequence[Event], combined: Callable[[Sequence[Event]], Catalogue]) -> Catalogue:
    """The catalogue of the events that no ordinary cause is known to bias, unless that would leave none.

    A cause that shows in one term biases the others too, so the whole event goes.
    """
    whole, explained = combined(events), {event.label: event.explained for event in events if event.explained}
    kept = [event for event in events if event.label not in explained]
    return replace(combined(kept), explained=explained, with_explained=whole) if explained and kept else whole


def _one_at_a_time(analyses: Sequence[Event], names: Sequence[str]) -> Catalogue:
    by_term = {name: tests for name in names if (tests := [event for event in analyses if name in event.samples])}
    deviations = {name: combined_deviation(name, tests, strict=False) for name, tests in by_term.items()}
    if len(by_term) == 1:
        return _with_odds(analyses, deviations)
    for name, tests in by_term.items():
        if not _why_no_odds(tests):
            deviations[name] = replace(deviations[name], odds=_odds(tests, [(name,)]))
    reason = _why_no_odds(analyses, same_sets=False) or "each term was tested alone, and has odds of its own"
    return Catalogue(analyses, deviations, [], None, None, reason)


def combinable(events: Sequence[Event], parameters: Sequence[str] | None, *, simulated: bool) -> tuple[str, ...]:
    """The deviations that ``combine`` would take. It quickly refuses events that do not belong together."""
    check_event_count(len(events))
    names = common_deviations(events, parameters)
    check_conventions(events, names)
    check_distinct(events, names[0], simulated)
    return names


def combinable_each(
    events: Mapping[str, Mapping[str, Result | Event]], parameters: Sequence[str] | None, *, simulated: bool
) -> dict[str, list[Event]]:
    """Each term that ``combine_each`` would take, with its events. It refuses those that do not belong together."""
    check_event_count(len(events))
    tested = dict.fromkeys(name for tests in events.values() for name in tests)
    if not tested:
        raise InputError("no event has the result of any test, so there is nothing to combine")
    if missing := [name for name in parameters or () if name not in tested]:
        raise InputError(f"no event tests {', '.join(missing)}; they test {', '.join(tested)}")
    by_term = {}
    for name in parameters or [*(name for name in DEVIATIONS if name in tested), *tested]:
        if name not in by_term:
            by_term[name] = [_as_event(tests[name], label) for label, tests in events.items() if name in tests]
    for name, tests in by_term.items():
        for event in tests:
            if list(event.samples) != [name]:
                found = ", ".join(event.samples) or "nothing"
                raise InputError(f"the result of {event.label} for {name} must test that alone, but it tests {found}")
        combinable(tests, [name], simulated=simulated)
    return by_term


def check_event_count(count: int) -> None:
    if not 1 <= count <= MOST_EVENTS:
        raise InputError(f"combine takes from 1 to {MOST_EVENTS} events, not {count}")


def _as_event(given: object, label: str) -> Event:
    if isinstance(given, Result):
        return Event.from_result(given, label)
    if not isinstance(given, Event):
        raise InputError(f"{label} is a {type(given).__name__}, not a result of run; dephase.combine reads files too")
    return replace(given, label=label)


def _with_odds(events: Sequence[Event], deviations: dict[str, CombinedDeviation]) -> Catalogue:
    if reason := _why_no_odds(events):
        return Catalogue(events, deviations, [], None, None, reason)
    hypotheses = [key for key in events[0].evidences if key]
    if any(len(event.evidences) < 2 ** len(event.samples) for event in events):
        hypotheses = [max(hypotheses, key=len)]
    odds = _odds(events, hypotheses)
    if len(events[0].samples) == 1:
        deviations = {name: replace(each, odds=odds) for name, each in deviations.items()}
    return Catalogue(events, deviations, hypotheses, *odds, None)


def _why_no_odds(events: Sequence[Event], same_sets: bool = True) -> str | None:
    """The reason, if any. ``same_sets`` demands that all events test the same deviations."""
    if automatic := list(dict.fromkeys(event.label for event in events if event.automatic)):
        return f"a Bayes factor depends on the prior's range, and in {some(automatic)} a range was found from the data"
    if lacking := list(dict.fromkeys(event.label for event in events if not event.evidences)):
        return f"GR's evidence is missing from {some(lacking)}"
    if same_sets and any(event.samples.keys() != events[0].samples.keys() for event in events):
        return "the events test different sets of deviations"
    return None


def _odds(events: Sequence[Event], hypotheses: Sequence[tuple[str, ...]]) -> tuple[float, float]:
    return odds_from_evidences([{key: event.evidences[key] for key in ((), *hypotheses)} for event in events])
