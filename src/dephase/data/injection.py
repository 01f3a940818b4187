"""Simulated data: a signal in zero or Gaussian noise."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil, floor, log2
from typing import Any

import numpy as np

from dephase.data.conditioning import check_band
from dephase.data.observation import Data
from dephase.data.signal import as_parameters, as_source, signal, with_rotation_if_needed
from dephase.detectors.ground import Network
from dephase.detectors.response import Instrument
from dephase.errors import InputError
from dephase.model import Model
from dephase.parameters import MASSES
from dephase.priors import Constraint, Distribution, as_distribution
from dephase.priors.prior import ISOTROPIC, check_name, check_range
from dephase.waveforms.binary import Binary

#: Past this many bins of 1/duration, cells evenly spaced in ln f take their place. The signal and every template near
#: it share their fast oscillation, which drops out of ln L and leaves white noise white, so nothing is lost.
GRADED_CELLS = 2**14
_MOST_UNIFORM_BINS = 2**18  # when a duration is asked for
_AFTER_MERGER = 1.0  # s
LOUDEST = 1e5  # SNR at which rounding reaches 1e-5 nats


def inject(
    model: Model,
    source: Mapping[str, Any],
    instrument: Instrument,
    *,
    noise: str = "zero",
    seed: int | tuple[int, ...] = 0,
    minimum_frequency: float | None = None,
    maximum_frequency: float | None = None,
    duration: float | None = None,
    trigger_time: float | None = None,
) -> Data:
    """Data holding one source, in ``"zero"`` or ``"gaussian"`` noise.

    Each value of ``source`` is a number or a distribution to draw from. Spins and deviations default to zero, angles
    are drawn from the seed, and ``snr`` may replace luminosity_distance. The band defaults to the detector's, up to
    the end of this source's waveform. ``data.injection`` records every value.
    """
    if noise not in ("zero", "gaussian"):
        raise InputError(f'noise must be "zero" or "gaussian", not {noise!r}')
    distributions = _distributions(model, source, instrument, trigger_time)
    time = distributions[instrument.frame.time]
    epoch = (time.minimum + time.maximum) / 2 if trigger_time is None else trigger_time
    # Each parameter has its own stream, so that fixing one leaves the others' draws as they were.
    values = {name: float(d.quantile(_stream(seed, name).random())) for name, d in distributions.items()}
    snr = values.pop("snr", None)
    values.setdefault("luminosity_distance", 1000.0)

    band = _band(model, values, instrument, minimum_frequency, maximum_frequency)
    length = float(model.duration(band[0], values))
    if duration is not None and not length + _AFTER_MERGER / 2 <= duration:
        raise InputError(
            f"the signal lasts {length:.3g} s from {band[0]:g} Hz, too long for a segment of {duration:g} s: "
            "raise duration or minimum_frequency"
        )
    frequencies, bandwidths, segment = _grid(band, length, duration, isinstance(instrument, Network))
    psd = instrument.psd(frequencies)
    data = Data(instrument, frequencies, bandwidths, np.zeros(psd.shape, complex), psd, float(epoch), segment)

    true = as_source(model, data, values)
    if snr is not None:
        true["luminosity_distance"] = true["luminosity_distance"] * _loudness(model, data, true)[1] / snr
    data = with_rotation_if_needed(model, data, true)
    strain, loudness = _loudness(model, data, true)
    if snr is not None and abs(loudness / snr - 1) > 1e-12:
        true["luminosity_distance"] = true["luminosity_distance"] * loudness / snr
        strain, loudness = _loudness(model, data, true)
    if loudness > LOUDEST:
        raise InputError(f"the injection has SNR {loudness:.3g}, above the limit of {LOUDEST:g}")
    if noise == "gaussian":
        draws = _stream(seed, "noise").standard_normal((2, *psd.shape))
        strain = strain + (draws[0] + 1j * draws[1]) * np.sqrt(np.where(np.isfinite(psd), psd, 0) / (4 * bandwidths))
    recorded = {name: float(value) for name, value in as_parameters(data, true).items()} | {"snr": loudness}
    return replace(data, strain=strain, injection=recorded, noise_free=noise == "zero")


def _stream(seed: int | tuple[int, ...], name: str) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(name.encode())))


def _distributions(
    model: Model, source: Mapping[str, Any], instrument: Instrument, trigger_time: float | None
) -> dict[str, Distribution]:
    frame = instrument.frame
    defaults = {
        **{name: ISOTROPIC[name] for name in ("theta_jn", "psi", "phase", frame.longitude, frame.latitude)},
        **dict.fromkeys(("chi_1", "chi_2", *model.deviations), 0.0),
        frame.time: trigger_time or 0.0,
    }
    for name in source:
        check_name(name, [*MASSES, "luminosity_distance", "snr", *defaults], frame, "the injection")
    if ("snr" in source) == ("luminosity_distance" in source):
        raise InputError("the injection needs either luminosity_distance or snr, and not both")
    if len(masses := [name for name in source if name in MASSES]) > 2:
        raise InputError(f"two mass parameters fix the injection, but it has {', '.join(masses)}")
    distributions = {
        name: as_distribution(name, value, model.cosmology) for name, value in {**defaults, **source}.items()
    }
    for name, distribution in distributions.items():
        if isinstance(distribution, Constraint):
            raise InputError(f"the injection's {name} needs a number or a distribution, not a Constraint")
        check_range(name, distribution)
    return distributions


def _band(
    model: Model, values: Mapping[str, float], instrument: Instrument, low: float | None, high: float | None
) -> tuple[float, float]:
    binary = Binary(model.intrinsic(values))
    if isinstance(instrument, Network):
        for name, curve in instrument.curves.items():
            check_band(name, curve, low, high)
    if low is None:
        low = instrument.lowest_frequency(float(binary.chirp_mass))
    if high is None:
        high = min(instrument.highest_frequency(), model.shape.last_frequency / float(binary.total_mass))
    if not 0 < low < high:
        raise InputError(
            f"the band from {low:g} to {high:g} Hz is empty. "
            "By default it ends where the injected waveform does: check the masses and frequencies"
        )
    return low, high


def _grid(
    band: tuple[float, float], length: float, duration: float | None, on_ground: bool
) -> tuple[np.ndarray, np.ndarray, tuple[float, float] | None]:
    """Frequencies, the width of each one's bin, and the segment if the bins are those of a Fourier transform."""
    most = GRADED_CELLS if duration is None else _MOST_UNIFORM_BINS
    span = duration or 2.0 ** ceil(log2(max(length + 2 * _AFTER_MERGER, 4)))
    first, last = ceil(band[0] * span - 1e-9), floor(band[1] * span + 1e-9)
    if on_ground and 16 <= last - first < most:
        after = min(_AFTER_MERGER, (span - length) / 2)
        frequencies, bandwidths = np.arange(first, last + 1) / span, np.full(last - first + 1, 1 / span)
        if duration is None:
            # The outer bins end at the band's edges, so that no result depends on a duration that nobody chose.
            bandwidths[[0, -1]] = 0.5 / span + np.abs(frequencies[[0, -1]] - band)
        return frequencies, bandwidths, (after - span, after)
    edges = np.geomspace(*band, GRADED_CELLS + 1)
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges), None


def _loudness(model: Model, data: Data, source: Mapping[str, Any]) -> tuple[np.ndarray, float]:
    """The signal and its optimal SNR."""
    strain = signal(model, data, source, data.frequencies)
    snr = float(np.sqrt(np.sum(data.weights * np.abs(strain) ** 2)))
    if not snr > 0:
        raise InputError("the injection has no power in the band, or its waveform is not finite")
    return strain, snr
