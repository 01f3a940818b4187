"""A posterior of deviations, and its principal components, in words and tables."""

from collections.abc import Iterator, Mapping

import numpy as np

from dephase.parameters import DEVIATIONS, PARAMETERS
from dephase.results.summary import Check, Summary, Table, plus_minus, to_precision
from dephase.stats.pca import PCA
from dephase.stats.summary import fraction_below, summarise

#: With fewer effective samples, a width is uncertain by more than 5%.
_FEWEST_SAMPLES = 200


def summarise_pca(pca: PCA, samples: Mapping[str, np.ndarray], weights: np.ndarray | None = None) -> Summary:
    """For a posterior from any code."""
    answer = f"The narrowest component has a width of {plus_minus(pca.std[0], pca.std_error[0])}"
    text = f"There are {pca.effective_samples:,.0f} effective samples; the errors take them as independent."
    checks = [Check(pca.effective_samples >= _FEWEST_SAMPLES, text), *pca_checks(pca)]
    if others := [name for name in pca.names if name in PARAMETERS and name not in DEVIATIONS]:
        checks.append(
            Check(False, f"GR does not set {', '.join(others)} to zero, so distances from zero test nothing.")
        )
    else:
        answer += f", and {significance(pca)}"
    checks.append(Check(None, "The components depend on each parameter's units, and on any prior that cuts it."))
    return Summary(f"{answer}.", checks, [pca_table(pca), deviation_table(samples, weights)])


def interval_cells(values: np.ndarray, weights: np.ndarray | None = None) -> list[str]:
    """Median, 5% and 95% quantiles, rounded to suit the interval."""
    numbers = summarise(values, weights)
    return [to_precision(numbers[key], (numbers["q95"] - numbers["q05"]) / 2) for key in ("median", "q05", "q95")]


def deviation_table(
    samples: Mapping[str, np.ndarray], weights: np.ndarray | None = None, injection: Mapping[str, float] | None = None
) -> Table:
    rows = [
        [name, *interval_cells(column, weights), f"{fraction_below(column, 0.0, weights):.1%}"]
        + ([injection.get(name, 0.0)] if injection else [])
        for name, column in samples.items()
    ]
    header = ["", "median", "5%", "95%", "share below GR", *(["injected"] if injection else [])]
    return Table("Deviations", header, rows)


def pca_table(pca: PCA) -> Table:
    rows = [
        [
            f"PC {i}",
            plus_minus(pca.std[i], pca.std_error[i]),
            plus_minus(pca.distance_from_gr[i], pca.distance_error[i]),
            " ".join(f"{pca.directions[i, j]:+.2f} {pca.names[j]}" for j in np.argsort(-np.abs(pca.directions[i]))[:2]),
        ]
        for i in range(len(pca.names))
    ]
    return Table("Principal components, narrowest first", ["", "width", "median/width", "largest weights"], rows)


def pca_checks(pca: PCA) -> Iterator[Check]:
    if pca.gr_on_boundary:
        yield Check(None, "With GR on or beyond the prior's edge, every posterior lies to one side of it. Use ln B.")
    if pca.joint_extrapolated:
        yield Check(None, "GR lies beyond the samples, so its significance assumes that the posterior is Gaussian.")
    if pca.mixed_pairs:
        pairs = ", ".join(f"{i} and {j}" for i, j in pca.mixed_pairs)
        yield Check(False, f"Components {pairs} have nearly equal widths and mix: their directions are not reliable.")


def significance(pca: PCA) -> str:
    if pca.gr_on_boundary:
        return "no significance is given, as GR is not inside the prior"
    sigma = pca.joint_significance
    return f"GR lies {sigma:.{1 if sigma < 100 else 0}f}σ from the centre of the posterior"
