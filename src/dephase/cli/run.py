"""``dephase run``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out, Overrides, StudyFile
from dephase.cli.output import Output, claimed_folder, progress, study_settings
from dephase.errors import ComputationError, InputError

if TYPE_CHECKING:
    from dephase.data.observation import Data
    from dephase.report.page import Page
    from dephase.study import Study

_FILES = ("result.hdf5", "posterior.csv", "posterior.tex", "analysed.toml", "remedy.toml")


def run(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    sampler: Annotated[
        str | None,
        typer.Option(metavar="importance|nested", help="Nested sampling is the slower, independent second opinion."),
    ] = None,
    subhypotheses: Annotated[
        bool, typer.Option("--subhypotheses", help="Test every subset of the deviations too, for TIGER's odds.")
    ] = False,
    with_forecast: Annotated[
        bool, typer.Option("--forecast", help="Forecast the injection too, and set that against the exact answer.")
    ] = False,
    each: Annotated[
        bool, typer.Option("--each", help="Test every deviation alone, sharing the work done for GR.")
    ] = False,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Compute the exact evidences of GR and of the test, and both posteriors.

    ln B is the test's ln evidence less GR's, so a positive value favours a deviation. The folder gets result.hdf5,
    which bilby and PESummary open, the samples as CSV, a LaTeX table, and report.html with its figures.
    Recorded strain that seems to show a deviation is vetted first, and the opening sentence gives the outcome.

    \b
      dephase run study.toml
      dephase run study.toml --set data.noise=gaussian --set seed=2 --out noisy
      dephase run study.toml --sampler nested --json
      dephase run study.toml --each
    """
    from dephase.study import load_study

    if each and with_forecast:
        raise InputError("--forecast predicts the test of all deviations together, so it cannot go with --each")
    chosen = [f"sampler.method={sampler}"] * (sampler is not None) + ["sampler.subhypotheses=true"] * subhypotheses
    loaded = load_study(study, [*(overrides or ()), *chosen])
    data = loaded.data()
    if each:
        _run_each(loaded, data, out, as_json, no_report)
        return
    with claimed_folder(out, study.stem, "run", study_settings(loaded, data), *_FILES) as output:
        _run(loaded, data, output, with_forecast, as_json, no_report)


def _run_each(study: Study, data: Data, out: Path | None, as_json: bool, no_report: bool) -> None:
    from dephase.formats.each import FILES, save_each
    from dephase.study.running import run_study_each
    from dephase.study.writing import ANALYSED, write_analysed

    with claimed_folder(out, study.name, "each", study_settings(study, data), *FILES, ANALYSED) as output:
        result = run_study_each(study, data, progress=progress)

        def page() -> Page:
            from dephase.report.each import each_page

            return each_page(result, f"Each deviation alone: {study.label}")

        def store() -> None:
            write_analysed(study, output.folder)
            save_each(result, output.folder, study.label)

        output.finish(
            result.summary(), result.to_dict(), as_json=as_json, page=None if no_report else page, store=store
        )
    if result.failed and not result.each:
        raise ComputationError("no deviation could be tested")


def _run(study: Study, data: Data, output: Output, with_forecast: bool, as_json: bool, no_report: bool) -> None:
    from dataclasses import replace

    from dephase.formats.exports import to_csv, to_latex
    from dephase.formats.results import save_result
    from dephase.formats.storage import write_text
    from dephase.study.running import run_study
    from dephase.study.writing import write_analysed, write_remedy

    model, prior, predicted = study.model(), study.prior(), None
    if with_forecast:
        from dephase.analysis.forecast import forecast

        predicted = forecast(model, data, prior)
    result = run_study(study, data, progress)

    def store() -> None:
        progress(f"Result: {save_result(result, output.folder / 'result.hdf5', overwrite=True, label=study.label)}")
        write_text(output.folder / "posterior.csv", to_csv(result))
        write_text(output.folder / "posterior.tex", to_latex(result))
        write_analysed(study, output.folder)
        if remedy := write_remedy(study, result, output.folder):
            progress(f"Remedy: {remedy}")

    def page() -> Page:
        from dephase.report.run import run_page

        return run_page(result, model, data, predicted, title=f"Run: {study.label}")

    summary, values = result.summary(), result.to_dict()
    if predicted is not None:
        from dephase.analysis.forecast_summary import against_exact

        summary = replace(summary, tables=[*summary.tables, against_exact(predicted, result)])
        values["forecast"] = predicted.to_dict()
    output.finish(summary, values, as_json=as_json, page=None if no_report else page, store=store)
