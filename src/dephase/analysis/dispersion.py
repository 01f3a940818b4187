"""The dispersion parameters as A_α of E² = p² + A_α p^α, as a wavelength, and as a graviton mass."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from dephase.analysis import reweighting
from dephase.analysis.prior_edges import limiting_edge, starts_at_gr
from dephase.analysis.reweighting import Coupling, Interval, credible_interval
from dephase.cosmology import MEGAPARSEC, SOLAR_MASS, SPEED_OF_LIGHT
from dephase.errors import InputError
from dephase.parameters import DISPERSION
from dephase.priors import Prior
from dephase.results.dispersion_bounds import DispersionBound, DispersionBounds
from dephase.stats.summary import quantiles

PLANCK_CONSTANT = 6.62607015e-34 / 1.602176634e-19  # eV s


def amplitude(alpha: float, deviation: Any) -> Any:
    """A_α = δφ_α h^(2-α) (10⁷ M☉)^(α-1)/Gpc in eV^(2-α), for wave packets that move at the particle velocity."""
    return deviation * PLANCK_CONSTANT ** (2 - alpha) * (1e7 * SOLAR_MASS) ** (alpha - 1) / (1e3 * MEGAPARSEC)


def wavelength(alpha: float, amplitude: Any) -> Any:
    """λ_A = hc |A_α|^(1/(α-2)) in metres; for α = 0, the graviton's Compton wavelength."""
    return PLANCK_CONSTANT * SPEED_OF_LIGHT * abs(amplitude) ** (1 / (alpha - 2))


def dispersion_bounds(
    samples: Mapping[str, Any], *, weights: np.ndarray | None = None, prior: Prior | None = None, level: float = 0.9
) -> DispersionBounds:
    """Convert every free dispersion term of ``result.test.samples`` or ``forecast.test_nodes``.

    The samples may hold a "weight". The ``prior`` on each term is divided out; without one it is taken to be flat.
    Distance and redshift are already inside the waveform, so the Jacobian to A_α is a constant. Each interval and limit
    holds the share ``level`` of the posterior, and is None where an edge of the prior would set it.
    """
    if not 0 < level < 1:
        raise InputError(f"a credible level lies between 0 and 1, but is {level}")
    free = [name for name in DISPERSION if name in samples and np.ptp(samples[name]) != 0]
    return bounds_from({name: _SampledTerm(samples, name, weights, prior, level) for name in free}, level)


class Term(Protocol):
    """What one event, or a catalogue, says of one A_α for the particle velocity, in eV^(2-α)."""

    @property
    def edge(self) -> str | None:
        """The parameter whose prior would set the interval, or None if the data set it."""

    @property
    def median(self) -> float:
        """The median under a prior flat in A_α."""

    def interval(self) -> Interval | None:
        """The credible interval under that prior."""

    def limit(self, sign: int, power: float = 1.0) -> Interval | None:
        """From zero to the upper limit on |A_α|^power, given the ``sign`` of A_α and a prior flat in that power."""


def bounds_from(terms: Mapping[str, Term], level: float) -> DispersionBounds:
    """The bounds of some terms, which go by their parameters' names, in our sign of A_α and in LAL's."""
    ours = {name: _bound(DISPERSION[name], term) for name, term in terms.items()}
    theirs = {name: bound.mirrored() for name, bound in ours.items()}
    massive = terms.get("dispersion_0")
    bounds = _with_graviton(DispersionBounds(ours, level), massive, 1)
    return replace(bounds, lal_sign=_with_graviton(DispersionBounds(theirs, level), massive, -1)) if terms else bounds


def _bound(alpha: float, term: Term) -> DispersionBound:
    interval = None if term.edge else term.interval()
    found = {"negative": term.limit(-1), "positive": term.limit(1)}
    limits = {sign: limit.ends[1] if limit else None for sign, limit in found.items()}
    group = sorted(end / (1 - alpha) for end in interval.ends) if interval and alpha != 1 else None
    return DispersionBound(
        alpha=alpha,
        median=term.median if interval else None,
        particle_velocity=interval.ends if interval else None,
        particle_velocity_error=interval.errors if interval else None,
        group_velocity=(group[0], group[1]) if group else None,
        limits=limits,
        wavelengths={sign: limit and wavelength(alpha, limit) for sign, limit in limits.items()},
        cut_by_prior=term.edge is not None,
        limiting_prior=term.edge,
    )


def _with_graviton(bounds: DispersionBounds, term: Term | None, sign: int) -> DispersionBounds:
    """Add the limits on m = √A₀, where the A₀ of ``bounds`` is ``sign`` times that of ``term``."""
    if term is None:
        return bounds
    mass, squared = term.limit(sign, power=0.5), bounds.terms["dispersion_0"].limits["positive"]
    if mass is None or squared is None:
        return bounds
    return replace(
        bounds,
        graviton_mass=mass.ends[1],
        graviton_mass_error=mass.errors[1] if mass.errors else None,
        graviton_mass_flat_in_amplitude=squared**0.5,
        compton_wavelength=wavelength(0, mass.ends[1] ** 2),
    )


class _SampledTerm:
    """The ``Term`` of one event's samples."""

    def __init__(
        self, samples: Mapping[str, Any], name: str, weights: np.ndarray | None, prior: Prior | None, level: float
    ) -> None:
        self._samples, self._name, self._prior, self._level = samples, name, prior, level
        self._alpha = DISPERSION[name]
        self._values, shares = reweighting.weighted_column(samples, name, weights)
        self._weights = reweighting.without_prior(self._values, name, shares, prior)
        self.edge = limiting_edge(samples, name, self._weights, prior)
        self.median = amplitude(self._alpha, float(quantiles(self._values, 0.5, self._weights)))

    def interval(self) -> Interval | None:
        return self._interval(self._weights, 1, 1.0, starts_at_gr(self._values, self._name, self._weights, self._prior))

    def limit(self, sign: int, power: float = 1.0) -> Interval | None:
        weights = self._weights * (sign * self._values > 0)
        if reweighting.too_few(weights) or limiting_edge(self._samples, self._name, weights, self._prior):
            return None
        return self._interval(weights, sign, power, from_zero=True)

    def _interval(self, weights: np.ndarray, sign: int, power: float, from_zero: bool) -> Interval | None:
        kept = weights > 0
        slopes = np.full(kept.sum(), sign / amplitude(self._alpha, 1.0))
        coupling = Coupling.of(self._values[kept], slopes, weights[kept], power)
        reweight = coupling.as_sampled if power == 1 else coupling.flat_in_quantity
        return credible_interval(reweight, coupling.weights, self._level, from_zero)
