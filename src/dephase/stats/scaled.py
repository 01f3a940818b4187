"""One event's likelihood of a coupling g, from samples of a deviation d = g k whose slope k depends on the source.

With p(d, k) the posterior under a flat prior on d, L(g) ∝ ∫ p(g k, k) dk. That is the density of the samples d/k
weighted by the Jacobian 1/|k|, but those weights diverge for a source that is blind to the coupling. So the samples are
split into strata of similar k, the density of d is fitted in each, and the integral is a sum of bounded terms.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dephase.stats.marginal import MarginalLikelihood
from dephase.stats.summary import effective_size

#: Each stratum holds at least so many effective samples, and there are at most so many strata.
_STRATUM_SAMPLES, _MOST_STRATA = 150, 8
#: Slopes whose logarithms differ by less than this count as one.
_SLOPE_STEP = 0.03
#: A stratum's likelihood is negligible beyond this many times its furthest sample.
_REACH = 3.0


@dataclass(frozen=True, eq=False)
class _Stratum:
    likelihood: MarginalLikelihood  # of d
    slopes: np.ndarray  # (n,), none zero
    shares: np.ndarray  # (n,): each slope's share of the whole posterior, over the likelihood's integral


@dataclass(frozen=True, eq=False)
class ScaledLikelihood:
    """ln L(g), up to a constant. Make it with ``scaled_likelihood``."""

    strata: tuple[_Stratum, ...]

    def __call__(self, couplings: np.ndarray) -> np.ndarray:
        """ln L at couplings of shape (n,)."""
        terms = [
            np.logaddexp.reduce(each.likelihood(np.outer(couplings, each.slopes)) + np.log(each.shares), axis=1)
            for each in self.strata
        ]
        return np.logaddexp.reduce(terms, axis=0)

    @property
    def scales(self) -> tuple[float, float]:
        """The smallest |g| on which L changes, and the |g| beyond which it is negligible."""
        finest = min(each.likelihood.width / np.abs(each.slopes).max() for each in self.strata)
        furthest = max(np.abs(each.likelihood.sampled).max() / np.abs(each.slopes).min() for each in self.strata)
        return float(finest), float(_REACH * furthest)

    def with_slopes_above(self, floor: float) -> ScaledLikelihood:
        """The likelihood if no source were blinder than |k| = ``floor``, which shows what the blindest ones decide."""
        raised = (replace(s, slopes=np.sign(s.slopes) * np.maximum(np.abs(s.slopes), floor)) for s in self.strata)
        return ScaledLikelihood(tuple(raised))


def scaled_likelihood(
    slopes: np.ndarray,
    weights: np.ndarray,
    fit: Callable[[np.ndarray], MarginalLikelihood],
    effective_samples: float | None = None,
) -> ScaledLikelihood:
    """Build L(g) from each sample's slope k and its weight under a flat prior on d, both of shape (n,).

    ``fit`` takes the indices of some samples and returns their likelihood of d. Samples without weight are skipped,
    and no other may have a slope of zero.
    """
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(slopes[rows], kind="stable")]
    # The real part tells the sizes apart, and the imaginary part the signs.
    keys = np.round(np.log(np.abs(slopes[rows])) / _SLOPE_STEP) + 1j * np.sign(slopes[rows])
    size = effective_size(weights[rows], effective_samples)
    count = 1 if np.unique(keys).size == 1 else int(np.clip(size // _STRATUM_SAMPLES, 1, _MOST_STRATA))
    strata = []
    for members, own in zip(np.array_split(rows, count), np.array_split(keys, count), strict=True):
        likelihood, group = fit(members), np.unique(own, return_inverse=True)[1]
        shares = np.bincount(group, weights[members])
        means = np.bincount(group, weights[members] * slopes[members]) / shares
        strata.append(_Stratum(likelihood, means, shares / weights.sum() / likelihood.integral))
    return ScaledLikelihood(tuple(strata))
