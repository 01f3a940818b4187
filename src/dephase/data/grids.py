"""The frequency grids of simulated data."""

from collections.abc import Mapping
from math import ceil, floor, log2

import numpy as np

from dephase.data.observation import Data, Observation
from dephase.detectors.network import Detector, Instrument
from dephase.errors import InputError
from dephase.model import Model
from dephase.parameters import GEOCENTRE
from dephase.waveforms.binary import Binary
from dephase.waveforms.harmonics import Source

#: Past this many bins of 1/duration, cells evenly spaced in ln f take their place. The signal and every template near
#: it share their fast oscillation, which drops out of ln L and leaves white noise white, so nothing is lost.
GRADED_CELLS = 2**14
_MOST_UNIFORM_BINS = 2**18  # when a duration is asked for
_FEWEST_BINS = 16
_AFTER_MERGER = 1.0  # s
#: Cells resolve the beat of two harmonics while their times differ by less than this share of 1/Δf.
_RESOLVED_BEAT = 0.125
Grid = tuple[np.ndarray, np.ndarray, tuple[float, float] | None, int | None]


def empty_observations(
    model: Model,
    values: Mapping[str, float],
    instrument: Instrument,
    epoch: float,
    asked: tuple[float | None, float | None],
    duration: float | None,
    other: Model | None = None,
) -> tuple[Observation, ...]:
    """Observations without strain, on grids that suit the source with these parameter ``values``.

    The band that is ``asked``, in Hz, is that of every detector that has none of its own, and in a network of ground
    and space that of the ground. The grids also suit the harmonics of an ``other`` model. A detector that the signal
    never reaches is left out.
    """
    binary, frame, observations = Binary(model.intrinsic(values)), instrument.frame, []
    last = model.waveform.last_frequency / float(binary.total_mass)
    orders = tuple(dict.fromkeys((*model.waveform.orders, *(other or model).waveform.orders)))
    for detector in instrument.detectors:
        band = detector.band(*((None, None) if detector.in_space and frame == GEOCENTRE else asked), last)
        for f, widths, segment, m in _grids(model, values, orders, detector, band, duration):
            psd = detector.psd(f)
            place = detector.response(frame), detector.orientation(frame, epoch)
            observations.append(Observation(detector, *place, f, widths, np.zeros(psd.shape, complex), psd, segment, m))
    if not observations:
        raise InputError(
            f"the band from {band[0]:g} to {band[1]:g} Hz is empty. "
            "By default it ends where the injected waveform does: check the masses and frequencies"
        )
    return tuple(observations)


def check_harmonics(model: Model, data: Data) -> None:
    """Refuse a model whose harmonics beat faster than a grid that was made for another can follow."""
    maker, orders = data.injected_model, model.waveform.orders
    if maker is None or data.injection is None or set(orders) <= set(maker.waveform.orders):
        return
    for each in data.observations:
        shared, cells = each.segment is None and each.harmonic is None, (each.frequencies, each.bandwidths)
        if shared and _beats(maker, data.injection, orders, *cells).max() > 2 * _RESOLVED_BEAT:
            raise InputError(
                f"the frequencies of these data suit {maker.name}, and are too few for the further harmonics of "
                f"{model.name}: give that model to inject as analysed_with"
            )


def _beats(
    model: Model, values: Mapping[str, float], orders: tuple[int, ...], f: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """The most turns that the phase between two harmonics makes across each cell."""
    return np.ptp([model.time(_timed(model, values), f, m) for m in orders], axis=0) * widths


def _timed(model: Model, values: Mapping[str, float]) -> Source:
    """As much of a source as decides its t_f, for a merger at time 0."""
    return model.intrinsic(values) | {"luminosity_distance": np.asarray(values["luminosity_distance"])}


def _grids(
    model: Model,
    values: Mapping[str, float],
    orders: tuple[int, ...],
    detector: Detector,
    band: tuple[float, float],
    duration: float | None,
) -> list[Grid]:
    """Frequencies, their bins' widths, the segment if the bins are a Fourier transform's, and the harmonic held."""
    chirp_mass = float(Binary(model.intrinsic(values)).chirp_mass)
    seen = {m: np.clip(detector.observed_band(chirp_mass, m), *band) for m in orders}
    low, high = min(ends[0] for ends in seen.values()), max(ends[1] for ends in seen.values())
    if not 0 < band[0] <= low < high:
        return []
    model.check_terms({name: np.atleast_1d(x) for name, x in _timed(model, values).items()}, np.array([low, high]))
    if not detector.in_space and (uniform := _uniform_grid(model, values, orders, band, duration)):
        return [uniform]
    edges = np.geomspace(low, high, GRADED_CELLS + 1)
    f, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    if len(orders) == 1:
        return [(f, widths, None, None)]
    beats = _beats(model, values, orders, f, widths)
    observed = {m: (f > ends[0]) & (f < ends[1]) for m, ends in seen.items()}
    together = np.all([np.maximum.accumulate(beats[::-1])[::-1] < _RESOLVED_BEAT, *observed.values()], axis=0)
    cells = {None: together} | {m: inside & ~together for m, inside in observed.items()}
    return [(f[inside], widths[inside], None, m) for m, inside in cells.items() if inside.sum() >= _FEWEST_BINS]


def _uniform_grid(
    model: Model,
    values: Mapping[str, float],
    orders: tuple[int, ...],
    band: tuple[float, float],
    duration: float | None,
) -> Grid | None:
    """The bins of a Fourier transform of a segment that holds the signal, unless they are too many or too few."""
    # A deviation can make a signal longest in mid-band, or make part of it follow the merger.
    length = float(np.abs(model.time(_timed(model, values), np.geomspace(*band, 32))).max())
    if duration is not None and not length + _AFTER_MERGER / 2 <= duration:
        raise InputError(
            f"the signal lasts {length:.3g} s from {band[0]:g} Hz, too long for a segment of {duration:g} s: "
            "raise duration or minimum_frequency"
        )
    longest = max(length, float(model.duration(band[0], values, max(orders))))
    span = duration or 2.0 ** ceil(log2(max(longest + 2 * _AFTER_MERGER, 4)))
    first, last = ceil(band[0] * span - 1e-9), floor(band[1] * span + 1e-9)
    if not _FEWEST_BINS <= last - first < (GRADED_CELLS if duration is None else _MOST_UNIFORM_BINS):
        return None
    after = min(_AFTER_MERGER, (span - length) / 2)
    frequencies, bandwidths = np.arange(first, last + 1) / span, np.full(last - first + 1, 1 / span)
    if duration is None:
        # The outer bins end at the band's edges, so that no result depends on a duration that nobody chose.
        bandwidths[[0, -1]] = 0.5 / span + np.abs(frequencies[[0, -1]] - band)
    return frequencies, bandwidths, (after - span, after), None
