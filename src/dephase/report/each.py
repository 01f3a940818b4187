"""The report of ``run --each``."""

from dephase.report.page import Page, Plot, Section, study_section
from dephase.report.posteriors import corner, violins
from dephase.report.run import SOURCE
from dephase.results.each import EachResult


def each_page(result: EachResult, title: str = "Each deviation alone") -> Page:
    """The posterior of each deviation, and that of the source under GR."""
    samples, sections = result.gr.gr.samples, []
    if alone := {name: own.test.samples[name] for name, own in result.each.items()}:
        caption = "The posterior of each deviation when it is the only one that is free, each on its own scale."
        sections.append(Section("The deviations", [Plot("each", violins(alone), caption)]))
    names = [name for name in SOURCE if samples[name].min() < samples[name].max()]
    figure = corner(samples, names or SOURCE, truth=result.gr.injection)
    sections.append(Section("The source", [Plot("source", figure, "The source's posterior, assuming GR.")]))
    return Page(
        title, result.summary(), [*sections, study_section({**(result.gr.study or {}), "versions": result.gr.versions})]
    )
