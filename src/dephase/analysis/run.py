"""The exact test: evidences and posteriors of GR and of GR with deviations."""

import platform
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase import __version__
from dephase.analysis.bounds import with_bounds
from dephase.errors import InputError
from dephase.evidence.inference import checked_prior, infer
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
        progress=progress,
    )
    result = Result(
        hypotheses={key: inferences[key] for key in [(), *tests]},
        prior=prior,
        seed=seed,
        model=model.describe(),
        instrument=data.instrument.describe(),
        band=(float(data.frequencies[0]), float(data.frequencies[-1])),
        epoch=float(data.epoch),
        ln_noise_evidence=float(-0.5 * np.sum(data.weights * np.abs(data.strain) ** 2)),
        injection=None if data.injection is None else {name: float(x) for name, x in data.injection.items()},
        noise_free=data.noise_free,
        versions={
            "dephase": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("numpy", "scipy", "jax")},
        },
    )
    return with_bounds(result)
