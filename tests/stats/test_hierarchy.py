import numpy as np
import pytest
from scipy import stats

from dephase.errors import InputError
from dephase.stats.hierarchy import pooled_edges, population, shared_deviation
from dephase.stats.marginal import MarginalLikelihood, marginal_likelihood


def measured(values, errors, generator):
    return [
        marginal_likelihood(generator.normal(x, s, 3000), bounds=(-20, 20)) for x, s in zip(values, errors, strict=True)
    ]


def test_a_known_population_is_recovered_as_in_closed_form():
    generator = np.random.default_rng(1)
    errors = generator.uniform(0.1, 1, 100)
    values = generator.normal(0.3, np.hypot(0.4, errors))
    found = population(measured(values, errors, generator))

    means, spreads = np.linspace(-0.2, 0.8, 300), np.linspace(0, 1, 300)
    ln_exact = stats.norm.logpdf(values, means[:, None, None], np.hypot(spreads[:, None], errors)).sum(axis=2)
    exact = np.exp(ln_exact - ln_exact.max())
    for curve, grid, masses, truth in (
        (found.mean, means, exact.sum(axis=1), 0.3),
        (found.spread, spreads, exact.sum(axis=0), 0.4),
    ):
        summary = curve.summary()
        expected = np.interp([0.05, 0.5, 0.95], (np.cumsum(masses) - masses / 2) / masses.sum(), grid)
        assert [summary[key] for key in ("q05", "median", "q95")] == pytest.approx(expected, abs=0.1 * summary["std"])
        assert abs(summary["median"] - truth) < 2.5 * summary["std"]
    assert found.gr_credible_level > 0.999


def test_shared_value_of_events_with_very_different_widths():
    generator = np.random.default_rng(2)
    errors = np.logspace(-3, 0, 30)
    values = generator.normal(0, errors)
    events = measured(values, errors, generator)
    summary, std = shared_deviation(events).summary(), np.sum(errors**-2) ** -0.5
    assert summary["std"] == pytest.approx(std, rel=0.03)
    assert summary["median"] == pytest.approx(np.average(values, weights=errors**-2), abs=0.1 * std)
    assert population(events).gr_credible_level < 0.95


def test_priors_are_divided_out():
    """Each likelihood is N(1, 1). A prior N(0, 1) turns it into N(½, 1/√2), and a box cuts it."""
    generator = np.random.default_rng(3)
    pulled = [marginal_likelihood(generator.normal(0.5, 0.5**0.5, 5000), ln_prior=stats.norm.logpdf) for _ in range(8)]
    cut = stats.truncnorm(-1.5, 1, loc=1)
    boxed = [marginal_likelihood(cut.rvs(5000, random_state=generator), bounds=(-0.5, 2)) for _ in range(8)]
    summary = shared_deviation(pulled + boxed).summary()
    assert (summary["median"], summary["std"]) == pytest.approx((1, 0.25), abs=0.025)


def test_uninformative_events_do_not_shrink_the_spread():
    generator = np.random.default_rng(4)
    flat = [marginal_likelihood(generator.uniform(-1, 1, 20_000), bounds=(-1, 1)) for _ in range(10)]
    assert population(flat).spread.summary()["median"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "posterior",
    [
        stats.Mixture([stats.Normal(mu=-1, sigma=0.15), stats.Normal(mu=1, sigma=0.5)], weights=[0.4, 0.6]),
        stats.make_distribution(stats.t)(df=2),
        stats.make_distribution(stats.gamma)(a=3),
    ],
)
def test_curves_that_are_far_from_gaussian(posterior):
    samples = posterior.sample(10_000, rng=np.random.default_rng(5))
    points = posterior.icdf(np.linspace(0.03, 0.97, 40))
    assert np.std(marginal_likelihood(samples)(points) - posterior.logpdf(points)) < 0.07


def test_bad_events_are_refused():
    with pytest.raises(InputError, match="outside its prior"):
        marginal_likelihood(np.linspace(-2, 2, 500), bounds=(-1, 1))
    with pytest.raises(InputError, match="distinct"):
        marginal_likelihood(np.repeat([0.0, 1.0], 500))


def test_one_narrow_prior_does_not_confine_the_population():
    generator = np.random.default_rng(6)
    events = measured(generator.normal(1, 2, 20), np.full(20, 0.3), generator)
    flat = marginal_likelihood(generator.uniform(-0.5, 0.5, 100_000), bounds=(-0.5, 0.5))
    before, after = population(events).to_dict(), population([*events, flat]).to_dict()
    for key in ("mean", "spread"):
        assert after[key] == pytest.approx(before[key], abs=0.03)


@pytest.mark.parametrize(("spread", "errors"), [(1.0, np.full(500, 1e-3)), (0.0, np.r_[1e-4, 3e-4, np.ones(498)])])
def test_a_large_catalogue_needs_no_more_cells_however_narrow_its_events(spread, errors):
    values = np.random.default_rng(7).normal(0, np.hypot(spread, errors))
    z = np.linspace(-6, 6, 801)
    events = [
        MarginalLikelihood(x + s * z, -(z**2) / 2, s, (-20, 20), (x - 4 * s, x + 4 * s))
        for x, s in zip(values, errors, strict=True)
    ]
    assert len(pooled_edges(events)) < 1.1 * len(pooled_edges(events[:50]))
    found = population(events)
    variances = found.spread.centres[:, None] ** 2 + errors**2
    ln_exact = stats.norm.logpdf(values, found.mean.centres[:, None, None], variances**0.5).sum(axis=2)
    exact = np.exp(ln_exact - ln_exact.max()) * np.outer(np.diff(found.mean.edges), np.diff(found.spread.edges))
    for curve, masses in ((found.mean, exact.sum(axis=1)), (found.spread, exact.sum(axis=0))):
        np.testing.assert_allclose(np.cumsum(curve.masses), np.cumsum(masses) / masses.sum(), atol=0.02)
