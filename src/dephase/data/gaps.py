"""Where recorded strain holds no detector noise, or noise unlike that of the analysed segment.

Nothing here needs a PSD, since a PSD can be estimated only once these times are known.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

#: Strain is flat where this many second differences in a row are below this share of their usual size. Noise never
#: is, but a constant, a straight line drawn across a gap and strain multiplied by 0.001 all are.
_FLAT_SAMPLES, _FLAT_SHARE = 16, 3e-3
#: A frame of the spectrogram is long enough to have this many frequencies in the band: 0.13 s for 20 to 512 Hz.
_FRAME_BINS = 64
_HOPS_PER_FRAME = 4
#: The side lobes of this Kaiser window lie 105 dB down, below which seismic noise and loud signals do not leak.
_KAISER_BETA = 14.0
_SAMPLES_AT_ONCE = 2**22
#: A frame is dead below this share of the live power. Gaussian noise falls so low in about one frame of 10⁸.
_DEAD_POWER = 0.08
#: The live power is this quantile over time, so that it stays right when most of the segment is dead.
_LIVE_QUANTILE = 0.8
#: Noise is compared with the segment's as a running median over this many frames (about 1 s), which scatters by 10%.
_STEADY_FRAMES = 33
#: Noise whose power differs from the segment's by more than this factor says nothing about the segment's PSD.
_LARGEST_DRIFT = 2.0
#: The segment is widened to this many seconds when its noise is measured, so that a loud merger is a small part of it.
_SHORTEST_REFERENCE = 4.0


@dataclass(frozen=True, eq=False)
class Survey:
    """What is wrong with each sample of a series. Every array is boolean, with the shape of the series."""

    blank: np.ndarray  # NaN, zero or flat: the samples were lost or filled in
    dead: np.ndarray  # the power across the band is a small share of the live detector's
    unlike: np.ndarray  # for a second or more, that power is far from the segment's

    @property
    def usable(self) -> np.ndarray:
        """The samples from which the segment's PSD may be estimated."""
        return ~(self.blank | self.dead | self.unlike)


def survey(values: np.ndarray, rate: float, segment: slice, band: tuple[float, float]) -> Survey:
    """Find the gaps in strain ``values`` sampled at ``rate`` (Hz).

    ``segment`` picks the analysed samples, and ``band`` gives the frequencies (Hz) at which noise is expected. The
    power at each time is a median over the band, so neither a chirp nor a glitch at low frequencies changes it.
    """
    blank = ~np.isfinite(values) | (values == 0) | _flat(values, segment)
    size = round(_FRAME_BINS * rate / (band[1] - band[0]))
    hop = size // _HOPS_PER_FRAME
    starts = np.arange(0, values.size - size + 1, hop)
    starts = starts[all_within(~blank, starts, size)]
    middles = starts + size // 2
    widening = max(0, round(_SHORTEST_REFERENCE * rate - (segment.stop - segment.start)) // 2)
    inside = (middles >= segment.start - widening) & (middles < segment.stop + widening)
    if not inside.any():
        return Survey(blank, np.zeros_like(blank), np.zeros_like(blank))

    power = _relative_power(values, starts, size, np.ceil(band[0] * size / rate).astype(int))
    live = max(np.quantile(power[inside], _LIVE_QUANTILE), np.median(power))
    steady = np.median(sliding_window_view(np.pad(power, _STEADY_FRAMES // 2, "symmetric"), _STEADY_FRAMES), axis=1)
    drift = steady / np.median(power[inside])

    def samples_of(frames: np.ndarray) -> np.ndarray:
        """Each frame stands for the samples that are nearer to its middle than to any other frame's."""
        return np.repeat(frames, np.diff([0, *(middles[1:] + middles[:-1]) // 2, values.size]))

    unlike = (drift > _LARGEST_DRIFT) | (drift < 1 / _LARGEST_DRIFT)
    return Survey(blank, samples_of(power < _DEAD_POWER * live), samples_of(unlike))


def all_within(mask: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """Whether ``mask`` is true throughout the ``size`` samples from each of ``starts``."""
    exceptions = np.flatnonzero(~mask)
    return np.searchsorted(exceptions, starts) == np.searchsorted(exceptions, starts + size)


def runs(mask: np.ndarray) -> np.ndarray:
    """The first index, and one past the last, of each run of true values, with shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _flat(values: np.ndarray, segment: slice) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        bends = np.abs(np.diff(values, 2))
    usual = np.quantile(np.nan_to_num(bends[segment]), _LIVE_QUANTILE)
    spans = runs(bends <= _FLAT_SHARE * usual)
    flat = np.zeros(values.size, dtype=bool)
    for first, end in spans[spans[:, 1] - spans[:, 0] >= _FLAT_SAMPLES]:
        flat[first : end + 2] = True
    return flat


def _relative_power(values: np.ndarray, starts: np.ndarray, size: int, first_bin: int) -> np.ndarray:
    """For each frame, the median over the band of its power divided by the usual power at that frequency."""
    frames, window = sliding_window_view(values, size), np.kaiser(size, _KAISER_BETA)
    batches = np.array_split(starts, 1 + starts.size * size // _SAMPLES_AT_ONCE)
    bins = slice(first_bin, first_bin + _FRAME_BINS)
    power = np.concatenate([np.abs(np.fft.rfft(frames[batch] * window)[:, bins]) ** 2 for batch in batches])
    return np.median(power / np.quantile(power, _LIVE_QUANTILE, axis=0), axis=1)
