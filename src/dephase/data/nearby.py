"""Noise like that of some data, without their signal: the recorded strain on either side, or Gaussian draws."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from dephase.data.conditioning import Recording, condition_detector
from dephase.data.injection import gaussian_noise
from dephase.data.observation import Data, Observation
from dephase.errors import InputError

#: Whitened strain whose median power is below this share of Gaussian noise's is dead, or of another time's noise.
_QUIETEST = 0.5


def nearby_noise(data: Data, spacing: float, seed: int) -> Iterator[list[np.ndarray]]:
    """Other strains for the observations, in 1/Hz on the same grids.

    Recorded strain is cut as the data were, at times shifted by multiples of ``spacing`` seconds, nearest first, for
    as long as every detector has sound strain. The signal may lie in such a segment, but that far from its t = 0.
    Simulated data get draws of Gaussian noise without end.
    """
    if not data.is_recorded:
        yield from (gaussian_noise(data, (seed, index, 1)) for index in count())
    recordings: list[Recording] = [each.recording for each in data.observations]
    earliest = max(each.series.start - each.segment.start_time for each in recordings)
    latest = min(each.series.end - each.segment.start_time - each.segment.duration for each in recordings)
    steps = np.arange(np.ceil(earliest / spacing), np.floor(latest / spacing) + 1)
    for shift in spacing * steps[np.argsort(np.abs(steps), kind="stable")][1:]:
        strains = [_shifted(each, float(shift)) for each in data.observations]
        if all(strain is not None for strain in strains):
            yield strains  # type: ignore[misc]


def _shifted(observation: Observation, shift: float) -> np.ndarray | None:
    series, segment, curve = vars(observation.recording).values()
    moved = replace(segment, trigger_time=segment.trigger_time + shift, start_time=segment.start_time + shift)
    if any(flag.start < moved.start_time + moved.duration and flag.end > moved.start_time for flag in series.flags):
        return None
    try:
        found = condition_detector(observation.detector.name, series, curve, moved, check_noise=False)
    except InputError:
        return None
    strain = found.transform[None, np.searchsorted(found.frequencies, observation.frequencies)]
    power = (observation.weights * np.abs(strain) ** 2)[observation.weights > 0]
    return strain if np.median(power) > _QUIETEST * 2 * np.log(2) else None
