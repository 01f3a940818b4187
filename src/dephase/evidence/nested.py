"""A second opinion by nested sampling, with nautilus (Lange 2023, arXiv:2306.16923).

For a constant response it starts from the prior's own cube, with a likelihood that is valid everywhere. It then shares
no search, reference, ridge or proposal with the default. A response that changes along the signal has no such
likelihood that is fast enough, so there it samples the coordinates of a ridge that it finds for itself.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from nautilus import Sampler

from dephase.coordinates.cube import Cube
from dephase.coordinates.space import Space, normal_quantile
from dephase.data.observation import Data
from dephase.errors import ComputationError
from dephase.evidence.draws import Draws, Part, Region, Workers
from dephase.evidence.estimate import Estimate, Round
from dephase.evidence.hypothesis import Solution, explored
from dephase.evidence.integration import TOLERANCE
from dephase.evidence.matched_filter import MatchedFilter
from dephase.evidence.summed_region import SummedRegion
from dephase.likelihood.refinement import refined
from dephase.model import Model
from dephase.priors import Prior
from dephase.samplers.importance import Proposal
from dephase.samplers.weights import resampled
from dephase.waveforms.harmonics import Source

_LIVE_POINTS = 1500
_BATCH = 500
_MOST_CALLS = 2_000_000
#: The SNR for which the likelihood is first laid out. If the signal proves louder, the sampler starts again.
_FIRST_SNR = 30.0
#: Draws of the sky for each template. Nested sampling learns its bounds from the likelihood, so noise in it costs
#: dearly.
_SKY_DRAWS = 256


def nested(model: Model, data: Data, prior: Prior, known: Sequence[Source], goal: float, workers: Workers) -> Solution:
    """The evidence by nested sampling, to ``goal`` effective samples. The arguments are those of ``solved``."""
    if data.has_constant_response:
        space = Space(model, data, prior, with_inclination=not model.factorises)
        bulk = SummedRegion.bulk(space, MatchedFilter(Cube(space), workers.rng), _FIRST_SNR, workers.rng)
        region: Region = replace(bulk, score=replace(bulk.score, draws=_SKY_DRAWS))
        widths = np.ones(region.broad[0].dimension)
    else:
        space, explorer, _ = explored(model, data, prior, known, bool(known), goal, workers)
        region = explorer.first_parts()[0].region
        widths = np.concatenate([np.sqrt(np.median(np.sum(b.factors**2, axis=2), axis=0)) for b in region.broad])
    while True:
        draws, ln_weights = _sampled(region, widths, goal, workers)
        likelihood, comparison = refined(region.likelihood, draws[resampled(ln_weights, 16)].source, TOLERANCE)
        if comparison.error <= TOLERANCE:
            latest = Round([draws], [ln_weights], np.array([workers.calls * 10**6]))
            return Solution(
                space, Estimate([Part(region, Proposal.of(*region.broad))], [latest], [comparison]), None, 0, 0.0, None
            )
        region = region.on(likelihood)


def _sampled(region: Region, widths: np.ndarray, goal: float, workers: Workers) -> tuple[Draws, np.ndarray]:
    """nautilus's points, with ln weights that add up to the evidence. Its prior is a Gaussian of these widths in z."""
    batches: list[Draws] = []

    def ln_likelihood(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normal, first = normal_quantile(unit[:, : len(widths)]), sum(map(len, batches))
        batches.append(replace(workers.evaluated(region.evaluate, normal * widths, region.cost), notes={}))
        if len(batches) % 20 == 0:
            workers.tell(f"nested sampling, {first:,} calls so far")
        ln_prior = -np.sum(normal**2 / 2 + np.log(np.sqrt(2 * np.pi) * widths), axis=1)
        return batches[-1].ln_density - ln_prior, first + np.arange(len(unit))

    sampler = Sampler(
        lambda unit: unit,
        ln_likelihood,
        n_dim=max(len(widths), 2),
        n_live=_LIVE_POINTS,
        n_batch=_BATCH,
        n_networks=1,
        vectorized=True,
        seed=int(workers.rng.integers(2**31)),
    )
    if not sampler.run(n_eff=goal, n_like_max=_MOST_CALLS, discard_exploration=True):
        raise ComputationError(f"nested sampling did not converge in {_MOST_CALLS:,} calls; narrow the prior")
    _, ln_weights, _, rows = sampler.posterior(return_blobs=True)
    return Draws.joined(batches)[rows], ln_weights + sampler.log_z
