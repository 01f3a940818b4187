"""TDI series in the HDF5 layouts of the LISA Data Challenges, and the Data made of them.

Since Sangria a file has a table ``obs/tdi`` with the fields t, X, Y and Z. Radler's have the same four as the columns
of ``H5LISA/PreProcess/TDIdata``.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf, sqrt
from pathlib import Path
from typing import Any

import numpy as np

from dephase.data.observation import Data
from dephase.data.tdi import MOST_SAMPLES, TDISegment, TDISeries, condition_tdi
from dephase.detectors.constellation import michelson_pair
from dephase.detectors.network import Network
from dephase.detectors.space import Mission
from dephase.errors import InputError
from dephase.formats.hdf5 import datasets, is_hdf5, open_hdf5
from dephase.formats.tables import checked_path
from dephase.spelling import suggestion

_RADLER = "H5LISA/PreProcess/TDIdata"
_OBSERVED = ("obs/tdi", _RADLER)


def observe_tdi(
    series: Mapping[Mission, str | Path],
    trigger_time: float,
    *,
    minimum_frequency: float,
    maximum_frequency: float | None = None,
    channel: str | None = None,
    start_time: float | None = None,
    duration: float | None = None,
    window_roll_off: float | None = None,
    check_noise: bool = True,
) -> Data:
    """Recorded data from space: ``observe_tdi({LISA(foreground=True): "sangria.h5"}, 4.8e6, minimum_frequency=3e-4)``.

    ``series`` has each mission's file. The mission gives the orbit, the noise and the generation of TDI. ``channel`` is
    the path of a table inside the files, such as "sky/mbhb/tdi", and is by default the observed one.

    Times are seconds at the barycentre, on the files' own clock. By default the segment lasts 30 days, with tapers of
    1/32 of that, and ends two tapers after the trigger. The signal must reach ``minimum_frequency``, in Hz, after the
    first taper. A gap in the segment is refused, and so is noise unlike the mission's unless ``check_noise`` is false.
    """
    if not all(isinstance(mission, Mission) for mission in series):
        raise InputError("each key of the series is a mission, as in {LISA(): path}")
    if not 0 < minimum_frequency < (inf if maximum_frequency is None else maximum_frequency):
        raise InputError("minimum_frequency must be above 0 and below maximum_frequency")
    observations = []
    for mission, path in zip(Network(tuple(series)).detectors, series.values(), strict=True):
        assert isinstance(mission, Mission)
        segment = TDISegment.around(trigger_time, tdi_span(path, channel), start_time, duration, window_roll_off)
        band = minimum_frequency, maximum_frequency
        observations.append(condition_tdi(mission, read_tdi(path, segment, channel), segment, band, check_noise))
    return Data(tuple(observations), float(trigger_time))


def tdi_span(path: str | Path, channel: str | None = None) -> tuple[float, float]:
    """The times in seconds at which a file's series starts and ends."""
    with _opened(path, channel) as table:
        first, last = (_columns(table, rows)["t"] for rows in (np.s_[:2], np.s_[-2:]))
    if not -inf < first[0] < first[1] <= last[0] < last[1] < inf:
        raise InputError(f"the times in {path} do not increase")
    return float(first[0]), float(2 * last[1] - last[0])


def read_tdi(path: str | Path, segment: TDISegment, channel: str | None = None) -> TDISeries:
    """A, E and T within a segment. The rest of the file is not read."""
    with _opened(path, channel) as table:
        first, last = (
            bisect_left(range(len(table)), time, key=lambda row: _columns(table, np.s_[row : row + 1])["t"][0])
            for time in (segment.start_time, segment.start_time + segment.duration)
        )
        if last - first > MOST_SAMPLES:
            raise InputError(f"the segment has {last - first:,} samples of {path}, over the limit of {MOST_SAMPLES:,}")
        columns = _columns(table, np.s_[first:last])
    if "X" not in columns:
        return TDISeries(columns["t"], np.array([columns[name] for name in "AET"]))
    X, Y, Z = (columns[name] for name in "XYZ")
    return TDISeries(columns["t"], np.array([*michelson_pair(X, Y, Z), (X + Y + Z) / sqrt(3)]))


@contextmanager
def _opened(path: str | Path, channel: str | None) -> Iterator[Any]:
    """The table of a file that ``channel`` names, or else the observed one, or else the only one."""
    path = checked_path(path, inf)
    if not is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file, as those of the LISA Data Challenges are")
    with open_hdf5(path) as file:
        tables = {name: table for name, table in datasets(file).items() if _fields(table)}
        if not tables:
            raise InputError(f"{path} has no table with the fields t, X, Y and Z, or t, A, E and T, nor a {_RADLER}")
        if channel is not None and channel.strip("/") not in tables:
            raise InputError(f"{path} has no TDI series {channel!r}; {suggestion(channel, tables)}")
        names = [channel.strip("/")] if channel else [name for name in _OBSERVED if name in tables] or list(tables)
        if len(names) > 1:
            raise InputError(f"pick a series of {path} with channel: {', '.join(names)}")
        if len(tables[names[0]]) < 3:
            raise InputError(f"{names[0]} of {path} has fewer than three samples")
        yield tables[names[0]]


def _fields(table: Any) -> str | None:
    """The one-letter names of a dataset's time and channels, if it is a TDI series."""
    if table.name == f"/{_RADLER}":
        return "tXYZ" if table.shape[1:] == (4,) and table.dtype.kind == "f" else None
    numbers = {name for name in table.dtype.names or () if table.dtype[name].kind in "fi"}
    # Some of the challenges' tables have the shape (n, 1).
    is_column = bool(table.shape) and table.shape[1:] in ((), (1,))
    return next((fields for fields in ("tXYZ", "tAET") if is_column and set(fields) <= numbers), None)


def _columns(table: Any, rows: slice) -> dict[str, np.ndarray]:
    values, fields = table[rows], str(_fields(table))
    columns = values.T if values.dtype.names is None else [values[name].ravel() for name in fields]
    return {name: np.asarray(column, dtype=float) for name, column in zip(fields, columns, strict=True)}
