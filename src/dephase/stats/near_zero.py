"""Weighted samples under a Jacobian that diverges at zero, without letting the smallest sample take all the weight.

Reweighting by a negative power of a size x has a large or infinite variance if the density of x is finite at zero. The
density itself is smooth there, so the lowest samples are used only to fit a line to it, and the Jacobian is integrated
against that.
"""

from dataclasses import dataclass
from math import isclose

import numpy as np

from dephase.stats.summary import effective_size

#: The lowest samples that are smoothed hold at most this share of the weight. It is halved until a line fits them.
_WIDEST_SHARE = 0.7
#: A window with fewer effective samples cannot show whether it does.
_FEWEST_SAMPLES = 12
#: The density may curve by this many standard errors, and the smallest sample lie this many mean gaps above zero.
_CURVATURE_SIGMAS, _FIRST_GAPS = 2.5, 8.0
#: With this many samples within this many standard deviations of zero, an uncut posterior has some beyond it too.
_FEWEST_BESIDE_ZERO, _BESIDE_ZERO = 15, 0.2


@dataclass(frozen=True)
class Window:
    """The range of the smallest samples, within which their density is taken to be a straight line."""

    low: float  # zero if the posterior reaches zero
    high: float
    tilt: float = 0.0  # the density is its mean times 1 - tilt at the low end, and 1 + tilt at the high end

    def spread(self, sizes: np.ndarray, exponent: float, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New sizes and their factors of weight, under the Jacobian size^exponent.

        A size above the window keeps its value and its own Jacobian. One inside it gets the Jacobian's mean over the
        window, moves to the quantile ``levels`` (from 0 to 1) of the Jacobian there, and is weighted by the density at
        that place. If the window reaches zero, the exponent must be above -1.
        """
        if isclose(self.low, self.high):
            return sizes, sizes**exponent
        inside, order = sizes < self.high, exponent + 1
        low, high = self.low**order, self.high**order
        mean = (high - low) / order / (self.high - self.low)
        moved = np.where(inside, (low + levels * (high - low)) ** (1 / order), sizes)
        density = 1 + self.tilt * (2 * (moved - self.low) / (self.high - self.low) - 1)
        return moved, np.where(inside, mean * density, moved**exponent)


def lowest_window(sizes: np.ndarray, weights: np.ndarray) -> Window:
    """The widest window from zero in which positive, increasing ``sizes`` with these ``weights`` have a linear density.

    If there is none, the density falls towards zero, and the window holds only the last few samples, at their mean.
    """
    cumulative, share = np.cumsum(weights) / weights.sum(), _WIDEST_SHARE
    while True:
        count = int(np.clip(np.searchsorted(cumulative, share), 1, sizes.size - 1))
        high, effective = sizes[count], effective_size(weights[:count])
        # The first two Legendre moments. The second has a variance of 1/5 for each sample, and no mean for a line.
        places = 2 * sizes[:count] / high - 1
        mean, curvature = np.average([places, 1.5 * places**2 - 0.5], axis=1, weights=weights[:count])
        is_linear = abs(curvature) < _CURVATURE_SIGMAS / np.sqrt(5 * effective) and abs(3 * mean) <= 1
        if is_linear and sizes[0] / high < _FIRST_GAPS / effective and effective >= _FEWEST_SAMPLES:
            return Window(0.0, float(high), float(3 * mean))
        if effective < 2 * _FEWEST_SAMPLES:
            return Window(float(high * np.clip(mean, 0, 1)), float(high))
        share /= 2


def stops_at_zero(values: np.ndarray) -> bool:
    """Whether samples of one sign are still dense at zero, so that a prior must have cut them there."""
    if values.min() < 0 < values.max():
        return False
    return np.unique(values[abs(values) < _BESIDE_ZERO * values.std()]).size >= _FEWEST_BESIDE_ZERO
