"""The likelihood of the phase alone, to second order: a least-squares problem on a few dozen frequencies.

Near a reference, ln L ≈ const - ½ Σ wₖ (ΔΦₖ - Δₖ)², where ΔΦ is the template's phase less the reference's, wₖ is a
node's share of SNR² and Δₖ is the pull of the noise. It only shapes coordinates: its errors cost speed, not accuracy.
"""

from math import pi

import numpy as np

from dephase.arrays import Array, Complex
from dephase.likelihood.reference import Reference
from dephase.waveforms.harmonics import Source

#: A harmonic with less than this share of the SNR² does not shape the coordinates.
_WEAK_HARMONIC = 1e-3
#: Relative steps for the slopes by which an approximate waveform's phase is corrected.
_STEP = 1e-6


class Dephasing:
    """Whitened phase residuals of a batch of sources, with the orbital phase projected out.

    A reference with arrival times leaves the time of merger free as well, so that is then projected out too.
    ``centre`` is the reference's source at the fiducial distance. ``steps`` gives the size of each parameter that may
    vary, for a waveform that has to be approximated.
    """

    def __init__(self, reference: Reference, centre: Source, steps: dict[str, float]) -> None:
        model, data, self._reference = reference.model, reference.data, reference
        self._model = model.approximation
        moves = any(each.response.moves for each in data.observations)
        panels = 2 + (model.waveform.last_frequency > 0.1) + moves + len(model.deviations) // 4
        self._frequencies: dict[int, np.ndarray] = {}
        powers, pulls = [], []
        for index, (m, power) in enumerate(zip(reference.orders, reference.harmonic_power, strict=True)):
            if m == 2 or power.sum() > _WEAK_HARMONIC * reference.norm:
                rule = reference.smooth_panels(panels if m == 2 else 2, power)
                rules, self._frequencies[m] = reference.rules(rule), rule.frequencies
                powers.append([np.zeros((len(each.carrier), len(rule.frequencies))) for each in rules])
                pulls.append(np.zeros(len(rule.frequencies)))
                for each, row in zip(rules, powers[-1], strict=True):
                    row[:, each.nodes] = (
                        np.abs(each.norm_weights[:, index, index]) * np.abs(each.envelope[:, index]) ** 2
                    )
                    pulls[-1][each.nodes] += np.sum(each.data_weights[:, index] * each.envelope[:, index], axis=0).imag
        self._f = np.concatenate(list(self._frequencies.values()))
        #: For each observation, the SNR² of each channel at each node.
        self._powers = [np.concatenate(rows, axis=1) for rows in zip(*powers, strict=True)]
        weights = np.concatenate(self._powers).sum(axis=0) + 1e-30
        self._root, self._mean = np.sqrt(weights), weights / weights.sum()
        orders = np.concatenate([np.full(len(f), float(m)) for m, f in self._frequencies.items()])
        free = np.array([orders] if reference.arrivals is None else [orders, self._f])
        basis = np.linalg.qr((free * self._root).T)[0]
        self._whitening = self._root[:, None] * (np.eye(len(weights)) - basis @ basis.T)
        self._centre = {**centre} if reference.arrivals is None else {**centre, "time": np.zeros(())}
        self._slopes: dict[str, np.ndarray] = {}
        self._goal = self.phase(self._centre) + np.concatenate(pulls) / np.maximum(weights, 1e-3 * weights.mean())
        if self._model != model:
            self._slopes = self._missing_slopes(steps)
        if reference.arrivals is None:
            self._times = np.concatenate([model.time(self._centre, f, m) for m, f in self._frequencies.items()])
            self._own_gains = self._gains(reference.source, self._f, self._times)

    def phase(self, source: Source) -> np.ndarray:
        """Ψ at the nodes."""
        phase = self._model.phases(source, self._frequencies)
        for name, slope in self._slopes.items():
            phase = phase + (source[name] - self._centre[name])[..., None] * slope
        return phase

    def from_angles(self, angles: Source | None) -> Array:
        """What the response adds to the residual, less the data's phase. Shape (..., nodes), not yet whitened."""
        if angles is None:
            return -self._goal
        delay, matched = 0.0, 0.0
        for (gain, lag), (own, own_lag), power in zip(
            self._gains(angles, self._f, self._times), self._own_gains, np.concatenate(self._powers), strict=True
        ):
            share = power / self._root**2
            delay, matched = (
                delay + share * (lag - own_lag),
                matched + gain * (share * own.conj() / (np.abs(own) ** 2 + 1e-300)),
            )
        turn = np.angle(matched * (matched @ self._mean).conj()[..., None])
        return 2 * pi * self._f * delay - turn - self._goal

    def whitened(self, phase: np.ndarray) -> np.ndarray:
        """√w times a phase, less the part of it that is free."""
        return phase @ self._whitening

    def mean_square(self, source: Source) -> np.ndarray:
        """The variance over the signal's power of a whole source's phase less the data's, in rad²."""
        residual = self.whitened(self.phase(source) + self.from_angles(source))
        return np.sum(residual * residual, axis=-1) / np.sum(self._root**2)

    def typical_strains(self, angles: Source, count: int) -> np.ndarray:
        """Each channel's whitened response at ``count`` frequencies that stand for equal shares of the SNR².

        The shape is (channels, ..., count). The factor that the channels share is arbitrary.
        """
        nodes = np.searchsorted(np.cumsum(self._mean), (np.arange(count) + 0.5) / count)
        f, strains, first = self._f[nodes], [], None
        for (gain, lag), (own, _), power in zip(
            self._gains(angles, f, self._times[nodes]), self._own_gains, np.concatenate(self._powers), strict=True
        ):
            first = lag if first is None else first
            sensitivity = np.sqrt(power[nodes]) / (self._root[nodes] * np.abs(own[nodes]) + 1e-300)
            strains.append(
                gain * sensitivity if lag is first else gain * sensitivity * np.exp(-2j * pi * f * (lag - first))
            )
        return np.array(strains)

    def _gains(self, angles: Source, f: np.ndarray, times: np.ndarray) -> list[tuple[np.ndarray, Array]]:
        """Each channel's complex response to the dominant harmonic, and its delay."""
        cosine, channels = np.cos(angles["theta_jn"])[..., None], []
        plus, cross = Complex((1 + cosine * cosine) / 2, 0.0), Complex(0.0, -cosine)
        computed = {}
        for each in self._reference.data.observations:
            if each.detector.name not in computed:
                geometry = each.response.geometry({**angles, "time": np.zeros(())}, each.orientation)
                gains, delays = each.response(geometry, f, times, plus, cross)
                computed[each.detector.name] = [(g.joined() + 0 * f, d) for g, d in zip(gains, delays, strict=True)]
            channels += computed[each.detector.name]
        return channels

    def _missing_slopes(self, steps: dict[str, float]) -> dict[str, np.ndarray]:
        """The slopes of the true phase less those of the approximate one, at the reference."""
        moved = dict(self._centre)
        for row, (name, size) in zip(np.eye(len(steps) + 1)[1:], steps.items(), strict=True):
            # Each step goes towards zero, so that it crosses no physical limit.
            moved[name] = moved[name] + row * (_STEP * size * (-1 if moved[name] > _STEP * size else 1))
        missing = self._reference.model.phases(moved, self._frequencies) - self._model.phases(moved, self._frequencies)
        return {name: (missing[i] - missing[0]) / (moved[name][i] - moved[name][0]) for i, name in enumerate(steps, 1)}
