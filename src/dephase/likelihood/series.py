"""The likelihood for a constant response, as time series of overlaps (Roulet et al., arXiv:2404.02435).

A channel then records F₊h₊ + F×h× at one arrival time, so one waveform serves every sky position: its overlaps with
each channel, as a function of that time, are one matrix product. A template has one *component* if its inclination
factors out, and otherwise a right-handed and a left-handed one, (h₊ ± i h×)/2, for each harmonic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import pi
from typing import NamedTuple, cast

import numpy as np

from dephase.arrays import phasor
from dephase.data.observation import Data, Observation
from dephase.detectors.ground import GroundResponse
from dephase.detectors.sites import Interferometer
from dephase.likelihood.overlaps import Overlaps
from dephase.likelihood.panels import PANEL, CoarseGrid, Panels, interpolation_error
from dephase.likelihood.reference import cross_weights
from dephase.model import Model
from dephase.waveforms.harmonics import Source

TAPS = 8  # samples of a series through which a polynomial gives its value between them
_TAP_POLYNOMIALS = np.linalg.inv(np.vander(np.arange(TAPS) - (TAPS - 1) / 2, increasing=True))
#: Channels closer than this many light-seconds, as those of a triangle are, share one arrival time.
_SAME_SITE = 3e-4
#: Nats of ln L. A source whose error under the panels may exceed this is not covered by them.
_COVERED_ERROR = 0.3


class Window(NamedTuple):
    """The arrival times that a site's series covers, in seconds after the epoch, and its sample spacing."""

    start: float
    step: float
    size: int

    @classmethod
    def between(cls, start: float, end: float, step: float) -> Window:
        """With at most this spacing."""
        size = int(np.ceil((end - start) / step)) + 1
        return cls(float(start), float((end - start) / (size - 1)), size)

    @property
    def end(self) -> float:
        return self.start + (self.size - 1) * self.step

    @property
    def margin(self) -> int:
        """The samples added at each end, for interpolation and for the other channels of a triangle."""
        return TAPS // 2 + int(_SAME_SITE / 2 / self.step)


def sites_of(data: Data) -> list[list[int]]:
    """The channels, numbered across all observations, in groups that share an arrival time."""
    sites: list[list[int]] = []
    positions = channel_positions(data)
    for channel, position in enumerate(positions):
        same = [site for site in sites if np.linalg.norm(positions[site[0]] - position) < _SAME_SITE]
        if same:
            same[0].append(channel)
        else:
            sites.append([channel])
    return sites


def channel_positions(data: Data) -> np.ndarray:
    """Each channel's vertex in Earth-fixed light-seconds, shape (channels, 3). Those in space count as one place."""
    rows = [
        [(0.0, 0.0, 0.0)] * len(each.strain) if each.detector.in_space else [i.vertex for i in _interferometers(each)]
        for each in data.observations
    ]
    return np.concatenate(rows)


def interferometers_of(data: Data) -> list[Interferometer]:
    """The interferometer of each channel, for data from the ground."""
    return [interferometer for each in data.observations for interferometer in _interferometers(each)]


def _interferometers(observation: Observation) -> Sequence[Interferometer]:
    return cast(GroundResponse, observation.response).interferometers


@dataclass(frozen=True, eq=False)
class Templates:
    """The series of a batch of n templates at the fiducial distance."""

    series: list[np.ndarray]  # for each channel (n, components, times), times exp(2πi f₀ t) for the centre frequency f₀
    norms: np.ndarray  # (channels, n, components, components)
    #: (n,) s. A template is moved by this much to line up with the carrier, so series time = arrival time + shift.
    shift: np.ndarray


@dataclass(frozen=True, eq=False)
class SeriesLikelihood:
    """Relative binning about the phase of a ``carrier`` source, within a window of arrival times at each site."""

    model: Model
    data: Data
    carrier: Source  # with time = 0
    power: np.ndarray  # SNR² at each of the coarse frequencies, of a signal as loud as matters
    panels: Panels
    windows: Sequence[Window]  # one for each of ``sites_of(data)``
    #: Whether templates are moved in time to line up with the carrier, which lets a window be narrow.
    aligns: bool

    @cached_property
    def coarse(self) -> CoarseGrid:
        """The frequencies on which phases are compared."""
        return CoarseGrid.of(self.data.frequencies)

    @cached_property
    def sites(self) -> list[list[int]]:
        """The channels of each site."""
        return sites_of(self.data)

    @cached_property
    def centre(self) -> float:
        """f₀ in Hz: the signal's mean frequency, whose oscillation is taken out of the series."""
        return float(self.power @ self.coarse.frequencies / self.power.sum())

    @cached_property
    def channel_windows(self) -> list[Window]:
        """The window of each channel's site."""
        by_channel = {
            channel: window for site, window in zip(self.sites, self.windows, strict=True) for channel in site
        }
        return [by_channel[channel] for channel in range(len(by_channel))]

    def coarse_phase(self, source: Source) -> np.ndarray:
        """The dominant harmonic's phase on the coarse frequencies, for a merger at t = 0."""
        return self.model.phase({**source, "time": np.zeros(())}, self.coarse.frequencies)

    def aligned(self, coarse_phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each template's ``shift``, and the phase that is left once it and the carrier's are taken out."""
        change, f = coarse_phase - self._coarse_carrier, self.coarse.frequencies
        lever = self.aligns * self.power * (f - self.centre) / (2 * pi * self.power @ (f - self.centre) ** 2)
        shift = change @ lever
        return shift, change - 2 * pi * shift[..., None] * f

    def excess(self, change: np.ndarray) -> np.ndarray:
        """The error of ln L that the panels may make with an aligned phase, over the error at which they cover it."""
        errors = interpolation_error(np.abs(np.diff(change)) @ self._overlap_of_cells)
        return np.sqrt(errors * errors @ self._inexact_power) / _COVERED_ERROR

    def in_windows(self, times: np.ndarray) -> np.ndarray:
        """Whether series times, with shape (..., sites), all lie in their windows."""
        starts, ends = np.transpose([(window.start, window.end) for window in self.windows])
        return np.all((times >= starts) & (times <= ends), axis=-1)

    def templates(self, source: Source, shift: np.ndarray) -> Templates:
        """The series of a flat batch of sources, whatever their sky position, psi, phase and time."""
        series, norms = [], []
        for ratios, (data_weights, norm_weights) in zip(self._ratios(source, shift), self._weights, strict=True):
            count, harmonics, hands, nodes = ratios.shape
            by_harmonic = ratios.swapaxes(0, 1).reshape(harmonics, count * hands, nodes)
            for summary, weights in zip(data_weights, norm_weights, strict=True):
                product = (by_harmonic @ summary).reshape(harmonics, count, hands, -1)
                series.append(np.ascontiguousarray(product.swapaxes(0, 1)).reshape(count, harmonics * hands, -1))
                norms.append(_norms(ratios, weights))
        return Templates(series, np.array(norms), shift)

    def overlaps(self, templates: Templates, placing: Source) -> Overlaps:
        """For longitude, latitude, psi, theta_jn and time with shape (n, J): J places for each of n templates."""
        count, orders = len(templates.shift), len(self.model.waveform.orders)
        overlap, norm = np.zeros((), complex), np.zeros((), complex)
        for channel, (f_plus, f_cross, delay) in enumerate(self.antenna_patterns(placing)):
            gain, time = f_plus - 1j * f_cross, placing["time"] + delay + templates.shift[:, None]
            values = self._between_samples(templates.series[channel], self.channel_windows[channel], time)
            if self.model.factorises:
                left = np.sin(placing["theta_jn"] / 2) ** 2
                gain = gain * (1 - left) ** 2 + gain.conj() * left**2
                overlap = overlap + gain[..., None] * values
                norm = norm + np.abs(gain)[..., None, None] ** 2 * templates.norms[channel][:, None]
                continue
            overlap = overlap + gain[..., None] * values[..., ::2] + gain.conj()[..., None] * values[..., 1::2]
            own = templates.norms[channel].reshape(count, orders, 2, orders, 2)
            pairs = np.stack([own[:, :, 0, :, 0] + own[:, :, 1, :, 1], own[:, :, 0, :, 1], own[:, :, 1, :, 0]], axis=1)
            products = np.stack([gain * gain.conj(), gain * gain, (gain * gain).conj()], axis=-1)
            norm = norm + (products @ pairs.reshape(count, 3, -1)).reshape(*gain.shape, orders, orders)
        return Overlaps(overlap, norm)

    def antenna_patterns(self, placing: Source) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """F₊, F× and the delay in seconds of every channel."""
        first = self.data.observations[0]
        frame = first.response.geometry(placing, first.orientation)
        responses = (cast(GroundResponse, each.response) for each in self.data.observations)
        return [channel for response in responses for channel in response.antenna_patterns(frame)]

    def ln_likelihood(self, source: Source) -> np.ndarray:
        """ln L of a flat batch of whole sources, whose arrival times must lie in the windows."""
        templates = self.templates(source, self.aligned(self.coarse_phase(source))[0])
        placing = {name: np.broadcast_to(value, templates.shift.shape)[:, None] for name, value in source.items()}
        return self.overlaps(templates, placing).ln_likelihood(self.model, placing)[:, 0]

    def refined_for(self, sources: Source) -> SeriesLikelihood:
        """With more panels where these sources need them most, or with finer series if those err the more."""
        f, roughness = self.panels.frequencies, np.zeros(len(self.panels))
        ratios = self._ratios(sources, self.aligned(self.coarse_phase(sources))[0])
        spectrum = np.zeros(len(f))
        for ratio, (_, norm_weights) in zip(ratios, self._weights, strict=True):
            weights = np.abs(norm_weights[:, 0, 0]).sum(axis=0)
            roughness += self.panels.roughness(ratio) * weights.reshape(-1, PANEL).sum(axis=1)
            spectrum += weights * np.mean(np.abs(ratio) ** 2, axis=(0, 1, 2))
        # The polynomials that a panel leaves out are about a tenth of the last ones that it keeps.
        step = max(window.step for window in self.windows)
        if sampling_error(f, spectrum, self.centre, step) > 0.1 * np.sqrt(roughness.sum()) or not roughness.any():
            return replace(
                self, windows=[Window.between(w.start, w.end, min(w.step, 0.75 * step)) for w in self.windows]
            )
        return replace(self, panels=self.panels.with_roughest_split(roughness))

    def _ratios(self, source: Source, shift: np.ndarray) -> list[np.ndarray]:
        """For each observation, the components over the carrier, with shape (n, harmonics, 1 or 2, nodes)."""
        f, source = self.panels.frequencies, {**source, "time": -shift}
        if self.model.factorises:
            amplitude, phase = self.model.face_on(source, f)
            amplitude = (amplitude * self._unit).astype(np.complex64 if np.iscomplexobj(amplitude) else np.float32)
            ratios = (phasor(phase - self._carriers[0]) * amplitude)[:, None, None]
        else:
            ratios = np.empty((len(shift), len(self._carriers), 2, len(f)), np.complex64)
            for index, (_, plus, cross, phase, _) in enumerate(self.model.harmonics(source, f)):
                turn = phasor(phase - self._carriers[index]) * (self._unit / 2)
                ratios[:, index, 0] = (plus.joined() + 1j * cross.joined()) * turn
                ratios[:, index, 1] = (plus.joined() - 1j * cross.joined()) * turn
        return [
            ratios * calibration.factor(source, f)[..., None, None, :].astype(np.complex64) if calibration else ratios
            for calibration in (each.detector.calibration for each in self.data.observations)
        ]

    def _between_samples(self, series: np.ndarray, window: Window, time: np.ndarray) -> np.ndarray:
        """Series of shape (n, components, times) at times of shape (n, J), with shape (n, J, components)."""
        count, components, size = series.shape
        place = np.clip((time - window.start) / window.step + window.margin, TAPS // 2 - 1, size - TAPS // 2 - 1e-6)
        whole = place.astype(np.intp)
        weights = np.vander((place - whole - 0.5).ravel(), TAPS, increasing=True) @ _TAP_POLYNOMIALS
        rows = (np.arange(count)[:, None] * (components * size) + whole - (TAPS // 2 - 1))[..., None]
        windows = np.lib.stride_tricks.sliding_window_view(series.ravel(), TAPS)
        values = np.einsum(
            "njct,njt->njc", windows[rows + size * np.arange(components)], weights.reshape(*time.shape, -1)
        )
        return values * np.exp(-2j * pi * self.centre * time)[..., None]

    @cached_property
    def _coarse_carrier(self) -> np.ndarray:
        return self.coarse_phase(self.carrier)

    @cached_property
    def _carriers(self) -> list[np.ndarray]:
        return [self.model.phase(self.carrier, self.panels.frequencies, m) for m in self.model.waveform.orders]

    @cached_property
    def _noise_level(self) -> float:
        """The amplitude, over f^(-7/6), of an inspiral with an SNR of 1. Single precision cannot hold a strain²."""
        return float(
            sum(np.sum(each.weights * each.frequencies ** (-7 / 3)) for each in self.data.observations) ** -0.5
        )

    @cached_property
    def _unit(self) -> np.ndarray:
        return self.panels.frequencies ** (7 / 6) / self._noise_level

    @cached_property
    def _weights(self) -> list[tuple[list[np.ndarray], np.ndarray]]:
        """For each observation: each channel's W, shape (harmonics, nodes, times), and V as in ``Rule``."""
        data, orders, windows, weights = self.data, self.model.waveform.orders, iter(self.channel_windows), []
        turns = np.array([phasor(self.model.phase(self.carrier, data.frequencies, m)) for m in orders])
        for each in data.observations:
            seen = np.array([each.sees(m) for m in orders])[:, None]
            weighted = each.weights * each.strain.conj() * (self._noise_level * each.frequencies ** (-7 / 6))
            summaries = []
            for row, window in zip(data.on_common_grid(each, weighted), windows, strict=False):
                times = window.start + window.step * np.arange(-window.margin, window.size + window.margin)
                summaries.append(self.panels.projected_series(row * turns * seen, times, self.centre))
            own = turns[None][..., np.searchsorted(data.frequencies, each.frequencies)]
            norm_weights = cross_weights(self.panels, data, each, own) * (seen * seen.T)[..., None] / self._unit**2
            weights.append((summaries, norm_weights.astype(np.complex64)))
        return weights

    @cached_property
    def _overlap_of_cells(self) -> np.ndarray:
        """The share of each interval between coarse frequencies that lies in each panel, shape (intervals, panels)."""
        cells, (low, high) = np.log(self.coarse.frequencies)[:, None], self.panels.limits
        return np.maximum(np.minimum(cells[1:], high) - np.maximum(cells[:-1], low), 0) / np.diff(cells, axis=0)

    @cached_property
    def _inexact_power(self) -> np.ndarray:
        return (self.power[1:] + self.power[:-1]) / 2 @ self._overlap_of_cells * ~self.panels.is_exact


def sampling_error(f: np.ndarray, power: np.ndarray, centre: float, step: float) -> float:
    """The error of ln L from interpolating a series with this spacing, for a signal with this SNR² at frequencies f."""
    errors = np.minimum(1e-3 * (2 * pi * (f - centre) * step) ** TAPS, 1)
    return float(power @ errors + np.sqrt(power @ errors**2))


def _norms(ratios: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ Vₘₙ uₘ uₙ* for every pair of components, with shape (n, components, components)."""
    count, harmonics, hands, _ = ratios.shape
    if harmonics * hands == 1:
        return ((ratios.real**2 + ratios.imag**2)[:, 0] @ weights[0, 0].real)[..., None].astype(np.complex64)
    norms, conjugates = np.empty((count, harmonics, hands, harmonics, hands), np.complex64), ratios.conj()
    for m in range(harmonics):
        for n in range(m + 1):
            norms[:, m, :, n] = (ratios[:, m, :, None] * conjugates[:, n, None]) @ weights[m, n]
            norms[:, n, :, m] = norms[:, m, :, n].conj().swapaxes(1, 2)
    return norms.reshape(count, harmonics * hands, -1)
