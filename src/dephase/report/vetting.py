"""The part of a report that shows what vetting saw."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from dephase.analysis.vetting.fits import Fit, whitened_strain
from dephase.analysis.vetting.residuals import QUALITIES, scan
from dephase.data.observation import Data
from dephase.evidence.inference import restricted
from dephase.model import Model
from dephase.report.figures import new_figure, plain
from dephase.report.page import Plot, Section
from dephase.results.result import Result

_WINDOW = (-1.5, 0.5)  # s
_BRIGHTEST = 30.0  # SNR²


def vetting_sections(result: Result, model: Model, data: Data) -> list[Section]:
    """The residuals in time and frequency, and the background; those of them that the result's vetting has."""
    vetting, sections = result.vetting, []
    if vetting and vetting.residuals:
        figure = residual_figure(Fit(model, data, restricted(model, result.prior, ()), result.gr))
        caption = (
            "What is left once the mean GR signal is subtracted: the SNR² of sine-Gaussians with Q = 8. Gaussian noise "
            "gives 2 on average, and seldom more than 20."
        )
        sections.append(Section("Residuals", [Plot("residuals", figure, caption)]))
    if vetting and vetting.background:
        values = ", ".join(f"{x:.1f}" for x in sorted(vetting.background, reverse=True))
        text = f"GR signals like this one, in nearby noise, give ln B = {values}. "
        text += f"These data give {vetting.ln_bayes_factor:.1f}."
        sections.append(Section("How often does this noise do that?", [text]))
    return sections


def residual_figure(gr: Fit) -> Figure:
    """A Q-scan of each detector's residual, summed over its channels."""
    observations, times = gr.data.observations, np.linspace(*_WINDOW, 500)
    figure, panels = new_figure(len(observations), height=1.0 + 1.8 * len(observations), sharex=True, squeeze=False)
    for each, strain, fitted, panel in zip(observations, whitened_strain(gr.data), gr.mean, panels[:, 0], strict=True):
        rows = list(
            scan(
                Data((each,), gr.data.epoch), [(strain - fitted)[None]], np.zeros(len(strain)), _WINDOW, QUALITIES[1:2]
            )
        )
        power = [np.interp(times, row.times, row.power.sum(axis=(0, 1))) for row in rows]
        mesh = panel.pcolormesh(
            times, [row.frequency for row in rows], power, vmin=0, vmax=_BRIGHTEST, shading="gouraud", rasterized=True
        )
        panel.set(yscale="log", ylabel=f"{plain(each.detector.name)}: frequency [Hz]")
        panel.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            minor_locator=NullLocator(),
            major_formatter=StrMethodFormatter("{x:g}"),
        )
    panels[-1, 0].set_xlabel("Time after the trigger [s]")
    figure.colorbar(mesh, ax=panels[:, 0], label="SNR²", fraction=0.08, aspect=30, pad=0.02)
    return figure
