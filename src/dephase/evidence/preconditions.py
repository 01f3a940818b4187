"""What must hold of a model, a prior and some data before their evidence means anything."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.data.grids import check_harmonics
from dephase.data.observation import Data, Observation
from dephase.data.signal import as_source, signal, take
from dephase.errors import InputError
from dephase.model import Model
from dephase.parameters import COUPLINGS
from dephase.priors import Prior
from dephase.waveforms.harmonics import Source

_TRIAL_SOURCES, _MOVED_SOURCES, _TRIAL_FREQUENCIES = 1000, 100, 24
#: Nats of ln L that a signal may lose to the window's taper, or to the time before the segment.
_LOST_TO_WINDOW = 0.1
_CONTRADICTED = 1.0  # nats


def completed_prior(model: Model, data: Data, prior: Prior | Mapping[str, Any]) -> Prior:
    """The prior with its defaults and the model's cosmology."""
    own = (*model.deviations, *model.shape_names)
    return Prior(prior, model.cosmology).completed(data.frame, data.epoch, own, model.waveform.parameters, model.name)


def checked_prior(model: Model, data: Data, prior: Prior | Mapping[str, Any]) -> Prior:
    """``completed_prior``, once it is known to make sense with the model and data."""
    prior = completed_prior(model, data, prior)
    if prior.automatic:
        raise InputError(f'{prior.automatic[0]} needs a range here: "auto" is for runs, forecasts and catalogues')
    for name in model.distance_scales(1000.0):
        if prior.fixed.get(name) and "luminosity_distance" in prior.distributions:
            raise InputError(f"{name} can be fixed only at 0 while the distance is free; give it a narrow range")
    check_harmonics(model, data)
    time, (earliest, latest) = data.frame.time, prior.bounds(data.frame.time)
    if data.injection and earliest < latest and not earliest <= data.injection[time] <= latest:
        raise InputError(
            f"the injection's {time}, {data.injection[time]:.13g}, lies outside its prior, {earliest:.13g} to "
            f"{latest:.13g}"
        )
    if model.traceable and not set(model.deviations) & set(COUPLINGS):
        return prior
    sources = as_source(model, data, prior.sample(np.random.default_rng(0), _TRIAL_SOURCES))
    f = data.frequencies[np.linspace(0, len(data.frequencies) - 1, _TRIAL_FREQUENCIES).astype(int)]
    for family in model.families:
        family.check(sources, np.geomspace(*data.band, 3), model.cosmology)
    _check_distances(model, take(sources, np.s_[:_MOVED_SOURCES]), np.geomspace(*data.band, _TRIAL_FREQUENCIES))
    _check_effects(model, prior, take(sources, np.s_[:4]), np.union1d(f, np.geomspace(*data.band, _TRIAL_FREQUENCIES)))
    return prior


def _check_distances(model: Model, sources: Source, f: np.ndarray) -> None:
    """Refuse a deviation whose change with distance is more than a change of its parameters' size.

    The distance is marginalised in closed form, which needs one waveform to serve for all distances.
    """
    moved = model.at_distance(sources, np.roll(sources["luminosity_distance"], 1))
    for family, m in ((family, m) for family in model.families if family.acts_on_grid for m in model.waveform.orders):
        here, there = (
            (family.phase(f, each, m, model.cosmology), *family.factors(f, each, m, model.cosmology))
            for each in (sources, moved)
        )
        if not all(np.allclose(a, b, 1e-7, 1e-4) for a, b in zip(here, there, strict=True)):
            raise InputError(
                f"the shape of {(*family.names, *family.shape_names)[0]}'s term changes with the redshift. With a free "
                "distance, each parameter may only be multiplied by a function of redshift or distance alone: write "
                "the rest in the detector's frame, or fix the distance"
            )


def _check_effects(model: Model, prior: Prior, sources: Source, f: np.ndarray) -> None:
    """Refuse a free tide or deviation that changes nothing. LALSimulation ignores many in silence."""
    if model.waveform.traceable:
        return
    # Merger terms act only above the band of a light binary, which says nothing of the model.
    f = np.union1d(f, np.geomspace(f[0], 0.1 / (4.9e-6 * 2.5 * np.min(sources["chirp_mass"])), _TRIAL_FREQUENCIES))
    first = model.polarisations(f, sources)
    for name in (name for name in ("lambda_1", "lambda_2", *model.deviations) if name in prior.distributions):
        moved = model.polarisations(f, {**sources, name: np.roll(sources[name], 1)})
        if np.array_equal(first, moved):
            hint = ' For an inspiral term, try an IMRPhenomX model or parameterisation = "fti"' * name.startswith(
                "dchi"
            )
            raise InputError(f"{model.name} ignores {name}, so it cannot be free.{hint}")


def check_length(model: Model, data: Data, sources: Source) -> None:
    """Refuse a signal that loses more than a trace of its likelihood to the window of a recorded segment.

    The window multiplies the signal in the data but not the template. Each frequency passes at its own time, so the
    template overstates it by the window's value then. Most of a few posterior ``sources`` must agree on that, since a
    wide prior lets single samples stray far from the signal.
    """
    if not data.is_recorded:
        return
    lost, span, flat = np.zeros(()), [0.0, 0.0], [-np.inf, np.inf]
    excess = np.zeros(())  # ln L of the sources over that of the same without their parts far from the trigger
    for each, strain in zip(data.observations, signal(model, data, sources), strict=True):
        assert each.segment is not None
        times = model.time(sources, each.frequencies)
        lost = lost + np.sum(each.weights * np.abs(strain * (1 - _window(each, times))[:, None]) ** 2, axis=(1, 2)) / 2
        is_far = (times < each.segment[0] / 4) | (times > each.segment[1] / 4)
        far = strain * (is_far * _window(each, times))[:, None]
        excess = excess + np.sum(each.weights * ((each.strain - far / 2) * far.conj()).real, axis=(1, 2))
        span = [min(span[0], np.median(times.min(axis=-1))), max(span[1], np.median(times.max(axis=-1)))]
        roll_off = each.recording.roll_off
        flat = [max(flat[0], each.segment[0] + roll_off), min(flat[1], each.segment[1] - roll_off)]
    # A hypothesis that fits only the merger may put its inspiral anywhere, and that says nothing of the signal's.
    if np.median(lost) > _LOST_TO_WINDOW and np.median(excess) > -_CONTRADICTED:
        raise InputError(
            f"the signal found lasts from {span[0]:.3g} to {span[1]:.3g} s after the trigger, but the window leaves "
            f"only {flat[0]:.3g} to {flat[1]:.3g} s untouched, which costs it {np.median(lost):.2g} in ln L: raise "
            "duration or minimum_frequency"
        )


def _window(observation: Observation, times: np.ndarray) -> np.ndarray:
    """The Tukey window at times after the epoch."""
    assert observation.segment is not None
    inside = np.minimum(times - observation.segment[0], observation.segment[1] - times)
    return np.sin(np.pi / 2 * np.clip(inside / (observation.recording.roll_off + 1e-30), 0, 1)) ** 2
