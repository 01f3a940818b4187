"""The PSD of real strain, from the periodograms of stretches around the segment."""

from math import log

import numpy as np

#: Half-width of the smoothing window as a share of the frequency. It biases an f⁻¹⁰ wall by less than 1%.
_SMOOTHING = 0.04
#: Periodogram values to average at most: enough for an error of a few per cent.
_ENOUGH_VALUES = 2400
_LINE_SIGMAS = 2.5
#: Whitened power that Gaussian noise exceeds in one bin of 10⁸.
_TRANSIENT_LINE = 18.0
#: The median of fewer bins than this scatters too much to be judged.
_FEWEST_BINS = 32


def tukey(size: int, tapered_share: float) -> np.ndarray:
    """scipy.signal's Tukey window, which takes a second to import."""
    if not tapered_share:
        return np.ones(size)
    from_end = np.minimum(np.arange(size), np.arange(size)[::-1]) / (size - 1)
    return np.sin(np.pi * np.minimum(from_end / tapered_share, 0.5)) ** 2


def octaves(frequencies: np.ndarray) -> list[np.ndarray]:
    """A mask of each octave of increasing ``frequencies`` that has enough of them for a steady median."""
    numbers = np.log2(frequencies / frequencies[0]).astype(int)
    return [numbers == number for number in np.flatnonzero(np.bincount(numbers) >= _FEWEST_BINS)]


def estimate_psd(frequencies: np.ndarray, periodograms: np.ndarray, on_source: np.ndarray) -> np.ndarray:
    """The median Welch estimate from periodograms of shape (stretches, n), smoothed in frequency except on lines.

    Half a minute of strain leaves a median that scatters by 40% from bin to bin. Dividing by so noisy a PSD inflates
    every log-likelihood, so the continuum is averaged over neighbouring bins. The segment's own periodogram,
    ``on_source``, is used only where it has a narrow line that the others lack.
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
    psd *= np.median(periodograms / psd) / log(2)
    return np.where(prominence(on_source / psd) > _TRANSIENT_LINE, on_source, psd)


def prominence(whitened: np.ndarray) -> np.ndarray:
    """Whitened power over that of its surroundings, which tells a line from the broad band of a loud signal."""
    return whitened / np.maximum(_running_median(whitened, np.full(whitened.size, 32)) / log(2), 1)


def _running_median(values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The median within ``reach`` bins of each bin, computed at every few bins and interpolated."""
    last = values.size - 1
    knots = [0]
    while knots[-1] < last:
        knots.append(min(knots[-1] + max(reach[knots[-1]] // 2, 1), last))
    windows = [(max(knot - reach[knot], 0), min(knot + reach[knot], last)) for knot in knots]
    medians = [np.median(values[low : high + 1]) for low, high in windows]
    return np.interp(np.arange(values.size), knots, medians)
