"""An answer put into words and tables, once, for the terminal, the notebook and the top of a report."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Any

_TABLE = """<table><caption>{{ table.caption }}</caption>
<tr>{% for name in table.header %}<th>{{ name }}</th>{% endfor %}</tr>
{% for row in table.cells() %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</table>"""

_SUMMARY = """<p class="answer"><strong>{{ summary.answer }}</strong></p>
{% if summary.checks %}<h3>How far to trust it</h3><ul class="checks">
{% for check in summary.checks %}<li><b class="{{ check.mark }}">{{ check.mark }}</b> <span>{{ check.text }}</span></li>
{% endfor %}</ul>{% endif %}
{% for table in summary.tables %}{{ table }}{% endfor %}
{% for part in summary.parts %}<div class="part">{{ part }}</div>{% endfor %}"""


def render_html(template: str, **values: Any) -> str:
    """Fill a Jinja2 template. Every value is escaped, except objects that render themselves through ``__html__``."""
    from jinja2 import Environment, StrictUndefined

    return Environment(autoescape=True, undefined=StrictUndefined).from_string(template).render(values)


def to_precision(value: float, uncertainty: float) -> str:
    """A number rounded to the second significant figure of its uncertainty."""
    if not (isfinite(value) and isfinite(uncertainty) and uncertainty > 0):
        return f"{value:.6g}"
    decimals = 1 - floor(log10(uncertainty))
    rounded = round(value, decimals) + 0.0  # adding zero turns -0.0 into 0.0
    if decimals > 6 and abs(value) < 1e-3:
        figures = floor(log10(max(abs(rounded), uncertainty))) + decimals
        return f"{rounded:.{figures}e}"
    return f"{rounded:.{max(decimals, 0)}f}"


def plus_minus(value: float, error: float) -> str:
    """``value ± error``, both rounded to the error's second significant figure."""
    return f"{to_precision(value, error)} ± {to_precision(error, error)}"


@dataclass(frozen=True)
class Check:
    """One sentence on how far to trust an answer: a check that passed, one that calls for caution, or (None) a note."""

    passed: bool | None
    text: str

    @property
    def mark(self) -> str:
        return "note" if self.passed is None else "ok" if self.passed else "caution"


@dataclass(frozen=True)
class Table:
    """Cells are text or numbers; floats are shown to four figures, and None as a dash."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def cells(self) -> list[list[str]]:
        return [
            [f"{x:.4g}" if isinstance(x, float) else "–" if x is None else str(x) for x in row] for row in self.rows
        ]

    def __str__(self) -> str:
        rows = [list(self.header), *self.cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]) for row in rows
        ]
        return "\n".join([self.caption, *(f"  {line}".rstrip() for line in lines)])

    def _repr_html_(self) -> str:
        return render_html(_TABLE, table=self)

    __html__ = _repr_html_


@dataclass(frozen=True)
class Summary:
    """The answer in a sentence, how far to trust it, and the main numbers."""

    answer: str
    checks: Sequence[Check] = ()
    tables: Sequence[Table] = ()
    parts: Sequence[Summary] = ()  # further answers, shown after this one

    def __str__(self) -> str:
        checks = [
            textwrap.fill(check.text, 110, initial_indent=f"  {check.mark:<9}", subsequent_indent=" " * 11)
            for check in self.checks
        ]
        trust = ["\n".join(["How far to trust it", *checks])] if checks else []
        return "\n\n".join([textwrap.fill(self.answer, 110), *trust, *map(str, (*self.tables, *self.parts))])

    def _repr_html_(self) -> str:
        return render_html(_SUMMARY, summary=self)

    __html__ = _repr_html_
