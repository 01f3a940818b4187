"""The predicted spread of ln B and the detection probability against exact runs in Gaussian noise."""

import numpy as np
from scipy import stats

import dephase as dp
from dephase.analysis.detection import detectability
from dephase.results.summary import Check, Summary, Table
from dephase.study import Study, example_path
from validation.harness import Row, Validation

RUNS = 200
FALSE_ALARM = 0.05
#: Changes to the Bayes-factor paper's study. In the first, prior edges cut both posteriors.
SETTINGS = {
    "one deviation": {},
    "two deviations": {"injection.dchi_3": 0.1, "injection.dchi_2": -0.15, "test.dchi_2": "Uniform(-0.5, 0.5)"},
}


def study_of(setting: str) -> Study:
    return dp.load_study(example_path("bayes-factor")).with_values(SETTINGS[setting])


def cases(setting: str) -> list[Row]:
    return [{"setting": setting, "gr": gr, "seed": n + RUNS * gr} for gr in (False, True) for n in range(RUNS)]


def noisy_run(case: Row) -> Row:
    study = study_of(case["setting"])
    # Angles that the study leaves open come from the seed, so they are pinned while the noise changes.
    injected = study.data().injection
    source = {name: injected[name] for name in ("ra", "dec", "psi", "phase", "geocent_time")}
    source |= dict.fromkeys(study.tested, 0.0) if case["gr"] else {}
    data = study.with_values({"data.noise": "gaussian"}).data(seed=case["seed"], source=source)
    result = dp.run(study.model(), data, study.prior(), seed=case["seed"], effective_samples=500)
    return {"ln_bayes_factor": result.ln_bayes_factor}


def judge(found: list[Row]) -> Summary:
    study = study_of(found[0]["setting"])
    predicted = detectability(study.model(), study.data(), study.prior(), false_alarm=FALSE_ALARM)
    checks, cells = [], []
    sources = {"injected": (predicted.spread, predicted.probability), "GR": (predicted.spread_in_gr, FALSE_ALARM)}
    for source, (spread, probability) in sources.items():
        values = np.array([row["ln_bayes_factor"] for row in found if row["gr"] == (source == "GR")])
        if values.size < 2:
            continue
        count, std = values.size, values.std(ddof=1)
        comparisons = {
            "mean": (spread["mean"], values.mean(), std / np.sqrt(count)),
            "std": (spread["std"], std, std * np.sqrt((stats.kurtosis(values) + 2) / (4 * count))),
            f"share above {predicted.threshold:.2f}": (
                probability,
                np.mean(values > predicted.threshold),
                np.sqrt(probability * (1 - probability) / count),
            ),
        }
        for name, (expected, measured, error) in comparisons.items():
            cells.append([source, count, name, *(f"{x:.3f}" for x in (expected, measured, error))])
            pull = (expected - measured) / error
            checks.append(Check(bool(abs(pull) < 3), f"{source} source, {name}: off by {pull:.1f} errors (limit 3)."))
    table = Table("ln B over noise", ["source", "runs", "quantity", "predicted", "exact", "sampling error"], cells)
    return Summary(f"Predicted and exact ln B in noise, with {found[0]['setting']}.", checks, [table])


VALIDATIONS = {
    "noise": Validation(
        "spread and detection probability against 200 + 200 noisy runs",
        lambda: cases("one deviation"),
        noisy_run,
        judge,
    ),
    "noise-two": Validation("the same with two deviations", lambda: cases("two deviations"), noisy_run, judge),
}
