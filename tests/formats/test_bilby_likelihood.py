"""bilby's own sampler on our likelihood and priors."""

import numpy as np
import pytest

import dephase as dp
from dephase.likelihood.full import FullLikelihood


@pytest.fixture(scope="module")
def problem():
    model = dp.TaylorF2() + dp.PostNewtonian("dchi_3")
    source = {"mass_1": 12, "mass_2": 8, "snr": 12, "dchi_3": 0.01}
    return model, dp.inject(model, source, dp.network("H1"), minimum_frequency=40, maximum_frequency=200, seed=1)


def test_dynesty_finds_the_evidence_that_quadrature_gives(problem, tmp_path):
    import bilby

    from dephase.formats.bilby_likelihood import BilbyLikelihood, bilby_priors

    model, data = problem
    names = "mass_1 mass_2 chi_1 chi_2 luminosity_distance theta_jn psi phase ra dec geocent_time".split()  # noqa: SIM905
    fixed = {name: data.injection[name] for name in names}
    priors = bilby_priors(model, data, fixed | {"dchi_3": "Uniform(0, 0.03)"})
    result = bilby.run_sampler(
        BilbyLikelihood(model, data),
        priors,
        sampler="dynesty",
        sample="unif",
        bound="single",
        nlive=100,
        seed=1,
        outdir=str(tmp_path),
        check_point=False,
        check_point_plot=False,
        save=False,
    )
    ln_likelihood = FullLikelihood(model, data)(fixed | {"dchi_3": np.linspace(0, 0.03, 2000)})
    assert result.log_noise_evidence == pytest.approx(-(12**2) / 2)
    assert result.log_bayes_factor == pytest.approx(
        np.log(np.exp(ln_likelihood).mean()), abs=3 * result.log_evidence_err
    )
    assert result.log_evidence_err < 0.25


def test_the_compressed_likelihood_and_constraints_reach_bilby(problem):
    from dephase.formats.bilby_likelihood import BilbyLikelihood, bilby_priors

    model, data = problem
    assert BilbyLikelihood(model, data, data.injection).log_likelihood(data.injection) == pytest.approx(0, abs=1e-3)
    masses = {"mass_1": "Uniform(5, 15)", "mass_2": "Uniform(5, 15)", "total_mass": "Constraint(10, 21)"}
    draws = bilby_priors(model, data, masses | {"luminosity_distance": 500, "dchi_3": 0}).sample(300)
    assert 20 < np.max(draws["mass_1"] + draws["mass_2"]) <= 21
