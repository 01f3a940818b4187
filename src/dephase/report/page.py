"""One self-contained HTML page: the answer, how far to trust it, then sections of text, tables and figures."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dephase import __version__
from dephase.formats.storage import atomic, jsonable, write_text
from dephase.results.summary import Summary, Table, render_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    """A figure, shown in the page and saved as figures/NAME.png and figures/NAME.pdf."""

    name: str
    figure: Figure
    caption: str

    def save(self, folder: Path) -> bytes:
        """Write both files into a folder, and return the PNG."""
        # Without a date the PDF is the same on every run; light compression is three times quicker than the default.
        options: dict[str, Any] = {
            "pdf": {"metadata": {"CreationDate": None}},
            "png": {"pil_kwargs": {"compress_level": 3}},
        }
        for kind, extra in options.items():
            with atomic(folder / f"{self.name}.{kind}") as scratch:
                self.figure.savefig(scratch, format=kind, dpi=150, **extra)
        return (folder / f"{self.name}.png").read_bytes()


@dataclass(frozen=True)
class Listing:
    """Text shown as it is, in a fixed-width font."""

    code: str


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it; each string is a paragraph of plain text."""

    title: str
    blocks: Sequence[str | Table | Plot | Listing]


@dataclass(frozen=True)
class Page:
    """A report. All text in it is escaped, so a label that contains HTML stays text."""

    title: str
    summary: Summary
    sections: Sequence[Section] = ()

    def write(self, folder: Path | str) -> Path:
        """Write report.html and figures/. A different report.html found there is kept as report-1.html, -2, …"""
        folder = Path(folder)
        plots = [block for section in self.sections for block in section.blocks if isinstance(block, Plot)]
        images = {plot.name: b64encode(plot.save(folder / "figures")).decode() for plot in plots}
        template = files("dephase.report").joinpath("page.html").read_text(encoding="utf-8")
        html = render_html(template, page=self, images=images, version=__version__)
        path = folder / "report.html"
        if path.exists() and path.read_text(encoding="utf-8", errors="replace") != html:
            path.rename(next(kept for n in count(1) if not (kept := folder / f"report-{n}.html").exists()))
        write_text(path, html)
        return path


def study_section(settings: Mapping[str, Any]) -> Section:
    """The closing section of a report: every value that the analysis used, defaults included."""
    return Section("The study that made it", [Listing("\n".join(_setting_lines(jsonable(settings))).strip())])


def _setting_lines(settings: Mapping[str, Any], section: str = "") -> list[str]:
    tables = {key: value for key, value in settings.items() if isinstance(value, Mapping)}
    plain = {key: value for key, value in settings.items() if key not in tables and value is not None}
    lines = [f"\n[{section}]"] if section and plain else []
    lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in plain.items()]
    for key, table in tables.items():
        lines += _setting_lines(table, f"{section}.{key}" if section else key)
    return lines
