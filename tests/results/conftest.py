from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm, truncnorm

from dephase.analysis.bounds import with_bounds
from dephase.cosmology import Cosmology
from dephase.parameters import GEOCENTRE, derived
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.results.result import Result

GR_PRIOR = {
    "chirp_mass": "UniformInComponentsChirpMass(20, 40)",
    "mass_ratio": "UniformInComponentsMassRatio(0.2, 1)",
    "total_mass": "Constraint(40, 100)",
    "chi_1": "AlignedSpin(Uniform(0, 0.99))",
    "chi_2": 0,
    "luminosity_distance": "UniformSourceFrame(50, 3000)",
}
EPOCH = 1126259462.4


@pytest.fixture(scope="session")
def gaussian_result():
    """Builds the exact result of a likelihood that is Gaussian in each deviation, {name: (mean, sigma)}, on ±1."""

    def build(deviations, subhypotheses=False, count=4000, **fields):
        rng = np.random.default_rng(1)
        entries = GR_PRIOR | dict.fromkeys(deviations, "Uniform(-1, 1)")
        prior = Prior(entries, Cosmology(50, 0.3)).completed(GEOCENTRE, EPOCH, deviations)

        def inference(free):
            samples = {name: column for name, column in prior.sample(rng, count).items() if name not in deviations}
            centres = {"chirp_mass": 30, "mass_ratio": 0.6, "chi_1": 0.3, "luminosity_distance": 500}
            samples |= {name: centre * rng.normal(1, 0.03, count) for name, centre in centres.items()}
            samples["geocent_time"] = rng.normal(EPOCH, 1e-3, count)
            peak = 200 - sum((mean / sigma) ** 2 / 2 for n, (mean, sigma) in deviations.items() if n not in free)
            ln_evidence = peak - 25
            # Each template has a random amplitude, and a shape that misses the peak as in two dimensions.
            snr, matched = rng.normal(20, 1, count), np.sqrt(2 * (peak - rng.exponential(size=count)).clip(0))
            samples = derived(samples) | {"snr": snr, "log_likelihood": snr * matched - snr**2 / 2}
            for name in free:
                mean, sigma = deviations[name]
                ends = (np.array([-1, 1]) - mean) / sigma
                samples[name] = truncnorm.rvs(*ends, mean, sigma, count, random_state=rng)
                ln_evidence += np.log(np.sqrt(2 * np.pi) * sigma * np.ptp(norm.cdf(ends)) / 2)
            return Inference(free, ln_evidence, 0.03, 0.9 * count, samples, "importance", 20.0, peak, 10**5, 64, 0.004)

        sizes = range(len(deviations) + 1) if subhypotheses else sorted({0, len(deviations)})
        hypotheses = {free: inference(free) for size in sizes for free in combinations(deviations, size)}
        source = derived(
            {"chirp_mass": 30.0, "mass_ratio": 0.6, "chi_1": 0.3, "chi_2": 0.0, "luminosity_distance": 500.0}
        )
        injection = source | {"snr": 20.0} | {name: mean for name, (mean, _) in deviations.items()}
        rest = {
            "seed": 1,
            "model": {"model": "IMRPhenomD", "dchi_scales": "nonspinning"},
            "instrument": {"H1": "O4"},
            "band": (20.0, 512.0),
            "epoch": EPOCH,
            "ln_noise_evidence": -200.0,
            "injection": injection,
            "noise_free": True,
            "versions": {"dephase": "0.1.0"},
        }
        return with_bounds(Result(hypotheses, prior, **rest | fields))

    return build
