"""Open events through `dephase run`.

Published figures come from other waveforms, priors and noise curves, so they are met only within their own ranges.
"""

import json
import subprocess
import sys

import numpy as np
import pytest

from dephase.formats.posteriors import read_posterior

STUDY = """
seed = 1
[waveform]
model = "IMRPhenomD"
[data]
trigger_time = {trigger}
duration = {duration}
maximum_frequency = {highest}
[prior]
chirp_mass = "UniformInComponentsChirpMass{chirp_masses}"
mass_ratio = "UniformInComponentsMassRatio(0.125, 1)"
chi_1 = "Uniform(-0.9, 0.9)"
chi_2 = "Uniform(-0.9, 0.9)"
luminosity_distance = "PowerLaw(2, 50, {farthest})"
[sampler]
effective_samples = 500
[test]
dchi_3 = "Uniform(-2, 2)"
"""
EVENTS = {
    "GW151226": (1135136350.6, 8, 1000, (9, 10.5), 1500, "LOSC_4_V2-1135136334-32.hdf5", ("H1", "L1")),
    "GW170104": (1167559936.6, 4, 500, (18, 35), 3000, "LOSC_4_V1-1167559920-32.hdf5", ("H1", "L1")),
    "GW190828_063405": (1251009263.8, 4, 500, (25, 50), 6000, "GWOSC_4KHZ_R1-1251009248-32.gwf", ("H1", "L1", "V1")),
}


def write_study(folder, shared, event, curves):
    trigger, duration, highest, chirp_masses, farthest, tag, detectors = EVENTS[event]
    text = STUDY.format(
        trigger=trigger, duration=duration, highest=highest, chirp_masses=chirp_masses, farthest=farthest
    )
    for name in detectors:
        text += f"[detectors.{name}]\nstrain = '{shared}/data/strain/{name[0]}-{name}_{tag}'\n"
        text += f"asd = '{shared}/data/noise/{event}_{name}_ASD.txt'\n" * curves
    (path := folder / f"{event}.toml").write_text(text)
    return path


def dephase_run(study):
    command = ["run", study, "--json", "--no-report", "--out", study.parent / "out"]
    return subprocess.run([sys.executable, "-m", "dephase", *command], capture_output=True, text=True, check=False)


def answer(study):
    finished = dephase_run(study)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def assert_consistent_with_gr(result):
    deviation = result["test"]["posterior"]["dchi_3"]
    assert result["ln_bayes_factor"] < 0
    assert abs(deviation["median"]) < 3 * deviation["std"]


def test_gw151226_matches_pycbc(shared, tmp_path):
    result = answer(write_study(tmp_path, shared, "GW151226", curves=True))
    assert_consistent_with_gr(result)
    theirs = read_posterior(shared / "data/posteriors/pycbc_biwer_GW151226.hdf").samples
    for name in ("chirp_mass", "chi_eff", "luminosity_distance"):
        low, high = np.quantile(theirs[name], [0.05, 0.95])
        assert low < result["gr"]["posterior"][name]["median"] < high


@pytest.mark.parametrize(
    ("event", "chirp_masses", "snr"),
    # Detector-frame chirp masses and network SNRs of the LVK's catalogues, rounded.
    [("GW170104", (23, 28), 13), ("GW190828_063405", (31, 38), 16)],
)
def test_events_with_estimated_noise(shared, tmp_path, event, chirp_masses, snr):
    if event == "GW190828_063405":
        pytest.importorskip("lalframe")
    result = answer(write_study(tmp_path, shared, event, curves=False))
    assert_consistent_with_gr(result)
    assert chirp_masses[0] < result["gr"]["posterior"]["chirp_mass"]["median"] < chirp_masses[1]
    assert result["gr"]["posterior"]["snr"]["median"] == pytest.approx(snr, abs=1.5)


def test_gw170104_with_its_mismatched_curves_is_refused(shared, tmp_path):
    finished = dephase_run(write_study(tmp_path, shared, "GW170104", curves=True))
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "H1" in finished.stderr
    assert "36.0" in finished.stderr
