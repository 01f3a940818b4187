import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import dephase as dp
from dephase.arrays import arctan, cos_sin, double_precision
from dephase.cosmology import MEGAPARSEC, SOLAR_MASS, SPEED_OF_LIGHT

F = np.geomspace(20, 300, 200)
SOURCE = {"mass_1": 10.0, "mass_2": 4.0, "chi_1": 0.5, "chi_2": -0.3, "luminosity_distance": 400.0}
V = np.cbrt(np.pi * 14 * SOLAR_MASS * F)
LEADING = 3 / (128 * 40 / 14**2) / V**5


def change(model, values, f=F):
    """δΨ."""
    return -np.unwrap(np.angle(model.polarisations(f, SOURCE | values)[0] / model.polarisations(f, SOURCE)[0]))


@pytest.mark.parametrize(("cosmology", "delay"), [(dp.Cosmology(1e-3), 0.82), (dp.Cosmology(), 0.576)])
def test_a_massive_graviton_delays_low_frequencies(cosmology, delay):
    """10 + 10 solar masses at 1 Gpc, with a Compton wavelength of 3e15 m.

    The 25 Hz band is late by D₀/(2 (1 + z) λ² f²). That is 0.82 s without expansion, as with LAL's effective
    wavelength, and less at z = 0.198, where D₀ = 837 Mpc.
    """
    model, wavelength = dp.IMRPhenomD(cosmology) + dp.Dispersion("dispersion_0"), 3e15 / SPEED_OF_LIGHT
    size = 1e3 * MEGAPARSEC * 1e7 * SOLAR_MASS / wavelength**2
    f, arrivals = np.fft.rfftfreq(2**16, 1 / 1024)[1:], []
    for value in (0.0, size):
        source = {"mass_1": 10, "mass_2": 10, "luminosity_distance": 1000, "dispersion_0": value, "time": 32}
        band = model.polarisations(f, source)[0] * np.exp(-((f - 25) ** 2) / (2 * 0.5**2))
        power = np.fft.irfft(np.append(0, band)) ** 2
        arrivals.append(np.arange(2**16) / 1024 @ power / power.sum())
    assert arrivals[1] - arrivals[0] == pytest.approx(delay, abs=0.01)


@pytest.mark.parametrize(("name", "order"), [("dchi_minus2", -2), ("dchi_minus1", -1), ("dchi_1", 1)])
def test_terms_that_gr_lacks_are_absolute(name, order):
    np.testing.assert_allclose(
        change(dp.TaylorF2() + dp.PostNewtonian(name), {name: 1e-5}), 1e-5 * LEADING * V**order, rtol=1e-6
    )


def test_the_two_spin_conventions():
    spin_orbit = sum(m * chi * (38 * m + 75 * 14) for m, chi in ((10, 0.5), (4, -0.3))) / (3 * 14**2)
    for scales, term in (("nonspinning", -16 * np.pi), ("whole", -16 * np.pi + spin_orbit)):
        found = change(dp.TaylorF2() + dp.PostNewtonian("dchi_3", scales=scales), {"dchi_3": 1e-3})
        np.testing.assert_allclose(found, 1e-3 * term * LEADING * V**3, rtol=1e-6)


def test_ppe_and_an_own_term_can_be_the_same_deviation():
    own = dp.PhaseTerm("mine", lambda f, s: s["mine"] * (np.pi * s["chirp_mass"] * SOLAR_MASS * f) ** (-2 / 3))
    expected = change(dp.TaylorF2() + dp.PPE("ppe_minus2"), {"ppe_minus2": 0.01})
    np.testing.assert_allclose(change(dp.TaylorF2() + own, {"mine": 0.01}), expected, rtol=1e-8)


def test_an_inspiral_deviation_leaves_the_merger_and_the_next_waveform_alone():
    model, f = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3"), np.linspace(0.0181, 0.15, 50) / (14 * SOLAR_MASS)
    assert np.abs(change(model, {"dchi_3": 0.1}, f)).max() < 1e-9
    assert np.abs(change(model, {"dchi_3": 0.1})).max() > 1
    np.testing.assert_allclose(model.polarisations(F, SOURCE), dp.IMRPhenomD().polarisations(F, SOURCE), rtol=1e-11)


@pytest.fixture
def doubles():
    with double_precision():
        yield


@pytest.mark.parametrize("model", [dp.TaylorF2(), dp.IMRPhenomD()], ids=lambda model: model.name)
def test_equal_masses_and_extreme_spins_have_finite_waveforms_and_gradients(model, doubles):
    import jax

    rng = np.random.default_rng(0)
    spins = dict(zip(("chi_1", "chi_2"), rng.choice([-1.0, 1.0], (2, 1000)), strict=True))
    source = {"chirp_mass": rng.uniform(2, 40, 1000), "luminosity_distance": np.full(1000, 100.0), **spins}
    assert np.isfinite(model.polarisations(F, source | {"symmetric_mass_ratio": 0.25})).all()
    source["mass_ratio"] = np.ones(1000)
    steps = {name: np.ones(1000) for name in source}
    assert np.isfinite(jax.jvp(lambda values: model.polarisations(F, values)[0], [source], [steps])[1]).all()
    with pytest.raises(dp.InputError, match="symmetric_mass_ratio"):
        dp.inject(model, {"chirp_mass": 5, "symmetric_mass_ratio": 0.26, "snr": 10}, dp.network("H1"))


def test_vectorised_trigonometry_is_numpys(doubles):
    import jax.numpy as jnp

    x = np.random.default_rng(0).uniform(-1, 1, 5000) * np.geomspace(1e-3, 1e3, 5000)
    np.testing.assert_allclose(cos_sin(jnp.asarray(x)), [np.cos(x), np.sin(x)], atol=5e-13, rtol=0)
    np.testing.assert_allclose(arctan(jnp.asarray(x)), np.arctan(x), atol=1e-13, rtol=0)


@given(redshift=st.floats(1e-4, 20), hubble=st.floats(40, 100), alpha=st.sampled_from([0, 0.5, 1, 2.5, 4]))
def test_distances_equal_their_integrals(redshift, hubble, alpha):
    def path(power):
        integral = quad(lambda z: (1 + z) ** (power - 2) / np.sqrt(0.3 * (1 + z) ** 3 + 0.7), 0, redshift)[0]
        return 299792.458 / hubble * integral

    cosmology, distance = dp.Cosmology(hubble, 0.3), (1 + redshift) * path(2)
    assert cosmology.luminosity_distance(redshift) == pytest.approx(distance, rel=1e-6)
    assert cosmology.redshift(distance) == pytest.approx(redshift, rel=1e-6)
    assert cosmology.dispersion_distance(alpha, distance) == pytest.approx(
        (1 + redshift) ** (1 - alpha) * path(alpha), rel=2e-6
    )
