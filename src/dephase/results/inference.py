"""What one hypothesis says about the data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

#: A hypothesis fits poorly if its best ln L is this many nats below another's. Strong precession may then imitate a
#: part of what it lacks, but a smaller gain would not make up for the small share of the prior that precesses so.
POOR_FIT = 10.0


@dataclass(frozen=True, eq=False)
class Inference:
    """Evidence, relative to noise, and equal-weight posterior samples of one hypothesis."""

    deviations: tuple[str, ...]  # the free ones; empty for GR
    ln_evidence: float
    ln_evidence_error: float
    effective_samples: float
    #: Every source parameter, the free deviations and log_likelihood; and what follows from them: every mass parameter
    #: in both frames, redshift, chi_eff, chi_p, the remnant's mass and spin, snr, and each detector's optimal SNR.
    samples: Mapping[str, np.ndarray]
    sampler: str  # "importance" or "nested"
    information: float  # H = E[ln L] - ln Z, nats
    max_ln_likelihood: float
    likelihood_calls: int
    nodes: int  # frequencies of the compressed likelihood
    compression_error: float  # largest |compressed - full-grid| ln L over the checked posterior samples
    #: How the prior was looked through again, after the integral, for anything missed: "search" for a fresh bank of
    #: templates, "annealing" for a fresh descent from the whole prior, or None if it was not.
    completeness: str | None = None
    templates: int = 0  # of all banks
    regions: int = 1  # peaks that were integrated, and the bulk of the prior if that mattered
    missed_share: float = 0.0  # of the evidence, in maxima that were found but not taken in
    #: The SNR up to which another signal could hide in a prior too large to search; None if none could matter.
    blind_snr: float | None = None
