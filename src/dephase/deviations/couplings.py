"""Each theory's leading phase term, δΨ = β uᵇ with u = (π Mc f)^⅓, per unit of its coupling.

Masses are in the source frame, in seconds. docs/theories.md gives the source of each β and how it was checked.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.cosmology import SOLAR_MASS, SPEED_OF_LIGHT

KILOMETRE = 1e3 / SPEED_OF_LIGHT  # s
YEAR = 365.25 * 86400  # s
#: The orbital speed at which a term of negative order is compared with GR's: about where a signal enters the band.
_EARLY_SPEED = 0.1


@dataclass(frozen=True)
class Bodies:
    """Source-frame masses in seconds, heavier first, and aligned spins.

    Lighter bodies than the limit are stars, unless ``black_holes`` says of each whether it is one. Without
    ``sensitivities``, a star's is taken to be 0.2 m/(1.4 M☉).
    """

    mass_1: Any
    mass_2: Any
    chi_1: Any = 0.0
    chi_2: Any = 0.0
    neutron_star_limit: float = 3 * SOLAR_MASS
    black_holes: tuple[bool, bool] | None = None
    sensitivities: tuple[float, ...] | None = None

    @property
    def mass(self) -> Any:
        return self.mass_1 + self.mass_2

    @property
    def eta(self) -> Any:
        return self.mass_1 * self.mass_2 / self.mass**2

    @property
    def holes(self) -> tuple[Any, ...]:
        """Whether each body is a black hole."""
        return self.black_holes or tuple(mass.real >= self.neutron_star_limit for mass in (self.mass_1, self.mass_2))


@dataclass(frozen=True)
class Theory:
    """β = g × beta(binary), where the coupling g is the reported quantity to the power 1/power."""

    title: str
    quantity: str
    unit: str
    exponent: int  # b
    beta: Callable[[Bodies], Any]
    expansion: Callable[[Bodies], Any]  # what the derivation takes to be small, per unit of g
    expansion_name: str
    requires: str  # what the source needs for β not to vanish
    power: float = 1.0
    signed: bool = False
    #: The quantity is a length to this power, so at fixed masses in the detector's frame its effect has (1 + z) to it.
    length_power: int = 0


def dipole(binary: Bodies) -> Any:
    """β/B = -(3/224) η^⅖ for a flux F(1 + B v⁻²)."""
    return -3 / 224 * binary.eta**0.4


def _scalar_dipole(binary: Bodies, charge_1: Any, charge_2: Any) -> Any:
    """β for bodies with scalar charges per unit mass α₁ and α₂, whose flux has B = (5/96)(α₁ - α₂)²."""
    return dipole(binary) * 5 / 96 * (charge_1 - charge_2) ** 2


def brans_dicke(binary: Bodies) -> Any:
    """β ω = -(5/3584) η^⅖ (s₁ - s₂)² for ω ≫ 1, where the sensitivity s of a black hole is ½."""
    stars = binary.sensitivities or [0.2 * mass / (1.4 * SOLAR_MASS) for mass in (binary.mass_1, binary.mass_2)]
    sensitivities = [star + hole * (0.5 - star) for star, hole in zip(stars, binary.holes, strict=True)]
    return _scalar_dipole(binary, *((1 - 2 * s) / np.sqrt(2) for s in sensitivities))


def zeta(mass: Any) -> Any:
    """ζ = 16π α²/M⁴ for √α = 1 km."""
    return 16 * np.pi * (KILOMETRE / mass) ** 4


def gauss_bonnet(binary: Bodies) -> Any:
    """β = -(5/7168) ζ (m₁² s₂ - m₂² s₁)²/(M⁴ η^(18/5)) for √α = 1 km.

    A black hole's charge s = 2(r - r²)/χ², with r = √(1 - χ²), is written 2r/(1 + r): it is 1 without spin. A star
    has none.
    """
    charges = []
    for mass, chi, hole in zip((binary.mass_1, binary.mass_2), (binary.chi_1, binary.chi_2), binary.holes, strict=True):
        root = (1 - chi**2) ** 0.5
        charges.append(hole * zeta(mass) ** 0.5 * 2 * root / (1 + root))
    return _scalar_dipole(binary, *charges)


def chern_simons(binary: Bodies) -> Any:
    """β of two black holes for √α = 1 km. With a star it is unknown, and zero is returned.

    β = ζ η^(-14/5) [-(5/8192)(m₁s₂ - m₂s₁)² + (15075/114688)(m₂²χ₁² - (350/201) m₁m₂χ₁χ₂ + m₁²χ₂²)]/M², with the
    dipole charge s = χ(1 + 2r + 2r²)/(2(1 + r)²) and r = √(1 - χ²).
    """
    first, second = binary.mass_2 / binary.mass * binary.chi_1, binary.mass_1 / binary.mass * binary.chi_2
    roots = (1 - binary.chi_1**2) ** 0.5, (1 - binary.chi_2**2) ** 0.5
    per_spin = [(1 + 2 * r + 2 * r**2) / (2 * (1 + r) ** 2) for r in roots]
    radiation = -5 / 8192 * (first * per_spin[0] - second * per_spin[1]) ** 2
    binding = 15075 / 114688 * (first**2 - 350 / 201 * first * second + second**2)
    return (binary.holes[0] & binary.holes[1]) * zeta(binary.mass) * binary.eta**-2.8 * (radiation + binding)


def varying_g(binary: Bodies) -> Any:
    """β = -(275/851968) Mc Ġ/G for Ġ/G = 1/yr at the source, with masses that do not change."""
    return -275 / 851968 * binary.mass * binary.eta**0.6 / YEAR


THEORIES = {
    "dipole": Theory(
        title="dipole radiation",
        quantity="B",
        unit="",
        exponent=-7,
        beta=dipole,
        expansion=lambda binary: _EARLY_SPEED**-2,
        expansion_name=f"B/v² at v = {_EARLY_SPEED}",
        requires="",
        signed=True,
    ),
    "brans_dicke": Theory(
        title="Brans-Dicke",
        quantity="1/ω",
        unit="",
        exponent=-7,
        beta=brans_dicke,
        expansion=lambda binary: np.maximum(1, brans_dicke(binary) / dipole(binary) / _EARLY_SPEED**2),
        expansion_name=f"the larger of 1/ω and B/v² at v = {_EARLY_SPEED}",
        requires="a neutron star, and bodies that differ",
    ),
    "scalar_gauss_bonnet": Theory(
        title="scalar-Gauss-Bonnet",
        quantity="√α",
        unit="km",
        exponent=-7,
        beta=gauss_bonnet,
        expansion=lambda binary: zeta(binary.mass_2),
        expansion_name="16πα²/m₂⁴",
        requires="a black hole, and bodies that differ",
        power=0.25,
        length_power=1,
    ),
    "dynamical_chern_simons": Theory(
        title="dynamical Chern-Simons",
        quantity="√α",
        unit="km",
        exponent=-1,
        beta=chern_simons,
        expansion=lambda binary: zeta(binary.mass_2),
        expansion_name="16πα²/m₂⁴",
        requires="two black holes, at least one of them spinning",
        power=0.25,
        length_power=1,
    ),
    "varying_g": Theory(
        title="varying G",
        quantity="Ġ/G",
        unit="/yr",
        exponent=-13,
        beta=varying_g,
        expansion=lambda binary: 5 * binary.mass / (256 * binary.eta * _EARLY_SPEED**8) / YEAR,
        length_power=-1,
        expansion_name=f"the change of ln G after v = {_EARLY_SPEED}",
        requires="",
        signed=True,
    ),
}
