"""The signal in each channel: a waveform seen through a detector's response.

Inside the package a *source* holds chirp_mass, mass_ratio, chi_1, chi_2, the model's deviations and EXTRINSIC, with
``time`` counted from the data's epoch so that GPS times cost no precision. Users give *parameters* instead.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array, Complex
from dephase.data.observation import Data
from dephase.detectors.ground import Network
from dephase.detectors.response import Response
from dephase.errors import InputError
from dephase.model import Model
from dephase.parameters import derived

ANGLES = ("longitude", "latitude", "theta_jn", "psi")
EXTRINSIC = (*ANGLES, "phase", "luminosity_distance", "time")
Source = Mapping[str, Array]
NEGLIGIBLE_ROTATION = 0.02  # nats


def public_name(name: str, data: Data) -> str:
    """The user's name for an entry of a source."""
    return vars(data.instrument.frame).get(name, name)


def as_source(model: Model, data: Data, parameters: Mapping[str, Any]) -> dict[str, Array]:
    """A source from a user's parameters, which may be numbers or arrays."""
    source = model.intrinsic(parameters)
    for name in EXTRINSIC:
        if public_name(name, data) not in parameters:
            raise InputError(f"the parameters lack {public_name(name, data)}")
        source[name] = np.asarray(parameters[public_name(name, data)], dtype=float)
    return source | {"time": np.asarray(source["time"] - data.epoch)}


def as_parameters(data: Data, source: Source) -> dict[str, Array]:
    """A user's parameters, with every mass parameter and chi_eff."""
    absolute = {**source, "time": source["time"] + data.epoch}
    return derived({public_name(name, data): value for name, value in absolute.items()})


def take(source: Source, index: Any) -> dict[str, Array]:
    """Some members of a batch of sources. Entries that the batch shares stay as they are."""
    return {name: np.asarray(value[index] if np.ndim(value) else value) for name, value in source.items()}


def prepared(model: Model, data: Data, source: Source) -> dict[str, Any]:
    """All the work on sources that does not depend on frequency."""
    return {"terms": model.terms(source), "geometry": data.instrument.response.geometry(source, data.orientation)}


def harmonic(model: Model, response: Response, batch: Any, f: Array) -> tuple[Array, list[Complex], list[Array]]:
    """A, and for each channel the gain g and whole phase Φ = Ψ + 2πfτ, of g A exp(-iΦ) at orbital phase 0."""
    terms = batch["terms"]
    gains, delays = response(batch["geometry"], f, model.time(terms, f) if response.moves else None)
    phase = model.phase(terms, f)
    return model.amplitude(terms, f), gains, [phase + 2 * pi * f * delay for delay in delays]


def channel_strains(model: Model, response: Response, batch: Any, f: Array) -> list[Complex]:
    """h of each channel at orbital phase 0, each with shape (..., n)."""
    amplitude, gains, phases = harmonic(model, response, batch, f)
    return [gain * Complex.lagging(phase) * amplitude for gain, phase in zip(gains, phases, strict=True)]


def signal(model: Model, data: Data, source: Source, f: np.ndarray) -> np.ndarray:
    """h in 1/Hz, with shape (..., channels, n)."""
    channels = [h.joined() for h in channel_strains(model, data.instrument.response, prepared(model, data, source), f)]
    return np.stack(channels, axis=-2) * np.exp(-2j * source["phase"])[..., None, None]


def with_rotation_if_needed(model: Model, data: Data, source: Source) -> Data:
    """The data, with a turning Earth if holding it still would cost this source more than NEGLIGIBLE_ROTATION."""
    if not isinstance(data.instrument, Network) or data.instrument.rotating:
        return data
    turning = replace(data, instrument=replace(data.instrument, rotating=True))
    stride = slice(None, None, 1 + len(data.frequencies) // 2048)
    f = data.frequencies[stride]
    change = np.abs(signal(model, turning, source, f) - signal(model, data, source, f)) ** 2
    return turning if np.sum(data.weights[:, stride] * change) * stride.step / 2 > NEGLIGIBLE_ROTATION else data
