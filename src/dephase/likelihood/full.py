"""The likelihood on every frequency of the data: the reference for all faster ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import as_source, harmonic_strains, signal, take
from dephase.likelihood.overlaps import Overlaps
from dephase.model import Model
from dephase.waveforms.harmonics import Source

_SOURCES_AT_ONCE = 32
_VALUES_AT_ONCE = 2**15  # sources times frequencies, so that each temporary array stays in the processor's cache


@dataclass(frozen=True, eq=False)
class FullLikelihood:
    """ln L = (d|h) - ½ (h|h), relative to noise. Parameters may be numbers or arrays of one length."""

    model: Model
    data: Data

    def __call__(self, parameters: Mapping[str, Any]) -> Any:
        return self.ln_likelihood(as_source(self.model, self.data, parameters))

    def ln_likelihood(self, source: Source) -> Any:
        """The same for sources, in the package's own names."""
        return self.overlaps(source).ln_likelihood(self.model, source)

    def signal(self, parameters: Mapping[str, Any]) -> list[np.ndarray]:
        """For each observation, h in 1/Hz, with shape (..., channels, n)."""
        return signal(self.model, self.data, as_source(self.model, self.data, parameters))

    def overlaps(self, source: Source) -> Overlaps:
        """Of each harmonic, with the data and with the others."""
        shape = np.broadcast_shapes(*(np.shape(value) for value in source.values()))
        count, orders, f = int(np.prod(shape)), len(self.model.waveform.orders), self.data.frequencies
        overlap, norm = np.zeros((count, orders), complex), np.zeros((count, orders, orders), complex)
        # LAL prepares each source anew for each call, which for some models costs more than all the frequencies do.
        sources = min(count, _SOURCES_AT_ONCE if self.model.waveform.traceable else max(_VALUES_AT_ONCE // len(f), 1))
        step = _VALUES_AT_ONCE // sources if self.model.waveform.traceable else len(f)
        for low, high in zip(f[::step], [*f[step::step], np.inf], strict=True):
            parts = (
                each.restricted(slice(*np.searchsorted(each.frequencies, [low, high])))
                for each in self.data.observations
            )
            band = replace(self.data, observations=tuple(part for part in parts if len(part.frequencies)))
            for rows in (slice(first, first + sources) for first in range(0, count, sources)):
                for part, h in zip(
                    band.observations, harmonic_strains(self.model, band, take(source, rows)), strict=True
                ):
                    weighted = h * part.weights[:, None]
                    overlap[rows] += (weighted @ part.strain.conj()[..., None])[..., 0].sum(axis=-2)
                    norm[rows] += (weighted @ h.conj().swapaxes(-1, -2)).sum(axis=-3)
        return Overlaps(overlap.reshape(*shape, orders), norm.reshape(*shape, orders, orders))
