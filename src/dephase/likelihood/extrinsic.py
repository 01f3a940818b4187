"""The prior of the parameters that only place a source: sky position, orientation, phase, distance and time."""

from functools import cached_property
from math import log, pi

import numpy as np

from dephase.arrays import Array
from dephase.data.observation import Data
from dephase.data.signal import EXTRINSIC, public_name
from dephase.priors import Cosine, Distribution, Prior, Sine, Uniform
from dephase.waveforms.harmonics import Source

PERIODS = {"longitude": 2 * pi, "psi": pi, "phase": 2 * pi}
_DISTANCE_CELLS = 512


class ExtrinsicPrior:
    """The distributions of ``EXTRINSIC`` under the package's own names, with time counted from the epoch.

    An angle that is uniform over whole turns is treated on one period, wherever that starts. If psi is, then
    psi + π/2 only flips the signal's sign, so psi is folded onto a range of π/2 and the sign goes with the phase.
    ``orders`` are the waveform's harmonics, which set the period of the phase.
    """

    def __init__(self, prior: Prior, data: Data, orders: tuple[int, ...]) -> None:
        names, self._epoch = {name: public_name(name, data) for name in EXTRINSIC}, data.epoch
        self.free = {name: prior.distributions[own] for name, own in names.items() if own in prior.distributions}
        self.fixed = {name: np.asarray(prior.fixed[own]) for name, own in names.items() if own in prior.fixed}
        if "time" in self.fixed:
            self.fixed["time"] = np.asarray(self.fixed["time"] - data.epoch)
        self.periods = PERIODS | {"phase": 2 * pi / np.gcd.reduce(orders)}
        self.whole = {name for name, period in self.periods.items() if _is_whole_turns(self.free.get(name), period)}
        self.folds_psi = "psi" in self.whole
        latitude, inclination = self.free.get("latitude"), self.free.get("theta_jn")
        self.whole_sky = (
            "longitude" in self.whole and isinstance(latitude, Cosine) and np.ptp(self.bounds("latitude")) > 3.14
        )
        self.isotropic_inclination = type(inclination) is Sine
        #: Mpc. Templates are computed at this distance, and scaled to any other.
        self.distance = float(self.quantile("luminosity_distance", np.array(0.5)))

    def bounds(self, name: str) -> tuple[float, float]:
        """The lowest and highest value, which are equal if it is fixed."""
        if name in self.fixed:
            return float(self.fixed[name]), float(self.fixed[name])
        origin = self._epoch if name == "time" else 0.0
        return self.free[name].minimum - origin, self.free[name].maximum - origin

    def quantile(self, name: str, unit: np.ndarray) -> np.ndarray:
        """The value below which a share ``unit`` of the prior lies."""
        if name in self.fixed:
            return np.full(unit.shape, self.fixed[name])
        if name == "time" and isinstance(self.free[name], Uniform):
            # A GPS time has a precision of only 2e-7 s.
            return self.bounds(name)[0] + unit * np.ptp(self.bounds(name))
        return self.free[name].quantile(unit) - (self._epoch if name == "time" else 0.0)

    def ln_density(self, name: str, value: np.ndarray) -> Array:
        """ln of the density of a free parameter; on one period if it is uniform over whole turns."""
        if name in self.whole:
            return -log(self.periods[name])
        distribution = self.free[name]
        if name in PERIODS and distribution.maximum - distribution.minimum <= 2 * pi + 1e-6:
            value = distribution.minimum + (value - distribution.minimum) % (2 * pi)
        return distribution.ln_density(np.asarray(value, float) + (self._epoch if name == "time" else 0.0))

    def in_range(self, source: Source, rng: np.random.Generator) -> dict[str, Array]:
        """Sources with each periodic angle moved into its prior's range, to any of its copies there."""
        source = dict(source)
        for name in sorted(PERIODS.keys() & self.free.keys()):
            (low, high), period = self.bounds(name), self.periods[name] if name in self.whole else 2 * pi
            if name in self.whole or high - low <= 2 * pi + 1e-6:
                turn = rng.integers(max(round((high - low) / period), 1), size=np.shape(source[name]))
                source[name] = np.minimum(low + (source[name] - low) % period + turn * period, high)
        return source

    @cached_property
    def scales(self) -> tuple[float, float]:
        """The least and greatest s = d₀/d, by which a template at ``distance`` is multiplied."""
        near, far = self.bounds("luminosity_distance")
        return self.distance / far, self.distance / near

    def ln_scale_density(self, scale: np.ndarray) -> np.ndarray:
        """Roughly ln of the prior's density in ln s, in single precision, for s within ``scales``."""
        low, high = np.log(self.scales).tolist()
        cells = (np.log(scale) - low) * ((_DISTANCE_CELLS - 1e-3) / max(high - low, 1e-30))
        return self._scale_table.take(cells.astype(np.intp), mode="clip")

    @cached_property
    def _scale_table(self) -> np.ndarray:
        if "luminosity_distance" in self.fixed:
            return np.full(_DISTANCE_CELLS, 30, np.float32)
        distances = self.distance / np.geomspace(*self.scales, 2 * _DISTANCE_CELLS + 1)[1::2]
        return (self.ln_density("luminosity_distance", distances) + np.log(distances)).clip(-60).astype(np.float32)


def _is_whole_turns(distribution: Distribution | None, period: float) -> bool:
    """Whether it is uniform over a whole number of periods, to the digits that people type."""
    if not isinstance(distribution, Uniform):
        return False
    turns = (distribution.maximum - distribution.minimum) / period
    return turns > 0.5 and abs(turns - round(turns)) < 1e-3
