"""Figures that set a catalogue's deviations side by side. Each returns its axes, for the caller to restyle."""

from collections.abc import Sequence
from itertools import cycle, product
from math import floor, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from dephase.analysis.catalogue import Catalogue
from dephase.analysis.combined_deviation import CombinedDeviation
from dephase.errors import InputError
from dephase.parameters import POST_NEWTONIAN
from dephase.report.figures import COLOURS, GR_COLOUR, axes_or_new, credible_regions, label, mark_gr, plain
from dephase.report.posteriors import draw_interval, draw_violin
from dephase.stats.hierarchy import enclosing_density

#: A violin is drawn on so many cells, and ends where its density falls below this share of its peak.
_CELLS, _FAINTEST = 400, 0.01
#: In its own unit, each shared value's 99% interval lies within ±1, and the violins' axis reaches this far.
_VIOLIN_REACH = 2.0
#: Each event's bounds get a colour and a marker of their own. More events than those tell apart are all grey.
_EVENT_STYLES = list(product("os^v", COLOURS))
_GREY = "#999999"


def term_violins(catalogue: Catalogue, names: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Draw a violin for each of the deviations ``names`` (default: all that are constrained), on ``ax`` or new axes.

    The filled one is the posterior of a value that all events share, with its median and 90% interval. The outline is
    the value that the population predicts for one more event. The terms differ greatly in size, so each is drawn in a
    round unit of its own, which stands under its name. The i-th term is at x = i.
    """
    terms = _chosen(catalogue, names)
    ax = axes_or_new(ax, width=max(0.75 * len(terms) + 1.4, 4.5), height=3.9, bottom=0.7)
    edges, texts, named = np.linspace(-_VIOLIN_REACH, _VIOLIN_REACH, _CELLS + 1), [], set[str]()
    for place, term in enumerate(terms):
        assert term.shared is not None
        unit = _round_above(term.shared.bound(0.99))
        shared = np.diff([term.shared.fraction_below(edge) for edge in unit * edges])
        shapes = [("shared value", shared, COLOURS[0], 0.4)]
        if term.population:
            shapes.append(("population", term.population.predicted(unit * edges), COLOURS[5], 0.0))
        for text, masses, colour, fill in shapes:
            visible = np.flatnonzero(masses > _FAINTEST * masses.max())
            span, key = slice(visible[0], visible[-1] + 1), None if text in named else text
            values, widths = (edges[1:] + edges[:-1])[span] / 2, 0.42 * masses[span] / masses.max()
            draw_violin(ax, place, values, widths, colour, fill, label=key)
            named.add(text)
        draw_interval(ax, place, [term.shared.quantile(level) / unit for level in (0.05, 0.5, 0.95)], 0.1, COLOURS[0])
        texts.append(f"{label(term.name)}\n{_unit_text(unit)}")
    ax.axhline(0, color=GR_COLOUR, linestyle="--", linewidth=1, label="GR")
    ax.set_xticks(range(len(terms)), texts)
    ax.set(xlim=(-0.6, len(terms) - 0.4), ylim=edges[[0, -1]], ylabel="Deviation, in the unit under its name")
    ax.legend(frameon=False, fontsize=9, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.99))
    return ax


def upper_bounds(catalogue: Catalogue, names: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Draw each event's 90% limit on a deviation's size, and the shared value's, on ``ax`` or on new axes.

    ``names`` are by default the dchi terms that have a bound, which are labelled by their post-Newtonian order, or all
    constrained deviations if there is no such term. The i-th term is at x = i.
    """
    orders = [name for name, term in catalogue.deviations.items() if name in POST_NEWTONIAN and term.has_any_bound]
    terms = _chosen(catalogue, names or sorted(orders, key=POST_NEWTONIAN.__getitem__))
    bounds = {event: [term.event_bounds.get(event) for term in terms] for event in catalogue.labels}
    bounds = {event: own for event, own in bounds.items() if any(own)}
    ax = axes_or_new(ax, width=max(0.6 * len(terms) + 3.2, 5.5), height=4.6, right=2.0)
    named, places = len(bounds) <= len(_EVENT_STYLES), np.arange(len(terms))
    styles = _EVENT_STYLES if named else cycle([("o", _GREY)])
    for number, ((event, own), (marker, colour)) in enumerate(zip(bounds.items(), styles, strict=False)):
        text = plain(event) if named else None if number else f"{len(bounds)} events"
        shift = 0.5 * ((number + 0.5) / len(bounds) - 0.5)  # so that equal bounds do not hide each other
        ax.plot(places + shift, np.array(own, dtype=float), marker, color=colour, markersize=4, label=text)
    combined = np.array([term.bound for term in terms], dtype=float)
    ax.plot(places, combined, "_", color=GR_COLOUR, markersize=22, markeredgewidth=2.5, label="shared value")
    ax.set_xticks(places, [_order_text(term.name) for term in terms])
    ax.set(xlim=(-0.6, len(terms) - 0.4), yscale="log", ylabel="90% limit on the deviation's size")
    ax.set_xlabel("Post-Newtonian order" if all(term.name in POST_NEWTONIAN for term in terms) else "Deviation")
    ax.yaxis.set_major_locator(LogLocator(numticks=12))
    ax.grid(axis="y", color="#e5e5e5")
    ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1.02, 1.04), labelspacing=0.3)
    return ax


def population_contours(catalogue: Catalogue, names: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Draw the posterior of each population's mean μ and spread σ, with GR at (0, 0), on ``ax`` or on new axes.

    ``names`` are by default all constrained deviations. A single one has its 50% and 90% regions in its own units.
    Several have their 90% regions, each in a round unit that the legend gives.
    """
    terms = _chosen(catalogue, names)
    if not (populations := {term.name: term.population for term in terms if term.population}):
        raise InputError("a population needs two events or more")
    alone = len(populations) == 1
    ax = axes_or_new(ax, width=5.0 if alone else 7.0, height=4.2, right=0.2 if alone else 2.0)
    styles, reaches = cycle(product(("solid", "dashed", "dotted", "dashdot"), COLOURS)), []
    for (name, found), (style, colour) in zip(populations.items(), styles, strict=False):
        # The outermost cells of the 90% region set the unit and the axes' limits.
        rows, columns = np.nonzero(found.density >= enclosing_density(found.density, found.masses, 0.9))
        reach = np.array(
            [found.mean.edges[rows.min()], found.mean.edges[rows.max() + 1], found.spread.edges[columns.max() + 1]]
        )
        unit = 1.0 if alone else _round_above(np.abs(reach).max())
        text = None if alone else f"{label(name)}  {_unit_text(unit)}"
        edges, shares = (found.mean.edges / unit, found.spread.edges / unit), (0.9, 0.5) if alone else (0.9,)
        credible_regions(ax, edges, found.masses, colour, shares=shares, filled=alone, style=style, label=text)
        reaches.append(reach / unit)
    mark_gr(ax)
    (low, _, _), (_, high, top) = np.min(reaches, axis=0).clip(max=0), np.max(reaches, axis=0).clip(min=0)
    of = f" of {label(next(iter(populations)))}" if alone else ", in the legend's unit"
    ax.set(xlim=(low - 0.1 * (high - low), high + 0.1 * (high - low)), ylim=(0, 1.1 * top))
    ax.set(xlabel=f"Mean μ{of}", ylabel=f"Spread σ{of}")
    if not alone:
        ax.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1.04))
    return ax


def _chosen(catalogue: Catalogue, names: Sequence[str] | None) -> list[CombinedDeviation]:
    constrained = [name for name, term in catalogue.deviations.items() if term.constrained]
    if not constrained:
        raise InputError("the catalogue constrains no deviation, so there is nothing to draw")
    wanted = [names] if isinstance(names, str) else names or constrained
    if missing := [name for name in wanted if name not in constrained]:
        raise InputError(f"the catalogue does not constrain {', '.join(missing)}, but only {', '.join(constrained)}")
    return [catalogue.deviations[name] for name in wanted]


def _round_above(size: float) -> float:
    """The next of 1, 2, 5, 10, … times a power of ten."""
    return next(x for step in (1, 2, 5, 10) if (x := float(f"{step}e{floor(log10(size))}")) >= size)


def _unit_text(unit: float) -> str:
    digit, exponent = f"{unit:.0e}".split("e")
    return f"×{unit:g}" if -3 <= int(exponent) <= 3 else rf"$\times{digit}{{\cdot}}10^{{{int(exponent)}}}$"


def _order_text(name: str) -> str:
    if name not in POST_NEWTONIAN:
        return label(name)
    twice, logarithmic = POST_NEWTONIAN[name]
    return f"{twice / 2:g}".replace("-", "−") + " (log)" * logarithmic
