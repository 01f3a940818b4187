"""``dephase population``."""

from typing import TYPE_CHECKING

from dephase.cli.options import Json, NoReport, Out, Overrides, Scheduler, StudyFile, Workers
from dephase.cli.output import claimed_folder, progress

if TYPE_CHECKING:
    from dephase.report.page import Page

_FILES = ("population.json", "sources.csv")


def population(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Forecast the bounds that a population of GR sources sets on each deviation or coupling.

    The study's [population] says how many sources to draw from its [injection], or names a table of them. The folder
    gets population.json, sources.csv with each source's SNR and widths, and report.html with its figures.

    \b
      dephase init population
      dephase population population.toml
      dephase population population.toml --set population.years=5 --set detectors.CE40=
    """
    from dephase import __version__
    from dephase.campaign.cluster import check_cluster
    from dephase.campaign.sources import population as computed
    from dephase.formats.storage import write_columns
    from dephase.study.population import load_population

    loaded = load_population(study, overrides or ())
    check_cluster(scheduler, workers)
    settings = loaded.settings | {"dephase_version": __version__}
    with claimed_folder(out, study.stem, "population", settings, *_FILES) as output:
        result = computed(loaded, scheduler, workers, progress)
        values = result.to_dict()

        def store() -> None:
            output.write_json(values)
            write_columns(output.folder / _FILES[1], {"source": range(result.sources), **result.table})

        def page() -> Page:
            from dephase.report.population import population_page

            return population_page(result, loaded.study.label, settings)

        output.finish(result, values, as_json=as_json, page=None if no_report else page, store=store)
