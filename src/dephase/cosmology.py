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
        return self._at_distance(luminosity_distance, _REDSHIFTS)

    def luminosity_distance(self, redshift: Any) -> Any:
        """D_L = (1 + z) (c/H₀) ∫ dz/E(z), in Mpc."""
        return np.exp(np.interp(np.log(redshift), np.log(_REDSHIFTS), np.log(self._luminosity_distances())))

    def dispersion_distance(self, alpha: float, luminosity_distance: Any) -> Any:
        """D_α = (1 + z)^(1-α) (c/H₀) ∫ (1 + z)^(α-2) dz/E(z), in Mpc."""
        return self._at_distance(luminosity_distance, (1 + _REDSHIFTS) ** (1 - alpha) * _path_integral(self, alpha))

    def _luminosity_distances(self) -> np.ndarray:
        return (1 + _REDSHIFTS) * _path_integral(self, 2.0)

    def _at_distance(self, distance: Any, table: np.ndarray) -> Any:
        xp = namespace(distance)
        return xp.exp(xp.interp(xp.log(distance), np.log(self._luminosity_distances()), np.log(table)))


@cache
def _path_integral(cosmology: Cosmology, alpha: float) -> np.ndarray:
    """(c/H₀) ∫₀ᶻ (1 + z)^(α-2) dz/E(z) in Mpc at each tabulated redshift, by the two-point Gauss rule."""
    edges = np.concatenate([[0], _REDSHIFTS])
    widths = np.diff(edges)
    scale = 1 + edges[:-1] + widths * (0.5 + np.array([[-1], [1]]) / np.sqrt(12))
    integrand = scale ** (alpha - 2) / np.sqrt(cosmology.matter_density * (scale**3 - 1) + 1)
    return SPEED_OF_LIGHT / 1e3 / cosmology.hubble_constant * np.cumsum(widths * integrand.mean(axis=0))
