"""``dephase init``."""

from difflib import get_close_matches
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from dephase.cli.options import Json
from dephase.errors import InputError
from dephase.formats.storage import to_json, write_text

_DEFAULT = "bayes-factor"


def init(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An example, or a name of your own. Without it, list them.")
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"The example behind a name of your own (default: {_DEFAULT}).")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the study.", show_default=False)] = Path(),
    as_json: Json = False,
) -> None:
    """Write a commented example study to NAME.toml, ready to run and to edit.

    \b
      dephase init                              list the examples
      dephase init bayes-factor                 one LIGO detector, one deviation
      dephase init lisa-generation              LISA, eight deviations
      dephase init mine --example real-event    open data, written to mine.toml
      dephase init background                   many injections, for `campaign`
    """
    from dephase.study import example_text, examples

    known = examples()
    if name is None:
        listing = "\n".join(f"{key:<20}{question}" for key, question in known.items())
        print(to_json({"examples": known}) if as_json else f"{listing}\n\nWrite one with: dephase init NAME")
        return
    path = out / (name if name.lower().endswith(".toml") else f"{name}.toml")
    stem = path.stem.lower()
    if example is None and stem not in known:
        # A near miss is more likely a slip than a wish for the default example under that name.
        if near := [key for key in known if stem in key.split("-")] or get_close_matches(stem, known, cutoff=0.8):
            raise InputError(f"there is no example {stem!r}; did you mean {' or '.join(near)}? Or pass --example")
        example = _DEFAULT
    example = example or stem
    text = example_text(example)
    if path.exists() and (path.is_dir() or path.read_text(encoding="utf-8", errors="replace") != text):
        raise InputError(f"{path} exists and differs from the example, so it was left as it is. Choose another name")
    write_text(path, text)
    command = next((kind for kind in ("campaign", "population") if f"[{kind}]" in text), "run")
    words = f"Wrote {path}, from the example {example}. Next:\n  dephase {command} {quote(str(path))}"
    print(to_json({"study": path, "example": example}) if as_json else words)
