"""What a run found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from math import exp, hypot
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase.priors import Prior
from dephase.results import diagnostics, verdict
from dephase.results.dispersion_bounds import DispersionBounds
from dephase.results.inference import Inference
from dephase.results.run_summary import summarise_run
from dephase.results.summary import Check, Summary
from dephase.results.theory_bounds import TheoryBounds
from dephase.results.vetting import Vetting
from dephase.stats.odds import odds_from_evidences
from dephase.stats.pca import PCA, principal_components
from dephase.stats.savage_dickey import SavageDickey, savage_dickey
from dephase.stats.summary import fraction_below, summarise

if TYPE_CHECKING:
    import pandas as pd


#: Below this ln Z against noise, the posterior is mostly the prior.
SIGNAL_EVIDENCE = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Every hypothesis of a run, and what it was run on. Without free deviations, the test is GR itself."""

    hypotheses: Mapping[tuple[str, ...], Inference]  # by their free deviations; () is GR
    prior: Prior  # of the test, with every default
    seed: int
    model: Mapping[str, Any]
    instrument: Mapping[str, Any]
    band: tuple[float, float]  # Hz
    epoch: float  # s
    ln_noise_evidence: float  # -(d|d)/2; every other evidence and likelihood is relative to it
    injection: Mapping[str, float] | None
    noise_free: bool
    versions: Mapping[str, str]
    study: Mapping[str, Any] | None = None  # every setting, if the run came from a study
    injected_model: Mapping[str, Any] | None = None  # as ``model``, for the one that made the injection
    automatic: tuple[str, ...] = ()  # the parameters whose ranges in ``prior`` were found from the data
    recorded: bool = False  # whether the noise is a real detector's
    vetting: Vetting | None = None  # made by default for recorded strain, and else by ``vet``
    #: These two follow from the samples, so they are not stored. ``analysis.bounds.with_bounds`` fills them in.
    theory_bounds: TheoryBounds = TheoryBounds((), 0.9)  # noqa: RUF009 (immutable)
    dispersion_bounds: DispersionBounds = field(default_factory=lambda: DispersionBounds({}, 0.9))

    @property
    def deviations(self) -> tuple[str, ...]:
        return max(self.hypotheses, key=len)

    @property
    def gr(self) -> Inference:
        return self.hypotheses[()]

    @property
    def test(self) -> Inference:
        """The hypothesis in which every deviation is free."""
        return self.hypotheses[self.deviations]

    @property
    def ln_bayes_factor(self) -> float:
        """ln Z of the test less ln Z of GR."""
        return self.test.ln_evidence - self.gr.ln_evidence

    @property
    def ln_bayes_factor_error(self) -> float:
        return hypot(self.test.ln_evidence_error, self.gr.ln_evidence_error) if self.deviations else 0.0

    @property
    def has_signal(self) -> bool:
        """Whether any hypothesis stands out from the noise."""
        return max(each.ln_evidence for each in self.hypotheses.values()) >= SIGNAL_EVIDENCE

    @cached_property
    def deciding_ln_bayes_factor(self) -> float:
        """The ln B on which the verdict rests: that of the run, with the widths of automatic ranges taken out of it."""
        automatic = {name: column for name, column in self.deviation_samples.items() if name in self.automatic}
        if not automatic:
            return self.ln_bayes_factor
        return verdict.range_free_ln_bayes_factor(self.ln_bayes_factor, automatic, self.prior)

    @property
    def verdict(self) -> str:
        """One of "gr", "deviation", "explained" (an apparent deviation has an ordinary cause) and "inconclusive"."""
        return verdict.verdict_of(self)

    @cached_property
    def unconstrained(self) -> tuple[str, ...]:
        """The deviations whose posteriors end only where their priors do."""
        samples = self.deviation_samples.items()
        return tuple(name for name, column in samples if verdict.is_unconstrained(column, self.prior.bounds(name)))

    def bound(self, name: str) -> float | None:
        """The 90% limit on the size of a deviation; None if it is unconstrained."""
        return None if name in self.unconstrained else float(np.quantile(np.abs(self.deviation_samples[name]), 0.9))

    @cached_property
    def cautions(self) -> list[Check]:
        """The checks that call for caution, the gravest first."""
        return [check for check in self.summary().checks if check.passed is False]

    @property
    def tiger_odds(self) -> tuple[float, float] | None:
        """ln O of "some deviation is not zero" over GR, and its error; None unless every sub-hypothesis was run."""
        if not self.deviations or len(self.hypotheses) < 2 ** len(self.deviations):
            return None
        return odds_from_evidences([{key: (h.ln_evidence, h.ln_evidence_error) for key, h in self.hypotheses.items()}])

    @property
    def posterior(self) -> pd.DataFrame:
        """Equal-weight samples of the test."""
        import pandas as pd

        return pd.DataFrame(dict(self.test.samples))

    @property
    def deviation_samples(self) -> dict[str, np.ndarray]:
        return {name: self.test.samples[name] for name in self.deviations}

    @cached_property
    def pca(self) -> PCA | None:
        """Principal components of the deviations, narrowest first."""
        if not self.deviations:
            return None
        bounds = {name: self.prior.bounds(name) for name in self.deviations}
        return principal_components(self.deviation_samples, None, self.test.effective_samples, bounds)

    @cached_property
    def gr_quantiles(self) -> dict[str, float]:
        """The share of each deviation's posterior that lies below GR."""
        return {name: fraction_below(column, 0.0) for name, column in self.deviation_samples.items()}

    @cached_property
    def savage_dickey(self) -> SavageDickey:
        """ln B once more, from the test's posterior density at GR alone."""
        density = exp(sum(float(self.prior.distributions[name].ln_density(0.0)) for name in self.deviations))
        bounds = {name: self.prior.bounds(name) for name in self.deviations}
        return savage_dickey(self.deviation_samples, density, bounds, effective_samples=self.test.effective_samples)

    @cached_property
    def edges(self) -> dict[str, list[diagnostics.Edge]]:
        """The prior edges that cut the posteriors of "gr" and of "test"."""
        return {name: diagnostics.cutting_edges(h.samples, self.prior) for name, h in self.main_hypotheses.items()}

    @property
    def main_hypotheses(self) -> dict[str, Inference]:
        return {"gr": self.gr, "test": self.test} if self.deviations else {"gr": self.gr}

    @property
    def ln_bayes_factor_halved_prior(self) -> float | None:
        """ln B had each deviation's range been half as wide; None if hardly any sample lies in that range."""
        shift = diagnostics.halved_prior_shift(self.test, self.prior) if self.deviations else None
        return None if shift is None else self.ln_bayes_factor + shift

    @property
    def fitting_factor(self) -> tuple[float, float] | None:
        """How well GR can match the signal, and the error of that; None unless it is an injection without noise."""
        if self.injection is None or not self.noise_free:
            return None
        return diagnostics.fitting_factor(self.gr, self.test, self.injection, self.prior)

    def to_dict(self) -> dict[str, Any]:
        """What ``dephase run --json`` prints. Entries that do not apply to this run are left out."""
        values: dict[str, Any] = {"deviations": self.deviations}
        if self.pca is not None:
            values |= {
                "ln_bayes_factor": self.ln_bayes_factor,
                "ln_bayes_factor_error": self.ln_bayes_factor_error,
                "ln_bayes_factor_halved_prior": self.ln_bayes_factor_halved_prior,
                "savage_dickey": asdict(self.savage_dickey),
                "verdict": self.verdict,
                "explanations": [asdict(each) for each in self.vetting.explanations] if self.vetting else [],
                "deciding_ln_bayes_factor": self.deciding_ln_bayes_factor,
                "bound": {name: self.bound(name) for name in self.deviations},
                "gr_quantile": self.gr_quantiles,
                "pca": self.pca.to_dict(),
            }
        for name, pair in (("ln_odds", self.tiger_odds), ("fitting_factor", self.fitting_factor)):
            if pair is not None:
                values[name], values[f"{name}_error"] = pair
        for name, inference in self.main_hypotheses.items():
            posterior = {key: summarise(column) for key, column in inference.samples.items()}
            edges = [asdict(edge) for edge in self.edges[name]]
            values[name] = {**without_samples(inference), "edges": edges, "posterior": posterior}
        if len(self.hypotheses) > 2:
            values["subhypotheses"] = [
                {**without_samples(inference), "ln_bayes_factor": inference.ln_evidence - self.gr.ln_evidence}
                for key, inference in self.hypotheses.items()
                if key
            ]
        for name, bounds in (("theories", self.theory_bounds), ("dispersion", self.dispersion_bounds)):
            if bounds:
                values[name] = bounds.to_dict()
        values |= {"vetting": self.vetting.to_dict()} if self.vetting else {}
        values["automatic_ranges"] = {name: self.prior.bounds(name) for name in self.automatic}
        checks = [asdict(check) for check in self.summary().checks]
        values |= {"injected_model": self.injected_model} if self.injected_model else {}
        return values | {"checks": checks, "injection": self.injection, "seed": self.seed, "versions": self.versions}

    def summary(self) -> Summary:
        return summarise_run(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def without_samples(inference: Inference) -> dict[str, Any]:
    """Every field of an inference but its samples."""
    return {each.name: getattr(inference, each.name) for each in fields(inference) if each.name != "samples"}


def likeliest(inference: Inference) -> dict[str, float]:
    """The sample with the highest likelihood."""
    best = np.argmax(inference.samples["log_likelihood"])
    return {name: float(column[best]) for name, column in inference.samples.items()}
