"""The integrators on densities whose integrals are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dephase.errors import ComputationError
from dephase.samplers.annealing import anneal
from dephase.samplers.importance import Proposal, integrate
from dephase.samplers.lattice import Lattice
from dephase.samplers.mixture import Mixture, fitted
from dephase.samplers.nested import nested_sampling
from dephase.samplers.truncated import truncated_normal
from dephase.samplers.weights import normalised

START = Proposal.of(Mixture.concentric(np.ones((1, 3))))


def banana(x):
    """Thin and curved. The integral is e³."""
    straight = np.column_stack([x[:, 0], x[:, 1] - x[:, 0] ** 2, x[:, 2]])
    return 3 + stats.norm.logpdf(straight, 0, [0.4, 0.02, 0.1]).sum(axis=1)


def two_modes(x):
    """The banana with a fifth of the mass, and a small ball with the rest."""
    return np.logaddexp(np.log(0.2) + banana(x), 3 + np.log(0.8) + stats.norm.logpdf(x, [1, -1, 0.5], 0.04).sum(axis=1))


def plateau(x):
    """L = 10 on a fifth of the prior and 1 elsewhere."""
    return stats.norm.logpdf(x).sum(axis=1) + np.where(stats.norm.cdf(x[:, 0]) < 0.2, np.log(10), 0)


def by_importance(target, seed):
    rng = np.random.default_rng(seed)
    return integrate(target, anneal(target, START, rng.random, 4096).proposal, rng, 1000)[0]


def by_nesting(target, seed):
    return nested_sampling(target, START, np.random.default_rng(seed), 300)


@pytest.mark.parametrize(("method", "target"), [(by_importance, two_modes), (by_nesting, banana)])
def test_errors_have_unit_spread_over_30_seeds(method, target):
    pulls = np.array([(found.ln_value - 3) / found.ln_error for found in (method(target, seed) for seed in range(30))])
    assert abs(pulls.mean()) < 0.6 and 0.6 < pulls.std() < 1.5


@pytest.mark.parametrize("method", [by_importance, by_nesting])
def test_two_modes_get_their_shares(method):
    found = [method(two_modes, seed) for seed in range(8)]
    assert np.mean([each.ln_value for each in found]) == pytest.approx(3, abs=0.25)
    shares = [normalised(each.ln_weights) @ (each.points[:, 1] < -0.5) for each in found]
    assert np.mean(shares) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("method", [by_importance, by_nesting])
def test_a_plateau(method):
    found = method(plateau, 1)
    assert found.ln_value == pytest.approx(np.log(2.8), abs=3 * found.ln_error) and found.ln_error < 0.06


def test_hopeless_targets_are_refused(monkeypatch):
    monkeypatch.setattr("dephase.samplers.importance.MOST_DRAWS", 50_000)
    rng = np.random.default_rng(0)
    with pytest.raises(ComputationError, match="any posterior density"):
        integrate(lambda x: np.full(len(x), -np.inf), START, rng, 1000)
    with pytest.raises(ComputationError, match="too little to trust"):
        integrate(lambda x: plateau(x) + 5 * rng.standard_normal(len(x)), START, rng, 1000)


@given(z=st.floats(-6, 6), mean=st.floats(-30, 30), scale=st.floats(0.05, 20))
def test_truncated_normal_is_scipys(z, mean, scale):
    (x,), (ln_slope,) = truncated_normal(np.array([z]), np.array([mean]), scale, -1.0, 2.0)
    exact = stats.truncnorm((-1 - mean) / scale, (2 - mean) / scale, mean, scale)
    assert x == pytest.approx(exact.ppf(stats.norm.cdf(z)), abs=1e-6)
    assert ln_slope == pytest.approx(stats.norm.logpdf(z) - exact.logpdf(x), abs=1e-4)


def test_the_lattice_beats_random_points():
    unit = Lattice()((4096, 5))
    assert np.prod(0.5 + unit, axis=1).mean() == pytest.approx(1, abs=2e-3)


def test_a_few_repeated_points_far_from_the_rest_can_be_fitted():
    rng = np.random.default_rng(0)
    for _ in range(5):
        x = rng.standard_normal((20_000, 6))
        x[:12] = 1e3 * rng.standard_normal(6) + 1e-9 * x[:12]
        assert np.isfinite(fitted(x, np.zeros(len(x))).ln_density(x)).all()
