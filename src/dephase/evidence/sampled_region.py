"""A region for any response: the sky position, orientation and time are coordinates like the masses."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import pi

import numpy as np

from dephase.arrays import Array
from dephase.coordinates.ridge import Ridge
from dephase.coordinates.sky import Angles, nearest_angles
from dephase.coordinates.space import Space
from dephase.evidence.draws import Draws
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.marginalisation import best_phase, placed
from dephase.likelihood.reference import Reference
from dephase.samplers.importance import SINGLE_FIT, Ensemble, Proposal
from dephase.samplers.mixture import Mixture
from dephase.waveforms.harmonics import Source

#: Radians of rms dephasing from its reference, beyond which a peak's claim falls away.
_NEAR = 3.0
#: The bulk's claim to every source, which is far below a peak's near its reference.
_LN_BULK_CLAIM = -15.0
#: The bulk's coordinates are a ridge's for a signal with this share of the reference's SNR², which is no ridge at all.
_FLAT = 1e-24


@dataclass(frozen=True, eq=False)
class SampledRegion:
    """The neighbourhood of a whole source, or the bulk of the prior. See ``Region`` for each method.

    Its coordinates are the angles', then the ridge's, then the loose parameters'.
    """

    space: Space
    angles: Angles
    ridge: Ridge
    likelihood: CompressedLikelihood
    is_bulk: bool = False
    #: Whether one mixture proposes all the coordinates, or one each for the angles and for the rest.
    is_one_block: bool = False
    stand_in: CompressedLikelihood | None = None

    @classmethod
    def about(cls, space: Space, reference: Reference, panels: int) -> SampledRegion:
        """The peak of a reference, on this many panels at first. Several harmonics need twice as many."""
        ridge, panels = Ridge(space, reference), panels * min(len(reference.orders), 2)
        likelihood = CompressedLikelihood(space.model, reference.data, reference, panels)
        return cls(space, Angles(space.extrinsic, reference, ridge.dephasing), ridge, likelihood)

    def bulk(self) -> SampledRegion:
        """The rest of the prior, whose templates are unlike the signal.

        They have no overlap with noise-free data, and only the full grid can see the noise that they fit.
        """
        space, data, source = self.space, self.space.data, self.likelihood.reference.source
        flat = Ridge(space, Reference(space.model, data.with_noise_scaled(1 / _FLAT), source))
        if data.noise_free:
            data = data.with_strain([0 * each.strain for each in data.observations], noise_free=True)
        panels = self.likelihood.panels if data.noise_free else self.likelihood.panels.split(np.inf)
        likelihood = CompressedLikelihood(space.model, data, Reference(space.model, data, source), panels)
        return SampledRegion(space, self.angles, flat, likelihood, True)

    @cached_property
    def blocks(self) -> tuple[Mixture, Mixture]:
        """Mixtures that cover the coordinates of the angles, and all the others."""
        return Mixture.concentric(np.ones((1, len(self.angles.names)))), self.ridge.broad(len(self.space.loose))

    @cached_property
    def broad(self) -> tuple[Mixture, ...]:
        if not self.is_one_block:
            return self.blocks
        rest, before = self.blocks[1], ((0, 0), (len(self.angles.names), 0))
        widths = np.pad(np.diagonal(rest.factors, axis1=1, axis2=2), before, constant_values=1)
        return (Mixture.concentric(widths, np.pad(rest.means, before)),)

    @property
    def cost(self) -> float:
        waveform, nodes = self.space.model.waveform, len(self.likelihood.panels.frequencies)
        cheap = waveform.traceable or self.likelihood.expansion is not None
        return 12 + nodes * len(waveform.orders) * (0.1 if cheap else 0.3 + ("a_1" in waveform.parameters))

    @property
    def ensemble(self) -> Ensemble:
        return SINGLE_FIT

    def on(self, likelihood: CompressedLikelihood) -> SampledRegion:
        return replace(self, likelihood=likelihood)

    @property
    def rough(self) -> SampledRegion:
        """The region with its cheapest likelihood. That may shape a proposal, but never weighs a draw."""
        return self if self.stand_in is None else self.on(self.stand_in)

    def with_stand_in(self, sources: Source, tolerance: Array) -> SampledRegion:
        """The region with an expansion about some sources, if one errs there by less than ``tolerance`` nats."""
        return replace(self, stand_in=self.likelihood.expanded_for(sources, tolerance))

    def evaluate(self, z: np.ndarray, rng: np.random.Generator) -> Draws:
        angles, ln_angles = self.angles.at(z[:, : len(self.angles.names)])
        draws = self._given(angles, z[:, len(self.angles.names) :], rng)
        return replace(draws, z=z, ln_density=draws.ln_density + ln_angles)

    def along_ridge(self, z: np.ndarray, rng: np.random.Generator) -> Draws:
        """``evaluate`` without the angles, which are held as near the reference's as the prior allows."""
        return self._given(nearest_angles(self.space.extrinsic, self.likelihood.reference.source), z, rng)

    def ln_claim(self, draws: Draws, proposal: Proposal, own: bool) -> np.ndarray:
        if self.is_bulk:
            return np.full(len(draws), _LN_BULK_CLAIM)
        return -((self.ridge.dephasing.mean_square(draws.source) / _NEAR**2) ** 2)

    def adapted(self, draws: Draws, ln_weights: np.ndarray, may_grow: bool) -> tuple[SampledRegion, bool]:
        return self, False

    def _given(self, angles: Source, z: np.ndarray, rng: np.random.Generator) -> Draws:
        space, prior = self.space, self.space.extrinsic
        core, ln_jacobian = self.ridge.at(z[:, : self.ridge.dimension], angles)
        source, ln_density = space.completed(core, z[:, self.ridge.dimension :])
        source = space.with_calibration(source, len(z), rng) | {**angles, "phase": np.zeros(len(z))}
        overlaps = self.likelihood.overlaps(source)
        places = placed(overlaps, space.model, prior, rng)
        source |= {"phase": places.phase, "psi": source["psi"] + pi / 2 * places.flipped}
        source, ln_moved = space.at_distance(source, places.distance)
        ln_density += ln_jacobian + ln_moved + places.ln_weight + space.ln_prior(source)
        ln_density += prior.ln_density("time", source["time"]) if "time" in prior.free else 0
        ln_density = np.nan_to_num(ln_density, nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
        return Draws(
            z, source, ln_density, places.ln_likelihood, places.snr, {"ln_best": best_phase(overlaps, space.model)[1]}
        )
