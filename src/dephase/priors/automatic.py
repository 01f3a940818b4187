"""The mark of a range that is to be found from the data."""

from dataclasses import dataclass
from typing import Any

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.parameters import DEVIATIONS, PARAMETERS
from dephase.priors.distributions import Distribution, Uniform
from dephase.priors.parsing import as_distribution

#: Ranges that stand in for the real ones until the data are known, so that the rest of a prior can be checked.
_STAND_INS = {"chirp_mass": (0.1, 1e9), "mass_ratio": (0.02, 1.0), "luminosity_distance": (1e-3, 1e6)}


@dataclass(frozen=True, repr=False)
class Automatic(Uniform):
    """What a prior holds for "auto". ``analysis.ranges`` replaces it before anything is sampled."""

    def __repr__(self) -> str:
        return "auto"


def prior_entry(name: str, value: Any, cosmology: Cosmology) -> Distribution:
    """``as_distribution``, which in a prior may also be "auto"."""
    if not (isinstance(value, str) and value.strip().lower() == "auto"):
        return as_distribution(name, value, cosmology)
    key = name.rpartition(".")[2]
    if key in PARAMETERS and key not in (*_STAND_INS, *DEVIATIONS):
        raise InputError(f'{name} cannot be "auto", which is for {", ".join(_STAND_INS)} and deviations')
    return Automatic(*_STAND_INS.get(key, (-1.0, 1.0)))
