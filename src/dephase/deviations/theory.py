"""Leading terms that theorists name: a ppE term at any exponent, and a theory's own coupling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import isfinite, pi

import numpy as np

from dephase.arrays import Array, namespace
from dephase.cosmology import Cosmology
from dephase.deviations.couplings import THEORIES, Bodies, Theory
from dephase.deviations.deviation import Deviation, Family
from dephase.deviations.generation import ppe_series
from dephase.deviations.own import check_own_name
from dephase.errors import InputError
from dephase.parameters import COUPLINGS
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source
from dephase.waveforms.phenom import PHASE_JOIN
from dephase.waveforms.series import Series, added

_STEEPEST = 30


@dataclass(frozen=True)
class PPEPhase(Deviation):
    """δΨ = β uᵇ in the inspiral, with u = (π Mc f)^⅓, for any ``exponent`` b. ``name`` is what you call β.

    Varying G, accretion and outflows have b = -13, and drag by a gas has b = -16.
    """

    name: str
    exponent: float

    def __post_init__(self) -> None:
        check_own_name(self.name, False)
        if not (isfinite(self.exponent) and abs(self.exponent) <= _STEEPEST):
            raise InputError(f"a ppE exponent lies between -{_STEEPEST} and {_STEEPEST}, not {self.exponent:g}")
        if self.exponent in (0, 3) and not self.acts_on_grid:
            raise InputError(
                f"a ppE phase with b = {self.exponent:g} is a constant phase or delay, so it has no effect"
            )
        object.__setattr__(self, "names", (self.name,))

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        return ppe_series(binary, self.exponent, source[self.name])


class PPEAmplitude(PPEPhase):
    """A factor 1 + α uᵃ on each harmonic, for any ``exponent`` a. ``name`` is what you call α.

    u = (π Mc F)^⅓ at the dominant harmonic's frequency F = 2f/m. It stops growing where the inspiral ends, at
    MF = 0.018.
    """

    acts_on_grid = True

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        return {}

    def factors(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        binary = Binary(source)
        scaled = np.minimum(binary.total_mass[..., None] * (2 * f / m), PHASE_JOIN) * (binary.eta**0.6)[..., None]
        factor = 1 + np.asarray(source[self.name])[..., None] * (pi * scaled) ** (self.exponent / 3)
        return factor, factor


@dataclass(frozen=True, init=False)
class Coupling(Family):
    """A theory's leading phase term, with its coupling as the parameter. The manual's page on theories has each β.

    ``names`` are "dipole_b", "inverse_omega" (Brans-Dicke), "sqrt_alpha_gb" and "sqrt_alpha_cs" (scalar-Gauss-Bonnet
    and dynamical Chern-Simons, in km), and "gdot_over_g" (per year). ``black_holes`` lists which of the bodies 1 and 2
    are black holes; by default those of 3 M☉ or more in the source frame. ``sensitivities`` are those of the two bodies
    in Brans-Dicke gravity, if they are stars.
    """

    bodies: Bodies
    known = COUPLINGS

    def __init__(
        self, *names: str, black_holes: Iterable[int] | None = None, sensitivities: Iterable[float] = (0.2, 0.2)
    ) -> None:
        super().__init__(*names)
        listed, sensitivities = None if black_holes is None else set(black_holes), tuple(sensitivities)
        if (listed or set()) - {1, 2}:
            raise InputError("black_holes lists the bodies 1 (the heavier) and 2, as in [1], [1, 2] or []")
        if len(sensitivities) != 2 or not all(0 <= each <= 0.5 for each in sensitivities):
            raise InputError("sensitivities are two numbers between 0 and 0.5")
        holes = None if listed is None else (1 in listed, 2 in listed)
        object.__setattr__(self, "bodies", Bodies(0, 0, black_holes=holes, sensitivities=sensitivities))

    @property
    def degrees(self) -> Mapping[str, float]:
        return {name: 1 / theory.power for name, theory in self._theories.items() if theory.power != 1}

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        bodies = self.bodies_of(source, cosmology)
        return added(
            *(
                ppe_series(binary, theory.exponent, source[name] ** round(1 / theory.power) * theory.beta(bodies))
                for name, theory in self._theories.items()
            )
        )

    def distance_scales(self, distance: Array, cosmology: Cosmology) -> dict[str, Array]:
        stretch = 1 + cosmology.redshift(distance)
        return {name: stretch**theory.length_power for name, theory in self._theories.items() if theory.length_power}

    def settings(self) -> dict[str, object]:
        holes = self.bodies.black_holes
        return {"black_holes": holes and list(holes), "sensitivities": list(self.bodies.sensitivities or ())}

    def check(self, sources: Source, f: np.ndarray, cosmology: Cosmology) -> None:
        bodies = self.bodies_of(sources, cosmology)
        for name, theory in self._theories.items():
            if theory.requires and any(np.ptp(np.asarray(each, float)) for each in bodies.holes):
                raise InputError(
                    f"{name} depends on which bodies are black holes, and the prior reaches both sides of 3 M☉: say "
                    "which they are, as in black_holes = [1, 2] under [bodies]"
                )
            if not np.any(theory.beta(bodies)):
                raise InputError(f"{name} has no effect here: {theory.title} needs {theory.requires}")

    def bodies_of(self, source: Source, cosmology: Cosmology) -> Bodies:
        """The source-frame masses, spins and kinds of some sources."""
        binary, distance = Binary(source), source["luminosity_distance"]
        mass = binary.total_mass / (1 + cosmology.redshift(namespace(binary.eta, distance).asarray(distance)))
        masses = {f"mass_{body}": mass * share for body, share in zip("12", binary.shares, strict=True)}
        return replace(self.bodies, **masses, chi_1=source["chi_1"], chi_2=source["chi_2"])

    @property
    def _theories(self) -> dict[str, Theory]:
        return {name: THEORIES[COUPLINGS[name]] for name in self.names}
