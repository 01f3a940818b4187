"""Finding the signal in recorded strain, by matched filtering over the prior."""

from dataclasses import replace
from math import ceil, log2

import numpy as np

from dephase.arrays import Array
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, Source, as_source, take
from dephase.detectors.ground import Network
from dephase.errors import InputError
from dephase.model import INTRINSIC, Model
from dephase.priors import Prior

_TEMPLATES_PER_SECOND = 1500  # of the prior's range of durations
_MOST_TEMPLATES = 400_000
_CELL = 0.25  # s: templates whose durations differ by less share one demodulation of the data
_LIGHT_TIME = 0.0215  # s, from the centre of the Earth
_PARENTS, _CHILDREN, _GENERATIONS = 48, 192, 8


class _Filter:
    """z_c(t)/σ_c of many templates, on bins that are coarse because a similar template has been divided out."""

    def __init__(self, model: Model, data: Data, window: tuple[float, float]) -> None:
        self.model, self.data = model, data
        f, spacing = data.frequencies, data.bandwidths[0]
        self.middle, half = (window[0] + window[1]) / 2, (window[1] - window[0]) / 2 + _LIGHT_TIME
        merged = max(1, int(min(1.0, 0.125 / half) / spacing))
        self._starts = np.arange(0, len(f), merged)
        self._centres = f[self._starts] + (merged - 1) * spacing / 2
        self._weighted = data.weights * data.strain * np.exp(2j * np.pi * f * self.middle) * f ** (-7 / 6)
        self._norms = np.add.reduceat(data.weights * f ** (-7 / 3), self._starts, axis=1)
        self._width, self._half = merged * spacing, half

    def series(self, templates: Source, oversampling: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Times after the window's middle, complex SNR of shape (templates, channels, times), and σ."""
        model, f = self.model, self._centres
        terms, guide = model.terms(templates), model.terms(take(templates, len(templates["chirp_mass"]) // 2), False)
        binned = np.add.reduceat(
            self._weighted * np.exp(1j * model.phase(guide, self.data.frequencies)), self._starts, axis=1
        )
        amplitude = model.amplitude(terms, f) * f ** (7 / 6)
        sigma = np.sqrt(amplitude**2 @ self._norms.T) + 1e-30
        phase = (model.phase(terms, f) - model.phase(guide, f)).astype(np.float32)
        filters = (amplitude * (np.cos(phase) + 1j * np.sin(phase)))[:, None] * binned / sigma[..., None]
        size = oversampling * 2 ** ceil(log2(1.5 * len(f)))
        reach = int(self._half * size * self._width)
        steps = np.arange(-reach, reach + 1)
        times = steps / (size * self._width)
        snr = np.fft.ifft(filters.astype(np.complex64), size, norm="forward")[..., steps]
        return times, snr * np.exp(2j * np.pi * f[0] * times).astype(np.complex64), sigma

    def scores(self, templates: Source) -> np.ndarray:
        """The largest sum over channels of SNR² within the light travel time of each other."""
        durations = self.model.duration(self.data.frequencies[0], templates)
        order, scores = np.argsort(durations), np.empty(len(durations))
        for cell in np.split(order, 1 + np.flatnonzero(np.diff(durations[order] // _CELL))):
            for rows in np.array_split(cell, ceil(len(cell) * len(self._centres) / 2**17)):
                times, snr, _ = self.series(take(templates, rows))
                blocks = np.arange(0, len(times), max(1, int(_LIGHT_TIME / (times[1] - times[0]))))
                power = np.maximum.reduceat(np.abs(snr) ** 2, blocks, axis=2)
                scores[rows] = np.maximum(power[..., 1:], power[..., :-1]).sum(axis=1).max(axis=1)
        return scores


def search(model: Model, data: Data, prior: Prior, rng: np.random.Generator) -> dict[str, Array]:
    """A source that fits the loudest signal within the prior, well enough to compress the likelihood about it."""
    if not isinstance(data.instrument, Network) or data.segment is None:
        raise InputError("data without an injection must be a segment of a ground detector's strain")
    low, high = (bound - data.epoch for bound in prior.bounds(data.instrument.frame.time))
    bank = _Filter(model, data, (low, high))
    templates = _templates(model, data, prior, rng)
    scores = bank.scores(templates)
    for _ in range(_GENERATIONS):
        best = np.argsort(-scores)[:_PARENTS]
        templates, scores = take(templates, best), scores[best]
        children = _children(templates, prior, rng)
        if len(children["chirp_mass"]):
            scores = np.concatenate([scores, bank.scores(children)])
            templates |= {name: np.concatenate([templates[name], children[name]]) for name in INTRINSIC}
    return _coherent(bank, take(templates, [scores.argmax()]), prior, rng)


def _templates(model: Model, data: Data, prior: Prior, rng: np.random.Generator) -> dict[str, Array]:
    """GR templates, or the nearest that the prior holds, spread evenly in duration."""
    rest = {name: np.clip(0.0, *prior.bounds(name)) for name in model.deviations}
    rest |= {"time": np.zeros(()), "luminosity_distance": np.asarray(1000.0)}

    def drawn(count: int) -> dict[str, Array]:
        sample = prior.sample(rng, count)
        lightest, heaviest = prior.masses.chirp_bounds(sample["mass_ratio"])
        share = rng.random(count)
        sample["chirp_mass"] = (share * lightest ** (-5 / 3) + (1 - share) * heaviest ** (-5 / 3)) ** -0.6
        return {name: sample[name] for name in INTRINSIC} | rest

    assert data.segment is not None
    durations, room = model.duration(data.frequencies[0], drawn(1000)), -data.segment[0]
    check_fits(data, durations.min(), "even the shortest signal in the prior")
    span = min(durations.max(), 2 * room) - durations.min()
    count = 1500 + int(_TEMPLATES_PER_SECOND * span)
    templates = drawn(min(int(count / max(np.mean(durations < 2 * room), 0.01)), _MOST_TEMPLATES))
    # Signals somewhat too long stay in, so that one of them is found and named rather than missed.
    return take(templates, model.duration(data.frequencies[0], templates) < 2 * room)


def check_fits(data: Data, duration: float, what: str) -> None:
    """Refuse a signal that starts before the segment does."""
    if data.segment is not None and duration > -data.segment[0]:
        raise InputError(
            f"{what} lasts {duration:.3g} s from {data.frequencies[0]:g} Hz, longer than the {-data.segment[0]:.3g} s "
            "of the segment before the trigger: raise duration or minimum_frequency"
        )


def _children(parents: Source, prior: Prior, rng: np.random.Generator) -> dict[str, Array]:
    """Differential evolution, with steps of many sizes."""
    base, first, second = rng.integers(len(parents["chirp_mass"]), size=(3, _CHILDREN))
    size = 10 ** rng.uniform(-1.5, 0, _CHILDREN)
    children = {**parents, **{n: parents[n][base] + size * (parents[n][first] - parents[n][second]) for n in INTRINSIC}}
    children["mass_ratio"] = np.clip(
        children["mass_ratio"], max(prior.masses.ratio_bounds[0], 1e-3), prior.masses.ratio_bounds[1]
    )
    children["chirp_mass"] = np.clip(children["chirp_mass"], *prior.masses.chirp_bounds(children["mass_ratio"]))
    return children | {name: np.clip(children[name], *prior.bounds(name)) for name in ("chi_1", "chi_2")}


def _coherent(bank: _Filter, template: Source, prior: Prior, rng: np.random.Generator) -> dict[str, Array]:
    """The best of many sky positions and orientations, each timed to the peak of the loudest channel."""
    times, (snr,), (sigma,) = bank.series(template, oversampling=16)
    loudest, peak = np.unravel_index(np.abs(snr).argmax(), snr.shape)
    drawn = as_source(bank.model, bank.data, prior.sample(rng, 40_000))
    assert isinstance(bank.data.instrument, Network)
    geometry = replace(bank.data.instrument, rotating=False).response.geometry(drawn, bank.data.orientation)
    gains = (np.array(geometry["real"]) + 1j * np.array(geometry["imag"])) * sigma[:, None]
    mergers = times[peak] - geometry["delay"][loudest]
    arrivals = [np.interp(mergers + delay, times, row) for delay, row in zip(geometry["delay"], snr, strict=True)]
    overlap, norm = np.sum(gains * np.conj(arrivals), axis=0), np.sum(np.abs(gains) ** 2, axis=0)
    best = np.argmax(np.abs(overlap) ** 2 / norm)
    return take(template, 0) | {
        **{name: np.asarray(drawn[name][best]) for name in ANGLES},
        "time": np.asarray(bank.middle + mergers[best]),
        "phase": np.angle(overlap[best]) / 2,
        "luminosity_distance": template["luminosity_distance"] * norm[best] / np.abs(overlap[best]),
    }
