import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import constants, stats

from dephase.analysis.dispersion import amplitude, dispersion_bounds, wavelength
from dephase.errors import InputError
from dephase.parameters import DISPERSION
from dephase.priors import Prior

NORMAL = stats.norm.ppf((np.arange(20000) + 0.5) / 20000)


@given(st.sampled_from(list(DISPERSION.values())), st.floats(1e-6, 1e6))
def test_wavelength_inverts_the_papers_equation_8(alpha, deviation):
    length = wavelength(alpha, amplitude(alpha, deviation))
    assert 1e9 * constants.parsec * 1.476625e10 ** (1 - alpha) / length ** (2 - alpha) == pytest.approx(deviation, 1e-5)


def test_compton_wavelength_of_the_electron():
    assert wavelength(0, 510998.95**2) == pytest.approx(constants.value("Compton wavelength"), rel=1e-8, abs=0)


def test_graviton_mass_under_both_priors():
    bounds = dispersion_bounds({"dispersion_0": 3 * NORMAL})
    scale = amplitude(0, 3)
    assert bounds.graviton_mass_flat_in_amplitude / (scale * stats.norm.ppf(0.95)) ** 0.5 == pytest.approx(1, 1e-3)
    # With a prior flat in m the posterior is exp(-m⁴/2σ²).
    assert bounds.graviton_mass / (stats.halfgennorm.ppf(0.9, 4) * (2 * scale**2) ** 0.25) == pytest.approx(1, 0.01)
    assert "Jacobian" in str(bounds)
    assert json.loads(json.dumps(bounds.to_dict()))["terms"]["dispersion_0"]["alpha"] == 0


def test_weighted_nodes_give_the_same_limit_as_samples():
    grid = np.linspace(-5, 5, 2001)
    nodes = dispersion_bounds({"dispersion_0": grid, "weight": stats.norm.pdf(grid)})
    assert nodes.graviton_mass / dispersion_bounds({"dispersion_0": NORMAL}).graviton_mass == pytest.approx(1, 0.01)


def test_group_velocity_flips_and_rescales():
    terms = dispersion_bounds({"dispersion_3": NORMAL + 1, "dispersion_1": NORMAL}).terms
    low, high = terms["dispersion_3"].particle_velocity
    assert terms["dispersion_3"].group_velocity == pytest.approx((-high / 2, -low / 2), abs=0)
    assert terms["dispersion_1"].group_velocity is None


def test_no_limit_without_samples_of_that_sign():
    bounds = dispersion_bounds({"dispersion_0": NORMAL - 9})
    assert bounds.graviton_mass is None and "Too few" in str(bounds)
    assert not dispersion_bounds({"dchi_3": NORMAL})
    with pytest.raises(InputError, match="finite"):
        dispersion_bounds({"dispersion_0": np.array([0.0, 1.0, np.nan])})


def test_no_graviton_mass_from_a_posterior_that_fills_its_prior():
    prior = Prior({"dispersion_0": "Uniform(0, 2000)"})
    bounds = dispersion_bounds({"dispersion_0": np.linspace(0, 2000, 2000)}, prior=prior)
    term = bounds.terms["dispersion_0"]
    assert {bounds.graviton_mass, bounds.compton_wavelength, term.particle_velocity, *term.limits.values()} == {None}
    assert "the prior on dispersion_0 would set it" in " ".join(str(bounds).split())


@pytest.mark.parametrize("prior", ["Uniform(0, 9)", "Uniform(-0.5, 9)"])
def test_an_edge_at_or_behind_gr_leaves_the_graviton_mass(prior):
    prior = Prior({"dispersion_0": prior})
    lowest = prior.bounds("dispersion_0")[0]
    bounds = dispersion_bounds({"dispersion_0": NORMAL[np.greater(NORMAL, lowest)]}, prior=prior)
    assert bounds.graviton_mass / dispersion_bounds({"dispersion_0": NORMAL}).graviton_mass == pytest.approx(1, 1e-4)
    assert 0 < bounds.graviton_mass_error < 0.01 * bounds.graviton_mass
    term = bounds.terms["dispersion_0"]
    assert term.particle_velocity == (None if lowest else (0, term.limits["positive"]))


def test_lals_sign_gives_the_bounds_of_the_negated_samples():
    samples = {"dispersion_0": NORMAL + 0.7, "dispersion_minus3": 2 * NORMAL - 1}
    theirs, negated = dispersion_bounds(samples).lal_sign, dispersion_bounds({n: -x for n, x in samples.items()})
    assert theirs.graviton_mass / negated.graviton_mass == pytest.approx(1, 1e-9)
    for name, term in theirs.terms.items():
        for key in ("median", "particle_velocity", "group_velocity", "limits", "wavelengths"):
            assert getattr(term, key) == pytest.approx(getattr(negated.terms[name], key), rel=1e-9, abs=0)
