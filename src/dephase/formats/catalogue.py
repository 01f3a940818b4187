"""A catalogue of events from files: results of dephase, or any other code's posteriors."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from dephase.analysis import catalogue
from dephase.analysis.catalogue import Catalogue
from dephase.analysis.event import Event
from dephase.errors import InputError
from dephase.formats.hdf5 import is_hdf5, open_hdf5
from dephase.formats.names import canonical_name
from dephase.formats.posteriors import Posterior, read_posterior
from dephase.formats.results import load_result
from dephase.priors import Distribution
from dephase.results.result import Result


def combine(
    results: Iterable[Result | Event | Posterior | str | PathLike[str]],
    parameters: Sequence[str] | None = None,
    *,
    simulated: bool = False,
) -> Catalogue:
    """Combine independent events: their joint odds, one shared value of each deviation, and a population of values.

    Each of ``results`` is a result of ``run``, the path of its file or folder, or another code's posterior, as a path
    or from ``read_posterior``. ``parameters`` names the deviations to combine (default: all). ``simulated`` says that
    other codes' posteriors are distinct even if they share a file or a merger time.
    """
    given = [results] if isinstance(results, str | PathLike | Result) else list(results)
    catalogue.check_event_count(len(given))
    names = [canonical_name(name) for name in ([parameters] if isinstance(parameters, str) else parameters or ())]

    def loaded(each: Any) -> Result | Event:
        if isinstance(each, Posterior):
            return _from_posterior(each, str(each.path), names, {})
        return read_event(Path(each), names) if isinstance(each, str | PathLike) else each

    return catalogue.combine(map(loaded, given), names, simulated=simulated)


def read_event(
    path: str | Path, parameters: Sequence[str] = (), priors: Mapping[str, Distribution] | None = None
) -> Event:
    """``parameters`` adds columns that dephase does not know as deviations; ``priors`` serve a file that has none."""
    file = Path(path, "result.hdf5") if Path(path).is_dir() else Path(path)
    if file.is_file() and is_hdf5(file):
        with open_hdf5(file) as contents:
            ours = "meta_data/dephase" in contents
        if ours:
            return Event.from_result(load_result(file), str(path))
    return _from_posterior(read_posterior(path), str(path), parameters, priors or {})


def _from_posterior(
    posterior: Posterior, label: str, parameters: Sequence[str], priors: Mapping[str, Distribution]
) -> Event:
    names = [name for name in (*posterior.deviations, *parameters) if name in posterior.samples]
    known = {**priors, **(posterior.prior.distributions if posterior.prior else {})}
    for name in parameters or names:
        if name in posterior.unread_priors and name not in known:
            raise InputError(f"{label} has a prior of {name} in a form that dephase lacks; state it with --prior")
    return Event(
        label,
        {name: posterior.samples[name] for name in names},
        posterior.weights,
        {name: known[name] for name in names if name in known},
        time=posterior.time,
        file=posterior.path.resolve(),
    )
