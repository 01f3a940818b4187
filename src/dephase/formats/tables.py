"""Text tables of numbers as programs and spreadsheets save them."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import IO

import numpy as np

from dephase.errors import InputError

_MOST_TITLE_LINES = 500
_CHUNK, _LONGEST_LINE = 2**22, 2**20  # characters
_EMPTY = ' \t\n,;|"\xa0\x1a'  # all that a spreadsheet's empty row holds
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_EXAMPLE_ROWS = 200
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")


@dataclass(frozen=True, eq=False)
class Table:
    """The numeric columns of a file."""

    values: np.ndarray  # (rows, columns); empty cells are NaN
    names: tuple[str, ...] | None  # from the header row, if there is one
    titles: tuple[str, ...]  # every line above the numbers


def checked_path(path: str | Path, most_bytes: float) -> Path:
    """The path of a file that exists, is not empty and is within a limit on its size."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file" if path.is_dir() else f"there is no file {path}")
    if not (size := path.stat().st_size):
        raise InputError(f"{path} is empty")
    if size > most_bytes:
        raise InputError(
            f"{path} has {size / 1e6:,.2f} MB, over the limit of {most_bytes / 1e6:,.0f} MB for such a file"
        )
    return path


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """A UTF-8 file, unpacked if its name ends in .gz. A failure to read it becomes an InputError."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def read_table(path: Path, most_values: int) -> Table:
    """Numbers separated by blanks, tabs, commas, semicolons or bars, below any titles, comments and header row.

    Empty rows and columns, and columns of text, are left out. The decimal mark is a point or a comma.
    """
    with open_text(path) as file:
        start = _next_lines(file)
        head = list(islice(_filled(start, 1), _MOST_TITLE_LINES + _EXAMPLE_ROWS))
        rows = [(number, line) for number, line in head if not _is_comment(line)]
        layout = _Layout.of(path, [line for _, line in rows[-_EXAMPLE_ROWS:]])
        first = number = next((number for number, line in rows if layout.is_data(line)), 1)
        blocks, lines = [], start[first - 1 :]
        while lines:
            blocks.append(layout.parse(path, lines, number))
            if sum(block.size for block in blocks) > most_values:
                raise InputError(f"{path} holds more than {most_values:,} numbers, the limit for such a file")
            number, lines = number + len(lines), _next_lines(file)
    titles = tuple(line for number, line in head if number < first)
    # Of two full rows between separators the second holds units. Otherwise the header is the line nearest the numbers.
    rows_above = [
        line for line in titles[-2:] if layout.separator and layout.separator in line and not _is_comment(line)
    ]
    names = next(filter(None, map(layout.header, (*rows_above, *reversed(titles)))), None)
    return Table(np.concatenate(blocks), names, titles)


def _next_lines(file: IO[str]) -> list[str]:
    """The next few megabytes, as whole lines."""
    chunk = file.read(_CHUNK) + file.readline(_LONGEST_LINE)
    return chunk.removesuffix("\n").split("\n") if chunk else []


def _filled(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    """The lines that are not empty, with their numbers in the file."""
    return ((number, line) for number, line in enumerate(lines, first) if line.strip(_EMPTY))


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(("#", "%")) and not _SPREADSHEET_ERROR.match(line)


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _number(cell: str, decimal_comma: bool = True) -> float | None:
    try:
        return float((cell.replace(",", ".") if decimal_comma else cell).strip('"').replace("−", "-"))
    except ValueError:
        return None


def _meant_as_number(cell: str) -> bool:
    """True of "1,530.5" too, so that its column is refused rather than skipped as text."""
    return _number(cell) is not None or bool(re.fullmatch(r"[-+(]?\d[\d.,'\s]*[-%)]?", cell))


@dataclass(frozen=True)
class _Layout:
    separator: str | None  # None: any run of blanks
    width: int  # cells in a row
    columns: tuple[int, ...]  # those that hold numbers
    decimal_comma: bool  # only if no number has a point, beside which a comma would group thousands

    @classmethod
    def of(cls, path: Path, lines: list[str]) -> "_Layout":
        """The layout of most of the last half of some example lines, which is below any titles."""
        lines = [line.split("#")[0] for line in lines[len(lines) // 2 :]]
        separator = next((s for s in ";|\t," if 2 * sum(s in line for line in lines) > len(lines)), None)
        if separator == "," and all(
            re.fullmatch(r'\s*("?[-+]?\d+(,\d+)?([eE][-+]?\d+)?"?\s+){2,}', x + " ") for x in lines
        ):
            separator = None  # "20,5 1,2e-23": decimal commas between blanks
        if separator == "\t" and all(len(line.split()) == len(lines[0].split()) for line in lines):
            separator = None if all(_number(cell) is not None for cell in lines[0].split()) else separator
        rows = [_cells(line, separator) for line in lines]
        width = mode(map(len, rows)) if rows else 0
        rows = [row for row in rows if len(row) == width]
        columns = tuple(
            column
            for column, cells in enumerate(zip(*rows, strict=True))
            if 2 * sum(map(_meant_as_number, cells)) >= max(1, sum(map(bool, cells)))
        )
        if not columns:
            raise InputError(f"{path} holds no table of numbers")
        return cls(separator, width, columns, not any("." in row[column] for row in rows for column in columns))

    def is_data(self, line: str) -> bool:
        cells = _cells(line, self.separator)
        found = [cells[column] for column in self.columns if column < len(cells)]
        numbers = sum(_number(cell) is not None for cell in found)
        # Between blanks, "Table 1" is a title; between separators, a row with a faulty cell is likelier.
        return 2 * numbers + bool(self.separator) > len(self.columns)

    def header(self, line: str) -> tuple[str, ...] | None:
        """The names of the numeric columns, if this line has a name for each."""
        line = line.lstrip("#%") if self.separator else line.lstrip("#% ")
        for separator in (self.separator, "\t", None):
            cells = _cells(line if separator == self.separator else line.strip(), separator)
            if self.columns[-1] < len(cells) and not any(cells[self.width :]):
                names = tuple(cells[column].strip('"') for column in self.columns)
                # A table's index column has no name.
                if all(names[1:]) and names[-1] and all(_number(name) is None for name in names):
                    return names
        return None

    def parse(self, path: Path, lines: list[str], first: int) -> np.ndarray:
        """The numbers of lines counted from ``first``: in compiled code if they are regular, else cell by cell."""
        if lines[0].strip(_EMPTY) and (values := self._parse_regular(lines)) is not None:
            return values
        rows = [(number, line) for number, line in _filled(lines, first) if not _is_comment(line)]
        if rows and (values := self._parse_regular([line for _, line in rows])) is not None:
            return values
        cells = [self._parse_line(f"{path}, line {number}", line) for number, line in rows]
        return np.reshape(cells, (-1, len(self.columns)))

    def _parse_regular(self, lines: list[str]) -> np.ndarray | None:
        if self.decimal_comma and self.separator != ",":
            lines = [line.replace(",", ".") for line in lines]
        # Given columns to use, loadtxt no longer checks that the rows are equally long.
        columns = self.columns if len(self.columns) < self.width else None
        if columns and any(len(line.split(self.separator)) != self.width for line in lines):
            return None
        try:
            values = np.loadtxt(lines, delimiter=self.separator, usecols=columns, quotechar='"', comments=None, ndmin=2)
        except ValueError:
            return None
        return values if values.shape[1] == len(self.columns) else None

    def _parse_line(self, place: str, line: str) -> list[float]:
        cells = _cells(line if _SPREADSHEET_ERROR.search(line) else line.split("#")[0], self.separator)
        if len(cells) <= self.columns[-1] or any(cells[self.width :]):
            raise InputError(
                f"{place} has {len(cells)} cells where other rows have {self.width}: {line.strip()[:60]!r}"
            )
        numbers = []
        for column in self.columns:
            number = np.nan if cells[column].lower() in _MISSING else _number(cells[column], self.decimal_comma)
            if number is None:
                raise InputError(f"{place}: {cells[column][:40]!r} is not a plain number")
            numbers.append(number)
        return numbers
