"""The Fisher matrix of a hypothesis at one source, with Gaussians that stand in for its prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dephase.arrays import Array
from dephase.data.signal import ANGLES, EXTRINSIC, public_name
from dephase.likelihood.derivatives import Whitened
from dephase.priors import Prior
from dephase.priors.distributions import spread_of
from dephase.stats.fisher_matrix import FisherMatrix
from dephase.waveforms.harmonics import Source


def free_spreads(prior: Prior, whitened: Whitened) -> dict[str, float]:
    """Each free entry of a source, with the width of a Gaussian as broad as its prior."""
    spreads = {}
    if prior.masses.scale_is_free:
        lows, highs = prior.masses.chirp_bounds(np.linspace(*prior.masses.ratio_bounds, 34)[1:-1])
        spreads["chirp_mass"] = float(np.max(highs) - np.min(lows)) / 12**0.5
    if prior.masses.ratio_is_free:
        spreads["mass_ratio"] = float(np.ptp(prior.masses.ratio_bounds)) / 12**0.5
    model = whitened.model
    for name in ("chi_1", "chi_2", *model.waveform.parameters, *model.deviations, *model.shape_names, *EXTRINSIC):
        if distribution := prior.distributions.get(public_name(name, whitened.data)):
            spreads[name] = spread_of(distribution)
    return spreads


@dataclass(frozen=True, eq=False)
class Fisher:
    """Γ = JᵀJ over the free parameters of a hypothesis, at one source."""

    names: list[str]
    spreads: np.ndarray  # of the priors
    derivatives: np.ndarray  # J, in units of the spreads

    @classmethod
    def at(cls, whitened: Whitened, prior: Prior, source: Source) -> Fisher:
        """The matrix at a source."""
        spreads = free_spreads(prior, whitened)
        names = list(dict.fromkeys(["chirp_mass", *spreads]))
        # An injection with aligned spins has no magnitudes and tilts of its own.
        spins = {f"{kind}_{b}": f(source[f"chi_{b}"]) for b in "12" for kind, f in (("a", np.abs), ("tilt", np.angle))}
        defaults = {name: spins.get(name, np.zeros(())) for name in names}
        units = {name: spreads[name] for name in whitened.model.deviations if name in spreads}
        derivatives = whitened.derivatives({**defaults, **source}, names, units)
        if prior.masses.ratio_is_free and not prior.masses.scale_is_free:
            # With one mass fixed, the chirp mass follows the ratio.
            ends = prior.masses.chirp_bounds(source["mass_ratio"] * np.array([1 - 1e-6, 1]))[0]
            derivatives[:, 1] += derivatives[:, 0] * np.diff(ends) / (1e-6 * source["mass_ratio"])
        widths = np.array(list(spreads.values()))
        return cls(list(spreads), widths, derivatives[:, len(names) - len(spreads) :] * widths)

    @cached_property
    def triangle(self) -> Array:
        """R of J = QR, which has the same Γ and only as many rows as there are parameters."""
        return np.linalg.qr(self.derivatives, mode="r")

    @cached_property
    def matrix(self) -> FisherMatrix:
        """Γ without the priors. A parameter that changes nothing over its whole prior, but for rounding, gets zeros."""
        shows = np.linalg.norm(self.triangle, axis=0) > 1e-10
        return FisherMatrix(tuple(self.names), self.triangle * shows / self.spreads)

    @property
    def sigma_with_prior(self) -> dict[str, float]:
        """Marginal widths with a Gaussian in the place of each prior."""
        return self._named(self.spreads * np.linalg.norm(np.linalg.inv(self._with_prior(self.names)), axis=1))

    @property
    def ln_angular_volume(self) -> float:
        """ln of the share of the angles' prior that the data allow, in Laplace's approximation."""
        angles = [name for name in self.names if name in ANGLES]
        triangle = self._with_prior(
            [name for name in self.names if name not in angles] + angles, ("luminosity_distance",)
        )
        return -float(np.log(np.abs(np.diag(triangle)[len(self.names) - len(angles) :])).sum())

    def _with_prior(self, order: list[str], flat: tuple[str, ...] = ()) -> Array:
        columns = self.triangle[:, [self.names.index(name) for name in order]]
        # The phase is periodic: its range puts no limit on how far it can turn to make up for other parameters.
        priors = np.diag([1e-4 if name in ("phase", *flat) else 1.0 for name in order])
        return np.linalg.qr(np.vstack([columns, priors]), mode="r")

    def _named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))
