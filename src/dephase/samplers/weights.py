"""Importance weights, given as logarithms."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np


def normalised(ln_weights: np.ndarray) -> np.ndarray:
    """Weights that add up to 1."""
    weights = np.exp(ln_weights - ln_weights.max())
    return weights / weights.sum()


def ln_mean(ln_weights: np.ndarray) -> float:
    """ln of the mean weight."""
    return float(ln_weights.max() + np.log(np.mean(np.exp(ln_weights - ln_weights.max()))))


def effective_size(ln_weights: np.ndarray) -> float:
    """Kish's (Σw)²/Σw²."""
    weights = normalised(ln_weights)
    return float(1 / (weights @ weights))


def tempered(ln_weights: np.ndarray, size: float) -> np.ndarray:
    """γ ln w, with the largest γ ≤ 1 that leaves this effective size, or half of the points that have any weight."""
    size = min(size, np.isfinite(ln_weights).sum() / 2)
    if effective_size(ln_weights) >= size:
        return ln_weights
    low, high = -40.0, 0.0
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if effective_size(np.exp(middle) * ln_weights) >= size else (low, middle)
    return np.exp(low) * ln_weights


def clipped(ln_weights: np.ndarray, size: float) -> np.ndarray:
    """Like ``tempered``, but only the largest weights are lowered, to a common ceiling."""
    size = min(size, np.isfinite(ln_weights).sum() / 2)
    ceilings = np.sort(ln_weights)[::-1][: int(size) + 1]
    enough = bisect_left(ceilings, size, key=lambda ceiling: effective_size(np.minimum(ln_weights, ceiling)))
    return np.minimum(ln_weights, ceilings[min(enough, len(ceilings) - 1)])


def pooled(rounds: Sequence[np.ndarray]) -> np.ndarray:
    """The ln weights of several samples as those of one, in which each counts by its effective size."""
    return np.concatenate([w - ln_mean(w) + np.log(effective_size(w) / len(w)) for w in rounds])


def resampled(ln_weights: np.ndarray, count: int, offset: float = 0.5) -> np.ndarray:
    """Indices of equal-weight points, by systematic resampling with an offset in (0, 1)."""
    cumulative = np.cumsum(normalised(ln_weights))
    return np.searchsorted(cumulative, (np.arange(count) + offset) / count * cumulative[-1])
