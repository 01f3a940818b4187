"""Frequency-domain data, real or simulated: one Observation for each detector, on the ground or in space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dephase.detectors.calibration import Calibration, Envelope
from dephase.detectors.network import Detector, Network
from dephase.detectors.response import Response
from dephase.errors import InputError
from dephase.parameters import Frame


@dataclass(frozen=True, eq=False)
class Observation:
    """One detector's strain and noise on its own grid, with the inner product (a|b) = 4 Re Σ a b* Δf / S.

    The Fourier sign is NumPy's, and t = 0 is the data's epoch: a merger at the epoch has no linear phase.
    """

    detector: Detector
    response: Response
    orientation: np.ndarray  # radians: how far the detector has turned at the epoch
    frequencies: np.ndarray  # (n,) Hz, increasing, inside the analysed band
    bandwidths: np.ndarray  # (n,) Hz: Δf of each bin, 1/duration on a uniform grid
    strain: np.ndarray  # (channels, n) complex, 1/Hz
    psd: np.ndarray  # (channels, n) one-sided, 1/Hz; inf where a channel has no information
    segment: tuple[float, float] | None = None  # start and end relative to the epoch, s; None if unbounded
    #: The m of the one harmonic that these bins hold, or None for all. Harmonics that pass through a frequency long
    #: apart meet independent noise, so a coarse grid of simulated data gives each its own bins there.
    harmonic: int | None = None
    #: The ``Recording`` that recorded strain was cut from, which also has the noise around it.
    recording: Any = None

    @cached_property
    def weights(self) -> np.ndarray:
        """4 Δf / S, shape (channels, n)."""
        return 4 * self.bandwidths / self.psd

    def sees(self, m: int) -> bool:
        """Whether these bins hold harmonic m."""
        return self.harmonic in (None, m)

    def restricted(self, bins: Any) -> Observation:
        """Some of the bins, picked by a slice or a mask."""
        grid = {"frequencies": self.frequencies[bins], "bandwidths": self.bandwidths[bins]}
        return replace(self, **grid, strain=self.strain[:, bins], psd=self.psd[:, bins])


@dataclass(frozen=True, eq=False)
class Data:
    """Everything that was observed of one source."""

    observations: tuple[Observation, ...]
    epoch: float  # s: the trigger's GPS time, or its barycentre time if every detector is in space
    injection: Mapping[str, float] | None = None  # every parameter of the simulated source, with its snr
    noise_free: bool = False
    injected_model: Any = None  # the Model that made the injection

    @cached_property
    def instrument(self) -> Network:
        """The detectors."""
        return Network(tuple({each.detector.name: each.detector for each in self.observations}.values()))

    @property
    def frame(self) -> Frame:
        """The names of the sky position and time."""
        return self.instrument.frame

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Every frequency of any observation in Hz, increasing."""
        return np.unique(np.concatenate([each.frequencies for each in self.observations]))

    def on_common_grid(self, observation: Observation, values: np.ndarray) -> np.ndarray:
        """Values over an observation's bins, with zeros added for the rest of ``frequencies``."""
        if len(observation.frequencies) == len(self.frequencies):
            return values
        spread = np.zeros((*values.shape[:-1], len(self.frequencies)), values.dtype)
        spread[..., np.searchsorted(self.frequencies, observation.frequencies)] = values
        return spread

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and highest frequency of any detector, in Hz."""
        return float(self.frequencies[0]), float(self.frequencies[-1])

    @property
    def is_recorded(self) -> bool:
        """Whether the noise is a real detector's."""
        return any(each.recording is not None for each in self.observations)

    @property
    def has_constant_response(self) -> bool:
        """Whether each channel sees the wave through one pair of antenna patterns and one delay."""
        return all(each.response.is_constant for each in self.observations)

    @property
    def ln_noise_evidence(self) -> float:
        """-(d|d)/2, to which every likelihood and evidence is relative."""
        return -self.power([each.strain for each in self.observations]) / 2

    def power(self, strains: Sequence[np.ndarray]) -> float:
        """(h|h), for one array of shape (channels, n) for each observation."""
        return float(sum(np.sum(o.weights * np.abs(h) ** 2) for o, h in zip(self.observations, strains, strict=True)))

    def with_strain(self, strains: Sequence[np.ndarray], **fields: Any) -> Data:
        """The same detectors with another strain for each observation, and perhaps other fields."""
        observations = tuple(replace(o, strain=strain) for o, strain in zip(self.observations, strains, strict=True))
        return replace(self, observations=observations, **fields)

    def within(self, minimum_frequency: float, maximum_frequency: float) -> Data:
        """The bins from ``minimum_frequency`` up to, but without, ``maximum_frequency``, in Hz.

        So two bands that meet share no bin, and have independent noise. A detector with no bin left is dropped.
        """
        masks = (
            (o, (o.frequencies >= minimum_frequency) & (o.frequencies < maximum_frequency)) for o in self.observations
        )
        if not (kept := tuple(each.restricted(mask) for each, mask in masks if mask.any())):
            raise InputError(
                f"the data, from {self.band[0]:.4g} to {self.band[1]:.4g} Hz, have no frequency from "
                f"{minimum_frequency:.4g} to {maximum_frequency:.4g} Hz"
            )
        return replace(self, observations=kept)

    def with_calibration(self, envelopes: Mapping[str, Envelope]) -> Data:
        """The same data, with the calibration of each named detector uncertain within its envelope."""
        detectors = {}
        for name, envelope in envelopes.items():
            own = [each for each in self.observations if each.detector.name == name]
            if not own or len(own[0].strain) > 1:
                raise InputError(f"a calibration envelope needs a single interferometer of these data, not {name}")
            band = replace(self, observations=tuple(own)).band
            detectors[name] = replace(own[0].detector, calibration=Calibration(name, envelope, band))  # type: ignore[type-var]
        changed = (
            replace(each, detector=detectors.get(each.detector.name, each.detector)) for each in self.observations
        )
        return replace(self, observations=tuple(changed))

    def with_noise_scaled(self, factor: float) -> Data:
        """The same strain with every PSD multiplied by a factor, which divides ln L by it."""
        return replace(self, observations=tuple(replace(each, psd=each.psd * factor) for each in self.observations))
