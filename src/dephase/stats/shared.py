"""One value that all events share: how much its posterior would change with another draw of events, or one fewer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dephase.stats.hierarchy import Curve, closed_in

#: So many bootstrap replicates give an error that is itself good to about 5%.
_REPLICATES = 400
_SEED = 0
#: An end of the range cuts the posterior if the density there is this share of the peak's, as at 2.5σ of a Gaussian.
_CUTTING_DENSITY = 0.045
#: An end this close to zero, as a share of the 90% limit, stands for GR itself.
_AT_GR = 0.01

LnLikelihood = Callable[[np.ndarray], np.ndarray]
Statistic = Callable[[Curve], float]


@dataclass(frozen=True, eq=False)
class SharedValue:
    """The likelihood of each event on one grid of a variable x. Under a flat prior, p(x) ∝ Π Lᵢ(x)."""

    edges: np.ndarray  # (cells + 1,), increasing, with one edge at zero if they span it
    ln_likelihoods: np.ndarray  # (events, cells)

    @classmethod
    def of(cls, likelihoods: Sequence[LnLikelihood], edges: np.ndarray) -> SharedValue:
        """Tabulate ln Lᵢ on ``edges``, which must cover every event, with finer cells added under the product."""
        edges = np.unique([*edges, *closed_in(likelihoods, edges), np.clip(0.0, edges[0], edges[-1])])
        centres = (edges[1:] + edges[:-1]) / 2
        return cls(edges, np.array([likelihood(centres) for likelihood in likelihoods]))

    @cached_property
    def posterior(self) -> Curve:
        """The posterior from all events."""
        return Curve.of(self.edges, self.ln_likelihoods.sum(axis=0))

    def scaled(self, factor: float) -> SharedValue:
        """The same in another unit: the variable becomes ``factor`` times x, for a positive factor."""
        return SharedValue(self.edges * factor, self.ln_likelihoods)

    def one_sided(self, sign: int, power: float = 1.0) -> SharedValue | None:
        """The same for y = |x|^power, given the ``sign`` of x and a prior flat in y. None if x never has that sign.

        A likelihood is no density, so it keeps its values. The cells' new widths supply the prior's Jacobian.
        """
        edges, table = sign * self.edges[::sign], self.ln_likelihoods[:, ::sign]
        first = int(np.searchsorted(edges, 0.0))
        return SharedValue(np.abs(edges[first:]) ** power, table[:, first:]) if first < edges.size - 1 else None

    def error(self, statistic: Statistic) -> float | None:
        """Half the central 68% range of a statistic over catalogues whose events are drawn with replacement.

        It is None for a single event. The draws are seeded, so the same events always give the same error.
        """
        if len(self.ln_likelihoods) < 2:
            return None
        return float(np.ptp(np.quantile([statistic(curve) for curve in self._replicates], [0.16, 0.84])) / 2)

    def most_influential(self, statistic: Statistic) -> tuple[int, Curve] | None:
        """The event whose removal changes a positive statistic by the largest factor, and the posterior without it."""
        if len(self.ln_likelihoods) < 2:
            return None
        total = self.ln_likelihoods.sum(axis=0)
        without = np.array([statistic(Curve.of(self.edges, total - row)) for row in self.ln_likelihoods])
        index = int(np.argmax(np.abs(np.log(without / statistic(self.posterior)))))
        return index, Curve.of(self.edges, total - self.ln_likelihoods[index])

    @cached_property
    def _replicates(self) -> list[Curve]:
        count = len(self.ln_likelihoods)
        repeats = np.random.default_rng(_SEED).multinomial(count, np.full(count, 1 / count), _REPLICATES)
        return [Curve.of(self.edges, row) for row in repeats @ self.ln_likelihoods]


def is_cut(posterior: Curve) -> bool:
    """Whether the posterior is still high at an end of its range other than GR, so that the range sets any limit."""
    return any(abs(end) > _AT_GR * posterior.bound() for end in _high_ends(posterior))


def central_levels(posterior: Curve, level: float) -> tuple[float, float]:
    """The quantiles that end an interval of this ``level``: equal tails, or from GR if the range stops there."""
    at_gr = [end for end in _high_ends(posterior) if abs(end) <= _AT_GR * posterior.bound()]
    if not at_gr:
        return (1 - level) / 2, (1 + level) / 2
    return (0.0, level) if at_gr[0] == posterior.edges[0] else (1 - level, 1.0)


def _high_ends(posterior: Curve) -> np.ndarray:
    density = posterior.density
    return posterior.edges[[0, -1]][density[[0, -1]] > _CUTTING_DENSITY * density.max()]
