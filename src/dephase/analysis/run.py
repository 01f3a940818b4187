"""The exact test: evidences and posteriors of GR and of GR with deviations."""

import platform
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from dephase import __version__
from dephase.analysis.bounds import with_bounds
from dephase.errors import InputError
from dephase.evidence.inference import infer
from dephase.evidence.preconditions import checked_prior
from dephase.priors import Prior
from dephase.results.result import Result
from dephase.stats import odds

if TYPE_CHECKING:
    from dephase.data.observation import Data
    from dephase.model import Model

#: Over all hypotheses together. At some 30 columns each, this many take 500 MB.
MOST_STORED_SAMPLES = 2_000_000


def run(
    model: "Model",
    data: "Data",
    prior: Prior | Mapping[str, Any],
    *,
    seed: int = 0,
    sampler: str = "importance",
    subhypotheses: bool = False,
    effective_samples: int = 2000,
    use_injection: bool = True,
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Compute Z = ∫ L π dθ and the posterior with every deviation at zero (GR), and with all of them free (the test).

    ``prior`` covers the masses, the distance and the model's deviations; the rest have defaults. ``sampler`` is
    "importance" or "nested". With ``subhypotheses`` every subset of the deviations is computed too, for TIGER's odds.
    A model without free deviations gives GR alone. One seed gives one answer.
    """
    prior = checked_prior(model, data, prior if isinstance(prior, Prior) else Prior(prior, model.cosmology))
    free = tuple(name for name in model.deviations if name in prior.distributions)
    tests = odds.subhypotheses(free) if subhypotheses else [free] if free else []
    if effective_samples > (most := MOST_STORED_SAMPLES // (1 + len(tests))):
        raise InputError(f"for {1 + len(tests)} hypotheses, the limit of effective_samples is {most:,}")
    inferences = infer(
        model,
        data,
        prior,
        [(), *tests],
        seed=seed,
        sampler=sampler,
        effective_samples=effective_samples,
        use_injection=use_injection,
        progress=progress,
    )
    result = Result(
        hypotheses={key: inferences[key] for key in [(), *tests]},
        prior=prior,
        seed=seed,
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
            **{name: version(name) for name in ("numpy", "scipy", *["lalsuite"] * (not model.waveform.traceable))},
        },
    )
    return with_bounds(result)
