"""LAL's models in batches and on any frequencies, against plain calls of LAL for one source each."""

import lal
import lalsimulation
import numpy as np
import pytest

import dephase as dp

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


@pytest.mark.parametrize("name", ["IMRPhenomXO4a", "IMRPhenomXPNR"])
def test_a_band_may_start_above_the_reference_frequency(name):
    source = {"chirp_mass": 20, "mass_ratio": 0.5, "luminosity_distance": 1, "a_1": 0.6, "tilt_1": 1, "theta_jn": 1}
    f, model = np.arange(20, 300, 0.25), dp.LALModel(name)
    whole, upper = (model.polarisations(band, source)[0] for band in (f, f[40:]))
    # LAL interpolates these models' precession on a grid that follows the frequencies asked for.
    np.testing.assert_allclose(upper, whole[40:], rtol=3e-3)
