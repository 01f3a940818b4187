"""What a campaign computes, and the analysis of one injection, which depends only on the study's seed and its index."""

from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from dephase import __version__
from dephase.campaign.table import Row
from dephase.errors import ComputationError, InputError
from dephase.parameters import MASSES
from dephase.stats.odds import odds_from_evidences, subhypotheses, tiger_odds
from dephase.stats.summary import fraction_below

if TYPE_CHECKING:
    from dephase.data.observation import Data
    from dephase.study import Study

# An injection's random streams. Its data take the seed (study's seed, index) itself.
_SOURCE, _SAMPLER = 1, 2


def column(quantity: str, hypothesis: tuple[str, ...]) -> str:
    """The table's name for a quantity under a hypothesis, as in ``ln_bayes_factor.dchi_1+dchi_3``."""
    return f"{quantity}.{'+'.join(hypothesis) or 'gr'}"


@dataclass(frozen=True, eq=False)
class Plan:
    """A study, as a campaign reads it. It travels to the workers, which need no file."""

    study: Study
    version: str = __version__

    @property
    def injections(self) -> int:
        return self.study.campaign.injections

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that an injection's numbers depend on, so not the number of injections."""
        settings = {key: value for key, value in self.study.settings.items() if key not in ("label", "forecast")}
        choices = {k: v for k, v in settings["campaign"].items() if k not in ("injections", "false_alarm_probability")}
        # Equal tables may differ in order, but the order of the deviations names the columns and seeds the sampler.
        choices |= {"deviations": list(self.study.tested), "dephase_version": self.version}
        return settings | {
            "campaign": choices,
            "sampler": {key: settings["sampler"][key] for key in ("method", "use_injection")},
        }

    @property
    def hypotheses(self) -> list[tuple[str, ...]]:
        """Those set against GR. The last is the full test."""
        return subhypotheses(self.study.tested) if self.study.campaign.subhypotheses else [self.study.tested]

    def check(self) -> None:
        """Refuse a study that no injection could satisfy, before any worker starts."""
        choices = self.study.campaign
        if not self.study.is_injected:
            raise InputError(
                "a campaign needs an [injection] to add to this recorded strain; for the strain alone, use `dephase "
                "run`"
            )
        if choices.from_prior and choices.mode == "exact" and self.study.settings["data"].get("noise") == "zero":
            raise InputError('campaign.from_prior is a P-P test, which needs data.noise = "gaussian"')
        self.hypotheses  # noqa: B018 - refuses too many
        # One draw may be at fault by itself, and is then recorded as a failure. Five in a row are the study's fault.
        for index in range(4):
            with suppress(InputError):
                self.data(index)
                return
        self.data(4)

    def data(self, index: int) -> Data:
        """The simulated data of one injection."""
        source, study = None, self._study_of(index)
        if self.study.campaign.from_prior:
            prior = study.prior()
            drawn = prior.sample(np.random.default_rng((self.study.seed, index, _SOURCE)), 1)
            own = {*prior.distributions, *prior.fixed} - set(MASSES) | {"chirp_mass", "mass_ratio"}
            source = {name: float(value[0]) for name, value in drawn.items() if name in own}
        return study.data(seed=(self.study.seed, index), source=source)

    def analyse(self, index: int) -> Row:
        """One row of the table. A failure is a row too, with its cause and, if it got that far, its source."""
        if self.version != __version__:
            raise InputError(f"a worker has dephase {__version__}, but the campaign is run by {self.version}")
        row: Row = {"injection": index, "error": ""}
        try:
            data = self.data(index)
            row |= {name: float(value) for name, value in (data.injection or {}).items()}
            numbers = (
                self._predicted(data, index) if self.study.campaign.mode == "forecast" else self._exact(data, index)
            )
            if bad := [name for name, value in numbers.items() if not isfinite(value)]:
                raise ComputationError(f"{', '.join(bad)} came out as not finite")
            return row | {name: float(value) for name, value in numbers.items()}
        except Exception as error:
            return row | {"error": " ".join(f"{type(error).__name__}: {error}".split())[:1000]}

    def _study_of(self, index: int) -> Study:
        return self.study.at_drawn_time((self.study.seed, index))

    def _exact(self, data: Data, index: int) -> dict[str, float]:
        from dephase.evidence.inference import infer

        found = infer(
            self.study.model(),
            data,
            self._study_of(index).prior(),
            [(), *self.hypotheses],
            seed=int(np.random.default_rng((self.study.seed, index, _SAMPLER)).integers(2**31)),
            sampler=self.study.sampler.method,
            effective_samples=self.study.campaign.effective_samples,
            use_injection=self.study.sampler.use_injection,
            threads=1,
        )
        evidences = {key: (found[key].ln_evidence, found[key].ln_evidence_error) for key in ((), *self.hypotheses)}
        numbers = dict(zip(("ln_odds", "ln_odds_error"), odds_from_evidences([evidences]), strict=True))
        for key, (ln_evidence, error) in evidences.items():
            if key:
                numbers[column("ln_bayes_factor", key)] = ln_evidence - found[()].ln_evidence
            numbers |= {column("ln_evidence", key): ln_evidence, column("ln_evidence_error", key): error}
        numbers["effective_samples"] = min(inference.effective_samples for inference in found.values())
        if self.study.campaign.from_prior:
            samples, truth = found[self.study.tested].samples, data.injection or {}
            for name in self.study.prior().distributions:
                numbers[f"rank.{name}"] = fraction_below(samples[name], truth[name])
        return numbers

    def _predicted(self, data: Data, index: int) -> dict[str, float]:
        from dephase.analysis.forecast import forecast

        numbers = {}
        for key in self.hypotheses:
            others = {name: 0.0 for name in self.study.tested if name not in key}
            predicted = forecast(self.study.model(), data, self._study_of(index).prior().fixing(others))
            numbers[column("ln_bayes_factor", key)] = predicted.ln_bayes_factor["best"]
        return {"ln_odds": tiger_odds(list(numbers.values())), **numbers, "fitting_factor": predicted.fitting_factor}
