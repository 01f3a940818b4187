"""The two long commands are too slow for this suite, but their studies, tables and verdicts can be checked."""

from importlib import import_module
from pathlib import Path

import pytest

import dephase as dp
from dephase.results.summary import Table
from dephase.study import Study

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module


def assert_inside_prior(study):
    injection = study.data().injection
    assert [name for name, (low, high) in study.prior().edges.items() if not low <= injection[name] <= high] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("benchmarks/studies/*.toml")), ids=lambda path: path.stem)
def test_benchmark_sources_lie_inside_their_priors(path):
    assert_inside_prior(dp.load_study(path))


def test_random_sources_lie_inside_their_priors(load):
    for number in range(0, 100, 3):
        assert_inside_prior(Study(load("validation.random_studies").random_study(number)))


def test_each_section_rewrites_its_own_table_alone(load):
    benchmark = load("benchmarks.__main__")
    page = benchmark.PAGE.read_text(encoding="utf-8")
    table = benchmark.markdown(Table("Caption", ["a", "b"], [["x|y", None]]), "Origin")
    for section in benchmark.SECTIONS:
        changed = benchmark.rewritten(page, section, table)
        assert changed.count("| x\\|y | – |") == 1 and changed.count("\n## ") == page.count("\n## ")
        assert benchmark.rewritten(changed, section, table) == changed


@pytest.mark.parametrize(("scale", "honest"), [(1, True), (2, False), (0.4, False)])
def test_error_bars_that_lie_are_caught(load, scale, honest):
    from scipy.stats import norm

    exact = {"dchi_3": 0.3, "snr": 20, "ln_bayes_factor": 3}
    misses = 0.02 * scale * norm.ppf([(i + 0.5) / 30 for i in range(30)])
    summary = load("validation.exact_rows").judge_errors(
        [{"exact": exact, "miss": [x] * 3, "error": [0.02] * 3} for x in misses]
    )
    assert [check.passed for check in summary.checks] == [honest] * 3
