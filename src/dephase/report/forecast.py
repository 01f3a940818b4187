"""The reports of a forecast and of a scan."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from dephase.analysis.forecast import Forecast
from dephase.analysis.forecast_summary import METHODS, summarise_forecast
from dephase.parameters import PARAMETERS
from dephase.report.deviations import REGIONS, deviation_sections
from dephase.report.figures import COLOURS, GR_COLOUR, label, new_figure, plain
from dephase.report.page import Page, Plot, Section, study_section
from dephase.report.posteriors import corner
from dephase.results.summary import Summary

if TYPE_CHECKING:
    from dephase.analysis.detection import Detection
    from dephase.study.scan import Scan


def forecast_page(
    forecast: Forecast,
    detection: Detection | None = None,
    summary: Summary | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    title: str = "Forecast",
) -> Page:
    """The predicted posteriors, and ln B by each method and in noise."""
    test = forecast.test_nodes
    gr = {name: values for name, values in forecast.gr_nodes.items() if name not in forecast.deviations}
    shown = ("chirp_mass", "mass_ratio", "chi_eff", *(forecast.deviations if len(forecast.deviations) <= 2 else ()))
    caption = "ln B by each method." + (" Bars hold 90% of noise realisations." if detection else "")
    sections = [
        Section("The Bayes factor", [Plot("forecast-bayes-factor", _methods_figure(forecast, detection), caption)])
    ]
    if names := [name for name in shown if name in test and np.ptp(test[name]) > 0]:
        figure = corner(
            test,
            names,
            weights=test["weight"],
            truth=forecast.injection,
            gr=forecast.deviations,
            legend="test",
            others={"assuming GR": (gr, gr["weight"])},
        )
        sections.append(Section("The source", [Plot("forecast-source", figure, f"The predicted posterior. {REGIONS}")]))
    sections += deviation_sections(
        {name: test[name] for name in forecast.deviations},
        forecast.pca_directions,
        forecast.pca_std,
        weights=test["weight"],
        injection=forecast.injection,
        prefix="forecast-",
    )
    if any(np.isfinite(each["snr_1_sigma"]) for each in forecast.systematics.values()):
        caption = (
            "Another model made the injection. Each bar runs from the SNR at which the resulting bias on a deviation "
            "is 1σ to that at which it is 3σ."
        )
        plot = Plot("forecast-systematics", _systematics_figure(forecast), caption)
        sections.append(Section("The bias from the waveform model", [plot]))
    sections.append(study_section({**(settings or {}), "values_injected": forecast.injection}))
    return Page(title, summary or summarise_forecast(forecast), sections)


def _methods_figure(forecast: Forecast, detection: Detection | None) -> Figure:
    figure, panel = new_figure(height=2.9 if detection else 2.2)
    panel.set_position(panel.get_position().shrunk(0.85, 1).anchored("E", panel.get_position()))
    rows = list(METHODS.values())
    panel.plot([forecast.ln_bayes_factor[method] for method in METHODS], range(len(rows)), "o")
    if detection:
        for text, spread in (("in noise", detection.spread), ("in noise, if GR is true", detection.spread_in_gr)):
            panel.plot([spread["q05"], spread["q95"]], [len(rows)] * 2, color=COLOURS[1], linewidth=3)
            panel.plot(spread["median"], len(rows), "o", color=COLOURS[1])
            rows.append(text)
        text = f"threshold at a false-alarm probability of {detection.false_alarm:g}"
        panel.axvline(detection.threshold, color=GR_COLOUR, linestyle="--", linewidth=1, label=text)
        figure.legend(loc="upper right", frameon=False, fontsize=9)
    panel.set_yticks(range(len(rows)), rows)
    panel.set(xlabel="ln B (test over GR)", ylim=(len(rows) - 0.5, -0.5))
    return figure


def _systematics_figure(forecast: Forecast) -> Figure:
    """A bias that never reaches 3σ has a bar to the edge of the figure, and one that never reaches 1σ has none."""
    ends = np.array([[each["snr_1_sigma"], each["snr_3_sigma"]] for each in forecast.systematics.values()])
    shown, rows = np.append(ends[np.isfinite(ends)], forecast.snr), np.arange(len(ends))
    low, high = shown.min() / 2, shown.max() * 2
    figure, panel = new_figure(height=1.6 + 0.3 * len(rows))
    panel.hlines(rows, *np.minimum(ends, high).T, color=COLOURS[0], linewidth=6, label="a bias of 1σ to 3σ")
    panel.axvline(forecast.snr, color=GR_COLOUR, linestyle="--", linewidth=1, label="this source")
    panel.set_yticks(rows, [label(name) for name in forecast.systematics])
    panel.set(xlabel="SNR", xscale="log", xlim=(low, high), ylim=(len(rows) - 0.5, -1.5))
    panel.legend(loc="upper right", frameon=False, fontsize=9, ncols=2)
    return figure


def scan_page(scan: Scan, settings: Mapping[str, Any], *, title: str = "Scan") -> Page:
    """ln B, the fitting factor and the detection probability against the scanned value."""
    caption = "Predictions along the scan" + (", and exact runs." if np.isfinite(scan.column("exact")).any() else ".")
    sections = [Section("The scan", [Plot("scan", scan_figure(scan), caption)]), study_section(settings)]
    return Page(title, scan.summary(), sections)


def scan_figure(scan: Scan) -> Figure:
    """Values that are not numbers, such as sensitivities, are spaced evenly and named."""
    values = [row["value"] for row in scan.rows]
    numeric = all(type(value) in (int, float) for value in values)
    places = np.array(values, dtype=float) if numeric else np.arange(len(values))
    order = np.argsort(places)
    x = places[order]
    lower = {"fitting_factor": "Fitting factor", "probability": "Detection probability"}
    lower = {
        name: text for name, text in lower.items() if name == "fitting_factor" or np.isfinite(scan.column(name)).any()
    }
    ratios = [2] + [1] * len(lower)
    figure, panels = new_figure(len(ratios), height=1 + 1.4 * sum(ratios), sharex=True, height_ratios=ratios)
    for method, text in reversed(METHODS.items()):
        style = {"linewidth": 2, "marker": "."} if method == "best" else {"linewidth": 1, "linestyle": "--"}
        panels[0].plot(x, scan.column(method)[order], label=text, **style)
    if np.isfinite(exact := scan.column("exact")[order]).any():
        errors = scan.column("exact_error")[order]
        panels[0].errorbar(x, exact, errors, fmt="o", color=GR_COLOUR, fillstyle="none", label="exact")
    panels[0].set_ylabel("ln B (test over GR)")
    panels[0].legend(frameon=False, fontsize=9)
    for panel, (name, text) in zip(panels[1:], lower.items(), strict=True):
        panel.plot(x, scan.column(name)[order], ".-")
        panel.ticklabel_format(axis="y", useOffset=False)
        panel.set_ylabel(text)
    section, _, name = scan.key.rpartition(".")
    panels[-1].set_xlabel(label(name) if section == "injection" and name in PARAMETERS else plain(scan.key))
    if not numeric:
        panels[-1].set_xticks(x, [plain(str(value)) for value in values], fontsize=8)
    elif 0 < 30 * x[0] < x[-1]:
        panels[-1].set_xscale("log")
    return figure
