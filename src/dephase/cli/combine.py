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

_FILES = ("combined.json", "events.tex")


def combine(
    results: Annotated[
        list[str],
        typer.Argument(
            metavar="RESULT...", help="Results of `run` (file or folder), folders of `run --each`, or any posterior."
        ),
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
    with posteriors of bilby, LALInference and others. Folders of `run --each` are combined term by term. The folder
    gets combined.json, the events' table as events.tex, and report.html with its figures.

    \b
      dephase combine results/gw150914-run results/gw151226-run
      dephase combine results/gw150914-run --background gr        one event's p-value
      dephase combine events/*.dat --parameters dchi_3 --prior "dchi_3=Uniform(-2, 2)"
    """
    from dataclasses import asdict, replace
    from hashlib import sha256

    from dephase.campaign import load_campaign
    from dephase.campaign.comparison import rank
    from dephase.formats.catalogue import read_inputs
    from dephase.formats.names import canonical_name
    from dephase.formats.storage import write_text
    from dephase.report.latex import events_table

    names = [canonical_name(name) for name in (parameters or "").replace(",", " ").split()]
    priors = dict(map(_stated_prior, prior or ()))
    null = None if background is None else load_campaign(background)
    inputs = read_inputs(results, names, priors)
    events = [event for own in inputs.analyses for event in own]
    if unused := [name for name, stated in priors.items() if all(e.priors.get(name) != stated for e in events)]:
        raise InputError(f"--prior {unused[0]} applies to no file: each records its own prior, or lacks that deviation")
    deviations = inputs.checked(names, simulated=simulated)

    # The samples themselves identify an input, since a file may be replaced under its name.
    columns = ([column.tobytes() for event in own for column in event.samples.values()] for own in inputs.analyses)
    digests = [sha256(b"".join(own)).hexdigest()[:12] for own in columns]
    settings = {
        "events": dict(zip(results, digests, strict=True)),
        "parameters": list(deviations),
        "priors": {name: str(stated) for name, stated in priors.items()},
        "background": background,
    }
    with claimed_folder(out, "events", "combine", settings, *_FILES) as output:
        catalogue = inputs.combined(names, simulated=simulated)
        summary, values = catalogue.summary(), catalogue.to_dict()
        ranking = None if null is None else rank(catalogue, null)
        if ranking is not None:
            summary = replace(summary, answer=f"{summary.answer} {ranking}", checks=[*ranking.checks, *summary.checks])
            values |= {"p_value": asdict(ranking.p_value), "checks": [vars(check) for check in summary.checks]}

        def store() -> None:
            output.write_json(values)
            write_text(output.folder / "events.tex", events_table(catalogue))

        def page() -> Page:
            from dephase.report.catalogue import catalogue_page

            return catalogue_page(catalogue, summary, None if ranking is None else ranking.background)

        output.finish(summary, values, as_json=as_json, page=None if no_report else page, store=store)


def _stated_prior(text: str) -> tuple[str, Distribution]:
    from dephase.formats.names import canonical_name
    from dephase.priors import Constraint, DeltaFunction, parse_distribution

    name, _, form = text.partition("=")
    stated = parse_distribution(form.strip().strip('"')) if form else None
    if stated is None or isinstance(stated, Constraint | DeltaFunction):
        raise InputError(f'cannot use --prior {text!r}: write it as "dchi_3=Uniform(-2, 2)"')
    return canonical_name(name.strip()), stated
