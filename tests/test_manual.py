"""Runs the examples of the README and of each page of the manual, in order, in an empty folder.

``python`` blocks run in one namespace for each page. Of ``sh`` blocks, the ``dephase`` commands run. A ``toml`` block
that opens with ``# NAME.toml`` is saved under that name. Blocks marked ``py`` or ``bash`` are only shown.
"""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

import dephase
from dephase.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = ("tutorial-background", "tutorial-lisa", "tutorial-theory", "forecasts")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: The files that examples expect their reader to have, and the public data that stand in for them.
READERS_FILES = {
    "H-H1.hdf5": "strain/H-H1_LOSC_4_V2-1126259446-32.hdf5",
    "L-L1.hdf5": "strain/L-L1_LOSC_4_V2-1126259446-32.hdf5",
    "H1_asd.txt": "noise/GW150914_H1_ASD.txt",
    "L1_asd.txt": "noise/GW150914_L1_ASD.txt",
}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in SLOW_PAGES))
        for page in PAGES
        if "```" in page.read_text("utf-8")
    ],
)
def test_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall(page.read_text("utf-8"))
    for name, source in READERS_FILES.items():
        if any(name in code for _, code in blocks):
            Path(name).symlink_to(request.getfixturevalue("shared") / "data" / source)
    namespace = {"__name__": "example"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "toml":
            tomllib.loads(code)
            if named := re.match(r"# (\S+\.toml)", code):
                Path(named[1]).write_text(code, "utf-8")
        elif language == "sh":
            for command in re.split(r"\n|&&", code.replace("\\\n", " ")):
                if (words := shlex.split(command, comments=True)) and Path(words[0]).name == "dephase":
                    with pytest.raises(SystemExit, match=r"^0$"):
                        main(words[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", dephase.__all__)
def test_each_public_name_exists_and_is_documented(name):
    assert getattr(dephase, name).__doc__
    assert f"`{name}" in (ROOT / "docs/api.md").read_text("utf-8")
