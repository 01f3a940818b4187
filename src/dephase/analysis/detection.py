"""Would a deviation be seen in noise: the spread of ln B, the detection probability, and the limits of visibility."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from dephase.analysis.forecast import Forecast, forecast
from dephase.data.observation import Data
from dephase.data.signal import as_source, take
from dephase.errors import InputError
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.full import FullLikelihood
from dephase.model import Model
from dephase.priors import Prior
from dephase.results.summary import Check, Summary, Table
from dephase.samplers.weights import resampled
from dephase.stats.noise_shift import RAREST, Cloud, Scatter, scatter
from dephase.stats.summary import quantiles

_BANDS = 48
_AVERAGED = 400  # waveforms, whose own scatter then adds about 0.05 to a squared distance
#: The search for the SNR needed stays in this range. Below it the signal itself would not be found.
_SNR_RANGE = (6.0, 1e5)


@dataclass(frozen=True)
class Detection:
    """ln B over Gaussian noise, and how often it passes the threshold that the same source sets if GR is true."""

    snr: float
    false_alarm: float
    threshold: float
    probability: float
    spread: dict[str, float]  # mean, std, q05, median and q95 of ln B
    spread_in_gr: dict[str, float]
    #: The limits below are for this detection probability. They are absent unless they were asked for.
    wanted_probability: float | None = None
    snr_needed: float | None = None  # None for a GR source, or if no SNR in reach is enough
    #: Deviation -> {"negative", "positive"}: the smallest visible value, or None if there is none inside its prior.
    smallest_visible: dict[str, dict[str, float | None]] | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def summary(self) -> Summary:
        answer = (
            f"In noise ln B is {self.spread['mean']:.1f} ± {self.spread['std']:.1f}. GR is rejected in "
            f"{self.probability:.1%} of realisations, at a false-alarm probability of {self.false_alarm:g} "
            f"(ln B > {self.threshold:.1f})."
        )
        rows = [["as injected", *self.spread.values()], ["if GR is true", *self.spread_in_gr.values()]]
        tables = [Table("ln B over Gaussian noise", ["source", *self.spread], rows)]
        checks = [Check(None, "The threshold is that of this source in Gaussian noise; real noise has heavier tails.")]
        if self.snr_needed is not None:
            answer += f" A detection probability of {self.wanted_probability:.0%} needs SNR {self.snr_needed:.3g}."
        if self.smallest_visible:
            caption = f"Smallest deviation seen {self.wanted_probability:.0%} of the time at SNR {self.snr:.3g}"
            sizes = [[name, *ends.values()] for name, ends in self.smallest_visible.items()]
            tables.append(Table(f"{caption} (–: none inside the prior)", ["term", "negative", "positive"], sizes))
        return Summary(answer, checks, tables)

    def __str__(self) -> str:
        return str(self.summary())


def detectability(
    model: Model,
    data: Data,
    prior: Prior,
    predicted: Forecast | None = None,
    *,
    false_alarm: float = 0.01,
    limits: bool = False,
    probability: float = 0.5,
) -> Detection:
    """Predict how often the injected deviation is detected. Pass the forecast as ``predicted`` if it is at hand.

    This costs one more forecast, of the same source in GR. With ``limits`` it also finds the SNR that gives the wanted
    detection ``probability``, and the smallest value of each deviation alone that does: about ten forecasts each.
    The SNR is changed by scaling the noise, so the source keeps its distance and its place in the prior.
    """
    if not RAREST <= false_alarm < 0.5:
        raise InputError(f"the false-alarm probability must lie between {RAREST:g} and 0.5, but is {false_alarm:g}")
    if not (0.01 <= probability <= 0.999 and probability > false_alarm):
        raise InputError(f"the detection probability must lie between 0.01 and 0.999 and above {false_alarm:g}")
    if data.injection is None:
        raise InputError("a detection probability needs an injected source, but these data are real")
    predicted = predicted or forecast(model, data, prior)
    injected = tuple(data.injection.get(name, 0.0) for name in model.deviations)
    zeros = (0.0,) * len(injected)

    @cache
    def in_noise(deviations: tuple[float, ...], snr: float, as_injected: bool = False) -> Scatter:
        """The signal of ``model``, or that of the model that made the injection. The threshold is set by the first."""
        is_injected = deviations == injected and (as_injected or not predicted.systematics)
        if is_injected and snr == predicted.snr:
            return noise_scatter(model, data, predicted)
        other = _reinjected(
            data.injected_model if is_injected else model,
            data,
            dict(zip(model.deviations, deviations, strict=True)),
            snr,
        )
        return noise_scatter(model, other, forecast(model, other, prior))

    def margin(deviations: tuple[float, ...], snr: float) -> float:
        """Positive if visible. The roots make it nearly linear in the SNR and in the deviation."""
        null = in_noise(zeros, snr)
        reached, needed = (
            in_noise(deviations, snr, deviations == injected).quantile(1 - probability),
            null.quantile(1 - false_alarm),
        )
        floor = null.quantile(1 - probability)
        return float(np.sqrt(max(reached - floor, 0)) - np.sqrt(needed - floor))

    signal, null = in_noise(injected, predicted.snr, True), in_noise(zeros, predicted.snr)
    threshold = null.quantile(1 - false_alarm)
    share = signal.share_above(threshold) if any(injected) or predicted.systematics else false_alarm
    found = Detection(predicted.snr, false_alarm, threshold, share, _described(signal), _described(null))
    if not limits:
        return found

    def smallest(name: str, edge: float) -> float | None:
        def visible(size: float) -> float:
            return margin(tuple(np.sign(edge) * size * (other == name) for other in model.deviations), predicted.snr)

        size = _first_root(visible, 2.5 * predicted.sigma_with_prior[name], 1e-9 * abs(edge), abs(edge))
        return size and float(np.sign(edge) * size)

    sizes = {}
    for name in predicted.deviations:
        low, high = prior.bounds(name)
        sizes[name] = {
            "negative": smallest(name, low) if low < 0 else None,
            "positive": smallest(name, high) if high > 0 else None,
        }
    needed = _first_root(lambda snr: margin(injected, snr), predicted.snr, *_SNR_RANGE) if any(injected) else None
    return replace(found, wanted_probability=probability, snr_needed=needed, smallest_visible=sizes)


def noise_scatter(model: Model, data: Data, predicted: Forecast) -> Scatter:
    """The distribution of ln B over noise, from a forecast's nodes; stats.noise_shift derives it."""
    whitened = _whitener(model, data, predicted.injection)
    test, gr = (Cloud.of(whitened(nodes), nodes["weight"]) for nodes in (predicted.test_nodes, predicted.gr_nodes))
    # Phase differences overstate a distance once they near a radian. The mean waveforms give the true one.
    apart = _mean_signal(model, data, predicted.test_nodes) - _mean_signal(model, data, predicted.gr_nodes)
    true, apparent = np.sum(apart**2), np.sum((test.mean - gr.mean) ** 2)
    shrink = min(np.sqrt((1 + true) / (1 + apparent)), 1)
    test, gr = (replace(cloud, mean=shrink * cloud.mean) for cloud in (test, gr))
    return scatter(predicted.ln_bayes_factor["best"], test, gr)


def _mean_signal(model: Model, data: Data, nodes: Mapping[str, np.ndarray]) -> np.ndarray:
    """The whitened signal, averaged over a posterior."""
    rows, sources = resampled(np.log(nodes["weight"] + 1e-300), _AVERAGED), as_source(model, data, nodes)
    return Whitened(model, data, take(sources, rows[0])).signal(take(sources, rows)).mean(axis=0)


def _whitener(model: Model, data: Data, injection: Mapping[str, float]) -> Callable[[Mapping[str, Any]], np.ndarray]:
    """Maps n sources to their whitened differences from the signal, shape (n, 2 × bands): amplitudes, then phases.

    Distance, orientation, phase and time are taken out. They are alike under both hypotheses, so ln B lacks them.
    """
    strains = zip(data.observations, FullLikelihood(model, data).signal(injection), strict=True)
    power = sum(data.on_common_grid(each, np.sum(each.weights * abs(h) ** 2, axis=0)) for each, h in strains)
    # Bands are even in ln f between the frequencies that hold all but a millionth of the power.
    ends = np.log(quantiles(data.frequencies, [1e-6, 1 - 1e-6], power))
    totals, moments = (
        np.histogram(np.log(data.frequencies), _BANDS, tuple(ends), weights=weights)[0]
        for weights in (power, power * data.frequencies)
    )
    f, root = moments[totals > 0] / totals[totals > 0], np.sqrt(totals[totals > 0])
    line = np.linalg.qr(np.column_stack([root, root * f]))[0]

    def amplitude_and_phase(source: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        source = {**injection, **dict.fromkeys(model.deviations, 0.0), **source}
        distance = np.asarray(source["luminosity_distance"])
        source = model.intrinsic(source) | {"luminosity_distance": distance}
        return np.atleast_2d(np.abs(model.face_on(source, f)[0]) + 1e-300), np.atleast_2d(model.phase(source, f))

    own_amplitude, own_phase = amplitude_and_phase(injection)

    def whitened(sources: Mapping[str, Any]) -> np.ndarray:
        amplitude, phase = amplitude_and_phase(sources)
        amplitude, phase = root * amplitude / own_amplitude, root * (phase - own_phase)
        amplitude *= np.linalg.norm(root) / np.linalg.norm(amplitude, axis=1, keepdims=True)
        return np.hstack(np.broadcast_arrays(amplitude - root, phase - phase @ line @ line.T))

    return whitened


def _reinjected(model: Model, data: Data, deviations: Mapping[str, float], snr: float) -> Data:
    """The source with other deviations and no noise, in detectors whose sensitivity gives it this SNR."""
    injection = {**(data.injection or {}), **deviations, "snr": snr}
    strains = FullLikelihood(model, data).signal(injection)
    other = data.with_strain(strains, injection=injection, noise_free=True, injected_model=model)
    return other.with_noise_scaled(data.power(strains) / snr**2)


def _described(draws: Scatter) -> dict[str, float]:
    levels = {"q05": 0.05, "median": 0.5, "q95": 0.95}
    return {"mean": draws.mean, "std": draws.std, **{name: draws.quantile(level) for name, level in levels.items()}}


def _first_root(margin: Callable[[float], float], start: float, lowest: float, highest: float) -> float | None:
    """Where a rising function passes zero, to 1%: ``lowest`` if it is never negative, and None if never positive."""
    from scipy.optimize import brentq

    low = high = min(max(start, lowest), highest)
    while margin(high) < 0:
        if high == highest:
            return None
        low, high = high, min(2 * high, highest)
    while margin(low) > 0:
        if low == lowest:
            return lowest
        low, high = max(low / 2, lowest), low
    return float(brentq(margin, low, high, xtol=0.01 * low))
