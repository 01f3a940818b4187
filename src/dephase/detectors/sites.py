"""Where interferometers stand on the Earth, and how the Earth turns."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import isfinite, pi, radians

import numpy as np

from dephase.cosmology import SPEED_OF_LIGHT
from dephase.errors import InputError

EARTH_ROTATION = 7.292115855e-5  # rad/s, against the equinox
#: The longest light travel time from the centre of the Earth to a detector, in seconds.
EARTH_RADIUS = 0.0213
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Interferometer:
    """A vertex in light-seconds and the unit vectors of two arms, in Earth-fixed axes."""

    vertex: Triple
    x_arm: Triple
    y_arm: Triple
    #: The arms' length in light-seconds, or None for the long-wavelength limit at every frequency.
    length: float | None = None

    @classmethod
    def surveyed(cls, latitude: float, longitude: float, elevation: float, *arms: float) -> Interferometer:
        """On the WGS-84 ellipsoid. ``arms`` are each arm's azimuth east of north and its altitude; all in radians."""
        up = np.array([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
        east = np.array([-np.sin(longitude), np.cos(longitude), 0])
        squashed = np.array([1, 1, (6356752.314 / 6378137) ** 2]) * up
        vertex = (6378137 * squashed / np.sqrt(squashed @ up) + elevation * up) / SPEED_OF_LIGHT
        x, y = (
            np.cos(altitude) * (np.cos(azimuth) * np.cross(up, east) + np.sin(azimuth) * east) + np.sin(altitude) * up
            for azimuth, altitude in (arms[:2], arms[2:])
        )
        return cls(tuple(vertex.tolist()), tuple(x.tolist()), tuple(y.tolist()))


@dataclass(frozen=True)
class Site:
    """A detector of one's own, with the keys of bilby's .interferometer files.

    ``latitude`` and ``longitude`` are in degrees north and east, and the arms' azimuths in degrees north of east.
    ``elevation`` is in metres and the tilts in radians. ``length``, in kilometres, turns on the finite-arm response.
    The ``shape`` is "L", or "triangle" for three interferometers, of which the first has these arms, 60° apart.
    """

    latitude: float
    longitude: float
    xarm_azimuth: float
    yarm_azimuth: float
    elevation: float = 0.0
    xarm_tilt: float = 0.0
    yarm_tilt: float = 0.0
    length: float | None = None
    shape: str = "L"

    def __post_init__(self) -> None:
        if not all(isfinite(value) for value in vars(self).values() if isinstance(value, int | float)):
            raise InputError(f"a site needs finite numbers: {self}")
        if abs(self.latitude) > 90:
            raise InputError(f"a site's latitude lies between -90 and 90 degrees, but is {self.latitude:g}")
        if self.length is not None and not 0 < self.length <= 1000:
            raise InputError(f"a site's length lies between 0 and 1000 km, but is {self.length:g}")
        opening = abs((self.yarm_azimuth - self.xarm_azimuth + 180) % 360 - 180)
        if not 10 <= opening <= 170:
            raise InputError(
                f"a site's arms are {opening:g}° apart, so it sees almost nothing; azimuths are in degrees"
            )
        if self.shape not in ("L", "triangle") or (self.shape == "triangle" and abs(opening - 60) > 0.1):
            raise InputError('the shape of a site is "L", or "triangle" with arms that are 60° apart')

    @cached_property
    def interferometers(self) -> tuple[Interferometer, ...]:
        """One, or the three of a triangle."""
        arms = (
            pi / 2 - radians(self.xarm_azimuth),
            self.xarm_tilt,
            pi / 2 - radians(self.yarm_azimuth),
            self.yarm_tilt,
        )
        first = Interferometer.surveyed(radians(self.latitude), radians(self.longitude), self.elevation, *arms)
        length = self.length and self.length * 1e3 / SPEED_OF_LIGHT
        vertex, x, y = (np.array(vector) for vector in (first.vertex, first.x_arm, first.y_arm))
        third = (y - x) / np.linalg.norm(y - x)
        corners = [(vertex, x, y), (vertex + (length or 0) * x, third, -x), (vertex + (length or 0) * y, -y, -third)]
        return tuple(
            Interferometer(tuple(vertex.tolist()), tuple(x.tolist()), tuple(y.tolist()), length)
            for vertex, x, y in corners[: 3 if self.shape == "triangle" else 1]
        )


# Latitude, longitude, elevation in m, then each arm's azimuth east of north and its altitude. Angles are radians.
# The surveyed values that LALSuite lists. ET is its triangle at the Virgo site.
_SURVEYED = {
    "H1": [(0.81079526383, -2.08405676917, 142.554, 5.654877186, -6.195e-4, 4.084080696, 1.25e-5)],
    "L1": [(0.53342313506, -1.58430937078, -6.574, 4.403177738, -3.121e-4, 2.832381487, -6.107e-4)],
    "V1": [(0.76151183984, 0.18333805213, 51.884, 0.339162856, 0.0, 5.051551819, 0.0)],
    "K1": [(0.6355068497, 2.396441015, 414.181, 1.054113030, 3.1414e-3, -0.516679823, -3.627e-3)],
    "ET": [
        (0.76151183984, 0.18333805213, 51.884, 0.339162856, 0.0, 5.575150490, 0.0),
        (0.7629930799, 0.1840585887, 59.735, 4.528450966, -7.83622e-4, 3.481253147, -1.570245e-3),
        (0.76270463257, 0.1819299673, 59.727, 2.432585716, -1.568521e-3, 1.385387659, -7.81898e-4),
    ],
}
# LIGO-India is at Aundha (LIGO-T2000158, as bilby lists it). No site has been chosen for the others. Theirs are those
# of gwfast (Iacovelli et al. 2022): ET's Ls in Sardinia and the Meuse-Rhine region, and CE in Idaho and New Mexico.
_PLANNED = {
    "A1": Site(19.61330603, 77.03086103, 117.6157, 207.6165, elevation=440.0),
    "ETS": Site(40 + 31 / 60, 9 + 25 / 60, 0.0, 90.0, length=15.0),
    "ETMR": Site(50 + 43 / 60 + 23 / 3600, 5 + 55 / 60 + 14 / 3600, 45.0, 135.0, length=15.0),
    "CE40": Site(43.827, -112.825, 270.0, 0.0, length=40.0),
    "CE20": Site(33.160, -106.480, 210.0, 300.0, length=20.0),
}
#: Each built-in detector's interferometers. CE stands at Hanford.
BUILT_IN = {name: tuple(Interferometer.surveyed(*row) for row in rows) for name, rows in _SURVEYED.items()}
BUILT_IN |= {"CE": BUILT_IN["H1"]} | {name: site.interferometers for name, site in _PLANNED.items()}


@cache
def sidereal_angle(gps_time: float) -> float:
    """Greenwich mean sidereal time in radians, taking UT1 as UTC."""
    from erfa import ufunc

    *utc, _ = ufunc.taiutc(2444244.5, (gps_time + 19) / 86400)
    *ut1, _ = ufunc.utcut1(*utc, 0.0)
    return float(ufunc.gmst82(*ut1))
