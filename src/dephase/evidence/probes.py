"""A closer look at the search's lesser maxima, for a model with precession or higher harmonics.

The search ranks its maxima by the dominant harmonic with aligned spins. What the rest of the model adds to ln L differs
from one maximum to the next, so one that the search ranks far below the best may hold most of the evidence. For the
same reason, a known source is followed with all its parameters, and not only with those that the search has.

A hypothesis that cannot fit the signal is a harder case. Strong precession then imitates a part of what is lacking, in
a corner of the prior so small, and so far off the ridge, that a probe must start there to find it.

Any mode may have a mirror image, which the search cannot tell from it and which annealing may have lost.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import log
from typing import cast

import numpy as np

from dephase.coordinates.ridge import Ridge
from dephase.coordinates.space import Space
from dephase.evidence.climbing import Candidates
from dephase.evidence.draws import Draws, Part, Workers
from dephase.evidence.estimate import Estimate
from dephase.evidence.integration import FAINT, UNCOVERED
from dephase.evidence.search import Search, as_found
from dephase.evidence.summed_region import SummedRegion
from dephase.likelihood.full import FullLikelihood
from dephase.results.inference import POOR_FIT
from dephase.samplers.importance import EmptyTarget, Proposal
from dephase.samplers.mixture import fitted
from dephase.samplers.weights import normalised, resampled
from dephase.waveforms.harmonics import Source

#: Nats that the posterior's best ln L may exceed the search's by chance, from the model's further freedom alone.
_CHANCE = 6.0
_MOST_PROBES, _DRAWS, _TRIAL_DRAWS = 5, 640, 192
#: The share of each prior's width that a probe starts with: along the ridge of a maximum, and about a known source.
_ALONG, _ABOUT_KNOWN = 0.6, 0.25
#: The mean and width of each normal coordinate where precession shows most: large spins, seen nearly edge-on.
_STRONG_PRECESSION = {"a_1": (1.5, 0.7), "a_2": (1.0, 1.0), "theta_jn": (0.0, 0.7)}
#: A probe joins the integral if its draws that the integral would miss hold this share of the evidence.
_WORTH_ADDING = 0.02
#: A part with this share of the evidence is mirrored, and probed there if the integral would miss this share of the
#: images.
_WORTH_MIRRORING, _MISSED_IMAGES = 0.1, 0.1


class Probes:
    """Anneals the whole model in the neighbourhood of each maximum that it could lift to the top, once."""

    def __init__(
        self, space: Space, search: Search, first: Candidates, known: Sequence[Source], workers: Workers
    ) -> None:
        self._space, self._search, self._first, self._workers = space, search, first, workers
        self._known, self._probed = list(known), first[:0]

    def further_parts(self, waiting: Candidates, estimate: Estimate, ln_floor: float) -> list[Part]:
        """Parts for the modes that an estimate misses near the known sources, the search's maxima and its mirror image.

        A maximum is passed over if not even its ln L could reach ``ln_floor``.
        """
        if self._space.model.factorises or estimate.ln_value < FAINT:
            return []
        parts = self._in_strong_precession(self._first + waiting, estimate, ln_floor)
        while self._known:
            with suppress(EmptyTarget):
                parts += self._at_source(self._known.pop(), estimate)
        promising = self._promising(self._first + waiting, estimate, ln_floor)
        parts += self._at_maxima(promising, lambda region: self._start(region, {}, _ALONG), estimate)
        if "theta_jn" in self._space.loose and estimate.ln_best > ln_floor:
            for index in np.flatnonzero(normalised(estimate.ln_parts) > _WORTH_MIRRORING):
                with suppress(EmptyTarget):
                    parts += self._at_mirror_image(estimate, index)
        return parts

    def _at_mirror_image(self, estimate: Estimate, index: int) -> list[Part]:
        """A probe from the mirror images of one part's samples, if the integral does not reach them."""
        region, workers = cast(SummedRegion, estimate.parts[index].region), self._workers
        images = region.mirrored(estimate.draws(index).z[resampled(estimate.ln_weights[index], _TRIAL_DRAWS)])
        images = images[np.isfinite(images).all(axis=1)]
        if len(images) < _TRIAL_DRAWS / 4:
            return []
        draws = workers.evaluated(region.evaluate, images, region.cost)
        if np.mean(_ln_single_shares(draws, estimate) > log(UNCOVERED)) < _MISSED_IMAGES:
            return []
        return self._probed_from(region, Proposal.of(fitted(images, np.zeros(len(images))).with_tails()), estimate)

    def _at_maxima(
        self, maxima: Candidates, start: Callable[[SummedRegion], Proposal], estimate: Estimate
    ) -> list[Part]:
        """A probe of the region about each, from the proposal that ``start`` gives for that region."""
        parts = []
        for row in range(len(maxima)):
            region = SummedRegion.about(self._space, self._search.reference(maxima[row]), self._workers.rng)
            with suppress(EmptyTarget):
                parts += self._probed_from(region, start(region), estimate)
        return parts

    def _in_strong_precession(self, found: Candidates, estimate: Estimate, ln_floor: float) -> list[Part]:
        """Parts for modes with large spins near the best maxima, if the estimate fits a known source poorly."""
        space, full = self._space, FullLikelihood(self._space.model, self._space.data)
        if "a_1" not in space.loose or not self._known:
            return []
        if max(map(full.ln_likelihood, self._known)) < max(estimate.ln_best + POOR_FIT, ln_floor):
            return []
        found = found[np.argsort(-found.ln_mass)]
        best = found[self._search.climber.distinct(found)][:_MOST_PROBES]
        means, widths = np.transpose([_STRONG_PRECESSION.get(name, (0.0, 1.0)) for name in space.loose])
        return self._at_maxima(
            best, lambda region: Proposal.of(cast(Ridge, region.chart).beside(means, widths)), estimate
        )

    def _promising(self, found: Candidates, estimate: Estimate, ln_floor: float) -> Candidates:
        """The maxima that are worth a probe and have had none, best first."""
        # Another maximum may gain twice what the best has gained beyond chance. With no gain, the ranking stands.
        allowance = 2 * (estimate.ln_best - found.statistic.max() / 2 - _CHANCE) - max(ln_floor - estimate.ln_best, 0)
        found, done = found[np.argsort(-found.ln_mass)], len(self._probed)
        found = self._probed + found[found.ln_mass > found.ln_mass[0] - allowance]
        if len(found) == done:
            return found[:0]
        rows = done + np.flatnonzero(self._search.climber.distinct(found)[done:])[: _MOST_PROBES - done]
        self._probed += found[rows]
        return found[rows]

    def _at_source(self, source: Source, estimate: Estimate) -> list[Part]:
        """A few draws show whether the integral already reaches a source, which saves annealing there."""
        space, workers = self._space, self._workers
        region = SummedRegion.about(space, as_found(space.model, space.data, source), workers.rng)
        start = self._start(region, source, _ABOUT_KNOWN)
        draws = workers.evaluated(region.evaluate, start.points(workers.uniforms, _TRIAL_DRAWS), region.cost)
        return self._probed_from(region, start, estimate) if np.any(_ln_single_shares(draws, estimate) > 0) else []

    def _start(self, region: SummedRegion, source: Source, width: float) -> Proposal:
        """Near a region's reference. Loose parameters that ``source`` lacks keep their whole prior."""
        z = self._space.loose_coordinates(source)
        return Proposal.of(cast(Ridge, region.chart).near(np.nan_to_num(z), np.where(np.isnan(z), 1, width), width))

    def _probed_from(self, region: SummedRegion, start: Proposal, estimate: Estimate) -> list[Part]:
        workers = self._workers
        workers.tell("trying the whole model at another maximum")
        part = region.annealed(start, _DRAWS, workers)
        draws = workers.evaluated(part.region.evaluate, part.proposal.points(workers.uniforms, _DRAWS), region.cost)
        ln_shares = draws.ln_density - estimate.ln_value - part.proposal.ln_density(draws.z) - log(_DRAWS)
        missed = ln_shares[_ln_single_shares(draws, estimate) > log(UNCOVERED)]
        return [part] if np.logaddexp.reduce(missed, initial=-np.inf) > log(_WORTH_ADDING) else []


def _ln_single_shares(draws: Draws, estimate: Estimate) -> np.ndarray:
    """ln of the share of the evidence that each of another region's draws would hold, had the integral made it."""
    claims = [
        part.region.ln_claim(draws, part.proposal, False) + log(count)
        for part, count in zip(estimate.parts, estimate.counts, strict=True)
    ]
    with np.errstate(invalid="ignore"):
        return draws.ln_density - draws.notes["ln_jacobian"] - np.logaddexp.reduce(claims) - estimate.ln_value
