"""A study as a file that runs as it stands: the one that was analysed, and one that takes in what vetting found."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from dephase.formats.storage import jsonable, write_text
from dephase.results.result import Result
from dephase.study.hypotheses import path_in
from dephase.study.overrides import replaced
from dephase.study.study import Study

ANALYSED, REMEDY = "analysed.toml", "remedy.toml"
_PATHS = ("strain", "asd", "psd", "calibration", "file")


def write_study(study: Study, path: Path, comment: str, values: Mapping[str, Any] | None = None) -> Path:
    """Write a study, with any ``values`` replaced as by ``with_values``. Its paths then start at the file's folder."""
    document = replaced(study.document, {"label": study.label, **(values or {})})
    if "detectors" in document:
        document["detectors"] = {getattr(name, "written", name): table for name, table in document["detectors"].items()}
    for table in (*document["detectors"].values(), document.get("prior", {})):
        for key in table.keys() & _PATHS:
            table[key] = Path(
                os.path.relpath(path_in(study.folder, table[key]).resolve(), path.parent.resolve())
            ).as_posix()
    write_text(path, f"# {comment}\n{tomli_w.dumps(jsonable(document))}")
    return path


def write_analysed(study: Study, folder: Path) -> None:
    """Keep the study beside its results, so that ``dephase vet`` can find their data again."""
    write_study(study, folder / ANALYSED, "The study that made the results in this folder.")


def write_remedy(study: Study, result: Result, folder: Path) -> Path | None:
    """Write the study with the most probable explanation that has a remedy taken in. None if there is none."""
    explanations = result.vetting.explanations if result.vetting else []
    if (found := next((each for each in explanations if each.remedy), None)) is None:
        return None
    # A study without a [prior] has automatic ranges, which a new key in that table would displace.
    prior = study.document.get("prior") or dict.fromkeys(study.prior().automatic, "auto")
    values = {f"prior.{name}": entry for name, entry in prior.items() if name not in study.tested}
    for key, value in found.remedy.items():
        if value is not None or key in values:
            values[key] = value
    return write_study(study, folder / REMEDY, f"The study again, allowing for {found.description}.", values)
