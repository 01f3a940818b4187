"""The likelihood of the phase alone, to second order: a least-squares problem on a few dozen frequencies.

Near a reference, ln L ≈ const - ½ Σ wₖ (ΔΦₖ - Δₖ)², where ΔΦ is the template's phase less the reference's, wₖ is a
node's share of SNR² and Δₖ is the pull of the noise. It only shapes coordinates: its errors cost speed, not accuracy.
"""

from copy import copy
from math import pi

import numpy as np

from dephase.arrays import Array
from dephase.data.signal import Source
from dephase.likelihood.nodes import PANEL, Reference


class Dephasing:
    """Whitened phase residuals, with a constant phase projected out."""

    def __init__(self, reference: Reference) -> None:
        self._model, self._data = model, data = reference.model, reference.data
        panels = 2 + model.shape.has_merger + data.instrument.response.moves + len(model.deviations) // 4
        rule = reference.nodes(PANEL * panels)
        self._f = rule.frequencies
        power = np.abs(rule.norm_weights) * np.abs(rule.envelope) ** 2
        weights = power.sum(axis=0)
        self._root = np.sqrt(weights)
        self._mean = weights / weights.sum()
        self._shares = power.sum(axis=1) / weights.sum()
        pull = np.sum(rule.data_weights * rule.envelope, axis=0).imag / np.maximum(weights, 1e-3 * weights.mean())
        terms = model.terms(reference.source)
        self._times = model.time(terms, self._f)
        self._matched = np.abs(rule.norm_weights) * rule.envelope.conj() * model.amplitude(terms, self._f)
        self._goal = self._shares @ rule.carrier + pull
        self._noise = np.sqrt(np.abs(rule.norm_weights))

    def typical(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Frequencies that stand for equal shares of SNR², their times t_f, and each channel's relative sensitivity."""
        nodes = np.searchsorted(np.cumsum(self._mean), (np.arange(count) + 0.5) / count)
        return self._f[nodes], self._times[nodes], self._noise[:, nodes] / self._noise[:, nodes].max(axis=0)

    def from_angles(self, angles: Source) -> Array:
        """What the response adds to the residual, less the data's phase. Shape (..., nodes), not yet whitened."""
        instrument = self._data.instrument
        geometry = instrument.response.geometry({**angles, "time": np.zeros(())}, self._data.orientation)
        gains, delays = instrument.response(geometry, self._f, self._times)
        phase = 2 * pi * self._f * sum(share * delay for share, delay in zip(self._shares, delays, strict=True))
        if instrument.response.moves:
            matched = sum(gain.joined() * row for gain, row in zip(gains, self._matched, strict=True))
            phase = phase - np.angle(matched * np.sum(matched, axis=-1, keepdims=True).conj())
        return phase - self._goal

    def phase(self, source: Source) -> np.ndarray:
        """Ψ at the nodes."""
        return self._model.phase(self._model.terms(source, amplitude=False), self._f)

    def mean_square(self, source: Source) -> np.ndarray:
        """The variance over the signal's power of a source's phase less the data's, in rad²."""
        residual = self.phase(source) + self.from_angles(source)
        return (residual - (residual @ self._mean)[..., None]) ** 2 @ self._mean

    def blind(self) -> "Dephasing":
        """The same problem without weight, on which coordinates follow the prior."""
        other = copy(self)
        other._root = 0 * self._root
        return other

    def whitened(self, phase: np.ndarray) -> np.ndarray:
        """√w times a phase less its weighted mean."""
        return (phase - (phase @ self._mean)[..., None]) * self._root
