"""The Bayes-factor paper's source against evidences by deterministic quadrature."""

from itertools import groupby
from typing import Any

import numpy as np
from scipy import stats

import dephase as dp
from dephase.results.summary import Check, Summary, Table
from dephase.study import example_path
from validation.harness import Row, Validation, reference, within
from validation.quadrature import gr_evidence

FORMULAS = ("linear", "quadratic", "extended")
EVIDENCES = ("ln_bayes_factor", "ln_evidence_gr", "ln_evidence_test")


def rows() -> list[Row]:
    """The table of exact results."""
    return [{"exact": row} for row in reference("bayes-factor")["cases"]]


def on_a_grid(case: Row) -> Row:
    return {"grid": gr_evidence(case["snr"]), "run": evidences({"exact": case})["miss"][1] + case["ln_evidence_gr"]}


def judge_grid(found: list[Row]) -> Summary:
    checks = [
        within("The grid less the table", [row["grid"] - row["ln_evidence_gr"] for row in found], 0.02),
        within("The run less the grid", [row["run"] - row["grid"] for row in found], 0.05),
    ]
    cells = [[row["snr"], *(f"{row[key]:.3f}" for key in ("ln_evidence_gr", "grid", "run"))] for row in found]
    table = Table("ln Z of GR at dchi_3 = 0.263", ["SNR", "table", "grid", "run"], cells)
    return Summary("The table's loudest rows against a grid of LAL's waveforms.", checks, [table])


def problem(case: Row) -> tuple[Any, Any, Any]:
    values = {f"injection.{name}": case["exact"][name] for name in ("mass_1", "mass_2", "dchi_3", "snr")}
    study = dp.load_study(example_path("bayes-factor")).with_values(values)
    return study.model(), study.data(), study.prior()


def evidences(case: Row) -> Row:
    result = dp.run(*problem(case), seed=case.get("seed", 1), sampler=case.get("sampler", "importance"))
    values = (result.ln_bayes_factor, result.gr.ln_evidence, result.test.ln_evidence)
    errors = (result.ln_bayes_factor_error, result.gr.ln_evidence_error, result.test.ln_evidence_error)
    return {
        "miss": [value - case["exact"][name] for name, value in zip(EVIDENCES, values, strict=True)],
        "error": errors,
        "fitting_factor_miss": result.fitting_factor[0] - case["exact"]["fitting_factor"],
    }


def _heading(row: Row) -> list[Any]:
    return [row["exact"][name] for name in ("dchi_3", "snr", "ln_bayes_factor")]


def _evidence_table(found: list[Row]) -> Table:
    header = ["dchi_3", "SNR", "exact ln B", "ln B", "±", "ln Z GR", "±", "ln Z test", "±", "FF"]
    cells = [
        [
            *_heading(row),
            *(f"{x:.3f}" for pair in zip(row["miss"], row["error"], strict=True) for x in pair),
            f"{row['fitting_factor_miss']:.1e}",
        ]
        for row in found
    ]
    return Table("Found less exact", header, cells)


def judge_runs(found: list[Row]) -> Summary:
    checks = [within(f"Miss of {name}", [row["miss"][i] for row in found], 0.05) for i, name in enumerate(EVIDENCES)]
    checks.append(within("Stated error", [max(row["error"]) for row in found], 0.05))
    return Summary("The default sampler against quadrature.", checks, [_evidence_table(found)])


def judge_nested(found: list[Row]) -> Summary:
    pulls = np.array([np.divide(row["miss"], row["error"]) for row in found])
    checks = [within(f"Miss of {name} over its error", pulls[:, i], 3) for i, name in enumerate(EVIDENCES)]
    return Summary("Nested sampling against quadrature.", checks, [_evidence_table(found)])


def seeded_rows() -> list[Row]:
    """The example itself, a GR fit in a corner of the prior, and the quietest signal."""
    chosen = [
        row for row in rows() if (row["exact"]["dchi_3"], row["exact"]["snr"]) in ((0.3, 20), (0.5, 20), (0.263, 10))
    ]
    return [row | {"seed": seed} for row in chosen for seed in range(30)]


def judge_errors(found: list[Row]) -> Summary:
    checks, cells = [], []
    for heading, group in groupby(found, _heading):
        runs = list(group)
        misses, errors = (np.array([row[key] for row in runs]) for key in ("miss", "error"))
        # Nine spreads are tested, so each gets a range that an honest error leaves once in 500 times.
        low, high = np.sqrt(stats.chi2.interval(0.998, len(runs)) / np.float64(len(runs)))
        for name, miss, error in zip(EVIDENCES, misses.T, errors.T, strict=True):
            spread = float(np.sqrt(np.mean((miss / error) ** 2)))
            cells.append([*heading[:2], name, len(runs), miss.mean(), miss.std(), error.mean(), spread])
            text = f"{name} at dchi_3 = {heading[0]}: rms of miss/error is {spread:.2f} ({low:.2f} to {high:.2f})."
            checks.append(Check(bool(low < spread < high), text))
    header = ["dchi_3", "SNR", "quantity", "seeds", "mean miss", "scatter", "stated error", "rms miss/error"]
    return Summary("Stated errors against the scatter over seeds.", checks, [Table("Errors", header, cells)])


def prediction(case: Row) -> Row:
    predicted, exact = dp.forecast(*problem(case)), case["exact"]
    return {
        "fitting_factor": predicted.fitting_factor - exact["fitting_factor"],
        "sigma": predicted.sigma["dchi_3"] / exact["sigma_dchi_3"] - 1,
        **{name: predicted.ln_bayes_factor[name] - exact[name] for name in FORMULAS},
        "best": predicted.ln_bayes_factor["best"] - exact["ln_bayes_factor"],
    }


def judge_forecasts(found: list[Row]) -> Summary:
    limits = {"fitting_factor": 2e-4, "sigma": 0.01, **dict.fromkeys(FORMULAS, 0.15), "best": 0.3}
    checks = [within(f"Miss of {name}", [row[name] for row in found], limit) for name, limit in limits.items()]
    cells = [[*_heading(row), *(f"{row[name]:.2g}" for name in limits)] for row in found]
    table = Table("Found less exact (relative for sigma)", ["dchi_3", "SNR", "exact ln B", *limits], cells)
    return Summary("Forecasts against quadrature.", checks, [table])


VALIDATIONS = {
    "rows-run": Validation("17 exact Bayes factors by the default sampler", rows, evidences, judge_runs),
    "rows-nested": Validation(
        "the same by nested sampling", lambda: [row | {"sampler": "nested"} for row in rows()], evidences, judge_nested
    ),
    "rows-forecast": Validation("the same by every formula of a forecast", rows, prediction, judge_forecasts),
    "rows-grid": Validation(
        "GR's evidence in the three loudest by a grid of LAL's waveforms",
        lambda: reference("bayes-factor")["cases"][-3:],
        on_a_grid,
        judge_grid,
    ),
    "error-bars": Validation("stated errors against 30 seeds, on three of them", seeded_rows, evidences, judge_errors),
}
