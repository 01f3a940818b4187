"""Settings that would give a wrong number if they were believed."""

import numpy as np
import pytest
from shortcuts import problem, ran

import dephase as dp
from dephase.data.signal import as_source, joined, take
from dephase.evidence.preconditions import check_length


def test_adding_a_detector_keeps_the_band_of_the_others(shared):
    path = shared / "faults/added-detector.toml"
    alone, both = (dp.load_study(path, extra).data() for extra in ([], ["detectors.H1.sensitivity=O4"]))
    assert alone.injection["snr"] < both.injection["snr"] < 1.01 * alone.injection["snr"]
    assert [each.frequencies[0] for each in both.observations] == pytest.approx([alone.band[0], 20], rel=0.02)


def test_a_mission_observes_no_longer_than_its_years_whatever_the_band(shared):
    study = dp.load_study(
        shared / "faults/unsteady-bound.toml", ["detectors.LISA.years=1", "data.minimum_frequency=0.005"]
    )
    data = study.data()
    assert study.model().duration(data.band[0], data.injection) / 31557600 == pytest.approx(1, abs=0.01)


def test_a_prior_takes_the_cosmology_of_the_model():
    model = dp.IMRPhenomD(dp.Cosmology(50))
    data = dp.inject(model, {"mass_1": 30, "mass_2": 25, "snr": 20}, dp.network("H1"))
    prior = {"mass_1": 30, "mass_2": 25, "luminosity_distance": "UniformSourceFrame(100, 9000)"}
    first, second = (dp.run(model, data, each, effective_samples=200) for each in (prior, dp.Prior(prior)))
    assert second.prior.cosmology == model.cosmology and first.gr.ln_evidence == second.gr.ln_evidence
    np.testing.assert_allclose(
        model.cosmology.luminosity_distance(second.gr.samples["redshift"]), second.posterior["luminosity_distance"]
    )


def test_an_injected_time_outside_its_prior_is_named():
    with pytest.raises(dp.InputError, match=r"geocent_time, 0\.5, lies outside its prior"):
        dp.run(*problem(data__trigger_time=0, injection__geocent_time=0.5))


def test_a_signal_that_reaches_into_the_taper_is_refused(shared):
    with pytest.raises(dp.InputError, match="raise duration or minimum_frequency"):
        ran(shared / "faults/hidden-deviation/study.toml", "data.duration=3", "data.start_time=1239917942.9")


@pytest.mark.parametrize("dchi_2", [-25, 25])
def test_an_inspiral_that_the_data_contradict_is_no_reason_to_refuse(shared, dchi_2):
    """So large a term moves the inspiral beyond the segment's start, or to after the merger."""
    noise = dp.load_study(shared / "faults/hidden-deviation/study.toml", ["data.duration=4"]).data()
    model, source = dp.IMRPhenomD() + dp.PostNewtonian("dchi_2"), {"chirp_mass": 20, "mass_ratio": 1, "snr": 60}
    data = dp.inject(model, source, noise, seed=0)
    true = take(as_source(model, data, data.injection), None)
    fit = joined([true | {"dchi_2": np.array([dchi_2])}] * 3)
    check_length(model, data, fit)
    with pytest.raises(dp.InputError, match="raise duration or minimum_frequency"):
        check_length(model, dp.inject(model, source | {"dchi_2": dchi_2}, noise, seed=0), fit)


def test_a_half_dead_detector_fakes_no_deviation(shared):
    assert ran(shared / "faults/dead-detector.toml", "sampler.effective_samples=500").ln_bayes_factor < 0


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda f, s: 1j * s["own"] * f, "is complex"), (lambda f, s: s["own"] * s["chi1"] * f, "did you mean 'chi_1'")],
)
def test_a_faulty_phase_term_is_named(function, message):
    _, data, prior = problem(injection__dchi_3=0)
    with pytest.raises(dp.InputError, match=message):
        dp.run(
            dp.TaylorF2() + dp.PhaseTerm("own", function), data, prior.replacing({"dchi_3": 0, "own": "Uniform(0, 1)"})
        )


def test_the_term_of_a_varying_g_can_be_tested():
    found = dp.forecast(*problem(injection__dchi_3=0, test__dchi_3=None, test__ppe_minus13="Uniform(-1e-11, 1e-11)"))
    assert 0 < found.sigma["ppe_minus13"] < 1e-11


def test_a_users_jax_settings_stay_theirs():
    import jax

    def settings():
        return jax.config.jax_enable_x64, jax.config.jax_compilation_cache_dir

    before = settings()
    dp.forecast(*problem("lisa-generation"))
    assert settings() == before and not before[0]
