"""A study's own analyses: ``run`` and ``run_each`` with its settings, which the results then record."""

from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from typing import Any

from dephase import __version__
from dephase.analysis.each import run_each
from dephase.analysis.run import run
from dephase.data.observation import Data
from dephase.errors import InputError
from dephase.results.each import EachResult
from dephase.results.result import Result
from dephase.study.study import Study

Progress = Callable[[str], None] | None


def fingerprint(study: Study, data: Data) -> dict[str, Any]:
    """All that fixes a study's answer. Recorded strain counts by its values, as a file can change under its name."""
    strain = b"".join(each.strain.tobytes() for each in data.observations)
    checksum = {"strain_checksum": sha256(strain).hexdigest()[:12]} if study.observed else {}
    return {**study.settings, **checksum, "dephase_version": __version__}


def run_study(study: Study, data: Data, progress: Progress = None) -> Result:
    """The test of all the study's deviations together."""
    options: dict[str, Any] = _options(study) | {"subhypotheses": study.sampler.subhypotheses, "progress": progress}
    return replace(run(study.model(), data, study.prior(), **options), study=study.settings)


def run_study_each(study: Study, data: Data, **options: Any) -> EachResult:
    """The test of each of its deviations alone. ``options`` go to ``run_each``."""
    if study.sampler.subhypotheses:
        raise InputError("each deviation is tested alone here, so there are no sub-hypotheses: remove that setting")
    found, settings = run_each(study.model(), data, study.prior(), **_options(study), **options), study.settings
    return found.mapped(lambda result: replace(result, study=settings))


def _options(study: Study) -> dict[str, Any]:
    chosen = study.sampler.model_dump(include={"effective_samples", "use_injection", "vet"})
    return chosen | {"seed": study.seed, "sampler": study.sampler.method}
