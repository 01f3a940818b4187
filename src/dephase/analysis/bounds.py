"""The physical bounds that follow from a result's samples."""

from dataclasses import replace

from dephase.analysis.dispersion import dispersion_bounds
from dephase.analysis.theories import theory_bounds
from dephase.results.result import Result


def with_bounds(result: Result) -> Result:
    """The result with its bounds on theories and on dispersion, from the samples of its test."""
    samples, prior = result.test.samples, result.prior
    return replace(
        result,
        theory_bounds=theory_bounds(
            samples, prior=prior, cosmology=prior.cosmology, dchi_scales=result.model["dchi_scales"]
        ),
        dispersion_bounds=dispersion_bounds(samples, prior=prior),
    )
