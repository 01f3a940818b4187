"""The figures and page of the inspiral-merger-ringdown consistency test."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter

from dephase.report.deviations import REGIONS
from dephase.report.figures import COLOURS, axes_or_new, credible_regions, figure_of, mark_gr
from dephase.report.page import Page, Plot, Section, study_section
from dephase.report.posteriors import corner
from dephase.results.consistency import REMNANT, Consistency

#: In cells of the grid. It keeps counting noise out of the contours, and is used for no number.
_SMOOTHING = 1.0


def consistency_contours(found: Consistency, ax: Axes | None = None) -> Axes:
    """Draw the 50% and 90% regions of the differences in final mass and spin, with GR, on ``ax`` or on new axes."""
    ax = axes_or_new(ax, width=5.2, height=4.4)
    for index, (text, each) in enumerate(
        {"flat prior": found.differences, "prior as sampled": found.as_sampled}.items()
    ):
        masses = gaussian_filter(each.masses, _SMOOTHING)
        credible_regions(ax, each.edges, masses, COLOURS[index], filled=index == 0, label=text)
    mark_gr(ax)
    for curve, key in zip(found.differences.marginals, ("xlim", "ylim"), strict=True):
        low, high = min(curve.quantile(0.01), 0), max(curve.quantile(0.99), 0)
        ax.update({key: (low - 0.1 * (high - low), high + 0.1 * (high - low))})
    ax.set(xlabel=r"$\Delta M_f / \bar M_f$", ylabel=r"$\Delta \chi_f / \bar \chi_f$")
    ax.legend(frameon=False, fontsize=9, loc="upper left")
    return ax


def consistency_page(found: Consistency, title: str = "Consistency", settings: Mapping[str, Any] | None = None) -> Page:
    """The report, which ends with the study's ``settings`` if they are given."""
    parts = {part: (found.runs[part].gr.samples, None) for part in ("inspiral", "post-inspiral")}
    remnants = corner(found.runs["whole"].gr.samples, REMNANT, legend="whole", others=parts)
    caption = (
        "The inspiral's final mass and spin less the post-inspiral's, each over the mean of the two. The contours hold "
        "50% and 90% of the posterior."
    )
    plots = [
        Plot("differences", figure_of(consistency_contours(found)), caption),
        Plot("remnants", remnants, f"The remnant from each band, split at {found.split_frequency:.4g} Hz. {REGIONS}"),
    ]
    return Page(
        title, found.summary(), [Section("The remnant", plots), *([study_section(settings)] if settings else [])]
    )
