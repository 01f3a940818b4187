"""The whitened data beside the best fit: against time for a short signal, and against frequency for any."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from dephase.data.observation import Data, Observation
from dephase.report.figures import COLOURS, new_figure, plain

_DATA_COLOUR = "#777777"
_LONGEST_WINDOW = 1.0  # s
_MOST_BINS = 2**15


Strains = Sequence[np.ndarray]  # one for each observation


def whitened_series(observation: Observation, strain: np.ndarray, top: float) -> tuple[np.ndarray, np.ndarray]:
    """Times from the epoch, and the analytic signal (channels, n) below ``top`` Hz; noise has variance 1 per part."""
    assert observation.segment is not None
    f, start = observation.frequencies, observation.segment[0]
    step, kept = f[1] - f[0], (f <= top) & np.isfinite(observation.psd)
    count = 2 ** int(np.ceil(np.log2(8 * top / step)))
    shifted = strain * np.sqrt(observation.weights) * np.exp(2j * np.pi * f * start)
    spectrum = np.zeros((len(strain), count), complex)
    spectrum[:, np.rint(f[f <= top] / step).astype(int)] = shifted[:, f <= top]
    series = np.fft.ifft(spectrum, norm="forward") / np.sqrt(np.maximum(kept.sum(axis=1, keepdims=True), 1))
    return start + np.arange(count) / (count * step), series


def time_figure(data: Data, fits: Mapping[str, Strains]) -> Figure | None:
    """Each channel around the merger. None if the signal is too long to see, or a grid is not a Fourier grid."""
    if any(each.segment is None or each.frequencies.size > _MOST_BINS for each in data.observations):
        return None
    best = next(iter(fits.values()))
    top = _holding(data.frequencies, _summed(data, [np.abs(strain) ** 2 for strain in best]), 0.999)
    loudest = int(
        np.argmax([np.sum(each.weights * np.abs(h) ** 2) for each, h in zip(data.observations, best, strict=True)])
    )
    times, series = whitened_series(data.observations[loudest], best[loudest], top)
    start, end = _holding(times, np.sum(np.abs(series) ** 2, axis=0), [0.1, 0.99])
    if end - start > _LONGEST_WINDOW:
        return None
    limits, channels = (start - 0.6 * (end - start), end + 0.3 * (end - start)), data.instrument.channels
    figure, panels = new_figure(len(channels), height=1 + 1.4 * len(channels), sharex=True, squeeze=False)
    shown = {"data": [each.strain for each in data.observations], **fits}
    for colour, (name, strains) in zip((_DATA_COLOUR, *COLOURS), shown.items(), strict=False):
        pairs = (whitened_series(each, strain, top) for each, strain in zip(data.observations, strains, strict=True))
        for panel, (times, row) in zip(panels[:, 0], ((t, row) for t, rows in pairs for row in rows.real), strict=True):
            inside, style = (times > limits[0]) & (times < limits[1]), "--" if colour == COLOURS[1] else "-"
            panel.plot(
                times[inside], row[inside], style, color=colour, linewidth=0.7 if name == "data" else 1.3, label=name
            )
    for panel, channel in zip(panels[:, 0], channels, strict=True):
        panel.set(ylabel=f"{plain(channel)} [σ]", xlim=limits)
    panels[-1, 0].set_xlabel(f"Time from {data.epoch:.13g} [s]")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="upper right", ncols=3, frameon=False, fontsize=9)
    return figure


def band_overlaps(data: Data, strains: Strains, template: Strains, edges: np.ndarray) -> np.ndarray:
    """The complex matched-filter SNR, ⟨a|h⟩/√(h|h), of each band over all channels; noise has variance 1 per part."""
    bands = np.searchsorted(edges, data.frequencies, side="right")
    product = _summed(data, [a * h.conj() for a, h in zip(strains, template, strict=True)])
    real, imag, power = (
        np.bincount(bands, values, len(edges) + 1)[1:-1]
        for values in (product.real, product.imag, _summed(data, [np.abs(h) ** 2 for h in template]))
    )
    return (real + 1j * imag) / np.sqrt(np.where(power > 0, power, np.nan))


def frequency_figure(data: Data, fits: Mapping[str, Strains]) -> Figure:
    """The data projected on the first fit in logarithmic bands: its SNR, and its phase relative to that fit."""
    best = next(iter(fits.values()))
    power = _summed(data, [np.abs(strain) ** 2 for strain in best])
    low, high = _holding(data.frequencies, power, [0.001, 0.999])
    edges = np.geomspace(low, high, 1 + int(np.clip(np.sqrt(power.sum()) / 1.5, 6, 40)))
    scale, unit = (1e3, "mHz") if high < 1 else (1, "Hz")
    centres = scale * np.sqrt(edges[1:] * edges[:-1])
    expected = band_overlaps(data, best, best, edges).real
    # The phase of a band whose SNR is below 2 is mostly noise.
    clear = np.where(expected > 2, 1, np.nan)
    figure, (amplitude, phase) = new_figure(2, height=4.2, sharex=True)
    observed = band_overlaps(data, [each.strain for each in data.observations], best, edges)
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


def _summed(data: Data, values: Strains) -> Any:
    """4 Δf/S times the values, summed over channels, at each of the data's frequencies."""
    pairs = zip(data.observations, values, strict=True)
    return sum(data.on_common_grid(each, np.sum(each.weights * part, axis=0)) for each, part in pairs)


def _holding(grid: np.ndarray, power: np.ndarray, shares: float | list[float]) -> Any:
    """Where the running sum of the power reaches each share."""
    return np.interp(shares, np.cumsum(power) / power.sum(), grid)
