"""Quantiles and moments of samples, weighted or not."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from dephase.errors import InputError


def normalised_weights(weights: ArrayLike | None, count: int) -> np.ndarray:
    """Weights that sum to one, shape (count,); equal if None."""
    if count == 0:
        raise InputError("there are no samples")
    if weights is None:
        return np.full(count, 1 / count)
    weights = np.asarray(weights, dtype=float)
    if weights.shape != (count,):
        raise InputError(f"there are {count} samples but {weights.size} weights")
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise InputError("weights must be finite, not negative and not all zero")
    scaled = weights / weights.max()
    return scaled / scaled.sum()


def effective_size(weights: np.ndarray, limit: float | None = None) -> float:
    """Kish's (Σw)² / Σw², or ``limit`` if that is smaller, as for samples that were resampled or are correlated."""
    size = float(weights.sum() ** 2 / (weights @ weights))
    return size if limit is None else min(size, limit)


def finite_column(name: str, values: ArrayLike) -> np.ndarray:
    """The samples of one parameter as floats, shape (n,), refusing NaN and infinity."""
    values = np.asarray(values, dtype=float).ravel()
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise InputError(f"{bad} of the {values.size} samples of {name} are not finite numbers")
    return values


def quantiles(values: ArrayLike, levels: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
    """Quantiles, interpolated with each sample at the middle of its own weight (Hazen's rule)."""
    values, levels = np.asarray(values, dtype=float), np.asarray(levels, dtype=float)
    if weights is None and values.size:
        # NumPy sorts with vector instructions, and then selects far quicker than from unsorted values.
        return np.quantile(np.sort(values, axis=None), levels, method="hazen", overwrite_input=True)
    weights = normalised_weights(weights, values.size)
    order = np.argsort(values)
    order = order[weights[order] > 0]
    return np.interp(levels, np.cumsum(weights[order]) - weights[order] / 2, values[order])


def thinned(
    samples: Mapping[str, np.ndarray], weights: np.ndarray | None, most: int
) -> tuple[Mapping[str, np.ndarray], np.ndarray | None]:
    """The samples and their weights as they are, or ``most`` equal-weight draws from them if there are more."""
    count = len(next(iter(samples.values())))
    if count <= most:
        return samples, weights
    rows = np.sort(np.random.default_rng(0).choice(count, most, p=normalised_weights(weights, count)))
    return {name: column[rows] for name, column in samples.items()}, None


def summarise(values: ArrayLike, weights: ArrayLike | None = None) -> dict[str, float]:
    """{median, std, q05, q95}."""
    values = np.asarray(values, dtype=float)
    low, median, high = quantiles(values, [0.05, 0.5, 0.95], weights)
    shares = normalised_weights(weights, values.size)
    # Subtracting the median first keeps the digits of a GPS time, and gives a fixed parameter a width of exactly zero.
    offsets = values - median
    std = np.sqrt(shares @ (offsets - shares @ offsets) ** 2)
    return {"median": float(median), "std": float(std), "q05": float(low), "q95": float(high)}


def fraction_below(values: ArrayLike, point: float, weights: ArrayLike | None = None) -> float:
    """The share of the samples below a point, counting half of any that equal it."""
    values = np.asarray(values, dtype=float)
    return float(np.clip(normalised_weights(weights, values.size) @ np.heaviside(point - values, 0.5), 0, 1))
