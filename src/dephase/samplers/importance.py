"""Proposals for adaptive importance sampling, with a Gaussian mixture for each block of coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dephase.errors import ComputationError
from dephase.samplers.mixture import Mixture, fitted
from dephase.samplers.weights import normalised, pooled, tempered

#: Points of shape (n, d) -> ln of the density, which may be -inf.
Target = Callable[[np.ndarray], np.ndarray]
#: A shape -> uniform numbers, such as a Generator's ``random``.
Uniforms = Callable[[tuple[int, int]], np.ndarray]
Progress = Callable[[str], None]

DEFENSIVE_SHARE = 0.04
#: A round is tempered until this share of its draws is effective, so that no few points decide a fit.
_TEMPERED_SHARE = 0.08
#: A point is outstanding if its share of a round's weight exceeds this over the root of the round's size.
_OUTSTANDING, _MOST_OUTSTANDING = 0.5, 24


class EmptyTarget(ComputationError):
    """A proposal has found no density anywhere."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """Independent blocks. Each keeps a share of a broad mixture, so that what a fit has missed is still drawn."""

    blocks: Sequence[Mixture]
    broad: Sequence[Mixture]

    @classmethod
    def of(cls, *broad: Mixture) -> Proposal:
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
            raise EmptyTarget(f"none of {count} trial points has any posterior density")
        return points, ln_target, ln_target - self.ln_density(points)

    def ln_density(self, points: np.ndarray) -> np.ndarray:
        """At points of shape (n, d)."""
        return np.sum([b.ln_density(part) for b, part in zip(self.blocks, self._split(points), strict=True)], axis=0)

    def refitted(self, points: np.ndarray, ln_weights: np.ndarray, iterations: int = 10) -> Proposal:
        """The proposal that matches each block's marginal in these weighted points."""
        shares = (1 - DEFENSIVE_SHARE, DEFENSIVE_SHARE)
        blocks = [
            Mixture.blend(shares, (fitted(part, ln_weights, iterations).with_tails(), broad)) if part.size else broad
            for part, broad in zip(self._split(points), self.broad, strict=True)
        ]
        return Proposal(blocks, self.broad)

    def improved(self, rounds: Sequence[tuple[np.ndarray, np.ndarray]]) -> Proposal:
        """A fit to some rounds of points and their ln weights.

        A point of outstanding weight is often the only sign of a minor mode, so it gets a component of its own.
        """
        points, ln_weights = np.vstack([x for x, _ in rounds]), [w for _, w in rounds]
        least = 30 * points.shape[1]
        sizes = (max(min(least, len(w) / 4), _TEMPERED_SHARE * len(w)) for w in ln_weights)
        proposal = self.refitted(points, pooled([tempered(w, size) for w, size in zip(ln_weights, sizes, strict=True)]))
        excess = np.concatenate([normalised(w) * np.sqrt(len(w)) for w in ln_weights])
        heaviest = np.argsort(-excess)[: min(np.sum(excess > _OUTSTANDING), _MOST_OUTSTANDING)]
        if not len(heaviest):
            return proposal
        share, parts = 0.03 + 0.004 * len(heaviest), self._split(points[heaviest])
        return Proposal([b.reaching(part, share) for b, part in zip(proposal.blocks, parts, strict=True)], self.broad)

    def blended(self, other: Proposal) -> Proposal:
        """With half of each block's draws from another proposal."""
        return Proposal(
            [Mixture.blend((0.5, 0.5), pair) for pair in zip(self.blocks, other.blocks, strict=True)], self.broad
        )

    def _split(self, points: np.ndarray) -> list[np.ndarray]:
        return np.split(points, np.cumsum([block.dimension for block in self.blocks])[:-1], axis=1)
