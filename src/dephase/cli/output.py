"""Where a command's words and files go.

A command computes inside ``claimed_folder``, which keeps other commands out, and ends with ``Output.finish``.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dephase.errors import InputError
from dephase.formats.locks import FolderBusy, held
from dephase.formats.storage import FORMAT_VERSION, check_folder, claim_folder, to_json, write_text

if TYPE_CHECKING:
    from dephase.data.observation import Data
    from dephase.report.page import Page
    from dephase.study import Study


def progress(line: str) -> None:
    """One line on stderr."""
    print(line, file=sys.stderr, flush=True)


def study_settings(study: Study, data: Data) -> dict[str, Any]:
    """All that fixes a study's answer."""
    from dephase.study.running import fingerprint

    return fingerprint(study, data)


@dataclass(frozen=True)
class Output:
    """A folder that one command holds, and the settings of the results that it will store there."""

    folder: Path
    command: str
    settings: Mapping[str, Any]
    files: tuple[str, ...]

    def write_json(self, values: Mapping[str, Any]) -> None:
        """Store ``values`` as the command's first file."""
        write_text(self.folder / self.files[0], to_json({"format_version": FORMAT_VERSION, **values}))

    def finish(
        self,
        summary: object,
        values: Mapping[str, Any],
        *,
        as_json: bool,
        page: Callable[[], Page] | None,
        store: Callable[[], None] | None = None,
    ) -> None:
        """Store the results, print ``values`` as JSON or ``summary`` as text, and draw the report that ``page`` builds.

        ``store`` writes the command's files; by default ``values`` go into the first. The answer is printed even if
        that fails, and before the report, so that neither a full disk nor a fault in drawing can withhold it.
        """
        try:
            claim_folder(self.folder, self.command, self.settings, *self.files)
            if store is None:
                self.write_json(values)
            else:
                store()
        finally:
            print(to_json({**values, "folder": self.folder}) if as_json else summary, flush=True)
        if page is not None:
            progress(f"Report: {page().write(self.folder)}")


@contextmanager
def claimed_folder(
    out: Path | None, name: str, command: str, settings: Mapping[str, Any], *files: str, resumes: bool = False
) -> Iterator[Output]:
    """Hold ``out``, or without it the first of results/NAME-COMMAND, …-2, …-3 that this study may use.

    A folder is passed over, or refused if it is ``out``, when it holds another study's results, cannot be written, or
    is in use. A command that ``resumes`` is refused instead of starting afresh beside a running copy of itself.
    """
    stem = f"results/{name}-{command}"
    candidates = [out] if out else (Path(stem if number == 1 else f"{stem}-{number}") for number in count(1))
    for folder in candidates:
        with ExitStack() as stack:
            is_ours = False
            try:
                is_ours = check_folder(folder, command, settings, *files)
                stack.enter_context(held(folder, command))
                check_folder(folder, command, settings, *files)  # another command may have finished meanwhile
            except InputError as error:
                if out or not folder.exists() or (resumes and is_ours and isinstance(error, FolderBusy)):
                    raise
                continue
            yield Output(folder, command, settings, files)
            return
