"""What the inspiral-merger-ringdown consistency test found."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dephase.parameters import MASSES
from dephase.results.pca_summary import interval_cells
from dephase.results.result import Result
from dephase.results.summary import Check, Summary, Table, to_precision
from dephase.stats.fractional import Differences
from dephase.stats.summary import summarise

REMNANT = ("final_mass", "final_spin")
#: GR is said to be excluded if it lies outside the region that holds this share of the posterior.
_EXCLUDED = 0.99
#: A larger Monte Carlo error of GR's quantile, or share of the posterior where the prior is too thin, is a caution.
_LARGEST_ERROR, _LARGEST_FLOORED_SHARE = 0.1, 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Consistency:
    """GR's analyses of a whole signal and of its two parts, and how far the parts' remnants differ."""

    runs: Mapping[str, Result]  # of the "whole" band, the "inspiral" and the "post-inspiral"
    snrs: Mapping[str, float]  # optimal, in each of those bands, of the signal found in the whole
    split_frequency: float  # Hz, in the detector's frame
    #: The posterior of 2(I - P)/(I + P) for the final mass and spin, under a flat prior on those two differences.
    differences: Differences
    as_sampled: Differences  # the same under the prior that the masses and spins imply
    gr_quantile_error: float  # Monte Carlo

    @property
    def gr_quantile(self) -> float:
        """The share of the posterior at a higher density than GR's point (0, 0). It is near 1 if GR is excluded."""
        return self.differences.zero_quantile

    @property
    def consistent(self) -> bool:
        """Whether GR lies inside the 99% region."""
        return self.gr_quantile <= _EXCLUDED

    def to_dict(self) -> dict[str, Any]:
        """What ``dephase consistency --json`` prints."""
        whole = self.runs["whole"]
        return {
            "consistent": self.consistent,
            **_numbers(self.differences),
            "gr_quantile_error": self.gr_quantile_error,
            "as_sampled": _numbers(self.as_sampled),
            "split_frequency": self.split_frequency,
            "snr": dict(self.snrs),
            "remnant": {part: {n: summarise(run.gr.samples[n]) for n in REMNANT} for part, run in self.runs.items()},
            "checks": [asdict(check) for check in self._checks()],
            "injection": whole.injection,
            "seed": whole.seed,
            "versions": whole.versions,
        }

    def summary(self) -> Summary:
        answer = (
            f"The inspiral and the post-inspiral {'agree' if self.consistent else 'disagree'} on the remnant: GR lies "
            f"at the {self.gr_quantile:.1%} quantile of their differences in final mass and spin."
        )
        differences = []
        for name, curve in zip(REMNANT, self.differences.marginals, strict=True):
            median, low, high = (curve.quantile(level) for level in (0.5, 0.05, 0.95))
            differences.append([name, *(to_precision(x, (high - low) / 2) for x in (median, low, high))])
        parts = [
            [
                part,
                "{:.4g} to {:.4g}".format(*run.band),
                f"{self.snrs[part]:.1f}",
                *("{} ({}, {})".format(*interval_cells(run.gr.samples[name])) for name in REMNANT),
            ]
            for part, run in self.runs.items()
        ]
        header = ["", "band [Hz]", "SNR", "final mass [M_sun]", "final spin"]
        tables = [
            Table("2(I - P)/(I + P), under a flat prior", ["", "median", "5%", "95%"], differences),
            Table("The remnant: median and 90% interval (mass in the detector's frame)", header, parts),
        ]
        return Summary(answer, list(self._checks()), tables)

    def _checks(self) -> Iterator[Check]:
        for part, run in self.runs.items():
            yield from (Check(False, f"{part.capitalize()} band: {check.text}") for check in run.cautions)
        fixed = {edge.name for run in self.runs.values() for edge in run.edges["gr"] if edge.name not in run.automatic}
        if fixed.intersection(MASSES):
            text = "Part of a signal measures the masses far worse than all of it, so a range that cuts it can hide"
            yield Check(False, f'{text} or create a difference. Widen the masses\' ranges, or make them "auto".')
        if (share := self.differences.floored_share) > _LARGEST_FLOORED_SHARE:
            text = f"{share:.0%} of the posterior lies where the prior of the differences is too thin to divide out"
            yield Check(False, f"{text}, so larger differences may fit too.")
        if not self.consistent:
            text = "A glitch, or physics that the waveform lacks, can make the parts disagree as a deviation would."
            yield Check(False, text)
        steady = self.gr_quantile_error <= _LARGEST_ERROR
        text = f"Sampling leaves GR's quantile uncertain by {100 * self.gr_quantile_error:.1f} percentage points."
        yield Check(steady, text if steady else f"{text} Raise effective_samples.")
        yield Check(None, f"Under the prior as sampled, GR's quantile is {self.as_sampled.zero_quantile:.1%}.")

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _numbers(differences: Differences) -> dict[str, Any]:
    marginals = {name: curve.summary() for name, curve in zip(REMNANT, differences.marginals, strict=True)}
    return {"gr_quantile": differences.zero_quantile, "differences": marginals}
