"""``run`` from Python."""

from pathlib import Path

import pytest

import dephase as dp
from dephase.report.run import run_page

PRIOR = {"mass_1": "Uniform(20, 50)", "mass_2": "Uniform(20, 50)", "luminosity_distance": "Uniform(100, 5000)"}
NAMES = ("dchi_0", "dchi_1", "dchi_2", "dchi_3", "dchi_4", "dchi_5l", "dchi_6", "dchi_6l", "dchi_7")


@pytest.fixture(scope="module")
def data():
    source = {"mass_1": 36, "mass_2": 29, "snr": 20}
    return dp.inject(dp.IMRPhenomD(), source, dp.network("H1"), maximum_frequency=512, seed=1)


def test_a_model_without_deviations_gives_gr_alone(data, tmp_path):
    result = dp.run(dp.IMRPhenomD(), data, PRIOR, effective_samples=300)
    assert list(result.hypotheses) == [()]
    assert result.ln_noise_evidence == pytest.approx(-200)
    value, error = result.fitting_factor
    assert 1 - 1.01 * error <= value <= 1
    html = run_page(result, dp.IMRPhenomD(), data).write(tmp_path).read_text("utf-8")
    assert "No deviation was tested" in html
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == {"source", "fit-time", "fit-frequency"}


@pytest.mark.parametrize(("count", "samples", "cause"), [(9, 2000, "limit is 8"), (8, 10_000, "limit of effective")])
def test_an_oversized_request_is_refused_before_computing(data, monkeypatch, count, samples, cause):
    monkeypatch.setattr("dephase.analysis.run.solving", pytest.fail)
    model = dp.IMRPhenomD() + dp.PostNewtonian(*NAMES[:count])
    prior = PRIOR | dict.fromkeys(model.deviations, "Uniform(-1, 1)")
    with pytest.raises(dp.InputError, match=cause):
        dp.run(model, data, prior, subhypotheses=True, effective_samples=samples)


def test_a_stored_result_of_format_version_1_still_loads():
    """The file is the bayes-factor example, cut to 100 samples. The numbers are those printed when it was written."""
    result = dp.load_result(Path(__file__).with_name("version-1.hdf5"))
    assert result.ln_bayes_factor == pytest.approx(3.0654721, abs=1e-6)
    assert result.posterior["dchi_3"].median() == pytest.approx(0.3340931, abs=1e-6)
    assert len(result.gr.samples["chirp_mass"]) == 100
    assert result.study["test"] == {"dchi_3": "Uniform(-0.5, 0.5)"}
    assert result.prior.constraints == {"total_mass": (2, 8)}
    assert "favour a deviation" in str(result)
