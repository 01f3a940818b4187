"""A hypothesis's evidence in zero noise, without integrating over the sky.

At fixed angles the integral over masses, spins, deviations, time and distance is done on a fixed lattice, in the
coordinates that straighten the ridge and stop at the prior's edges. The angles hardly couple to these, so they add a
Laplace factor (``Fisher.ln_angular_volume``) whose error is shared by all hypotheses and leaves their ratios.
A hypothesis that fits very poorly is first moved to its own best angles, by a search with a fixed seed.
"""

from dataclasses import dataclass

import numpy as np

from dephase.coordinates.dephasing import Dephasing
from dephase.errors import ComputationError
from dephase.evidence.exploration import Evaluate, along_ridge, explore_ridge
from dephase.evidence.marginal import Evaluation, MarginalPosterior
from dephase.evidence.scout import REMOTE, Scout
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.refinement import refined
from dephase.priors import Prior
from dephase.samplers.importance import Proposal
from dephase.samplers.lattice import Lattice
from dephase.samplers.weights import effective_size, ln_mean, resampled, tempered

_TOLERANCE = 0.1  # nats, of the compressed likelihood, or a thousandth of what a poor fit loses
_LARGEST_LATTICE = 2**16


@dataclass(frozen=True, eq=False)
class Cubature:
    """Lattice points of one hypothesis with their weights, whose mean is the evidence at the signal's angles."""

    posterior: MarginalPosterior
    points: np.ndarray
    found: Evaluation
    ln_weights: np.ndarray

    @property
    def ln_value(self) -> float:
        """ln of the evidence at fixed angles."""
        return ln_mean(self.ln_weights)


def _density(evaluate: Evaluate, z: np.ndarray) -> np.ndarray:
    return np.concatenate([evaluate(z[start : start + 2048]).ln_density for start in range(0, len(z), 2048)])


def cubature(prior: Prior, likelihood: CompressedLikelihood, dephasing: Dephasing, size: int) -> Cubature:
    """With ``size`` effective points, on as many frequency nodes as the full grid confirms to be enough."""
    error, lattice = np.inf, Lattice()
    # With one channel the angles cannot help a poor fit.
    remote = REMOTE if len(likelihood.data.instrument.channels) > 1 else np.inf
    while True:
        posterior = MarginalPosterior(prior, likelihood, dephasing)
        if error > 10:
            ridge, ln_likelihood = explore_ridge(posterior, _density, lattice, 1024, remote)
            proposal, deficit = ridge.proposal, likelihood.reference.ln_likelihood - ln_likelihood
            if deficit > remote:
                scout = Scout(prior, _density, np.random.default_rng(0), lambda _: None)
                centre, remote = scout.centred(likelihood.reference, deficit), np.inf
                likelihood, dephasing = CompressedLikelihood(centre.model, centre.data, centre), Dephasing(centre)
                continue
        result, proposal = _converged(posterior, proposal, lattice, size)
        tolerance = max(_TOLERANCE, 1e-3 * (likelihood.reference.ln_likelihood - result.found.ln_best_likelihood.max()))
        likelihood, comparison = refined(likelihood, result.found.in_phase(resampled(result.ln_weights, 3)), tolerance)
        if (error := comparison.error / tolerance) <= 1:
            return Cubature(posterior, result.points, result.found, result.ln_weights + comparison.offset)


def _converged(
    posterior: MarginalPosterior, proposal: Proposal, lattice: Lattice, size: int
) -> tuple[Cubature, Proposal]:
    count, evaluate = 4 * size, along_ridge(posterior)
    for attempt in range(24):
        points = proposal.points(lattice, count)
        found = evaluate(points)
        ln_weights = found.ln_density - proposal.ln_density(points)
        if effective_size(ln_weights) >= size:
            return Cubature(posterior, points, found, ln_weights), proposal
        proposal = proposal.refitted(points, tempered(ln_weights, max(200, count / 20)), iterations=6)
        count = min(count * (1 + attempt % 2), _LARGEST_LATTICE)
    raise ComputationError("the forecast's integral did not converge; use run, or narrow the prior")
