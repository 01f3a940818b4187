"""Corner plots, violins and PCA directions.

Each is drawn in inches straight on the figure, with hand-placed ticks: 36 real axes would cost seconds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.path import Path

from dephase.parameters import DEVIATIONS
from dephase.report.figures import COLOURS, GR_COLOUR, TRUTH_COLOUR, label, plain
from dephase.stats.summary import quantiles

Samples = Mapping[str, np.ndarray]
_BINS = 48
#: The bins' centres on [0, 1], between its two ends.
_GRID = np.concatenate([[0], (np.arange(_BINS) + 0.5) / _BINS, [1]])


class _Sheet:
    """A figure whose coordinates are inches from its lower left corner."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width, height))
        self._inches = self.figure.dpi_scale_trans

    def add(self, collection: Any) -> None:
        collection.set_transform(self._inches)
        self.figure.add_artist(collection)

    def lines(self, segments: Sequence[Any], colour: str, width: float = 0.7, style: str = "solid") -> None:
        self.add(LineCollection(segments, colors=colour, linewidths=width, linestyles=style))

    def text(self, x: float, y: float, text: str, size: float = 10, **options: Any) -> None:
        self.figure.text(x, y, text, size=size, transform=self._inches, **{"ha": "center", "va": "center", **options})

    def key(self, x: float, y: float, text: str, colour: str, style: str = "solid", width: float = 1.2) -> None:
        self.lines([[(x, y), (x + 0.3, y)]], colour, width, style)
        self.text(x + 0.38, y, plain(text), 9, ha="left")


@dataclass(frozen=True)
class _Scale:
    """The range of one parameter, mapped to [0, 1]."""

    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "_Scale":
        """The range of the samples, apart from stragglers."""
        low, high = quantiles(values, [0.001, 0.999], weights)
        return cls(low, high) if high > low else cls(low - 1e-3 * (abs(low) or 1), low + 1e-3 * (abs(low) or 1))

    @classmethod
    def around(cls, scales: Sequence["_Scale"], marks: Sequence[float], reach: float) -> "_Scale":
        """Hold these ranges, and each mark that lies within ``reach`` times their span."""
        low, high = min(scale.low for scale in scales), max(scale.high for scale in scales)
        span = high - low
        near = [mark for mark in marks if low - reach * span < mark < high + reach * span]
        low, high = min([low, *near]), max([high, *near])
        margin = 0.06 * (high - low)
        return cls(low - margin, high + margin)

    def __call__(self, value: Any) -> Any:
        return (value - self.low) / (self.high - self.low)

    def value(self, position: Any) -> Any:
        return self.low + position * (self.high - self.low)

    def ticks(self, fewest: int) -> tuple[list[tuple[float, str]], str]:
        """Positions and texts at the widest round step that fits, and any offset taken off to keep the texts short."""
        span = self.high - self.low
        for step in 10 ** np.floor(np.log10(span)) * np.array([5, 4, 2, 1, 0.5, 0.4, 0.2, 0.1]):
            steps = range(ceil((self.low + 0.04 * span) / step), floor((self.high - 0.04 * span) / step) + 1)
            if len(steps) >= fewest:
                break
        offset = steps[0] if abs(self.low) > 1e3 * span else 0
        texts = [f"{(n - offset) * step:.6g}".replace("e-0", "e-").replace("e+0", "e") for n in steps]
        suffix = f"\n{'−' if offset > 0 else '+'} {abs(offset) * step:.15g}" if offset else ""
        return [(self(n * step), text.replace("-", "−")) for n, text in zip(steps, texts, strict=True)], suffix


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
    ranked = np.sort(density, axis=None)[::-1]
    level = ranked[np.searchsorted(np.cumsum(ranked), share * ranked.sum())]
    outlines: Any = contour_generator(_GRID, _GRID, np.pad(density.T, 1), line_type="Separate").lines(0.999 * level)
    return outlines


def _marks(name: str, gr: Sequence[str] | None, truth: Mapping[str, float] | None) -> dict[str, float]:
    marks = {"GR": 0.0} if name in (DEVIATIONS if gr is None else gr) else {}
    return marks | ({"injected": truth[name]} if truth and name in truth else {})


_MARK_STYLES = {"injected": (TRUTH_COLOUR, "solid"), "GR": (GR_COLOUR, "dashed")}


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
    """
    names = list(names or samples)
    clouds = {legend: (samples, weights), **(others or {})}
    marks = {name: _marks(name, gr, truth) for name in names}
    # Each cloud is smoothed over its own range, so a narrow one keeps its detail on a wide scale.
    ranges = [{name: _Scale.of(s[name], w) for name in names if name in s} for s, w in clouds.values()]
    scales = {n: _Scale.around([own[n] for own in ranges if n in own], list(marks[n].values()), 1.0) for n in names}
    margin, pitch = 1.0, float(np.clip(7.5 / len(names), 0.8, 2.2))
    side, size = pitch - 0.06, margin + pitch * len(names) + 0.1
    sheet = _Sheet(size + (1.5 if len(names) == 1 else 0), size)
    corners = {
        (x, y): margin + pitch * np.array([i, len(names) - 1 - j])
        for i, x in enumerate(names)
        for j, y in enumerate(names)
        if i <= j
    }
    for index, ((cloud, cloud_weights), own) in enumerate(zip(clouds.values(), ranges, strict=True)):
        colour = COLOURS[index % len(COLOURS)]
        unit = {name: own[name](np.asarray(cloud[name])) for name in own}
        curves, regions = [], []
        for (x, y), origin in corners.items():
            if x == y and x in own:
                heights = 0.92 * np.pad(_density([unit[x]], cloud_weights), 1)
                curves.append(origin + side * np.column_stack([scales[x](own[x].value(_GRID)), heights]))
            elif x in own and y in own:
                density = _density([unit[x], unit[y]], cloud_weights)
                low, high = origin + side * np.array([[scales[n](own[n].value(end)) for n in (x, y)] for end in (0, 1)])
                for share in (0.9, 0.5):
                    outlines = [Path(low + (high - low) * outline) for outline in _regions(density, share)]
                    regions.append(Path.make_compound_path(*outlines))
        fill = "none" if index else to_rgba(colour, 0.3)
        sheet.add(PathCollection(regions, facecolors=fill, edgecolors=colour, linewidths=0.8))
        sheet.lines(curves, colour, 1.3)
    keys = [(text, COLOURS[i % len(COLOURS)], "solid") for i, text in enumerate(clouds) if text]
    for mark, (colour, style) in _MARK_STYLES.items():
        at = {name: scales[name](marks[name][mark]) for name in names if mark in marks[name]}
        at = {name: position for name, position in at.items() if 0 < position < 1}
        lines = [o + side * np.array([[at[x], 0], [at[x], 1]]) for (x, _), o in corners.items() if x in at]
        lines += [o + side * np.array([[0, at[y]], [1, at[y]]]) for (x, y), o in corners.items() if y in at and x != y]
        sheet.lines(lines, colour, 0.9, style)
        if any(mark in marks[name] for name in names):
            keys.append((mark if at else f"{mark} (off the scale)", colour, style))
    for row, key in enumerate(keys):
        sheet.key(max(margin + pitch + 0.1, size - 2.6), size - 0.35 - 0.25 * row, *key)
    frames = [origin + side * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) for origin in corners.values()]
    for index, name in enumerate(names):
        ticks, suffix = scales[name].ticks(3 if pitch > 1.2 else 2)
        x, y = corners[name, name]
        sheet.text(x + side / 2, 0.25, label(name) + suffix)
        for position, text in ticks:
            frames.append(np.array([(x + side * position, end) for end in (margin, margin - 0.04)]))
            sheet.text(x + side * position + 0.05, margin - 0.06, text, 8, rotation=45, ha="right", va="top")
            if index:
                frames.append(np.array([(end, y + side * position) for end in (margin, margin - 0.04)]))
                sheet.text(margin - 0.07, y + side * position, text, 8, ha="right")
        if index:
            sheet.text(0.22, y + side / 2, label(name) + suffix, rotation=90)
    sheet.lines(frames, "#555555", 0.6)
    return sheet.figure


def violins(
    samples: Samples,
    names: Sequence[str] | None = None,
    *,
    weights: np.ndarray | None = None,
    truth: Mapping[str, float] | None = None,
) -> Figure:
    """A violin for each deviation or component, on its own scale, with its median, 90% interval and GR at zero."""
    names = list(names or samples)
    pitch, bottom, height, left = float(np.clip(9.5 / len(names), 1.05, 1.8)), 0.45, 2.6, 0.55
    sheet = _Sheet(max(pitch * len(names) + 0.15, 2.6), bottom + height + 0.45)
    shapes, frames, intervals = [], [], []
    lines: dict[str, list[Any]] = {mark: [] for mark in _MARK_STYLES}
    for index, name in enumerate(names):
        values, marks = np.asarray(samples[name]), _marks(name, names, truth)
        own = _Scale.of(values, weights)
        scale = _Scale.around([own], list(marks.values()), np.inf)
        start, half = index * pitch + left, (pitch - left) / 2
        width = 0.9 * half * np.pad(_density([own(values)], weights), 1, "edge")
        y = bottom + height * scale(own.value(_GRID))
        shapes.append(np.column_stack([start + half + np.r_[width, -width[::-1]], np.r_[y, y[::-1]]]))
        low, median, high = bottom + height * scale(quantiles(values, [0.05, 0.5, 0.95], weights))
        middle = start + half
        intervals += [[(middle, low), (middle, high)], [(middle - 0.07, median), (middle + 0.07, median)]]
        frames.append([(start, bottom), (start, bottom + height)])
        ticks, suffix = scale.ticks(4)
        for position, text in ticks:
            frames.append([(start - 0.04, bottom + height * position), (start, bottom + height * position)])
            sheet.text(start - 0.06, bottom + height * position, text, 8, ha="right")
        for mark, value in marks.items():
            lines[mark].append([(x, bottom + height * scale(value)) for x in (start, start + 2 * half)])
        sheet.text(middle, 0.22, label(name) + suffix)
    sheet.add(PolyCollection(shapes, facecolors=to_rgba(COLOURS[0], 0.35), edgecolors=COLOURS[0], linewidths=0.8))
    sheet.lines(intervals, COLOURS[0], 1.8)
    sheet.lines(frames, "#555555", 0.6)
    for column, (mark, (colour, style)) in zip((1, 0), _MARK_STYLES.items(), strict=True):
        if lines[mark]:
            sheet.lines(lines[mark], colour, 1.1, style)
            sheet.key(left + 0.85 * column, bottom + height + 0.25, mark, colour, style)
    return sheet.figure


def pca_directions(names: Sequence[str], directions: np.ndarray, std: Sequence[float] | np.ndarray) -> Figure:
    """The weight of each deviation in each component. ``directions`` has one unit vector a row, narrowest first."""
    left, bottom, across, down = 1.65, 0.45, 0.68, 0.36
    sheet = _Sheet(left + across * len(names) + 0.15, bottom + down * len(directions) + 0.15)
    cells = []
    for row, (direction, width) in enumerate(zip(directions, std, strict=True)):
        y = bottom + down * (len(directions) - 1 - row)
        sheet.text(0.1, y + down / 2, f"PC {row}   σ = {width:.2g}", 9, ha="left")
        for column, weight in enumerate(direction):
            x = left + across * column
            cells.append([(x, y), (x + across, y), (x + across, y + down), (x, y + down)])
            if abs(weight) >= 0.005:
                colour = "white" if abs(weight) > 0.7 else "black"
                sheet.text(x + across / 2, y + down / 2, f"{weight:.2f}".replace("-", "−"), 9, color=colour)
    for column, name in enumerate(names):
        sheet.text(left + across * (column + 0.5), 0.25, label(name))
    colours = colormaps["RdBu"](0.5 + 0.42 * np.ravel(directions))
    sheet.add(PolyCollection(cells, facecolors=colours, edgecolors="white"))
    return sheet.figure
