"""Finds the parts of an integral, and then looks for what they miss in ways that owe nothing to their proposals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import log
from typing import Protocol, cast

import numpy as np

from dephase.coordinates.space import Space, normal_quantile
from dephase.data.signal import take
from dephase.evidence.climbing import Candidates
from dephase.evidence.draws import Part, Workers
from dephase.evidence.estimate import Estimate
from dephase.evidence.exploration import Exploration
from dephase.evidence.integration import FAINT, UNCOVERED, ln_weights_of
from dephase.evidence.probes import Probes
from dephase.evidence.sampled_region import SampledRegion
from dephase.evidence.search import Findings, Search, as_found
from dephase.evidence.summed_region import SummedRegion
from dephase.likelihood.reference import Reference
from dephase.samplers.importance import EmptyTarget, Proposal
from dephase.samplers.weights import effective_size, normalised, resampled, tempered
from dephase.waveforms.harmonics import Source

#: Missed maxima are taken in until those left hold less than this share of the evidence together.
NEGLIGIBLE_SHARE = 0.005
_OUTLYING = 0.15  # of a round's weight, in one draw
#: Samples of another hypothesis to which a proposal is fitted, draws on which it is tried, and their share that must be
#: effective.
_INHERITED, _TRIAL, _WORTH_INHERITING = 1200, 400, 0.03
#: Draws in a round of the first annealing. An ensemble is fitted to two rounds at once, so each needs fewer.
_ANNEALED, _ANNEALED_IN_PAIRS = 1024, 640
_MOST_PARTS, _MOST_AT_ONCE = 48, 8
#: A bank's statistic is at least this share of the exact one, since its times and frequencies are coarse.
_BANK_ACCURACY = 0.7
_FROM_PLATEAU = 48  # templates that are measured exactly
#: The bulk of the prior is sampled for a plateau's sake if its draws cost at most this many times a peak's.
_AFFORDABLE_BULK = 15.0
#: ln of the marginal likelihood less SNR²/2, which is measured wherever possible and is hardly ever larger than this.
_LARGEST_OCCAM = -6.0
_DISAPPOINTING = 10.0  # nats


class Explorer(Protocol):
    """The parts of one hypothesis's integral."""

    #: The latest search, if the data allow one.
    findings: Findings | None
    #: Roughly the share of the evidence that was known to be missing at the last look.
    missing: float

    def first_parts(self) -> list[Part]:
        """Where to begin."""

    def further_parts(self, estimate: Estimate) -> list[Part]:
        """Parts for whatever an estimate misses of what has been found."""

    def look_again(self, estimate: Estimate, ln_floor: float) -> list[Part] | None:
        """Start afresh from the whole prior. If that finds what an estimate misses, all the parts to go on with.

        What could not lift ln Z to ``ln_floor`` may be left out.
        """


class PeakExplorer:
    """For a constant response: a region for each maximum that a search finds, and one for the bulk if that matters."""

    def __init__(
        self,
        space: Space,
        search: Search,
        findings: Findings,
        known: Sequence[Source],
        workers: Workers,
        goal: float,
        earlier: Estimate | None,
    ) -> None:
        self._earlier = earlier
        self._space, self._search, self._workers, self._goal = space, search, workers, goal
        self.findings: Findings | None = findings
        self.missing, self._waiting, self._occam = 0.0, findings.candidates, _LARGEST_OCCAM
        self._snr = float(findings.candidates.statistic.max()) ** 0.5
        self._survey: Candidates | None = findings.survey
        self._bulk: SummedRegion | None = None
        self._probes = Probes(space, search, findings.candidates, known, workers)
        self._promised = -np.inf  # the largest ln mass of a candidate that has been given a region

    def first_parts(self) -> list[Part]:
        # The search knows nothing of the sky, so no direction and time of the prior may fit its best maximum.
        for _ in range(min(len(self._waiting), _MOST_AT_ONCE) - 1):
            with suppress(EmptyTarget):
                return self._at_best_maximum()
            self._waiting = self._waiting[np.arange(len(self._waiting)) != self._waiting.ln_mass.argmax()]
        return self._at_best_maximum()

    def _at_best_maximum(self) -> list[Part]:
        region = cast(SummedRegion, self._peak(int(self._waiting.ln_mass.argmax())).region)
        if part := self._earlier and _inherited(region, self._earlier, self._workers):
            return [part]
        count = min(_ANNEALED if region.ensemble.size == 1 else _ANNEALED_IN_PAIRS, int(2 * self._goal))
        return [region.annealed(Proposal.of(*region.broad), count, self._workers)]

    def further_parts(self, estimate: Estimate) -> list[Part]:
        has_bulk = any(part.region.is_bulk for part in estimate.parts)
        if estimate.ln_value < FAINT and not has_bulk:
            return [self._whole_prior()]
        if any(len(part.history) < 2 for part in estimate.parts) and estimate.effective_samples < self._goal:
            return []
        self._climb_from_outlier(estimate)
        missed = self._missed(estimate)
        # A maximum that gives far less than it promised lies beyond the prior's times. The best that lies within them
        # is then no maximum of the search's.
        if (
            not has_bulk
            and estimate.ln_value < self._promised + self._occam - _DISAPPOINTING
            and self._occam != _LARGEST_OCCAM
        ):
            return [self._whole_prior(self._waiting)]
        if not has_bulk and self._survey is not None:
            plateau, self._survey = self._plateau(self._survey, estimate), None
            if self._shares(plateau, estimate).sum() > NEGLIGIBLE_SHARE / 5:
                if self._whole_prior().region.cost < _AFFORDABLE_BULK * estimate.parts[0].region.cost:
                    return [self._whole_prior(plateau)]
                self._waiting += plateau
                missed = self._missed(estimate)
        waiting = self._waiting
        shares = missed * self._shares(waiting, estimate)
        self.missing, order = float(shares.sum()), np.argsort(-shares)
        needed = order[np.cumsum(shares[order][::-1])[::-1] > NEGLIGIBLE_SHARE]
        parts: list[Part] = []
        taken = np.zeros(len(waiting), bool)
        for row in needed:
            if len(parts) < min(_MOST_AT_ONCE, _MOST_PARTS - len(estimate.parts)) and not any(
                self._covered_by(part, waiting[[row]])[0] for part in parts
            ):
                parts.append(self._peak(row))
                taken[row] = True
        self._waiting = waiting[~taken]
        return parts

    def look_again(self, estimate: Estimate, ln_floor: float) -> list[Part] | None:
        self._workers.tell("searching the prior again, for what may have been missed")
        while True:
            self.findings = self._search.found()
            self._waiting, self._survey = self._waiting + self.findings.candidates, self.findings.survey
            if self._search.is_settled:
                break
        more = self.further_parts(estimate)
        more = more or self._probes.further_parts(self._waiting, estimate, ln_floor)
        return [*estimate.parts, *more] if more else None

    def _climb_from_outlier(self, estimate: Estimate) -> None:
        """A draw that outweighs most of its round may lie beside a maximum that the search has missed."""
        latest, space = estimate.rounds[-1], self._space
        part = int(np.argmax([weights.max(initial=-np.inf) for weights in latest.ln_weights]))
        if normalised(np.concatenate(latest.ln_weights)).max() > _OUTLYING and estimate.ln_value > FAINT:
            source = take(latest.draws[part].source, latest.ln_weights[part].argmax())
            self._waiting += self._search.along(as_found(space.model, space.data, source))

    def _plateau(self, survey: Candidates, estimate: Estimate) -> Candidates:
        """A sample of the bank's templates that lie outside every region and might carry weight, measured exactly."""
        ceilings = replace(survey, statistic=survey.statistic / _BANK_ACCURACY)
        survey = survey[self._shares(ceilings, estimate) > NEGLIGIBLE_SHARE / 100]
        for part in estimate.parts:
            survey = survey[~self._covered_by(part, survey, any_time=True)]
        if not len(survey):
            return survey
        # The loudest are all taken, and those further down stand for more and more of their neighbours.
        rows = np.unique(np.geomspace(1, len(survey) + 1, _FROM_PLATEAU + 1).astype(int) - 1)
        sample = survey[rows[:-1]]
        return self._search.climber.measured(replace(sample, ln_volume=sample.ln_volume + np.log(np.diff(rows))))

    def _shares(self, candidates: Candidates, estimate: Estimate) -> np.ndarray:
        """Roughly the share of the evidence that each stands for."""
        return np.exp(np.minimum(candidates.ln_mass + self._occam - estimate.ln_value, 0))

    def _peak(self, row: int) -> Part:
        self._promised = max(self._promised, float(self._waiting.ln_mass[row]))
        region = SummedRegion.about(self._space, self._search.reference(self._waiting[row]), self._workers.rng)
        return Part(region, Proposal.of(*region.broad))

    def _whole_prior(self, plateau: Candidates | None = None) -> Part:
        self._bulk = self._bulk or SummedRegion.bulk(self._space, self._search.matched, self._snr, self._workers.rng)
        even = Proposal.of(*self._bulk.broad)
        if plateau is None or len(plateau) < 4:
            return Part(self._bulk, even)
        loose = self._workers.rng.standard_normal((len(plateau), len(self._space.loose)))
        seen = even.refitted(np.hstack([normal_quantile(plateau.unit), loose]), tempered(plateau.ln_mass, 12))
        return Part(self._bulk, even.blended(seen))

    def _covered_by(self, part: Part, candidates: Candidates, any_time: bool = False) -> np.ndarray:
        """Whether a part's likelihood holds at each candidate, at its arrival time in the loudest site."""
        region = cast(SummedRegion, part.region)
        if not len(candidates):
            return np.zeros(0, bool)
        phase = region.likelihood.coarse_phase(self._search.cube.from_unit(candidates.unit))
        middles = np.array([(window.start + window.end) / 2 for window in region.likelihood.windows])
        arrivals, loudest = middles - region.likelihood.aligned(phase)[0][:, None], region.score.order[0]
        # A bank knows its templates' times only to within the light's travel between the sites.
        slack = any_time * self._search.matched.time_resolution
        offsets = candidates.arrivals[:, loudest] - arrivals[:, loudest]
        arrivals[:, loudest] += offsets - np.clip(offsets, -slack, slack)
        return region.covers(phase, arrivals)

    def _missed(self, estimate: Estimate) -> np.ndarray:
        """Whether each waiting candidate lies outside every region, or where the proposals hardly ever draw."""
        waiting, rng, latest = self._waiting, self._workers.rng, estimate.rounds[-1]
        occams = np.full(len(waiting), -np.inf)
        missed, unseen = np.ones(len(waiting), bool), np.ones(len(waiting), bool)
        # The draws that the finished estimate will have, if the rest are as good as these.
        counts = latest.counts * estimate.count / latest.counts.sum() * max(self._goal / estimate.effective_samples, 1)
        for index in sorted(range(len(counts)), key=lambda index: estimate.parts[index].region.cost):
            part, region = estimate.parts[index], cast(SummedRegion, estimate.parts[index].region)
            rows = np.flatnonzero(unseen & self._covered_by(part, waiting))
            if len(rows):
                source = self._search.cube.from_unit(waiting.unit[rows])
                z = np.hstack(
                    [region.chart.inverse(source)[0], rng.standard_normal((len(rows), len(self._space.loose)))]
                )
                draws = self._workers.evaluated(region.evaluate, z, region.cost)
                ln_shares = draws.ln_density + ln_weights_of(draws, index, estimate.parts, counts) - estimate.ln_value
                missed[rows], unseen[rows] = ln_shares > log(UNCOVERED), False
                ln_loose = -np.sum(draws.notes["loose"] ** 2 + log(2 * np.pi), axis=1) / 2
                ln_prior = (
                    draws.notes["ln_jacobian"]
                    + ln_loose
                    + self._search.cube.ln_density(source)
                    - self._search.cube.ln_volume(source)
                )
                occams[rows] = draws.ln_density - ln_prior - waiting.statistic[rows] / 2
        # The draws are noisy, and err low more than high. Faint candidates have smaller factors, and matter less.
        loudest = np.argsort(-np.where(np.isfinite(occams), waiting.statistic, -1))[:3]
        if np.isfinite(occams[loudest]).any():
            self._occam = min(float(occams[loudest].max()), 0.0)
        return missed


def _inherited(region: SummedRegion, earlier: Estimate, workers: Workers) -> Part | None:
    """The region with a proposal like another hypothesis's posterior, if a trial shows that to fit this one too.

    A deviation moves the masses and spins, but it hardly moves their coordinates, which are measured from the ridge.
    """
    index = int(earlier.ln_parts.argmax())
    other = earlier.parts[index].region
    if not isinstance(other, SummedRegion) or other.is_bulk or not region.coordinates:
        return None
    rows = resampled(earlier.ln_weights[index], _INHERITED)
    columns = dict(zip(other.coordinates, earlier.draws(index).z[rows].T, strict=True))
    z = np.transpose([columns.get(name, workers.rng.standard_normal(len(rows))) for name in region.coordinates])
    proposal = Proposal.of(*region.broad).refitted(z, np.zeros(len(z)), ensemble=region.ensemble)
    draws = workers.evaluated(region.evaluate, proposal.points(workers.uniforms, _TRIAL), region.cost)
    ln_weights = draws.ln_density - proposal.ln_density(draws.z) - np.log(_TRIAL)
    if not np.isfinite(ln_weights).any() or effective_size(ln_weights) < _WORTH_INHERITING * _TRIAL:
        return None
    region = region.adapted(draws, ln_weights, may_grow=True)[0]
    return Part(region, proposal, ((z, np.zeros(len(z))), (draws.z, ln_weights)))


class RidgeExplorer:
    """For any response: one region about the best fit, found by annealing, and one for the bulk if that matters."""

    def __init__(self, space: Space, reference: Reference, findings: Findings | None, workers: Workers) -> None:
        self._exploration, self._reference, self._workers = Exploration(space, workers), reference, workers
        self.findings, self.missing = findings, 0.0

    def first_parts(self) -> list[Part]:
        return [self._exploration.part(self._reference)]

    def further_parts(self, estimate: Estimate) -> list[Part]:
        if estimate.ln_value > FAINT or len(estimate.parts) > 1:
            return []
        bulk = cast(SampledRegion, estimate.parts[0].region).bulk()
        return [Part(bulk, Proposal.of(*bulk.broad))]

    def look_again(self, estimate: Estimate, ln_floor: float) -> list[Part] | None:
        self._workers.tell("annealing from the prior again, for what may have been missed")
        first, workers = estimate.parts[0], self._workers
        other = self._exploration.proposal(cast(SampledRegion, first.region))
        draws = workers.evaluated(first.region.evaluate, other.points(workers.uniforms, 4096), first.region.cost)
        counts = estimate.counts
        ln_shares = draws.ln_density + ln_weights_of(draws, 0, estimate.parts, counts) - estimate.ln_value
        own = (
            ln_shares + np.log(counts[0] / len(draws)) + first.proposal.ln_density(draws.z) - other.ln_density(draws.z)
        )
        self.missing = float(np.exp(np.minimum(own[ln_shares > log(UNCOVERED)], 0)).sum())
        if self.missing < NEGLIGIBLE_SHARE:
            return None
        history = (*first.history[-1:], (draws.z, own))
        return [replace(first, proposal=first.proposal.blended(other), history=history), *estimate.parts[1:]]
