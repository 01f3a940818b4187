"""Exact evidences and posteriors: find the signal, compress about it, integrate, and check against the full grid."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from dephase.analysis.inference import Inference
from dephase.analysis.search import check_fits, search
from dephase.detectors.data import Data
from dephase.errors import ComputationError, InputError
from dephase.likelihood.compressed import FIRST_NODES, CompressedLikelihood
from dephase.likelihood.dephasing import Dephasing
from dephase.likelihood.full import FullLikelihood, with_rotation_if_needed
from dephase.likelihood.marginal import Evaluation, MarginalPosterior
from dephase.likelihood.nodes import Reference
from dephase.likelihood.signal import Source, as_parameters, as_source, take
from dephase.priors import Prior
from dephase.samplers.importance import Annealed, Integral, Proposal, anneal, integrate
from dephase.samplers.mixture import Mixture
from dephase.samplers.nested import nested_sampling
from dephase.samplers.weights import resampled
from dephase.waveforms.model import Model

Hypothesis = tuple[str, ...]
SAMPLERS = ("importance", "nested")
MOST_EFFECTIVE_SAMPLES = 100_000
#: Nats by which compressed and full-grid ln L may differ across the posterior.
TOLERANCE = 0.05
#: Templates unlike the signal add 1 to Z on average over noise. Below this ln Z that is 1% or more, and only the full
#: grid can see the noise that they fit.
_FAINT = 4.6
_CHUNK = 2048
_CHECKED = 16


def infer(
    model: Model,
    data: Data,
    prior: Prior,
    hypotheses: Iterable[Hypothesis],
    *,
    seed: int = 0,
    sampler: str = "importance",
    effective_samples: int = 2000,
    threads: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> dict[Hypothesis, Inference]:
    """The evidence and posterior of each hypothesis, a tuple of free deviations. The numbers ignore ``threads``."""
    if sampler not in SAMPLERS:
        raise InputError(f"the sampler must be {' or '.join(SAMPLERS)}, not {sampler!r}")
    if not 100 <= effective_samples <= MOST_EFFECTIVE_SAMPLES:
        raise InputError(f"effective_samples must lie between 100 and {MOST_EFFECTIVE_SAMPLES:,}")
    prior = checked_prior(model, data, prior)
    hypotheses = list(hypotheses)
    free = [name for name in model.deviations if name in prior.distributions]
    with threadpool_limits(1), ThreadPoolExecutor(threads or len(os.sched_getaffinity(0))) as pool:
        job = _Job(model, data, pool, sampler, effective_samples, progress or (lambda _: None))
        found = {}
        # The widest hypothesis goes first: it fits the data best, and the others reuse what it learns.
        for names in sorted(hypotheses, key=lambda names: -len(names)):
            rng = np.random.default_rng([seed, *(model.deviations.index(name) + 1 for name in names)])
            found[names] = job.solve(names, prior.fixing({name: 0.0 for name in free if name not in names}), rng)
    return {names: found[names] for names in hypotheses}


def checked_prior(model: Model, data: Data, prior: Prior) -> Prior:
    """The prior with its defaults, once it and the model are known to make sense together."""
    prior = Prior(prior, getattr(prior, "cosmology", model.cosmology))
    prior = prior.completed(data.instrument.frame, data.epoch, model.deviations)
    for name in model.distance_scales(1000.0):
        if prior.fixed.get(name) and "luminosity_distance" in prior.distributions:
            raise InputError(f"{name} can be fixed only at 0 while the distance is free; give it a narrow range")
    model.check_own_terms(
        prior.sample(np.random.default_rng(0), 1000), data.frequencies[[0, len(data.frequencies) // 2, -1]]
    )
    return prior


@dataclass
class _Job:
    """What the hypotheses of one data set share."""

    model: Model
    data: Data
    pool: Executor
    sampler: str
    effective_samples: int
    progress: Callable[[str], None]
    calls: int = 0
    #: The proposal for the angles that the first hypothesis learnt, and the largest ln L that it reached.
    learnt: tuple[Mixture, float] | None = None
    reference: Reference = field(init=False)
    dephasing: Dephasing = field(init=False)

    def solve(self, names: Hypothesis, prior: Prior, rng: np.random.Generator) -> Inference:
        """One hypothesis, on more and more nodes until its likelihood passes the check."""

        def tell(text: str) -> None:
            self.progress(f"{'+'.join(names) if 0 < len(names) < 4 else 'test' if names else 'GR'}: {text}")

        self.calls, nodes = 0, FIRST_NODES
        if not hasattr(self, "reference"):
            self._locate(prior, rng, tell)
        while True:
            tell(f"exploring on {nodes} nodes")
            posterior = self._posterior(prior, nodes)
            nodes, exact = posterior.likelihood.nodes, posterior.likelihood.rule.exact
            proposal, scouted = self._explore(posterior, rng)
            if scouted.ln_value < _FAINT + 3 and not (exact or self.data.noise_free):
                proposal, scouted = self._joint(posterior, proposal, rng)
                if scouted.ln_value < _FAINT:
                    nodes = len(self.data.frequencies)
                    continue
            if not exact and self._error(*self._draw(posterior, scouted, _CHECKED // 2, rng)[:2])[1] > TOLERANCE:
                nodes *= 2
                continue
            target = partial(self._density, posterior.evaluate)
            if self.sampler == "nested":
                integral = nested_sampling(
                    target,
                    Proposal(posterior.broad, posterior.broad),
                    rng,
                    max(1500, self.effective_samples // 2),
                    tell,
                )
            else:
                integral, proposal = integrate(target, proposal, rng, self.effective_samples, tell)
            source, ln_likelihood, snr = self._draw(posterior, integral, int(integral.effective_samples), rng)
            checked = np.concatenate([np.arange(_CHECKED), [f(source["chirp_mass"]) for f in (np.argmin, np.argmax)]])
            offset, error = self._error(take(source, checked), ln_likelihood[checked])
            if error <= TOLERANCE:
                break
            if exact:
                raise ComputationError(f"ln L is not reproducible to {TOLERANCE} nats even on the full grid")
            nodes *= 2

        ln_likelihood, ln_evidence = ln_likelihood + offset, integral.ln_value + offset
        self.learnt = self.learnt or (proposal.blocks[0], float(ln_likelihood.max()))
        unused = set(self.model.deviations) - set(names)
        samples = {name: value for name, value in as_parameters(self.data, source).items() if name not in unused}
        return Inference(
            deviations=names,
            ln_evidence=ln_evidence,
            ln_evidence_error=integral.ln_error,
            effective_samples=integral.effective_samples,
            samples=samples | {"snr": snr, "log_likelihood": ln_likelihood},
            sampler=self.sampler,
            information=float(ln_likelihood.mean() - ln_evidence),
            max_ln_likelihood=float(ln_likelihood.max()),
            likelihood_calls=self.calls,
            nodes=nodes,
            compression_error=error,
        )

    def _locate(self, prior: Prior, rng: np.random.Generator, tell: Callable[[str], None]) -> None:
        """Set the reference: the injection if this model can reproduce it, else the best fit that a search finds."""
        injection = self.data.injection
        if injection is not None:
            self._centre_on(as_source(self.model, self.data, injection))
            snr = injection["snr"]
            if self.reference.overlap.real > snr * (snr - 5) - 1e-6 * snr**2:
                return
        else:
            tell("searching the prior for the signal")
            source = search(self.model, self.data, prior, rng)
            self.data = with_rotation_if_needed(self.model, self.data, source)
            self._centre_on(source)
        for _ in range(4):
            posterior = self._posterior(prior, 2 * FIRST_NODES)
            source, ln_likelihood, _ = self._draw(posterior, self._explore(posterior, rng)[1], 500, rng)
            best = take(source, ln_likelihood.argmax())
            overlap, norm = FullLikelihood(self.model, self.data).overlaps(best)
            gain = overlap.real - norm / 2 - (self.reference.overlap.real - self.reference.norm / 2)
            if gain > 0:
                self._centre_on(best)
            if gain < 3:
                break
        if injection is None and self.reference.norm > 50:
            found = {**self.reference.source, **dict.fromkeys(self.model.deviations, 0.0)}
            check_fits(self.data, float(self.model.duration(self.data.frequencies[0], found)), "the signal found")

    def _centre_on(self, source: Source) -> None:
        self.reference = Reference(self.model, self.data, source)
        self.dephasing = Dephasing(self.reference)

    def _posterior(self, prior: Prior, nodes: int) -> MarginalPosterior:
        return MarginalPosterior(
            prior, CompressedLikelihood(self.model, self.data, self.reference, nodes), self.dephasing
        )

    def _density(self, evaluate: Callable[[np.ndarray], Evaluation], z: np.ndarray) -> np.ndarray:
        self.calls += len(z)
        chunks = [z[start : start + _CHUNK] for start in range(0, len(z), _CHUNK)]
        return np.concatenate(list(self.pool.map(lambda chunk: evaluate(chunk).ln_density, chunks)))

    def _anneal(
        self,
        evaluate: Callable[[np.ndarray], Evaluation],
        broad: Mixture,
        rng: np.random.Generator,
        count: int,
        keep: float,
    ) -> Annealed:
        return anneal(partial(self._density, evaluate), Proposal([broad], [broad]), rng.random, count, keep)

    def _explore(self, posterior: MarginalPosterior, rng: np.random.Generator) -> tuple[Proposal, Integral]:
        """A first proposal: the ridge at the reference's angles, then the angles at the ridge's best point."""
        along_ridge = partial(posterior.given, posterior.angles.nearest(dict(self.reference.source)))
        ridge = self._anneal(along_ridge, posterior.broad[1], rng, 2048, 0.15)
        best = along_ridge(ridge.best[None])
        ln_likelihood = float(np.abs(best.overlap[0]) - best.norm[0] / 2)
        if ln_likelihood < self.reference.overlap.real - self.reference.norm / 2 - 15:
            # Far from the signal the fit has several maxima, which a slower descent with more points tells apart.
            slower = self._anneal(along_ridge, posterior.broad[1], rng, 8192, 0.2)
            ridge = max(ridge, slower, key=lambda found: found.integral.ln_value)

        def across_sky(z: np.ndarray) -> Evaluation:
            return posterior.evaluate(np.hstack([z, np.broadcast_to(ridge.best, (len(z), len(ridge.best)))]))

        if self.learnt and ln_likelihood > self.learnt[1] - 15:
            angles = self.learnt[0]
        else:
            angles = self._anneal(across_sky, posterior.broad[0], rng, 4096, 0.2).proposal.blocks[0]
        proposal = Proposal([angles, ridge.proposal.blocks[0]], posterior.broad)
        return self._joint(posterior, proposal, rng, rounds=1)

    def _joint(
        self, posterior: MarginalPosterior, proposal: Proposal, rng: np.random.Generator, rounds: int = 6
    ) -> tuple[Proposal, Integral]:
        joint = anneal(partial(self._density, posterior.evaluate), proposal, rng.random, 4096, 0.15, rounds)
        return joint.proposal, joint.integral

    @staticmethod
    def _draw(
        posterior: MarginalPosterior, integral: Integral, count: int, rng: np.random.Generator
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        rows = rng.permutation(resampled(integral.ln_weights, count, rng.random()))
        return posterior.samples(integral.points[rows], rng)

    def _error(self, source: Source, ln_likelihood: np.ndarray) -> tuple[float, float]:
        """The mean of full-grid less compressed ln L, which corrects ln Z, and the error that this leaves.

        The mean itself may be as large as 1e-3 of the distance in ln L from the reference, and no larger, because
        a rule that is far off here could have hidden another mode.
        """
        overlap, norm = FullLikelihood(self.model, self.data).overlaps(source)
        differences = overlap.real - norm / 2 - ln_likelihood
        offset = float(differences.mean())
        allowed = 1e-3 * abs(self.reference.overlap.real - self.reference.norm / 2 - ln_likelihood.mean())
        return offset, float(np.abs(differences - np.clip(offset, -allowed, allowed)).max())
