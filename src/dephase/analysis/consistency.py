"""The inspiral-merger-ringdown consistency test: do a signal's early and late parts imply the same remnant?"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf, pi
from typing import Any

import numpy as np

from dephase.analysis.ranges import uncut
from dephase.analysis.run import Question
from dephase.cosmology import SOLAR_MASS
from dephase.data.observation import Data
from dephase.data.signal import as_source, signal, take
from dephase.errors import InputError
from dephase.evidence.inference import Sampling, restricted, solving
from dephase.evidence.preconditions import completed_prior
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.consistency import REMNANT, Consistency
from dephase.results.result import Result
from dephase.stats.fractional import differences, zero_quantile_error
from dephase.waveforms.harmonics import Source
from dephase.waveforms.remnant import remnant

#: The optimal SNR that each part needs, since a fainter one mostly returns its prior.
MINIMUM_SNR = 6.0
#: Posterior samples over which a band's SNR is the median, and draws that show the prior of the remnant.
_MEASURED, _PRIOR_DRAWS = 31, 2**17


def imr_consistency(
    model: Model,
    data: Data,
    prior: Prior | Mapping[str, Any],
    *,
    split_frequency: float | None = None,
    seed: int = 0,
    sampler: str = "importance",
    effective_samples: int = 2000,
    use_injection: bool = True,
    progress: Callable[[str], None] | None = None,
) -> Consistency:
    """Measure the remnant in GR from the inspiral (I) and from the post-inspiral (P), and compare the two.

    The whole band is analysed first. It is split at ``split_frequency``, in Hz in the detector's frame, which by
    default is the ``isco_frequency`` of that analysis's median remnant. Each part needs an optimal SNR of 6, and is
    analysed alone. The answer is the posterior of 2(I - P)/(I + P) for the final mass and the final spin, under a flat
    prior on those two differences. GR predicts (0, 0).

    Every deviation that ``prior`` does not fix is held at zero. A range that is "auto" is widened for each part until
    it no longer cuts that part's posterior. The other arguments are those of ``run``.
    """
    _check_model(model)
    if split_frequency is not None and not data.band[0] < split_frequency < data.band[1]:
        band = f"{data.band[0]:.4g} to {data.band[1]:.4g} Hz"
        raise InputError(f"the split frequency, {split_frequency:g} Hz, must lie inside the data's band of {band}")
    given = Prior(prior, model.cosmology)
    given = completed_prior(model, data, given.fixing({name: given.fixed.get(name, 0.0) for name in model.deviations}))
    _remnants(given, 0, 2)  # refuses a prior that fixes the remnant, before anything is computed
    sampling = Sampling(seed, sampler, effective_samples, use_injection, None, progress)
    question = Question.of(model, data, restricted(model, given, ()), sampling)
    whole = _answer(question, "whole band")
    if not whole.has_signal:
        raise InputError(
            f"no signal stands out from the noise (ln Z = {whole.gr.ln_evidence:.1f}), so none can be split"
        )

    split = split_frequency or isco_frequency(*(float(np.median(whole.gr.samples[name])) for name in REMNANT))
    bands = {"whole": (0.0, inf), "inspiral": (0.0, split), "post-inspiral": (split, inf)}
    found = as_source(model, data, take(whole.gr.samples, np.s_[:_MEASURED]))
    snrs = _snrs(model, data, found, bands)
    if faint := [f"the {part} has {snrs[part]:.1f}" for part in list(bands)[1:] if snrs[part] < MINIMUM_SNR]:
        raise InputError(
            f"the consistency test needs an SNR of {MINIMUM_SNR:g} on each side of {split:.4g} Hz, but "
            f"{' and '.join(faint)}"
        )
    runs = {"whole": whole}
    for part in list(bands)[1:]:
        runs[part] = _answer(replace(question, data=_part(data, bands[part]), prior=whole.prior), part)

    parts = runs["inspiral"], runs["post-inspiral"]
    early, late = (np.array([run.gr.samples[name] for name in REMNANT]) for run in parts)
    expected = differences(*(_remnants(run.prior, n, _PRIOR_DRAWS) for n, run in enumerate(parts)), is_prior=True)
    sampled = differences(early, late)
    return Consistency(
        runs, snrs, split, sampled.without_prior(expected), sampled, zero_quantile_error(early, late, expected)
    )


def isco_frequency(final_mass: float, final_spin: float) -> float:
    """The frequency in Hz of the dominant harmonic from the innermost stable prograde orbit of a Kerr black hole.

    It is f = 1/(π M (r^(3/2) + χ)) for the ``final_mass`` M, in M☉ in the detector's frame, and the ``final_spin`` χ.
    The orbit's radius, in units of M, is r = 3 + Z₂ - √((3 - Z₁)(3 + Z₁ + 2Z₂)), where Z₂ = √(3χ² + Z₁²) and
    Z₁ = 1 + (1 - χ²)^⅓ ((1 + χ)^⅓ + (1 - χ)^⅓).
    """
    first = 1 + np.cbrt(1 - final_spin**2) * (np.cbrt(1 + final_spin) + np.cbrt(1 - final_spin))
    second = np.sqrt(3 * final_spin**2 + first**2)
    radius = 3 + second - np.sqrt(max(3 - first, 0) * (3 + first + 2 * second))
    return float(1 / (pi * final_mass * SOLAR_MASS * (radius**1.5 + final_spin)))


def _check_model(model: Model) -> None:
    waveform: Any = model.approximation.waveform
    if not waveform.shape.has_merger or "lambda_1" in model.waveform.parameters:
        raise InputError(
            f"the consistency test needs the merger and ringdown of two black holes, which {model.name} lacks; use "
            "IMRPhenomD or IMRPhenomXPHM"
        )


def _answer(question: Question, title: str) -> Result:
    """GR's result, with any automatic range widened until it cuts nothing. ``title`` heads its lines of progress."""
    report = question.sampling.progress
    sampling = replace(question.sampling, progress=report and (lambda text: report(f"{title}, {text}")))
    with solving(question.model, question.data, sampling) as solver:
        prior, inference = uncut(solver, question.prior, (), question.automatic)
        solver.check_length([inference])
    return question.answered({(): (prior, inference)}, prior)


def _snrs(model: Model, data: Data, sources: Source, bands: Mapping[str, tuple[float, float]]) -> dict[str, float]:
    """The optimal SNR in each band, as the median over a batch of sources."""
    strains = zip(data.observations, signal(model, data, sources), strict=True)
    powers = np.concatenate([np.sum(each.weights * np.abs(strain) ** 2, axis=-2) for each, strain in strains], axis=-1)
    f = np.concatenate([each.frequencies for each in data.observations])
    return {name: float(np.median(powers @ ((f >= low) & (f < high))) ** 0.5) for name, (low, high) in bands.items()}


def _part(data: Data, band: tuple[float, float]) -> Data:
    """The data in one band. An injection's record then holds its SNR in that band."""
    part, model = data.within(*band), data.injected_model
    if data.injection is None or model is None:
        return part
    snr = part.power(signal(model, part, as_source(model, part, data.injection))) ** 0.5
    return replace(part, injection={**data.injection, "snr": snr})


def _remnants(prior: Prior, seed: int, count: int) -> np.ndarray:
    """Draws of the final mass and spin under a prior, with shape (2, count)."""
    found = remnant(prior.sample(np.random.default_rng(seed), count))
    if fixed := [name for name in REMNANT if np.ptp(found[name]) == 0]:
        raise InputError(f"the prior fixes {' and '.join(fixed)}, which the consistency test must measure")
    return np.array([found[name] for name in REMNANT])
