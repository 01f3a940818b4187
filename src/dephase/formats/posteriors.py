"""Posterior samples of any code, under dephase's names."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dephase.errors import InputError
from dephase.formats.hdf5 import is_hdf5
from dephase.formats.names import canonical_name
from dephase.formats.posterior_layouts import Contents, read_hdf5, read_json, read_text
from dephase.formats.tables import checked_path
from dephase.parameters import DEVIATIONS, MASSES, chirp_mass_and_ratio, derived
from dephase.priors import Distribution, Prior, parse_distribution
from dephase.priors.parsing import IGNORED_ARGUMENTS

_MOST_BYTES = 20e9  # releases of many analyses are large, and only one table of them is read
_WEIGHTS = ("weight", "weights")
_LOG_WEIGHTS = ("logweight", "logweights", "lnweight", "lnweights", "logwt", "logw")
_ARRIVAL_TIME = re.compile(r"(?i)geocent_time|trigger_time|[HLVK]1_(end_)?time")
#: Earlier times (1983) are relative to a trigger, and identify nothing.
_EARLIEST_GPS_TIME = 1e8
#: Magnitude and tilt of a precessing spin in bilby, LALInference, PyCBC and GWTC-1.
_SPINS = (
    ("a_{}", "tilt_{}"),
    ("a{}", "tilt{}"),
    ("a{}", "costilt{}"),
    ("spin{}_a", "spin{}_polar"),
    ("spin{}", "costilt{}"),
)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Samples read from a file."""

    samples: Mapping[str, np.ndarray]  # every real column, each of shape (n,)
    weights: np.ndarray | None  # (n,), adding up to 1; None if all are equal
    prior: Prior | None  # those entries of the file's prior that dephase knows the form of; None if it has none
    format: str  # "bilby", "PESummary", "LALInference", "PyCBC", "GWTC-1" or "table"
    path: Path
    unread_priors: tuple[str, ...] = ()  # parameters whose prior the file states in a form that dephase lacks
    time: float | None = None  # GPS time of the merger or its trigger, s, if the file gives either

    @property
    def deviations(self) -> tuple[str, ...]:
        """The deviations from GR that vary among the samples."""
        return tuple(name for name in DEVIATIONS if name in self.samples and np.ptp(self.samples[name]) > 0)


def read_posterior(path: str | Path, analysis: str | None = None) -> Posterior:
    """A posterior of dephase, bilby, PESummary, LALInference, PyCBC or GWTC-1, or any table with a header row.

    ``path`` is the file, or a folder that holds a result.hdf5. Of a file with several analyses, ``analysis`` picks one,
    as does a path of the form ``FILE::ANALYSIS``. The result has the ``samples`` under dephase's names, their
    ``weights`` and the file's ``prior``. Nothing that a file names is imported or run.
    """
    if analysis is None and "::" in str(path):
        path, analysis = str(path).split("::", 1)
    path = checked_path(Path(path, "result.hdf5") if Path(path, "result.hdf5").is_file() else path, _MOST_BYTES)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".pkl", ".pickle"}:
        raise InputError(f"{path} is a pickle, which could run code on loading; save the result as HDF5 or JSON")
    if is_hdf5(path):
        contents = read_hdf5(path, analysis)
    else:
        contents = read_json(path, analysis) if ".json" in suffixes else read_text(path, _changes_the_answer)
    if analysis is not None and contents.format not in ("PESummary", "LALInference", "GWTC-1"):
        raise InputError(f"{path} holds a single analysis, so {analysis!r} cannot be picked")
    try:
        samples = _renamed(contents)
        weights = _take_weights(samples)
        _add_derived(samples)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    priors = _readable_priors(contents.priors)
    unread = tuple(name for name in map(canonical_name, contents.priors) if name not in priors)
    time = _merger_time(samples, priors, contents.trigger_time)
    return Posterior(samples, weights, Prior(priors) if priors else None, contents.format, path, unread, time)


def _merger_time(
    samples: Mapping[str, np.ndarray], priors: Mapping[str, Distribution], trigger_time: float | None
) -> float | None:
    """The first GPS time among the sampled arrival times, the file's trigger and the middle of the time's prior."""
    columns = [samples[name] for name in samples if _ARRIVAL_TIME.fullmatch(name)]
    times = [float(np.median(column[np.isfinite(column)])) for column in columns if np.isfinite(column).any()]
    times += [trigger_time or 0.0, float(priors["geocent_time"].quantile(0.5)) if "geocent_time" in priors else 0.0]
    return next((time for time in times if time > _EARLIEST_GPS_TIME), None)


def _changes_the_answer(column: str) -> bool:
    """Whether a table's column is a deviation or a weight, which must never be skipped in silence."""
    return canonical_name(column) in DEVIATIONS or _plain(column) in (*_WEIGHTS, *_LOG_WEIGHTS)


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace(" ", "")


def _renamed(contents: Contents) -> dict[str, np.ndarray]:
    """Where several columns mean one parameter, the one that has its exact name, or else the first, takes it."""
    lengths = {len(column) for column in contents.columns.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError("its columns differ in length" if len(lengths) > 1 else "there are no samples")
    samples: dict[str, np.ndarray] = {}
    for written, column in contents.columns.items():
        name = canonical_name(written)
        if name == "mass_ratio" and column.min() >= 1 and column.max() > 1:
            name = "inverse_mass_ratio"  # the q of lisabeta and PyCBC
        taken = name != written and (name in samples or name in contents.columns)
        samples[written if taken else name] = column
        if name in DEVIATIONS and (missing := np.flatnonzero(~np.isfinite(column))).size:
            raise InputError(
                f"{written} is missing or not finite in sample {missing[0] + 1} ({missing.size:,} of {column.size:,} "
                "samples); remove those rows, or that column"
            )
    return samples


def _take_weights(samples: dict[str, np.ndarray]) -> np.ndarray | None:
    plain = {_plain(name): name for name in samples}
    kind = next((kind for kind in (*_WEIGHTS, *_LOG_WEIGHTS) if kind in plain), None)
    if kind is None:
        return None
    weights = samples.pop(plain[kind])
    if kind in _LOG_WEIGHTS:
        with np.errstate(invalid="ignore"):
            weights = np.exp(weights - weights.max())
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise InputError(f"the column {plain[kind]} must hold finite weights, none negative and not all zero")
    return weights / weights.sum() if np.ptp(weights) else None


def _add_derived(samples: dict[str, np.ndarray]) -> None:
    """Add the aligned spins, the inclination, chi_eff and the masses that follow from the file's own columns."""
    for body in "12":
        for size, tilt in ((name.format(body) for name in pair) for pair in _SPINS):
            if size in samples and tilt in samples and f"chi_{body}" not in samples:
                samples[f"chi_{body}"] = samples[size] * (samples[tilt] if "cos" in tilt else np.cos(samples[tilt]))
    for name in samples.keys() & {"costheta_jn", "cos_theta_jn"}:
        samples.setdefault("theta_jn", np.arccos(np.clip(samples[name], -1, 1)))
    if {"mass_1", "mass_2"} <= samples.keys():
        swapped = samples["mass_1"] < samples["mass_2"]  # PyCBC does not sort the bodies
        for first, second in (("mass_1", "mass_2"), ("chi_1", "chi_2")):
            if {first, second} <= samples.keys() and swapped.any():
                pair = samples[first], samples[second]
                samples[first], samples[second] = np.where(swapped, pair[::-1], pair)
    with suppress(InputError), np.errstate(all="ignore"):  # a table need not have masses
        masses = {name: samples[name] for name in MASSES if name in samples}
        chirp_mass, q = chirp_mass_and_ratio(masses)
        spins = {name: samples.get(name, 0.0) for name in ("chi_1", "chi_2")}
        implied = derived({"chirp_mass": chirp_mass, "mass_ratio": q, **spins})
        for name in (*MASSES, *(["chi_eff"] if spins.keys() <= samples.keys() else [])):
            samples.setdefault(name, implied[name])


def _readable_priors(priors: Mapping[str, Any]) -> dict[str, Distribution]:
    readable = {}
    for name, entry in priors.items():
        with suppress(InputError):
            readable[canonical_name(name)] = parse_distribution(_as_text(entry))
    return readable


def _as_text(entry: Any) -> str:
    """bilby stores a prior as its text, or as its class's name with its arguments."""
    if not isinstance(entry, dict):
        return str(entry)
    given = entry.get("kwargs")
    arguments = [
        f"{key}={_as_text(value)}"
        for key, value in (given.items() if isinstance(given, dict) else ())
        if key not in IGNORED_ARGUMENTS and value is not None
    ]
    return f"{entry.get('__name__')}({', '.join(arguments)})"
