"""Events whose likelihood of dchi_3 is a known Gaussian, so that every combination has a closed form."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import stats

import dephase as dp
from dephase.analysis.catalogue import combine
from dephase.analysis.event import Event
from dephase.cli import main
from dephase.errors import InputError
from dephase.priors import Gaussian, Uniform

SETTINGS = {
    "waveform": {"model": "IMRPhenomD", "dchi_scales": "nonspinning"},
    "prior": {},
    "cosmology": {"hubble_constant": 67.66},
}


def event(seed, mean=0.0, std=0.2, name="dchi_3", **fields):
    samples = {name: np.random.default_rng(seed).normal(mean, std, 4000)}
    return Event(f"GW{seed}", samples, **{"priors": {name: Uniform(-9, 9)}, "settings": SETTINGS, **fields})


def test_a_population_is_recovered_through_priors_that_pull_towards_gr():
    generator = np.random.default_rng(0)
    measured = generator.normal(0.5, np.hypot(0.3, 0.25), 60)
    shrinkage = 0.5**2 / (0.5**2 + 0.25**2)
    priors = {"dchi_3": Gaussian(0, 0.5)}
    events = [event(i, x * shrinkage, 0.25 * shrinkage**0.5, priors=priors) for i, x in enumerate(measured)]
    found = combine(events).to_dict()["deviations"]["dchi_3"]["population"]
    assert found["mean"]["median"] == pytest.approx(measured.mean(), abs=0.01)
    assert found["spread"]["median"] == pytest.approx(np.sqrt(measured.var(ddof=1) - 0.25**2), abs=0.015)
    for key, truth in (("mean", 0.5), ("spread", 0.3)):
        assert found[key]["q05"] < truth < found[key]["q95"]


def test_joint_odds_use_sub_hypotheses_only_if_every_event_has_them():
    def with_two(seed, factors):
        evidences = {key: (50 + seed + np.log(factor), 0.01) for key, factor in {(): 1, **factors}.items()}
        samples = event(seed).samples | event(seed + 10, name="dchi_4").samples
        return replace(event(seed), samples=samples, evidences=evidences)

    one, other, both = ("dchi_3",), ("dchi_4",), ("dchi_3", "dchi_4")
    first = with_two(0, {one: 1, other: 2, both: 6})
    assert combine([first, with_two(1, {other: 1, one: 4, both: 0.5})]).ln_odds == pytest.approx(np.log(9 / 3))
    assert combine([first, with_two(1, {both: 2})]).ln_odds == pytest.approx(np.log(12))
    partly = combine([first, event(2, evidences={(): (0, 0.1), one: (1, 0.1)})], ["dchi_3"])
    assert partly.ln_odds is None
    assert "different sets" in str(partly)


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (event(1, name="dchi_4"), "GW1 tests dchi_4"),
        (event(0), "same samples"),
        (event(1, time=1126259462.43), "both merge at GPS 1126259462"),
        (event(1, simulation=(-200.0, 2.1, 20.0)), "same injection"),
        (event(1, settings=SETTINGS | {"waveform": {"dchi_scales": "whole"}}), "dchi_scales"),
        (event(1, settings=SETTINGS | {"prior": {"dchi_4": 0.3}}), "fixed away from GR"),
        (event(1, priors={"dchi_3": Uniform(0, 1)}), "dchi_3 of GW1 .* outside its prior"),
        (Event("GR only", {}), "no deviation"),
    ],
)
def test_events_that_do_not_belong_together_are_refused(other, reason):
    with pytest.raises(InputError, match=reason):
        combine([event(0, time=1126259462.41, simulation=(-200.0, 2.1, 20.0)), other])


def test_cosmologies_must_agree_for_dispersion_only():
    settings = SETTINGS | {"cosmology": {"hubble_constant": 50}}
    assert len(combine([event(0), event(1, settings=settings)]).events) == 2
    with pytest.raises(InputError, match="cosmology"):
        combine([event(0, name="dispersion_0"), event(1, name="dispersion_0", settings=settings)])


def test_events_in_tension_are_flagged():
    assert "beyond every sample" in " ".join(str(combine([event(0, -2), event(1, 2)])).split())


def test_the_command_combines_other_codes_files(tmp_path, capsys):
    """Likelihoods N(0.2, 0.3) under a prior N(0, 1), as LALInference's samples, and N(0.6, 0.4) as weighted ones."""
    generator = np.random.default_rng(1)
    pulled = generator.normal(0.2 / 1.09, 0.3 / 1.09**0.5, 20_000)
    np.savetxt(tmp_path / "a.dat", np.c_[pulled, np.full(pulled.size, 1126259462.4)], header="dchi3 time", comments="")
    drawn = generator.normal(0, 1, 40_000)
    weighted = np.c_[drawn, stats.norm.pdf(drawn, 0.6, 0.4)]
    np.savetxt(tmp_path / "b.csv", weighted, delimiter=",", header="dchi_3,weight", comments="")

    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["combine", *map(str, arguments), "--out", str(tmp_path / "out"), "--json"])
        return stop.value.code, capsys.readouterr()

    code, printed = command(tmp_path / "a.dat", tmp_path / "b.csv", "--prior", "dchi_3=Gaussian(0, 1)")
    values = json.loads(printed.out)
    shared = values["deviations"]["dchi_3"]["shared"]
    assert (code, values["ln_odds"]) == (0, None)
    assert (shared["median"], shared["std"]) == pytest.approx((0.344, 0.24), abs=0.01)
    assert "population-dchi_3" in (tmp_path / "out/report.html").read_text()

    code, printed = command(tmp_path / "a.dat", tmp_path / "b.csv")
    assert code == 2
    assert "different study" in printed.err
    code, printed = command(tmp_path / "a.dat", tmp_path / "a.dat")
    assert code == 2
    assert "same event" in printed.err


def write_samples(group, seed, **columns):
    group.update({"dchi_3": np.random.default_rng(seed).normal(0, 0.2, 2000), **columns})


def test_two_analyses_in_one_release_are_one_event(tmp_path):
    with h5py.File(path := tmp_path / "release.h5", "w") as file:
        for seed, label in enumerate("AB"):
            write_samples(file.create_group(f"{label}/posterior_samples"), seed)
    paths = [f"{path}::A", f"{tmp_path}/./release.h5::B"]
    with pytest.raises(InputError, match=r"same event.* in one file"):
        dp.combine(paths)
    assert len(dp.combine(paths, simulated=True).events) == 2


@pytest.mark.parametrize("place", ["/", "samples", "H1_time"])
def test_files_with_one_trigger_are_one_event(tmp_path, place):
    for seed, trigger in enumerate([1126259462.43, 1135136350.6, 1126259462.4]):
        with h5py.File(tmp_path / f"{seed}.hdf", "w") as file:
            write_samples(file.create_group("samples"), seed, delta_tc=np.linspace(-0.01, 0.01, 2000))
            if place in file:
                file[place].attrs["trigger_time"] = trigger
            else:
                file["samples"][place] = np.full(2000, trigger)
    with pytest.raises(InputError, match="both merge at GPS 1126259462"):
        dp.combine(sorted(tmp_path.iterdir()))
    found = dp.combine([str(tmp_path / "0.hdf"), dp.read_posterior(tmp_path / "1.hdf")], ["dchi3"])
    assert found.deviations["dchi_3"].shared.summary()["std"] == pytest.approx(0.2 / 2**0.5, rel=0.05)


def test_paths_and_results_give_one_catalogue():
    path = Path(__file__).parents[1] / "results/version-1.hdf5"
    assert dp.combine([path]).ln_odds == dp.combine([dp.load_result(path)]).ln_odds is not None
    for call, given, message in (
        (dp.combine, "absent.hdf5", "no file"),
        (dp.combine, 3, "int"),
        (combine, path, "Path"),
    ):
        with pytest.raises(InputError, match=message):
            call([given])


def test_an_interval_that_misses_gr_is_set_beside_the_chance_of_that():
    def answer(mean):
        first, other = event(0, mean), event(1, name="dchi_4")
        both = replace(first, samples=first.samples | other.samples, priors=first.priors | other.priors)
        return combine([both]).summary().answer

    assert "1 of 2 deviations, and not for dchi_3. If GR is right, about one such interval in ten" in answer(0.4)
    assert answer(0.0).endswith("holds GR for 2 of 2 deviations.")
