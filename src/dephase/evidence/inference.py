"""Exact evidences and posteriors of several hypotheses about one set of data."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from dephase.data.observation import Data
from dephase.data.signal import as_parameters, as_source, take
from dephase.errors import InputError
from dephase.evidence.draws import Workers
from dephase.evidence.hypothesis import Solution, solved
from dephase.evidence.preconditions import check_length, checked_prior
from dephase.likelihood.shares import snr_shares
from dephase.model import Model
from dephase.parameters import in_source_frame
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.samplers.importance import Progress
from dephase.samplers.weights import resampled
from dephase.waveforms.harmonics import Source
from dephase.waveforms.lal_models import LALWaveform
from dephase.waveforms.remnant import remnant

Hypothesis = tuple[str, ...]
SAMPLERS = ("importance", "nested")
MOST_EFFECTIVE_SAMPLES = 100_000
_MOST_THREADS = 8  # a round seldom has more tasks than this
#: A best fit with this ln Z is a signal, and is passed on to the hypotheses that follow.
_SIGNAL = 12.0
_MEASURED = 7  # samples whose length is compared with the segment's


@dataclass(frozen=True)
class Sampling:
    """How hypotheses are computed; see ``run``. No number depends on the ``threads``."""

    seed: int = 0
    sampler: str = "importance"
    effective_samples: int = 2000
    use_injection: bool = True
    threads: int | None = None
    progress: Progress | None = None
    #: The ln Z below which the caller needs only to know that it is so low.
    ln_floor: float = -np.inf

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise InputError(f"the sampler must be {' or '.join(SAMPLERS)}, not {self.sampler!r}")
        if not 100 <= self.effective_samples <= MOST_EFFECTIVE_SAMPLES:
            raise InputError(f"effective_samples must lie between 100 and {MOST_EFFECTIVE_SAMPLES:,}")


class Solver:
    """Computes hypotheses one after another. The first that finds a signal shows the later ones where to start."""

    def __init__(self, model: Model, data: Data, sampling: Sampling, pool: Executor) -> None:
        self.model, self.data, self._sampling, self._pool = model, data, sampling, pool
        injection = data.injection if sampling.use_injection else None
        self._known: list[Source] = [as_source(model, data, injection)] if injection else []
        #: The deviations that the known source was free to have.
        self._freedom = set(model.deviations if injection else ())
        self._first: Solution | None = None

    def inference(self, prior: Prior, names: Hypothesis) -> Inference:
        """That of the hypothesis in which these deviations are free. The ``prior`` must have been checked."""
        model, sampling, goal = self.model, self._sampling, self._sampling.effective_samples
        rng = np.random.default_rng([sampling.seed, *(model.deviations.index(name) + 1 for name in names)])
        workers, own = Workers(rng, self._pool, _labelled(sampling.progress, names)), restricted(model, prior, names)
        told = bool(self._known) and self._freedom >= set(names)
        if sampling.sampler == "nested":
            from dephase.evidence.nested import nested

            solution = nested(model, self.data, own, self._known * told, goal, workers)
        else:
            solution = solved(
                model,
                self.data,
                own,
                self._known,
                goal,
                workers,
                earlier=self._first,
                told=told,
                ln_floor=sampling.ln_floor,
            )
        inference = _inference(solution, names, sampling.sampler, workers)
        if inference.ln_evidence > _SIGNAL:
            self.data, self._first = solution.space.data, self._first or solution
            if not self._known:
                self._known, self._freedom = [likeliest_source(model, self.data, inference)], set(names)
        return inference

    def check_length(self, inferences: Iterable[Inference]) -> None:
        """Refuse a segment that is too short for the signal of the likeliest of some hypotheses."""
        if (likeliest := max(inferences, key=lambda each: each.ln_evidence)).ln_evidence > _SIGNAL:
            sources = as_source(self.model, self.data, take(likeliest.samples, np.s_[:_MEASURED]))
            check_length(self.model, self.data, sources)


@contextmanager
def solving(model: Model, data: Data, sampling: Sampling) -> Iterator[Solver]:
    """A solver, with its threads and processes."""
    with working(model, sampling.threads) as (shared, pool):
        yield Solver(shared, data, sampling, pool)


def infer(
    model: Model,
    data: Data,
    prior: Prior,
    hypotheses: Iterable[Hypothesis],
    *,
    seed: int = 0,
    sampler: str = "importance",
    effective_samples: int = 2000,
    use_injection: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
    ln_floor: float = -np.inf,
) -> dict[Hypothesis, Inference]:
    """The evidence and posterior of each hypothesis, a tuple of free deviations. The numbers ignore ``threads``."""
    sampling = Sampling(seed, sampler, effective_samples, use_injection, threads, progress, ln_floor)
    prior, hypotheses = checked_prior(model, data, prior), list(hypotheses)
    with solving(model, data, sampling) as solver:
        # The widest hypothesis goes first. It fits the data best, so it tells the others where the signal is.
        found = {names: solver.inference(prior, names) for names in sorted(hypotheses, key=lambda names: -len(names))}
        solver.check_length(found.values())
    return {names: found[names] for names in hypotheses}


def restricted(model: Model, prior: Prior, names: Hypothesis) -> Prior:
    """The prior with every free deviation at zero but those named, and the shapes of those at zero held still."""
    idle = {name: 0.0 for name in model.deviations if name in prior.distributions and name not in names}
    for family in model.families:
        if family.names and all((idle | prior.fixed).get(name) == 0 for name in family.names):
            shapes = (name for name in family.shape_names if name in prior.distributions)
            idle |= {name: float(prior.distributions[name].quantile(0.5)) for name in shapes}
    return prior.fixing(idle)


def likeliest_source(model: Model, data: Data, inference: Inference) -> Source:
    """The sample with the highest likelihood, in the package's own names."""
    return as_source(model, data, take(inference.samples, inference.samples["log_likelihood"].argmax()))


@contextmanager
def working(model: Model, threads: int | None) -> Iterator[tuple[Model, Executor]]:
    """Threads for batches of sources, and the model with as many processes for its calls of LAL if it makes any."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = threads or min(cores, _MOST_THREADS)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        if isinstance(model.waveform, LALWaveform) and threads > 1:
            from loky import ProcessPoolExecutor

            processes = stack.enter_context(
                ProcessPoolExecutor(threads, env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"})
            )
            model, threads = replace(model, waveform=replace(model.waveform, workers=processes)), threads + 1
        yield model, stack.enter_context(ThreadPoolExecutor(threads))


def _labelled(progress: Progress | None, names: Hypothesis) -> Progress:
    label = "+".join(names) if 0 < len(names) < 4 else "test" if names else "GR"
    return lambda text: progress and progress(f"{label}: {text}")  # type: ignore[return-value]


def _inference(solution: Solution, names: Hypothesis, sampler: str, workers: Workers) -> Inference:
    estimate, space, rng = solution.estimate, solution.space, workers.rng
    sources, ln_weights = estimate.weighted()
    # Resampling in the order of a deviation adds no noise of its own to that deviation's quantiles.
    order = np.argsort(sources[names[0] if names else "chirp_mass"])
    rows = order[resampled(ln_weights[order], int(estimate.effective_samples), rng.random())]
    chosen = space.extrinsic.in_range(take(sources, rng.permutation(rows)), rng)
    hidden = {name for name in (*space.model.deviations, *space.model.shape_names) if name not in space.core}
    samples = {
        name: column
        for name, column in as_parameters(space.data, chosen).items()
        if name not in hidden or (space.fixed[name] and name in space.model.deviations)
    }
    shares = snr_shares(space.model, space.data, chosen)
    samples |= {f"{name}_optimal_snr": samples["snr"] * share for name, share in shares.items()}
    samples |= {} if "lambda_1" in samples else remnant(samples)
    samples |= in_source_frame(samples, space.model.cosmology)
    return Inference(
        deviations=names,
        ln_evidence=estimate.ln_value,
        ln_evidence_error=float(np.hypot(estimate.ln_error, solution.missed_share)),
        effective_samples=estimate.effective_samples,
        samples=samples,
        sampler=sampler,
        information=float(samples["log_likelihood"].mean() - estimate.ln_value),
        max_ln_likelihood=float(samples["log_likelihood"].max()),
        likelihood_calls=workers.calls,
        nodes=max(len(part.region.likelihood.panels.frequencies) for part in estimate.parts),
        compression_error=max(comparison.error for comparison in estimate.comparisons),
        completeness=solution.completeness,
        templates=solution.templates,
        regions=len(estimate.parts),
        missed_share=solution.missed_share,
        blind_snr=solution.blind_snr,
    )
