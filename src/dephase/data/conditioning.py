"""From strain in time to Data: cut a segment, window it, transform it and pair it with a noise curve.

The conventions are bilby's: a symmetric Tukey window, d(f) = Δt Σ w d exp(-2πift), both band edges included, and
no correction of the PSD for the window, since a signal in its flat part is not attenuated.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from math import isfinite

import numpy as np

from dephase.data.observation import Data
from dephase.data.spectrum import check_whitening, estimate_psd
from dephase.detectors.ground import network
from dephase.detectors.noise import NoiseCurve
from dephase.errors import InputError

LONGEST_SEGMENT = 2048.0  # s
_MOST_SAMPLES = 2**25  # in the segment
_AFTER_TRIGGER = 2.0  # s
_HIGHEST_DEFAULT_FREQUENCY = 1024.0  # Hz
_FEWEST_STRETCHES, _MOST_STRETCHES = 5, 128
_MARGIN_BINS = 8  # a PSD is estimated this far beyond the band, so that its smoothing is centred at the edges


@dataclass(frozen=True, eq=False)
class StrainSeries:
    """Evenly sampled strain. Gaps are NaN."""

    values: np.ndarray
    start: float  # GPS time of the first sample, s
    rate: float  # Hz
    detector: str | None = None  # if the file names one

    @property
    def end(self) -> float:
        return self.start + len(self.values) / self.rate


@dataclass(frozen=True)
class Segment:
    """The analysed stretch of time (GPS seconds), its window and its band (Hz)."""

    trigger_time: float
    start_time: float
    duration: float
    window_roll_off: float
    minimum_frequency: float
    maximum_frequency: float | None  # None: as high as the strain and the curves allow, up to 1024 Hz

    @classmethod
    def around(
        cls,
        trigger_time: float,
        *,
        start_time: float | None = None,
        duration: float | None = None,
        window_roll_off: float | None = None,
        minimum_frequency: float | None = None,
        maximum_frequency: float | None = None,
    ) -> "Segment":
        """By default 4 s that end 2 s after the trigger, with 0.4 s tapers, from 20 Hz."""
        duration = 4.0 if duration is None else duration
        return cls(
            trigger_time,
            trigger_time + min(_AFTER_TRIGGER, duration / 2) - duration if start_time is None else start_time,
            duration,
            0.4 if window_roll_off is None else window_roll_off,
            20.0 if minimum_frequency is None else minimum_frequency,
            maximum_frequency,
        )

    def __post_init__(self) -> None:
        if not all(value is None or isfinite(value) for value in vars(self).values()):
            raise InputError(f"times and frequencies must be finite: {self}")
        if not 0 < self.duration <= LONGEST_SEGMENT:
            raise InputError(
                f"duration is {self.duration:g} s; a segment of strain can last up to {LONGEST_SEGMENT:g} s"
            )
        if not 0 <= 2 * self.window_roll_off < self.duration:
            raise InputError("window_roll_off must lie between 0 and half the duration")
        first, last = self.start_time + self.window_roll_off, self.start_time + self.duration - self.window_roll_off
        if not first < self.trigger_time < last:
            raise InputError(
                f"trigger_time {self.trigger_time:.3f} is outside the untapered part of the segment, "
                f"{first:.3f} to {last:.3f}; change start_time or duration"
            )
        if not 0 < self.minimum_frequency < (np.inf if self.maximum_frequency is None else self.maximum_frequency):
            raise InputError("minimum_frequency must be above 0 and below maximum_frequency")

    @property
    def wanted(self) -> tuple[float, float]:
        """The GPS times between which strain is of use, for the segment or for its PSD."""
        reach = min((_MOST_STRETCHES / 4 + 1) * self.duration, 2 * LONGEST_SEGMENT)
        return self.start_time - reach, self.start_time + self.duration + reach


def condition(
    strain: Mapping[str, StrainSeries], noise: Mapping[str, NoiseCurve], segment: Segment, check_noise: bool = True
) -> Data:
    """Data of the detectors in ``strain``. Those without a curve in ``noise`` get one estimated off the source."""
    for name, series in strain.items():
        _check_coverage(name, series, segment)
    bins = _band_bins(strain, noise, segment)
    frequencies = bins / segment.duration
    transforms, curves = [], {}
    for name, series in strain.items():
        size = round(segment.duration * series.rate)
        first = int(np.clip(round((segment.start_time - series.start) * series.rate), 0, len(series.values) - size))
        window = _tukey(size, 2 * segment.window_roll_off / segment.duration)
        samples = series.values[first : first + size]
        if (missing := np.flatnonzero(~np.isfinite(samples))).size:
            low, high = series.start + (first + missing[[0, -1]]) / series.rate
            raise InputError(f"{name} has no data (NaN) in the segment, between {low:.3f} and {high:.3f}")
        if not np.ptp(samples):
            raise InputError(f"{name} has constant strain in the segment; was the detector observing?")
        wide = np.arange(max(bins[0] - _MARGIN_BINS, 1), min(bins[-1] + _MARGIN_BINS, size // 2) + 1)
        transform, band = np.fft.rfft(samples * window)[wide] / series.rate, bins - wide[0]
        to_psd = 2 / (segment.duration * np.mean(window**2))
        on_source, off_source = to_psd * np.abs(transform) ** 2, to_psd * _off_source_power(series, first, window, wide)
        curves[name] = noise.get(name) or _estimated_curve(name, wide / segment.duration, off_source, on_source)
        if check_noise and name in noise:
            label, psd = f"the noise curve of {name} ({noise[name].name})", noise[name].psd(frequencies)
            known = band[np.isfinite(psd)]
            psd = psd[np.isfinite(psd)]
            check_whitening(label, wide[known] / segment.duration, on_source[known] / psd, off_source[:, known] / psd)
        # GPS times are subtracted first: the differences are exact, whereas a sum near 1e9 s rounds by 1e-7 s.
        delay = (series.start - segment.trigger_time) + first / series.rate
        transforms.append(transform[band] * np.exp(-2j * np.pi * frequencies * delay))
    instrument = network(*strain, sensitivity=dict(curves))
    if len(instrument.channels) != len(strain):
        raise InputError("strain can be given for single interferometers only, not for the ET triangle")
    start = segment.start_time - segment.trigger_time
    return Data(
        instrument=instrument,
        frequencies=frequencies,
        bandwidths=np.full(bins.size, 1 / segment.duration),
        strain=np.array(transforms),
        psd=np.array([curve.psd(frequencies) for curve in curves.values()]),
        epoch=segment.trigger_time,
        segment=(start, start + segment.duration),
    )


def check_band(name: str, curve: NoiseCurve, low: float | None, high: float | None) -> None:
    """Refuse a band that a curve does not cover. Tables often stop one row short of a round frequency."""
    first, last = curve.band
    steps = np.diff(curve.frequencies[[0, 1, -2, -1]])[::2]
    below, above = first - min(steps[0], 0.05 * first), last + min(steps[1], 0.05 * last)
    for key, frequency in (("minimum_frequency", low), ("maximum_frequency", high)):
        if frequency is not None and not below <= frequency <= above:
            raise InputError(
                f"{key} = {frequency:g} Hz is outside the noise curve of {name} ({curve.name}), "
                f"which covers {first:g} to {last:g} Hz"
            )


def _check_coverage(name: str, series: StrainSeries, segment: Segment) -> None:
    span = f"{name}'s strain, which covers {series.start:.3f} to {series.end:.3f}"
    if series.detector not in (None, name):
        raise InputError(f"the strain given for {name} was recorded by {series.detector}")
    if not series.start <= segment.trigger_time <= series.end:
        raise InputError(f"trigger_time {segment.trigger_time:.3f} is outside {span}")
    end, slack = segment.start_time + segment.duration, 0.5 / series.rate
    if segment.start_time < series.start - slack or end > series.end + slack:
        raise InputError(f"the segment from {segment.start_time:.3f} to {end:.3f} reaches outside {span}")
    size = segment.duration * series.rate
    if abs(size - round(size)) > 1e-6:
        raise InputError(
            f"duration {segment.duration:g} s is no whole number of samples at {series.rate:g} Hz ({name})"
        )
    if size > _MOST_SAMPLES:
        raise InputError(
            f"{name}'s segment has {size:,.0f} samples, over the limit of {_MOST_SAMPLES:,}; downsample it"
        )


def _band_bins(strain: Mapping[str, StrainSeries], noise: Mapping[str, NoiseCurve], segment: Segment) -> np.ndarray:
    """The indices k of the frequencies k/duration in the band."""
    nyquist = min(series.rate for series in strain.values()) / 2
    # Anti-aliasing filters empty the top of the spectrum.
    default = min(_HIGHEST_DEFAULT_FREQUENCY, 0.8 * nyquist, *(curve.band[1] for curve in noise.values()))
    low, high = segment.minimum_frequency, segment.maximum_frequency or default
    if high > nyquist:
        raise InputError(f"maximum_frequency = {high:g} Hz is above the strain's Nyquist frequency, {nyquist:g} Hz")
    for name, curve in noise.items():
        check_band(name, curve, low, high)
    bins = np.arange(np.ceil(low * segment.duration - 1e-9), np.floor(high * segment.duration + 1e-9) + 1, dtype=int)
    if bins.size < 8:
        raise InputError(f"the band from {low:g} to {high:g} Hz holds fewer than 8 frequencies")
    return bins


def _tukey(size: int, tapered_share: float) -> np.ndarray:
    """scipy.signal's Tukey window, which takes a second to import."""
    if not tapered_share:
        return np.ones(size)
    from_end = np.minimum(np.arange(size), np.arange(size)[::-1]) / (size - 1)
    return np.sin(np.pi * np.minimum(from_end / tapered_share, 0.5)) ** 2


def _off_source_power(series: StrainSeries, first: int, window: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """|d(f)|² of the nearest overlapping stretches without gaps on both sides of the segment, (stretches, n).

    They get the segment's own window, so that they hold the same leakage from lines and low frequencies.
    """
    size, hop = window.size, window.size // 4
    starts = [*range(first - size, -1, -hop), *range(first + size, len(series.values) - size + 1, hop)]
    stretches = (series.values[start : start + size] for start in sorted(starts, key=lambda s: abs(s - first)))
    usable = (samples for samples in stretches if np.isfinite(samples).all() and np.ptp(samples))
    most = min(_MOST_STRETCHES, max(_FEWEST_STRETCHES, 4 * _MOST_SAMPLES // size))
    power = [np.abs(np.fft.rfft(samples * window)[bins] / series.rate) ** 2 for samples in islice(usable, most)]
    return np.reshape(power, (-1, bins.size))


def _estimated_curve(name: str, frequencies: np.ndarray, off_source: np.ndarray, on_source: np.ndarray) -> NoiseCurve:
    if len(off_source) < _FEWEST_STRETCHES:
        raise InputError(
            f"{name} has too little strain around the segment to estimate its noise: give strain at least four "
            "times as long as the segment, or a noise curve as asd or psd"
        )
    psd = estimate_psd(frequencies, off_source, on_source)
    return NoiseCurve(f"estimated from {len(off_source)} stretches", frequencies, psd)
