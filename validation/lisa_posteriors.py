"""LISA posteriors against a long MCMC on the full likelihood, and against themselves on other seeds."""

from itertools import combinations

import numpy as np

import dephase as dp
from dephase.reproduce.lisa_pca import PAPER, recover, study_of
from dephase.results.summary import Check, Summary, Table
from dephase.stats.summary import summarise
from validation.harness import ROOT, Row, Validation, reference, within

SEEDS = (1, 2, 3)
UNTUNED = ("lisa-light", "lisa-heavy", "lisa-quiet")


def _evidences(result) -> Row:
    return {
        "ln_evidence": [result.gr.ln_evidence, result.test.ln_evidence],
        "error": [result.gr.ln_evidence_error, result.test.ln_evidence_error],
        "effective_samples": min(result.gr.effective_samples, result.test.effective_samples),
    }


def _by_study(found: list[Row]) -> dict[str, list[Row]]:
    return {row["study"]: [other for other in found if other["study"] == row["study"]] for row in found}


def _repeats(name: str, runs: list[Row]) -> list[Check]:
    """Enough samples, and evidences that agree between seeds."""
    fewest = min(row["effective_samples"] for row in runs)
    checks = [Check(fewest >= 2000, f"{name}: {fewest:.0f} effective samples or more (at least 2,000).")]
    pulls = [
        np.subtract(a["ln_evidence"], b["ln_evidence"]) / np.hypot(a["error"], b["error"])
        for a, b in combinations(runs, 2)
    ]
    return checks + ([within(f"{name}: ln Z between seeds, in errors", np.ravel(pulls), 3)] if pulls else [])


def _evidence_table(found: list[Row]) -> Table:
    cells = [
        [
            row["study"],
            row["seed"],
            *(f"{x:.3f}" for pair in zip(row["ln_evidence"], row["error"], strict=True) for x in pair),
            round(row["effective_samples"]),
        ]
        for row in found
    ]
    return Table("Evidences", ["study", "seed", "ln Z GR", "±", "ln Z test", "±", "effective samples"], cells)


def widths(case: Row) -> Row:
    study = study_of(case["study"], False, case["seed"])
    result = dp.run(study.model(), study.data(), study.prior(), seed=study.seed)
    std = [result.test.samples[name].std() for name in study.tested]
    return {"widths": [*std, *result.pca.std], "names": study.tested, **_evidences(result)}


def judge_widths(found: list[Row]) -> Summary:
    checks, tables = [], []
    for name, runs in _by_study(found).items():
        exact = reference("lisa-pca")[name]["gr_injection"]
        exact = np.array([*exact["std"], *exact["pca_std"]])
        ratios = np.array([row["widths"] for row in runs]) / exact
        checks += [within(f"{name}: relative miss of the 16 widths", np.ravel(ratios - 1), 0.15), *_repeats(name, runs)]
        labels = [*runs[0]["names"], *(f"component {i}" for i in range(8))]
        cells = [[label, exact[i], *(f"{x:.3f}" for x in ratios[:, i])] for i, label in enumerate(labels)]
        tables.append(
            Table(f"{name}: width over the MCMC's", ["", "MCMC", *(f"seed {r['seed']}" for r in runs)], cells)
        )
    return Summary("The paper's GR source in LISA against a long MCMC.", checks, [*tables, _evidence_table(found)])


def predicted_widths(case: Row) -> Row:
    study = study_of(case["study"], False, 1)
    exact = reference("lisa-pca")[case["study"]]["gr_injection"]["pca_std"]
    return {"ratios": np.divide(dp.forecast(study.model(), study.data(), study.prior()).pca_std, exact)}


def judge_predicted(found: list[Row]) -> Summary:
    checks = [within(f"{row['study']}: relative miss", np.subtract(row["ratios"], 1), 0.3) for row in found]
    cells = [[row["study"], *(f"{ratio:.2f}" for ratio in row["ratios"])] for row in found]
    table = Table("Predicted width of each component over the MCMC's", ["study", *map(str, range(8))], cells)
    return Summary("The forecast's principal components against a long MCMC.", checks, [table])


def distances(case: Row) -> Row:
    found = recover(study_of(case["study"], True, 1))
    return {"distance_from_gr": abs(found.distance_from_gr), "pca_distance_from_gr": abs(found.pca.distance_from_gr)}


def judge_distances(found: list[Row]) -> Summary:
    checks, cells = [], []
    for row in found:
        name, beyond = row["study"], sum(distance > 10 for distance in row["pca_distance_from_gr"][:5])
        checks.append(within(f"{name}: σ from GR of the original parameters", row["distance_from_gr"], 1))
        checks.append(Check(beyond >= 4, f"{name}: {beyond} of the first five components are beyond 10σ (at least 4)."))
        for key in ("distance_from_gr", "pca_distance_from_gr"):
            for origin, values in (("here", row), ("MCMC", reference("lisa-pca")[name]["non_gr_injection"])):
                cells.append([f"{name}, {key}, {origin}", *(f"{value:.3g}" for value in values[key])])
    return Summary("The deviations of the paper's Table 1.", checks, [Table("|median|/std", ["", *"01234567"], cells)])


def posterior(case: Row) -> Row:
    study = dp.load_study(ROOT / "benchmarks" / "studies" / f"{case['study']}.toml")
    result = dp.run(study.model(), study.data(), study.prior(), seed=case["seed"])
    samples = result.test.samples
    # The eight sky modes differ by a reflection in the latitude and by quarter turns in the longitude.
    turns = np.round((samples["ecliptic_longitude"] - result.injection["ecliptic_longitude"]) / (np.pi / 2)) % 4
    modes = turns.astype(int) + 4 * (samples["ecliptic_latitude"] * result.injection["ecliptic_latitude"] < 0)
    names = [*study.tested, "chirp_mass", "mass_ratio", "chi_eff", "luminosity_distance"]
    return {
        "posterior": {name: summarise(samples[name]) for name in names},
        "sky": np.bincount(modes, minlength=8) / modes.size,
        **_evidences(result),
    }


def judge_seeds(found: list[Row]) -> Summary:
    checks = []
    for name, runs in _by_study(found).items():
        ends = np.array([[[p[key] for key in ("q05", "median", "q95")] for p in r["posterior"].values()] for r in runs])
        shifts = np.ptp(ends, axis=0) / np.mean(ends[..., 2:] - ends[..., :1], axis=0)
        checks += [
            within(f"{name}: quantiles between seeds, in 90% widths", shifts.ravel(), 0.1),
            within(
                f"{name}: shares of the sky's octants between seeds", np.ptp([r["sky"] for r in runs], axis=0), 0.06
            ),
            *_repeats(name, runs),
        ]
    cells = [[row["study"], row["seed"], *(f"{share:.3f}" for share in row["sky"])] for row in found]
    sky = Table("Share of each octant of the sky; 0 holds the source", ["study", "seed", *"01234567"], cells)
    return Summary("Other LISA sources on several seeds.", checks, [sky, _evidence_table(found)])


def with_harmonics(case: Row) -> Row:
    study = study_of(case["study"], False, case["seed"]).with_values({"waveform.model": "IMRPhenomXHM"})
    problem = study.model(), study.data(), study.prior()
    result = dp.run(*problem, seed=study.seed)
    return {
        "widths": result.pca.std,
        "forecast": dp.forecast(*problem).pca_std if study.seed == 1 else None,
        **_evidences(result),
    }


def judge_harmonics(found: list[Row]) -> Summary:
    checks = []
    for name, runs in _by_study(found).items():
        ratios = np.array([row["widths"] for row in runs]) / runs[0]["forecast"]
        checks += [
            within(f"{name}: components' widths against the forecast's", np.ravel(ratios - 1), 0.15),
            *_repeats(name, runs),
        ]
    return Summary("The paper's GR source with IMRPhenomXHM.", checks, [_evidence_table(found)])


def _both() -> list[Row]:
    return [{"study": name} for name in PAPER]


VALIDATIONS = {
    "lisa-xhm": Validation(
        "both LISA studies with IMRPhenomXHM, over seeds and against their forecasts",
        lambda: [case | {"seed": seed} for case in _both() for seed in SEEDS],
        with_harmonics,
        judge_harmonics,
    ),
    "lisa-widths": Validation(
        "both LISA studies on three seeds against a long MCMC",
        lambda: [case | {"seed": seed} for case in _both() for seed in SEEDS],
        widths,
        judge_widths,
    ),
    "lisa-forecast": Validation("their forecast PCA widths", _both, predicted_widths, judge_predicted),
    "lisa-injections": Validation("the deviations of the paper's Table 1", _both, distances, judge_distances),
    "lisa-seeds": Validation(
        "sources of 1e5 and 1e7 solar masses, and a quiet one, on three seeds",
        lambda: [{"study": name, "seed": seed} for name in UNTUNED for seed in SEEDS],
        posterior,
        judge_seeds,
    ),
}
