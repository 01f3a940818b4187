import numpy as np
import pytest
from scipy import stats

from dephase.stats.savage_dickey import savage_dickey

CORRELATED = stats.multivariate_normal([0.5, 1], [[1, 1.9], [1.9, 4]])
CASES = {
    "gaussian tail": (stats.norm(2, 1), (-np.inf, np.inf)),
    "zero on the edge": (stats.expon(0, 0.3), (0, 10)),
    "flat, near an edge": (stats.uniform(-0.1, 1), (-0.1, 0.9)),
    "skewed": (stats.gamma(3, -1.5), (-5, 50)),
    "two dimensions": (CORRELATED, (-np.inf, np.inf)),
    "three dimensions": (stats.multivariate_normal([0.5, 0, 1e-3], np.diag([1, 4, 1e-6])), (-np.inf, np.inf)),
}


@pytest.mark.parametrize("case", CASES)
def test_value_and_error_over_many_seeds(case):
    posterior, bounds = CASES[case]
    pulls = []
    for seed in range(40):
        points = posterior.rvs(4000, random_state=seed).reshape(4000, -1)
        samples = dict(zip("abc", points.T, strict=False))
        found = savage_dickey(samples, 0.1, dict.fromkeys(samples, bounds))
        if found.reason is None:
            exact = np.log(0.1) - posterior.logpdf(np.zeros(len(samples))).item()
            pulls.append((found.ln_bayes_factor - exact) / found.error)
    assert len(pulls) >= 37
    assert abs(np.mean(pulls)) < 0.5
    assert 0.7 < np.std(pulls) < 1.4


def test_a_narrow_peak_at_gr_is_resolved():
    generator = np.random.default_rng(0)
    x = np.concatenate([generator.normal(0, 0.03, 1500), generator.normal(0, 1, 3500)])
    found = savage_dickey({"a": x}, 1.0)
    assert found.ln_bayes_factor == pytest.approx(-np.log((0.3 / 0.03 + 0.7) / np.sqrt(2 * np.pi)), abs=0.15)


@pytest.mark.parametrize(
    ("mean", "names", "density", "reason"), [(5, "a", 1, "near GR"), (0, "abcd", 1, "dimensions"), (0, "a", 0, "prior")]
)
def test_unreliable_ratios_give_a_reason(mean, names, density, reason):
    generator = np.random.default_rng(0)
    found = savage_dickey({name: generator.normal(mean, 1, 4000) for name in names}, density)
    assert found.ln_bayes_factor is None
    assert reason in found.reason
