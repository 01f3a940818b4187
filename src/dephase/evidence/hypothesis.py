"""The evidence of one hypothesis: search, integrate, look for what was missed, and take that in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dephase.coordinates.space import Space
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, take, with_response_needed
from dephase.errors import ComputationError
from dephase.evidence.completeness import Explorer, PeakExplorer, RidgeExplorer
from dephase.evidence.draws import Workers
from dephase.evidence.estimate import Estimate
from dephase.evidence.exploration import Exploration
from dephase.evidence.integration import integrated
from dephase.evidence.search import Findings, Search, as_found
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.reference import Reference
from dephase.likelihood.series import interferometers_of
from dephase.model import Model
from dephase.priors import Prior
from dephase.waveforms.harmonics import Source

#: Above this SNR the series of overlaps run out of single precision, and the sky is sampled, not summed over.
_LOUDEST_SUMMED = 200.0
#: An evidence is refused if it still gains this share after this many fresh looks at the prior.
_UNSETTLED, _MOST_LOOKS = 0.1, 4
#: Below this product of its length in seconds and its SNR, a signal cannot feel the turning of the Earth.
_SHORT = 500.0
#: A known source serves as a reference unless its overlap falls short of its SNR² by this many times its SNR.
_MISFIT = 5.0
#: A signal that a sparse bank could have missed matters unless its evidence is this many nats below that found.
_BLIND_MARGIN = 3.0


@dataclass(frozen=True, eq=False)
class Solution:
    """An estimate, the space that it is of, and how complete it is known to be."""

    space: Space
    estimate: Estimate
    completeness: str | None
    templates: int
    missed_share: float
    blind_snr: float | None


def solved(
    model: Model,
    data: Data,
    prior: Prior,
    known: Sequence[Source],
    goal: float,
    workers: Workers,
    checks: bool = True,
    earlier: Solution | None = None,
    told: bool = True,
    ln_floor: float = -np.inf,
) -> Solution:
    """Integrate to ``goal`` effective samples. ``known`` holds whole sources that fit the data, in this prior or not.

    With ``checks``, the prior is then looked through afresh until that finds nothing new. The ``earlier`` solution
    of another hypothesis may give the first proposal. Unless ``told``, the known sources come from a narrower
    hypothesis, which may have found only a part of the signal: they are followed, but shorten no search. A ln Z that
    is below ``ln_floor``, and still is after one fresh look, is left rough.
    """
    told = told and bool(known)
    space, explorer, ln_best = explored(model, data, prior, known, told, goal, workers, earlier)
    first = explorer.findings
    estimate = integrated(
        Estimate(explorer.first_parts(), ()), goal, explorer.further_parts, workers, ln_best, ln_floor
    )
    unchecked = estimate
    for looks in range(1, _MOST_LOOKS + 1 if checks else 0):
        if (parts := explorer.look_again(estimate, ln_floor)) is None:
            break
        promised = explorer.missing
        estimate = integrated(estimate.restarted(parts), goal, explorer.further_parts, workers, ln_best, ln_floor)
        if estimate.ln_value < ln_floor:
            break
        # A maximum on a plateau promises far more than it holds, so the evidence must really have grown too.
        growth = estimate.ln_value - unchecked.ln_value - np.hypot(estimate.ln_error, unchecked.ln_error)
        if looks == _MOST_LOOKS and min(promised, growth) > _UNSETTLED:
            raise ComputationError(
                f"each of {_MOST_LOOKS} fresh looks at the prior found maxima that the others had missed: narrow it"
            )
    blind = first is not None and first.ln_blind_evidence > estimate.ln_value - _BLIND_MARGIN
    if first is not None and blind and not told:
        raise ComputationError(
            f"the prior is too large to search for a signal below an SNR of {first.blind_snr:.0f}, and no louder one "
            "was found: narrow the ranges of the chirp mass and of the deviations, or raise minimum_frequency"
        )
    method = "search" if isinstance(explorer, PeakExplorer) else "annealing"
    templates = sum(each.templates for each in {first, explorer.findings} if each)
    return Solution(
        space,
        estimate,
        method if checks else None,
        templates,
        explorer.missing,
        first.blind_snr if first and blind else None,
    )


def explored(
    model: Model,
    data: Data,
    prior: Prior,
    known: Sequence[Source],
    told: bool,
    goal: float,
    workers: Workers,
    earlier: Solution | None = None,
) -> tuple[Space, Explorer, float]:
    """The hypothesis's space, the explorer that suits its data, and ln L of the best signal known."""
    space, ln_best = Space(model, data, prior, with_inclination=not model.factorises), 0.0
    findings: Findings | None = None
    # A signal in space is long and loud. If it is known, a search would cost much and could add nothing.
    if not told or not any(each.detector.in_space for each in data.observations):
        workers.tell("searching the prior")
        search, references = Search(space, workers.rng), [as_found(model, data, source) for source in known]
        findings = search.found(references, told)
        if not len(findings.candidates):
            raise ComputationError("no template of the prior has any power in the band, or arrives within its times")
        best = findings.candidates[int(findings.candidates.ln_mass.argmax())]
        ln_best = max([float(best.statistic), *(each.norm for each in references)]) / 2
        if not known and data.is_recorded and data.has_constant_response:
            data = _with_response_needed(space, search.reference(best), workers)
        if data.has_constant_response and best.statistic < _LOUDEST_SUMMED**2:
            return (
                space,
                PeakExplorer(space, search, findings, known, workers, goal, earlier.estimate if earlier else None),
                ln_best,
            )
    space = Space(model, data, prior, with_inclination=False)
    references = [Reference(model, data, source) for source in known if told]
    reference = max(references, key=lambda each: each.ln_likelihood, default=None)
    # A source that another model made fits this one's signal only roughly, if at all.
    if (
        reference is None
        or reference.norm - reference.overlap.real > _MISFIT * reference.norm**0.5 + 1e-6 * reference.norm
    ):
        ln_best = max(ln_best, *(each.norm / 2 for each in references), 0)
        if reference is None or reference.ln_likelihood < ln_best / 2:
            found = search.reference(best) if findings else as_found(model, data, known[0])
            reference, deficit = Reference(model, data, _placed_anywhere(space, found, workers)), ln_best
        else:
            deficit = abs(max(ln_best, (data.injection or {}).get("snr", 0) ** 2 / 2) - reference.ln_likelihood)
        reference = Exploration(space, workers).centred(reference, deficit)
    return space, RidgeExplorer(space, reference, findings, workers), max(ln_best, reference.ln_likelihood)


def _with_response_needed(space: Space, found: Reference, workers: Workers) -> Data:
    """Recorded data with the response that a search's best fit needs at most places on the sky."""
    length = -float(space.model.time({**found.source, "time": np.zeros(())}, space.data.frequencies[:1])[0])
    if length * found.norm**0.5 < _SHORT and not any(each.length for each in interferometers_of(space.data)):
        return space.data
    return with_response_needed(space.model, space.data, *(_placed_anywhere(space, found, workers) for _ in range(5)))


def _placed_anywhere(space: Space, found: Reference, workers: Workers) -> dict[str, np.ndarray]:
    """A whole source with the intrinsic parameters of a search's best fit, at some angles that the prior allows.

    It arrives on time at the loudest channel, and has the fitted SNR.
    """
    model, data, prior, rng = space.model, space.data, space.extrinsic, workers.rng
    source = take(
        space.completed(
            {**found.source, "chirp_mass": found.source["chirp_mass"][None]}, np.zeros((1, len(space.loose)))
        )[0],
        0,
    )
    source |= {name: np.asarray(prior.quantile(name, rng.uniform(0.2, 0.8, ()))) for name in (*ANGLES, "phase")} | {
        "time": np.zeros(())
    }
    loudest = int(np.argmax(np.concatenate(found.channel_power)))
    delay = np.asarray(as_found(model, data, source).arrivals)[loudest]
    source["time"] = np.asarray(np.asarray(found.arrivals)[loudest] - delay)
    overlap, norm = FullLikelihood(model, data).overlaps(source).at(model.turns(source["phase"]))
    source["phase"] = source["phase"] - np.angle(overlap) / (2 * model.waveform.handedness)
    return space.at_distance(source, source["luminosity_distance"] * np.sqrt(norm / (found.norm + 1e-9)))[0]
