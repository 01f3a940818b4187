"""Results for other programs: ArviZ, CSV and LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dephase.formats.extras import import_extra
from dephase.parameters import PARAMETERS
from dephase.results.result import Result
from dephase.results.summary import plus_minus, to_precision
from dephase.stats.summary import quantiles

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
}


def to_arviz(result: Result) -> Any:
    """The test's posterior as the DataTree that ArviZ takes: one chain of equal-weight draws."""
    arviz = import_extra("arviz_base", "arviz", "ArviZ output")
    draws = {name: column[None] for name, column in result.test.samples.items()}
    return arviz.from_dict({"sample_stats": {"ln_likelihood": draws.pop("log_likelihood")}, "posterior": draws})


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(
        ["'" + cell if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        for row in (header, *rows)
    )
    return stream.getvalue()


def to_csv(result: Result) -> str:
    """The test's samples, one a row."""
    samples = result.test.samples
    return csv_text(list(samples), zip(*(column.tolist() for column in samples.values()), strict=True))


def to_latex(result: Result) -> str:
    """A tabular of medians with 90% intervals, and evidences, for GR and the test. It needs no package."""
    hypotheses = result.main_hypotheses.values()
    names = [*result.deviations, "chirp_mass", "mass_1", "mass_2", "chi_eff", *result.prior.distributions]
    rows = [
        [_label(name), *(_interval(each.samples[name]) if name in each.samples else "$0$" for each in hypotheses)]
        for name in dict.fromkeys(names)
    ]
    evidences = [
        [r"$\ln Z$", *(latex_maths(plus_minus(each.ln_evidence, each.ln_evidence_error)) for each in hypotheses)]
    ]
    if result.deviations:
        evidences.append(
            [r"$\ln B$", "", latex_maths(plus_minus(result.ln_bayes_factor, result.ln_bayes_factor_error))]
        )
    blocks = [[["", "GR", "Test"][: 1 + len(hypotheses)]], rows, evidences]
    body = "".join("\\hline\n" + "".join(" & ".join(row) + " \\\\[2pt]\n" for row in block) for block in blocks)
    return f"\\begin{{tabular}}{{l{'r' * len(hypotheses)}}}\n{body}\\hline\n\\end{{tabular}}\n"


def _label(name: str) -> str:
    if name not in PARAMETERS:
        return latex_text(name)
    unit = PARAMETERS[name].unit.replace("M_sun", r"$M_\odot$")
    return f"${PARAMETERS[name].label}$" + (f" ({unit})" if unit else "")


def _interval(values: np.ndarray) -> str:
    low, median, high = quantiles(values, [0.05, 0.5, 0.95])
    centre, above, below = (to_precision(x, (high - low) / 2) for x in (median, high - median, median - low))
    return latex_maths(centre if low == high else f"{{{centre}}}^{{+{above}}}_{{-{below}}}")


def latex_text(text: str) -> str:
    """A user's text on one line, with no character that LaTeX would read as a command."""
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def latex_maths(numbers: str) -> str:
    """Numbers as Python prints them, set as mathematics."""
    powers = re.sub(r"e([+-]\d+)", lambda match: rf" \times 10^{{{int(match[1])}}}", numbers)
    return "$" + powers.replace("±", r"\pm") + "$"
