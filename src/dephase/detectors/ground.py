"""Interferometers on the Earth, in the long-wavelength limit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from dephase.arrays import Array, Complex, cos_sin
from dephase.cosmology import SPEED_OF_LIGHT
from dephase.detectors.noise import NoiseCurve, design_curve
from dephase.detectors.response import dot, over_frequencies, strain_along, wave_frame
from dephase.errors import InputError
from dephase.parameters import GEOCENTRE
from dephase.spelling import suggestion

EARTH_ROTATION = 7.292115855e-5  # rad/s, against the equinox

# Latitude, longitude, elevation in m, then each arm's azimuth east of north and its altitude. Angles are radians.
# The surveyed values that LALSuite lists; ET is its triangle at the Virgo site, and CE stands at Hanford.
_SITES = {
    "H1": (0.81079526383, -2.08405676917, 142.554, 5.654877186, -6.195e-4, 4.084080696, 1.25e-5),
    "L1": (0.53342313506, -1.58430937078, -6.574, 4.403177738, -3.121e-4, 2.832381487, -6.107e-4),
    "V1": (0.76151183984, 0.18333805213, 51.884, 0.339162856, 0.0, 5.051551819, 0.0),
    "K1": (0.6355068497, 2.396441015, 414.181, 1.054113030, 3.1414e-3, -0.516679823, -3.627e-3),
    "ET1": (0.76151183984, 0.18333805213, 51.884, 0.339162856, 0.0, 5.575150490, 0.0),
    "ET2": (0.7629930799, 0.1840585887, 59.735, 4.528450966, -7.83622e-4, 3.481253147, -1.570245e-3),
    "ET3": (0.76270463257, 0.1819299673, 59.727, 2.432585716, -1.568521e-3, 1.385387659, -7.81898e-4),
}
_SITES["CE"] = _SITES["H1"]
DETECTORS = ("H1", "L1", "V1", "K1", "ET", "CE")
_LOWEST_FREQUENCY = {"ET": 5.0, "CE": 5.0}


@cache
def layout(channel: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertex in light-seconds on the WGS-84 ellipsoid and the two arms' directions, in Earth-fixed axes."""
    latitude, longitude, elevation, *arms = _SITES[channel]
    up = np.array([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    squashed = np.array([1, 1, (6356752.314 / 6378137) ** 2]) * up
    vertex = (6378137 * squashed / np.sqrt(squashed @ up) + elevation * up) / SPEED_OF_LIGHT
    x, y = (
        np.cos(altitude) * (np.cos(azimuth) * np.cross(up, east) + np.sin(azimuth) * east) + np.sin(altitude) * up
        for azimuth, altitude in (arms[:2], arms[2:])
    )
    return vertex, x, y


@cache
def sidereal_angle(gps_time: float) -> float:
    """Greenwich mean sidereal time in radians, taking UT1 as UTC."""
    from erfa import ufunc

    *utc, _ = ufunc.taiutc(2444244.5, (gps_time + 19) / 86400)
    *ut1, _ = ufunc.utcut1(*utc, 0.0)
    return float(ufunc.gmst82(*ut1))


@dataclass(frozen=True)
class GroundResponse:
    """g = ½ (x·H·x - y·H·y) and τ = k·vertex, at the merger or, if ``moves``, at each t_f."""

    channels: tuple[str, ...]
    moves: bool

    def at(self, frame: Mapping[str, Any]) -> tuple[list[Complex], list[Array]]:
        """Gains and delays for a wave frame in Earth-fixed axes."""
        sites = [layout(channel) for channel in self.channels]
        gains = [(strain_along(list(x), frame) - strain_along(list(y), frame)) * 0.5 for _, x, y in sites]
        return gains, [dot(list(vertex), frame["k"]) for vertex, _, _ in sites]

    def geometry(self, source: Mapping[str, Array], orientation: Array) -> Any:
        """The wave frame at the epoch if the Earth turns; otherwise the gains and delays at the merger."""
        longitude = source["longitude"] - orientation
        if self.moves:
            return wave_frame(longitude, source)
        gains, delays = self.at(wave_frame(longitude - EARTH_ROTATION * source["time"], source))
        return {"real": [gain.real for gain in gains], "imag": [gain.imag for gain in gains], "delay": delays}

    def __call__(self, geometry: Any, f: Array, time: Array) -> tuple[list[Complex], list[Array]]:
        frame = over_frequencies(geometry)
        if not self.moves:
            return [Complex(*gain) for gain in zip(frame["real"], frame["imag"], strict=True)], list(frame["delay"])
        cos, sin = cos_sin(EARTH_ROTATION * time)
        turned = {name: (x * cos + y * sin, y * cos - x * sin, z) for name in "kpr" for x, y, z in [frame[name]]}
        return self.at(frame | turned)


@dataclass(frozen=True, eq=False)
class Network:
    """Ground detectors and their noise. Made by ``network``."""

    curves: Mapping[str, NoiseCurve]
    #: Whether the Earth turns during the signal. It is switched on wherever that changes ln L by 0.02 or more.
    rotating: bool = False
    frame: ClassVar = GEOCENTRE

    @property
    def channels(self) -> tuple[str, ...]:
        """One for each detector, and three for ET."""
        return tuple(channel for name in self.curves for channel in _channels(name))

    @property
    def response(self) -> GroundResponse:
        """How a wave reaches the channels."""
        return GroundResponse(self.channels, self.rotating)

    def orientation(self, epoch: float) -> float:
        """The sidereal angle of Greenwich."""
        return sidereal_angle(epoch)

    def psd(self, f: np.ndarray) -> np.ndarray:
        """One-sided noise in 1/Hz, shape (channels, n)."""
        return np.array([curve.psd(f) for name, curve in self.curves.items() for _ in _channels(name)])

    def lowest_frequency(self, chirp_mass: float) -> float:
        """20 Hz, or 5 Hz for ET and CE, unless a noise curve starts higher."""
        return max(max(_LOWEST_FREQUENCY.get(name, 20.0), curve.band[0]) for name, curve in self.curves.items())

    def highest_frequency(self) -> float:
        """2048 Hz, unless a noise curve ends lower."""
        return min(2048.0, *(curve.band[1] for curve in self.curves.values()))

    def describe(self) -> dict[str, Any]:
        """Each detector's noise curve."""
        return {name: curve.describe() for name, curve in self.curves.items()}


def _channels(detector: str) -> tuple[str, ...]:
    return ("ET1", "ET2", "ET3") if detector == "ET" else (detector,)


def network(*names: str, sensitivity: str | NoiseCurve | Mapping[str, str | NoiseCurve] = "O4") -> Network:
    """Detectors by name, with a built-in sensitivity or a NoiseCurve for all of them, or one for each."""
    if not names or len(set(names)) < len(names):
        raise InputError(f"a network needs one or more different detectors out of {', '.join(DETECTORS)}")
    curves = {}
    for name in names:
        if name not in DETECTORS:
            raise InputError(f"unknown detector {name!r}; {suggestion(name, list(DETECTORS))}")
        if isinstance(sensitivity, Mapping) and name not in sensitivity:
            raise InputError(f"no sensitivity is given for {name}")
        curve = sensitivity[name] if isinstance(sensitivity, Mapping) else sensitivity
        curves[name] = design_curve(curve, name) if isinstance(curve, str) else curve
    return Network(curves)
