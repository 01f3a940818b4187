"""Deviations from GR. Add them to a model: ``IMRPhenomD() + PostNewtonian("dchi_3")``."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import pi
from typing import ClassVar

from dephase.arrays import Array, namespace
from dephase.cosmology import SOLAR_MASS, Cosmology
from dephase.errors import InputError
from dephase.parameters import DISPERSION, MERGER_RINGDOWN, PARAMETERS, POST_NEWTONIAN
from dephase.parameters import PPE as PPE_EXPONENTS
from dephase.spelling import suggestion
from dephase.waveforms.binary import Binary, Orders
from dephase.waveforms.series import Series, added


@dataclass(frozen=True, init=False)
class Family:
    """Some rows of one table of deviations."""

    names: tuple[str, ...]
    known: ClassVar[Collection[str]]

    def __init__(self, *names: str) -> None:
        for name in names:
            if name not in self.known:
                raise InputError(f"{type(self).__name__} has no term {name!r}; {suggestion(name, list(self.known))}")
        object.__setattr__(self, "names", names)


@dataclass(frozen=True, init=False)
class PostNewtonian(Family):
    """φₙ → φₙ (1 + dchiₙ), or φₙ = dchiₙ where GR has no such term (n = -2, -1, 1).

    ``scales="nonspinning"`` changes only the part of φₙ without spin, as TIGER does; ``"whole"`` changes all of it.
    """

    scales: str
    known = POST_NEWTONIAN

    def __init__(self, *names: str, scales: str = "nonspinning") -> None:
        if scales not in ("nonspinning", "whole"):
            raise InputError(f'dchi_scales must be "nonspinning" or "whole", not {scales!r}')
        super().__init__(*names)
        object.__setattr__(self, "scales", scales)

    def orders(self, binary: Binary, whole: Orders, source: Mapping[str, Array]) -> Orders:
        """The change of each φₙ, given GR's with spin."""
        scaled = whole if self.scales == "whole" else binary.orbital_orders
        return {POST_NEWTONIAN[name]: source[name] * scaled.get(POST_NEWTONIAN[name], 1.0) for name in self.names}


class MergerRingdown(Family):
    """Fractional changes of IMRPhenomD's intermediate (dbeta) and merger-ringdown (dalpha) coefficients."""

    known = MERGER_RINGDOWN


class PPE(Family):
    """δΨ = β uᵇ in the inspiral, u = (π Mc f)^⅓. The parameter ``ppe_minus7`` is β for b = -7."""

    known = PPE_EXPONENTS

    def series(self, binary: Binary, source: Mapping[str, Array]) -> Series:
        """δΨ as a series in Mf."""
        powers = {name: PPE_EXPONENTS[name] / 3 for name in self.names}
        return {(p, 0): source[name] * (pi * binary.eta**0.6) ** p for name, p in powers.items()}


class Dispersion(Family):
    """δΨ = δφ_α π (D_α/Gpc) [(1 + z) m f]^(α-1)/(α - 1), with m = 1e7 M_sun, at all frequencies.

    For α = 1 it is δφ₁ π (D₁/Gpc) ln(π Mc f). This is the particle-velocity phase of E² = p² + A_α p^α;
    δφ₀ > 0 is a massive graviton, which delays low frequencies.
    """

    known = DISPERSION

    def scales(self, distance: Array, cosmology: Cosmology) -> dict[str, Array]:
        """π (D_α/Gpc) [(1 + z) m]^(α-1) of each term: all that depends on the luminosity distance, in Mpc."""
        mass = (1 + cosmology.redshift(distance)) * 1e7 * SOLAR_MASS
        alphas = {name: DISPERSION[name] for name in self.names}
        return {
            name: pi / 1e3 * cosmology.dispersion_distance(a, distance) * mass ** (a - 1) for name, a in alphas.items()
        }

    def series(self, binary: Binary, source: Mapping[str, Array], cosmology: Cosmology) -> Series:
        """δΨ as a series in f."""
        terms: list[Series] = []
        for name, scale in self.scales(source["luminosity_distance"], cosmology).items():
            size, power = source[name] * scale, DISPERSION[name] - 1
            if power:
                terms.append({(power, 0): size / power})
            else:
                terms.append({(0.0, 1): size, (0.0, 0): size * namespace(binary.eta).log(pi * binary.chirp_mass)})
        return added(*terms)


@dataclass(frozen=True)
class PhaseTerm:
    """Your own δΨ(f), added at all frequencies, with one parameter that is zero in GR.

    ``function(f, source)`` gets frequencies in Hz and a mapping with the term's own value, every mass parameter in
    solar masses, chi_1, chi_2 and chi_eff, shaped to broadcast against f. Write it with arithmetic and jax.numpy.
    """

    name: str
    function: Callable[[Array, Mapping[str, Array]], Array]

    def __post_init__(self) -> None:
        if self.name in PARAMETERS or self.name in ("longitude", "latitude", "time", "weight"):
            raise InputError(f"{self.name!r} already names a parameter; give the phase term another name")

    @property
    def names(self) -> tuple[str, ...]:
        """The one parameter."""
        return (self.name,)


Deviation = Family | PhaseTerm
