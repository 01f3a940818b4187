"""A catalogue's events as a table for a paper."""

from math import floor, log10

from dephase.analysis.catalogue import Catalogue
from dephase.analysis.combined_deviation import CombinedDeviation
from dephase.formats.exports import latex_maths, latex_text
from dephase.parameters import PARAMETERS
from dephase.results.summary import to_precision
from dephase.stats.hierarchy import Curve

#: A column whose typical width lies outside this range is given in units of a power of ten.
_PLAIN_WIDTHS = (1e-2, 1e3)


def events_table(catalogue: Catalogue) -> str:
    """A LaTeX tabular with a row for each event, one for the shared value, and one for its 90% bound.

    Each cell is a median with its 90% interval, under a flat prior. A dash marks a term that was not tested or not
    used, and dots one that the event cannot constrain. The table needs no package, and names stay plain text.
    """
    columns = [_column(each, catalogue.labels) for each in catalogue.deviations.values()]
    stubs = ["Event", *map(latex_text, catalogue.labels), "Shared value", r"90\% bound"]
    rows = [" & ".join(row) + " \\\\[2pt]\n" for row in zip(stubs, *columns, strict=True)]
    body = "".join("\\hline\n" + "".join(block) for block in (rows[:1], rows[1:-2], rows[-2:]))
    return f"\\begin{{tabular}}{{l{'r' * len(columns)}}}\n{body}\\hline\n\\end{{tabular}}\n"


def _column(combined: CombinedDeviation, labels: list[str]) -> list[str]:
    widths = sorted(each.width for each in combined.likelihoods) or [1.0]
    typical = widths[len(widths) // 2]
    exponent = 0 if _PLAIN_WIDTHS[0] <= typical < _PLAIN_WIDTHS[1] else floor(log10(typical))
    name, unit = combined.name, 10.0**exponent
    heading = f"${PARAMETERS[name].label}$" if name in PARAMETERS else latex_text(name)
    units = [f"$10^{{{exponent}}}$" * bool(exponent), PARAMETERS[name].unit if name in PARAMETERS else ""]
    cells = {label: _interval(curve, unit) for label, curve in combined.alone.items()}
    cells |= dict.fromkeys(combined.unconstrained, r"\dots")
    return [
        heading + (f" ({' '.join(filter(None, units))})" if any(units) else ""),
        *(cells.get(label, "--") for label in labels),
        _interval(combined.shared, unit) if combined.shared else r"\dots",
        latex_maths(to_precision(combined.bound / unit, combined.bound / unit)) if combined.bound else r"\dots",
    ]


def _interval(curve: Curve, unit: float) -> str:
    low, median, high = (curve.quantile(level) / unit for level in (0.05, 0.5, 0.95))
    centre, above, below = (to_precision(x, (high - low) / 2) for x in (median, high - median, median - low))
    return latex_maths(f"{{{centre}}}^{{+{above}}}_{{-{below}}}")
