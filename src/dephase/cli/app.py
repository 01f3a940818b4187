"""The list of commands, and the help that introduces them."""

from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from dephase import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dephase {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def introduction(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Test general relativity (GR) with gravitational waves.

    One TOML file, the study, names a waveform, detectors, data, the GR prior and the deviations to test.
    `forecast` predicts the answer without sampling, and `run` computes it exactly. To begin:

    \b
      dephase init first                  write a commented study, first.toml
      dephase forecast first.toml         would the deviation be seen?
      dephase run first.toml              evidences, posterior and report.html
      dephase run first.toml --set injection.snr=30 --json

    Results go to stdout and progress to stderr. The exit code is 2 for bad input and 1 for a failed computation.
    `dephase COMMAND --help` explains each command.
    """


for _name in ("init", "forecast", "run", "campaign", "pca", "combine", "reproduce"):
    if find_spec(f"dephase.cli.{_name}"):
        app.command(_name)(getattr(import_module(f"dephase.cli.{_name}"), _name))
