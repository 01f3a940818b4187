"""Vetting, on signals in real noise that are known to violate GR or only to seem to; and its residual test."""

from collections import Counter
from dataclasses import replace
from functools import partial
from math import pi
from typing import Any

import numpy as np
from scipy.stats import kstest

import dephase as dp
from dephase.analysis.vetting.fits import Fit, whitened_strain
from dephase.analysis.vetting.residuals import loudest_wavelet, residual_test
from dephase.data.artefacts import Wavelet, miscalibrated, with_glitches
from dephase.evidence.inference import infer
from dephase.evidence.preconditions import checked_prior
from dephase.results.summary import Check, Summary, Table
from validation.harness import Row, Validation
from validation.invariants import LVK_RANGES
from validation.open_data import noise_before_an_event

CAUSES = ("glitch", "waveform", "tides", "eccentricity", "lensing", "acceleration", "calibration")
#: Draws in which a source must fake a deviation, and the ln B that an impostor and a true deviation must reach.
_DRAWS, _FAKED, _TRUE = 30, 3.0, 10.0
#: The SNR of a wavelet that Gaussian noise does not reach in a segment.
_GLITCH = 7.0
#: Kind -> ranges of the chirp mass and of the SNR, the lowest frequency, and the terms that may be tested.
_SET_UPS = {
    "tides": ((1.15, 1.3), (110, 170), 80, ("dchi_6", "dchi_7")),
    "acceleration": ((3.0, 4.0), (70, 120), 44, ("dchi_minus2",)),
    "eccentricity": ((8, 12), (30, 50), 22, ("dchi_minus2", "dchi_2")),
    "calibration": ((25, 45), (110, 170), 20, ("dchi_7", "dbeta_2", "dalpha_2")),
    "deviation": ((10, 30), (20, 35), 22, (*LVK_RANGES, "dbeta_2", "dalpha_2")),
}
_USUAL = ((15, 35), (20, 35), 20, ("dchi_3", "dchi_7", "dbeta_2", "dalpha_2"))


def drawn(kind: str, rng: np.random.Generator) -> tuple[Any, Any, Row]:
    """The tested model, the data with their injection hidden, and the prior."""
    masses, snrs, lowest, terms = _SET_UPS.get(kind, _USUAL)
    name, chirp_mass = str(rng.choice(terms)), rng.uniform(*masses)
    noise = noise_before_an_event(rng, 8 if chirp_mass < 13 else 4, lowest)
    # Beside a real glitch, an impostor would have two right causes. A true deviation takes the noise as it comes.
    while kind != "deviation" and _has_glitch(noise):
        noise = noise_before_an_event(rng, 8 if chirp_mass < 13 else 4, lowest)
    model = dp.IMRPhenomD() + (dp.PostNewtonian if name in LVK_RANGES else dp.MergerRingdown)(name)
    width, maker = LVK_RANGES.get(name, 5), dp.IMRPhenomD()
    source = {"chirp_mass": chirp_mass, "mass_ratio": rng.uniform(0.6, 1), "snr": rng.uniform(*snrs)}
    if kind == "deviation":
        maker, source[name] = model, width * rng.uniform(0.2, 0.8) * rng.choice([-1, 1])
    elif kind == "waveform":
        maker = dp.LALModel("IMRPhenomXPHM")
        source |= {
            "mass_ratio": rng.uniform(0.2, 0.5),
            "a_1": rng.uniform(0.5, 0.9),
            "theta_jn": rng.uniform(1, pi - 1),
        }
    elif kind == "tides":
        maker = dp.LALModel("IMRPhenomXAS_NRTidalv2")
        source |= dict.fromkeys(("lambda_1", "lambda_2"), rng.uniform(3000, 4800))
    elif kind == "eccentricity":
        maker, source["eccentricity"] = maker + dp.Eccentricity(), rng.uniform(0.25, 0.38)
    elif kind == "lensing":
        maker += dp.PointLens()
        source |= {"lens_mass": np.exp(rng.uniform(np.log(30), np.log(300))), "lens_offset": rng.uniform(0.3, 1.2)}
    elif kind == "acceleration":
        maker, source["acceleration"] = maker + dp.Acceleration(), rng.uniform(7e-4, 1e-3) * rng.choice([-1, 1])
    data = dp.inject(maker, source, noise, seed=int(rng.integers(2**31)))
    if kind == "glitch":
        glitch = Wavelet(
            rng.uniform(-0.06, 0.01), rng.uniform(40, 200), rng.uniform(2, 8), rng.uniform(8, 20), rng.uniform(0, 7)
        )
        data = with_glitches(data, {str(rng.choice(["H1", "L1"])): [glitch]})
    elif kind == "calibration":
        # Errors that differ between the detectors hardly ever look like a deviation.
        data = miscalibrated(data, dict.fromkeys(("H1", "L1"), tuple(0.18 * rng.standard_normal((2, 6)))))
    reach, spin = min(0.02 * chirp_mass, 0.6), 0.05 if kind == "tides" else 0.99
    prior = {
        "chirp_mass": f"Uniform({chirp_mass / (1 + reach):.4f}, {chirp_mass * (1 + reach):.4f})",
        "mass_ratio": f"Uniform({0.5 if kind == 'tides' else 0.125}, 1)",
        **dict.fromkeys(("chi_1", "chi_2"), f"Uniform({-spin}, {spin})"),
        "luminosity_distance": f"PowerLaw(2, 0.01, {6 * data.injection['luminosity_distance']:.4g})",
        name: f"Uniform({-width}, {width})",
    }
    return model, replace(data, injection=None, injected_model=None), prior


def _has_glitch(noise: Any) -> bool:
    pairs = zip(noise.observations, whitened_strain(noise), strict=True)
    return any(loudest_wavelet(noise, each, strain[0], each.segment).snr > _GLITCH for each, strain in pairs)


def vetted(case: Row) -> Row:
    """The first of some draws that favours a deviation, vetted. A draw that a run refuses is passed over."""
    kind = case["kind"]
    rng = np.random.default_rng([2718, case["number"], *kind.encode()])
    for _ in range(_DRAWS):
        try:
            model, data, prior = drawn(kind, rng)
            result = dp.run(model, data, prior, effective_samples=400, vet=False)
        except dp.InputError, dp.ComputationError:
            continue
        if result.ln_bayes_factor > (_TRUE if kind == "deviation" else _FAKED):
            result = dp.vet(model, data, result)
            causes, alternatives = [each.cause for each in result.vetting.explanations], result.vetting.alternatives
            numbers = {each.description: each.ln_bayes_factor or each.failure for each in alternatives}
            found = {"term": result.deviations[0], "ln_bayes_factor": result.ln_bayes_factor, "alternatives": numbers}
            return found | {"verdict": result.verdict, "causes": causes, "doubt": result.vetting.doubt}
    return {"verdict": None}


def judge_vetting(found: list[Row]) -> Summary:
    reached = [row for row in found if row["verdict"]]
    impostors, true = ([row for row in reached if (row["kind"] == "deviation") == real] for real in (False, True))
    false = sum(row["verdict"] == "deviation" for row in impostors)
    right = sum(row["causes"][:1] == [row["kind"]] for row in impostors)
    announced = sum(row["verdict"] == "deviation" for row in true)
    checks = [
        Check(
            len(impostors) >= 40 and len(true) >= 20,
            f"{len(impostors)} impostors and {len(true)} true deviations reach their ln B (40 and 20 wanted).",
        ),
        Check(false <= 0.05 * len(impostors), f"{false} impostors are announced (at most 5%)."),
        Check(right >= 0.8 * len(impostors), f"{right} impostors get the right cause first (at least 80%)."),
        Check(announced >= 0.9 * len(true), f"{announced} true deviations are announced (at least 90%)."),
    ]
    outcomes = Counter((row["kind"], (row["causes"] or [row["verdict"]])[0]) for row in reached)
    columns = [*CAUSES, "noise", "inconclusive", "deviation"]
    cells = [[kind, *(outcomes[kind, column] for column in columns)] for kind in (*CAUSES, "deviation")]
    return Summary(
        "Vetting of hidden injections in real noise.",
        checks,
        [Table("The first cause, or the verdict", ["injected", *columns], cells)],
    )


def residual_p_value(case: Row) -> Row:
    """For a source drawn from the prior, in Gaussian noise."""
    model, rng = dp.IMRPhenomD(), np.random.default_rng([1618, case["number"]])
    prior = dp.Prior(
        {
            "chirp_mass": "Uniform(20, 40)",
            "mass_ratio": "Uniform(0.5, 1)",
            "luminosity_distance": "PowerLaw(2, 300, 900)",
        }
    )
    names = ("chirp_mass", "mass_ratio", "chi_1", "chi_2", "luminosity_distance")
    source = {name: float(column[0]) for name, column in prior.sample(rng, 1).items() if name in names}
    options = {
        "noise": "gaussian",
        "seed": case["number"],
        "duration": 4,
        "minimum_frequency": 20,
        "maximum_frequency": 512,
    }
    data = dp.inject(model, source, dp.network("H1", "L1"), **options)
    prior = checked_prior(model, data, prior)
    gr = infer(model, data, prior, [()], effective_samples=100, threads=1)[()]
    return {"p_value": residual_test(Fit(model, data, prior, gr), case["number"]).p_value}


def judge_residuals(found: list[Row]) -> Summary:
    # Each p-value is a multiple of 0.01, and stands for the hundredth below it.
    values = np.array([row["p_value"] for row in found])
    p_value = kstest(values - 0.01 * np.random.default_rng(0).random(len(values)), "uniform").pvalue
    check = Check(p_value > 0.01, f"Kolmogorov and Smirnov's test of uniformity gives p = {p_value:.2g} (above 0.01).")
    return Summary(f"The residual test gives p ≤ 0.05 for {np.mean(values <= 0.05):.1%} of GR signals.", [check])


def _cases(rounds: range) -> list[Row]:
    """Each round has one impostor of every kind, and three true deviations."""
    kinds = [*((0, kind) for kind in CAUSES), *enumerate(["deviation"] * 3)]
    return [{"kind": kind, "number": 3 * n + i} for n in rounds for i, kind in kinds]


VALIDATIONS = {
    "impostors": Validation(
        "vetting of 49 impostors and 21 true deviations in real noise",
        partial(_cases, range(2, 9)),
        vetted,
        judge_vetting,
    ),
    # Cases that have guided a change to vetting are no fair test of it, so development has its own.
    "impostors-practice": Validation(
        "the same on 20 other cases, for development", partial(_cases, range(2)), vetted, judge_vetting
    ),
    "residuals": Validation(
        "the residual test on 200 GR signals in Gaussian noise",
        lambda: [{"number": n} for n in range(200)],
        residual_p_value,
        judge_residuals,
    ),
}
