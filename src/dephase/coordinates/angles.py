"""Coordinates for the sky position and orientation, in which a unit normal covers their prior."""

from math import pi

import numpy as np
from scipy.special import expit, ndtr

from dephase.arrays import Array
from dephase.coordinates.dephasing import Dephasing
from dephase.coordinates.polarisation import Polarisation
from dephase.data.signal import ANGLES, public_name
from dephase.detectors.ground import Network, layout
from dephase.likelihood.nodes import Reference
from dephase.priors import Cosine, Distribution, Prior, Uniform

_PERIODS = {"longitude": 2 * pi, "psi": pi, "phase": pi}
#: A periodic angle is cut this far round from the reference, clear of the modes at whole quarter turns from it.
_CUT = 0.375


def _is_whole_turns(distribution: Distribution | None, period: float) -> bool:
    """Whether it is uniform over a whole number of periods, to the digits that people type."""
    if not isinstance(distribution, Uniform):
        return False
    turns = (distribution.maximum - distribution.minimum) / period
    return turns > 0.5 and abs(turns - round(turns)) < 1e-3


class Angles:
    """Normal coordinates -> longitude, latitude, theta_jn, psi and, unless it is integrated out, phase.

    A uniform phase is integrated in closed form. psi + π/2 only flips the signal's sign, so only psi is sampled.
    With two sites the pole of the sky is their baseline, which makes the ring of equal delay a straight line.
    """

    def __init__(self, prior: Prior, reference: Reference, dephasing: Dephasing) -> None:
        self._centre = reference.source
        names = {name: public_name(name, reference.data) for name in (*ANGLES, "phase")}
        self._priors = {name: prior.distributions[own] for name, own in names.items() if own in prior.distributions}
        self.fixed = {name: np.asarray(prior.fixed[own]) for name, own in names.items() if own in prior.fixed}
        self._whole = {name for name, period in _PERIODS.items() if _is_whole_turns(self._priors.get(name), period)}
        self.integrates_phase = "phase" in self._whole
        self.names = [name for name in self._priors if not (name == "phase" and self.integrates_phase)]
        self.folds_psi = "psi" in self._whole
        self._periods = _PERIODS | {"psi": pi / 2}
        latitude = self._priors.get("latitude")
        whole_sky = (
            "longitude" in self._whole and isinstance(latitude, Cosine) and latitude.maximum - latitude.minimum > 3.14
        )
        self._axes = _baseline_axes(reference) if whole_sky else None
        self._polarisation = None
        if len(reference.data.instrument.channels) > 1 and self.folds_psi and "theta_jn" in self._priors:
            self._polarisation = Polarisation(self._priors["theta_jn"], reference, dephasing)

    def at(self, z: np.ndarray) -> tuple[dict[str, Array], np.ndarray]:
        """The angles at coordinates of shape (n, len(names)), and ln of their prior's density in the coordinates."""
        unit = dict(zip(self.names, ndtr(z.T), strict=True))
        angles = {"phase": np.zeros(()), **self.fixed}
        if self._axes is not None:
            height, azimuth = 2 * unit.pop("latitude") - 1, 2 * pi * (unit.pop("longitude") - 0.5)
            radius = np.sqrt(1 - height * height)
            x, y, up = self._axes.T @ [radius * np.cos(azimuth), radius * np.sin(azimuth), height]
            angles |= {"longitude": np.arctan2(y, x), "latitude": np.arcsin(np.clip(up, -1, 1))}
        ln_density = -np.sum(z * z + np.log(2 * pi), axis=1) / 2
        following = [unit.pop("theta_jn"), unit.pop("psi")] if self._polarisation else []
        for name, u in unit.items():
            whole = name in self._whole
            angles[name] = (
                self._centre[name] + (u - _CUT) * self._periods[name] if whole else self._priors[name].quantile(u)
            )
        if self._polarisation:
            polarisation, ln_slope = self._polarisation.at(following[0], following[1], angles)
            return angles | polarisation, ln_density + ln_slope
        return angles, ln_density

    def nearest(self, source: dict[str, Array]) -> dict[str, Array]:
        """A source's angles, moved into the prior."""
        angles = {"phase": np.zeros(()), **self.fixed}
        for name in self.names:
            limits = (
                (-np.inf, np.inf) if name in self._whole else (self._priors[name].minimum, self._priors[name].maximum)
            )
            angles[name] = np.clip(source[name], *limits)
        return angles

    def restored(self, angles: dict[str, Array], overlap: np.ndarray, rng: np.random.Generator) -> dict[str, Array]:
        """Angles with the phase drawn from exp Re(overlap e^(-2iφ)) and the symmetric copies filled in."""
        angles, count = dict(angles), len(overlap)
        if self.integrates_phase:
            angles["phase"] = rng.vonmises(np.angle(overlap), np.abs(overlap)) / 2
            if self.folds_psi:
                quarter = rng.integers(2, size=count) * pi / 2
                angles["psi"], angles["phase"] = angles["psi"] + quarter, angles["phase"] + quarter
        elif self.folds_psi:
            angles["psi"] = angles["psi"] + pi / 2 * (rng.random(count) > expit(2 * overlap.real))
        for name in sorted(self._whole):
            prior, period = self._priors[name], _PERIODS[name]
            turn = rng.integers(round((prior.maximum - prior.minimum) / period), size=count)
            angles[name] = np.minimum(
                prior.minimum + (angles[name] - prior.minimum) % period + turn * period, prior.maximum
            )
        return angles


def _baseline_axes(reference: Reference) -> np.ndarray | None:
    """Celestial axes whose pole joins the two loudest sites and whose first axis leans towards the reference."""
    instrument = reference.data.instrument
    if not isinstance(instrument, Network):
        return None
    sites = [layout(instrument.channels[index])[0] for index in np.argsort(-reference.channel_power)]
    baselines = [site - sites[0] for site in sites if np.linalg.norm(site - sites[0]) > 1e-3]
    if not baselines:
        return None
    turned = complex(*baselines[0][:2]) * np.exp(1j * reference.data.orientation)
    longitude, latitude = reference.source["longitude"], reference.source["latitude"]
    towards = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    axes, triangle = np.linalg.qr(np.array([[turned.real, turned.imag, baselines[0][2]], towards]).T, "complete")
    return np.array([axes[:, 1] * np.copysign(1, triangle[1, 1]), axes[:, 2], axes[:, 0]])
