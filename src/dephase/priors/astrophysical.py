"""bilby's distributions for the masses, spins and distances of compact binaries."""

from dataclasses import dataclass, field
from functools import cached_property
from math import log, nan
from typing import Any

import numpy as np

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.priors.distributions import Distribution, PowerLaw, Uniform

_CELLS = 4096


class Tabulated(Distribution):
    """A density known up to a constant. Its cdf is integrated once, by the two-point Gauss rule in each cell."""

    def _shape(self, x: Any) -> Any:
        raise NotImplementedError

    def _nodes(self) -> np.ndarray:
        return self.minimum + (self.maximum - self.minimum) * np.linspace(0, 1, _CELLS + 1) ** 2

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray, float]:
        nodes = self._nodes()
        widths = np.diff(nodes)
        points = nodes[:-1] + widths * (0.5 + np.array([[-1], [1]]) / np.sqrt(12))
        areas = np.concatenate([[0], np.cumsum(widths * self._shape(points).mean(axis=0))])
        return nodes, areas / areas[-1], log(areas[-1])

    def _ln_density(self, x: Any) -> Any:
        return np.log(self._shape(x)) - self._table[2]

    def _cdf(self, x: Any) -> Any:
        return np.interp(x, self._table[0], self._table[1])

    def _quantile(self, u: Any) -> Any:
        return np.interp(u, self._table[1], self._table[0])


@dataclass(frozen=True, repr=False)
class UniformInComponentsChirpMass(PowerLaw):
    """p(Mc) ∝ Mc: the chirp-mass factor of a prior uniform in m₁ and m₂."""

    alpha: float = field(default=1, init=False)


@dataclass(frozen=True, repr=False)
class UniformInComponentsMassRatio(Tabulated):
    """p(q) ∝ (1 + q)^⅖ q^-1.2: the mass-ratio factor of a prior uniform in m₁ and m₂."""

    minimum: float
    maximum: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minimum <= 0:
            raise InputError(f"{self} cannot be normalised: raise its minimum above 0")

    def _nodes(self) -> np.ndarray:
        return np.geomspace(self.minimum, self.maximum, _CELLS + 1)

    def _shape(self, x: Any) -> Any:
        return (1 + x) ** 0.4 * x**-1.2


@dataclass(frozen=True, repr=False)
class AlignedSpin(Tabulated):
    """p(χ) = ∫ p(a)/2a da over a ≥ |χ|: one component of an isotropic spin whose magnitude follows a_prior.

    As in bilby, the keywords ``minimum`` and ``maximum`` cut the range of χ, and the density is normalised again.
    """

    a_prior: Distribution = Uniform(0, 1)  # noqa: RUF009 (immutable)
    z_prior: Distribution = Uniform(-1, 1)  # noqa: RUF009
    minimum: float = field(default=nan, kw_only=True)
    maximum: float = field(default=nan, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.a_prior, Uniform | PowerLaw) or self.a_prior.minimum < 0:
            raise InputError("AlignedSpin needs an a_prior that is Uniform or PowerLaw, from 0 or above")
        if self.z_prior != Uniform(-1, 1):
            raise InputError("AlignedSpin is available for isotropic spins only: z_prior must be Uniform(-1, 1)")
        object.__setattr__(self, "minimum", float(np.fmax(self.minimum, -self.a_prior.maximum)))
        object.__setattr__(self, "maximum", float(np.fmin(self.maximum, self.a_prior.maximum)))
        super().__post_init__()

    def __repr__(self) -> str:
        is_whole = -self.minimum == self.maximum == self.a_prior.maximum
        cut = "" if is_whole else f", minimum={self.minimum}, maximum={self.maximum}"
        return f"AlignedSpin({self.a_prior}, {self.z_prior}{cut})"

    def _nodes(self) -> np.ndarray:
        # The nodes crowd towards the logarithmic peak at zero, which is itself a node if the range holds it.
        ends = np.array([self.minimum, np.clip(0, self.minimum, self.maximum), self.maximum])
        roots = np.sign(ends) * np.sqrt(np.abs(ends))
        even = np.unique(np.linspace(roots[:-1], roots[1:], _CELLS + 1))
        return np.concatenate([ends[:1], (even * np.abs(even))[1:-1], ends[-1:]])

    def _shape(self, x: Any) -> Any:
        largest = self.a_prior.maximum
        least = np.maximum(np.abs(x), max(self.a_prior.minimum, 1e-12 * largest)) / largest
        alpha = getattr(self.a_prior, "alpha", 0)
        return (1 - least**alpha) / alpha if alpha else np.abs(np.log(least))


@dataclass(frozen=True, repr=False)
class UniformComovingVolume(Tabulated):
    """p(D_L) ∝ dV_c/dD_L for a luminosity distance in Mpc. A Prior gives it the study's cosmology."""

    minimum: float
    maximum: float
    cosmology: Cosmology = field(default_factory=Cosmology)
    _time_dilation = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minimum < 0:
            raise InputError(f"{self} reaches negative distances")

    def _shape(self, x: Any) -> Any:
        z = self.cosmology.redshift(x)
        slope = self.cosmology.hubble_distance(z) / self.cosmology.distance_slope(z)  # dD_c/dD_L
        return (x / (1 + z)) ** 2 * slope / (1 + z) ** self._time_dilation


@dataclass(frozen=True, repr=False)
class UniformSourceFrame(UniformComovingVolume):
    """p(D_L) ∝ (1 + z)⁻¹ dV_c/dD_L: uniform in comoving volume and in the source's own time."""

    _time_dilation = 1
