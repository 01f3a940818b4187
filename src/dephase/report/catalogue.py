"""The page of several events combined, and the figures of one deviation across them."""

import numpy as np
from matplotlib.axes import Axes

from dephase.analysis.catalogue import Catalogue
from dephase.analysis.combined_deviation import CombinedDeviation
from dephase.errors import InputError
from dephase.report.across_terms import population_contours, term_violins, upper_bounds
from dephase.report.campaign import odds_distributions
from dephase.report.deviations import deviation_sections
from dephase.report.figures import COLOURS, GR_COLOUR, axes_or_new, figure_of, label, plain
from dephase.report.latex import events_table
from dephase.report.page import Listing, Page, Plot, Section
from dephase.results.summary import Summary

_NAMED_EVENTS = len(COLOURS)
#: The likelihoods' axis reaches at most so many of the shared value's 99% intervals to either side of it.
_REACH = 4.0


def event_likelihoods(catalogue: Catalogue, name: str, ax: Axes | None = None) -> Axes:
    """Draw each event's likelihood of the deviation ``name``, and the shared value's posterior, on ``ax`` or new axes.

    All are scaled to a peak of one.
    """
    combined = catalogue.deviations.get(name)
    if combined is None or (shared := combined.shared) is None:
        raise InputError(f"the catalogue has no likelihood of {name}")
    ax, labels = axes_or_new(ax, width=7.0, height=3.6), combined.labels
    named = len(labels) <= _NAMED_EVENTS
    for number, (likelihood, text) in enumerate(zip(combined.likelihoods, labels, strict=True)):
        colour, key = (
            (COLOURS[number], plain(text)) if named else (COLOURS[4], None if number else f"{len(labels)} events")
        )
        ax.plot(likelihood.grid, np.exp(likelihood.ln_values), color=colour, alpha=1 if named else 0.4, lw=1, label=key)
    peak_scaled = shared.density / shared.density.max()
    ax.fill_between(shared.centres, peak_scaled, color=GR_COLOUR, alpha=0.45, lw=0, label="shared value", zorder=3)
    ax.axvline(0, color=GR_COLOUR, linestyle="--", linewidth=1, label="GR")
    lows, highs = np.transpose([likelihood.sampled for likelihood in combined.likelihoods])
    low, high = shared.quantile(0.005), shared.quantile(0.995)
    left, right = max(lows.min(), low - _REACH * (high - low)), min(highs.max(), high + _REACH * (high - low))
    ax.set(xlim=(min(0, left), max(0, right)), ylim=(0, 1.05), xlabel=label(name), ylabel="Likelihood / peak")
    ax.legend(frameon=False, fontsize=9)
    return ax


def catalogue_page(catalogue: Catalogue, summary: Summary, background: np.ndarray | None = None) -> Page:
    """The report; ``background`` holds ln O of the background's catalogues of as many sources."""
    sections = []
    if background is not None:
        figure = odds_distributions({"background": background}, catalogue.ln_odds)
        caption = "The observed odds among those of as many simulated sources that obey GR."
        sections.append(Section("Against the background", [Plot("background", figure, caption)]))
    constrained = [term for term in catalogue.deviations.values() if term.constrained]
    if constrained:
        sections.append(Section("All deviations", _overview(catalogue, constrained)))
    if joint := catalogue.joint:
        pca = joint.pca
        own = deviation_sections(joint.samples, pca.directions, pca.std, weights=joint.weights, prefix="joint-")
        sections += [Section(f"Shared jointly: {section.title.lower()}", section.blocks) for section in own]
    for number, term in enumerate(constrained, 1):
        # A foreign file's column may have any name, which must not become a path.
        name, stem = term.name, term.name if term.name.isidentifier() else str(number)
        caption = "Each event with its prior divided out, and their product."
        plots = [Plot(f"shared-{stem}", figure_of(event_likelihoods(catalogue, name)), caption)]
        if term.population:
            caption = "A Gaussian population of values. The contours hold 50% and 90% of the posterior."
            plots.append(Plot(f"population-{stem}", figure_of(population_contours(catalogue, [name])), caption))
        sections.append(Section(name, plots))
    text = (
        "Medians and 90% intervals under a flat prior. Dots mark a term that is unconstrained, and a dash one not used."
    )
    sections.append(Section("The events, in LaTeX", [text, Listing(events_table(catalogue))]))
    count = len(catalogue.labels)
    return Page(f"Catalogue of {count} event{'s' * (count > 1)}", summary, sections)


def _overview(catalogue: Catalogue, constrained: list[CombinedDeviation]) -> list[Plot]:
    caption = (
        "Filled: one value shared by all events, with its median and 90% interval. Outline: the value that a Gaussian "
        "population predicts for one more event."
    )
    plots = [Plot("violins", figure_of(term_violins(catalogue)), caption)]
    if any(term.has_any_bound for term in constrained):
        caption = (
            "Each event's upper limit, and that on a value which all share. A term without a bound has no mark. If any "
            "post-Newtonian term has a bound, only such terms are shown."
        )
        plots.append(Plot("bounds", figure_of(upper_bounds(catalogue)), caption))
    if sum(term.population is not None for term in constrained) > 1:
        caption = "The 90% region of each deviation's Gaussian population. In GR both the mean and the spread are zero."
        plots.append(Plot("populations", figure_of(population_contours(catalogue)), caption))
    return plots
