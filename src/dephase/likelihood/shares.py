"""How a signal's SNR is shared between the detectors."""

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import count_of, envelopes_and_phases, take
from dephase.likelihood.panels import CoarseGrid
from dephase.model import Model
from dephase.waveforms.harmonics import Source

_SOURCES_AT_ONCE = 512


def snr_shares(model: Model, data: Data, sources: Source) -> dict[str, np.ndarray]:
    """For each detector's name, its optimal SNR over the network's, for a flat batch of sources; to about 1%.

    Only the ratios of a signal's envelopes matter, so a few dozen frequencies are enough.
    """
    count, names = count_of(sources), [detector.name for detector in data.instrument.detectors]
    if len(names) == 1:
        return {names[0]: np.ones(count)}
    coarse = CoarseGrid.of(data.frequencies)
    coarse = CoarseGrid(coarse.grid, coarse.indices[1::2])
    f, powers = coarse.frequencies, {name: np.zeros(count) for name in names}
    weights = [
        coarse.summed(data.on_common_grid(each, each.weights * each.frequencies ** (-7 / 3))) * f ** (7 / 3)
        for each in data.observations
    ]
    for rows in (slice(first, first + _SOURCES_AT_ONCE) for first in range(0, count, _SOURCES_AT_ONCE)):
        batch = take(sources, rows)
        harmonics = model.harmonics(batch, f, not data.has_constant_response)
        for each, weight in zip(data.observations, weights, strict=True):
            envelopes = envelopes_and_phases(model, each, batch, f, harmonics)[0]
            powers[each.detector.name][rows] += np.sum(np.abs(envelopes) ** 2 * weight[:, None], axis=(-3, -2, -1))
    total = np.sum(list(powers.values()), axis=0) + 1e-300
    return {name: np.sqrt(power / total) for name, power in powers.items()}
