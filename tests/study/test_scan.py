import json

import numpy as np
import pytest

import dephase as dp
from dephase.study import example_path
from dephase.study import scan as scanning

STUDY = dp.load_study(example_path("bayes-factor"))


def test_predicted_and_exact_match_quadrature():
    found = scanning.scan(STUDY, "injection.dchi_3", np.array([0.1, 0.4]), exact=True, detection=True)
    assert found.column("exact") == pytest.approx([-0.441, 19.738], abs=0.15)
    assert found.column("best") == pytest.approx([-0.441, 19.738], abs=0.3)
    assert found.column("fitting_factor") == pytest.approx([0.99895, 0.95173], abs=2e-4)
    assert found.column("probability")[0] < 0.2 and found.column("probability")[1] > 0.99
    assert [bool(row["edges"]) for row in json.loads(json.dumps(found.to_dict()))["rows"]] == [False, True]


def test_a_bad_value_is_refused_before_anything_is_computed():
    lines = []
    with pytest.raises(dp.InputError, match=r"injection\.snr = -1"):
        scanning.scan(STUDY, "injection.snr", [10, -1], progress=lines.append)
    with pytest.raises(dp.InputError, match="1 to 1000"):
        scanning.scan(STUDY, "injection.snr", [], progress=lines.append)
    assert not lines


def test_a_failed_computation_keeps_its_row(monkeypatch):
    def forecast(model, data, prior):
        if data.injection["snr"] < 15:
            raise dp.ComputationError("no maximum")
        return dp.forecast(model, data, prior)

    monkeypatch.setattr(scanning, "forecast", forecast)
    found = scanning.scan(STUDY, "injection.snr", [10, 20])
    assert found.failed == 1 and "At 10: no maximum" in str(found)
    assert np.isnan(found.column("best")).tolist() == [True, False]
