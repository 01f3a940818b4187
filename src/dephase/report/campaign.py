"""The figures and page of a campaign: its odds, those against a background, and the P-P plot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dephase.report.figures import COLOURS, GR_COLOUR, label, new_figure
from dephase.report.page import Page, Plot, Section, study_section
from dephase.results.summary import Summary
from dephase.stats.background import efficiency, smallest_background
from dephase.stats.calibration import Calibration, pp_band

#: Odds are drawn on an axis that is linear within this of zero, and logarithmic beyond.
_LINEAR = 2.0


def _odds_axis(panel: Any, which: str, values: np.ndarray) -> None:
    """Stretch an axis as asinh(ln O): a foreground reaches hundreds while the background stays within a few."""
    getattr(panel, f"set_{which}scale")("asinh", linear_width=_LINEAR)
    axis = getattr(panel, f"{which}axis")
    span = np.ptp(np.arcsinh(values / _LINEAR))
    steps = [m * 10.0**n for n in range(8) for m in ((1, 2, 5) if span < 5 else (1, 3) if span < 10 else (1,))]
    ticks = [t for t in (0, *steps, *np.negative(steps)) if values.min() - 1 <= t <= values.max() + 1]
    ticks = [t for t in ticks if span < 5 or abs(t) != 1]
    axis.set_ticks(ticks, [f"{t:g}".replace("-", "−") for t in ticks])
    axis.set_ticks([], minor=True)
    axis.set_label_text("ln O against GR")


def odds_distributions(odds: Mapping[str, np.ndarray], event: float | None = None) -> Figure:
    """A histogram of each named set of ln O, and the share of each above a threshold, with binomial errors."""
    figure, (left, right) = new_figure(1, 2, width=9, height=3.6)
    everything = np.concatenate([*odds.values(), [] if event is None else [event]])
    stretched = np.arcsinh(everything / _LINEAR)
    count = int(np.clip(1.5 * np.sqrt(everything.size), 8, 60))
    bins = _LINEAR * np.sinh(np.linspace(stretched.min() - 0.05, stretched.max() + 0.05, count + 1))
    for (name, values), colour in zip(odds.items(), COLOURS, strict=False):
        shares = np.histogram(values, bins)[0] / values.size
        left.stairs(shares, bins, fill=True, alpha=0.55, color=colour, label=f"{name} ({values.size})")
        ordered, above = np.sort(values), np.arange(values.size, 0, -1) / values.size
        error = np.sqrt(above * (1 - above) / values.size)
        right.step(ordered, above, where="pre", color=colour)
        right.fill_between(ordered, above - error, above + error, step="pre", color=colour, alpha=0.25, linewidth=0)
    for panel in (left, right):
        _odds_axis(panel, "x", everything)
        if event is not None:
            panel.axvline(event, color=GR_COLOUR, linestyle="--", label="observed")
    left.set(ylabel="Share in each bin", ylim=(0, 1.25 * left.get_ylim()[1]))
    left.legend(frameon=False)
    right.set(yscale="log", ylim=(0.7 / max(v.size for v in odds.values()), 1.3), ylabel="Share at or above")
    return figure


def odds_against_snr(sources: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Each named set of (injected SNR, ln O)."""
    figure, panel = new_figure(height=3.6)
    for name, (snr, ln_odds) in sources.items():
        panel.plot(snr, ln_odds, ".", markersize=4, alpha=0.6, label=name, rasterized=True)
    _odds_axis(panel, "y", np.concatenate([ln_odds for _, ln_odds in sources.values()]))
    panel.set_xlabel("Injected SNR")
    panel.legend(frameon=False)
    return figure


def efficiency_curves(catalogues: Mapping[int, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Efficiency against false-alarm probability, from {sources in a catalogue: (background, foreground)}."""
    figure, panel = new_figure(height=3.6)
    levels = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]
    for size, (background, foreground) in catalogues.items():
        reached = [level for level in levels if smallest_background(level) <= background.size]
        found = [efficiency(background, foreground, level) for level in reached]
        name = "single sources" if size == 1 else f"catalogues of {size}"
        panel.errorbar(reached, [e.value for e in found], [e.error for e in found], marker="o", capsize=2, label=name)
    panel.plot(np.geomspace(1e-3, 0.5), np.geomspace(1e-3, 0.5), ":", color=GR_COLOUR, label="chance")
    panel.set(xscale="log", ylim=(-0.03, 1.05), xlabel="False-alarm probability", ylabel="Efficiency")
    panel.legend(frameon=False)
    return figure


def pp_plot(ranks: Mapping[str, np.ndarray], calibration: Calibration) -> Figure:
    """Each parameter's P-P curve over the 1, 2 and 3σ bands of a calibrated analysis."""
    figure, panel = new_figure(width=7.4, height=5.4)
    panel.set_position((0.11, 0.11, 0.6, 0.82))
    levels = np.linspace(0, 1, 401)
    for coverage in (0.683, 0.954, 0.997):
        band = pp_band(calibration.injections, levels, coverage)
        panel.fill_between(levels, *band, color=GR_COLOUR, alpha=0.09, linewidth=0)
    for number, (name, values) in enumerate(ranks.items()):
        style = ("-", "--", ":", "-.")[number // len(COLOURS) % 4]
        curve = np.searchsorted(np.sort(values), levels, side="right") / values.size
        text = f"{label(name, unit=False)}  (p = {calibration.p_values[name]:.2g})"
        panel.plot(levels, curve, style, linewidth=1.1, label=text)
    panel.set(xlim=(0, 1), ylim=(0, 1), xlabel="Posterior mass below the true value", ylabel="Share of injections")
    panel.set_title(f"{calibration.injections} injections, combined p = {calibration.combined_p:.2g}")
    panel.legend(frameon=False, loc="center left", bbox_to_anchor=(1.02, 0.5), fontsize=9)
    return figure


def campaign_page(
    title: str,
    summary: Summary,
    settings: Mapping[str, Any],
    sources: Mapping[str, tuple[np.ndarray, np.ndarray]],
    catalogues: Mapping[int, tuple[np.ndarray, np.ndarray]],
    ranks: Mapping[str, np.ndarray],
    calibration: Calibration | None,
) -> Page:
    """The report. ``sources``, ``catalogues`` and ``ranks`` are as in the figures, and each may be empty."""
    sections: list[Section] = []
    if calibration is not None:
        caption = "A calibrated analysis follows the diagonal. The bands hold 68%, 95% and 99.7% of such curves."
        sections.append(Section("Calibration", [Plot("pp", pp_plot(ranks, calibration), caption)]))
    if sources:
        histograms = odds_distributions({name: ln_odds for name, (_, ln_odds) in sources.items()})
        caption = "Odds of single sources. The axis is linear near zero and logarithmic beyond; bands are ±1σ."
        scatter = Plot("odds-snr", odds_against_snr(sources), "The odds of each source against its SNR.")
        sections.append(Section("Odds against GR", [Plot("odds", histograms, caption), scatter]))
    if catalogues:
        sections.append(Section("Foreground against background", _comparison_plots(catalogues)))
    return Page(title, summary, [*sections, study_section(settings)])


def _comparison_plots(catalogues: Mapping[int, tuple[np.ndarray, np.ndarray]]) -> Sequence[Plot]:
    caption = "The share of the foreground above the threshold that the background sets, with its sampling error."
    plots = [Plot("efficiency", efficiency_curves(catalogues), caption)]
    if (size := max(catalogues)) > 1:
        figure = odds_distributions(dict(zip(("background", "foreground"), catalogues[size], strict=True)))
        plots.append(Plot("catalogue-odds", figure, f"Odds of catalogues of {size} sources; no source is used twice."))
    return plots
