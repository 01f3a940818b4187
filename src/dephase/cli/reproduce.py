"""``dephase reproduce``."""

from importlib import import_module
from typing import Annotated

import typer

from dephase.cli.options import Json, NoReport, Out
from dephase.cli.output import choose_folder, finish, progress
from dephase.errors import InputError
from dephase.spelling import suggestion

_PAPERS = {"bayes-factor": "bayes_factor", "lisa-pca": "lisa_pca"}


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="bayes-factor or lisa-pca.")],
    out: Out = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seed of the samplers.")] = 1,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Compute a paper's figures and tables afresh, beside the printed values.

    \b
      dephase reproduce bayes-factor    Figures 1-4 and Eq. 12: predicted against exact Bayes factors
      dephase reproduce lisa-pca        Tables 2-5 and Figures 1-10: eight deviations at once in LISA
    """
    paper = paper.lower()
    if paper not in _PAPERS:
        raise InputError(f"there is no paper {paper!r}; {suggestion(paper, _PAPERS)}")
    from dephase.formats.storage import FORMAT_VERSION, claim_folder, to_json, write_text

    settings, file = {"paper": paper, "seed": seed}, "reproduction.json"
    folder = choose_folder(out, paper, "reproduce", settings, file)
    found = import_module(f"dephase.reproduce.{_PAPERS[paper]}").reproduce(seed, progress)
    values = {"format_version": FORMAT_VERSION, **settings, **found.values}
    claim_folder(folder, "reproduce", settings, file)
    write_text(folder / file, to_json(values))
    finish(found.summary, values, as_json=as_json, folder=folder, page=None if no_report else found.page)
