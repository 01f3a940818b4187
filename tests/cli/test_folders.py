"""A command holds its folder while it computes, and gives its answer even if nothing can be stored."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dephase.cli import main
from dephase.cli.output import claimed_folder
from dephase.errors import InputError
from dephase.formats.storage import claim_folder
from dephase.study import example_path

STUDY = str(example_path("bayes-factor"))
COMMANDS = {
    "run": ["run", STUDY, "--set", "sampler.effective_samples=300"],
    "forecast": ["forecast", STUDY],
    "scan": ["forecast", STUDY, "--scan", "injection.snr=20"],
    "pca": ["pca", "0.csv"],
    "combine": ["combine", "0.csv", "1.csv"],
}


@pytest.fixture(autouse=True)
def posteriors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEPHASE_TRACEBACK", raising=False)
    for seed in range(2):
        np.savetxt(f"{seed}.csv", np.random.default_rng(seed).normal(size=500), header="dchi_3")


@pytest.mark.parametrize(
    ("command", "room"), [("run", 20_000), ("forecast", 100), ("scan", 100), ("pca", 3000), ("combine", 100)]
)
def test_a_failed_write_is_one_line_after_the_answer(command, room):
    script = f"import resource as r, dephase.cli; r.setrlimit(r.RLIMIT_FSIZE, ({room}, {room})); dephase.cli.main()"
    arguments = [sys.executable, "-c", script, *COMMANDS[command], "--json", "--out", "out"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["folder"]) == (1, "out")
    assert done.stderr.splitlines()[-1].startswith("Error: cannot write out/")
    assert "Traceback" not in done.stderr
    assert list(Path().glob("out/**/.*")) == []


@pytest.mark.parametrize("arguments", [*COMMANDS.values(), ["reproduce", "lisa-pca"], ["campaign", STUDY]])
def test_a_folder_that_cannot_be_written_is_refused_before_computing(arguments, monkeypatch, capsys):
    def read_only(dir):  # permissions do not bind an administrator, who may be running the tests
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("dephase.formats.locks.TemporaryFile", read_only)
    with pytest.raises(SystemExit, match=r"^2$"):
        main([*arguments, "--out", "out"])
    assert capsys.readouterr() == (
        "",
        "Error: cannot write to out: Read-only file system. Choose another folder with --out\n",
    )


def test_commands_that_overlap_in_time_get_a_folder_each(capsys):
    with claimed_folder(None, "0", "pca", {"another": "study"}, "pca.json") as first:
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["pca", "0.csv", "--json", "--no-report"])
        assert json.loads(capsys.readouterr().out)["folder"] == f"{first.folder}-2"
        with pytest.raises(SystemExit, match=r"^2$"):
            main(["pca", "0.csv", "--out", str(first.folder)])
        assert "another pca is running" in capsys.readouterr().err
    assert not first.folder.exists()


def test_a_running_campaign_is_not_started_again_beside_itself():
    with claimed_folder(None, "a", "campaign", {"seed": 1}, resumes=True) as first:
        claim_folder(first.folder, "campaign", first.settings)
        with claimed_folder(None, "a", "campaign", {"seed": 2}, resumes=True) as other:
            assert other.folder != first.folder
        with pytest.raises(InputError, match="another campaign"):
            claimed_folder(None, "a", "campaign", {"seed": 1}, resumes=True).__enter__()
