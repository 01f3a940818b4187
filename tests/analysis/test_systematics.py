"""The bias that a forecast predicts when another model made the injection, against exact runs and a closed form."""

import json

import numpy as np
import pytest

import dephase as dp
from dephase.analysis.forecast_summary import summarise_forecast
from dephase.cli import main

MODEL = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3")
PRIOR = {
    "chirp_mass": "Uniform(12, 18)",
    "mass_ratio": "Uniform(0.1, 1)",
    "chi_1": 0,
    "chi_2": 0,
    "luminosity_distance": "PowerLaw(2, 5, 5000)",
    "dchi_3": "Uniform(-1, 1)",
}


def injected(maker, snr, **values):
    source = {"mass_1": 30, "mass_2": 10, "theta_jn": 0.5, "snr": snr, **values}
    return dp.inject(maker, source, dp.network("H1"), maximum_frequency=512)


@pytest.fixture(scope="module")
def predicted():
    return dp.forecast(MODEL, injected(dp.LALModel("IMRPhenomXAS"), 40), PRIOR)


@pytest.mark.parametrize("sigmas", [1, 3])
def test_a_run_without_noise_is_as_far_from_gr_as_predicted(predicted, sigmas):
    expected = predicted.systematics["dchi_3"]
    data = injected(dp.LALModel("IMRPhenomXAS"), expected[f"snr_{sigmas}_sigma"])
    samples = dp.run(MODEL, data, PRIOR).test.samples["dchi_3"]
    assert np.median(samples) == pytest.approx(expected["bias"], rel=0.1)
    assert abs(np.median(samples)) / samples.std() == pytest.approx(sigmas, rel=0.1)


def test_a_term_that_imitates_the_tested_one_is_its_bias():
    """A ppE term with b = -2 is the 1.5PN term, whose coefficient is -16π. So large a bias exceeds the prior's σ."""
    eta, shift = 30 * 10 / 40**2, 0.15
    maker = dp.IMRPhenomD() + dp.PPE("ppe_minus2")
    data = injected(maker, 100, ppe_minus2=3 / 128 * eta**-0.6 * -16 * np.pi * shift)
    found = dp.forecast(MODEL, data, PRIOR | {"dchi_3": "Uniform(-0.2, 0.2)"}).systematics["dchi_3"]
    assert found["bias"] == pytest.approx(shift, rel=0.02)
    # A likelihood of width w and a prior of width s give a posterior 1σ from zero if w²(w² + s²) = shift² s².
    s = 0.4 / 12**0.5
    w = np.sqrt((np.sqrt(s**4 + 4 * shift**2 * s**2) - s**2) / 2)
    assert found["snr_1_sigma"] == pytest.approx(100 * found["sigma"] / w, rel=0.05)


def test_the_summary_cautions_only_above_the_snr_of_one_sigma(predicted):
    louder = dp.forecast(MODEL, injected(dp.LALModel("IMRPhenomXAS"), 100), PRIOR)
    marks = [
        [c.mark for c in summarise_forecast(each).checks if "two models" in c.text] for each in (predicted, louder)
    ]
    assert marks == [["ok"], ["caution"]]
    assert louder.systematics["dchi_3"]["snr_3_sigma"] == pytest.approx(
        predicted.systematics["dchi_3"]["snr_3_sigma"], rel=0.05
    )


def test_the_closed_forms_are_flagged_when_the_test_cannot_fit_the_signal_either(predicted):
    found = dp.forecast(MODEL, injected(dp.LALModel("IMRPhenomXHM"), 100, theta_jn=1.2), PRIOR)
    assert found.ln_bayes_factor["extended"] > found.ln_bayes_factor["best"] + 10
    flagged = [any("cannot fit" in text for text in each.caveats["extended"]) for each in (found, predicted)]
    assert flagged == [True, False]


def test_one_model_has_no_systematics():
    found = dp.forecast(MODEL, injected(MODEL, 40, dchi_3=0.1), PRIOR)
    assert found.systematics == {}
    assert "waveform model" not in str(summarise_forecast(found))


def test_the_command_shows_the_bias_and_says_what_each_formula_is(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    changes = ["injection.model=IMRPhenomXAS", "injection.snr=80", "test.dbeta_2="]
    for words in (["init", "network"], ["forecast", "network.toml", "--out", "two", *(f"--set={c}" for c in changes)]):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(words)
    bias = json.loads((tmp_path / "two/forecast.json").read_text("utf-8"))["systematics"]["dchi_3"]["bias"]
    for text in (capsys.readouterr().out, (tmp_path / "two/report.html").read_text("utf-8")):
        assert f"{bias:.4g}" in text
        assert "ρ²(1 - FF²)/2 + W + N ln FF" in text
    assert (tmp_path / "two/figures/forecast-systematics.png").exists()
