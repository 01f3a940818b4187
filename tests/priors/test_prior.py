import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dephase.errors import InputError
from dephase.parameters import BARYCENTRE, GEOCENTRE
from dephase.priors import Prior

PAPER = {"mass_1": "Uniform(1, 7)", "mass_2": "Uniform(1, 7)", "total_mass": "Constraint(2, 8)"}
DISTANCE = {"luminosity_distance": "PowerLaw(2, 1, 1000)"}
OVERLAPPING = {"mass_1": "Uniform(20, 40)", "mass_2": "Uniform(5, 40)"}
MASS_PRIORS = [
    PAPER,
    OVERLAPPING | {"mass_ratio": "Constraint(0.125, 1)"},
    OVERLAPPING | {"mass_ratio": "Constraint(1.25, 2)"},
    {"mass_1": 10, "mass_2": "Uniform(2, 18)", "mass_ratio": "Constraint(0.125, 1)"},
    PAPER | {"chirp_mass": "Constraint(1.5, 1.52)", "symmetric_mass_ratio": "Constraint(0.2, 0.25)"},
    {"mass_1": "Uniform(1.2, 2)", "mass_2": "PowerLaw(-2, 3, 5)"},
    {"mass_1": "Gaussian(5, 0.2)", "mass_2": "LogUniform(1, 20)"},
    {
        "chirp_mass": "UniformInComponentsChirpMass(12, 45)",
        "mass_ratio": "Uniform(0, 1)",
        "mass_2": "Constraint(9, 30)",
    },
    {"total_mass": "Uniform(6.5e5, 7.5e5)", "inverse_mass_ratio": "Uniform(1.5, 2.5)"},
    {"mass_1": "Uniform(5, 50)", "symmetric_mass_ratio": "Uniform(0.1, 0.25)"},
    {"mass_1": 10, "mass_2": "Uniform(2, 8)"},
    {"mass_2": 10, "mass_1": "Uniform(12, 18)"},
    {"chirp_mass": 10, "mass_ratio": "Uniform(0.1, 1)", "mass_1": "Constraint(0, 20)"},
    {"total_mass": "Uniform(10, 30)", "mass_ratio": 0.5, "mass_1": "Constraint(0, 12)"},
]


def grid(masses, n=700):
    """Midpoints of the stated support in (Mc, q), with the measure of each."""
    u = (np.arange(n) + 0.5) / n
    low, high = masses.ratio_bounds
    q = (low + (high - low) * u)[:, None]
    lightest, heaviest = masses.chirp_bounds(q)
    measure = (high - low if masses.ratio_is_free else 1) * (heaviest - lightest if masses.scale_is_free else 1) / n**2
    return {"chirp_mass": lightest + (heaviest - lightest) * u, "mass_ratio": q}, measure


@pytest.mark.parametrize("masses", MASS_PRIORS)
def test_density_is_normalised_and_describes_the_samples(masses):
    prior = Prior(masses)
    points, measure = grid(prior.masses)
    weights = np.exp(prior.ln_density(points)) * measure
    assert weights.sum() == pytest.approx(1, abs=1e-4)
    samples = prior.sample(np.random.default_rng(1), 20000)
    for name, values in points.items():
        error = samples[name].std() / np.sqrt(20000)
        assert np.average(values + 0 * weights, weights=weights) == pytest.approx(
            samples[name].mean(), 1e-5, 4 * error + 1e-9
        )
    assert (weights[:, [0, -1]] > 0).all(), "the bounds are not tight"
    assert Prior(prior.describe()) == prior


def test_total_mass_constraint_keeps_half_of_the_square():
    prior = Prior(PAPER)
    assert prior.kept_share == pytest.approx(0.5, abs=1e-12)
    assert prior.masses.ratio_bounds == pytest.approx((1 / 7, 1), abs=1e-12)
    q = np.linspace(*prior.masses.ratio_bounds, 50)
    for edge, step in zip(prior.masses.chirp_bounds(q), (-1e-9, 1e-9), strict=True):
        assert np.isfinite(prior.ln_density({"chirp_mass": edge, "mass_ratio": q})).all()
        assert np.isinf(prior.ln_density({"chirp_mass": edge + step, "mass_ratio": q})).all()


@given(st.floats(2.01, 14))
def test_kept_share_is_the_area_of_a_cut_square(limit):
    area = (limit - 2) ** 2 / 2 - max(limit - 8, 0) ** 2
    assert Prior(PAPER | {"total_mass": f"Constraint(0, {limit})"}).kept_share == pytest.approx(area / 36, rel=1e-8)


@pytest.mark.parametrize(
    ("constraint", "kept"),
    [
        ({"mass_ratio": "Constraint(0.125, 1)"}, (0.125, 1)),
        ({"inverse_mass_ratio": "Constraint(1, 4)"}, (0.25, 1)),
        ({"mass_ratio": "Constraint(0.3, 1.4)"}, (0.3, 1.4)),
        ({"symmetric_mass_ratio": "Constraint(0.16, 0.25)"}, (0.25, 4)),
        ({}, (0, 99)),
    ],
)
def test_a_constraint_on_the_ratio_cuts_the_masses_as_they_were_drawn(constraint, kept):
    first, second = np.meshgrid(*(np.linspace(low, 40, 2001)[1::2] for low in (20, 5)))
    inside = (second / first > kept[0]) & (second / first < kept[1])
    lighter = np.minimum(first, second)[inside]
    prior = Prior(OVERLAPPING | constraint)
    assert prior.kept_share == pytest.approx(inside.mean(), abs=1e-4)
    assert prior.sample(np.random.default_rng(0), 100_000)["mass_2"].mean() == pytest.approx(lighter.mean(), abs=0.1)
    points, measure = grid(prior.masses)
    q = points["mass_ratio"]
    mean = np.sum(np.exp(prior.ln_density(points)) * measure * points["chirp_mass"] * (1 + q) ** 0.2 * q**0.4)
    assert mean == pytest.approx(lighter.mean(), abs=0.02)


def test_effective_spin_constraint():
    spins = {"chi_1": "Uniform(-1, 1)", "chi_2": "Uniform(-1, 1)", "chi_eff": "Constraint(0.5, 1)"}
    assert Prior({"total_mass": "Uniform(5, 9)", "mass_ratio": 1} | spins).kept_share == pytest.approx(1 / 8, 1e-5)
    assert Prior({"total_mass": 5, "mass_ratio": 0.5} | spins | {"chi_1": 0.5}).kept_share == pytest.approx(0.25)
    assert Prior(PAPER | spins).sample(np.random.default_rng(0), 100)["chi_eff"].min() >= 0.5


def test_completion():
    prior = Prior(PAPER | DISTANCE | {"chi_1": 0, "mine": "Uniform(0, 2)", "dchi_4": 0})
    prior = prior.completed(GEOCENTRE, 100.0, ["mine"])
    assert prior.completed(GEOCENTRE, 100.0, ["mine"]) == prior
    assert (prior.bounds("geocent_time"), prior.bounds("chi_1")) == ((99.9, 100.1), (0, 0))
    assert prior.edges.keys() == {*PAPER, *DISTANCE, "mine", "chi_2", "geocent_time"}
    samples = prior.sample(np.random.default_rng(0), 5)
    general_relativity = prior.fixing({"mine": 0})
    np.testing.assert_allclose(general_relativity.ln_density(samples) - prior.ln_density(samples), np.log(2))
    assert Prior(PAPER | DISTANCE).completed(BARYCENTRE, 0).bounds("ecliptic_longitude") == (-np.pi, np.pi)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass_2": None}, "needs both masses"),
        ({"luminosity_distance": None}, "needs luminosity_distance"),
        ({"dchi_3": None}, "needs dchi_3"),
        ({"chi1": 0}, "did you mean 'chi_1'"),
        ({"thetajn": 0}, "did you mean 'theta_jn'"),
        ({"ecliptic_latitude": 0}, "the latitude is dec"),
        ({"tilt_1": "Sine()"}, "aligned spins only"),
        ({"chi_1": "Uniform(-2, 2)"}, "physical range"),
        ({"mass_1": "Uniform(0, 7)"}, "above 0"),
        ({"total_mass": "Constraint(20, 30)"}, "empty"),
        ({"mass_ratio": "Constraint(0.01, 0.1)"}, "empty"),
        ({"chi_1": "Uniform(0, 0.1)", "chi_2": 0, "chi_eff": "Constraint(0.5, 1)"}, "empty"),
        ({"total_mass": "Uniform(2, 8)"}, "two fix the masses"),
        ({"mass_1": 3}, "wholly above"),
        ({"dchi_2": "Uniform(-1, 1)"}, "model lacks"),
        ({"psi": "Constraint(0, 1)"}, "masses and chi_eff only"),
        ({"mass_2": None, "symmetric_mass_ratio": 0.26}, "physical range"),
    ],
)
def test_bad_priors_are_refused(change, message):
    entries = PAPER | DISTANCE | {"dchi_3": "Uniform(-1, 1)"} | change
    with pytest.raises(InputError, match=message):
        Prior({name: value for name, value in entries.items() if value is not None}).completed(GEOCENTRE, 0, ["dchi_3"])
