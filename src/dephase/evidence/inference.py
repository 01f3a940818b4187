"""Exact evidences and posteriors: find the signal, compress about it, integrate, and check against the full grid."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from dephase.data.observation import Data
from dephase.data.signal import as_parameters, as_source, take, with_rotation_if_needed
from dephase.errors import ComputationError, InputError
from dephase.evidence.exploration import Evaluate
from dephase.evidence.scout import TOLERANCE, Scout, Start
from dephase.evidence.search import check_fits, search
from dephase.likelihood.nodes import Reference
from dephase.likelihood.refinement import Comparison, refined
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.samplers.importance import MOST_DRAWS, Progress, Proposal, best_effort, draw_until, integrate
from dephase.samplers.mixture import Mixture
from dephase.samplers.nested import nested_sampling
from dephase.samplers.weights import normalised, resampled

Hypothesis = tuple[str, ...]
SAMPLERS = ("importance", "nested")
MOST_EFFECTIVE_SAMPLES = 100_000
_THREADS = min(os.cpu_count() or 1, 8)  # a round seldom has more chunks than this
_FAR_DRAWS = 200_000
_FEWEST_SAMPLES = 20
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
    progress: Progress | None = None,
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
    progress: Progress
    calls: int = 0
    reference: Reference | None = None
    learnt: tuple[Mixture, float] | None = None

    def solve(self, names: Hypothesis, prior: Prior, rng: np.random.Generator) -> Inference:
        """One hypothesis."""

        def tell(text: str) -> None:
            self.progress(f"{'+'.join(names) if 0 < len(names) < 4 else 'test' if names else 'GR'}: {text}")

        self.calls, scout = 0, Scout(prior, self._density, rng, tell, self.learnt)
        self.reference = self.reference or self._located(scout)
        starts = scout.starts(self.reference)
        expected = normalised(np.array([start.trial.ln_value for start in starts]))
        sizes = np.clip(2 * expected * self.effective_samples, 30, self.effective_samples)
        parts = [self._settled(start, size, rng, tell) for start, size in zip(starts, sizes, strict=True)]

        found = self._joined(names, parts, rng)
        if self.learnt is None and starts[0].posterior.likelihood.reference is self.reference:
            self.learnt = parts[0][0].proposal.blocks[0], found.max_ln_likelihood
        return found

    def _joined(self, names: Hypothesis, parts: list[tuple[Start, Comparison]], rng: np.random.Generator) -> Inference:
        """The sum of the parts' integrals, with samples from each in proportion."""
        ln_values = np.array([part.trial.ln_value + comparison.offset for part, comparison in parts])
        ln_evidence, shares = float(np.logaddexp.reduce(ln_values)), normalised(ln_values)
        size = float(1 / np.sum(shares**2 / [part.trial.effective_samples for part, _ in parts]))
        if size < _FEWEST_SAMPLES:
            raise ComputationError(f"no signal stands out from the noise: ln Z is about {ln_evidence:.0f}")
        errors = [np.hypot(part.trial.ln_error, comparison.offset_error) for part, comparison in parts]
        tables = []
        for (part, comparison), count in zip(parts, rng.multinomial(int(size), shares), strict=True):
            points = part.trial.points[resampled(part.trial.ln_weights, count, rng.random())]
            for first in range(0, count, _CHUNK):
                source, ln_likelihood, snr = part.posterior.restored(points[first : first + _CHUNK], rng)
                columns = {"snr": snr, "log_likelihood": ln_likelihood + comparison.offset}
                tables.append(as_parameters(self.data, source) | columns)
        unused, order = set(self.model.deviations) - set(names), rng.permutation(int(size))
        samples = {name: np.concatenate([t[name] for t in tables])[order] for name in tables[0] if name not in unused}
        return Inference(
            deviations=names,
            ln_evidence=ln_evidence,
            ln_evidence_error=float(np.linalg.norm(shares * errors)),
            effective_samples=size,
            samples=samples,
            sampler=self.sampler,
            information=float(samples["log_likelihood"].mean() - ln_evidence),
            max_ln_likelihood=float(samples["log_likelihood"].max()),
            likelihood_calls=self.calls,
            nodes=max(part.posterior.likelihood.nodes for part, _ in parts),
            compression_error=max(comparison.error for _, comparison in parts),
        )

    def _settled(self, start: Start, size: float, rng: np.random.Generator, tell: Progress) -> tuple[Start, Comparison]:
        """The finished integral, on more and more nodes until its likelihood passes the check."""
        while True:
            start = self._integrated(start, size, rng, tell)
            source = start.posterior.samples(start.trial, 512, rng)[0]
            rows = [*range(_CHECKED), source["chirp_mass"].argmin(), source["chirp_mass"].argmax()]
            better, comparison = refined(start.posterior.likelihood, take(source, rows), TOLERANCE)
            if comparison.error <= TOLERANCE:
                return start, comparison
            start = replace(start, posterior=start.posterior.on(better))

    def _integrated(self, start: Start, size: float, rng: np.random.Generator, tell: Progress) -> Start:
        posterior = start.posterior
        smooth, exact = (partial(self._density, each) for each in (posterior.evaluate, posterior.with_phase_prior))
        if self.sampler == "nested":
            live = max(1500, int(size) // 2)
            return replace(start, trial=nested_sampling(exact, Proposal.of(*posterior.broad), rng, live, tell))
        if posterior.part == "far":
            return replace(start, trial=best_effort(exact, start.proposal, rng, size, _FAR_DRAWS, tell))
        integral, proposal = integrate(smooth, start.proposal, rng, size, tell, start.trial)
        if not posterior.angles.integrates_phase:
            # A phase that is not free slices the posterior into sheets, too many and too thin to adapt to.
            integral = draw_until(exact, proposal, rng, size, MOST_DRAWS // 3, tell)
            if integral.effective_samples < size:
                raise ComputationError("the prior on the phase is too narrow for so loud a signal: leave phase out")
        return Start(posterior, proposal, integral)

    def _located(self, scout: Scout) -> Reference:
        """The injection if this model can reproduce it, else the best fit that a search finds."""
        if (injection := self.data.injection) is not None:
            reference = Reference(self.model, self.data, as_source(self.model, self.data, injection))
            snr = injection["snr"]
            if (lost := snr**2 - reference.overlap.real) < 5 * snr + 1e-6 * snr**2:
                return reference
            return scout.centred(reference, lost)
        scout.tell("searching the prior for the signal")
        source = search(self.model, self.data, scout.prior, scout.rng)
        self.data = with_rotation_if_needed(self.model, self.data, source)
        reference = scout.centred(Reference(self.model, self.data, source))
        if reference.norm > 50:
            found = {**reference.source, **dict.fromkeys(self.model.deviations, 0.0)}
            check_fits(self.data, float(self.model.duration(self.data.frequencies[0], found)), "the signal found")
        return reference

    def _density(self, evaluate: Evaluate, z: np.ndarray) -> np.ndarray:
        self.calls += len(z)
        chunks = [z[start : start + _CHUNK] for start in range(0, len(z), _CHUNK)]
        return np.concatenate(list(self.pool.map(lambda chunk: evaluate(chunk).ln_density, chunks)))
