"""The list of commands, and the help that introduces them."""

from typing import Annotated

import typer

from dephase import __version__
from dephase.cli.campaign import campaign
from dephase.cli.catalogue import catalogue
from dephase.cli.combine import combine
from dephase.cli.consistency import consistency
from dephase.cli.forecast import forecast
from dephase.cli.init import init
from dephase.cli.pca import pca
from dephase.cli.population import population
from dephase.cli.reproduce import reproduce
from dephase.cli.run import run
from dephase.cli.vet import vet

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
    `forecast` predicts the answer, and `run` computes it exactly. To begin:

    \b
      dephase init bayes-factor             write a commented study
      dephase forecast bayes-factor.toml    would the deviation be seen?
      dephase run bayes-factor.toml         evidences, posterior, report.html
      dephase run bayes-factor.toml --set injection.snr=30 --json

    Results go to stdout and progress to stderr. The exit code is 2 for bad input and 1 for a failed computation.
    `dephase COMMAND --help` explains each command.
    """


app.command(short_help="Write a commented example study.")(init)
app.command(short_help="Predict the answer for a signal without noise.")(forecast)
app.command(short_help="Compute exact evidences and posteriors.")(run)
app.command(short_help="Ask what else could look like a deviation.")(vet)
app.command(short_help="Test and combine a table of events.")(catalogue)
app.command(short_help="Forecast the bounds from many simulated sources.")(population)
app.command(short_help="Analyse many injections: backgrounds, P-P tests.")(campaign)
app.command(short_help="Find the principal components of any posterior.")(pca)
app.command(short_help="Combine several events.")(combine)
app.command(short_help="Compare the inspiral with the merger and ringdown.")(consistency)
app.command(short_help="Recompute a paper's figures and tables.")(reproduce)
