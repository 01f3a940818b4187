"""GW150914 from LIGO's open data."""

import dephase as dp
from dephase.results.summary import Check, Summary, Table
from dephase.stats.summary import quantiles
from validation.harness import SHARED, Row, Validation, reference, within

#: Wide enough to hold the posterior: δφ₀ = 1e5 is a graviton of 6e-22 eV.
DISPERSION_PRIOR = "Uniform(-1e5, 1e5)"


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
    "graviton": Validation("the graviton's mass from GW150914", _seeds, graviton, judge_graviton),
}
