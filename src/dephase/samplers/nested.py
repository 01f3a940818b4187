"""Nested sampling (Skilling 2006) with slice moves, replacing a third of the live points at a time."""

from collections.abc import Callable

import numpy as np

from dephase.errors import ComputationError
from dephase.samplers.importance import Integral, Progress, Proposal, Target
from dephase.samplers.weights import ln_mean, normalised

_TIE_BREAK = 1e-7  # nats for each unit of an extra normal coordinate, which orders points on a plateau
_SLICES_PER_DIMENSION = 5
_MOST_ITERATIONS = 1000


def nested_sampling(
    target: Target,
    start: Proposal,
    rng: np.random.Generator,
    live: int = 1500,
    progress: Progress = lambda _: None,
) -> Integral:
    """∫ p, with ``start`` as the prior and L = p/start.

    The error is √(H/n), where H is the information gained from ``start``. As points die in batches, n is the mean
    number alive in the sense that sets the variance of the shrinkage, 0.81 ``live``.
    """

    def evaluate(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ln_start = start.ln_density(x[:, :-1])
        return ln_start - x[:, -1] ** 2 / 2, target(x[:, :-1]) - ln_start + _TIE_BREAK * x[:, -1]

    drawn, _, ln_ratios = start.draw(target, rng.random, 8 * live)
    inside = np.isfinite(ln_ratios)
    points = np.column_stack([drawn, rng.standard_normal(len(drawn))])[inside][:live]
    ln_prior, ln_like = evaluate(points)
    ln_volume = np.log(inside.mean())
    alive = len(points) - np.arange(len(points) // 3)
    shrinkage = np.cumsum(1 / alive)
    dead: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    ln_sum = -np.inf
    for _ in range(_MOST_ITERATIONS):
        if ln_volume + ln_mean(ln_like) < ln_sum - 3:
            break
        order = np.argsort(ln_like)
        dying, living = order[: len(alive)], order[len(alive) :]
        ln_widths = ln_volume - shrinkage + np.log(np.expm1(1 / alive))
        dead.append((points[dying], ln_like[dying], ln_widths))
        ln_sum = np.logaddexp(ln_sum, ln_mean(ln_like[dying] + ln_widths) + np.log(len(alive)))
        ln_volume -= shrinkage[-1]
        parents = rng.choice(living, len(dying), replace=False)
        walkers = (points[parents], ln_prior[parents], ln_like[parents])
        points[dying], ln_prior[dying], ln_like[dying] = _slice(
            evaluate, walkers, points[living], ln_like[dying[-1]], rng
        )
        progress(f"nested sampling, ln Z = {ln_sum:.2f} so far at ln X = {ln_volume:.1f}")
    else:
        raise ComputationError(f"nested sampling did not converge in {_MOST_ITERATIONS} iterations")
    dead.append((points, ln_like, np.full(len(points), ln_volume - np.log(len(points)))))
    points, ln_like, ln_widths = (np.concatenate(parts) for parts in zip(*dead, strict=True))
    ln_weights = ln_like + ln_widths
    ln_value = ln_mean(ln_weights) + np.log(len(ln_weights))
    information = max(normalised(ln_weights) @ ln_like - ln_value, 0)
    mean_alive = shrinkage[-1] / np.sum(1 / alive**2)
    return Integral(points[:, :-1], ln_weights, float(ln_value), float(np.sqrt(information / mean_alive)))


def _slice(
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    walkers: tuple[np.ndarray, np.ndarray, np.ndarray],
    living: np.ndarray,
    threshold: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slice-sample the prior above a threshold, along differences of live points. No walker waits for another."""
    x, ln_prior, ln_like = walkers
    count, dimension = x.shape
    direction, (left, right, level) = np.empty_like(x), np.empty((3, count))
    remaining, fresh = np.full(count, _SLICES_PER_DIMENSION * dimension), np.arange(count)
    while (active := np.flatnonzero(remaining)).size:
        first, second = rng.integers(len(living), size=(2, len(fresh)))
        # Half the moves change only some coordinates, which frees those that are broad from those that are tight.
        moved = rng.random((len(fresh), dimension)) < rng.choice([0.35, 1], (len(fresh), 1))
        direction[fresh] = (living[first] - living[second]) * moved
        left[fresh] = -2 * rng.random(len(fresh))
        right[fresh] = left[fresh] + 2
        level[fresh] = ln_prior[fresh] - rng.exponential(size=len(fresh))
        step = rng.uniform(left[active], right[active])
        trial = x[active] + step[:, None] * direction[active]
        trial_prior, trial_like = evaluate(trial)
        good = (trial_prior > level[active]) & (trial_like > threshold)
        taken = active[good]
        x[taken], ln_prior[taken], ln_like[taken] = trial[good], trial_prior[good], trial_like[good]
        left[active], right[active] = np.where(step < 0, step, left[active]), np.where(step < 0, right[active], step)
        fresh = active[good | (right[active] - left[active] < 1e-9)]
        remaining[fresh] -= 1
    return x, ln_prior, ln_like
