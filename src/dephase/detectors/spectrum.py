"""Noise of real strain: its PSD from off-source periodograms, and whether a given curve whitens it."""

from math import log

import numpy as np

from dephase.errors import InputError

#: Half-width of the smoothing window as a share of the frequency. It biases an f⁻¹⁰ wall by less than 1%.
_SMOOTHING = 0.04
#: Periodogram values to average at most: enough for an error of a few per cent.
_ENOUGH_VALUES = 1200
_LINE_SIGMAS = 2.5
#: Gaussian noise exceeds this whitened power in one bin of e¹⁰⁰; the margin is for lines that wander.
_LOUDEST_BIN = 100.0
_WORST_LEVEL = 3.0


def estimate_psd(frequencies: np.ndarray, periodograms: np.ndarray) -> np.ndarray:
    """The median Welch estimate from periodograms of shape (stretches, n), smoothed in frequency except on lines.

    Half a minute of strain gives about ten stretches, whose median scatters by 40% from bin to bin. Dividing by so
    noisy a PSD inflates every log-likelihood, so the continuum is averaged over neighbouring bins.
    """
    ln_median = np.log(np.median(periodograms, axis=0))
    bins = np.arange(frequencies.size)
    reach = _SMOOTHING * frequencies / (frequencies[1] - frequencies[0])
    reach = np.clip(reach, 2, max(2, _ENOUGH_VALUES / 2 / len(periodograms))).astype(int)
    rough = _running_median(ln_median, 2 * reach)
    excess = ln_median - rough
    lines = excess > _LINE_SIGMAS * 1.4826 * np.median(np.abs(excess))
    lines = np.convolve(lines, np.ones(3), "same") > 0
    # Averaging the excess, not the level, keeps a gap or the end of the band from tilting the result on a slope.
    low, high = np.maximum(bins - reach, 0), np.minimum(bins + reach + 1, bins.size)
    sums, counts = (np.concatenate([[0], np.cumsum(values)]) for values in (excess * ~lines, ~lines))
    psd = np.exp(rough + (sums[high] - sums[low]) / np.maximum(counts[high] - counts[low], 1))
    psd = np.where(lines, np.maximum(psd, np.exp(ln_median)), psd)
    # Whitened power is exponential with median ln 2. This removes the median's bias for any overlap of stretches.
    return psd * np.median(periodograms / psd) / log(2)


def check_whitening(label: str, frequencies: np.ndarray, on_source: np.ndarray, off_source: np.ndarray) -> None:
    """Refuse a curve under which whitened power, (n,) in the segment and (stretches, n) around it, is far from 1."""
    # A loud signal raises a broad band, so a line is judged against its surroundings.
    surroundings = np.maximum(_running_median(on_source, np.full(on_source.size, 32)) / log(2), 1)
    loud = np.flatnonzero(on_source > _LOUDEST_BIN * surroundings)
    faults = []
    if loud.size:
        groups = np.split(loud, np.flatnonzero(np.diff(frequencies[loud]) > 2) + 1)
        peaks = sorted((group[on_source[group].argmax()] for group in groups), key=lambda peak: -on_source[peak])
        faults += [f"{on_source[peak]:,.0f} at {frequencies[peak]:.1f} Hz" for peak in peaks[:5]]
    power = off_source if len(off_source) else on_source[None]
    octaves = np.log2(frequencies / frequencies[0]).astype(int)
    for octave in np.unique(octaves):
        inside = octaves == octave
        level = np.median(power[:, inside]) / log(2)
        if inside.sum() >= 32 and not 1 / _WORST_LEVEL < level < _WORST_LEVEL:
            faults.append(f"{level:.2g} from {frequencies[inside][0]:g} to {frequencies[inside][-1]:g} Hz")
    if faults:
        raise InputError(
            f"{label} does not whiten the strain: the power, which should be near 1, is {'; '.join(faults)}"
        )


def _running_median(values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The median within ``reach`` bins of each bin, computed at every few bins and interpolated."""
    last = values.size - 1
    knots = [0]
    while knots[-1] < last:
        knots.append(min(knots[-1] + max(reach[knots[-1]] // 2, 1), last))
    windows = [(max(knot - reach[knot], 0), min(knot + reach[knot], last)) for knot in knots]
    medians = [np.median(values[low : high + 1]) for low, high in windows]
    return np.interp(np.arange(values.size), knots, medians)
