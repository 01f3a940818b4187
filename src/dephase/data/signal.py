"""The signal in each channel: a waveform seen through a detector's response.

Inside the package a *source* holds chirp_mass, mass_ratio, chi_1, chi_2, the waveform's further parameters, the
model's deviations, any calibration parameters and EXTRINSIC, with ``time`` counted from the data's epoch so that GPS
times cost no precision. Users give *parameters* instead, with the names of a study.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array, Complex
from dephase.data.observation import Data, Observation
from dephase.detectors.ground import GroundResponse
from dephase.detectors.response import Response
from dephase.errors import InputError
from dephase.model import Model
from dephase.parameters import derived
from dephase.waveforms.harmonics import Harmonic, Source

ANGLES = ("longitude", "latitude", "theta_jn", "psi")
EXTRINSIC = (*ANGLES, "phase", "luminosity_distance", "time")
#: Nats of ln L below which the turning of the Earth, or the finite length of the arms, is left out.
NEGLIGIBLE_RESPONSE = 0.02
_COMPARED_BINS = 2048


def public_name(name: str, data: Data) -> str:
    """The user's name for an entry of a source."""
    return vars(data.frame).get(name, name)


def as_source(model: Model, data: Data, parameters: Mapping[str, Any]) -> dict[str, Array]:
    """A source from a user's parameters, which may be numbers or arrays."""
    source = model.intrinsic(parameters)
    for name in EXTRINSIC:
        if public_name(name, data) not in parameters:
            raise InputError(f"the parameters lack {public_name(name, data)}")
        source[name] = np.asarray(parameters[public_name(name, data)], dtype=float)
    source |= {name: np.asarray(value, dtype=float) for name, value in parameters.items() if name[:8] == "recalib_"}
    return source | {"time": np.asarray(source["time"] - data.epoch)}


def as_parameters(data: Data, source: Source) -> dict[str, Array]:
    """A user's parameters, with every mass parameter and chi_eff."""
    absolute = {**source, "time": source["time"] + data.epoch}
    return derived({public_name(name, data): value for name, value in absolute.items()})


def count_of(source: Source) -> int:
    """How many members a batch of sources has."""
    return max(np.size(value) for value in source.values())


def take(source: Source, index: Any) -> dict[str, Array]:
    """Some members of a batch of sources. Entries that the batch shares stay as they are."""
    return {name: np.asarray(value[index] if np.ndim(value) else value) for name, value in source.items()}


def joined(batches: Sequence[Source]) -> dict[str, Array]:
    """Several batches of sources, or single ones, as one batch."""
    counts = [max((len(value) for value in batch.values() if np.ndim(value)), default=1) for batch in batches]
    pairs = list(zip(batches, counts, strict=True))
    return {
        name: np.concatenate(
            [batch[name] if np.ndim(batch[name]) else np.full(count, batch[name]) for batch, count in pairs]
        )
        for name in batches[0]
    }


def received(response: Response, geometry: Any, harmonic: Harmonic, f: Array) -> list[tuple[Complex, Array]]:
    """For each channel, the envelope a and the whole phase Φ = Ψ + 2πfτ with which it records a exp(-iΦ)."""
    envelopes, delays = response(geometry, f, harmonic.time, harmonic.plus, harmonic.cross)
    return [(a, harmonic.phase + 2 * pi * f * delay) for a, delay in zip(envelopes, delays, strict=True)]


def envelopes_and_phases(
    model: Model, observation: Observation, source: Source, f: np.ndarray, harmonics: Sequence[Harmonic] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """``received`` as two arrays of shape (..., channels, harmonics, n), with the calibration, at orbital phase 0.

    A harmonic that the observation does not hold has a zero envelope. Pass ``harmonics`` if they are at hand.
    """
    response, calibration = observation.response, observation.detector.calibration
    geometry = response.geometry(source, observation.orientation)
    factor = 1.0 if calibration is None else calibration.factor(source, f)
    envelopes, phases = [], []
    for harmonic in harmonics or model.harmonics(source, f, response.moves):
        unseen = [(Complex(0.0, 0.0), 0.0 * f)] * len(observation.strain)
        channels = received(response, geometry, harmonic, f) if observation.sees(harmonic.m) else unseen
        envelopes.append([a.joined() * factor for a, _ in channels])
        phases.append([phase for _, phase in channels])
    sizes = (*envelopes, *phases, [value[..., None] for value in map(np.asarray, source.values())])
    shape = np.broadcast_shapes(*(np.shape(each) for row in sizes for each in row))
    stacked = (np.array([[np.broadcast_to(x, shape) for x in row] for row in rows]) for rows in (envelopes, phases))
    first, second = (np.moveaxis(array, (0, 1), (-2, -3)) for array in stacked)
    return first, second


def harmonic_strains(model: Model, data: Data, source: Source) -> list[np.ndarray]:
    """For each observation, h in 1/Hz at orbital phase 0, with shape (..., channels, harmonics, n)."""
    strains, shared, last = [], None, None
    for observation in data.observations:
        f, moves = observation.frequencies, observation.response.moves
        # Detectors often have the same grid, and then share the waveform, which costs the most.
        if last is None or last.response.moves != moves or not np.array_equal(last.frequencies, f):
            shared, last = model.harmonics(source, f, moves), observation
        envelopes, phases = envelopes_and_phases(model, observation, source, f, shared)
        strains.append(envelopes * Complex.lagging(phases).joined())
    return strains


def signal(model: Model, data: Data, source: Source) -> list[np.ndarray]:
    """For each observation, h in 1/Hz, with shape (..., channels, n)."""
    turns = model.turns(source["phase"])[..., None, :, None]
    return [np.sum(strain * turns, axis=-2) for strain in harmonic_strains(model, data, source)]


def with_response_needed(model: Model, data: Data, *sources: Source) -> Data:
    """The data, with a turning Earth and with finite arms where leaving that out would cost most sources too much."""
    for effect in ("moves", "finite_arms"):
        richer = replace(data, observations=tuple(_with_effect(each, effect) for each in data.observations))
        changed = any(a.response != b.response for a, b in zip(data.observations, richer.observations, strict=True))
        if changed and np.median([_loss(model, data, richer, source) for source in sources]) > NEGLIGIBLE_RESPONSE:
            data = richer
    return data


def _with_effect(observation: Observation, effect: str) -> Observation:
    response = observation.response
    if isinstance(response, GroundResponse) and (effect == "moves" or response.interferometers[0].length):
        return replace(observation, response=replace(response, **{effect: True}))  # type: ignore[arg-type]
    return observation


def _loss(model: Model, plain: Data, richer: Data, source: Source) -> float:
    """Half the squared difference of the two signals that a change of phase, time and chirp mass cannot absorb."""
    strides = [1 + len(each.frequencies) // _COMPARED_BINS for each in plain.observations]

    def whitened(data: Data) -> np.ndarray:
        thinned = tuple(each.restricted(np.s_[::n]) for each, n in zip(data.observations, strides, strict=True))
        strains = zip(thinned, signal(model, replace(data, observations=thinned), source), strides, strict=True)
        return np.concatenate([(h * np.sqrt(each.weights * n)).ravel() for each, h, n in strains])

    grids = zip(plain.observations, strides, strict=True)
    f = np.concatenate([np.tile(each.frequencies[::n], len(each.strain)) for each, n in grids])
    first = whitened(plain)
    slopes = np.ascontiguousarray(1j * first * (f / np.median(f)) ** np.array([[0], [1], [-5 / 3]])).view(float).T
    change = (whitened(richer) - first).view(float)
    return float(np.sum((change - slopes @ np.linalg.lstsq(slopes, change)[0]) ** 2) / 2)
