"""Reasons to refuse recorded strain before it is analysed: flags, gaps, a wrong scale, or a PSD that does not fit it.

Each of these can give a confident and wrong answer, so each is an InputError that names the detector.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log

import numpy as np

from dephase.data.gaps import Survey, runs
from dephase.data.spectrum import octaves, prominence
from dephase.detectors.noise import NoiseCurve, design_curve
from dephase.errors import InputError

#: The range of the strain's standard deviation. Unfiltered open data reach 1e-17, and high-passed CE noise is 1e-23.
_STRAIN_SIZES = (1e-26, 1e-14)
#: The range of a detector's ASD over its projection for O5. Initial LIGO was some 20 times noisier than that, and
#: the upgrades that are planned for the same sites gain less than a factor of 3.
_QUIETEST, _NOISIEST = 0.2, 100.0
#: The projections have lines of their own, each spanning less than this ratio of frequencies.
_WIDEST_LINE = 1.1
#: The LVK's curves for their own events leave up to 90, beside lines. Curves that lack a line leave thousands.
_LOUDEST_BIN = 200.0
#: Median whitened power over an octave may be off by this factor, which changes an SNR there by 1.7.
_WORST_LEVEL = 3.0
#: The same for the segment alone, when the stretches around it fit. It has fewer values, and may hold a glitch.
_WORST_LEVEL_ON_SOURCE = 10.0
_SAME_LINE = 2.0  # Hz
_MOST_LISTED = 5
_ADVICE = "Move or shorten the segment, or leave this detector out (check_noise = false analyses it regardless)"


@dataclass(frozen=True)
class Flag:
    """A span of GPS time (s) in which a file marks its own strain as unfit, such as during a hardware injection."""

    start: float
    end: float
    reason: str  # completes "H1 is flagged: ..."


def check_flags(name: str, flags: Iterable[Flag], start: float, end: float) -> None:
    """Refuse a segment, from ``start`` to ``end`` in GPS seconds, that overlaps any of detector ``name``'s flags."""
    for flag in flags:
        if flag.start < end and flag.end > start:
            raise InputError(
                f"{name} is flagged in the segment, from {flag.start:.0f} to {flag.end:.0f}: {flag.reason}. {_ADVICE}"
            )


def check_recorded(name: str, samples: np.ndarray, start: float, rate: float) -> None:
    """Refuse a segment that cannot be analysed at all. Its ``samples`` begin at GPS ``start``, at ``rate`` (Hz)."""
    if (missing := np.flatnonzero(~np.isfinite(samples))).size:
        low, high = start + missing[[0, -1]] / rate
        raise InputError(f"{name} has a gap (NaN) in the segment, between {low:.3f} and {high:.3f}")
    if not np.ptp(samples):
        raise InputError(f"{name} has constant strain in the segment, as in a gap; was the detector observing?")


def check_scale(name: str, samples: np.ndarray) -> None:
    """Refuse ``samples`` whose size is many orders of magnitude from that of any detector's strain."""
    largest = np.abs(samples).max()
    size = largest * np.std(samples / largest)  # dividing first keeps the squares within range at any scale
    if not _STRAIN_SIZES[0] < size < _STRAIN_SIZES[1]:
        cause = "the wrong scale" if size > _STRAIN_SIZES[0] else "a gap or the wrong scale"
        raise InputError(
            f"{name} has {cause}: its strain has a standard deviation "
            f"of {size:.2g}, where a detector's is about 1e-22 to 1e-18. Give calibrated strain that is neither "
            "whitened nor rescaled; PyCBC multiplies strain by 5.9e20 (DYN_RANGE_FAC)"
        )


def check_gaps(name: str, found: Survey, segment: slice, window: np.ndarray, start: float, rate: float) -> None:
    """Refuse a gap among the samples that ``segment`` picks from a survey. They begin at GPS ``start``, at ``rate``.

    Under the tapers of ``window`` faint noise does no harm, whereas the step into a blank stretch still does.
    """
    kinds = {
        "is zero or flat": found.blank[segment] & (window > 0),
        "has almost no noise, as if gated or switched off,": found.dead[segment] & (window == 1),
    }
    for symptom, mask in kinds.items():
        if mask.any():
            low, high = start + runs(mask)[0] / rate
            raise InputError(
                f"{name} has a gap in the segment: its strain {symptom} from {low:.3f} to {high:.3f}. {_ADVICE}"
            )


def check_sensitivity(name: str, curve: NoiseCurve, frequencies: np.ndarray, is_estimate: bool) -> None:
    """Refuse noise that detector ``name`` cannot have at ``frequencies`` (Hz), as rescaled or filtered strain does.

    A curve that the user gave may put any instrument at the site, so it may be as quiet as Cosmic Explorer's.
    """
    planned = design_curve("O5", name)
    frequencies = frequencies[np.isfinite(planned.psd(frequencies) + curve.psd(frequencies))]
    if not frequencies.size:
        return
    psd, quietest = curve.psd(frequencies), planned if is_estimate else design_curve("CE")
    ratio, over_quietest = np.sqrt(psd / planned.psd(frequencies)), np.sqrt(psd / quietest.psd(frequencies))
    if np.median(ratio) > _NOISIEST or np.median(over_quietest) < _QUIETEST:
        raise InputError(
            f"{name}'s strain has the wrong scale: its noise ({curve.name}) is {np.median(ratio):.2g} times that of "
            f"{planned.name} in amplitude. Give calibrated strain; for a simulation of another instrument, give its "
            "noise curve too"
        )
    for low, high in frequencies[runs(is_estimate & (ratio < _QUIETEST)) - [0, 1]]:
        if high > _WIDEST_LINE * low:
            raise InputError(
                f"{name}'s strain has less noise from {low:g} to {high:g} Hz than the detector can have, so it was "
                "filtered or has the wrong scale, and so has any signal. Give unfiltered strain, or narrow the band"
            )


def check_whitening(
    name: str,
    curve: NoiseCurve,
    frequencies: np.ndarray,
    on_source: np.ndarray,
    off_source: np.ndarray,
    is_estimate: bool,
) -> None:
    """Refuse a ``curve`` under which the power of detector ``name``'s whitened strain is far from 1.

    ``on_source`` is the segment's transform at ``frequencies`` (Hz), scaled so that its square is a PSD, with shape
    (n,). ``off_source`` holds the periodograms (1/Hz) of the stretches around it, with shape (stretches, n).
    """
    psd = curve.psd(frequencies)
    on_source, off_source = on_source / np.sqrt(psd), off_source / psd
    faults = _missing_lines(frequencies, np.abs(on_source) ** 2, off_source)
    for inside in octaves(frequencies):
        own = _level_beside_signal(on_source[inside])
        around = np.median(off_source[:, inside]) / log(2) if len(off_source) else own
        for level, worst in ((around, _WORST_LEVEL), (own, _WORST_LEVEL_ON_SOURCE)):
            if not 1 / worst < level < worst:
                faults.append(f"{level:.2g} from {frequencies[inside][0]:g} to {frequencies[inside][-1]:g} Hz")
                break
    if faults:
        advice = (
            "The segment's noise differs from that around it: narrow the band, or give a curve for this time"
            if is_estimate
            else "Check the scale of both, narrow the band, or leave the curve out to have one estimated"
        )
        raise InputError(
            f"the noise curve of {name} ({curve.name}) does not whiten the strain: the power, which should be near 1, "
            f"is {'; '.join(faults)}. {advice}"
        )


def _missing_lines(frequencies: np.ndarray, on_source: np.ndarray, off_source: np.ndarray) -> list[str]:
    """The loudest lines that whitening has left in the segment, in words."""
    # Power that is there off the source too is no signal's, however broad it is.
    persistent = np.median(off_source, axis=0) > _WORST_LEVEL if len(off_source) else False
    loud = np.flatnonzero(np.where(persistent, on_source, prominence(on_source)) > _LOUDEST_BIN)
    groups = np.split(loud, np.flatnonzero(np.diff(frequencies[loud]) > _SAME_LINE) + 1) if loud.size else []
    peaks = sorted((group[on_source[group].argmax()] for group in groups), key=lambda peak: -on_source[peak])
    return [f"{on_source[peak]:,.0f} at {frequencies[peak]:.1f} Hz" for peak in peaks[:_MOST_LISTED]]


def _level_beside_signal(whitened: np.ndarray) -> float:
    """The power of the noise in one octave of the segment's whitened transform, whatever signal it holds.

    The median over frequency ignores lines, but not a loud chirp. That is brief, so the median over time ignores it.
    """
    over_frequency = np.median(np.abs(whitened) ** 2) / log(2)
    taper = np.hanning(whitened.size)
    over_time = np.median(np.abs(np.fft.fft(whitened * taper)) ** 2) / np.sum(taper**2) / log(2)
    return float(min(over_frequency, max(over_time, 1)))
