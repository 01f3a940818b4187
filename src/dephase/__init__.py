"""Fast, exact tests of general relativity with gravitational waves."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported on first use, so that `dephase --help` loads neither NumPy nor JAX.
_HOMES = {
    "TaylorF2": "model",
    "IMRPhenomD": "model",
    "LALModel": "model",
    "PostNewtonian": "deviations.generation",
    "MergerRingdown": "deviations.generation",
    "PPE": "deviations.generation",
    "Dispersion": "deviations.propagation",
    "FTI": "deviations.fti",
    "Quadrupole": "deviations.generation",
    "HarmonicAmplitude": "deviations.generation",
    "Birefringence": "deviations.propagation",
    "Acceleration": "deviations.astrophysics",
    "Eccentricity": "deviations.astrophysics",
    "MorsePhase": "deviations.astrophysics",
    "PointLens": "deviations.astrophysics",
    "PhaseTerm": "deviations.own",
    "OwnDeviation": "deviations.own",
    "PPEPhase": "deviations.theory",
    "PPEAmplitude": "deviations.theory",
    "Coupling": "deviations.theory",
    "Cosmology": "cosmology",
    "network": "detectors.ground",
    "detector": "detectors.ground",
    "Site": "detectors.sites",
    "LISA": "detectors.space",
    "Taiji": "detectors.space",
    "TianQin": "detectors.space",
    "Prior": "priors",
    "inject": "data.injection",
    "observe": "formats.strain",
    "observe_tdi": "formats.tdi",
    "forecast": "analysis.forecast",
    "fisher": "analysis.fisher",
    "FisherMatrix": "stats.fisher_matrix",
    "run": "analysis.run",
    "run_each": "analysis.each",
    "vet": "analysis.vetting.vet",
    "combine": "formats.catalogue",
    "combine_each": "analysis.catalogue",
    "imr_consistency": "analysis.consistency",
    "load_each": "formats.each",
    "load_catalogue": "study.events",
    "load_population": "study.population",
    "load_study": "study",
    "save_result": "formats.results",
    "load_result": "formats.results",
    "read_posterior": "formats.posteriors",
    "principal_components": "stats.pca",
    "InputError": "errors",
    "ComputationError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dephase' has no attribute {name!r}")
    return getattr(import_module(f"dephase.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
