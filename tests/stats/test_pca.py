import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, norm, ortho_group

from dephase.errors import InputError
from dephase.results.pca_summary import summarise_pca
from dephase.stats.pca import principal_components
from dephase.stats.summary import fraction_below, quantiles, summarise


def gaussian(widths, mean=0.0, count=4000, seed=0):
    axes = ortho_group.rvs(len(widths), random_state=1)
    points = (np.random.default_rng(seed).normal(size=(count, len(widths))) * widths + mean) @ axes
    return {f"d{i}": column for i, column in enumerate(points.T)}, axes


def test_weighted_summary_matches_the_reweighted_gaussian():
    x = np.random.default_rng(0).normal(0, 2, 400_000)
    weights = norm.pdf(x, 1, 0.5) / norm.pdf(x, 0, 2)
    expected = {"median": 1, "std": 0.5, "q05": norm.ppf(0.05, 1, 0.5), "q95": norm.ppf(0.95, 1, 0.5)}
    assert summarise(x, weights) == pytest.approx(expected, abs=0.01)
    assert fraction_below(x, 1.5, weights) == pytest.approx(norm.cdf(1), abs=0.005)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30), st.floats(0, 1))
def test_equal_weights_and_weightless_rows_change_nothing(values, level):
    weighted = quantiles([*values, 1e9], level, [3.0] * len(values) + [0.0])
    assert weighted == pytest.approx(quantiles(values, level), abs=1e-6)


def test_widths_that_span_ten_decades():
    widths = np.logspace(-8, 2, 6)
    samples, axes = gaussian(widths, mean=3 * widths)
    pca = principal_components(samples)
    assert pca.std == pytest.approx(widths, rel=0.04)
    assert np.abs(pca.directions @ axes.T) == pytest.approx(np.eye(6), abs=1e-3)
    assert pca.project(samples).std(axis=0) == pytest.approx(pca.std, rel=1e-4)
    assert np.all(np.abs(np.abs(pca.distance_from_gr) - 3) < 4 * pca.distance_error)
    assert not pca.mixed_pairs
    assert json.loads(json.dumps(pca.to_dict()))["names"] == list(samples)


def test_errors_match_the_scatter_between_seeds():
    results = [principal_components(gaussian([1, 1.5, 9], [5, 8, 0], 2000, seed)[0]) for seed in range(200)]
    first = results[0]
    # Every sign convention has a boundary somewhere, and one of these axes lies on ours.
    signs = np.sign([np.diag(result.directions @ first.directions.T) for result in results])
    assert np.std([result.std for result in results], axis=0) == pytest.approx(first.std_error, rel=0.2)
    distances = signs * [result.distance_from_gr for result in results]
    assert distances.std(axis=0) == pytest.approx(first.distance_error, rel=0.2)
    directions = signs[:, :, None] * [result.directions for result in results]
    assert np.linalg.norm(directions.std(axis=0), axis=1) == pytest.approx(first.mixing, rel=0.2)


def test_equal_widths_are_reported_as_mixed():
    for seed in range(20):
        assert principal_components(gaussian([0.1, 1, 1, 5], seed=seed)[0]).mixed_pairs == ((1, 2),)


def test_signs_are_stable_when_two_entries_tie():
    for seed in range(20):
        narrow, wide = np.random.default_rng(seed).normal(size=(2, 2000)) * [[0.2], [1]]
        pca = principal_components({"a": wide + narrow, "b": wide - narrow})
        assert np.sign(pca.directions).tolist() == [[1, -1], [1, 1]]


@pytest.mark.parametrize("distance", [1.5, 6, 80])
def test_joint_significance_is_gaussian_and_free_of_the_basis(distance):
    samples, _ = gaussian([0.01, 1, 3], [0.01 * distance, 0, 0], 100_000)
    pca = principal_components(samples)
    expected = norm.isf(chi2.sf(distance**2, 3) / 2) if distance < 30 else distance - 2 * np.log(distance) / distance
    assert pca.joint_significance == pytest.approx(expected, rel=0.02)
    assert pca.joint_extrapolated == (distance > 2)
    sheared = {"a": samples["d0"] * 1e4, "b": samples["d1"] + 7 * samples["d0"], "c": samples["d2"] - samples["d1"]}
    assert principal_components(sheared).joint_significance == pytest.approx(pca.joint_significance, rel=1e-6)


def test_one_weighted_deviation():
    x = np.linspace(-10, 10, 20_001)
    pca = principal_components({"dchi_3": x}, norm.pdf(x, -1, 0.5))
    assert (pca.std[0], pca.distance_from_gr[0], pca.joint_significance) == pytest.approx((0.5, -2, 2), rel=2e-3)


@pytest.mark.parametrize(
    ("other", "weights", "message"),
    [
        (np.ones(9), None, "same b"),
        (np.arange(9.0) * 2, None, "linear functions"),
        (np.full(9, np.nan), None, "not finite"),
        (np.arange(8.0), None, "different numbers"),
        (np.arange(9.0) ** 2, -np.ones(9), "negative"),
        (np.arange(9.0) ** 2, np.eye(9)[0], "effective samples"),
    ],
)
def test_bad_samples_are_refused(other, weights, message):
    with pytest.raises(InputError, match=message):
        principal_components({"a": np.arange(9.0), "b": other}, weights)


@pytest.mark.parametrize(
    ("centre", "bounds", "on_boundary"),
    [(0, None, True), (1, None, True), (5, {"a": (0, 99)}, True), (5, {"a": (-9, 99)}, False), (3.6, None, False)],
)
def test_no_significance_where_gr_is_the_edge_of_the_prior(centre, bounds, on_boundary):
    values = np.random.default_rng(0).normal(centre, 1, 2000)
    samples = {"a": values[values > 0]}
    pca = principal_components(samples, bounds=bounds)
    assert (pca.gr_on_boundary, np.isnan(pca.joint_significance)) == (on_boundary, on_boundary)
    assert ("σ" in summarise_pca(pca, samples).answer) != on_boundary
