"""The first look at a hypothesis, shared by runs and forecasts: its ridge at the reference's angles, then the sky."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dephase.errors import ComputationError
from dephase.evidence.marginal import Evaluation, MarginalPosterior
from dephase.samplers.annealing import Annealed, anneal
from dephase.samplers.importance import Proposal, Uniforms
from dephase.samplers.mixture import Mixture

Evaluate = Callable[[np.ndarray], Evaluation]
#: Applies an Evaluate to many points, and returns their ln density.
Density = Callable[[Evaluate, np.ndarray], np.ndarray]
#: Nats of ln L below the signal beyond which a hypothesis counts as a poor fit, with several maxima and other angles.
FAR = 15.0
#: Nats below the reference at which the best of a thousand points of a posterior cannot plausibly lie.
_LOST = 8.0


def along_ridge(posterior: MarginalPosterior) -> Evaluate:
    """The posterior of everything but the angles, which are held as near the reference's as the prior allows."""
    return partial(posterior.given, posterior.angles.nearest(dict(posterior.likelihood.reference.source)))


def explore_ridge(
    posterior: MarginalPosterior, density: Density, uniforms: Uniforms, count: int, remote: float = np.inf
) -> tuple[Annealed, float]:
    """A proposal for ``along_ridge``, found from the whole prior, and ln L at its best point.

    A poor fit is searched for more carefully, unless it lies more than ``remote`` nats below the signal.
    """
    evaluate, start = along_ridge(posterior), Proposal.of(posterior.broad[1])
    ridge = anneal(partial(density, evaluate), start, uniforms, count)
    ln_likelihood = float(evaluate(ridge.best[None]).ln_best_likelihood[0])
    if FAR < posterior.likelihood.reference.ln_likelihood - ln_likelihood < remote:
        # A slower descent with more points tells the maxima of a poor fit apart.
        slower = anneal(partial(density, evaluate), start, uniforms, 4 * count, 0.2)
        if slower.ln_best > ridge.ln_best - 2:
            return slower, float(evaluate(slower.best[None]).ln_best_likelihood[0])
    return ridge, ln_likelihood


def explore_angles(posterior: MarginalPosterior, ridge: Annealed, density: Density, uniforms: Uniforms) -> Mixture:
    """A proposal for the angles, found from the whole sky at the ridge's best point."""

    def across_sky(z: np.ndarray) -> Evaluation:
        return posterior.evaluate(np.hstack([z, np.broadcast_to(ridge.best, (len(z), len(ridge.best)))]))

    for count in (4096, 16384, 65536):
        found = anneal(partial(density, across_sky), Proposal.of(posterior.broad[0]), uniforms, count, 0.2)
        # The reference's own angles show what can be reached. To fall short of them is to have lost a mode.
        z = found.points[-1024:]
        if np.max(across_sky(z).ln_density - posterior.angles.at(z)[1]) > ridge.ln_best - _LOST:
            return found.proposal.blocks[0]
    raise ComputationError("the search of the sky lost the signal's own position; narrow the prior on the angles")
