"""Formulas, ppE terms at any exponent, and theories' couplings, against closed forms and the built-in terms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dephase as dp
from dephase.deviations.formula import Formula

SOLAR = 4.925490947641267e-6
F = np.geomspace(20, 200, 40)
SOURCE = {"mass_1": 9.0, "mass_2": 4.0, "chi_1": 0.3, "chi_2": -0.2, "luminosity_distance": 800.0}
SOURCE |= {"theta_jn": 0.7, "phase": 0.3}
ETA, MASS = 36 / 169, 13 * SOLAR
U = np.cbrt(np.pi * MASS * ETA**0.6 * F)
REDSHIFT = float(dp.Cosmology().redshift(800.0))
STUDY = """
[waveform]
model = "TaylorF2"
[detectors.H1]
[injection]
mass_1 = 9
mass_2 = 4
snr = 25
[prior]
chirp_mass = "Uniform(4.8, 5.5)"
mass_ratio = "Uniform(0.2, 1)"
chi_1 = 0
chi_2 = 0
luminosity_distance = "PowerLaw(2, 10, 2000)"
"""


def ratio(deviation, **values):
    """The deviation's factor on h₊ of TaylorF2."""
    plain = dp.TaylorF2().polarisations(F, SOURCE)[0]
    return (dp.TaylorF2() + deviation).polarisations(F, SOURCE | values)[0] / plain


def study_with(tmp_path, text, *overrides):
    (path := tmp_path / "study.toml").write_text(STUDY + text, "utf-8")
    study = dp.load_study(path, overrides)
    return study.model(), study.data(), study.prior()


def assert_phase(found, expected):
    """Equal up to a constant and a delay."""
    left = np.unwrap(np.angle(found * np.exp(1j * expected)))
    assert np.abs(left - np.polyval(np.polyfit(F, left, 1), F)).max() < 1e-6 * np.abs(expected).max()


@given(st.floats(0.1, 3), st.floats(0.1, 3), st.floats(0.1, 3))
def test_formulas_follow_the_rules_of_arithmetic(a, b, x):
    formula = Formula("-A^2 / b * X + max(a, b) * (a < b <= 3) - 2**-x + where(f > 1, sqrt(a), log(b))")
    expected = -(a**2) / b * x + max(a, b) * (a < b) - 2**-x + np.array([np.log(b), a**0.5])
    assert formula(np.array([0.5, 2.0]), {"a": a, "b": b, "x": x}) == pytest.approx(expected)


def test_a_formula_sees_the_source_frame_and_changes_the_amplitude():
    own = dp.OwnDeviation("a", "b", phase="a * mass_1_source * chi_1 / u^2", amplitude="b * redshift * v^n", shapes="n")
    found = ratio(own, a=1e-3, b=2.0, n=1.5)
    assert np.abs(found) == pytest.approx(1 + 2 * REDSHIFT * np.cbrt(np.pi * MASS * F) ** 1.5)
    assert_phase(found, 1e-3 * 9 / (1 + REDSHIFT) * 0.3 / U**2)


def test_helicities_get_their_own_amplitudes():
    model = dp.TaylorF2() + dp.OwnDeviation("k", amplitude="k * helicity")
    gains = [
        np.abs(model.polarisations(F, SOURCE | {"theta_jn": angle, "k": 0.2})[0])
        / np.abs(dp.TaylorF2().polarisations(F, SOURCE | {"theta_jn": angle})[0])
        for angle in (0.0, np.pi)
    ]
    assert sorted(np.mean(gains, axis=1)) == pytest.approx([0.8, 1.2])


@pytest.mark.parametrize("exponent", [-16, -13, -4.5, 1.3])
def test_ppe_terms_at_any_exponent(exponent):
    size = 0.5 / (U**exponent).max()
    assert_phase(ratio(dp.PPEPhase("beta", exponent), beta=size), size * U**exponent)
    assert np.abs(ratio(dp.PPEAmplitude("alpha", exponent), alpha=size)) == pytest.approx(1 + size * U**exponent)


def gauss_bonnet(distance, first=1.0, second=1.0):
    """β for √α = 1 km and these scalar charges."""
    zeta = 16 * np.pi * (1e3 / 299792458 * (1 + dp.Cosmology().redshift(distance)) / MASS) ** 4
    return -5 / 7168 * zeta * (81 * second - 16 * first) ** 2 / 13**4 / ETA**3.6


def test_couplings_follow_their_published_forms():
    assert_phase(ratio(dp.Coupling("dipole_b"), dipole_b=1e-4), -3 / 224 * ETA**0.4 * 1e-4 / U**7)
    beta = 0.9**4 * gauss_bonnet(800.0, *(2 * (np.sqrt(1 - chi**2) - 1 + chi**2) / chi**2 for chi in (0.3, -0.2)))
    assert_phase(ratio(dp.Coupling("sqrt_alpha_gb", black_holes=[1, 2]), sqrt_alpha_gb=0.9), beta / U**7)
    mixed = dp.Coupling("inverse_omega", black_holes=[1], sensitivities=(0.1, 0.15))
    assert_phase(ratio(mixed, inverse_omega=0.01), -5 / 3584 * ETA**0.4 * 0.35**2 * 0.01 / U**7)


def test_a_formula_that_spells_out_a_term_gives_its_numbers(tmp_path):
    built_in = study_with(tmp_path, '[test]\ndchi_3 = "Uniform(-0.5, 0.5)"', "injection.dchi_3=0.1")
    text = '[deviations.tail]\nphase = "3 / (128 * eta) * -16 * pi * tail / v^2"\n[test]\ntail = "Uniform(-0.5, 0.5)"'
    spelt = study_with(tmp_path, text, "injection.tail=0.1")
    widths = [dp.fisher(*each).fixing("ra", "dec", "psi", "theta_jn").sigma for each in (spelt, built_in)]
    assert widths[0]["tail"] == pytest.approx(widths[1]["dchi_3"], rel=1e-4)
    ours, theirs = dp.run(*spelt), dp.run(*built_in)
    error = np.hypot(ours.ln_bayes_factor_error, theirs.ln_bayes_factor_error)
    assert ours.ln_bayes_factor == pytest.approx(theirs.ln_bayes_factor, abs=3 * error)
    assert ours.test.samples["tail"].std() == pytest.approx(theirs.test.samples["dchi_3"].std(), rel=0.07)


def test_a_shape_is_no_deviation(tmp_path):
    text = """
    [deviations.jump]
    shapes = ["onset"]
    phase = "jump / (1 + (onset / f)^4)"
    [test]
    jump = "Uniform(-20, 20)"
    onset = "Uniform(50, 90)"
    """
    result = dp.run(*study_with(tmp_path, text), subhypotheses=True, effective_samples=500)
    assert list(result.hypotheses) == [(), ("jump",)]
    assert result.verdict == "gr" and list(result.deviations) == ["jump"]
    assert np.ptp(result.test.samples["onset"]) > 35


def test_the_posterior_of_a_coupling_is_that_of_quadrature(tmp_path):
    """With all but the time and phase known, ln L is a Gaussian in β, and so in the fourth power of √α."""
    text = '[bodies]\nblack_holes = [1, 2]\n[test]\nsqrt_alpha_gb = "Uniform(0, 2)"'
    model, data, prior = study_with(tmp_path, text, "injection.luminosity_distance=100")
    known = ("chirp_mass", "mass_ratio", "luminosity_distance", "ra", "dec", "psi", "theta_jn")
    source, linear = {name: data.injection[name] for name in known}, dp.TaylorF2() + dp.PPE("ppe_minus7")
    sigma = dp.fisher(linear, dp.inject(linear, source, data.instrument)).fixing(*known, "chi_1", "chi_2").sigma
    grid = np.linspace(0, 2, 4001)
    weights = np.exp(-0.5 * (gauss_bonnet(100.0) * grid**4 / sigma["ppe_minus7"]) ** 2)
    result = dp.run(model, data, prior.fixing(source))
    assert result.ln_bayes_factor == pytest.approx(np.log(weights.mean()), abs=0.06)
    assert result.bound("sqrt_alpha_gb") == pytest.approx(np.interp(0.9, weights.cumsum() / weights.sum(), grid), 0.04)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("__import__('os').system('true')", "not arithmetic"),
        ("k.__class__", "not arithmetic"),
        ("[k for k in (1, 2)]", "not arithmetic"),
        ("(lambda: k)()", "not arithmetic"),
        ("k * 'a'", "not arithmetic"),
        ("open(k)", "no function 'open'"),
        ("k * 9**9**9**9 * f^2", "not finite"),
        ("-" * 500 + "k", "nested"),
        ("k + " * 600 + "k", "2,000 characters"),
        ("2 k", "product with"),
        ("k * redshft * f^2", "redshift"),
        ("k * sqrt(f, 2)", "1 argument"),
        ("f^2", "uses its parameter k"),
        ("(1 + k) * f^2", "must vanish"),
        ("k * log(chi_1 - 2) * f^2", "not finite"),
    ],
    ids=lambda text: text[:20],
)
def test_a_hostile_or_mistaken_formula_gets_a_plain_error(formula, cause, tmp_path):
    with pytest.raises(dp.InputError, match=cause):
        dp.forecast(*study_with(tmp_path, f'[deviations.k]\nphase = "{formula}"\n[test]\nk = "Uniform(-1, 1)"'))
