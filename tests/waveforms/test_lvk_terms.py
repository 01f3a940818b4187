"""The LVK's other tests, and the effects that imitate them, against bilby_tgr, LAL and closed forms."""

import lal
import lalsimulation
import numpy as np
import pytest
from bilby_tgr.fti import source as fti
from bilby_tgr.losa import source as losa
from bilby_tgr.mdr import source as mdr
from bilby_tgr.siqm import source as siqm
from bilby_tgr.ssb import source as ssb
from scipy.integrate import quad
from scipy.special import jv

import dephase as dp
from dephase.analysis.dispersion import amplitude
from dephase.cosmology import MEGAPARSEC, SOLAR_MASS
from dephase.deviations.astrophysics import amplification
from dephase.parameters import DISPERSION
from dephase.waveforms.lal_calls import COLUMNS, Call, polarisations

GRID = np.arange(2**16 + 1) / 64
BAND = (GRID >= 20) & (GRID < 500)
F = GRID[BAND]
ALIGNED = {"mass_1": 22.0, "mass_2": 9.0, "a_1": 0.5, "a_2": 0.3, "tilt_1": 0.0, "tilt_2": np.pi, "phi_12": 0.0}
ALIGNED |= {"phi_jl": 0.0, "luminosity_distance": 900.0, "theta_jn": 0.9, "phase": 0.4}
PRECESSING = ALIGNED | {"tilt_1": 1.0, "tilt_2": 2.0, "phi_12": 0.7, "phi_jl": 1.1}
EXACT = {"PhenomXHMThresholdMband": 0, "PhenomXPHMThresholdMband": 0}


def ours(model, source, **values):
    if "a_1" not in model.waveform.parameters:
        source = source | {f"chi_{b}": source[f"a_{b}"] * np.cos(source[f"tilt_{b}"]) for b in "12"}
    return np.array(model.polarisations(F, source | values))


def theirs(function, name, source, **values):
    flags = EXACT if name == "IMRPhenomXPHM" else {}
    found = function(GRID, **source, **values, waveform_approximant=name, reference_frequency=20.0, **flags)
    return np.array([found["plus"][BAND], found["cross"][BAND]])


def mismatch(first, second, shifted=False):
    """In white noise, over both polarisations; if ``shifted``, at the best time and phase."""
    if shifted:
        weights, turn = np.abs(first[0]), np.unwrap(np.angle(second[0] * first[0].conj()))
        first = first * np.exp(1j * np.polyval(np.polyfit(F, turn, 1, w=weights), F))
    return 1 - np.vdot(first, second).real / np.linalg.norm(first) / np.linalg.norm(second)


def assert_same(model, source, values, expected, shifted=False):
    found = ours(model, source, **values)
    assert mismatch(found, expected, shifted) < 1e-6
    assert mismatch(found, ours(model, source, **dict.fromkeys(model.deviations, 0.0)), shifted) > 1e-3


@pytest.mark.parametrize(
    ("name", "value"),
    {"minus2": 0.002, "0": 0.05, "1": 0.2, "2": -0.3, "3": 0.3, "4": 3, "5l": -1, "6": 2, "6l": 5, "7": -4}.items(),
)
def test_fti(name, value):
    keys = {f"dchi_{name.capitalize()}": value, "f_window_div_f_peak": 0.8, "NumCycles": 1.5}
    model = dp.LALModel("IMRPhenomXAS") + dp.FTI(f"dchi_{name}", taper=0.8, cycles=1.5)
    assert_same(
        model, ALIGNED, {f"dchi_{name}": value}, theirs(fti.lal_binary_black_hole, "IMRPhenomXAS", ALIGNED, **keys)
    )


@pytest.mark.parametrize("m", [1, 3, 4])
def test_fti_on_higher_harmonics(m):
    series = lal.CreateCOMPLEX16FrequencySeries("", 0, 0, GRID[1], lal.DimensionlessUnit, len(GRID))
    series.data.data, keys = np.ones(len(GRID)), lal.CreateDict()
    lalsimulation.SimInspiralWaveformParamsInsertNonGRDChi3(keys, 0.3)
    masses = 22 * lal.MSUN_SI, 9 * lal.MSUN_SI
    lalsimulation.SimInspiralTestingGRCorrections(series, max(m, 2), m, *masses, 0.5, -0.3, 10.0, 20.0, 1.0, 1.0, keys)
    source = dp.IMRPhenomD().intrinsic({"mass_1": 22, "mass_2": 9, "chi_1": 0.5, "chi_2": -0.3}) | {"dchi_3": 0.3}
    phase = dp.FTI("dchi_3").phase(F, source, m, dp.Cosmology())
    assert mismatch(np.exp(-1j * phase) * F ** (-7 / 6), series.data.data[BAND] * F ** (-7 / 6)) < 1e-6


@pytest.mark.parametrize("name", [name for name, alpha in DISPERSION.items() if alpha != 1])
def test_dispersion_on_every_harmonic_has_the_opposite_sign_to_lals(name):
    alpha, distance, cosmology = DISPERSION[name], PRECESSING["luminosity_distance"], dp.Cosmology()
    model = dp.LALModel("IMRPhenomXPHM") + dp.Dispersion(name)
    value = 60.0 ** (1 - alpha) / model.distance_scales(distance)[name] * 0.3
    stretch = (1 + cosmology.redshift(distance)) ** (alpha - 1) * cosmology.dispersion_distance(alpha, distance)
    effective = -amplitude(alpha, value) / (1 - alpha) * stretch / distance * 1e12 ** (2 - alpha)  # in peV
    expected = theirs(mdr.lal_binary_black_hole, "IMRPhenomXPHM", PRECESSING, alpha=alpha, A_eff=effective)
    assert_same(model, PRECESSING, {name: value}, expected)


def test_the_symmetric_spin_induced_quadrupole():
    expected = theirs(siqm.lal_binary_black_hole, "IMRPhenomPv2", ALIGNED, dQuadMon1=20.0, dQuadMon2=20.0)
    model = dp.LALModel("IMRPhenomPv2") + dp.Quadrupole("dkappa_s")
    assert_same(model, ALIGNED, {"dkappa_s": 20}, expected, shifted=True)


def test_each_body_has_its_own_quadrupole():
    # IMRPhenomPv2 gives each body the other's quadrupole, so TaylorF2 is the oracle here.
    def lal_phase(first, second):
        flags = lal.CreateDict()
        lalsimulation.SimInspiralWaveformParamsInsertdQuadMon1(flags, first)
        lalsimulation.SimInspiralWaveformParamsInsertdQuadMon2(flags, second)
        series = lalsimulation.SimInspiralTaylorF2AlignedPhasing(22.0, 9.0, 0.5, -0.3, flags).v
        return sum(series[n] * (np.pi * 31 * SOLAR_MASS * F) ** ((n - 5) / 3) for n in (4, 6))

    model = dp.TaylorF2() + dp.Quadrupole("dkappa_s", "dkappa_a")
    source = {"mass_1": 22.0, "mass_2": 9.0, "chi_1": 0.5, "chi_2": -0.3, "luminosity_distance": 900.0}
    phases = [
        model.phase(model.intrinsic(source | change) | {"luminosity_distance": np.ones(())}, F)
        for change in ({"dkappa_s": 20, "dkappa_a": 5}, {})
    ]
    np.testing.assert_allclose(phases[0] - phases[1], lal_phase(25.0, 15.0) - lal_phase(0.0, 0.0), rtol=1e-6)


def test_velocity_birefringence():
    hubble = 67.66 / 299792.458 / MEGAPARSEC
    path = (
        quad(lambda z: (1 + z) / np.sqrt(0.3111 * (1 + z) ** 3 + 0.6889), 0, dp.Cosmology().redshift(900.0))[0] / hubble
    )
    expected = theirs(ssb.lal_binary_black_hole, "IMRPhenomXPHM", PRECESSING, ssb_coeff=2e-14 * path)
    model = dp.LALModel("IMRPhenomXPHM") + dp.Birefringence("birefringence_velocity")
    assert_same(model, PRECESSING, {"birefringence_velocity": 2e-14}, expected)


@pytest.mark.parametrize(("theta_jn", "sign"), [(0.0, -1), (np.pi, 1)])
def test_amplitude_birefringence_dims_a_face_on_binary(theta_jn, sign):
    model, source = dp.IMRPhenomD() + dp.Birefringence("birefringence_amplitude"), ALIGNED | {"theta_jn": theta_jn}
    gain = np.exp(sign * 0.2 * 0.9 / (1 + dp.Cosmology().redshift(900.0)) * F / 100)
    np.testing.assert_allclose(ours(model, source, birefringence_amplitude=0.2), ours(model, source) * gain, rtol=1e-9)


def test_line_of_sight_acceleration():
    source = ALIGNED | {"mass_1": 2.5, "mass_2": 1.4}
    expected = theirs(losa.lal_binary_black_hole_losa, "IMRPhenomXP", source, a_by_c=3e-6)
    assert_same(dp.LALModel("IMRPhenomXP") + dp.Acceleration(), source, {"acceleration": 3e-6}, expected, shifted=True)


def test_amplitudes_of_higher_harmonics():
    row = np.array([[PRECESSING.get(name, 20.0) for name in COLUMNS]])
    calls = [Call("IMRPhenomXPHM", (), modes, PRECESSING["phase"]) for modes in ((), ((2, 1),), ((3, 3),))]
    expected = np.tensordot([1, 2.0, -0.7], polarisations(calls, row, {}, F)[0], 1)
    model = dp.LALModel("IMRPhenomXPHM") + dp.HarmonicAmplitude("amplitude_21", "amplitude_33")
    assert_same(model, PRECESSING, {"amplitude_21": 2.0, "amplitude_33": -0.7}, expected)
    with pytest.raises(dp.InputError, match="a harmonic that IMRPhenomD lacks"):
        dp.IMRPhenomD() + dp.HarmonicAmplitude("amplitude_33")


def test_amplitudes_of_higher_harmonics_are_lals():
    row = np.array([[PRECESSING.get(name, 20.0) for name in COLUMNS]])
    keyed = {"NonGRAmp21": np.array([2.0]), "NonGRAmp33": np.array([-0.7])}
    expected = polarisations([Call("IMRPhenomXPHM", phase=PRECESSING["phase"])], row, keyed, F)[0, 0]
    model = dp.LALModel("IMRPhenomXPHM") + dp.HarmonicAmplitude("amplitude_21", "amplitude_33")
    assert_same(model, PRECESSING, {"amplitude_21": 2.0, "amplitude_33": -0.7}, expected)


def test_eccentricity_is_that_of_lals_taylorf2ecc():
    def plus(eccentricity):
        keys = lal.CreateDict()
        lalsimulation.SimInspiralWaveformParamsInsertPNEccentricityOrder(keys, 3)
        lalsimulation.SimInspiralWaveformParamsInsertEccentricityFreq(keys, 10.0)
        binary = (3 * lal.MSUN_SI, 2 * lal.MSUN_SI, 0, 0, 0, 0, 0, 0, 1e24, 0, 0, 0, eccentricity, 0)
        return lalsimulation.SimInspiralChooseFDWaveform(
            *binary, GRID[1], 20, 1024, 0, keys, lalsimulation.TaylorF2Ecc
        )[0]

    model, source = dp.TaylorF2() + dp.Eccentricity(), ALIGNED | {"mass_1": 3, "mass_2": 2, "a_1": 0, "a_2": 0}
    expected = plus(0.08).data.data[: len(GRID)][BAND] / plus(0.0).data.data[: len(GRID)][BAND]
    found = ours(model, source, eccentricity=0.08)[0] / ours(model, source, eccentricity=0.0)[0]
    assert (
        mismatch(found[None], expected[None], shifted=True)
        < 1e-6
        < 1e-3
        < mismatch(found[None], np.ones((1, len(F))), True)
    )


@pytest.mark.parametrize(("w", "y"), [(0.3, 0.5), (4.0, 0.3), (10.0, 1.0), (2.0, 2.5), (13.0, 1.0)])
def test_a_point_lens_against_the_diffraction_integral(w, y):
    # The integral over the lens plane converges quickly along x = r exp(iπ/4).
    turn = np.exp(0.25j * np.pi)
    integral = quad(
        lambda r: (r * turn) ** (1 - 1j * w) * jv(0, w * y * r * turn) * np.exp(-w * r * r / 2) * turn,
        0,
        30,
        complex_func=True,
        limit=400,
        epsabs=0,
    )[0]
    image = (y + np.sqrt(y * y + 4)) / 2
    expected = -1j * w * np.exp(1j * w * (y * y / 2 - (image - y) ** 2 / 2 + np.log(image))) * integral
    assert amplification(np.array([w]), np.array([y]))[0] == pytest.approx(expected, rel=1e-4 if w < 12 else 0.03)


def test_the_fainter_image_of_a_lens_arrives_later():
    f = np.fft.rfftfreq(4096, 1 / 4096)
    factor = dp.PointLens().factors(f, {"lens_mass": 5000.0, "lens_offset": 1.0}, 2, dp.Cosmology())[0]
    pulse = np.abs(np.fft.ifft(factor * np.exp(-(((f - 300) / 100) ** 2)), 4096))
    assert (100 + pulse[100:-100].argmax()) / 4096 == pytest.approx(4 * 5000 * SOLAR_MASS * 2.0805, abs=1e-3)
