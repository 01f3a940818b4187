"""The report of a population: each bound against time, and the sources that give it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dephase.report.figures import COLOURS, axes_or_new, figure_of, label
from dephase.report.page import Page, Plot, Section, study_section
from dephase.results.population import PopulationResult

_MOST_DRAWN = 3000  # of the detected sources, as a backdrop


def bound_against_time(result: PopulationResult, name: str, ax: Axes | None = None) -> Axes:
    """The 90% limit on the deviation ``name`` as sources come in, drawn on ``ax`` or on new axes."""
    ax, curve = axes_or_new(ax, height=3.4), result.against_time(name)
    ax.loglog(curve.get("years", curve["sources"]), curve["bound"], color=COLOURS[0])
    ax.set(xlabel="years" if result.years else "sources", ylabel=f"90% limit on {label(name)}")
    return ax


def leading_sources(result: PopulationResult, name: str, ax: Axes | None = None) -> Axes:
    """The detected sources in mass and redshift, with those that give half of the information on ``name`` marked."""
    ax, table, leading = axes_or_new(ax), result.table, result.combined[name].leading
    x, y, seen = table["total_mass_source"], table["redshift"], np.flatnonzero(table["detected"])[:_MOST_DRAWN]
    ax.loglog(x[seen], y[seen], ".", color="#bbbbbb", markersize=3, label="detected", rasterized=True)
    shown = leading[:_MOST_DRAWN]
    ax.loglog(
        x[shown],
        y[shown],
        "o",
        color=COLOURS[5],
        markersize=3,
        label=f"the {len(leading):,} that give half",
        rasterized=True,
    )
    ax.set(xlabel=label("total_mass_source"), ylabel="redshift")
    ax.legend(frameon=False, loc="lower right")
    return ax


def population_page(result: PopulationResult, title: str, settings: Mapping[str, Any]) -> Page:
    """The summary, two figures for each deviation that is bounded, and the study."""
    sections = [
        Section(
            name,
            [
                Plot(
                    f"time-{name}",
                    figure_of(bound_against_time(result, name)),
                    "The limit as sources come in. Each step is a loud one.",
                ),
                Plot(
                    f"sources-{name}",
                    figure_of(leading_sources(result, name)),
                    "Which sources give the limit, by their Fisher matrices.",
                ),
            ],
        )
        for name, each in result.combined.items()
        if each.total
    ]
    return Page(f"Population: {title}", result.summary(), [*sections, study_section(settings)])
