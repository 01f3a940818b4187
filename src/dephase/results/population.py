"""What a population of GR sources says of each deviation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from dephase.parameters import PARAMETERS
from dephase.results.summary import Check, Summary, Table

LEVEL = 0.9
#: A bound gets a caution if its error, or the miss of the forecasts against exact runs, is above this share.
_ROUGH = 0.15
_LEADING = 5  # sources that are listed
_SHOWN = ("mass_1_source", "mass_2_source", "redshift", "snr")


@dataclass(frozen=True, eq=False)
class PopulationBound:
    """One deviation x that all sources share. Their likelihood is a Gaussian in xᵖ, where p is its ``degree``."""

    name: str
    degree: float
    information: np.ndarray  # 1/σ² of xᵖ from each source's Fisher matrix; 0 if the source is not detected
    total: float  # that of all sources, once the forecasts have corrected it
    total_error: float
    #: For each source that got one, the σ of xᵖ from its forecast, and from its exact run.
    forecasts: Mapping[int, float]
    exact_runs: Mapping[int, float]
    failures: Mapping[int, str]  # the cause, for each of those that gave no answer
    prior_reach: float  # of the study's own range
    expansion: float | None  # per unit of xᵖ, what a theory takes to be small, in the sources that give the bound

    @property
    def sigma(self) -> float:
        """The standard deviation of x or, if it enters as a power, the p-th root of that of xᵖ."""
        return self._width(self.total)

    @property
    def bound(self) -> float:
        """The 90% limit on |x|, under a prior that is flat in x."""
        return self.sigma * float(2 * gammaincinv(0.5 / self.degree, LEVEL)) ** (0.5 / self.degree)

    @property
    def relative_error(self) -> float:
        """Of both, from forecasting only some sources. It is infinite if too few were."""
        return self.total_error / self.total / (2 * self.degree) if self.total else np.inf

    @property
    def exact_ratio(self) -> float | None:
        """The mean of an exact run's width of x over its forecast's, or None without exact runs."""
        ratios = [width / self.forecasts[index] for index, width in self.exact_runs.items()]
        return float(np.mean(ratios)) ** (1 / self.degree) if ratios else None

    def against_sources(self, counts: np.ndarray) -> np.ndarray:
        """The ``bound`` from only the first few sources, for each of some ``counts``."""
        shares = np.cumsum(self.information)[counts - 1] / (self.information.sum() + 1e-300)
        with np.errstate(divide="ignore"):
            return self.bound * shares ** (-0.5 / self.degree)

    @property
    def leading(self) -> np.ndarray:
        """The sources that give half of the information, best first."""
        order = np.argsort(-self.information, kind="stable")
        return order[: np.searchsorted(np.cumsum(self.information[order]), self.information.sum() / 2) + 1]

    def to_dict(self) -> dict[str, Any]:
        leading = self.leading
        return {
            "sigma": self.sigma,
            "bound": self.bound,
            "relative_error": self.relative_error,
            "fisher_sigma": self._width(self.information.sum()),
            "exact_ratio": self.exact_ratio,
            "sources_for_half": len(leading),
            "leading_sources": leading[:_LEADING].tolist(),
            "forecasts": {str(index): width ** (1 / self.degree) for index, width in self.forecasts.items()},
            "exact_runs": {str(index): width ** (1 / self.degree) for index, width in self.exact_runs.items()},
            "failures": {str(index): cause for index, cause in self.failures.items()},
        }

    def checks(self) -> list[Check]:
        """How far the bound can be trusted."""
        if not self.total:
            return [Check(False, f"{self.name}: no detected source measures it.")]
        ratio, error = self.sigma / self._width(self.information.sum()), self.relative_error
        change = f"{ratio:.2f} ± {ratio * error:.2f}"
        text = f"forecasts of {len(self.forecasts)} sources make the bound {change} times that of the Fisher matrices"
        checks = [Check(error < _ROUGH, f"{self.name}: {text}." + " Raise population.forecasts." * (error >= _ROUGH))]
        if not np.isfinite(error):
            checks = [Check(False, f"{self.name}: the bound rests on Fisher matrices, which too few forecasts check.")]
        if self.exact_ratio is not None:
            text = f"exact runs on {len(self.exact_runs)} of them give {self.exact_ratio:.2f} times the forecast width"
            checks.append(Check(abs(self.exact_ratio - 1) < _ROUGH, f"{self.name}: {text}."))
        checks += [
            Check(False, f"{self.name}: source {index} gave no answer: {cause}")
            for index, cause in self.failures.items()
        ]
        if self.bound > self.prior_reach / 2:
            checks.append(Check(False, f"{self.name}: the bound ignores the range in [test], which would cut it."))
        if self.expansion and (size := self.expansion * self.bound**self.degree) > 1:
            checks.append(
                Check(False, f"{self.name}: the small-coupling limit fails, by {size:.2g}, so this bounds no theory.")
            )
        return checks

    def _width(self, information: float) -> float:
        return float(information ** (-0.5 / self.degree)) if information else np.inf


@dataclass(frozen=True, eq=False)
class PopulationResult:
    """``table`` has a column for each parameter and width of the sources, so ``pandas.DataFrame(table)`` works."""

    table: Mapping[str, np.ndarray]
    combined: Mapping[str, PopulationBound]
    snr_threshold: float
    years: float | None

    @property
    def sources(self) -> int:
        """How many were simulated."""
        return len(self.table["snr"])

    @property
    def detected(self) -> int:
        """How many reach the threshold."""
        return int(self.table["detected"].sum())

    def against_time(self, name: str) -> dict[str, np.ndarray]:
        """A deviation's bound as the sources come in, at an even rate over the ``years`` if those are known."""
        counts = np.unique(np.geomspace(max(self.sources / 1000, 1), self.sources, 61).round().astype(int))
        years = {"years": counts / self.sources * self.years} if self.years else {}
        return {"sources": counts, **years, "bound": self.combined[name].against_sources(counts)}

    def to_dict(self) -> dict[str, Any]:
        """What ``dephase population --json`` prints."""
        combined = {
            name: each.to_dict() | {"against_time": self.against_time(name)} for name, each in self.combined.items()
        }
        cautions = [check.text for check in self.summary().checks if check.passed is False]
        counts = {"sources": self.sources, "detected": self.detected, "years": self.years}
        return counts | {"snr_threshold": self.snr_threshold, "combined": combined, "cautions": cautions}

    def summary(self) -> Summary:
        bounds = {name: each for name, each in self.combined.items() if each.total}
        units = {name: PARAMETERS[name].unit if name in PARAMETERS else "" for name in bounds}
        said = "; ".join(f"|{name}| < {each.bound:.3g} {units[name]}".rstrip() for name, each in bounds.items())
        answer = f"{self.detected:,} of {self.sources:,} sources reach SNR {self.snr_threshold:g}"
        answer += f" in {self.years:g} years" * bool(self.years) if self.years else ""
        answer += f". Together they give, at {LEVEL:.0%}: {said}." if bounds else ", and they bound nothing."
        checks = sorted(
            (check for each in self.combined.values() for check in each.checks()), key=lambda c: bool(c.passed)
        )
        checks.append(
            Check(
                None,
                "Each deviation is tested alone, and has one value in all sources. The waveform is taken to be exact.",
            )
        )
        rows = [
            [name, each.sigma, each.bound, each.to_dict()["fisher_sigma"], len(each.leading)]
            for name, each in bounds.items()
        ]
        header = ["deviation", "σ", f"{LEVEL:.0%} limit", "σ by Fisher alone", "sources for half of it"]
        tables = [Table("Combined bounds", header, rows), *map(self._leading_table, bounds.values())]
        return Summary(answer, checks, tables if bounds else [])

    def _leading_table(self, bound: PopulationBound) -> Table:
        shares, widths = bound.information / bound.information.sum(), self.table[f"sigma_{bound.name}"]
        rows = [
            [
                int(index),
                *(float(self.table[name][index]) for name in _SHOWN),
                float(widths[index]),
                f"{shares[index]:.1%}",
            ]
            for index in bound.leading[:_LEADING]
        ]
        return Table(f"The sources that measure {bound.name} best", ["source", *_SHOWN, "σ by Fisher", "share"], rows)

    def __str__(self) -> str:
        return str(self.summary())
