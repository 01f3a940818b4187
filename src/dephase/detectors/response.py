"""What every detector, on the ground or in space, offers to the likelihood."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

from dephase.arrays import Array, Complex, cos_sin

Vector = Sequence[Array]


class Response(Hashable, Protocol):
    """How a wave reaches a detector's channels. It holds no data, so one compiled kernel serves every study."""

    @property
    def moves(self) -> bool:
        """Whether the response depends on the time t_f at which the signal passes through each frequency."""

    @property
    def is_constant(self) -> bool:
        """Whether F₊, F× and the delay are real numbers that hold for the whole signal."""

    def geometry(self, source: Mapping[str, Array], orientation: Array) -> Any:
        """The arrays that a call needs, from longitude, latitude and psi in radians, and time after the epoch."""

    def __call__(
        self, geometry: Any, f: Array, time: Array, plus: Complex, cross: Complex
    ) -> tuple[list[Complex], list[Array]]:
        """Each channel's F₊ plus + F× cross, and its delay τ in seconds, which multiplies that by exp(-2πifτ).

        f is in Hz and ``time`` is t_f in seconds after the epoch. Each result has shape (..., n) or (..., 1).
        """


def wave_frame(longitude: Array, source: Mapping[str, Array]) -> dict[str, Any]:
    """The direction of travel k and the polarisation axes p and r, each as three components."""
    (cos_l, sin_l), (cos_b, sin_b) = cos_sin(longitude), cos_sin(source["latitude"])
    cos_p, sin_p = cos_sin(source["psi"])
    west, north = (sin_l, -cos_l, 0.0), (-sin_b * cos_l, -sin_b * sin_l, cos_b)
    return {
        "k": (-cos_b * cos_l, -cos_b * sin_l, -sin_b),
        "p": tuple(u * cos_p + w * sin_p for u, w in zip(west, north, strict=True)),
        "r": tuple(w * cos_p - u * sin_p for u, w in zip(west, north, strict=True)),
    }


def over_frequencies(frame: Mapping[str, Any]) -> dict[str, Any]:
    """The same frame with a last axis that broadcasts against frequencies."""
    return {name: tuple(part[..., None] for part in parts) for name, parts in frame.items()}


def dot(a: Vector, b: Vector) -> Array:
    """The scalar product of vectors held as three components."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def patterns(direction: Vector, frame: Mapping[str, Any]) -> tuple[Array, Array]:
    """n·e₊·n and n·e×·n along a direction n, for e₊ = p⊗p - r⊗r and e× = p⊗r + r⊗p."""
    p, r = dot(direction, frame["p"]), dot(direction, frame["r"])
    return p * p - r * r, 2 * p * r


def strain_along(direction: Vector, frame: Mapping[str, Any], plus: Complex, cross: Complex) -> Complex:
    """n·H·n, for H = plus e₊ + cross e×."""
    along_plus, along_cross = patterns(direction, frame)
    return plus * along_plus + cross * along_cross
