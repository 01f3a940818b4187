"""Populations: their sources, the Fisher matrices of many at once, and the combined bound."""

import json

import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy.integrate import quad
from scipy.stats import kstest

import dephase as dp
from dephase.campaign.sources import Sources
from dephase.cli import main
from dephase.study import example_path

COSMOLOGY = FlatLambdaCDM(67.66, 0.3111)
TABLE = """
[waveform]
model = "IMRPhenomD"
[population]
file = "sources.csv"
forecasts = 3
[detectors.H1]
[detectors.L1]
[test]
dchi_3 = "auto"
"""


def example(*overrides):
    return dp.load_population(example_path("population"), overrides)


def test_the_rate_and_the_redshifts_follow_astropy():
    def mergers(z):
        rate = 20 * (1 + z) ** 2.7 * (1 + 2.9**-5.6) / (1 + ((1 + z) / 2.9) ** 5.6)
        return 0.083 * rate * 4e-9 * np.pi * COSMOLOGY.differential_comoving_volume(z).value / (1 + z)

    study, total = example(), quad(mergers, 0, 10)[0]
    assert study.count == pytest.approx(total, rel=2e-3)
    redshifts = dp.Cosmology().redshift(study.sources["luminosity_distance"])
    assert kstest(redshifts[:300], np.vectorize(lambda z: quad(mergers, 0, z)[0] / total)).pvalue > 0.01
    q = study.sources["mass_ratio"]
    lighter = study.sources["chirp_mass"] * (1 + q) ** 0.2 * q**0.4 / (1 + redshifts)
    assert lighter.min() == pytest.approx(5, abs=0.1) and lighter.min() > 5 - 1e-6
    assert study.observing.mean() == pytest.approx(0.85, abs=0.015)


@pytest.mark.parametrize("term", ["dchi_3", "dipole_b"])
def test_batched_widths_are_those_of_single_fisher_matrices(term):
    changes = ("population.rate=", "population.sources=6", "population.duty_cycle=1", "test.dipole_b=")
    held = ("prior.chirp_mass=Uniform(1, 900)", "prior.mass_ratio=0.5", "injection.mass_ratio=0.5")
    held += ("prior.chi_1=0", "prior.chi_2=0", "injection.chi_1=0", "injection.chi_2=0", "population.minimum_mass=")
    study = example(*changes, *held, "prior.luminosity_distance=Uniform(1, 2e5)", f"test.{term}=Uniform(-1, 1)")
    sources = Sources(study.study, study.sources, study.observing)
    found = sources.widths()
    for index in range(6):
        data = sources[index : index + 1].data()
        single = dp.fisher(study.study.model(), data).fixing("mass_ratio", "chi_1", "chi_2")
        single = single.with_priors({"ra": 1.8, "dec": 0.7, "psi": 0.9, "theta_jn": 0.7, "geocent_time": 0.058})
        assert found["snr"][index] == pytest.approx(data.injection["snr"], rel=2e-3)
        assert found[f"sigma_{term}"][index] == pytest.approx(single.sigma[term], rel=0.02)


def test_the_command_on_a_table_as_people_save_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [
        "My events",
        "Name;Mass_1_Source;mass_2_source;Z",
        "a;12;7;0.03",
        "",
        "b;20;9;0.04",
        "c;9;6;0.02",
        "d;30;20;3",
    ]
    (tmp_path / "sources.csv").write_text("\n".join(rows), "utf-8")
    (tmp_path / "few.toml").write_text(TABLE, "utf-8")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["population", "few.toml", "--out", "out", "--json", "--workers", "1"])
    found, table = json.loads(capsys.readouterr().out), pd.read_csv("out/sources.csv")
    assert (found["sources"], found["detected"]) == (4, 3)
    assert list(table.mass_1_source) == pytest.approx([12, 20, 9, 30], rel=1e-5)
    assert list(table.luminosity_distance) == pytest.approx(COSMOLOGY.luminosity_distance(table.redshift).value, 1e-4)
    own = found["combined"]["dchi_3"]
    assert own["fisher_sigma"] == pytest.approx((table.sigma_dchi_3[:3] ** -2).sum() ** -0.5, rel=1e-5)
    assert own["sigma"] == pytest.approx(sum(width**-2 for width in own["forecasts"].values()) ** -0.5)
    assert own["bound"] == pytest.approx(1.64485 * own["sigma"], rel=1e-5)
    assert own["exact_ratio"] == pytest.approx(1, abs=0.15)
    assert "3 of 4 sources" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("population.sources=10", "exactly one of"),
        ("population.years=1000", "5,000,000"),
        ("population.years=", "needs population.years"),
        ("population.minimum_mass=20", "no partner"),
        ("injection.dipole_b=0.1", "GR sources"),
        ("population.duty_cycle=85", "duty_cycle"),
    ],
)
def test_a_mistaken_population_is_refused(change, cause):
    with pytest.raises(dp.InputError, match=cause):
        example(change)
