"""Distributions of the redshift, and priors on the masses in the source's frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.parameters import MASS_RATIOS, MASS_SCALES
from dephase.priors.distributions import Constraint, DeltaFunction, Distribution, LogUniform

#: The name of a mass in the source's frame -> that in the detector's.
SOURCE_MASSES = {f"{name}_source": name for name in MASS_SCALES}
_NEAREST, _FURTHEST = 1e-6, 1e3  # redshifts


@dataclass(frozen=True, repr=False)
class AtRedshift(Distribution):
    """The luminosity distance, in Mpc, of a source whose ``redshift`` has a distribution."""

    redshift: Distribution
    cosmology: Cosmology = field(default_factory=Cosmology)

    def __post_init__(self) -> None:
        for key in ("minimum", "maximum"):
            object.__setattr__(self, key, float(self._distance(getattr(self.redshift, key))))
        super().__post_init__()

    def _distance(self, redshift: Any) -> Any:
        return self.cosmology.luminosity_distance(np.maximum(redshift, _NEAREST))

    def _ln_density(self, x: Any) -> Any:
        z = np.clip(self.cosmology.redshift(x), self.redshift.minimum, self.redshift.maximum)
        return self.redshift.ln_density(z) - np.log(self.cosmology.distance_slope(z))

    def _cdf(self, x: Any) -> Any:
        return self.redshift.cdf(self.cosmology.redshift(x))

    def _quantile(self, u: Any) -> Any:
        return self._distance(self.redshift.quantile(u))


def with_distance(entries: Mapping[str, Distribution], cosmology: Cosmology) -> dict[str, Distribution]:
    """The entries with a luminosity_distance in place of any redshift."""
    if "redshift" not in entries:
        return dict(entries)
    if rivals := sorted(entries.keys() & {"luminosity_distance", "snr"}):
        raise InputError(f"redshift and {rivals[0]} both fix the distance: give one of them")
    redshift = entries["redshift"]
    if isinstance(redshift, Constraint) or not (redshift.minimum >= 0 and _NEAREST < redshift.maximum <= _FURTHEST):
        raise InputError(f"redshift needs a number or a distribution between 0 and {_FURTHEST:g}, not {redshift}")
    is_fixed = isinstance(redshift, DeltaFunction)
    distance = DeltaFunction(float(cosmology.luminosity_distance(redshift.maximum))) if is_fixed else None
    rest = {name: entry for name, entry in entries.items() if name != "redshift"}
    return rest | {"luminosity_distance": distance or AtRedshift(redshift, cosmology)}


def unredshifted(entries: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of the masses, each under its name in the detector's frame. All must be of one frame."""
    own = {SOURCE_MASSES[name]: entry for name, entry in entries.items() if name in SOURCE_MASSES}
    if own and (mixed := [name for name in entries if name in MASS_SCALES]):
        raise InputError(f"{mixed[0]} is in the detector's frame and {next(iter(own))}_source is not: use one frame")
    return own | {name: entry for name, entry in entries.items() if name in (*MASS_SCALES, *MASS_RATIOS)}


def envelope(masses: Mapping[str, Distribution], redshifts: np.ndarray) -> dict[str, Distribution]:
    """Entries in the detector's frame that cover some in the source's, at all redshifts between two."""
    covering = dict(masses)
    for name, entry in masses.items():
        if name in MASS_SCALES:
            if isinstance(entry, DeltaFunction):
                raise InputError(f"a prior cannot fix {name}_source: give it a narrow range, or fix {name}")
            ends = (1 + redshifts) * (entry.minimum, entry.maximum)
            covering[name] = (Constraint if isinstance(entry, Constraint) else LogUniform)(*ends.tolist())
    return covering
