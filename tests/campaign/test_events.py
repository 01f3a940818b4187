"""A catalogue: its table as people save it, and the command on open events."""

import json
import shutil

import pytest

import dephase as dp
from dephase.cli import main

STUDY = """
waveform = {model = "IMRPhenomD"}
catalogue = {events = "events.csv", strain = "STRAIN/{event}/{detector}.hdf5", minimum_snr = 5}
sampler = {effective_samples = 300}
test = {dchi_3 = "auto", dalpha_2 = "auto"}
"""
CLEAN = "event,trigger_time,detectors,prior.chi_1\nGW170104,1167559936.6,H1 L1,\nGW170814,1186741861.5,H1 L1 V1,0\n"


def written(folder, table, strain="strain"):
    (folder / "events.csv").write_text(table, encoding="utf-8", newline="")
    (folder / "study.toml").write_text(STUDY.replace("STRAIN", str(strain)))
    return folder / "study.toml"


@pytest.mark.parametrize(
    "table",
    [
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My events\n\n# a comment\n" + CLEAN.replace("\nGW170814", "\n,,,\n\nGW170814"),
        CLEAN.replace(",", " ; ").replace(".6", ",6").replace("event", "Event").replace("H1 L1", "h1, l1"),
        CLEAN.replace("H1 L1 V1", '"H1,L1,V1"'),
    ],
)
def test_a_table_as_people_save_it(tmp_path, table):
    clean = dp.load_catalogue(written(tmp_path, CLEAN)).rows
    assert clean["GW170814"]["prior.chi_1"] == 0
    assert dp.load_catalogue(written(tmp_path, table)).rows == clean


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.replace("GW170814", "gw170104"), "line 3: gw170104 is listed twice"),
        (CLEAN.replace("GW170814", "../up"), "an event's name"),
        (CLEAN.replace("prior.chi_1", "notes"), "'notes' is no key"),
        (CLEAN.replace("H1 L1 V1", "H1,L1,V1"), "more cells than the header"),
        (CLEAN.replace("event,", "name,"), 'column "event"'),
        (CLEAN.replace("H1 L1,", ","), "no detectors"),
        ("event,detectors\n", "lists 0 events"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, table, message):
    with pytest.raises(dp.InputError, match=message):
        dp.load_catalogue(written(tmp_path, table))


def test_the_command_lists_failures_resumes_and_extends(shared, tmp_path, capsys):
    def command(table, code=0):
        study = written(tmp_path, "event,trigger_time,detectors\n" + table, shared / "data" / "events")
        with pytest.raises(SystemExit, match=f"^{code}$"):
            main(["catalogue", str(study), "--out", str(tmp_path / "out"), "--json", "--workers", "1", "--no-report"])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    rows = ["GW170104,1167559936.6,H1 L1\n", "GW000000,1167559936.6,H1 L1\n", "GW191204_171526,1259514944.0,H1 L1\n"]
    first = command("".join(rows[:2]))
    assert "there is no file" in first["failed"]["GW000000"]
    whole = command("".join(rows))
    assert whole["events"]["GW170104"] == first["events"]["GW170104"]
    assert whole["combined"]["dchi_3"]["bound"] < first["combined"]["dchi_3"]["bound"]
    assert whole["ln_odds"] is None
    light = dp.load_each(tmp_path / "out" / "events" / "GW191204_171526")
    assert light.gr.study["data"]["duration"] == 8
    assert light.each["dchi_3"].verdict == "gr"

    # A kill while an event is being stored leaves it without its index.
    (tmp_path / "out" / "events" / "GW170104" / "each.json").unlink()
    shutil.rmtree(tmp_path / "out" / "events" / "GW170104" / "each" / "dchi_3")
    assert command("".join(rows)) == whole
    assert "trigger_time was" in command(rows[0].replace(".6", ".5"), code=2)
