"""The exact test: evidences and posteriors of GR and of GR with deviations."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from dephase import __version__
from dephase.analysis.bounds import with_bounds
from dephase.analysis.ranges import uncut, under, with_ranges
from dephase.analysis.vetting.vet import Vetter
from dephase.data.observation import Data
from dephase.errors import InputError
from dephase.evidence.inference import Hypothesis, Sampling, solving
from dephase.evidence.preconditions import checked_prior, completed_prior
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.results.result import Result
from dephase.stats import odds

#: Over all hypotheses together. At some 30 columns each, this many take 500 MB.
MOST_STORED_SAMPLES = 2_000_000


def run(
    model: Model,
    data: Data,
    prior: Prior | Mapping[str, Any],
    *,
    seed: int = 0,
    sampler: str = "importance",
    subhypotheses: bool = False,
    effective_samples: int = 2000,
    use_injection: bool = True,
    vet: bool = True,
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Compute Z = ∫ L π dθ and the posterior with every deviation at zero (GR), and with all of them free (the test).

    ``prior`` covers the masses, the distance and the model's deviations, each with a distribution or "auto"; the rest
    have defaults. ``sampler`` is "importance" or "nested", and draws until each posterior has ``effective_samples``.
    With ``subhypotheses`` every subset of the deviations is computed too, for TIGER's odds. With ``use_injection``
    false, the injected values are hidden from the analysis. ``progress`` is called with a line of text now and then.

    A result on recorded strain gets the residual test, and is vetted in full if it seems to show a deviation. With
    ``vet`` false it is not, and its verdict cannot be "deviation".

    A model without free deviations gives GR alone. One ``seed`` gives one answer.
    """
    question = Question.of(
        model, data, prior, Sampling(seed, sampler, effective_samples, use_injection, None, progress)
    )
    tests = odds.subhypotheses(question.free) if subhypotheses else [question.free] if question.free else []
    question.check_size(1 + len(tests))
    prior, found = question.prior, {}
    with solving(model, data, question.sampling) as solver:
        # The widest hypothesis goes first. It fits the data best, so it tells the others where the signal is.
        for names in sorted([(), *tests], key=lambda names: -len(names)):
            prior, _ = found[names] = uncut(solver, prior, names, question.automatic)
        solver.check_length([inference for _, inference in found.values()])
    result = question.answered({names: found[names] for names in [(), *tests]}, prior)
    return Vetter(model, solver.data, result, question.sampling).vetted(result) if vet and data.is_recorded else result


@dataclass(frozen=True, eq=False)
class Question:
    """A model, data and a checked prior in which the ``automatic`` parameters have their first ranges."""

    model: Model
    data: Data
    prior: Prior
    automatic: tuple[str, ...]
    sampling: Sampling

    @classmethod
    def of(cls, model: Model, data: Data, prior: Prior | Mapping[str, Any], sampling: Sampling) -> Question:
        """From a user's arguments."""
        given = completed_prior(model, data, prior)
        ranged = checked_prior(model, data, with_ranges(model, data, given, sampling.use_injection))
        return cls(model, data, ranged, given.automatic, sampling)

    @property
    def free(self) -> Hypothesis:
        """The deviations under test."""
        return tuple(name for name in self.model.deviations if name in self.prior.distributions)

    def check_size(self, hypotheses: int) -> None:
        """Refuse more samples than a result may hold."""
        if self.sampling.effective_samples > (most := MOST_STORED_SAMPLES // hypotheses):
            raise InputError(f"for {hypotheses} hypotheses, the limit of effective_samples is {most:,}")

    def answered(self, found: Mapping[Hypothesis, tuple[Prior, Inference]], prior: Prior) -> Result:
        """The result of some hypotheses, each found under a prior of its own that lies within ``prior``."""
        model, data = self.model, self.data
        libraries = ("numpy", "scipy", *["lalsuite"] * (not model.waveform.traceable))
        result = Result(
            hypotheses={names: under(model, inference, own, prior) for names, (own, inference) in found.items()},
            prior=prior,
            seed=self.sampling.seed,
            model=model.describe(),
            instrument={detector.name: detector.describe() for detector in data.instrument.detectors},
            band=data.band,
            epoch=float(data.epoch),
            ln_noise_evidence=data.ln_noise_evidence,
            injection=None if data.injection is None else {name: float(x) for name, x in data.injection.items()},
            noise_free=data.noise_free,
            injected_model=data.injected_model and data.injected_model.describe(),
            versions={
                "dephase": __version__,
                "python": platform.python_version(),
                **{n: version(n) for n in libraries},
            },
            automatic=tuple(name for name in self.automatic if name in prior.distributions),
            recorded=data.is_recorded,
        )
        return with_bounds(result)
