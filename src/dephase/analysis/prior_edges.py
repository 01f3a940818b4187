"""Whether a limit on a deviation comes from the data, or only repeats an edge of the prior."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.parameters import BARYCENTRE, DEVIATIONS, GEOCENTRE, MASS_SCALES
from dephase.priors import Distribution, Prior
from dephase.stats.summary import quantiles

#: The tails that are examined. The thin one shows a low plateau, and the thick one is steady with few samples.
_TAILS = (0.05, 0.25)
#: A tail is cut if the last third of the way to the edge holds this share of it. A flat tail has a third there, and a
#: Gaussian has this much when an edge at 2.5σ moves its 95% quantile by 3%.
_CUT_SHARE = 0.15
#: An edge this close to zero, as a share of the posterior's reach, stands for GR itself.
_AT_GR = 0.01
#: A prior without a sharp edge, such as a Gaussian, ends the posterior where its density has fallen by this factor.
_SOFT_FALL = 10.0
#: Parameters that trade against a deviation, and whose ranges are an analyst's choice and no physical limit.
_PARTNERS = (*MASS_SCALES, GEOCENTRE.time, BARYCENTRE.time, *DEVIATIONS)
#: A partner's edge sets the limit if a strip beside it, a tenth as wide as the 90% interval, holds a quarter of the
#: deviation's outer tenth, and three times its share of the whole posterior.
_STRIP, _OUTER, _CROWDED, _ENRICHED = 0.1, 0.1, 0.25, 3.0


def limiting_edge(samples: Mapping[str, Any], name: str, weights: np.ndarray, prior: Prior | None) -> str | None:
    """The parameter whose prior sets a limit on the deviation ``name``, or None if the data set its limits.

    ``weights`` are those of the ``samples`` under a flat prior on the deviation, and zero for samples of a sign that
    is of no interest. An edge at GR does not count, since a theory may allow only one sign.
    """
    if prior is None or name not in prior.distributions:
        return None
    values = np.asarray(samples[name], dtype=float)
    for side, end in zip((-1, 1), prior.bounds(name), strict=True):
        if _is_at_gr(end, values, weights) or not weights[values * end > 0].any():
            continue
        if _is_cut(values, weights, prior.distributions[name], side):
            return name
        outer = weights * (side * values >= quantiles(side * values, 1 - _OUTER, weights))
        for partner, ends in prior.edges.items():
            if partner != name and partner in _PARTNERS and _crowds(samples.get(partner, 0.0), ends, outer, weights):
                return partner
    return None


def starts_at_gr(values: np.ndarray, name: str, weights: np.ndarray, prior: Prior | None) -> bool:
    """Whether the prior allows one sign only and the posterior reaches GR, so that an interval must start at zero."""
    if prior is None or name not in prior.distributions:
        return False
    return any(
        _is_at_gr(end, values, weights) and _is_cut(values, weights, prior.distributions[name], side)
        for side, end in zip((-1, 1), prior.bounds(name), strict=True)
    )


def _is_at_gr(end: float, values: np.ndarray, weights: np.ndarray) -> bool:
    return bool(abs(end) <= _AT_GR * quantiles(abs(values), 1 - _TAILS[0], weights))


def _is_cut(values: np.ndarray, weights: np.ndarray, prior: Distribution, side: int) -> bool:
    """Whether the likelihood is still high where the prior ends, on the lower (-1) or upper (+1) ``side``."""
    outward, end = side * values, prior.maximum if side > 0 else -prior.minimum
    last = outward[weights > 0].max()
    if prior.ln_density(values[weights > 0]).max() - prior.ln_density(side * last) > np.log(_SOFT_FALL):
        end = last
    starts = quantiles(outward, 1 - np.array(_TAILS), weights)
    shares = np.array([weights[outward >= end - (end - start) / 3].sum() for start in starts]) / weights.sum()
    return bool(np.any(shares > _CUT_SHARE * np.array(_TAILS)))


def _crowds(column: Any, ends: tuple[float, float], outer: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the samples with the weights ``outer`` crowd against one of the ``ends`` of another parameter."""
    values = np.broadcast_to(column, weights.shape)
    strip = _STRIP * np.ptp(quantiles(values, [0.05, 0.95], weights))
    return any(
        np.average(beside, weights=outer) > max(_CROWDED, _ENRICHED * np.average(beside, weights=weights))
        for beside in (abs(values - end) < strip for end in ends if end != 0)
    )
