"""``dephase reproduce``."""

from importlib import import_module
from typing import Annotated

import typer

from dephase.cli.options import Json, NoReport, Out
from dephase.cli.output import claimed_folder, progress
from dephase.errors import InputError
from dephase.formats.storage import FORMAT_VERSION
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
    settings = {"paper": paper, "seed": seed}
    with claimed_folder(out, paper, "reproduce", settings, "reproduction.json") as output:
        found = import_module(f"dephase.reproduce.{_PAPERS[paper]}").reproduce(seed, progress)
        values = {"format_version": FORMAT_VERSION, **settings, **found.values}
        output.finish(found.summary, values, as_json=as_json, page=None if no_report else found.page)
