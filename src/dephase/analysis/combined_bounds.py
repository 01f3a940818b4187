"""A catalogue's bounds in physical units: A_α, the graviton's mass, and theories' couplings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dephase.analysis.combined_deviation import CombinedDeviation
from dephase.analysis.dispersion import amplitude, bounds_from
from dephase.analysis.event import Event, some
from dephase.analysis.reweighting import Interval
from dephase.analysis.theories import BLIND_SHARE, NEUTRON_STAR_LIMIT, beta_per_deviation, bodies, is_blind
from dephase.cosmology import Cosmology
from dephase.deviations.couplings import THEORIES, Theory, zeta
from dephase.errors import InputError
from dephase.parameters import DISPERSION
from dephase.results.dispersion_bounds import DispersionBounds
from dephase.results.theory_bounds import EXPONENTS, TheoryBound, TheoryBounds
from dephase.stats.hierarchy import Curve
from dephase.stats.scaled import ScaledLikelihood, scaled_likelihood
from dephase.stats.shared import SharedValue, central_levels, is_cut
from dephase.stats.summary import quantiles

_LEVEL = 0.9
#: A sign with less of the posterior than this gets no limit, which would rest on the fitted likelihoods' far tails.
_SMALLEST_SIDE = 1e-3
#: If so many of each event's blindest samples change a coupling's limit by this share, the samples do not determine it.
_BLINDEST, _LARGEST_CHANGE = 10, 0.1
#: The grid of a coupling starts this far below its finest scale, and has so many cells for each factor of ten.
_GRID_START, _CELLS_PER_DECADE = 1e-3, 40


def combined_dispersion(deviations: Mapping[str, CombinedDeviation], alone: bool) -> DispersionBounds:
    """Bounds on each A_α that all events share, with errors by bootstrap over events.

    Each sample's own distance and redshift are inside its waveform, so A_α is a constant times the sampled term.
    ``alone`` says that each term was tested without the others.
    """
    terms = {
        name: _SharedTerm(name, each.value.scaled(amplitude(DISPERSION[name], 1.0)))
        for name, each in deviations.items()
        if name in DISPERSION and each.value and each.constrained
    }
    return replace(bounds_from(terms, _LEVEL), alone=alone)


@dataclass(frozen=True)
class _SharedTerm:
    """The ``dispersion.Term`` of a catalogue."""

    name: str
    value: SharedValue  # of A_α

    @property
    def edge(self) -> str | None:
        return self.name if is_cut(self.value.posterior) else None

    @property
    def median(self) -> float:
        return self.value.posterior.quantile(0.5)

    def interval(self) -> Interval | None:
        return _interval(self.value, central_levels(self.value.posterior, _LEVEL))

    def limit(self, sign: int, power: float = 1.0) -> Interval | None:
        below, side = self.value.posterior.fraction_below(0), self.value.one_sided(sign, power)
        if side is None or (below if sign < 0 else 1 - below) < _SMALLEST_SIDE or is_cut(side.posterior):
            return None
        return _interval(side, (0.0, _LEVEL))


def _interval(value: SharedValue, levels: tuple[float, float]) -> Interval:
    """Between two quantiles. The quantiles 0 and 1 stand for a range that ends at GR."""
    low, high = (value.posterior.quantile(level) if 0 < level < 1 else 0.0 for level in levels)
    below, above = (value.error(partial(Curve.quantile, level=level)) for level in levels)
    return Interval((low, high), None if below is None or above is None else (below, above))


def combined_theories(deviations: Mapping[str, CombinedDeviation]) -> TheoryBounds:
    """Bound each theory whose leading term is among the ``deviations``, by one coupling g for all events.

    The deviation d = g k differs between events, since the slope k depends on the source's masses and spins. So each
    event's samples give a likelihood of g, with each sample's own k, and those are multiplied. The prior is flat in the
    reported quantity. All source-frame masses follow from the first event's cosmology.
    """
    usable = {name: deviations[name] for name in EXPONENTS if name in deviations and deviations[name].constrained}
    measuring = {EXPONENTS[name]: each for name, each in usable.items() if any(event.source for event in each.events)}
    bounds = [_theory(key, measuring[t.exponent]) for key, t in THEORIES.items() if t.exponent in measuring]
    notes = (
        "Each bound uses the theory's leading phase term alone, one coupling for all events, and a prior flat in the "
        "quantity shown. Errors are by bootstrap over events.",
        f"Bodies below {NEUTRON_STAR_LIMIT:g} M☉ in the source frame are taken to be neutron stars.",
        *(note for _, note in bounds if note),
    )
    return TheoryBounds(tuple(bound for bound, _ in bounds), _LEVEL, notes if bounds else ())


@dataclass(frozen=True)
class _Measurement:
    """What one event says of one theory's coupling g."""

    likelihood: ScaledLikelihood
    signs: set[int]  # of g, for which the event's prior allows the deviation
    blindest: float  # the |k| below which lie only the blindest few samples
    expansion: float  # the median of what the theory takes to be small, per unit of g
    zeta: float  # the median of ζ per unit of g


def _measurement(theory: Theory, name: str, event: Event, cosmology: Cosmology) -> _Measurement:
    """An event that says nothing of the coupling raises an InputError, whose text completes "left out, as …"."""
    if not event.source:
        raise InputError("no masses are recorded")
    values, binary, weights = event.samples[name], bodies(event.source, cosmology), event.shares(name)
    scales = event.settings.get("waveform", {}).get("dchi_scales", "nonspinning")
    slopes = np.broadcast_to(theory.beta(binary) / beta_per_deviation(name, binary, scales), values.shape)
    if weights[blind := is_blind(slopes)].sum() > BLIND_SHARE:
        raise InputError(f"it needs {theory.requires}")
    flat = weights * ~blind * np.exp(-event.priors[name].ln_density(values) if name in event.priors else 0.0)
    low, high = event.bounds(name)
    allowed = {sign: np.where(sign * slopes > 0, high > 0, low < 0) for sign in (-1, 1)}
    signs = {sign for sign, inside in allowed.items() if np.average(inside, weights=flat) > 1 - BLIND_SHARE}
    if not (signs := signs if theory.signed else signs - {-1}) or low > 0 or high < 0:
        raise InputError(f"the prior of {name} does not reach from GR to the sign that the theory predicts")
    needed = {side for sign in signs for side in np.unique(np.sign(sign * slopes[~blind]))}
    if any(np.isfinite(edge) and np.sign(edge) in needed for edge in event.likelihood(name).known_range):
        raise InputError(f"the prior cuts the likelihood of {name}")
    likelihood = scaled_likelihood(slopes, flat, partial(event.likelihood, name), event.effective_samples)
    sizes = np.unique(np.abs(slopes[flat > 0]))
    medians = (np.broadcast_to(each, values.shape) for each in (theory.expansion(binary), zeta(binary.mass)))
    blindest = float(sizes[min(_BLINDEST, sizes.size - 1)])
    return _Measurement(likelihood, signs, blindest, *(float(quantiles(each, 0.5, weights)) for each in medians))


def _theory(key: str, combined: CombinedDeviation) -> tuple[TheoryBound, str | None]:
    """The bound, and a note on any events that it leaves out."""
    theory, name = THEORIES[key], combined.name
    cosmology = next((Cosmology(**e.settings["cosmology"]) for e in combined.events if e.settings), Cosmology())
    found, reasons = {}, dict[str, list[str]]()
    for event in combined.events:
        try:
            found[event.label] = _measurement(theory, name, event, cosmology)
        except InputError as error:
            reasons.setdefault(str(error), []).append(event.label)
    left_out = "; ".join(f"{some(labels)}, as {reason}" for reason, labels in reasons.items())
    empty = TheoryBound(key, name, theory.quantity, theory.unit, events=tuple(found))
    if not found:
        return empty, f"{theory.title} has no bound. Every event is left out: {left_out}."
    note = f"The bound on {theory.title} leaves out {left_out}." if reasons else None
    measurements = list(found.values())
    if not (signs := set.intersection(*(each.signs for each in measurements))):
        return replace(empty, caveats=(f"no bound, since the events' priors allow opposite signs of {name}.",)), note
    value = _shared_quantity(theory, [each.likelihood for each in measurements], signs)
    sighted = _shared_quantity(
        theory, [each.likelihood.with_slopes_above(each.blindest) for each in measurements], signs
    )
    if abs(value.posterior.bound() / sighted.posterior.bound() - 1) > _LARGEST_CHANGE:
        text = "no bound, since it would rest on a few samples of sources that are nearly blind to the coupling."
        return replace(empty, caveats=(text,)), note
    interval = _interval(value, central_levels(value.posterior, _LEVEL) if theory.signed else (0.0, _LEVEL))
    coupling = max(map(abs, interval.ends)) ** (1 / theory.power)
    worst = max(found, key=lambda label: found[label].expansion)
    expansion, influential = coupling * found[worst].expansion, value.most_influential(Curve.bound)
    failure = f"the small-coupling limit fails in {worst}, so this is no bound on the theory: {theory.expansion_name}"
    bound = replace(
        empty,
        interval=interval.ends,
        interval_error=interval.errors,
        expansion=expansion,
        zeta=coupling * max(each.zeta for each in measurements) if theory.quantity == "√α" else None,
        small_coupling=expansion < 1,
        caveats=() if expansion < 1 else (f"{failure} is {expansion:.2g}.",),
        most_influential=list(found)[influential[0] if influential else 0],
    )
    return bound, note


def _shared_quantity(theory: Theory, likelihoods: Sequence[ScaledLikelihood], signs: set[int]) -> SharedValue:
    """The likelihoods of the reported quantity g^power, for these ``signs`` of the coupling g."""
    finest, furthest = np.transpose([each.scales for each in likelihoods])
    start, end = _GRID_START * finest.min(), furthest.max()
    sizes = np.geomspace(start, end, int(_CELLS_PER_DECADE * np.log10(end / start)))
    value = SharedValue.of(likelihoods, np.unique([0.0, *np.outer(list(signs), sizes).ravel()]))
    return value if theory.signed else value.one_sided(1, theory.power) or value
