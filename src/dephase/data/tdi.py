"""From recorded TDI series to an Observation: cut a segment, check it, window it and transform it.

The conventions are those of ``conditioning``, with barycentre time in place of GPS time.
"""

from dataclasses import dataclass, replace
from math import ceil, floor, isfinite, log

import numpy as np

from dephase.data.observation import Observation
from dephase.data.spectrum import octaves, tukey
from dephase.detectors.orbits import Cartwheel
from dephase.detectors.space import Mission
from dephase.errors import InputError
from dephase.parameters import BARYCENTRE

_DEFAULT_DURATION = 30 * 86400.0  # s
_TAPERED_SHARE = 1 / 32  # of the segment, at each end, by default
MOST_SAMPLES = 2**24  # in a segment
_MOST_BINS = 2**19
#: Anti-aliasing filters empty the spectrum above this share of the Nyquist frequency.
_UNFILTERED_SHARE = 0.8
_SHORTEST_GAP = 3  # equal samples in a row
#: The noise is measured on this many stretches, so that a loud merger spoils only one of them.
_STRETCHES = 8
#: The factor by which the noise in an octave may differ from the PSD.
_NOISE_TOLERANCE = 2.0


@dataclass(frozen=True)
class TDISegment:
    """The analysed stretch of barycentre time and the length of its tapers, in seconds."""

    trigger_time: float
    start_time: float
    duration: float
    roll_off: float

    @classmethod
    def around(
        cls,
        trigger_time: float,
        span: tuple[float, float],
        start_time: float | None = None,
        duration: float | None = None,
        window_roll_off: float | None = None,
    ) -> TDISegment:
        """By default 30 days that end two tapers after the trigger, or as much of that as a series' ``span`` holds."""
        if not all(value is None or isfinite(value) for value in (trigger_time, start_time, duration, window_roll_off)):
            raise InputError("trigger_time, start_time, duration and window_roll_off must be finite")
        covered = f"the series, which covers {span[0]:.9g} to {span[1]:.9g} s"
        if not span[0] < trigger_time < span[1]:
            raise InputError(f"trigger_time {trigger_time:.9g} is outside {covered}")
        length = _DEFAULT_DURATION if duration is None else duration
        if start_time is None:
            after = 2 * (length * _TAPERED_SHARE if window_roll_off is None else window_roll_off)
            end = min(trigger_time + after, span[1])
            start_time = max(end - length, span[0]) if duration is None else end - length
        else:
            end = min(start_time + length, span[1]) if duration is None else start_time + length
        if not span[0] <= start_time < end <= span[1]:
            raise InputError(f"the segment from {start_time:.9g} to {end:.9g} s reaches outside {covered}")
        if window_roll_off is None:
            window_roll_off = max(min((end - start_time) * _TAPERED_SHARE, (end - trigger_time) / 2), 0)
        segment = cls(trigger_time, start_time, end - start_time, window_roll_off)
        segment.check_inside("trigger_time", trigger_time, trigger_time)
        return segment

    @property
    def untapered(self) -> tuple[float, float]:
        """The times between which the window is 1."""
        return self.start_time + self.roll_off, self.start_time + self.duration - self.roll_off

    def check_inside(self, what: str, earliest: float, latest: float) -> None:
        """Refuse times that reach into a taper."""
        first, last = self.untapered
        if not (self.roll_off >= 0 and first < earliest and latest < last):
            raise InputError(
                f"{what} is outside the untapered part of the segment, {first:.9g} to {last:.9g} s; change "
                "start_time, duration or window_roll_off"
            )


@dataclass(frozen=True, eq=False)
class TDISeries:
    """Samples of A, E and T in fractional frequency."""

    times: np.ndarray  # (n,) s at the barycentre
    values: np.ndarray  # (3, n)


def condition_tdi(
    mission: Mission,
    series: TDISeries,
    segment: TDISegment,
    band: tuple[float, float | None],
    check_noise: bool = True,
    signal_ends: float = np.inf,
) -> Observation:
    """The reduced channels of a ``mission``, from the samples of one ``segment``.

    ``band`` is in Hz, and ends by default where the sampling or the mission's own band does, or at ``signal_ends``.
    Gaps are always refused. ``check_noise=False`` accepts a series that the mission's noise does not describe, such as
    one without noise.
    """
    if not isinstance(mission.orbit, Cartwheel):
        raise InputError(f"{mission.name} can only be simulated: recorded series need an orbit like LISA's")
    step = _checked_step(mission.name, series, segment)
    _check_values(mission.name, series, step, check_noise)
    size, nyquist = len(series.times), 0.5 / step
    low, high = mission.band(*band, min(_UNFILTERED_SHARE * nyquist, signal_ends))
    if high > nyquist:
        raise InputError(f"maximum_frequency = {high:g} Hz is above {mission.name}'s Nyquist frequency, {nyquist:g} Hz")
    duration = size * step
    first, last = max(ceil(low * duration - 1e-9), 1), floor(high * duration + 1e-9)
    if not 8 <= last - first < _MOST_BINS:
        raise InputError(
            f"the band of {mission.name} from {low:g} to {high:g} Hz holds {max(last - first + 1, 0):,} frequencies, "
            f"but needs 9 to {_MOST_BINS:,}: change it or the duration"
        )
    if check_noise:
        _check_noise(mission, series.values, step, (low, high))
    f, start = np.arange(first, last + 1) / duration, float(series.times[0]) - segment.trigger_time
    window = tukey(size, 2 * segment.roll_off / duration)
    transform = np.array([np.fft.rfft(row * window)[first : last + 1] for row in series.values])
    usable = ~mission.near_null(f)
    strain = transform * (step * usable * np.exp(-2j * np.pi * f * start)) / np.where(usable, mission.tdi_factors(f), 1)
    return Observation(
        mission,
        mission.response(BARYCENTRE),
        mission.orientation(BARYCENTRE, segment.trigger_time),
        f,
        np.full(len(f), 1 / duration),
        strain,
        np.where(usable, mission.psd(f), np.inf),
        (start, start + duration),
        recording=replace(segment, start_time=float(series.times[0]), duration=duration),
    )


def _checked_step(name: str, series: TDISeries, segment: TDISegment) -> float:
    """The seconds between samples, which must be evenly spaced and fill the segment."""
    if len(series.times) < 64:
        raise InputError(f"the segment holds only {len(series.times)} samples of {name}")
    times, step = series.times, float(np.median(np.diff(series.times)))
    padded = np.concatenate([[segment.start_time], times, [segment.start_time + segment.duration]])
    if (missing := np.flatnonzero(np.diff(padded) > 1.5 * step)).size:
        raise _gap(name, "samples are missing", *padded[missing[0] : missing[0] + 2])
    step = float(times[-1] - times[0]) / (len(times) - 1)
    if not np.all(np.abs(times - times[0] - step * np.arange(len(times))) < 0.01 * step):
        raise InputError(f"the times of {name}'s series are not evenly spaced; were they rounded, or rows repeated?")
    return step


def _check_values(name: str, series: TDISeries, step: float, has_noise: bool) -> None:
    """Refuse samples that are NaN, or that stand still. A series without noise may start and end with zeros."""
    still = np.all(np.diff(series.values) == 0, axis=0)
    if still.all():
        raise InputError(f"{name}'s series is constant throughout the segment")
    if not has_noise:
        moving = np.flatnonzero(~still)
        still[: moving[0]] = still[moving[-1] :] = False
    for what, faulty, shortest in (
        ("its values are not finite", ~np.isfinite(series.values).all(axis=0), 1),
        ("its values are constant", still, _SHORTEST_GAP - 1),
    ):
        starts, ends = np.flatnonzero(np.diff(faulty, prepend=False, append=False)).reshape(-1, 2).T
        if (long := np.flatnonzero(ends - starts >= shortest)).size:
            raise _gap(name, what, series.times[starts[long[0]]], series.times[ends[long[0]] - 1] + step)


def _gap(name: str, what: str, start: float, end: float) -> InputError:
    return InputError(
        f"{name}'s series has a gap: {what} from {start:.9g} to {end:.9g} s. A gap spreads the noise of each frequency "
        "over the others, which this likelihood takes to be independent. Choose a segment without one, with "
        "start_time and duration"
    )


def _check_noise(mission: Mission, values: np.ndarray, step: float, band: tuple[float, float]) -> None:
    """Refuse a series whose median power, in any octave and channel, is far from the mission's PSD."""
    size = values.shape[1] // _STRETCHES
    window, f = tukey(size, 1.0), np.fft.rfftfreq(size, step)
    # The lowest few bins of a stretch hold what leaks from beyond the band.
    inside = (f >= max(band[0], 8 * f[1])) & (f <= min(band[1], _UNFILTERED_SHARE * f[-1])) & ~mission.near_null(f)
    if not (f := f[inside]).size:
        return
    expected = mission.psd(f) * np.abs(mission.tdi_factors(f)) ** 2
    for channel, row, psd in zip(mission.channels, values, expected, strict=True):
        stretches = row[: size * _STRETCHES].reshape(_STRETCHES, size)
        power = np.abs(np.fft.rfft(stretches * window)[:, inside]) ** 2 * (2 * step / np.sum(window**2))
        for octave in octaves(f):
            if not (known := octave & np.isfinite(psd)).any():
                continue
            ratio = float(np.median(power[:, known] / psd[known])) / log(2)
            if not 1 / _NOISE_TOLERANCE < ratio < _NOISE_TOLERANCE:
                advice = (
                    "With unequal arms T is noisier than this model has it: set t_channel = false"
                    if channel == "T"
                    else "Check tdi_generation, foreground and that the series is in fractional frequency, or give "
                    "its noise as a table. A series without noise needs check_noise = false"
                )
                raise InputError(
                    f"from {f[octave][0]:.3g} to {f[octave][-1]:.3g} Hz, the noise in {mission.name}'s {channel} has "
                    f"{ratio:.3g} times the power of its PSD. {advice}"
                )
