"""Corner plots, violins and PCA directions, on ordinary axes.

Margins are fixed in inches, and only the outer panels have ticks, since automatic layout and ticks cost most.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from dephase.parameters import DEVIATIONS
from dephase.report.figures import COLOURS, GR_COLOUR, TRUTH_COLOUR, label, plain
from dephase.stats.hierarchy import enclosing_density
from dephase.stats.summary import quantiles

Samples = Mapping[str, np.ndarray]
_BINS = 48
_GPS_TIME = 6e8  # s; earlier than any detector's data
#: The bins' centres on [0, 1], between its two ends.
_GRID = np.concatenate([[0], (np.arange(_BINS) + 0.5) / _BINS, [1]])


@dataclass(frozen=True)
class _Scale:
    """The range of one parameter, mapped to [0, 1]."""

    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> _Scale:
        """The range of the samples, apart from stragglers."""
        low, high = quantiles(values, [0.001, 0.999], weights)
        return cls(low, high) if high > low else cls(low - 1e-3 * (abs(low) or 1), low + 1e-3 * (abs(low) or 1))

    @classmethod
    def around(cls, scales: Sequence[_Scale], marks: Sequence[float], reach: float) -> _Scale:
        """Hold these ranges, and each mark that lies within ``reach`` times their span."""
        low, high = min(scale.low for scale in scales), max(scale.high for scale in scales)
        span = high - low
        near = [mark for mark in marks if low - reach * span < mark < high + reach * span]
        low, high = min([low, *near]), max([high, *near])
        margin = 0.06 * (high - low)
        return cls(low - margin, high + margin)

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    def __call__(self, value: Any) -> Any:
        return (value - self.low) / (self.high - self.low)

    def value(self, position: Any) -> Any:
        return self.low + position * (self.high - self.low)


def _density(coordinates: Sequence[np.ndarray], weights: np.ndarray | None) -> np.ndarray:
    """A smoothed histogram on the unit square or line, scaled to a peak of 1.

    The kernel follows the samples' covariance, so a thin ridge stays thin. Dividing by the kernel's share inside the
    square keeps a posterior that a prior edge cuts from being drawn as if it fell off there.
    """
    points = np.array(coordinates)
    dimension = len(points)
    counts, _ = np.histogramdd(points.T, _BINS, [(0, 1)] * dimension, weights=weights)
    effective = points.shape[1] if weights is None else weights.sum() ** 2 / (weights**2).sum()
    spread = np.atleast_2d(np.cov(np.clip(points, 0, 1), aweights=weights, ddof=0)) * _BINS**2
    covariance = 0.7 * effective ** (-2 / (dimension + 4)) * spread + 0.3 * np.eye(dimension)
    shape, axes = (2 * _BINS,) * dimension, tuple(range(dimension))
    waves = 2 * np.pi * np.array(np.meshgrid(*[np.fft.fftfreq(2 * _BINS)] * dimension, indexing="ij"))
    kernel = np.exp(-0.5 * np.einsum("i...,ij,j...->...", waves, covariance, waves))
    smooth, share = (
        np.fft.ifftn(np.fft.fftn(grid, shape, axes) * kernel).real[(slice(_BINS),) * dimension]
        for grid in (counts, np.ones_like(counts))
    )
    density = np.maximum(smooth, 0) / share
    return density / (density.max() or 1.0)


def _regions(density: np.ndarray, share: float) -> list[np.ndarray]:
    """Closed outlines, on the unit square, of the smallest region that holds a share of the probability."""
    level = enclosing_density(density, density, share)
    outlines: Any = contour_generator(_GRID, _GRID, np.pad(density.T, 1), line_type="Separate").lines(0.999 * level)
    return outlines


def _marks(name: str, gr: Sequence[str] | None, truth: Mapping[str, float] | None) -> dict[str, float]:
    marks = {"GR": 0.0} if name in (DEVIATIONS if gr is None else gr) else {}
    return marks | ({"injected": truth[name]} if truth and name in truth else {})


_MARK_STYLES = {"injected": (TRUTH_COLOUR, "solid"), "GR": (GR_COLOUR, "dashed")}


def _panel(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes without ticks, placed in inches from the figure's lower left corner."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up), xticks=[], yticks=[])


def _tick(panel: Axes, side: Literal["x", "y"], intervals: int, rotation: float = 0) -> None:
    getattr(panel, f"{side}axis").set_major_locator(MaxNLocator(intervals, steps=[1, 2, 4, 5, 10]))
    panel.tick_params(side, labelsize=8, labelrotation=rotation, length=3, pad=2)
    # matplotlib prints ten digits of an offset, so that of a GPS time must be a whole second.
    low = getattr(panel, f"get_{side}lim")()[0]
    offset = np.floor(low) if low > _GPS_TIME else True
    # Importing gwpy turns mathtext on, which is slow, and makes an offset too long for its panel.
    panel.ticklabel_format(axis=side, scilimits=(-3, 5), useOffset=offset, useMathText=False)
    getattr(panel, f"{side}axis").get_offset_text().set_fontsize(7)


def _legend(figure: Figure, keys: Sequence[tuple[str, str, Any]], **options: Any) -> None:
    """Each key is a text, a colour and a line style."""
    if keys:
        handles = [Line2D([], [], color=colour, linestyle=style, linewidth=1.2) for _, colour, style in keys]
        figure.legend(handles, [plain(text) for text, _, _ in keys], frameon=False, fontsize=9, **options)


def corner(
    samples: Samples,
    names: Sequence[str] | None = None,
    *,
    weights: np.ndarray | None = None,
    truth: Mapping[str, float] | None = None,
    gr: Sequence[str] | None = None,
    legend: str = "",
    others: Mapping[str, tuple[Samples, np.ndarray | None]] | None = None,
) -> Figure:
    """Marginal posteriors, and the 50% and 90% regions of each pair.

    GR is marked at zero for the names in ``gr`` (by default every deviation), and ``truth`` as the injection.
    ``others`` maps a legend to further (samples, weights), drawn as outlines wherever they have the parameters.
    The figure's ``axes`` run along each row from the top, and are in the parameters' own units.
    """
    names = list(names or samples)
    clouds = {legend: (samples, weights), **(others or {})}
    marks = {name: _marks(name, gr, truth) for name in names}
    # Each cloud is smoothed over its own range, so a narrow one keeps its detail on a wide scale.
    ranges = [{name: _Scale.of(s[name], w) for name in names if name in s} for s, w in clouds.values()]
    scales = {n: _Scale.around([own[n] for own in ranges if n in own], list(marks[n].values()), 1.0) for n in names}
    shown = {name: {mark: x for mark, x in marks[name].items() if 0 < scales[name](x) < 1} for name in names}
    margin, pitch = 1.0, float(np.clip(7.5 / len(names), 0.8, 2.2))
    side, size = pitch - 0.06, margin + pitch * len(names) + 0.1
    figure = Figure(figsize=(size + (1.8 if len(names) == 1 else 0), size))
    for row, column in zip(*np.tril_indices(len(names)), strict=True):
        x, y = names[column], names[row]
        panel = _panel(figure, margin + pitch * column, margin + pitch * (len(names) - 1 - row), side, side)
        panel.set(xlim=scales[x].ends, ylim=(0, 1.08) if x == y else scales[y].ends)
        for index, (cloud, own) in enumerate(zip(clouds.values(), ranges, strict=True)):
            if x in own and y in own:
                _draw_cloud(panel, *cloud, {x: own[x], y: own[y]}, index)
        for mark, (colour, style) in _MARK_STYLES.items():
            for draw, name in [(panel.axvline, x), (panel.axhline, y)][: 1 + (x != y)]:
                if mark in shown[name]:
                    draw(shown[name][mark], color=colour, linestyle=style, linewidth=0.9)
        if row == len(names) - 1:
            # Slanted labels would run into those of the next panel, if the panels are small.
            _tick(panel, "x", *((4, 45) if pitch > 1.2 else (3, 90)))
            panel.set_xlabel(label(x))
            panel.xaxis.set_label_coords(0.5, -0.72 / side)
        if column == 0 and row:
            _tick(panel, "y", 4 if pitch > 1.2 else 3)
            panel.set_ylabel(label(y))
            # Above the panel, where it usually stands, a scale's offset would seem to belong to the next one.
            panel.yaxis.get_offset_text().set(x=0.03, verticalalignment="top")
            panel.yaxis.OFFSETTEXTPAD = -2
            panel.set_zorder(1)  # a long offset runs on over the next panel
            panel.yaxis.set_label_coords(-0.7 / side, 0.5)
    keys = [(text, COLOURS[i % len(COLOURS)], "solid") for i, text in enumerate(clouds) if text]
    for mark, look in _MARK_STYLES.items():
        if any(mark in marks[name] for name in names):
            keys.append((mark if any(mark in shown[name] for name in names) else f"{mark} (off the scale)", *look))
    _legend(figure, keys, loc="upper right")
    return figure


def _draw_cloud(
    panel: Axes, samples: Samples, weights: np.ndarray | None, scales: Mapping[str, _Scale], index: int
) -> None:
    """The density of one parameter, or the regions of two, which are filled for the first cloud of a figure."""
    colour, (across, *up) = COLOURS[index % len(COLOURS)], scales.values()
    density = _density([scale(np.asarray(samples[name])) for name, scale in scales.items()], weights)
    if not up:
        panel.plot(across.value(_GRID), np.pad(density, 1), color=colour, linewidth=1.3)
        return
    low, high = np.transpose([across.ends, up[0].ends])
    outlines = ([Path(low + (high - low) * outline) for outline in _regions(density, share)] for share in (0.9, 0.5))
    regions, fill = [Path.make_compound_path(*own) for own in outlines], "none" if index else to_rgba(colour, 0.3)
    panel.add_collection(PathCollection(regions, facecolors=fill, edgecolors=colour, linewidths=0.8), autolim=False)


def violins(
    samples: Samples,
    names: Sequence[str] | None = None,
    *,
    weights: np.ndarray | None = None,
    truth: Mapping[str, float] | None = None,
) -> Figure:
    """A violin for each deviation or component, with its median, 90% interval and GR at zero.

    Each has one of the figure's ``axes``, and so its own scale.
    """
    names = list(names or samples)
    pitch, bottom, height, left = float(np.clip(9.5 / len(names), 1.05, 1.8)), 0.45, 2.6, 0.55
    figure = Figure(figsize=(max(pitch * len(names) + 0.15, 2.6), bottom + height + 0.55))
    for index, name in enumerate(names):
        values, marks = np.asarray(samples[name]), _marks(name, names, truth)
        own, panel = _Scale.of(values, weights), _panel(figure, index * pitch + left, bottom, pitch - left, height)
        panel.set(xlim=(-1, 1), ylim=_Scale.around([own], list(marks.values()), np.inf).ends, xlabel=label(name))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        _tick(panel, "y", 6)
        draw_violin(panel, 0, own.value(_GRID), 0.9 * np.pad(_density([own(values)], weights), 1, "edge"), COLOURS[0])
        draw_interval(panel, 0, quantiles(values, [0.05, 0.5, 0.95], weights), 0.14 / (pitch - left), COLOURS[0])
        for mark, (colour, style) in _MARK_STYLES.items():
            if mark in marks:
                panel.axhline(marks[mark], color=colour, linestyle=style, linewidth=1.1)
    used = [mark for mark in ("GR", "injected") if any(mark in _marks(name, names, truth) for name in names)]
    _legend(figure, [(mark, *_MARK_STYLES[mark]) for mark in used], loc="upper left", ncols=2, borderaxespad=0.1)
    return figure


def draw_violin(
    ax: Axes, place: float, values: np.ndarray, widths: np.ndarray, colour: str, fill: float = 0.35, **options: Any
) -> None:
    """An outline about x = ``place``, with half-``widths`` at some ``values`` of y, and a ``fill`` of that opacity."""
    outline = np.column_stack([place + np.r_[widths, -widths[::-1]], np.r_[values, values[::-1]]])
    shape = PolyCollection([outline], facecolors=to_rgba(colour, fill), edgecolors=colour, linewidths=0.8, **options)
    ax.add_collection(shape, autolim=False)


def draw_interval(ax: Axes, place: float, ends: Sequence[float] | np.ndarray, width: float, colour: str) -> None:
    """A bar at x = ``place`` over the outer two of three ``ends``, with a tick of half-``width`` at the middle."""
    low, median, high = ends
    x, y = [place, place, np.nan, place - width, place + width], [low, high, np.nan, median, median]
    ax.plot(x, y, color=colour, linewidth=1.8, solid_capstyle="butt")


def pca_directions(names: Sequence[str], directions: np.ndarray, std: Sequence[float] | np.ndarray) -> Figure:
    """The weight of each deviation in each component. ``directions`` has one unit vector a row, narrowest first."""
    left, bottom, across, down = 1.65, 0.45, 0.68 * len(names), 0.36 * len(directions)
    figure = Figure(figsize=(left + across + 0.15, bottom + down + 0.15))
    panel = _panel(figure, left, bottom, across, down)
    edges = (np.arange(count + 1) - 0.5 for count in (len(names), len(directions)))
    panel.pcolormesh(*edges, directions, cmap="RdBu", vmin=-1.2, vmax=1.2, edgecolors="white")
    for (row, column), weight in np.ndenumerate(directions):
        if abs(weight) >= 0.005:
            text, colour = f"{weight:.2f}".replace("-", "−"), "white" if abs(weight) > 0.7 else "black"
            panel.text(column, row, text, size=9, color=colour, ha="center", va="center")
    panel.set_xticks(range(len(names)), map(label, names))
    panel.set_yticks(range(len(directions)), [f"PC {row}   σ = {width:.2g}" for row, width in enumerate(std)], size=9)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.invert_yaxis()
    return figure
