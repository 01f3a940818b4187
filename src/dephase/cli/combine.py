"""``dephase combine``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out
from dephase.cli.output import claimed_folder
from dephase.errors import InputError

if TYPE_CHECKING:
    from dephase.priors import Distribution
    from dephase.report.page import Page

_FILE_NAME = "combined.json"


def combine(
    results: Annotated[
        list[str], typer.Argument(metavar="RESULT...", help="Results of `run` (file or folder), or any posterior file.")
    ],
    parameters: Annotated[
        str | None, typer.Option(metavar="A,B", help="The deviations to combine (default: all).")
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=DISTRIBUTION", help="A deviation's prior, for files that record none. Repeatable."),
    ] = None,
    background: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Rank the odds in this campaign of GR sources, for a p-value.")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Posteriors that share a file or a merger time are still distinct.")
    ] = False,
    out: Out = None,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Combine events: joint odds, one shared deviation, and a population's mean and spread.

    Each event's prior is divided out. The odds need results of `run`, which hold GR's evidence; the rest also works
    with posteriors of bilby, LALInference and others.

    \b
      dephase combine results/gw150914-run results/gw151226-run
      dephase combine results/gw150914-run --background gr        one event's p-value
      dephase combine events/*.dat --parameters dchi_3 --prior "dchi_3=Uniform(-2, 2)"
    """
    from dataclasses import asdict, replace
    from hashlib import sha256

    from dephase.analysis.catalogue import check_event_count, combinable, combine
    from dephase.campaign import load_campaign
    from dephase.campaign.comparison import rank
    from dephase.formats.catalogue import read_event
    from dephase.formats.names import canonical_name

    check_event_count(len(results))
    names = [canonical_name(name) for name in (parameters or "").replace(",", " ").split()]
    priors = dict(map(_stated_prior, prior or ()))
    null = None if background is None else load_campaign(background)
    events = [read_event(path, names, priors) for path in results]
    if unused := [name for name, stated in priors.items() if all(e.priors.get(name) != stated for e in events)]:
        raise InputError(f"--prior {unused[0]} applies to no file: each records its own prior, or lacks that deviation")
    deviations = combinable(events, names, simulated=simulated)

    # The samples themselves identify an input, since a file may be replaced under its name.
    digests = [sha256(b"".join(column.tobytes() for column in e.samples.values())).hexdigest()[:12] for e in events]
    settings = {
        "events": dict(zip(results, digests, strict=True)),
        "parameters": list(deviations),
        "priors": {name: str(stated) for name, stated in priors.items()},
        "background": background,
    }
    with claimed_folder(out, "events", "combine", settings, _FILE_NAME) as output:
        catalogue = combine(events, names, simulated=simulated)
        summary, values = catalogue.summary(), catalogue.to_dict()
        ranking = None if null is None else rank(catalogue, null)
        if ranking is not None:
            summary = replace(summary, answer=f"{summary.answer} {ranking}", checks=[*ranking.checks, *summary.checks])
            values |= {"p_value": asdict(ranking.p_value), "checks": [vars(check) for check in summary.checks]}

        def page() -> "Page":
            from dephase.report.catalogue import catalogue_page

            return catalogue_page(catalogue, summary, None if ranking is None else ranking.background)

        output.finish(summary, values, as_json=as_json, page=None if no_report else page)


def _stated_prior(text: str) -> tuple[str, "Distribution"]:
    from dephase.formats.names import canonical_name
    from dephase.priors import Constraint, DeltaFunction, parse_distribution

    name, _, form = text.partition("=")
    stated = parse_distribution(form.strip().strip('"')) if form else None
    if stated is None or isinstance(stated, Constraint | DeltaFunction):
        raise InputError(f'cannot use --prior {text!r}: write it as "dchi_3=Uniform(-2, 2)"')
    return canonical_name(name.strip()), stated
