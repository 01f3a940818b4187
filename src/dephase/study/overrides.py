"""Letter case in a study's keys, and replacing its values by dotted keys."""

import tomllib
from collections.abc import Mapping
from copy import deepcopy
from pathlib import PurePath
from typing import Any

from dephase.errors import InputError

#: Keys of one table that exclude each other, so that setting one removes the others.
_RIVALS = ({"snr", "luminosity_distance", "redshift"}, {"sensitivity", "asd", "psd"})


class Key(str):
    """A key in lower case that remembers how it was ``written``, since users name their own detectors."""

    written: str

    @classmethod
    def of(cls, text: str) -> Key:
        key = cls(text.strip().lower())
        key.written = getattr(text, "written", text.strip())
        return key


def lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with every key in lower case and NumPy numbers as Python's."""
    copy: dict[str, Any] = {}
    for key, value in table.items():
        if (name := Key.of(key)) in copy:
            raise InputError(f"{key} is given twice, in different letter case")
        copy[name] = _plain(value)
    return copy


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return lowered(value)
    return value.tolist() if hasattr(value, "tolist") else str(value) if isinstance(value, PurePath) else value


def parse_override(text: str) -> tuple[str, Any]:
    """The key and value of ``section.key=VALUE``. No value gives None, which removes the key."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise InputError(f"cannot read {text!r}: write section.key=VALUE, as in injection.snr=30")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value or None  # the shell has taken a string's quotes


def replaced(document: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a document with values set at dotted keys. None removes a key."""
    document = deepcopy(dict(document))
    for key, value in lowered(values).items():
        *sections, name = map(Key.of, key.written.split("."))  # type: ignore[attr-defined]
        table = document
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise InputError(f"cannot set {key}: {section} is a value, not a section")
        if value is None:
            if name not in table:
                raise InputError(f"cannot remove {key}: the study does not have it")
            del table[name]
            continue
        for rivals in _RIVALS:
            if name in rivals and sections != ["prior"]:
                for rival in (rivals | {"column"}) - {name}:
                    if ".".join([*sections, rival]) not in lowered(values):
                        table.pop(rival, None)
        table[name] = value
    return document
