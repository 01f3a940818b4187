"""A foreground, or observed events, against a background."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dephase.analysis.catalogue import Catalogue
from dephase.campaign.results import Campaign
from dephase.errors import InputError
from dephase.formats.storage import changes
from dephase.parameters import BARYCENTRE, GEOCENTRE
from dephase.results.summary import Check, Summary, Table, plus_minus
from dephase.stats.background import (
    Estimate,
    PValue,
    catalogues,
    efficiency,
    overlap,
    p_value,
    smallest_background,
    threshold,
)

CATALOGUE_SIZES = (1, 5, 15)


@dataclass(frozen=True, eq=False)
class Separation:
    """How well catalogues of one size tell a foreground from the background."""

    sources: int  # in each catalogue
    background: np.ndarray  # ln O of each catalogue
    foreground: np.ndarray
    overlap: Estimate
    thresholds: Mapping[float, Estimate]  # by false-alarm probability
    efficiencies: Mapping[float, Estimate]

    def to_dict(self) -> dict[str, Any]:
        return {
            "sources": self.sources,
            "background_catalogues": self.background.size,
            "foreground_catalogues": self.foreground.size,
            "overlap": asdict(self.overlap),
            "levels": [
                {"false_alarm": level, "threshold": asdict(found), "efficiency": asdict(self.efficiencies[level])}
                for level, found in self.thresholds.items()
            ],
        }


@dataclass(frozen=True, eq=False)
class Comparison:
    """A foreground against a background, for each size of catalogue."""

    separations: Sequence[Separation]
    checks: Sequence[Check]
    background_failed: int
    foreground_failed: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "background_failed": self.background_failed,
            "foreground_failed": self.foreground_failed,
            "catalogues": [separation.to_dict() for separation in self.separations],
        }

    def summary(self) -> Summary:
        def text(estimate: Estimate) -> str:
            return plus_minus(estimate.value, estimate.error)

        first = self.separations[0]
        what = "single sources" if first.sources == 1 else f"catalogues of {first.sources}"
        answer = f"For {what}, foreground and background overlap by {text(first.overlap)}"
        for level, found in list(first.efficiencies.items())[:1]:
            answer += f", and {text(found)} of the foreground is found at a false-alarm probability of {level:g}"
        overlaps = [(s.sources, s.background.size, s.foreground.size, text(s.overlap)) for s in self.separations]
        levels = [
            (s.sources, level, text(found), text(s.efficiencies[level]))
            for s in self.separations
            for level, found in s.thresholds.items()
        ]
        tables = [
            Table("Overlap", ("sources each", "background catalogues", "foreground catalogues", "overlap"), overlaps),
            Table("Efficiency", ("sources each", "false-alarm probability", "threshold ln O", "efficiency"), levels),
        ]
        return Summary(f"{answer}.", self.checks, [table for table in tables if table.rows])

    def __str__(self) -> str:
        return str(self.summary())


def compare(background: Campaign, foreground: Campaign, sizes: Sequence[int] | None = None) -> Comparison:
    """Threshold, efficiency and overlap for catalogues of each size; by default, the usual sizes that make ten."""
    checks = check_background(background, foreground.settings, "the foreground")
    hypotheses = list(foreground.ln_bayes_factors)
    tables = [_ln_bayes_factors(campaign, hypotheses) for campaign in (background, foreground)]
    separations = []
    for size in sorted(set(sizes or [n for n in CATALOGUE_SIZES if n == 1 or min(map(len, tables)) >= 10 * n])):
        null, signal = (catalogues(table, size) for table in tables)
        levels = [level for level in foreground.false_alarms if smallest_background(level) <= null.size]
        if (level := foreground.false_alarm) not in levels:
            needed = smallest_background(level) * size
            text = f"A false-alarm probability of {level:g} for catalogues of {size} needs a background of {needed}."
            checks.append(Check(None, text))
        thresholds = {level: threshold(null, level) for level in levels}
        efficiencies = {level: efficiency(null, signal, level) for level in levels}
        separations.append(Separation(size, null, signal, overlap(null, signal), thresholds, efficiencies))
    if background.settings["seed"] == foreground.settings["seed"]:
        text = "Both campaigns have the same seed, so they share sources and noise; the errors assume that they do not."
        checks.append(Check(False, text))
    return Comparison(separations, checks, background.failed, foreground.failed)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Observed odds among the background's catalogues of as many sources."""

    p_value: PValue
    background: np.ndarray  # ln O of each catalogue
    checks: Sequence[Check]

    def __str__(self) -> str:
        found = self.p_value
        return (
            f"{found.louder} of {found.background} background trials have odds as large: p = {found.value:.2g} "
            f"(90% interval {found.interval[0]:.2g} to {found.interval[1]:.2g})."
        )


def rank(catalogue: Catalogue, background: Campaign) -> Ranking:
    """The p-value of one event's odds, or of several events' joint odds."""
    if catalogue.ln_odds is None:
        raise InputError(f"a p-value needs the odds, but {catalogue.why_no_odds}")
    checks = {}
    for event in catalogue.events:
        checks.update(dict.fromkeys(check_background(background, event.settings, event.label)))
    size = len(catalogue.events)
    null = catalogues(_ln_bayes_factors(background, catalogue.hypotheses), size)
    # Each failed injection could have been the loud member of a catalogue of its own.
    found = p_value(null, catalogue.ln_odds, background.failed)
    if background.failed:
        text = f"Had every failed injection been louder, p would be {found.if_failures_were_louder:.2g}."
        checks[Check(False, text)] = None
    if found.louder == 0:
        checks[Check(False, "No background trial is as loud, so p is only an upper limit.")] = None
    return Ranking(found, null, list(checks))


def check_background(background: Campaign, settings: Mapping[str, Any], name: str) -> list[Check]:
    """Refuse a background that measures another statistic than ``settings`` do; return cautions on the rest."""
    if injected := background.injected_deviations:
        raise InputError(f"{background.folder} is not a background: its sources have {', '.join(injected)} not zero")

    def differences(*keys: str) -> list[str]:
        """Of the sections and keys that ``settings`` has: a result made in Python has only some."""
        old, new = ({key: _at(of, key) for key in keys if _at(settings, key)} for of in (background.settings, settings))
        return changes(old, new)

    if found := differences("test", "waveform.dchi_scales"):
        raise InputError(f"{name} tests other hypotheses than the background {background.folder}: {'; '.join(found)}")
    if background.settings["campaign"]["mode"] != (_at(settings, "campaign.mode") or "exact"):
        raise InputError(f"of {name} and the background, one has forecasts and the other sampled evidences")
    checks = [background.failure_check("background injections")]
    if not background.noisy:
        checks.append(Check(False, "The background sees no noise, so it understates how large GR's odds can get."))
    found = differences("waveform", "prior", "detectors", "data.minimum_frequency", "data.maximum_frequency")
    keys = dict.fromkeys(".".join(text.split()[0].split(".")[:2]) for text in found)
    # Each event has a time of its own.
    if other := [key for key in keys if key not in (f"prior.{frame.time}" for frame in (GEOCENTRE, BARYCENTRE))]:
        checks.append(Check(False, f"The background was made with other settings: {', '.join(other)}."))
    return checks


def _at(settings: Mapping[str, Any], key: str) -> Any:
    section, _, name = key.partition(".")
    return settings.get(section, {}).get(name) if name else settings.get(section)


def _ln_bayes_factors(campaign: Campaign, hypotheses: Sequence[tuple[str, ...]]) -> np.ndarray:
    """Shape (finished injections, hypotheses)."""
    stored = {frozenset(key): values for key, values in campaign.ln_bayes_factors.items()}
    if not stored or not hypotheses:
        raise InputError("every injection of a campaign failed, so there is nothing to compare")
    if missing := ["+".join(key) for key in hypotheses if frozenset(key) not in stored]:
        raise InputError(f"the campaign in {campaign.folder} lacks the sub-hypotheses {', '.join(missing)}")
    return np.stack([stored[frozenset(key)] for key in hypotheses], axis=1)
