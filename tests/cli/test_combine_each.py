"""``dephase combine`` on folders of ``run --each``."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dephase as dp
from dephase.cli import main

STORED = Path(__file__).parents[1] / "results/version-1.hdf5"


def write_folder(folder, label, seed, terms):
    """One result for each term, whose posterior is a Gaussian of width 0.1 about GR."""
    stored, rng = dp.load_result(STORED), np.random.default_rng(seed)
    source = {name: np.resize(column, 3000) for name, column in stored.gr.samples.items()}
    for name in terms:
        test = replace(stored.test, deviations=(name,), effective_samples=3000.0)
        test = replace(test, samples=source | {name: rng.normal(0, 0.1, 3000)})
        prior = stored.prior.fixing(dict.fromkeys(stored.deviations, 0)).replacing({name: "Uniform(-1, 1)"})
        result = replace(stored, hypotheses={(): stored.gr, (name,): test}, prior=prior, ln_noise_evidence=-1.0 - seed)
        dp.save_result(replace(result, study=None), folder / "each" / name / "result.hdf5", label=label)
    return str(folder)


def test_folders_are_combined_term_by_term_under_their_events_names(tmp_path, capsys):
    folders = [
        write_folder(tmp_path / "first", r"GW_1 & \input{x}", 0, ["dchi_2", "dchi_3"]),
        write_folder(tmp_path / "second", "study", 1, ["dchi_3"]),
        write_folder(tmp_path / "third", "study", 2, ["dchi_2", "dchi_3"]),
    ]
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["combine", *folders, "--json", "--no-report", "--out", str(tmp_path / "out")])
    values = json.loads(capsys.readouterr().out)
    assert values["combined"] == values["deviations"]
    assert values["combined"]["dchi_2"]["events"] == [r"GW_1 & \input{x}", "third"]
    for name, count in (("dchi_2", 2), ("dchi_3", 3)):
        assert values["combined"][name]["bound"] == pytest.approx(1.645 * 0.1 / count**0.5, rel=0.04)
    table = (tmp_path / "out/events.tex").read_text()
    assert "\nGW\\_1 \\& \\textbackslash{}input\\{x\\} & $" in table
    assert "\nsecond & -- & $" in table
    assert dp.combine(folders, "dchi3").deviations["dchi_3"].bound == values["combined"]["dchi_3"]["bound"]
    with pytest.raises(dp.InputError, match="same event"):
        dp.combine([folders[0], folders[0]])


def test_a_results_own_cautions_reach_the_combination_under_its_label():
    stored = dp.load_result(STORED)
    (name,) = stored.deviations
    test = replace(stored.test, compression_error=0.5, ln_evidence=stored.gr.ln_evidence + 20)
    found = dp.combine([replace(stored, hypotheses={(): stored.gr, (name,): test}, study={"label": "GW0"})])
    cautions = [check.text for check in found.summary().checks if check.passed is False]
    assert "GW0: Its own verdict is a deviation from GR." in cautions
    assert any(text.startswith("GW0: On posterior samples, the fast likelihood") for text in cautions)
