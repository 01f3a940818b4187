"""Weighted sources, the regions of a prior that they come from, and the means to evaluate many at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from dephase.data.signal import count_of, joined, take
from dephase.likelihood.refinement import FastLikelihood
from dephase.samplers.importance import Ensemble, Progress, Proposal, Weighted
from dephase.samplers.lattice import shifted_lattice
from dephase.samplers.mixture import Mixture

#: Microseconds of work in one task. Far less would leave Python's overhead showing, and far more a thread idle.
_TASK = 40_000
_SMALLEST_TASK, _LARGEST_TASK = 16, 2048  # sources


@dataclass(frozen=True, eq=False)
class Draws:
    """Whole sources at some points of a region's coordinates. Every array has one row for each."""

    z: np.ndarray
    source: dict[str, np.ndarray]
    #: ln of the prior times the likelihood, as a density in z. Whatever z leaves open has been drawn, so its
    #: exponential is an unbiased estimate, not the exact value.
    ln_density: np.ndarray
    ln_likelihood: np.ndarray
    snr: np.ndarray  # optimal
    notes: dict[str, np.ndarray] = field(default_factory=dict)  # what the region needs in order to adapt

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: Any) -> Draws:
        arrays = (self.ln_density[rows], self.ln_likelihood[rows], self.snr[rows])
        return Draws(self.z[rows], take(self.source, rows), *arrays, take(self.notes, rows))

    @classmethod
    def joined(cls, parts: Sequence[Draws]) -> Draws:
        """Several batches from one region as one."""
        z, *arrays = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("z", "ln_density", "ln_likelihood", "snr")
        )
        return cls(z, joined([p.source for p in parts]), *arrays, joined([p.notes for p in parts]))  # type: ignore[call-arg]


Evaluate = Callable[[np.ndarray, np.random.Generator], Draws]


class Region(Protocol):
    """Coordinates for some of a prior, with a likelihood that is accurate there."""

    @property
    def likelihood(self) -> FastLikelihood:
        """That likelihood."""

    @property
    def broad(self) -> tuple[Mixture, ...]:
        """For each block of its coordinates, a mixture that covers all of them."""

    @property
    def is_bulk(self) -> bool:
        """Whether it covers the whole prior."""

    @property
    def cost(self) -> float:
        """Roughly the microseconds of one core that a draw takes."""

    @property
    def ensemble(self) -> Ensemble:
        """The fits that its proposals are worth."""

    def evaluate(self, z: np.ndarray, rng: np.random.Generator) -> Draws:
        """At coordinates of shape (n, d)."""

    def ln_claim(self, draws: Draws, proposal: Proposal, own: bool) -> np.ndarray:
        """ln of this region's claim to sources, which are its ``own`` draws or another region's.

        Each region counts the share of a source's weight that its claim has among all claims, so that together they
        count every source once.
        """

    def adapted(self, draws: Draws, ln_weights: np.ndarray, may_grow: bool) -> tuple[Self, bool]:
        """The region, improved by a round of its draws, and whether it now covers more of the prior."""

    def on(self, likelihood: Any) -> Self:
        """The same coordinates with another likelihood."""


@dataclass(frozen=True, eq=False)
class Part:
    """A region, the proposal for it, and the points and ln weights of its latest rounds."""

    region: Region
    proposal: Proposal
    history: tuple[Weighted, ...] = ()


@dataclass(eq=False)
class Workers:
    """One hypothesis's random numbers, threads and count of likelihood calls. No number depends on the threads."""

    rng: np.random.Generator
    threads: Executor
    tell: Progress
    calls: int = 0

    def uniforms(self, shape: tuple[int, int]) -> np.ndarray:
        """Evenly spread uniform numbers."""
        return shifted_lattice(self.rng, shape)

    def evaluated(self, evaluate: Evaluate, z: np.ndarray, cost: float) -> Draws:
        """``evaluate`` at many points, of which each takes ``cost`` microseconds."""
        self.calls += len(z)
        tasks = [z[rows] for rows in _tasks(len(z), cost)]
        if len(tasks) == 1:
            return evaluate(z, self.rng)
        return Draws.joined(list(self.threads.map(evaluate, tasks, self.rng.spawn(len(tasks)))))

    def ln_likelihoods(self, region: Region, sources: dict[str, np.ndarray]) -> np.ndarray:
        """A region's ln L at a batch of whole sources."""
        self.calls += (count := count_of(sources))
        tasks = [take(sources, rows) for rows in _tasks(count, region.cost)]
        return np.concatenate(list(self.threads.map(region.likelihood.ln_likelihood, tasks)))


def _tasks(count: int, cost: float) -> list[np.ndarray]:
    """The rows of each task."""
    return np.array_split(np.arange(count), -(-count // int(np.clip(_TASK / cost, _SMALLEST_TASK, _LARGEST_TASK))))
