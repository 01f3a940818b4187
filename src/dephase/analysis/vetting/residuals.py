"""Is anything left? The loudest sine-Gaussian in the residual, as in a Q-scan (Chatterji et al. 2004)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from scipy.fft import ifft, next_fast_len

from dephase.analysis.vetting.fits import Fit, whitened_strain
from dephase.data.artefacts import Wavelet, whitened_measure
from dephase.data.nearby import nearby_noise
from dephase.data.observation import Data, Observation
from dephase.evidence.search import as_found
from dephase.results.vetting import Residuals

#: From a blip to an arch of scattered light.
QUALITIES = (3.0, 8.0, 24.0, 64.0)
#: Seconds that a scan can tell apart. Finer bins of frequency are summed, which dims whatever lies beyond.
_SPAN = 4.0
_HIGHEST = 512.0  # Hz
#: The scan starts where this share of the signal's SNR² is still to come, but within these seconds before the merger.
_SCANNED_SHARE, _BEFORE = 0.9, (0.4, 1.4)
_AFTER = 0.1  # s
#: Stretches of noise, and the most values that they may take together.
_COMPARED, _MOST_VALUES = 99, 8e6
#: A band is troubled if this many stretches, which is more than one glitch fills, hold a tile of this SNR below this
#: frequency in Hz. Gaussian noise gives such a tile in one stretch of a thousand.
_RECURRING, _TRANSIENT, _SCATTERING = 4, 5.0, 60.0


@dataclass(frozen=True, eq=False)
class Row:
    """The SNR² of wavelets of one frequency and quality, for several sets of data."""

    frequency: float  # Hz
    quality: float
    times: np.ndarray  # (times,) s, after each channel's own arrival time
    power: np.ndarray  # (channels, sets, times)


def can_be_scanned(data: Data) -> bool:
    """Whether every detector is on the ground."""
    return not any(each.detector.in_space for each in data.observations)


def scan(
    data: Data,
    whitened: list[np.ndarray],
    arrivals: np.ndarray,
    window: tuple[float, float],
    qualities: tuple[float, ...] = QUALITIES,
) -> Iterator[Row]:
    """The rows of a scan, whose mean power in Gaussian noise is 2.

    ``whitened`` has the shape (sets, channels, n) for each observation. Times run over a ``window``, in seconds after
    each channel's time in ``arrivals``.
    """
    low, high = data.band[0], min(data.band[1], max(_HIGHEST, 2 * data.band[0]))
    middle, spectra, norms = np.mean(window), [], []
    f = np.arange(int(data.band[1] * _SPAN) + 2) / _SPAN
    channels = (
        (each, values[:, c])
        for each, values in zip(data.observations, whitened, strict=True)
        for c in range(values.shape[1])
    )
    for (observation, values), arrival in zip(channels, arrivals, strict=True):
        bins, measure = np.rint(observation.frequencies * _SPAN).astype(int), whitened_measure(observation)
        used, starts = np.unique(bins, return_index=True)
        spectra.append(np.zeros((len(values), len(f)), np.complex64))
        centred = values * (measure * np.exp(2j * np.pi * observation.frequencies * (arrival + middle)))
        spectra[-1][:, used] = np.add.reduceat(centred, starts, axis=1)
        norms.append(np.bincount(bins, measure**2, len(f)))
    stacked, norm = np.array(spectra), np.array(norms)
    for quality in qualities:
        for centre in np.geomspace(low, high, int(quality * np.log(high / low)) + 2):
            near = slice(*np.searchsorted(f, centre * (1 + np.array([-2.5, 2.5]) / quality)))
            size = np.exp(-((quality * (f[near] / centre - 1)) ** 2) / 2)
            count = next_fast_len(max(2 * len(size), 16))
            times = np.fft.fftfreq(count, 1 / _SPAN) + middle
            inside = np.flatnonzero((times >= window[0]) & (times <= window[1]))
            inside = inside[np.argsort(times[inside])]
            series = ifft(stacked[..., near] * size.astype(np.float32), count, norm="forward")[..., inside]
            yield Row(
                centre, quality, times[inside], np.abs(series) ** 2 / (norm[:, near] @ size**2 + 1e-30)[:, None, None]
            )


def loudest_wavelet(data: Data, observation: Observation, whitened: np.ndarray, window: tuple[float, float]) -> Wavelet:
    """The tile with the most power in one interferometer's whitened values, within seconds of the trigger."""
    own, sets = Data((observation,), data.epoch), [whitened[None, None]]
    edges = np.linspace(*window, int(np.ptp(window) / (_SPAN / 2)) + 2)
    rows = (row for piece in pairwise(edges) for row in scan(own, sets, np.zeros(1), piece))
    row = max(rows, key=lambda each: each.power.max())
    return Wavelet(float(row.times[row.power.argmax()]), row.frequency, row.quality, float(row.power.max() ** 0.5))


def place(
    fit: Fit, share: float = _SCANNED_SHARE, longest: float = _BEFORE[1]
) -> tuple[np.ndarray, tuple[float, float]]:
    """Each channel's arrival time of the first sample, and the seconds around it that hold a ``share`` of its SNR²."""
    source = fit.sources(0)
    reference = as_found(fit.model, fit.data, source)
    first = np.searchsorted(np.cumsum(reference.power), (1 - share) * reference.power.sum())
    length = -float(
        fit.model.time({**source, "time": np.zeros(())}, reference.coarse.frequencies[first : first + 1])[0]
    )
    return np.asarray(reference.arrivals), (-float(np.clip(length, _BEFORE[0], longest)), _AFTER)


def troubled_bands(data: Data) -> dict[str, float]:
    """For each detector in whose nearby strain low glitches recur, as of scattered light, where they end in Hz."""
    others = list(islice(nearby_noise(data, _BEFORE[0], 0), _affordable(data))) if data.is_recorded else []
    found = {}
    for index, each in enumerate(data.observations if others else ()):
        sets = np.array([noise[index] * np.sqrt(each.weights) for noise in others])
        rows = scan(Data((each,), data.epoch), [sets], np.zeros(1), (-_BEFORE[0], 0.0), QUALITIES[1:3])
        loud = {row: row.power[0].max(axis=1) > _TRANSIENT**2 for row in rows if row.frequency < _SCATTERING}
        if loud and np.any(list(loud.values()), axis=0).sum() >= _RECURRING:
            ends = (row.frequency * (1 + 2 / row.quality) for row, stretches in loud.items() if stretches.sum() > 1)
            found[each.detector.name] = float(np.ceil(max(ends, default=0)))
    return {name: end for name, end in found.items() if end}


def _affordable(data: Data) -> int:
    return min(_COMPARED, int(_MOST_VALUES / sum(each.strain.size for each in data.observations)) + 8)


def residual_test(gr: Fit, seed: int = 0) -> Residuals | None:
    """The residual's loudest tile, in each detector and summed over them at the signal's arrival times.

    A posterior sample is subtracted, not the best fit. If GR is right, the residual then has exactly the distribution
    of the noise, and its rank among other stretches of noise is uniform. None if there is nothing to compare with.
    """
    data = gr.data
    if not can_be_scanned(data):
        return None
    arrivals, window = place(gr)
    if not (others := list(islice(nearby_noise(data, window[1] - window[0], seed), _affordable(data)))):
        return None
    sets = [
        np.array([strain - fitted, *(noise[index] * np.sqrt(each.weights) for noise in others)])
        for index, (each, strain, fitted) in enumerate(
            zip(data.observations, whitened_strain(data), gr.whitened(0), strict=True)
        )
    ]
    owners = np.array([each.detector.name for each in data.observations for _ in each.strain])
    membership = {name: owners == name for name in dict.fromkeys(owners.tolist())} | {"": owners != ""}
    peaks = {name: np.zeros(1 + len(others)) for name in membership}
    places = {}
    for row in scan(data, sets, arrivals, window):
        for name, members in membership.items():
            power = row.power[members].sum(axis=0)
            if power[0].max() > peaks[name][0]:
                places[name] = {
                    "time": float(row.times[power[0].argmax()] + arrivals[members][0]),
                    "frequency": float(row.frequency),
                }
            peaks[name] = np.maximum(peaks[name], power.max(axis=1))
    ranked = {
        name: {"p_value": float(np.mean(each >= each[0])), "snr": float(each[0] ** 0.5)} for name, each in peaks.items()
    }
    together = ranked.pop("")
    detectors = {name: found | places.get(name, {"time": 0.0, "frequency": 0.0}) for name, found in ranked.items()}
    return Residuals(together["p_value"], together["snr"], len(others), detectors)
