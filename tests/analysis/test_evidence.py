"""Evidences against quadrature, closed forms and each other."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp
from shortcuts import problem

import dephase as dp
from dephase.evidence.inference import infer
from dephase.likelihood.full import FullLikelihood
from validation.harness import reference

MODEL = dp.TaylorF2() + dp.PostNewtonian("dchi_3")
HELD = {"mass_1": 9, "mass_2": 5, "chi_1": 0, "chi_2": 0, "ra": 1.0, "dec": 0.3, "psi": 0.7, "theta_jn": 0.9}


@pytest.mark.parametrize("row", [0, 3, 4, 6, 9, 10, 12, 13])
def test_the_papers_source_against_quadrature(row):
    exact = reference("bayes-factor")["cases"][row]
    result = dp.run(*problem(injection__dchi_3=exact["dchi_3"], injection__snr=exact["snr"]), seed=row)
    assert result.gr.ln_evidence == pytest.approx(exact["ln_evidence_gr"], abs=0.06)
    assert result.test.ln_evidence == pytest.approx(exact["ln_evidence_test"], abs=0.06)
    assert result.ln_bayes_factor_error < 0.05 and result.test.effective_samples >= 2000


def test_a_loud_signal_against_a_grid_of_lal_waveforms():
    pytest.importorskip("bilby")
    from validation.quadrature import gr_evidence

    found = infer(*problem(injection__dchi_3=0.263, injection__snr=40), [()])[()]
    assert found.ln_evidence == pytest.approx(gr_evidence(40), abs=0.06)


@pytest.mark.parametrize("sampler", ["importance", pytest.param("nested", marks=pytest.mark.slow)])
@pytest.mark.parametrize("phase", [0.4, "Uniform(0.1, 0.9)", "Uniform(0, 6.2831853)"])
def test_three_parameters_against_a_grid_of_the_full_likelihood(phase, sampler):
    data = dp.inject(
        MODEL, HELD | {"snr": 12, "phase": 0.4}, dp.network("H1", "L1"), noise="gaussian", duration=16, seed=2
    )
    distance = data.injection["luminosity_distance"]
    ranges = {"luminosity_distance": (0.6 * distance, 2 * distance), "dchi_3": (-0.02, 0.03)}
    prior = dp.Prior(HELD | {"geocent_time": 0, "phase": phase} | {k: f"Uniform{v}" for k, v in ranges.items()})
    phases, distances, deviations = (
        low + (high - low) * (np.arange(200) + 0.5) / 200 for low, high in map(prior.bounds, ["phase", *ranges])
    )
    source = {**MODEL.intrinsic(HELD | {"dchi_3": deviations}), "longitude": 1.0, "latitude": 0.3, "psi": 0.7}
    source |= {"theta_jn": 0.9, "phase": 0.0, "time": 0.0, "luminosity_distance": 1.0}
    overlap, norm = FullLikelihood(MODEL, data).overlaps(source).at(np.ones(1))
    grid = (overlap * np.exp(-2j * phases[:, None])).real / distances[:, None, None] - norm / 2 / distances[
        :, None, None
    ] ** 2
    found = infer(MODEL, data, prior, [("dchi_3",)], sampler=sampler)[("dchi_3",)]
    assert found.ln_evidence == pytest.approx(logsumexp(grid) - np.log(grid.size), abs=3.5 * found.ln_evidence_error)
    weights = np.exp(grid - grid.max()).sum(axis=(0, 1))
    assert (
        abs(found.samples["dchi_3"].mean() - weights @ deviations / weights.sum())
        < 0.12 * found.samples["dchi_3"].std()
    )


def test_without_a_signal_the_evidence_is_the_priors_mean_likelihood():
    model, data, prior = problem(injection__snr=2.5, data__maximum_frequency=128, data__minimum_frequency=60)
    ln_likelihoods = FullLikelihood(model, data)(prior.sample(np.random.default_rng(0), 40_000))
    found = infer(model, data, prior, [("dchi_3",)])[("dchi_3",)]
    assert found.ln_evidence == pytest.approx(logsumexp(ln_likelihoods) - np.log(40_000), abs=0.06)


@pytest.mark.parametrize("snr", [40, 1000])
def test_where_the_merger_falls_between_samples_does_not_matter(snr):
    found = [
        infer(
            *problem(injection__snr=snr, data__trigger_time=0, injection__geocent_time=time, injection__dchi_3=0),
            [()],
            effective_samples=20_000,
        )[()]
        for time in (0, 0.37 / 1024)
    ]
    assert found[0].ln_evidence == pytest.approx(found[1].ln_evidence, abs=0.01)


def test_the_far_end_of_a_long_spinning_ridge_is_found():
    """GR's posterior lies at half the injected mass ratio."""
    model = dp.TaylorF2() + dp.PostNewtonian("dchi_2", "dchi_5l")
    source = {"chirp_mass": 1.513147, "mass_ratio": 0.57867, "chi_1": -0.187226, "chi_2": -0.244904, "snr": 67.128626}
    source |= {"dchi_2": 0.049531, "dchi_5l": 0.05684}
    data = dp.inject(model, source, dp.network("H1", sensitivity="design"), minimum_frequency=30, maximum_frequency=400)
    prior = {
        "chirp_mass": "Uniform(1.4, 1.6)",
        "mass_ratio": "Uniform(0.15, 1)",
        "luminosity_distance": "Uniform(1, 2000)",
    }
    prior |= dict.fromkeys(("chi_1", "chi_2"), "Uniform(-0.4, 0.4)") | dict.fromkeys(model.deviations, 0)
    # Compressed about a source at the other end, the ridge must still be the same.
    first = infer(model, data, prior, [()])[()]
    far = {name: column[first.samples["mass_ratio"].argmin()] for name, column in first.samples.items()}
    moved = replace(data, injection=far | dict.fromkeys(model.deviations, 0.0))
    assert infer(model, moved, prior, [()])[()].ln_evidence == pytest.approx(first.ln_evidence, abs=0.08)


def test_one_seed_gives_one_answer_on_any_number_of_threads():
    first, second, other = (infer(*problem(), [()], seed=s, threads=t)[()] for s, t in ((1, 1), (1, 3), (2, 1)))
    assert first.ln_evidence == second.ln_evidence != other.ln_evidence
    np.testing.assert_array_equal(first.samples["ra"], second.samples["ra"])


def test_samples_carry_their_own_full_grid_likelihood():
    model, data, prior = problem("network")
    samples = dp.run(model, data, prior, effective_samples=300).test.samples
    np.testing.assert_allclose(FullLikelihood(model, data)(samples), samples["log_likelihood"], atol=0.1)
    assert np.isfinite(prior.ln_density(samples)).all()


def test_an_own_term_is_sampled_like_the_built_in_one_and_a_broken_one_is_named():
    _, data, prior = problem(injection__dchi_3=0)
    entries = {name: value for name, value in prior.describe().items() if name != "dchi_3"}

    def term(f, source):
        v = jnp.cbrt(np.pi * source["total_mass"] * 4.925490947641267e-6 * f)
        return source["mine"] * -16 * np.pi * 3 / (128 * source["symmetric_mass_ratio"] * v**2)

    result = dp.run(dp.TaylorF2() + dp.PhaseTerm("mine", term), data, entries | {"mine": "Uniform(-0.5, 0.5)"})
    assert result.ln_bayes_factor == pytest.approx(-1.068, abs=0.08)
    broken = dp.PhaseTerm("mine", lambda f, source: term(f, source) * jnp.sqrt(0.49 - source["mine"]))
    with pytest.raises(dp.InputError, match=r"not finite at mine = 0\.49"):
        dp.run(dp.TaylorF2() + broken, data, entries | {"mine": "Uniform(-0.5, 0.5)"})


def test_the_cosmology_reaches_injection_recovery_and_result():
    source = {"mass_1": 30, "mass_2": 25, "luminosity_distance": 1500, "dispersion_0": 2000, "theta_jn": 0}
    models = [dp.IMRPhenomD(dp.Cosmology(h, 0.3)) + dp.Dispersion("dispersion_0") for h in (50, 100)]
    data = dp.inject(models[0], source, dp.network("H1", "L1", sensitivity="A+"))
    prior = {"mass_1": 30, "mass_2": 25, "chi_1": 0, "chi_2": 0, "luminosity_distance": 1500}
    right, wrong = (dp.run(model, data, prior | {"dispersion_0": "Uniform(0, 9000)"}) for model in models)
    scales = [model.distance_scales(1500.0)["dispersion_0"] for model in models]
    assert right.posterior["dispersion_0"].mean() == pytest.approx(2000, rel=0.02)
    assert wrong.posterior["dispersion_0"].mean() == pytest.approx(2000 * scales[0] / scales[1], rel=0.02)
    assert scales[0] / scales[1] > 1.2 and right.model["cosmology"]["hubble_constant"] == 50


@pytest.mark.parametrize("test", ["generation", pytest.param("propagation", marks=pytest.mark.slow)])
def test_lisa_widths_against_a_long_mcmc(test):
    exact = reference("lisa-pca")[test]["gr_injection"]
    result = dp.run(*problem(f"lisa-{test}"), seed=5)
    np.testing.assert_allclose(result.posterior[list(result.deviations)].std(), exact["std"], rtol=0.15)
    np.testing.assert_allclose(result.pca.std, exact["pca_std"], rtol=0.15)


def test_a_short_signal_in_a_triangle_is_as_likely_from_either_side():
    """The Einstein Telescope's plane is a mirror, so two thin sheets of angles must get equal weight."""
    source = {"chirp_mass": 60, "mass_ratio": 0.7, "snr": 150}
    data = dp.inject(dp.IMRPhenomD(), source, dp.network("ET"), minimum_frequency=15, seed=4)
    prior = {
        "chirp_mass": "Uniform(50, 70)",
        "mass_ratio": "Uniform(0.3, 1)",
        "luminosity_distance": "Uniform(10, 1e5)",
    }
    samples = dp.run(dp.IMRPhenomD(), data, prior).gr.samples
    hour_angle = samples["ra"] - data.observations[0].orientation - 0.18333805213
    height = np.sin(samples["dec"]) * np.sin(0.7615) + np.cos(samples["dec"]) * np.cos(0.7615) * np.cos(hour_angle)
    assert np.mean(height > 0) == pytest.approx(0.5, abs=0.06)
