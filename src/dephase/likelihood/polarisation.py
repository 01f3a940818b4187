"""Draws of theta_jn and psi that follow the sky position.

Several channels measure the wave's polarisation far better than its direction, so the posterior of the four angles is
a thin, curved sheet. A channel records R g_R + L g_L, with circular amplitudes R = cos⁴(θ/2) e^(2iψ) and
L = sin⁴(θ/2) e^(-2iψ). On the sphere of L/R = tan(α/2) e^(-4iψ), a Hermitian form in (R, L) is linear. So at each sky
position the polarisations that fit to within some χ² fill a cap, which is known in closed form. The draws are
quantiles of Cauchy distributions about that cap: they still reach every polarisation, and their density is exact.
"""

from math import pi
from typing import NamedTuple

import numpy as np

_SIGMAS = 3.0  # the cap's radius
#: (scalar, height, real, imaginary): a Hermitian form in (R, L), as the coefficients of a linear function on the
#: sphere.
Form = np.ndarray


def form(right: np.ndarray, left: np.ndarray, mixed: np.ndarray) -> Form:
    """Σ |R h_R + L h_L|², from the sums of |h_R|², of |h_L|² and of h_R* h_L."""
    return np.array([(right + left) / 2, (right - left) / 2, mixed.real, mixed.imag])


class Cap(NamedTuple):
    """α and 4ψ of the centre, and the angular radius, all in radians."""

    polar: np.ndarray
    azimuth: np.ndarray
    radius: np.ndarray

    @classmethod
    def of(cls, power: Form, misfit: Form) -> Cap:
        """The polarisations whose χ² = misfit/power is near its least. ``misfit`` must nowhere be negative."""
        # The distance prior disfavours a polarisation to which the channels are nearly blind.
        misfit = misfit / power[0]
        misfit[0] += 1
        power = power / power[0]
        cross, own = _minkowski(misfit, power), _minkowski(misfit, misfit)
        least = own / (cross + np.sqrt(np.maximum(cross * cross - own * _minkowski(power, power), 0)))
        scalar, height, real, imag = (least + _SIGMAS**2) * power - misfit
        across = np.sqrt(real * real + imag * imag)
        cosine = np.clip(-scalar / (np.sqrt(across * across + height * height) + 1e-30), -1, 1 - 4 * _precision(across))
        return cls(np.arctan2(across, height), np.arctan2(imag, real), np.arccos(cosine))

    def inclination(self, unit: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        """x = sin²(θ/2) between two limits, from uniform numbers, and its derivative with respect to them."""
        ends = (np.sqrt(np.tan(np.clip(self.polar + sign * self.radius, 0, 3.141592) / 2)) for sign in (-1, 1))
        first, last = (np.clip((root / (1 + root) - low) / (high - low), 0, 1) for root in ends)
        centre, reach = (first + last) / 2, np.clip(last - first, 100 * _precision(unit), 0.999)
        # A cap outside the limits says only which end is the nearer.
        reach = np.where(first == last, 0.3, reach) if low > 0 or high < 1 else reach
        width = reach / (2 * _SIGMAS * (1 - reach * reach))
        start, end = np.arctan(-centre / width), np.arctan((1 - centre) / width)
        tangent = np.tan(start + unit * (end - start))
        value = low + (high - low) * np.clip(centre + width * tangent, 0, 1)
        return value, (high - low) * width * (1 + tangent * tangent) * (end - start)

    def concentration(self, x: np.ndarray | float) -> np.ndarray:
        """κ of the von Mises distribution that 4ψ nearly follows, at x = sin²(θ/2)."""
        right, left = (1 - x) * (1 - x), x * x
        sine = right * left / (right * right + left * left)
        return (_SIGMAS / np.tan(self.radius * 0.499999)) ** 2 / 2 * np.sin(self.polar) * sine

    def polarisation(self, unit: np.ndarray, concentration: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ψ on a range of π/2, from uniform numbers, and the density of a uniform ψ in those numbers.

        4ψ follows a wrapped Cauchy distribution as wide as a von Mises one of this concentration.
        """
        squeeze, tangent = 1 / np.sqrt(1 + 4 * np.abs(concentration)), np.tan(pi * 0.999999 * (unit - 0.5))
        slope = squeeze * (1 + tangent * tangent) / (1 + (squeeze * tangent) ** 2)
        return self.azimuth / 4 + np.arctan(squeeze * tangent) / 2, slope


def _minkowski(a: Form, b: Form) -> np.ndarray:
    """The product under which a form's square is its determinant."""
    return a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3]


def _precision(values: np.ndarray) -> float:
    return float(np.finfo(values.dtype).eps)
