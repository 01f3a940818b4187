"""Where the Earth and the spacecraft of a mission are, in ecliptic axes about the Solar System's barycentre.

Every orbit about the Sun is a circle of one astronomical unit. Lengths are in light-seconds.
"""

from dataclasses import dataclass
from math import cos, pi, radians, sin, sqrt
from typing import NamedTuple

from dephase.arrays import Array, cos_sin
from dephase.cosmology import SPEED_OF_LIGHT
from dephase.detectors.response import Vector

YEAR = 31558149.7635456  # s, sidereal
ORBIT_RADIUS = 149597870700 / SPEED_OF_LIGHT
OBLIQUITY = radians(23.4392911)  # at J2000
_J2000 = 630763148.816  # GPS seconds
_EARTH_AT_J2000 = radians(100.46457)  # its mean longitude
_EARTH_MASS = 3.986004418e14 / SPEED_OF_LIGHT**3  # s
#: The cosine and sine of each spacecraft's place around the triangle.
_CORNERS = ((1.0, 0.0), (-0.5, sqrt(0.75)), (-0.5, -sqrt(0.75)))


def earth_longitude(gps_time: float) -> float:
    """The Earth's mean ecliptic longitude in radians. Its eccentric orbit takes it up to 0.034 from there."""
    return (_EARTH_AT_J2000 + 2 * pi * (gps_time - _J2000) / YEAR) % (2 * pi)


class Triangle(NamedTuple):
    """Three spacecraft at some times. Every array has the shape of those times."""

    corners: list[Vector]  # each spacecraft's offset from the centre, in arm lengths
    #: The cosine and sine of the angle by which it has spun in a fixed plane, or None if its plane moves.
    spin: tuple[Array, Array] | None


@dataclass(frozen=True)
class Cartwheel:
    """A rigid triangle that leans 60° from the ecliptic and rolls once a year (Cornish and Rubbo, gr-qc/0209011)."""

    def triangle(self, longitude: tuple[Array, Array], time: Array) -> Triangle:
        """To first order in the eccentricity, given the cosine and sine of the centre's ecliptic ``longitude``."""
        c, s = longitude
        corners: list[Vector] = [
            (
                (s * c * sin_b - (1 + s * s) * cos_b) / sqrt(12),
                (s * c * cos_b - (1 + c * c) * sin_b) / sqrt(12),
                -(c * cos_b + s * sin_b) / 2,
            )
            for cos_b, sin_b in _CORNERS
        ]
        return Triangle(corners, None)


@dataclass(frozen=True)
class EarthOrbit:
    """Three spacecraft on one circle about the Earth, whose normal points at a fixed place in the sky."""

    radius: float  # s
    longitude: float  # of the normal, radians
    latitude: float

    def triangle(self, longitude: tuple[Array, Array], time: Array) -> Triangle:
        """At a ``time`` in seconds. The first spacecraft crosses the ecliptic northwards at time 0."""
        west = (sin(self.longitude), -cos(self.longitude), 0.0)
        north = (sin(self.latitude) * west[1], -sin(self.latitude) * west[0], cos(self.latitude))
        c, s = cos_sin(sqrt(_EARTH_MASS / self.radius**3) * time)
        places = [(c * cos_b - s * sin_b, s * cos_b + c * sin_b) for cos_b, sin_b in _CORNERS]
        corners: list[Vector] = [
            tuple((u * x + w * y) / sqrt(3) for u, w in zip(west, north, strict=True)) for x, y in places
        ]
        return Triangle(corners, (c, s))


def to_ecliptic(vector: Vector) -> Vector:
    """A vector in equatorial axes, in ecliptic ones. Both have the March equinox as their first axis."""
    x, y, z = vector
    return x, y * cos(OBLIQUITY) + z * sin(OBLIQUITY), z * cos(OBLIQUITY) - y * sin(OBLIQUITY)
