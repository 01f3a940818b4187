"""Coordinates for theta_jn and psi that follow the sky position.

Several channels measure the wave's polarisation far better than its direction, so the posterior of the four angles is
a thin, curved sheet. A channel's gain is R g_R + L g_L, with circular amplitudes R = cos⁴(θ/2) e^(2iψ) and
L = sin⁴(θ/2) e^(-2iψ). On the sphere of L/R = tan(α/2) e^(-4iψ), a Hermitian form in (R, L) is linear. So at each sky
position the polarisations that imitate the reference to within some χ² fill a cap, which is known in closed form.
The coordinates are quantiles of Cauchy distributions about that cap: they still reach every polarisation, and their
Jacobian is exact.
"""

from math import pi

import numpy as np

from dephase.arrays import Array
from dephase.coordinates.dephasing import Dephasing
from dephase.data.signal import Source
from dephase.likelihood.nodes import Reference
from dephase.priors import Distribution

_SIGMAS = 3.0  # the cap's radius


class Polarisation:
    """Uniform numbers -> theta_jn and psi, at given sky positions."""

    def __init__(self, inclination: Distribution, reference: Reference, dephasing: Dephasing) -> None:
        self._inclination, self._data, self._norm = inclination, reference.data, reference.norm
        self._f, self._times, self._scales = dephasing.typical(4 if self._data.instrument.response.moves else 2)
        strain = np.array(self._strains(reference.source))
        sizes = np.linalg.norm(strain, axis=0)
        self._directions, self._scales = strain.conj() / sizes, self._scales / sizes

    def at(self, first: np.ndarray, second: np.ndarray, sky: Source) -> tuple[dict[str, Array], np.ndarray]:
        """The angles, with psi on a range of π/2, and ln of their prior's density in the two uniform numbers."""
        polar, azimuth, radius = self._cap(sky)
        low, high = (self._inclination.cdf(_theta(np.clip(polar + sign * radius, 0, pi))) for sign in (-1, 1))
        centre, reach = (low + high) / 2, np.clip(high - low, 1e-9, 0.999)
        width = reach / (2 * _SIGMAS * (1 - reach * reach))
        start, end = np.arctan(-centre / width), np.arctan((1 - centre) / width)
        tangent = np.tan(start + first * (end - start))
        theta = self._inclination.quantile(np.clip(centre + width * tangent, 0, 1))
        slope = width * (1 + tangent * tangent) * (end - start)

        # Given θ, 4ψ is nearly von Mises. A wrapped Cauchy of the same width stands in for it.
        ratio = np.tan(theta / 2) ** 4
        concentration = (_SIGMAS / np.tan(radius / 2)) ** 2 / 2 * np.sin(polar) * ratio / (1 + ratio * ratio)
        squeeze, tangent = (1 + 4 * concentration) ** -0.5, np.tan(pi * (second - 0.5))
        slope *= squeeze * (1 + tangent * tangent) / (1 + (squeeze * tangent) ** 2)
        return {"theta_jn": theta, "psi": azimuth / 4 + np.arctan(squeeze * tangent) / 2}, np.log(slope)

    def _strains(self, angles: Source) -> list[np.ndarray]:
        """Each channel's whitened gain at the typical frequencies."""
        response = self._data.instrument.response
        geometry = response.geometry({**angles, "time": np.zeros(())}, self._data.orientation)
        gains, delays = response(geometry, self._f, self._times)
        return [
            gain.joined() * (scale * np.exp(-2j * pi * self._f * (delay - delays[0])) if row else scale)
            for row, (gain, delay, scale) in enumerate(zip(gains, delays, self._scales, strict=True))
        ]

    def _cap(self, sky: Source) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """α and 4ψ of the cap's centre, and its angular radius.

        χ² is SNR² times the share of the template's power that, frequency by frequency, is orthogonal to the reference
        across channels. A phase common to all channels costs nothing, since masses and time make up for it.
        """
        circular = {"theta_jn": np.array([[0.0], [pi]]), "psi": np.zeros(())}
        strains = self._strains({name: np.atleast_1d(sky[name]) for name in ("longitude", "latitude")} | circular)
        power: Array = sum(_form(strain) for strain in strains)
        along: Array = sum(strain * direction for strain, direction in zip(strains, self._directions, strict=True))
        misfit = self._norm * (power - _form(along))
        # The distance prior disfavours a polarisation to which the channels are nearly blind.
        misfit[0] += power[0]
        cross, own = _minkowski(misfit, power), _minkowski(misfit, misfit)
        least = own / (cross + np.sqrt(np.maximum(cross * cross - own * _minkowski(power, power), 0)))
        scalar, height, real, imag = (least + _SIGMAS**2) * power - misfit
        across = np.hypot(real, imag)
        cosine = np.clip(-scalar / (np.hypot(across, height) + 1e-300), -1, 1 - 1e-14)
        return np.arctan2(across, height), np.arctan2(imag, real), np.arccos(cosine)


def _form(strain: np.ndarray) -> np.ndarray:
    """Σ |R h_R + L h_L|² as a four-vector (scalar, height, real, imaginary), from h of shape (2, n, frequencies)."""
    right, left = np.einsum("pnk,pnk->pn", strain.view(float), strain.view(float)) / 2
    mixed = np.einsum("nk,nk->n", strain[0].conj(), strain[1])
    return np.array([right + left, right - left, mixed.real, mixed.imag])


def _minkowski(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The product under which a form's square is its determinant."""
    return a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3]


def _theta(polar: np.ndarray) -> np.ndarray:
    return 2 * np.arctan(np.tan(polar / 2) ** 0.25)
