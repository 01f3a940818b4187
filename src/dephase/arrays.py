"""Lets each formula be written once and run by NumPy (no compilation) or by JAX (compiled, differentiable).

XLA evaluates float64 sines and arctangents one element at a time on a CPU. The polynomial versions here vectorise.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from math import factorial
from types import ModuleType
from typing import Any

import numpy as np

#: A NumPy array, a JAX array or a number.
Array = Any


def double_precision() -> AbstractContextManager[Any]:
    """A context in which JAX computes in double precision, without which a phase of 1e4 radians is noise.

    The setting is local to the context and the thread, so a user's own JAX program keeps its own.
    """
    import jax

    return jax.enable_x64(True)


def namespace(*arrays: Array) -> ModuleType:
    """jax.numpy if any argument is a JAX array, else numpy."""
    for array in arrays:
        if not isinstance(array, np.ndarray | np.generic) and hasattr(array, "__array_namespace__"):
            return array.__array_namespace__()
    return np


def polynomial(x: Array, coefficients: Sequence[Array]) -> Array:
    """Σ cₙ xⁿ by Horner's rule, lowest order first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def piecewise(x: Array, joins: Sequence[Array], regions: Sequence[Callable[[Array], Array]]) -> Array:
    """A function of increasing x, shape (n,), that is ``regions[k]`` between ``joins[k - 1]`` and ``joins[k]``.

    Each join has shape (...), one value for each member of a batch, and the result has shape (..., n). NumPy evaluates
    a region only where some member needs it. A compiled program has fixed shapes, so JAX evaluates each everywhere.
    """
    xp = namespace(x, *joins)
    if xp is not np:
        result = regions[-1](x)
        for join, region in zip(joins[::-1], regions[-2::-1], strict=True):
            result = xp.where(x < join[..., None], region(x), result)
        return result
    starts = [0, *(np.searchsorted(x, np.min(join.real)) for join in joins)]
    stops = [*(np.searchsorted(x, np.max(join.real)) for join in joins), len(x)]
    pieces = [region(x[start:stop]) for region, start, stop in zip(regions, starts, stops, strict=True)]
    shape = np.broadcast_shapes(*(np.shape(piece)[:-1] for piece in pieces), *map(np.shape, joins))
    result = np.empty((*shape, len(x)), np.result_type(*pieces))
    result[..., : stops[0]] = pieces[0]
    for join, piece, start, stop in zip(joins, pieces[1:], starts[1:], stops[1:], strict=True):
        np.copyto(result[..., start:stop], piece, where=x[start:stop] >= np.real(join)[..., None])
    return result


_SINE = [(-1) ** n / factorial(2 * n + 1) for n in range(9)]
_COSINE = [(-1) ** n / factorial(2 * n) for n in range(10)]
_ARCTANGENT = [(-1) ** n / (2 * n + 1) for n in range(16)]


def cos_sin(angle: Array) -> tuple[Array, Array]:
    """(cos, sin) of an angle in radians, good to 1e-13 plus the rounding of the angle itself."""
    xp = namespace(angle)
    if xp is np:
        return np.cos(angle), np.sin(angle)
    half_turns = xp.round(angle * (1 / np.pi))
    x = angle - np.pi * half_turns
    sign = 1 - 2 * (half_turns - 2 * xp.floor(0.5 * half_turns))
    # XLA keeps the result of a division, but computes a product anew for each of its users.
    return polynomial(x * x, _COSINE) / sign, x * polynomial(x * x, _SINE) / sign


def arctan(x: Array) -> Array:
    """The arctangent, good to 1e-13."""
    xp = namespace(x)
    if xp is np:
        return np.arctan(x)
    sign = xp.where(x < 0, -1.0, 1.0)
    size = sign * x
    large, middling = size > 1 + np.sqrt(2), size > np.sqrt(2) - 1
    top = xp.where(large, -1.0, xp.where(middling, size - 1, size))
    reduced = top / xp.where(large, size, xp.where(middling, size + 1, 1.0))
    offset = xp.where(large, np.pi / 2, xp.where(middling, np.pi / 4, 0.0))
    return sign * (offset + reduced * polynomial(reduced * reduced, _ARCTANGENT))


class Complex:
    """A complex array held as two real ones, which XLA vectorises where it does not vectorise complex numbers."""

    __array_ufunc__ = None

    def __init__(self, real: Array, imag: Array) -> None:
        self.real, self.imag = real, imag

    @classmethod
    def lagging(cls, angle: Array) -> Complex:
        """exp(-i angle)."""
        cos, sin = cos_sin(angle)
        return cls(cos, -sin)

    @classmethod
    def of(cls, values: Array) -> Complex:
        """The two parts of an ordinary complex array."""
        return cls(values.real, values.imag)

    def conjugate(self) -> Complex:
        """The complex conjugate."""
        return Complex(self.real, -self.imag)

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex | Array) -> Complex:
        if isinstance(other, Complex):
            real = self.real * other.real - self.imag * other.imag
            return Complex(real, self.real * other.imag + self.imag * other.real)
        return Complex(self.real * other, self.imag * other)

    def joined(self) -> Array:
        """The ordinary complex array."""
        return self.real + 1j * self.imag


def phasor(angle: np.ndarray) -> np.ndarray:
    """exp(-i angle) in single precision, good to 2e-7 for any angle in radians.

    NumPy vectorises sines in single precision only, which makes this ten times quicker than ``np.exp``. Whole turns
    are removed first, in double precision.
    """
    turns = np.asarray(angle * (-0.5 / np.pi))
    turns -= np.rint(turns)
    reduced = turns.astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(reduced.shape, np.complex64)
    result.real, result.imag = np.cos(reduced), np.sin(reduced)
    return result
