"""From strain in time to Data: cut a segment, window it, transform it and pair it with a noise curve.

The conventions are bilby's: a symmetric Tukey window, d(f) = Δt Σ w d exp(-2πift), both band edges included, and
no correction of the PSD for the window, since a signal in its flat part is not attenuated.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from dephase.data import checks
from dephase.data.checks import Flag
from dephase.data.gaps import survey
from dephase.data.observation import Data, Observation
from dephase.data.spectrum import estimate_psd, tukey
from dephase.data.stretches import MOST_STRETCHES, Stretches
from dephase.detectors.ground import check_band, detector
from dephase.detectors.noise import NoiseCurve
from dephase.detectors.sites import Site
from dephase.errors import InputError
from dephase.parameters import GEOCENTRE

LONGEST_SEGMENT = 2048.0  # s
_MOST_SAMPLES = 2**25  # in the segment
_AFTER_TRIGGER = 2.0  # s
_HIGHEST_DEFAULT_FREQUENCY = 1024.0  # Hz
#: Anti-aliasing filters empty the spectrum above this share of the Nyquist frequency.
_UNFILTERED_SHARE = 0.8
#: Gaps are sought up to this frequency (Hz) even if the band ends lower, since a wide band shows shorter ones.
_SURVEY_REACH = 512.0
_MARGIN_BINS = 8  # a PSD is estimated this far beyond the band, so that its smoothing is centred at the edges


@dataclass(frozen=True, eq=False)
class StrainSeries:
    """Evenly sampled strain. Gaps are NaN."""

    values: np.ndarray
    start: float  # GPS time of the first sample, s
    rate: float  # Hz
    detector: str | None = None  # if the file names one
    flags: tuple[Flag, ...] = ()  # times that the file marks as unfit

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, dtype=float))
        object.__setattr__(self, "start", _seconds("the strain's start", self.start))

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
    ) -> Segment:
        """By default 4 s that end 2 s after the trigger, with 0.4 s tapers, from 20 Hz."""
        duration = 4.0 if duration is None else duration
        trigger_time = _seconds("trigger_time", trigger_time)
        default_start = trigger_time + min(_AFTER_TRIGGER, duration / 2) - duration
        return cls(
            trigger_time,
            default_start if start_time is None else _seconds("start_time", start_time),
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
        reach = min((MOST_STRETCHES / 4 + 1) * self.duration, 2 * LONGEST_SEGMENT)
        return self.start_time - reach, self.start_time + self.duration + reach


class Conditioned(NamedTuple):
    """One detector's segment in the frequency domain."""

    frequencies: np.ndarray  # (n,) Hz: the multiples of 1/duration in the band
    transform: np.ndarray  # (n,) complex, 1/Hz, with t = 0 at the trigger
    curve: NoiseCurve  # the given one, or the estimate


@dataclass(frozen=True, eq=False)
class Recording:
    """Where one detector's observation came from, so that the noise beside it can be cut in the same way."""

    series: StrainSeries
    segment: Segment  # with this detector's own band
    curve: NoiseCurve  # the given one, or the estimate

    @property
    def roll_off(self) -> float:
        """The length of each taper, in seconds."""
        return self.segment.window_roll_off


def condition(
    strain: Mapping[str, StrainSeries],
    noise: Mapping[str, NoiseCurve],
    segment: Segment,
    check_noise: bool = True,
    bands: Mapping[str, tuple[float | None, float | None]] | None = None,
    sites: Mapping[str, Site] | None = None,
) -> Data:
    """Data of the detectors in ``strain``. Those without a curve in ``noise`` get an estimated one.

    ``bands`` has the lowest and highest frequency in Hz of any detector that does not take the segment's, and
    ``sites`` the place of any that is not built in.
    """
    observations, start = [], segment.start_time - segment.trigger_time
    for name, series in strain.items():
        low, high = (bands or {}).get(name, (None, None))
        own = replace(
            segment,
            minimum_frequency=low or segment.minimum_frequency,
            maximum_frequency=high or segment.maximum_frequency,
        )
        f, transform, curve = condition_detector(name, series, noise.get(name), own, check_noise)
        found = detector(name, curve, site=(sites or {}).get(name))
        if len(found.channels) > 1:
            raise InputError(f"strain can be given for single interferometers only, not for the triangle {name}")
        place = found.response(GEOCENTRE), found.orientation(GEOCENTRE, segment.trigger_time)
        grid = f, np.full(f.size, 1 / segment.duration), transform[None], found.psd(f)
        observations.append(
            Observation(
                found, *place, *grid, (start, start + segment.duration), recording=Recording(series, own, curve)
            )
        )
    return Data(tuple(observations), segment.trigger_time)


def condition_detector(
    name: str, series: StrainSeries, curve: NoiseCurve | None, segment: Segment, check_noise: bool = True
) -> Conditioned:
    """Check, window and transform the strain ``series`` of the detector ``name``, such as "H1".

    Without a ``curve``, the noise is estimated from the sound strain around ``segment``. If the segment has no
    maximum frequency, the band is as wide as this series and curve allow. ``check_noise=False`` skips the checks of
    ``data.checks``, as simulated strain without noise needs; only NaN and constant strain are then refused.
    """
    _check_coverage(name, series, segment)
    bins = _band_bins(name, series, curve, segment)
    frequencies, size = bins / segment.duration, round(segment.duration * series.rate)
    first = int(np.clip(round((segment.start_time - series.start) * series.rate), 0, len(series.values) - size))
    samples, start = series.values[first : first + size], series.start + first / series.rate
    window = tukey(size, 2 * segment.window_roll_off / segment.duration)
    checks.check_recorded(name, samples, start, series.rate)
    if check_noise:
        checks.check_flags(name, series.flags, segment.start_time, segment.start_time + segment.duration)
        checks.check_scale(name, samples)
    transform = np.fft.rfft(samples * window) / series.rate
    if check_noise or curve is None:
        stretches = _stretches(name, series, first, window, segment, frequencies[-1], check_noise)
        scaled = transform * np.sqrt(2 / (segment.duration * np.mean(window**2)))
        curve = _noise_curve(name, curve, scaled, stretches, bins, check_noise)
    # GPS times are subtracted first: the differences are exact, whereas a sum near 1e9 s rounds by 1e-7 s.
    delay = (series.start - segment.trigger_time) + first / series.rate
    return Conditioned(frequencies, transform[bins] * np.exp(-2j * np.pi * frequencies * delay), curve)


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


def _seconds(what: str, time: Any) -> float:
    """A GPS time as a float. LAL and gwpy hand out times of their own type, LIGOTimeGPS."""
    try:
        return float(time)
    except TypeError, ValueError:
        raise InputError(f"{what} must be a GPS time in seconds, not {time!r}") from None


def _highest_frequency(series: StrainSeries, curve: NoiseCurve | None, segment: Segment) -> float:
    limits = (_HIGHEST_DEFAULT_FREQUENCY, _UNFILTERED_SHARE * series.rate / 2, curve.band[1] if curve else np.inf)
    return segment.maximum_frequency or min(limits)


def _band_bins(name: str, series: StrainSeries, curve: NoiseCurve | None, segment: Segment) -> np.ndarray:
    """The indices k of the frequencies k/duration in the band."""
    low, high, nyquist = segment.minimum_frequency, _highest_frequency(series, curve, segment), series.rate / 2
    if high > nyquist:
        raise InputError(f"maximum_frequency = {high:g} Hz is above {name}'s Nyquist frequency, {nyquist:g} Hz")
    if curve:
        check_band(name, curve, low, high)
    bins = np.arange(np.ceil(low * segment.duration - 1e-9), np.floor(high * segment.duration + 1e-9) + 1, dtype=int)
    if bins.size < 8:
        raise InputError(f"the band from {low:g} to {high:g} Hz holds fewer than 8 frequencies")
    return bins


def _stretches(
    name: str, series: StrainSeries, first: int, window: np.ndarray, segment: Segment, highest: float, check: bool
) -> Stretches:
    """The sound strain around the segment, which begins at sample ``first``. ``check`` refuses a gap in it."""

    def indices(*times: float) -> np.ndarray:
        return np.clip(np.round((np.array(times) - series.start) * series.rate), 0, len(series.values)).astype(int)

    low, high = indices(*segment.wanted)
    values, inside = series.values[low:high], slice(first - low, first - low + window.size)
    reach = max(highest, min(_SURVEY_REACH, _UNFILTERED_SHARE * series.rate / 2))
    found = survey(values, series.rate, inside, (segment.minimum_frequency, reach))
    if check:
        checks.check_gaps(name, found, inside, window, series.start + first / series.rate, series.rate)
    usable = found.usable
    usable[inside] = False
    for flag in series.flags:
        usable[slice(*np.maximum(indices(flag.start, flag.end) - low, 0))] = False
    return Stretches(values, series.rate, inside, usable, segment.window_roll_off)


def _noise_curve(
    name: str, given: NoiseCurve | None, on_source: np.ndarray, stretches: Stretches, bins: np.ndarray, check: bool
) -> NoiseCurve:
    """The given curve or an estimate. ``on_source`` is the segment's whole transform, scaled so that |d|² is a PSD."""
    duration = (stretches.segment.stop - stretches.segment.start) / stretches.rate
    wide = np.arange(max(bins[0] - _MARGIN_BINS, 1), min(bins[-1] + _MARGIN_BINS + 1, on_source.size))
    power = np.abs(on_source[wide]) ** 2
    if given:
        curve, off_source = given, stretches.periodograms(wide, power)
    else:
        off_source = stretches.enough_periodograms(name, wide, power)
        psd = estimate_psd(wide / duration, off_source, power)
        curve = NoiseCurve(f"estimated from {len(off_source)} stretches", wide / duration, psd)
    if check:
        known = bins[np.isfinite(curve.psd(bins / duration))]
        frequencies = known / duration
        unfiltered = frequencies[frequencies <= _UNFILTERED_SHARE * stretches.rate / 2]
        checks.check_sensitivity(name, curve, unfiltered, is_estimate=not given)
        checks.check_whitening(name, curve, frequencies, on_source[known], off_source[:, known - wide[0]], not given)
    return curve
