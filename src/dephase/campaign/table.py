"""injections.csv: one line for each finished injection, whole or not at all."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dephase.errors import InputError
from dephase.formats.storage import atomic

FILE_NAME = "injections.csv"
#: {"injection": index, "error": cause of a failure or "", every other column: a float}
Row = dict[str, Any]
_LEADING = ("injection", "error")


def read_rows(folder: Path) -> list[Row]:
    """The stored rows in injection order. A last line that a crash cut short was never stored, and is left out."""
    path = folder / FILE_NAME
    if not path.exists():
        return []
    content = path.read_bytes()
    text = content[: content.rfind(b"\n") + 1].decode("utf-8-sig", errors="replace")
    reader = csv.DictReader(io.StringIO(text, newline=""))
    rows: dict[int, Row] = {}
    try:
        if tuple(reader.fieldnames or ())[:2] != _LEADING:
            raise ValueError("it is not the header that dephase wrote")
        for line in reader:
            if None in line or None in line.values():
                raise ValueError("it has the wrong number of cells")
            index, error = int(line.pop("injection")), line.pop("error")
            if index in rows or index < 0:
                raise ValueError(f"injection {index} is repeated or negative")
            rows[index] = {"injection": index, "error": error, **{k: float(v) for k, v in line.items() if v}}
            if not error and "ln_odds" not in rows[index]:
                raise ValueError("it has neither a result nor an error")
    except (ValueError, csv.Error) as error:
        advice = "Delete that line to compute it again, or the file to start afresh"
        raise InputError(f"line {reader.line_num} of {path} is damaged: {error}. {advice}") from error
    return [rows[index] for index in sorted(rows)]


class Table:
    """The writer of one folder's table. It keeps only the finished indices in memory."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.failed: dict[int, bool] = {}
        self.tidy()

    def tidy(self, new: Iterable[Row] = ()) -> None:
        """Replace the file by one in injection order, which is then the same however the work was divided."""
        merged = {row["injection"]: row for row in (*read_rows(self.path.parent), *new)}
        rows = [merged[index] for index in sorted(merged)]
        # Finished rows come first, because a failed one has only some of the columns.
        names = (name for row in sorted(rows, key=lambda row: bool(row["error"])) for name in row)
        self._columns = list(dict.fromkeys([*_LEADING, *names]))
        content = self._lines([{name: name for name in self._columns}, *rows])
        if rows and (not self.path.exists() or self.path.read_bytes() != content):
            with atomic(self.path) as scratch:
                scratch.write_bytes(content)
        self.failed = {row["injection"]: bool(row["error"]) for row in rows}

    def store(self, row: Row) -> None:
        """Append a row and flush it to the disk. If that fails, the file is left as it was."""
        if not self.failed or row["injection"] in self.failed or not row.keys() <= set(self._columns):
            self.tidy([row])
            return
        with self.path.open("ab", buffering=0) as file:
            length, line = file.tell(), self._lines([row])
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(length)
                raise
        self.failed[row["injection"]] = bool(row["error"])

    def _lines(self, rows: Iterable[Mapping[str, Any]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode(errors="replace")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against a second command. The system lifts the lock however this process ends."""
    from locket import LockError, lock_file

    folder.mkdir(parents=True, exist_ok=True)
    lock = lock_file(str(folder.resolve() / ".lock"), timeout=0)
    try:
        lock.acquire()
    except LockError:
        raise InputError(f"another campaign is running in {folder}; wait for it, or choose another --out") from None
    try:
        yield
    finally:
        lock.release()
