"""Coordinates for theta_jn and psi that follow the sky position, for a likelihood that samples them."""

from math import pi

import numpy as np

from dephase.arrays import Array
from dephase.coordinates.dephasing import Dephasing
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.likelihood.polarisation import Cap, Form, form
from dephase.likelihood.reference import Reference
from dephase.waveforms.harmonics import Source

_TYPICAL_FREQUENCIES = 4


class Orientation:
    """Uniform numbers -> theta_jn and psi, about the polarisation that imitates the reference at each sky position."""

    def __init__(self, prior: ExtrinsicPrior, reference: Reference, dephasing: Dephasing) -> None:
        self._prior, self._dephasing, self._norm = prior, dephasing, reference.norm
        strains = dephasing.typical_strains(reference.source, _TYPICAL_FREQUENCIES)
        self._directions = strains.conj() / np.linalg.norm(strains, axis=0)

    def at(self, first: np.ndarray, second: np.ndarray, sky: Source) -> tuple[dict[str, Array], np.ndarray]:
        """The angles, with psi on a range of π/2, and ln of their prior's density in the two uniform numbers."""
        cap = self._cap(sky)
        left, slope = cap.inclination(first, *np.sin(np.array(self._prior.bounds("theta_jn")) / 2) ** 2)
        theta = np.clip(2 * np.arcsin(np.sqrt(left)), 1e-9, pi - 1e-9)
        psi, turn = cap.polarisation(second, cap.concentration(left))
        ln_density = self._prior.ln_density("theta_jn", theta) + np.log(2 * slope * turn / np.sin(theta))
        return {"theta_jn": theta, "psi": psi}, ln_density

    def _cap(self, sky: Source) -> Cap:
        """χ² is SNR² times the share of the template's power that, frequency by frequency, is orthogonal to the
        reference across channels. A phase common to all channels costs nothing, since masses and time make up for it.
        """
        circular = {"theta_jn": np.array([[0.0], [pi]]), "psi": np.zeros(())}
        places = {name: np.atleast_1d(sky[name]) for name in ("longitude", "latitude")}
        strains = self._dephasing.typical_strains(places | circular, _TYPICAL_FREQUENCIES)
        power = np.sum([_form(strain) for strain in strains], axis=0)
        return Cap.of(power, self._norm * (power - _form(np.sum(strains * self._directions[:, None, None], axis=0))))


def _form(strain: np.ndarray) -> Form:
    """From the response to each handedness, with shape (2, n, frequencies)."""
    right, left = np.einsum("pnk,pnk->pn", strain.view(float), strain.view(float))
    return form(right, left, np.einsum("nk,nk->n", strain[0].conj(), strain[1]))
