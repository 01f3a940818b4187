"""Simulated catalogues with Gaussian likelihoods, against closed forms and plain quadrature."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from dephase.analysis.catalogue import combine, combine_each
from dephase.analysis.dispersion import amplitude
from dephase.analysis.event import Event
from dephase.analysis.theories import beta_per_deviation, bodies
from dephase.cosmology import Cosmology
from dephase.deviations.couplings import THEORIES
from dephase.errors import InputError
from dephase.priors import Uniform

SIZE = 4000
NORMAL = stats.norm.ppf((np.arange(SIZE) + 0.5) / SIZE)


def settings(model="IMRPhenomD", dchi_scales="nonspinning", **described):
    waveform = {"model": model, "dchi_scales": dchi_scales}
    return {"waveform": waveform, "model": waveform | described, "prior": {}, "cosmology": vars(Cosmology())}


def event(seed, mean=0.0, std=0.2, name="dchi_3", **fields):
    """Its samples are the Gaussian's quantiles, so the closed forms hold without sampling noise."""
    samples = {name: mean + std * np.random.default_rng(seed).permutation(NORMAL)}
    return Event(f"GW{seed}", samples, **{"priors": {name: Uniform(-50, 50)}, "settings": settings(), **fields})


def by_name(*events):
    found = {}
    for each in events:
        found.setdefault(each.label, {})[next(iter(each.samples))] = each
    return found


def product(means, stds):
    precision = np.sum(stds**-2.0)
    return np.sum(means / stds**2) / precision, precision**-0.5


def folded_limit(mean, std):
    return stats.foldnorm.ppf(0.9, abs(mean) / std, scale=std)


def test_a_shared_deviation_and_a_spread_are_recovered_term_by_term():
    rng = np.random.default_rng(0)
    stds = rng.uniform(0.1, 0.4, 30)
    shared, spread = rng.normal(0.15, stds), rng.normal(0.0, np.hypot(0.5, stds))
    tests = [event(i, shared[i], stds[i]) for i in range(30)]
    tests += [event(i, spread[i], stds[i], "dchi_0") for i in range(25)]
    values = json.loads(json.dumps(combine_each(by_name(*tests)).to_dict(), allow_nan=False))
    assert (values["events"], list(values["combined"])) == (30, ["dchi_0", "dchi_3"])

    found, (mean, std) = values["combined"]["dchi_3"], product(shared, stds)
    assert [found["shared"][key] for key in ("q05", "median", "q95")] == pytest.approx(
        stats.norm.ppf([0.05, 0.5, 0.95], mean, std), abs=0.03 * std
    )
    assert found["shared"]["q05"] < 0.15 < found["shared"]["q95"]
    assert found["bound"] == pytest.approx(folded_limit(mean, std), rel=0.01)
    # To first order, the bootstrap's variance of a weighted mean is the sandwich estimate.
    sandwich = np.linalg.norm((shared - mean) / stds**2) * std**2
    assert (found["shared"]["median_error"], found["bound_error"]) == pytest.approx((sandwich, sandwich), rel=0.15)
    without = np.array([folded_limit(*product(np.delete(shared, i), np.delete(stds, i))) for i in range(30)])
    index = np.argmax(abs(np.log(without / folded_limit(mean, std))))
    assert found["most_influential"]["event"] == f"GW{index}"
    assert found["most_influential"]["bound_without"] == pytest.approx(without[index], rel=0.01)

    found = values["combined"]["dchi_0"]
    grid = np.linspace(0, 2, 2001)
    variances = grid[:, None] ** 2 + stds[:25] ** 2
    precision = np.sum(1 / variances, axis=1)
    residuals = spread[:25] - (np.sum(spread[:25] / variances, axis=1) / precision)[:, None]
    density = np.exp(-np.sum(residuals**2 / variances + np.log(variances), axis=1) / 2) / np.sqrt(precision)
    expected = np.interp([0.05, 0.5, 0.95], np.cumsum(density) / density.sum(), grid)
    measured = [found["population"]["spread"][key] for key in ("q05", "median", "q95")]
    assert measured == pytest.approx(expected, rel=0.02)
    assert measured[0] < 0.5 < measured[2]
    assert len(found["events"]) == 25


def test_terms_that_the_data_do_not_constrain_get_no_bound():
    def flat(seed, name, **fields):
        samples = {name: np.random.default_rng(seed).uniform(-50, 50, SIZE)}
        return replace(event(seed, name=name), samples=samples, **fields)

    tests = [flat(seed, "dchi_7", unconstrained=("dchi_7",), automatic=("dchi_7",)) for seed in (0, 1)]
    tests += [flat(0, "dchi_6"), flat(1, "dchi_6"), event(0), flat(1, "dchi_3", unconstrained=("dchi_3",))]
    tests.append(replace(event(2), samples={"dchi_3": NORMAL[::200]}))
    catalogue = combine_each(by_name(*tests))
    found = catalogue.to_dict()["combined"]
    assert (found["dchi_7"]["bound"], found["dchi_7"]["shared"], found["dchi_6"]["bound"]) == (None, None, None)
    assert (found["dchi_3"]["unconstrained"], list(found["dchi_3"]["unusable"])) == (["GW1"], ["GW2"])
    assert found["dchi_3"]["bound"] == pytest.approx(folded_limit(0, 0.2), rel=0.01)
    assert "No event constrains dchi_7" in str(catalogue)


def test_an_event_whose_posterior_reaches_the_priors_edge_still_counts():
    """Leaving it out would hide the deviation that it points to."""
    values, priors = 0.7 + 0.2 * NORMAL, {"dchi_3": Uniform(-1, 1)}
    cut = replace(event(1, priors=priors), samples={"dchi_3": values[values < 1]}, unconstrained=("dchi_3",))
    found = combine([event(0, 0.1, priors=priors), cut]).deviations["dchi_3"]
    assert found.shared.quantile(0.5) == pytest.approx(0.4, abs=0.005)
    assert found.event_bounds["GW1"] is combine([cut]).deviations["dchi_3"].bound is None


def test_cautions_arrive_by_name_and_automatic_ranges_give_no_odds():
    def tested(seed, name, **fields):
        return event(seed, name=name, evidences={(): (10, 0.1), (name,): (8, 0.1)}, **fields)

    tests = [tested(0, "dchi_2"), tested(1, "dchi_2"), tested(0, "dchi_3")]
    catalogue = combine_each(by_name(*tests, tested(1, "dchi_3", automatic=("dchi_3",), cautions=("A glitch.",))))
    assert catalogue.deviations["dchi_2"].odds == pytest.approx((-4, 0.2))
    assert catalogue.deviations["dchi_3"].odds is catalogue.ln_odds is None
    assert "in GW1 a range was found from the data" in catalogue.why_no_odds
    assert "GW1 (dchi_3): A glitch." in [check.text for check in catalogue.summary().checks if check.passed is False]
    assert combine([tests[0], tested(1, "dchi_2", automatic=("dchi_2",))]).ln_odds is None


@pytest.mark.parametrize(
    ("other", "refused", "accepted", "reason"),
    [
        (settings(dchi_scales="whole"), "dchi_4", "dchi_2", "dchi_scales"),
        (settings("IMRPhenomXPHM"), "dchi_6", "dchi_5l", "logarithm"),
        (settings("IMRPhenomXAS"), "dchi_6l", "dchi_7", "logarithm"),
        (settings(parameterisation="fti", taper=1, cycles=1), "dchi_0", "ppe_minus1", "TIGER against FTI"),
        (settings() | {"cosmology": {"hubble_constant": 50}}, "birefringence_amplitude", "dchi_0", "cosmology"),
    ],
)
def test_conventions_are_refused_only_where_they_change_a_meaning(other, refused, accepted, reason):
    with pytest.raises(InputError, match=reason):
        combine_each(by_name(event(0, name=refused), event(1, name=refused, settings=other)))
    assert combine([event(0, name=accepted), event(1, name=accepted, settings=other)]).deviations[accepted].bound


def test_each_result_must_test_its_own_term_alone():
    for events, reason in (({"GW0": {"dchi_2": event(0)}}, "but it tests dchi_3"), ({"GW0": {}}, "nothing to combine")):
        with pytest.raises(InputError, match=reason):
            combine_each(events)


def test_the_gravitons_mass_in_both_signs():
    means, stds = np.array([1.0, -0.5, 2.0]), np.array([2.0, 3.0, 4.0])
    bounds = combine([event(i, means[i], stds[i], "dispersion_0") for i in range(3)]).dispersion_bounds
    (mean, std), unit, roots = product(means, stds), amplitude(0, 1.0), np.linspace(0, 5, 20001)
    for sign, found in ((1, bounds), (-1, bounds.lal_sign)):
        cumulative = np.cumsum(stats.norm.pdf(roots**2, sign * mean, std))
        assert found.graviton_mass / unit**0.5 == pytest.approx(
            np.interp(0.9, cumulative / cumulative[-1], roots), 0.01
        )
        term, positive = found.terms["dispersion_0"], stats.truncnorm(-sign * mean / std, np.inf, sign * mean, std)
        assert np.divide(term.particle_velocity, unit) == pytest.approx(
            stats.norm.interval(0.9, sign * mean, std), 0.01
        )
        assert term.limits["positive"] / unit == pytest.approx(positive.ppf(0.9), rel=0.01)
        assert 0 < found.graviton_mass_error < found.graviton_mass


@pytest.mark.parametrize("one_sided", [False, True])
def test_couplings_use_each_samples_own_masses_and_distance(one_sided):
    """Given its source, each event's deviation is Gaussian with a mean that follows the mass ratio."""
    events, parts = [], []
    for seed, (chirp_mass, std) in enumerate([(3.5, 2e-4), (5.0, 3e-4), (4.0, 6e-4)]):
        rng = np.random.default_rng(seed)
        q, spins = rng.uniform(0.3, 0.9, 5 * SIZE), np.zeros(5 * SIZE)
        source = {"chirp_mass": 2 * chirp_mass + spins, "mass_ratio": q, "chi_1": spins, "chi_2": spins}
        source["luminosity_distance"] = rng.uniform(300, 2000, q.size)
        means, binary = 2 * std * (q - 0.6), bodies(source, Cosmology())
        values = rng.normal(means, std)
        kept = values < (0 if one_sided else np.inf)
        priors = {"dchi_minus2": Uniform(-1, 0 if one_sided else 1)}
        own = {name: column[kept] for name, column in source.items()}
        events.append(Event(f"GW{seed}", {"dchi_minus2": values[kept]}, None, priors, settings=settings(), source=own))
        slopes = THEORIES["scalar_gauss_bonnet"].beta(binary) / beta_per_deviation("dchi_minus2", binary)
        parts.append((slopes[:2000], means[:2000], std))
    catalogue = combine(events)
    roots = np.linspace(0, 12, 601)
    density = np.prod([stats.norm.pdf(roots[:, None] ** 4 * k, mean, std).mean(axis=1) for k, mean, std in parts], 0)
    expected = np.interp(0.9, np.cumsum(density) / density.sum(), roots + 0.01)
    bounds = catalogue.theory_bounds
    assert bounds["scalar_gauss_bonnet"].interval == pytest.approx((0, expected), rel=0.02)
    assert bounds["scalar_gauss_bonnet"].events == ("GW0", "GW1", "GW2")
    assert bounds["brans_dicke"].interval is None
    shared = catalogue.deviations["dchi_minus2"].shared
    ends = [0, shared.quantile(0.1)] if one_sided else [shared.quantile(0.95), shared.quantile(0.05)]
    assert bounds["dipole"].interval == pytest.approx(-7 / 4 * np.array(ends), rel=0.01)


def together(seed, points, half_width):
    names = ("dchi_2", "dchi_3", "dchi_4")
    priors = dict.fromkeys(names, Uniform(-half_width, half_width))
    return Event(f"GW{seed}", dict(zip(names, points.T, strict=False)), priors=priors, settings=settings())


def test_terms_tested_together_are_combined_without_counting_the_prior_again():
    """Each event measures one combination of three terms, and none measures dchi_4, which must stay flat."""
    rng, events, directions, measured = np.random.default_rng(2), [], [], []
    for seed, angle in enumerate(np.linspace(0.3, 1.3, 6)):
        directions.append(np.array([np.cos(angle), np.sin(angle), 0]) / 0.1)
        measured.append(directions[-1] @ [0.2, -0.1, 0] + rng.normal())
        draws = rng.uniform(-1, 1, (60_000, 3))
        kept = rng.random(len(draws)) < np.exp(-((draws @ directions[-1] - measured[-1]) ** 2) / 2)
        events.append(together(seed, draws[kept], 1))
    design = np.array(directions)[:, :2]
    covariance = np.linalg.inv(design.T @ design)
    catalogue = combine(events)
    assert catalogue.joint.pca.std == pytest.approx([*np.sqrt(np.linalg.eigvalsh(covariance)), 3**-0.5], rel=0.05)
    shared = catalogue.to_dict()["joint"]["shared"]
    best = optimize.lsq_linear(design, measured).x
    assert [shared[name]["median"] for name in ("dchi_2", "dchi_3")] == pytest.approx(best, abs=0.01)
    assert "Principal components" in str(catalogue)


def test_a_curved_likelihood_is_not_combined_jointly():
    normal = np.random.default_rng(3).normal(size=(2, SIZE, 2))
    curved = normal[1] * [1, 0.3] + np.outer(normal[1, :, 0] ** 2, [0, 0.5])
    catalogue = combine([together(0, normal[0], 20), together(1, curved, 20)])
    assert catalogue.joint is None
    assert "GW1 is not Gaussian" in catalogue.why_no_joint
