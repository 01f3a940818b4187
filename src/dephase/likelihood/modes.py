"""The (l, m) modes of a model with aligned spins, on the sources to which polynomials are fitted.

The right-handed part h₊ + i h× of a harmonic is Σ hₗₘ dˡₘ₂(θ) over its modes, and the left-handed part is the same at
π - θ. No model has more than two l for one m, so one inclination is enough to solve for them.
"""

from math import pi
from typing import NamedTuple

import numpy as np

from dephase.likelihood.polynomials import Basis
from dephase.likelihood.reference import slow_harmonics
from dephase.model import Model
from dephase.waveforms.harmonics import Source

_INCLINATION = np.asarray(1.0)  # radians, at which the modes are computed
#: A whole step of a deviation may turn a mode by many radians. This share of it tells by how many.
_TRIAL_STEP = 0.01


class Modes(NamedTuple):
    """One harmonic on the ``design`` of a Basis: its two lowest l are envelopes times exp(-i(phase + lags))."""

    envelopes: np.ndarray  # (2, points, n) in 1/Hz, at the design's first row
    lags: np.ndarray  # (2, rows, points, n) radians; zero at the first row
    phase: np.ndarray  # (rows, points, n) radians
    time: np.ndarray  # t_f, (rows, points, n) s


def has_aligned_modes(model: Model) -> bool:
    """Whether a model has several harmonics, no precession, and no deviation that tells the handednesses apart."""
    waveform, acts_on_grid = model.waveform, any(family.acts_on_grid for family in model.families)
    return len(waveform.orders) > 1 and "a_1" not in waveform.parameters and not acts_on_grid


def modes_on(model: Model, basis: Basis, f: np.ndarray) -> list[Modes]:
    """The modes of each harmonic at increasing frequencies f in Hz."""
    trials = {name: values[:, :1] if np.ndim(values) else values for name, values in basis.design.items()}
    trials |= {name: basis.centre[name] + (trials[name] - basis.centre[name]) * _TRIAL_STEP for name in basis.steps}
    found = []
    for (modes, phase, time), (tried, _, _) in zip(
        _solved(model, basis.design, f), _solved(model, trials, f), strict=True
    ):
        expected = turned(tried, tried[:, :1]) / _TRIAL_STEP
        found.append(Modes(modes[:, 0], expected + turned(modes * np.exp(1j * expected), modes[:, :1]), phase, time))
    return found


def angular_factors(m: int, theta: np.ndarray) -> np.ndarray:
    """Up to a constant, dˡₘ₂ of the two lowest l, at θ and at π - θ; with shape (2, 2, ...)."""
    lowest, sides = max(m, 2), np.array([theta, pi - theta])
    first = np.cos(sides / 2) ** (m + 2) * np.sin(sides / 2) ** abs(m - 2)
    return np.array([first, first * (np.cos(sides) - 2 * m / (lowest * (lowest + 1)))])


def turned(moved: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The small phase lag in radians of some complex values behind others, whatever the sign of their amplitude."""
    return -np.angle((moved * own.conj() / (np.abs(own) ** 2 + 1e-300)) ** 2) / 2


def _solved(model: Model, sources: Source, f: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each harmonic, the envelopes of its two lowest l with shape (2, ..., n), then its Ψ and its t_f."""
    found = []
    for m, plus, cross, phase, time in slow_harmonics(model, {**sources, "theta_jn": _INCLINATION}, f, timed=True):
        sides = np.stack([plus.joined() + 1j * cross.joined(), plus.joined() - 1j * cross.joined()])
        found.append((np.tensordot(np.linalg.inv(angular_factors(m, _INCLINATION).T), sides, 1), phase, time))
    return found
