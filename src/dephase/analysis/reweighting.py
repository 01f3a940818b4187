"""Moves the weighted samples of a deviation to a prior that is flat in a power of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.errors import InputError
from dephase.priors import Prior

#: With fewer effective samples a 90% quantile is too uncertain to quote.
FEWEST_SAMPLES = 30
_BINS = 24


def sample_weights(samples: Mapping[str, Any], name: str, weights: np.ndarray | None) -> np.ndarray:
    """``weights``, or else the samples' column "weight", or else equal weights; they sum to 1."""
    values = np.asarray(samples[name], dtype=float)
    given = np.broadcast_to(samples.get("weight", 1.0) if weights is None else weights, values.shape)
    if not (np.isfinite(values).all() and np.isfinite(given).all() and (given >= 0).all() and given.sum() > 0):
        raise InputError(f"a bound needs finite samples of {name}, with weights that are not negative or all zero")
    return given / given.sum()


def without_prior(values: np.ndarray, name: str, weights: np.ndarray, prior: Prior | None) -> np.ndarray:
    """Weights under a flat prior on the deviation. Without a ``prior``, the sampled one is taken to be flat."""
    if prior is None or name not in prior.distributions:
        return weights
    density = np.exp(prior.distributions[name].ln_density(values))
    return np.divide(weights, density, out=np.zeros_like(weights), where=density > 0)


def flat_in_power(sizes: np.ndarray, weights: np.ndarray, power: float) -> np.ndarray:
    """Weights times d(x^power)/dx, for x > 0.

    The Jacobian diverges at zero, where one sample would take most of the weight. The posterior is smooth there, so
    the Jacobian is averaged over bins of equal probability.
    """
    if power == 1:
        return weights
    edges = np.unique([0, *quantile(sizes, weights, np.arange(1, _BINS) / _BINS), sizes.max()])
    jacobians = np.diff(edges**power) / np.diff(edges)
    return weights * jacobians[np.searchsorted(edges, sizes) - 1]


def quantile(values: np.ndarray, weights: np.ndarray, levels: Any) -> Any:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def effective_samples(weights: np.ndarray) -> float:
    """Kish's (Σw)²/Σw²."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def cut_by_prior(values: np.ndarray, name: str, weights: np.ndarray, prior: Prior | None) -> bool:
    """Whether the posterior is still high at an end of the prior other than zero, so that a bound repeats the prior."""
    if prior is None or name not in prior.distributions:
        return False
    low, high = prior.bounds(name)
    ends = [end for end in (low, high) if end != 0]
    # A flat posterior has 5% in each of these strips.
    return any(weights[abs(values - end) < 0.05 * (high - low)].sum() > 0.015 * weights.sum() for end in ends)
