"""The sections on the deviations' posterior that the reports of runs, forecasts and PCAs share."""

from collections.abc import Mapping, Sequence

import numpy as np

from dephase.report.page import Plot, Section
from dephase.report.posteriors import Samples, corner, pca_directions, violins

REGIONS = "Shading marks the 50% and 90% regions."
_VIOLINS = "Bars mark the median and the 90% interval."


def deviation_sections(
    samples: Samples,
    directions: np.ndarray,
    std: Sequence[float] | np.ndarray,
    *,
    weights: np.ndarray | None = None,
    injection: Mapping[str, float] | None = None,
    prefix: str = "",
) -> list[Section]:
    """Violins of every column of ``samples``; for several, also their corner plot and principal components."""
    names = list(samples)
    truth = None if injection is None else {name: injection.get(name, 0.0) for name in names}
    each = Plot(f"{prefix}violins", violins(samples, weights=weights, truth=truth), f"Each deviation alone. {_VIOLINS}")
    if len(names) == 1:
        return [Section("The deviation", [each])]
    pairs = Plot(f"{prefix}deviations", corner(samples, weights=weights, truth=truth), f"Each pair. {REGIONS}")
    labels = [f"PC {i}" for i in range(len(names))]
    components = dict(zip(labels, directions @ np.array(list(samples.values())), strict=True))
    injected = None if truth is None else dict(zip(labels, directions @ list(truth.values()), strict=True))
    blocks: list[str | Plot] = [
        "The components are the uncorrelated combinations of the deviations, narrowest first. The data can exclude "
        "GR along one of them while every deviation alone agrees with it.",
        Plot(
            f"{prefix}components",
            violins(components, weights=weights, truth=injected),
            f"Each principal component. {_VIOLINS}",
        ),
        Plot(
            f"{prefix}directions", pca_directions(names, directions, std), "Each deviation's weight in each component."
        ),
    ]
    return [Section("The deviations", [each, pairs]), Section("Principal components", blocks)]
