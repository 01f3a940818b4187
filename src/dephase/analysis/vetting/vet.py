"""The checks in their order, and what they add up to."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import islice
from typing import cast

import numpy as np

from dephase.analysis.vetting import nuisances
from dephase.analysis.vetting.fits import Fit
from dephase.analysis.vetting.nuisances import Removed
from dephase.analysis.vetting.physics import Physics, further_physics
from dephase.analysis.vetting.residuals import can_be_scanned, residual_test, troubled_bands
from dephase.analysis.vetting.subsets import subsets
from dephase.data.nearby import nearby_noise
from dephase.data.observation import Data
from dephase.data.signal import as_parameters, signal
from dephase.errors import ComputationError, InputError
from dephase.evidence.inference import Hypothesis, Sampling, infer, restricted
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.inference import Inference
from dephase.results.result import Result
from dephase.results.verdict import ANNOUNCED, FAVOURED, is_suspect
from dephase.results.vetting import Alternative, Residuals, Vetting

#: For each further evidence, which then has an error near 0.1.
_EFFECTIVE_SAMPLES = 200
#: Vetting stops at a cause whose evidence exceeds the deviation's by this many nats.
_CLEAR = 15.0
#: An alternative that stays this many nats too low to be a cause, or below a clear one, is not refined: such poor fits
#: are the slowest.
_HOPELESS = 10.0
#: Nats by which ln B must fall without a glitch, for that glitch to be its cause.
_DROP = 2.0
#: A deviation is not announced if a part of the data disagrees with the rest by this many standard deviations.
_TENSION = 3.5
#: GR signals in nearby noise, for a native waveform and for one of LAL's, and the seconds between them.
_BACKGROUND, _SLOW_BACKGROUND, _BACKGROUND_SPACING = 16, 6, 1.0


def vet(model: Model, data: Data, result: Result, progress: Callable[[str], None] | None = None) -> Result:
    """Ask what else could make the data look like a deviation, and return the result with its ``vetting``.

    ``model`` and ``data`` are those of the run. The checks are the residuals, each detector and band alone, GR with a
    glitch, an error of calibration or more physics, and GR signals in nearby noise. ``run`` makes them by itself when
    recorded strain seems to show a deviation. ``progress`` is called with a line of text before each.
    """
    if not result.deviations:
        raise InputError("the result tests no deviation, so there is nothing to vet")
    if abs(data.ln_noise_evidence / result.ln_noise_evidence - 1) > 1e-6 or model.name != result.model["model"]:
        raise InputError("these are not the model and data of that result: the study or its files have changed")
    if not result.has_signal:
        raise InputError("no signal stands out from the noise in that result, so there is nothing to vet")
    if result.vetting and result.vetting.alternatives:
        return result  # the run has done it all
    return Vetter(model, data, result, Sampling(result.seed, progress=progress)).vetted(result, always=True)


class Vetter:
    """Vets tests that share their data and their GR hypothesis. Each alternative is computed once for all of them."""

    def __init__(self, model: Model, data: Data, result: Result, sampling: Sampling) -> None:
        self._gr = Fit(model, data, restricted(model, result.prior, ()), result.gr)
        self._sampling, self._say = sampling, sampling.progress or (lambda line: None)
        self._physics: dict[tuple[Fit, str], Alternative] = {}

    def vetted(self, result: Result, always: bool = False) -> Result:
        """The result with the residual test, and with every other check if it is suspect or if ``always``."""
        if not result.has_signal:
            return result
        vetting = Vetting(self._residuals, result.deciding_ln_bayes_factor)
        if always or is_suspect(result):
            try:
                vetting = self._examined(result, vetting)
            except (ComputationError, InputError) as error:
                vetting = replace(vetting, doubt=f"vetting could not be completed: {error}")
        return replace(result, vetting=vetting)

    def _examined(self, result: Result, vetting: Vetting) -> Vetting:
        gr, names, suspect, alternatives = self._gr, result.deviations, is_suspect(result), []
        if gr.data.is_recorded and not can_be_scanned(gr.data):
            raise InputError("dephase has no model of a mission's glitches, nor of the other sources in its series")
        test = Fit(gr.model, gr.data, result.prior, result.test)
        # Every further ln B of this test is put on the verdict's scale, from which automatic ranges are taken out.
        ln_b, shift = vetting.ln_bayes_factor, vetting.ln_bayes_factor - result.ln_bayes_factor
        if glitch := self._glitch:
            alternatives.append(found := _glitch_alternative(glitch))
            if _explains(glitch.ln_bayes_factor, ln_b):
                # The deviation may be there beside the glitch.
                *cleaned, left = self._beside_glitch(test, names, glitch)
                left += shift
                description = f"{found.description}, beside which ln B is {left:.1f}"
                alternatives[0] = replace(found, description=description, explains=suspect and _vanishes(left, ln_b))
                if not alternatives[0].explains:
                    (gr, test), ln_b = cleaned, left
        for physics in _alternatives(gr):
            causes = [each for each in alternatives if each.explains]
            clear = [each for each in causes if (each.ln_bayes_factor or 0) > ln_b + _CLEAR]
            if (causes and physics.is_slow) or not all(map(self._may_stand_in, clear)):
                break
            to_beat = max([ln_b - ANNOUNCED, *(each.ln_bayes_factor or 0 for each in clear)])
            found = self._once(gr, physics, to_beat - _HOPELESS)
            alternatives.append(replace(found, explains=suspect and _explains(found.ln_bayes_factor or 0, ln_b)))
        else:
            for name, cut in self._troubled_bands.items():
                left = self._ln_bayes_factor_above(gr, result.prior, names, name, cut) + shift
                text = f"glitches that recur in {name} below {cut:g} Hz, without which ln B is {left:.1f}"
                remedy, explains = {f"detectors.{name}.minimum_frequency": cut}, suspect and _vanishes(left, ln_b)
                alternatives.append(Alternative("glitch", text, None, explains, remedy, drop=ln_b - left))
        vetting = replace(
            vetting, ln_bayes_factor=ln_b, alternatives=tuple(alternatives), subsets=tuple(subsets(gr, test))
        )
        if vetting.explanations:
            return vetting
        background = tuple(x + shift for x in self._background(gr, result.prior, names))
        if louder := sum(x >= ln_b for x in background):
            text = f"noise like this, in which {louder} of {len(background)} such GR signals give as large a ln B"
            alternatives.append(Alternative("noise", text, None, explains=suspect))
        return replace(
            vetting,
            alternatives=tuple(alternatives),
            background=background,
            doubt=_doubt(vetting) if suspect and not louder else None,
        )

    def _may_stand_in(self, cause: Alternative) -> bool:
        """Whether it may be fitting physics not yet tried, as a lens or a glitch in two detectors can."""
        if cause.cause == "glitch" and self._glitch:
            return self._glitch.nuisance.is_shared
        return cause.cause == "lensing"

    def _beside_glitch(self, test: Fit, names: Hypothesis, glitch: Removed) -> tuple[Fit, Fit, float]:
        """GR and the test on data without the glitch, and ln B of the test over GR when each may fit that glitch.

        Wavelets fitted beside one hypothesis favour it: GR's take up a true deviation in one detector. So ln B lies
        between its values on the two cleaned strains, which also bounds the error of a loud glitch's own evidence.
        """
        self._say("Vetting: the test beside the glitch")
        refit = partial(self._fit, test.model, prior=test.prior, names=names)
        start = refit(glitch.cleaned.data)
        own = cast(Removed, nuisances.removed(nuisances.glitch, test, refit, start))
        ln_b = test.ln_probability + own.ln_bayes_factor - self._gr.ln_probability - glitch.ln_bayes_factor
        if ln_b <= (least := start.ln_probability - glitch.cleaned.ln_probability):
            return glitch.cleaned, start, least
        gr = self._refit(own.cleaned.data)
        return gr, own.cleaned, min(ln_b, own.cleaned.ln_probability - gr.ln_probability)

    def _ln_bayes_factor_above(self, gr: Fit, prior: Prior, names: Hypothesis, detector: str, cut: float) -> float:
        """That of the test without one detector's frequencies below a cut, in Hz."""
        self._say(f"Vetting: the test without {detector} below {cut:g} Hz")
        kept = (
            each.restricted(each.frequencies >= cut * (each.detector.name == detector)) for each in gr.data.observations
        )
        found = self._inferred(gr.model, replace(gr.data, observations=tuple(kept), injection=None), prior, [(), names])
        return found[names].ln_evidence - found[()].ln_evidence

    @cached_property
    def _troubled_bands(self) -> dict[str, float]:
        return troubled_bands(self._gr.data)

    @cached_property
    def _residuals(self) -> Residuals | None:
        return residual_test(self._gr, self._sampling.seed)

    @cached_property
    def _glitch(self) -> Removed | None:
        self._say("Vetting: a glitch")
        return nuisances.removed(nuisances.glitch, self._gr, self._refit) if can_be_scanned(self._gr.data) else None

    def _once(self, gr: Fit, physics: Physics, floor: float) -> Alternative:
        """The alternative, with only a bound on its ln B over GR if that is below the ``floor``."""
        found = self._physics.get(key := (gr, physics.description))
        if found is None or (found.below is not None and floor < found.below):
            self._say(f"Vetting: {physics.description}")
            found = Alternative(physics.cause, physics.description, None, remedy=physics.remedy(gr))
            try:
                ln_b = self._ln_bayes_factor(gr, physics, floor)
                found = replace(found, below=floor) if ln_b < floor else replace(found, ln_bayes_factor=ln_b)
            except (ComputationError, InputError) as error:
                found = replace(found, failure=str(error))
            self._physics[key] = found
        return found

    def _ln_bayes_factor(self, gr: Fit, physics: Physics, floor: float) -> float:
        if physics.cause == "calibration":
            found = nuisances.removed(nuisances.calibration_error, gr, self._refit)
            return found.ln_bayes_factor if found else 0.0
        (model, prior), plain = physics.applied(gr), gr.inference.ln_evidence
        return (
            self._inferred(model, replace(gr.data, injection=None), prior, [()], plain + floor)[()].ln_evidence - plain
        )

    def _refit(self, data: Data) -> Fit:
        return self._fit(self._gr.model, data, self._gr.prior, ())

    def _fit(self, model: Model, data: Data, prior: Prior, names: Hypothesis) -> Fit:
        hidden = replace(data, injection=None)
        return Fit(model, hidden, prior, self._inferred(model, hidden, prior, [names])[names])

    def _inferred(
        self, model: Model, data: Data, prior: Prior, hypotheses: list[Hypothesis], ln_floor: float = -np.inf
    ) -> dict[Hypothesis, Inference]:
        options = {"seed": self._sampling.seed, "threads": self._sampling.threads, "ln_floor": ln_floor}
        return infer(model, data, prior, hypotheses, effective_samples=_EFFECTIVE_SAMPLES, **options)  # type: ignore[arg-type]

    def _background(self, gr: Fit, prior: Prior, names: Hypothesis) -> Iterator[float]:
        """ln B of the same test, for samples of GR's posterior that are added to nearby noise."""
        model, data = gr.model, gr.data
        count = _BACKGROUND if model.waveform.traceable else _SLOW_BACKGROUND
        self._say("Vetting: GR signals in nearby noise")
        for index, noise in enumerate(islice(nearby_noise(data, _BACKGROUND_SPACING, self._sampling.seed), count)):
            source = gr.sources(index)
            strains = [a + b for a, b in zip(noise, signal(model, data, source), strict=True)]
            injected = data.with_strain(strains, injection=as_parameters(data, source), injected_model=model)
            try:
                found = self._inferred(model, injected, prior, [(), names])
            except ComputationError, InputError:
                continue  # a loud glitch of its own makes this stretch no measure of the event's
            yield found[names].ln_evidence - found[()].ln_evidence


def _alternatives(gr: Fit) -> Iterator[Physics]:
    if can_be_scanned(gr.data) and not any(each.detector.calibration for each in gr.data.observations):
        yield Physics("calibration", f"an error of calibration of about {nuisances.CALIBRATION_WIDTH:.0%} and 6°", {})
    yield from further_physics(gr)


def _explains(ln_alternative: float, ln_deviation: float) -> bool:
    """Whether the data support an alternative to plain GR, and do not strongly favour the deviation over it."""
    return ln_alternative > max(FAVOURED, ln_deviation - ANNOUNCED)


def _glitch_alternative(glitch: Removed) -> Alternative:
    name, wavelets = glitch.nuisance.detector, glitch.nuisance.wavelets
    loudest, snr = max(wavelets, key=lambda each: each.snr), np.linalg.norm(glitch.nuisance.best)
    description = f"a glitch of SNR {snr:.0f} in {name}, near {loudest.frequency:.0f} Hz and {loudest.time:+.2f} s"
    remedy = {f"detectors.{name}.subtract_glitch": [asdict(each) for each in wavelets]}
    return Alternative("glitch", description, glitch.ln_bayes_factor, remedy=remedy)


def _vanishes(ln_left: float, ln_deviation: float) -> bool:
    """Whether what is left of a deviation is too weak to claim, and clearly less than there was."""
    return ln_left < min(ANNOUNCED, ln_deviation - _DROP)


def _doubt(vetting: Vetting) -> str | None:
    ln_b, alternatives, parts = vetting.ln_bayes_factor, vetting.alternatives, vetting.subsets
    if ln_b < ANNOUNCED:
        return f"a ln B of {ln_b:.1f} is below the {ANNOUNCED:g} that a claim needs"
    if failed := [each.description for each in alternatives if each.failure]:
        return f"GR with {failed[0]} could not be computed"
    if (worst := max(parts, key=lambda each: each.tension, default=None)) and worst.tension > _TENSION:
        return f"one part of the data ({worst.name}) disagrees with the rest by {worst.tension:.1f}σ"
    return None
