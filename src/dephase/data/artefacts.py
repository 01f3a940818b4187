"""What a detector can add to its data besides Gaussian noise: glitches, and an error of calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dephase.data.observation import Data, Observation
from dephase.data.signal import as_source, signal
from dephase.errors import InputError


@dataclass(frozen=True)
class Wavelet:
    """A sine-Gaussian in whitened strain: ρ N exp(-Q² (f - f₀)²/2f₀²) exp(iφ - 2πif t₀), where N gives it unit SNR.

    A blip is one with Q near 3, and an arch of scattered light a few with f₀ near 30 Hz and Q above 20.
    """

    time: float  # t₀, in seconds after the trigger
    frequency: float  # f₀, Hz
    quality: float  # Q
    snr: float = 1.0  # ρ
    phase: float = 0.0  # φ, radians

    def whitened(self, observation: Observation) -> np.ndarray:
        """In each bin of a single interferometer, with a squared norm of ρ²; shape (n,)."""
        f = observation.frequencies
        size = np.exp(-((self.quality * (f / self.frequency - 1)) ** 2) / 2) * whitened_measure(observation)
        return self.snr * size / (np.linalg.norm(size) + 1e-300) * np.exp(1j * (self.phase - 2 * np.pi * f * self.time))


def whitened_measure(observation: Observation) -> np.ndarray:
    """√Δf of each bin that holds information, which turns a whitened spectrum into values of unit variance."""
    return np.sqrt(observation.bandwidths) * (observation.weights[0] > 0)


def coloured(observation: Observation, whitened: np.ndarray) -> np.ndarray:
    """The strain in 1/Hz that has these whitened values, with shape (channels, n)."""
    root = np.sqrt(observation.weights)
    return np.asarray(whitened / np.where(root > 0, root, np.inf), complex)


def with_glitches(data: Data, glitches: Mapping[str, Sequence[Wavelet]], sign: float = 1.0) -> Data:
    """The data with wavelets added to the named detectors, or taken from them if the ``sign`` is -1."""
    strains = []
    for each in data.observations:
        wavelets = glitches.get(each.detector.name, ())
        if wavelets and len(each.strain) > 1:
            raise InputError(f"a glitch needs a single interferometer, not {each.detector.name}")
        for wavelet in wavelets:
            low, high = each.frequencies[[0, -1]]
            if not low <= wavelet.frequency <= high:
                raise InputError(f"a glitch at {wavelet.frequency:g} Hz is outside the band, {low:g} to {high:g} Hz")
            if each.segment and not each.segment[0] < wavelet.time < each.segment[1]:
                raise InputError(
                    f"a glitch's time counts from the trigger, and {wavelet.time:g} s is outside the segment"
                )
        strains.append(
            each.strain + sign * coloured(each, np.sum([wavelet.whitened(each) for wavelet in wavelets], axis=0))
        )
    return data.with_strain(strains, noise_free=data.noise_free and not any(glitches.values()))


def spline_basis(observation: Observation, nodes: int) -> np.ndarray:
    """Tents that peak at nodes spread evenly in ln f over the band, and add up to 1; shape (nodes, n)."""
    place = np.log(observation.frequencies)
    return np.array([np.interp(place, np.linspace(place[0], place[-1], nodes), row) for row in np.eye(nodes)])


def miscalibrated(data: Data, errors: Mapping[str, tuple[Sequence[float], Sequence[float]]]) -> Data:
    """The data with the injection in each named detector multiplied by (1 + δA) exp(i δφ).

    Each of ``errors`` holds δA and δφ in radians at the nodes of ``spline_basis``.
    """
    if not errors:
        return data
    if data.injection is None:
        raise InputError("calibration_error changes an injected signal, but there is none")
    model, strains = data.injected_model, []
    for each, strain in zip(
        data.observations, signal(model, data, as_source(model, data, data.injection)), strict=True
    ):
        amplitude, phase = (
            np.array(x) @ spline_basis(each, len(x)) for x in errors.get(each.detector.name, ([0], [0]))
        )
        strains.append(each.strain + strain * ((1 + amplitude) * np.exp(1j * phase) - 1))
    return data.with_strain(strains, noise_free=False)
