"""Strain from GWOSC's HDF5 and text files, from frames and from gwpy, and the Data made of it."""

import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from dephase.data.checks import Flag
from dephase.data.conditioning import Segment, StrainSeries, condition
from dephase.data.observation import Data
from dephase.detectors.noise import NoiseCurve, design_curve
from dephase.errors import InputError
from dephase.formats.extras import import_extra
from dephase.formats.hdf5 import datasets, is_hdf5, open_hdf5, text
from dephase.formats.quality import INJECTION_BITS, QUALITY_BITS, flags_of
from dephase.formats.tables import checked_path, read_table
from dephase.spelling import suggestion

#: Twice GWOSC's largest files, which hold 4096 s at 16384 Hz.
MOST_SAMPLES = 2**27
_MOST_BYTES = 4e9
_EVERYTHING = (-np.inf, np.inf)
_SITE = r"\b([HLVKG][12])(?=\b|_)"


def observe(
    strain: Mapping[str, Any],
    trigger_time: float,
    *,
    noise: Mapping[str, NoiseCurve | str] | None = None,
    start_time: float | None = None,
    duration: float = 4.0,
    window_roll_off: float = 0.4,
    minimum_frequency: float = 20.0,
    maximum_frequency: float | None = None,
    check_noise: bool = True,
) -> Data:
    """Real data around a GPS time: ``observe({"H1": "H-H1.hdf5", "L1": series}, 1126259462.4)``.

    ``strain`` maps each detector's name to a path, a gwpy TimeSeries or a StrainSeries. ``noise`` maps names to a
    NoiseCurve or to the name of a built-in one. A detector that it leaves out gets a PSD estimated from its strain.

    ``trigger_time`` is about when the merger happened. The segment lasts ``duration`` seconds from ``start_time``, and
    by default ends 2 s after the trigger. Both times are GPS seconds, as numbers or LIGOTimeGPS. ``window_roll_off`` is
    the length in seconds of each taper of the Tukey window. The band runs from ``minimum_frequency`` to
    ``maximum_frequency``, in Hz; the latter defaults to 1024, or less if the sample rate or a curve ends sooner.

    Strain with a gap, a flag or the wrong scale, or that its curve does not whiten, is refused unless ``check_noise``
    is false.
    """
    segment = Segment.around(
        trigger_time,
        start_time=start_time,
        duration=duration,
        window_roll_off=window_roll_off,
        minimum_frequency=minimum_frequency,
        maximum_frequency=maximum_frequency,
    )
    curves = {name.upper(): design_curve(c, name) if isinstance(c, str) else c for name, c in (noise or {}).items()}
    series = {name.upper(): _as_series(name, source, segment) for name, source in strain.items()}
    if not series or curves.keys() - series.keys():
        raise InputError(f"there is no strain for {', '.join(curves.keys() - series.keys()) or 'any detector'}")
    return condition(series, curves, segment, check_noise)


def _as_series(name: str, source: Any, segment: Segment) -> StrainSeries:
    if isinstance(source, str | Path):
        return read_strain(source, span=segment.wanted)
    if isinstance(source, StrainSeries):
        return source
    if hasattr(source, "t0") and hasattr(source, "sample_rate"):
        return from_gwpy(source)
    raise InputError(f"the strain of {name} must be a path, a gwpy TimeSeries or a StrainSeries")


def from_gwpy(series: Any) -> StrainSeries:
    """The samples of a gwpy TimeSeries."""
    values = np.asarray(series.value, dtype=float)
    return StrainSeries(values, float(series.t0.to_value("s")), series.sample_rate.to_value("Hz"), _site(series.name))


def read_strain(path: str | Path, channel: str | None = None, span: tuple[float, float] = _EVERYTHING) -> StrainSeries:
    """Strain from HDF5 (GWOSC, gwpy or PyCBC), a frame, or text (GWOSC's, or two columns of GPS time and strain).

    ``channel`` picks one of several series. Of a long HDF5 file only the GPS times in ``span`` are read.
    """
    path = checked_path(path, _MOST_BYTES)
    if path.suffix.lower() == ".gwf":
        return _read_frame(path, channel)
    return _read_hdf5(path, channel, span) if is_hdf5(path) else _read_text(path)


def _site(name: Any) -> str | None:
    found = re.search(_SITE, str(name))
    return found[1] if found else None


def _pick_channel(path: Path, channels: list[str], channel: str | None) -> str:
    if not channels:
        raise InputError(f"{path} holds no strain series")
    if channel is not None:
        if channel not in channels:
            raise InputError(f"{path} has no channel {channel!r}; {suggestion(channel, channels[:200])}")
        return channel
    likely = [name for name in channels if "strain" in name.lower()] or channels
    if len(likely) > 1:
        raise InputError(f"{path} has several channels; set channel to one of {', '.join(likely[:20])}")
    return likely[0]


def _read_hdf5(path: Path, channel: str | None, span: tuple[float, float]) -> StrainSeries:
    clocks = (("Xstart", "Xspacing"), ("x0", "dx"), ("start_time", "delta_t"))
    with open_hdf5(path) as file:
        timed = {
            name: (item, float(item.attrs[start]), float(item.attrs[step]))
            for name, item in datasets(file).items()
            for start, step in clocks
            if start in item.attrs and step in item.attrs and item.ndim == 1 and item.dtype.kind == "f"
        }
        name = _pick_channel(path, list(timed), channel)
        dataset, start, step = timed[name]
        if not step > 0:
            raise InputError(f"{path} has a sample spacing of {step:g} s")
        first, last = np.clip((np.array(span) - start) / step, 0, len(dataset)).astype(int)
        if first == last:
            raise InputError(
                f"trigger_time is outside {path}, which covers {start:.3f} to {start + len(dataset) * step:.3f}"
            )
        if last - first > MOST_SAMPLES:
            raise InputError(f"{path} has {last - first:,} samples to read, over the limit of {MOST_SAMPLES:,}")
        detector = _site(text(file["meta/Detector"][()]) if "meta/Detector" in file else name)
        return StrainSeries(dataset[first:last], start + first * step, 1 / step, detector, _hdf5_flags(file, start))


def _hdf5_flags(file: Any, start: float) -> tuple[Flag, ...]:
    """The flags of GWOSC's masks. Unless they say otherwise, they have one value a second from ``start``."""
    flags = []
    for mask, names, usual in (
        ("quality/simple/DQmask", "quality/simple/DQShortnames", QUALITY_BITS),
        ("quality/injections/Injmask", "quality/injections/InjShortnames", INJECTION_BITS),
    ):
        if mask in file:
            bits = [text(name).strip() for name in file[names]] if names in file else usual
            clock = file[mask].attrs
            flags += flags_of(file[mask][()], float(clock.get("Xstart", start)), float(clock.get("Xspacing", 1)), bits)
    return tuple(flags)


def _read_frame(path: Path, channel: str | None) -> StrainSeries:
    """Through LALFrame, which gwpy would call too, after seconds of imports."""
    lalframe = import_extra("lalframe", "gwpy", f"reading the frame {path.name}")
    frtools = import_extra("lalframe.utils.frtools", "gwpy", f"reading the frame {path.name}")
    with path.open("rb") as file:
        if file.read(4) != b"IGWD":
            raise InputError(f"{path} is not a frame file")
    try:
        frames = lalframe.FrFileOpenURL(str(path))
        channels = sorted(frtools.get_channels(str(path)))
        channel = _pick_channel(path, channels, channel)
        count = lalframe.FrFileQueryNFrame(frames)
        if count * lalframe.FrFileQueryChanVectorLength(frames, channel, 0) > MOST_SAMPLES:
            raise InputError(f"{path} has more samples than the limit of {MOST_SAMPLES:,}; crop it")
        pieces = _frame_pieces(lalframe, frames, channel)
        flags = tuple(
            flag
            for ending, bits in (("DQMASK", QUALITY_BITS), ("INJMASK", INJECTION_BITS))
            if (mask := channel.removesuffix("STRAIN") + ending) in channels
            for piece in _frame_pieces(lalframe, frames, mask)
            for flag in flags_of(piece.data.data, float(piece.epoch), piece.deltaT, bits)
        )
    except RuntimeError as error:
        raise InputError(f"cannot read the frame {path} ({error}); is the file complete?") from None
    first = pieces[0]
    if any(abs(float(b.epoch - a.epoch) - a.data.length * a.deltaT) > 1e-6 for a, b in pairwise(pieces)):
        raise InputError(f"the frames in {path} are not consecutive in time")
    values = np.concatenate([piece.data.data for piece in pieces], dtype=float)
    return StrainSeries(values, float(first.epoch), 1 / first.deltaT, _site(channel), flags)


def _frame_pieces(lalframe: Any, frames: Any, channel: str) -> list[Any]:
    """A channel's LAL time series in each frame of an open file. LALFrame has one reader for each type of number."""
    lal = import_extra("lal", "gwpy", "reading frames")
    kinds = {lal.S_TYPE_CODE: "REAL4", lal.I4_TYPE_CODE: "INT4", lal.U4_TYPE_CODE: "UINT4"}
    kind = kinds.get(lalframe.FrFileQueryChanType(frames, channel, 0), "REAL8")
    read = getattr(lalframe, f"FrFileRead{kind}TimeSeries")
    return [read(frames, channel, index) for index in range(lalframe.FrFileQueryNFrame(frames))]


def _read_text(path: Path) -> StrainSeries:
    table = read_table(path, MOST_SAMPLES).measured()
    rows, columns = table.values.shape
    titles = " ".join(table.titles)
    rate = re.search(r"([\d.]+)\s+samples\s+per\s+second", titles, re.IGNORECASE)
    start = re.search(r"starting\s+GPS\s+(\d+\.?\d*)(?:\s+duration\s+(\d+\.?\d*))?", titles, re.IGNORECASE)
    if columns == 1 and rate and start and float(rate[1]) > 0:
        if start[2] and rows != round(float(start[2]) * float(rate[1])):
            raise InputError(f"{path} has {rows:,} samples, but its header announces {start[2]} s at {rate[1]} Hz")
        return StrainSeries(table.values[:, 0], float(start[1]), float(rate[1]), _site(titles))
    if columns != 2 or rows < 2:
        raise InputError(
            f"{path} needs two columns, GPS time and strain, or one column below GWOSC's header lines "
            "'# This file has 4096 samples per second' and '# starting GPS 1126259446 duration 32'"
        )
    times, values = table.values.T
    step = (times[-1] - times[0]) / (rows - 1)
    if not (step > 0 and np.all(np.abs(times - times[0] - step * np.arange(rows)) < 0.05 * step)):
        raise InputError(f"the times in {path} are not evenly spaced; were rows lost, or the times rounded?")
    # Printed GPS times blur the rate, which is a whole number of hertz.
    whole = round(1 / step)
    return StrainSeries(values, float(times[0]), whole if abs(whole * step - 1) * rows < 0.1 else 1 / step)
