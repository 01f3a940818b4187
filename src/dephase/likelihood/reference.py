"""The signal about which a likelihood is compressed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dephase.arrays import Complex, phasor
from dephase.data.observation import Data, Observation
from dephase.data.signal import envelopes_and_phases
from dephase.likelihood.panels import PANEL, CoarseGrid, Panels
from dephase.model import Model
from dephase.waveforms.harmonics import Harmonic, Source


@dataclass(frozen=True, eq=False)
class Rule:
    """Relative-binning weights of one detector. With uₘ = hₘ exp(iΦ₀ₘ) at the nodes, for carriers Φ₀ₘ,

        4 Σ d* hₘ Δf/S = Σ Wₘ uₘ,      4 Σ hₘ hₙ* Δf/S = Σ Vₘₙ uₘ uₙ*

    The reference's own part of the data is treated by the rule of V, and only the rest by its own. Errors then scale
    with h - h₀ and not with the SNR. Nothing is divided by the reference, so its zeros are harmless.
    """

    observation: Observation  # one of the detector's, for its response
    nodes: slice  # of the panels' nodes, those in the detector's band
    carrier: np.ndarray  # Φ₀, (channels, harmonics, nodes)
    envelope: np.ndarray  # the reference's own u, at its orbital phase
    data_weights: np.ndarray  # W, (channels, harmonics, nodes)
    norm_weights: np.ndarray  # V, (channels, harmonics, harmonics, nodes)

    @cached_property
    def own_weights(self) -> np.ndarray:
        """The W that data equal to the reference would have."""
        return np.einsum("cmnk,cnk->cmk", self.norm_weights, self.envelope.conj())


class Reference:
    """One source's signal in each channel on the full grid, as a slow envelope times exp(-iΦ₀).

    Without ``arrivals`` it is the source's whole signal. With one arrival time for each channel, in seconds after the
    epoch, it is the dominant harmonic alone, with whatever complex amplitude fits each channel best: all that a search
    knows of a signal.
    """

    def __init__(self, model: Model, data: Data, source: Source, arrivals: Sequence[float] | None = None) -> None:
        self.model, self.data, self.source, self.arrivals = model, data, source, arrivals
        self.orders = model.waveform.orders if arrivals is None else (2,)
        self.coarse = CoarseGrid.of(data.frequencies)
        self._amplitudes: list[np.ndarray | float] = [1.0] * len(data.observations)
        self._signals = []
        for index, observation in enumerate(data.observations):
            envelope, carrier = self._on(index, observation, observation.frequencies)
            turn = Complex.lagging(carrier).joined() if arrivals is None else phasor(carrier)
            if arrivals is not None:
                template = (envelope * turn)[:, 0]
                fitted = np.sum(observation.weights * observation.strain * template.conj(), axis=1)
                amplitude = fitted / (np.sum(observation.weights * np.abs(template) ** 2, axis=1) + 1e-300)
                self._amplitudes[index] = amplitude[:, None, None]
            self._signals.append((envelope * self._amplitudes[index], turn))
        strains = [np.sum(envelope * turn, axis=1) for envelope, turn in self._signals]
        pairs = list(zip(data.observations, strains, strict=True))
        self._residuals = [each.strain - strain for each, strain in pairs]
        #: The optimal SNR² of each channel of each observation.
        self.channel_power = [np.sum(each.weights * np.abs(strain) ** 2, axis=1) for each, strain in pairs]
        self.overlap = complex(sum(np.sum(each.weights * each.strain.conj() * strain) for each, strain in pairs))
        self.norm = float(sum(power.sum() for power in self.channel_power))
        self.ln_likelihood = self.overlap.real - self.norm / 2

    @cached_property
    def harmonic_power(self) -> np.ndarray:
        """The SNR² of each harmonic at each of the coarse frequencies, shape (harmonics, coarse frequencies)."""
        powers = (
            self.data.on_common_grid(each, np.sum(each.weights[:, None] * np.abs(envelope) ** 2, axis=0))
            for each, (envelope, _) in zip(self.data.observations, self._signals, strict=True)
        )
        return self.coarse.summed(sum(powers, np.zeros(())))

    @property
    def power(self) -> np.ndarray:
        """The SNR² at each of the coarse frequencies."""
        return self.harmonic_power.sum(axis=0)

    def snr_series(self, times: np.ndarray) -> np.ndarray:
        """Each channel's matched-filter SNR² for other arrival times, in seconds; shape (channels, times)."""
        rows, arrivals = [], iter(np.asarray(self.arrivals))
        whole = Panels(self.data.frequencies, np.array([0, len(self.data.frequencies)]))
        for each, (envelope, turn), powers in zip(
            self.data.observations, self._signals, self.channel_power, strict=True
        ):
            products = self.data.on_common_grid(each, each.weights * each.strain.conj() * (envelope * turn)[:, 0])
            for product, power in zip(products, powers, strict=True):
                series = whole.projected_series(product[None], times - next(arrivals)).sum(axis=1)[0]
                rows.append(np.abs(series) ** 2 / (power + 1e-30))
        return np.array(rows)

    def smooth_panels(self, count: int, power: np.ndarray | None = None) -> Panels:
        """This many panels, placed for templates that are close to the reference."""
        measure = self.coarse.smooth_measure(self.power if power is None else power, count)
        return Panels.following(self.data.frequencies, measure)

    def rules(self, panels: Panels) -> list[Rule]:
        """For each detector, the weights on these panels. Observations of single harmonics add up to one rule."""
        groups: dict[str | int, list[int]] = {}
        for index, each in enumerate(self.data.observations):
            # A search fits an amplitude to each observation, so those share no envelope.
            groups.setdefault(each.detector.name if self.arrivals is None else index, []).append(index)
        parts = [self._rule(panels, group) for group in groups.values()]
        # The rule's own errors at the reference, which matter at an SNR of thousands, are known and taken out.
        norm = sum(np.sum(part.own_weights * part.envelope).real for part in parts) + 1e-300
        share = (self.overlap - sum(np.sum(part.data_weights * part.envelope) for part in parts)) / norm
        return [
            replace(
                part,
                data_weights=part.data_weights + share * part.own_weights,
                norm_weights=part.norm_weights * (self.norm / norm),
            )
            for part in parts
        ]

    def _rule(self, panels: Panels, group: list[int]) -> Rule:
        """The rule of some observations of one detector, with the data less the reference in place of the data."""
        observations = [self.data.observations[index] for index in group]
        nodes, norm_weights, data_weights = nodes_within(panels, observations), np.zeros(()), np.zeros(())
        for index, each in zip(group, observations, strict=True):
            turn, residual = self._signals[index][1], each.weights * self._residuals[index].conj()
            seen = np.array([each.sees(m) for m in self.orders])[:, None]
            norm_weights = norm_weights + cross_weights(panels, self.data, each, turn) * (seen * seen.T)[..., None]
            products = self.data.on_common_grid(each, residual[:, None] * turn * seen)
            data_weights = data_weights + panels.projected(products, 7 / 6)
        whole = replace(observations[0], harmonic=None)
        envelope, carrier = self._on(group[0], whole, panels.frequencies[nodes])
        return Rule(whole, nodes, carrier, envelope, data_weights[..., nodes], norm_weights[..., nodes])

    def _on(self, index: int, observation: Observation, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An observation's envelope and Φ₀ at any frequencies, each with shape (channels, harmonics, n)."""
        model, source = self.model, self.source
        if self.arrivals is not None:
            first = sum(len(each.strain) for each in self.data.observations[:index])
            arrivals = np.asarray(self.arrivals)[first : first + len(observation.strain), None, None]
            source = {**source, "time": np.zeros(())}
            envelope, phase = model.face_on(source, f)
            carrier = phase if model.waveform.traceable else model.phase(source, f)
            envelope = envelope if carrier is phase else envelope * phasor(phase - carrier)
            envelope = envelope * observation.sees(2) * self._amplitudes[index] + 0 * arrivals
            return envelope, carrier + 2 * np.pi * f * arrivals
        harmonics = slow_harmonics(model, source, f, observation.response.moves)
        envelope, carrier = envelopes_and_phases(model, observation, source, f, harmonics)
        return envelope * model.turns(source["phase"])[:, None], carrier


def slow_harmonics(model: Model, source: Source, f: np.ndarray, timed: bool = False) -> list[Harmonic]:
    """``model.harmonics`` with all of the fast oscillation in Ψ. LAL returns the oscillating signal itself."""
    harmonics = model.harmonics(source, f, timed)
    if model.waveform.traceable:
        return harmonics
    phases = [model.phase(source, f, each.m) for each in harmonics]
    turns = [Complex.lagging(each.phase - phase) for each, phase in zip(harmonics, phases, strict=True)]
    return [
        each._replace(plus=each.plus * turn, cross=each.cross * turn, phase=phase)
        for each, turn, phase in zip(harmonics, turns, phases, strict=True)
    ]


def nodes_within(panels: Panels, observations: Sequence[Observation]) -> slice:
    """The nodes of the panels that span the frequencies of some observations."""
    ends = np.log([each.frequencies[[0, -1]] for each in observations])
    inside = np.flatnonzero((panels.limits[1] >= ends.min()) & (panels.limits[0] <= ends.max()))
    return slice(PANEL * inside[0], PANEL * (inside[-1] + 1))


def cross_weights(panels: Panels, data: Data, observation: Observation, turns: np.ndarray) -> np.ndarray:
    """V of ``Rule``, from exp(-iΦ₀) on the observation's bins with shape (channels or 1, harmonics, n)."""
    count = turns.shape[1]
    own = panels.projected(data.on_common_grid(observation, observation.weights), 7 / 3)
    weights = np.zeros((len(own), count, count, own.shape[1]), complex)
    for m in range(count):
        weights[:, m, m] = own
        for n in range(m if observation.harmonic is None else 0):
            beat = observation.weights * turns[:, m] * turns[:, n].conj()
            weights[:, m, n] = panels.projected(data.on_common_grid(observation, beat), 7 / 3)
            weights[:, n, m] = weights[:, m, n].conj()
    return weights
