"""What one hypothesis says about the data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Inference:
    """Evidence, relative to noise, and equal-weight posterior samples of one hypothesis."""

    deviations: tuple[str, ...]  # the free ones; empty for GR
    ln_evidence: float
    ln_evidence_error: float
    effective_samples: float
    #: Every source parameter, all mass parameters, chi_eff, the free deviations, snr and log_likelihood.
    samples: Mapping[str, np.ndarray]
    sampler: str  # "importance" or "nested"
    information: float  # H = E[ln L] - ln Z, nats
    max_ln_likelihood: float
    likelihood_calls: int
    nodes: int  # frequencies of the compressed likelihood
    compression_error: float  # largest |compressed - full-grid| ln L over the checked posterior samples
