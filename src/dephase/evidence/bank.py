"""A random bank of templates over a hypothesis's whole prior, as dense as its loudest signal demands.

A template within the Fisher metric's reach of a signal recovers a known share of its SNR (Messenger, Prix and Papa
2009). Most of a bank's size comes from the lowest frequencies, where a signal has many cycles and little power, so the
bank may start above them.
"""

from dataclasses import dataclass
from math import log, pi

import numpy as np

from dephase.data.signal import take
from dephase.errors import InputError
from dephase.evidence.matched_filter import MatchedFilter, fisher_matrix, projected_slopes
from dephase.likelihood.panels import PANEL, Panels

#: A signal has this many templates within reach on average, so that one bank misses 5% and two miss 0.25%.
_TEMPLATES_IN_REACH = 3.0
#: The density is enough for this share of the cube, by the metric of the pilot templates.
_COVERED_SHARE = 0.9
#: Of the mean square dephasing of the nearest template, over the square of the metric's reach.
_DEPHASING_PER_REACH = 2.5
_BEST_MATCH = 0.97
_FEWEST_TEMPLATES = 1024
#: CPU seconds. A bank this cheap takes the whole band, as a part of it can mislead a hypothesis that fits poorly.
_CHEAP = 0.05
_EVEN_SHARE = 0.25  # of the templates, which ignore where the metric is dense
#: This share of further templates come from a cube so many times larger, and are moved to just inside the prior.
_ON_FACES, _STRETCH, _MARGIN = 0.25, 2.5, 1e-3
_FIRST_CELLS = range(0, 44, 4)  # of the coarse frequencies, at which a bank may start
#: The shares of a signal's SNR² that a template may fail to match at the bottom and at the top of the band. Dephasing
#: there saturates, which the metric of the whole band does not know.
_PARTS = (
    (0, 0),
    (0.01, 0),
    (0.04, 0),
    (0.1, 0),
    (0.2, 0),
    (0.35, 0),
    (0.5, 0),
    (0.7, 0),
    (0, 0.1),
    (0.1, 0.1),
    (0, 0.35),
)
#: The relative error of a template's overlap that a bank's panels allow.
_ROUGH = 0.05
#: Microseconds on one core: for a template, for each of its nodes, and to set up the filter of a group of templates.
_TEMPLATE_COST, _NODE_COST, _GROUP_COST = 4.0, 0.04, 4000.0


class Metric:
    """The Fisher metric of a matched filter's pilot templates, on several parts of each one's band."""

    def __init__(self, matched: MatchedFilter) -> None:
        (power, slopes), f = matched.pilot_slopes, matched.coarse.frequencies
        seen = power.sum(axis=1) > 0
        if not seen.any():
            raise InputError("no signal of the prior reaches the band: check the masses and frequencies")
        self.pilot, power, slopes = matched.pilot[seen], power[seen], slopes[seen]
        after = np.cumsum(power, axis=1)
        low, high = np.transpose(_PARTS)[..., None, None]
        weights = np.maximum(np.minimum(after, 1 - high) - np.maximum(after - power, low), 0)
        #: Of each part, the share of SNR² that it holds and the share below it. Shape (parts, 1).
        self.shares, self.dropped = (1 - low - high)[..., 0], low[..., 0]
        weights /= self.shares[..., None]
        #: Of the mean square dephasing in the unit cube, with shape (parts, templates, dimension).
        self.eigenvalues = np.linalg.eigvalsh(fisher_matrix(projected_slopes(slopes, weights, f), weights)).clip(0)
        #: For each first cell of a bank, each template's share of SNR² from there on.
        self.above = [power[:, first:].sum(axis=1) for first in _FIRST_CELLS if first < max(len(f) - PANEL, 1)]
        radians = np.ptp(np.diff(matched.coarse_phase(matched.cube.from_unit(self.pilot))), axis=0) / 2
        #: Roughly the nodes that all templates together need from each cell on.
        self.nodes = np.cumsum(np.minimum(radians, np.diff(matched.coarse.indices))[::-1])[::-1]


@dataclass(frozen=True, eq=False)
class Bank:
    """How many templates to draw, from which frequency on, and where."""

    size: int
    first_cell: int  # of the coarse frequencies
    #: The density along each axis of the cube is ∝ exp(tilt × coordinate).
    tilt: np.ndarray
    recovered: float  # the share of a signal's SNR that its nearest template finds
    cost: float  # CPU seconds, roughly

    @classmethod
    def recovering(cls, metric: Metric, share: float) -> Bank:
        """The cheapest bank that recovers this share of any signal's SNR."""
        banks, pilot = list[Bank](), metric.pilot
        for first, kept in zip(_FIRST_CELLS, metric.above, strict=False):
            if banks and banks[0].cost < _CHEAP:
                break
            if banks and np.quantile(kept, 1 - _COVERED_SHARE) * _BEST_MATCH**2 < share**2:
                break
            # A template may match only part of the bank's band. The rest then adds noise, but no signal.
            within = np.minimum(metric.shares, kept - (1 - metric.shares - metric.dropped))
            match = share * np.sqrt(kept) / np.maximum(within, 1e-9)
            usable = (match < _BEST_MATCH) | (np.arange(len(match)) == 0)[:, None]
            reach = -2 * np.log(np.minimum(match, _BEST_MATCH)) / _DEPHASING_PER_REACH
            # A uniform number has a variance of 1/12, and two differ by twice that.
            ln_needed = np.where(
                usable, np.log1p(metric.eigenvalues / (6 * reach[..., None])).sum(axis=2) / 2, np.inf
            ).min(axis=0)
            tilt = np.linalg.lstsq(np.column_stack([pilot, np.ones(len(pilot))]), ln_needed)[0][:-1]
            size = _TEMPLATES_IN_REACH * np.exp(np.quantile(ln_needed - _ln_density(pilot, tilt), _COVERED_SHARE))
            size = max(min(size, 1e15), _FEWEST_TEMPLATES if pilot.size else 1)
            cost = size * _TEMPLATE_COST + 2 * np.sqrt(size * (metric.nodes[first] + 100) * _NODE_COST * _GROUP_COST)
            banks.append(cls(int(size), first, tilt, share, float(cost) * 1e-6))
        return min(banks, key=lambda bank: bank.cost)

    def threshold(self, matched: MatchedFilter, kept: int) -> float:
        """The SNR that a template must recover to be among the ``kept`` loudest, in spite of the noise."""
        trials = self.size * max(np.ptp(matched.window) * 2 * matched.bandwidth, 1)
        return float(np.sqrt(2 * log(max(trials / kept, 1)) + 4 * (len(matched.weighted) - 1)) + 1.2)

    def filtered(self, matched: MatchedFilter, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Fresh templates as points of the cube, the volume that each stands for, its statistic, and its time."""
        unit = rng.random((self.size, len(self.tilt)))
        tilted = np.log1p(unit * np.expm1(self.tilt + 1e-9)) / (self.tilt + 1e-9)
        unit = np.where(rng.random((self.size, 1)) < _EVEN_SHARE, unit, tilted)
        volume, extra = np.exp(-_ln_density(unit, self.tilt)) / self.size, unit[: int(_ON_FACES * self.size)]
        # A hypothesis that cannot fit a signal comes nearest to it on a face, an edge or a corner of its prior.
        faces = np.clip(_STRETCH * (rng.random(extra.shape) - 0.5) + 0.5, _MARGIN, 1 - _MARGIN)
        unit, volume = np.vstack([unit, faces]), np.append(volume, np.full(len(faces), 1e-300))
        sources = matched.cube.from_unit(unit)
        statistic, time = np.zeros(len(unit)), np.zeros(len(unit))
        for rows in self._groups(matched, sources):
            sample = take(sources, rows[np.linspace(0, len(rows) - 1, min(len(rows), 128)).astype(int)])
            middle, panels = self._panels(matched, sample)
            statistic[rows], time[rows] = matched.best_times(take(sources, rows), take(sample, middle), panels)
        statistic[~np.isfinite(matched.cube.ln_density(sources))] = 0
        return unit, volume, statistic, time

    def _groups(self, matched: MatchedFilter, sources: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Templates of similar duration, which share a carrier and therefore need few nodes."""
        sample, size = take(sources, np.s_[:128]), len(sources["chirp_mass"])
        nodes = len(self._panels(matched, sample)[1].frequencies)
        count = int(np.sqrt(size * nodes * _NODE_COST / _GROUP_COST))
        if count < 2:
            return [np.arange(size)]
        f = matched.coarse.frequencies[[self.first_cell, self.first_cell + PANEL]]
        parts = (take(sources, np.s_[first : first + 2**14]) for first in range(0, size, 2**14))
        cycles = np.concatenate([np.diff(matched.model.approximation.phase(part, f))[:, 0] for part in parts])
        return np.array_split(np.argsort(cycles), count)

    def _panels(self, matched: MatchedFilter, sample: dict[str, np.ndarray]) -> tuple[int, Panels]:
        """Which of some templates is the most central in phase, and panels on which all follow it."""
        coarse, spectrum = matched.coarse, matched.spectrum * (np.arange(len(matched.spectrum)) >= self.first_cell)
        phases = matched.model.phase(sample, coarse.frequencies)
        middle = central(phases[:, self.first_cell :])
        measure = coarse.dephasing_measure(phases - phases[middle], spectrum, _ROUGH) + coarse.smooth_measure(
            spectrum, 2
        )
        first, last = max(matched.band[0], coarse.indices[self.first_cell]), matched.band[1]
        return middle, Panels.following(matched.f, measure, min(first, last - 1), last)


def central(phases: np.ndarray) -> int:
    """The row of phases, with shape (n, frequencies), that strays least from the furthest of the others."""
    steps = np.diff(phases)
    return int(np.argmin(np.maximum(steps.max(axis=0) - steps, steps - steps.min(axis=0)).sum(axis=1) / (2 * pi)))


def _ln_density(unit: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    tilt = tilt + 1e-9
    tilted = unit @ tilt + np.sum(np.log(tilt / np.expm1(tilt)))
    return np.logaddexp(log(_EVEN_SHARE), log(1 - _EVEN_SHARE) + tilted)
