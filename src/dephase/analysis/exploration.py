"""The first look at a hypothesis, shared by runs and forecasts: its ridge, at the reference's sky position."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dephase.likelihood.marginal import Evaluation, MarginalPosterior
from dephase.samplers.importance import Annealed, Proposal, Uniforms, anneal

Evaluate = Callable[[np.ndarray], Evaluation]
#: Nats of ln L below the signal beyond which a hypothesis counts as a poor fit, with several maxima and other angles.
FAR = 15.0


def along_ridge(posterior: MarginalPosterior) -> Evaluate:
    """The posterior of everything but the angles, which are held as near the reference's as the prior allows."""
    return partial(posterior.given, posterior.angles.nearest(dict(posterior.likelihood.reference.source)))


def explore_ridge(
    posterior: MarginalPosterior, density: Callable[[Evaluate, np.ndarray], np.ndarray], uniforms: Uniforms, count: int
) -> tuple[Annealed, float]:
    """A proposal for ``along_ridge``, found from the whole prior, and ln L at its best point."""
    evaluate, start = along_ridge(posterior), Proposal.of(posterior.broad[1])
    ridge = anneal(partial(density, evaluate), start, uniforms, count)
    ln_likelihood = float(evaluate(ridge.best[None]).ln_best_likelihood[0])
    if ln_likelihood < posterior.likelihood.reference.ln_likelihood - FAR:
        # A slower descent with more points tells the maxima of a poor fit apart.
        slower = anneal(partial(density, evaluate), start, uniforms, 4 * count, 0.2)
        if slower.ln_best > ridge.ln_best - 2:
            return slower, float(evaluate(slower.best[None]).ln_best_likelihood[0])
    return ridge, ln_likelihood
