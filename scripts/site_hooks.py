"""MkDocs hooks that add what the site needs beyond docs/: the README, the changelog and an API reference."""

import re
import runpy
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
#: Classes that users meet as the values of public functions.
_RETURNED = ("model.Model", "study.study.Study", "results.result.Result", "analysis.forecast.Forecast")
#: The theme keeps each cell of a table on one line, but the manual's cells hold sentences.
_TABLES = ".rst-content table.docutils td, .rst-content table.docutils th { white-space: normal; }\n"


def on_config(config: Any) -> Any:
    """List the pages in the order of the README's table."""
    rows = re.findall(r"^\| \[(.+?)\]\(docs/(\S+?\.md)\)", _text("README.md"), re.MULTILINE)
    pages = [("Home", "index.md"), *rows, ("API reference", "reference.md"), ("Changelog", "CHANGELOG.md")]
    config.nav = [{title: path} for title, path in pages]
    return config


def on_files(files: Files, config: Any) -> Files:
    """Add the generated pages. Those from the repository's root move into docs/, so their links lose that prefix."""
    contents = {"reference.md": _reference(), "tables.css": _TABLES}
    contents |= {name: _text(name) for name in ("LICENSE", "CITATION.cff")}
    for page, source in (("index.md", "README.md"), ("CHANGELOG.md", "CHANGELOG.md")):
        contents[page] = re.sub(r'(\]\(|src=")docs/', r"\1", _text(source))
    for name, content in contents.items():
        files.append(File.generated(config, name, content=content))
    return files


def _reference() -> str:
    """One mkdocstrings block for each public name. The package imports them lazily, so each is found by its module."""
    homes = runpy.run_path(str(ROOT / "src/dephase/__init__.py"))["_HOMES"]
    paths = [*(f"{module}.{name}" for name, module in homes.items()), *_RETURNED]
    opening = "# API reference\n\nEach name is `dephase.NAME`, but for the last four, which the others return.\n"
    return "\n".join([opening, *(f"::: dephase.{path}\n" for path in paths)])


def _text(name: str) -> str:
    return (ROOT / name).read_text("utf-8")
