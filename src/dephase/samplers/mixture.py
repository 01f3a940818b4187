"""Gaussian mixtures as proposals: density, draws, and a fit to weighted points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from dephase.samplers.weights import effective_size, normalised, resampled

_MOST_COMPONENTS = 96
#: The first two coordinates hold most of the structure, so the rest count this much when points are first clustered.
_TRAILING = 0.5
_BIMODAL = 2.5  # the kurtosis below which a coordinate counts for more
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    """Σ wⱼ Normal(μⱼ, Lⱼ Lⱼᵀ), with shapes (k,), (k, d) and (k, d, d). Lⱼ is lower triangular."""

    weights: np.ndarray
    means: np.ndarray
    factors: np.ndarray

    @classmethod
    def concentric(cls, scales: np.ndarray, mean: np.ndarray | float = 0.0) -> Mixture:
        """Equal shares of axis-aligned Gaussians about one point, with widths of shape (k, d)."""
        count, dimension = scales.shape
        return cls(np.full(count, 1 / count), np.zeros_like(scales) + mean, scales[:, :, None] * np.eye(dimension))

    @classmethod
    def blend(cls, shares: Sequence[float], parts: Sequence[Mixture]) -> Mixture:
        """A mixture of mixtures."""
        weights = np.concatenate([share * part.weights for share, part in zip(shares, parts, strict=True)])
        return cls(weights, np.concatenate([p.means for p in parts]), np.concatenate([p.factors for p in parts]))

    @property
    def dimension(self) -> int:
        """d."""
        return self.means.shape[1]

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Points distributed as the mixture, from uniform ones of shape (n, d + 1)."""
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], unit[:, 0])
        normal = ndtri(np.clip(unit[:, 1:], 1e-16, 1 - 1e-16))
        return self.means[chosen] + np.einsum("nij,nj->ni", self.factors[chosen], normal)

    def ln_density(self, x: np.ndarray) -> np.ndarray:
        """At points of shape (n, d)."""
        origin, forms = self._quadratic_forms
        parts = [_softened(forms @ _products(x[i : i + 2048] - origin))[1] for i in range(0, len(x), 2048)]
        return np.concatenate(parts)

    def with_tails(self) -> Mixture:
        """The same shape, a little wider and with a broad skirt, so that importance weights stay bounded."""
        widths = (1.04, np.sqrt(1 + 6 / np.sqrt(max(self.dimension, 1))))
        return Mixture.blend((0.88, 0.12), [Mixture(self.weights, self.means, self.factors * w) for w in widths])

    def reaching(self, points: np.ndarray, share: float) -> Mixture:
        """With copies of the main component at these points, which together take this share."""
        factors = np.repeat(self.factors[[self.weights.argmax()]], len(points), axis=0)
        copies = Mixture(np.full(len(points), 1 / len(points)), points, factors)
        return Mixture.blend((1 - share, share), (self, copies.with_tails()))

    @cached_property
    def _quadratic_forms(self) -> tuple[np.ndarray, np.ndarray]:
        """The narrowest component's mean, about which rounding is least harmful, and each one's form about it."""
        origin = self.means[np.argmin(np.linalg.slogdet(self.factors)[1])]
        return origin, _forms(self.weights, self.means - origin, self.factors)


def _products(x: np.ndarray) -> np.ndarray:
    """All products of two entries of (x, 1), shape ((d + 1)², n): log-densities and moments are linear in them."""
    extended = np.vstack([x.T, np.ones(len(x))])
    return (extended[:, None] * extended).reshape(-1, len(x))


def _forms(weights: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Rows that turn ``_products`` into each component's ln (weight × density)."""
    inverse = np.linalg.inv(factors)
    whitening = np.concatenate([inverse, -inverse @ means[:, :, None]], axis=2)
    forms = -0.5 * whitening.transpose(0, 2, 1) @ whitening
    ln_volumes = np.log(np.diagonal(factors, axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(axis=1)
    forms[:, -1, -1] += np.log(weights) - ln_volumes
    return forms.reshape(len(weights), -1)


def _softened(ln_parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's unnormalised share of each point, and the logarithm of their sum."""
    top = ln_parts.max(axis=0)
    # Single precision is four times quicker, and its 1e-7 is far below any sampling error.
    parts = np.exp(np.maximum(ln_parts - top, -60).astype(np.float32))
    return parts, top + np.log(parts.sum(axis=0, dtype=float))


def fitted(x: np.ndarray, ln_weights: np.ndarray, iterations: int = 10, variant: int = 0) -> Mixture:
    """Weighted expectation-maximisation, with as many components as the effective sample size can pin down.

    Each ``variant`` starts from other clusters, and so ends at another of the many fits that are equally good.
    """
    dimension, size = x.shape[1], effective_size(ln_weights)
    kept, counts = np.unique(resampled(ln_weights, int(2 * size) + 8), return_counts=True)
    x, weights = x[kept], normalised(np.log(counts))
    centre = weights @ x
    spread = np.sqrt(weights @ (x - centre) ** 2) + 1e-12
    x = (x - centre) / spread
    count = int(np.clip(size / (10 + 0.6 * dimension * (dimension + 3)), 1, _MOST_COMPONENTS))
    # A coordinate with two modes has a low kurtosis.
    structure = np.maximum(np.where(np.arange(dimension) < 2, 1, _TRAILING), 2 * (_BIMODAL - weights @ x**4))
    products, shares = _products(x), _first_shares(x * structure, weights, count, variant)
    for step in range(iterations if count > 1 else 1):
        moments = ((shares * weights) @ products.T).reshape(-1, dimension + 1, dimension + 1)
        masses = moments[:, -1, -1]
        moments = moments[masses * size >= min(dimension + 2, masses.max() * size)]
        masses = moments[:, -1, -1]
        means = moments[:, -1, :-1] / masses[:, None]
        # A narrow component far from the centre loses its variance to rounding, which the margin makes up for.
        squares = moments[:, :-1, :-1] / masses[:, None, None] * (1 + 1e-11 * np.eye(dimension))
        covariances = squares - means[:, :, None] * means[:, None]
        # A covariance from few points is too small, and nearly singular in some direction.
        doubt = (dimension / (masses * size))[:, None, None]
        covariances = covariances * (1 + doubt + 1e-2 * doubt**2 * np.eye(dimension)) + 1e-13 * np.eye(dimension)
        factors = np.linalg.cholesky(covariances)
        if step + 1 < iterations and count > 1:
            shares = _softened(_forms(masses, means, factors) @ products)[0]
            shares = shares / shares.sum(axis=0)
    return Mixture(masses / masses.sum(), centre + spread * means, spread[:, None] * factors)


def _first_shares(x: np.ndarray, weights: np.ndarray, count: int, variant: int) -> np.ndarray:
    """Each point assigned to the nearest of k-means++ seeds, which are picked by a fixed low-discrepancy sequence."""
    nearest, distances = np.zeros(len(x), int), np.full(len(x), 1e30)
    squares = np.sum(x * x, axis=1)
    for index in range(count):
        cumulative = np.cumsum(weights * distances)
        seed = np.searchsorted(cumulative, ((index + 1) * _GOLDEN + variant * 2**0.5) % 1 * cumulative[-1])
        trial = np.maximum(squares + squares[seed] - 2 * x @ x[seed], 0)
        nearest[trial < distances] = index
        distances = np.minimum(distances, trial)
    return (nearest == np.arange(count)[:, None]).astype(float)
