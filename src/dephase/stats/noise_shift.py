"""How noise moves a log Bayes factor, from the two posteriors without noise.

Noise n multiplies the likelihood by exp(n·y), where y is a whitened waveform, so exactly

    ln B(n) = ln B(0) + K_test(n) - K_GR(n),        K(n) = ln E[exp(n·y)] over the noise-free posterior.

Along each principal axis of y the likelihood is a unit Gaussian and the prior leaves a range of it. K is a sum over
axes of that of a cut Gaussian with the posterior's width and skewness. Without cuts this gives
ln B(n) - ln B(0) = χ²_k/2 + r x for k deviations at a distance r from GR, with x one of the k unit normals.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dephase.stats.summary import effective_size, normalised_weights, quantiles

#: The rarest false alarm that the draws resolve.
RAREST = 1e-7
_DRAWS = 2**14
_NOISE = np.linspace(-16, 16, 161)


@dataclass(frozen=True, eq=False)
class Cloud:
    """A posterior in the space of whitened waveforms: its mean, and its principal axes (rows) with their shapes."""

    mean: np.ndarray
    axes: np.ndarray
    widths: np.ndarray
    skews: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray) -> Cloud:
        """From points of shape (n, dimensions), with the signal at the origin."""
        weights = normalised_weights(weights, len(points))
        mean = weights @ points
        variances, axes = np.linalg.eigh(((points - mean).T * weights) @ (points - mean))
        kept = variances > 1e-3
        # A variance within the points' own error of 1 counts as uncut: a cut that is not there would clip the tails.
        uncut = variances > 1 - 1.3 * np.sqrt(2 * np.sum(variances > 0.5) / effective_size(weights))
        scores = np.clip((points - mean) @ axes[:, kept] / np.sqrt(variances[kept]), -5, 5)
        return cls(mean, axes.T[kept], np.sqrt(np.where(uncut, 1.0, variances)[kept]), weights @ scores**3)

    def ln_moment(self, noise: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """K(n) for noise given by its components, shape (draws, m), along the m rows of an orthonormal basis."""
        total = noise @ (basis @ self.mean)
        for axis, width, skew in zip(self.axes, self.widths, self.skews, strict=True):
            along = noise @ (basis @ axis)
            total += along**2 / 2 if width == 1 else np.interp(along, _NOISE, _cut_gaussian(width, skew))
        return total

    def covariance(self, basis: np.ndarray) -> np.ndarray:
        scaled = basis @ self.axes.T * self.widths
        return scaled @ scaled.T


@dataclass(frozen=True, eq=False)
class Scatter:
    """Weighted draws of ln B over noise realisations."""

    values: np.ndarray
    weights: np.ndarray

    def quantile(self, level: float) -> float:
        return float(quantiles(self.values, level, self.weights))

    def share_above(self, threshold: float) -> float:
        return float(self.weights[self.values > threshold].sum())

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    @property
    def std(self) -> float:
        return float(np.sqrt(self.weights @ (self.values - self.mean) ** 2))


def scatter(ln_bayes_factor: float, test: Cloud, gr: Cloud) -> Scatter:
    """The distribution of ln B over Gaussian noise, from its value without noise. The draws are always the same."""
    basis = np.linalg.qr(np.vstack([test.axes, gr.axes, test.mean - gr.mean]).T)[0].T
    freedom, turn = np.linalg.eigh(test.covariance(basis) - gr.covariance(basis))
    basis = turn.T[::-1] @ basis
    # False alarms come from the directions that only the test can follow. Half of the draws are widened along them.
    stretch = 1 + 1.5 * np.clip(freedom[::-1], 0, 1) / max(freedom.clip(0).sum(), 1) ** 0.25
    unit = np.random.default_rng(0).standard_normal((len(basis), _DRAWS // 4)).T
    noise = np.vstack([unit, -unit, stretch * unit, -stretch * unit])
    ln_ratio = noise**2 @ (1 - stretch**-2) / 2 - np.log(stretch).sum()
    weights = normalised_weights(np.exp(-np.logaddexp(0, ln_ratio)), _DRAWS)
    return Scatter(ln_bayes_factor + test.ln_moment(noise, basis) - gr.ln_moment(noise, basis), weights)


def _cut_gaussian(width: float, skew: float) -> np.ndarray:
    """ln E[exp(n (y - mean))] at each n of _NOISE, for the cut unit Gaussian that best has this shape."""
    lows, highs, widths, skews = _cuts()
    best = np.argmin((skews - skew) ** 2 + 25 * (widths - width) ** 2)
    y = lows[best] + (highs[best] - lows[best]) * (np.arange(64) + 0.5) / 64
    shares = normalised_weights(np.exp(-(y**2) / 2), y.size)
    y -= shares @ y
    y *= width / np.sqrt(shares @ y**2)
    return np.log(np.exp(np.outer(_NOISE, y)) @ shares)


@cache
def _cuts() -> tuple[np.ndarray, ...]:
    """Ends, widths and skewnesses of a unit Gaussian cut to every range on a grid."""
    edges = np.linspace(-6, 6, 121)
    y = np.linspace(-6, 6, 1200, endpoint=False).reshape(120, 10) + 0.005
    sums = [np.append(0, np.cumsum((y**n * np.exp(-(y**2) / 2)).sum(axis=1))) for n in range(4)]
    low, high = np.triu_indices(edges.size, 1)
    mean, second, third = ((total[high] - total[low]) / (sums[0][high] - sums[0][low]) for total in sums[1:])
    widths = np.sqrt(abs(second - mean**2))
    return edges[low], edges[high], widths, (third - 3 * mean * second + 2 * mean**3) / widths**3
