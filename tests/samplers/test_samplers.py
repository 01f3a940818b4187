"""The integrators on densities whose integrals are known."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dephase.errors import ComputationError
from dephase.evidence import integration, nested
from dephase.evidence.draws import Draws, Part, Workers
from dephase.evidence.estimate import Estimate
from dephase.likelihood.refinement import Comparison
from dephase.samplers.annealing import anneal
from dephase.samplers.importance import SINGLE_FIT, Ensemble, Proposal
from dephase.samplers.lattice import shifted_lattice
from dephase.samplers.mixture import Mixture, fitted
from dephase.samplers.truncated import truncated_normal
from dephase.samplers.weights import clipped, effective_size, normalised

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


@dataclass
class Toy:
    """A region whose density is given outright."""

    target: Any
    broad, is_bulk, cost, likelihood = START.broad, False, 1.0, None
    ensemble = SINGLE_FIT

    def evaluate(self, z, rng):
        return Draws(z, {"y": z[:, 1]}, self.target(z), np.zeros(len(z)), np.zeros(len(z)))

    def adapted(self, *_):
        return self, False

    def on(self, _):
        return self


@pytest.fixture(autouse=True)
def exact_likelihoods(monkeypatch):
    monkeypatch.setattr(integration, "refined", lambda *_: (None, Comparison(0.0, 0.0, 0.0)))
    monkeypatch.setattr(integration, "_sound_at_the_ends", lambda parts, *_: list(parts))


def workers(seed):
    """With random points, for which the stated errors are meant. A lattice scatters less."""
    own = Workers(np.random.default_rng(seed), ThreadPoolExecutor(1), lambda _: None)
    own.uniforms = own.rng.random
    return own


def by_importance(target, seed, annealed=True):
    own = workers(seed)
    proposal = anneal(target, START, own.uniforms, 4096).proposal if annealed else START
    return integration.integrated(Estimate([Part(Toy(target), proposal)], ()), 1000, lambda _: [], own, 0)


def test_errors_have_unit_spread_over_30_seeds():
    found = [by_importance(two_modes, seed) for seed in range(30)]
    pulls = np.array([(each.ln_value - 3) / each.ln_error for each in found])
    assert abs(pulls.mean()) < 0.6 and 0.6 < pulls.std() < 1.5
    shares = [normalised(each.ln_weights[0]) @ (each.draws(0).source["y"] < -0.5) for each in found]
    assert np.mean(shares) == pytest.approx(0.8, abs=0.02)


@pytest.mark.slow
def test_nested_sampling_gives_two_modes_their_shares():
    draws, ln_weights = nested._sampled(Toy(two_modes), np.ones(3), 2000, workers(0))
    assert np.logaddexp.reduce(ln_weights) == pytest.approx(3, abs=0.06)
    assert normalised(ln_weights) @ (draws.source["y"] < -0.5) == pytest.approx(0.8, abs=0.03)


@given(st.integers(0, 2**32 - 1), st.floats(0.1, 30), st.integers(2, 200))
def test_clipping_lowers_no_more_weights_than_the_effective_size_needs(seed, spread, size):
    ln_weights = spread * np.random.default_rng(seed).standard_normal(500)
    found = clipped(ln_weights, size)
    lowered = ln_weights[found < ln_weights]
    assert effective_size(found) >= size and np.array_equal(found, np.minimum(ln_weights, found.max()))
    assert not len(lowered) or effective_size(np.minimum(ln_weights, lowered.min())) < size


def test_an_ensemble_is_a_density_nearer_its_target_than_one_fit():
    def sample(seed):
        x = np.random.default_rng(seed).standard_normal((1000, 3)) * [0.4, 0.02, 0.1]
        return x + np.outer(x[:, 0] ** 2, [0, 1, 0])

    one, four = (START.refitted(sample(0), np.zeros(1000), ensemble=Ensemble(size)) for size in (1, 4))
    assert four.ln_density(sample(1)).mean() > one.ln_density(sample(1)).mean() + 0.02
    ln_weights = four.draw(banana, np.random.default_rng(2).random, 8000)[2]
    assert np.exp(ln_weights - 3).mean() == pytest.approx(1, abs=0.03)


def test_annealing_with_an_ensemble_keeps_both_modes_in_proportion():
    rng = np.random.default_rng(0)
    proposal = anneal(two_modes, START, rng.random, 4096, ensemble=Ensemble(2)).proposal
    x, _, ln_weights = proposal.draw(two_modes, rng.random, 4000)
    assert np.exp(ln_weights - 3).mean() == pytest.approx(1, abs=0.05)
    assert normalised(ln_weights) @ (x[:, 1] < -0.5) == pytest.approx(0.8, abs=0.03)


def test_a_plateau():
    found = by_importance(plateau, 1)
    assert found.ln_value == pytest.approx(np.log(2.8), abs=3 * found.ln_error) and found.ln_error < 0.06


def test_rounds_with_outlying_weights_are_not_forgotten():
    """One draw in a thousand weighs 300 more, wherever it lies, so no proposal can learn where. Z is 1.3."""
    for seed in range(2):
        rng, counts = np.random.default_rng(seed), []

        def specked(x, rng=rng, counts=counts):
            # The second round meets none by luck, and has enough effective samples on its own.
            counts.append(len(x))
            specks = np.arange(len(x)) % 1000 == 0 if len(counts) == 1 else rng.random(len(x)) < 1e-3
            return 20 + stats.norm.logpdf(x).sum(axis=1) + np.log1p(300 * specks * (len(counts) != 2))

        found = by_importance(specked, seed, annealed=False)
        assert found.ln_value == pytest.approx(20 + np.log(1.3), abs=0.1) and found.ln_error < 0.1


def test_the_error_holds_what_the_dropped_rounds_had():
    own, parts = workers(0), [Part(Toy(lambda x: stats.norm.logpdf(x).sum(axis=1)), START)]
    kept = [integration._drawn(parts, np.array([1000]), own)]
    assert Estimate(parts, kept, dropped=[(1000, 0.0), (2000, -5.0)]).ln_error == pytest.approx(0, abs=1e-3)
    # The oldest round lacked most of the integral, which must not hide that the next gave thrice as much.
    dropped = [(2000, -5.0), (1000, np.log(3))]
    assert Estimate(parts, kept, dropped=dropped).ln_error == pytest.approx(np.log(1.5), abs=1e-3)


def test_a_faint_integral_outlasts_its_budget_before_it_is_refused(monkeypatch):
    monkeypatch.setattr(integration, "_FAINT_BUDGET", 1e-3)
    rng = np.random.default_rng(0)
    found = by_importance(lambda x: plateau(x) + np.where(rng.random(len(x)) < 0.005, 0, -np.inf), 0, annealed=False)
    assert found.effective_samples >= 100
    assert found.ln_value == pytest.approx(np.log(2.8 * 0.005), abs=3 * found.ln_error)


def test_hopeless_targets_are_refused(monkeypatch):
    monkeypatch.setattr(integration, "_BUDGET", 0.02)
    rng = np.random.default_rng(0)
    with pytest.raises(ComputationError, match="any posterior density"):
        by_importance(lambda x: np.full(len(x), -np.inf), 0, annealed=False)
    with pytest.raises(ComputationError, match="too few to trust"):
        by_importance(lambda x: plateau(x) + 5 * rng.standard_normal(len(x)), 0, annealed=False)


@given(z=st.floats(-6, 6), mean=st.floats(-30, 30), scale=st.floats(0.05, 20))
def test_truncated_normal_is_scipys(z, mean, scale):
    (x,), (ln_slope,) = truncated_normal(np.array([z]), np.array([mean]), scale, -1.0, 2.0)
    exact = stats.truncnorm((-1 - mean) / scale, (2 - mean) / scale, mean, scale)
    assert x == pytest.approx(exact.ppf(stats.norm.cdf(z)), abs=1e-6)
    assert ln_slope == pytest.approx(stats.norm.logpdf(z) - exact.logpdf(x), abs=1e-4)


def test_the_lattice_beats_random_points():
    rng = np.random.default_rng(0)
    means = [np.prod(0.5 + shifted_lattice(rng, (4096, 5)), axis=1).mean() for _ in range(50)]
    random_error = np.sqrt(((13 / 12) ** 5 - 1) / 4096)
    assert np.sqrt(np.mean((np.array(means) - 1) ** 2)) < random_error / 4


def test_a_few_repeated_points_far_from_the_rest_can_be_fitted():
    rng = np.random.default_rng(0)
    for _ in range(5):
        x = rng.standard_normal((20_000, 6))
        x[:12] = 1e3 * rng.standard_normal(6) + 1e-9 * x[:12]
        assert np.isfinite(fitted(x, np.zeros(len(x))).ln_density(x)).all()
