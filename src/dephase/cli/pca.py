"""``dephase pca``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dephase.cli.options import Json, NoReport, Out
from dephase.cli.output import claimed_folder
from dephase.errors import InputError

if TYPE_CHECKING:
    from dephase.report.page import Page

_FILE_NAME = "pca.json"
_MOST_PARAMETERS = 40
#: The figures are smoothed histograms of 48 bins, which more samples than this would not change.
_MOST_DRAWN = 50_000


def pca(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A posterior. FILE::ANALYSIS picks one of several in a file.")
    ],
    parameters: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The columns to use (default: every deviation that varies).")
    ] = None,
    out: Out = None,
    as_json: Json = False,
    no_report: NoReport = False,
) -> None:
    """Find the combinations of deviations that a posterior measures best, and how far each lies from GR.

    FILE is a result of `run`, bilby, PESummary, LALInference, PyCBC or GWTC-1, or a table with a header row. A column
    of weights is used. Components come narrowest first, and GR is where every parameter is zero.

    \b
      dephase pca results/lisa-generation-run/result.hdf5
      dephase pca posterior_samples.dat --parameters dchi3,dchi4,dchi6
    """
    from hashlib import sha256

    import numpy as np

    from dephase.formats.names import canonical_name
    from dephase.formats.posteriors import read_posterior
    from dephase.formats.results import stored_effective_samples
    from dephase.results.pca_summary import summarise_pca
    from dephase.spelling import suggestion
    from dephase.stats.pca import principal_components
    from dephase.stats.summary import summarise, thinned

    posterior = read_posterior(file)
    written = [name.strip() for name in (parameters or "").split(",") if name.strip()]
    names = [name if name in posterior.samples else canonical_name(name) for name in written] or posterior.deviations
    if not names:
        raise InputError(f"{file} has no deviation that varies; pick --parameters from {', '.join(posterior.samples)}")
    if len(names) > _MOST_PARAMETERS:
        raise InputError(f"a PCA takes up to {_MOST_PARAMETERS} parameters, not {len(names)}")
    for name in names:
        if name not in posterior.samples:
            raise InputError(f"{file} has no column {name!r}; {suggestion(name, posterior.samples)}")
        if names.count(name) > 1:
            raise InputError(f"--parameters names {name} twice")
    samples, weights = {name: posterior.samples[name] for name in names}, posterior.weights
    digest = sha256()
    for column in (*samples.values(), *([] if weights is None else [weights])):
        digest.update(np.ascontiguousarray(column).data)
    settings = {"parameters": names, "samples_checksum": digest.hexdigest()[:12]}
    with claimed_folder(out, Path(posterior.path).stem, "pca", settings, _FILE_NAME) as output:
        priors = posterior.prior.distributions if posterior.prior else {}
        bounds = {name: (prior.minimum, prior.maximum) for name, prior in priors.items()}
        components = principal_components(samples, weights, stored_effective_samples(posterior.path), bounds)
        summary = summarise_pca(components, samples, weights)
        values = {
            "samples": len(samples[names[0]]),
            "format": posterior.format,
            "pca": components.to_dict(),
            "posterior": {name: summarise(column, weights) for name, column in samples.items()},
        }

        def page() -> Page:
            from dephase.report.deviations import deviation_sections
            from dephase.report.page import Page

            drawn, shares = thinned(samples, weights, _MOST_DRAWN)
            sections = deviation_sections(drawn, components.directions, components.std, weights=shares, prefix="pca-")
            return Page(f"PCA: {file}", summary, sections)

        output.finish(summary, values, as_json=as_json, page=None if no_report else page)
