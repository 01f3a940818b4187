"""An event for a catalogue, from a result of dephase or any other code's posterior."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dephase.analysis.event import Event
from dephase.errors import InputError
from dephase.formats.hdf5 import is_hdf5, open_hdf5
from dephase.formats.posteriors import read_posterior
from dephase.formats.results import load_result
from dephase.priors import Distribution

#: Earlier times (1983) are relative to a trigger, and identify nothing.
_EARLIEST_GPS_TIME = 1e8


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

    posterior = read_posterior(path)
    names = [name for name in (*posterior.deviations, *parameters) if name in posterior.samples]
    known = {**(priors or {}), **(posterior.prior.distributions if posterior.prior else {})}
    for name in parameters or names:
        if name in posterior.unread_priors and name not in known:
            raise InputError(f"{path} has a prior of {name} in a form that dephase lacks; state it with --prior")
    time = float(np.median(posterior.samples.get("geocent_time", 0.0)))
    return Event(
        str(path),
        {name: posterior.samples[name] for name in names},
        posterior.weights,
        {name: known[name] for name in names if name in known},
        time=time if time > _EARLIEST_GPS_TIME else None,
    )
