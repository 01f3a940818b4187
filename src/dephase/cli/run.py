"""``dephase run``."""

from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out, Overrides, StudyFile
from dephase.cli.output import choose_folder, finish, progress, study_settings

if TYPE_CHECKING:
    from dephase.report.page import Page

_FILES = ("result.hdf5", "posterior.csv", "posterior.tex")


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
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Compute the exact evidences of GR and of the test, and both posteriors.

    ln B is the test's ln evidence less GR's, so a positive value favours a deviation. The folder gets result.hdf5,
    which bilby and PESummary open, the samples as CSV, a LaTeX table, and report.html with its figures.

    \b
      dephase run study.toml
      dephase run study.toml --set data.noise=gaussian --set seed=2 --out noisy
      dephase run study.toml --sampler nested --json
    """
    from dephase.study import load_study

    chosen = [f"sampler.method={sampler}"] * (sampler is not None) + ["sampler.subhypotheses=true"] * subhypotheses
    loaded = load_study(study, [*(overrides or ()), *chosen])
    model, data, prior = loaded.model(), loaded.data(), loaded.prior()
    settings = study_settings(loaded, data)
    folder = choose_folder(out, study.stem, "run", settings, *_FILES)

    from dataclasses import replace

    from dephase.analysis.run import run
    from dephase.formats.exports import to_csv, to_latex
    from dephase.formats.results import save_result
    from dephase.formats.storage import claim_folder, write_text

    predicted = None
    if with_forecast:
        from dephase.analysis.forecast import forecast

        predicted = forecast(model, data, prior)
    result = run(
        model,
        data,
        prior,
        seed=loaded.seed,
        sampler=loaded.sampler.method,
        subhypotheses=loaded.sampler.subhypotheses,
        effective_samples=loaded.sampler.effective_samples,
        progress=progress,
    )
    result = replace(result, study=loaded.settings)
    claim_folder(folder, "run", settings, *_FILES)
    progress(f"Result: {save_result(result, folder / 'result.hdf5', overwrite=True, label=loaded.label)}")
    write_text(folder / "posterior.csv", to_csv(result))
    write_text(folder / "posterior.tex", to_latex(result))

    def page() -> "Page":
        from dephase.report.run import run_page

        return run_page(result, model, data, predicted, title=f"Run: {loaded.label}")

    summary, values = result.summary(), result.to_dict()
    if predicted is not None:
        from dephase.analysis.forecast_summary import against_exact

        summary = replace(summary, tables=[*summary.tables, against_exact(predicted, result)])
        values["forecast"] = predicted.to_dict()
    finish(summary, values, as_json=as_json, folder=folder, page=None if no_report else page)
