"""What a result says of GR, in one word, and the bounds that it sets."""

from collections.abc import Mapping
from math import log
from typing import TYPE_CHECKING

import numpy as np

from dephase.priors import Prior

if TYPE_CHECKING:
    from dephase.results.result import Result

#: The ln B above which the data favour a deviation at all, and that above which one is announced: "positive" and
#: "strong" on the scale of Kass and Raftery (1995).
FAVOURED, ANNOUNCED = 1.0, 3.0
#: The share of a posterior that lies beyond either end of its 99% interval.
_TAIL = 0.005
#: A deviation is unconstrained if more than the first share of its posterior lies in the second, outermost share of
#: its range. That is a Gaussian cut at 2.8σ, or a plateau that holds a twentieth of the posterior.
_AT_THE_EDGE, _OUTERMOST = 0.005, 0.1
#: Nobody knew the best range beforehand. It is taken to be one of this many equally likely scales.
_SCALES = 5
_FEWEST_INNER_SAMPLES = 50


def outer_share(values: np.ndarray, bounds: tuple[float, float], outermost: float) -> float:
    """The share of the values in the outermost part of a range, on either side of GR or of the end nearest to GR."""
    centre = np.clip(0, *bounds)
    low, high = centre + (1 - outermost) * (np.array(bounds) - centre)
    return float(np.mean((values < low) | (values > high)))


def is_unconstrained(values: np.ndarray, bounds: tuple[float, float]) -> bool:
    """Whether the prior, and not the data, ends a deviation's posterior."""
    return outer_share(values, bounds, _OUTERMOST) > _AT_THE_EDGE


def excludes_gr(values: np.ndarray, bounds: tuple[float, float]) -> bool:
    """Whether zero lies inside a deviation's range but outside the central 99% of its posterior."""
    return bounds[0] < 0 < bounds[1] and not _TAIL <= np.mean(values < 0) <= 1 - _TAIL


def range_free_ln_bayes_factor(ln_bayes_factor: float, samples: Mapping[str, np.ndarray], prior: Prior) -> float:
    """A ln B that does not depend on the ranges of these deviations, which must be uniform and centred on zero.

    Shrinking all k ranges by a factor s changes ln B by ln(P(s)/sᵏ), where P(s) is the share of the posterior that
    stays inside. This is the largest ln B over s, less ln 5 for not knowing s.
    """
    reach = np.sort(np.max([np.abs(column) / prior.bounds(name)[1] for name, column in samples.items()], axis=0))
    gains = np.log(np.arange(1, len(reach) + 1) / len(reach)) - len(samples) * np.log(reach + 1e-300)
    return ln_bayes_factor + float(gains[min(_FEWEST_INNER_SAMPLES, len(gains) - 1) :].max()) - log(_SCALES)


def is_suspect(result: Result) -> bool:
    """Whether the data favour a deviation, or put GR outside the 99% interval of one."""
    if not (result.deviations and result.has_signal):
        return False
    samples = result.deviation_samples.items()
    return result.deciding_ln_bayes_factor > FAVOURED or any(excludes_gr(x, result.prior.bounds(n)) for n, x in samples)


def verdict_of(result: Result) -> str:
    """See ``Result.verdict``."""
    if not is_suspect(result):
        says_nothing = result.unconstrained == result.deviations and (
            any(n in result.automatic for n in result.deviations) or result.ln_bayes_factor > -FAVOURED
        )
        return "inconclusive" if says_nothing or not result.has_signal else "gr"
    vetting, strong = result.vetting, result.deciding_ln_bayes_factor > ANNOUNCED
    if vetting is None:
        # Recorded strain holds much that the model lacks, so there a claim needs vetting.
        return "deviation" if strong and not result.recorded else "inconclusive"
    return "explained" if vetting.explanations else "deviation" if strong and not vetting.doubt else "inconclusive"
