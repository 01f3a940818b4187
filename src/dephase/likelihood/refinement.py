"""Checks a fast likelihood against the full grid, and adds nodes until the two agree."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from dephase.data.observation import Data
from dephase.errors import ComputationError
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.panels import Panels
from dephase.model import Model
from dephase.waveforms.harmonics import Source

#: The mean error is a known correction, but only up to this share of the sources' distance in ln L from the best
#: that the data allow: a rule that is further off could have hidden another mode.
_FORGIVEN = 1e-3
_MOST_REFINEMENTS = 40


class FastLikelihood(Protocol):
    """A likelihood by relative binning."""

    @property
    def model(self) -> Model:
        """The signals."""

    @property
    def data(self) -> Data:
        """What they are compared with."""

    @property
    def panels(self) -> Panels:
        """The bins."""

    def ln_likelihood(self, source: Source) -> Any:
        """ln L of a batch of sources."""

    def refined_for(self, sources: Source) -> Self:
        """A more accurate likelihood for these sources."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Full-grid less fast ln L over some sources."""

    offset: float  # the mean, which is a known correction
    offset_error: float
    error: float  # the largest that remains


def refined[Fast: FastLikelihood](
    likelihood: Fast, sources: Source, tolerance: float, ln_best: float = 0.0
) -> tuple[Fast, Comparison]:
    """A likelihood that is within the tolerance at these sources, and how the given one compared.

    The given one itself returns if it passes. A refined one must do twice as well, so that it passes on other sources
    too. ``ln_best`` is ln L of the signal, if a hypothesis is known to fit worse than that.
    """
    full = FullLikelihood(likelihood.model, likelihood.data).ln_likelihood(sources)
    allowed = _FORGIVEN * max(ln_best - full.mean(), 0)

    def compared(fast: Fast) -> Comparison:
        differences = full - fast.ln_likelihood(sources)
        offset = float(differences.mean())
        error = np.abs(differences - np.clip(offset, -allowed, allowed)).max()
        return Comparison(offset, float(differences.std() / np.sqrt(differences.size)), float(error))

    if (first := compared(likelihood)).error <= tolerance:
        return likelihood, first
    for _ in range(_MOST_REFINEMENTS):
        likelihood = likelihood.refined_for(sources)
        if compared(likelihood).error <= tolerance / 2:
            return likelihood, first
    nodes = len(likelihood.panels.frequencies)
    raise ComputationError(f"relative binning does not reproduce ln L to {tolerance:.2g} nats even on {nodes:,} nodes")
