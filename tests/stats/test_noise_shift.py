import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from dephase.stats.noise_shift import RAREST, Cloud, scatter


def linear_clouds(deviations, distance):
    """Three GR parameters and some deviations, with no prior in the way."""
    axes = np.eye(3 + deviations)
    test = Cloud(0 * axes[0], axes, np.ones(len(axes)), np.zeros(len(axes)))
    return test, Cloud(-distance * axes[3], axes[:3], np.ones(3), np.zeros(3))


@given(st.integers(1, 8), st.floats(0, 20))
def test_without_edges_twice_ln_b_is_a_noncentral_chi_squared(deviations, distance):
    found = scatter(distance**2 / 2, *linear_clouds(deviations, distance))
    exact = stats.ncx2(deviations, distance**2 + 1e-9, scale=0.5)
    assert found.mean == pytest.approx(exact.mean(), abs=0.03 * exact.std())
    assert found.std == pytest.approx(exact.std(), rel=0.04)
    assert found.share_above(exact.isf(0.2)) == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("deviations", [1, 3, 8])
@pytest.mark.parametrize("false_alarm", [1e-2, 1e-4, RAREST])
def test_rare_false_alarms_are_resolved(deviations, false_alarm):
    threshold = scatter(0, *linear_clouds(deviations, 0)).quantile(1 - false_alarm)
    assert stats.chi2.sf(2 * threshold, deviations) / false_alarm == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(("low", "high"), [(-5, 0.5), (-1, 2), (-0.3, 0.3)])
def test_a_cut_prior_matches_the_exact_evidence(low, high):
    y = np.linspace(low, high, 4001)
    test = Cloud.of(y[:, None], np.exp(-(y**2) / 2))
    found = scatter(0, test, Cloud.of(np.full((2, 1), 0.8 * low), np.ones(2)))
    n = stats.norm.ppf((np.arange(20000) + 0.5) / 20000)
    inside = (special.ndtr(high - n) - special.ndtr(low - n)) / (special.ndtr(high) - special.ndtr(low))
    exact = n**2 / 2 + np.log(inside) - 0.8 * low * n
    for level in (0.05, 0.5, 0.99):
        assert found.quantile(level) == pytest.approx(np.quantile(exact, level), abs=0.07 * exact.std())
