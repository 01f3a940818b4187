"""Sites and missions of one's own, and networks that mix them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import simpson
from shortcuts import stacked

import dephase as dp
from dephase.arrays import Complex
from dephase.cosmology import SPEED_OF_LIGHT
from dephase.detectors.constellation import mean_response
from dephase.detectors.ground import GroundResponse
from dephase.detectors.noise import NoiseCurve
from dephase.detectors.orbits import ORBIT_RADIUS

ANGLES = {"theta_jn": 0.7, "psi": 0.4, "phase": 1.0}
ON_EARTH = {"mass_1": 39, "mass_2": 32, "luminosity_distance": 410, "ra": 1.7, "dec": -0.6, **ANGLES}
ON_EARTH |= {"geocent_time": 1.8e9}
IN_SPACE = {"total_mass": 1e6, "mass_ratio": 0.5, "luminosity_distance": 2e4, **ANGLES}
IN_SPACE |= {"ecliptic_longitude": 1.0, "ecliptic_latitude": 0.3}


def snr(instrument, source=IN_SPACE, model=None, **options):
    return dp.inject(model or dp.IMRPhenomD(), source, instrument, **options).injection["snr"]


def test_a_site_with_livingstons_coordinates_is_l1():
    """The coordinates are those of bilby's L1.interferometer."""
    latitude, longitude = 30 + 33 / 60 + 46.4195 / 3600, -(90 + 46 / 60 + 27.2654 / 3600)
    site = dp.Site(latitude, longitude, 197.7165, 287.7165, -6.574, -3.121e-4, -6.107e-4)
    own, known = (
        dp.inject(dp.IMRPhenomD(), ON_EARTH, each) for each in (dp.detector("X", site=site), dp.network("L1"))
    )
    np.testing.assert_allclose(stacked(own, "strain"), stacked(known, "strain"), rtol=1e-5)


def test_ligo_india_is_bilbys():
    bilby = pytest.importorskip("bilby")
    theirs, (ours,) = bilby.gw.detector.get_empty_interferometer("A1"), dp.detector("A1").interferometers
    np.testing.assert_allclose([ours.x_arm, ours.y_arm], [theirs.x, theirs.y], atol=1e-6)
    np.testing.assert_allclose(np.multiply(ours.vertex, SPEED_OF_LIGHT), theirs.vertex, atol=1)


@given(st.floats(0, 6.2), st.floats(-1.5, 1.5), st.floats(0, 3.1), st.floats(10, 6000))
def test_the_finite_arm_response_is_the_strain_summed_along_the_light(longitude, latitude, psi, f):
    (arms,) = dp.detector("CE40").interferometers
    response = GroundResponse((arms,), finite_arms=True)
    source = {"longitude": longitude, "latitude": latitude, "psi": psi, "time": 0.0}
    frame = response.geometry({name: np.asarray(value) for name, value in source.items()}, np.zeros(()))
    (found,), _ = response(frame, np.array([f]), None, Complex(1.0, 0.0), Complex(0.0, 0.6))
    k, p, q = (np.array(frame[name], float) for name in "kpr")
    tensor = np.outer(p, p) - np.outer(q, q) + 0.6j * (np.outer(p, q) + np.outer(q, p))

    def along(arm):
        """The light leaves the vertex at t = -2L, is reflected at -L and is back at 0."""
        t = np.linspace(-2 * arms.length, 0, 2001)
        distance = arms.length - np.abs(t + arms.length)
        return (
            arm @ tensor @ arm * simpson(np.exp(2j * np.pi * f * (t - distance * (k @ arm))), x=t) / (2 * arms.length)
        )

    assert found.joined()[0] == pytest.approx((along(np.array(arms.x_arm)) - along(np.array(arms.y_arm))) / 2, abs=1e-8)


def test_the_snrs_of_any_network_add_in_squares():
    members = [dp.detector("ETS"), dp.detector("CE20"), dp.detector("A1", "O5")]
    ground = sum(snr(each, ON_EARTH) ** 2 for each in members)
    assert snr(sum(members[1:], members[0]), ON_EARTH) ** 2 == pytest.approx(ground, rel=1e-4)
    missions = [
        dp.LISA(constellation_phase=0.0),
        dp.Taiji(constellation_phase=0.7),
        dp.TianQin(constellation_phase=0.3),
    ]
    assert snr(sum(missions[1:], missions[0])) ** 2 == pytest.approx(sum(snr(each) ** 2 for each in missions))


def test_lisa_beside_the_ground_sees_the_sky_that_it_sees_alone():
    """A source at the equinox has ecliptic and equatorial angles of zero, and there the two poles are 23.44° apart."""
    model, light = dp.IMRPhenomD(), {"mass_1": 39, "mass_2": 32, "luminosity_distance": 410, **ANGLES}
    mixed = dp.inject(model, ON_EARTH | {"ra": 0.0, "dec": 0.0}, dp.LISA(4) + dp.network("ET"))
    beside, phase = mixed.observations[0], mixed.observations[0].orientation[0]
    delay = ORBIT_RADIUS * np.cos(mixed.observations[0].orientation[1])
    sky = {"ecliptic_longitude": 0.0, "ecliptic_latitude": 0.0, "barycentre_time": delay}
    misses = []
    for turn in (1, -1):
        source = light | sky | {"psi": ANGLES["psi"] + turn * np.radians(23.4392911)}
        alone = dp.inject(model, source, dp.LISA(4, constellation_phase=phase), trigger_time=0.0).observations[0]
        misses.append(np.abs(alone.strain[:2] - beside.strain[:2]).max() / np.abs(beside.strain).max())
    assert min(misses) < 1e-4 < 0.1 < max(misses)


def test_tianqin_has_the_sensitivity_of_the_closed_form():
    """Well below 1/L, the strain noise is (4 S_a/ω⁴ (1 + 1e-4/f) + S_x)/L² over 3/10."""
    mission, f = dp.TianQin(), np.array([3e-4, 3e-3, 3e-2])
    michelson = (4e-30 / (2 * np.pi * f) ** 4 * (1 + 1e-4 / f) + 1e-24) / 3e16 / 0.3
    both = mission.psd(f)[0] / mean_response(2 * np.pi * f * mission.arm)
    np.testing.assert_allclose(both, michelson, rtol=0.01)


def test_a_missions_own_levels_scale_its_snr():
    quiet = dp.LISA(metrology_noise=7.5e-12, acceleration_noise=1.5e-15)
    assert snr(quiet) == pytest.approx(2 * snr(dp.LISA()))


@pytest.mark.parametrize(("kind", "generation"), [("sensitivity", 1), ("tdi", 1), ("tdi", 2)])
def test_a_table_of_a_missions_own_noise_changes_nothing(kind, generation):
    own, f = dp.LISA(t_channel=False, tdi_generation=generation), np.geomspace(1e-5, 1, 3000)
    factor = 1 / mean_response(2 * np.pi * f * own.arm) if kind == "sensitivity" else np.abs(own.tdi_factors(f)[0]) ** 2
    table = NoiseCurve("table", f, own.psd(f)[0] * factor)
    assert snr(dp.LISA(noise=table, noise_kind=kind, tdi_generation=generation)) == pytest.approx(snr(own), rel=1e-4)
    with pytest.raises(dp.InputError, match="noise_kind"):
        dp.LISA(noise=table, noise_kind="tdi" if kind == "sensitivity" else "sensitivity", tdi_generation=generation)


@pytest.mark.parametrize("mass", [2e5, 1e7])
def test_the_grid_of_several_harmonics_holds_the_snr_of_a_dense_one(mass):
    from dephase.data.signal import as_source, envelopes_and_phases

    model, source = dp.LALModel("IMRPhenomXHM"), IN_SPACE | {"total_mass": mass, "mass_ratio": 0.2}
    data = dp.inject(model, source, dp.LISA(years=0.003))
    f, own = np.linspace(*data.band, 300_000), as_source(model, data, data.injection)
    whole = next(each for each in data.observations if each.harmonic is None)
    envelopes, phases = envelopes_and_phases(model, whole, own, f)
    chirp_mass = data.injection["chirp_mass"] * 4.925490947641267e-6
    seen = np.array([f > dp.LISA(years=0.003).observed_band(chirp_mass, m)[0] for m in model.waveform.orders])
    h = np.sum(envelopes * np.exp(-1j * phases) * model.turns(own["phase"])[:, None] * seen, axis=1)
    assert data.injection["snr"] ** 2 == pytest.approx(
        4 * np.trapezoid(np.abs(h) ** 2 / dp.LISA().psd(f), f).sum(), rel=1e-3
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: dp.LISA(arm_length=2.5), "arm_length lies between"),
        (lambda: dp.LISA(tdi_generation=3), "1 or 2"),
        (lambda: dp.LISA() + dp.LISA(), "different names"),
        (lambda: dp.LISA(constellation_phase=1.0) + dp.network("ET"), "follows from the date"),
        (lambda: dp.Site(0, 0, 0, 1.57), "azimuths are in degrees"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises(dp.InputError, match=cause):
        make()
