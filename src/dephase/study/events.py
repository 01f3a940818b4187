"""A study with a [catalogue]: one study for each row of a table of events."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from dephase.analysis.catalogue import MOST_EVENTS
from dephase.errors import InputError
from dephase.formats.tables import checked_path, open_text
from dephase.study.hypotheses import path_in
from dephase.study.loading import read_document
from dephase.study.overrides import parse_override, replaced
from dephase.study.schema import Document
from dephase.study.section import HOMES, Section, validated
from dephase.study.study import Study

_MOST_BYTES = 5e6
_SEPARATORS = ",;\t|"
#: A name is also that of a folder.
_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,99}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")


class CatalogueSection(Section):
    events: str
    strain: str | None = None
    minimum_snr: Annotated[float, Field(ge=0)] = 6.0


@dataclass(frozen=True, eq=False)
class CatalogueStudy:
    """What all events share, and each one's own values by their dotted keys."""

    document: Mapping[str, Any]  # a study without its [catalogue]
    rows: Mapping[str, Mapping[str, Any]]
    minimum_snr: float  # of the part of a signal that a deviation changes, for it to be tested
    folder: Path
    label: str

    @property
    def settings(self) -> dict[str, Any]:
        """All that the events share. The table is left out, so that a catalogue can grow."""
        return {**self.document, "catalogue": {"minimum_snr": self.minimum_snr}}

    def study(self, event: str) -> Study:
        """That of one event. It may be refused, as when a file of its strain is missing."""
        values = self.rows[event]
        detectors = {
            key.split(".")[1].lower() for key in values if key.count(".") == 1 and key.startswith("detectors.")
        }
        document = dict(self.document)
        if detectors:
            # A table such as [detectors.V1] applies to the events that have that detector.
            shared = document.get("detectors", {})
            document["detectors"] = {name: table for name, table in shared.items() if name in detectors}
            values = {
                key: value for key, value in values.items() if key.lower().removeprefix("detectors.") not in shared
            }
        return Study(replaced(document, {**values, "label": event}), self.folder, event)


def load_catalogue(path: str | Path, overrides: Iterable[str] = ()) -> CatalogueStudy:
    """The study of a catalogue in a TOML file, with values replaced by ``overrides`` as in ``load_study``."""
    path, document = read_document(path, overrides)
    try:
        if "catalogue" not in document:
            raise InputError('there is no [catalogue]; add one with a line like events = "events.csv"')
        section = validated(CatalogueSection, document.pop("catalogue"), "catalogue")
        validated(Document, {**document, "detectors": document.get("detectors") or {"H1": {}}})
        if unknown := set(re.findall(r"\{[^}]*\}", section.strain or "")) - {"{event}", "{detector}"}:
            raise InputError(f"catalogue.strain has {min(unknown)}, but only {{event}} and {{detector}} are filled in")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    folder, rows = path.parent.resolve(), dict[str, Any]()
    table = checked_path(path_in(folder, section.events), _MOST_BYTES)
    for line, cells in _rows(table):
        try:
            event = cells.pop("event")
            if not _NAME.fullmatch(event):
                raise InputError(f"an event's name needs letters, digits and _ . + - only, but is {event[:40]!r}")
            if event.lower() in map(str.lower, rows):
                raise InputError(f"{event} is listed twice")
            rows[event] = _values(event, cells, section.strain, document)
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from None
    return CatalogueStudy(document, rows, section.minimum_snr, folder, document.get("label") or path.stem)


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """The number and the cells of each line below the header, which is the first to name a column "event"."""
    with open_text(path) as file:
        lines = [
            (n, line) for n, line in enumerate(file.read(int(_MOST_BYTES)).splitlines(), 1) if line.lstrip()[:1] != "#"
        ]
        for index, (_, header) in enumerate(lines):
            separator = max(_SEPARATORS, key=header.count)
            names = [cell.strip().lower() for cell in next(csv.reader([header], delimiter=separator), [])]
            if "event" in names:
                below = [
                    (n, [x.strip() for x in next(csv.reader([line], delimiter=separator), [])])
                    for n, line in lines[index + 1 :]
                ]
                break
        else:
            raise InputError(f'{path} has no header with a column "event"; separate the columns by commas or tabs')
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]}")
    rows = [(number, cells) for number, cells in below if any(cells)]
    if not 1 <= len(rows) <= MOST_EVENTS:
        raise InputError(f"{path} lists {len(rows):,} events; a catalogue takes from 1 to {MOST_EVENTS:,}")
    for number, cells in rows:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {number} has more cells than the header; put a cell with {separator!r} in quotes"
            )
    return [
        (number, {"event": ""} | {k: x for k, x in zip(names, cells, strict=False) if k and x})
        for number, cells in rows
    ]


def _values(event: str, cells: dict[str, str], strain: str | None, document: Mapping[str, Any]) -> dict[str, Any]:
    """A row as a study's dotted keys. Without a pattern for files of ``strain``, it is fetched by the event's name."""
    detectors = re.findall(r"[^\s,;+/]+", cells.pop("detectors", "").upper()) or [
        n.written for n in document.get("detectors", {})
    ]
    if not detectors:
        raise InputError(f'{event} has no detectors: add a column "detectors", with cells like H1 L1')
    values: dict[str, Any] = {f"detectors.{name}": {} for name in detectors}
    if strain is None:
        values["data.event"] = event
    for name in detectors if strain else ():
        values[f"detectors.{name}.strain"] = str(strain).replace("{event}", event).replace("{detector}", name)
    for column, cell in cells.items():
        number = cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
        values[_key(column)] = parse_override(f"value={number}")[1]
    return values


def _key(column: str) -> str:
    """The dotted key that a column sets. One of [data], such as duration, needs no prefix."""
    if column in HOMES["data"].model_fields:
        return f"data.{column}"
    if column.partition(".")[0] not in Document.model_fields:
        raise InputError(
            f"the column {column!r} is no key of a study, such as trigger_time or prior.chirp_mass; remove it"
        )
    return column
