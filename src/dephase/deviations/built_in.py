"""The families that a study's parameters ask for."""

from collections.abc import Iterable
from typing import Any

from dephase.deviations.astrophysics import Acceleration, Eccentricity, MorsePhase, PointLens
from dephase.deviations.deviation import Deviation
from dephase.deviations.fti import FTI
from dephase.deviations.generation import PPE, HarmonicAmplitude, MergerRingdown, PostNewtonian, Quadrupole
from dephase.deviations.propagation import Birefringence, Dispersion
from dephase.deviations.theory import Coupling
from dephase.errors import InputError
from dephase.parameters import DEVIATIONS
from dephase.spelling import suggestion


def families_of(
    deviations: Iterable[str],
    effects: Iterable[str],
    dchi_scales: str,
    fti: dict[str, Any] | None,
    bodies: dict[str, Any] | None = None,
) -> list[Deviation]:
    """Those that hold some ``deviations``, and the parameters of some ``effects`` of GR.

    The dchi terms are TIGER's, unless ``fti`` has the keywords of ``FTI``. ``bodies`` has those of ``Coupling``.
    """
    deviations, effects, families = tuple(deviations), set(effects), list[Deviation]()
    for deviation in deviations:
        if deviation not in DEVIATIONS:
            raise InputError(f"unknown deviation {deviation!r}; {suggestion(deviation, list(DEVIATIONS))}")
    if names := [name for name in deviations if name in PostNewtonian.known]:
        families.append(PostNewtonian(*names, scales=dchi_scales) if fti is None else FTI(*names, **fti))
    for kind in (MergerRingdown, PPE, Dispersion, Quadrupole, HarmonicAmplitude, Birefringence):
        if names := [name for name in deviations if name in kind.known]:
            families.append(kind(*names))
    if names := [name for name in deviations if name in Coupling.known]:
        families.append(Coupling(*names, **bodies or {}))
    if "acceleration" in (*deviations, *effects):
        families.append(Acceleration(tested="acceleration" in deviations))
    return families + [each for each in (Eccentricity(), MorsePhase(), PointLens()) if effects & set(each.shape_names)]
