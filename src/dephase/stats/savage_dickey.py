"""The Savage-Dickey ratio, ln B = ln prior(0) - ln posterior(0), as a cross-check on two evidences.

It holds when the prior of the GR parameters does not depend on the deviations.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from dephase.stats.summary import effective_size, finite_column, normalised_weights

#: Number of deviations -> points along each axis of the quadrature over the kernel.
_GRID = {1: 2000, 2: 120, 3: 32}
#: Kernel radii in posterior standard deviations. Each holds about 0.5, 0.25 or 0.13 of the last one's samples.
_RADII = 2.0 ** -np.arange(-1, 8)
_SAMPLES_PER_COEFFICIENT = 12
_LARGEST_ERROR = 0.5


@dataclass(frozen=True)
class SavageDickey:
    """ln B of the test over GR with its error, or None for both and the reason."""

    ln_bayes_factor: float | None
    error: float | None
    reason: str | None = None


def savage_dickey(
    samples: Mapping[str, ArrayLike],
    prior_density: float,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    weights: ArrayLike | None = None,
    effective_samples: float | None = None,
) -> SavageDickey:
    """The ratio for every column of ``samples`` at once; ``prior_density`` is their joint prior density at zero.

    The posterior near zero is fitted as exp(quadratic) by local likelihood inside ``bounds``, so neither a Gaussian's
    curvature nor a prior edge at or near zero biases it. The kernel shrinks until smaller ones agree with it.
    """
    if len(samples) not in _GRID:
        return SavageDickey(None, None, f"samples cannot fix a density at one point in {len(samples)} dimensions")
    box = np.array([(bounds or {}).get(name, (-np.inf, np.inf)) for name in samples], dtype=float)
    if not 0 < prior_density < np.inf or np.any(box[:, 0] > 0) or np.any(box[:, 1] < 0):
        return SavageDickey(None, None, "the prior's density at GR is zero or infinite")
    points = np.stack([finite_column(name, values) for name, values in samples.items()], axis=1)
    shares = normalised_weights(weights, len(points))
    size = effective_size(shares, effective_samples)
    shape = np.asarray(np.linalg.qr((points - shares @ points) * np.sqrt(shares)[:, None], mode="r"))
    if size < 100 or not np.all(np.diag(shape)):
        return SavageDickey(None, None, "there are too few distinct samples")
    whitened = np.linalg.solve(shape.T, points.T).T
    inflation = 1 / (size * (shares @ shares))

    fits = []
    for radius in _RADII:
        fit = _ln_density_at_origin(whitened / radius, shares, inflation, shape * radius, box)
        if fit is None:
            break
        fits.append(fit)
    # The widest kernel alone could extrapolate from samples two standard deviations away.
    if len(fits) < 2:
        return SavageDickey(None, None, "too few samples lie near GR")
    agreed = next(
        i for i, (value, _) in enumerate(fits) if all(abs(value - other) < 2.5 * error for other, error in fits[i:])
    )
    if agreed == len(fits) - 1:
        return SavageDickey(None, None, "the posterior near GR has finer structure than the samples resolve")
    # A kernel can agree and still be biased by about its error. The next one has a sixteenth of that bias.
    ln_density, error = fits[agreed + 1]
    if error > _LARGEST_ERROR:
        return SavageDickey(None, None, "too few samples lie near GR")
    return SavageDickey(float(np.log(prior_density) - ln_density), error)


def _ln_density_at_origin(
    points: np.ndarray, shares: np.ndarray, inflation: float, shape: np.ndarray, box: np.ndarray
) -> tuple[float, float] | None:
    """ln density and its error from the unit ball of u, where deviations = u @ shape; None if it cannot be fitted.

    Maximises Σ w K(u) θ·T(u) - ∫ K exp(θ·T) du, with T the monomials up to second order and K = 1 - |u|².
    """
    dimensions = points.shape[1]
    near = np.sum(points**2, axis=1) < 1
    kernel, terms = _kernel_and_monomials(points[near])
    if not shares[near].any() or effective_size(shares[near]) / inflation < _SAMPLES_PER_COEFFICIENT * terms.shape[1]:
        return None
    scores = terms * (kernel * shares[near])[:, None]
    moments = scores.sum(axis=0)

    count = _GRID[dimensions]
    axis = (2 * np.arange(count) + 1) / count - 1
    grid = np.stack(np.meshgrid(*[axis] * dimensions), axis=-1).reshape(-1, dimensions)
    allowed = np.all((grid @ shape >= box[:, 0]) & (grid @ shape <= box[:, 1]), axis=1)
    grid_kernel, grid_terms = _kernel_and_monomials(grid[allowed & (np.sum(grid**2, axis=1) < 1)])
    volumes = grid_kernel * (2 / count) ** dimensions
    if len(volumes) < count / 4:
        return None

    theta = np.zeros(len(moments))
    theta[0] = np.log(moments[0] / volumes.sum())
    for _ in range(60):
        masses = volumes * np.exp(grid_terms @ theta)
        inverse = np.linalg.pinv((grid_terms.T * masses) @ grid_terms, hermitian=True)
        step = inverse @ (moments - masses @ grid_terms)
        change = np.abs(grid_terms @ step).max()
        theta += step / max(1, change / 2)
        if change < 1e-6:
            # The sandwich variance of θ₀. Its influence function has mean one, as the weights are normalised.
            influence = -shares
            influence[near] += scores @ inverse[0]
            return theta[0] - np.log(np.abs(np.diag(shape))).sum(), float(np.sqrt(inflation * influence @ influence))
    return None


def _kernel_and_monomials(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    factors = [np.ones(len(points)), *points.T]
    monomials = np.stack([a * b for a, b in combinations_with_replacement(factors, 2)], axis=1)
    return 1 - np.sum(points**2, axis=1), monomials
