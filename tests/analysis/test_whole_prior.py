"""Posteriors with distant maxima, plateaus and several places on the sky, which an expansion about one peak loses."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from shortcuts import problem, ran

import dephase as dp
from dephase.evidence.inference import infer
from validation import invariants, open_data


def interval(result, name):
    return np.quantile(result.test.samples[name], [0.05, 0.95])


def test_a_deviation_far_from_gr_is_found_in_real_noise(shared):
    path = shared / "faults/hidden-deviation/study.toml"
    whole, part = ran(path), ran(path, "test.dchi_7=Uniform(30, 50)")
    assert whole.ln_bayes_factor > 33.6
    assert whole.ln_bayes_factor == pytest.approx(part.ln_bayes_factor + np.log(20 / 200), abs=0.15)
    assert interval(whole, "dchi_7") == pytest.approx([32, 46], abs=1.5)


def test_every_seed_finds_every_place_on_the_sky(shared):
    study = dp.load_study(shared / "faults/sky-modes/study.toml")
    found = [infer(study.model(), study.data(), study.prior(), [()], seed=seed)[()] for seed in range(4)]
    assert np.ptp([each.ln_evidence for each in found]) < 0.1
    northern = [np.mean(each.samples["dec"] > 0) for each in found]
    assert np.ptp(northern) < 0.06 and 0.1 < northern[0] < 0.9


@pytest.mark.parametrize("name", ["GW200128_022011", "GW190421_213856"])
@pytest.mark.slow
def test_seeds_agree_on_open_events(shared, name):
    found = open_data.on_five_seeds(next(event for event in open_data.open_events() if event["event"] == name))
    assert found["spread"] < 0.12 and found["share"] < 0.05


def test_a_plateau_eight_nats_down_is_counted_by_run_and_forecast(shared):
    result, study = ran(shared / "faults/plateau.toml"), dp.load_study(shared / "faults/plateau.toml")
    assert result.ln_bayes_factor == pytest.approx(-6.30, abs=0.08)
    assert interval(result, "dchi_minus2") == pytest.approx([-10.8, 10.2], abs=2.5)
    assert dp.forecast(study.model(), study.data(), study.prior()).ln_bayes_factor["best"] == pytest.approx(
        -6.3, abs=0.15
    )


@pytest.mark.slow
def test_the_evidence_of_gr_does_not_depend_on_the_test(shared):
    path, estimated = shared / "studies/gw150914.toml", ("detectors.H1.asd=", "detectors.L1.asd=")
    others = [ran(path, *estimated, "test.dchi_3=", "test.dchi_0=Uniform(-20, -2)", f"seed={s}") for s in range(2)]
    expected = ran(path, *estimated).gr.ln_evidence
    assert [each.gr.ln_evidence for each in others] == pytest.approx([expected] * 2, abs=0.07)


@pytest.mark.slow
def test_a_signal_that_gr_cannot_fit_at_all_costs_few_calls_with_any_seed(shared):
    study = dp.load_study(shared / "faults/slow-seed.toml")
    results = [dp.run(study.model(), study.data(), study.prior(), seed=s, effective_samples=300) for s in (0, 1)]
    assert results[0].ln_bayes_factor == pytest.approx(results[1].ln_bayes_factor, abs=0.4)
    assert max(each.gr.likelihood_calls + each.test.likelihood_calls for each in results) < 300_000


def test_a_faint_forecast_counts_the_bulk_of_the_prior_and_gives_no_bound(shared):
    from dephase.analysis.theories import theory_bounds

    study = dp.load_study(shared / "faults/faint-forecast.toml")
    found = dp.forecast(study.model(), study.data(), study.prior())
    assert found.ln_bayes_factor["best"] == pytest.approx(-0.29, abs=0.3)
    assert "ω >" not in str(theory_bounds(found.test_nodes, prior=study.prior()))


def test_the_forecast_width_of_dispersion_holds_at_equal_masses():
    model = dp.TaylorF2() + dp.Dispersion("dispersion_0")
    source = {"mass_1": 1.47, "mass_2": 1.47, "snr": 10, "theta_jn": 0.5, "ra": 1, "dec": 0.3, "psi": 0.2}
    data = dp.inject(model, source, dp.network("H1", sensitivity="design"), minimum_frequency=10)
    prior = {"chirp_mass": "Uniform(1.27, 1.29)", "mass_ratio": "Uniform(0.3, 1)", "chi_1": 0, "chi_2": 0}
    prior |= {"luminosity_distance": "PowerLaw(2, 1, 600)", "dispersion_0": "Uniform(-3e7, 3e7)"}
    exact = dp.run(model, data, prior, effective_samples=1000).posterior["dispersion_0"].std()
    assert dp.forecast(model, data, prior).sigma_with_prior["dispersion_0"] == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize("number", [16, 80], ids=["beside a plateau", "in a corner"])
@pytest.mark.slow
def test_invariants_where_the_best_fit_is_hard_to_reach(number):
    found = invariants.compute("IMRPhenomD", {"number": number})
    assert max(abs(miss) for miss, _ in found["misses"].values()) < 0.15


def test_hiding_the_injection_is_the_same_as_having_none():
    model, data, prior = problem("network")
    hidden = dp.run(model, data, prior, use_injection=False, effective_samples=300)
    assert (
        hidden.ln_bayes_factor
        == dp.run(model, replace(data, injection=None), prior, effective_samples=300).ln_bayes_factor
    )


def test_only_a_second_search_may_call_a_posterior_complete():
    result = dp.run(*problem(), effective_samples=300)
    unchecked = {key: replace(each, completeness=None) for key, each in result.hypotheses.items()}
    marks = [
        next(check.mark for check in each.summary().checks if "second search" in check.text)
        for each in (result, replace(result, hypotheses=unchecked))
    ]
    assert marks == ["ok", "note"]


def test_cautions_come_first_and_none_is_about_extremal_spins(shared):
    checks = (
        ran(shared / "faults/plateau.toml", "prior.geocent_time=Uniform(-0.1, 0.0)", "data.trigger_time=0")
        .summary()
        .checks
    )
    assert checks[0].mark == "caution" and "geocent_time" in checks[0].text
    assert not any("chi_1" in check.text for check in checks)


@pytest.mark.slow
def test_a_precessing_mode_that_the_search_ranks_low_is_found(shared):
    """Aligned templates prefer a chirp mass of 22.5 by 11 nats. With precession the true 18.0 wins by 23."""
    from validation.impostors import drawn

    rng = np.random.default_rng([2718, 0, *b"waveform"])
    for _ in range(5):
        with suppress(dp.InputError):
            _, data, prior = drawn("waveform", rng)
    prior = {name: prior[name] for name in ("chirp_mass", "mass_ratio", "luminosity_distance")}
    found = dp.run(dp.LALModel("IMRPhenomXPHM"), data, prior, effective_samples=200, vet=False).gr
    assert np.median(found.samples["chirp_mass"]) == pytest.approx(18.0, abs=0.3)
    assert np.median(found.samples["chi_p"]) == pytest.approx(0.73, abs=0.1)


def test_a_large_deviation_on_a_model_of_lal_keeps_its_whole_ridge():
    """IMRPhenomD's ridge leaves this one towards equal masses, where nearly half of the evidence lies."""
    model = dp.LALModel("IMRPhenomXAS") + dp.PostNewtonian("dchi_3")
    source = {"chirp_mass": 23.5, "mass_ratio": 0.64, "dchi_3": 4, "snr": 48}
    data = dp.inject(model, source, dp.network("H1"), duration=4, minimum_frequency=20, maximum_frequency=512)
    prior = {
        "chirp_mass": "Uniform(18, 39)",
        "luminosity_distance": "PowerLaw(2, 1, 2000)",
        "dchi_3": "Uniform(-10, 10)",
    }
    prior |= dict.fromkeys(("chi_1", "chi_2"), "Uniform(-1, 1)")

    def within(low, high):
        own = dp.Prior(prior | {"mass_ratio": f"Uniform({low}, {high})"})
        found = infer(model, data, own, [("dchi_3",)], effective_samples=500, threads=1)["dchi_3",]
        return found.ln_evidence + np.log(high - low), found.samples["mass_ratio"]

    (whole, ratios), (lower, _), (upper, _) = within(0.125, 1), within(0.125, 0.8), within(0.8, 1)
    assert whole == pytest.approx(np.logaddexp(lower, upper), abs=0.1)
    assert np.mean(ratios > 0.8) == pytest.approx(np.exp(upper - whole), abs=0.05)


@pytest.mark.slow
def test_strong_precession_that_imitates_part_of_a_deviation_is_found():
    """GR's modes near the search's maxima reach a ln L of 115, and edge-on binaries with large spins pass 140."""
    model, told, prior, _ = invariants.random_problem(2004, "IMRPhenomXPHM")
    result = dp.run(model, replace(told, injection=None), prior, seed=1, effective_samples=500)
    assert result.gr.max_ln_likelihood > 135
    assert np.median(result.gr.samples["chi_p"]) > 0.5
    assert "may be too low" in str(result.summary())
