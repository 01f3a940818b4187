"""The uncertainty of a detector's calibration, as a spline in amplitude and phase (Farr et al., LIGO-T1400682)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from dephase.errors import InputError

NODES = 10


@dataclass(frozen=True, eq=False)
class Envelope:
    """A table of the error's median and 1σ range against frequency, as a correction of the template."""

    name: str
    frequencies: np.ndarray  # (n,) Hz
    medians: np.ndarray  # (2, n): δA, and δφ in radians
    sigmas: np.ndarray  # (2, n)

    @classmethod
    def from_table(cls, table: np.ndarray, corrects: str = "data", name: str = "envelope") -> Envelope:
        """From the LVK's seven columns: frequency, then magnitude and phase at the median, at -1σ and at +1σ.

        ``corrects`` says whether the table multiplies the "data" or the "template", as bilby's ``correction_type``.
        """
        if table.ndim != 2 or table.shape[1] != 7 or len(table) < 4 or not np.isfinite(table).all():
            raise InputError(
                f"{name} needs seven full columns: frequency, then magnitude and phase at median, -1σ, +1σ"
            )
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        frequencies, magnitudes, phases = table[:, 0], table[:, 1::2].T, table[:, 2::2].T
        if frequencies[0] <= 0 or not 0.5 < np.median(magnitudes) < 2 or magnitudes.min() <= 0:
            raise InputError(f"{name} is no calibration envelope: it needs frequencies above 0 and magnitudes near 1")
        if corrects == "data":
            magnitudes, phases = 1 / magnitudes, -phases
        median, low, high = np.stack([magnitudes - 1, phases], axis=1)
        return cls(name, frequencies, median, np.abs(high - low) / 2)

    @property
    def digest(self) -> str:
        """A checksum, by which two envelopes can be told apart."""
        return sha256(np.vstack([self.frequencies, self.medians, self.sigmas]).tobytes()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The template is multiplied by (1 + δA)(2 + iδφ)/(2 - iδφ), with independent Gaussian values at each node.

    The nodes are evenly spaced in ln f across the detector's band, and the parameters have bilby's names.
    """

    detector: str
    envelope: Envelope
    band: tuple[float, float]

    def __post_init__(self) -> None:
        first, last = self.envelope.frequencies[[0, -1]]
        if self.band[0] < 0.95 * first or self.band[1] > 1.05 * last:
            raise InputError(
                f"the calibration envelope of {self.detector} covers {first:g} to {last:g} Hz, "
                f"but the band runs from {self.band[0]:g} to {self.band[1]:g} Hz"
            )

    @cached_property
    def names(self) -> list[str]:
        """Those of the amplitudes, then those of the phases."""
        return [f"recalib_{self.detector}_{kind}_{node}" for kind in ("amplitude", "phase") for node in range(NODES)]

    @cached_property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of each parameter, in the order of ``names``."""
        envelope, nodes = self.envelope, np.log(np.geomspace(*self.band, NODES))
        mean, sigma = (
            _spline(np.log(envelope.frequencies), rows.T, nodes) for rows in (envelope.medians, envelope.sigmas)
        )
        return mean.T.ravel(), np.abs(sigma.T.ravel())

    def basis(self, f: np.ndarray) -> np.ndarray:
        """What each node contributes at frequencies f in Hz, with shape (n, NODES)."""
        return _spline(np.log(np.geomspace(*self.band, NODES)), np.eye(NODES), np.log(f))

    def factor(self, source: Mapping[str, Any], f: np.ndarray) -> np.ndarray:
        """The complex factor at frequencies f in Hz, with shape (..., n). A parameter left out is at its mean."""
        values = np.broadcast_arrays(
            *(source.get(name, mean) for name, mean in zip(self.names, self.prior[0], strict=True))
        )
        amplitude, phase = (np.stack(half, axis=-1) @ self.basis(f).T for half in (values[:NODES], values[NODES:]))
        return (1 + amplitude) * (2 + 1j * phase) / (2 - 1j * phase)

    def describe(self) -> dict[str, str]:
        """The envelope's name and checksum."""
        return {"name": self.envelope.name, "sha256": self.envelope.digest}


def _spline(knots: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, values)(x)
