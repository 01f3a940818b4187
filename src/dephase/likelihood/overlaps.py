"""What every likelihood returns, and ln L as a function of the orbital phase and the distance."""

from typing import NamedTuple

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import as_parameters, take
from dephase.errors import InputError
from dephase.model import Model
from dephase.waveforms.harmonics import Source


class Overlaps(NamedTuple):
    """The inner products of a batch of templates, at orbital phase 0 and at their own distance.

    An orbital phase multiplies harmonic m by a turn tₘ, so that ln L = Re Σ tₘ zₘ - ½ Σ tₘ tₙ* Nₘₙ.
    """

    data: np.ndarray  # zₘ = 4 Σ d* hₘ Δf/S, shape (..., harmonics)
    norm: np.ndarray  # Nₘₙ = 4 Σ hₘ hₙ* Δf/S, shape (..., harmonics, harmonics)

    def at(self, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The complex 4 Σ d* h Δf/S and the real (h|h) of the whole signal, for turns of shape (..., harmonics)."""
        norm = np.sum(turns * np.sum(self.norm * turns.conj()[..., None, :], axis=-1), axis=-1).real
        return np.sum(turns * self.data, axis=-1), norm

    def ln_likelihood(self, model: Model, source: Source) -> np.ndarray:
        """(d|h) - ½ (h|h), at the sources' orbital phase."""
        overlap, norm = self.at(model.turns(source["phase"]))
        return overlap.real - norm / 2

    def checked(self, data: Data, source: Source) -> Overlaps:
        """The same overlaps, or an InputError with the parameters of a source whose waveform is not finite."""
        finite = np.isfinite(self.data).all(axis=-1)
        if not finite.all():
            culprit = as_parameters(data, take(source, np.unravel_index(np.argmin(finite), finite.shape)[:1]))
            values = ", ".join(f"{name} = {np.ravel(value)[0]:.6g}" for name, value in culprit.items())
            raise InputError(f"the waveform is not finite at {values}")
        return self
