"""What tests of many kinds need."""

import numpy as np

import dephase as dp
from dephase.study import example_path
from dephase.study.running import run_study


def stacked(data, field):
    """An array of every observation, with one channel a row, for data whose detectors share a grid."""
    return np.concatenate([getattr(each, field) for each in data.observations])


def problem(name="bayes-factor", values=(), **keys):
    """The model, data and prior of an example study, with values replaced. In ``keys``, __ stands for a dot."""
    values = dict(values) | {key.replace("__", "."): value for key, value in keys.items()}
    study = dp.load_study(example_path(name)).with_values(values)
    return study.model(), study.data(), study.prior()


def ran(path, *overrides, vet=False):
    """The result of a study file, computed as ``dephase run`` does, but by default without vetting."""
    study = dp.load_study(path, [*overrides, f"sampler.vet={str(vet).lower()}"])
    return run_study(study, study.data())
