"""Moves the weighted samples of a deviation to a prior that is flat in a power of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.priors import Prior
from dephase.stats.summary import effective_size, finite_column, normalised_weights, quantiles

_BINS = 24


def weighted_column(samples: Mapping[str, Any], name: str, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """One parameter's values, with ``weights``, or else the column "weight", or else equal weights, summing to 1."""
    values = finite_column(name, samples[name])
    return values, normalised_weights(samples.get("weight") if weights is None else weights, values.size)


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
    edges = np.unique([0, *quantiles(sizes, np.arange(1, _BINS) / _BINS, weights), sizes.max()])
    jacobians = np.diff(edges**power) / np.diff(edges)
    return weights * jacobians[np.searchsorted(edges, sizes) - 1]


def too_few(weights: np.ndarray) -> bool:
    """Whether these weights leave a 90% quantile too uncertain to quote."""
    return not weights.any() or effective_size(weights) < 30


def cut_by_prior(values: np.ndarray, name: str, weights: np.ndarray, prior: Prior | None) -> bool:
    """Whether the posterior is still high at an end of the prior other than zero, so that a bound repeats the prior."""
    if prior is None or name not in prior.distributions:
        return False
    low, high = prior.bounds(name)
    ends = [end for end in (low, high) if end != 0]
    # A flat posterior has 5% in each of these strips.
    return any(weights[abs(values - end) < 0.05 * (high - low)].sum() > 0.015 * weights.sum() for end in ends)
