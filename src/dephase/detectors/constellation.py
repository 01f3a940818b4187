"""The response of a triangle of spacecraft in TDI A, E and T (Marsat, Baker and Dal Canton, arXiv:2003.00357).

Signal and noise of time-delay interferometry share factors that vanish together. With z = exp(-2πifL), those of the
first generation are (1 - z²) in all channels and a further (1 - z) in T, and the second generation adds (1 - z⁴). The
*reduced* channels here have them divided out, which changes no likelihood and leaves no 0/0.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import pi, sqrt
from typing import Any, ClassVar

import numpy as np

from dephase.arrays import Array, Complex, cos_sin
from dephase.detectors.orbits import ORBIT_RADIUS, YEAR, Cartwheel, EarthOrbit, to_ecliptic
from dephase.detectors.response import dot, over_frequencies, strain_along, wave_frame

_AVERAGED_DIRECTIONS = 600
#: The values of 2πfL at which the mean response is computed. Above 1 it oscillates, so they are evenly spaced there.
_AVERAGED_PHASES = np.concatenate([np.geomspace(1e-3, 1, 32, endpoint=False), np.arange(1, 64, 0.2)])


@dataclass(frozen=True)
class ConstellationResponse:
    """An equilateral triangle with arms of ``arm`` seconds, frozen at t_f for each frequency.

    A source has ecliptic angles and its time at the barycentre or, if the response is ``geocentric``, ra, dec, the psi
    of ground detectors and its time at the Earth's centre. The ``orientation`` is three numbers: at the epoch, the
    ecliptic longitudes in radians of the triangle's centre and of the Earth, and the seconds that its orbit has run.

    The A and E of a triangle that spins in its plane are turned back by twice its spin. Their noises are equal and
    independent, so that changes no likelihood, and it leaves signals that vary slowly with frequency.
    """

    arm: float
    orbit: Cartwheel | EarthOrbit
    geocentric: bool = False
    moves: ClassVar = True
    is_constant: ClassVar = False

    def geometry(self, source: Mapping[str, Array], orientation: Array) -> Any:
        """The wave frame in ecliptic axes, the orbit at the epoch, and the delay from the barycentre to the origin."""
        frame, (longitude, earth, clock) = wave_frame(source["longitude"], source), orientation
        origin = np.zeros(())
        if self.geocentric:
            frame = {name: to_ecliptic(vector) for name, vector in frame.items()}
            origin = _delay(frame, cos_sin(earth + 2 * pi / YEAR * source["time"]))
        return frame | {"orbit": (np.asarray(longitude), np.asarray(clock), origin)}

    def __call__(
        self, geometry: Any, f: Array, time: Array, plus: Complex, cross: Complex
    ) -> tuple[list[Complex], list[Array]]:
        frame = over_frequencies(geometry)
        longitude, clock, origin = frame["orbit"]
        time = time - origin if self.geocentric else time
        centre = cos_sin(longitude + 2 * pi / YEAR * time)
        craft, spin = self.orbit.triangle(centre, clock + time)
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
        A, E = michelson_pair(X, Y, Z)
        if spin is not None:
            cos, sin = spin[0] * spin[0] - spin[1] * spin[1], 2 * spin[0] * spin[1]
            A, E = A * cos + E * sin, E * cos - A * sin
        return [A, E, sagnac * sqrt(1 / 3)], [_delay(frame, centre) - origin] * 3


def _delay(frame: Mapping[str, Any], longitude: tuple[Array, Array]) -> Array:
    """The seconds by which a wave reaches a place on the Earth's orbit after the barycentre."""
    return ORBIT_RADIUS * (longitude[0] * frame["k"][0] + longitude[1] * frame["k"][1])


def michelson_pair(X: Any, Y: Any, Z: Any) -> tuple[Any, Any]:
    """A and E, the two combinations of X, Y and Z that act as Michelson interferometers with independent noise."""
    return (Z - X) * sqrt(1 / 2), (X + Z - Y * 2) * sqrt(1 / 6)


def tdi_factors(x: np.ndarray, generation: int) -> np.ndarray:
    """What multiplies the reduced channels to give A, E and T of a ``generation``, at x = 2πfL; shape (3, n)."""
    z = np.exp(-1j * x)
    return (1 - z**2) * (1 - z**4) ** (generation - 1) * np.array([z**0, z**0, 1 - z])


def mean_response(x: np.ndarray) -> np.ndarray:
    """|F₊|² of the reduced A and E together, averaged over sky and polarisation, at x = 2πfL. It starts as 1.8 x²."""
    ratio = np.exp(np.interp(np.log(x), np.log(_AVERAGED_PHASES), _ln_mean_response()))
    return ratio * np.minimum(x, _AVERAGED_PHASES[-1]) ** 2


@cache
def _ln_mean_response() -> np.ndarray:
    """ln of ``mean_response`` over x² at each of the averaged phases, from directions on a Fibonacci lattice."""
    response, turns = ConstellationResponse(1 / (2 * pi), Cartwheel()), np.arange(_AVERAGED_DIRECTIONS) + 0.5
    sky = {"longitude": turns * pi * (3 - 5**0.5), "latitude": np.arcsin(2 * turns / len(turns) - 1)}
    geometry = response.geometry(sky | {"psi": np.array([[0.0], [pi / 4]])}, np.zeros(3))
    channels, _ = response(geometry, _AVERAGED_PHASES, np.zeros(1), Complex(1.0, 0.0), Complex(0.0, 0.0))
    power = sum(np.abs(channel.joined()) ** 2 for channel in channels[:2])
    return np.log(np.mean(power, axis=(0, 1)) / _AVERAGED_PHASES**2)
