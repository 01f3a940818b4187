"""A campaign's stored injections, and what they add up to."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase.campaign.table import FILE_NAME, Row, read_rows
from dephase.errors import InputError
from dephase.formats.storage import FORMAT_VERSION
from dephase.parameters import DEVIATIONS
from dephase.results.summary import Check, Summary, Table, plus_minus
from dephase.stats.background import Estimate, smallest_background, threshold
from dephase.stats.calibration import PASS_LEVEL, Calibration, pp_test

if TYPE_CHECKING:
    from pandas import DataFrame

FALSE_ALARMS = (0.05, 0.01, 0.001)


@dataclass(frozen=True, eq=False)
class Campaign:
    """Each array has one entry for each injection, in order. A failed injection's results are NaN."""

    folder: Path
    settings: Mapping[str, Any]
    columns: Mapping[str, np.ndarray]
    errors: Mapping[int, str]  # index of a failed injection -> cause
    false_alarm: float = FALSE_ALARMS[0]  # the study's

    @classmethod
    def from_rows(cls, folder: Path, settings: Mapping[str, Any], rows: Sequence[Row]) -> Campaign:
        names = dict.fromkeys(["injection", "ln_odds", *(name for row in rows for name in row if name != "error")])
        columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
        return cls(folder, settings, columns, {row["injection"]: row["error"] for row in rows if row["error"]})

    @property
    def injections(self) -> int:
        return len(self.ln_odds)

    @property
    def failed(self) -> int:
        return len(self.errors)

    @property
    def ln_odds(self) -> np.ndarray:
        return self.columns["ln_odds"]

    @property
    def table(self) -> DataFrame:
        """Every column, indexed by injection."""
        from pandas import DataFrame

        frame = DataFrame(self.columns).set_index("injection")
        return frame.assign(error=[self.errors.get(index, "") for index in frame.index])

    def finished(self, name: str) -> np.ndarray:
        """A column without the failed injections."""
        return self.columns[name][np.isfinite(self.ln_odds)]

    def _group(self, quantity: str) -> dict[str, np.ndarray]:
        prefix = f"{quantity}."
        return {name.removeprefix(prefix): self.finished(name) for name in self.columns if name.startswith(prefix)}

    @property
    def ln_bayes_factors(self) -> dict[tuple[str, ...], np.ndarray]:
        """{free deviations: ln B of each finished injection}."""
        return {tuple(name.split("+")): values for name, values in self._group("ln_bayes_factor").items()}

    @property
    def ranks(self) -> dict[str, np.ndarray]:
        """{parameter: posterior mass below its true value}; empty unless the sources were drawn from the prior."""
        return self._group("rank")

    @cached_property
    def calibration(self) -> Calibration | None:
        return pp_test(self.ranks) if self.ranks else None

    @cached_property
    def injected_deviations(self) -> list[str]:
        """The deviations that are not zero in some source; none in a background."""
        names = dict.fromkeys([*DEVIATIONS, *self.settings["test"]])
        return [name for name in names if np.any(np.nan_to_num(self.columns.get(name, 0)))]

    @property
    def predicted(self) -> bool:
        """Whether the odds are forecasts, which see no noise."""
        return self.settings["campaign"]["mode"] == "forecast"

    @property
    def noisy(self) -> bool:
        """Whether the odds scatter with noise, as they must to give a false-alarm probability."""
        return not self.predicted and self.settings["data"].get("noise") != "zero"

    @property
    def false_alarms(self) -> list[float]:
        """The study's false-alarm probability, then the usual ones."""
        return list(dict.fromkeys([self.false_alarm, *FALSE_ALARMS]))

    @cached_property
    def thresholds(self) -> dict[float, Estimate]:
        """{false-alarm probability: ln O}, for each that a background in noise has enough injections to fix."""
        odds = self.finished("ln_odds")
        levels = self.false_alarms if self.noisy and not self.injected_deviations else []
        return {level: threshold(odds, level) for level in levels if smallest_background(level) <= odds.size}

    def to_dict(self) -> dict[str, Any]:
        return {
            "injections": self.injections,
            "failed": self.failed,
            "ln_odds": [float(value) if np.isfinite(value) else None for value in self.ln_odds],
            "failures": [{"injection": index, "error": cause} for index, cause in self.errors.items()],
            "hypotheses": [list(key) for key in self.ln_bayes_factors],
            "thresholds": [{"false_alarm": level, **asdict(found)} for level, found in self.thresholds.items()],
            "calibration": self.calibration and self.calibration.to_dict(),
            "table": str(self.folder / FILE_NAME),
        }

    def summary(self) -> Summary:
        checks, tables = [self.failure_check("injections")], []
        causes = Counter(self.errors.values()).most_common(5)
        checks += [Check(False, f"{count} failed with {cause}") for cause, count in causes]
        odds = self.finished("ln_odds")
        if odds.size == 0:
            return Summary(f"All {self.injections} injections failed.", checks)

        kind = f"with {', '.join(self.injected_deviations)} not zero" if self.injected_deviations else "that obey GR"
        answer = (
            f"Over {odds.size} sources {kind}, ln O against GR has a median of {np.median(odds):.2f} and runs from "
            f"{odds.min():.2f} to {odds.max():.2f}."
        )
        if self.predicted:
            checks.append(Check(None, "These odds are forecasts for signals without noise, not sampled evidences."))
        else:
            errors = self.finished("ln_odds_error")
            text = f"The Monte Carlo error of ln O has a median of {np.median(errors):.2g}"
            checks.append(Check(bool(errors.max() < 0.5), f"{text} and is at most {errors.max():.2g}."))
        if self.thresholds:
            rows = [(level, plus_minus(t.value, t.error)) for level, t in self.thresholds.items()]
            tables.append(Table("Thresholds", ("false-alarm probability", "ln O"), rows))
        if found := self.calibration:
            verdict = "pass" if found.passed else "fail"
            answer = (
                f"The posteriors of {odds.size} sources drawn from the prior {verdict} the P-P test: the combined "
                f"p-value is {found.combined_p:.2g}, and a pass needs more than {PASS_LEVEL}."
            )
            if odds.size < 100:
                checks.append(Check(False, "With under 100 injections, a P-P test finds only gross faults."))
            tables.append(Table("Uniformity of the ranks", ("parameter", "p-value"), list(found.p_values.items())))
        spreads = [("+".join(key), *np.quantile(v, [0.05, 0.5, 0.95])) for key, v in self.ln_bayes_factors.items()]
        tables.append(Table("ln B against GR", ("free deviations", "5%", "median", "95%"), spreads))
        return Summary(answer, checks, tables)

    def failure_check(self, noun: str) -> Check:
        """The count of failures, which belongs in every summary that uses this campaign."""
        advice = f" They are left out of the statistics; {self.folder / FILE_NAME} gives each cause."
        return Check(not self.failed, f"{self.failed} of {self.injections} {noun} failed.{advice * bool(self.failed)}")

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def load_campaign(folder: Path | str) -> Campaign:
    """Every injection that a folder holds, whether or not its campaign has ended."""
    folder = Path(folder)
    try:
        record = json.loads((folder / "campaign-settings.json").read_bytes())
        version, settings = record["format_version"], record["settings"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} is not the folder of a campaign: it has no readable campaign-settings.json"
        ) from error
    if version != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}; this dephase reads {FORMAT_VERSION}")
    if not (rows := read_rows(folder)):
        raise InputError(f"the campaign in {folder} has no injections yet")
    return Campaign.from_rows(folder, settings, rows)
