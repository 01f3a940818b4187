"""Priors in bilby's vocabulary, exactly normalised under their constraints."""

from dephase.priors.astrophysical import (
    AlignedSpin,
    UniformComovingVolume,
    UniformInComponentsChirpMass,
    UniformInComponentsMassRatio,
    UniformSourceFrame,
)
from dephase.priors.distributions import (
    Constraint,
    Cosine,
    DeltaFunction,
    Distribution,
    Gaussian,
    LogUniform,
    PowerLaw,
    Sine,
    SymmetricLogUniform,
    TruncatedGaussian,
    Uniform,
)
from dephase.priors.parsing import as_distribution, parse_distribution
from dephase.priors.populations import MadauDickinson, PowerLawPeak
from dephase.priors.prior import Prior

__all__ = [
    "AlignedSpin",
    "Constraint",
    "Cosine",
    "DeltaFunction",
    "Distribution",
    "Gaussian",
    "LogUniform",
    "MadauDickinson",
    "PowerLaw",
    "PowerLawPeak",
    "Prior",
    "Sine",
    "SymmetricLogUniform",
    "TruncatedGaussian",
    "Uniform",
    "UniformComovingVolume",
    "UniformInComponentsChirpMass",
    "UniformInComponentsMassRatio",
    "UniformSourceFrame",
    "as_distribution",
    "parse_distribution",
]
