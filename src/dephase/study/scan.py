"""One study at many values of one key: predicted, and exact if asked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dephase.analysis.detection import detectability
from dephase.analysis.forecast import forecast
from dephase.errors import ComputationError, InputError
from dephase.results.summary import Check, Summary, Table
from dephase.study.running import run_study
from dephase.study.study import Study

MOST_VALUES = 1000
_SHOWN = ("snr", "fitting_factor", "linear", "quadratic", "extended", "best", "exact", "exact_error", "probability")


@dataclass(frozen=True)
class Scan:
    """One flat row for each value, so ``pandas.DataFrame(scan.rows)`` works.

    A row has value, snr, fitting_factor, edges, sigma_NAME and ln B as linear, quadratic, extended and best; exact,
    exact_error and fitting_factor_from_run from a run; std and probability in noise.
    A row that failed has "error" and what was found before it.
    """

    key: str
    rows: tuple[dict[str, Any], ...]

    def column(self, name: str) -> np.ndarray:
        """One numeric column, with NaN where a row lacks it."""
        return np.array([row.get(name, np.nan) for row in self.rows], dtype=float)

    @property
    def failed(self) -> int:
        return sum("error" in row for row in self.rows)

    def to_dict(self) -> dict[str, Any]:
        return {"key": self.key, "failed": self.failed, "rows": list(self.rows)}

    def summary(self) -> Summary:
        answer = f"No value of {self.key} could be forecast."
        if np.isfinite(best := self.column("best")).any():
            answer = f"Over {self.key}, the predicted ln B runs from {np.nanmin(best):.1f} to {np.nanmax(best):.1f}."
        checks = [Check(False, f"At {row['value']}: {row['error']}") for row in self.rows if "error" in row]
        if np.isfinite(misses := abs(best - self.column("exact"))).any():
            worst = float(np.nanmax(misses))
            checks.append(Check(worst < 0.5, f"The best prediction is within {worst:.2f} of every exact ln B."))
        if edged := sum(bool(row.get("edges")) for row in self.rows):
            text = (
                f"The best GR fit lies on a prior edge for {edged} of {len(self.rows)} values; only best allows for it."
            )
            checks.append(Check(None, text))
        names = [name for name in _SHOWN if any(name in row for row in self.rows)]
        cells = [[row["value"], *(row.get(name) for name in names)] for row in self.rows]
        return Summary(answer, checks, [Table("Scan (ln B by each method)", [self.key, *names], cells)])

    def __str__(self) -> str:
        return str(self.summary())


def scan(
    study: Study,
    key: str,
    values: Iterable[Any],
    *,
    exact: bool = False,
    detection: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Scan:
    """Forecast ``study`` with a dotted ``key``, such as "injection.dchi_3", set to each value.

    ``exact`` also runs it, and ``detection`` adds the spread in noise and the detection probability at the study's
    false-alarm probability. Every value is checked before any is computed; a failed computation does not end the scan.
    """
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not 0 < len(values) <= MOST_VALUES:
        raise InputError(f"a scan takes 1 to {MOST_VALUES} values, but has {len(values)}")
    studies = [_with_value(study, key, value) for value in values]
    rows = []
    for number, (value, each) in enumerate(zip(values, studies, strict=True), start=1):
        if progress:
            progress(f"{key} = {value} ({number} of {len(values)})")
        row = {"value": value}
        try:
            _fill(row, each, exact, detection)
        except ComputationError as error:
            row["error"] = str(error)
        rows.append(row)
    return Scan(key, tuple(rows))


def _with_value(study: Study, key: str, value: Any) -> Study:
    try:
        return study.with_values({key: value})
    except InputError as error:
        raise InputError(f"with {key} = {value}: {error}") from None


def _fill(row: dict[str, Any], study: Study, exact: bool, detection: bool) -> None:
    model, data, prior = study.model(), study.data(), study.prior()
    predicted = forecast(model, data, prior)
    row |= {"snr": predicted.snr, "fitting_factor": predicted.fitting_factor, "edges": ", ".join(predicted.edges)}
    row |= {f"sigma_{name}": predicted.sigma[name] for name in predicted.deviations} | dict(predicted.ln_bayes_factor)
    if detection:
        found = detectability(model, data, prior, predicted, false_alarm=study.forecast.false_alarm_probability)
        row |= {"std": found.spread["std"], "probability": found.probability}
    if exact:
        result = run_study(study, data)
        row |= {"exact": result.ln_bayes_factor, "exact_error": result.ln_bayes_factor_error}
        if result.fitting_factor:
            row["fitting_factor_from_run"], row["fitting_factor_error"] = result.fitting_factor
