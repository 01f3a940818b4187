"""However they bend, the coordinates must carry the prior's whole mass: their Jacobians are exact."""

import numpy as np
import pytest
from scipy import stats

import dephase as dp
from dephase.coordinates.ridge import Ridge
from dephase.coordinates.sky import Angles
from dephase.coordinates.space import Space
from dephase.data.signal import as_source
from dephase.evidence.preconditions import checked_prior
from dephase.likelihood.reference import Reference
from dephase.samplers.weights import ln_mean, resampled

MODEL = dp.IMRPhenomD() + dp.PostNewtonian("dchi_2", "dchi_3")
PRIOR = {"chirp_mass": "Uniform(10, 30)", "mass_ratio": "Uniform(0.2, 1)", "luminosity_distance": "Uniform(10, 9000)"}
PRIOR |= dict.fromkeys(MODEL.deviations, "Uniform(-1, 1)")


def pieces(*detectors):
    data = dp.inject(MODEL, {"chirp_mass": 18, "mass_ratio": 0.6, "chi_1": 0.3, "snr": 20}, dp.network(*detectors))
    reference = Reference(MODEL, data, as_source(MODEL, data, data.injection))
    space = Space(MODEL, data, checked_prior(MODEL, data, dp.Prior(PRIOR)), with_inclination=False)
    return space, reference, Ridge(space, reference)


@pytest.mark.parametrize("detectors", [("H1", "L1"), ("ET",)])
def test_angles_are_isotropic_once_weighted(detectors):
    z = np.random.default_rng(0).standard_normal((200_000, 4))
    space, reference, ridge = pieces(*detectors)
    angles, ln_density = Angles(space.extrinsic, reference, ridge.dephasing).at(z)
    ln_weights = ln_density - stats.norm.logpdf(z).sum(axis=1)
    assert ln_mean(ln_weights) == pytest.approx(0, abs=0.08)
    rows = resampled(ln_weights, 5000)
    unit = [np.cos(angles["theta_jn"]), np.sin(angles["latitude"]), angles["psi"] % (np.pi / 2) * 4 / np.pi - 1]
    assert max(stats.kstest(values[rows], "uniform", (-1, 2)).statistic for values in unit) < 0.06


def test_the_ridge_jacobian_is_that_of_finite_differences():
    (_, reference, ridge), step = pieces("H1", "L1"), 1e-3
    names = ["chirp_mass", "mass_ratio", "chi_1", "chi_2", "dchi_2", "dchi_3", "time"]
    for z in np.random.default_rng(1).standard_normal((10, ridge.dimension)):
        moves = step * np.eye(len(z))
        source, ln_jacobian = ridge.at(np.vstack([z, z + moves, z - moves]), reference.source)
        values = np.array([source[name] for name in names])
        slopes = (values[:, 1 : 1 + len(z)] - values[:, 1 + len(z) :]) / (2 * step)
        assert np.linalg.slogdet(slopes)[1] == pytest.approx(ln_jacobian[0], abs=0.01)
