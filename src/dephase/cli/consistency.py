"""``dephase consistency``."""

from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out, Overrides, StudyFile
from dephase.cli.output import claimed_folder, progress, study_settings

if TYPE_CHECKING:
    from dephase.report.page import Page

_FILES = ("consistency.json", "whole.hdf5", "inspiral.hdf5", "post-inspiral.hdf5")


def consistency(
    study: StudyFile,
    out: Out = None,
    overrides: Overrides = None,
    split: Annotated[
        float | None, typer.Option(metavar="HZ", help="Split the band here (default: at the remnant's ISCO frequency).")
    ] = None,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Test whether the inspiral and the post-inspiral imply the same final mass and spin.

    The whole band and its two parts are each analysed in GR, so the study's [test] is ignored. Each part needs an SNR
    of 6, and wider ranges of mass than the whole signal does; "auto" finds them. The folder gets consistency.json, the
    result of each band, and report.html with its figures.

    \b
      dephase consistency study.toml
      dephase consistency study.toml --split 132 --json
    """
    from dataclasses import replace

    from dephase.analysis.consistency import imr_consistency
    from dephase.formats.results import save_result
    from dephase.study import load_study

    loaded = load_study(study, overrides or (), tests=False)
    data = loaded.data()
    settings = {key: value for key, value in study_settings(loaded, data).items() if key != "test"} | {"split": split}
    with claimed_folder(out, study.stem, "consistency", settings, *_FILES) as output:
        found = imr_consistency(
            loaded.model(),
            data,
            loaded.prior(),
            split_frequency=split,
            seed=loaded.seed,
            sampler=loaded.sampler.method,
            effective_samples=loaded.sampler.effective_samples,
            use_injection=loaded.sampler.use_injection,
            progress=progress,
        )
        values = found.to_dict()

        def store() -> None:
            output.write_json(values)
            for part, result in found.runs.items():
                recorded = replace(result, study=loaded.settings | {"test": {}})
                save_result(recorded, output.folder / f"{part}.hdf5", overwrite=True, label=loaded.label)

        def page() -> Page:
            from dephase.report.consistency import consistency_page

            return consistency_page(found, f"Consistency: {loaded.label}", settings)

        output.finish(found.summary(), values, as_json=as_json, page=None if no_report else page, store=store)
