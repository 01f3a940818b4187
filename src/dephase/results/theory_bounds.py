"""Bounds on theories of gravity, and their summary."""

from dataclasses import asdict, dataclass
from math import floor, log10
from typing import Any

from dephase.deviations.couplings import THEORIES
from dephase.results.summary import Check, Summary, Table, plus_minus

#: Deviation -> b of the phase term β uᵇ that it measures.
EXPONENTS = {"dchi_minus2": -7, "dchi_4": -1, "ppe_minus13": -13, "ppe_minus7": -7, "ppe_minus1": -1}


@dataclass(frozen=True)
class TheoryBound:
    """What one deviation says about one theory. The intervals are None where it says nothing; ``caveats`` says why."""

    theory: str  # a key of couplings.THEORIES
    deviation: str
    quantity: str
    unit: str
    interval: tuple[float, float] | None = None  # with a prior flat in the quantity; from 0 if it cannot be negative
    interval_as_sampled: tuple[float, float] | None = None  # with the prior that the deviation was given
    effective_samples: float = 0.0  # behind ``interval``
    expansion: float | None = None  # at the bound, the number that the theory's β takes to be far below 1
    zeta: float | None = None  # 16πα²/M⁴ at the bound
    small_coupling: bool | None = None
    caveats: tuple[str, ...] = ()
    interval_error: tuple[float, float] | None = None  # of each end: Monte Carlo, or over a catalogue's events
    interval_as_sampled_error: tuple[float, float] | None = None
    events: tuple[str, ...] = ()  # of a catalogue, those that the bound combines
    most_influential: str | None = None  # the one whose removal changes it most


@dataclass(frozen=True)
class TheoryBounds:
    """Bounds at one credible level. False if no free deviation maps to a theory."""

    bounds: tuple[TheoryBound, ...]
    level: float
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.bounds)

    def __getitem__(self, theory: str) -> TheoryBound:
        return {bound.theory: bound for bound in self.bounds}[theory]

    def to_dict(self) -> dict[str, Any]:
        return {"level": self.level, "notes": list(self.notes), **{b.theory: asdict(b) for b in self.bounds}}

    def summary(self) -> Summary:
        if not self.bounds:
            return Summary(f"No theory is bounded: that needs one of {', '.join(EXPONENTS)} to be free.")
        holds = {True: "holds", False: "fails", None: None}
        combined = any(b.events for b in self.bounds)
        rows = [
            [
                THEORIES[b.theory].title,
                b.deviation,
                _range_text(b, b.interval, b.interval_error),
                b.most_influential if combined else _range_text(b, b.interval_as_sampled, b.interval_as_sampled_error),
                holds[b.small_coupling],
            ]
            for b in self.bounds
        ]
        fourth = "matters most" if combined else "prior as sampled"
        header = ["theory", "from", "prior flat in the quantity", fourth, "small coupling"]
        pairs = zip(rows, self.bounds, strict=True)
        sound = "; ".join(f"{row[0]}, {row[2]}" for row, b in pairs if b.interval and not b.caveats)
        return Summary(
            f"{self.level:.0%} bounds: {sound}." if sound else "No theory is bounded without a caveat.",
            [
                *(Check(False, f"{THEORIES[b.theory].title}: {text}") for b in self.bounds for text in b.caveats),
                *(Check(None, note) for note in self.notes),
            ],
            [Table(f"Theories ({self.level:.0%} credible)", header, rows)],
        )

    def __str__(self) -> str:
        return str(self.summary())


def _range_text(bound: TheoryBound, ends: tuple[float, float] | None, errors: tuple[float, float] | None) -> str | None:
    if ends is None:
        return None
    errors = errors or (0.0, 0.0)
    if bound.quantity == "1/ω":
        return f"ω > {with_error(1 / ends[1], errors[1] / ends[1] ** 2)}"
    lower = f"{with_error(ends[0], errors[0])} < " if THEORIES[bound.theory].signed else ""
    return f"{lower}{bound.quantity} < {with_error(ends[1], errors[1])} {bound.unit}".rstrip()


def with_error(limit: float, error: float) -> str:
    """A limit and its error, with any power of ten that they share: 2.71 ± 0.18, or (-2.40 ± 0.15)e-08."""
    if limit == 0:
        return "0"
    if error == 0:
        return f"{limit:.3g}"
    exponent = floor(log10(abs(limit)))
    if abs(exponent) < 3:
        return plus_minus(limit, error)
    return f"({plus_minus(limit / 10.0**exponent, error / 10.0**exponent)})e{exponent:+03d}"
