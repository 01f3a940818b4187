import numpy as np
import pytest
from shortcuts import stacked

from dephase.data.injection import inject
from dephase.data.signal import as_source, envelopes_and_phases
from dephase.detectors.space import LISA, Taiji
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.full import FullLikelihood
from dephase.model import IMRPhenomD
from validation.harness import reference

NAMES = {
    "total_mass": "total_mass",
    "mass_ratio": "inverse_mass_ratio",
    "chi1": "chi_1",
    "chi2": "chi_2",
    "distance_mpc": "luminosity_distance",
    "inclination": "theta_jn",
    "polarization": "psi",
    "phase": "phase",
    "t_c": "barycentre_time",
    "longitude": "ecliptic_longitude",
    "latitude": "ecliptic_latitude",
}
SOURCE = {"total_mass": 1e6, "mass_ratio": 0.5, "luminosity_distance": 5000}


def at_frequencies(model, data, parameters, f):
    """Each channel's signal."""
    source = as_source(model, data, parameters)
    envelopes, phases = envelopes_and_phases(model, data.observations[0], source, f)
    return np.sum(envelopes * np.exp(-1j * phases) * model.turns(source["phase"])[:, None], axis=1)


def renamed(parameters):
    return {NAMES[name]: value for name, value in parameters.items()}


@pytest.mark.parametrize("index", range(8))
def test_response_snr_and_likelihood_match_lisabeta(index):
    case = reference("lisa-response")["sources"][index]
    model, parameters, f = IMRPhenomD(), renamed(case["parameters"]), np.array(case["f"])
    data = inject(model, parameters, LISA())
    ours = at_frequencies(model, data, parameters, f) * LISA().tdi_factors(f)
    ours = ours * np.exp(-2j * np.pi * f * data.epoch)
    for channel, name in zip(ours, "AET", strict=True):
        np.testing.assert_allclose(channel, np.array(case[f"{name}_re"]) - 1j * np.array(case[f"{name}_im"]), rtol=2e-3)
    psd = LISA().psd(f) * np.abs(LISA().tdi_factors(f)) ** 2
    np.testing.assert_allclose(psd[[0, 2]], [case["S_A"], case["S_T"]], rtol=1e-9)
    assert data.injection["snr"] == pytest.approx(case["snr"]["total"], rel=1e-4)
    for likelihood in (FullLikelihood(model, data), CompressedLikelihood(model, data, parameters, 256)):
        for nearby in case["nearby"]:
            drop = likelihood(renamed(nearby["parameters"])) - likelihood(parameters)
            assert drop == pytest.approx(nearby["log_likelihood"], rel=1e-3)


def test_the_merger_arrives_after_the_light_travel_time_from_the_barycentre():
    """A source in the direction of the constellation reaches it 499 s before the barycentre."""
    source = SOURCE | {"ecliptic_longitude": 0.0, "ecliptic_latitude": 0.0, "theta_jn": 0.3}
    data = inject(IMRPhenomD(), source, LISA())
    times = np.arange(-900.0, 900, 10)
    whitened = (
        stacked(data, "strain")
        * data.observations[0].bandwidths
        / np.sqrt(stacked(data, "psd"))
        * (data.frequencies > 3e-3)
    )
    power = np.sum(np.abs(whitened @ np.exp(2j * np.pi * np.outer(data.frequencies, times))) ** 2, axis=0)
    assert -499 - 150 < times[power.argmax()] < -499 + 30


def test_the_foreground_is_near_lisabetas():
    """Its fit is another one, which raises the PSD of A by these shares in one year."""
    f = np.geomspace(2e-4, 5e-3, 7)[:5]
    excess = LISA(foreground=True).psd(f)[0] / LISA().psd(f)[0] - 1
    np.testing.assert_allclose(excess, [0.1124, 0.543, 1.904, 4.713, 7.458], rtol=0.15)


def test_foreground_phase_and_taiji_change_the_snr():
    def snr(instrument):
        return inject(IMRPhenomD(), SOURCE, instrument).injection["snr"]

    assert snr(LISA(foreground=True)) < snr(LISA()) < snr(Taiji())
    assert snr(LISA(constellation_phase=1.0)) != pytest.approx(snr(LISA()), rel=0.01)
    assert snr(LISA(constellation_phase=2 * np.pi)) == pytest.approx(snr(LISA()), rel=1e-9)
