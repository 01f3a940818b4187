"""Effects that GR allows but the waveforms lack. Each can imitate a deviation, so each can be injected and fitted.

Their parameters are free under GR as under the test, and never count as deviations.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import pi

import numpy as np

from dephase.arrays import Array
from dephase.cosmology import SOLAR_MASS, Cosmology
from dephase.deviations.deviation import Deviation
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source
from dephase.waveforms.series import Series, added

#: Hz: the frequency of the dominant harmonic at which an eccentricity is defined.
ECCENTRICITY_FREQUENCY = 10.0
#: Radians between the two images of a point mass, beyond which geometric optics is good to a few percent.
_GEOMETRIC = 24.0
_KUMMER_TERMS = 70


@dataclass(frozen=True)
class Eccentricity(Deviation):
    """The inspiral's phase to second order in ``eccentricity`` at 10 Hz, and to 1.5PN (Moore et al., arXiv:1605.00304).

    δΨ = -3/(128η) v⁻⁵ (2355/1462) e² (v₀/v)^(19/3) (1 + …). It leaves out the further harmonics that an eccentric orbit
    emits, so it is meant for an eccentricity that has fallen to about 0.1 when the signal enters the band.
    """

    shape_names = ("eccentricity",)

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        eta, start = binary.eta, (pi * binary.total_mass * ECCENTRICITY_FREQUENCY) ** (1 / 3)
        size = -3 / (128 * eta) * 2355 / 1462 * source["eccentricity"] ** 2 * start ** (19 / 3)
        orders = {
            0: 1 + (2833 / 1008 - 197 / 36 * eta) * start**2 + 377 / 72 * pi * start**3,
            2: 299076223 / 81976608 + 18766963 / 2927736 * eta,
            3: -2819123 / 282600 * pi,
        }
        return {(power, 0): size * value * pi**power for n, value in orders.items() for power in [(n - 34 / 3) / 3]}


@dataclass(frozen=True)
class Acceleration(Deviation):
    """A constant ``acceleration`` a of the binary along the line of sight, in units of c per second.

    Each frequency then arrives a t²/2 late, where t is its time before the merger, so δΨ = π a f t². That is expanded
    to 3.5PN, and starts with 25 a M/(65536 η²) v⁻¹³ (Vijaykumar et al., arXiv:2302.09651). The amplitude's change, of
    order a t, is left out. It is ``tested`` like a deviation, or else free under GR too.
    """

    tested: bool = True

    def __post_init__(self) -> None:
        vars(self)["names" if self.tested else "shape_names"] = ("acceleration",)

    def inspiral(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        orders = added(binary.orbital_orders, binary.spin_orders(third_order_spin_spin=True))
        # The time, over its leading term: the derivative of v^(n-5) brings down (5 - n)/5, and that of ln v gives -1/5.
        time = added(
            {(n, logarithmic): value * (5 - n) / 5 for (n, logarithmic), value in orders.items() if n != 5},
            {(n, False): -value / 5 for (n, logarithmic), value in orders.items() if logarithmic},
        )
        pairs = ((first, second) for first in time for second in time if first[0] + second[0] <= 7)
        square = added(*({(a[0] + b[0] - 8, a[1] or b[1]): time[a] * time[b]} for a, b in pairs))
        size = 25 * source["acceleration"] * binary.total_mass / (1536 * binary.eta)
        return binary.phase_series({order: size * value for order, value in square.items()})


@dataclass(frozen=True)
class MorsePhase(Deviation):
    """A strongly lensed image, whose every harmonic gains the phase ``morse_phase``: π/2 for an image of type II.

    A single harmonic cannot tell that from its orbital phase, but several can.
    """

    shape_names = ("morse_phase",)

    def overall(self, binary: Binary, source: Source, cosmology: Cosmology) -> Series:
        return {(0.0, 0): -source["morse_phase"]}


@dataclass(frozen=True)
class PointLens(Deviation):
    """Diffraction by a point of redshifted mass ``lens_mass``, in solar masses, ``lens_offset`` Einstein radii away."""

    shape_names = ("lens_mass", "lens_offset")
    acts_on_grid = True

    @property
    def absent(self) -> Mapping[str, float]:
        return {"lens_mass": 1e-6, "lens_offset": 1.0}

    def factors(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        mass, offset = (np.asarray(source[name])[..., None] for name in self.shape_names)
        factor = amplification(8 * pi * SOLAR_MASS * mass * f, offset).conj()
        return factor, factor


def amplification(w: np.ndarray, y: np.ndarray) -> np.ndarray:
    """F(w, y) of a point mass (Takahashi and Nakamura 2003), for waves that go as exp(-iωt), with w = 4 M ω.

    The brighter image arrives at t = 0.
    """
    from scipy.special import loggamma

    w, y = np.broadcast_arrays(np.maximum(w, 1e-12), y)
    root = np.sqrt(y * y + 4)
    delay, brighter = y * root / 2 + np.log((root + y) / (root - y)), 0.5 + (y * y + 2) / (2 * y * root)
    factor = np.sqrt(brighter) - 1j * np.sqrt(brighter - 1) * np.exp(1j * w * delay)
    near = w * delay < _GEOMETRIC
    half, image = 0.5j * w[near], (y + root)[near] / 2
    argument, total = half * y[near] ** 2, np.ones(half.shape, complex)
    for k in range(_KUMMER_TERMS, 0, -1):
        total = 1 + total * (half + (k - 1)) * (argument / k**2)
    first_arrival = (image - y[near]) ** 2 / 2 - np.log(image)
    factor[near] = total * np.exp(
        pi / 2 * half.imag + half * (np.log(half.imag) - 2 * first_arrival) + loggamma(1 - half)
    )
    return factor
