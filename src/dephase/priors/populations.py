"""The usual models of a population of mergers: its masses and its redshifts."""

from dataclasses import dataclass, field
from math import exp, pi
from typing import Any

import numpy as np

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.priors.astrophysical import Tabulated
from dephase.priors.distributions import PowerLaw, TruncatedGaussian


@dataclass(frozen=True, repr=False)
class PowerLawPeak(Tabulated):
    """The heavier mass: p(m) ∝ [(1 - λ) m^-alpha + λ N(mu, sigma)] S(m) (Talbot and Thrane, arXiv:1801.02699).

    Each of the two parts is normalised between ``minimum`` and ``maximum``, in M☉, and λ is the ``peak_share``. S rises
    smoothly from 0 at the minimum to 1 at ``smoothing`` above it.
    """

    alpha: float
    minimum: float
    maximum: float
    peak_share: float
    mu: float
    sigma: float
    smoothing: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 <= self.peak_share <= 1 and 0 <= self.smoothing < self.maximum - self.minimum and self.minimum > 0):
            raise InputError(
                f"{self} needs a minimum above 0, a peak_share from 0 to 1 and a smoothing inside its range"
            )
        self._shape(self.maximum)  # each part checks its own arguments

    def _shape(self, x: Any) -> Any:
        ends = self.minimum, self.maximum
        law, peak = PowerLaw(-self.alpha, *ends), TruncatedGaussian(self.mu, self.sigma, *ends)
        rise = np.clip((x - self.minimum) / (self.smoothing + 1e-300), 1e-9, 1 - 1e-9) if self.smoothing else 1 - 1e-9
        window = (1 - np.tanh((1 / rise - 1 / (1 - rise)) / 2)) / 2
        return (
            (1 - self.peak_share) * np.exp(law.ln_density(x)) + self.peak_share * np.exp(peak.ln_density(x))
        ) * window


@dataclass(frozen=True, repr=False)
class MadauDickinson(Tabulated):
    """The redshift of mergers whose rate per comoving volume is R ∝ (1 + z)^gamma/(1 + ((1 + z)/(1 + z_peak))^kappa).

    So p(z) ∝ R(z) (dV_c/dz)/(1 + z). The defaults are the star formation of Madau and Dickinson (arXiv:1403.0007).
    """

    minimum: float
    maximum: float
    gamma: float = 2.7
    kappa: float = 5.6
    z_peak: float = 1.9
    cosmology: Cosmology = field(default_factory=Cosmology)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minimum < 0 or self.z_peak < 0 or not max(abs(self.gamma), abs(self.kappa)) < 50:
            raise InputError(f"{self} needs redshifts from 0 up, and exponents between -50 and 50")

    @property
    def volume(self) -> float:
        """The Gpc³ that the rate at z = 0 multiplies, to give the mergers in each of the observer's years."""
        return exp(self._table[2])

    def _shape(self, x: Any) -> Any:
        rate = (1 + x) ** self.gamma * (1 + (1 + self.z_peak) ** -self.kappa)
        rate = rate / (1 + ((1 + x) / (1 + self.z_peak)) ** self.kappa)
        comoving = self.cosmology.luminosity_distance(np.maximum(x, 1e-10)) / (1 + x)
        return rate * 4e-9 * pi * comoving**2 * self.cosmology.hubble_distance(x) / (1 + x)
