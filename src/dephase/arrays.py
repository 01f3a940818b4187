"""Lets each formula be written once and run by NumPy (no compilation) or by JAX (compiled, differentiable).

XLA evaluates float64 sines and arctangents one element at a time on a CPU. The polynomial versions here vectorise.
"""

from collections.abc import Sequence
from math import factorial
from types import ModuleType
from typing import Any

import numpy as np

#: A NumPy array, a JAX array or a number.
Array = Any


def enable_float64() -> None:
    """Import JAX and put it in double precision, without which a phase of 1e4 radians is noise."""
    import jax

    jax.config.update("jax_enable_x64", True)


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
    return sign * polynomial(x * x, _COSINE), sign * x * polynomial(x * x, _SINE)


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
    def lagging(cls, angle: Array) -> "Complex":
        """exp(-i angle)."""
        cos, sin = cos_sin(angle)
        return cls(cos, -sin)

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Complex | Array") -> "Complex":
        if isinstance(other, Complex):
            real = self.real * other.real - self.imag * other.imag
            return Complex(real, self.real * other.imag + self.imag * other.real)
        return Complex(self.real * other, self.imag * other)

    def joined(self) -> Array:
        """The ordinary complex array."""
        return self.real + 1j * self.imag
