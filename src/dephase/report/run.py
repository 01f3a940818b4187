"""The report of a run."""

from typing import TYPE_CHECKING

from dephase.analysis.forecast_summary import against_exact
from dephase.data.observation import Data
from dephase.likelihood.full import FullLikelihood
from dephase.model import Model
from dephase.report.deviations import REGIONS, deviation_sections
from dephase.report.fit import frequency_figure, time_figure
from dephase.report.page import Page, Plot, Section, study_section
from dephase.report.posteriors import corner
from dephase.results.result import Result, likeliest

if TYPE_CHECKING:
    from dephase.analysis.forecast import Forecast

SOURCE = ("chirp_mass", "mass_ratio", "chi_eff", "luminosity_distance")


def run_page(
    result: Result,
    model: Model | None = None,
    data: Data | None = None,
    predicted: Forecast | None = None,
    *,
    title: str = "Run",
) -> Page:
    """With the model and data it shows the best fit too, and with a forecast it sets that against the result."""
    sections = [_source_section(result)]
    if result.pca is not None:
        pca = result.pca
        sections += deviation_sections(result.deviation_samples, pca.directions, pca.std, injection=result.injection)
    if model is not None and data is not None:
        sections.append(_fit_section(result, model, data))
        if result.vetting and result.vetting.alternatives:
            from dephase.report.vetting import vetting_sections

            sections += vetting_sections(result, model, data)
    if predicted is not None:
        sections.append(Section("Predicted against exact", [against_exact(predicted, result)]))
    made = {
        "seed": result.seed,
        "waveform": result.model,
        "detectors": result.instrument,
        "prior": result.prior.describe(),
    }
    settings = {**(result.study or made), "values_injected": result.injection, "versions": result.versions}
    return Page(title, result.summary(), [*sections, study_section(settings)])


def _source_section(result: Result) -> Section:
    samples = result.test.samples
    deviations = result.deviations if len(result.deviations) <= 2 else ()
    names = [name for name in (*SOURCE, *deviations) if samples[name].min() < samples[name].max()]
    figure = corner(
        samples,
        names or SOURCE,
        truth=result.injection,
        gr=result.deviations,
        legend="test" if result.deviations else "",
        others={"assuming GR": (result.gr.samples, None)} if result.deviations else None,
    )
    return Section("The source", [Plot("source", figure, f"The source's posterior. {REGIONS}")])


def _fit_section(result: Result, model: Model, data: Data) -> Section:
    likelihood = FullLikelihood(model, data)
    named = {"best fit, test": result.test, "best fit, GR": result.gr} if result.deviations else {"best fit": result.gr}
    fits = {name: likelihood.signal({**result.prior.fixed, **likeliest(each)}) for name, each in named.items()}
    caption = (
        "The whitened data, projected on the best fit (the likeliest sample) in bands of frequency and summed over "
        "channels. Bars show the scatter that noise gives. Points on the solid line mean that the fit follows the data."
    )
    blocks = [Plot("fit-frequency", frequency_figure(data, fits), caption)]
    if (figure := time_figure(data, fits)) is not None:
        caption = "The whitened data and the best fits, without the frequencies above the signal's."
        blocks.insert(0, Plot("fit-time", figure, caption))
    return Section("Whitened data and the best fit", blocks)
