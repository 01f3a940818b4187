"""Writing files whole or not at all, and keeping one study's results from replacing another's."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from math import isfinite
from pathlib import Path
from typing import Any

from dephase.errors import InputError

FORMAT_VERSION = 1


class WriteError(OSError):
    """A file could not be written, as on a full disk. The message names that file, and not its scratch copy."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` if the block succeeds; a crash or a full disk leaves the old file."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_columns(path: Path, columns: Mapping[str, Any]) -> None:
    """Store columns of numbers as CSV, to twelve figures, under names that are the package's own."""
    import numpy as np

    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(",".join(columns) + "\n")
        for first in range(0, len(next(iter(columns.values()))), 2**14):
            np.savetxt(file, np.column_stack([x[first : first + 2**14] for x in columns.values()]), "%.12g", ",")


def jsonable(value: Any) -> Any:
    """Plain Python values that strict JSON can hold: arrays become lists, and NaN and infinities become None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def to_json(value: Any) -> str:
    """Strict JSON, with null in place of NaN and infinities."""
    return json.dumps(jsonable(value), indent=2, allow_nan=False)


def changes(old: Any, new: Any, key: str = "") -> list[str]:
    """Each difference between two nested settings, as ``prior.mass_1 was "Uniform(1, 7)", is now "Uniform(1, 8)"``."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        names = {**old, **new}
        return [text for n in names for text in changes(old.get(n), new.get(n), f"{key}.{n}" if key else n)]
    was, now = ("unset" if value is None else json.dumps(value, ensure_ascii=False) for value in (old, new))
    return [] if old == new else [f"{key} was {was}, is now {now}"]


def _record(folder: Path, command: str) -> Path:
    return folder / f"{command}-settings.json"


def check_folder(folder: Path, command: str, settings: Mapping[str, Any], *files: str) -> bool:
    """Refuse a folder in which ``command`` ran with other settings, or which holds ``files`` of unknown origin.

    Return whether it has run there with these settings.
    """
    for place in (folder, *folder.parents):
        if place.exists() and not place.is_dir():
            raise InputError(f"cannot put results in {folder}: {place} is a file, not a folder")
    advice = "Nothing was overwritten: choose another folder with --out, or delete this one."
    record = _record(folder, command)
    if not record.exists():
        for name in files:
            if (folder / name).exists():
                raise InputError(f"{folder / name} exists, with no record of the study that made it. {advice}")
        return False
    try:
        stored = json.loads(record.read_bytes())
        version, earlier = stored["format_version"], stored["settings"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{record} is damaged, so the results beside it are of an unknown study. {advice}") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{record} has format version {version}; this dephase writes {FORMAT_VERSION}. {advice}")
    if differences := changes(earlier, jsonable(settings)):
        raise InputError(f"{folder} holds the results of a different study: {'; '.join(differences)}. {advice}")
    return True


def claim_folder(folder: Path, command: str, settings: Mapping[str, Any], *files: str) -> None:
    """Check a folder as ``check_folder`` does, then record in it the settings whose results are about to be stored."""
    check_folder(folder, command, settings, *files)
    write_text(_record(folder, command), to_json({"format_version": FORMAT_VERSION, "settings": settings}))
