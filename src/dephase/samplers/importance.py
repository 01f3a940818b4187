"""Adaptive importance sampling of an unnormalised density, with a Gaussian mixture for each block of coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dephase.errors import ComputationError
from dephase.samplers.mixture import Mixture, fitted
from dephase.samplers.weights import effective_size, ln_mean, normalised, pooled, tempered

#: Points of shape (n, d) -> ln of the density, which may be -inf.
Target = Callable[[np.ndarray], np.ndarray]
#: A shape -> uniform numbers, such as a Generator's ``random``.
Uniforms = Callable[[tuple[int, int]], np.ndarray]
Progress = Callable[[str], None]

DEFENSIVE_SHARE = 0.04
MOST_DRAWS = 4_000_000
_LARGEST_ROUND = 2**17


@dataclass(frozen=True, eq=False)
class Integral:
    """Weighted points of a density, and the logarithm of its integral."""

    points: np.ndarray
    ln_weights: np.ndarray
    ln_value: float
    ln_error: float

    @classmethod
    def of(cls, points: np.ndarray, ln_weights: np.ndarray) -> "Integral":
        """The mean of independent importance weights, with its standard error."""
        variance = max(1 / effective_size(ln_weights) - 1 / len(ln_weights), 0)
        return cls(points, ln_weights, ln_mean(ln_weights), float(np.sqrt(variance)))

    @property
    def effective_samples(self) -> float:
        """Kish's effective size."""
        return effective_size(self.ln_weights)


@dataclass(frozen=True, eq=False)
class Proposal:
    """Independent blocks. Each keeps a share of a broad mixture, so that what a fit has missed is still drawn."""

    blocks: Sequence[Mixture]
    broad: Sequence[Mixture]

    @classmethod
    def of(cls, *broad: Mixture) -> "Proposal":
        """The broad mixtures themselves, before anything has been learnt."""
        return cls(broad, broad)

    def points(self, uniforms: Uniforms, count: int) -> np.ndarray:
        """Shape (count, d)."""
        unit = uniforms((count, sum(block.dimension + 1 for block in self.blocks)))
        columns = np.split(unit, np.cumsum([block.dimension + 1 for block in self.blocks])[:-1], axis=1)
        return np.hstack([block.from_unit(part) for block, part in zip(self.blocks, columns, strict=True)])

    def draw(self, target: Target, uniforms: Uniforms, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points, the target's ln density there, and ln weights."""
        points = self.points(uniforms, count)
        ln_target = target(points)
        if not np.isfinite(ln_target).any():
            raise ComputationError(f"none of {count} trial points has any posterior density")
        return points, ln_target, ln_target - self.ln_density(points)

    def trial(self, target: Target, uniforms: Uniforms, count: int) -> Integral:
        """The estimate from one round of draws."""
        points, _, ln_weights = self.draw(target, uniforms, count)
        return Integral.of(points, ln_weights)

    def ln_density(self, points: np.ndarray) -> np.ndarray:
        """At points of shape (n, d)."""
        return np.sum([b.ln_density(part) for b, part in zip(self.blocks, self._split(points), strict=True)], axis=0)

    def refitted(self, points: np.ndarray, ln_weights: np.ndarray, iterations: int = 10) -> "Proposal":
        """The proposal that matches each block's marginal in these weighted points."""
        shares = (1 - DEFENSIVE_SHARE, DEFENSIVE_SHARE)
        blocks = [
            Mixture.blend(shares, (fitted(part, ln_weights, iterations).with_tails(), broad)) if part.size else broad
            for part, broad in zip(self._split(points), self.broad, strict=True)
        ]
        return Proposal(blocks, self.broad)

    def reaching(self, points: np.ndarray, share: float) -> "Proposal":
        """With this share of each block's draws about these points."""
        blocks = [block.reaching(part, share) for block, part in zip(self.blocks, self._split(points), strict=True)]
        return Proposal(blocks, self.broad)

    def _split(self, points: np.ndarray) -> list[np.ndarray]:
        return np.split(points, np.cumsum([block.dimension for block in self.blocks])[:-1], axis=1)


def integrate(
    target: Target,
    proposal: Proposal,
    rng: np.random.Generator,
    effective_samples: float,
    progress: Progress = lambda _: None,
    trial: Integral | None = None,
) -> tuple[Integral, Proposal]:
    """Improve the proposal while that pays, then freeze it and draw until there are enough effective samples.

    The estimate uses fresh draws of the frozen proposal alone, so adapting does not bias it. If they reveal weights
    far above those expected, the proposal is fitted to them and the estimate starts again. A ``trial`` of the
    proposal, if one is at hand, serves as the first round.
    """
    count, spent, efficiency = 4096, 0, 0.0
    rounds: list[tuple[np.ndarray, np.ndarray]] = []
    while spent < MOST_DRAWS:
        if trial is None or rounds:
            trial = proposal.trial(target, rng.random, count)
        points, ln_weights = trial.points, trial.ln_weights
        spent += len(points)
        previous, efficiency = efficiency, trial.effective_samples / len(points)
        progress(f"adapting, {efficiency:.1%} efficient after {spent:,} draws")
        needed = effective_samples / efficiency
        rounds = [*rounds[-2:], (points, ln_weights)]
        proposal = _improved(proposal, rounds)
        if needed < 4 * count or (count == _LARGEST_ROUND and needed < MOST_DRAWS / 4 and efficiency < 1.3 * previous):
            found = draw_until(target, proposal, rng, effective_samples, needed, progress)
            if found.effective_samples >= effective_samples:
                return found, proposal
            spent += len(found.points)
            rounds.append((found.points, found.ln_weights))
            proposal = _improved(proposal, rounds)
        if efficiency < 2 * previous:
            count = min(2 * count, _LARGEST_ROUND)
    raise ComputationError(
        f"the sampler reached an efficiency of only {efficiency:.2%} in {spent:,} draws, too little to trust; "
        "narrow the prior, or try --sampler nested"
    )


def best_effort(
    target: Target, start: Proposal, rng: np.random.Generator, effective_samples: float, draws: int, progress: Progress
) -> Integral:
    """As ``integrate``, for a target strewn with slight peaks that no proposal can follow.

    An estimate takes up to ``draws``, and is tried again if it has under a hundred effective samples. Unseen peaks do
    not show in its own scatter, so its error includes its distance from the mean of every draw made.
    """
    proposal, rounds, count = start, [], 4096
    while 8 * count < draws:
        rounds.append(proposal.draw(target, rng.random, count)[::2])
        proposal, count = _improved(proposal, rounds[-4:]), 2 * count if len(rounds) % 2 else count
        if effective_size(rounds[-1][1]) > effective_samples / 4:
            break
    for _ in range(5):
        found = draw_until(target, proposal, rng, effective_samples, draws / 3, progress)
        rounds.append((found.points, found.ln_weights))
        if found.effective_samples >= min(100, effective_samples):
            break
        proposal = _improved(proposal, rounds[-3:])
    overall = ln_mean(np.concatenate([ln_weights for _, ln_weights in rounds]))
    return replace(found, ln_error=float(np.hypot(found.ln_error, overall - found.ln_value)))


def _improved(proposal: Proposal, rounds: Sequence[tuple[np.ndarray, np.ndarray]]) -> Proposal:
    """A fit to the latest rounds, each tempered so that no few points decide it.

    A point of outstanding weight is often the only sign of a minor mode, so it gets a component of its own.
    """
    points, ln_weights = np.vstack([x for x, _ in rounds]), [w for _, w in rounds]
    proposal = proposal.refitted(points, pooled([tempered(w, max(600, 0.05 * len(w))) for w in ln_weights]))
    excess = np.concatenate([normalised(w) * np.sqrt(len(w)) for w in ln_weights])
    heaviest = np.argsort(-excess)[: min(np.sum(excess > 0.5), 24)]
    return proposal.reaching(points[heaviest], 0.03 + 0.004 * len(heaviest)) if len(heaviest) else proposal


def draw_until(
    target: Target,
    proposal: Proposal,
    rng: np.random.Generator,
    effective_samples: float,
    expected: float,
    progress: Progress,
) -> Integral:
    """Draws until there are enough effective samples, or three times as many as should have been needed."""
    points, ln_weights, size = [], np.empty(0), 0.0
    while size < effective_samples and len(ln_weights) < 3 * expected + 4096:
        missing = (effective_samples / size - 1) * len(ln_weights) if size else min(0.8 * expected, 4096)
        count = 2048 * int(min(missing, expected, _LARGEST_ROUND) / 2048 + 1)
        drawn, _, weights = proposal.draw(target, rng.random, count)
        points.append(drawn)
        ln_weights = np.concatenate([ln_weights, weights])
        size = effective_size(ln_weights)
        progress(f"{size:,.0f} of {effective_samples:,.0f} effective samples")
    return Integral.of(np.vstack(points), ln_weights)
