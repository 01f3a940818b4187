"""Text tables of numbers as programs and spreadsheets save them. pandas reads the rows."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from dephase.errors import InputError
from dephase.formats.table_layout import BLANKS, MEANT_AS_NUMBER, MISSING, Layout, cells, find_layout

#: A file is read in pieces of this many characters, so that an oversized one is refused before it fills the memory.
_PIECE, _LONGEST_LINE = 2**22, 2**20
#: A spreadsheet's error, such as #DIV/0!, is a faulty cell and no comment.
_COMMENT = re.compile(r"#(?!N/A|NAME\?|[A-Z/0]+!).*")
_EMPTY_ROW = re.compile(r'\n(?:[ \t"]*%.*|(?:[^\S\n]|[,;|"\x1a])+(?=\n|\Z))')


@dataclass(frozen=True, eq=False)
class Table:
    """The numeric columns of a file."""

    values: np.ndarray  # (rows, columns); missing values are NaN
    names: tuple[str, ...] | None  # from the header row, if there is one; "" for the index that pandas and R write
    titles: tuple[str, ...]  # every line above the numbers

    def measured(self) -> Table:
        """The table without its empty columns, and without an index if two columns remain beside it."""
        if self.names is None:
            return self
        kept = np.flatnonzero(~np.isnan(self.values).all(axis=0))
        kept = kept[1:] if len(kept) > 2 and not self.names[kept[0]] else kept
        return Table(self.values[:, kept], tuple(self.names[i] for i in kept), self.titles)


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


def read_table(path: Path, most_values: int, must_be_numeric: Callable[[str], bool] = lambda name: False) -> Table:
    """Numbers separated by blanks, tabs, commas, semicolons or bars, below any titles, comments and header row.

    The decimal mark is a point or a comma. Empty rows are left out, as are empty columns without a name, and columns
    that are mostly text unless ``must_be_numeric`` holds for their name. A file of over ``most_values`` is refused.
    """
    with open_text(path) as file:
        pieces = iter(lambda: file.read(_PIECE) + file.readline(_LONGEST_LINE), "")
        top = next(pieces, "")
        lines, bare = top.split("\n"), _bare(top).split("\n")
        if (layout := find_layout(lines, bare)) is None:
            raise InputError(f"{path} holds no table of numbers")
        blocks, first_line = [], layout.start + 1
        for text in chain(["\n".join(bare[layout.start :])], map(_bare, pieces)):
            blocks.append(_Block.read(path, text, first_line, layout))
            first_line += text.count("\n")
            if sum(block.numbers.sum() for block in blocks) > most_values:
                raise InputError(f"{path} holds more than {most_values:,} numbers, the limit for such a file")

    numbers, words = np.sum([(block.numbers, block.words) for block in blocks], axis=0)
    names = layout.names or ("",) * layout.width
    wanted = [i for i, name in enumerate(names) if numbers[i] >= max(words[i], not name) or must_be_numeric(name)]
    if not wanted:
        raise InputError(f"{path} holds no table of numbers")
    for block in blocks:
        for column in sorted(block.faults.keys() & wanted):
            raise InputError(block.faults[column] + (f", in the column {names[column]}" if names[column] else ""))
    values = np.empty((len(wanted), sum(block.values.shape[1] for block in blocks)))
    for row, column in zip(values, wanted, strict=True):
        np.concatenate([block.values[column] for block in blocks], out=row)
    return Table(values.T, layout.names and tuple(names[i] for i in wanted), tuple(filter(None, lines[: layout.start])))


def _bare(text: str) -> str:
    """The text with its comments and empty rows blanked. Every line keeps its number."""
    text = text.replace("−", "-").replace("\xa0", " ")
    return _EMPTY_ROW.sub("\n", "\n" + (_COMMENT.sub("", text) if "#" in text else text))[1:]


@dataclass(frozen=True, eq=False)
class _Block:
    """Some rows of a table. Whether a column holds numbers or text is decided only when all rows have been read."""

    values: np.ndarray  # (width, rows), with NaN for anything but a number
    numbers: np.ndarray  # (width,) cells that are meant as numbers
    words: np.ndarray  # (width,) cells of text
    faults: dict[int, str]  # column -> the message about its first cell that is neither a number nor missing

    @classmethod
    def read(cls, path: Path, text: str, first_line: int, layout: Layout) -> _Block:
        import pandas as pd

        def located(rows: Any) -> list[tuple[str, str]]:
            """The place in the file, and the text, of the rows with these indices."""
            lines = [(number, line) for number, line in enumerate(text.split("\n"), first_line) if line]
            return [(f"{path}, line {lines[row][0]}", lines[row][1]) for row in rows]

        frame = _frame(path, text, layout)
        values, words, faults = np.empty((layout.width, len(frame))), np.zeros(layout.width, dtype=int), {}
        for index, (_, column) in enumerate(frame.iloc[:, :-1].items()):
            if column.dtype.kind not in "fiu":
                written = column.dropna().astype(str).str.strip()
                written = written[~written.isin(MISSING)]
                swapped = written.str.translate(str.maketrans(",.", ".,")) if layout.decimal == "," else written
                column = pd.to_numeric(swapped, errors="coerce").reindex(column.index)
                if len(faulty := written[column[written.index].isna()]):
                    words[index] = len(faulty) - faulty.str.fullmatch(MEANT_AS_NUMBER).sum()
                    place = located(faulty.index[:1])[0][0]
                    faults[index] = f"{place}: {faulty.iloc[0][:40]!r} is not a plain number"
            values[index] = column
        numbers = frame.iloc[:, :-1].count().to_numpy() - words

        # pandas pads a short row with missing values, so rows that end in one are counted again.
        last = np.flatnonzero(numbers > words).max(initial=0)
        suspects = np.flatnonzero(frame.iloc[:, last].isna() | frame.iloc[:, -1].notna())
        for place, line in located(suspects) if suspects.size else ():
            if len(row := cells(line, layout.separator)) <= last or any(row[layout.width :]):
                raise InputError(f"{place} has {len(row)} cells where other rows have {layout.width}: {line[:60]!r}")
        return cls(values, numbers, words, faults)


def _frame(path: Path, text: str, layout: Layout) -> Any:
    """The rows as a DataFrame, with one spare column that shows which rows are too long."""
    import pandas as pd

    columns = range(layout.width + 1)
    header = layout.separator.replace(BLANKS, " ").join(map(str, columns))
    try:
        return pd.read_csv(
            io.BytesIO(f"{header}\n{text}".encode()),
            sep=layout.separator,
            decimal=layout.decimal,
            usecols=columns,
            index_col=False,
            skipinitialspace=layout.separator != " ",
            na_values=MISSING,
            keep_default_na=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"cannot read {path}; is a quotation mark left open? {error}") from None
