"""The commands as a user meets them: exit codes, stdout, folders."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dephase as dp
from dephase.cli import main
from dephase.cli.forecast import parse_scan
from dephase.study import example_path, examples

STUDY = str(example_path("bayes-factor"))
QUICK = ("--set", "sampler.effective_samples=300", "--no-report")


@pytest.fixture
def dephase(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Gives stdout, parsed if JSON, or stderr if ``fails`` is its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEPHASE_TRACEBACK", raising=False)

    def command(*arguments, fails=0):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        out, err = capsys.readouterr()
        assert stop.value.code == fails, err
        if fails:
            assert out == ""
            return err
        return json.loads(out, parse_constant=pytest.fail) if "--json" in arguments else out

    return command


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("arguments", "code", "absent"),
    [
        (["--help"], 0, "numpy"),
        (["run", "--help"], 0, "numpy"),
        (["run", STUDY, "--set", "prior.mass_3=1"], 2, "jax"),
        (["forecast", STUDY, "--set", "data.nois=zero"], 2, "jax"),
    ],
)
def test_help_and_a_bad_study_load_nothing_heavy(arguments, code, absent, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "dephase", *arguments]
    environment = {name: value for name, value in os.environ.items() if name != "DEPHASE_TRACEBACK"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == code
    assert "typer" in imported
    assert not imported & {absent, "matplotlib", "pandas", "dask"}
    assert "Traceback" not in done.stderr


def test_the_version_is_the_packages(dephase):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert dephase("--version") == f"dephase {project['version']}\n"


@pytest.mark.parametrize(
    ("error", "code"), [(dp.InputError("why"), 2), (dp.ComputationError("why"), 1), (KeyError("why"), 1)]
)
def test_a_failure_is_one_line_and_leaves_the_folder_free(dephase, monkeypatch, error, code):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("dephase.analysis.run.solving", fail)
    (line,) = dephase("run", STUDY, "--out", "out", "--json", fails=code).splitlines()
    assert "why" in line
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "absent.toml"], "absent.toml"),
        (["run", STUDY, "--sampler", "nestde"], "nested"),
        (["run", STUDY, "--set", "sampler.effective_samples=100000000"], "effective_samples"),
        (["run", STUDY, "--out", STUDY], "is a file"),
        (["forecast", STUDY, "--set", "test="], "[test]"),
        (["forecast", STUDY, "--exact"], "--scan"),
        (["forecast", STUDY, "--false-alarm", "2"], "false_alarm_probability"),
        (["forecast", STUDY, "--scan", "injection.snr=10:20"], "10:40:7"),
        (["forecast", STUDY, "--scan", "injection.snr=1:2:999999999"], "1000"),
        (["forecast", STUDY, "--scan", "injection.snr=1:2:1000000000"], "2 to 1000 values"),
        (["forecast", STUDY, "--scan", "injection.snr=1:2:1e9:log"], "2 to 1000 values"),
        (["forecast", STUDY, "--scan", "injection.snrr=10,20"], "did you mean 'snr'"),
        (["pca", "absent.csv"], "absent.csv"),
        (["init", "lisa"], "lisa-generation or lisa-propagation"),
        (["init", "mine", "--example", "netwrok"], "network"),
    ],
)
def test_bad_input_is_named(dephase, arguments, cause):
    assert cause in dephase(*arguments, fails=2)
    assert not any(Path().iterdir())


def test_init_writes_each_example_and_keeps_an_edited_one(dephase):
    assert dephase("init", "--json")["examples"] == examples()
    for name in examples():
        dephase("init", name)
        path = f"{name}.toml"
        assert (dp.load_population(path).study if name == "population" else dp.load_study(path)).tested
    dephase("init", "network")
    Path("network.toml").write_text("mine")
    assert "left as it is" in dephase("init", "network", fails=2)
    assert Path("network.toml").read_text() == "mine"
    assert dephase("init", "own", "--out", "new", "--json") == {"study": "new/own.toml", "example": "bayes-factor"}


def test_run_prints_the_contract_and_stores_the_same(dephase):
    values = dephase("run", STUDY, "--out", "out", "--forecast", "--json")
    for hypothesis in (values["gr"], values["test"]):
        assert hypothesis["effective_samples"] >= 2000
        assert hypothesis["ln_evidence_error"] < 0.05
        for name in ("chirp_mass", "chi_eff"):
            assert hypothesis["posterior"][name].keys() == {"median", "std", "q05", "q95"}
    assert values["ln_bayes_factor"] == values["test"]["ln_evidence"] - values["gr"]["ln_evidence"]
    # Sampling and direct maximisation are independent routes to the fitting factor.
    assert (
        abs(values["fitting_factor"] - values["forecast"]["fitting_factor"]) < 3 * values["fitting_factor_error"] < 2e-3
    )
    stored = dp.load_result("out")
    assert stored.ln_bayes_factor == values["ln_bayes_factor"]
    assert stored.pca.std.tolist() == values["pca"]["std"]
    assert stored.study == json.loads(json.dumps(dp.load_study(STUDY).settings))
    assert len(pd.read_csv("out/posterior.csv")) == len(stored.posterior)
    html = Path("out/report.html").read_text("utf-8")
    assert html.index("favour a deviation over GR") < html.index("Predicted against exact") < html.index("made it")
    assert {path.stem for path in Path("out/figures").glob("*.pdf")} == {"source", "violins", "fit-frequency"}
    assert dephase("pca", "out", "--json", "--no-report")["pca"] == values["pca"]


def test_a_rerun_is_harmless_and_a_changed_study_never_replaces_results(dephase, monkeypatch):
    first = dephase("run", STUDY, *QUICK, "--json")
    files = contents(first["folder"])
    assert "report.html" not in files
    assert dephase("run", STUDY, *QUICK, "--json") == first
    assert dephase("run", STUDY, *QUICK, "--json", "--set", "seed=2")["folder"] == first["folder"] + "-2"
    monkeypatch.setattr("dephase.analysis.run.solving", pytest.fail)
    refusal = dephase("run", STUDY, *QUICK, "--out", first["folder"], "--set", "prior.mass_1=Uniform(1, 6)", fails=2)
    assert 'prior.mass_1 was "Uniform(1, 7)", is now "Uniform(1, 6)"' in refusal
    assert contents(first["folder"]) == files


def test_a_label_stays_text(dephase):
    dephase("run", STUDY, *QUICK[:2], "--set", 'label="<img src=x>"', "--out", "out")
    html = Path("out/report.html").read_text("utf-8")
    assert "<img src=x>" not in html
    assert "<h1>Run: &lt;img src=x&gt;</h1>" in html


def test_subhypotheses_give_the_odds(dephase):
    values = dephase("run", STUDY, *QUICK, "--set", "test.dchi_2=Uniform(-0.1, 0.1)", "--subhypotheses", "--json")
    assert [each["deviations"] for each in values["subhypotheses"]] == [["dchi_3"], ["dchi_2"], ["dchi_3", "dchi_2"]]
    factors = [each["ln_bayes_factor"] for each in values["subhypotheses"]]
    assert values["ln_odds"] == pytest.approx(np.log(np.mean(np.exp(factors))))


def test_forecast_prints_the_contract(dephase):
    values = dephase("forecast", STUDY, "--out", "out", "--json")
    assert values["snr"] == pytest.approx(20)
    assert values["ln_bayes_factor"].keys() == {"linear", "quadratic", "extended", "best"}
    assert 0 < values["sigma"]["dchi_3"] < 1
    assert len(values["pca"]["std"]) == 1
    assert 0.01 < values["detection"]["probability"] < 1
    assert json.loads(Path("out/forecast.json").read_text())["fitting_factor"] == values["fitting_factor"]
    assert "data:image/png" in Path("out/report.html").read_text("utf-8")


def test_a_forecast_that_decides_nothing_says_so(dephase):
    text = dephase("forecast", STUDY, "--set", "injection.dchi_3=0", "--set", "test.dchi_3=Uniform(-1e-3, 1e-3)")
    assert "the data could not tell GR from a deviation" in text


def test_a_scan_gives_a_table_and_a_plot(dephase):
    dephase("forecast", STUDY, "--scan", "injection.dchi_3=0,0.3", "--exact", "--out", "out")
    table = pd.read_csv("out/scan.csv", index_col="injection.dchi_3")
    assert table["exact"][0] < 0 < table["exact"][0.3]
    assert table["fitting_factor"][0] == pytest.approx(1)
    assert Path("out/figures/scan.pdf").exists()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-0.3:0.1:5", [-0.3, -0.2, -0.1, 0, 0.1]),
        ("1e-15:1e1:3:log", [1e-15, 1e-7, 10]),
        ("[10, 2.5e1,]", [10, 25]),
        ('O4, "A+"', ["O4", "A+"]),
        ("Uniform(-1, 1),Uniform(-2, 2)", ["Uniform(-1, 1)", "Uniform(-2, 2)"]),
    ],
)
def test_scan_values(text, values):
    assert parse_scan(f"a.b={text}") == ("a.b", values)


def test_pca_of_a_weighted_table_under_other_names(dephase):
    normal = np.random.default_rng(0).normal(size=(2, 40_000)) * 1.3
    narrow, wide = 0.3 + 0.1 * normal[0], normal[1]
    weights = np.exp(-0.5 * (1 - 1.3**-2) * np.sum(normal**2, axis=0))
    table = {"dchi3": (narrow + wide) / 2**0.5, "dchi4": (narrow - wide) / 2**0.5, "<b>": wide, "weight": weights}
    pd.DataFrame(table).to_csv("samples.csv", index=False)
    values = dephase("pca", "samples.csv", "--json")
    assert values["samples"] == 40_000
    assert values["pca"]["std"] == pytest.approx([0.1, 1], rel=0.02)
    assert values["pca"]["distance_from_gr"] == pytest.approx([3, 0], abs=0.06)
    dephase("pca", "samples.csv", "--parameters", "dchi3, <b>", "--out", "out")
    assert "<td>&lt;b&gt;</td>" in Path("out/report.html").read_text("utf-8")
    assert "no column 'dchi_7'" in dephase("pca", "samples.csv", "--parameters", "dchi7", fails=2)
    assert "twice" in dephase("pca", "samples.csv", "--parameters", "dchi3,dchi_3", fails=2)
