"""Apparent deviations, and their causes."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from shortcuts import ran

import dephase as dp
from dephase.analysis.vetting import nuisances
from dephase.analysis.vetting.fits import Fit
from dephase.analysis.vetting.physics import Physics
from dephase.analysis.vetting.residuals import loudest_wavelet, scan
from dephase.analysis.vetting.vet import Vetter
from dephase.cli import main
from dephase.data.artefacts import Wavelet, with_glitches
from dephase.data.injection import gaussian_noise
from dephase.evidence.inference import infer
from dephase.evidence.preconditions import checked_prior

QUICK = "sampler.effective_samples=400"


def simulated(model, **source):
    source = {"mass_1": 30, "mass_2": 25, "snr": 25} | source
    return dp.inject(model, source, dp.network("H1", "L1"), duration=4, minimum_frequency=20, maximum_frequency=400)


def test_a_scan_has_a_mean_power_of_two_in_noise_and_finds_a_wavelet():
    data = simulated(dp.IMRPhenomD())
    observation = data.observations[0]
    noise = np.array([gaussian_noise(data, seed)[0] for seed in range(40)]) * np.sqrt(observation.weights)
    rows = scan(replace(data, observations=(observation,)), [noise], np.zeros(1), (-1.5, 1.5))
    np.testing.assert_allclose([row.power.mean() for row in rows], 2, rtol=0.35)
    found = loudest_wavelet(data, observation, Wavelet(-0.3, 70, 8, 12).whitened(observation), (-1, 1))
    assert (found.time, found.frequency, found.snr) == pytest.approx((-0.3, 70, 12), rel=0.07)


def test_the_evidence_of_a_glitch_apart_from_the_signal_has_a_closed_form():
    model, snr = dp.IMRPhenomD(), 10
    data = with_glitches(simulated(model), {"L1": [Wavelet(-0.45, 200, 8, snr)]})
    prior = {
        "chirp_mass": "Uniform(15, 35)",
        "mass_ratio": "Uniform(0.3, 1)",
        "luminosity_distance": "PowerLaw(2, 50, 3000)",
    }
    prior = checked_prior(model, data, prior)

    def fitted(data):
        return Fit(model, data, prior, infer(model, data, prior, [()], effective_samples=500)[()])

    found = nuisances.removed(nuisances.glitch, fitted(data), fitted)
    widths = np.array([3, 10, 30])
    expected = np.log(np.mean(np.exp(snr**2 / 2 * widths**2 / (1 + widths**2)) / (1 + widths**2)) / 4000)
    assert found.ln_bayes_factor == pytest.approx(expected, abs=0.3)
    assert (found.nuisance.detector, len(found.nuisance.wavelets)) == ("L1", 1)


@pytest.mark.slow
def test_a_true_deviation_survives_a_glitch_beside_it(monkeypatch):
    module = sys.modules[Vetter.__module__]
    monkeypatch.setattr(module, "further_physics", lambda gr: ())
    monkeypatch.setattr(module, "_BACKGROUND", 0)
    model = dp.IMRPhenomD() + dp.MergerRingdown("dbeta_2")
    prior = {
        "chirp_mass": "Uniform(15, 35)",
        "mass_ratio": "Uniform(0.3, 1)",
        "luminosity_distance": "PowerLaw(2, 50, 3000)",
        "dbeta_2": "Uniform(-5, 5)",
    }
    clean = simulated(model, dbeta_2=3, snr=35)
    data = with_glitches(clean, {"L1": [Wavelet(-0.3, 150, 6, 25)]})
    expected, result = (dp.run(model, each, prior, effective_samples=200) for each in (clean, data))
    vetted = dp.vet(model, data, result)
    assert expected.ln_bayes_factor > 20
    assert vetted.verdict == "deviation"
    # GR's wavelets take up some of the deviation, which costs it a part of its ln B but never adds to it.
    assert expected.ln_bayes_factor / 2 < vetted.vetting.ln_bayes_factor < expected.ln_bayes_factor + 1
    assert all(abs(each.amplitude - 1) < each.error for each in vetted.vetting.subsets)
    # An alternative that is not computed to its end shows a bound, and no rough number.
    calibration = vetted.vetting.alternatives[1]
    assert calibration.ln_bayes_factor is None
    assert vetted.vetting.tables()[0].rows[1][1] == f"below {vetted.vetting.ln_bayes_factor - 13:.1f}"


def test_a_lens_that_fits_well_does_not_keep_a_richer_waveform_from_being_tried(monkeypatch):
    lens = Physics("lensing", "a lens", {"lens_mass": "Uniform(120, 180)", "lens_offset": "Uniform(0.5, 0.7)"})
    richer = Physics("waveform", "a richer waveform", {}, "IMRPhenomXAS")
    monkeypatch.setattr(sys.modules[Vetter.__module__], "_alternatives", lambda gr: (lens, richer))
    monkeypatch.setattr(sys.modules[Vetter.__module__], "_BACKGROUND", 0)
    monkeypatch.setattr(Vetter, "_glitch", None)
    model = dp.IMRPhenomD() + dp.MergerRingdown("dbeta_2")
    data = simulated(dp.IMRPhenomD() + dp.PointLens(), lens_mass=150, lens_offset=0.6, snr=30)
    prior = {
        "chirp_mass": "Uniform(15, 35)",
        "mass_ratio": "Uniform(0.3, 1)",
        "luminosity_distance": "PowerLaw(2, 50, 5000)",
        "dbeta_2": "Uniform(-5, 5)",
    }
    vetting = dp.vet(model, data, dp.run(model, data, prior, effective_samples=200)).vetting
    lensed, tried = vetting.alternatives
    assert lensed.ln_bayes_factor > vetting.ln_bayes_factor + 15
    assert (tried.cause, tried.below) == ("waveform", lensed.ln_bayes_factor - 10)


def test_a_blip_is_explained_and_its_remedy_runs(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(list(map(str, arguments)))
        return capsys.readouterr().out

    study = next((shared / "faults" / "blip").glob("*.toml"))
    assert "it has not been vetted" in command(
        "run", study, "--set", QUICK, "--set", "sampler.vet=false", "--out", "a", "--no-report"
    )
    assert dp.load_result("a").verdict == "inconclusive"
    assert command("vet", "a", "--out", "b").startswith(
        "An apparent deviation is explained within GR, most probably by a glitch"
    )
    assert (tmp_path / "b" / "figures" / "residuals.png").exists()
    remedied = ran("b/remedy.toml", vet=True)
    assert remedied.verdict == "gr"
    assert remedied.vetting.residuals.check().passed


@pytest.mark.parametrize(
    ("path", "cause"),
    [("gw191109.toml", "glitch"), pytest.param("edge-on/study.toml", "waveform", marks=pytest.mark.slow)],
)
def test_a_run_on_recorded_strain_names_the_cause(shared, tmp_path, path, cause):
    result = ran(shared / "faults" / path, QUICK, vet=True)
    stored = dp.load_result(dp.save_result(result, tmp_path / "result.hdf5"))
    assert stored.ln_bayes_factor > 3
    assert (stored.to_dict()["verdict"], stored.to_dict()["explanations"][0]["cause"]) == ("explained", cause)
    assert stored.vetting == result.vetting
    # It leaves a combination, which says what it would have changed.
    other = ran(
        shared / "faults" / "sky-modes" / "study.toml",
        QUICK,
        *(f"test.{n}={'Uniform(-5, 5)' * (n in result.deviations)}" for n in {"dchi_3", *result.deviations}),
    )
    both, name = dp.combine([stored, other]), result.deviations[0]
    assert len(both.labels) == len(both.explained) == 1
    assert (
        both.deviations[name].bound
        == dp.combine([other]).deviations[name].bound
        != both.with_explained.deviations[name].bound
    )


@pytest.mark.slow
def test_a_true_deviation_is_announced(shared):
    result = ran(shared / "faults" / "hidden-deviation" / "study.toml", QUICK, vet=True)
    assert result.verdict == "deviation"
    assert max(result.vetting.background) < 10
    assert all(abs(each.amplitude - 1) < 3 * each.error for each in result.vetting.subsets)


def test_other_data_than_the_runs_are_refused():
    model = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3")
    prior = dict.fromkeys(("chirp_mass", "mass_ratio", "luminosity_distance", "dchi_3"), "auto")
    result = dp.run(model, simulated(model), prior, effective_samples=100)
    with pytest.raises(dp.InputError, match="not the model and data"):
        dp.vet(model, simulated(model, snr=26), result)
