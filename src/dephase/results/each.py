"""What the tests of several deviations found, each alone."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from dephase.results.pca_summary import interval_cells
from dephase.results.result import Result
from dephase.results.run_summary import source_table
from dephase.results.summary import Check, Summary, Table, plus_minus
from dephase.stats.summary import summarise

_VERDICTS = {
    "deviation": "The data favour a deviation from GR in {}.",
    "explained": "An apparent deviation in {} has an ordinary cause.",
    "inconclusive": "The test of {} is inconclusive.",
    "gr": "The data agree with GR in {}.",
}


@dataclass(frozen=True, eq=False, repr=False)
class EachResult:
    """GR's result, and by the name of each deviation an ordinary result that sets it alone against GR."""

    gr: Result
    each: Mapping[str, Result]
    snrs: Mapping[str, float]  # optimal, of the "inspiral", the "post-inspiral" and the "whole" signal
    not_selected: Mapping[str, str]  # deviations whose part of the signal is too faint, each with that reason
    failed: Mapping[str, str]  # deviations whose test was refused, each with the cause

    def mapped(self, change: Callable[[Result], Result]) -> EachResult:
        """The same with every result changed."""
        return replace(self, gr=change(self.gr), each={name: change(result) for name, result in self.each.items()})

    def to_dict(self) -> dict[str, Any]:
        """What ``dephase run --each --json`` prints."""
        shared = self.gr.to_dict()
        return {key: shared[key] for key in ("gr", "injection", "seed", "versions")} | {
            "each": {name: _term(name, result) for name, result in self.each.items()},
            "residuals": shared.get("vetting", {}).get("residuals"),
            "snr": self.snrs,
            "not_selected": self.not_selected,
            "failed": self.failed,
            "checks": [asdict(check) for check in self._checks()],
        }

    def summary(self) -> Summary:
        sentences = []
        for verdict, sentence in _VERDICTS.items():
            if names := [name for name, result in self.each.items() if result.verdict == verdict]:
                whole = len(names) == len(self.each) > 1
                sentences.append(sentence.format(f"all {len(names)} terms" if whole else ", ".join(names)))
        rows = [
            [
                name,
                *interval_cells(result.test.samples[name]),
                "unconstrained" if (bound := result.bound(name)) is None else f"{bound:.2g}",
                plus_minus(result.ln_bayes_factor, result.ln_bayes_factor_error),
                "{:g} to {:g}".format(*result.prior.bounds(name)) + " (auto)" * (name in result.automatic),
                result.verdict,
            ]
            for name, result in self.each.items()
        ]
        header = ["", "median", "5%", "95%", "90% bound", "ln B", "for the range", "verdict"]
        tables = [Table("Each deviation alone", header, rows)] * bool(rows) + [source_table(self.gr)]
        return Summary(" ".join(sentences) or "No deviation could be tested.", self._checks(), tables)

    def _checks(self) -> list[Check]:
        """The failures, each distinct caution with the tests that raised it, and the selection."""
        cautions: dict[str, list[str]] = {check.text: [] for check in self.gr.cautions}
        own = set(cautions)
        for name, result in self.each.items():
            for check in (check for check in result.cautions if check.text not in own):
                cautions.setdefault(check.text, []).append(name)
        checks = [Check(False, f"{name} could not be tested: {cause}.") for name, cause in self.failed.items()]
        checks += [Check(False, f"{', '.join(names)}: {text}" if names else text) for text, names in cautions.items()]
        checks = checks or [
            Check(True, "Every test passed its checks of completeness, accuracy and the prior's edges.")
        ]
        for reason in dict.fromkeys(self.not_selected.values()):
            names = [name for name, own_reason in self.not_selected.items() if own_reason == reason]
            checks.append(Check(None, f"Not tested, as {reason}: {', '.join(names)}."))
        if any(name in result.automatic for name, result in self.each.items()):
            checks.append(
                Check(None, "Each ln B is for the range beside it. No verdict depends on an automatic range.")
            )
        return checks

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _term(name: str, result: Result) -> dict[str, Any]:
    return {
        "ln_bayes_factor": result.ln_bayes_factor,
        "ln_bayes_factor_error": result.ln_bayes_factor_error,
        "range": result.prior.bounds(name),
        "automatic": name in result.automatic,
        "verdict": result.verdict,
        "explanations": [asdict(each) for each in result.vetting.explanations] if result.vetting else [],
        "bound": result.bound(name),
        "gr_quantile": result.gr_quantiles[name],
        "posterior": {key: summarise(column) for key, column in result.test.samples.items()},
        "cautions": [check.text for check in result.cautions],
    }
