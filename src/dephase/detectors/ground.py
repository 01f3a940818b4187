"""Interferometers on the Earth: their response, noise and band."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, pi
from typing import Any, ClassVar

import numpy as np

from dephase.arrays import Array, Complex, cos_sin
from dephase.detectors.calibration import Calibration
from dephase.detectors.network import Instrument, Network
from dephase.detectors.noise import NoiseCurve, check_band, design_curve
from dephase.detectors.response import Vector, dot, over_frequencies, patterns, strain_along, wave_frame
from dephase.detectors.sites import BUILT_IN, EARTH_ROTATION, Interferometer, Site, sidereal_angle
from dephase.errors import InputError
from dephase.parameters import Frame
from dephase.spelling import suggestion

DETECTORS = tuple(BUILT_IN)
_LOWEST_FREQUENCY, _LOWEST_OF_THIRD_GENERATION, _HIGHEST_FREQUENCY = 20.0, 5.0, 2048.0  # Hz


@dataclass(frozen=True)
class GroundResponse:
    """½ (x·H·x - y·H·y) for arms x and y, delayed by k·vertex.

    The Earth stands as it does at the merger or, if the response ``moves``, at each t_f. With ``finite_arms``, each
    arm's strain is averaged along the light's round trip (Rakhmanov, Romano and Whelan 2008).
    """

    interferometers: tuple[Interferometer, ...]
    moves: bool = False
    finite_arms: bool = False

    @property
    def is_constant(self) -> bool:
        return not (self.moves or self.finite_arms)

    def geometry(self, source: Mapping[str, Array], orientation: Array) -> Any:
        turned = orientation if self.moves else orientation + EARTH_ROTATION * source["time"]
        return wave_frame(source["longitude"] - turned, source)

    def antenna_patterns(self, frame: Mapping[str, Any]) -> list[tuple[Array, Array, Array]]:
        """Each channel's F₊ and F× in the long-wavelength limit, and its delay, for a frame in Earth-fixed axes."""
        arms = [(patterns(each.x_arm, frame), patterns(each.y_arm, frame)) for each in self.interferometers]
        delays = [dot(each.vertex, frame["k"]) for each in self.interferometers]
        return [((x[0] - y[0]) / 2, (x[1] - y[1]) / 2, delay) for (x, y), delay in zip(arms, delays, strict=True)]

    def __call__(
        self, geometry: Any, f: Array, time: Array, plus: Complex, cross: Complex
    ) -> tuple[list[Complex], list[Array]]:
        frame = over_frequencies(geometry)
        if self.moves:
            cos, sin = cos_sin(EARTH_ROTATION * time)
            frame = {name: (x * cos + y * sin, y * cos - x * sin, z) for name, (x, y, z) in frame.items()}
        channels = self.antenna_patterns(frame)
        delays = [delay for _, _, delay in channels]
        if not self.finite_arms:
            return [plus * f_plus + cross * f_cross for f_plus, f_cross, _ in channels], delays

        def arm(direction: Vector, length: Any) -> Complex:
            return strain_along(direction, frame, plus, cross) * _round_trip(
                pi * f * length, dot(direction, frame["k"])
            )

        return [(arm(i.x_arm, i.length) - arm(i.y_arm, i.length)) * 0.5 for i in self.interferometers], delays


def _round_trip(x: Array, cosine: Array) -> Complex:
    """The mean of a wave exp(2πif(t - k·r)) along light that returns to the vertex at t = 0, with x = πfL and k·n."""

    def sinc(y: Array) -> Array:
        return cos_sin(y + 1e-30)[1] / (y + 1e-30)

    outward = Complex.lagging(x * (3 + cosine)) * sinc(x * (1 - cosine))
    return (outward + Complex.lagging(x * (1 + cosine)) * sinc(x * (1 + cosine))) * 0.5


@dataclass(frozen=True, eq=False)
class GroundDetector(Instrument):
    """One interferometer, or the three of a triangle, with its noise. See ``Detector`` for each method."""

    name: str
    interferometers: tuple[Interferometer, ...]
    curve: NoiseCurve
    minimum_frequency: float | None = None
    maximum_frequency: float | None = None
    calibration: Calibration | None = None
    in_space: ClassVar = False

    @property
    def channels(self) -> tuple[str, ...]:
        count = len(self.interferometers)
        return (self.name,) if count == 1 else tuple(f"{self.name}{number + 1}" for number in range(count))

    def beside(self, frame: Frame) -> GroundDetector:
        return self

    def response(self, frame: Frame) -> GroundResponse:
        return GroundResponse(self.interferometers)

    def orientation(self, frame: Frame, epoch: float) -> np.ndarray:
        return np.asarray(sidereal_angle(epoch))

    def psd(self, f: np.ndarray) -> np.ndarray:
        return np.tile(self.curve.psd(f), (len(self.interferometers), 1))

    def band(self, low: float | None, high: float | None, last: float) -> tuple[float, float]:
        low, high = self.minimum_frequency or low, self.maximum_frequency or high
        check_band(self.name, self.curve, low, high)
        third_generation = any(text.upper().startswith(("ET", "CE")) for text in (self.name, self.curve.name))
        usual = _LOWEST_OF_THIRD_GENERATION if third_generation else _LOWEST_FREQUENCY
        return low or max(usual, self.curve.band[0]), high or min(_HIGHEST_FREQUENCY, self.curve.band[1], last)

    def observed_band(self, chirp_mass: float, m: int) -> tuple[float, float]:
        return 0.0, inf

    def describe(self) -> dict[str, Any]:
        calibration = {"calibration": self.calibration.describe()} if self.calibration else {}
        return self.curve.describe() | calibration


def detector(
    name: str,
    sensitivity: str | NoiseCurve = "O4",
    *,
    site: Site | None = None,
    minimum_frequency: float | None = None,
    maximum_frequency: float | None = None,
) -> GroundDetector:
    """One detector on the ground: a built-in one by its ``name``, or one under any name at a ``site`` of your own.

    ``sensitivity`` is a built-in curve, an era or a NoiseCurve. The frequencies, in Hz, are this detector's own band.
    """
    if site is None and name not in BUILT_IN:
        raise InputError(f"unknown detector {name!r}; {suggestion(name, DETECTORS)}")
    curve = design_curve(sensitivity, name) if isinstance(sensitivity, str) else sensitivity
    interferometers = BUILT_IN[name] if site is None else site.interferometers
    return GroundDetector(name, interferometers, curve, minimum_frequency, maximum_frequency)


def network(*names: str, sensitivity: str | NoiseCurve | Mapping[str, str | NoiseCurve] = "O4") -> Network:
    """Built-in detectors by their ``names``, such as ``network("H1", "L1")``.

    ``sensitivity`` is a built-in curve, an era or a NoiseCurve for all of them, or a mapping with one for each.
    """
    if not names or len(set(names)) < len(names):
        raise InputError(f"a network needs one or more different detectors out of {', '.join(DETECTORS)}")
    each = sensitivity if isinstance(sensitivity, Mapping) else dict.fromkeys(names, sensitivity)
    if missing := [name for name in names if name not in each]:
        raise InputError(f"no sensitivity is given for {missing[0]}")
    return Network(tuple(detector(name, each[name]) for name in names))
