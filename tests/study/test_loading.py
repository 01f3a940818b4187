import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shortcuts import stacked

from dephase.errors import InputError
from dephase.priors import Uniform
from dephase.study import example_path, example_text, examples, load_study

PAPER = example_path("bayes-factor")


@pytest.mark.parametrize("name", [name for name in examples() if name != "population"])
def test_examples_load(name):
    study = load_study(example_path(name))
    assert set(study.tested) <= set(study.model().deviations)
    assert json.loads(json.dumps(study.settings, allow_nan=False)) == study.settings
    if not study.observed and not study.campaign.from_prior:
        source = study.data().injection
        assert all(low <= source[name] <= high for name, (low, high) in study.prior().edges.items())


@pytest.mark.parametrize("name", ["bayes-factor", "lisa-generation", "lisa-propagation"])
def test_examples_equal_the_papers_studies(shared, name):
    assert load_study(example_path(name)).settings == load_study(shared / f"studies/{name}.toml").settings


def test_the_other_reference_studies(shared):
    background = load_study(shared / "studies/tiger-background.toml")
    assert (background.campaign.injections, background.tested) == (1000, ("dchi_1", "dchi_2", "dchi_3"))
    first, again, second = (background.data(seed=(1, index)) for index in (0, 0, 1))
    assert first.injection == again.injection != second.injection
    data = load_study(shared / "studies/gw150914.toml").data()
    assert (stacked(data, "strain").shape, data.epoch) == ((2, 1921), 1126259462.4)
    assert data.observations[0].segment == pytest.approx((-2.4, 1.6))


def test_loading_imports_nothing_heavy():
    code = (
        "import sys; from dephase.study import *; load_study(example_path('lisa-propagation'));"
        "print(*{'jax', 'scipy', 'pandas', 'h5py', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_line_ends_byte_order_mark_and_letter_case(tmp_path, newline):
    for text in (example_text("bayes-factor").lower(), example_text("bayes-factor").upper()):
        (path := tmp_path / "study.toml").write_bytes(("\ufeff" + text).replace("\n", newline).encode())
        assert load_study(path).settings == load_study(PAPER).settings


def test_overrides():
    changes = ["seed=7", "injection.luminosity_distance=200", "test.dchi_2=Uniform(-1, 1)", "test.dchi_3="]
    study = load_study(PAPER, [*changes, 'detectors.v1.sensitivity="O4"', "cosmology.hubble_constant=50"])
    assert (study.seed, study.tested, study.prior().fixed["dchi_3"]) == (7, ("dchi_2",), 0)
    assert study.model().cosmology.hubble_constant == study.prior().cosmology.hubble_constant == 50
    data = study.data()
    assert (data.injection["luminosity_distance"], data.injection["dchi_3"]) == (200, 0.3)
    assert data.instrument.channels == ("H1", "V1")
    assert study.with_values({"injection.dchi_3": np.float64(0.1)}).data().injection["dchi_3"] == 0.1
    assert study.settings["injection"]["dchi_3"] == 0.3
    replaced = study.data(source={"chirp_mass": 2.0, "mass_ratio": 0.5, "snr": 11}).injection
    assert (replaced["chirp_mass"], replaced["snr"]) == pytest.approx((2, 11))


def test_a_simulated_study_needs_no_file_once_loaded(tmp_path):
    (path := tmp_path / "study.toml").write_text(example_text("bayes-factor"))
    (tmp_path / "noise").mkdir()
    (curve := tmp_path / "noise/flat.csv").write_text("f,a,b\n10,1e-23,2e-23\n1000,1e-23,2e-23\n")
    overrides = [r"detectors.H1.asd='noise\flat.csv'", "detectors.H1.column=b"]
    study = load_study(path, overrides)
    curve.write_text("f,a,b\n10,1e-23,3e-23\n1000,1e-23,3e-23\n")
    assert load_study(path, overrides).settings != study.settings
    curve.unlink()
    np.testing.assert_allclose(stacked(pickle.loads(pickle.dumps(study)).data(), "psd"), 4e-46)


@pytest.mark.parametrize(
    ("name", "own", "tested"),
    [
        ("fti_GW170814_dchi0", "", "dchi_0"),
        ("GW150914", "chi_1 = 0\nchi_2 = 0\n[test]\ndchi_4 = 'Uniform(-1, 1)'", "dchi_4"),
        ("tiger_dchi1", "chi_1 = 0\nchi_2 = 0\nlambda_1 = 0\nlambda_2 = 0", "dchi_1"),
    ],
)
def test_a_prior_file(shared, tmp_path, name, own, tested):
    head = example_text("network").split("[prior]")[0]
    file = shared / f"data/priors/{name}.prior"
    (path := tmp_path / "study.toml").write_text(f"{head}[prior]\nfile = '{file}'\npsi = 'Uniform(0, 1)'\n{own}")
    study = load_study(path)
    assert study.tested == study.model().deviations == (tested,)
    assert study.prior().distributions["psi"] == Uniform(0, 1)


@pytest.mark.parametrize(
    ("example", "overrides", "message"),
    [
        (
            "bayes-factor",
            "data.minimum_frequncy=3",
            "data: unknown key 'minimum_frequncy'; did you mean 'minimum_frequency'",
        ),
        ("bayes-factor", "priors.x=3", "did you mean 'prior'"),
        ("bayes-factor", "data.seed=3", "top of the file"),
        ("bayes-factor", "waveform.model=TaylorF", "did you mean 'TaylorF2'"),
        ("bayes-factor", "waveform=", r"\[waveform\] is missing"),
        ("bayes-factor", "detectors.H2.sensitivity=O4", "unknown detector"),
        ("bayes-factor", "detectors.H1.years=1", r"belongs in \[detectors.LISA\]"),
        ("bayes-factor", "detectors.H1.asd=absent.txt", "there is no file"),
        ("bayes-factor", "data.minimum_frequency=5", "outside the noise curve"),
        ("bayes-factor", "data.minimum_frequency=600", "below data.maximum_frequency"),
        ("bayes-factor", "data.minimum_frequency=nan", "finite"),
        ("bayes-factor", "data.start_time=0", "applies to recorded strain"),
        ("bayes-factor", "seed=true", "seed: should be a valid integer"),
        ("bayes-factor", "seed", "section.key=VALUE"),
        ("bayes-factor", "injection.mass1=3", "did you mean 'mass_1'"),
        ("bayes-factor", "injection.snr=-3", "physical range"),
        ("bayes-factor", "injection.snr=[1,2]", "must be a number"),
        ("bayes-factor", "injection.snr=", "exactly one of"),
        ("bayes-factor", "injection=", "there are no data"),
        ("bayes-factor", "test=", "nothing to test"),
        ("bayes-factor", "test.dchi3=Uniform(0,1)", "did you mean 'dchi_3'"),
        ("bayes-factor", "test.dchi_5=Uniform(0,1)", "constant phase"),
        ("bayes-factor", "test.dbeta_2=Uniform(0,1)", "use IMRPhenomD"),
        ("bayes-factor", "prior.dchi_2=Uniform(0,1)", r"move dchi_2 to \[test\]"),
        ("bayes-factor", "prior.total_mass=Constraint(20,30)", "prior is empty"),
        ("bayes-factor", "sampler.effective_samples=1e9", "less than or equal to 100000,"),
        ("background", "campaign.injections=1000000000", "less than or equal to 1000000"),
        ("lisa-generation", "sampler.subhypotheses=true test.dchi_1=Uniform(0,1)", "limit is 8"),
        ("lisa-generation", "prior.ra=1", "longitude is ecliptic_longitude"),
        ("real-event", "data.duration=1e5", "up to 2048 s"),
        ("real-event", "data.event=  detectors.H1.strain=absent.hdf5", "there is no file"),
        ("real-event", "prior.geocent_time=Uniform(-0.1,0.1)", "GPS seconds"),
        ("real-event", "data.noise=gaussian", "its own noise"),
    ],
)
def test_refusals(example, overrides, message):
    with pytest.raises(InputError, match=message):
        load_study(example_path(example), overrides.split())


@pytest.mark.parametrize(
    ("line", "message"),
    [("a = Uniform(0, 1)", "need quotes"), ("a = 1,5", "decimal mark"), (r'a = "C:\data"', "single quotes")],
)
def test_common_slips_in_toml_are_explained(tmp_path, line, message):
    (path := tmp_path / "study.toml").write_text(f"seed = 1\n{line}\n")
    with pytest.raises(InputError, match=f"(?s)line 2.*{message}"):
        load_study(path)


def test_the_manuals_study_runs_on_defaults(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/study-file.md").read_text(encoding="utf-8")
    (path := tmp_path / "study.toml").write_text(manual.split("```toml")[1].split("```")[0])
    study = load_study(path)
    assert (study.label, study.settings["detectors"]) == ("First try", {"H1": {"sensitivity": "aligo-O4"}})
    assert study.data().injection["snr"] == pytest.approx(20)
