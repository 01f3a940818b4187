"""The whitened data beside the best fit: against time for a short signal, and against frequency for any."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from dephase.data.observation import Data
from dephase.report.figures import COLOURS, new_figure, plain

_DATA_COLOUR = "#777777"
_LONGEST_WINDOW = 1.0  # s
_MOST_BINS = 2**15


def whitened_series(data: Data, strain: np.ndarray, top: float) -> tuple[np.ndarray, np.ndarray]:
    """Times from the epoch, and the analytic signal (channels, n) below ``top`` Hz; noise has variance 1 per part."""
    assert data.segment is not None
    step, kept = data.frequencies[1] - data.frequencies[0], (data.frequencies <= top) & np.isfinite(data.psd)
    count = 2 ** int(np.ceil(np.log2(8 * top / step)))
    shifted = strain * np.sqrt(data.weights) * np.exp(2j * np.pi * data.frequencies * data.segment[0])
    band = data.frequencies <= top
    spectrum = np.zeros((len(strain), count), complex)
    spectrum[:, np.rint(data.frequencies[band] / step).astype(int)] = shifted[:, band]
    series = np.fft.ifft(spectrum, norm="forward") / np.sqrt(np.maximum(kept.sum(axis=1, keepdims=True), 1))
    return data.segment[0] + np.arange(count) / (count * step), series


def time_figure(data: Data, fits: Mapping[str, np.ndarray]) -> Figure | None:
    """Each channel around the merger. None if the signal is too long to see, or the grid is not a Fourier grid."""
    uniform = data.segment is not None and np.allclose(np.diff(data.frequencies) * np.ptp(data.segment), 1)
    if not uniform or data.frequencies.size > _MOST_BINS:
        return None
    best = next(iter(fits.values()))
    top = _holding(data.frequencies, np.sum(data.weights * np.abs(best) ** 2, axis=0), 0.999)
    times, series = whitened_series(data, best, top)
    start, end = _holding(times, np.sum(np.abs(series) ** 2, axis=0), [0.1, 0.99])
    if end - start > _LONGEST_WINDOW:
        return None
    shown = (times > start - 0.6 * (end - start)) & (times < end + 0.3 * (end - start))
    figure, panels = new_figure(len(best), height=1 + 1.4 * len(best), sharex=True, squeeze=False)
    for colour, (name, strain) in zip((_DATA_COLOUR, *COLOURS), {"data": data.strain, **fits}.items(), strict=False):
        for panel, row in zip(panels[:, 0], whitened_series(data, strain, top)[1].real, strict=True):
            style = "--" if colour == COLOURS[1] else "-"
            panel.plot(
                times[shown], row[shown], style, color=colour, linewidth=0.7 if name == "data" else 1.3, label=name
            )
    for panel, channel in zip(panels[:, 0], data.instrument.channels, strict=True):
        panel.set(ylabel=f"{plain(channel)} [σ]", xlim=times[shown][[0, -1]])
    panels[-1, 0].set_xlabel(f"Time from {data.epoch:.13g} [s]")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="upper right", ncols=3, frameon=False, fontsize=9)
    return figure


def band_overlaps(data: Data, strain: np.ndarray, template: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The complex matched-filter SNR, ⟨a|h⟩/√(h|h), of each band over all channels; noise has variance 1 per part."""
    bands = np.searchsorted(edges, data.frequencies, side="right")

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(bands, np.sum(data.weights * values, axis=0), len(edges) + 1)[1:-1]

    product, power = strain * template.conj(), summed(np.abs(template) ** 2)
    return (summed(product.real) + 1j * summed(product.imag)) / np.sqrt(np.where(power > 0, power, np.nan))


def frequency_figure(data: Data, fits: Mapping[str, np.ndarray]) -> Figure:
    """The data projected on the first fit in logarithmic bands: its SNR, and its phase relative to that fit."""
    best = next(iter(fits.values()))
    power = np.sum(data.weights * np.abs(best) ** 2, axis=0)
    low, high = _holding(data.frequencies, power, [0.001, 0.999])
    edges = np.geomspace(low, high, 1 + int(np.clip(np.sqrt(power.sum()) / 1.5, 6, 40)))
    scale, unit = (1e3, "mHz") if high < 1 else (1, "Hz")
    centres = scale * np.sqrt(edges[1:] * edges[:-1])
    expected = band_overlaps(data, best, best, edges).real
    # The phase of a band whose SNR is below 2 is mostly noise.
    clear = np.where(expected > 2, 1, np.nan)
    figure, (amplitude, phase) = new_figure(2, height=4.2, sharex=True)
    observed = band_overlaps(data, data.strain, best, edges)
    points = {"fmt": "o", "color": _DATA_COLOUR, "markersize": 3, "linewidth": 0.8}
    amplitude.errorbar(centres, observed.real, 1, label="data", **points)
    phase.errorbar(centres, clear * np.angle(observed), 1 / expected, **points)
    for style, (name, strain) in zip(("-", "--"), fits.items(), strict=False):
        overlaps = band_overlaps(data, strain, best, edges)
        amplitude.plot(centres, overlaps.real, style, label=name)
        phase.plot(centres, clear * np.angle(overlaps), style)
    amplitude.set_ylabel("SNR in each band")
    phase.set(xscale="log", xlabel=f"Frequency [{unit}]", ylabel="Phase offset [rad]")
    phase.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else range(1, 10)))
    phase.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    phase.xaxis.set_minor_locator(NullLocator())
    figure.legend(loc="upper right", ncols=3, frameon=False, fontsize=9)
    return figure


def _holding(grid: np.ndarray, power: np.ndarray, shares: float | list[float]) -> Any:
    """Where the running sum of the power reaches each share."""
    return np.interp(shares, np.cumsum(power) / power.sum(), grid)
