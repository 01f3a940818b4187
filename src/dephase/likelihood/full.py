"""The likelihood on every frequency of the data: the reference for all faster ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import Source, as_source, channel_strains, prepared, signal, take
from dephase.model import Model

_SOURCES_AT_ONCE = 32
_FREQUENCIES_AT_ONCE = 1024  # with the above, each temporary array stays in the processor's cache


@dataclass(frozen=True, eq=False)
class FullLikelihood:
    """ln L = (d|h) - ½ (h|h), relative to noise. Parameters may be numbers or arrays of one length."""

    model: Model
    data: Data

    def __call__(self, parameters: Mapping[str, Any]) -> Any:
        overlap, norm = self.overlaps(as_source(self.model, self.data, parameters))
        return overlap.real - norm / 2

    def signal(self, parameters: Mapping[str, Any]) -> np.ndarray:
        """h in 1/Hz, with shape (..., channels, n)."""
        return signal(self.model, self.data, as_source(self.model, self.data, parameters), self.data.frequencies)

    def overlaps(self, source: Source) -> tuple[Any, Any]:
        """The complex 4 Σ d* h Δf/S and the real (h|h)."""
        shape = np.broadcast_shapes(*(np.shape(value) for value in source.values()))
        count = int(np.prod(shape))
        overlap, norm = np.zeros(count, complex), np.zeros(count)
        weights, response = self.data.weights, self.data.instrument.response
        weighted = weights * self.data.strain.conj()
        step = _FREQUENCIES_AT_ONCE * _SOURCES_AT_ONCE // min(count, _SOURCES_AT_ONCE)
        for first in range(0, count, _SOURCES_AT_ONCE):
            rows = slice(first, first + _SOURCES_AT_ONCE)
            batch = prepared(self.model, self.data, take(source, rows))
            for start in range(0, weights.shape[1], step):
                bins = slice(start, start + step)
                for channel, h in enumerate(channel_strains(self.model, response, batch, self.data.frequencies[bins])):
                    overlap[rows] += h.joined() @ weighted[channel, bins]
                    norm[rows] += (h.real * h.real + h.imag * h.imag) @ weights[channel, bins]
        return overlap.reshape(shape) * np.exp(-2j * source["phase"]), norm.reshape(shape)[()]
