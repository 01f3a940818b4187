import numpy as np
import pytest
from scipy.stats import binomtest, norm

from dephase.errors import InputError
from dephase.stats.background import catalogues, efficiency, overlap, p_value, threshold
from dephase.stats.calibration import pp_test
from dephase.stats.odds import odds_from_evidences, subhypotheses, tiger_odds


def test_tiger_odds_multiply_events_before_averaging_hypotheses():
    assert subhypotheses(["a", "b"]) == [("a",), ("b",), ("a", "b")]
    assert tiger_odds(np.log([1, 2, 6])) == pytest.approx(np.log(3))
    assert tiger_odds(np.log([[1, 2, 6], [4, 1, 0.5]])) == pytest.approx(np.log(3))
    assert tiger_odds([5000, 0, 0]) == pytest.approx(5000 - np.log(3))
    assert catalogues(np.log([[1, 3], [2, 2], [5, 1], [1, 1], [9, 9]]), 2) == pytest.approx(np.log([4, 3]))
    with pytest.raises(InputError, match="limit"):
        subhypotheses("abcdefghi")


def test_error_of_the_odds_matches_simulation():
    event = {(): (10, 0.03), ("a",): (10.5, 0.05), ("b",): (9, 0.1), ("a", "b"): (10, 0.08)}
    ln_z = np.random.default_rng(0).normal(*np.transpose(list(event.values())), size=(4000, 2, 4))
    draws = [tiger_odds(pair[:, 1:] - pair[:, :1]) for pair in ln_z]
    assert odds_from_evidences([event, event]) == pytest.approx((np.mean(draws), np.std(draws)), rel=0.04)


def test_estimates_and_errors_for_two_gaussians():
    exact = [norm.isf(0.05), norm.sf(norm.isf(0.05) - 2), 2 * norm.cdf(-1)]
    pulls = []
    for seed in range(30):
        background, foreground = np.random.default_rng(seed).normal([[0], [2]], size=(2, 500))
        found = [threshold(background, 0.05), efficiency(background, foreground, 0.05), overlap(background, foreground)]
        pulls.append([(estimate.value - truth) / estimate.error for estimate, truth in zip(found, exact, strict=True)])
    assert np.all(np.abs(np.mean(pulls, axis=0)) < 0.8)
    assert np.std(pulls, axis=0) == pytest.approx(1, abs=0.35)


def test_separate_samples_still_have_an_error():
    low = np.arange(100.0)
    assert (overlap(low, low + 100).value, overlap(low, low).value) == (0, 1)
    assert overlap(low, low + 100).error > 0
    assert efficiency(low, low + 100, 0.01).error > 0
    with pytest.raises(InputError, match="needs a background of 1000"):
        threshold(low, 0.001)


def test_p_value_counts_failures_and_is_never_zero():
    found = p_value(np.arange(99.0), 95, failed=10)
    assert (found.louder, found.value, found.if_failures_were_louder) == (4, 0.05, 15 / 110)
    assert found.interval == pytest.approx(tuple(binomtest(4, 99).proportion_ci(0.9)))
    assert p_value(np.arange(99.0), 1e3).value == 0.01


def test_pp_test_passes_right_posteriors_and_fails_narrow_ones():
    errors = np.random.default_rng(0).normal(size=(5, 200))
    assert pp_test(dict(zip("abcde", norm.cdf(errors), strict=True))).passed
    assert not pp_test(dict(zip("abcde", norm.cdf(1.4 * errors), strict=True))).passed
