"""IMRPhenomXPHM with TIGER's terms on GW150914's strain, against bilby's likelihood with bilby_tgr's waveforms."""

import bilby
import numpy as np
import pytest
from bilby_tgr.tiger.source import lal_binary_black_hole_TIGER_PhenomX
from shortcuts import ran

import dephase as dp
from dephase.likelihood.full import FullLikelihood
from dephase.model import named_model
from dephase.parameters import PHENOM_X, POST_NEWTONIAN

TERMS = (*POST_NEWTONIAN, *PHENOM_X)
#: On a uniform grid LAL interpolates by default, which its interface for any frequencies does not.
EXACT = {"PhenomXHMThresholdMband": 0, "PhenomXPHMThresholdMband": 0}


def calibration_files(shared):
    return {name: shared / f"data/calibration/GW150914_{name}.txt" for name in ("H1", "L1")}


def in_bilby(data, calibrated=False):
    """bilby's likelihood for the same bins of the same strain."""
    start, end = data.observations[0].segment
    timing = {"duration": end - start, "sampling_frequency": 2048, "start_time": data.epoch + start}
    f = bilby.core.utils.create_frequency_series(2048, end - start)
    detectors = bilby.gw.detector.InterferometerList(data.instrument.channels)
    for detector, own in zip(detectors, data.observations, strict=True):
        detector.minimum_frequency, detector.maximum_frequency = band = data.band
        psd = np.interp(f, own.frequencies, own.psd[0])
        detector.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(frequency_array=f, psd_array=psd)
        strain = np.interp(f, own.frequencies, own.strain[0], 0, 0) * np.exp(2j * np.pi * f * start)
        detector.set_strain_data_from_frequency_domain_strain(strain, **timing)
        if calibrated:
            detector.calibration_model = bilby.gw.calibration.CubicSpline(f"recalib_{detector.name}_", *band, 10)
    generator = bilby.gw.WaveformGenerator(
        **timing,
        frequency_domain_source_model=lal_binary_black_hole_TIGER_PhenomX,
        parameter_conversion=bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters,
        waveform_arguments={"waveform_approximant": "IMRPhenomXPHM", "reference_frequency": 20.0, **EXACT},
    )
    likelihood = bilby.gw.GravitationalWaveTransient(detectors, generator)
    return lambda point: likelihood.log_likelihood_ratio(dict.fromkeys(TERMS, 0.0) | point)


def rows(samples, count):
    kept = {name: column for name, column in samples.items() if not name.endswith("_source") and name[:4] != "chi_"}
    return [{name: float(column[row]) for name, column in kept.items()} for row in range(count)]


@pytest.mark.parametrize("calibrated", [False, True])
def test_random_precessing_sources_with_every_term(shared, calibrated):
    files = [f"detectors.{name}.calibration={path}" for name, path in calibration_files(shared).items()]
    study = dp.load_study(shared / "studies/gw150914-xphm.toml", files * calibrated)
    data, rng = study.data(), np.random.default_rng(1)
    samples = study.prior().replacing({"luminosity_distance": "Uniform(300, 900)"}).sample(rng, 12)
    samples |= {name: rng.normal(0, 0.003 if "minus" in name else 0.2, 12) for name in TERMS}
    for detector in data.instrument.detectors * calibrated:
        samples |= zip(detector.calibration.names, rng.normal(0, 0.05, (20, 12)), strict=True)
    theirs = in_bilby(data, calibrated)
    ours = FullLikelihood(named_model("IMRPhenomXPHM", TERMS), data)(samples)
    # LAL's own rounding can move ln L of a poor fit by 0.1 when a spin changes in its 14th digit.
    blurred = [[theirs(point | {"a_1": point["a_1"] + k * 1e-14}) for k in range(5)] for point in rows(samples, 12)]
    assert np.all(np.abs(ours[:, None] - blurred).min(axis=1) < 0.02)
    assert np.median(np.abs(ours[:, None] - blurred)) < 1e-3


@pytest.mark.parametrize("corrects", ["data", "template"])
def test_the_calibration_prior_is_bilbys(shared, corrects):
    path = calibration_files(shared)["H1"]
    keys = [f"detectors.H1.calibration={path}", f"detectors.H1.calibration_corrects={corrects}"]
    data = dp.load_study(shared / "studies/gw150914-xphm.toml", keys).data()
    calibration = data.instrument.detectors[0].calibration
    theirs = bilby.gw.prior.CalibrationPriorDict.from_envelope_file(
        path, *data.band, 10, "H1", correction_type=corrects
    )
    expected = [(theirs[name].mu, theirs[name].sigma) for name in calibration.names]
    np.testing.assert_allclose(np.transpose(calibration.prior), expected, atol=2e-4)


def test_samples_give_their_stored_likelihood_in_bilby(shared):
    path = shared / "studies/gw150914-xphm.toml"
    files = [f"detectors.{name}.calibration={path}" for name, path in calibration_files(shared).items()]
    result = ran(path, *files, "sampler.effective_samples=200")
    theirs, points = in_bilby(dp.load_study(path).data(), True), rows(result.test.samples, 30)
    np.testing.assert_allclose(
        [theirs(point) for point in points], result.test.samples["log_likelihood"][:30], atol=0.06
    )
    assert result.ln_bayes_factor == pytest.approx(-1.09, abs=0.4)
    medians = result.posterior.median()
    # The LVK's values for GW150914 in GWTC-1, with their 90% intervals.
    assert medians["final_spin"] == pytest.approx(0.69, abs=0.05) and medians["redshift"] == pytest.approx(
        0.09, abs=0.03
    )
    assert medians["final_mass_source"] == pytest.approx(63.1, abs=6)
    assert medians["H1_optimal_snr"] == pytest.approx(20, abs=1.5) and medians["L1_optimal_snr"] == pytest.approx(
        14, abs=1.5
    )
