"""Failures, summaries and comparisons. Stored tables stand in for the hours of sampling that would make them."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from shortcuts import stacked

from dephase.analysis.catalogue import combine
from dephase.analysis.event import Event
from dephase.campaign import campaign, load_campaign
from dephase.campaign.comparison import compare, rank
from dephase.campaign.plan import Plan
from dephase.campaign.table import Table
from dephase.cli import main
from dephase.errors import InputError
from dephase.formats.storage import claim_folder
from dephase.study import Study, load_study

STUDY = """
campaign = {injections = 400}
waveform = {model = "TaylorF2"}
data = {noise = "gaussian", minimum_frequency = 40, maximum_frequency = 256}
detectors = {H1 = {}}
injection = {mass_1 = "Uniform(6, 8)", mass_2 = 5, snr = 20}
prior = {mass_1 = "Uniform(4, 9)", mass_2 = "Uniform(4, 9)", luminosity_distance = "PowerLaw(2, 10, 2000)"}
test = {dchi_3 = "Uniform(-0.1, 0.1)"}
"""
SHIFTED = ("injection.dchi_3=0.05", "seed=2")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def stored(path, name, overrides=(), mean=0.0):
    """A campaign whose odds are the quantiles of a unit Gaussian, in random order, and whose last injection failed."""
    study, folder = load_study(path, overrides), path.parent / name
    claim_folder(folder, "campaign", Plan(study).settings)
    odds = np.random.default_rng(study.seed).permutation(norm.ppf((np.arange(399) + 0.5) / 399, mean)).tolist()
    common = {"error": "", "snr": 20.0, "dchi_3": study.settings["injection"].get("dchi_3", 0), "ln_odds_error": 0.1}
    rows = [{"injection": i, **common, "ln_odds": x, "ln_bayes_factor.dchi_3": x} for i, x in enumerate(odds)]
    Table(folder).tidy([*rows, {"injection": 399, "error": "ComputationError: <b>lost</b>"}])
    return load_campaign(folder)


def test_the_command_sets_a_foreground_against_a_background(path, capsys):
    null, shifted = stored(path, "gr"), stored(path, "shifted", SHIFTED, mean=2)
    overrides = [word for value in SHIFTED for word in ("--set", value)]
    with pytest.raises(SystemExit) as stop:
        main(["campaign", str(path), *overrides, "--json", f"--out={shifted.folder}", f"--background={null.folder}"])
    values = json.loads(capsys.readouterr().out)
    assert (stop.value.code, values["injections"], values["failed"], values["ln_odds"][-1]) == (0, 400, 1, None)
    single, five, _ = values["comparison"]["catalogues"]
    assert single["overlap"]["value"] == pytest.approx(2 * norm.cdf(-1), abs=0.01)
    assert single["levels"][0]["threshold"]["value"] == pytest.approx(norm.isf(0.05), abs=0.02)
    assert single["levels"][0]["efficiency"]["value"] == pytest.approx(norm.sf(norm.isf(0.05) - 2), abs=0.01)
    assert five["overlap"]["value"] == pytest.approx(2 * norm.cdf(-(5**0.5)), abs=0.04)
    page = (shifted.folder / "report.html").read_text()
    assert "1 of 400 background injections failed" in page
    assert "&lt;b&gt;lost" in page


def test_an_event_is_ranked_only_in_a_background_of_its_own_statistic(path):
    null = stored(path, "gr")
    evidences = {(): (10.0, 0.1), ("dchi_3",): (10 + norm.isf(0.1), 0.1)}
    samples = {"dchi_3": np.random.default_rng(0).normal(0, 0.01, 500)}
    event = Event("GW1", samples, evidences=evidences, settings=load_study(path).settings)
    found = rank(combine([event]), null).p_value
    assert (found.value, found.failed) == pytest.approx((0.1, 1), abs=0.004)
    with pytest.raises(InputError, match=r"test\.dchi_3 was"):
        rank(combine([replace(event, settings=event.settings | {"test": {"dchi_3": "Uniform(-2, 2)"}})]), null)
    with pytest.raises(InputError, match="needs the odds"):
        rank(combine([replace(event, evidences={})]), null)
    with pytest.raises(InputError, match="not a background"):
        compare(stored(path, "shifted", SHIFTED), null)
    with pytest.raises(InputError, match="forecasts"):
        compare(null, stored(path, "quick", ["campaign.mode=forecast"]))


def test_failures_and_crashes_are_recorded_and_the_rest_go_on(path, tmp_path):
    driver = os.getpid()

    class Faulty(Study):
        def data(self, seed=None, source=None):
            if os.getpid() == driver:
                return super().data(seed, source)
            if seed[1] == 1:
                os._exit(1)
            raise ValueError(f"no good:\n{seed[1]}")

    study = load_study(path, ["campaign.injections=3"])
    study.__class__ = Faulty
    found = campaign(study, tmp_path / "out", workers=1)
    assert found.to_dict()["ln_odds"] == [None] * 3
    assert (found.errors[0], found.errors[2]) == ("ValueError: no good: 0", "ValueError: no good: 2")
    assert found.errors[1].startswith("KilledWorker")
    assert "All 3 injections failed" in str(found)


def test_sources_from_the_prior_depend_only_on_seed_and_index(path):
    plans = [Plan(load_study(path, ["campaign.from_prior=true", f"campaign.injections={n}"])) for n in (5, 9)]
    first, again, other = plans[0].data(3), plans[1].data(3), plans[0].data(4)
    assert np.array_equal(stacked(first, "strain"), stacked(again, "strain"))
    assert plans[0].settings == plans[1].settings
    for name, distribution in plans[0].study.prior().distributions.items():
        assert distribution.minimum <= first.injection[name] <= distribution.maximum
        assert first.injection[name] != other.injection[name]


def test_forecasts_follow_exact_odds_without_noise(path):
    values = ["data.noise=zero", "prior.chi_1=0", "prior.chi_2=0", "test.dchi_2=Uniform(-0.1, 0.1)"]
    exact, predicted = (
        Plan(load_study(path, [*values, "injection.dchi_3=0.05", f"campaign.mode={mode}"])).analyse(0)
        for mode in ("exact", "forecast")
    )
    assert exact["error"] == predicted["error"] == ""
    names = [f"ln_bayes_factor.{key}" for key in ("dchi_3", "dchi_2", "dchi_3+dchi_2")]
    assert [predicted[name] for name in names] == pytest.approx([exact[name] for name in names], abs=0.3)
    assert exact["ln_odds"] == pytest.approx(np.log(np.mean([np.exp(exact[name]) for name in names])))


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        (["campaign.from_prior=true", "data.noise=zero"], {}, "needs data.noise"),
        (["data.duration=0.25"], {}, "segment|duration"),
        ([], {"scheduler": "8786"}, "address"),
        ([], {"workers": 0}, "workers must be"),
        ([], {"workers": 1, "scheduler": "tcp://127.0.0.1:1"}, "cannot be used with"),
    ],
)
def test_bad_requests_are_refused_before_anything_starts(path, tmp_path, overrides, options, message):
    with pytest.raises(InputError, match=message):
        campaign(load_study(path, overrides), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
