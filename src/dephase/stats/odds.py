"""TIGER's odds: at least one of k deviations is not zero, against GR, with equal prior odds for each subset."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from dephase.errors import InputError

#: 2⁸ evidences for each source; the LISA paper's eight deviations are the largest test in use.
MAXIMUM_DEVIATIONS = 8


def subhypotheses(deviations: Sequence[str]) -> list[tuple[str, ...]]:
    """The 2ᵏ - 1 non-empty subsets, smallest first. The last is the full test."""
    if len(deviations) > MAXIMUM_DEVIATIONS:
        raise InputError(
            f"{len(deviations)} deviations have {2 ** len(deviations) - 1} sub-hypotheses; "
            f"the limit is {MAXIMUM_DEVIATIONS} deviations ({2**MAXIMUM_DEVIATIONS - 1})"
        )
    return [subset for size in range(1, len(deviations) + 1) for subset in combinations(deviations, size)]


def tiger_odds(ln_bayes_factors: ArrayLike) -> float:
    """ln O = ln Σ_H exp(Σ_events ln B_H) - ln(number of H), from ln B of shape (H,) or (events, H)."""
    return float(catalogue_odds(np.atleast_2d(np.asarray(ln_bayes_factors, dtype=float))))


def catalogue_odds(ln_bayes_factors: np.ndarray) -> np.ndarray:
    """``tiger_odds`` of many catalogues at once: (..., events, H) -> (...)."""
    totals = ln_bayes_factors.sum(axis=-2)
    return np.logaddexp.reduce(totals, axis=-1) - np.log(totals.shape[-1])


def odds_from_evidences(events: Sequence[Mapping[tuple[str, ...], tuple[float, float]]]) -> tuple[float, float]:
    """ln O and its error, from each event's {free deviations: (ln Z, error)}, in which () is GR.

    GR's error is common to every Bayes factor of an event, so it counts once and in full.
    """
    hypotheses = [key for key in events[0] if key]
    gr = np.array([event[()] for event in events])
    tests = np.array([[event[key] for key in hypotheses] for event in events])
    ln_bayes_factors = tests[..., 0] - gr[:, :1]
    ln_odds = tiger_odds(ln_bayes_factors)
    shares = np.exp(ln_bayes_factors.sum(axis=0) - ln_odds) / len(hypotheses)
    return ln_odds, float(np.sqrt(np.sum(gr[:, 1] ** 2) + np.sum((shares * tests[..., 1]) ** 2)))
