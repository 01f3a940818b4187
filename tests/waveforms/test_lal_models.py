"""LAL's models in batches and on any frequencies, against plain calls of LAL for one source each."""

import lal
import lalsimulation
import numpy as np
import pytest

import dephase as dp
from dephase.evidence.inference import infer

TIDAL = ["IMRPhenomD_NRTidalv2", "IMRPhenomPv2_NRTidalv2", "IMRPhenomXAS_NRTidalv2", "IMRPhenomXAS_NRTidalv3"]


def stars(count):
    rng = np.random.default_rng(3)
    ranges = {"mass_1": (1.4, 1.9), "mass_2": (1.0, 1.4), "lambda_1": (100, 4000), "lambda_2": (100, 4000)}
    return {name: rng.uniform(*ends, count) for name, ends in ranges.items()} | {"luminosity_distance": np.ones(count)}


@pytest.mark.parametrize("name", TIDAL)
def test_each_spinning_star_of_a_batch_has_its_own_quadrupole(name):
    f, sources = np.geomspace(40, 700, 50), stars(4)
    found = dp.LALModel(name).polarisations(f, sources | {"chi_1": 0.3, "chi_2": -0.2})[0]
    sequence = lal.CreateREAL8Sequence(len(f) + 1)
    sequence.data = np.append(f, 8192)
    for own, (mass_1, mass_2, lambda_1, lambda_2, _) in zip(found, zip(*sources.values(), strict=True), strict=True):
        tides = lal.CreateDict()
        lalsimulation.SimInspiralWaveformParamsInsertTidalLambda1(tides, lambda_1)
        lalsimulation.SimInspiralWaveformParamsInsertTidalLambda2(tides, lambda_2)
        binary = (mass_1 * lal.MSUN_SI, mass_2 * lal.MSUN_SI, 0, 0, 0.3, 0, 0, -0.2, 20, 1e6 * lal.PC_SI, 0)
        plus, _ = lalsimulation.SimInspiralChooseFDWaveformSequence(
            0, *binary, tides, getattr(lalsimulation, name), sequence
        )
        np.testing.assert_allclose(own, plus.data.data[:-1], rtol=1e-7)


@pytest.mark.parametrize("name", TIDAL[2:])
def test_the_continuous_phase_of_a_tidal_model_is_that_of_its_waveform(name):
    model, f = dp.LALModel(name), np.geomspace(40, 700, 50)
    source = model.intrinsic(stars(4)) | {"luminosity_distance": np.ones(4), "time": np.zeros(4)}
    amplitude, phase = model.face_on(source, f)
    left = amplitude * np.exp(1j * (model.phase(source, f) - phase))
    np.testing.assert_allclose(np.angle(left / left[:, :1]), 0, atol=1e-6)


def test_a_search_on_a_long_grid_finds_hidden_tides():
    model = dp.LALModel("IMRPhenomXAS_NRTidalv3") + dp.PostNewtonian("dchi_3")
    source = {"mass_1": 1.5, "mass_2": 1.2, "chi_1": 0.04, "lambda_1": 1500, "lambda_2": 3000, "snr": 60}
    data = dp.inject(model, source, dp.network("H1"), duration=32, minimum_frequency=45, maximum_frequency=600)
    prior = {"chirp_mass": "Uniform(1.16, 1.17)", "mass_ratio": "Uniform(0.6, 1)", "dchi_3": 0.0}
    prior |= dict.fromkeys(("chi_1", "chi_2"), "Uniform(-0.05, 0.05)") | {"luminosity_distance": "PowerLaw(2, 1, 200)"}
    found = infer(model, data, dp.Prior(prior), [()], effective_samples=200, use_injection=False, threads=1)[()]
    low, high = np.quantile(found.samples["lambda_tilde"], [0.05, 0.95])
    assert 1000 < low < data.injection["lambda_tilde"] < high < 3500
    assert found.max_ln_likelihood == pytest.approx(60**2 / 2, abs=1.5)


@pytest.mark.parametrize("name", ["IMRPhenomXO4a", "IMRPhenomXPNR"])
def test_a_band_may_start_above_the_reference_frequency(name):
    source = {"chirp_mass": 20, "mass_ratio": 0.5, "luminosity_distance": 1, "a_1": 0.6, "tilt_1": 1, "theta_jn": 1}
    f, model = np.arange(20, 300, 0.25), dp.LALModel(name)
    whole, upper = (model.polarisations(band, source)[0] for band in (f, f[40:]))
    # LAL interpolates these models' precession on a grid that follows the frequencies asked for.
    np.testing.assert_allclose(upper, whole[40:], rtol=3e-3)
