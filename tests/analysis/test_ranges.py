"""Ranges that are found from the data, each deviation alone, and the LVK's tests from a study's keys."""

from dataclasses import replace

import numpy as np
import pytest

import dephase as dp
from dephase.analysis import ranges
from dephase.analysis.dispersion import amplitude
from dephase.study import Study

SOURCE = {"mass_1": 16, "mass_2": 9, "snr": 25, "theta_jn": 0.9}
AUTO = dict.fromkeys(("chirp_mass", "mass_ratio", "luminosity_distance"), "auto")
QUICK = {"effective_samples": 300}


def simulated(model, **source):
    return dp.inject(model, SOURCE | source, dp.network("H1", "L1"), minimum_frequency=25, maximum_frequency=512)


def study(test, **sections):
    document = {
        "waveform": {"model": "IMRPhenomD"},
        "detectors": {"H1": {}, "L1": {}},
        "injection": SOURCE,
        "test": test,
    }
    return Study(document | {"data": {"minimum_frequency": 25, "maximum_frequency": 512}} | sections)


@pytest.fixture(scope="module")
def automatic():
    model = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3")
    data = simulated(model)
    return model, data, dp.run(model, data, AUTO | {"dchi_3": "auto"}, use_injection=False)


def test_an_automatic_range_gives_the_interval_and_verdict_of_a_generous_one(automatic):
    model, data, result = automatic
    reach = result.prior.bounds("dchi_3")[1]
    generous = result.prior.replacing(
        {"chirp_mass": "UniformInComponentsChirpMass(5, 25)", "dchi_3": "Uniform(-30, 30)"}
    )
    fixed = dp.run(model, data, generous)
    ours, theirs = (np.quantile(each.test.samples["dchi_3"], [0.05, 0.5, 0.95]) for each in (result, fixed))
    np.testing.assert_allclose(ours, theirs, atol=0.05 * np.ptp(theirs))
    assert result.ln_bayes_factor - fixed.ln_bayes_factor == pytest.approx(np.log(30 / reach), abs=0.1)
    assert (result.verdict, result.cautions) == ("gr", [])
    assert f"dchi_3 within ±{reach:g}" in result.summary().answer
    # Had the generous range been the automatic one, the verdict would rest on the same number.
    assert replace(fixed, automatic=("dchi_3",)).deciding_ln_bayes_factor == pytest.approx(
        result.deciding_ln_bayes_factor, abs=0.3
    )


def test_the_ranges_do_not_depend_on_the_seed_and_are_stored(automatic, tmp_path):
    model, data, result = automatic
    other = dp.run(model, data, AUTO | {"dchi_3": "auto"}, use_injection=False, seed=5, **QUICK)
    stored = dp.load_result(dp.save_result(other, tmp_path / "result.hdf5"))
    assert stored.prior == result.prior
    assert stored.automatic == (*AUTO, "dchi_3")


def test_a_range_that_cuts_is_widened_and_the_evidence_is_for_the_final_one(automatic, monkeypatch):
    model, data, _ = automatic
    monkeypatch.setattr(ranges, "_WIDTHS", 1.0)
    monkeypatch.setattr(ranges, "_CHIRP_REACH", 0.05)
    result = dp.run(model, data, AUTO | {"dchi_3": "auto"}, effective_samples=1000)
    assert not any(result.edges.values())
    again = dp.run(model, data, result.prior, effective_samples=1000)
    for key, inference in again.hypotheses.items():
        assert result.hypotheses[key].ln_evidence == pytest.approx(inference.ln_evidence, abs=0.1)


def test_a_term_that_the_data_cannot_constrain_gets_no_bound():
    model = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3")
    data = simulated(model, mass_1=100, mass_2=90, snr=15)
    result = dp.run(model, data, AUTO | {"dchi_3": "auto"}, **QUICK)
    assert (result.bound("dchi_3"), result.verdict) == (None, "inconclusive")
    assert "cannot constrain dchi_3" in result.summary().answer


@pytest.mark.slow
def test_each_term_alone_agrees_with_separate_runs_and_finds_what_gr_misses():
    names = ("dchi_2", "dchi_7", "dalpha_2")
    model = dp.IMRPhenomD() + dp.PostNewtonian(*names[:2]) + dp.MergerRingdown(names[2])
    data = simulated(model, dchi_7=25)
    prior = {
        "chirp_mass": "Uniform(8, 14)",
        "mass_ratio": "Uniform(0.2, 1)",
        "luminosity_distance": "PowerLaw(2, 9, 4000)",
    }
    prior |= {"dchi_2": "Uniform(-2, 2)", "dchi_7": "Uniform(-60, 60)", "dalpha_2": "Uniform(-5, 5)"}
    found = dp.run_each(model, data, prior, use_injection=False, minimum_snr=15, effective_samples=1000)
    assert "post-inspiral SNR" in found.not_selected["dalpha_2"]
    assert np.hypot(found.snrs["inspiral"], found.snrs["post-inspiral"]) == pytest.approx(found.snrs["whole"], rel=0.02)
    assert found.each["dchi_7"].verdict == "deviation"
    for name, result in found.each.items():
        alone = dp.run(model, data, prior | {other: 0 for other in names if other != name}, effective_samples=1000)
        assert result.ln_bayes_factor == pytest.approx(alone.ln_bayes_factor, abs=0.15)
        assert result.prior == alone.prior


@pytest.mark.parametrize(
    ("name", "waveform", "source"),
    [
        ("dchi_3", {"parameterisation": "FTI"}, {}),
        ("dispersion_minus3", {}, {}),
        ("dispersion_4", {}, {}),
        ("dkappa_s", {}, {"chi_1": 0.7, "chi_2": 0.7}),
        ("birefringence_velocity", {}, {"theta_jn": 1.4}),
        ("birefringence_amplitude", {}, {}),
        ("acceleration", {}, {}),
        ("amplitude_33", {"model": "IMRPhenomXHM"}, {"mass_1": 30, "theta_jn": 1.2}),
    ],
)
@pytest.mark.slow
def test_each_of_the_lvks_tests_passes_gr_and_recovers_a_deviation(name, waveform, source):
    # Free spins would absorb a quadrupole, and they only slow the rest.
    prior = AUTO | {f"chi_{body}": source.get(f"chi_{body}", 0) for body in "12"}
    base = study({name: "auto"}, waveform={"model": "IMRPhenomD"} | waveform, injection=SOURCE | source, prior=prior)
    gr = dp.run(base.model(), base.data(), base.prior(), **QUICK)
    assert gr.verdict == "gr"
    assert 0.05 < gr.gr_quantiles[name] < 0.95
    true = 6 * gr.bound(name)
    deviated = base.with_values({f"injection.{name}": true})
    found = dp.run(deviated.model(), deviated.data(), deviated.prior(), **QUICK)
    low, high = np.quantile(found.test.samples[name], [0.01, 0.99])
    assert low < true < high
    assert found.verdict == "deviation"


def test_dispersion_in_physical_units():
    mass = study({"graviton_mass": "Uniform(0, 1e-21)"}).prior().distributions["dispersion_0"]
    np.testing.assert_allclose(amplitude(0, mass.quantile(np.array([0.2, 1]))) ** 0.5, [2e-22, 1e-21])
    given = study({"a_alpha_2p5": "Uniform(-1e-13, 2e-13)"}).prior().bounds("dispersion_2p5")
    np.testing.assert_allclose(amplitude(2.5, np.array(given)), [-1e-13, 2e-13])


def test_a_prior_file_with_the_window_of_fti_asks_for_fti(tmp_path):
    (tmp_path / "fti.prior").write_text("dchi_0 = Uniform(-1, 1)\nf_window_div_f_peak = 0.35\nNumCycles = 1.0\n")
    prior = AUTO | {"file": str(tmp_path / "fti.prior")}
    assert study({}, prior=prior).model() == dp.IMRPhenomD() + dp.FTI("dchi_0", taper=0.35)
    with pytest.raises(dp.InputError, match="window of FTI"):
        study({}, prior=prior, waveform={"model": "IMRPhenomD", "parameterisation": "tiger"})


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"prior": AUTO | {"chi_1": "auto"}}, 'chi_1 cannot be "auto"'),
        ({"injection": SOURCE | {"snr": "auto"}}, "injection.snr"),
        ({"test": {"a_alpha_0": "auto", "graviton_mass": "auto"}}, "twice"),
        ({"test": {"graviton_mass": "Uniform(-1e-21, 1e-21)"}}, "from 0 up"),
        ({"detectors": {"ET": {}, "LISA": {"constellation_phase": 1}}}, "follows from the date"),
    ],
)
def test_mistakes_are_named(sections, message):
    with pytest.raises(dp.InputError, match=message):
        study(**{"test": {"dchi_3": "auto"}} | sections)


def test_noise_alone_has_no_automatic_range():
    model = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3")
    network, source = dp.network("H1", "L1"), {"mass_1": 40, "mass_2": 40, "snr": 0.1}
    data = dp.inject(model, source, network, noise="gaussian", duration=4, minimum_frequency=20, maximum_frequency=256)
    with pytest.raises(dp.InputError, match="needs a signal"):
        dp.run(model, data, AUTO | {"dchi_3": "auto"}, use_injection=False)
