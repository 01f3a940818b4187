"""One event's likelihood of one deviation, L(δ) ∝ posterior(δ) / prior(δ), as a smooth curve from samples.

A histogram of the samples is fitted by Poisson regression, with the prior mass of each bin as its exposure and a
penalty on the third derivative of ln L. Unlike a kernel estimate this neither widens a Gaussian nor sags at a prior
edge, and it has tails; those faults would add up over a catalogue.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dephase.errors import InputError
from dephase.stats.summary import effective_size, finite_column, normalised_weights, quantiles

_BINS = 100
_SUBDIVISIONS = 8
#: Weights of the squared third differences of ln L. The first leaves a Gaussian.
_PENALTIES = 10.0 ** np.arange(9, -2, -1)
MINIMUM_SAMPLES = 50
#: An edge of the prior cuts the likelihood if ln L there is within this of its peak.
_CUT_DEPTH = 4.0


@dataclass(frozen=True, eq=False)
class MarginalLikelihood:
    """ln L(δ), zero at its peak, on a grid that covers the samples."""

    grid: np.ndarray
    ln_values: np.ndarray
    width: float  # the posterior's standard deviation
    bounds: tuple[float, float]  # of the prior
    sampled: tuple[float, float]  # range of the samples; the curve is an extrapolation outside it

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """ln L. Beyond the grid it falls like a Gaussian of the posterior's width.

        Beyond an edge that cuts it, that width is the prior's and says nothing, so it keeps its slope but never rises.
        """
        points = np.asarray(points, dtype=float)
        peak = self.grid[np.argmax(self.ln_values)]
        nearest = np.clip(points, self.grid[0], self.grid[-1])
        fall = ((points - peak) ** 2 - (nearest - peak) ** 2) / (2 * self.width**2)
        for edge, outward in zip(self.known_range, (-1, 1), strict=True):
            if np.isfinite(edge):
                inner, outer = np.interp([edge - outward * self.width, edge], self.grid, self.ln_values)
                beyond = outward * (points - edge) / self.width
                fall = np.where(beyond > 0, beyond * max(inner - outer, 0), fall)
        return np.interp(points, self.grid, self.ln_values) - fall

    @property
    def integral(self) -> float:
        """∫ L dδ over the grid, which covers the posterior."""
        return float(np.exp(self((self.grid[1:] + self.grid[:-1]) / 2)) @ np.diff(self.grid))

    @property
    def known_range(self) -> tuple[float, float]:
        """The prior's edges where they cut the likelihood, so that it is unknown beyond; otherwise ±inf."""
        low, high = self.bounds
        return (
            low if low == self.grid[0] and self.ln_values[0] > -_CUT_DEPTH else -np.inf,
            high if high == self.grid[-1] and self.ln_values[-1] > -_CUT_DEPTH else np.inf,
        )


def marginal_likelihood(
    values: ArrayLike,
    weights: ArrayLike | None = None,
    bounds: tuple[float, float] = (-np.inf, np.inf),
    ln_prior: Callable[[np.ndarray], np.ndarray] | None = None,
    effective_samples: float | None = None,
) -> MarginalLikelihood:
    """Fit posterior samples that were drawn under ``ln_prior`` (flat if None) within ``bounds``."""
    values = finite_column("the deviation", values)
    shares = normalised_weights(weights, values.size)
    values, shares = values[shares > 0], shares[shares > 0]
    size = min(effective_size(shares, effective_samples), np.unique(values).size)
    lower, median, upper = quantiles(values, [0.16, 0.5, 0.84], shares)
    if size < MINIMUM_SAMPLES or lower == upper:
        raise InputError(f"it has {size:.0f} effective samples, and a likelihood needs {MINIMUM_SAMPLES} distinct ones")
    # Samples written as text or in single precision may be rounded across an edge.
    margin = 1e-4 * (upper - lower)
    if values.min() < bounds[0] - margin or values.max() > bounds[1] + margin:
        raise InputError(
            f"its samples span {values.min():g} to {values.max():g}, outside its prior ({bounds[0]:g}, {bounds[1]:g})"
        )
    values = np.clip(values, *bounds)
    scale, width = (upper - lower) / 2, float(np.sqrt(shares @ (values - shares @ values) ** 2))

    # Half of the bins follow the samples, to resolve narrow peaks. The rest widen away from the median, into the tails.
    ends = np.clip([values.min() - 2 * width, values.max() + 2 * width], *bounds)
    first, last = np.arcsinh((ends - median) / (2 * scale))
    levels = np.linspace(0, 1, _BINS * _SUBDIVISIONS + 1)
    stretched = median + 2 * scale * np.sinh(first + levels * (last - first))
    steps = np.linspace(0, 1, int(np.clip(size / 30, 4, _BINS)) + 1)
    knots = quantiles(values, steps, shares)
    candidates = np.union1d(stretched, knots)
    progress = (np.interp(candidates, stretched, levels) + np.interp(candidates, knots, steps)) / 2
    grid = np.interp(levels, progress, candidates)
    grid[[0, -1]] = ends
    middles = (grid[1:] + grid[:-1]) / 2
    ln_density = np.zeros_like(middles) if ln_prior is None else np.asarray(ln_prior(middles))
    exposures = (np.diff(grid) * np.exp(ln_density - ln_density.max())).reshape(_BINS, -1)
    if not exposures.sum(axis=1).all():
        raise InputError("its prior is zero over part of the samples' range, so the likelihood is unknown there")
    counts = size * np.histogram(values, grid[::_SUBDIVISIONS], weights=shares)[0]
    centres = (exposures * middles.reshape(_BINS, -1)).sum(axis=1) / exposures.sum(axis=1)

    fitted = _penalised_fit((centres - median) / scale, counts, exposures.sum(axis=1))
    ln_values = _piecewise_quadratic(centres, fitted, grid)
    sampled = (float(values.min()), float(values.max()))
    return MarginalLikelihood(grid, ln_values - ln_values.max(), width, bounds, sampled)


def _penalised_fit(x: np.ndarray, counts: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """ln(counts / exposures), smoothed with the penalty that has the largest Laplace evidence."""
    derivative = np.eye(len(x))
    for order in (1, 2, 3):
        spans = (x[order:] - x[:-order]) / order
        derivative = np.diff(derivative, axis=0) / spans[:, None]
    # In units of the local bin the penalty relaxes at narrow peaks, and still spares every parabola.
    derivative *= spans[:, None] ** 3
    roughness = derivative.T @ derivative

    def cost(curve: np.ndarray, penalty: float) -> float:
        with np.errstate(over="ignore"):
            return exposures @ np.exp(curve) - counts @ curve + penalty * np.sum((derivative @ curve) ** 2) / 2

    curve = np.full(len(x), np.log(counts.sum() / exposures.sum()))
    fits = []
    for penalty in _PENALTIES:
        for _ in range(100):
            expected = exposures * np.exp(curve)
            hessian = np.diag(expected) + penalty * roughness
            gradient = counts - expected - penalty * derivative.T @ (derivative @ curve)
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 1e-3:
                break
            current = cost(curve, penalty)
            while cost(curve + step, penalty) > current:
                step /= 2
            curve = curve + step
        score = cost(curve, penalty) + (np.linalg.slogdet(hessian)[1] - len(derivative) * np.log(penalty)) / 2
        fits.append((score, curve))
        if score > min(fit[0] for fit in fits) + 10:
            break
    return min(fits, key=lambda fit: fit[0])[1]


def _piecewise_quadratic(x: np.ndarray, y: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The parabola through the three knots around each point, which is exact for a Gaussian's logarithm."""
    i = np.clip(np.searchsorted(x, points), 1, len(x) - 2)
    slopes = np.diff(y) / np.diff(x)
    curvature = (slopes[i] - slopes[i - 1]) / (x[i + 1] - x[i - 1])
    return y[i] + (points - x[i]) * (slopes[i - 1] + curvature * (points - x[i - 1]))
