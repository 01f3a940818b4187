"""Checks a compressed likelihood against the full grid, and moves and adds nodes until the two agree."""

from dataclasses import dataclass

import numpy as np

from dephase.data.signal import Source
from dephase.errors import ComputationError
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.full import FullLikelihood


@dataclass(frozen=True, eq=False)
class Comparison:
    """Full-grid less compressed ln L over some sources."""

    offset: float  # the mean, which is a known correction
    offset_error: float
    error: float  # the largest that remains


def refined(
    likelihood: CompressedLikelihood, sources: Source, tolerance: float
) -> tuple[CompressedLikelihood, Comparison]:
    """A likelihood that is within the tolerance at these sources, and how the given one compared.

    The given one itself returns if it passes.
    """
    model, data, reference = likelihood.model, likelihood.data, likelihood.reference
    overlap, norm = FullLikelihood(model, data).overlaps(sources)
    full = overlap.real - norm / 2
    first = latest = _compared(likelihood, sources, full)
    while latest.error > tolerance:
        if likelihood.rule.exact:
            raise ComputationError(f"ln L is not reproducible to {tolerance} nats even on the full grid")
        # Nodes move without growing in number only once, so that checks on other sources cannot go round in circles.
        nodes = 3 * likelihood.nodes // 2 if likelihood.placed else likelihood.nodes
        likelihood = CompressedLikelihood(model, data, reference, nodes, reference.straying(sources))
        latest = _compared(likelihood, sources, full)
    return likelihood, first


def _compared(likelihood: CompressedLikelihood, sources: Source, full: np.ndarray) -> Comparison:
    overlap, norm = likelihood.overlaps(sources)
    differences = full - (overlap.real - norm / 2)
    # The mean is forgiven only up to 1e-3 of the sources' distance in ln L from the reference: a rule that is further
    # off could have hidden another mode.
    offset, allowed = float(differences.mean()), 1e-3 * abs(likelihood.reference.ln_likelihood - full.mean())
    error = np.abs(differences - np.clip(offset, -allowed, allowed)).max()
    return Comparison(offset, float(differences.std() / np.sqrt(differences.size)), float(error))
