"""Redshift and the distances of modified dispersion in a flat ΛCDM universe without radiation."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from dephase.arrays import namespace
from dephase.errors import InputError

SPEED_OF_LIGHT = 299792458.0  # m/s
SOLAR_MASS = 4.925490947641267e-6  # G M_sun / c³, s
MEGAPARSEC = 3.085677581491367e22 / SPEED_OF_LIGHT  # s

_REDSHIFTS = np.geomspace(1e-10, 1e3, 2**14)
_LN_REDSHIFTS = np.log(_REDSHIFTS)


@dataclass(frozen=True)
class Cosmology:
    """H₀ in km/s/Mpc and Ω_m. The defaults are Planck 2018's."""

    hubble_constant: float = 67.66
    matter_density: float = 0.3111

    def __post_init__(self) -> None:
        if not (0 < self.hubble_constant < np.inf and 0 <= self.matter_density <= 1):
            raise InputError("a cosmology needs hubble_constant > 0 and matter_density between 0 and 1")

    def redshift(self, luminosity_distance: Any) -> Any:
        """z at a luminosity distance in Mpc."""
        return _interpolated(luminosity_distance, _ln_distances(self, 2.0), _LN_REDSHIFTS)

    def luminosity_distance(self, redshift: Any) -> Any:
        """D_L = (1 + z) (c/H₀) ∫ dz/E(z), in Mpc."""
        return _interpolated(redshift, _LN_REDSHIFTS, _ln_distances(self, 2.0))

    def hubble_distance(self, redshift: Any) -> Any:
        """c/H(z) in Mpc, which is the slope of the comoving distance with z."""
        expansion = np.sqrt(self.matter_density * ((1 + redshift) ** 3 - 1) + 1)
        return SPEED_OF_LIGHT / 1e3 / self.hubble_constant / expansion

    def distance_slope(self, redshift: Any) -> Any:
        """dD_L/dz in Mpc."""
        return self.luminosity_distance(redshift) / (1 + redshift) + (1 + redshift) * self.hubble_distance(redshift)

    def dispersion_distance(self, alpha: float, luminosity_distance: Any) -> Any:
        """D_α = (1 + z)^(1-α) (c/H₀) ∫ (1 + z)^(α-2) dz/E(z), in Mpc."""
        return _interpolated(luminosity_distance, _ln_distances(self, 2.0), _ln_distances(self, alpha, 1 - alpha))


def _interpolated(x: Any, ln_knots: np.ndarray, ln_values: np.ndarray) -> Any:
    """Power laws between knots. Unlike numpy.interp this takes the complex steps of ``likelihood.derivatives``."""
    xp = namespace(x)
    ln_x, knots, values = xp.log(x), xp.asarray(ln_knots), xp.asarray(ln_values)
    i = xp.clip(xp.searchsorted(knots, ln_x.real), 1, len(ln_knots) - 1)
    return xp.exp(values[i] + (ln_x - knots[i]) * (values[i] - values[i - 1]) / (knots[i] - knots[i - 1]))


@cache
def _ln_distances(cosmology: Cosmology, alpha: float, power: float = 1.0) -> np.ndarray:
    """ln of (1 + z)^power (c/H₀) ∫₀ᶻ (1 + z)^(α-2) dz/E(z) in Mpc at each knot, by the two-point Gauss rule."""
    edges = np.concatenate([[0], _REDSHIFTS])
    widths = np.diff(edges)
    scale = 1 + edges[:-1] + widths * (0.5 + np.array([[-1], [1]]) / np.sqrt(12))
    integrand = scale ** (alpha - 2) / np.sqrt(cosmology.matter_density * (scale**3 - 1) + 1)
    path = SPEED_OF_LIGHT / 1e3 / cosmology.hubble_constant * np.cumsum(widths * integrand.mean(axis=0))
    return np.log(path) + power * np.log1p(_REDSHIFTS)
