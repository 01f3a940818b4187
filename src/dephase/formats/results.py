"""result.hdf5: a bilby result file of the test hypothesis, which holds the rest of the run under meta_data/dephase."""

import io
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from dephase.analysis.bounds import with_bounds
from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.formats.bilby_priors import bilby_prior_json
from dephase.formats.hdf5 import is_hdf5, open_hdf5
from dephase.formats.storage import atomic, jsonable
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.results.result import Result, without_samples
from dephase.results.vetting import Vetting

#: Version 1 lacks some fields of a Result and of an Inference, and opens with their defaults.
FORMAT_VERSION = 2
_OURS = "meta_data/dephase"
_LOG_PRIOR = "log_prior"
_LARGEST_POSTERIORS = 2**31  # bytes


def save_result(result: Result, path: Path | str, *, overwrite: bool = False, label: str | None = None) -> Path:
    """Write a result whole or not at all. bilby and PESummary open the file."""
    import h5py

    path = Path(path)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; pass overwrite=True to replace it")
    stored = [field.name for field in fields(result) if not field.name.endswith("_bounds")]
    record = {name: getattr(result, name) for name in stored} | {
        "hypotheses": [without_samples(each) for each in result.hypotheses.values()],
        "prior": result.prior.describe(),
        "vetting": result.vetting and asdict(result.vetting),
        "cosmology": vars(result.prior.cosmology),
    }
    # HDF5 crashes when a write fails as it closes a file, so the file is built in memory.
    with h5py.File(image := io.BytesIO(), "w") as file:
        file.update(_bilby_entries(result, label or path.stem))
        file[f"{_OURS}/format_version"] = FORMAT_VERSION
        file[f"{_OURS}/effective_samples"] = result.test.effective_samples
        file[f"{_OURS}/record"] = json.dumps(jsonable(record))
        for number, inference in enumerate(result.hypotheses.values()):
            place = "posterior" if inference is result.test else f"{_OURS}/samples/{number}"
            file.create_group(place, track_order=True).update(inference.samples)
        file[f"posterior/{_LOG_PRIOR}"] = _bilby_ln_prior(result)
    with atomic(path) as scratch:
        scratch.write_bytes(image.getvalue())
    return path


def load_result(path: Path | str) -> Result:
    """Read back everything that ``save_result`` wrote."""
    path = Path(path)
    with open_hdf5(path / "result.hdf5" if path.is_dir() else path) as file:
        if f"{_OURS}/format_version" not in file:
            raise InputError(f"{path} was not written by dephase; read_posterior reads other programs' samples")
        if (version := file[f"{_OURS}/format_version"][()]) not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{path} has format version {version}, but this dephase reads up to {FORMAT_VERSION}: upgrade it"
            )
        try:
            return _read(file, json.loads(file[f"{_OURS}/record"][()]))
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot read {path}: {error}") from error


def stored_effective_samples(path: Path) -> float | None:
    """How many independent samples the posterior in one of our files is worth; None for any other file."""
    if not is_hdf5(path):
        return None
    with open_hdf5(path) as file:
        return float(file[f"{_OURS}/effective_samples"][()]) if _OURS in file else None


def _read(file: Any, record: dict[str, Any]) -> Result:
    entries = record.pop("hypotheses")
    test = max(entries, key=lambda entry: len(entry["deviations"]))
    groups = [file["posterior" if entry is test else f"{_OURS}/samples/{n}"] for n, entry in enumerate(entries)]
    if (size := sum(column.nbytes for group in groups for column in group.values())) > _LARGEST_POSTERIORS:
        raise InputError(f"its samples take {size / 2**30:.1f} GB, and the limit is {_LARGEST_POSTERIORS / 2**30:g}")
    hypotheses = {}
    for entry, group in zip(entries, groups, strict=True):
        key = tuple(entry.pop("deviations"))
        # JSON stores a number that is not finite as null, and so it does an optional field that is absent.
        lost = [name for name, value in entry.items() if value is None and Inference.__annotations__[name] is float]
        numbers: dict[str, Any] = entry | dict.fromkeys(lost, np.nan)
        samples = {name: column[()] for name, column in group.items() if name != _LOG_PRIOR}
        hypotheses[key] = Inference(key, samples=samples, **numbers)
    prior = Prior(record.pop("prior"), Cosmology(**record.pop("cosmology")))
    record |= {key: tuple(record[key]) for key in ("band", "automatic") if key in record}
    record["vetting"] = record.get("vetting") and Vetting.from_dict(record["vetting"])
    return with_bounds(Result(hypotheses, prior, **record))


def _bilby_ln_prior(result: Result) -> np.ndarray:
    """ln of the prior of the test's samples as bilby has it, which its reweighting divides out."""
    samples, prior = result.test.samples, result.prior
    factors = [distribution.ln_density(samples[name]) for name, distribution in prior.distributions.items()]
    return np.sum(factors, axis=0) + np.zeros(len(samples["snr"])) - np.log(prior.kept_share)


def _bilby_entries(result: Result, label: str) -> dict[str, Any]:
    """Only keys that bilby's Result takes: any other at the top level stops it from loading."""
    import h5py

    test, prior = result.test, result.prior
    keys: dict[str, Any] = {"search": prior.distributions, "fixed": prior.fixed, "constraint": prior.constraints}
    return {
        "label": label,
        "sampler": test.sampler,
        # PESummary recognises the format by the word "bilby" here.
        "version": f"dephase={result.versions['dephase']} (bilby result format)",
        "priors": bilby_prior_json(prior),
        **{f"{kind}_parameter_keys": np.array([*names], h5py.string_dtype()) for kind, names in keys.items() if names},
        **{f"injection_parameters/{name}": value for name, value in (result.injection or {}).items()},
        # bilby's Bayes factor is that of signal over noise.
        "log_bayes_factor": test.ln_evidence,
        "log_evidence": test.ln_evidence + result.ln_noise_evidence,
        "log_evidence_err": test.ln_evidence_error,
        "log_noise_evidence": result.ln_noise_evidence,
        "information_gain": test.information,
        "num_likelihood_evaluations": test.likelihood_calls,
        "use_ratio": True,
        # Without meta_data/likelihood, PESummary drops the evidences.
        "meta_data/likelihood/waveform_arguments/waveform_approximant": result.model["model"],
        "meta_data/likelihood/waveform_arguments/minimum_frequency": result.band[0],
        "meta_data/likelihood/waveform_arguments/reference_frequency": result.model.get(
            "reference_frequency", result.band[0]
        ),
        "meta_data/likelihood/waveform_arguments/maximum_frequency": result.band[1],
    }
