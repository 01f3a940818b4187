"""What vetting found: whether anything but a violation of GR could make some data look like one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from math import log
from typing import Any

from dephase.results.summary import Check, Summary, Table

#: A p-value of the residuals at or below this calls for caution.
_SMALL_P = 0.03
#: Each cause in words, and roughly the share of events that have it. That share only orders the explanations.
_CAUSES = {
    "glitch": ("a glitch", 0.2),
    "waveform": ("physics that the waveform lacks", 1.0),
    "tides": ("tides", 1.0),
    "eccentricity": ("eccentricity", 0.03),
    "lensing": ("lensing", 1e-3),
    "acceleration": ("an acceleration along the line of sight", 1e-3),
    "calibration": ("an error of calibration", 0.1),
    "noise": ("this noise", 1.0),
}


@dataclass(frozen=True)
class Residuals:
    """The loudest sine-Gaussian that is left once a GR signal is subtracted, ranked among nearby noise."""

    p_value: float  # of the detectors together, at the signal's arrival times
    snr: float
    compared: int  # stretches of noise, so that no p-value is below 1/(compared + 1)
    #: Detector -> its own "p_value", and the "snr", "time" (s after the trigger) and "frequency" of its loudest.
    detectors: Mapping[str, Mapping[str, float]]

    def check(self) -> Check:
        lowest = max(_SMALL_P, 1 / (self.compared + 1))
        name, loudest = max(self.detectors.items(), key=lambda item: item[1]["snr"])
        where = f"SNR {loudest['snr']:.1f} in {name} at {loudest['frequency']:.0f} Hz and {loudest['time']:+.2f} s"
        rank = f"p = {self.p_value:.2g} among {self.compared} stretches of nearby noise"
        if self.p_value > lowest:
            return Check(True, f"GR leaves no residual that stands out ({rank}).")
        return Check(False, f"GR leaves a residual that stands out ({rank}); the loudest has {where}.")


@dataclass(frozen=True)
class Alternative:
    """GR with one more ingredient, set against the deviation."""

    cause: str  # a key of ``_CAUSES``
    description: str
    ln_bayes_factor: float | None  # over plain GR; None if it failed, is only bounded, or has no evidence
    explains: bool = False
    #: Keys of a study, with the values that take this cause into the analysis. None removes a key.
    remedy: Mapping[str, Any] = field(default_factory=dict)
    failure: str | None = None
    #: For one without an evidence: the nats by which the deviation's ln B falls once it is taken out.
    drop: float = 0.0
    #: For one that fits too poorly to be worth computing: the ln B that it does not reach.
    below: float | None = None

    @property
    def shown_ln_bayes_factor(self) -> str | None:
        """Its ln B or the bound on it, to the tenth of a nat to which it is known."""
        if self.below is not None:
            return f"below {self.below:z.1f}"
        return None if self.ln_bayes_factor is None else f"{self.ln_bayes_factor:z.1f}"


@dataclass(frozen=True)
class Subset:
    """How much of the test's departure from GR a part of the data shows: 1 for a true deviation, and 0 for GR."""

    name: str
    amplitude: float
    error: float
    tension: float  # with the rest of the data, in standard deviations


@dataclass(frozen=True)
class Vetting:
    """Only the ``residuals`` are filled in for a run that agrees with GR."""

    residuals: Residuals | None  # None for a detector in space
    ln_bayes_factor: float  # of the deviation over GR, as the verdict takes it, and without any glitch beside it
    alternatives: Sequence[Alternative] = ()
    subsets: Sequence[Subset] = ()
    background: Sequence[float] = ()  # ln B of GR signals like this one in nearby noise
    #: Why the deviation cannot be announced although nothing explains it; None if it can, or was not vetted.
    doubt: str | None = None

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Vetting:
        """The inverse of ``dataclasses.asdict``."""
        return cls(
            values["residuals"] and Residuals(**values["residuals"]),
            values["ln_bayes_factor"],
            tuple(Alternative(**each) for each in values["alternatives"]),
            tuple(Subset(**each) for each in values["subsets"]),
            tuple(values["background"]),
            values["doubt"],
        )

    @property
    def explanations(self) -> list[Alternative]:
        """The alternatives that explain the deviation, the most probable first."""
        found = (each for each in self.alternatives if each.explains)
        return sorted(found, key=lambda each: -(each.ln_bayes_factor or each.drop) - log(_CAUSES[each.cause][1]))

    @property
    def cause(self) -> str:
        """That of the first explanation, in words."""
        return _CAUSES[self.explanations[0].cause][0]

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "explanations": [asdict(each) for each in self.explanations]}

    def checks(self) -> list[Check]:
        """What a run's summary says of it."""
        checks = [Check(False, f"No violation of GR is needed: {each.description}.") for each in self.explanations[:1]]
        if len(others := [each.description for each in self.explanations[1:]]) > 0:
            checks.append(Check(None, f"These data cannot rule out other causes: {'; '.join(others)}."))
        checks += [Check(False, f"The deviation is not announced, as {self.doubt}.")] * bool(self.doubt)
        return checks + ([self.residuals.check()] if self.residuals else [])

    def tables(self) -> list[Table]:
        rows = [
            [each.description, each.shown_ln_bayes_factor, each.failure or ("yes" if each.explains else "no")]
            for each in self.alternatives
        ]
        caption = f"GR with more physics, against the deviation's ln B of {self.ln_bayes_factor:.1f}"
        subsets = [
            [each.name, f"{each.amplitude:.2f} ± {each.error:.2f}", f"{each.tension:.1f}σ"] for each in self.subsets
        ]
        tables = [
            Table(caption, ["", "ln B over GR", "explains it"], rows),
            Table(
                "The deviation in each part of the data: 1 if it is true",
                ["", "amplitude", "against the rest"],
                subsets,
            ),
        ]
        return [table for table in tables if table.rows]

    def summary(self, answer: str) -> Summary:
        """That of ``dephase vet``, which opens with a run's own ``answer``."""
        return Summary(answer, self.checks(), self.tables())
