"""The look that every figure shares.

Drawing must cost a small part of a run, and matplotlib's cost lies in axes, ticks, automatic layout and mathtext. So
margins are fixed, ticks are few, and pyplot is never loaded.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dephase.parameters import PARAMETERS
from dephase.stats.hierarchy import enclosing_density

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GR_COLOUR = "#222222"
TRUTH_COLOUR = "#b2182b"


def plain(text: str) -> str:
    """A user's text, protected from being read as mathematics."""
    # A legend would skip a text that starts with an underscore.
    return " " * text.startswith("_") + text.replace("$", r"\$")


def label(name: str, unit: bool = True) -> str:
    """The axis label of a parameter; a name that the table lacks is shown as it is."""
    if name not in PARAMETERS:
        return plain(name)
    row = PARAMETERS[name]
    # For \mathcal, matplotlib tries to open anything named "cal" in the working folder as a font.
    symbol = row.label.replace(r"\mathcal{M}", "ℳ")
    return f"${symbol}$" + (f" [{row.unit.replace('M_sun', 'M☉')}]" if unit and row.unit else "")


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = 7.0,
    height: float = 4.0,
    right: float = 0.2,
    bottom: float = 0.6,
    **options: Any,
) -> Any:
    """(figure, axes) as ``Figure.subplots`` gives them, with room for labels and a title.

    The sizes, and the margins ``right`` and ``bottom``, are in inches.
    """
    figure = Figure(figsize=(width, height))
    left, top = 0.9, 0.35
    across, down = (0.25 if options.get("sharey") else 0.95), (0.2 if options.get("sharex") else 0.85)
    margins = {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
        "wspace": across * columns / (width - left - right - across * (columns - 1)),
        "hspace": down * rows / (height - bottom - top - down * (rows - 1)),
    }
    axes = figure.subplots(rows, columns, gridspec_kw=margins, **options)
    for panel in figure.axes:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, axes


def axes_or_new(ax: Axes | None, **sizes: Any) -> Axes:
    """The caller's axes, or else those of a ``new_figure`` of these sizes."""
    return new_figure(**sizes)[1] if ax is None else ax


def figure_of(ax: Axes) -> Figure:
    """The figure of axes that ``axes_or_new`` made."""
    return cast(Figure, ax.figure)


def mark_gr(ax: Axes) -> None:
    """A star at the origin."""
    ax.plot(0, 0, "*", color=GR_COLOUR, markersize=11, clip_on=False, zorder=5)
    ax.annotate("GR", (0, 0), (6, 6), textcoords="offset points")


def credible_regions(
    ax: Axes,
    edges: Sequence[np.ndarray] | np.ndarray,
    masses: np.ndarray,
    colour: Any,
    *,
    shares: Sequence[float] = (0.9, 0.5),
    filled: bool = True,
    style: str = "solid",
    label: str | None = None,
) -> None:
    """Draw the smallest regions that hold some ``shares`` of a posterior, the largest first.

    ``masses`` has shape (nx, ny), for the cells between the two arrays of ``edges``. A region that reaches the end of
    the grid is drawn up to it.
    """
    density = masses / np.outer(*map(np.diff, edges))
    x, y = (np.concatenate([own[:1], (own[1:] + own[:-1]) / 2, own[-1:]]) for own in edges)
    heights = np.pad(density.T, 1, "edge")
    for level in (enclosing_density(density, masses, share) for share in shares):
        if filled:
            ax.contourf(x, y, heights, [level, 2 * density.max()], colors=[colour], alpha=0.3)
        ax.contour(x, y, heights, [level], colors=[colour], linewidths=1.1, linestyles=style)
    ax.plot([], [], color=colour, linestyle=style, linewidth=1.1, label=label)
