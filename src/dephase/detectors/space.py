"""Missions in space: their orbits, their noise and when they observe. ``constellation`` has their response."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import inf, isfinite, pi, radians, sqrt
from typing import Any, ClassVar

import numpy as np

from dephase.cosmology import SPEED_OF_LIGHT
from dephase.detectors.constellation import ConstellationResponse, mean_response, tdi_factors
from dephase.detectors.network import Instrument
from dephase.detectors.noise import NoiseCurve, check_band
from dephase.detectors.orbits import YEAR, Cartwheel, EarthOrbit, earth_longitude
from dephase.errors import InputError
from dephase.parameters import GEOCENTRE, Frame

#: The Earth's ecliptic longitude at barycentre time 0, which puts LISA on the first axis.
_EARTH_AT_ZERO = radians(20)
_LOWEST_FREQUENCY = 1e-5  # Hz
#: Each setting's least and greatest value and its unit. They are wide, and there to catch a wrong unit.
_RANGES = {
    "years_before_merger": (0, 100, "years"),
    "lead": (-pi, pi, "radians"),
    "arm_length": (1e5, 1e11, "m"),
    "metrology_noise": (1e-20, 1e-6, "m/√Hz"),
    "acceleration_noise": (1e-22, 1e-9, "m/s²/√Hz"),
    "minimum_frequency": (1e-7, 100, "Hz"),
    "maximum_frequency": (1e-7, 100, "Hz"),
}
NOISE_KINDS = ("sensitivity", "tdi")
#: Where TDI's factors fall below this share of their envelope, the nulls of a real instrument have filled in.
_NULL = 0.05
#: A noise table is of the other kind if that brings it this many times nearer to the mission's own noise.
_WRONG_KIND = 1e3


@dataclass(frozen=True)
class Mission(Instrument):
    """Three spacecraft that observe for ``years``, and stop ``years_before_merger`` before the merger.

    ``foreground`` adds the unresolved galactic binaries of Babak, Hewitson and Petiteau (arXiv:2108.01167).

    Beside a ground detector, the triangle's centre is ``lead`` radians ahead of the Earth on the day. Otherwise
    ``constellation_phase`` is its ecliptic longitude at barycentre time 0, in radians. That defaults to 0 for a
    mission on its own, and in a network to ``lead`` ahead of an Earth at 20°.

    The noise follows from ``arm_length`` in m, ``metrology_noise`` in m/√Hz and ``acceleration_noise`` in m/s²/√Hz,
    or from a ``noise`` table. ``noise_kind`` says if that is a "sensitivity", the strain noise of A and E together
    averaged over sky and polarisation, or the "tdi" noise of A and of E in fractional frequency. T is left out with a
    table, or without ``t_channel``. ``tdi_generation``, 1 or 2, is that of such a table and of recorded series.

    The two frequencies, in Hz, are the mission's own band, and ``name`` tells two of one design apart. See
    ``Detector`` for each method.
    """

    years: float = 1.0
    foreground: bool = False
    constellation_phase: float | None = None
    _: KW_ONLY
    name: str
    lead: float
    arm_length: float
    metrology_noise: float
    acceleration_noise: float
    years_before_merger: float = 0.0
    noise: NoiseCurve | None = None
    noise_kind: str | None = None
    tdi_generation: int = 1
    t_channel: bool = True
    minimum_frequency: float | None = None
    maximum_frequency: float | None = None

    channels: ClassVar = ("A", "E", "T")
    in_space: ClassVar = True
    calibration: ClassVar = None
    #: Hz, at which the band ends by default.
    highest_frequency: ClassVar = 0.5

    def __post_init__(self) -> None:
        if not (0 < self.years <= 100 and isfinite(self.constellation_phase or 0)):
            raise InputError("years must lie between 0 and 100, and constellation_phase must be finite")
        for key, (least, most, unit) in _RANGES.items():
            if (value := getattr(self, key)) is not None and not least <= value <= most:
                raise InputError(f"{self.name}'s {key} lies between {least:.3g} and {most:.3g} {unit}, not {value:g}")
        if (self.maximum_frequency or inf) <= (self.minimum_frequency or 0):
            raise InputError(f"{self.name}'s minimum_frequency must be below its maximum_frequency")
        if self.tdi_generation not in (1, 2):
            raise InputError(f"tdi_generation is 1 or 2, not {self.tdi_generation!r}")
        if self.noise is None and self.noise_kind is not None:
            raise InputError(f"noise_kind says how to read a noise table, but {self.name} has none")
        if self.noise is not None:
            self._check_table(self.noise)

    @property
    def arm(self) -> float:
        """The arm length in light-seconds."""
        return self.arm_length / SPEED_OF_LIGHT

    @property
    def orbit(self) -> Cartwheel | EarthOrbit:
        """How the spacecraft move about their centre."""
        return Cartwheel()

    def beside(self, frame: Frame) -> Mission:
        if frame == GEOCENTRE and self.constellation_phase is not None:
            raise InputError(
                f"beside a ground detector, {self.name}'s place follows from the date: remove constellation_phase, "
                "and move it with lead or geocent_time"
            )
        if frame == GEOCENTRE or self.constellation_phase is not None:
            return self
        return replace(self, constellation_phase=_EARTH_AT_ZERO + self.lead)

    def response(self, frame: Frame) -> ConstellationResponse:
        return ConstellationResponse(self.arm, self.orbit, frame == GEOCENTRE)

    def orientation(self, frame: Frame, epoch: float) -> np.ndarray:
        if frame == GEOCENTRE:
            longitude = earth_longitude(epoch) + self.lead
        else:
            longitude = (self.constellation_phase or 0.0) + 2 * pi * epoch / YEAR
        return np.array([longitude, longitude - self.lead, epoch])

    def psd(self, f: np.ndarray) -> np.ndarray:
        """One-sided noise of the three reduced channels in fractional frequency, 1/Hz, with shape (3, n)."""
        michelson, sagnac = self._instrument_noise(f)
        if self.noise is not None:
            michelson = np.exp(np.interp(np.log(f), self._ln_table[0], self._ln_table[1], inf, inf))
        if self.foreground:
            # The fit adds to the sensitivity of A and E together, whose low-frequency mean response is 1.8 x².
            michelson = michelson + 1.8 * (2 * pi * f * self.arm) ** 2 * self._galactic_strain(f)
        return np.array([michelson, michelson, sagnac if self.t_channel and self.noise is None else f * inf])

    def tdi_factors(self, f: np.ndarray) -> np.ndarray:
        """What multiplies the reduced channels to give A, E and T of its ``tdi_generation``, with shape (3, n)."""
        return tdi_factors(2 * pi * f * self.arm, self.tdi_generation)

    def near_null(self, f: np.ndarray) -> np.ndarray:
        """Whether each frequency in Hz is so near a zero of ``tdi_factors`` that they cannot be divided out."""
        x = 2 * pi * f * self.arm * self.tdi_generation
        return (x > 1) & (np.abs(np.sin(x)) < _NULL)

    def band(self, low: float | None, high: float | None, last: float) -> tuple[float, float]:
        low, high = self.minimum_frequency or low, self.maximum_frequency or high
        if self.noise is not None:
            check_band(self.name, self.noise, low, high)
        first, final = self.noise.band if self.noise else (0.0, inf)
        return low or max(_LOWEST_FREQUENCY, first), high or min(self.highest_frequency, last, final)

    def observed_band(self, chirp_mass: float, m: int) -> tuple[float, float]:
        def frequency(years: float) -> float:
            return m / 2 * (256 * years * YEAR / (5 * chirp_mass)) ** (-3 / 8) / (pi * chirp_mass) if years else inf

        return frequency(self.years_before_merger + self.years), frequency(self.years_before_merger)

    def describe(self) -> dict[str, Any]:
        values = {key: value for key, value in vars(self).items() if key[0] != "_" and value is not None}
        return values | ({"noise": self.noise.describe()} if self.noise else {})

    def _spectral_shapes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factors on the squares of the metrology and the acceleration noise. These are SciRDv1's."""
        return 1 + (2e-3 / f) ** 4, (1 + (4e-4 / f) ** 2) * (1 + (f / 8e-3) ** 4)

    def _instrument_noise(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The PSD of the reduced A or E, and that of the reduced T."""
        omega, shapes = 2 * pi * f, self._spectral_shapes(f)
        x = omega * self.arm
        metrology = (self.metrology_noise * omega / SPEED_OF_LIGHT) ** 2 * shapes[0]
        acceleration = (self.acceleration_noise / (omega * SPEED_OF_LIGHT)) ** 2 * shapes[1]
        michelson = 2 * ((2 + np.cos(x)) * metrology + (6 + 4 * np.cos(x) + 2 * np.cos(2 * x)) * acceleration)
        return michelson, 2 * (metrology + 4 * np.sin(x / 2) ** 2 * acceleration)

    def _galactic_strain(self, f: np.ndarray) -> np.ndarray:
        fade, knee = 10**-2.7 * self.years**-0.25, 10**-2.47 * self.years**-0.27
        return 0.57e-44 * f ** (-7 / 3) * np.exp(-((f / fade) ** 1.8)) * (1 + np.tanh((knee - f) / 3.1e-4))

    @cached_property
    def _ln_table(self) -> np.ndarray:
        """ln f and ln of the reduced A's PSD at the table's rows. Reduced noise is smooth, so power laws join them."""
        return np.log(self._reduced(str(self.noise_kind)))

    def _reduced(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        assert self.noise is not None
        f, values = self.noise.frequencies, self.noise.values
        if kind == "sensitivity":
            return f, values * mean_response(2 * pi * f * self.arm)
        kept = ~self.near_null(f)
        return f[kept], values[kept] / np.abs(self.tdi_factors(f[kept])[0]) ** 2

    def _check_table(self, table: NoiseCurve) -> None:
        if self.noise_kind not in NOISE_KINDS:
            raise InputError(
                f'say with noise_kind what {table.name} holds: "sensitivity" for the sky-averaged strain noise of A '
                'and E together, or "tdi" for the noise of A in fractional frequency'
            )
        if table.band[0] >= 1 / (4 * self.arm):
            raise InputError(f"{table.name} starts at {table.band[0]:g} Hz, above the band of {self.name}'s arms")
        # The two kinds differ by the fourth power of 2πfL or more, so the lowest row tells them apart.
        own = self._instrument_noise(table.frequencies[:1])[0][0]
        misses = {kind: abs(np.log(self._reduced(kind)[1][0] / own)) for kind in NOISE_KINDS}
        likelier = min(misses, key=lambda kind: misses[kind])
        if misses[self.noise_kind] - misses[likelier] > np.log(_WRONG_KIND) > misses[likelier]:
            raise InputError(
                f'{table.name} is given as noise_kind = "{self.noise_kind}", but at {table.band[0]:g} Hz it is near '
                f'{self.name}\'s own noise only as "{likelier}"'
            )


@dataclass(frozen=True, kw_only=True)
class LISA(Mission):
    """LISA, 20° behind the Earth, with the noise of SciRDv1. See ``Mission`` for the arguments."""

    name: str = "LISA"
    lead: float = -_EARTH_AT_ZERO
    arm_length: float = 2.5e9
    metrology_noise: float = 15e-12
    acceleration_noise: float = 3e-15


@dataclass(frozen=True, kw_only=True)
class Taiji(LISA):
    """Taiji: LISA's geometry 20° ahead of the Earth, with 3e9 m arms and 8 pm/√Hz. See ``Mission``."""

    name: str = "Taiji"
    lead: float = radians(20)
    arm_length: float = 3e9
    metrology_noise: float = 8e-12


@dataclass(frozen=True, kw_only=True)
class TianQin(Mission):
    """TianQin (Luo et al. 2016): 1e8 m from the Earth, facing RX J0806.3+1527, without pauses. See ``Mission``."""

    name: str = "TianQin"
    lead: float = 0.0
    arm_length: float = sqrt(3) * 1e8
    metrology_noise: float = 1e-12
    acceleration_noise: float = 1e-15
    highest_frequency: ClassVar = 1.0

    @property
    def orbit(self) -> EarthOrbit:
        return EarthOrbit(self.arm / sqrt(3), radians(120.5), radians(-4.7))

    def _spectral_shapes(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.ones_like(f), 1 + 1e-4 / f


MISSIONS = {mission.name: mission for mission in (LISA, Taiji, TianQin)}
