"""Simulated signals: in zero or Gaussian noise, or added to recorded strain."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dephase.cosmology import Cosmology
from dephase.data.grids import empty_observations
from dephase.data.observation import Data
from dephase.data.signal import as_parameters, as_source, signal, with_response_needed
from dephase.detectors.network import Instrument
from dephase.errors import InputError
from dephase.model import Model
from dephase.parameters import ALIGNED_SPINS, CARTESIAN_SPINS, MASSES, PRECESSING_SPINS, TIDES, Frame, derived
from dephase.priors import Constraint, Distribution, as_distribution
from dephase.priors.prior import ISOTROPIC, check_name, check_range
from dephase.priors.source_frame import SOURCE_MASSES, unredshifted, with_distance
from dephase.waveforms.lal_models import LALWaveform

LOUDEST = 1e5  # SNR at which rounding reaches 1e-5 nats
_MOST_PLACINGS = 30
_TRIAL_DISTANCE = 1000.0  # Mpc
Seed = int | tuple[int, ...]


def inject(
    model: Model,
    source: Mapping[str, Any],
    instrument: Instrument | Data,
    *,
    noise: str = "zero",
    seed: Seed = 0,
    minimum_frequency: float | None = None,
    maximum_frequency: float | None = None,
    duration: float | None = None,
    trigger_time: float | None = None,
    analysed_with: Model | None = None,
) -> Data:
    """Data holding one source of a ``model``. ``data.injection`` records every value that was used.

    Each value of ``source`` is a number or a distribution to draw from with the ``seed``. Spins and deviations default
    to zero, angles are drawn, and ``redshift`` or ``snr`` may replace luminosity_distance. Masses named NAME_source are
    in the source's frame.

    The ``instrument`` is a detector or network, whose ``noise`` is "zero" or "gaussian". ``minimum_frequency`` and
    ``maximum_frequency``, in Hz, are the band of every detector that was given none. Without them, each detector's band
    defaults to its own, up to the end of this source's waveform. ``duration``, in seconds, asks for the uniform grid of
    a segment of that length, and ``trigger_time`` is the epoch. The instrument may instead be the Data of ``observe``:
    the signal is then added to that recorded strain, whose grid and epoch stay as they are. If the data are to be
    ``analysed_with`` a model that has further harmonics, the grid is made to hold those too.
    """
    if noise not in ("zero", "gaussian"):
        raise InputError(f'noise must be "zero" or "gaussian", not {noise!r}')
    if "snr" in source and source.keys() & SOURCE_MASSES:
        # The masses in the detector's frame follow from the distance, and that from them.
        settings: dict[str, Any] = {"minimum_frequency": minimum_frequency, "maximum_frequency": maximum_frequency}
        settings |= {"duration": duration, "trigger_time": trigger_time}
        source = _placed(model, source, seed, lambda own: inject(model, own, instrument, seed=seed, **settings))
    frame, trigger_time = instrument.frame, None if trigger_time is None else float(trigger_time)
    if isinstance(instrument, Data):
        if noise != "zero" or (minimum_frequency, maximum_frequency, duration, trigger_time) != (None,) * 4:
            raise InputError("recorded strain has its own noise, band, duration and trigger time")
        trigger_time = instrument.epoch
    distributions = source_distributions(model, source, frame, trigger_time)
    time = distributions[frame.time]
    epoch = float((time.minimum + time.maximum) / 2 if trigger_time is None else trigger_time)
    # Each parameter has its own stream, so that fixing one leaves the others' draws as they were.
    values = {name: float(d.quantile(random_stream(seed, name).random())) for name, d in distributions.items()}
    snr, values = values.get("snr"), redshifted(values, model.cosmology)
    values.pop("snr", None)
    values = _with_bilby_spins(model, {"luminosity_distance": 1000.0, **values})

    if isinstance(instrument, Data):
        data = instrument
    else:
        band = minimum_frequency, maximum_frequency
        data = Data(empty_observations(model, values, instrument, epoch, band, duration, analysed_with), epoch)
    true = as_source(model, data, values)
    if snr is not None:
        # At 1 Mpc nothing has yet built up on the way.
        true["luminosity_distance"] = np.asarray(
            _loudness(model, data, true | {"luminosity_distance": np.ones(())})[1] / snr
        )
    data = with_response_needed(model, data, true)
    strains, loudness = _loudness(model, data, true)
    # The response may have changed, and a deviation may change the amplitude by more the further the signal goes.
    slope = -1.0  # of ln SNR against ln distance
    for _ in range(_MOST_PLACINGS):
        if snr is None or abs(loudness / snr - 1) < 1e-10:
            break
        step, before = np.clip(np.log(snr / loudness) / slope, -1, 1), loudness
        true["luminosity_distance"] = true["luminosity_distance"] * np.exp(step)
        strains, loudness = _loudness(model, data, true)
        slope = min(np.log(loudness / before) / step, -0.05)
    else:
        raise InputError(f"no distance gives this injection an SNR of {snr:g}; give its luminosity_distance instead")
    if loudness > LOUDEST:
        raise InputError(f"the injection has SNR {loudness:.3g}, above the limit of {LOUDEST:g}")
    strains = [each.strain + strain for each, strain in zip(data.observations, strains, strict=True)]
    if noise == "gaussian":
        strains = [strain + added for strain, added in zip(strains, gaussian_noise(data, seed), strict=True)]
    recorded = {name: float(value) for name, value in as_parameters(data, true).items()} | {"snr": loudness}
    noise_free = noise == "zero" and not isinstance(instrument, Data)
    return data.with_strain(strains, injection=recorded, noise_free=noise_free, injected_model=model)


def _placed(model: Model, source: Mapping[str, Any], seed: Seed, injected: Callable[[Any], Data]) -> dict[str, Any]:
    """A source with masses in its own frame, at the distance that gives it its SNR."""
    from scipy.optimize import root_scalar

    rest = {name: value for name, value in source.items() if name != "snr"}
    snr = float(as_distribution("snr", source["snr"], model.cosmology).quantile(random_stream(seed, "snr").random()))

    def shortfall(ln_distance: float) -> float:
        return np.log(snr / (injected(rest | {"luminosity_distance": np.exp(ln_distance)}).injection or {})["snr"])

    start = np.log(_TRIAL_DISTANCE) - shortfall(np.log(_TRIAL_DISTANCE))
    found = root_scalar(shortfall, x0=start, x1=start + 0.1, xtol=1e-9)
    if not found.converged:
        raise InputError(f"no distance gives this injection an SNR of {snr:g}; give its redshift instead")
    return rest | {"luminosity_distance": np.exp(found.root)}


def redshifted(values: Mapping[str, Any], cosmology: Cosmology) -> dict[str, Any]:
    """The values with any masses in the source's frame replaced by those in the detector's."""
    return {
        SOURCE_MASSES.get(name, name): value * (1 + cosmology.redshift(values["luminosity_distance"]))
        if name in SOURCE_MASSES
        else value
        for name, value in values.items()
    }


def gaussian_noise(data: Data, seed: Seed) -> list[np.ndarray]:
    """For each observation, a draw of stationary Gaussian noise with its PSD, in 1/Hz with shape (channels, n)."""
    sizes = [each.psd.size for each in data.observations]
    real, imag = random_stream(seed, "noise").standard_normal((2, sum(sizes)))
    return [
        draws.reshape(each.psd.shape) * np.sqrt(np.where(np.isfinite(each.psd), each.psd, 0) / (4 * each.bandwidths))
        for each, draws in zip(data.observations, np.split(real + 1j * imag, np.cumsum(sizes)[:-1]), strict=True)
    ]


def random_stream(seed: Seed, name: str) -> np.random.Generator:
    """The random numbers of one ``name``, which no other name's draws change."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(name.encode())))


def source_names(model: Model, frame: Frame) -> list[str]:
    """Every parameter that an injection of this model may have."""
    placing = [
        *SOURCE_MASSES,
        "luminosity_distance",
        "redshift",
        "snr",
        "theta_jn",
        "psi",
        "phase",
        *vars(frame).values(),
    ]
    own = [*model.waveform.parameters, *model.deviations, *model.shape_names]
    return [*MASSES, *ALIGNED_SPINS, *placing, *own, *CARTESIAN_SPINS, "iota"]


def source_distributions(
    model: Model, source: Mapping[str, Any], frame: Frame, trigger_time: float | None
) -> dict[str, Distribution]:
    """The checked distribution of every parameter of an injection, with the defaults of those left out."""
    own = model.waveform.parameters
    cartesian = [name for name in source if name in (*CARTESIAN_SPINS, "iota")]
    if cartesian and (mixed := [name for name in source if name in (*PRECESSING_SPINS, *ALIGNED_SPINS, "theta_jn")]):
        raise InputError(f"the injection has LAL's {cartesian[0]} and bilby's {mixed[0]}; give its spins in one way")
    angles = {name: ISOTROPIC[name] for name in ("theta_jn", "psi", "phase", frame.longitude, frame.latitude)}
    defaults: dict[str, Any] = {
        **angles,
        **dict.fromkeys((*ALIGNED_SPINS, *(name for name in TIDES if name in own), *model.deviations), 0.0),
        frame.time: trigger_time or 0.0,
    }
    if cartesian:
        defaults["iota"] = defaults.pop("theta_jn")
    for body in "12":
        if f"a_{body}" in source and "a_1" in own:
            defaults |= {name: ISOTROPIC[name] for name in (f"tilt_{body}", "phi_12", "phi_jl")}
    for name in source:
        check_name(name, source_names(model, frame), frame, "the injection", model.name)
    for name in (*model.shape_names, *(f"a_{body}" for body in "12" if f"tilt_{body}" in source)):
        if name not in source:
            raise InputError(f"the injection needs {name}")
    if len(source.keys() & {"snr", "luminosity_distance", "redshift"}) != 1:
        raise InputError("the injection needs exactly one of luminosity_distance, redshift and snr")
    if len(masses := unredshifted(source)) > 2:
        raise InputError(f"two mass parameters fix the injection, but it has {', '.join(masses)}")
    distributions = {
        name: as_distribution(name, value, model.cosmology) for name, value in {**defaults, **source}.items()
    }
    for name, distribution in distributions.items():
        if isinstance(distribution, Constraint):
            raise InputError(f"the injection's {name} needs a number or a distribution, not a Constraint")
        check_range(name, distribution)
    return with_distance(distributions, model.cosmology)


def _with_bilby_spins(model: Model, values: dict[str, float]) -> dict[str, float]:
    """The values, with LAL's inclination and spin components, if they have those, turned into bilby's angles."""
    if "iota" not in values:
        return values
    rest = {name: value for name, value in values.items() if name not in (*CARTESIAN_SPINS, "iota")}
    for body in "12":
        if np.linalg.norm([values.get(f"spin_{body}{axis}", 0.0) for axis in "xyz"]) > 1:
            raise InputError(f"the injection's spin_{body}x, spin_{body}y and spin_{body}z have a magnitude above 1")
    if not any(values.get(name) for name in CARTESIAN_SPINS if name[-1] != "z"):
        return rest | {"theta_jn": values["iota"], **{f"chi_{b}": values.get(f"spin_{b}z", 0.0) for b in "12"}}
    if not isinstance(model.waveform, LALWaveform) or "a_1" not in model.waveform.parameters:
        raise InputError(f"the injection's spins precess, but {model.name} has aligned spins only; use IMRPhenomXPHM")
    if values.get("mass_1", np.inf) < values.get("mass_2", 0):
        raise InputError("with LAL's spin components, the injection's mass_1 must be the heavier")
    return rest | model.waveform.bilby_spins(values | derived(model.intrinsic(values)))


def _loudness(model: Model, data: Data, source: Mapping[str, Any]) -> tuple[list[np.ndarray], float]:
    """The signal and its optimal SNR."""
    strains = signal(model, data, source)
    snr = float(np.sqrt(data.power(strains)))
    if not snr > 0:
        raise InputError("the injection has no power in the band, or its waveform is not finite")
    return strains, snr
