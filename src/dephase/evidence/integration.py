"""Adaptive importance sampling over several regions at once, until there are enough effective samples.

Each round's estimate is unbiased whatever was learnt before it. The estimate pools the latest rounds, as far back as
that raises its effective size. That drops the rounds that met outlying weights, so the sampling goes on until those
that are kept agree with them.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dephase.data.signal import take
from dephase.errors import ComputationError
from dephase.evidence.draws import Draws, Part, Workers
from dephase.evidence.estimate import Estimate, Round
from dephase.likelihood.refinement import Comparison, refined
from dephase.samplers.weights import normalised, resampled

#: Nats by which the fast and the full-grid ln L may differ across a posterior.
TOLERANCE = 0.05
#: Below this ln Z, the bulk of the prior holds a thousandth of the evidence or more: templates that are unlike any
#: signal add about 1 to Z.
FAINT = 7.0
#: A point is missed if a single draw there would hold this share of the evidence.
UNCOVERED = 0.02
#: CPU seconds, roughly, after which an integral ends with the samples that it has; for 2,000 of the cheapest kind.
_BUDGET, _FAINT_BUDGET = 60.0, 4.0
#: The same seconds, after which an integral that is still below what its caller cares about is given up.
_TRIAL_BUDGET = 8.0
#: An integral that ends with fewer effective samples is refused. A faint posterior is mostly the prior, and needs few.
_FEWEST_SAMPLES, _FEWEST_FAINT_SAMPLES = 100, 20
#: Draws: of a first round, of the largest, and of each part in any round, while it is young and later.
_FIRST_ROUND, _LARGEST_ROUND, _YOUNG_PART, _OLD_PART = 2048, 2**16, 256, 32
_REMEMBERED_ROUNDS, _YOUTH = 5, 3
#: Errors of ln L that are unrelated from one template to the next change ln Z by only half their square. So they may
#: be this many times larger in the bulk of the prior, when no signal stands out.
_UNRELATED = 6.0
#: When a likelihood is refined, about this many draws for each effective sample are evaluated again. Their weights
#: are corrected unless ln L changes by more than the second number, as a root mean square.
_SURVIVORS, _CORRECTABLE = 2.5, 0.3
#: Microseconds of draws in a round, beyond which stopping to adapt costs next to nothing.
_LONG_ROUND = 1e6
#: An estimate may fall short of its dropped rounds by this many times the error of ln Z that the goal stands for.
_SHORTFALL_ERRORS = 4.0
_EARLY = 3.0  # times the tolerance, while the proposals are still learning
_CHECKED = 16  # posterior samples on the full grid
#: The outermost of this many samples are checked too.
_OUTERMOST = 500
#: Draws this many nats below the heaviest of their round are not kept.
_WEIGHTLESS = 18.0


#: The latest estimate -> new parts for whatever it is known to miss.
Extend = Callable[[Estimate], list[Part]]


def integrated(
    start: Estimate, goal: float, extend: Extend, workers: Workers, ln_best: float, ln_floor: float = -np.inf
) -> Estimate:
    """An estimate with ``goal`` effective samples, whose likelihoods have passed their check against the full grid.

    ``ln_best`` is ln L of the signal, if that is known. A ln Z that stays below ``ln_floor`` is left rough.
    """
    spent, checks, efficiency = 0.0, 0, 0.0
    estimate, parts = start, list(start.parts)
    cheapest = min(part.region.cost for part in parts)
    size = min(_FIRST_ROUND / (1 + (cheapest > 100)), 4 * goal)
    while True:
        counts = _allocated(parts, size)
        latest = _drawn(parts, counts, workers)
        spent += counts @ [part.region.cost for part in parts] * 1e-6 + 0.004 * len(parts)
        pooled = Estimate(parts, [*estimate.rounds, _compact(latest)], dropped=estimate.dropped)
        estimate = max(map(pooled.since, range(len(pooled.rounds))), key=lambda each: each.effective_samples)
        found, faint = estimate.effective_samples, estimate.ln_value < FAINT
        # A shortfall from a few outlying weights falls in proportion to the number of draws.
        wanted = max(goal, found * estimate.shortfall * goal**0.5 / _SHORTFALL_ERRORS)
        workers.tell(f"{found:,.0f} of {wanted:,.0f} effective samples, {len(parts)} region{'s' * (len(parts) > 1)}")
        budget = _budget(found, faint) * max(goal / 2000, 1) * max(cheapest / 40, 1) ** 0.75
        # The best ln L exceeds ln Z by the Occam factor, which is margin enough against a better point close by.
        given_up = (estimate.ln_value if spent > _TRIAL_BUDGET else estimate.ln_best) < ln_floor
        exhausted = given_up or spent > budget
        if not found and (exhausted or spent > 1):
            raise ComputationError(f"none of {workers.calls:,} trial points has any posterior density")
        finished = found >= wanted or exhausted
        previous, efficiency = efficiency, Estimate(parts, estimate.rounds[-1:]).effective_samples / counts.sum()
        added = [] if exhausted else extend(estimate)
        # Draws that a new bulk will claim from now on have nothing to teach the other parts.
        if not (grown := any(part.region.is_bulk for part in added)):
            parts, grown = _adapted(parts, latest, refit=found < wanted or bool(added), may_grow=not exhausted)
        if added or grown:
            parts = parts + added
            estimate = estimate.restarted(parts)
            continue
        # One early check catches errors too large to be corrected at the end.
        if finished or (not checks and found > _FEWEST_SAMPLES):
            checks += 1
            before, parts = parts, _sound_at_the_ends(parts, estimate, ln_best) if checks == 1 else parts
            parts, comparisons = _checked(parts, estimate, ln_best, workers, early=not finished)
            if not comparisons or any(
                a.region.likelihood is not b.region.likelihood for a, b in zip(before, parts, strict=True)
            ):
                estimate = _corrected(estimate, parts, workers)
            elif finished:
                if not given_up and found < min(goal, _FEWEST_FAINT_SAMPLES if faint else _FEWEST_SAMPLES):
                    what = "no signal stands out from the noise" if faint else "the posterior is too intricate"
                    raise ComputationError(
                        f"{what}: {workers.calls:,} draws gave {found:.0f} effective samples, too few to trust "
                        f"(ln Z is about {estimate.ln_value:.0f}). Narrow the prior"
                    )
                return replace(estimate, parts=parts, comparisons=comparisons)
        # Once the budget is spent, a round only has to replace what a refinement of the likelihood has cost.
        needed = (
            (1.05 if efficiency < 1.2 * previous or efficiency > 0.5 else 0.7)
            * ((found if exhausted else wanted) - found * bool(estimate.rounds))
            / max(efficiency, 1e-9)
        )
        limit = size * (4 if efficiency > 0.1 else 1 if efficiency > 2 * previous else 2)
        per_draw = counts @ [part.region.cost for part in parts] * 1e-6 / counts.sum()
        size = float(
            np.clip(min(needed, limit, max(_LONG_ROUND * 1e-6, spent / 5) / per_draw), _FIRST_ROUND / 8, _LARGEST_ROUND)
        )


def _budget(found: float, faint: bool) -> float:
    """The seconds that an integral may take. It gets more while it has too few samples to trust its error."""
    if found >= _FEWEST_SAMPLES:
        return _FAINT_BUDGET if faint else _BUDGET
    # A faint hypothesis that is refused takes with it those that did find a signal.
    return _BUDGET if faint else 3 * _BUDGET


def ln_weights_of(draws: Draws, index: int, parts: Sequence[Part], counts: np.ndarray) -> np.ndarray:
    """ln of the weight per unit of density of one part's draws, in a round with ``counts`` draws of each part."""
    ln_weights = -parts[index].proposal.ln_density(draws.z) - np.log(counts[index])
    if len(parts) > 1:
        claims = [
            part.region.ln_claim(draws, part.proposal, i == index) + np.log(counts[i]) for i, part in enumerate(parts)
        ]
        with np.errstate(invalid="ignore"):
            ln_weights += np.nan_to_num(claims[index] - np.logaddexp.reduce(claims), nan=-np.inf, neginf=-np.inf)
    return ln_weights


def _allocated(parts: Sequence[Part], size: float) -> np.ndarray:
    """Draws for each part: more for one whose weights are large or scatter widely, and fewer for a costly one."""
    costs = np.array([part.region.cost for part in parts])
    latest = [part.history[-1][1] if part.history else np.full(1, -np.inf) for part in parts]
    needs = np.array([np.logaddexp.reduce(2 * ln_weights) + np.log(len(ln_weights)) for ln_weights in latest]) / 2
    shares = normalised(needs - np.log(costs) / 2) if np.isfinite(needs).any() else np.full(len(parts), 1 / len(parts))
    least = [_YOUNG_PART if len(part.history) < _YOUTH else _OLD_PART for part in parts]
    return np.maximum(shares * size, least).astype(int)


def _drawn(parts: Sequence[Part], counts: np.ndarray, workers: Workers) -> Round:
    batches, ln_weights = [], []
    for index, (part, count) in enumerate(zip(parts, counts, strict=True)):
        draws = workers.evaluated(part.region.evaluate, part.proposal.points(workers.uniforms, count), part.region.cost)
        batches.append(draws)
        ln_weights.append(draws.ln_density + ln_weights_of(draws, index, parts, counts))
    return Round(batches, ln_weights, counts)


def _compact(latest: Round) -> Round:
    """Without the draws of no weight, and without what only adapting needs."""
    top = max(weights.max() for weights in latest.ln_weights)
    kept = [np.flatnonzero(weights > top - _WEIGHTLESS) for weights in latest.ln_weights]
    draws = [replace(each, notes={})[rows] for each, rows in zip(latest.draws, kept, strict=True)]
    return Round(draws, [weights[rows] for weights, rows in zip(latest.ln_weights, kept, strict=True)], latest.counts)


def _corrected(estimate: Estimate, parts: Sequence[Part], workers: Workers) -> Estimate:
    """An estimate with the weights of the parts' refined likelihoods, or with no rounds if those differ too much.

    Light draws first play Russian roulette, which leaves the mean as it is and few draws to evaluate again.
    """
    ln_least = estimate.ln_value - np.log(_SURVIVORS * estimate.effective_samples / estimate.count)
    rounds, changes = [], []
    for each in estimate.rounds:
        batches, ln_weights, floor = [], [], ln_least - np.log(each.counts.sum())
        for part, draws, weights in zip(parts, each.draws, each.ln_weights, strict=True):
            rows = np.flatnonzero(weights > floor + np.log(workers.rng.random(len(weights))))
            draws = draws[rows]
            exact = workers.ln_likelihoods(part.region, draws.source) if len(rows) else draws.ln_likelihood
            changes.append(exact - draws.ln_likelihood)
            batches.append(replace(draws, ln_likelihood=exact))
            ln_weights.append(np.maximum(weights[rows], floor) + changes[-1])
        rounds.append(Round(batches, ln_weights, each.counts))
    if not np.std(np.concatenate(changes)) < _CORRECTABLE:
        return Estimate(parts, ())
    shift = Estimate(parts, rounds).ln_value - estimate.ln_value
    return Estimate(parts, rounds, dropped=[(count, ln_value + shift) for count, ln_value in estimate.dropped])


def _adapted(parts: Sequence[Part], latest: Round, refit: bool, may_grow: bool) -> tuple[list[Part], bool]:
    """Parts that have learnt from a round, and whether any of them covers more than it did."""
    adapted, grown = [], False
    totals = np.array([np.logaddexp.reduce(weights) for weights in latest.ln_weights])
    may_grow = may_grow and not any(part.region.is_bulk for part in parts)
    for part, draws, ln_weights, total in zip(parts, latest.draws, latest.ln_weights, totals, strict=True):
        if np.isfinite(ln_weights).sum() > 2 * (draws.z.shape[1] + 1):
            region, wider = part.region.adapted(draws, ln_weights, may_grow and total > totals.max() - 3)
            history = (*part.history[1 - _REMEMBERED_ROUNDS :], (draws.z, ln_weights))
            # A part that has had its rounds and holds next to nothing is left as it is.
            worth = total > totals.max() - 7 or len(part.history) < _YOUTH
            proposal = part.proposal.improved(history, region.ensemble) if (refit or wider) and worth else part.proposal
            part = Part(region, proposal, history)
            grown |= wider
        adapted.append(part)
    return adapted, grown


def _sound_at_the_ends(parts: Sequence[Part], estimate: Estimate, ln_best: float) -> list[Part]:
    """Parts whose heaviest is refined for the ends of its posterior, where errors are largest and few samples lie."""
    index = int(estimate.ln_parts.argmax())
    part = parts[index]
    if part.region.is_bulk:
        return list(parts)
    sources = estimate.draws(index)[resampled(estimate.ln_weights[index], _OUTERMOST)].source
    names = ("chirp_mass", "time", *part.region.likelihood.model.deviations)
    rows = np.unique([end(sources[name]) for name in names if np.ndim(sources[name]) for end in (np.argmin, np.argmax)])
    # A few stray sources are no reason to refuse a posterior. The check on typical samples decides that.
    with suppress(ComputationError):
        likelihood = refined(part.region.likelihood, take(sources, rows), TOLERANCE, ln_best)[0]
        part = replace(part, region=part.region.on(likelihood))
    return [*parts[:index], part, *parts[index + 1 :]]


def _checked(
    parts: Sequence[Part], estimate: Estimate, ln_best: float, workers: Workers, early: bool
) -> tuple[list[Part], list[Comparison]]:
    """Parts whose likelihoods agree with the full grid on posterior samples, and how they compared if none changed.

    A part with a small share of the evidence is checked on fewer samples, and may err the more.
    """
    checked, comparisons, sound = [], [], True
    for index, (part, share) in enumerate(zip(parts, normalised(estimate.ln_parts), strict=True)):
        comparison, count = Comparison(0.0, 0.0, 0.0), int(np.ceil(_CHECKED * np.sqrt(share)))
        if share > TOLERANCE / 10:
            sources = estimate.draws(index)[resampled(estimate.ln_weights[index], count, workers.rng.random())].source
            tolerance = TOLERANCE / min(4 * share, 1) ** 0.5
            tolerance *= _EARLY if early else 1
            tolerance *= _UNRELATED if part.region.is_bulk and estimate.ln_value < FAINT else 1
            likelihood, comparison = refined(part.region.likelihood, sources, tolerance, ln_best)
            part, sound = replace(part, region=part.region.on(likelihood)), sound and comparison.error <= tolerance
            comparison = replace(comparison, error=comparison.error * TOLERANCE / tolerance)
        checked.append(part)
        comparisons.append(comparison)
    return checked, comparisons if sound else []
