"""One deviation across the events that test it: a shared value, its bound, and a population of values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dephase.analysis.event import Event, some
from dephase.errors import InputError
from dephase.results.summary import Check
from dephase.stats.hierarchy import Curve, Population, allowed_range, pooled_edges, population
from dephase.stats.marginal import MarginalLikelihood
from dephase.stats.shared import SharedValue, is_cut

#: With fewer events, the prior of a population's spread matters, and a bootstrap has few distinct catalogues to draw.
_FEW_EVENTS = 5


@dataclass(frozen=True, eq=False)
class CombinedDeviation:
    """One deviation across the events. Any others stay free in each event, under that event's prior."""

    name: str
    events: Sequence[Event]  # those that are combined
    likelihoods: Sequence[MarginalLikelihood]  # of each of them, its prior divided out
    value: SharedValue | None  # the same on one grid
    population: Population | None  # None for fewer than two events
    unconstrained: Sequence[str]  # the events that test the deviation, but cannot constrain it alone
    unusable: Mapping[str, str]  # the events whose samples give no likelihood, and why
    #: ln B of this deviation over GR, summed over the events, and its error. None unless each tests it alone.
    odds: tuple[float, float] | None = None

    @property
    def labels(self) -> list[str]:
        """The names of the events that are combined."""
        return [event.label for event in self.events]

    @property
    def constrained(self) -> bool:
        """Whether any event constrains the deviation."""
        return any(label not in self.unconstrained for label in self.labels)

    @property
    def shared(self) -> Curve | None:
        """The posterior of one value common to all events, under a flat prior."""
        return self.value.posterior if self.value else None

    @cached_property
    def bound(self) -> float | None:
        """The 90% limit on the shared value's size. None if nothing constrains it, or the priors' edge would set it."""
        return _bound(self.shared) if self.shared and self.constrained else None

    @cached_property
    def bound_error(self) -> float | None:
        """The error of ``bound``, by bootstrap over events."""
        return self.value.error(Curve.bound) if self.value and self.bound else None

    @cached_property
    def median_error(self) -> float | None:
        """The error of the shared value's median, by bootstrap over events."""
        return self.value.error(lambda curve: curve.quantile(0.5)) if self.value else None

    @cached_property
    def most_influential(self) -> dict[str, Any] | None:
        """The event whose removal changes the bound by the largest factor, and the bound and median without it."""
        if not (self.value and self.bound and (found := self.value.most_influential(Curve.bound))):
            return None
        index, rest = found
        return {"event": self.labels[index], "bound_without": _bound(rest), "median_without": rest.quantile(0.5)}

    @cached_property
    def alone(self) -> dict[str, Curve]:
        """Each event's own posterior under a flat prior, by name, as ``shared`` would be for that event alone."""
        return {
            label: Curve.of(each.grid, each((each.grid[1:] + each.grid[:-1]) / 2))
            for label, each in zip(self.labels, self.likelihoods, strict=True)
        }

    @cached_property
    def event_bounds(self) -> dict[str, float | None]:
        """Each event's own ``bound``, by name."""
        return {label: _bound(curve) for label, curve in self.alone.items()} | dict.fromkeys(self.unconstrained)

    @property
    def has_any_bound(self) -> bool:
        """Whether the shared value or any single event has a bound."""
        return bool(self.bound or any(self.event_bounds.values()))

    def to_dict(self) -> dict[str, Any]:
        shared = self.shared
        return {
            "constrained": self.constrained,
            "bound": self.bound,
            "bound_error": self.bound_error,
            "shared": shared
            and {**shared.summary(), "median_error": self.median_error, "gr_quantile": shared.fraction_below(0)},
            "population": self.population and self.population.to_dict(),
            "most_influential": self.most_influential,
            "ln_odds": self.odds and self.odds[0],
            "ln_odds_error": self.odds and self.odds[1],
            "events": self.labels,
            "event_bounds": self.event_bounds,
            "unconstrained": list(self.unconstrained),
            "unusable": dict(self.unusable),
        }

    def checks(self) -> list[Check]:
        """How far to trust this deviation's combination. Deviations with the same fault give the same sentence."""
        name = self.name
        checks = [Check(False, f"{cause}. It is left out.") for cause in self.unusable.values()]
        if not self.constrained:
            checks.append(Check(None, f"No event constrains {name}, so it has no bound."))
        if self.shared is None:
            return checks
        if 1 < len(self.events) < _FEW_EVENTS:
            text = "With under five events, the limit on a population's spread depends on the range of its flat prior"
            checks.append(Check(False, f"{text}, and errors by bootstrap are rough."))
        if unknown := [event.label for event in self.events if name not in event.priors]:
            text = f"No prior of {name} is recorded in {some(unknown)}, so a flat one is assumed"
            checks.append(Check(False, f"{text}; --prior states another."))
        else:
            checks.append(Check(True, "Each event's prior is divided out."))
        return checks + self._range_checks(self.shared)

    def _range_checks(self, shared: Curve) -> list[Check]:
        name, limits, checks = self.name, allowed_range(self.likelihoods), []
        pairs = list(zip(self.events, self.likelihoods, strict=True))
        if self.constrained and self.bound is None:
            checks.append(
                Check(False, f"The shared {name} has no bound, as the priors' edge would set it. Widen them.")
            )
        if np.isfinite(limits).any():
            text = f"The prior's edge cuts the likelihood of {name} in some events, so the combination is confined to"
            checks.append(Check(None, f"{text} ({limits[0]:.4g}, {limits[1]:.4g})."))
        narrow = [
            event.label
            for event, likelihood in pairs
            if name in event.priors and any(limits[0] < edge < limits[1] for edge in likelihood.known_range)
        ]
        if narrow:
            text = f"In {some(narrow)}, a narrower prior cuts the likelihood of {name}"
            checks.append(Check(False, f"{text}, which is extrapolated beyond it."))
        median = shared.quantile(0.5)
        if apart := [event.label for event, each in pairs if not each.sampled[0] <= median <= each.sampled[1]]:
            text = f"The shared {name} lies beyond every sample of {some(apart)}"
            checks.append(
                Check(False, f"{text}: it rests on extrapolated tails, and one value hardly fits all events.")
            )
        return checks


def combined_deviation(name: str, events: Sequence[Event], *, strict: bool = True) -> CombinedDeviation:
    """Combine the ``events``, which all test the deviation ``name``.

    An event that cannot constrain it still counts, since leaving out the posteriors that reach an edge of the prior
    would favour GR. But if all are such, and their ranges were found from the data, there is nothing to combine. An
    event whose samples give no likelihood is refused if ``strict``, and is otherwise listed and left out.
    """
    unconstrained = [event.label for event in events if name in event.unconstrained]
    if len(unconstrained) == len(events) and any(name in event.automatic for event in events):
        return CombinedDeviation(name, [], [], None, None, unconstrained, {})
    used, likelihoods, unusable = [], [], {}
    for event in events:
        try:
            likelihoods.append(event.likelihood(name))
            used.append(event)
        except InputError as error:
            if strict:
                raise
            unusable[event.label] = str(error)
    value = SharedValue.of(likelihoods, pooled_edges(likelihoods)) if used else None
    spread = population(likelihoods) if len(used) > 1 else None
    return CombinedDeviation(name, used, likelihoods, value, spread, unconstrained, unusable)


def _bound(posterior: Curve) -> float | None:
    return None if is_cut(posterior) else posterior.bound()
