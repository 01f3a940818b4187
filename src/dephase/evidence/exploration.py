"""The first look at a hypothesis whose sky is sampled: a reference near its peak, enough nodes, and a proposal."""

from dataclasses import dataclass, replace

import numpy as np

from dephase.coordinates.space import Space
from dephase.data.signal import count_of, take
from dephase.errors import ComputationError
from dephase.evidence.draws import Draws, Evaluate, Part, Workers
from dephase.evidence.integration import TOLERANCE
from dephase.evidence.sampled_region import SampledRegion
from dephase.likelihood.compressed import FIRST_PANELS
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.reference import Reference
from dephase.likelihood.refinement import refined
from dephase.samplers.annealing import Annealed, anneal
from dephase.samplers.importance import Proposal, Weighted
from dephase.samplers.mixture import Mixture
from dephase.samplers.weights import effective_size, resampled
from dephase.waveforms.harmonics import Source

#: Nats of ln L below the signal beyond which a hypothesis counts as a poor fit, with several maxima and other angles.
_POOR = 15.0
#: Nats below the signal beyond which a hypothesis needs a reference of its own.
REMOTE = 300.0
#: Nats below the reference at which the middle of a posterior of four angles cannot plausibly lie.
_LOST = 8.0
#: A template whose best ln L is below this fits no better than some fit noise, and is ignored if enough do better.
_NOISE_LIKE, _FEWEST_FITS = 20.0, 24
_ROUGH = 1.0  # nats of error in ln L that leave a proposal usable
#: A first stand-in is fitted about this many draws, and may err by this share of each one's deficit in ln L too.
_STARTING_POINTS, _ROUGH_SHARE = 24, 0.1
_RIDGE_POINTS, _SKY_POINTS = 2048, 4096  # in each round of annealing
#: The sky has one mode if the middle 90% of its draws span less than this in each of its normal coordinates.
_ONE_MODE = 0.2
_MOST_JOINT_ROUNDS = 5
#: The SNR² is raised by this factor at a time on the way to a poor fit's best point.
_LOUDER = 100.0


@dataclass(frozen=True, eq=False)
class Exploration:
    """Anneals from the whole prior: first along the ridge at the reference's angles, then over the sky."""

    space: Space
    workers: Workers

    def part(self, reference: Reference) -> Part:
        """The hypothesis's peak near a signal, which it need not be able to fit."""
        region, remote = SampledRegion.about(self.space, reference, FIRST_PANELS), REMOTE
        while True:
            self.workers.tell(f"exploring on {len(region.likelihood.panels.frequencies)} nodes")
            region = self._started(region)
            ridge, deficit = self._ridge(region.rough, remote)
            if deficit > remote:
                region, remote = SampledRegion.about(self.space, self.centred(reference, deficit), FIRST_PANELS), np.inf
                continue
            typical = self._typical(region, ridge)
            sources = take(typical, np.s_[:: -(-count_of(typical) // 6)])
            likelihood, comparison = refined(region.likelihood, sources, TOLERANCE, reference.ln_likelihood)
            # What a badly wrong likelihood has taught must be learnt again.
            if comparison.error <= _ROUGH:
                region = region.with_stand_in(typical, _ROUGH).on(likelihood)
                proposal = self._with_angles(region, ridge)
                if len(region.likelihood.reference.orders) > 1 and self._has_one_sky_mode(region, proposal):
                    region = replace(region, is_one_block=True)
                return Part(region, self._joined(region, proposal))
            region = replace(region, likelihood=likelihood, stand_in=None)

    def proposal(self, region: SampledRegion) -> Proposal:
        """A proposal that owes nothing to any earlier one."""
        return self._joined(region, self._with_angles(region, self._ridge(region.rough)[0]))

    def centred(self, reference: Reference, deficit: float) -> Reference:
        """A reference at the hypothesis's own best fit, reached through likelihoods L^β with β rising to 1.

        ``deficit`` is roughly how many nats worse than the signal the hypothesis fits at this reference.
        """
        model, data, source = self.space.model, self.space.data, reference.source
        beta = 1 / max(1.0, 3 * deficit / REMOTE)
        for _ in range(12):
            self.workers.tell(f"moving to the best fit, at {np.sqrt(beta):.1%} of the SNR")
            centre = Reference(model, data.with_noise_scaled(1 / beta), source)
            source = self._best(centre)
            gain = FullLikelihood(model, centre.data).ln_likelihood(source) - centre.ln_likelihood
            if beta == 1 and gain < 3:
                return centre if gain < 0 and centre.source is not reference.source else Reference(model, data, source)
            beta = min(1.0, _LOUDER * beta)
        return Reference(model, data, source)

    def _started(self, region: SampledRegion) -> SampledRegion:
        """The region with a first stand-in for its likelihood, about the best of some draws along the whole ridge."""
        if not region.likelihood.may_expand or region.stand_in is not None:
            return region
        z = Proposal.of(region.blocks[1]).points(self.workers.uniforms, _RIDGE_POINTS // 2)
        draws = self.workers.evaluated(region.along_ridge, z, region.cost)
        best = draws[np.argsort(-draws.ln_likelihood)[:_STARTING_POINTS]]
        return region.with_stand_in(best.source, _ROUGH + _ROUGH_SHARE * (best.ln_likelihood[0] - best.ln_likelihood))

    def _typical(self, region: SampledRegion, ridge: Annealed) -> Source:
        """Some sources of the peak along the ridge."""
        draws = region.along_ridge(ridge.points[resampled(ridge.ln_weights, 64)], self.workers.rng)
        # A faint signal's posterior is mostly the bulk of the prior, which has a likelihood of its own.
        draws = draws[draws.notes["ln_best"] > draws.notes["ln_best"].max() - _POOR]
        # A few draws take their orbital phase from its prior, and fit far worse than they could.
        return draws[draws.ln_likelihood > draws.ln_likelihood.max() - REMOTE].source

    def _best(self, reference: Reference) -> Source:
        region = self._started(SampledRegion.about(self.space, reference, 2 * FIRST_PANELS))
        joint = self._annealed(region.rough, region.rough.evaluate, self.proposal(region), _SKY_POINTS, 0.05)
        draws = region.evaluate(joint.points[resampled(joint.ln_weights, 500)], self.workers.rng)
        return take(draws.source, draws.ln_likelihood.argmax())

    def _annealed(
        self, region: SampledRegion, evaluate: Evaluate, start: Proposal, count: int, keep: float
    ) -> Annealed:
        def target(z: np.ndarray) -> np.ndarray:
            # The far larger bulk of the prior would otherwise draw the proposal away from a faint peak.
            draws = self.workers.evaluated(evaluate, z, region.cost)
            fits = draws.notes["ln_best"] > min(region.likelihood.reference.ln_likelihood / 2, _NOISE_LIKE)
            return np.where(fits | (fits.sum() < _FEWEST_FITS), draws.ln_density, -np.inf)

        return anneal(target, start, self.workers.uniforms, count, keep)

    def _ridge(self, region: SampledRegion, remote: float = np.inf) -> tuple[Annealed, float]:
        """A proposal at the reference's angles, and how far ln L at its best point lies below the reference's."""

        def deficit(found: Annealed) -> float:
            best = region.along_ridge(np.tile(found.best, (16, 1)), self.workers.rng).ln_likelihood.max()
            return region.likelihood.reference.ln_likelihood - float(best)

        start = Proposal.of(region.blocks[1])
        ridge = self._annealed(region, region.along_ridge, start, _RIDGE_POINTS, 0.15)
        if _POOR < deficit(ridge) < remote:
            # A slower descent with more points tells the maxima of a poor fit apart.
            slower = self._annealed(region, region.along_ridge, start, 4 * _RIDGE_POINTS, 0.2)
            ridge = slower if slower.ln_best > ridge.ln_best - 2 else ridge
        return ridge, deficit(ridge)

    def _with_angles(self, region: SampledRegion, ridge: Annealed) -> Proposal:
        return Proposal([self._sky(region.rough, ridge), ridge.proposal.blocks[0]], region.blocks)

    def _has_one_sky_mode(self, region: SampledRegion, proposal: Proposal) -> bool:
        places = [index for index, name in enumerate(region.angles.names) if name in ("longitude", "latitude")]
        z = proposal.points(self.workers.uniforms, 256)[:, places]
        return bool(places) and bool(np.ptp(np.quantile(z, [0.05, 0.95], axis=0), axis=0).max() < _ONE_MODE)

    def _joined(self, region: SampledRegion, proposal: Proposal) -> Proposal:
        """A proposal of separate blocks as the region needs it: if that is one block, fitted until it stops gaining.

        The ratio of the harmonics' amplitudes ties the mass ratio to the angles, which separate blocks cannot follow.
        """
        rounds: list[Weighted] = []
        size = 0.0
        for _ in range(_MOST_JOINT_ROUNDS if region.is_one_block else 0):
            z = proposal.points(self.workers.uniforms, _SKY_POINTS)
            draws = self.workers.evaluated(region.rough.evaluate, z, region.rough.cost)
            rounds = [*rounds[-1:], (z, draws.ln_density - proposal.ln_density(z))]
            proposal, previous = Proposal.of(*region.broad).improved(rounds), size
            if _SKY_POINTS / 8 < (size := effective_size(rounds[-1][1])) < 1.5 * previous or size > _SKY_POINTS / 4:
                break
        return proposal

    def _sky(self, region: SampledRegion, ridge: Annealed) -> Mixture:
        """A proposal for the angles, found from the whole sky at the ridge's best point."""

        def across_sky(z: np.ndarray, rng: np.random.Generator) -> Draws:
            return region.evaluate(np.hstack([z, np.broadcast_to(ridge.best, (len(z), len(ridge.best)))]), rng)

        if not region.angles.names:
            return region.blocks[0]
        whole, near = region.blocks[0], region.angles.near_reference
        at_best = region.along_ridge(ridge.best[None], self.workers.rng).notes["ln_best"][0]
        # A long, faint signal fits nowhere but beside its own position, so the rest of the sky gives no way to it.
        # Starting there is the last resort, as it would slight any other mode.
        for start, count in ((whole, _SKY_POINTS), (whole, 4 * _SKY_POINTS), (near, _SKY_POINTS)):
            found = self._annealed(region, across_sky, Proposal.of(start), count, 0.2)
            z = found.points[resampled(found.ln_weights, 256)]
            # The reference's own angles show what can be reached. To fall short of them is to have lost a mode.
            if np.quantile(across_sky(z, self.workers.rng).notes["ln_best"], 0.6) > at_best - _LOST:
                return found.proposal.blocks[0]
        raise ComputationError("the search of the sky lost the signal's own position; narrow the prior on the angles")
