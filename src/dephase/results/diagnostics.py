"""What a posterior says about its own dependence on the prior, and about the fitting factor."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dephase.parameters import DEVIATIONS, PARAMETERS
from dephase.priors import Prior
from dephase.priors.prior import SPIN
from dephase.results.inference import Inference
from dephase.stats.summary import quantiles

#: A Gaussian is at a tenth of its peak 2.1σ out, where an edge removes under 2% of it.
_CUTTING_DENSITY = 0.1
_FEWEST_INNER_SAMPLES = 25
_SPINS = ("chi_1", "chi_2", "chi_eff", "a_1", "a_2")


@dataclass(frozen=True)
class Edge:
    """An end of the prior at which the posterior is still high."""

    name: str
    side: str  # "lower" or "upper"
    value: float
    density: float  # of the posterior beside the edge, as a share of its peak


def cutting_edges(samples: Mapping[str, np.ndarray], prior: Prior) -> list[Edge]:
    """The prior's edges that cut a posterior, apart from physical limits such as equal masses or extremal spins."""
    edges = []
    for name, ends in prior.edges.items():
        if name not in samples or np.ptp(samples[name]) == 0:
            continue
        values = np.sort(samples[name])
        strip = 0.1 * np.ptp(quantiles(values, [0.05, 0.95]))
        fullest = np.max(np.searchsorted(values, values + strip, "right") - np.arange(values.size))
        physical = (PARAMETERS[name].minimum, PARAMETERS[name].maximum) if name in PARAMETERS else ()
        for side, end in zip(("lower", "upper"), ends, strict=True):
            density = np.count_nonzero(np.abs(values - end) <= strip) / fullest
            extremal = name in _SPINS and abs(end) >= SPIN.maximum
            if density > _CUTTING_DENSITY and end not in physical and not extremal:
                edges.append(Edge(name, side, float(end), float(density)))
    return edges


def halved_prior_shift(test: Inference, prior: Prior) -> float | None:
    """The change of ln B if each deviation's range shrinks by half towards GR: ln(posterior share / prior share) in it.

    None if too few samples lie there to tell, which means that ln B would fall.
    """
    inside, prior_share = np.array(True), 1.0
    for name in test.deviations:
        centre = np.clip(0, *prior.bounds(name))
        low, high = (np.array(prior.bounds(name)) + centre) / 2
        inside = inside & (test.samples[name] >= low) & (test.samples[name] <= high)
        prior_share *= float(np.ptp(prior.distributions[name].cdf(np.array([low, high]))))
    return float(np.log(inside.mean() / prior_share)) if inside.sum() >= _FEWEST_INNER_SAMPLES else None


def fitting_factor(gr: Inference, test: Inference, injection: Mapping[str, float], prior: Prior) -> tuple[float, float]:
    """FF = √(1 + 2Δλ/ρ²) and its error σ_Δλ/(ρ² FF), for data without noise (the Bayes-factor paper, Eqs. 31, 32).

    Δλ is the largest ln L of GR less that of the true signal, ρ²/2. σ_Δλ is measured in the run itself. If the prior
    holds the source it is how far the test's maximum fell short of ρ²/2, and otherwise the range of GR's best samples.
    """
    power = injection["snr"] ** 2
    peaks = _best_ln_likelihoods(gr)
    value = float(np.sqrt(np.clip(2 * peaks[0] / power, 1e-12, 1)))
    limits = dict.fromkeys(DEVIATIONS, (0.0, 0.0)) | {name: (x, x) for name, x in prior.fixed.items()} | prior.edges
    holds = all(low <= injection[name] <= high for name, (low, high) in limits.items() if name in injection)
    shortfall = power / 2 - _best_ln_likelihoods(test)[0] if holds else np.ptp(peaks)
    return value, float(np.hypot(gr.compression_error, shortfall) / (power * value))


def _best_ln_likelihoods(inference: Inference) -> np.ndarray:
    """The 20 largest of (d|h)²/2(h|h), falling: each sample's ln L at its best amplitude (Eq. 28)."""
    norm = inference.samples["snr"] ** 2
    return np.unique((inference.samples["log_likelihood"] + norm / 2) ** 2 / (2 * norm))[:-21:-1]
