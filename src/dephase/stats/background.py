"""The odds against GR when GR is true (background) and when it is not (foreground), with sampling errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dephase.errors import InputError
from dephase.stats.odds import catalogue_odds

_BOOTSTRAPS = 400


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class PValue:
    """The chance that GR gives odds at least as large as an event's."""

    value: float  # (louder + 1) / (background + 1), which is never zero
    error: float
    interval: tuple[float, float]  # 90%, Clopper-Pearson
    louder: int
    background: int
    failed: int
    if_failures_were_louder: float


def smallest_background(false_alarm: float) -> int:
    """The fewest sources or catalogues that fix a threshold at this false-alarm probability."""
    if not 0 < false_alarm < 1:
        raise InputError(f"a false-alarm probability lies between 0 and 1, but is {false_alarm:g}")
    return int(np.ceil(1 / false_alarm - 1e-9))


def threshold(background: ArrayLike, false_alarm: float) -> Estimate:
    """The ln O that a new GR source exceeds with probability ``false_alarm`` or less. The error is a bootstrap's."""
    values = _odds(background, "background")
    draws = [_threshold(sample, false_alarm) for sample in _resamples(values, seed=0)]
    return Estimate(_threshold(values, false_alarm), float(np.std(draws)))


def efficiency(background: ArrayLike, foreground: ArrayLike, false_alarm: float) -> Estimate:
    """The share of the foreground above the threshold. The error includes the threshold's own."""
    values, signals = _odds(background, "background"), _odds(foreground, "foreground")
    share = float(np.mean(signals > _threshold(values, false_alarm)))
    draws = [np.mean(signals > _threshold(sample, false_alarm)) for sample in _resamples(values, seed=0)]
    return Estimate(share, float(np.hypot(np.std(draws), _binomial_error(share, signals.size))))


def overlap(background: ArrayLike, foreground: ArrayLike) -> Estimate:
    """The least sum of false alarms and false dismissals at any threshold: 0 if apart, 1 if identical.

    This is ∫ min(p_background, p_foreground) for densities that cross once, without the choice of a histogram.
    """
    values, signals = _odds(background, "background"), _odds(foreground, "foreground")
    draws = [_overlap(*pair) for pair in zip(_resamples(values, seed=0), _resamples(signals, seed=1), strict=True)]
    # A bootstrap of two separate samples has no spread, though neither tail is known to be empty.
    floor = np.hypot(_binomial_error(0, values.size), _binomial_error(0, signals.size))
    return Estimate(_overlap(values, signals), float(max(np.std(draws), floor)))


def p_value(background: ArrayLike, ln_odds: float, failed: int = 0) -> PValue:
    """Rank an event in a background, from which ``failed`` injections are missing."""
    from scipy.special import betaincinv

    values = _odds(background, "background")
    if np.isnan(ln_odds):
        raise InputError("the event's odds are not a number")
    count, louder = values.size, int(np.sum(values >= ln_odds))
    low = float(betaincinv(louder, count - louder + 1, 0.05)) if louder else 0.0
    high = float(betaincinv(louder + 1, count - louder, 0.95)) if louder < count else 1.0
    return PValue(
        value=(louder + 1) / (count + 1),
        error=_binomial_error(louder / count, count),
        interval=(low, high),
        louder=louder,
        background=count,
        failed=failed,
        if_failures_were_louder=(louder + failed + 1) / (count + failed + 1),
    )


def catalogues(ln_bayes_factors: ArrayLike, size: int) -> np.ndarray:
    """ln O of consecutive catalogues of ``size`` sources, from ln B of shape (sources, sub-hypotheses).

    No source is used twice, so the catalogues are independent and the errors above hold for them.
    """
    table = np.asarray(ln_bayes_factors, dtype=float)
    if not 1 <= size <= len(table):
        raise InputError(f"catalogues of {size} sources cannot be made from {len(table)} finished injections")
    count = len(table) // size
    return catalogue_odds(table[: count * size].reshape(count, size, -1))


def _odds(values: ArrayLike, role: str) -> np.ndarray:
    values = np.sort(np.asarray(values, dtype=float).ravel())
    if values.size == 0 or np.isnan(values).any():
        raise InputError(f"the {role} is empty or holds odds that are not numbers")
    return values


def _resamples(values: np.ndarray, seed: int) -> list[np.ndarray]:
    generator = np.random.default_rng(seed)
    return [np.sort(generator.choice(values, values.size)) for _ in range(_BOOTSTRAPS)]


def _threshold(ordered: np.ndarray, false_alarm: float) -> float:
    """A new value exceeds the r-th largest of n with probability r / (n + 1)."""
    if ordered.size < (needed := smallest_background(false_alarm)):
        raise InputError(
            f"a false-alarm probability of {false_alarm:g} needs a background of {needed}, but it has {ordered.size}"
        )
    return float(ordered[-int(false_alarm * (ordered.size + 1))])


def _overlap(background: np.ndarray, foreground: np.ndarray) -> float:
    kept = np.searchsorted(background, background, side="right") / background.size
    dismissed = np.searchsorted(foreground, background, side="right") / foreground.size
    return float(min(1, np.min(1 - kept + dismissed)))


def _binomial_error(share: float, count: int) -> float:
    """The posterior's standard deviation under a flat prior, which stays above zero at a share of 0 or 1."""
    mean = (share * count + 1) / (count + 2)
    return float(np.sqrt(mean * (1 - mean) / (count + 3)))
