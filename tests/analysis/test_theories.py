import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from dephase.analysis.theories import beta_per_deviation, theory_bounds
from dephase.cosmology import SOLAR_MASS, Cosmology
from dephase.deviations import couplings
from dephase.deviations.couplings import Bodies
from dephase.errors import InputError
from dephase.priors import Prior

NORMAL = stats.norm.ppf((np.arange(20000) + 0.5) / 20000)


def binary(mass_1, mass_2, chi_1=0.0, chi_2=0.0):
    return Bodies(mass_1 * SOLAR_MASS, mass_2 * SOLAR_MASS, chi_1, chi_2)


def source(mass_1=10.0, mass_2=5.0, **values):
    return {"mass_1": mass_1, "mass_2": mass_2, "chi_1": 0.0, "chi_2": 0.0, "luminosity_distance": 1e-3, **values}


def test_dipole_flux_gives_minus_four_sevenths():
    pair = binary(10, 5)
    assert couplings.dipole(pair) / beta_per_deviation("dchi_minus2", pair) == pytest.approx(-4 / 7)


def test_gauss_bonnet_check_value():
    pair = binary(10, 5)
    assert couplings.gauss_bonnet(pair) / couplings.zeta(pair.mass) == pytest.approx(-0.0174138, rel=1e-5)


@given(st.floats(0.05, 0.99), st.floats(-0.99, -0.05), st.floats(3, 10))
def test_spinning_black_holes_match_the_published_forms(chi_1, chi_2, mass_2):
    pair = binary(12, mass_2, chi_1, chi_2)
    x1, x2, eta, zeta = pair.mass_1 / pair.mass, pair.mass_2 / pair.mass, pair.eta, couplings.zeta(pair.mass)
    s1, s2 = (2 * (np.sqrt(1 - c**2) - 1 + c**2) / c**2 for c in (chi_1, chi_2))
    expected = -5 / 7168 * zeta * (x1**2 * s2 - x2**2 * s1) ** 2 / eta**3.6
    assert couplings.gauss_bonnet(pair) == pytest.approx(expected, rel=1e-7, abs=0)
    s1, s2 = ((2 + 2 * c**4 - 3 * c**2 - 2 * (1 - c**2) ** 1.5) / (2 * c**3) for c in (chi_1, chi_2))
    spins = x2**2 * chi_1**2 - 350 / 201 * eta * chi_1 * chi_2 + x1**2 * chi_2**2
    expected = zeta / eta**2.8 * (-5 / 8192 * (x1 * s2 - x2 * s1) ** 2 + 15075 / 114688 * spins)
    assert couplings.chern_simons(pair) == pytest.approx(expected, rel=1e-7, abs=0)


def test_chern_simons_is_near_the_earlier_slow_spin_formula():
    """Yunes, Yagi and Pretorius (2016) give β in the symmetric and antisymmetric spins."""
    pair = binary(10, 5, 0.02, -0.01)
    even, odd, eta = 0.005, 0.015, pair.eta
    bracket = (1 - 231808 / 61969 * eta) * even**2 + (1 - 16068 / 61969 * eta) * odd**2 - 2 / 3 * even * odd
    expected = 1549225 / 11812864 * couplings.zeta(pair.mass) / eta**2.8 * bracket
    assert couplings.chern_simons(pair) == pytest.approx(expected, rel=2e-3, abs=0)


def test_brans_dicke_for_a_star_and_a_black_hole():
    pair = binary(10, 1.4)
    assert couplings.brans_dicke(pair) == pytest.approx(-5 / 3584 * pair.eta**0.4 * 0.3**2)


def test_varying_g_against_an_integrated_orbit():
    """Angular momentum is an adiabatic invariant, so Ω ∝ G² besides the radiation reaction; Ψ'' = 2/Ω̇ in Ω = πf."""
    pair, rate = binary(10, 5), 1e-6
    chirp = pair.mass * pair.eta**0.6

    def chirp_rate(omega, time, rate):
        return 96 / 5 * ((1 + rate * time) * chirp) ** (5 / 3) * omega ** (11 / 3) + 2 * rate * omega

    def second_derivative(rate, omega=20.0):
        path = integrate.solve_ivp(lambda w, t: 1 / chirp_rate(w, t, rate), (1e5, omega), [0.0], rtol=1e-12, atol=1e-12)
        return 2 / chirp_rate(omega, path.y[0, -1], rate)

    measured = (second_derivative(rate) - second_derivative(-rate)) / 2
    beta = couplings.varying_g(pair) * rate * couplings.YEAR
    assert measured == pytest.approx(beta * (13 / 3) * (16 / 3) * (chirp * 20) ** (-13 / 3) / 20**2, rel=1e-4)


@pytest.mark.parametrize("scales", ["nonspinning", "whole"])
def test_second_order_coefficient_is_lals(scales):
    simulation = pytest.importorskip("lalsimulation")
    spins = (0.6, -0.3) if scales == "whole" else (0, 0)
    series = simulation.SimInspiralTaylorF2AlignedPhasing(10, 5, *spins, None)
    pair = binary(10, 5, 0.6, -0.3)
    assert beta_per_deviation("dchi_4", pair, scales) == pytest.approx(series.v[4] * pair.eta**0.2)


def test_bounds_of_a_gaussian_match_closed_forms():
    bounds = theory_bounds(source(dchi_minus2=1e-4 * NORMAL))
    assert bounds["dipole"].interval == pytest.approx(7 / 4 * 1e-4 * stats.norm.ppf([0.05, 0.95]), rel=1e-3)
    pair = binary(10, 5)
    scale = 1e-4 * beta_per_deviation("dchi_minus2", pair) / -couplings.gauss_bonnet(pair)
    gauss_bonnet = bounds["scalar_gauss_bonnet"]
    assert gauss_bonnet.interval_as_sampled[1] == pytest.approx((scale * stats.norm.ppf(0.95)) ** 0.25, rel=1e-3)
    # With a prior flat in x = √α the posterior is exp(-x⁸/2σ²).
    flat = stats.halfgennorm.ppf(0.9, 8) * (2 * scale**2) ** (1 / 8)
    assert gauss_bonnet.interval[1] == pytest.approx(flat, rel=0.01)
    assert gauss_bonnet.small_coupling and gauss_bonnet.zeta < 0.01
    assert bounds["brans_dicke"].interval is None and "neutron star" in str(bounds)
    assert json.loads(json.dumps(bounds.to_dict()))["dipole"]["deviation"] == "dchi_minus2"


def test_a_prior_flat_in_the_coupling_leaves_no_trace_of_the_sampled_term():
    """Data that measure nothing: both parametrisations must return the same distribution of masses and coupling."""
    rng = np.random.default_rng(1)
    mass_2, noise = rng.uniform(3.5, 9, 200000), rng.standard_normal(200000)
    slope = couplings.gauss_bonnet(binary(10, mass_2))
    bound = theory_bounds(source(mass_2=mass_2, ppe_minus7=1e-6 * noise))["scalar_gauss_bonnet"]
    grid = np.linspace(0, 12, 3000)
    density = stats.norm.pdf(grid[:, None] ** 4 * slope[:2000], scale=1e-6).mean(axis=1)
    assert bound.interval[1] == pytest.approx(np.interp(0.9, np.cumsum(density) / density.sum(), grid), rel=0.02)


def test_source_frame_masses_and_cosmology_are_used():
    cosmology = Cosmology(50, 0.3)
    near = theory_bounds(source(ppe_minus7=1e-6 * NORMAL))
    far = source(20.0, 10.0, luminosity_distance=cosmology.luminosity_distance(1.0), ppe_minus7=1e-6 * NORMAL)
    key = "scalar_gauss_bonnet"
    assert theory_bounds(far, cosmology=cosmology)[key].interval == pytest.approx(near[key].interval, rel=1e-4)


def test_the_sampled_prior_is_divided_out():
    prior = Prior({"ppe_minus7": "TruncatedGaussian(0, 2, -20, 20)"})
    narrowed = theory_bounds(source(ppe_minus7=NORMAL * 0.8**0.5), prior=prior)["dipole"]
    assert narrowed.interval == pytest.approx(theory_bounds(source(ppe_minus7=NORMAL))["dipole"].interval, rel=0.01)


def test_failed_assumptions_are_stated():
    assert "small-coupling limit fails" in str(theory_bounds(source(chi_1=0.3, dchi_4=NORMAL)))
    assert "spinning" in theory_bounds(source(dchi_4=NORMAL))["dynamical_chern_simons"].caveats[0]
    stars = theory_bounds(source(1.8, 1.2, dchi_minus2=1e-5 * NORMAL))
    assert stars["scalar_gauss_bonnet"].interval is None and stars["brans_dicke"].small_coupling
    assert "sign" in theory_bounds(source(dchi_minus2=NORMAL + 9))["scalar_gauss_bonnet"].caveats[0]
    flat = source(dchi_minus2=np.linspace(-1e-4, 1e-4, 999))
    assert "Widen" in str(theory_bounds(flat, prior=Prior({"dchi_minus2": "Uniform(-1e-4, 1e-4)"})))
    assert not theory_bounds(source(dchi_3=NORMAL, dchi_4=0.0))
    with pytest.raises(InputError, match="luminosity_distance"):
        theory_bounds({"mass_1": 5, "mass_2": 4, "chi_1": 0, "chi_2": 0, "dchi_4": NORMAL})


def nearly_equal_masses(seed, size, mass_1=10.0):
    """A posterior that reaches equal masses, where the bodies' charges cancel."""
    rng = np.random.default_rng(seed)
    return source(mass_1, mass_1 * rng.uniform(0.6, 1, size), ppe_minus7=1e-6 * rng.standard_normal(size))


def test_a_bound_that_reaches_blind_sources_repeats_within_its_error():
    slope = couplings.gauss_bonnet(binary(10, 10 - np.geomspace(1e-9, 4, 4000)))
    # Each source adds ∫ exp(-(x⁴k)²/2σ²) dx, which is a generalised normal of scale (√2 σ/k)^¼.
    scales = (2**0.5 * 1e-6 / -slope) ** 0.25
    shares = scales * np.geomspace(1e-9, 4, 4000)
    exact = optimize.brentq(lambda x: np.average(stats.halfgennorm.cdf(x / scales, 8), weights=shares) - 0.9, 0, 99)
    bounds = [theory_bounds(nearly_equal_masses(seed, 2000))["scalar_gauss_bonnet"] for seed in range(20)]
    limits, errors = np.array([(bound.interval[1], bound.interval_error[1]) for bound in bounds]).T
    assert limits.mean() == pytest.approx(exact, rel=0.1)  # the documented bias of the smoothing
    assert errors.mean() < 0.1 * exact
    assert 0.6 < limits.std() / errors.mean() < 1.5


def test_one_blind_sample_does_not_move_the_bound():
    samples = nearly_equal_masses(0, 2000)
    before = theory_bounds(samples)["scalar_gauss_bonnet"]
    samples["mass_2"][np.argmin(abs(samples["ppe_minus7"] + 1e-7))] = 10 - 1e-5
    assert theory_bounds(samples)["scalar_gauss_bonnet"].interval == pytest.approx(before.interval, rel=0.02)


def test_no_bound_from_a_handful_of_blind_samples():
    samples = nearly_equal_masses(0, 2000)
    samples["mass_2"] = np.r_[10 - np.linspace(1e-4, 3e-3, 40), np.linspace(5, 6, 1960)]
    bound = theory_bounds(samples)["scalar_gauss_bonnet"]
    assert bound.interval is None and "nearly blind" in bound.caveats[0]


def test_repeated_samples_do_not_shrink_the_error():
    values = 1e-4 * np.random.default_rng(0).standard_normal(1000)
    once, often = (theory_bounds(source(dchi_minus2=np.tile(values, n)))["dipole"] for n in (1, 10))
    assert often.interval_error == pytest.approx(once.interval_error)
    exact = 7 / 4 * 1e-4 * np.sqrt(0.05 * 0.95 / 1000) / stats.norm.pdf(stats.norm.ppf(0.95))
    assert np.mean(once.interval_error) == pytest.approx(exact, rel=0.4)


def test_no_bound_where_the_posterior_cannot_be_normalised():
    """Between equal neutron stars the density of 1/ω falls only as its square root."""
    for seed in range(5):
        bound = theory_bounds(nearly_equal_masses(seed, 2000, mass_1=1.5))["brans_dicke"]
        assert (bound.interval, bound.interval_as_sampled) == (None, None)
        assert "nearly blind" in bound.caveats[0]


@pytest.mark.parametrize(
    ("values", "prior", "bounded"),
    [
        (np.linspace(-1, 1, 300), "Uniform(-1, 1)", False),
        (np.r_[1e-3 * NORMAL[::10], np.linspace(-1, 1, 400)], "Uniform(-1, 1)", False),
        (NORMAL[abs(NORMAL) < 2], "Uniform(-2, 2)", False),
        (NORMAL[::10], "Gaussian(0, 1)", False),
        (NORMAL[abs(NORMAL) < 3], "Uniform(-3, 3)", True),
        (NORMAL, "Uniform(-5, 5000)", True),
    ],
    ids=["flat", "plateau", "cut", "all prior", "barely cut", "lopsided"],
)
def test_no_bound_where_the_prior_sets_it(values, prior, bounded):
    bounds = theory_bounds(source(10, 1.4, ppe_minus7=values), prior=Prior({"ppe_minus7": prior}))
    for bound in (bounds["dipole"], bounds["brans_dicke"]):
        assert (bound.interval is not None, bound.interval_as_sampled is not None) == (bounded, bounded)


def test_only_the_edge_on_a_theorys_own_side_matters():
    prior = Prior({"ppe_minus7": "Uniform(-9, 0.5)"})
    cut = theory_bounds(source(10, 1.4, ppe_minus7=NORMAL[NORMAL < 0.5]), prior=prior)
    assert cut["dipole"].interval is None
    whole = theory_bounds(source(10, 1.4, ppe_minus7=NORMAL))
    assert cut["brans_dicke"].interval == pytest.approx(whole["brans_dicke"].interval)


def test_a_prior_of_one_sign_gives_a_limit_from_zero():
    prior = Prior({"dchi_minus2": "Uniform(0, 9)"})
    bound = theory_bounds(source(dchi_minus2=NORMAL[NORMAL > 0]), prior=prior)["dipole"]
    assert bound.interval == pytest.approx((-7 / 4 * stats.norm.ppf(0.95), 0), rel=1e-3)


@pytest.mark.parametrize(("correlation", "bounded"), [(1, False), (0, True)])
def test_no_bound_where_a_degenerate_mass_meets_its_prior(correlation, bounded):
    rng = np.random.default_rng(0)
    mass = rng.uniform(-1, 1, 2000)
    samples = source(10 + mass, ppe_minus7=correlation * mass + 0.1 * rng.standard_normal(2000))
    bound = theory_bounds(samples, prior=Prior({"mass_1": "Uniform(9, 11)", "ppe_minus7": "Uniform(-9, 9)"}))["dipole"]
    assert (bound.interval is not None, "prior on mass_1" in str(bound.caveats)) == (bounded, not bounded)
