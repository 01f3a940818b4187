"""``dephase vet``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out
from dephase.cli.output import claimed_folder, progress, study_settings
from dephase.errors import InputError

if TYPE_CHECKING:
    from dephase.report.page import Page


def vet(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="The folder of a run, or its result.hdf5.")],
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The run's study, if its folder holds no analysed.toml.")
    ] = None,
    out: Out = None,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Ask what else could make these data look like a deviation from GR.

    It examines the residuals and each detector and band, tries GR with a glitch, an error of calibration and more
    physics, and repeats the test on GR signals in nearby noise. The folder gets vet.json, report.html and, if a cause
    has a remedy, the study remedy.toml. `dephase run` does the same by itself when recorded strain shows a deviation.

    \b
      dephase vet results/gw191109-run
      dephase vet results/gw191109-each/each/dchi_3 --json
    """
    from dephase.analysis.vetting.vet import vet
    from dephase.formats.results import load_result
    from dephase.study import load_study
    from dephase.study.writing import ANALYSED, REMEDY, write_remedy

    found, folder = load_result(result), (result if result.is_dir() else result.parent).resolve()
    # The result of one deviation of `run --each` lies two folders below its study.
    study = study or (folder.parents[1] if folder.parent.name == "each" else folder) / ANALYSED
    if not study.is_file():
        raise InputError(f"vetting needs the run's data, but there is no {study}: name its study with --study")
    loaded = load_study(study)
    model, data = loaded.model(), loaded.data()
    settings = study_settings(loaded, data) | {"vetted": list(found.deviations)}
    with claimed_folder(out, folder.name.removesuffix("-run"), "vet", settings, "vet.json", REMEDY) as output:
        vetted = vet(model, data, found, progress)
        assert vetted.vetting is not None
        summary, values = (
            vetted.vetting.summary(vetted.summary().answer),
            {"verdict": vetted.verdict, **vetted.vetting.to_dict()},
        )

        def store() -> None:
            output.write_json(values)
            if path := write_remedy(loaded, vetted, output.folder):
                progress(f"Remedy: {path}")

        def page() -> Page:
            from dephase.report.page import Page
            from dephase.report.vetting import vetting_sections

            return Page(f"Vetting: {loaded.label}", summary, vetting_sections(vetted, model, data))

        output.finish(summary, values, as_json=as_json, page=None if no_report else page, store=store)
