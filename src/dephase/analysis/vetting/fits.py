"""A hypothesis's posterior as whitened signals, on which the cheap checks work."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import as_source, signal, take
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.waveforms.harmonics import Source

#: Posterior samples that are put on the full grid, and the most values that they may then take together.
_SAMPLES, _MOST_VALUES = 64, 4e6


@dataclass(frozen=True, eq=False)
class Fit:
    """One hypothesis and the data that it was computed on. Whitened values have (a|b) = Re Σ a b*."""

    model: Model
    data: Data
    prior: Prior  # of this hypothesis alone
    inference: Inference

    def sources(self, rows: slice | int) -> Source:
        """Some of the posterior's samples, which are in random order."""
        return as_source(self.model, self.data, {**self.prior.fixed, **take(self.inference.samples, rows)})

    def whitened(self, rows: slice | int) -> list[np.ndarray]:
        """For each observation, those samples' signals, with shape (..., channels, n)."""
        strains = signal(self.model, self.data, self.sources(rows))
        return [strain * np.sqrt(each.weights) for each, strain in zip(self.data.observations, strains, strict=True)]

    @cached_property
    def signals(self) -> list[np.ndarray]:
        """``whitened`` for a few dozen samples."""
        size = sum(each.strain.size for each in self.data.observations)
        return self.whitened(np.s_[: int(np.clip(_MOST_VALUES / size, 8, _SAMPLES))])

    @cached_property
    def mean(self) -> list[np.ndarray]:
        """The mean of those signals."""
        return [each.mean(axis=0) for each in self.signals]

    @property
    def ln_probability(self) -> float:
        """ln of the probability of the data. Unlike an evidence over noise, it compares between sets of data."""
        return self.inference.ln_evidence + self.data.ln_noise_evidence


def whitened_strain(data: Data) -> list[np.ndarray]:
    """For each observation, with shape (channels, n)."""
    return [each.strain * np.sqrt(each.weights) for each in data.observations]
