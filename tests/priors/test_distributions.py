import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.priors import DeltaFunction, Prior, Uniform, parse_distribution

TEXTS = [
    "Uniform(-1, 3)",
    "PowerLaw(2, 1, 1000)",
    "PowerLaw(-4, 10, 40)",
    "LogUniform(0.01, 10)",
    "SymmetricLogUniform(minimum=0.1, maximum=2)",
    "Sine()",
    "Cosine()",
    "Gaussian(1, 0.2)",
    "TruncatedGaussian(0, 1, 2, 5)",
    "UniformInComponentsChirpMass(25, 40)",
    "UniformInComponentsMassRatio(0.125, 1)",
    "AlignedSpin(a_prior=Uniform(0, 0.99))",
    "AlignedSpin(a_prior=Uniform(0, 0.99), minimum=0, maximum=0.5)",
    "AlignedSpin(Uniform(0, 0.8), Uniform(-1, 1), 'chi_1', minimum=-0.2, maximum=0.9)",
    "UniformSourceFrame(100, 5000, name='luminosity_distance')",
    "UniformComovingVolume(100, 5000, name='luminosity_distance')",
]


@pytest.mark.parametrize(
    "text", [*TEXTS, "Cosine(-0.3, 1)", "AlignedSpin(PowerLaw(2, 0.1, 0.8))", "TruncatedGaussian(0, 1, 12, 13)"]
)
def test_density_cdf_and_quantile_agree(text):
    distribution = parse_distribution(text)
    for u in (0.03, 0.4, 0.77, 1.0):
        x = float(distribution.quantile(u))
        corners = [corner for corner in (-0.1, 0, 0.1, 1) if distribution.minimum < corner < x]
        area = quad(lambda y: np.exp(distribution.ln_density(y)), distribution.minimum, x, points=corners, limit=200)
        assert area[0] == pytest.approx(u, abs=2e-6)
        assert distribution.cdf(x) == pytest.approx(u, abs=1e-9)
    assert np.all(distribution.ln_density([distribution.minimum - 1e-6, distribution.maximum + 1e-6]) == -np.inf)
    assert parse_distribution(str(distribution)) == distribution == pickle.loads(pickle.dumps(distribution))


@pytest.mark.parametrize("text", TEXTS)
def test_matches_bilby(text):
    bilby = pytest.importorskip("bilby")
    theirs = eval(text, vars(bilby.core.prior) | vars(bilby.gw.prior))
    ours = parse_distribution(text)
    x = ours.quantile(np.linspace(0.02, 0.98, 12))
    # bilby's cosmology is Planck 2015 with radiation.
    tolerance = 5e-3 if "luminosity_distance" in text else 2e-4
    np.testing.assert_allclose(np.exp(ours.ln_density(x)), theirs.prob(x), rtol=tolerance)
    assert parse_distribution(repr(theirs)) == ours


def test_distance_prior_follows_the_cosmology():
    astropy = pytest.importorskip("astropy.cosmology")
    universe = astropy.FlatLambdaCDM(50, 0.2)
    prior = Prior({"luminosity_distance": "UniformComovingVolume(0, 20000)"}, Cosmology(50, 0.2))
    cdf = prior.distributions["luminosity_distance"].cdf(universe.luminosity_distance([0.5, 1.5]).value)
    volumes = universe.comoving_volume([0.5, 1.5]).value
    assert cdf[0] / cdf[1] == pytest.approx(volumes[0] / volumes[1], rel=1e-5)


def test_syntax():
    assert parse_distribution(r"bilby.core.prior.Uniform(0, maximum=2*np.pi, latex_label='$\phi$')") == Uniform(
        0, 2 * np.pi
    )
    assert parse_distribution(" uniform(-1e-2, +2**3, 'x')") == Uniform(-0.01, 8)
    assert parse_distribution("-np.pi / 2") == DeltaFunction(-np.pi / 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Unifrom(0, 1)", "did you mean 'Uniform'"),
        ("Uniform(1, 1)", "empty"),
        ("Uniform(0, np.inf)", "finite"),
        ("Uniform(0,5, 1,5)", "too many arguments"),
        ("PowerLaw(1, 1000)", r"PowerLaw\(alpha, minimum, maximum\)"),
        ("LogUniform(0, 1)", "above 0"),
        ("Uniform(min=0, max=1)", "'min'"),
        ("Uniform(0, 1", "cannot read"),
        ("0,3", "decimal mark"),
        ("9**9**9**9", "cannot read"),
        ("print('x')", "unknown distribution"),
        ("Sine(0, 180)", "radians"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_distribution(text)


@given(st.lists(st.sampled_from(["Uniform(", "AlignedSpin(", "Sine(", ")", ",", "1", "-", "0", "/", "x=", "pi"])))
def test_any_text_gives_a_distribution_or_an_input_error(tokens):
    try:
        distribution = parse_distribution("".join(tokens))
    except InputError:
        return
    assert distribution.minimum <= distribution.quantile(0.3) <= distribution.maximum
