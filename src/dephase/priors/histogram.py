"""The distribution of a product of two parameters, closely enough to draw from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.priors.distributions import DeltaFunction, Distribution

_LEVELS = 255  # quantiles of each factor
_BINS = 128


@dataclass(frozen=True, repr=False)
class Histogram(Distribution):
    """A density that is constant between increasing ``knots``, with the cumulative probability ``levels`` at each."""

    knots: tuple[float, ...]
    levels: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "minimum", self.knots[0])
        object.__setattr__(self, "maximum", self.knots[-1])

    @classmethod
    def of_product(cls, first: Distribution, second: Callable[[np.ndarray], np.ndarray]) -> Distribution:
        """Of x y, for x from ``first`` and y the function ``second`` of a uniform number. It spans every value."""
        unit = np.concatenate([[0], (np.arange(_LEVELS) + 0.5) / _LEVELS, [1]])
        products = np.outer(first.quantile(unit), second(unit))
        low, high = products.min(), products.max()
        if high - low <= 1e-9 * np.abs(first.quantile(unit)).max():
            return DeltaFunction(float(products.mean()))
        # The bins crowd towards the ends, where the density falls, and are evenly filled elsewhere.
        levels = (1 - np.cos(np.linspace(0, np.pi, _BINS + 1))) / 2
        quantiles = np.concatenate([[low], np.quantile(products[1:-1, 1:-1], levels[1:-1]), [high]])
        knots, rows = np.unique(quantiles, return_index=True)
        return cls(tuple(knots.tolist()), (*levels[rows[:-1]].tolist(), 1.0))

    def __repr__(self) -> str:
        return f"Histogram({self.minimum:g}, {self.maximum:g})"

    def _ln_density(self, x: Any) -> Any:
        bins = np.clip(np.searchsorted(self.knots, x) - 1, 0, len(self.knots) - 2)
        return np.log(np.diff(self.levels) / np.diff(self.knots))[bins]

    def _cdf(self, x: Any) -> Any:
        return np.interp(x, self.knots, self.levels)

    def _quantile(self, u: Any) -> Any:
        return np.interp(u, self.levels, self.knots)
