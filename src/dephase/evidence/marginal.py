"""Prior times likelihood in straightened coordinates, with the phase integrated out.

With one harmonic, ln L = s Re(z e^(-2iφ)) - ½ s² N, where z and N are the overlaps at a fiducial distance d₀ and
s = d₀/d. A uniform φ turns the first term into ln I₀(s |z|), and what is left is nearly Gaussian in s: the last
coordinate is the quantile of that Gaussian, so the distance costs no further waveform and may have any prior.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import i0e

from dephase.arrays import Array
from dephase.coordinates.angles import Angles
from dephase.coordinates.dephasing import Dephasing
from dephase.coordinates.ridge import SPINS, Ridge
from dephase.data.signal import Source, public_name, take
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.priors import Prior
from dephase.samplers.importance import Integral
from dephase.samplers.mixture import Mixture
from dephase.samplers.truncated import truncated_normal
from dephase.samplers.weights import resampled

Part = Literal["whole", "near", "far"]
_NEAR = 3.0  # radians of rms dephasing


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Sources, their overlaps at their own distance, and the ln density of their coordinates."""

    source: dict[str, Array]
    overlap: np.ndarray
    norm: np.ndarray
    ln_density: np.ndarray

    @property
    def ln_best_likelihood(self) -> np.ndarray:
        """|z|²/2N: ln L at the best amplitude and phase."""
        return np.abs(self.overlap) ** 2 / (2 * self.norm)

    def in_phase(self, rows: np.ndarray) -> dict[str, Array]:
        """Some of the sources, each at its best phase."""
        source = take(self.source, rows)
        return source | {"phase": source["phase"] + np.angle(self.overlap[rows]) / 2}


class MarginalPosterior:
    """A density whose integral is the evidence. Its coordinates are the angles', then the ridge's, then distance's.

    Coordinates made for the ridge cannot cover the bulk of the prior, which matters to a faint signal. Its posterior is
    then split smoothly into the ``part`` that is "near" the reference in phase, and the "far" one, whose coordinates
    follow the prior. Their integrals add up to the evidence.
    """

    def __init__(
        self, prior: Prior, likelihood: CompressedLikelihood, dephasing: Dephasing, part: Part = "whole"
    ) -> None:
        self.prior, self.likelihood, self._dephasing, self.part = prior, likelihood, dephasing, part
        self.angles = Angles(prior, likelihood.reference, dephasing)
        self.ridge = Ridge(prior, likelihood.reference, dephasing.blind() if part == "far" else dephasing)
        self._distance = prior.distributions.get("luminosity_distance")
        widths = self.ridge.broad()
        #: For the angles and for the rest: mixtures that cover the whole prior.
        self.broad = (
            Mixture.concentric(np.ones((1, len(self.angles.names)))),
            Mixture.concentric(np.hstack([widths, np.ones((len(widths), int(self._distance is not None)))])),
        )

    def on(self, likelihood: CompressedLikelihood) -> "MarginalPosterior":
        """The same coordinates, with another likelihood about the same reference."""
        other = copy(self)
        other.likelihood = likelihood
        return other

    def evaluate(self, z: np.ndarray) -> Evaluation:
        """At coordinates of shape (n, d)."""
        own, rest = np.split(z, [len(self.angles.names)], axis=1)
        angles, ln_angles = self.angles.at(own)
        found = self.given(angles, rest)
        return Evaluation(found.source, found.overlap, found.norm, found.ln_density + ln_angles)

    def with_phase_prior(self, z: np.ndarray) -> Evaluation:
        """``evaluate``, which takes the phase as uniform, with the prior's own distribution of the phase instead."""
        found = self.evaluate(z)
        if self.angles.integrates_phase:
            return found
        real = found.overlap.real
        ln_signal = np.logaddexp(real, -real) - np.log(2) if self.angles.folds_psi else real
        return replace(found, ln_density=found.ln_density + ln_signal - _ln_bessel(found.overlap))

    def given(self, angles: Source, z: np.ndarray) -> Evaluation:
        """The density of the other coordinates at given angles."""
        source, ln_density = self.ridge.at(z[:, : self.ridge.dimension], angles)
        source |= angles
        overlap, norm = self.likelihood.overlaps(source)
        norm, fiducial = np.maximum(norm, 1e-12), source["luminosity_distance"]
        near, far = self.prior.bounds("luminosity_distance")
        distance = np.asarray(near)
        if self._distance is not None:
            best = np.abs(overlap) / norm
            scale, ln_slope = truncated_normal(z[:, -1], best, norm**-0.5, fiducial / far, fiducial / near)
            distance = np.clip(fiducial / scale, near, far)
            ln_density += ln_slope + self._distance.ln_density(distance) + np.log(distance / scale)
        overlap, norm = overlap * (fiducial / distance), norm * (fiducial / distance) ** 2
        source["luminosity_distance"] = distance
        here, there = (self.likelihood.model.distance_scales(d) for d in (fiducial, distance))
        for name in here.keys() & self.prior.distributions.keys():
            source[name] = source[name] * (here[name] / there[name])
        ln_density += sum(np.log(here[name] / there[name]) for name in here if name in self.prior.distributions)
        ln_density += _ln_bessel(overlap) - norm / 2
        if self.part != "whole":
            remoteness = (self._dephasing.mean_square(source) / _NEAR**2) ** 2 + 1e-300
            ln_density += -remoteness if self.part == "near" else np.log(-np.expm1(-remoteness))
        return Evaluation(
            source, overlap, norm, np.nan_to_num(ln_density + self._ln_prior(source), nan=-np.inf, neginf=-np.inf)
        )

    def samples(
        self, integral: Integral, count: int, rng: np.random.Generator
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """``restored`` for some equal-weight points in random order."""
        return self.restored(integral.points[rng.permutation(resampled(integral.ln_weights, count, rng.random()))], rng)

    def restored(self, z: np.ndarray, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Whole sources at these coordinates, with a phase drawn for each, and their ln L and optimal SNR."""
        found = self.evaluate(z)
        source = self.angles.restored(found.source, found.overlap, rng)
        source = {name: np.full(len(z), value) for name, value in source.items()}
        overlap, norm = self.likelihood.overlaps(source)
        return source, overlap.real - norm / 2, np.sqrt(norm)

    def _ln_prior(self, source: Source) -> Array:
        """Of the ridge's parameters."""
        data, priors = self.likelihood.data, self.prior.distributions
        values = {name: source[name] for name in (*SPINS, *self.likelihood.model.deviations)}
        values[public_name("time", data)] = source["time"] + data.epoch
        factors = sum(priors[name].ln_density(value) for name, value in values.items() if name in priors)
        return self.prior.ln_constrained_density(source) + factors


def _ln_bessel(overlap: np.ndarray) -> np.ndarray:
    """ln I₀(|z|), the mean of exp Re z over its phase."""
    size = np.abs(overlap)
    return size + np.log(i0e(size))
