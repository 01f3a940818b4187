"""Draws of the sky position and time from each site's series of SNR² (Olsen et al., arXiv:2201.02252).

The arrival time at the loudest site is drawn first, and then that at the second within the light's travel time, which
fixes a ring on the sky. A third site's time picks two mirror images on that ring. Every time in the windows can be
drawn, so no mode of the sky can be lost.
"""

from collections.abc import Sequence
from math import pi
from typing import NamedTuple

import numpy as np

from dephase.arrays import Array
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.likelihood.series import Window

#: Times follow exp(β SNR²/2). The marginal likelihood is flatter than β = 1, and most so for a faint signal.
_BETA = 0.75
_EVEN_SHARE = 0.04  # of each site's draws, spread over its whole window
_EVEN_AZIMUTHS = 0.15  # of the draws on a ring, which ignore the third site
#: A prior that keeps less of the sky than this is drawn from directly.
_SMALL_SKY = 0.02
#: Seconds. A narrower prior of the time acts as a site at the centre of the Earth.
_NARROW_TIME = 0.01
Real = np.float32


class Arrivals(NamedTuple):
    """Draws with shape (n, K)."""

    direction: np.ndarray  # (3, n, K): towards the source, in Earth-fixed axes
    time: np.ndarray  # of arrival at the centre of the Earth, in series time
    volume: Array  # the solid angle times the seconds that each stands for, or 1 for what is fixed


class _Histograms:
    """For each of n templates, a density of time that is constant around each sample of a window."""

    def __init__(self, weights: np.ndarray, window: Window) -> None:
        weights = weights / weights.sum(axis=1, keepdims=True) + _EVEN_SHARE / window.size
        weights[:, [0, -1]] /= 2
        cumulative = np.zeros((len(weights), window.size + 1))
        np.cumsum(weights, axis=1, out=cumulative[:, 1:])
        rows = np.arange(len(weights))[:, None]
        # Row i runs from i to i + 1, so that one search serves all rows.
        self._cumulative = (cumulative * (0.999999 / cumulative[:, -1:]) + rows).ravel()
        self._masses, self._first, self._window = np.diff(self._cumulative, append=0), rows * (window.size + 1), window
        self._edges = np.clip(np.arange(window.size + 1) - 0.5, 0, window.size - 1) * window.step + window.start
        self._widths = np.append(np.diff(self._edges), 1.0)

    def cdf(self, time: np.ndarray | float) -> np.ndarray:
        """The row's index plus the probability of an earlier time."""
        time = np.clip(time, self._window.start, self._window.end)
        cell = self._cell(time)
        index = self._first + cell
        return self._cumulative[index] + self._masses[index] * (time - self._edges[cell]) / self._widths[cell]

    def density(self, time: np.ndarray) -> np.ndarray:
        """Per second, and zero outside the window."""
        cell = self._cell(np.clip(time, self._window.start, self._window.end))
        return (
            self._masses[self._first + cell]
            / self._widths[cell]
            * (time >= self._window.start)
            * (time <= self._window.end)
        )

    def drawn(self, unit: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Times between two values of ``cdf``, and the seconds that each stands for."""
        level = low + unit * (high - low)
        index = np.clip(
            np.searchsorted(self._cumulative, level, "right") - 1, self._first, self._first + self._window.size - 1
        )
        cell = index - self._first
        slope = self._widths[cell] / self._masses[index]
        return self._edges[cell] + (level - self._cumulative[index]) * slope, slope * (high - low)

    def _cell(self, time: np.ndarray) -> np.ndarray:
        return ((time - self._window.start) / self._window.step + 0.5).astype(np.intp)


def by_timing(prior: ExtrinsicPrior, sites: int) -> bool:
    """Whether arrival times place the source on the sky. Otherwise the sky's prior does."""
    if "longitude" in prior.fixed or "latitude" in prior.fixed or sites + _times_the_merger(prior) < 2:
        return False
    share = min(np.ptp(prior.bounds("longitude")) / (2 * pi), 1) * np.ptp(np.sin(prior.bounds("latitude"))) / 2
    return bool(share > _SMALL_SKY)


def arrivals(
    powers: Sequence[np.ndarray],
    windows: Sequence[Window],
    positions: np.ndarray,
    shift: np.ndarray,
    unit: np.ndarray,
    prior: ExtrinsicPrior,
    direction: np.ndarray | None,
) -> Arrivals:
    """Draws from uniform numbers of shape (3, n, K), for sites that are listed from the loudest down.

    ``powers`` holds each site's SNR² with shape (n, window's size), and ``positions`` its place in light-seconds.
    If a ``direction`` is given, only the time is drawn.
    """
    weights = [np.exp(_BETA / 2 * (power - power.max(axis=1, keepdims=True))) for power in powers]
    if _times_the_merger(prior):
        first = prior.quantile("time", unit[0].astype(float))
        volume = np.exp(-prior.ln_density("time", first)) if "time" in prior.free else 1.0
        origin, first, others = np.zeros(3), first + shift[:, None], list(range(len(powers)))
    else:
        origin, others, joint = positions[0], list(range(1, len(powers))), weights[0].astype(float)
        for site in others:
            joint *= _within_reach(weights[site], windows[site], windows[0], np.linalg.norm(positions[site] - origin))
        histograms = _Histograms(joint, windows[0])
        first, volume = histograms.drawn(unit[0], histograms.cdf(windows[0].start), histograms.cdf(windows[0].end))
    if direction is None:
        histograms, baseline = _Histograms(weights[others[0]], windows[others[0]]), positions[others[0]] - origin
        length = np.linalg.norm(baseline)
        second, seconds = histograms.drawn(unit[1], histograms.cdf(first - length), histograms.cdf(first + length))
        cosine = np.clip((first - second) / length, -1, 1).astype(Real)
        sine, third = np.sqrt(1 - cosine * cosine), positions[others[1]] - origin if others[1:] else [0.3, 0.5, 0.8]
        axes, (_, (along, across, _)) = _axes(baseline, np.asarray(third))
        if others[1:]:
            centre = first - cosine * along
            azimuth, radians = _on_ring(
                _Histograms(weights[others[1]], windows[others[1]]), centre, sine * across, unit[2]
            )
        else:
            azimuth, radians = 2 * pi * unit[2], np.asarray(2 * pi, Real)
        local = np.array([cosine, sine * np.cos(azimuth), sine * np.sin(azimuth)])
        direction, volume = np.tensordot(axes.astype(Real), local, 1), volume * seconds * radians / length
    return Arrivals(direction, first + np.tensordot(origin.astype(Real), direction, 1), volume)


def _times_the_merger(prior: ExtrinsicPrior) -> bool:
    return bool(np.ptp(prior.bounds("time")) < _NARROW_TIME)


def _within_reach(weights: np.ndarray, window: Window, own: Window, light_time: Array) -> np.ndarray:
    """At each time of the window ``own``, the sum of another site's weights within the light's travel time."""
    cumulative = np.zeros((len(weights), window.size + 1))
    np.cumsum(weights, axis=1, out=cumulative[:, 1:])
    times = own.start + own.step * np.arange(own.size) - window.start
    low, high = (
        np.clip((times + sign * light_time) / window.step + 1 + sign, 0, window.size).astype(int) for sign in (-1, 1)
    )
    return cumulative[:, high] - cumulative[:, low] + 1e-12 * cumulative[:, -1:]


def _axes(baseline: np.ndarray, third: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes as columns, the first along the baseline and the second towards the third site; and both in those axes."""
    pole = baseline / np.linalg.norm(baseline)
    towards = third - (third @ pole) * pole
    towards /= np.linalg.norm(towards)
    axes = np.array([pole, towards, np.cross(pole, towards)]).T
    return axes, np.array([baseline, third]) @ axes


def _on_ring(
    histograms: _Histograms, centre: np.ndarray, radius: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Azimuths on a ring whose third arrival time is centre - radius cos(azimuth), and the radians each stands for."""
    side, unit = np.where(unit < 0.5, Real(-1), Real(1)), np.abs(2 * unit - 1)
    low, high = histograms.cdf(centre - radius), histograms.cdf(centre + radius)
    timed = histograms.drawn(np.minimum(unit / (1 - _EVEN_AZIMUTHS), 1), low, high)[0]
    azimuth = np.arccos(np.clip((centre - timed) / (radius + 1e-12), -1, 1).astype(Real))
    azimuth = np.where(unit < 1 - _EVEN_AZIMUTHS, azimuth, (1 - unit) * Real(pi / _EVEN_AZIMUTHS))
    density = histograms.density(centre - radius * np.cos(azimuth)) * radius * np.sin(azimuth) / (high - low + 1e-30)
    return side * azimuth, 2 / ((1 - _EVEN_AZIMUTHS) * np.maximum(density, 0) + _EVEN_AZIMUTHS / pi)
