"""What a result derives from its samples, against likelihoods whose answers are known in closed form."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from dephase.formats.storage import to_json
from dephase.results.summary import to_precision


def cautions(result):
    return [check.text for check in result.summary().checks if check.passed is False]


def test_a_clean_result_agrees_with_savage_dickey_and_raises_no_caution(gaussian_result):
    result = gaussian_result({"dchi_3": (0.1, 0.1)})
    exact = np.log(0.5 / norm.pdf(0, 0.1, 0.1))
    assert result.ln_bayes_factor == pytest.approx(exact)
    assert result.savage_dickey.ln_bayes_factor == pytest.approx(exact, abs=0.15)
    assert result.ln_bayes_factor_error == pytest.approx(0.03 * 2**0.5)
    assert result.gr_quantiles["dchi_3"] == pytest.approx(norm.cdf(-1), abs=0.02)
    assert cautions(result) == []
    assert str(result).startswith("The data mildly favour GR over a deviation: ln B = -1.577 ± 0.042")


def test_a_wrong_evidence_fails_the_cross_check(gaussian_result):
    result = gaussian_result({"dchi_3": (0.1, 0.1)})
    wrong = replace(result, hypotheses={**result.hypotheses, (): replace(result.gr, ln_evidence=170.0)})
    assert ["Savage-Dickey ratio disagrees" in text for text in cautions(wrong)] == [True]


@pytest.mark.parametrize(
    ("mean", "sigma", "sides"),
    [(0.5, 0.1, []), (0.9, 0.1, ["upper"]), (-1.1, 0.1, ["lower"]), (0, 5, ["lower", "upper"])],
)
def test_edges_that_cut_are_named(gaussian_result, mean, sigma, sides):
    result = gaussian_result({"dchi_3": (mean, sigma)})
    assert [(edge.name, edge.side) for edge in result.edges["test"]] == [("dchi_3", side) for side in sides]
    assert any("cuts the posterior of the test at dchi_3" in text for text in cautions(result)) == bool(sides)


@pytest.mark.parametrize("mean", [0.0, 0.5])
def test_halving_the_prior_gives_the_bayes_factor_of_the_narrower_prior(gaussian_result, mean):
    exact = np.log(np.ptp(norm.cdf([-0.5, 0.5], mean, 0.1)) / norm.pdf(0, mean, 0.1))
    assert gaussian_result({"dchi_3": (mean, 0.1)}).ln_bayes_factor_halved_prior == pytest.approx(exact, abs=0.05)


def test_a_halved_prior_without_samples_gives_no_number(gaussian_result):
    assert gaussian_result({"dchi_3": (0.8, 0.05)}).ln_bayes_factor_halved_prior is None


def test_fitting_factor_follows_equations_31_and_32(gaussian_result):
    result = gaussian_result({"dchi_3": (0.4, 0.1)})
    value = np.sqrt(2 * -8 / 400 + 1)
    assert result.fitting_factor[0] == pytest.approx(value, abs=3e-6)
    assert result.fitting_factor[1] == pytest.approx(0.004 / (400 * value), rel=0.05)
    # A test whose best sample misses the true signal by 8 nats shows that GR's may miss by as much.
    sloppy = replace(result, hypotheses={(): result.gr, ("dchi_3",): result.gr})
    assert sloppy.fitting_factor[1] == pytest.approx(8 / (400 * value), rel=1e-3)
    # A test that cannot reach the source falls short for a physical reason, which is no error.
    beyond = replace(sloppy, injection={**result.injection, "dchi_4": 1.0})
    assert beyond.fitting_factor[1] < 1e-4
    assert replace(result, noise_free=False).fitting_factor is None


def test_tiger_odds_average_the_subhypotheses(gaussian_result):
    deviations = {"dchi_2": (0.2, 0.1), "dchi_3": (0.0, 0.05)}
    first, second = (0.5 / norm.pdf(0, *pair) for pair in deviations.values())
    result = gaussian_result(deviations, subhypotheses=True)
    assert result.to_dict()["ln_odds"] == pytest.approx(np.log((first + second + first * second) / 3))
    assert result.pca.std == pytest.approx([0.05, 0.1], rel=0.04)
    assert result.pca.distance_from_gr == pytest.approx([0, 2], abs=0.15)
    assert gaussian_result(deviations).tiger_odds is None


def test_gr_alone_reports_no_bayes_factor(gaussian_result):
    result = gaussian_result({})
    values = json.loads(to_json(result.to_dict()))
    assert values["gr"]["ln_evidence"] == 175
    assert not {"ln_bayes_factor", "test", "pca"} & values.keys()
    assert str(result).startswith("No deviation was tested")


def test_physical_bounds_appear_when_a_deviation_maps_to_them(gaussian_result):
    result = gaussian_result({"dispersion_0": (0.0, 0.1), "dchi_minus2": (0.0, 1e-3)})
    assert {"dispersion", "theories"} <= result.to_dict().keys()
    assert "Compton wavelength" in result._repr_html_()
    assert not {"dispersion", "theories"} & gaussian_result({"dchi_3": (0, 0.1)}).to_dict().keys()


def test_a_name_that_is_html_stays_text_in_a_notebook(gaussian_result):
    html = gaussian_result({"<script>x</script>": (0.1, 0.1)})._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;x" in html
    assert "<table>" in html


@given(st.floats(-1e9, 1e9), st.floats(-5, 4), st.sampled_from([1.0, 1e-12]))
def test_rounding_moves_a_value_by_a_twentieth_of_its_error_at_most(value, exponent, scale):
    error = 10**exponent * scale
    assert float(to_precision(value * scale, error)) == pytest.approx(value * scale, abs=0.051 * error, rel=1e-15)
