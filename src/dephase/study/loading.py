"""Reading a study file."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dephase.errors import InputError
from dephase.formats.tables import checked_path, open_text
from dephase.study.overrides import lowered, parse_override, replaced
from dephase.study.study import Study

_MOST_BYTES = 1e6
_PATH_KEYS = (".strain", ".asd", ".psd", ".file", ".events")


def load_study(path: str | Path, overrides: Iterable[str] = (), *, tests: bool = True) -> Study:
    """The checked study in a TOML file, with values replaced by overrides such as ``"injection.snr=30"``.

    It must have a deviation to test, unless ``tests`` is false.
    """
    path, document = read_document(path, overrides)
    try:
        if kinds := sorted(document.keys() & {"catalogue", "population"}):
            raise InputError(f"a study with a [{kinds[0]}] is run by `dephase {kinds[0]}`")
        return Study(document, path.parent.resolve(), path.stem, tests=tests)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_document(path: str | Path, overrides: Iterable[str]) -> tuple[Path, dict[str, Any]]:
    """The path of a TOML file, and its tables after the overrides, with keys in lower case but unchecked."""
    path = checked_path(path, _MOST_BYTES)
    with open_text(path) as file:
        text = file.read(int(_MOST_BYTES))
    values = dict(map(parse_override, [overrides] if isinstance(overrides, str) else overrides))
    for key, value in values.items():
        # A path typed on the command line may have been completed by the shell, from the working folder.
        if key.lower().endswith(_PATH_KEYS) and isinstance(value, str) and not (path.parent / value).exists():
            values[key] = str(Path(value).resolve()) if Path(value).exists() else value
    try:
        return path, replaced(lowered(tomllib.loads(text)), values)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_advice(text, str(error))}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _advice(text: str, fault: str) -> str:
    """The faulty line, and the usual cause."""
    found = re.search(r"at line (\d+)", fault)
    if not found:
        return ""
    line = text.split("\n")[int(found[1]) - 1].strip()
    causes = {
        r"\\": "write a path with / or between single quotes",
        r"[“”‘’]": "use straight quotes",
        r"(?i)=\s*(true|false)\b": "write true and false in lower case",
        r"=\s*-?\d+,\d": "the decimal mark is a point",
        r"=\s*[A-Za-z]": "text and distributions need quotes",
    }
    return f"\n    {line[:120]}" + next((f"\n{hint}" for sign, hint in causes.items() if re.search(sign, line)), "")
