"""The likelihood of the phase alone, to second order: a least-squares problem on a few dozen frequencies.

Near a reference, ln L ≈ const - ½ Σ wₖ (ΔΦₖ - Δₖ)², where ΔΦ is the template's phase less the reference's, wₖ is a
node's share of SNR² and Δₖ is the pull of the noise. It only shapes coordinates: its errors cost speed, not accuracy.
"""

from math import pi

import numpy as np

from dephase.arrays import Array, Complex
from dephase.likelihood.modes import angular_factors, has_aligned_modes, modes_on, turned
from dephase.likelihood.polynomials import Basis
from dephase.likelihood.reference import Reference
from dephase.model import INTRINSIC
from dephase.waveforms.harmonics import Source

#: A harmonic with less than this share of the SNR² does not shape the coordinates.
_WEAK_HARMONIC = 1e-3
#: Relative steps for the polynomial by which an approximate waveform's phase is corrected: a linear and a cubic one.
_STEP, _WIDE_STEP = 1e-6, 1e-3
#: A cubic is fitted over this number over the SNR in the spins, q and ln of the chirp mass, but no more than the last.
_REACH, _LARGEST_REACH = 20.0, 0.1


class Dephasing:
    """Whitened phase residuals of a batch of sources, with the orbital phase projected out.

    A reference with arrival times leaves the time of merger free as well, so that is then projected out too.
    ``centre`` is the reference's source at the fiducial distance. ``steps`` gives the size of each parameter that may
    vary, for a waveform that has to be approximated. With None, the waveform's own phase is used, whatever it costs.
    """

    def __init__(self, reference: Reference, centre: Source, steps: dict[str, float] | None) -> None:
        model, data, self._reference = reference.model, reference.data, reference
        self._model = model if steps is None else model.approximation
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
                    # Only the data less the reference pull. The reference's other harmonics do not.
                    rest = (each.data_weights - each.own_weights)[:, index]
                    pulls[-1][each.nodes] += np.sum(rest * each.envelope[:, index], axis=0).imag
        self._observations = [each.observation for each in rules]
        self._f = np.concatenate(list(self._frequencies.values()))
        #: For each detector, the SNR² of each channel at each node.
        self._powers = [np.concatenate(rows, axis=1) for rows in zip(*powers, strict=True)]
        weights = np.concatenate(self._powers).sum(axis=0) + 1e-30
        self._root, self._mean = np.sqrt(weights), weights / weights.sum()
        self._orders = np.concatenate([np.full(len(f), float(m)) for m, f in self._frequencies.items()])
        free = np.array([self._orders] if reference.arrivals is None else [self._orders, self._f])
        basis = np.linalg.qr((free * self._root).T)[0]
        self._whitening = self._root[:, None] * (np.eye(len(weights)) - basis @ basis.T)
        self._centre = {**centre} if reference.arrivals is None else {**centre, "time": np.zeros(())}
        self._missing = None if steps is None or self._model == model else self._missing_phase(steps)
        self._goal = self.phase(self._centre) + np.concatenate(pulls) / np.maximum(weights, 1e-3 * weights.mean())
        if reference.arrivals is None:
            self._times = np.concatenate([model.time(self._centre, f, m) for m, f in self._frequencies.items()])
            self._own_gains = self._gains(reference.source, self._f, self._times)

    def phase(self, source: Source) -> np.ndarray:
        """Ψ at the nodes."""
        phase = self._approximate_phase(source)
        return phase if self._missing is None else phase + self._missing[0].features(source) @ self._missing[1]

    def error(self, source: Source) -> np.ndarray:
        """χ² of ``phase`` against the waveform's own, for a batch of sources."""
        if self._missing is None:
            return np.zeros(np.shape(source["chirp_mass"]))
        residual = self.whitened(self._reference.model.phases(source, self._frequencies) - self.phase(source))
        return np.sum(residual * residual, axis=-1)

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
        mean = (matched @ self._mean)[..., None]
        turn = np.angle(matched * mean.conj())
        if len(self._frequencies) > 1:
            # The orbital phase cannot make up for a turn that several harmonics share, unless that is a change of sign.
            turn = turn + np.angle(mean * mean) / 2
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
        for each in self._observations:
            geometry = each.response.geometry({**angles, "time": np.zeros(())}, each.orientation)
            gains, delays = each.response(geometry, f, times, plus, cross)
            channels += [(gain.joined() + 0 * f, delay) for gain, delay in zip(gains, delays, strict=True)]
        return channels

    def _approximate_phase(self, source: Source) -> np.ndarray:
        """(m/2) Ψ₂(2f/m) of the approximate waveform, which takes one call for all the harmonics."""
        if len(self._frequencies) == 1:
            return self._model.phase(source, self._f)
        emitted, places = np.unique(2 * self._f / self._orders, return_inverse=True)
        return self._model.phase(source, emitted)[..., places] * (self._orders / 2)

    def _missing_phase(self, sizes: dict[str, float]) -> tuple[Basis, np.ndarray]:
        """A polynomial for the true phase less the approximate one, about the reference.

        It is linear for what a search has found. A whole source may be very loud, so its polynomial is cubic across
        the width that its SNR leaves to the masses and spins, and follows each mode through its merger.
        """
        model, is_whole = self._reference.model, self._reference.arrivals is None
        step, reach = (
            (_WIDE_STEP, min(_REACH / self._reference.norm**0.5, _LARGEST_REACH)) if is_whole else (_STEP,) * 2
        )
        curved = tuple(name for name in sizes if name not in model.deviations)
        steps = {name: step * size for name, size in sizes.items() if name not in curved}
        axes = np.diag([(reach if name in INTRINSIC else step) * sizes[name] for name in curved])
        basis = Basis(self._centre, curved, axes, steps, 3 if is_whole else 1)
        missing = model.phases(basis.design, self._frequencies) - self._approximate_phase(basis.design)
        if is_whole and has_aligned_modes(model):
            missing = missing + self._lags_of_modes(basis)
        return basis, basis.fitted(missing[0], missing[1:] - missing[0])

    def _lags_of_modes(self, basis: Basis) -> np.ndarray:
        """To first order in its modes' own lags, how the envelope of each harmonic turns across a basis's design."""
        model, f, lags = self._reference.model, np.unique(self._f), []
        theta = min(self._centre["theta_jn"], pi - self._centre["theta_jn"]) + 1e-3
        for m, modes in zip(model.waveform.orders, modes_on(model, basis, f), strict=True):
            if m in self._frequencies:
                parts = modes.envelopes[:, 0] * angular_factors(m, theta)[:, :1]
                # A weak mode counts by the part of it that lies along their sum.
                shares = (parts / (parts.sum(axis=0) + 1e-300)).real.clip(-1, 2)[:, None, None]
                own = modes.lags + turned(modes.envelopes, modes.envelopes[:, :1])[:, None]
                lags.append(np.sum(shares * own, axis=0)[..., np.searchsorted(f, self._frequencies[m])])
        return np.concatenate(lags, axis=-1)
