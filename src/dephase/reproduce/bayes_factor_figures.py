"""The four figures of the Bayes-factor paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dephase.parameters import ratio_from
from dephase.report.figures import COLOURS, GR_COLOUR, TRUTH_COLOUR, label, new_figure
from dephase.report.page import Plot, Section, study_section
from dephase.study import Study
from dephase.study.scan import Scan

_STYLES: dict[str, dict[str, Any]] = {
    "linear": {
        "label": "linear (Eq. 6)",
        "marker": "o",
        "color": COLOURS[0],
        "markerfacecolor": "none",
        "markersize": 7,
    },
    "quadratic": {"label": "quadratic (Eq. 16)", "marker": "s", "color": COLOURS[1], "markersize": 4},
    "extended": {"label": "extended (Eq. 20)", "marker": "D", "color": TRUTH_COLOUR, "markersize": 4},
    "best": {"label": "best", "marker": "x", "color": COLOURS[2], "markersize": 7},
}


def figure_sections(study: Study, by_deviation: Scan, by_snr: Scan, law: np.ndarray) -> list[Section]:
    """Figures 1-4 with the paper's numbering, then the study."""
    second, top = _against_exact(by_snr, "value", "SNR", ["linear", "best"])
    snr = np.linspace(8, 42)
    top.plot(snr, law[0] * snr ** law[1] + law[2], color=GR_COLOUR, lw=0.8, label=f"Eq. 12, β = {law[1]:.2f}")
    top.legend(frameon=False)
    third, _ = _against_exact(by_deviation, "fitting_factor", "fitting factor", ["linear", "quadratic"])
    fourth, _ = _against_exact(by_deviation, "fitting_factor", "fitting factor", ["linear", "extended", "best"])
    plots = [
        Plot("figure-1", _mass_prior(study), "Figure 1. The prior in chirp mass and η, and the 4.5 + 1.4 M☉ source."),
        Plot("figure-2", second, "Figure 2. ln B against SNR at a fitting factor of 0.992, with the fit of Eq. 12."),
        Plot("figure-3", third, "Figure 3. ln B against the fitting factor at SNR 20, for both signs of dchi_3."),
        Plot(
            "figure-4", fourth, "Figure 4. The same with Eq. 20, and with the prediction that knows the prior's edges."
        ),
    ]
    return [Section("Figures", plots), study_section(study.settings)]


def _mass_prior(study: Study) -> Figure:
    chirp_mass, eta = np.meshgrid(np.linspace(0.7, 3.7, 500), np.linspace(0.1, 0.2498, 400))
    q = ratio_from("symmetric_mass_ratio", eta)
    ln_density = study.prior().ln_constrained_density({"chirp_mass": chirp_mass, "mass_ratio": q})
    ln_density += np.log((1 + q) ** 3 / (1 - q))  # dq/dη
    figure, axes = new_figure()
    image = axes.imshow(ln_density, origin="lower", extent=(0.7, 3.7, 0.1, 0.25), aspect="auto", interpolation="none")
    figure.colorbar(image, label="ln of the prior density")
    source = study.data().injection or {}
    axes.plot(source["chirp_mass"], source["symmetric_mass_ratio"], "*", color="red", ms=13, mec="white")
    axes.set(xlabel=label("chirp_mass"), ylabel=label("symmetric_mass_ratio"))
    return figure


def _against_exact(rows: Scan, across: str, name: str, formulas: Sequence[str]) -> tuple[Figure, Any]:
    """Predictions and exact values above, and their differences below."""
    figure, (top, bottom) = new_figure(2, height=5.2, sharex=True, height_ratios=[2, 1])
    x, exact, error = (rows.column(column) for column in (across, "exact", "exact_error"))
    top.errorbar(x, exact, error, fmt=".", color=GR_COLOUR, capsize=4, label="exact", zorder=5)
    bottom.errorbar(x, 0 * exact, error, fmt="none", color=GR_COLOUR)
    bottom.axhline(0, color=GR_COLOUR, lw=0.6)
    for formula in formulas:
        top.plot(x, rows.column(formula), linestyle="none", **_STYLES[formula])
        bottom.plot(x, rows.column(formula) - exact, linestyle="none", **_STYLES[formula])
    top.set(ylabel="ln B")
    top.legend(frameon=False)
    bottom.set(xlabel=name, ylabel="predicted − exact")
    return figure, top
