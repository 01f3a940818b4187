"""Where a command's words and files go.

A command calls ``choose_folder`` before it computes, ``formats.storage.claim_folder`` before it stores anything (so a
failed attempt leaves the folder free), and ``finish`` last.
"""

import sys
from collections.abc import Callable, Mapping
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dephase import __version__
from dephase.errors import InputError
from dephase.formats.storage import check_folder, to_json

if TYPE_CHECKING:
    from dephase.data.observation import Data
    from dephase.report.page import Page
    from dephase.study import Study


def progress(line: str) -> None:
    """One line on stderr."""
    print(line, file=sys.stderr, flush=True)


def study_settings(study: "Study", data: "Data") -> dict[str, Any]:
    """All that fixes a study's answer. Recorded strain counts by its values, as a file can change under its name."""
    strain = {"strain_checksum": sha256(data.strain.tobytes()).hexdigest()[:12]} if study.observed else {}
    return {**study.settings, **strain, "dephase_version": __version__}


def choose_folder(out: Path | None, name: str, command: str, settings: Mapping[str, Any], *files: str) -> Path:
    """``out`` if it holds no other study's results. Without it, the first such of results/NAME-COMMAND, …-2, …-3."""
    if out is not None:
        check_folder(out, command, settings, *files)
        return out
    for number in count(1):
        folder = Path("results", f"{name}-{command}" + (f"-{number}" if number > 1 else ""))
        try:
            check_folder(folder, command, settings, *files)
            break
        except InputError:
            if not folder.exists():
                raise
    return folder


def finish(
    summary: object, values: Mapping[str, Any], *, as_json: bool, folder: Path, page: "Callable[[], Page] | None"
) -> None:
    """Print ``values`` as JSON or ``summary`` as text, then draw the report that ``page`` builds, unless it is None."""
    # The answer comes first, so that a fault in drawing cannot withhold it.
    print(to_json({**values, "folder": folder}) if as_json else summary, flush=True)
    if page is not None:
        progress(f"Report: {page().write(folder)}")
