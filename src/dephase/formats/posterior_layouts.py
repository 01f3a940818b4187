"""Where each code keeps its samples and priors within a file."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dephase.errors import InputError
from dephase.formats.hdf5 import open_hdf5, text
from dephase.formats.tables import open_text, read_table
from dephase.spelling import suggestion

#: A gigabyte of numbers, such as a million samples of 134 parameters.
MOST_VALUES = 2**27
_LONGEST_JSON = 500_000_000  # characters; parsed, they take several times as many bytes


@dataclass(frozen=True, eq=False)
class Contents:
    """Real columns and prior entries, under the file's own names."""

    format: str
    columns: Mapping[str, np.ndarray]
    priors: Mapping[str, Any] = field(default_factory=dict)
    trigger_time: float | None = None  # GPS s, where a file states it outside its samples


def read_text(path: Path, must_be_numeric: Callable[[str], bool]) -> Contents:
    """CSV, or the .dat files of LALInference, PESummary and bilby. Text is refused in the columns that matter."""
    table = read_table(path, MOST_VALUES, must_be_numeric)
    if table.names is None:
        count = table.values.shape[1]
        raise InputError(f"{path} needs a header row with one name for each of its {count} columns")
    if repeated := {name for name in table.names if name and table.names.count(name) > 1}:
        raise InputError(f"{path} has several columns named {', '.join(sorted(repeated))}")
    return Contents("table", {name: column for name, column in zip(table.names, table.values.T, strict=True) if name})


def read_json(path: Path, analysis: str | None) -> Contents:
    """The JSON of bilby or PESummary."""
    with open_text(path) as file:
        too_long = path.stat().st_size > _LONGEST_JSON or len(written := file.read(_LONGEST_JSON)) == _LONGEST_JSON
    if too_long:
        raise InputError(f"{path} is over the limit of {_LONGEST_JSON // 10**6} MB for JSON; save it as HDF5")
    try:
        root = json.loads(written)
        if "posterior" in root:
            content = root["posterior"].get("content", root["posterior"])
            return Contents("bilby", _real_columns(path, content), _prior_entries(root.get("priors")))
        return _pesummary(path, root, analysis)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON result of bilby or PESummary: {error}") from None


def read_hdf5(path: Path, analysis: str | None) -> Contents:
    """The HDF5 of dephase, bilby, PyCBC, LALInference, GWTC-1 or PESummary."""
    with open_hdf5(path) as root:
        try:
            return _hdf5_contents(path, root, analysis)
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot read the samples in {path}: {error}") from None


def _hdf5_contents(path: Path, root: Any, analysis: str | None) -> Contents:
    if "posterior" in root:
        stored = root.get("priors")
        priors = json.loads(text(stored[()])) if getattr(stored, "shape", None) == () else {}
        return Contents("bilby", _real_columns(path, root["posterior"]), _prior_entries(priors))
    if hasattr(root.get("samples"), "keys"):
        if any(getattr(column, "ndim", 1) > 1 for column in root["samples"].values()):
            raise InputError(f"{path} holds raw chains; extract a posterior with pycbc_inference_extract_samples")
        return Contents("PyCBC", _real_columns(path, root["samples"]), trigger_time=_trigger(root, root["samples"]))
    if "lalinference" in root:
        runs = [name for name, run in root["lalinference"].items() if "posterior_samples" in run]
        samples = root["lalinference"][_pick(path, runs, analysis)]["posterior_samples"]
        return Contents("LALInference", _real_columns(path, samples))
    if tables := [name for name in root if name.endswith("_posterior")]:
        overall = "Overall_posterior" if "Overall_posterior" in tables else None
        return Contents("GWTC-1", _real_columns(path, root[_pick(path, tables, analysis or overall)]))
    return _pesummary(path, root, analysis)


def _pesummary(path: Path, root: Any, analysis: str | None) -> Contents:
    """ANALYSIS/posterior_samples, or posterior_samples/ANALYSIS in releases before 2020."""
    if hasattr(root.get("posterior_samples"), "keys"):
        tables = root["posterior_samples"]
        return Contents("PESummary", _real_columns(path, tables[_pick(path, list(tables), analysis)]))
    labels = [label for label, run in root.items() if hasattr(run, "keys") and "posterior_samples" in run]
    run = root[_pick(path, labels, analysis)]
    analytic = run.get("priors", {}).get("analytic", {})
    priors = {name: text(np.ravel(entry)[0]) for name, entry in analytic.items()} if hasattr(analytic, "keys") else {}
    return Contents("PESummary", _real_columns(path, run["posterior_samples"]), priors)


def _trigger(*groups: Any) -> float | None:
    """PyCBC stores its fixed parameters as attributes. It samples delta_tc around trigger_time, or else tc itself."""
    stated = [group.attrs[key] for group in groups for key in ("trigger_time", "tc") if key in group.attrs]
    return float(np.ravel(stated[0])[0]) if stated else None


def _pick(path: Path, labels: list[str], analysis: str | None) -> str:
    if not labels:
        raise InputError(f"{path} holds no posterior of dephase, bilby, PESummary, LALInference, PyCBC or GWTC-1")
    if analysis is None and len(labels) > 1:
        raise InputError(f"{path} holds the analyses {', '.join(labels)}; pick one as in {path.name}::{labels[0]}")
    if analysis is not None and analysis not in labels:
        raise InputError(f"{path} has no analysis {analysis!r}; {suggestion(analysis, labels)}")
    return analysis or labels[0]


def _prior_entries(priors: Any) -> dict[str, Any]:
    return {name: entry for name, entry in priors.items() if name[:2] != "__"} if isinstance(priors, dict) else {}


def _real_columns(path: Path, table: Any) -> dict[str, np.ndarray]:
    """The real-valued columns of a record array, a mapping of columns, or PESummary's names and rows."""
    if not hasattr(table, "keys"):
        _check_size(path, table.size * len(table.dtype.names))
        records = np.ravel(table)
        columns = {name: records[name] for name in records.dtype.names}
    elif "parameter_names" in table:
        _check_size(path, getattr(table["samples"], "size", 0))
        rows = table["samples"]
        by_column = zip(*rows, strict=True) if isinstance(rows, list) else np.transpose(rows)
        columns = dict(zip(map(text, table["parameter_names"]), by_column, strict=True))
    else:
        columns = {name: column for name, column in table.items() if not hasattr(column, "keys")}
        _check_size(path, sum(getattr(column, "size", 0) for column in columns.values()))
    # JSON's null is a missing number. Left as None, it would have its whole column skipped as text.
    arrays = {
        name: np.asarray([np.nan if x is None else x for x in column] if isinstance(column, list | tuple) else column)
        for name, column in columns.items()
    }
    return {name: a.astype(float, copy=False) for name, a in arrays.items() if a.ndim == 1 and a.dtype.kind in "fiu"}


def _check_size(path: Path, values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(f"{path} holds {values:,} numbers, over the limit of {MOST_VALUES:,}; thin the samples")
