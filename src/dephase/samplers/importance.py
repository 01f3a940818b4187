"""Proposals for adaptive importance sampling, with a Gaussian mixture for each block of coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dephase.errors import ComputationError
from dephase.samplers.mixture import Mixture, fitted
from dephase.samplers.weights import clipped, normalised, pooled, tempered

#: Points of shape (n, d) -> ln of the density, which may be -inf.
Target = Callable[[np.ndarray], np.ndarray]
#: A shape -> uniform numbers, such as a Generator's ``random``.
Uniforms = Callable[[tuple[int, int]], np.ndarray]
#: Points and their ln weights.
Weighted = tuple[np.ndarray, np.ndarray]
Progress = Callable[[str], None]

DEFENSIVE_SHARE = 0.04
#: A round is tempered until this share of its draws is effective, so that no few points decide a fit.
_TEMPERED_SHARE = 0.08
#: A point is outstanding if its share of a round's weight exceeds this over the root of the round's size.
_OUTSTANDING, _MOST_OUTSTANDING = 0.5, 24


class EmptyTarget(ComputationError):
    """A proposal has found no density anywhere."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """How many fits a proposal is the mean of, which pays when draws are costly and the target is intricate.

    Each fit leaves gaps between its components, where weights are heavy, and the others fill them. Every second fit is
    to its sample as ``enlarged`` returns it, with the further points that a near symmetry of the target suggests.
    """

    size: int = 1
    enlarged: Callable[[np.ndarray, np.ndarray], Weighted] | None = None


SINGLE_FIT = Ensemble()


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

    def refitted(
        self, points: np.ndarray, ln_weights: np.ndarray, iterations: int = 10, ensemble: Ensemble = SINGLE_FIT
    ) -> Proposal:
        """The proposal that matches each block's marginal in these weighted points."""
        return self._averaged([(points, ln_weights)] * ensemble.size, iterations, ensemble)

    def improved(self, rounds: Sequence[Weighted], ensemble: Ensemble = SINGLE_FIT) -> Proposal:
        """A fit to some rounds of points and their ln weights.

        A point of outstanding weight is often the only sign of a minor mode, so it gets a component of its own.
        """
        points, ln_weights = np.vstack([x for x, _ in rounds]), [w for _, w in rounds]
        least = 30 * points.shape[1]
        sizes = [max(min(least, len(w) / 4), _TEMPERED_SHARE * len(w)) for w in ln_weights]
        # Tempered weights keep a fit near the proposals that drew them. Clipped ones move it further in each round.
        samples: list[Weighted] = []
        for even, fits in ((tempered, 1), (clipped, ensemble.size - 1)):
            if fits:
                samples += [(points, pooled(list(map(even, ln_weights, sizes, strict=True))))] * fits
        proposal = self._averaged(samples, 10, ensemble)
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

    def _averaged(self, samples: Sequence[Weighted], iterations: int, ensemble: Ensemble) -> Proposal:
        """In each block, the mean of one fit to each sample, and a share of the broad mixture."""
        samples = [ensemble.enlarged(*each) if ensemble.enlarged and i % 2 else each for i, each in enumerate(samples)]
        shares = [*[(1 - DEFENSIVE_SHARE) / len(samples)] * len(samples), DEFENSIVE_SHARE]
        blocks = []
        for block, broad in enumerate(self.broad):
            fits = (fitted(self._split(x)[block], w, iterations, i).with_tails() for i, (x, w) in enumerate(samples))
            blocks.append(Mixture.blend(shares, [*fits, broad]) if broad.dimension else broad)
        return Proposal(blocks, self.broad)

    def _split(self, points: np.ndarray) -> list[np.ndarray]:
        return np.split(points, np.cumsum([block.dimension for block in self.blocks])[:-1], axis=1)
