"""bilby's .prior files: one ``name = Distribution(...)`` or ``name = number`` a line."""

import re
from collections.abc import Mapping
from pathlib import Path

from dephase.errors import InputError
from dephase.formats.names import canonical_name
from dephase.formats.tables import checked_path, open_text
from dephase.priors import DeltaFunction, Distribution, parse_distribution

_MOST_BYTES = 1e6
#: Parameters of other models that change nothing when fixed at zero, or at any value.
_IDLE_AT_ZERO = re.compile(r"a_[12]|lambda_(1|2|tilde)|delta_lambda_tilde|eccentricity|dchi_(\d+l?N?S|kappa[SA])", re.I)
_IDLE = re.compile(r"phi_12|phi_jl|f_window_div_f_peak|NumCycles", re.I)
_FTI_WINDOW = {"f_window_div_f_peak": "taper", "numcycles": "cycles"}


def read_prior_file(path: str | Path) -> dict[str, Distribution]:
    """The file's distributions under dephase's names, without those of other models that change nothing."""
    return without_idle_parameters(_entries(path))


def read_fti_window(path: str | Path) -> dict[str, float]:
    """The keywords of ``FTI`` that a file for bilby_tgr fixes."""
    entries = {name.lower(): entry for name, entry in _entries(path).items()}
    return {
        key: entry.peak for name, key in _FTI_WINDOW.items() if isinstance(entry := entries.get(name), DeltaFunction)
    }


def _entries(path: str | Path) -> dict[str, Distribution]:
    path = checked_path(path, _MOST_BYTES)
    entries: dict[str, Distribution] = {}
    with open_text(path) as file:
        for number, line in enumerate(file.read(int(_MOST_BYTES)).splitlines(), start=1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            key, equals, text = line.partition("=")
            name = canonical_name(key)
            try:
                if not equals or not name.isidentifier():
                    raise InputError(f"expected name = Distribution(...) or a # comment, found {line.strip()[:60]!r}")
                if name in entries:
                    raise InputError(f"{name} is given twice")
                entries[name] = parse_distribution(text)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    return entries


def without_idle_parameters(entries: Mapping[str, Distribution]) -> dict[str, Distribution]:
    """Drop what is fixed at a value that changes nothing. Spins fixed along the orbital axis become chi_1, chi_2."""
    kept = dict(entries)
    for body in "12":
        magnitude, tilt = kept.get(f"a_{body}"), kept.get(f"tilt_{body}")
        if magnitude is not None and f"chi_{body}" not in kept and DeltaFunction(0) in (magnitude, tilt):
            kept[f"chi_{body}"] = kept.pop(f"a_{body}")
            kept.pop(f"tilt_{body}", None)
        elif tilt == DeltaFunction(0):
            del kept[f"tilt_{body}"]
    return {
        name: entry
        for name, entry in kept.items()
        if not (
            isinstance(entry, DeltaFunction)
            and (_IDLE.fullmatch(name) or (entry.peak == 0 and _IDLE_AT_ZERO.fullmatch(name)))
        )
    }
