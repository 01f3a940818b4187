"""The fractional differences 2(a - b)/(a + b) between two independent measurements of two positive quantities."""

from dataclasses import dataclass

import numpy as np

from dephase.errors import InputError
from dephase.stats.hierarchy import Curve

#: Any sample of one measurement goes with any of the other. So many pairs leave less noise than the samples have.
_PAIRS = 2**20
#: Cells along each axis, for a posterior and for a prior, which is smoother.
_CELLS, _PRIOR_CELLS = 96, 48
#: The prior's density counts as at least this share of its peak. Below that, a lone sample would gain all the weight.
_PRIOR_FLOOR = 1e-3
#: So many bootstrap replicates give an error that is itself good to a fifth.
_REPLICATES = 12


@dataclass(frozen=True, eq=False)
class Differences:
    """The joint posterior of two fractional differences, as the mass of each cell of a uniform grid."""

    edges: np.ndarray  # (2, cells + 1)
    masses: np.ndarray  # (cells, cells), summing to one
    #: The share of the posterior that lies where the prior was too thin to be divided out in full.
    floored_share: float = 0.0

    @property
    def centres(self) -> np.ndarray:
        """Of the cells along each axis, with shape (2, cells)."""
        return (self.edges[:, 1:] + self.edges[:, :-1]) / 2

    @property
    def marginals(self) -> tuple[Curve, Curve]:
        """The posterior of each difference alone."""
        return Curve(self.edges[0], self.masses.sum(axis=1)), Curve(self.edges[1], self.masses.sum(axis=0))

    @property
    def zero_quantile(self) -> float:
        """The posterior's share at a higher density than that of no difference; near 1 if the two disagree."""
        return min(1.0, float(self.masses[self.masses > self.at(np.zeros(2))].sum()))

    def at(self, points: np.ndarray) -> np.ndarray:
        """``masses`` interpolated linearly at points of shape (2, ...), and zero beyond the grid."""
        from scipy.ndimage import map_coordinates

        places = [(x - own[0]) / (own[1] - own[0]) for x, own in zip(points, self.centres, strict=True)]
        found = map_coordinates(self.masses, np.reshape(places, (2, -1)), order=1, mode="grid-constant")
        return found.reshape(np.shape(points)[1:])

    def without_prior(self, prior: Differences) -> Differences:
        """The posterior under a flat prior on the differences, given the ``prior`` that they had."""
        density, floor = (
            prior.at(np.array(np.meshgrid(*self.centres, indexing="ij"))),
            _PRIOR_FLOOR * prior.masses.max(),
        )
        masses = self.masses / np.maximum(density, floor)
        masses /= masses.sum()
        return Differences(self.edges, masses, float(masses[density < floor].sum()))


def differences(first: np.ndarray, second: np.ndarray, *, is_prior: bool = False) -> Differences:
    """The distribution of 2(a - b)/(a + b), where a is one of the samples ``first`` and b one of ``second``.

    Both have equal weights and the shape (2, n), each with its own n. ``is_prior`` asks for a prior's coarser grid.
    """
    if not all(np.isfinite(each).all() and each.min() >= 0 and np.ptp(each, axis=1).all() for each in (first, second)):
        raise InputError("fractional differences need samples that vary, and that are finite and not negative")
    rng, cells = np.random.default_rng(0), _PRIOR_CELLS if is_prior else _CELLS
    # Every sample takes part equally often, so the pairing adds no noise to either measurement's own distribution.
    a, b = (
        each[:, rows % each.shape[1]] for each, rows in ((first, np.arange(_PAIRS)), (second, rng.permutation(_PAIRS)))
    )
    values = 2 * (a - b) / np.maximum(a + b, np.finfo(float).tiny)
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    rows, columns = np.minimum(((values - low) / (high - low) * cells).astype(int), cells - 1)
    counts = np.bincount(rows * cells + columns, minlength=cells**2).reshape(cells, cells)
    return Differences(low + (high - low) * np.linspace(0, 1, cells + 1), counts / _PAIRS)


def zero_quantile_error(first: np.ndarray, second: np.ndarray, prior: Differences) -> float:
    """The Monte Carlo error of ``differences(first, second).without_prior(prior).zero_quantile``, by bootstrap."""
    rng = np.random.default_rng(0)
    replicates = (
        differences(*(rng.choice(each, each.shape[1], axis=1) for each in (first, second))) for _ in range(_REPLICATES)
    )
    return float(np.std([each.without_prior(prior).zero_quantile for each in replicates], ddof=1))
