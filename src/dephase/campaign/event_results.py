"""What a catalogue found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from dephase.analysis.catalogue import Catalogue, combine_each
from dephase.results.each import EachResult
from dephase.results.summary import Check, Summary, Table

_VERDICTS = ("deviation", "explained", "inconclusive", "gr")


@dataclass(frozen=True, eq=False, repr=False)
class CatalogueResult:
    """Each event's tests, the events that failed with their causes, and the combination of the rest."""

    events: Mapping[str, EachResult]
    failed: Mapping[str, str]
    combined: Catalogue | None  # None if no event passed the selection for any deviation

    @classmethod
    def of(cls, events: Mapping[str, EachResult], failed: Mapping[str, str]) -> CatalogueResult:
        """With the combination of the events that have any test."""
        tested = {name: result.each for name, result in events.items() if result.each}
        return cls(events, failed, combine_each(tested) if tested else None)

    def to_dict(self) -> dict[str, Any]:
        """What ``dephase catalogue --json`` prints."""
        values = self.combined.to_dict() if self.combined else {"combined": {}}
        values.pop("deviations", None)
        return values | {
            "events": {name: result.to_dict() for name, result in self.events.items()},
            "failed": self.failed,
            "checks": [asdict(check) for check in self.summary().checks],
        }

    def summary(self) -> Summary:
        combined = self.combined.summary() if self.combined else Summary("No event passes the selection for any test.")
        count = len(self.events) + len(self.failed)
        answer = f"Of {count} event{'s' * (count > 1)}, {len(self.events)} could be analysed. {combined.answer}"
        if claims := [
            f"{e} ({n})" for e, own in self.events.items() for n, r in own.each.items() if r.verdict == "deviation"
        ]:
            answer += f" A deviation survives vetting in {', '.join(claims)}."
        checks = [Check(False, f"{name} failed: {cause}.") for name, cause in self.failed.items()]
        checks += [
            Check(False, f"{event}: {name} could not be tested: {cause}.")
            for event, result in self.events.items()
            for name, cause in result.failed.items()
        ]
        rows = [
            [
                name,
                *(f"{result.snrs[regime]:.1f}" for regime in ("whole", "inspiral", "post-inspiral")),
                len(result.each),
                next((x for x in _VERDICTS if any(own.verdict == x for own in result.each.values())), "not selected"),
            ]
            for name, result in self.events.items()
        ]
        table = Table("The events", ["", "SNR", "inspiral", "post-inspiral", "terms tested", "gravest verdict"], rows)
        return replace(combined, answer=answer, checks=[*checks, *combined.checks], tables=[*combined.tables, table])

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
