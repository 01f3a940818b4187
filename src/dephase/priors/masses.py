"""The prior on the two masses as a density in chirp mass and q = m₂/m₁ ≤ 1, whichever pair the user chose.

Every limit on a mass scale s is a curve Mc = s/k(q), with k = ``per_chirp_mass``. Between the values of q at which
two such curves cross the density is smooth, so a Gauss rule on each of those panels integrates it to rounding.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations
from typing import Any

import numpy as np

from dephase.errors import InputError
from dephase.parameters import MASS_RATIOS, MASS_SCALES, chirp_mass_and_ratio, per_chirp_mass, ratio_from
from dephase.priors.distributions import DeltaFunction, Distribution

Range = tuple[float, float]

_ROUNDING = 1e-12  # relative slack, so that a point computed to lie on an edge is inside
_SMALLEST_RATIO = 1e-6
_legendre = cache(np.polynomial.legendre.leggauss)
_RATIO_AND_SLOPE = {
    "mass_ratio": lambda q: (q, 1.0),
    "inverse_mass_ratio": lambda q: (1 / q, q**-2),
    "symmetric_mass_ratio": lambda q: (q / (1 + q) ** 2, (1 - q) / (1 + q) ** 3),
}

#: What each ratio becomes when the two bodies change places.
_INVERSE = {"mass_ratio": "inverse_mass_ratio", "inverse_mass_ratio": "mass_ratio"}


def _is_free(distribution: Distribution) -> bool:
    return not isinstance(distribution, DeltaFunction)


@dataclass(frozen=True)
class _Branch:
    """Independent distributions of two mass parameters, cut to ranges of the mass scales and of q."""

    pair: Mapping[str, Distribution]
    limits: Mapping[str, Range]
    ratio_range: Range

    @classmethod
    def of(cls, pair: Mapping[str, Distribution], constraints: Mapping[str, Range]) -> _Branch:
        ranges = _ranges(pair) | dict(constraints)
        lows, highs = zip(*(_ratio_range(name, *limit) for name, limit in ranges.items()), strict=True)
        return cls(pair, {name: r for name, r in ranges.items() if name in MASS_SCALES}, (max(lows), min(highs)))

    def allows_ratio(self, q: Any) -> Any:
        return (q >= self.ratio_range[0] * (1 - _ROUNDING)) & (q <= self.ratio_range[1] * (1 + _ROUNDING))

    def chirp_bounds(self, q: Any) -> tuple[Any, Any]:
        factors = [(limit, per_chirp_mass(name, q)) for name, limit in self.limits.items()]
        low = reduce(np.maximum, (limit[0] / k for limit, k in factors))
        return low, reduce(np.minimum, (limit[1] / k for limit, k in factors))

    def holds(self, q: Any) -> Any:
        low, high = self.chirp_bounds(q)
        return (low <= high * (1 + _ROUNDING)) & self.allows_ratio(q)

    def ln_density(self, chirp_mass: Any, q: Any) -> Any:
        """The pair's density times the Jacobian from its free members to (Mc, q)."""
        total, jacobian = 0.0, 1.0
        for name, distribution in self.pair.items():
            if _is_free(distribution):
                if name in MASS_RATIOS:
                    value, slope = _RATIO_AND_SLOPE[name](q)
                else:
                    slope = per_chirp_mass(name, q)
                    value = chirp_mass * slope
                total = total + distribution.ln_density(np.clip(value, distribution.minimum, distribution.maximum))
                jacobian = jacobian * slope
        if {"mass_1", "mass_2"} == self.pair.keys():
            per_chirp = per_chirp_mass("mass_1", q)
            jacobian = chirp_mass * per_chirp
            if _is_free(self.pair["mass_1"]):
                jacobian = jacobian * (per_chirp if _is_free(self.pair["mass_2"]) else 1 / q)
        low, high = self.chirp_bounds(q)
        inside = (chirp_mass >= low * (1 - _ROUNDING)) & (chirp_mass <= high * (1 + _ROUNDING))
        return np.where(inside & self.allows_ratio(q), total + np.log(jacobian), -np.inf)

    def crossings(self) -> np.ndarray:
        """The ends of the range of q, and every q at which two limits on the mass scales meet.

        Bisection finds those, since the ratio of any two mass scales is monotonic in q.
        """
        found = [np.array(self.ratio_range)]
        for first, second in combinations(self.limits, 2):
            with np.errstate(divide="ignore", invalid="ignore"):
                targets = np.divide.outer(self.limits[first], self.limits[second]).ravel()
            low, high = np.full(4, _SMALLEST_RATIO), np.ones(4)
            side = per_chirp_mass(first, low) / per_chirp_mass(second, low) < targets
            for _ in range(56):
                middle = np.sqrt(low * high)
                same = (per_chirp_mass(first, middle) / per_chirp_mass(second, middle) < targets) == side
                low, high = np.where(same, middle, low), np.where(same, high, middle)
            found.append(high)
        return np.concatenate(found)


def _gauss_rule(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights in x, shape (..., 64), of Gauss-Legendre rules in ln x between edges[0] and edges[1]."""
    points, weights = _legendre(64)
    half_widths = np.log(edges[1] / edges[0])[..., None] / 2
    nodes = edges[0][..., None] * np.exp(half_widths * (1 + points))
    return nodes, nodes * half_widths * weights


class MassPrior:
    """The support and density of the masses. mass_1 and mass_2 are sorted: p₁(a) p₂(b) + p₁(b) p₂(a) for a ≥ b.

    As in bilby, a constraint on mass_ratio applies to mass_2/mass_1 as drawn. The usual one, which ends at 1, therefore
    discards the draws that would have been swapped, and leaves p₁(a) p₂(b).

    ``ratios`` and ``weights`` are a quadrature of the marginal density of q; the weights add up to the share of the
    unconstrained prior that the constraints keep.
    """

    def __init__(self, given: Mapping[str, Distribution], constraints: Mapping[str, Range]) -> None:
        self._given, self._constraints = given, constraints
        pairs = _pairs(given)
        swapped = {_INVERSE.get(name, name): limit for name, limit in constraints.items()}
        branches = [_Branch.of(pair, cuts) for pair, cuts in zip(pairs, (constraints, swapped), strict=False)]
        self._branches = [b for b in branches if b.ratio_range[0] <= b.ratio_range[1] * (1 + _ROUNDING)]
        if not self._branches:
            raise self._empty()
        lows, highs = zip(*(branch.ratio_range for branch in self._branches), strict=True)
        self.ratio_bounds: Range = (min(lows), max(highs))
        self.ratio_is_free = all(_is_free(d) for name, d in pairs[0].items() if name in MASS_RATIOS)
        self.scale_is_free = all(_is_free(d) for name, d in pairs[0].items() if name in MASS_SCALES)
        self.ratios, ratio_weights = self._ratio_rule()
        marginals = [ratio_weights * self._marginal(branch, self.ratios) for branch in self._branches]
        self._branches = [b for b, marginal in zip(self._branches, marginals, strict=True) if marginal.sum() > 1e-13]
        self.weights = np.sum(marginals, axis=0)
        if not self._branches:
            raise self._empty()
        if len(self._branches) > 1 and not self.scale_is_free:
            raise InputError("with one mass fixed, the other's range must lie wholly above or wholly below it")

    def keeps(self, drawn: Mapping[str, Any]) -> Any:
        """Whether draws from the given distributions, before any sorting, meet the constraints on the mass ratio."""
        if self._given.keys() != {"mass_1", "mass_2"} or not any(map(_is_free, self._given.values())):
            return True
        q = drawn["mass_2"] / drawn["mass_1"]
        kept = True
        for name, ratio in (("mass_ratio", q), ("inverse_mass_ratio", 1 / q)):
            low, high = self._constraints.get(name, (0, np.inf))
            kept = kept & (ratio >= low) & (ratio <= high)
        return kept

    def component_range(self, name: str) -> Range:
        """The limits that distributions of both components put on "mass_1" or "mass_2", once those are sorted."""
        lows, highs = zip(*(branch.limits[name] for branch in self._branches), strict=True)
        if len(self._branches) == 1:
            return lows[0], highs[0]
        pick = max if name == "mass_1" else min
        return pick(lows), pick(highs)

    def chirp_bounds(self, q: Any) -> tuple[Any, Any]:
        """The lowest and highest chirp mass at each q within ``ratio_bounds``. They are equal if a mass is fixed."""
        low, high = self._branches[0].chirp_bounds(q)
        if len(self._branches) == 2 and self._branches[0].limits != self._branches[1].limits:
            other_low, other_high = self._branches[1].chirp_bounds(q)
            allowed = [branch.allows_ratio(np.clip(q, *self.ratio_bounds)) for branch in self._branches]
            high, other_high = high * allowed[0], other_high * allowed[1]
            only_other, both = (low > high) & (other_high / other_low > high / low), other_low <= other_high
            low = np.where(only_other, other_low, np.where(both, np.minimum(low, other_low), low))
            high = np.where(only_other, other_high, np.where(both, np.maximum(high, other_high), high))
        return low, (np.maximum(low, high) if self.scale_is_free else low)

    def ln_unnormalised_density(self, chirp_mass: Any, q: Any) -> Any:
        """ln p(Mc, q) before division by the share that the constraints keep."""
        low, high = self.ratio_bounds
        with np.errstate(divide="ignore", invalid="ignore"):
            if len(self._branches) == 2 and self._branches[0] == self._branches[1]:
                density = self._branches[0].ln_density(chirp_mass, q) + np.log(2)
            else:
                density = reduce(np.logaddexp, (branch.ln_density(chirp_mass, q) for branch in self._branches))
        return np.where((q >= low * (1 - _ROUNDING)) & (q <= high * (1 + _ROUNDING)), density, -np.inf)

    def _ratio_rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights in q. Tightens ``ratio_bounds`` to the panels that have support."""
        low, high = self.ratio_bounds
        if not self.ratio_is_free:
            return np.array([low]), np.ones(1)
        crossings = np.concatenate([branch.crossings() for branch in self._branches])
        edges = np.unique([low, high, *crossings[(crossings > low * (1 + 1e-9)) & (crossings < high * (1 - 1e-9))]])
        panels = np.array([edges[:-1], edges[1:]])
        panels = panels[:, np.any([branch.holds(panels.mean(axis=0)) for branch in self._branches], axis=0)]
        if not panels.size:
            raise self._empty()
        self.ratio_bounds = (float(panels.min()), float(panels.max()))
        if self.ratio_bounds[0] <= _SMALLEST_RATIO:
            raise InputError(f"the prior reaches mass ratios below {_SMALLEST_RATIO:g}; raise its minimum")
        nodes, weights = _gauss_rule(panels)
        return nodes.ravel(), weights.ravel()

    def _marginal(self, branch: _Branch, q: np.ndarray) -> np.ndarray:
        low, high = branch.chirp_bounds(q)
        nodes, weights = low[:, None], np.ones(1)
        if self.scale_is_free:
            nodes, weights = _gauss_rule(np.array([low, np.maximum(low, high)]))
        with np.errstate(divide="ignore"):
            return np.sum(weights * np.exp(branch.ln_density(nodes, q[:, None])), axis=1)

    def _empty(self) -> InputError:
        given = [f"{name} = {distribution}" for name, distribution in self._given.items()]
        limits = [f"{name} from {low:g} to {high:g}" for name, (low, high) in self._constraints.items()]
        return InputError(f"the prior is empty: no binary with {' and '.join(given)} has {' and '.join(limits)}")


def _ranges(pair: Mapping[str, Distribution]) -> dict[str, Range]:
    return {name: (distribution.minimum, distribution.maximum) for name, distribution in pair.items()}


def _ratio_range(name: str, low: float, high: float) -> Range:
    """The range of q that a range of any mass parameter allows."""
    if name not in MASS_RATIOS:
        return _SMALLEST_RATIO, 1.0
    limits = np.clip([low, high], 1e-300, 0.25 if name == "symmetric_mass_ratio" else np.inf)
    low, high = sorted(ratio_from(name, limits).tolist())
    return low, high


def _pairs(given: Mapping[str, Distribution]) -> list[Mapping[str, Distribution]]:
    """The user's two distributions, in both orders if they are those of the component masses."""
    if len(given) > 2:
        raise InputError(f"the prior has {', '.join(given)}, but two fix the masses: make the others Constraint(...)")
    try:
        chirp_mass, q = chirp_mass_and_ratio({name: float(d.quantile(0.5)) for name, d in given.items()})
    except InputError as error:
        raise InputError(f"the prior needs both masses: {error}") from None
    if not any(_is_free(distribution) for distribution in given.values()):
        return [{"chirp_mass": DeltaFunction(float(chirp_mass)), "mass_ratio": DeltaFunction(float(q))}]
    if given.keys() == {"mass_1", "mass_2"}:
        return [given, {"mass_1": given["mass_2"], "mass_2": given["mass_1"]}]
    return [given]
