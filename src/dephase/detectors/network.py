"""Detectors that see one source together, on the ground, in space or both."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from dephase.detectors.calibration import Calibration
from dephase.detectors.response import Response
from dephase.errors import InputError
from dephase.parameters import BARYCENTRE, GEOCENTRE, Frame


class Instrument:
    """One detector or several. Adding two gives the network of both: ``network("ET") + LISA()``."""

    @property
    def detectors(self) -> tuple[Detector, ...]:
        """Its members, each placed beside the others."""
        return (self,)  # type: ignore[return-value]

    @property
    def frame(self) -> Frame:
        """The names of the sky position and time: the geocentre's if any detector is on the ground."""
        return BARYCENTRE if all(detector.in_space for detector in _members(self)) else GEOCENTRE

    def __add__(self, other: Instrument) -> Network:
        return Network((*_members(self), *_members(other)))


class Detector(Protocol):
    """Channels with independent noise that share one response."""

    @property
    def name(self) -> str:
        """Its name in a study."""

    @property
    def in_space(self) -> bool:
        """Whether it orbits."""

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names."""

    @property
    def calibration(self) -> Calibration | None:
        """The uncertainty of its calibration, if that is to be marginalised."""

    def beside(self, frame: Frame) -> Detector:
        """This detector as it is placed among others, in a network that has this frame."""

    def response(self, frame: Frame) -> Response:
        """How a wave reaches the channels, for a source whose position and time are given in this frame."""

    def orientation(self, frame: Frame, epoch: float) -> np.ndarray:
        """How the detector stands at the epoch, in the form that its response takes."""

    def psd(self, f: np.ndarray) -> np.ndarray:
        """One-sided noise in 1/Hz, shape (channels, n)."""

    def band(self, low: float | None, high: float | None, last: float) -> tuple[float, float]:
        """The frequencies in Hz that it analyses: its own limits, or else ``low`` and ``high``, or else its defaults.

        By default it ends no later than ``last``, where the signal does.
        """

    def observed_band(self, chirp_mass: float, m: int) -> tuple[float, float]:
        """The frequencies that harmonic m sweeps through while it observes, for a chirp mass in seconds."""

    def describe(self) -> dict[str, Any]:
        """What a saved result records."""


@dataclass(frozen=True, eq=False)
class Network(Instrument):
    """Several detectors. Made by ``network``, or by adding instruments."""

    members: tuple[Detector, ...]
    _placed: tuple[Detector, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        names = [detector.name for detector in self.members]
        if not names or len(set(names)) < len(names):
            raise InputError(f"a network needs one or more detectors with different names, but has {names}")
        placed = tuple(each.beside(self.frame) for each in self.members) if len(names) > 1 else self.members
        object.__setattr__(self, "_placed", placed)

    @property
    def detectors(self) -> tuple[Detector, ...]:
        return self._placed

    @property
    def channels(self) -> tuple[str, ...]:
        """Those of every detector."""
        return tuple(channel for detector in self.members for channel in detector.channels)


def _members(instrument: Instrument) -> tuple[Detector, ...]:
    """Its detectors as they were given, before any was placed."""
    return instrument.members if isinstance(instrument, Network) else instrument.detectors
