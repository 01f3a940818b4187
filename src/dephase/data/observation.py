"""Frequency-domain data of a network, real or simulated."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dephase.detectors.response import Instrument


@dataclass(frozen=True, eq=False)
class Data:
    """Strain and noise of each channel, with the inner product (a|b) = 4 Re Σ a b* Δf / S.

    The Fourier sign is NumPy's, and t = 0 is ``epoch``: a merger at the epoch has no linear phase.
    """

    instrument: Instrument
    frequencies: np.ndarray  # (n,) Hz, increasing, inside the analysed band
    bandwidths: np.ndarray  # (n,) Hz: Δf of each bin, 1/duration on a uniform grid
    strain: np.ndarray  # (channels, n) complex, 1/Hz
    psd: np.ndarray  # (channels, n) one-sided, 1/Hz; inf where a channel has no information
    epoch: float  # s: the trigger's GPS time, or its barycentre time for a detector in space
    segment: tuple[float, float] | None = None  # start and end relative to the epoch, s; None if unbounded
    injection: Mapping[str, float] | None = None  # every parameter of the simulated source, with its snr
    noise_free: bool = False

    @property
    def orientation(self) -> np.ndarray:
        """How far the instrument has turned at the epoch, in radians."""
        return np.asarray(self.instrument.orientation(self.epoch))

    @property
    def weights(self) -> np.ndarray:
        """4 Δf / S, shape (channels, n)."""
        return 4 * self.bandwidths / self.psd
