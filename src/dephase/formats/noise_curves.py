"""Noise curves and calibration envelopes from text files."""

from pathlib import Path
from typing import Literal

from dephase.detectors.calibration import Envelope
from dephase.detectors.noise import NoiseCurve
from dephase.errors import InputError
from dephase.formats.tables import Table, checked_path, read_table
from dephase.spelling import suggestion

_MOST_BYTES = 500e6
_MOST_VALUES = 2**25


def read_noise_curve(path: str | Path, kind: Literal["asd", "psd"], column: int | str | None = None) -> NoiseCurve:
    """A table of frequency in Hz against one or more curves. Nothing in such a file says if it is an ASD or a PSD.

    ``column`` picks one of several curves, by its heading or by its place, the frequency being column 0.
    """
    if kind not in ("asd", "psd"):
        raise InputError(f'a noise curve is an "asd" or a "psd", not {kind!r}')
    path = checked_path(path, _MOST_BYTES)
    table = read_table(path, _MOST_VALUES).measured()
    if names := table.names:
        order = sorted(range(len(names)), key=lambda i: not names[i].lower().startswith("freq"))
        table = Table(table.values[:, order], tuple(names[i] for i in order), table.titles)
    if table.values.shape[1] < 2:
        raise InputError(f"{path} needs two columns: frequency in Hz, and the {kind.upper()}")
    frequencies, values = table.values[:, [0, _column_index(path, table, column)]].T
    build = NoiseCurve.from_asd if kind == "asd" else NoiseCurve.from_psd
    return build(frequencies, values, path.name if column is None else f"{path.name}, column {column}")


def read_envelope(path: str | Path, corrects: str = "data") -> Envelope:
    """A calibration envelope as the LVK publishes them. ``corrects`` is "data", as for theirs, or "template"."""
    path = checked_path(path, _MOST_BYTES)
    return Envelope.from_table(read_table(path, _MOST_VALUES).values, corrects, path.name)


def _column_index(path: Path, table: Table, column: int | str | None) -> int:
    count = table.values.shape[1]
    if isinstance(column, str):
        if not table.names:
            raise InputError(f"{path} has no headings; give column as a number from 1 to {count - 1}")
        if column.lower() not in (headings := [name.lower() for name in table.names[1:]]):
            raise InputError(f"{path} has no column {column!r}; {suggestion(column, table.names[1:])}")
        return 1 + headings.index(column.lower())
    if column is None and count == 2:
        return 1
    if column is not None and 0 < column < count:
        return column
    near_100_hz = table.values[abs(table.values[:, 0] - 100).argmin()]
    choices = ", ".join(
        f"{i} ({table.names[i] + ', ' if table.names else ''}{near_100_hz[i]:.2e})" for i in range(1, count)
    )
    raise InputError(
        f"pick a curve of {path} with column = N. Its columns, with values at {near_100_hz[0]:.0f} Hz: {choices}"
    )
