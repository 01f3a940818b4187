"""A deviation across events: one value shared by all, or values drawn from a Gaussian population.

Both work from each event's likelihood, with its own prior divided out, and use flat priors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.stats.marginal import MarginalLikelihood
from dephase.stats.summary import summarise

#: Grids close in on the region where the posterior is within this many nats of its peak.
_DEPTH = 14.0
#: So many cells follow all events, and as many again the few narrowest, which set the finest scale of the posterior.
_CELLS, _RESOLVED_EVENTS = 400, 16


@dataclass(frozen=True, eq=False)
class Curve:
    """A posterior of one variable, as the mass of each cell of a grid."""

    edges: np.ndarray  # (n + 1,)
    masses: np.ndarray  # (n,), summing to one

    @classmethod
    def of(cls, edges: np.ndarray, ln_density: np.ndarray) -> Curve:
        """The posterior that has this log-density in each cell, up to a constant."""
        masses = np.exp(ln_density - ln_density.max()) * np.diff(edges)
        return cls(edges, masses / masses.sum())

    @property
    def centres(self) -> np.ndarray:
        return _centres(self.edges)

    @property
    def density(self) -> np.ndarray:
        return self.masses / np.diff(self.edges)

    def fraction_below(self, point: float) -> float:
        return float(np.interp(point, self.edges, self._cumulative))

    def quantile(self, level: float) -> float:
        """The value below which the posterior has a share ``level``."""
        return float(np.interp(level, self._cumulative, self.edges) if 0 < level < 1 else self.edges[-int(level)])

    def bound(self, level: float = 0.9) -> float:
        """The limit b on the variable's size: the posterior has a share ``level`` between -b and b."""
        sizes = np.sort(np.abs(self.edges))
        above, below = (np.interp(sign * sizes, self.edges, self._cumulative) for sign in (1, -1))
        return float(np.interp(level, above - below, sizes))

    @property
    def _cumulative(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.masses)])

    def summary(self) -> dict[str, float]:
        """{median, std, q05, q90, q95}; q90 is the 90% upper limit of a spread."""
        found = np.interp([0.5, 0.05, 0.9, 0.95], self._cumulative, self.edges).tolist()
        std = summarise(self.centres, self.masses)["std"]
        return {**dict(zip(("median", "q05", "q90", "q95"), found, strict=True)), "std": std}


@dataclass(frozen=True, eq=False)
class Population:
    """The posterior of the mean μ and spread σ of a Gaussian population. GR is μ = σ = 0."""

    mean: Curve
    spread: Curve
    density: np.ndarray  # (means, spreads), on the cells of the two curves
    gr_credible_level: float  # posterior mass at a higher density than GR's; near 1 if GR is excluded
    truncation: tuple[float, float]  # the population is cut to this range and normalised in it

    @property
    def masses(self) -> np.ndarray:
        """The posterior's share in each cell of ``density``."""
        return self.density * np.outer(np.diff(self.mean.edges), np.diff(self.spread.edges))

    def predicted(self, edges: np.ndarray) -> np.ndarray:
        """The chance that one more event's value lies in each cell between ``edges``: ∫ N(δ; μ, σ) p(μ, σ) dμ dσ."""
        inside, means = np.clip(edges, *self.truncation), self.mean.centres
        # A Gaussian far narrower than a cell of μ would leave spikes at the cells' centres, so it takes on that width.
        widths = np.hypot(self.spread.centres, np.diff(self.mean.edges)[:, None] / 2)
        pairs = zip(self.masses.T, widths.T, strict=True)
        return np.sum([own @ _gaussian_masses(inside, means, width, self.truncation) for own, width in pairs], axis=0)

    def to_dict(self) -> dict[str, Any]:
        return {
            "mean": self.mean.summary(),
            "spread": self.spread.summary(),
            "gr_credible_level": self.gr_credible_level,
            "truncation": [edge if np.isfinite(edge) else None for edge in self.truncation],
        }


def enclosing_density(density: np.ndarray, masses: np.ndarray, share: float) -> float:
    """The density above which the cells of a grid hold a ``share`` of its ``masses``. Both arrays have one shape."""
    order = np.argsort(density, axis=None)[::-1]
    return float(density.ravel()[order][np.searchsorted(np.cumsum(masses.ravel()[order]), share * masses.sum())])


def allowed_range(events: Sequence[MarginalLikelihood]) -> tuple[float, float]:
    """The outermost edges of the events' priors, where they cut a likelihood; otherwise ±inf."""
    low, high = min(event.bounds[0] for event in events), max(event.bounds[1] for event in events)
    lows, highs = zip(*(event.known_range for event in events), strict=True)
    return low if low in lows else -np.inf, high if high in highs else np.inf


def shared_deviation(events: Sequence[MarginalLikelihood]) -> Curve:
    """p(δ) ∝ Π Lᵢ(δ)."""
    edges = closed_in(events, pooled_edges(events))
    return Curve.of(edges, np.sum([event(_centres(edges)) for event in events], axis=0))


def closed_in(events: Sequence[Callable[[np.ndarray], np.ndarray]], edges: np.ndarray) -> np.ndarray:
    """The edges of a thousand cells that cover the part of ``edges`` where the sum of the events' ln L is high."""
    for _ in range(2):
        (kept,) = _occupied(sum((event(_centres(edges)) for event in events), np.zeros(1)))
        edges = np.interp(np.linspace(*kept, 1001), np.arange(len(edges)), edges)
    return edges


def population(events: Sequence[MarginalLikelihood]) -> Population:
    """p(μ, σ) ∝ Π ∫ Lᵢ(δ) N(δ; μ, σ) dδ.

    μ is flat across the events' priors, and σ flat from zero to half their span. Where their outermost edge cuts an
    event's likelihood, the population is truncated there, so that an uninformative event does not favour a small σ.
    """
    cells = pooled_edges(events)
    likelihoods = np.array([_cell_means(event, cells) for event in events])
    truncation = allowed_range(events)
    lows, highs = zip(*(np.where(np.isfinite(e.bounds), e.bounds, e.grid[[0, -1]]) for e in events), strict=True)
    low, high = min(lows), max(highs)

    def ln_posterior(means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        columns = [_gaussian_masses(cells, means, spread, truncation) @ likelihoods.T for spread in spreads]
        return np.log(np.maximum(columns, np.finfo(float).tiny)).sum(axis=2).T

    # Cells grow with distance from the events' centre: a few events leave tails far wider than the posterior's core.
    precisions = np.array([event.width**-2 for event in events])
    centre = float(np.median([event.grid[np.argmax(event.ln_values)] for event in events]))
    scale = precisions.sum() ** -0.5
    box = np.arcsinh(np.array([[low - centre, high - centre], [0, (high - low) / 2]]) / scale)
    for count in (32, 32, 96):
        axes = np.linspace(box[:, 0], box[:, 1], count + 1, axis=1)
        means, spreads = centre + scale * np.sinh(axes[0]), scale * np.sinh(axes[1])
        ln_density = ln_posterior(_centres(means), _centres(spreads))
        box = np.array([axis[list(kept)] for axis, kept in zip(axes, _occupied(ln_density), strict=True)])

    areas = np.outer(np.diff(means), np.diff(spreads))
    density = np.exp(ln_density - ln_density.max())
    density /= np.sum(density * areas)
    masses = density * areas
    at_gr = sum(float(event(0.0)) for event in events) if truncation[0] <= 0 <= truncation[1] else -np.inf
    return Population(
        mean=Curve(means, masses.sum(axis=1)),
        spread=Curve(spreads, masses.sum(axis=0)),
        density=density,
        gr_credible_level=min(1.0, float(masses[ln_density > at_gr].sum())),
        truncation=truncation,
    )


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2


def pooled_edges(events: Sequence[MarginalLikelihood]) -> np.ndarray:
    """Cells that follow the events' grids, above all the narrowest, and that bridge the gaps between events.

    Their number does not grow with the catalogue, so the cost of a population is proportional to its events.
    """
    narrowest = sorted(events, key=lambda event: event.width)[:_RESOLVED_EVENTS]
    pools = (np.sort(np.concatenate([event.grid for event in group])) for group in (events, narrowest))
    edges = np.union1d(*(np.quantile(pool, np.linspace(0, 1, _CELLS)) for pool in pools))
    # A likelihood that goes on beyond its own prior's edge is needed wherever a population can reach.
    finite = [edge for event in events for edge in event.bounds if np.isfinite(edge)]
    low, high = min([edges[0], *finite]), max([edges[-1], *finite])
    outside = np.geomspace(1e-3, 3, 30) * (high - low)
    coarse = [*np.linspace(edges[0], edges[-1], 200), *(edges[0] - outside), *(edges[-1] + outside)]
    return np.unique(np.clip([*edges, *coarse], *allowed_range(events)))


def _cell_means(event: MarginalLikelihood, edges: np.ndarray) -> np.ndarray:
    """The mean of an event's likelihood over each cell, which is right even for a peak narrower than the cell."""
    fine = np.union1d(edges, np.clip(event.grid, edges[0], edges[-1]))
    areas = np.exp(event(_centres(fine))) * np.diff(fine)
    return np.add.reduceat(areas, np.searchsorted(fine, edges[:-1])) / np.diff(edges)


def _occupied(ln_density: np.ndarray) -> list[tuple[int, int]]:
    """Along each axis, the first and last edge of the cells that hold the posterior, with one cell to spare."""
    indices = np.nonzero(ln_density > ln_density.max() - _DEPTH)
    return [(max(i.min() - 1, 0), min(i.max() + 2, size)) for i, size in zip(indices, ln_density.shape, strict=True)]


def _gaussian_masses(edges: np.ndarray, means: np.ndarray, spread: Any, limits: tuple[float, float]) -> np.ndarray:
    """The mass of each cell under Gaussians truncated to ``limits``, shape (means, cells).

    The ``spread`` is one number, or one for each of the ``means``.
    """
    from scipy.special import ndtr

    z = (edges - means[:, None]) / np.reshape(spread, (-1, 1))
    # Φ(z) = step + tail, differenced separately, keeps the digits of cells far above the mean.
    above = z > 0
    masses = np.diff(np.where(above, -1, 1) * ndtr(-np.abs(z))) + np.diff(above.astype(float))
    return masses / (ndtr((limits[1] - means) / spread) - ndtr((limits[0] - means) / spread))[:, None]
