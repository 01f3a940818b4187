"""A catalogue in words and tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dephase.analysis.combined_deviation import CombinedDeviation
from dephase.analysis.event import some
from dephase.results.pca_summary import deviation_table, pca_checks, pca_table, significance
from dephase.results.summary import Check, Summary, Table, plus_minus, to_precision
from dephase.results.theory_bounds import with_error
from dephase.stats.hierarchy import Population
from dephase.stats.summary import summarise

if TYPE_CHECKING:
    from dephase.analysis.catalogue import Catalogue

#: The summary lists each event's intervals for up to so many deviations, and beyond that only its bounds.
_MOST_INTERVALS = 3


def summarise_catalogue(catalogue: Catalogue) -> Summary:
    """The answer, its checks and its tables, followed by the joint posterior and the bounds in physical units."""
    tables = [_shared_table(catalogue), _population_table(catalogue), _event_table(catalogue)]
    if whole := catalogue.with_explained:
        tables.append(
            replace(_shared_table(whole), caption=f"One shared value, with {some(list(catalogue.explained))} kept in")
        )
    parts = [bounds.summary() for bounds in (catalogue.dispersion_bounds, catalogue.theory_bounds) if bounds]
    if joint := catalogue.joint:
        answer = f"With one value of each of {len(joint.samples)} deviations in all events, {significance(joint.pca)}."
        text = "Each event's joint likelihood is taken to be a Gaussian within its prior, which matches its samples."
        own = [pca_table(joint.pca), deviation_table(joint.samples, joint.weights)]
        parts.insert(0, Summary(answer, [Check(True, text), *pca_checks(joint.pca)], own))
    return Summary(_answer(catalogue), catalogue_checks(catalogue), [table for table in tables if table.rows], parts)


def catalogue_checks(catalogue: Catalogue) -> list[Check]:
    """The checks of the combination, followed by each event's own cautions under its name."""
    own = (check for each in catalogue.deviations.values() for check in each.checks())
    return list(dict.fromkeys([*_general_checks(catalogue), *own, *_event_cautions(catalogue)]))


def _answer(catalogue: Catalogue) -> str:
    count = f"{len(catalogue.labels)} event{'s' * (len(catalogue.labels) > 1)}"
    shared = {name: each.shared.summary() for name, each in catalogue.deviations.items() if each.shared}
    if not shared:
        answer = f"From {count}, there is no constraint on {', '.join(catalogue.deviations)}."
    elif len(shared) == 1:
        ((name, numbers),) = shared.items()
        answer = f"From {count}, a shared {name} is {_interval(numbers)} (90%)."
    else:
        outside = [name for name, numbers in shared.items() if not numbers["q05"] <= 0 <= numbers["q95"]]
        answer = f"From {count}, the 90% interval of the shared value holds GR for {len(shared) - len(outside)} of "
        missed = f", and not for {', '.join(outside)}. If GR is right, about one such interval in ten misses it."
        answer += f"{len(shared)} deviations" + (missed if outside else ".")
    if catalogue.ln_odds is not None and catalogue.ln_odds_error is not None:
        odds, side = (
            plus_minus(catalogue.ln_odds, catalogue.ln_odds_error),
            "GR" if catalogue.ln_odds < 0 else "a deviation",
        )
        answer += f" The odds against GR, ln O = {odds}, favour {side}."
    return answer


def _general_checks(catalogue: Catalogue) -> Iterator[Check]:
    events, hypotheses = catalogue.events, catalogue.hypotheses
    for label, cause in catalogue.explained.items():
        yield Check(False, f"{label} is left out: its apparent deviation is explained, most probably by {cause}.")
    if catalogue.why_no_odds:
        yield Check(None, f"There are no joint odds, because {catalogue.why_no_odds}.")
    elif len(hypotheses) == 1 and len(hypotheses[0]) > 1:
        yield Check(None, "The odds are those of the full test, as not every event has sub-hypotheses.")
    with_odds = [events] if hypotheses else [each.events for each in catalogue.deviations.values() if each.odds]
    if any(event.priors != group[0].priors for group in with_odds for event in group):
        yield Check(False, "The deviations' priors differ between events, and the odds depend on them.")
    if foreign := list(dict.fromkeys(event.label for event in events if not event.settings)):
        text = "every event is taken to define its deviations in the same way"
        yield Check(False, f"No convention is recorded in {some(foreign)}; {text}.")
    if len(models := {event.settings["waveform"]["model"] for event in events if event.settings}) > 1:
        yield Check(False, f"The events use different waveforms: {', '.join(sorted(models))}.")
    if any(len(event.samples) > 1 for event in events):
        yield Check(None, "Each deviation is combined alone; the others stay free in each event.")
    if catalogue.why_no_joint:
        yield Check(False, f"The deviations are not combined jointly, because {catalogue.why_no_joint}.")


def _event_cautions(catalogue: Catalogue) -> Iterator[Check]:
    """One check for each distinct sentence, which names every event that has it."""
    owners: dict[str, list[str]] = {}
    for label, cautions in catalogue.cautions.items():
        tested = {name for event in catalogue.events if event.label == label for name in event.samples}
        for text, terms in cautions.items():
            everywhere = set(terms) >= tested & catalogue.deviations.keys()
            owners.setdefault(text, []).append(label if everywhere else f"{label} ({', '.join(terms)})")
    return (Check(False, f"{', '.join(labels)}: {text}") for text, labels in owners.items())


def _shared_table(catalogue: Catalogue) -> Table:
    def cells(each: CombinedDeviation) -> list[object]:
        if each.shared is None:
            return [0, "unconstrained", None, None, None, None, None]
        influential = each.most_influential
        return [
            len(each.events),
            _interval(each.shared.summary()),
            each.median_error and f"{each.median_error:.2g}",
            f"{each.shared.fraction_below(0):.1%}",
            each.bound and with_error(each.bound, each.bound_error or 0),
            influential and influential["event"],
            each.odds and plus_minus(*each.odds),
        ]

    header = ["deviation", "events", "median [5%, 95%]", "its error", "mass below GR", "bound", "matters most", "ln O"]
    rows = [[name, *cells(each)] for name, each in catalogue.deviations.items()]
    return _without_empty_columns("One shared value (bound: 90% limit on its size; errors: bootstrap)", header, rows)


def _population_table(catalogue: Catalogue) -> Table:
    def cells(found: Population) -> list[str]:
        mean, spread = found.mean.summary(), found.spread.summary()
        return [_interval(mean), _interval(spread), f"{spread['q90']:.2g}", f"{found.gr_credible_level:.1%}"]

    rows = [[name, *cells(each.population)] for name, each in catalogue.deviations.items() if each.population]
    caption = "A population (GR's level: the posterior's mass where it is denser than at GR)"
    return Table(caption, ("deviation", "mean", "spread", "90% limit on spread", "GR's level"), rows)


def _event_table(catalogue: Catalogue) -> Table:
    brief = len(catalogue.deviations) > _MOST_INTERVALS
    cells: dict[tuple[str, str], str | None] = {}
    for name, each in catalogue.deviations.items():
        cells |= {(label, name): "no bound" for label in each.unconstrained if label not in each.labels}
        for event in each.events:
            if brief:
                cells[event.label, name] = f"{bound:.2g}" if (bound := each.event_bounds[event.label]) else "no bound"
            else:
                cells[event.label, name] = _interval(summarise(event.samples[name], event.weights))
    odds = {event.label: catalogue.event_odds(event) for event in catalogue.events}
    rows = [[label, own, *(cells.get((label, name)) for name in catalogue.deviations)] for label, own in odds.items()]
    caption = "Each event's 90% limit on the deviation's size" if brief else "Each event, under its own prior"
    return _without_empty_columns(caption, ["event", "ln O", *catalogue.deviations], rows)


def _without_empty_columns(caption: str, header: list[str], rows: list[list]) -> Table:
    kept = [i for i in range(len(header)) if any(row[i] is not None for row in rows)]
    return Table(caption, [header[i] for i in kept], [[row[i] for i in kept] for row in rows])


def _interval(summary: dict[str, float]) -> str:
    width = (summary["q95"] - summary["q05"]) / 2
    return "{} [{}, {}]".format(*(to_precision(summary[key], width) for key in ("median", "q05", "q95")))
