"""A few frequencies, and weights that stand for the whole grid near one reference signal.

Let Φ₀ be the reference's phase in a channel. For templates near it, u = h exp(iΦ₀) f^(7/6) varies slowly, and a
polynomial in ln f through Gauss nodes reproduces it on each of a few panels. With ℓₖ the Lagrange polynomials,

    (h|h) = Σ Vₖ |hₖ|²,      Vₖ = Σ 4 Δf/S (fₖ/f)^(7/3) ℓₖ(f)
    4 Σ d* h Δf/S = Σ Wₖ hₖ exp(iΦ₀ₖ),      Wₖ = Vₖ (h₀ₖ exp(iΦ₀ₖ))* + Σ 4 Δf/S ((d - h₀) exp(iΦ₀))* (fₖ/f)^(7/6) ℓₖ(f)

Treating h₀ by the same rule in both sums makes errors scale with h - h₀ and not with the SNR. Nothing is divided by
the reference, so its zeros are harmless.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre

from dephase.arrays import Complex
from dephase.data.observation import Data
from dephase.data.signal import Source, harmonic, prepared
from dephase.model import Model

PANEL = 8  # nodes
_NEGLIGIBLE_POWER = 1e-3  # SNR², whose overlap with noise is 0.03 nats
_GAUSS, _GAUSS_WEIGHTS = legendre.leggauss(PANEL)
#: Row j holds the coefficient of Legendre's Pⱼ in each Lagrange polynomial.
_LAGRANGE = (np.arange(PANEL) + 0.5)[:, None] * legendre.legvander(_GAUSS, PANEL - 1).T * _GAUSS_WEIGHTS


@dataclass(frozen=True, eq=False)
class Nodes:
    """Arrays over nodes, most with shape (channels, nodes)."""

    frequencies: np.ndarray  # (nodes,) Hz
    carrier: np.ndarray  # Φ₀
    envelope: np.ndarray  # h₀ exp(iΦ₀)
    norm_weights: np.ndarray  # V
    data_weights: np.ndarray  # W
    exact: bool  # whether these are the data's own frequencies, valid for any template


class Reference:
    """One source on the full grid, from which rules of any size are made."""

    def __init__(self, model: Model, data: Data, source: Source) -> None:
        self.model, self.data, self.source = model, data, source
        self._batch = prepared(model, data, source)
        self._carrier, self._envelope = self._on(data.frequencies)
        self._weights = data.weights
        self._power = self._weights * np.abs(self._envelope) ** 2
        self._demodulated = (data.strain * np.exp(1j * self._carrier)).conj()
        #: The optimal SNR² in each channel.
        self.channel_power = self._power.sum(axis=1)
        self.overlap = complex(np.sum(self._weights * self._demodulated * self._envelope))
        self.norm = float(self.channel_power.sum())
        self.ln_likelihood = self.overlap.real - self.norm / 2

    def nodes(self, count: int, straying: np.ndarray | None = None) -> Nodes:
        """A rule with this many nodes, a multiple of PANEL, or the full grid if that is hardly larger.

        ``straying``, from the method of that name, draws the nodes to where some sources need them.
        """
        f = self.data.frequencies
        if 2 * count >= len(f):
            return Nodes(f, self._carrier, self._envelope, self._weights, self._weights * self._demodulated, True)
        edges = self._panel_edges(count // PANEL, straying)
        centres, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        starts = np.append(np.searchsorted(np.log(f), edges[:-1] - 1e-12), len(f))
        panel = np.repeat(np.arange(len(centres)), np.diff(starts))
        lagrange = legendre.legvander((np.log(f) - centres[panel]) / halves[panel], PANEL - 1) @ _LAGRANGE
        frequencies = np.exp(centres[:, None] + halves[:, None] * _GAUSS).ravel()

        def projected(values: np.ndarray, power: float) -> np.ndarray:
            values = values * f**-power
            parts = [values[:, a:b] @ lagrange[a:b] for a, b in pairwise(starts)]
            return np.concatenate(parts, axis=1) * frequencies**power

        carrier, envelope = self._on(frequencies)
        norm_weights = projected(self._weights, 7 / 3)
        residual = projected(self._weights * (self._demodulated - self._envelope.conj()), 7 / 6)
        # The rule's own errors at the reference, which matter at an SNR of thousands, are known and taken out.
        norm_weights *= self.norm / np.sum(norm_weights * np.abs(envelope) ** 2)
        share = (self.overlap - np.sum(residual * envelope)) / self.norm
        data_weights = share * norm_weights * envelope.conj() + residual
        return Nodes(frequencies, carrier, envelope, norm_weights, data_weights, False)

    def straying(self, sources: Source) -> np.ndarray:
        """Radians by which the phases of these sources wander from the reference's, up to each frequency of the data.

        The ends of the band that hold too little power to matter are left out.
        """
        ln_f = np.log(self.data.frequencies)
        grid = np.linspace(ln_f[0], ln_f[-1], 200)
        batch, response = prepared(self.model, self.data, sources), self.data.instrument.response
        change = harmonic(self.model, response, batch, np.exp(grid))[2][0] - self._on(np.exp(grid))[0][0]
        below = np.interp(grid[1:], ln_f, np.cumsum(self._power.sum(axis=0)))
        matters = np.clip(np.minimum(below, self.norm - below) / _NEGLIGIBLE_POWER, 0, 1)
        steps = np.abs(np.diff(np.atleast_2d(change))).max(axis=0) * matters
        return np.interp(ln_f, grid, np.append(0, np.cumsum(steps)))

    def _panel_edges(self, panels: int, straying: np.ndarray | None) -> np.ndarray:
        """ln f at the edges: narrow panels where the signal is loud, but some everywhere, since phases stray there."""
        f = self.data.frequencies
        density = (self._power.sum(axis=0) * f / self.data.bandwidths) ** 0.25
        measure = np.cumsum((density + 0.3 * density.max()) * self.data.bandwidths / f)
        if straying is not None:
            # Eight nodes follow some three radians. Two fifths of the panels always stay with the signal's power.
            measure = measure / measure[-1] + straying / max(3 * panels / 1.5, straying[-1] / 1.5)
        return np.interp(np.linspace(measure[0], measure[-1], panels + 1), measure, np.log(f))

    def _on(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        amplitude, gains, phases = harmonic(self.model, self.data.instrument.response, self._batch, f)
        turn = Complex.lagging(2 * self.source["phase"])
        return np.array(phases), np.array([(gain * turn * amplitude).joined() for gain in gains])
