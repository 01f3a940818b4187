"""``dephase campaign``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out, Overrides, Scheduler, StudyFile, Workers
from dephase.cli.output import Output, claimed_folder, progress
from dephase.errors import ComputationError, InputError

if TYPE_CHECKING:
    from dephase.campaign.results import Campaign
    from dephase.report.page import Page
    from dephase.study import Study


def campaign(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    background: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Set this campaign, as the foreground, against that one.")
    ] = None,
    catalogue: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, help="With --background: sources in a catalogue (1, 5, 15). Repeatable."),
    ] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Compute failed injections again.")] = False,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Analyse many simulated sources: GR, every sub-hypothesis and TIGER's odds for each.

    Distributions in [injection] give the population, and [campaign] the number of injections. Each one is stored in
    injections.csv as it finishes. The same command again resumes, and a larger number extends.

    \b
      dephase campaign tiger.toml --out gr
      dephase campaign tiger.toml --out shifted --set injection.dchi_3=0.1 --set seed=2 --background gr
      dephase campaign tiger.toml --set campaign.mode=forecast      a quick survey, by forecasts
      dephase campaign tiger.toml --set campaign.from_prior=true    a P-P test of the posteriors
    """
    from dephase.campaign import campaign, load_campaign
    from dephase.campaign.comparison import check_background
    from dephase.campaign.plan import Plan
    from dephase.campaign.table import FILE_NAME
    from dephase.formats.storage import jsonable
    from dephase.study import load_study

    loaded = load_study(study, overrides or ())
    plan = Plan(loaded)
    null = None if background is None else load_campaign(background)
    if null is not None:
        # Whatever would stop the comparison is said before the hours of computing.
        check_background(null, jsonable(plan.settings), "the foreground")
        if max(catalogue or [1]) > (sources := min(null.injections, plan.injections)):
            raise InputError(f"catalogues of {max(catalogue or [1])} cannot be made from {sources} injections")
    elif catalogue:
        raise InputError("--catalogue needs --background DIR")
    with claimed_folder(out, study.stem, "campaign", plan.settings, FILE_NAME, resumes=True) as output:
        result = campaign(loaded, output.folder, scheduler, workers, progress, retry_failed=retry_failed)
        _conclude(loaded, result, null, catalogue, output, as_json, no_report)


def _conclude(
    study: Study,
    result: Campaign,
    null: Campaign | None,
    catalogue: list[int] | None,
    output: Output,
    as_json: bool,
    no_report: bool,
) -> None:
    from dephase.campaign.comparison import compare
    from dephase.results.summary import Summary

    summary, values = result.summary(), result.to_dict()
    finished = result.failed < result.injections
    campaigns, pairs = {"injections": result} if finished else {}, {}
    if null is not None and finished:
        comparison = compare(null, result, catalogue)
        first = comparison.summary()
        summary = Summary(first.answer, [*summary.checks, *first.checks], [*first.tables, *summary.tables])
        values["comparison"] = comparison.to_dict()
        campaigns = {"background": null, "foreground": result}
        pairs = {each.sources: (each.background, each.foreground) for each in comparison.separations}

    def page() -> Page:
        from dephase.report.campaign import campaign_page

        sources = {name: (each.finished("snr"), each.finished("ln_odds")) for name, each in campaigns.items()}
        title = f"Campaign: {study.label}"
        return campaign_page(title, summary, study.settings, sources, pairs, result.ranks, result.calibration)

    # Each row was stored as it finished.
    output.finish(summary, values, as_json=as_json, page=None if no_report else page, store=lambda: None)
    if not finished:
        raise ComputationError(f"all {result.injections} injections failed")
