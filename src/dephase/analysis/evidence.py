"""Exact evidences and posteriors: find the signal, compress about it, integrate, and check against the full grid."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from dephase.analysis.exploration import FAR, along_ridge, explore_angles, explore_ridge
from dephase.analysis.inference import Inference
from dephase.analysis.search import check_fits, search
from dephase.detectors.data import Data
from dephase.errors import InputError
from dephase.likelihood.compressed import FIRST_NODES, CompressedLikelihood
from dephase.likelihood.dephasing import Dephasing
from dephase.likelihood.full import FullLikelihood, with_rotation_if_needed
from dephase.likelihood.marginal import Evaluation, MarginalPosterior
from dephase.likelihood.nodes import Reference
from dephase.likelihood.refinement import refined
from dephase.likelihood.signal import Source, as_parameters, as_source, take
from dephase.priors import Prior
from dephase.samplers.annealing import Annealed
from dephase.samplers.importance import Integral, Proposal, integrate
from dephase.samplers.mixture import Mixture
from dephase.samplers.nested import nested_sampling
from dephase.samplers.weights import resampled
from dephase.waveforms.model import Model

Hypothesis = tuple[str, ...]
Tell = Callable[[str], None]
SAMPLERS = ("importance", "nested")
MOST_EFFECTIVE_SAMPLES = 100_000
#: Nats by which compressed and full-grid ln L may differ across the posterior.
TOLERANCE = 0.05
#: Templates unlike the signal add 1 to Z on average over noise. Below this ln Z that is 1% or more, and only the full
#: grid can see the noise that they fit.
_FAINT = 4.6
_ROUGH = 1.0  # nats of error in ln L that leave a proposal usable
_THREADS = min(os.cpu_count() or 1, 8)  # a round seldom has more chunks than this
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
    progress: Tell | None = None,
) -> dict[Hypothesis, Inference]:
    """The evidence and posterior of each hypothesis, a tuple of free deviations. The numbers ignore ``threads``."""
    if sampler not in SAMPLERS:
        raise InputError(f"the sampler must be {' or '.join(SAMPLERS)}, not {sampler!r}")
    if not 100 <= effective_samples <= MOST_EFFECTIVE_SAMPLES:
        raise InputError(f"effective_samples must lie between 100 and {MOST_EFFECTIVE_SAMPLES:,}")
    prior = checked_prior(model, data, prior)
    hypotheses = list(hypotheses)
    free = [name for name in model.deviations if name in prior.distributions]
    with threadpool_limits(1), ThreadPoolExecutor(threads or _THREADS) as pool:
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
    progress: Tell
    calls: int = 0
    #: The proposal for the angles that the first hypothesis learnt, and the largest ln L that it reached.
    learnt: tuple[Mixture, float] | None = None
    reference: Reference = field(init=False)
    dephasing: Dephasing = field(init=False)

    def solve(self, names: Hypothesis, prior: Prior, rng: np.random.Generator) -> Inference:
        """One hypothesis, on more and more nodes until its likelihood passes the check."""

        def tell(text: str) -> None:
            self.progress(f"{'+'.join(names) if 0 < len(names) < 4 else 'test' if names else 'GR'}: {text}")

        self.calls = 0
        if not hasattr(self, "reference"):
            self._locate(prior, rng, tell)
        posterior, proposal, trial = self._explore(prior, rng, tell)
        while True:
            integral, proposal = self._integrate(posterior, proposal, trial, rng, tell)
            source, ln_likelihood, snr = _draw(posterior, integral, int(integral.effective_samples), rng)
            extremes = [pick(source["chirp_mass"]) for pick in (np.argmin, np.argmax)]
            better, comparison = refined(posterior.likelihood, take(source, [*range(_CHECKED), *extremes]), TOLERANCE)
            if comparison.error <= TOLERANCE:
                break
            posterior, trial = MarginalPosterior(prior, better, self.dephasing), integral

        ln_likelihood, ln_evidence = ln_likelihood + comparison.offset, integral.ln_value + comparison.offset
        self.learnt = self.learnt or (proposal.blocks[0], float(ln_likelihood.max()))
        unused = set(self.model.deviations) - set(names)
        samples = {name: value for name, value in as_parameters(self.data, source).items() if name not in unused}
        return Inference(
            deviations=names,
            ln_evidence=ln_evidence,
            ln_evidence_error=float(np.hypot(integral.ln_error, comparison.offset_error)),
            effective_samples=integral.effective_samples,
            samples=samples | {"snr": snr, "log_likelihood": ln_likelihood},
            sampler=self.sampler,
            information=float(ln_likelihood.mean() - ln_evidence),
            max_ln_likelihood=float(ln_likelihood.max()),
            likelihood_calls=self.calls,
            nodes=posterior.likelihood.nodes,
            compression_error=comparison.error,
        )

    def _integrate(
        self, posterior: MarginalPosterior, proposal: Proposal, trial: Integral, rng: np.random.Generator, tell: Tell
    ) -> tuple[Integral, Proposal]:
        target = partial(self._density, posterior.evaluate)
        if self.sampler == "importance":
            return integrate(target, proposal, rng, self.effective_samples, tell, trial)
        start = Proposal.of(*posterior.broad)
        return nested_sampling(target, start, rng, max(1500, self.effective_samples // 2), tell), proposal

    def _locate(self, prior: Prior, rng: np.random.Generator, tell: Tell) -> None:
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
            likelihood = CompressedLikelihood(self.model, self.data, self.reference, 2 * FIRST_NODES)
            posterior = MarginalPosterior(prior, likelihood, self.dephasing)
            ridge = explore_ridge(posterior, self._density, rng.random, 2048)
            source, ln_likelihood, _ = _draw(posterior, self._with_angles(posterior, *ridge, rng)[1], 500, rng)
            best = take(source, ln_likelihood.argmax())
            overlap, norm = FullLikelihood(self.model, self.data).overlaps(best)
            gain = overlap.real - norm / 2 - self.reference.ln_likelihood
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

    def _density(self, evaluate: Callable[[np.ndarray], Evaluation], z: np.ndarray) -> np.ndarray:
        self.calls += len(z)
        chunks = [z[start : start + _CHUNK] for start in range(0, len(z), _CHUNK)]
        return np.concatenate(list(self.pool.map(lambda chunk: evaluate(chunk).ln_density, chunks)))

    def _explore(
        self, prior: Prior, rng: np.random.Generator, tell: Tell
    ) -> tuple[MarginalPosterior, Proposal, Integral]:
        """A likelihood fit for the posterior, a proposal and its trial. What a wrong likelihood taught is redone."""
        likelihood = CompressedLikelihood(self.model, self.data, self.reference)
        while True:
            tell(f"exploring on {likelihood.nodes} nodes")
            posterior = MarginalPosterior(prior, likelihood, self.dephasing)
            ridge, ln_likelihood = explore_ridge(posterior, self._density, rng.random, 2048)
            found = along_ridge(posterior)(ridge.points[resampled(ridge.ln_weights, _CHECKED // 4)])
            likelihood, comparison = refined(likelihood, found.in_phase(np.arange(_CHECKED // 4)), _ROUGH / 2)
            if comparison.error > _ROUGH:
                continue
            proposal, integral = self._with_angles(posterior, ridge, ln_likelihood, rng)
            if not (likelihood.rule.exact or self.data.noise_free) and integral.ln_value < _FAINT:
                likelihood = CompressedLikelihood(self.model, self.data, self.reference, len(self.data.frequencies))
                continue
            likelihood, comparison = refined(likelihood, _draw(posterior, integral, _CHECKED, rng)[0], 0.6 * TOLERANCE)
            if comparison.error <= _ROUGH:
                return MarginalPosterior(prior, likelihood, self.dephasing), proposal, integral

    def _with_angles(
        self, posterior: MarginalPosterior, ridge: Annealed, ln_likelihood: float, rng: np.random.Generator
    ) -> tuple[Proposal, Integral]:
        """A first proposal for all coordinates, and a first estimate."""
        if self.learnt and ln_likelihood > self.learnt[1] - FAR:
            angles = self.learnt[0]
        else:
            angles = explore_angles(posterior, ridge, self._density, rng.random)
        proposal = Proposal([angles, ridge.proposal.blocks[0]], posterior.broad)
        points, _, ln_weights = proposal.draw(partial(self._density, posterior.evaluate), rng.random, 4096)
        return proposal, Integral.of(points, ln_weights)


def _draw(
    posterior: MarginalPosterior, integral: Integral, count: int, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    rows = rng.permutation(resampled(integral.ln_weights, count, rng.random()))
    return posterior.samples(integral.points[rows], rng)
