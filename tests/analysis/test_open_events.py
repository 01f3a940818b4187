"""GW150914, GW151226 and GW170104, from open strain to one catalogue."""

import json

import pytest

import dephase as dp
from dephase.cli import main

#: Trigger time, duration, file of strain and range of chirp mass.
EVENTS = {
    "GW150914": (1126259462.4, 4, "V2-1126259446", (25, 40)),
    "GW151226": (1135136350.6, 8, "V2-1135136334", (9, 10.5)),
    "GW170104": (1167559936.6, 4, "V1-1167559920", (18, 35)),
}
STUDY = """
waveform = {{model = "IMRPhenomD"}}
data = {{trigger_time = {0}, duration = {1}, maximum_frequency = 500}}
detectors.H1.strain = '{folder}/H-H1_LOSC_4_{2}-32.hdf5'
detectors.L1.strain = '{folder}/L-L1_LOSC_4_{2}-32.hdf5'
test = {{dchi_3 = "Uniform(-2, 2)"}}
[prior]
chirp_mass = "UniformInComponentsChirpMass{3}"
mass_ratio = "UniformInComponentsMassRatio(0.125, 1)"
luminosity_distance = "PowerLaw(2, 50, 3000)"
"""


def test_three_events_agree_with_gr_and_together_beat_each(shared, tmp_path, capsys):
    results, paths = [], []
    for name, values in EVENTS.items():
        (tmp_path / "study.toml").write_text(STUDY.format(*values, folder=shared / "data/strain"))
        study = dp.load_study(tmp_path / "study.toml")
        results.append(dp.run(study.model(), study.data(), study.prior(), effective_samples=500))
        paths.append(str(dp.save_result(results[-1], tmp_path / f"{name}.hdf5")))
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["combine", *paths, "--json", "--no-report", "--out", str(tmp_path / "out")])
    values = json.loads(capsys.readouterr().out)

    assert values["ln_odds"] == pytest.approx(sum(result.ln_bayes_factor for result in results))
    assert values["ln_odds"] < 0
    common, population = (values["deviations"]["dchi_3"][key] for key in ("shared", "population"))
    assert common["std"] < min(result.test.samples["dchi_3"].std() for result in results)
    assert abs(common["median"]) < 3 * common["std"]
    assert population["gr_credible_level"] < 0.99
