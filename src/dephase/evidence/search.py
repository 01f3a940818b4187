"""The search of one hypothesis's whole prior, deviations included, for every maximum that could carry weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, pi

import numpy as np

from dephase.arrays import Complex
from dephase.coordinates.cube import Cube
from dephase.coordinates.ridge import Ridge
from dephase.coordinates.space import Space
from dephase.data.observation import Data
from dephase.evidence.bank import Bank, Metric
from dephase.evidence.climbing import Candidates, Climber
from dephase.evidence.matched_filter import MatchedFilter, time_lever
from dephase.likelihood.reference import Reference
from dephase.model import Model
from dephase.waveforms.harmonics import Source

#: The share of a signal's SNR that a bank recovers. A loud signal needs only the least, and none gets more than the
#: most.
_LEAST_RECOVERED, _MOST_RECOVERED = 0.5, 0.85
#: CPU seconds, roughly, that one bank may take: when nothing is known of the signal, and when it is.
_BUDGET, _BUDGET_WHEN_TOLD = 8.0, 1.0
_KEPT = 64  # templates of a bank that are climbed from, and twice as many of a large one
_LARGE_BANK = 30_000
_SURVEYED = 1024
_ALONG_RIDGE = 24  # further starts, on the ridge of each signal that is known
#: A template is climbed from if it finds this share of what the bank should recover of the loudest signal.
_PROMISING = 0.75
#: If all the templates kept find this share of the loudest signal's SNR², a better one could be lost among them.
_CROWDED = 0.25
#: A bank that recovers this share of any SNR leaves no maximum to be lost.
_DISTINGUISHING = 0.9
_AS_LOUD = 0.98  # of SNR²
#: Two searches have found the same maximum if its SNR² differs by less than the first number. One with an SNR below
#: the second may be noise, and one that fails its χ² test by the third, in standard deviations, is only part of a
#: signal.
_SAME_MAXIMUM, _NOISE, _MISFIT = 1.0, 7.0, 4.0
_MOST_SEARCHES = 8
#: A maximum explains the data if it leaves less than this SNR² of them, and less than this share.
_UNEXPLAINED, _UNEXPLAINED_SHARE = 20.0, 0.05
#: Nats that the sky, the time, the orientation and the distance take from any signal's evidence, at the least.
_LEAST_OCCAM = 8.0


@dataclass(frozen=True, eq=False)
class Findings:
    """The maxima that a search found, and what it could have overlooked."""

    candidates: Candidates
    #: The loudest templates of the bank as they were drawn. They show a plateau, which has volume but no maximum.
    survey: Candidates
    templates: int
    #: The SNR up to which a signal could have been missed because the bank had to be sparse, and ln of its evidence
    #: at most. Both are -inf if the bank was as dense as it needed to be.
    blind_snr: float
    ln_blind_evidence: float


class Search:
    """Banks and climbs, each with fresh random templates."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.cube, self._rng = Cube(space), rng
        self.matched = MatchedFilter(self.cube, rng)
        self.climber, self._banks = Climber(self.matched), dict[float, Bank]()
        self._metric, self._loudest, self._budget = Metric(self.matched), 0.0, _BUDGET
        self._told, self._reached, self._spent, self._tops = False, False, 0.0, list[Candidates]()

    @property
    def is_settled(self) -> bool:
        """Whether to stop: two searches have found the same loudest maximum, and it fits the signal in every band.

        A search that has reached a signal that it was told, or explained the data, has nothing to settle. None goes on
        beyond its budget.
        """
        if self._reached or self._has_explained_the_data:
            return True
        if self._spent > self._budget or not 0 < len(self._tops) < _MOST_SEARCHES:
            return True
        best = max(self._tops, key=lambda each: each.statistic[0])
        found = sum(each.statistic[0] > best.statistic[0] - _SAME_MAXIMUM for each in self._tops)
        return best.statistic[0] < _NOISE**2 or (found > 1 and self.climber.misfit(best) < _MISFIT)

    def found(self, known: Sequence[Reference] = (), told: bool = False) -> Findings:
        """Search with a bank that would see any signal as loud as the loudest found, if the budget allows one.

        The signals ``known`` from an injection or from another hypothesis are followed into this prior as well. If
        the search is ``told`` that they are the whole signal, it spends less on its bank.
        """
        found = [self.along(reference) for reference in known]
        self._told |= told
        self._budget = _BUDGET_WHEN_TOLD if self._told else _BUDGET
        bank, templates = None, 0
        while True:
            self._loudest = max(self._loudest, *(each.statistic.max(initial=0) ** 0.5 for each in found), 0)
            wanted = self._needed(bank) if self._loudest else _LEAST_RECOVERED
            if bank is not None and self._affordable(wanted).recovered <= bank.recovered:
                break
            bank = self._affordable(wanted)
            survey = self._surveyed(bank)
            found.append(self._climbed_from(survey, bank))
            templates, self._spent = templates + bank.size, self._spent + bank.cost
        candidates = sum(found[1:], found[0])
        # A climb can stall below the top, unless a template lies very near it or it is as loud as a known signal.
        reached = self._reached = self._reached or (
            told and self._loudest**2 > _AS_LOUD * max(each.norm for each in known)
        )
        crowded = survey.statistic[min(_KEPT, len(survey)) - 1] > _CROWDED * self._loudest**2
        may_have_stalled = (crowded or not (reached and told)) and not self._has_explained_the_data
        if len(candidates) and may_have_stalled and bank.size < self._bank(_DISTINGUISHING).size:
            for downwards in (True, False):
                candidates += self.climber.extended(candidates, self._rng, downwards)
        self._tops += [candidates[[int(candidates.statistic.argmax())]]] if len(candidates) else []
        if bank.recovered >= wanted:
            return Findings(candidates, survey, templates, -np.inf, -np.inf)
        blind = bank.threshold(self.matched, _KEPT) / bank.recovered
        ln_blind_evidence = blind**2 / 2 - log(self._bank(_MOST_RECOVERED).size) - _LEAST_OCCAM
        return Findings(candidates, survey, templates, blind, ln_blind_evidence)

    def reference(self, candidate: Candidates) -> Reference:
        """The signal that one candidate stands for."""
        source, space = self.cube.from_unit(candidate.unit), self.cube.space
        return Reference(
            space.model,
            space.data,
            {n: np.asarray(x) for n, x in source.items()},
            candidate.arrivals[self.matched.site_of].tolist(),
        )

    @property
    def _has_explained_the_data(self) -> bool:
        """Whether the loudest maximum has nearly all of (d|d), which only data without noise allow.

        No template can find more, so no much louder maximum is left to seek. A bank is still needed: a quieter
        plateau may hold much of the evidence.
        """
        power = -2 * self.cube.space.data.ln_noise_evidence
        return power - self._loudest**2 < min(_UNEXPLAINED_SHARE * power, _UNEXPLAINED)

    def _bank(self, share: float) -> Bank:
        if share not in self._banks:
            self._banks[share] = Bank.recovering(self._metric, share)
        return self._banks[share]

    def _needed(self, bank: Bank | None) -> float:
        """The share of its SNR, to the next twentieth, at which a signal as loud as the loudest stands out."""
        threshold = (bank or self._bank(_LEAST_RECOVERED)).threshold(self.matched, _KEPT)
        return float(np.clip(np.ceil(20 * threshold / self._loudest) / 20, 0.05, _MOST_RECOVERED))

    def _affordable(self, wanted: float) -> Bank:
        share = max(wanted, _LEAST_RECOVERED)
        # Density beyond what is wanted is taken only while it costs little.
        while share > 0.07 and self._bank(share).cost > (self._budget if share <= wanted else self._budget / 4):
            share = round(share - 0.05, 2)
        bank = self._bank(share)
        return (
            bank
            if bank.cost <= self._budget
            else Bank(
                int(bank.size * (self._budget / bank.cost) ** 2) + _KEPT, bank.first_cell, bank.tilt, 1e-3, self._budget
            )
        )

    def _surveyed(self, bank: Bank) -> Candidates:
        unit, volume, statistic, time = bank.filtered(self.matched, self._rng)
        rows = np.argsort(-statistic)[:_SURVEYED]
        ln_volume = np.log(volume[rows]) + self.cube.ln_density(self.cube.from_unit(unit[rows]))
        arrivals = np.repeat(time[rows, None], self.matched.membership.shape[1], axis=1)
        return Candidates(unit[rows], time[rows], statistic[rows], arrivals, ln_volume)

    def _climbed_from(self, survey: Candidates, bank: Bank) -> Candidates:
        """Half of the starts are the loudest templates. The rest are spread over the others that show promise."""
        loudest, count = survey.statistic[0] ** 0.5, _KEPT * (1 + (bank.size > _LARGE_BANK))
        least = min(_PROMISING * bank.recovered * max(self._loudest, loudest), loudest) ** 2
        promising = int(np.sum(survey.statistic >= least))
        spread = np.geomspace(count // 2, max(promising, count), count // 2, endpoint=False).astype(int)
        rows = np.union1d(np.arange(count // 2), spread)
        return self.climber.climbed(
            survey[rows[rows < max(promising, 1)]], self.matched.coarse.frequencies[bank.first_cell]
        )

    def along(self, reference: Reference) -> Candidates:
        """The maxima near the places in this prior whose phase is most like that of a known signal."""
        ridge, matched, space = Ridge(self.cube.space, reference), self.matched, self.cube.space
        own = self.cube.to_unit(space.at_distance(reference.source, space.extrinsic.distance)[0])
        unit = np.vstack([own, self.cube.to_unit(ridge.at(ridge.typical(self._rng, _ALONG_RIDGE))[0])])
        f, still = matched.coarse.frequencies, {**reference.source, "time": np.zeros(())}
        change = space.model.phase(self.cube.from_unit(unit), f) - space.model.phase(still, f)
        arrival = np.asarray(reference.arrivals)[np.argmax(np.concatenate(reference.channel_power))]
        time = arrival - change @ time_lever(reference.power, f) / (2 * pi)
        return self.climber.climbed(Candidates.starting(unit, np.clip(time, *matched.window)), 0.0)


def as_found(model: Model, data: Data, source: Source) -> Reference:
    """A whole source as a search would report it: its dominant harmonic, at each channel's arrival time."""
    arrivals = []
    for each in data.observations:
        geometry = each.response.geometry(source, each.orientation)
        delays = each.response(
            geometry, each.frequencies[-1:], source["time"][None], Complex(1.0, 0.0), Complex(0.0, 0.0)
        )[1]
        arrivals += [float(source["time"] + delay[0]) for delay in delays]
    return Reference(model, data, source, arrivals)
