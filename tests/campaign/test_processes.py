"""The real command, engine, scheduler and workers, each a process of its own on loopback."""

import json
import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
import pytest

from dephase.campaign.table import FILE_NAME, read_rows

STUDY = """
seed = 3
campaign = {injections = 5, effective_samples = 100}
waveform = {model = "TaylorF2"}
data = {noise = "gaussian", minimum_frequency = 40, maximum_frequency = 256}
detectors = {H1 = {sensitivity = "aligo-design"}}
injection = {chirp_mass = "Uniform(4.9, 5.1)", mass_ratio = 0.5, snr = "Uniform(15, 20)"}
test = {dchi_3 = "Uniform(-0.1, 0.1)"}
[prior]
chirp_mass = "Uniform(4.5, 5.5)"
mass_ratio = 0.5
chi_1 = 0
chi_2 = 0
luminosity_distance = "PowerLaw(2, 10, 2000)"
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    study = tmp_path_factory.mktemp("study") / "small.toml"
    study.write_text(STUDY)
    return lambda out, *more: ["dephase", "campaign", study, "--out", out, "--json", "--no-report", *more]


@contextmanager
def started(arguments, **options):
    """A Python module as a process, which ends with its children when the block does."""
    process = psutil.Popen([sys.executable, "-m", *map(str, arguments)], text=True, **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.wait()


def finished(arguments, code=0, **options):
    with started(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        out, err = process.communicate(timeout=600)
    assert process.returncode == code, err
    return err if code else json.loads(out)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def reference(command, tmp_path_factory):
    """The table that one undisturbed worker makes."""
    out = tmp_path_factory.mktemp("reference")
    values = finished(command(out, "--workers", 1))
    frame = pd.read_csv(out / FILE_NAME, converters={"ln_odds": float})
    assert (values["injections"], values["failed"], values["ln_odds"]) == (5, 0, frame.ln_odds.tolist())
    assert np.unique(frame.chirp_mass).size == 5
    assert frame.ln_odds.tolist() == pytest.approx((frame["ln_evidence.dchi_3"] - frame["ln_evidence.gr"]).tolist())
    return (out / FILE_NAME).read_bytes()


def test_killing_the_command_and_filling_the_disk_change_nothing(command, reference, tmp_path):
    with started(command(tmp_path, "--workers", 2, "--set", "campaign.injections=1000")) as process:
        wait_for(lambda: read_rows(tmp_path))
        family = process.children(recursive=True)
        sockets = [socket for member in (process, *family) for socket in member.net_connections()]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        process.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))
    before = read_rows(tmp_path)

    def fill_disk():
        room = max(path.stat().st_size for path in tmp_path.iterdir()) + 20
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    more = command(tmp_path, "--workers", 1, "--set", "campaign.injections=1000")
    assert "are safe" in finished(more, code=1, preexec_fn=fill_disk)
    assert all(row in read_rows(tmp_path) for row in before)

    assert "seed was 3, is now 4" in finished(command(tmp_path, "--set", "seed=4"), code=2)
    assert finished(command(tmp_path, "--workers", 1))["injections"] == 5
    assert (tmp_path / FILE_NAME).read_bytes().startswith(reference)


def test_a_separate_cluster_that_loses_a_worker(command, reference, tmp_path):
    # The cluster runs in a folder of its own, and is never told where the study or the results are.
    elsewhere, out = tmp_path / "elsewhere", tmp_path / "out"
    elsewhere.mkdir()
    card = elsewhere / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card]
    options = {"cwd": elsewhere, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}}
    worker = ["distributed.cli.dask_worker", *local, "--nthreads", 1, "--no-nanny"]
    with started(["distributed.cli.dask_scheduler", *local, "--port", 0], **options):
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        remote = command(out, "--scheduler", address)
        with started(worker, **options) as doomed, started(remote, stderr=subprocess.PIPE) as process:
            wait_for(lambda: read_rows(out))
            doomed.kill()
            assert len(read_rows(out)) < 5
            assert "another campaign" in finished(command(out), code=2)
            assert any("lost all its workers" in line for line in process.stderr)
            with started(worker, **options):
                assert process.wait(timeout=600) == 0
    assert (out / FILE_NAME).read_bytes() == reference
