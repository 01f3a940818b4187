"""Strongly precessing sources with unequal masses, hidden in real noise: is the mode that holds the truth found?"""

from dataclasses import replace

import numpy as np

import dephase as dp
from dephase.likelihood.full import FullLikelihood
from dephase.results.summary import Check, Summary, Table
from validation.harness import Row, Validation
from validation.open_data import noise_before_an_event

#: The truth is a draw from the posterior, so its ln L can exceed that of the best of the samples by only a few nats.
_ABOVE = 3.0


def hidden_run(case: Row) -> Row:
    rng, model = np.random.default_rng([1414, case["number"]]), dp.LALModel("IMRPhenomXPHM")
    noise, chirp_mass = noise_before_an_event(rng, 4, 20), rng.uniform(15, 35)
    ranges = {"mass_ratio": (0.2, 0.5), "a_1": (0.5, 0.9), "tilt_1": (0.8, 2.3), "theta_jn": (1, 2.1), "snr": (18, 35)}
    source = {name: rng.uniform(*ends) for name, ends in ranges.items()} | {"chirp_mass": chirp_mass}
    data = dp.inject(model, source, noise, seed=case["number"])
    prior = {
        "chirp_mass": f"Uniform({chirp_mass / 1.5}, {chirp_mass * 1.5})",
        "mass_ratio": "Uniform(0.125, 1)",
        "luminosity_distance": f"PowerLaw(2, 1, {6 * data.injection['luminosity_distance']})",
    }
    hidden = replace(data, injection=None, injected_model=None)
    samples = dp.run(model, hidden, prior, effective_samples=200, vet=False).gr.samples
    excess = float(FullLikelihood(model, data)(data.injection) - samples["log_likelihood"].max())
    return source | {"found": np.median(samples["chirp_mass"]), "excess": excess}


def judge(rows: list[Row]) -> Summary:
    missed = sum(row["excess"] > _ABOVE for row in rows)
    columns = ["number", "snr", "mass_ratio", "chirp_mass", "found", "excess", "cpu_seconds"]
    table = Table("The true ln L less the best sample's", columns, [[row[name] for name in columns] for row in rows])
    return Summary("IMRPhenomXPHM in GR.", [Check(not missed, f"{missed} of {len(rows)} miss the true mode.")], [table])


VALIDATIONS = {
    "precessing-modes": Validation(
        "12 hidden, strongly precessing sources against their true ln L",
        lambda: [{"number": number} for number in range(12)],
        hidden_run,
        judge,
    )
}
