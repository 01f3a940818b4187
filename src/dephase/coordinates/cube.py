"""Coordinates that follow the prior and know nothing of the data."""

from math import log, pi

import numpy as np
from scipy.special import ndtr

from dephase.arrays import Array
from dephase.coordinates.space import Space, normal_quantile
from dephase.samplers.mixture import Mixture
from dephase.waveforms.harmonics import Source


class Cube:
    """The unit cube -> the core of a Space: q, then ln Mc within its limits at that q, then each prior's quantile."""

    def __init__(self, space: Space) -> None:
        self.space = space
        masses = ["mass_ratio"] * space.masses.ratio_is_free + ["chirp_mass"] * space.masses.scale_is_free
        self.names = [*masses, *space.core]
        self.dimension = len(self.names)

    def from_unit(self, unit: np.ndarray) -> dict[str, Array]:
        """Sources at points of shape (..., dimension)."""
        space, units = self.space, dict(zip(self.names, np.moveaxis(unit, -1, 0), strict=True))
        low, high = space.masses.ratio_bounds
        q = low + (high - low) * units.get("mass_ratio", np.zeros(unit.shape[:-1])).clip(1e-9, 1)
        lightest, heaviest = space.masses.chirp_bounds(q)
        chirp_mass = lightest * (heaviest / lightest) ** units.get("chirp_mass", 0.0) + 0 * q
        others = {name: distribution.quantile(units[name]) for name, distribution in space.core.items()}
        return {**space.fixed, "mass_ratio": q, "chirp_mass": chirp_mass, **others}

    def to_unit(self, source: Source) -> np.ndarray:
        """The points of sources, each first moved to the nearest place in the cube."""
        space, (low, high) = self.space, self.space.masses.ratio_bounds
        q = np.clip(source["mass_ratio"], low, high)
        lightest, heaviest = space.masses.chirp_bounds(q)
        units = {name: distribution.cdf(source[name]) for name, distribution in space.core.items()}
        units["mass_ratio"] = (q - low) / (high - low + 1e-300)
        units["chirp_mass"] = np.log(source["chirp_mass"] / lightest) / (np.log(heaviest / lightest) + 1e-300)
        columns = np.broadcast_arrays(*(units[name] for name in self.names), q, source["chirp_mass"])
        return np.stack(columns, axis=-1)[..., : self.dimension].clip(0, 1)

    def ln_volume(self, source: Source) -> Array:
        """ln |∂ parameters/∂ point|."""
        factors = (distribution.ln_density(source[name]) for name, distribution in self.space.core.items())
        return self._ln_volume_of_masses(source) - sum(factors)

    def ln_density(self, source: Source) -> Array:
        """ln of the prior's density in the cube, taking each distribution of the Space as exact."""
        return self._ln_volume_of_masses(source) + self.space.prior.ln_constrained_density(source)

    def _ln_volume_of_masses(self, source: Source) -> np.ndarray:
        masses, total = self.space.masses, np.zeros(np.shape(source["chirp_mass"]))
        if masses.ratio_is_free:
            total += log(np.ptp(masses.ratio_bounds))
        if masses.scale_is_free:
            lightest, heaviest = masses.chirp_bounds(source["mass_ratio"])
            total += np.log(source["chirp_mass"] * np.log(heaviest / lightest) + 1e-300)
        return total

    def broad(self, further: int) -> Mixture:
        """The Gaussian that fills the cube, with ``further`` coordinates after its own."""
        return Mixture.concentric(np.ones((1, self.dimension + further)))

    def at(self, z: np.ndarray) -> tuple[dict[str, Array], np.ndarray]:
        """Sources at normal coordinates of shape (n, dimension), and ln |∂ parameters/∂z|."""
        source = self.from_unit(ndtr(z))
        return source, self.ln_volume(source) - np.sum(z * z + log(2 * pi), axis=1) / 2

    def inverse(self, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates of sources, and the same Jacobian."""
        z = normal_quantile(self.to_unit(source))
        return z, self.ln_volume(source) - np.sum(z * z + log(2 * pi), axis=1) / 2
