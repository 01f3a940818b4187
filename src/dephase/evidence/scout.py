"""Prepares the integral of one hypothesis: a reference near its peak, enough nodes, and a first proposal."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dephase.coordinates.dephasing import Dephasing
from dephase.data.signal import Source, take
from dephase.evidence.exploration import FAR, Density, along_ridge, explore_angles, explore_ridge
from dephase.evidence.marginal import MarginalPosterior
from dephase.likelihood.compressed import FIRST_NODES, CompressedLikelihood
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.nodes import Reference
from dephase.likelihood.refinement import refined
from dephase.priors import Prior
from dephase.samplers.annealing import Annealed, anneal
from dephase.samplers.importance import Integral, Progress, Proposal
from dephase.samplers.mixture import Mixture
from dephase.samplers.weights import resampled

#: Nats by which compressed and full-grid ln L may differ across the posterior.
TOLERANCE = 0.05
#: Nats below the signal beyond which a hypothesis needs a reference of its own.
REMOTE = 300.0
#: Templates unlike the signal add 1 to Z on average over noise. Below this ln Z that is 1% or more, and only the full
#: grid can see the noise that they fit.
FAINT = 4.6
_ROUGH = 1.0  # nats of error in ln L that leave a proposal usable
_CHECKED = 12


@dataclass(frozen=True, eq=False)
class Start:
    """A posterior on enough nodes, a proposal for it, and its latest weighted draws."""

    posterior: MarginalPosterior
    proposal: Proposal
    trial: Integral


@dataclass(frozen=True, eq=False)
class Scout:
    """``learnt`` is another hypothesis's proposal for the angles about the same reference, and its largest ln L."""

    prior: Prior
    density: Density
    rng: np.random.Generator
    tell: Progress
    learnt: tuple[Mixture, float] | None = None

    def starts(self, reference: Reference, remote: float = REMOTE) -> list[Start]:
        """One for each part of the posterior: the whole, or the near and far parts of a faint one."""
        model, data, dephasing = reference.model, reference.data, Dephasing(reference)
        likelihood = CompressedLikelihood(model, data, reference)
        whole = self._start(MarginalPosterior(self.prior, likelihood, dephasing), remote)
        if not isinstance(whole, Start):
            alone = replace(self, learnt=None)
            return alone.starts(alone.centred(reference, whole), np.inf)
        if whole.trial.ln_value > FAINT:
            return [whole]
        if not data.noise_free:
            likelihood = CompressedLikelihood(model, data, reference, len(data.frequencies))
        near = MarginalPosterior(self.prior, whole.posterior.likelihood, dephasing, "near")
        far = MarginalPosterior(self.prior, likelihood, dephasing, "far")
        spread = anneal(partial(self.density, far.evaluate), Proposal.of(*far.broad), self.rng.random, 2048).proposal
        return [self._tried(near, whole.proposal), self._tried(far, spread)]

    def _start(self, posterior: MarginalPosterior, remote: float) -> Start | float:
        """Or the deficit in ln L, if that exceeds ``remote``. What a badly wrong likelihood taught is learnt again."""
        while True:
            self.tell(f"exploring on {posterior.likelihood.nodes} nodes")
            ridge, ln_likelihood = explore_ridge(posterior, self.density, self.rng.random, 2048, remote)
            if (deficit := posterior.likelihood.reference.ln_likelihood - ln_likelihood) > remote:
                return deficit
            found = along_ridge(posterior)(ridge.points[resampled(ridge.ln_weights, 3)])
            likelihood, comparison = refined(posterior.likelihood, found.in_phase(np.arange(3)), _ROUGH / 2)
            posterior = posterior.on(likelihood)
            if comparison.error > _ROUGH:
                continue
            start = self._tried(posterior, self._with_angles(posterior, ridge, ln_likelihood))
            if start.trial.ln_value <= FAINT:
                return start
            sources = posterior.samples(start.trial, _CHECKED, self.rng)[0]
            likelihood, comparison = refined(likelihood, sources, TOLERANCE / 2)
            posterior = posterior.on(likelihood)
            if comparison.error <= _ROUGH:
                return replace(start, posterior=posterior)

    def _tried(self, posterior: MarginalPosterior, proposal: Proposal) -> Start:
        trial = proposal.trial(partial(self.density, posterior.evaluate), self.rng.random, 4096)
        return Start(posterior, proposal, trial)

    def centred(self, reference: Reference, deficit: float = 0.0) -> Reference:
        """A reference at the hypothesis's own best fit, reached through likelihoods L^β with β rising to 1.

        ``deficit`` is roughly how many nats worse than this reference the hypothesis fits.
        """
        model, data, source = reference.model, reference.data, reference.source
        beta = 1 / max(1.0, 3 * deficit / REMOTE)
        for _ in range(12):
            self.tell(f"moving to the best fit, at {np.sqrt(beta):.1%} of the SNR")
            centre = Reference(model, replace(data, psd=data.psd / beta), source)
            source = self._best(centre)
            overlap, norm = FullLikelihood(model, centre.data).overlaps(source)
            if beta == 1 and (gain := overlap.real - norm / 2 - centre.ln_likelihood) < 3:
                return centre if gain < 0 and centre.source is not reference.source else Reference(model, data, source)
            beta = min(1.0, 100 * beta)
        return Reference(model, data, source)

    def _best(self, reference: Reference) -> Source:
        likelihood = CompressedLikelihood(reference.model, reference.data, reference, 2 * FIRST_NODES)
        posterior = MarginalPosterior(self.prior, likelihood, Dephasing(reference))
        proposal = self._with_angles(posterior, *explore_ridge(posterior, self.density, self.rng.random, 2048))
        joint = anneal(partial(self.density, posterior.evaluate), proposal, self.rng.random, 4096, 0.05)
        source, ln_likelihood, _ = posterior.samples(Integral.of(joint.points, joint.ln_weights), 500, self.rng)
        return take(source, ln_likelihood.argmax())

    def _with_angles(self, posterior: MarginalPosterior, ridge: Annealed, ln_likelihood: float) -> Proposal:
        if self.learnt and ln_likelihood > self.learnt[1] - FAR:
            angles = self.learnt[0]
        else:
            angles = explore_angles(posterior, ridge, self.density, self.rng.random)
        return Proposal([angles, ridge.proposal.blocks[0]], posterior.broad)
