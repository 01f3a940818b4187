"""Triangles of spacecraft that trail the Earth: orbits, link response, TDI A, E and T, and noise.

Signal and noise of first-generation TDI share factors that vanish together, (1 - z²) in all channels and a further
(1 - z) in T, with z = exp(-2πi f L). The channels here have them divided out, which changes no likelihood and leaves
no 0/0. ``tdi_factors`` restores them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import pi, sqrt
from typing import Any, ClassVar

import numpy as np

from dephase.arrays import Array, Complex, cos_sin
from dephase.cosmology import SPEED_OF_LIGHT
from dephase.detectors.network import Instrument
from dephase.detectors.response import dot, over_frequencies, strain_along, wave_frame
from dephase.errors import InputError
from dephase.parameters import Frame

YEAR = 31558149.7635456  # s
ORBIT_RADIUS = 149597870700 / SPEED_OF_LIGHT  # s


@dataclass(frozen=True)
class ConstellationResponse:
    """A rigid equilateral triangle, first order in eccentricity, frozen at t_f for each frequency."""

    arm: float  # s
    moves: ClassVar = True
    is_constant: ClassVar = False

    def geometry(self, source: Mapping[str, Array], orientation: Array) -> Any:
        """The wave frame in ecliptic axes, and the orbital phase at the epoch."""
        return wave_frame(source["longitude"], source) | {"orbit": (orientation,)}

    def __call__(
        self, geometry: Any, f: Array, time: Array, plus: Complex, cross: Complex
    ) -> tuple[list[Complex], list[Array]]:
        frame = over_frequencies(geometry)
        cos, sin = cos_sin(frame["orbit"][0] + 2 * pi / YEAR * time)
        # Offsets of the spacecraft from the centre, in arm lengths.
        craft = [
            (
                (sin * cos * sin_b - (1 + sin * sin) * cos_b) / sqrt(12),
                (sin * cos * cos_b - (1 + cos * cos) * sin_b) / sqrt(12),
                -(cos * cos_b + sin * sin_b) / 2,
            )
            for cos_b, sin_b in ((1.0, 0.0), (-0.5, sqrt(0.75)), (-0.5, -sqrt(0.75)))
        ]
        x = 2 * pi * self.arm * f
        z = Complex.lagging(x)
        depths = [dot(position, frame["k"]) for position in craft]
        arrivals = [Complex.lagging(x * depth) for depth in depths]
        # y_sr = (z e_s - e_r) n·H·n / (2 (1 - k·n)): the sinc form of a link, written as its two ends.
        forward, backward = [], []
        for i, j in ((0, 1), (1, 2), (2, 0)):
            stretch = strain_along([b - a for a, b in zip(craft[i], craft[j], strict=True)], frame, plus, cross)
            along = depths[j] - depths[i]
            forward.append((z * arrivals[i] - arrivals[j]) * stretch * (0.5 / (1 + 1e-14 - along)))
            backward.append((z * arrivals[j] - arrivals[i]) * stretch * (0.5 / (1 + 1e-14 + along)))
        X, Y, Z = (forward[i - 1] - backward[i] + z * (backward[i - 1] - forward[i]) for i in range(3))
        sagnac = forward[0] + forward[1] + forward[2] - backward[0] - backward[1] - backward[2]
        delay = ORBIT_RADIUS * (cos * frame["k"][0] + sin * frame["k"][1])
        return [(Z - X) * sqrt(1 / 2), (X + Z - Y * 2) * sqrt(1 / 6), sagnac * sqrt(1 / 3)], [delay] * 3


@dataclass(frozen=True)
class LISA(Instrument):
    """LISA with SciRDv1 noise, observing for ``years`` before the merger.

    ``constellation_phase`` is the ecliptic longitude of the triangle's centre at barycentre time 0, in radians.
    ``foreground`` adds the unresolved galactic binaries of Babak, Hewitson and Petiteau 2021.
    """

    years: float = 1.0
    foreground: bool = False
    constellation_phase: float = 0.0

    arm_length: ClassVar = 2.5e9  # m
    metrology_noise: ClassVar = 15e-12  # m/√Hz
    acceleration_noise: ClassVar = 3e-15  # m/s²/√Hz
    channels: ClassVar = ("A", "E", "T")
    in_space: ClassVar = True
    calibration: ClassVar = None

    def __post_init__(self) -> None:
        if not (0 < self.years <= 100 and np.isfinite(self.constellation_phase)):
            raise InputError("years must lie between 0 and 100, and constellation_phase must be finite")

    @property
    def name(self) -> str:
        return type(self).__name__

    def response(self, frame: Frame) -> ConstellationResponse:
        return ConstellationResponse(self.arm_length / SPEED_OF_LIGHT)

    def orientation(self, frame: Frame, epoch: float) -> np.ndarray:
        return np.asarray(self.constellation_phase + 2 * pi * epoch / YEAR)

    def psd(self, f: np.ndarray) -> np.ndarray:
        """One-sided noise of the three reduced channels in fractional frequency, shape (3, n)."""
        omega = 2 * pi * f
        x = omega * self.arm_length / SPEED_OF_LIGHT
        metrology = (self.metrology_noise * omega / SPEED_OF_LIGHT) ** 2 * (1 + (2e-3 / f) ** 4)
        acceleration = (self.acceleration_noise / (omega * SPEED_OF_LIGHT)) ** 2
        acceleration *= (1 + (4e-4 / f) ** 2) * (1 + (f / 8e-3) ** 4)
        michelson = 2 * ((2 + np.cos(x)) * metrology + (6 + 4 * np.cos(x) + 2 * np.cos(2 * x)) * acceleration)
        if self.foreground:
            # The fit adds to the sensitivity of A and E together, whose low-frequency sky-averaged response is 1.8 x².
            michelson += 1.8 * x**2 * self._galactic_strain(f)
        return np.array([michelson, michelson, 2 * (metrology + 4 * np.sin(x / 2) ** 2 * acceleration)])

    def tdi_factors(self, f: np.ndarray) -> np.ndarray:
        """What multiplies the reduced channels to give first-generation A, E and T, shape (3, n)."""
        z = np.exp(-2j * pi * f * self.arm_length / SPEED_OF_LIGHT)
        return (1 - z**2) * np.array([z**0, z**0, 1 - z])

    def band(self, low: float | None, high: float | None, last: float) -> tuple[float, float]:
        return low or 1e-5, high or min(0.5, last)

    def observed_band(self, chirp_mass: float, m: int) -> tuple[float, float]:
        return m / 2 * (256 * self.years * YEAR / (5 * chirp_mass)) ** (-3 / 8) / (pi * chirp_mass), np.inf

    def describe(self) -> dict[str, Any]:
        return dict(vars(self))

    def _galactic_strain(self, f: np.ndarray) -> np.ndarray:
        fade, knee = 10**-2.7 * self.years**-0.25, 10**-2.47 * self.years**-0.27
        return 0.57e-44 * f ** (-7 / 3) * np.exp(-((f / fade) ** 1.8)) * (1 + np.tanh((knee - f) / 3.1e-4))


class Taiji(LISA):
    """Taiji: LISA's geometry with 3e9 m arms and 8 pm/√Hz of metrology noise."""

    arm_length = 3e9
    metrology_noise = 8e-12
