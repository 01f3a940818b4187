"""Stated errors against the scatter over seeds, where an evidence is hardest to find."""

from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy.stats import chi2

import dephase as dp
from dephase.results.summary import Check, Summary, Table
from dephase.study import example_path
from validation.harness import Row, Validation

_HEAVY = {"waveform.model": "IMRPhenomD", "injection.mass_1": 60, "injection.mass_2": 45, "injection.dchi_3": 0}
_HEAVY |= {"prior.mass_1": "Uniform(30, 90)", "prior.mass_2": "Uniform(30, 90)", "data.minimum_frequency": 10}
_HEAVY |= {"prior.luminosity_distance": "PowerLaw(2, 100, 50000)", "injection.theta_jn": 0.8, "prior.total_mass": None}
#: Changes to the example bayes-factor.
CASES = {
    "noise alone": _HEAVY | {"data.noise": "gaussian", "injection.snr": 0.5},
    "a fitting factor near 0.6": {"injection.dchi_3": 0.5},
    "GR over 300 nats worse": {"injection.dchi_3": 0.5, "injection.snr": 50},
    "a loud, short signal in ET alone": _HEAVY | {"detectors.H1": None, "detectors.ET": {}, "injection.snr": 100},
    "a fixed phase": {"injection.phase": 1.0, "prior.phase": 1.0},
}
SEEDS = 8


def evidences(case: Row) -> Row:
    study = dp.load_study(example_path("bayes-factor")).with_values(CASES[case["name"]])
    result = dp.run(study.model(), replace(study.data(), injection=None), study.prior(), seed=case["seed"])
    return {key: [each.ln_evidence, each.ln_evidence_error] for key, each in result.main_hypotheses.items()}


def judge(rows: list[Row]) -> Summary:
    cells = []
    for name, group in groupby(rows, lambda row: row["name"]):
        values, errors = np.transpose([[row["gr"], row["test"]] for row in group], (2, 0, 1))
        pulls = (values - np.average(values, 0, errors**-2)) / errors
        total, freedom = np.sum(pulls**2), pulls.size - 2
        cells.append([name, errors.max(), (total / freedom) ** 0.5, chi2.sf(total, freedom)])
    checks = [Check(p > 0.01, f"{name}: χ² gives p = {p:.2g} (above 0.01).") for name, *_, p in cells]
    table = Table("Both evidences", ["case", "largest stated error", "scatter / stated", "p"], cells)
    return Summary(f"Each case on {SEEDS} seeds, with its injection hidden.", checks, [table])


VALIDATIONS = {
    "hard-cases": Validation(
        "stated errors against seeds in noise alone, poor fits, ET alone and a fixed phase",
        lambda: [{"name": name, "seed": seed} for name in CASES for seed in range(SEEDS)],
        evidences,
        judge,
    )
}
