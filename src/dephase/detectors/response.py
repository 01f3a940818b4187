"""What every detector, on the ground or in space, offers to the likelihood."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from dephase.arrays import Array, Complex, cos_sin
from dephase.parameters import Frame

Vector = Sequence[Array]


class Response(Hashable, Protocol):
    """How a wave reaches the channels. It holds no data, so one compiled kernel serves every study."""

    @property
    def moves(self) -> bool:
        """Whether the response depends on the time t_f at which the signal passes through each frequency."""

    def geometry(self, source: Mapping[str, Array], orientation: Array) -> Any:
        """The arrays that a call needs, from longitude, latitude, psi, theta_jn and time after the epoch."""

    def __call__(self, geometry: Any, f: Array, time: Array) -> tuple[list[Complex], list[Array]]:
        """Each channel's gain g and delay τ in seconds: it records g A exp(-i(Ψ + 2πfτ)). Shapes (..., n or 1)."""


class Instrument(Protocol):
    """Channels with independent noise."""

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names."""

    @property
    def frame(self) -> Frame:
        """The names of the sky position and time."""

    @property
    def response(self) -> Response:
        """How a wave reaches the channels."""

    def orientation(self, epoch: float) -> float:
        """How far the instrument has turned about the frame's pole at the epoch, in radians."""

    def psd(self, f: np.ndarray) -> np.ndarray:
        """One-sided noise, shape (channels, n)."""

    def lowest_frequency(self, chirp_mass: float) -> float:
        """Where the band starts by default, in Hz, for a chirp mass in seconds."""

    def highest_frequency(self) -> float:
        """Where it ends at the latest by default, in Hz."""

    def describe(self) -> dict[str, Any]:
        """What a saved result records."""


def wave_frame(longitude: Array, source: Mapping[str, Array]) -> dict[str, Any]:
    """The direction of travel k, the polarisation axes p and r, and the weights of h₊ and i h×."""
    (cos_l, sin_l), (cos_b, sin_b) = cos_sin(longitude), cos_sin(source["latitude"])
    (cos_p, sin_p), cosine = cos_sin(source["psi"]), cos_sin(source["theta_jn"])[0]
    west, north = (sin_l, -cos_l, 0.0), (-sin_b * cos_l, -sin_b * sin_l, cos_b)
    return {
        "k": (-cos_b * cos_l, -cos_b * sin_l, -sin_b),
        "p": tuple(u * cos_p + w * sin_p for u, w in zip(west, north, strict=True)),
        "r": tuple(w * cos_p - u * sin_p for u, w in zip(west, north, strict=True)),
        "weights": ((1 + cosine * cosine) / 2, cosine),
    }


def over_frequencies(frame: Mapping[str, Any]) -> dict[str, Any]:
    """The same frame with a last axis that broadcasts against frequencies."""
    return {name: tuple(part[..., None] for part in parts) for name, parts in frame.items()}


def dot(a: Vector, b: Vector) -> Array:
    """The scalar product of vectors held as three components."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def strain_along(direction: Vector, frame: Mapping[str, Any]) -> Complex:
    """n·H·n per unit face-on amplitude, for H = h₊ (p⊗p - r⊗r) + h× (p⊗r + r⊗p)."""
    p, r = dot(direction, frame["p"]), dot(direction, frame["r"])
    plus, cross = frame["weights"]
    return Complex(plus * (p * p - r * r), -2 * cross * p * r)
