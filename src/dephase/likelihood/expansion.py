"""A polynomial stand-in for the harmonics of a LAL model with aligned spins, across one narrow posterior.

A call of IMRPhenomXHM costs as much as twenty likelihoods of IMRPhenomD. A loud signal fixes the masses and spins to a
fraction of a per cent, and there each mode's envelope, phase and t_f at a node are polynomials in them. The phase and
t_f are also linear in the time and the deviations, and the inclination enters in closed form.
"""

from typing import NamedTuple

import numpy as np

from dephase.arrays import phasor
from dephase.likelihood.kernel import Fill
from dephase.likelihood.modes import angular_factors, modes_on
from dephase.likelihood.polynomials import Basis
from dephase.model import INTRINSIC, Model
from dephase.parameters import TIDES
from dephase.waveforms.harmonics import Source

#: The fit covers this many times the largest offset of the sources that it is made for.
_FITTED = 2.0
#: It is used this many times further out still, where ln L need only be known to be low.
_EXTRAPOLATED = 16.0
#: A mode whose amplitude is below this share of its harmonic's first is rounding error.
_ABSENT = 1e-9


class _Harmonic(NamedTuple):
    """Coefficients, each with shape (terms, nodes) after any leading axis."""

    envelopes: np.ndarray  # the real and imaginary parts of the first mode, and of any second one
    phase: np.ndarray  # of the first mode
    lag: np.ndarray  # of the second mode behind the first
    time: np.ndarray


class Expansion:
    """The harmonics of a ``model`` at frequencies f in Hz, fitted to a ``degree`` around a flat batch of sources."""

    def __init__(self, model: Model, sources: Source, f: np.ndarray, degree: int) -> None:
        self._model, self._distance = model, np.asarray(np.median(sources["luminosity_distance"]))
        values = model.at_distance(sources, self._distance)
        names = [n for n in (*INTRINSIC, *TIDES, *model.deviations, *model.shape_names, "time") if n in values]
        self._held = {name: np.ravel(values[name])[0] for name in names if not np.ptp(values[name])}
        centre = {name: np.asarray(self._held.get(name, np.mean(values[name]))) for name in names}
        free = [name for name in names if name not in self._held]
        curved = tuple(name for name in free if name not in (*model.deviations, "time"))
        # With offsets = Q R, the rows of Q are the sources' places in units of R.
        places, axes = np.linalg.qr(np.array([values[name] - centre[name] for name in curved]).T)
        axes *= _FITTED * np.linalg.norm(places, axis=1).max()
        # LAL's (3, 2) mode has 2e-4 radians or more of rounding error, which a small step would magnify.
        steps = {name: float(np.ptp(values[name])) for name in free if name not in curved}
        self._basis = basis = Basis(centre | {"luminosity_distance": self._distance}, curved, axes, steps, degree)
        self._harmonics = []
        for envelopes, lags, phase, time in modes_on(model, basis, f):
            count = 1 + (np.abs(envelopes[1]).max() > _ABSENT * np.abs(envelopes[0]).max())
            parts = np.array([part for each in map(basis.fitted, envelopes[:count]) for part in (each.real, each.imag)])
            series = (phase + lags[0], lags[1] - lags[0], time)
            self._harmonics.append(_Harmonic(parts, *(basis.fitted(each[0], each[1:] - each[0]) for each in series)))

    def covers(self, source: Source) -> np.ndarray:
        """Whether each source is near enough to those of the fit."""
        values = self._model.at_distance(source, self._distance)
        inside = np.sum(self._basis.offsets(values) ** 2, axis=-1) <= _EXTRAPOLATED**2
        for name, value in self._held.items():
            inside = inside & (values[name] == value)
        return inside

    def filler(self, source: Source, count: int) -> Fill:
        """What fills the kernel's tiles with the harmonics of a flat batch of sources."""
        features = self._basis.features(self._model.at_distance(source, self._distance))
        features = np.broadcast_to(features, (count, features.shape[-1]))
        theta, scale = np.broadcast_to(source["theta_jn"], count), self._distance / source["luminosity_distance"] / 2
        right, left = np.stack([angular_factors(m, theta) for m in self._model.waveform.orders], 1).swapaxes(0, 2)
        # Each mode's factors on the four parts of plus and cross, with shape (harmonics, modes, 4, count, 1).
        factors = (np.stack([right + left, right + left, right - left, left - right], axis=2) * scale)[..., None]

        def fill(tile: np.ndarray, sources: slice, nodes: slice) -> None:
            terms = features[sources]
            for rows, harmonic, own in zip(tile.swapaxes(0, 1), self._harmonics, factors[..., sources, :], strict=True):
                np.matmul(terms, harmonic.phase[:, nodes], out=rows[4])
                np.matmul(terms, harmonic.time[:, nodes], out=rows[5])
                parts = terms[:, : harmonic.envelopes.shape[1]] @ harmonic.envelopes[..., nodes]
                np.multiply(parts[:2], own[0, :2], out=rows[:2])
                np.multiply(parts[1::-1], own[0, 2:], out=rows[2:4])
                if len(parts) > 2:
                    # The second mode is weak, so single precision is enough for its turn.
                    second = (parts[2] + 1j * parts[3]) * phasor(terms @ harmonic.lag[:, nodes])
                    rows[:4] += np.array([second.real, second.imag, second.imag, second.real]) * own[1]

        return fill
