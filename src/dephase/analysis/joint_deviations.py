"""Several deviations that every event tests together, with one value of each shared by all events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.analysis.event import Event, some
from dephase.errors import ComputationError
from dephase.stats.joint import LARGEST_MISFIT, GaussianLikelihood, gaussian_likelihood, shared_draws
from dephase.stats.pca import PCA, principal_components
from dephase.stats.summary import effective_size, summarise


@dataclass(frozen=True, eq=False)
class JointDeviations:
    """The joint posterior of the shared values, under a flat prior on the range that all events' priors have."""

    samples: dict[str, np.ndarray]
    weights: np.ndarray
    pca: PCA
    misfit: float  # the largest share of any event's posterior that its Gaussian likelihood misplaces, beyond noise

    def to_dict(self) -> dict[str, Any]:
        return {
            "shared": {name: summarise(column, self.weights) for name, column in self.samples.items()},
            "pca": self.pca.to_dict(),
            "misfit": self.misfit,
        }


def joint_deviations(events: Sequence[Event], names: Sequence[str]) -> JointDeviations:
    """Multiply the events' likelihoods of the deviations ``names``, each taken to be a Gaussian within its prior.

    A ComputationError says why, if that approximation fails its check in any event.
    """
    fits = [_fit(event, names) for event in events]
    if poor := [event.label for event, fit in zip(events, fits, strict=True) if fit.misfit > LARGEST_MISFIT]:
        worst = max(fit.misfit for fit in fits)
        raise ComputationError(
            f"the likelihood of {some(poor)} is not Gaussian: a fit misplaces at least {worst:.0%} of the posterior"
        )
    # The ends of samples without a recorded prior are no limit on the shared values.
    ranges = np.array([[e.bounds(n) if n in e.priors else (-np.inf, np.inf) for n in names] for e in events])
    box = np.column_stack([ranges[..., 0].max(axis=0), ranges[..., 1].min(axis=0)])
    points, weights = shared_draws(fits, box)
    samples = dict(zip(names, points.T, strict=True))
    # The fits' noise sets the errors, which are no smaller than those of the event with the fewest samples.
    fewest = min(effective_size(event.shares(names[0]), event.effective_samples) for event in events)
    bounds = {name: (low, high) for name, (low, high) in zip(names, box, strict=True)}
    pca = principal_components(samples, weights, fewest, bounds)
    return JointDeviations(samples, weights, pca, max(fit.misfit for fit in fits))


def _fit(event: Event, names: Sequence[str]) -> GaussianLikelihood:
    def ln_prior(points: np.ndarray) -> np.ndarray:
        total = np.zeros(len(points))
        for name, column in zip(names, points.T, strict=True):
            low, high = event.bounds(name)
            density = event.priors[name].ln_density(column) if name in event.priors else 0.0
            total += np.where((column >= low) & (column <= high), density, -np.inf)
        return total

    points, weights = np.column_stack([event.samples[name] for name in names]), event.shares(names[0])
    try:
        return gaussian_likelihood(points, weights, ln_prior, effective_size(weights, event.effective_samples))
    except ComputationError as error:
        raise ComputationError(f"in {event.label}, {error}") from None
