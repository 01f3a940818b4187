"""Several deviations at once: each event's likelihood as a Gaussian, and the posterior of values that all share.

A test of many terms leaves most directions to the prior. A Gaussian with the samples' own mean and covariance would
take the prior's width for a measurement, and count it once for each event. So ln L = b·δ - δ·Pδ/2 is fitted instead,
by maximum likelihood, such that the prior times L gives the samples. P is then near zero where the data say nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dephase.errors import ComputationError
from dephase.stats.summary import effective_size

#: Draws for the integral that normalises one event's fit, and for the shared posterior.
_FIT_DRAWS, _POSTERIOR_DRAWS = 2**14, 2**16
#: Draws come from Student's distribution with this many degrees of freedom, whose tails cover a Gaussian's.
_FREEDOM = 8
_NEWTON_STEPS, _CONVERGED = 50, 1e-8
_ADAPTATIONS = 4
#: With fewer effective draws, a fit or a posterior is too noisy to use.
_FEWEST_DRAWS = 400
#: A fit may misplace this share of the posterior, beyond what sampling noise explains.
LARGEST_MISFIT = 0.02
#: Noise gives a Kolmogorov distance above this, over the root of the sample size, once in 1500 times.
_KOLMOGOROV_NOISE = 2.0


@dataclass(frozen=True, eq=False)
class GaussianLikelihood:
    """ln L = gradient·(δ - centre) - (δ - centre)·precision (δ - centre)/2, for k deviations δ."""

    centre: np.ndarray  # (k,) the samples' mean
    gradient: np.ndarray  # (k,)
    precision: np.ndarray  # (k, k), which need not be positive where the prior bounds the posterior
    covariance: np.ndarray  # (k, k) of the samples
    #: The largest difference between the cumulative distributions of the samples and of the fit, along each principal
    #: axis and in the distance from the centre, less the allowance for sampling noise.
    misfit: float


def gaussian_likelihood(
    points: np.ndarray, weights: np.ndarray, ln_prior: Callable[[np.ndarray], np.ndarray], effective_samples: float
) -> GaussianLikelihood:
    """Fit posterior samples of shape (n, k), whose ``weights`` sum to one.

    ``ln_prior`` maps points of shape (m, k) to the log-density of the prior that they were drawn under.
    """
    centre, covariance = _moments(points, weights)
    root = _root(covariance)
    whitening = np.linalg.inv(root)
    whitened = (points - centre) @ whitening.T
    draws, ln_proposal = _student(_FIT_DRAWS, len(centre))
    ln_base = ln_prior(centre + draws @ root.T) - ln_proposal
    draws, ln_base = draws[np.isfinite(ln_base)], ln_base[np.isfinite(ln_base)]
    rows, columns = np.triu_indices(len(centre))

    def features(z: np.ndarray) -> np.ndarray:
        return np.column_stack([z, z[:, rows] * z[:, columns]])

    start = np.concatenate([np.zeros(len(centre)), -0.5 * (rows == columns)])
    coefficients, shares = _matched(features(draws), ln_base, weights @ features(whitened), start)
    upper = np.zeros_like(covariance)
    upper[rows, columns] = coefficients[len(centre) :]
    views = [np.column_stack([z, np.sum(z**2, axis=1)]).T for z in (whitened, draws)]
    distance = max(_kolmogorov(ours, weights, fitted, shares) for ours, fitted in zip(*views, strict=True))
    noise = _KOLMOGOROV_NOISE * np.sqrt(1 / effective_samples + 1 / effective_size(shares))
    gradient, precision = whitening.T @ coefficients[: len(centre)], -whitening.T @ (upper + upper.T) @ whitening
    return GaussianLikelihood(centre, gradient, precision, covariance, max(distance - float(noise), 0.0))


def shared_draws(events: Sequence[GaussianLikelihood], box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws of shape (n, k), and their weights, from Π Lᵢ(δ) under a flat prior on a ``box`` of shape (k, 2).

    This is seeded importance sampling, from a proposal that takes the moments of its previous round.
    """
    # The product of the samples' own Gaussians is too narrow in the prior's directions, but it is in the right place.
    inverses = np.array([np.linalg.inv(event.covariance) for event in events])
    centres = np.array([event.centre for event in events])
    covariance = np.linalg.inv(inverses.mean(axis=0))
    origin = covariance @ np.einsum("eij,ej->i", inverses, centres) / len(events)
    precision = np.sum([event.precision for event in events], axis=0)
    gradient = np.sum([event.gradient - event.precision @ (origin - event.centre) for event in events], axis=0)
    root = _root(covariance)
    curvatures, axes = np.linalg.eigh(root.T @ precision @ root)
    mean, root = origin, root @ axes / np.sqrt(np.maximum(curvatures, 1.0))
    unit, ln_proposal = _student(_POSTERIOR_DRAWS, len(origin))
    for _ in range(_ADAPTATIONS):
        points = mean + unit @ root.T
        inside = np.all((points >= box[:, 0]) & (points <= box[:, 1]), axis=1)
        if inside.sum() < _FEWEST_DRAWS:
            raise ComputationError("the events' priors hardly overlap where their likelihoods do")
        points, offsets = points[inside], points[inside] - origin
        weights = _shares(offsets @ gradient - np.sum(offsets @ precision * offsets, axis=1) / 2 - ln_proposal[inside])
        mean, covariance = _moments(points, weights)
        root = _root(covariance)
    if effective_size(weights) < _FEWEST_DRAWS:
        raise ComputationError("the product of the events' likelihoods could not be sampled")
    return points, weights


def _matched(features: np.ndarray, ln_base: np.ndarray, target: np.ndarray, start: np.ndarray) -> list[np.ndarray]:
    """Coefficients θ, and the weights ∝ exp(ln_base + features·θ) under which the features' mean is ``target``.

    That is the maximum of the concave θ·target - ln Σ exp(ln_base + features·θ), which Newton's method finds.
    """

    def cost(coefficients: np.ndarray) -> float:
        return float(np.logaddexp.reduce(ln_base + features @ coefficients) - coefficients @ target)

    coefficients = start
    for _ in range(_NEWTON_STEPS):
        shares = _shares(ln_base + features @ coefficients)
        mean, covariance = _moments(features, shares)
        step = np.linalg.lstsq(covariance, target - mean)[0]
        if step @ (target - mean) < _CONVERGED:
            if effective_size(shares) >= _FEWEST_DRAWS:
                return [coefficients, shares]
            break
        current = cost(coefficients)
        while cost(coefficients + step) > current:
            step /= 2
        coefficients = coefficients + step
    raise ComputationError("no Gaussian likelihood reproduces the samples' mean and covariance")


@lru_cache(maxsize=2)
def _student(count: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread draws of shape (count, dimension) from Student's distribution, and their log-density."""
    from scipy.special import chdtri, ndtri
    from scipy.stats.qmc import Sobol

    unit = Sobol(dimension + 1, bits=64, seed=0).random(count)
    draws = ndtri(unit[:, 1:]) * np.sqrt(_FREEDOM / chdtri(_FREEDOM, unit[:, :1]))
    return draws, -(_FREEDOM + dimension) / 2 * np.log1p(np.sum(draws**2, axis=1) / _FREEDOM)


def _shares(ln_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(ln_weights - ln_weights.max())
    return weights / weights.sum()


def _moments(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = weights @ points
    return mean, (points - mean).T * weights @ (points - mean)


def _root(covariance: np.ndarray) -> np.ndarray:
    """R with R Rᵀ = covariance, along the principal axes of the correlation, so that units do not matter."""
    scales = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    if not variances[0] > np.finfo(float).eps * len(scales):
        raise ComputationError("the deviations are linear functions of each other")
    return scales[:, None] * axes * np.sqrt(variances)


def _kolmogorov(first: np.ndarray, first_weights: np.ndarray, second: np.ndarray, second_weights: np.ndarray) -> float:
    order = np.argsort(np.concatenate([first, second]))
    return float(np.abs(np.cumsum(np.concatenate([first_weights, -second_weights])[order])).max())
