"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A TOML study; `dephase init` writes examples.")]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIR",
        help="Folder for the results (default: one under results/). One that holds a different study's is refused.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="SECTION.KEY=VALUE",
        help="Replace a value of the study, written as in TOML, such as --set injection.snr=30. Repeatable.",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler instead of this machine's cores.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Local processes (default: one a core).")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout and nothing else.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Skip report.html and its figures.")]
