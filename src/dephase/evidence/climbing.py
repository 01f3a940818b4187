"""From templates that match a signal roughly to the maxima near them, by Levenberg-Marquardt steps.

Each candidate gets a relative binning of its own from the full grid, so its statistic is right wherever it is in the
prior. The band starts where the bank's did and is extended downwards, as each part predicts the phase of the next.
"""

from dataclasses import dataclass, fields, replace
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import phasor
from dephase.evidence.matched_filter import MatchedFilter, fisher_matrix, projected_slopes, time_lever
from dephase.likelihood.panels import PANEL, Panels
from dephase.waveforms.harmonics import Source

#: Each step is tried with these precisions added in every direction of the unit cube.
_DAMPINGS = np.array([8.0, 300.0, 2e4])
_STEPS = 4  # for each relative binning
_MOST_RETURNS = 4  # to the full grid, once the band is whole
_BAND_RATIO = 1.6  # by which the lowest frequency falls each time
_SETTLED = 0.2  # of SNR²
_LONG_GRID = 2**14  # frequencies
#: Nats below the loudest at which a maximum cannot matter, however much of the prior it fills.
NEGLIGIBLE = 25.0
#: Candidates are the same if their signals differ by an SNR² below the first, or by a mean square phase below the
#: second.
_SAME_SIGNAL, _SAME_PHASE = 4.0, 0.02
#: A maximum on the prior's edge is reported this far inside, in units of the cube or of its own width if that is less.
_INSIDE = 0.01, 0.3
#: A beam search keeps this many candidates, and tries this many steps from each, of this many standard deviations.
_BEAM, _KICKS, _KICK = 6, 48, 1.2
#: It starts with the end of the band that holds this share of the SNR², and this much at the least. It ends when the
#: rest of the band could add no more than the last number.
_FIRST_SHARE, _FIRST_STATISTIC, _NOTHING_LEFT = 0.2, 40.0, 2.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """Points of the cube with the signal that each finds. Every array has one row for each."""

    unit: np.ndarray
    time: np.ndarray  # s after the epoch: of arrival at the loudest site
    statistic: np.ndarray  # SNR²
    arrivals: np.ndarray  # (n, sites) s
    ln_volume: np.ndarray  # that it stands for, by Laplace's approximation for a maximum, times the prior's density

    @classmethod
    def starting(cls, unit: np.ndarray, time: np.ndarray) -> Candidates:
        """Before anything is known of them."""
        return cls(unit, time, np.zeros(len(time)), time[:, None], np.zeros(len(time)))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> Candidates:
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Candidates) -> Candidates:
        return Candidates(*(np.concatenate([getattr(c, field.name) for c in (self, other)]) for field in fields(self)))

    @property
    def ln_mass(self) -> np.ndarray:
        """ln of each maximum's evidence, up to a constant for the sky, time, orientation and distance."""
        return self.statistic / 2 + self.ln_volume


@dataclass(frozen=True, eq=False)
class _Fit:
    """The statistic of templates with shape (...), and what a step from them needs."""

    statistic: np.ndarray
    offsets: np.ndarray  # (..., sites) s: each site's best arrival time, less the template's own
    loudest: np.ndarray  # (...) s: that of the loudest site
    pull: np.ndarray  # (..., nodes): the derivative of SNR²/2 with respect to ln h
    power: np.ndarray  # (..., nodes): the share of SNR²


class Climber:
    """Climbs on the data of a matched filter."""

    def __init__(self, matched: MatchedFilter) -> None:
        self._matched, self._cube, self._model = matched, matched.cube, matched.model
        self._step = 0.5 / (2 * pi * matched.bandwidth)
        reach = int(np.ceil(1.2 * matched.light_times.max() / self._step)) + 8
        self._offsets = self._step * np.arange(-reach, reach + 1)
        # Panels follow the change of time, at up to seven radians each, and a template's own change of shape.
        used = np.cumsum(np.diff(matched.f, prepend=matched.f[0]) * matched.norms.any(axis=0))
        measure = matched.coarse.smooth_measure(matched.spectrum, 6) + used * (2 * pi * self._offsets[-1] / 7)
        self._panels = Panels.following(matched.f, measure, *matched.band)
        self._f = self._panels.frequencies
        self._norms = self._panels.projected(matched.norms).astype(np.float32)
        self._angular = 2 * pi * (self._f - matched.spectrum @ matched.coarse.frequencies / matched.spectrum.sum())
        self._turns = phasor(np.outer(self._offsets, self._angular))

    def climbed(self, candidates: Candidates, lowest: float) -> Candidates:
        """The distinct maxima that matter, loudest first, starting with the band above the ``lowest`` frequency."""
        returns = 0
        while returns < _MOST_RETURNS:
            whole = lowest <= self._f[0]
            candidates, gain, power = self._stage(candidates, self._f >= lowest)
            order = np.argsort(-candidates.statistic)
            candidates, gain, loudest = candidates[order], gain[order], candidates.statistic.max()
            # A candidate that is still far below may yet rise, the less so the more of the climb is done.
            patience = (0.6, 0.3, 0.1, 0.0, 0.0)[returns + whole]
            hopeful = candidates.statistic + 3 * gain >= (1 - patience) * loudest - 2 * NEGLIGIBLE
            rows = np.flatnonzero(hopeful & (candidates.statistic >= 0))
            rows = rows[self._distinct(candidates[rows], power[order[0]])] if len(rows) else rows
            candidates = candidates[rows]
            if not len(rows) or (whole and gain[rows].max() < 1):
                break
            returns, lowest = returns + whole, lowest / _BAND_RATIO
        return candidates[candidates.statistic >= candidates.statistic.max(initial=0) - 2 * NEGLIGIBLE]

    def extended(self, candidates: Candidates, rng: np.random.Generator, downwards: bool) -> Candidates:
        """The maxima that a beam search finds as the band grows from one of its ends, one panel at a time.

        Templates that match only the merger, or only the early inspiral, form a plateau from which no slope leads to
        the one that matches the rest too. But the band so far leaves the phase in the next panel open by only a few
        cycles, and random steps within that freedom find the right one.
        """
        beam, _, power = self._stage(candidates[np.argsort(-candidates.ln_mass)[:_BEAM]], self._f > 0, steps=0)
        #: Each node's panel, counted from the end at which the band starts.
        rank = np.arange(len(self._f))[:: -1 if downwards else 1] // PANEL
        held = np.cumsum(np.bincount(rank, power[0]))
        first = np.count_nonzero(held <= max(_FIRST_SHARE * held[-1], _FIRST_STATISTIC))
        for panel in range(first, np.count_nonzero(held <= held[-1] - _NOTHING_LEFT)):
            band, wider = rank <= panel, rank <= panel + 1
            carrier, weights = self._binned(beam)
            fit = _picked(self._fit(beam.unit[:, None], beam.time[:, None], carrier, weights * band, band), np.s_[:], 0)
            kicks = _KICK * rng.standard_normal((len(beam), _KICKS, beam.unit.shape[1]))
            kicks[:, 0] = 0
            trials, times, _ = self._trials(beam.unit, beam.time, fit, _DAMPINGS[:1], kicks)
            tried = self._fit(trials, times, carrier, weights * wider, wider)
            best = np.unravel_index(np.argsort(-tried.statistic.ravel())[: 3 * _BEAM], tried.statistic.shape)
            beam, _, power = self._stage(Candidates.starting(trials[best], (times + tried.loudest)[best]), wider, 1)
            order = np.argsort(-beam.statistic)
            beam = beam[order][self._distinct(beam[order], power[order[0]])][:_BEAM]
        return self.climbed(beam, 0.0)

    def misfit(self, candidate: Candidates) -> float:
        """By how many standard deviations a batch of one fails the χ² test of Allen (2005), with a band for each panel.

        A template that matches a signal takes from each band the share of its overlap that it has of its own power.
        """
        carrier, weights = self._binned(candidate)
        fit = self._fit(candidate.unit[:, None], candidate.time[:, None], carrier, weights, self._f > 0)
        pull, power = (values.reshape(-1, PANEL).sum(axis=1) for values in (fit.pull, fit.power))
        power, used = power * pull.sum().real / (power.sum() + 1e-300), power > 1
        freedom = 2 * max(used.sum() - 1, 1)
        return float((np.sum(np.abs(pull - power)[used] ** 2 / power[used]) - freedom) / np.sqrt(2 * freedom))

    def measured(self, candidates: Candidates) -> Candidates:
        """The same points and volumes, with their statistic on the whole band and their arrival times."""
        return replace(
            self._stage(candidates, self._f > 0, steps=0)[0], unit=candidates.unit, ln_volume=candidates.ln_volume
        )

    def distinct(self, candidates: Candidates) -> np.ndarray:
        """Which candidates are no copy of an earlier one."""
        return self._distinct(candidates, self._stage(candidates[:1], self._f > 0, steps=0)[2][0])

    def _stage(
        self, start: Candidates, band: np.ndarray, steps: int = _STEPS
    ) -> tuple[Candidates, np.ndarray, np.ndarray]:
        """A few steps on one relative binning. Also each candidate's last gain of SNR², and its power at the nodes."""
        carrier, weights = self._binned(start)
        weights, rows = weights * band, np.arange(len(start))
        unit, time = start.unit, start.time
        fit = _picked(self._fit(unit[:, None], time[:, None], carrier, weights, band), rows, 0)
        first, metric = fit.statistic, np.zeros((len(start), unit.shape[1], unit.shape[1]))
        for _ in range(steps if unit.size else 0):
            trials, times, metric = self._trials(unit, time, fit, _DAMPINGS, np.zeros((1, 1, unit.shape[1])))
            tried = self._fit(trials, times, carrier, weights, band)
            choice = tried.statistic.argmax(axis=1)
            gain = tried.statistic[rows, choice] - fit.statistic
            better, best = gain > 0, _picked(tried, rows, choice)
            unit, time = (
                np.where(better[:, None], trials[rows, choice], unit),
                np.where(better, times[rows, choice], time),
            )
            fit = _Fit(
                *(
                    np.where(better, new.T, old.T).T
                    for new, old in zip(vars(best).values(), vars(fit).values(), strict=True)
                )
            )
            if gain.max() < _SETTLED:
                break
        margin = np.minimum(_INSIDE[0], _INSIDE[1] / np.sqrt(np.einsum("nii->ni", metric) + 1e-9))
        unit = np.clip(unit, margin, 1 - margin)
        ln_volume = (
            self._cube.ln_density(self._cube.from_unit(unit))
            - np.sum(np.log1p(np.linalg.eigvalsh(metric).clip(0) / (2 * pi)), axis=1) / 2
        )
        found = Candidates(unit, time + fit.loudest, fit.statistic, time[:, None] + fit.offsets, ln_volume)
        return found, fit.statistic - first, fit.power

    def _binned(self, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's phase at the nodes, and its weights W with shape (n, channels, nodes)."""
        matched, parts = self._matched, []
        for rows in np.array_split(np.arange(len(candidates)), -(-len(candidates) * len(matched.f) // 2**19) or 1):
            if len(rows):
                source = self._cube.from_unit(candidates.unit[rows]) | {"time": candidates.time[rows]}
                parts.append(self._panels.projected(matched.weighted * phasor(self._phase_on_grid(source))[:, None]))
        source = self._cube.from_unit(candidates.unit) | {"time": candidates.time}
        return self._model.phase(source, self._f), np.concatenate(parts)

    def _phase_on_grid(self, source: Source) -> np.ndarray:
        """Ψ at every frequency of the data. On a long grid LAL's is interpolated, which errs by under a milliradian."""
        f = self._matched.f
        if self._model.waveform.traceable or len(f) < _LONG_GRID:
            return self._model.phase(source, f)
        from scipy.interpolate import CubicSpline

        nodes = np.geomspace(f[0], f[-1], _LONG_GRID // 16)
        return CubicSpline(nodes, self._model.phase(source, nodes), axis=-1)(f)

    def _fit(
        self, unit: np.ndarray, time: np.ndarray, carrier: np.ndarray, weights: np.ndarray, band: np.ndarray
    ) -> _Fit:
        """For points of shape (n, trials, dimension), each on the relative binning of its row."""
        matched, source = self._matched, self._cube.from_unit(unit) | {"time": time}
        amplitude, phase = self._model.face_on(source, self._f)
        amplitude = matched.scaled(amplitude, self._f)
        terms = (phasor(phase - carrier[:, None]) * amplitude)[..., None, :] * weights[:, None]
        powers = (np.abs(amplitude) ** 2)[..., None, :] * (self._norms * band)
        inverse = 1 / (np.maximum(powers.sum(axis=-1), 0) + np.float32(1e-20))
        series = np.abs(terms.reshape(-1, len(self._f)) @ self._turns.T).reshape(*inverse.shape, -1) ** 2
        series = matched.membership.T @ (series * inverse[..., None])
        site = series.max(axis=-1).argmax(axis=-1)[..., None]
        anchor = self._offsets[np.take_along_axis(series.argmax(axis=-1), site, -1)]
        reach = (matched.light_times[site[..., 0]] + self._step)[..., None]
        index = np.where(np.abs(self._offsets - anchor[..., None]) <= reach, series, -1).argmax(axis=-1)
        # One Newton step finds each site's best time between the samples.
        terms *= self._turns[index[..., matched.membership.argmax(axis=1)]]
        value, slope, bend = np.moveaxis(terms @ (self._angular[:, None] ** np.arange(3)).astype(np.complex64), -1, 0)
        rise = ((value.conj() * slope).imag * inverse) @ matched.membership
        curvature = (((value.conj() * bend).real - np.abs(slope) ** 2) * inverse) @ matched.membership
        nudge = np.clip(rise / np.maximum(curvature, 1e-20), -0.6 * self._step, 0.6 * self._step)
        terms *= phasor((nudge @ matched.membership.T)[..., None] * self._angular)
        amplitudes = terms.sum(axis=-1).conj() * inverse
        offsets = self._offsets[index] + nudge
        loudest = np.take_along_axis(offsets, site, -1)[..., 0]
        pull = np.sum(amplitudes[..., None] * terms, axis=-2)
        allowed = (time + loudest >= matched.window[0]) & (time + loudest <= matched.window[1])
        statistic = np.where(allowed & np.isfinite(self._cube.ln_density(source)), pull.sum(axis=-1).real, -1.0)
        power = np.sum(np.abs(amplitudes[..., None]) ** 2 * np.abs(powers), axis=-2).astype(float)
        return _Fit(statistic.astype(float), offsets, loudest, pull, power)

    def _trials(
        self, unit: np.ndarray, time: np.ndarray, fit: _Fit, dampings: np.ndarray, kicks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Steps from each point with shape (n, trials, dimension), their times, and each point's Fisher matrix.

        Each trial has one of the ``dampings``, and lands ``kicks`` standard deviations from where that leads.
        """
        slopes = projected_slopes(self._matched.slopes(unit, self._f)[1], fit.power, self._f)
        metric, gradient = fisher_matrix(slopes, fit.power), (slopes @ fit.pull[..., None]).real.swapaxes(1, 2)
        eye, start = np.eye(unit.shape[1]), unit[:, None]
        # Rounding leaves a metric of 1e12 uncertain by more than the least damping.
        damped = metric[:, None] * (1 + 1e-11 * eye) + dampings[:, None, None] * eye

        def moved(points: np.ndarray, force: np.ndarray) -> np.ndarray:
            """A Newton step, in which a coordinate that an edge of the cube stops is then held there."""
            step = np.linalg.solve(damped, force[..., None])[..., 0]
            cut = np.clip(points + step, 0, 1) - points
            held = cut != (points + step) - points
            rest = (force - (damped @ (cut * held)[..., None])[..., 0]) * ~held
            free = damped * ~(held[..., None] | held[..., None, :]) + eye * held[..., None]
            return np.clip(points + np.where(held, cut, np.linalg.solve(free, rest[..., None])[..., 0]), 0, 1)

        own = self._model.phase(self._cube.from_unit(start), self._f)
        trials = moved(start, gradient + (np.linalg.cholesky(damped) @ kicks[..., None])[..., 0])
        intended = -(trials - start) @ slopes.imag
        for _ in range(2):
            # A ridge curves away from a straight step, so the phase is brought back to what the step intended.
            change = self._model.phase(self._cube.from_unit(trials), self._f) - own
            trials = moved(trials, ((change - intended) * fit.power[:, None]) @ slopes.imag.swapaxes(1, 2))
        change = self._model.phase(self._cube.from_unit(trials), self._f) - own
        return trials, time[:, None] - (change @ time_lever(fit.power, self._f)[..., None])[..., 0] / (2 * pi), metric

    def _distinct(self, candidates: Candidates, power: np.ndarray) -> np.ndarray:
        """Which candidates, loudest first, are no copy of a louder one."""
        source = self._cube.from_unit(candidates.unit) | {"time": candidates.time}
        shares = power / (power.sum() + 1e-300)
        phase = self._model.phase(source, self._f)
        phase = phase - phase[:1]
        whitened = (phase - (phase @ shares)[:, None]) * np.sqrt(shares)
        distances = np.sum((whitened[:, None] - whitened) ** 2, axis=-1)
        same = distances < np.maximum(_SAME_SIGNAL / (candidates.statistic + 1e-9), _SAME_PHASE)
        kept = np.ones(len(candidates), bool)
        for row in range(len(candidates)):
            kept[row] = not (same[row, :row] & kept[:row]).any()
        return kept


def _picked(fit: _Fit, rows: Any, columns: Any) -> _Fit:
    return _Fit(*(values[rows, columns] for values in vars(fit).values()))
