"""The dispersion parameters as A_α of E² = p² + A_α p^α, as a wavelength, and as a graviton mass."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.analysis import reweighting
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
