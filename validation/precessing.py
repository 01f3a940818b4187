"""Precession, higher harmonics and tides, against independent results and published ones."""

import resource
from pathlib import Path

import numpy as np

import dephase as dp
from dephase.analysis.run import Question
from dephase.evidence.inference import Sampling, infer
from dephase.results.summary import Check, Summary, Table
from dephase.stats.summary import quantiles
from validation.harness import SHARED, Row, Validation, reference, within

_STUDIES = Path(__file__).parent / "studies"
_XPHM = {"waveform.model": "IMRPhenomXPHM"}
_LEVELS = [0.05, 0.5, 0.95]


def _inferred(path: Path, values: Row) -> dict:
    """GR and the test, on one thread, so that the CPU time of this process is all that they take."""
    study = dp.load_study(path).with_values(values)
    question = Question.of(study.model(), study.data(), study.prior(), Sampling())
    options = {"seed": study.seed, "use_injection": study.sampler.use_injection, "threads": 1}
    found = infer(question.model, question.data, question.prior, [(), question.free], **options)
    return {"gr": found[()], "test": found[question.free]}


def against_reference(case: Row) -> Row:
    exact = next(each for each in reference("precessing")["cases"] if each["study"] == case["study"])
    found = {}
    for name, inference in _inferred(SHARED / "studies" / case["study"], {"seed": case["seed"]}).items():
        shifts = {
            parameter: abs(quantiles(inference.samples[parameter], _LEVELS) - ends).max() / (ends[2] - ends[0])
            for parameter, ends in exact[name]["quantiles"].items()
        }
        worst = max(shifts, key=shifts.get)
        miss = inference.ln_evidence - exact[name]["ln_evidence"]
        found[name] = [miss, shifts[worst], worst, inference.effective_samples]
    return found


def judge_reference(found: list[Row]) -> Summary:
    cells = [[row["study"], row["seed"], name, *row[name]] for row in found for name in ("gr", "test")]
    *_, evidences, shifts, _, sizes = zip(*cells, strict=True)
    checks = [
        within("Miss of ln Z", evidences, 0.2),
        within("Miss of the quantiles, in 90% widths", shifts, 0.1),
        Check(min(sizes) >= 2000, f"{min(sizes):.0f} effective samples or more (at least 2,000)."),
    ]
    table = Table("Against the reference", ["study", "seed", "", "ln Z", "quantiles", "worst", "samples"], cells)
    return Summary("IMRPhenomXPHM against an independent importance sampler.", checks, [table])


def source(case: Row) -> Row:
    path = (
        SHARED / "faults" / "edge-on" / "study.toml" if case["name"] == "edge-on" else _STUDIES / f"{case['name']}.toml"
    )
    found = _inferred(path, case["values"])
    gr, test = found["gr"], found["test"]
    shown = {name: gr.samples[name] for name in ("mass_ratio", "chi_eff", "lambda_tilde") if name in gr.samples}
    return {
        "ln_evidence": gr.ln_evidence,
        "ln_bayes_factor": test.ln_evidence - gr.ln_evidence,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        "deviation": quantiles(test.samples[test.deviations[0]], _LEVELS),
        "below_gr": np.mean(test.samples[test.deviations[0]] < 0),
        **{name: quantiles(column, _LEVELS) for name, column in shown.items()},
    }


def judge_sources(found: list[Row]) -> Summary:
    def interval(row: Row, name: str) -> str | None:
        return "{1:.3g} ({0:.3g}, {2:.3g})".format(*row[name]) if name in row else None

    names = ["deviation", "mass_ratio", "chi_eff", "lambda_tilde"]
    numbers = ["ln_evidence", "ln_bayes_factor", "below_gr", "cpu_seconds", "megabytes"]
    cells = [
        [row["name"], str(row["values"] or ""), *(interval(row, name) for name in names), *map(row.get, numbers)]
        for row in found
    ]
    checks = [Check(all(row["ln_bayes_factor"] < 1 for row in found), "No source favours a deviation (ln B below 1).")]
    return Summary(
        "Sources that need more than the dominant harmonic.", checks, [Table("", ["", "", *names, *numbers], cells)]
    )


_SOURCES = [
    *({"name": name, "values": {}} for name in ("gw190412", "gw170814", "gw190521", "neutron-stars")),
    {"name": "gw190412", "values": {"waveform.model": "IMRPhenomXAS"}},
    *({"name": "edge-on", "values": _XPHM | {"seed": seed}} for seed in (1, 2, 3)),
]
VALIDATIONS = {
    "precessing": Validation(
        "two IMRPhenomXPHM studies against their reference, on three seeds",
        lambda: [
            {"study": f"{name}.toml", "seed": s} for name in ("gw150914-xphm", "unequal-masses") for s in (1, 2, 3)
        ],
        against_reference,
        judge_reference,
    ),
    "sources": Validation(
        "three real events, an edge-on binary and neutron stars", lambda: _SOURCES, source, judge_sources
    ),
}
