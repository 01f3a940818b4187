import numpy as np
import pytest
from shortcuts import problem

import dephase as dp
from dephase.evidence.climbing import Climber
from dephase.study import Study
from validation.harness import reference
from validation.random_studies import MERGER_WIDTHS, WIDTHS, random_study


@pytest.mark.parametrize("row", range(17))
def test_the_papers_source_against_quadrature(row):
    exact = reference("bayes-factor")["cases"][row]
    found = dp.forecast(*problem(values={f"injection.{name}": exact[name] for name in ("dchi_3", "snr")}))
    assert found.fitting_factor == pytest.approx(exact["fitting_factor"], abs=1e-4)
    assert found.sigma["dchi_3"] == pytest.approx(exact["sigma_dchi_3"], rel=1e-3)
    for name in ("linear", "quadratic", "extended"):
        assert found.ln_bayes_factor[name] == pytest.approx(exact[name], abs=0.05)
    assert bool(found.edges) or exact["fitting_factor"] > 0.989
    assert found.ln_bayes_factor["best"] == pytest.approx(exact["ln_bayes_factor"], abs=0.1)


@pytest.mark.slow
def test_the_fitting_factor_is_global_and_falls_steadily():
    """With one detector the drawn angles cannot matter, so every seed must find the same maximum."""
    seeds = [dp.forecast(*problem(values={"seed": seed, "injection.dchi_3": 0.43})) for seed in range(20)]
    assert np.ptp([each.fitting_factor for each in seeds]) < 1e-4
    sweep = [dp.forecast(*problem(values={"injection.dchi_3": x})).fitting_factor for x in np.arange(-0.3, 0.5, 0.02)]
    assert max(sweep) <= 1
    assert np.all(np.diff(sweep[:15]) > -1e-5) and np.all(np.diff(sweep[15:]) < 1e-5)


@pytest.mark.parametrize("number", [32, 33])
def test_the_fitting_factor_in_a_network_does_not_depend_on_the_snr(number):
    """A faint signal's posterior covers several modes of the sky, of which only one holds the best fit."""
    study, rng = random_study(number), np.random.default_rng(number)
    study["injection"] |= {name: (WIDTHS | MERGER_WIDTHS)[name] * rng.uniform(-1, 1) for name in study["test"]}
    faint, loud = (Study(study).with_values({"injection.snr": snr}) for snr in (7, 25))
    first, second = (dp.forecast(each.model(), each.data(), each.prior()).fitting_factor for each in (faint, loud))
    assert first == pytest.approx(second, abs=3e-4)


def test_only_a_signal_that_gr_cannot_fit_needs_the_beam_search(monkeypatch):
    beams, extended = [], Climber.extended
    monkeypatch.setattr(Climber, "extended", lambda *arguments: beams.append(1) or extended(*arguments))
    dp.forecast(*problem(values={"injection.dchi_3": 0.3, "injection.snr": 20}))  # GR leaves an SNR² of 8
    assert not beams
    dp.forecast(*problem(values={"injection.dchi_3": 0.3, "injection.snr": 40}))  # and here one of 33
    assert beams


def test_an_exact_degeneracy_is_named_and_the_forecast_goes_on():
    values = {"test.dchi_0": "Uniform(-0.1, 0.1)", "test.ppe_minus5": "Uniform(-0.001, 0.001)"}
    found = dp.forecast(*problem(values=values))
    assert any({"dchi_0", "ppe_minus5"} <= set(group) for group in found.degeneracies)
    assert found.sigma["dchi_0"] == np.inf > found.sigma_with_prior["dchi_0"]
    assert np.isfinite(found.ln_bayes_factor["best"])


@pytest.mark.parametrize("values", [{}, {"injection.snr": 100, "injection.dchi_3": 0.45}], ids=["near", "remote"])
def test_a_network_against_the_run(values):
    arguments = problem("network", values | {"data.noise": "zero"})
    assert dp.forecast(*arguments).ln_bayes_factor["best"] == pytest.approx(dp.run(*arguments).ln_bayes_factor, abs=0.5)


@pytest.mark.parametrize("test", ["generation", "propagation"])
def test_lisa_components_against_a_long_mcmc(test):
    exact = reference("lisa-pca")[test]["gr_injection"]
    np.testing.assert_allclose(dp.forecast(*problem(f"lisa-{test}")).pca_std, exact["pca_std"], rtol=0.3)


def test_angles_outside_the_prior_are_refused():
    with pytest.raises(dp.InputError, match="injected ra inside its prior"):
        dp.forecast(*problem("network", {"injection.ra": 1.0, "prior.ra": "Uniform(4, 5)"}))
