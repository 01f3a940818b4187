"""The whole chain, from LAL's waveform through bilby's detectors to its likelihood."""

import numpy as np
import pytest
from shortcuts import stacked

import dephase as dp
from dephase.likelihood.full import FullLikelihood

bilby = pytest.importorskip("bilby")
pytest.importorskip("lalsimulation")

EPOCH, DURATION, BAND = 1187008882.4, 8, {"minimum_frequency": 30.0, "maximum_frequency": 300.0}


def lal_source(f, mass_1, mass_2, chi_1, chi_2, dchi_3, luminosity_distance, theta_jn, phase, **_):
    spins = (abs(chi_1), np.pi * (chi_1 < 0), 0.0, abs(chi_2), np.pi * (chi_2 < 0), 0.0)
    options = {"waveform_approximant": "TaylorF2", "reference_frequency": 0.0, "NonGRDChi3": dchi_3, **BAND}
    # LAL's orbital phase runs the other way, from another origin.
    return bilby.gw.source.lal_binary_black_hole(
        f, mass_1, mass_2, luminosity_distance, *spins, theta_jn, np.pi / 2 - phase, **options
    )


@pytest.mark.parametrize("seed", range(3))
def test_network_likelihood_in_noise(seed):
    rng = np.random.default_rng(seed)
    model = dp.TaylorF2() + dp.PostNewtonian("dchi_3")
    source = {"mass_1": 9, "mass_2": 5, "chi_1": 0.4, "chi_2": -0.2, "dchi_3": 0.1, "snr": 30, "geocent_time": EPOCH}
    network = dp.network("H1", "L1", "V1", "K1")
    data = dp.inject(model, source, network, noise="gaussian", seed=seed, duration=DURATION, **BAND)

    timing = {"duration": DURATION, "sampling_frequency": 1024, "start_time": EPOCH + data.observations[0].segment[0]}
    f = bilby.core.utils.create_frequency_series(1024, DURATION)
    detectors = bilby.gw.detector.InterferometerList(network.channels)
    for detector, strain, psd in zip(detectors, stacked(data, "strain"), stacked(data, "psd"), strict=True):
        detector.minimum_frequency, detector.maximum_frequency = BAND.values()
        detector.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=f, psd_array=np.interp(f, data.frequencies, psd)
        )
        shift = np.exp(-2j * np.pi * f * (EPOCH - timing["start_time"]))
        detector.set_strain_data_from_frequency_domain_strain(
            np.interp(f, data.frequencies, strain, 0, 0) * shift, **timing
        )
    generator = bilby.gw.WaveformGenerator(
        **timing, frequency_domain_source_model=lal_source, parameter_conversion=lambda p: (p, [])
    )
    theirs, ours = bilby.gw.GravitationalWaveTransient(detectors, generator), FullLikelihood(model, data)

    steps = {"mass_1": 2e-3, "mass_2": 1e-3, "chi_1": 2e-3, "chi_2": 2e-3, "dchi_3": 2e-3, "geocent_time": 2e-4}
    steps |= dict.fromkeys(("ra", "dec", "psi", "theta_jn", "phase"), 0.05) | {"luminosity_distance": 5}
    for size in (0, 1, 1, 3):
        point = {name: data.injection[name] + size * step * rng.normal() for name, step in steps.items()}
        assert ours(point) == pytest.approx(theirs.log_likelihood_ratio(point), abs=0.02)
