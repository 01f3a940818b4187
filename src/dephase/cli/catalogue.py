"""``dephase catalogue``."""

from typing import TYPE_CHECKING

from dephase.cli.options import Json, NoReport, Out, Overrides, Scheduler, StudyFile, Workers
from dephase.cli.output import claimed_folder, progress

if TYPE_CHECKING:
    from dephase.report.page import Page


def catalogue(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Test each deviation alone on every event of a table, and combine the events.

    The study's [catalogue] names the table, which has the columns event, trigger_time and detectors. Each event is
    stored in events/NAME as it finishes, so the same command resumes, and a new row extends. An event that fails is
    listed with its cause. The folder also gets catalogue.json, events.tex and report.html with its figures.

    \b
      dephase catalogue gwtc.toml
      dephase catalogue gwtc.toml --set waveform.model=IMRPhenomD --out quick
      dephase catalogue gwtc.toml --scheduler tcp://head-node:8786
    """
    from dephase.campaign.cluster import check_cluster
    from dephase.campaign.events import FILES, completed
    from dephase.formats.storage import write_text
    from dephase.report.latex import events_table
    from dephase.study.events import load_catalogue

    loaded = load_catalogue(study, overrides or ())
    check_cluster(scheduler, workers)
    with claimed_folder(out, study.stem, "catalogue", loaded.settings, *FILES, resumes=True) as output:
        result = completed(loaded, output.folder, scheduler, workers, progress)
        summary, values = result.summary(), result.to_dict()

        def store() -> None:
            output.write_json(values)
            if result.combined:
                write_text(output.folder / "events.tex", events_table(result.combined))

        def page() -> Page:
            from dephase.report.catalogue import catalogue_page
            from dephase.report.page import Page, study_section

            sections = catalogue_page(result.combined, summary).sections if result.combined else []
            return Page(f"Catalogue: {loaded.label}", summary, [*sections, study_section(loaded.settings)])

        output.finish(summary, values, as_json=as_json, page=None if no_report else page, store=store)
