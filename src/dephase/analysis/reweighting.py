"""Credible limits on a coupling, under a prior that is flat in it, from the weighted samples of a deviation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dephase.priors import Prior
from dephase.stats.near_zero import lowest_window
from dephase.stats.summary import effective_size, finite_column, normalised_weights, quantiles

#: With fewer effective samples, a 90% quantile is too uncertain to quote.
_FEWEST_SAMPLES = 30
#: Fewer nearly blind samples than this must not gain more than this factor in weight, and so hold this share of it.
_FEWEST_BLIND, _BLIND_GAIN, _BLIND_TAIL = 50, 3.0, 0.05
#: Samples are repeated up to this number, each copy at another place in the smoothed windows.
_SMOOTHED_POINTS = 2**12
#: These steps fill the unit square evenly (the plastic number's sequence).
_LATTICE = np.array([[0.7548776662466927], [0.5698402909980532]])
#: So many bootstrap replicates give an error that is itself good to 12%.
_REPLICATES = 32
#: An interval whose ends are uncertain by more than this share of its length is not determined by the samples.
_LARGEST_ERROR = 0.25


class Interval(NamedTuple):
    """The ends of a credible interval, and the error of each if that is known."""

    ends: tuple[float, float]
    errors: tuple[float, float] | None


def weighted_column(samples: Mapping[str, Any], name: str, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """One parameter's values, with ``weights``, or else the column "weight", or else equal weights, summing to 1."""
    values = finite_column(name, samples[name])
    return values, normalised_weights(samples.get("weight") if weights is None else weights, values.size)


def without_prior(values: np.ndarray, name: str, weights: np.ndarray, prior: Prior | None) -> np.ndarray:
    """Weights under a flat prior on the deviation. Without a ``prior``, the sampled one is taken to be flat."""
    if prior is None or name not in prior.distributions:
        return weights
    density = np.exp(prior.distributions[name].ln_density(values))
    return np.divide(weights, density, out=np.zeros_like(weights), where=density > 0)


def too_few(weights: np.ndarray) -> bool:
    """Whether these weights leave a 90% quantile too uncertain to quote."""
    return not weights.any() or effective_size(weights) < _FEWEST_SAMPLES


@dataclass(frozen=True, eq=False)
class Coupling:
    """Samples of a deviation d = g k, where g is a theory's coupling and the slope k depends on the source.

    The reported quantity is x = g^power. A prior that is flat in x, and independent of the source, multiplies each
    weight by |d|^(power - 1) |k|^-power. That diverges at GR, and for a source that is blind to the coupling.
    """

    deviations: np.ndarray  # (n,), without repeats, and ordered by size
    slopes: np.ndarray  # (n,), none zero
    weights: np.ndarray  # (n,), under a flat prior on d; all positive
    power: float

    @classmethod
    def of(cls, deviations: np.ndarray, slopes: np.ndarray, weights: np.ndarray, power: float) -> Coupling:
        """Repeated samples, as resampling leaves them, become one heavier sample, since they vary together."""
        keys = abs(deviations) + 1j * slopes * np.sign(deviations)  # complex numbers sort by their real part first
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        return cls(deviations[first], slopes[first], np.bincount(group, weights), power)

    def as_sampled(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of x, with ``weights`` as they are."""
        couplings = self.deviations / self.slopes
        return np.sign(couplings) * abs(couplings) ** self.power, weights

    @property
    def rests_on_few_samples(self) -> bool:
        """Whether the reweighting hands a whole tail to a few nearly blind samples, whose number is mere chance."""
        roots = np.sqrt(abs(self.slopes))
        order = np.argsort(roots)
        inside = roots < lowest_window(roots[order], self.weights[order]).high
        if not inside.any() or effective_size(self.weights[inside]) >= _FEWEST_BLIND:
            return False
        before, after = (np.average(inside, weights=self.weights * k) for k in (1, roots ** (-2 * self.power)))
        return bool(after > max(_BLIND_TAIL, _BLIND_GAIN * before))

    def flat_in_quantity(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values of x and their weights under a prior flat in x, smoothed near both divergences.

        A slope is the square of a difference of charges, so it is √|k| that has a smooth density at zero. The weights
        are infinite if the posterior of x cannot be normalised, as its tail of nearly blind sources is too heavy.
        """
        sizes, roots = abs(self.deviations), np.sqrt(abs(self.slopes))
        order = np.argsort(roots)
        blind = lowest_window(roots[order], weights[order])
        rows = np.repeat(np.arange(sizes.size), -(-_SMOOTHED_POINTS // sizes.size))
        if blind.low == 0 and 2 * self.power >= 1:
            return np.full(rows.size, np.inf), np.full(rows.size, np.inf)
        levels = (0.5 + _LATTICE * np.arange(rows.size)) % 1
        roots, factors = blind.spread(roots[rows], -2 * self.power, levels[0])
        if self.power == 1:
            sizes, jacobians = sizes[rows], np.ones(rows.size)
        else:
            sizes, jacobians = lowest_window(sizes, weights).spread(sizes[rows], self.power - 1, levels[1])
        signs = np.sign(self.deviations / self.slopes)[rows]
        return signs * (sizes / roots**2) ** self.power, weights[rows] * factors * jacobians


def credible_interval(
    reweight: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], weights: np.ndarray, level: float, from_zero: bool
) -> Interval | None:
    """The interval that holds a share ``level`` of the values and weights that ``reweight(weights)`` gives.

    It has equal tails or, if ``from_zero``, runs from zero on the side of the values. Its errors are half the central
    68% range of a Bayesian bootstrap. It is None if the posterior cannot be normalised or an error is too large.
    """

    def ends(shares: np.ndarray) -> np.ndarray:
        values, factors = reweight(shares)
        if not np.isfinite(factors).all():
            return np.array([-np.inf, np.inf])
        if from_zero:
            return np.sort([0.0, np.sign(values @ factors) * quantiles(abs(values), level, factors)])
        return quantiles(values, [(1 - level) / 2, (1 + level) / 2], factors)

    generator = np.random.default_rng(0)
    replicates = [ends(weights * generator.exponential(size=weights.size)) for _ in range(_REPLICATES)]
    found, spread = ends(weights), np.quantile(replicates, [0.16, 0.84], axis=0, method="nearest")
    if not np.isfinite([found, *spread]).all():
        return None
    errors = (spread[1] - spread[0]) / 2
    if errors.max() > _LARGEST_ERROR * np.ptp(found):
        return None
    return Interval((float(found[0]), float(found[1])), (float(errors[0]), float(errors[1])))
