"""Coordinates for the sky position and orientation, in which a unit normal covers their prior."""

from math import pi

import numpy as np
from scipy.special import ndtr

from dephase.arrays import Array
from dephase.coordinates.dephasing import Dephasing
from dephase.coordinates.orientation import Orientation
from dephase.coordinates.space import normal_quantile
from dephase.data.signal import ANGLES
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.likelihood.reference import Reference
from dephase.likelihood.series import channel_positions
from dephase.samplers.mixture import Mixture
from dephase.waveforms.harmonics import Source

#: A periodic angle is cut this far round from the reference, clear of the modes at whole quarter turns from it.
_CUT = 0.375
_PERIODS = {"longitude": 2 * pi, "psi": pi / 2}
#: Light-seconds between two sites, below which their baseline says nothing of the sky.
_SHORTEST_BASELINE = 1e-3
_NESTED = 4.0 ** -np.arange(6)


class Angles:
    """Normal coordinates -> longitude, latitude, theta_jn and psi, for a likelihood that samples them.

    With two sites the pole of the sky is their baseline, which makes the ring of equal delay a straight line.
    """

    def __init__(self, prior: ExtrinsicPrior, reference: Reference, dephasing: Dephasing) -> None:
        self._prior, self._centre = prior, reference.source
        self.names = [name for name in ANGLES if name in prior.free]
        self._fixed = {name: prior.fixed[name] for name in ANGLES if name in prior.fixed}
        self._axes = _baseline_axes(reference) if prior.whole_sky else None
        self._orientation = None
        if len(reference.data.instrument.channels) > 1 and prior.folds_psi and "theta_jn" in prior.free:
            self._orientation = Orientation(prior, reference, dephasing)

    @property
    def near_reference(self) -> Mixture:
        """Nested Gaussians from the reference's own sky position out to the whole sky."""
        centre, unit = self._centre, {"longitude": _CUT if self._axes is None else 0.5}
        for name in {"longitude", "latitude"} & self._prior.free.keys() - self._prior.whole:
            unit[name] = self._prior.free[name].cdf(centre[name])
        if self._axes is not None:
            unit["latitude"] = (1 + self._axes[2] @ _towards(centre)) / 2
        means = normal_quantile(np.array([unit.get(name, 0.5) for name in self.names]))
        return Mixture.concentric(np.where([name in unit for name in self.names], _NESTED[:, None], 1.0), means)

    def at(self, z: np.ndarray) -> tuple[dict[str, Array], np.ndarray]:
        """The angles at coordinates of shape (n, len(names)), and ln of their prior's density in the coordinates."""
        unit, angles = dict(zip(self.names, ndtr(z.T), strict=True)), dict(self._fixed)
        if self._axes is not None:
            height, azimuth = 2 * unit.pop("latitude") - 1, 2 * pi * (unit.pop("longitude") - 0.5)
            radius = np.sqrt(1 - height * height)
            x, y, up = self._axes.T @ [radius * np.cos(azimuth), radius * np.sin(azimuth), height]
            angles |= {"longitude": np.arctan2(y, x), "latitude": np.arcsin(np.clip(up, -1, 1))}
        ln_density = -np.sum(z * z + np.log(2 * pi), axis=1) / 2
        following = [unit.pop("theta_jn"), unit.pop("psi")] if self._orientation else []
        for name, u in unit.items():
            whole = name in self._prior.whole
            angles[name] = self._centre[name] + (u - _CUT) * _PERIODS[name] if whole else self._prior.quantile(name, u)
        if self._orientation:
            orientation, ln_slope = self._orientation.at(following[0], following[1], angles)
            return angles | orientation, ln_density + ln_slope
        return angles, ln_density


def nearest_angles(prior: ExtrinsicPrior, source: Source) -> dict[str, Array]:
    """A source's angles, moved into the prior."""
    return {
        name: source[name] if name in prior.whole else np.clip(source[name], *prior.bounds(name)) for name in ANGLES
    }


def _towards(source: Source) -> list[Array]:
    longitude, latitude = source["longitude"], source["latitude"]
    return [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]


def _baseline_axes(reference: Reference) -> np.ndarray | None:
    """Celestial axes whose pole joins the two loudest sites and whose first axis leans towards the reference."""
    data = reference.data
    if any(each.detector.in_space for each in data.observations):
        return None
    sites = channel_positions(data)[np.argsort(-np.concatenate(reference.channel_power))]
    baselines = [site - sites[0] for site in sites if np.linalg.norm(site - sites[0]) > _SHORTEST_BASELINE]
    if not baselines:
        return None
    turned = complex(*baselines[0][:2]) * np.exp(1j * data.observations[0].orientation)
    towards = _towards(reference.source)
    axes, triangle = np.linalg.qr(np.array([[turned.real, turned.imag, baselines[0][2]], towards]).T, "complete")
    return np.array([axes[:, 1] * np.copysign(1, triangle[1, 1]), axes[:, 2], axes[:, 0]])
