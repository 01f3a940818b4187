"""What pandas must be told about a text table: its separator and decimal mark, its first row, and its column names.

The files of this field have titles, units and commented headers above their numbers, which pandas cannot find itself.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

#: How pandas, R, SQL and spreadsheets write a missing value.
MISSING = ("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "none", "NaN", "nan", "NAN", "-nan")
#: This also matches "1,530.5" and "12%", so that such a column is refused and not skipped as text.
MEANT_AS_NUMBER = re.compile(r"(?i)[-+(]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf|infinity)[-%)]?")
#: The separator that stands for any run of blanks and tabs.
BLANKS = r"\s+"
_DECIMAL_COMMAS_BETWEEN_BLANKS = re.compile(r"\s*([-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s+|$)){2,}")
_EXAMPLE_ROWS = 200


@dataclass(frozen=True)
class Layout:
    """The form of a table's rows."""

    separator: str
    decimal: str
    width: int  # cells in a row
    start: int  # the index of the first line of numbers
    names: tuple[str, ...] | None  # of each cell; a column of row numbers has ""


def cells(line: str, separator: str) -> list[str]:
    """One line split as pandas splits it, without quotes and surrounding blanks."""
    if separator == BLANKS:
        reader = csv.reader([" ".join(line.split())], delimiter=" ")
    else:
        reader = csv.reader([line], delimiter=separator, skipinitialspace=separator != " ")
    return [cell.strip() for cell in next(reader)]


def find_layout(lines: Sequence[str], bare: Sequence[str]) -> Layout | None:
    """The layout of a file that begins with ``lines``, or None if it has no numbers.

    ``bare`` holds the same lines without their comments, and "" for each empty row.
    """
    filled = [line for line in bare if line]
    # The later half of the lines is below any titles.
    examples = filled[len(filled) // 2 :: 1 + len(filled) // (2 * _EXAMPLE_ROWS)]
    if not examples:
        return None
    separator = _separator(examples, filled[:_EXAMPLE_ROWS])
    rows = [cells(line, separator) for line in examples]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    numeric = [i for i, column in enumerate(columns) if any(column) and 2 * _words(column) <= sum(map(bool, column))]

    def is_data(line: str) -> bool:
        row = cells(line, separator)
        found = [row[i] if i < len(row) else "absent" for i in numeric]
        words, values = _words(found), sum(map(bool, found))
        # Between blanks, "Table 1" is a title. Between separators, a row with one faulty cell is likelier.
        return values > words and 2 * words < values + (separator != BLANKS)

    start = next((index for index, line in enumerate(bare) if line and is_data(line)), None)
    if start is None:
        return None
    numbers = "".join(cell for i in numeric for cell in columns[i])
    decimal = "," if "," in numbers and "." not in numbers else "."
    above = [(line, bool(text)) for line, text in zip(lines[:start], bare, strict=False) if re.search(r"\w", line)]
    # Of two full rows between separators the second holds units. Otherwise the header is the line nearest the numbers.
    full_rows = [(line, True) for line, is_row in above[-2:] if is_row and separator != " " and separator in line]
    labelled = 0 not in numeric or _counts_rows(cells(line, separator)[0] for line in bare[start : start + 9] if line)
    headers = (_names(*each, separator, width, numeric, labelled) for each in (*full_rows, *reversed(above)))
    return Layout(separator, decimal, width, start, next(filter(None, headers), None))


def _separator(examples: Sequence[str], top: Sequence[str]) -> str:
    """The separator of most of the ``examples``. The ``top`` lines, with the header, decide among kinds of blank."""
    unquoted = [re.sub(r'"[^"]*"', "0", line) for line in examples]
    common = next((mark for mark in ";|\t," if 2 * sum(mark in line for line in unquoted) > len(examples)), None)
    if common in (";", "|") or (common == "," and not all(map(_DECIMAL_COMMAS_BETWEEN_BLANKS.fullmatch, unquoted))):
        return common

    def lines_that_agree(separator: str) -> int:
        return max(Counter(len(cells(line, separator)) for line in (*top, *examples)).values())

    # pandas writes nothing for a missing value or the index's name, and only a single tab or blank shows where.
    single = "\t" if common == "\t" else " "
    return max((BLANKS, single), key=lines_that_agree) if all(single in line for line in examples) else BLANKS


def _words(row: Sequence[str]) -> int:
    return sum(cell not in MISSING and not MEANT_AS_NUMBER.fullmatch(cell) for cell in row)


def _counts_rows(first_cells: Iterable[str]) -> bool:
    found = list(first_cells)
    return any(found == [str(origin + row) for row in range(len(found))] for origin in (0, 1))


def _names(
    line: str, is_row: bool, separator: str, width: int, numeric: Sequence[int], labelled: bool
) -> tuple[str, ...] | None:
    """A name for each cell, if this line is a header. ``labelled`` says that the first column only labels the rows."""
    text = line if is_row else re.sub(r"^[\s#%]+", "", line)
    # A header with tabs may have blanks within its names, and a commented one may not follow the rows' separator.
    for each in ("\t" if "\t" in text.strip() else separator, separator, BLANKS):
        names = cells(text, each)
        # R gives its column of row names no heading at all. A title has no quotes, and seldom such a column below it.
        if is_row and len(names) == width - 1 and (text.startswith('"') or (labelled and width > 2)):
            names.insert(0, "")
        if len(names) > numeric[-1] and not any(names[width:]):
            needed = [names[i] for i in numeric if i or names[0] or len(numeric) == 1]
            if _words(needed) == len(needed):
                return (*names, *[""] * width)[:width]
    return None
