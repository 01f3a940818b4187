"""The figures and page of several events combined."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from dephase.analysis.catalogue import Catalogue, CombinedDeviation
from dephase.report.campaign import odds_distributions
from dephase.report.figures import COLOURS, GR_COLOUR, label, new_figure, plain
from dephase.report.page import Page, Plot, Section
from dephase.results.summary import Summary
from dephase.stats.hierarchy import Curve

_NAMED_EVENTS = len(COLOURS)


def _central(curve: Curve, share: float) -> np.ndarray:
    return np.interp([0.5 - share / 2, 0.5 + share / 2], np.cumsum([0, *curve.masses]), curve.edges)


def shared_figure(name: str, combined: CombinedDeviation, labels: Sequence[str]) -> Figure:
    """Each event's likelihood and the posterior of one shared value, all scaled to a peak of one."""
    figure, panel = new_figure(height=3.6)
    named = len(labels) <= _NAMED_EVENTS
    for number, (likelihood, text) in enumerate(zip(combined.likelihoods, labels, strict=True)):
        style = {"label": plain(text)} if named else {"color": COLOURS[4], "alpha": 0.3}
        if not named and number == 0:
            style["label"] = f"{len(labels)} events"
        panel.plot(likelihood.grid, np.exp(likelihood.ln_values), linewidth=1, **style)
    shared = combined.shared
    assert shared is not None
    peak_scaled = shared.density / shared.density.max()
    panel.fill_between(shared.centres, peak_scaled, color=GR_COLOUR, alpha=0.45, label="shared value", zorder=3)
    panel.axvline(0, color=GR_COLOUR, linestyle="--", linewidth=1, label="GR")
    lows, highs = np.transpose([likelihood.sampled for likelihood in combined.likelihoods])
    panel.set_xlim(min(0, np.quantile(lows, 0.1, method="lower")), max(0, np.quantile(highs, 0.9, method="higher")))
    panel.set(ylim=(0, 1.05), xlabel=label(name), ylabel="Likelihood / peak")
    panel.legend(frameon=False, fontsize=9)
    return figure


def population_figure(name: str, combined: CombinedDeviation) -> Figure:
    """The joint posterior of the population's mean and spread, and each marginal."""
    population = combined.population
    assert population is not None
    mean, spread = population.mean, population.spread
    figure, (joint, *marginals) = new_figure(1, 3, width=10, height=3.3)
    order = np.argsort(population.density, axis=None)[::-1]
    masses = (population.density * np.outer(np.diff(mean.edges), np.diff(spread.edges))).ravel()[order]
    levels = population.density.ravel()[order][np.searchsorted(np.cumsum(masses), [0.9, 0.5])]
    for level in levels:
        bands = [level, 2 * population.density.max()]
        joint.contourf(mean.centres, spread.centres, population.density.T, bands, colors=COLOURS[0], alpha=0.35)
    joint.plot(0, 0, "*", color=GR_COLOUR, markersize=11, clip_on=False, zorder=5)
    joint.annotate("GR", (0, 0), (6, 6), textcoords="offset points")
    low, high = _central(mean, 0.995)
    margin = 0.1 * (high - low)
    limits = (min(low, 0) - margin, max(high, 0) + margin), (0, _central(spread, 0.98)[1] * 1.1)
    names = f"Mean of {label(name)}", f"Spread of {label(name)}"
    joint.set(xlim=limits[0], ylim=limits[1], xlabel=names[0], ylabel=names[1])
    for panel, curve, span, text in zip(marginals, (mean, spread), limits, names, strict=True):
        panel.fill_between(curve.centres, curve.density, alpha=0.55)
        panel.axvline(0, color=GR_COLOUR, linestyle="--", linewidth=1)
        panel.set(xlim=span, ylim=(0, None), xlabel=text, ylabel="Density")
    return figure


def catalogue_page(catalogue: Catalogue, summary: Summary, background: np.ndarray | None = None) -> Page:
    """The report; ``background`` holds ln O of the background's catalogues of as many sources."""
    sections = []
    if background is not None:
        figure = odds_distributions({"background": background}, catalogue.ln_odds)
        caption = "The observed odds among those of as many simulated sources that obey GR."
        sections.append(Section("Against the background", [Plot("background", figure, caption)]))
    labels = catalogue.labels
    for number, (name, combined) in enumerate(catalogue.deviations.items(), 1):
        if combined.shared is None:
            continue
        # A foreign file's column may have any name, which must not become a path.
        stem = name if name.isidentifier() else str(number)
        caption = "Each event with its prior divided out, and their product."
        plots = [Plot(f"shared-{stem}", shared_figure(name, combined, combined.labels), caption)]
        if combined.population is not None:
            caption = "A Gaussian population of values. The contours hold 50% and 90% of the posterior."
            plots.append(Plot(f"population-{stem}", population_figure(name, combined), caption))
        sections.append(Section(name, plots))
    return Page(f"Catalogue of {len(labels)} event{'s' * (len(labels) > 1)}", summary, sections)
