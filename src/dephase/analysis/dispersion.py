"""The dispersion parameters as A_α of E² = p² + A_α p^α, as a wavelength, and as a graviton mass."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dephase.analysis import reweighting
from dephase.analysis.summary import Check, Summary, Table
from dephase.cosmology import MEGAPARSEC, SOLAR_MASS, SPEED_OF_LIGHT
from dephase.errors import InputError
from dephase.parameters import DISPERSION
from dephase.priors import Prior
from dephase.stats.summary import quantiles

PLANCK_CONSTANT = 6.62607015e-34 / 1.602176634e-19  # eV s


def amplitude(alpha: float, deviation: Any) -> Any:
    """A_α = δφ_α h^(2-α) (10⁷ M☉)^(α-1)/Gpc in eV^(2-α), for wave packets that move at the particle velocity."""
    return deviation * PLANCK_CONSTANT ** (2 - alpha) * (1e7 * SOLAR_MASS) ** (alpha - 1) / (1e3 * MEGAPARSEC)


def wavelength(alpha: float, amplitude: Any) -> Any:
    """λ_A = hc |A_α|^(1/(α-2)) in metres; for α = 0, the graviton's Compton wavelength."""
    return PLANCK_CONSTANT * SPEED_OF_LIGHT * abs(amplitude) ** (1 / (alpha - 2))


@dataclass(frozen=True)
class DispersionBound:
    """Equal-tailed intervals and one-sided limits of one term, under a prior flat in A_α."""

    alpha: float
    median: float  # of A_α for the particle velocity, eV^(2-α)
    particle_velocity: tuple[float, float]
    #: The A_α that gives the same phase for the group velocity. None for α = 1, where that phase is a constant.
    group_velocity: tuple[float, float] | None
    #: "negative" and "positive" -> upper limit on |A_α| (particle velocity) given that sign; None without samples.
    limits: dict[str, float | None]
    #: The same limits as λ_A in metres: lower limits for α < 2 and upper limits for α > 2.
    wavelengths: dict[str, float | None]
    cut_by_prior: bool


@dataclass(frozen=True)
class DispersionBounds:
    """Bounds at one credible level. False if no dispersion term is free."""

    terms: dict[str, DispersionBound]
    level: float
    graviton_mass: float | None = None  # upper limit in eV/c², with a prior flat in the mass
    graviton_mass_flat_in_amplitude: float | None = None  # the same with a prior flat in A₀ = m²
    compton_wavelength: float | None = None  # lower limit in metres, from ``graviton_mass``

    def __bool__(self) -> bool:
        return bool(self.terms)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> Summary:
        if not self.terms:
            return Summary("No dispersion term is free.")
        answer = f"The dispersion terms as {self.level:.0%} bounds on A_α in E² = p² + A_α p^α."
        checks = [Check(None, "A_α is a constant times the sampled term, and has a flat prior here.")]
        if self.graviton_mass is not None:
            answer = (
                f"The graviton's mass is below {self.graviton_mass:.2g} eV/c² and its Compton wavelength above "
                f"{self.compton_wavelength:.2g} m ({self.level:.0%} credible)."
            )
            text = (
                "The mass limit keeps A₀ > 0 and has a prior flat in the mass, by the Jacobian 1/√A₀. With a prior "
                f"flat in A₀ it is {self.graviton_mass_flat_in_amplitude:.2g} eV/c²."
            )
            checks.append(Check(None, text))
        elif "dispersion_0" in self.terms:
            checks.append(Check(False, "Too few samples have A₀ > 0 to limit the graviton's mass."))
        if len(self.terms) > 1:
            checks.append(Check(None, "Each term is marginalised over the others, which weakens its bound."))
        if cut := [name for name, term in self.terms.items() if term.cut_by_prior]:
            checks.append(Check(False, f"The prior cuts {', '.join(cut)}, so the bounds reflect it."))
        rows = [
            [
                name,
                *(ends and f"{ends[0]:.2g} to {ends[1]:.2g}" for ends in (term.particle_velocity, term.group_velocity)),
                *(size and f"{'>' if term.alpha < 2 else '<'} {size:.2g}" for size in term.wavelengths.values()),
            ]
            for name, term in self.terms.items()
        ]
        header = ["term", "A, particle velocity", "A, group velocity", "λ if A < 0", "λ if A > 0"]
        caption = f"Dispersion ({self.level:.0%} credible; A in eV^(2-α), λ in m)"
        return Summary(answer, checks, [Table(caption, header, rows)])

    def __str__(self) -> str:
        return str(self.summary())


def dispersion_bounds(
    samples: Mapping[str, Any], *, weights: np.ndarray | None = None, prior: Prior | None = None, level: float = 0.9
) -> DispersionBounds:
    """Convert every free dispersion term of ``result.test.samples`` or ``forecast.test_nodes``.

    The samples may hold a "weight". The ``prior`` on each term is divided out; without one it is taken to be flat.
    Distance and redshift are already inside the waveform, so the Jacobian to A_α is a constant.
    """
    if not 0 < level < 1:
        raise InputError(f"a credible level lies between 0 and 1, but is {level}")
    terms, masses = {}, {}
    for name, alpha in DISPERSION.items():
        if name not in samples or np.ptp(samples[name]) == 0:
            continue
        values, shares = reweighting.weighted_column(samples, name, weights)
        flat = reweighting.without_prior(values, name, shares, prior)
        amplitudes = amplitude(alpha, values)
        low, median, high = quantiles(amplitudes, [(1 - level) / 2, 0.5, (1 + level) / 2], flat).tolist()
        limits = {"negative": _limit(-amplitudes, flat, 1, level), "positive": _limit(amplitudes, flat, 1, level)}
        group = None if alpha == 1 else sorted(end / (1 - alpha) for end in (low, high))
        terms[name] = DispersionBound(
            alpha,
            median,
            (low, high),
            (group[0], group[1]) if group else None,
            limits,
            {sign: limit and wavelength(alpha, limit) for sign, limit in limits.items()},
            reweighting.cut_by_prior(values, name, shares, prior),
        )
        if alpha == 0 and limits["positive"] and (squared := _limit(amplitudes, flat, 0.5, level)):
            masses = {
                "graviton_mass": squared**0.5,
                "graviton_mass_flat_in_amplitude": limits["positive"] ** 0.5,
                "compton_wavelength": wavelength(0, squared),
            }
    return DispersionBounds(terms, level, **masses)


def _limit(values: np.ndarray, weights: np.ndarray, power: float, level: float) -> float | None:
    """The upper limit on x given x > 0, with a prior flat in x^power."""
    kept = (values > 0) & (weights > 0)
    if reweighting.too_few(weights[kept]):
        return None
    flat = reweighting.flat_in_power(values[kept], weights[kept], power)
    return float(quantiles(values[kept], level, flat))
