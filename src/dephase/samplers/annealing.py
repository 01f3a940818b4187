"""Moves a broad proposal b onto a narrow target p, through the densities b^(1-β) p^β."""

from dataclasses import dataclass

import numpy as np

from dephase.samplers.importance import SINGLE_FIT, Ensemble, Proposal, Target, Uniforms
from dephase.samplers.weights import effective_size, pooled, tempered

_MOST_ROUNDS = 120
_ROUNDS_AT_TARGET = 4
_LEAST_GROWTH = 1.5  # of β in a round


@dataclass(frozen=True, eq=False)
class Annealed:
    """A proposal that resembles its target, the weighted points that it was fitted to, and the densest point seen."""

    proposal: Proposal
    points: np.ndarray
    ln_weights: np.ndarray
    best: np.ndarray
    ln_best: float


def anneal(
    target: Target,
    start: Proposal,
    uniforms: Uniforms,
    count: int,
    keep: float = 0.15,
    ensemble: Ensemble = SINGLE_FIT,
) -> Annealed:
    """Raise β as fast as leaves a share ``keep`` of each round effective, and fit the proposal to each round.

    The weights are always those of the tempered density itself, so a mode that one fit has slighted regains its share
    in the next. A fit is to every round since β reached 1. Before that, an ``ensemble`` of several is to the last two.
    """
    proposal, beta, size = start, 0.0, keep * count
    best, ln_best = np.empty(0), -np.inf
    rounds: list[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = []  # points, ln weights at β, ln p/b, and β
    for _ in range(_MOST_ROUNDS):
        points, ln_target, ln_weights = proposal.draw(target, uniforms, count)
        if ln_target.max() > ln_best:
            best, ln_best = points[ln_target.argmax()], float(ln_target.max())
        inside = np.isfinite(ln_target)
        points, ln_weights = points[inside], ln_weights[inside]
        ln_ratios = np.zeros(len(points))
        if beta < 1:
            ln_ratios = ln_weights if proposal is start else ln_target[inside] - start.ln_density(points)
            ln_weights = ln_weights - ln_ratios
            beta = _next_beta(beta, ln_weights, ln_ratios, min(size, len(points) / 2))
            ln_weights = ln_weights + beta * ln_ratios
        settled = beta == 1 and effective_size(ln_weights) > size
        rounds.append((points, ln_weights, ln_ratios, beta))
        arrived = sum(each[3] == 1 for each in rounds)
        rounds = rounds[-max(arrived, min(ensemble.size, 2)) :]
        points = np.vstack([each[0] for each in rounds])
        ln_weights = pooled([tempered(w + (beta - then) * ratios, size) for _, w, ratios, then in rounds])
        proposal = proposal.refitted(points, ln_weights, 6, ensemble)
        if settled or arrived == _ROUNDS_AT_TARGET:
            break
    return Annealed(proposal, points, ln_weights, best, ln_best)


def _next_beta(beta: float, ln_weights: np.ndarray, ln_ratios: np.ndarray, size: float) -> float:
    """The largest β ≤ 1 that keeps this effective size, or half of what an imperfect proposal has left at the last."""
    size = min(size, effective_size(ln_weights + beta * ln_ratios) / 2) if beta else size
    if effective_size(ln_weights + ln_ratios) >= size:
        return 1.0
    low, high = np.log(beta) if beta else -40.0, 0.0
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (middle, high) if effective_size(ln_weights + np.exp(middle) * ln_ratios) >= size else (low, middle)
    return min(1.0, max(float(np.exp(low)), _LEAST_GROWTH * beta))
