"""A region for a constant response: its coordinates are intrinsic, and the sky is summed over for each template."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import pi

import numpy as np

from dephase.coordinates.cube import Cube
from dephase.coordinates.ridge import Ridge
from dephase.coordinates.space import Space
from dephase.data.signal import take
from dephase.evidence.bank import central
from dephase.evidence.draws import Draws, Part, Workers
from dephase.evidence.matched_filter import MatchedFilter
from dephase.likelihood.coherent_score import MOST_DRAWS, CoherentScore
from dephase.likelihood.marginalisation import placed
from dephase.likelihood.overlaps import Overlaps
from dephase.likelihood.panels import Panels
from dephase.likelihood.reference import Reference
from dephase.likelihood.series import SeriesLikelihood, Window, channel_positions, sampling_error, sites_of
from dephase.model import Model
from dephase.samplers.annealing import anneal
from dephase.samplers.importance import SINGLE_FIT, Ensemble, Proposal, Weighted
from dephase.samplers.mixture import Mixture
from dephase.samplers.weights import normalised, resampled, tempered
from dephase.waveforms.harmonics import Source

#: Nats of ln L to which panels and series are first laid out. A check against the full grid follows.
_TOLERANCE = 0.02
#: The SNR for which they are laid out at the least, which is that of the loudest peaks of the noise.
_NOISE_SNR = 7.0
_SMOOTH_PANELS = 4
#: A site's window holds the times at which the reference keeps this share of its SNR², less the second number.
_WINDOW_SHARE, _WINDOW_DROP = 0.8, 40.0
_TIME_SIGMAS = 1.4  # the spacing of a series, in units of the error of its arrival time
_MARGIN = 6  # samples added at each end of a window
#: A region grows if this share of its weight is near the limit of what its panels cover, or in its windows' margins.
_SPILLED = 0.003
_NEAR_THE_LIMIT = 0.1  # times the error that counts as covered, which is three quarters of the way there in phase
_FURTHER = 1.5  # times the phase of those sources, which the panels then follow
_MOST_PICKS = 256
#: With precession or higher harmonics, a proposal has one fit for each so many microseconds that a draw costs.
_COST_OF_FIT, _MOST_FITS = 100.0, 4
_TUNED_ON = 60  # of the best draws of each round of annealing, from which the sum over the sky learns


@dataclass(frozen=True, eq=False)
class SummedRegion:
    """The neighbourhood of one peak on its ridge's coordinates, or the bulk of the prior on the cube's. See ``Region``.

    Its claim to a source is its proposal's density there, the balance heuristic of Veach and Guibas (1995), but only
    where its likelihood is accurate.
    """

    space: Space
    chart: Ridge | Cube
    likelihood: SeriesLikelihood
    score: CoherentScore

    @classmethod
    def about(cls, space: Space, reference: Reference, rng: np.random.Generator) -> SummedRegion:
        """The peak of a reference that has arrival times."""
        data, coarse, ridge = space.data, reference.coarse, Ridge(space, reference)
        power = reference.power * max(1, _NOISE_SNR**2 / (reference.norm + 1e-30)) + 1e-30
        carrier, smooth = {**reference.source, "time": np.zeros(())}, reference.smooth_panels(_SMOOTH_PANELS, power)
        loudness = [np.concatenate(reference.channel_power)[site].sum() for site in sites_of(data)]
        likelihood = SeriesLikelihood(space.model, data, carrier, power, smooth, [], aligns=True)
        # The panels follow the ridge out to where the posterior has long ended.
        changes = likelihood.aligned(likelihood.coarse_phase(ridge.at(ridge.typical(rng, 128))[0]))[1]
        distances = (changes - (changes @ power / power.sum())[:, None]) ** 2 @ power
        changes = changes[distances <= max(np.quantile(distances, 0.1), 3 * _WINDOW_DROP)]
        measure = coarse.dephasing_measure(changes, power, _TOLERANCE)
        measure += coarse.smooth_measure(power, _SMOOTH_PANELS + 2 * (not space.model.factorises))
        windows = _windows(likelihood, reference, loudness)
        likelihood = replace(likelihood, panels=Panels.following(data.frequencies, measure), windows=windows)
        return cls(space, ridge, likelihood, _first_score(space, loudness))

    @classmethod
    def bulk(cls, space: Space, matched: MatchedFilter, snr: float, rng: np.random.Generator) -> SummedRegion:
        """The whole prior, for signals up to this SNR."""
        data, cube, coarse = space.data, Cube(space), matched.coarse
        corners = np.clip(1.3 * rng.random((256, cube.dimension)) - 0.15, 0, 1)
        sources, snr = cube.from_unit(corners), max(snr, _NOISE_SNR)
        phases = space.model.phase(sources, coarse.frequencies)
        middle, power = central(phases), matched.spectrum * snr**2 + 1e-30
        measure = coarse.dephasing_measure(phases - phases[middle], power, 2 * _TOLERANCE)
        panels = Panels.following(data.frequencies, measure + coarse.smooth_measure(power, 2 * _SMOOTH_PANELS))
        step = min(
            _accurate_step(space.model, coarse.frequencies, power),
            _TIME_SIGMAS / (2 * pi * matched.bandwidth * snr) * 2,
        )
        windows = [Window.between(*matched.window, step)] * len(sites_of(data))
        carrier = take(sources, middle) | {"time": np.zeros(())}
        likelihood = SeriesLikelihood(space.model, data, carrier, power, panels, windows, aligns=False)
        return cls(
            space, cube, likelihood, _first_score(space, (matched.norms.sum(axis=1) @ matched.membership).tolist())
        )

    @property
    def is_bulk(self) -> bool:
        """Whether it covers the whole prior."""
        return isinstance(self.chart, Cube)

    @property
    def coordinates(self) -> list[str]:
        """The parameter that each coordinate stands for."""
        return [*self.chart.names, *self.space.loose]

    @cached_property
    def broad(self) -> tuple[Mixture, ...]:
        return (self.chart.broad(len(self.space.loose)),)

    @property
    def cost(self) -> float:
        return self._template_cost + self.score.draws * self._draw_cost + self.score.picks * self._pick_cost

    @property
    def ensemble(self) -> Ensemble:
        if self.space.model.factorises:
            return SINGLE_FIT
        return Ensemble(int(np.clip(self.cost / _COST_OF_FIT, 1, _MOST_FITS)), self._with_images)

    def on(self, likelihood: SeriesLikelihood) -> SummedRegion:
        return replace(self, likelihood=likelihood)

    def evaluate(self, z: np.ndarray, rng: np.random.Generator) -> Draws:
        space, likelihood, rows = self.space, self.likelihood, np.arange(len(z))
        core, ln_jacobian = self.chart.at(z[:, : self.chart.dimension])
        source, ln_density = space.completed(core, z[:, self.chart.dimension :])
        source = space.with_calibration(source, len(z), rng)
        coarse_phase = likelihood.coarse_phase(core)
        shift, change = likelihood.aligned(coarse_phase)
        templates = likelihood.templates(source, shift)
        picks = self.score.picked(likelihood, templates, rng)
        overlaps = likelihood.overlaps(templates, picks.placing).checked(
            space.data, source | take(picks.placing, np.s_[:, 0]) | {"phase": 0.0}
        )
        flat = Overlaps(*(part.reshape(-1, *part.shape[2:]) for part in overlaps))
        places = placed(flat, space.model, space.extrinsic, rng)
        ln_weights = np.nan_to_num(picks.ln_weight + places.ln_weight.reshape(len(z), -1), nan=-1e300, neginf=-1e300)
        top = ln_weights.max(axis=1)
        weights = np.exp(ln_weights - top[:, None])
        total = weights.sum(axis=1)
        chosen = rows * weights.shape[1] + np.sum(
            np.cumsum(weights, axis=1)[:, :-1] < (rng.random(len(z)) * total)[:, None], axis=1
        )
        source |= {name: values.take(chosen) for name, values in picks.placing.items()} | {
            "phase": places.phase[chosen]
        }
        arrivals = self._arrivals(source)
        source["psi"] = source["psi"] + pi / 2 * places.flipped[chosen]
        source, ln_moved = space.at_distance(source, places.distance[chosen])
        ln_density += (
            ln_jacobian + ln_moved + space.ln_prior(source) + np.where(top > -1e299, top + np.log(total), -np.inf)
        )
        ln_density = np.nan_to_num(ln_density, nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
        excess = np.zeros(len(z)) if self.is_bulk else likelihood.excess(change)
        notes = {
            "ln_jacobian": ln_jacobian,
            "coarse_phase": coarse_phase,
            "arrivals": arrivals,
            "loose": z[:, self.chart.dimension :],
            "series_times": arrivals + shift[:, None],
            "excess": excess,
            "cell": picks.cell.take(chosen),
            "draw_noise": picks.noise,
            "pick_noise": np.sum(weights * weights, axis=1) / total**2,
        }
        ln_density = np.where(excess > 1, -np.inf, ln_density)
        return Draws(z, source, ln_density, places.ln_likelihood[chosen], places.snr[chosen], notes)

    def annealed(self, start: Proposal, count: int, workers: Workers) -> Part:
        """The region with a proposal that is annealed from ``start``, in rounds of ``count`` draws."""
        region = self

        def target(z: np.ndarray) -> np.ndarray:
            nonlocal region
            draws = workers.evaluated(region.evaluate, z, region.cost)
            if np.isfinite(draws.ln_density).sum() > _TUNED_ON:
                region = region.adapted(draws, tempered(draws.ln_density, _TUNED_ON), may_grow=False)[0]
            return draws.ln_density

        blocks = anneal(target, start, workers.uniforms, count, ensemble=self.ensemble).proposal.blocks
        return Part(region, Proposal(blocks, self.broad))

    def covers(self, coarse_phase: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
        """Whether the likelihood holds for sources with these phases, and arrival times of shape (n, sites)."""
        if self.is_bulk:
            return np.ones(len(arrivals), bool)
        shift, change = self.likelihood.aligned(coarse_phase)
        return (self.likelihood.excess(change) <= 1) & self.likelihood.in_windows(arrivals + shift[:, None])

    def ln_claim(self, draws: Draws, proposal: Proposal, own: bool) -> np.ndarray:
        if own:
            return proposal.ln_density(draws.z) - draws.notes["ln_jacobian"]
        ln_claim = np.full(len(draws), -np.inf)
        rows = np.flatnonzero(self.covers(draws.notes["coarse_phase"], draws.notes["arrivals"]))
        if len(rows):
            core = self.space.at_distance(take(draws.source, rows), self.space.extrinsic.distance)[0]
            z, ln_jacobian = self.chart.inverse(core)
            ln_claim[rows] = proposal.ln_density(np.hstack([z, draws.notes["loose"][rows]])) - ln_jacobian
        return np.nan_to_num(ln_claim, nan=-np.inf, neginf=-np.inf)

    def adapted(self, draws: Draws, ln_weights: np.ndarray, may_grow: bool) -> tuple[SummedRegion, bool]:
        weights = normalised(ln_weights)
        region = replace(self, score=self._balanced(draws, np.sqrt(weights)).adapted(draws.notes["cell"], weights**0.8))
        if self.is_bulk or not may_grow:
            return region, False
        likelihood = self._widened(draws, weights)
        crowding = weights * (draws.notes["excess"] > _NEAR_THE_LIMIT)
        if crowding.sum() > _SPILLED:
            phases = draws.notes["coarse_phase"][resampled(np.log(crowding + 1e-300), 32)]
            changes = _FURTHER * likelihood.aligned(phases)[1]
            needed = likelihood.coarse.dephasing_measure(changes, likelihood.power, _TOLERANCE)
            pieces = np.ceil(np.diff(np.append(needed, needed[-1])[likelihood.panels.edges]))
            likelihood = replace(likelihood, panels=likelihood.panels.split(np.maximum(pieces, 1)))
        grown = len(likelihood.panels) > len(self.likelihood.panels) or likelihood.windows != self.likelihood.windows
        return (region.on(likelihood), True) if grown else (region, False)

    def mirrored(self, z: np.ndarray) -> np.ndarray:
        """The coordinates of the mirror images of sources; NaN outside the prior. See ``Space.mirrored``."""
        core, loose = np.hsplit(z, [self.chart.dimension])
        return np.hstack([core, self.space.mirrored(loose)])

    def _with_images(self, z: np.ndarray, ln_weights: np.ndarray) -> Weighted:
        """A sample of the posterior together with its mirror image, which has nearly the same shape."""
        if "theta_jn" not in self.space.loose:
            return z, ln_weights
        images, column = self.mirrored(z), self.coordinates.index("theta_jn")
        # The detectors may rule out one handedness, so the images on each side weigh no more than its own points do.
        sides = (images[:, column] < z[:, column]).astype(int)
        shares = np.bincount(sides, normalised(ln_weights), 2) + 1e-300
        inside = np.isfinite(images).all(axis=1)
        ln_images = ln_weights + np.log(shares.min() / shares[sides])
        return np.vstack([z, images[inside]]), np.concatenate([ln_weights, ln_images[inside]])

    def _balanced(self, draws: Draws, weights: np.ndarray) -> CoherentScore:
        """The score with as many draws and picks as pay for themselves.

        A template's estimate has a relative variance of a/K for K draws. The cost of a given accuracy,
        (1 + a/K)(c + K c'), is then least at K = √(a c/c').
        """
        score, counts = self.score, []
        for name, count, cost, most in (
            ("draw_noise", score.draws, self._draw_cost, MOST_DRAWS),
            ("pick_noise", score.picks, self._pick_cost, _MOST_PICKS),
        ):
            # Σw²/(Σw)² cannot exceed 1, so it understates a variance that is large.
            noise = min(float(weights @ draws.notes[name] / weights.sum()), 0.9)
            variance = max(count * noise / (1 - noise) ** 2 - (name == "pick_noise"), 0)
            counts.append(
                int(
                    np.clip(2 * np.sqrt(variance * self._template_cost / cost), max(count / 2, 4), min(3 * count, most))
                )
            )
        return replace(score, draws=counts[0], picks=counts[1] if score.picks > 1 else 1)

    def _widened(self, draws: Draws, weights: np.ndarray) -> SeriesLikelihood:
        """The likelihood with each window longer at an end where sources crowd."""
        windows = []
        for window, times in zip(self.likelihood.windows, draws.notes["series_times"].T, strict=True):
            margin, length = _MARGIN / 2 * window.step, (window.end - window.start) / 2
            early, late = (
                weights @ near > _SPILLED for near in (times < window.start + margin, times > window.end - margin)
            )
            windows.append(
                Window.between(window.start - length * early, window.end + length * late, window.step)
                if early or late
                else window
            )
        return self.likelihood if windows == self.likelihood.windows else replace(self.likelihood, windows=windows)

    def _arrivals(self, source: Source) -> np.ndarray:
        delays = self.likelihood.antenna_patterns(source)
        return np.stack([source["time"] + delays[site[0]][2] for site in self.likelihood.sites], axis=-1)

    @property
    def _template_cost(self) -> float:
        waveform, likelihood = self.space.model.waveform, self.likelihood
        components = 1 if self.space.model.factorises else 2 * len(waveform.orders)
        for_each_node = (
            0.02 if waveform.traceable else 0.15 * len(waveform.orders) * (1 + 4 * ("a_1" in waveform.parameters))
        )
        samples = sum(window.size for window in likelihood.channel_windows) * components
        return (
            8
            + 30 * (not waveform.traceable)
            + len(likelihood.panels.frequencies) * (for_each_node + 1e-4 * samples)
            + 0.01 * samples
        )

    @property
    def _draw_cost(self) -> float:
        return 0.08 + 0.04 * len(self.likelihood.channel_windows)

    @property
    def _pick_cost(self) -> float:
        return 0.6 * len(self.space.model.waveform.orders) + 0.3 * len(self.likelihood.channel_windows)


def _first_score(space: Space, loudness: list[float]) -> CoherentScore:
    """With one pick if the approximate likelihood is nearly exact, as it is for one harmonic and a uniform phase."""
    model, prior = space.model, space.extrinsic
    exact = len(model.waveform.orders) == 1 and "phase" in prior.whole
    draws = (32 if len(loudness) > 1 else 8) * (1 if model.factorises else 4)
    return CoherentScore(prior, tuple(np.argsort(loudness)[::-1].tolist()), draws, 1 if exact else 8)


def _accurate_step(model: Model, f: np.ndarray, power: np.ndarray) -> float:
    """The largest spacing of a series at which a signal with this SNR² at frequencies f can be interpolated."""
    centre = float(power @ f / power.sum())
    steps = np.geomspace(0.02, 20, 60) / (2 * pi * np.sqrt(power @ (f - centre) ** 2 / power.sum()))
    accurate = [step for step in steps if sampling_error(f, power, centre, step) < _TOLERANCE / 2]
    return float(max(accurate, default=steps[0])) / (max(model.waveform.orders) / 2) ** 0.5


def _windows(likelihood: SeriesLikelihood, reference: Reference, loudness: list[float]) -> list[Window]:
    """For each site, the arrival times that the reference's own series leaves possible."""
    data, f, power = likelihood.data, likelihood.coarse.frequencies, likelihood.power
    sharpness = 2 * pi * np.sqrt(power @ (f - likelihood.centre) ** 2 / power.sum())
    sites, accurate = likelihood.sites, _accurate_step(likelihood.model, f, power)
    places, first = channel_positions(data)[[site[0] for site in sites]], int(np.argmax(loudness))
    light_times, centre = (
        np.linalg.norm(places - places[first], axis=1),
        np.asarray(reference.arrivals)[sites[first][0]],
    )
    reach = 4 / sharpness
    times = centre + np.arange(-1, 1.001, min(0.3 / sharpness / (light_times.max() + reach), 0.1)) * (
        light_times.max() + reach
    )
    series = reference.snr_series(times)
    ranges: dict[int, tuple[float, float]] = {}
    for site in np.argsort(light_times, kind="stable"):
        low, high = (
            (centre - reach, centre + reach)
            if not ranges
            else np.array(ranges[first]) + light_times[site] * np.array([-1, 1])
        )
        spacing, own = times[1] - times[0], series[sites[site]].sum(axis=0)
        allowed = (times >= low - spacing) & (times <= high + spacing)
        kept = times[allowed & (own >= _WINDOW_SHARE * own[allowed].max() - _WINDOW_DROP)]
        ranges[site] = (kept[0] - spacing / 2, kept[-1] + spacing / 2)
    steps = [min(accurate, _TIME_SIGMAS / (sharpness * max(each, _NOISE_SNR**2 / 2) ** 0.5)) for each in loudness]
    # Precession and other harmonics move the best time away from that of the reference, which lacks them.
    margin = _MARGIN * (1 if likelihood.model.factorises else 2)
    return [
        Window.between(ranges[i][0] - margin * step, ranges[i][1] + margin * step, step) for i, step in enumerate(steps)
    ]
