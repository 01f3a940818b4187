"""The public Fisher matrix, and priors in the source's frame."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dephase as dp

MODEL = dp.IMRPhenomD() + dp.PostNewtonian("dchi_3")
SOURCE = {"mass_1": 39, "mass_2": 25, "chi_1": 0.1, "chi_2": -0.1, "luminosity_distance": 410, "theta_jn": 2.3}
SOURCE |= {"psi": 0.7, "phase": 1.2, "ra": 1.7, "dec": -0.6, "geocent_time": 1.8e9}


@given(st.integers(0, 1000))
def test_the_algebra_is_that_of_plain_inverses(seed):
    root = np.random.default_rng(seed).normal(size=(9, 4))
    found, matrix = dp.FisherMatrix(tuple("abcd"), root), root.T @ root
    covariance = np.linalg.inv(matrix)
    assert found.covariance == pytest.approx(covariance)
    assert found.marginal("c", "a").covariance == pytest.approx(covariance[np.ix_([2, 0], [2, 0])])
    assert found.fixing("a").matrix == pytest.approx(matrix[1:, 1:])
    assert found.with_priors({"b": 0.5}).matrix == pytest.approx(matrix + np.diag([0, 4, 0, 0]))
    assert found.pca()[0] == pytest.approx(np.linalg.eigvalsh(covariance) ** 0.5)
    assert sum([found, found]).sigma["d"] == pytest.approx((covariance[3, 3] / 2) ** 0.5)


@pytest.mark.parametrize(
    "members",
    [
        (dp.detector("H1"), dp.detector("V1"), dp.detector("CE40")),
        (dp.LISA(years=4) + dp.detector("H1"), dp.detector("ET"), dp.TianQin() + dp.detector("V1")),
    ],
    ids=["ground", "multiband"],
)
def test_a_network_has_the_sum_of_its_members_matrices(members):
    data = dp.inject(MODEL, SOURCE, members[0] + members[1] + members[2])
    whole = dp.fisher(MODEL, data)
    parts = sum(dp.fisher(MODEL, dp.inject(MODEL, SOURCE, each)) for each in members)
    scales = np.outer(*[np.diag(whole.matrix) ** 0.5] * 2)
    assert parts.names == whole.names
    assert parts.matrix / scales == pytest.approx(whole.matrix / scales, abs=1e-4)


def test_gr_alone_has_the_closed_forms_of_distance_and_phase():
    data = dp.inject(dp.IMRPhenomD(), SOURCE, dp.network("H1"))
    found, snr = dp.fisher(dp.IMRPhenomD(), data), data.injection["snr"]
    diagonal = dict(zip(found.names, np.diag(found.matrix), strict=True))
    assert (diagonal["luminosity_distance"], diagonal["phase"]) == pytest.approx(((snr / 410) ** 2, 4 * snr**2), 1e-5)
    assert found.sigma["ra"] == np.inf and np.isfinite(found.sigma["chirp_mass"])


def test_a_prior_in_the_source_frame_is_the_detectors_reweighted():
    """Z = ∫ L p, so the samples under one prior give the evidence under another."""
    source = {"mass_1_source": 30, "mass_2_source": 20, "redshift": 0.2, "theta_jn": 0.5, "ra": 1.7, "dec": -0.6}
    data = dp.inject(MODEL, source, dp.network("H1", "L1", sensitivity="A+"))
    assert (data.injection["mass_1"], data.injection["mass_2"]) == pytest.approx((36, 24))
    shared = {"mass_ratio": "Uniform(0.3, 1)", "chi_1": 0, "chi_2": 0, "dchi_3": "Uniform(-1, 1)"}
    shared |= {"redshift": "Uniform(0.02, 0.6)"}
    theirs = dp.run(MODEL, data, dp.Prior(shared | {"chirp_mass": "Uniform(20, 32)"})).gr
    ours = dp.run(MODEL, data, dp.Prior(shared | {"chirp_mass_source": "Uniform(21, 25)"})).gr
    inside = np.abs(theirs.samples["chirp_mass_source"] - 23) < 2
    weights = inside * 12 / 4 / (1 + theirs.samples["redshift"])
    assert ours.ln_evidence == pytest.approx(theirs.ln_evidence + np.log(weights.mean()), abs=0.1)
    assert ours.samples["chirp_mass_source"].min() >= 21 - 1e-6
