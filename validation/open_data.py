"""Real events from the LVK's open data."""

import csv
from itertools import combinations

import numpy as np

import dephase as dp
from dephase.results.summary import Check, Summary, Table
from dephase.stats.summary import quantiles
from validation.harness import SHARED, Row, Validation, reference, within

#: Wide enough to hold the posterior: δφ₀ = 1e5 is a graviton of 6e-22 eV.
DISPERSION_PRIOR = "Uniform(-1e5, 1e5)"


#: Events whose chirp mass lies between 8 and 13 solar masses. They need a longer segment than the rest.
LIGHT_EVENTS = ("GW190720_000836", "GW191103_012549", "GW191204_171526")


def open_events() -> list[Row]:
    """The name, trigger time and detectors of each event of the table."""
    with (SHARED / "data" / "events" / "events.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row | {"trigger_time": float(row["trigger_time"]), "detectors": row["detectors"].split()} for row in rows]


def event_strain(event: Row) -> Row:
    """The path of each detector's strain."""
    return {name: SHARED / "data" / "events" / event["event"] / f"{name}.hdf5" for name in event["detectors"]}


def noise_before_an_event(rng: np.random.Generator, duration: float, minimum_frequency: float):
    """Strain of H1 and L1 that ends 3 to 5 s before a random event, with a trigger 1 s before that end."""
    event = rng.choice([row for row in open_events() if row["detectors"][:2] == ["H1", "L1"]])
    strain, end = dict(list(event_strain(event).items())[:2]), event["trigger_time"] - rng.uniform(3, 5)
    return dp.observe(
        strain, end - 1, start_time=end - duration, duration=duration, minimum_frequency=minimum_frequency
    )


def on_five_seeds(event: Row) -> Row:
    light = event["event"] in LIGHT_EVENTS
    data = dp.observe(
        event_strain(event), event["trigger_time"], duration=8 if light else 4, minimum_frequency=25 if light else 20
    )
    prior = {
        "chirp_mass": "UniformInComponentsChirpMass" + ("(8, 13)" if light else "(15, 120)"),
        "mass_ratio": "UniformInComponentsMassRatio(0.125, 1)",
        "luminosity_distance": "PowerLaw(2, 50, 15000)",
        "dchi_3": "Uniform(-5, 5)",
    }
    results = [
        dp.run(dp.IMRPhenomD() + dp.PostNewtonian("dchi_3"), data, prior, seed=seed, vet=False) for seed in range(5)
    ]
    evidences = {key: [result.main_hypotheses[key] for result in results] for key in ("gr", "test")}
    pairs = [pair for each in evidences.values() for pair in combinations(each, 2)]
    pulls = [abs(a.ln_evidence - b.ln_evidence) / np.hypot(a.ln_evidence_error, b.ln_evidence_error) for a, b in pairs]
    return {
        "ln_bayes_factor": np.mean([result.ln_bayes_factor for result in results]),
        "spread": max(abs(a.ln_evidence - b.ln_evidence) for a, b in pairs),
        "errors": max(pulls),
        "share": np.ptp([result.gr_quantiles["dchi_3"] for result in results]),
    }


def judge_seeds(found: list[Row]) -> Summary:
    columns = ["event", "ln_bayes_factor", "spread", "errors", "share", "cpu_seconds"]
    checks = [
        within("Difference of two seeds' ln Z, in stated errors", [row["errors"] for row in found], 3),
        within("Range of the share of dchi_3 below GR", [row["share"] for row in found], 0.03),
    ]
    table = Table("The largest differences among five seeds", columns, [[row[c] for c in columns] for row in found])
    return Summary("The 1.5PN term of each open event, with IMRPhenomD.", checks, [table])


def _run(values: Row):
    study = dp.load_study(SHARED / "studies" / "gw150914.toml").with_values(values)
    return dp.run(study.model(), study.data(), study.prior(), seed=study.seed)


def generation(case: Row) -> Row:
    result, found = _run({"seed": case["seed"]}), {}
    for name, inference in result.main_hypotheses.items():
        exact = reference("gw150914")[name]
        shifts = [
            abs(quantiles(inference.samples[parameter], [0.05, 0.5, 0.95]) - ends).max() / (ends[2] - ends[0])
            for parameter, ends in exact["quantiles"].items()
        ]
        found[name] = [inference.ln_evidence - exact["ln_evidence"], max(shifts), inference.effective_samples]
    return found


def judge_generation(found: list[Row]) -> Summary:
    cells = [[name, row["seed"], *row[name]] for row in found for name in ("gr", "test")]
    _, _, evidences, shifts, sizes = zip(*cells, strict=True)
    checks = [
        within("Miss of ln Z", evidences, 0.3),
        within("Miss of the quantiles, in 90% widths", shifts, 0.07),
        Check(min(sizes) >= 2000, f"{min(sizes):.0f} effective samples or more (at least 2,000)."),
    ]
    table = Table("Against the reference", ["hypothesis", "seed", "ln Z", "quantiles", "effective samples"], cells)
    return Summary("GW150914's 1.5PN term against importance sampling with LAL's waveform.", checks, [table])


def graviton(case: Row) -> Row:
    result = _run({"seed": case["seed"], "test.dchi_3": None, "test.dispersion_0": DISPERSION_PRIOR})
    return result.dispersion_bounds.to_dict()


def judge_graviton(found: list[Row]) -> Summary:
    names = ["graviton_mass", "graviton_mass_flat_in_amplitude", "compton_wavelength"]
    masses = [row["graviton_mass"] or float("nan") for row in found]
    checks = [
        Check(
            all(3e-23 < mass < 3e-22 for mass in masses), "The limit is within a factor 3 of the published 1e-22 eV."
        ),
        Check(not any(row["terms"]["dispersion_0"]["cut_by_prior"] for row in found), "The prior holds the posterior."),
    ]
    table = Table("90% limits in eV/c² and m", ["seed", *names], [[row["seed"], *map(row.get, names)] for row in found])
    return Summary("The graviton's mass from GW150914.", checks, [table])


def _seeds() -> list[Row]:
    return [{"seed": seed} for seed in (1, 2, 3)]


VALIDATIONS = {
    "gw150914": Validation("evidences and quantiles from open data", _seeds, generation, judge_generation),
    "events": Validation("five seeds on each of 21 open events", open_events, on_five_seeds, judge_seeds),
    "graviton": Validation("the graviton's mass from GW150914", _seeds, graviton, judge_graviton),
}
