"""The parameters of one hypothesis that need a waveform of their own, and their prior."""

from math import log, pi

import numpy as np
from scipy.special import ndtr, ndtri

from dephase.arrays import Array
from dephase.coordinates.azimuths import Azimuths
from dephase.data.observation import Data
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.model import Model
from dephase.parameters import ALIGNED_SPINS, TIDES
from dephase.priors import DeltaFunction, Distribution, Prior
from dephase.priors.histogram import Histogram
from dephase.waveforms.harmonics import Source

#: The largest |z| of a coordinate that is a prior's quantile, which keeps a source just inside its range.
_FURTHEST = 7.5


class Space:
    """Sources at the prior's fiducial distance, split by how coordinates treat their parameters.

    The *core* shapes the phase of the dominant harmonic: the masses, the ``spins`` along the orbit, the ``linear``
    parameters (tides and deviations, in which that phase is linear or nearly so) and the ``shapes`` of deviations,
    which include any deviation that enters as a higher power. Each has a distribution here that spans its values.
    A deviation that grows with distance holds the value that would give
    its effect at the fiducial distance. The ``loose`` parameters, such as the spins' azimuths, get their prior's
    quantile, which for an azimuth is turned as ``Azimuths`` says. theta_jn is among them if ``with_inclination``.
    """

    def __init__(self, model: Model, data: Data, prior: Prior, with_inclination: bool) -> None:
        self.model, self.data, self.prior, self.masses = model, data, prior, prior.masses
        self.extrinsic = extrinsic = ExtrinsicPrior(prior, data, model.waveform.orders)
        free, aligned = prior.distributions, {name: prior.aligned_spin(name[-1]) for name in ALIGNED_SPINS}
        self.spins = {name: each for name, each in aligned.items() if not isinstance(each, DeltaFunction)}
        self.linear: dict[str, Distribution] = {n: free[n] for n in (*TIDES, *model.deviations) if n in free}
        self.shapes = {name: free[name] for name in model.shape_names if name in free}
        for name, scale in model.distance_scales(extrinsic.distance).items():

            def growth(unit: np.ndarray, name: str = name, scale: float = scale) -> np.ndarray:
                return model.distance_scales(extrinsic.quantile("luminosity_distance", unit))[name] / scale

            if name in free:
                self.linear[name] = Histogram.of_product(free[name], growth)
        self.shapes |= {name: self.linear.pop(name) for name in model.degrees if name in free}
        own = (*model.waveform.parameters, *model.deviations, *model.shape_names, *["theta_jn"] * with_inclination)
        self.fixed = {name: np.asarray(prior.fixed[name]) for name in own if name in prior.fixed}
        self.fixed |= {name: np.asarray(each.minimum) for name, each in aligned.items() if name not in self.spins}
        self.fixed["luminosity_distance"] = np.asarray(extrinsic.distance)
        # A spin's aligned part fixes one of its magnitude and its tilt, so the magnitude is free only if both are.
        tied = {f"tilt_{body}" for body in "12" if f"chi_{body}" in self.spins}
        tied |= {f"a_{body}" for body in "12" if f"chi_{body}" in self.spins and f"tilt_{body}" not in free}
        self.loose = [name for name in own if name in free and name not in (*tied, *self.linear, *self.shapes)]
        self._azimuths = Azimuths(model, data, prior)

    @property
    def core(self) -> dict[str, Distribution]:
        """The core's free parameters, other than the masses."""
        return self.spins | self.linear | self.shapes

    def completed(self, core: Source, z: np.ndarray) -> tuple[dict[str, Array], np.ndarray]:
        """Sources with their loose parameters at coordinates of shape (n, len(loose)), and ln of their prior.

        That density is in z and, for a precessing spin, in its aligned part too. Calibration parameters are left out.
        """
        source, free = dict(core), self.prior.distributions
        units = dict(zip(self.loose, ndtr(z.T.clip(-_FURTHEST, _FURTHEST)), strict=True))
        ln_density = -np.sum(z * z + log(2 * pi), axis=1) / 2
        for body in "12":
            size, tilt, chi = f"a_{body}", f"tilt_{body}", source[f"chi_{body}"]
            if f"chi_{body}" not in self.spins or f"chi_{body}" in free:
                continue
            with np.errstate(divide="ignore", invalid="ignore"):
                if tilt not in free:
                    source[size] = chi / np.cos(source[tilt])
                    ln_density += free[size].ln_density(source[size]) - np.log(np.abs(np.cos(source[tilt])))
                    continue
                if size in free:
                    # Given its aligned part, an isotropic spin of uniform magnitude has a log-uniform magnitude.
                    least, most = _magnitudes(free[size], chi)
                    source[size] = least * (most / least) ** units.pop(size)
                    ln_density += free[size].ln_density(source[size]) + np.log(source[size] * np.log(most / least))
                source[tilt] = np.arccos(np.clip(chi / source[size], -1 + 1e-15, 1 - 1e-15))
                ln_density += free[tilt].ln_density(source[tilt]) - np.log(source[size] * np.sin(source[tilt]))
        source |= {name: free[name].quantile(unit) for name, unit in units.items()}
        for name in self._azimuths.names:
            source[name] = free[name].quantile((units[name] - self._azimuths.advance(name, source)) % 1)
        return source, ln_density

    def loose_coordinates(self, source: Source) -> np.ndarray:
        """The z at which ``completed`` gives one source its loose parameters; NaN for any that the source lacks."""
        free, units = self.prior.distributions, []
        for name in self.loose:
            value, chi = source.get(name, np.nan), f"chi_{name[-1]}"
            if np.isnan(value):
                units.append(value)
            elif name in ("a_1", "a_2") and chi in self.spins:
                least, most = _magnitudes(free[name], source[chi])
                units.append(np.log(np.maximum(value, least) / least) / (np.log(most / least) + 1e-12))
            elif name in self._azimuths.names:
                units.append((free[name].cdf(value) + self._azimuths.advance(name, source)) % 1)
            else:
                units.append(free[name].cdf(value))
        return normal_quantile(np.clip(units, 0.01, 0.99))

    def mirrored(self, z: np.ndarray) -> np.ndarray:
        """Loose coordinates, shape (n, len(loose)), of the mirror images of sources; NaN outside the prior.

        θ_JN -> π - θ_JN and φ_JL -> φ_JL + π reverse the handedness of the wave and nothing else. So an image fits as
        well as its source, unless the detectors tell the two polarisations apart.
        """
        z = z.copy()
        for name in {"theta_jn", "phi_jl"} & set(self.loose):
            prior, column = self.prior.distributions[name], self.loose.index(name)
            value, low = from_quantile(prior, z[:, column])[0], prior.minimum
            image = pi - value if name == "theta_jn" else low + (value - low + pi) % (2 * pi)
            z[:, column] = np.where((low < image) & (image < prior.maximum), to_quantile(prior, image)[0], np.nan)
        return z

    def with_calibration(self, source: Source, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Sources with each detector's calibration parameters drawn from their prior."""
        source = dict(source)
        for detector in self.data.instrument.detectors:
            if calibration := detector.calibration:
                mean, sigma = calibration.prior
                source |= zip(calibration.names, rng.normal(mean, sigma, (count, len(mean))).T, strict=True)
        return source

    def at_distance(self, source: Source, distance: Array) -> tuple[dict[str, Array], Array]:
        """The same signals, but for their amplitude, from another distance; and ln of that change's Jacobian."""
        here, there = (self.model.distance_scales(d) for d in (source["luminosity_distance"], distance))
        ln_jacobian = sum(np.log(here[name] / there[name]) for name in here if name in self.core)
        return self.model.at_distance(source, distance), ln_jacobian

    def ln_prior(self, source: Source) -> Array:
        """ln of the prior of the core at the sources' own distance, less what ``completed`` has counted."""
        free = self.prior.distributions
        factors = sum(free[name].ln_density(source[name]) for name in self.core if name in free)
        return self.prior.ln_constrained_density(source) + self.prior.ln_frame_weight(source) + factors


def _magnitudes(prior: Distribution, chi: Array) -> tuple[Array, float]:
    """The least and greatest magnitude that a spin with this aligned part may have."""
    return np.maximum(np.abs(chi), max(prior.minimum, 1e-12)), prior.maximum


def from_quantile(distribution: Distribution, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value whose quantile is that of z in a unit normal, and ln of its derivative with respect to z."""
    value = distribution.quantile(ndtr(z.clip(-_FURTHEST, _FURTHEST)))
    return value, -(z * z + log(2 * pi)) / 2 - distribution.ln_density(value)


def to_quantile(distribution: Distribution, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of ``from_quantile``: z, and the same derivative."""
    z = normal_quantile(distribution.cdf(value))
    return z, -(z * z + log(2 * pi)) / 2 - distribution.ln_density(value)


def normal_quantile(unit: np.ndarray) -> np.ndarray:
    """z of a unit normal, finite even at 0 and 1."""
    return ndtri(np.clip(unit, 0, 1)).clip(-_FURTHEST, _FURTHEST)
