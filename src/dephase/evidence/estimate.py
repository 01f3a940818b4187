"""An evidence and a posterior, as the weighted draws of some rounds of importance sampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dephase.data.signal import joined
from dephase.evidence.draws import Draws, Part
from dephase.likelihood.refinement import Comparison
from dephase.samplers.weights import effective_size, normalised

_TRUNCATED = 0.02  # of a posterior's mass, at the most
_LARGEST_LN_RATIO = 500.0  # keeps a sum of exponentials finite


@dataclass(frozen=True, eq=False)
class Round:
    """Each part's draws, with ln weights whose exponentials add up to the evidence, and how many were made."""

    draws: Sequence[Draws]
    ln_weights: Sequence[np.ndarray]
    counts: np.ndarray

    @cached_property
    def tally(self) -> tuple[int, float]:
        """The number of its draws, and the ln Z that they give."""
        return int(self.counts.sum()), float(np.logaddexp.reduce(np.concatenate(self.ln_weights), initial=-np.inf))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Some rounds of the same parts, in which each draw counts equally."""

    parts: Sequence[Part]
    rounds: Sequence[Round]
    comparisons: Sequence[Comparison] = ()  # of each part with the full grid, once they have been made
    #: The tally of each earlier round, which the estimate leaves out. The oldest is first.
    dropped: Sequence[tuple[int, float]] = ()

    @cached_property
    def counts(self) -> np.ndarray:
        """Of each part's draws, in all rounds."""
        return np.sum([each.counts for each in self.rounds], axis=0)

    @cached_property
    def count(self) -> int:
        """Of all draws."""
        return int(self.counts.sum())

    @cached_property
    def ln_weights(self) -> list[np.ndarray]:
        """For each part, those of its draws from all rounds. Their exponentials add up to the evidence."""
        offsets = [each.offset for each in self.comparisons] or [0.0] * len(self.parts)
        return [
            np.concatenate([each.ln_weights[index] + np.log(each.counts.sum() / self.count) for each in self.rounds])
            + offset
            for index, offset in enumerate(offsets)
        ]

    @cached_property
    def ln_parts(self) -> np.ndarray:
        """ln of each part's evidence."""
        return np.array([np.logaddexp.reduce(weights, initial=-np.inf) for weights in self.ln_weights])

    @cached_property
    def ln_value(self) -> float:
        """ln Z."""
        return float(np.logaddexp.reduce(self.ln_parts))

    @cached_property
    def ln_best(self) -> float:
        """The highest ln L among the draws, or that of noise."""
        return float(max(draws.ln_likelihood.max(initial=0) for each in self.rounds for draws in each.draws))

    @cached_property
    def effective_samples(self) -> float:
        """Kish's effective size of the posterior's weights."""
        return effective_size(self.ln_posterior_weights) if np.isfinite(self.ln_value) else 0.0

    @cached_property
    def ln_posterior_weights(self) -> np.ndarray:
        """Those of all parts, with the largest truncated (Ionides 2008) if that takes away next to nothing.

        The evidence and its error keep them whole.
        """
        ln_weights = np.concatenate(self.ln_weights)
        truncated = np.minimum(ln_weights, self.ln_value - np.log(self.count) / 2)
        return truncated if np.exp(truncated - self.ln_value).sum() > 1 - _TRUNCATED else ln_weights

    def since(self, first: int) -> Estimate:
        """The estimate with the rounds before this one dropped."""
        dropped = [*self.dropped, *(each.tally for each in self.rounds[:first])]
        return Estimate(self.parts, self.rounds[first:], dropped=dropped)

    def restarted(self, parts: Sequence[Part]) -> Estimate:
        """A start on other parts, with every round dropped."""
        return replace(self.since(len(self.rounds)), parts=parts)

    @cached_property
    def shortfall(self) -> float:
        """The nats by which ln Z would be higher had no round been dropped: ln[1 + Σ nᵣ (Zᵣ/Z - 1)/N].

        Round r has nᵣ of all N draws, and gives Zᵣ. Each is unbiased, but it is those with outlying weights that get
        dropped, so what remains is too low unless the proposals have learnt where those weights came from. The oldest
        rounds may have covered less of the prior, so the sum reaches only as far back as raises it.
        """
        if not self.dropped or not np.isfinite(self.ln_value):
            return 0.0
        counts, ln_values = np.transpose(self.dropped[::-1])
        # The tallies lack the comparisons' offsets, so they are compared with a ln Z that lacks them too.
        ln_ratios = np.minimum(ln_values - Estimate(self.parts, self.rounds).ln_value, _LARGEST_LN_RATIO)
        excess = np.cumsum(counts * np.expm1(ln_ratios)).max(initial=0)
        return float(np.log1p(excess / (counts.sum() + self.count)))

    @property
    def ln_error(self) -> float:
        """The error of ln Z, from the scatter of each part's weights, the correction of its ln L and the shortfall."""
        shares = normalised(self.ln_parts)
        variance = max(1 / effective_size(np.concatenate(self.ln_weights)) - np.sum(shares**2 / self.counts), 0)
        variance += sum((share * each.offset_error) ** 2 for share, each in zip(shares, self.comparisons, strict=False))
        return float(np.sqrt(variance + self.shortfall**2))

    def draws(self, index: int) -> Draws:
        """Those of one part, from all rounds."""
        return Draws.joined([each.draws[index] for each in self.rounds])

    def weighted(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Every source that was kept, with its log_likelihood and snr among its entries, and its ln weight."""
        batches = []
        for index, comparison in enumerate(self.comparisons):
            if len(draws := self.draws(index)):
                batches.append(
                    draws.source | {"log_likelihood": draws.ln_likelihood + comparison.offset, "snr": draws.snr}
                )
        return joined(batches), self.ln_posterior_weights
