"""The look that every figure shares.

Drawing must cost a small part of a run, and matplotlib's cost lies in axes, ticks, automatic layout and mathtext. So
margins are fixed, ticks are few, and pyplot is never loaded.
"""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dephase.parameters import PARAMETERS

#: Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GR_COLOUR = "#222222"
TRUTH_COLOUR = "#b2182b"


def plain(text: str) -> str:
    """A user's text, protected from being read as mathematics."""
    return text.replace("$", r"\$")


def label(name: str, unit: bool = True) -> str:
    """The axis label of a parameter; a name that the table lacks is shown as it is."""
    if name not in PARAMETERS:
        return plain(name)
    row = PARAMETERS[name]
    # For \mathcal, matplotlib tries to open anything named "cal" in the working folder as a font.
    symbol = row.label.replace(r"\mathcal{M}", "ℳ")
    return f"${symbol}$" + (f" [{row.unit.replace('M_sun', 'M☉')}]" if unit and row.unit else "")


def new_figure(rows: int = 1, columns: int = 1, *, width: float = 7.0, height: float = 4.0, **options: Any) -> Any:
    """(figure, axes) as ``Figure.subplots`` gives them, with room for labels and a title. Sizes are in inches."""
    figure = Figure(figsize=(width, height))
    left, right, bottom, top = 0.9, 0.2, 0.6, 0.35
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
