"""The best prediction against a run, on studies drawn at random."""

from typing import Any

import numpy as np

import dephase as dp
from dephase.parameters import per_chirp_mass
from dephase.results.summary import Check, Summary, Table
from dephase.study import Study
from validation.harness import Row, Validation

#: Half-widths of the priors, of the order that published tests use.
WIDTHS = {
    "dchi_0": 0.2,
    "dchi_1": 0.5,
    "dchi_2": 0.5,
    "dchi_3": 0.5,
    "dchi_4": 3,
    "dchi_5l": 2,
    "dchi_6": 3,
    "dchi_7": 6,
}
MERGER_WIDTHS = {"dbeta_2": 1, "dalpha_2": 3}
FORMULAS = ("linear", "quadratic", "extended", "best")


def random_study(number: int) -> dict[str, Any]:
    """Either waveform, one to three detectors and deviations, SNR 12-100, and a quarter of the sources in GR."""
    rng = np.random.default_rng([2718, number])

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    merger = bool(number % 2)
    chirp_mass, q = log_uniform(6, 35) if merger else log_uniform(1.3, 3), rng.uniform(0.3, 1)
    reach, spin = (1.4, 0.9) if merger else (1.1, float(rng.choice([0, 0.05, 0.4])))
    widths = WIDTHS | (MERGER_WIDTHS if merger and chirp_mass * per_chirp_mass("total_mass", q) > 40 else {})
    tested = sorted(rng.choice(list(widths), rng.integers(1, 4), replace=False).tolist())
    size = log_uniform(0.03, 0.8) * (rng.random() > 0.25)
    sensitivity = str(rng.choice(["design", "O4", "A+"]))
    return {
        "seed": number,
        "waveform": {"model": "IMRPhenomD" if merger else "TaylorF2"},
        "data": {"minimum_frequency": 20 if merger else 30, "maximum_frequency": 1024 if merger else 400},
        "detectors": {name: {"sensitivity": sensitivity} for name in ("H1", "L1", "V1")[: rng.integers(1, 4)]},
        "injection": {
            "chirp_mass": chirp_mass,
            "mass_ratio": q,
            **{name: 0.7 * spin * rng.uniform(-1, 1) for name in ("chi_1", "chi_2")},
            "snr": log_uniform(12, 100),
            **{name: size * widths[name] * rng.uniform(-1, 1) for name in tested},
        },
        "prior": {
            "chirp_mass": f"UniformInComponentsChirpMass({chirp_mass / reach:.4g}, {chirp_mass * reach:.4g})",
            "mass_ratio": "UniformInComponentsMassRatio(0.15, 1)",
            **dict.fromkeys(("chi_1", "chi_2"), f"Uniform({-spin}, {spin})" if spin else 0),
            "luminosity_distance": f"PowerLaw(2, 1, {15000 if merger else 2000})",
        },
        "test": {name: f"Uniform({-widths[name]}, {widths[name]})" for name in tested},
    }


def compare(case: Row) -> Row:
    study = Study(random_study(case["number"]))
    problem = study.model(), study.data(), study.prior()
    predicted, result = dp.forecast(*problem), dp.run(*problem, seed=study.seed)
    return {
        "waveform": problem[0].name,
        "detectors": len(problem[1].instrument.channels),
        "deviations": study.tested,
        "snr": predicted.snr,
        "fitting_factor": predicted.fitting_factor,
        "exact": result.ln_bayes_factor,
        "error": result.ln_bayes_factor_error,
        **{name: predicted.ln_bayes_factor[name] - result.ln_bayes_factor for name in FORMULAS},
    }


def _sizes(found: list[Row], formula: str) -> np.ndarray:
    """|miss|, infinite where a formula has no value."""
    return np.array([np.inf if row[formula] is None else abs(row[formula]) for row in found])


def judge(found: list[Row]) -> Summary:
    def distribution(name: str, sizes: np.ndarray) -> list[Any]:
        levels = np.quantile(sizes, [0.5, 0.9, 1], method="inverted_cdf")
        return [name, sizes.size, f"{np.mean(sizes <= 0.5):.0%}", *(f"{level:.2f}" for level in levels)]

    groups = {name: [row["waveform"] == name for row in found] for name in ("TaylorF2", "IMRPhenomD")}
    groups |= {f"{n} detector(s)": [row["detectors"] == n for row in found] for n in (1, 2, 3)}
    groups |= {f"{n} deviation(s)": [len(row["deviations"]) == n for row in found] for n in (1, 2, 3)}
    groups |= {"SNR < 25": [row["snr"] < 25 for row in found], "FF < 0.97": [r["fitting_factor"] < 0.97 for r in found]}
    best = _sizes(found, "best")
    cells = [distribution(name, _sizes(found, name)) for name in FORMULAS]
    cells += [distribution(f"best, {name}", best[members]) for name, members in groups.items() if any(members)]
    columns = ["number", "waveform", "detectors", "snr", "fitting_factor", "exact", "error", "best"]
    worst = [[*(found[i][c] for c in columns), " ".join(found[i]["deviations"])] for i in np.argsort(-best)[:10]]
    share = float(np.mean(best <= 0.5))
    return Summary(
        "The forecast against the run, on random studies.",
        [Check(share >= 0.9, f"`best` is within 0.5 of the run for {share:.0%} of them (at least 90%).")],
        [
            Table("|predicted - exact| ln B", ["formula", "studies", "within 0.5", "median", "90%", "worst"], cells),
            Table("The largest misses; random_study(number) rebuilds each", [*columns, "deviations"], worst),
        ],
    )


VALIDATIONS = {
    "random-studies": Validation(
        "best against run on 100 random studies", lambda: [{"number": n} for n in range(100)], compare, judge
    ),
    # Once the first hundred have guided a change to the forecast, only these are a fair test of it.
    "fresh-studies": Validation(
        "the same on 100 others, kept apart from development",
        lambda: [{"number": n} for n in range(1000, 1100)],
        compare,
        judge,
    ),
}
