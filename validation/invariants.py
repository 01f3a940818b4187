"""What must hold of any evidence, on random studies whose injection is hidden from the analysis.

No reference is needed. Two seeds must agree with each other and with a run that is told the injection; the evidence
must be the weighted sum of those of two parts of the prior; and a box around the truth must hold as much of the
posterior as a run on that box alone says it should.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import dephase as dp
from dephase.evidence.inference import infer
from dephase.parameters import per_chirp_mass
from dephase.results.summary import Check, Summary, Table
from validation.harness import Row, Validation
from validation.open_data import event_strain, open_events

#: Half-widths of the LVK's priors for GW230814.
LVK_RANGES = {"dchi_minus2": 0.1, "dchi_0": 5, "dchi_1": 2, "dchi_2": 2, "dchi_3": 2}
LVK_RANGES |= {"dchi_4": 20, "dchi_5l": 20, "dchi_6": 20, "dchi_6l": 30, "dchi_7": 30}
#: An invariant holds within this many nats, or within this many stated errors.
NATS, ERRORS = 0.3, 3.0
#: Seconds: of a segment of real noise, and how long before the event's own merger it ends.
_SEGMENT, _BEFORE_EVENT = 4.0, 3.0
#: The box around the truth reaches this share of the deviation's range to either side.
_BOX = 0.03


def random_problem(number: int, waveform: str = "IMRPhenomD") -> tuple[Any, Any, dict[str, Any], Row]:
    """A model, data, a prior and what was drawn: SNR 8 to 50, total mass 3 to 250, and half of the signals in GR."""
    rng = np.random.default_rng([31415, number])
    plain = dp.IMRPhenomD() if waveform == "IMRPhenomD" else dp.LALModel(waveform)
    precessing = "a_1" in plain.waveform.parameters
    total_mass, q = np.exp(rng.uniform(np.log(20 if precessing else 3), np.log(250))), rng.uniform(0.25, 1)
    chirp_mass, name = total_mass / per_chirp_mass("total_mass", q), str(rng.choice(list(LVK_RANGES)))
    width, real, count = LVK_RANGES[name] * int(rng.choice([1, 5])), bool(rng.integers(2)), int(rng.integers(1, 4))
    model = plain + dp.PostNewtonian(name)
    source = {"chirp_mass": chirp_mass, "mass_ratio": q, "snr": np.exp(rng.uniform(np.log(8), np.log(50)))}
    source |= {f"{'a' if precessing else 'chi'}_{b}": rng.uniform(0 if precessing else -0.8, 0.8) for b in "12"}
    source[name] = width * rng.uniform(-1, 1) * rng.integers(2)
    lowest = _fitted_into_segment(model, source, name, total_mass, 2.4 if real else 14.0)
    if real:
        events = [row for row in open_events() if len(row["detectors"]) >= count and row["event"] != "GW190720_000836"]
        event = events[rng.integers(len(events))]
        end = event["trigger_time"] - _BEFORE_EVENT - rng.uniform(0, 3)
        strain = dict(list(event_strain(event).items())[:count])
        noise = dp.observe(strain, end - 1, start_time=end - _SEGMENT, minimum_frequency=lowest)
        data = dp.inject(model, source | {"geocent_time": noise.epoch + rng.uniform(-0.05, 0.05)}, noise, seed=number)
    else:
        network = dp.network(*("H1", "L1", "V1")[:count])
        band = {"minimum_frequency": lowest, "maximum_frequency": 1024, "trigger_time": 0}
        source["geocent_time"] = rng.uniform(-0.05, 0.05)
        data = dp.inject(model, source, network, noise="gaussian", seed=number, **band)
    reach, centre = np.clip(0.02 * chirp_mass, 0.02, 0.6), rng.uniform(-0.5, 0.5)
    prior = {
        "chirp_mass": "Uniform({:.6g}, {:.6g})".format(*chirp_mass * (1 + reach) ** (centre + np.array([-1, 1]))),
        "mass_ratio": "Uniform(0.125, 1)",
        "luminosity_distance": f"PowerLaw(2, 0.001, {data.injection['luminosity_distance'] * rng.uniform(3, 8):.4g})",
        name: f"Uniform({-width}, {width})",
    }
    drawn = {"total_mass": total_mass, "snr": source["snr"], "detectors": count, "real": real, "from": lowest}
    return model, data, prior, drawn | {"term": name, "width": width, "true": source[name]}


def _fitted_into_segment(model: Any, source: Row, name: str, total_mass: float, seconds: float) -> float:
    """The lowest frequency from which the signal lasts no longer than this. A deviation that allows none is halved."""
    merger = 4400 / total_mass
    while True:
        for lowest in np.geomspace(20, max(0.3 * min(merger, 700), 20), 12):
            values = model.intrinsic(source) | {"luminosity_distance": np.ones(())}
            times = model.time(values, np.geomspace(lowest, max(merger, 2 * lowest), 32))
            if -seconds < times.min() and times.max() < 0.4:
                return float(np.ceil(lowest))
        source[name] /= 2


def compute(waveform: str, case: Row) -> Row:
    try:
        model, told, prior, drawn = random_problem(case["number"], waveform)
    except dp.InputError as error:
        return {"refused": str(error), "misses": {}}
    hidden, name, width = replace(told, injection=None), drawn["term"], drawn["width"]

    # A draw from LAL costs up to twenty times as much, and 500 samples still give errors far below the limits.
    options = {"threads": 1, "effective_samples": 2000 if waveform == "IMRPhenomD" else 500}

    def test_within(low: float, high: float, data: Any, seed: int) -> Any:
        found = infer(model, data, dp.Prior(prior | {name: f"Uniform({low}, {high})"}), [(name,)], seed=seed, **options)
        return found[name,], found[name,].ln_evidence + np.log((high - low) / (2 * width))

    def both(data: Any, seed: int) -> Any:
        return infer(model, data, dp.Prior(prior), [(), (name,)], seed=seed, **options)

    try:
        first, others = both(hidden, 0), {"seeds": both(hidden, 1), "told": both(told, 2)}
        cut = width * np.random.default_rng(case["number"]).uniform(-0.6, 0.6)
        parts = [test_within(-width, cut, hidden, 3), test_within(cut, width, hidden, 4)]
        box = np.clip(drawn["true"] + 2 * width * _BOX * np.array([-1, 1]), -width, width)
        boxed, ln_boxed = test_within(*box, told, 5)
    except (dp.ComputationError, dp.InputError) as error:
        return drawn | {"refused": str(error), "misses": {}}
    test, misses = first[name,], {}
    for label, other in others.items():
        for key, own in first.items():
            error = np.hypot(own.ln_evidence_error, other[key].ln_evidence_error)
            misses[f"{label}, {'test' if key else 'GR'}"] = own.ln_evidence - other[key].ln_evidence, error
    ln_sum = np.logaddexp(parts[0][1], parts[1][1])
    errors = [part.ln_evidence_error * np.exp(ln_part - ln_sum) for part, ln_part in parts]
    misses["split"] = test.ln_evidence - ln_sum, np.linalg.norm([test.ln_evidence_error, *errors])
    # The box's own run replaces what the posterior has there.
    inside, share = np.mean((test.samples[name] > box[0]) & (test.samples[name] < box[1])), ln_boxed - test.ln_evidence
    misses["truth"] = (
        -np.logaddexp(np.log(1 - inside + 1e-9), share),
        np.hypot(test.ln_evidence_error, boxed.ln_evidence_error),
    )
    return drawn | {"ln_evidence": test.ln_evidence, "misses": misses}


def judge(found: list[Row]) -> Summary:
    answered = [row for row in found if "refused" not in row]
    refusals = [Check(None, f"Study {row['number']}: {row['refused']}") for row in found if "refused" in row]
    if not answered:
        return Summary("Every study is refused.", [Check(False, "No invariant could be checked."), *refusals])
    misses = [(row, label, miss, error) for row in answered for label, (miss, error) in row["misses"].items()]
    broken = [entry for entry in misses if abs(entry[2]) > max(NATS, ERRORS * entry[3])]
    held, refused = 1 - len({entry[0]["number"] for entry in broken}) / len(answered), 1 - len(answered) / len(found)
    silent = sum(abs(miss) > 1 for _, _, miss, _ in broken)
    pulls = np.array([miss / error for _, label, miss, error in misses if label != "truth"])
    checks = [
        Check(held >= 0.99, f"Every invariant holds in {held:.1%} of the studies (at least 99%)."),
        Check(not silent, f"{silent} comparisons are off by more than a nat (none may be)."),
        Check(refused < 0.02, f"{refused:.1%} of the studies are refused (under 2%)."),
        Check(None, f"The differences are {np.sqrt(np.mean(pulls**2)):.2f} stated errors, as a root mean square."),
        *refusals,
    ]
    columns = ["number", "total_mass", "snr", "detectors", "real", "term", "width", "true", "ln_evidence"]
    worst = sorted(misses, key=lambda entry: -abs(entry[2]))[: max(len(broken), 8)]
    cells = [[*(row[column] for column in columns), *rest] for row, *rest in worst]
    table = Table(
        "The largest differences; random_problem(number) rebuilds each", [*columns, "", "nats", "error"], cells
    )
    return Summary("Invariants of the evidence, with the injection hidden.", checks, [table])


def _check(about: str, numbers: Sequence[int], waveform: str = "IMRPhenomD") -> Validation:
    return Validation(about, lambda: [{"number": n} for n in numbers], partial(compute, waveform), judge)


VALIDATIONS = {
    "invariants": _check("seeds, hidden and told, and parts of the prior, on 200 studies", range(3000, 3200)),
    # Studies that have guided a change to the engine are no fair test of it, so development has its own.
    "invariants-practice": _check("the same on 320 other studies, for development", [*range(120), *range(1000, 1200)]),
    "invariants-xas": _check("the same on 30 studies with IMRPhenomXAS", range(4000, 4030), "IMRPhenomXAS"),
    "invariants-xphm": _check("the same on 30 precessing studies", range(2000, 2030), "IMRPhenomXPHM"),
}
