import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import dephase as dp
from dephase.analysis.detection import detectability
from dephase.study import example_path


def problem(**values):
    """The Bayes-factor paper's study, loud enough that no prior edge is near."""
    changes = {f"injection.{name}": value for name, value in ({"snr": 200, "dchi_3": 0.03} | values).items()}
    study = dp.load_study(example_path("bayes-factor")).with_values(changes)
    return study.model(), study.data(), study.prior()


@pytest.fixture(scope="module")
def loud():
    return dp.forecast(*problem()), detectability(*problem(), limits=True, probability=0.9)


def test_far_from_edges_the_spread_is_that_of_a_shifted_chi_squared(loud):
    predicted, found = loud
    distance = predicted.snr * np.sqrt(1 - predicted.fitting_factor**2)
    assert found.spread["mean"] == pytest.approx(predicted.ln_bayes_factor["best"] + 0.5, abs=0.1)
    assert found.spread["std"] == pytest.approx(np.sqrt(0.5 + distance**2), rel=0.04)
    assert found.probability == pytest.approx(stats.norm.sf(stats.norm.isf(0.005) - distance), abs=0.04)
    assert json.loads(json.dumps(found.to_dict()))["false_alarm"] == 0.01


def test_far_from_edges_the_limits_follow_from_the_fisher_width(loud):
    predicted, found = loud
    distance, sigma = stats.norm.isf(0.005) + stats.norm.ppf(0.9), predicted.sigma["dchi_3"]
    assert found.smallest_visible["dchi_3"]["positive"] == pytest.approx(distance * sigma, rel=0.08)
    assert found.smallest_visible["dchi_3"]["negative"] == pytest.approx(-distance * sigma, rel=0.08)
    assert found.snr_needed == pytest.approx(200 * distance * sigma / 0.03, rel=0.08)
    assert "needs SNR" in str(found)


def test_a_gr_source_is_flagged_at_the_false_alarm_probability():
    found = detectability(*problem(dchi_3=0, snr=20), false_alarm=0.05)
    assert found.probability == 0.05 and found.spread == found.spread_in_gr
    assert found.threshold == pytest.approx(found.spread["q95"])


def test_bad_requests_are_refused():
    model, data, prior = problem()
    with pytest.raises(dp.InputError, match="false-alarm"):
        detectability(model, data, prior, false_alarm=0)
    with pytest.raises(dp.InputError, match="detection probability"):
        detectability(model, data, prior, probability=1)
    with pytest.raises(dp.InputError, match="injected"):
        detectability(model, replace(data, injection=None), prior)
