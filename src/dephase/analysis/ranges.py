"""Ranges that are found from the data, for the entries of a prior that say "auto".

The first ranges come from a search with a fixed seed, so the same data always give the same ones. A range that then
proves to cut a posterior is widened, and that hypothesis is computed again.
"""

from collections.abc import Collection
from dataclasses import replace
from math import ceil, floor, log10, pi
from typing import Any

import numpy as np

from dephase.coordinates.space import Space
from dephase.cosmology import SOLAR_MASS
from dephase.data.observation import Data
from dephase.data.signal import as_source, signal
from dephase.errors import InputError
from dephase.evidence.inference import Hypothesis, Solver, restricted
from dephase.evidence.search import Search
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.fisher import Fisher
from dephase.model import INTRINSIC, IMRPhenomD, Model
from dephase.priors import (
    Distribution,
    Prior,
    Uniform,
    UniformInComponentsChirpMass,
    UniformInComponentsMassRatio,
    UniformSourceFrame,
)
from dephase.results.diagnostics import cutting_edges
from dephase.results.inference import Inference
from dephase.results.result import SIGNAL_EVIDENCE
from dephase.results.verdict import excludes_gr, is_unconstrained, outer_share
from dephase.waveforms.harmonics import Source

_SOURCE = ("chirp_mass", "mass_ratio", "luminosity_distance")
_KINDS = {"chirp_mass": UniformInComponentsChirpMass, "mass_ratio": UniformInComponentsMassRatio}
#: The search covers chirp masses in bands of this ratio, downwards from the one whose ringdown ends at the band's
#: lowest frequency: Mc f = 0.03.
_BAND_RATIO, _HEAVIEST, _MOST_BANDS = 2.5, 0.03, 7
#: Noise alone reaches a network SNR near 6 in such a search.
_FAINTEST = 6.5
#: The search stops at a band that finds less than this share of the SNR² of a clear signal in a heavier one.
_PAST_THE_PEAK, _CLEAR = 0.7, 8.0
#: Half of the range of ln Mc is the first number over the root of the signal's cycles, within the next two.
_CHIRP_REACH, _NARROWEST, _WIDEST = 4.0, 0.01, 0.9
_SEARCHED_RATIO = 0.125  # the lowest
#: The mass ratio's range starts at the first of these that cuts nothing.
_LOWEST_RATIOS = (0.05, 0.02)
#: The range of distances, over that at which the best-placed binary of these masses would have the SNR found.
_NEAREST, _FURTHEST = 0.01, 3.0
#: A deviation's range reaches this many Fisher widths to either side, and is widened by the second number at a time.
_WIDTHS, _WIDENING = 20.0, 4.0
#: It is widened if its outer half holds this share of the posterior, and a source's range if its outermost twentieth
#: holds the second share.
_OUTER_HALF, _OUTER_TWENTIETH = 0.02, 0.005
_MOST_WIDENINGS = 3


def with_ranges(model: Model, data: Data, prior: Prior, use_injection: bool = True) -> Prior:
    """The prior with a first range for each "auto" entry. It must have been completed with its defaults.

    The chirp mass and mass ratio become uniform in the two masses, the distance uniform in the source's frame, and
    each deviation uniform about zero.
    """
    if not prior.automatic:
        return prior
    if curved := [name for name in prior.automatic if name in model.degrees]:
        raise InputError(f'{curved[0]} enters as a higher power, so it needs a range and not "auto"')
    source = located(model, data, prior, use_injection)
    reach = chirp_mass_reach(data, source)
    furthest = _FURTHEST * _furthest_distance(data, source)
    ranges = {
        "chirp_mass": source["chirp_mass"] * np.exp([-reach, reach]),
        "mass_ratio": (next((q for q in _LOWEST_RATIOS if q < 0.7 * source["mass_ratio"]), _LOWEST_RATIOS[-1]), 1.0),
        "luminosity_distance": (furthest * _NEAREST / _FURTHEST, furthest),
    }
    prior = prior.replacing({n: _distribution(n, *ranges[n]) for n in prior.automatic if n in _SOURCE})
    typical = _typical(model, data, prior, source)
    whitened = Whitened(model, data, typical)
    return prior.replacing({name: _about_zero(_width(whitened, prior, typical, name)) for name in prior.automatic})


def located(model: Model, data: Data, prior: Prior, use_injection: bool = True) -> dict[str, float]:
    """The masses, aligned spins and "snr" of the signal: the injection's, or those of a search with IMRPhenomD."""
    if use_injection and data.injection:
        return {name: data.injection[name] for name in (*INTRINSIC, "snr")}
    plain, found = IMRPhenomD(model.cosmology), []
    shared: dict[str, Any] = {
        name: entry for name, entry in prior.describe().items() if name in vars(data.frame).values()
    }
    shared |= {"mass_ratio": Uniform(_SEARCHED_RATIO, 1), "luminosity_distance": 1000.0}
    for band in _bands(data, prior):
        own = Prior(shared | {"chirp_mass": Uniform(*band)}).completed(data.frame, data.epoch)
        search = Search(Space(plain, data, own, with_inclination=False), np.random.default_rng(0))
        if len(candidates := search.found().candidates):
            best = candidates[int(candidates.ln_mass.argmax())]
            found.append((float(best.ln_mass), float(best.statistic), search.cube.from_unit(best.unit)))
            loudest = max(statistic for _, statistic, _ in found)
            if loudest > _CLEAR**2 and best.statistic < _PAST_THE_PEAK * loudest:
                break
    _, statistic, source = max(found, key=lambda each: each[0], default=(0, 0.0, {}))
    if statistic < _FAINTEST**2:
        raise InputError(
            f'"auto" needs a signal, but the loudest near the trigger has an SNR of {statistic**0.5:.1f}. Check '
            "trigger_time, give a longer duration for a light binary, or give the ranges"
        )
    return {name: float(source[name]) for name in INTRINSIC} | {"snr": statistic**0.5}


def chirp_mass_reach(data: Data, source: dict[str, float]) -> float:
    """Half of the first range of ln Mc. Its posterior narrows as the number of cycles in the band grows."""
    cycles = (pi * source["chirp_mass"] * SOLAR_MASS * data.band[0]) ** (-5 / 3) / (32 * pi)
    return float(np.clip(_CHIRP_REACH / cycles**0.5, _NARROWEST, _WIDEST))


def uncut(solver: Solver, prior: Prior, names: Hypothesis, automatic: Collection[str]) -> tuple[Prior, Inference]:
    """One hypothesis, computed again with wider ``automatic`` ranges for as long as they cut it; and its prior."""
    inference = solver.inference(prior, names)
    for attempt in range(_MOST_WIDENINGS):
        if inference.ln_evidence < SIGNAL_EVIDENCE or not (wider := _wider(prior, inference, automatic, attempt)):
            break
        prior = prior.replacing(wider)
        inference = solver.inference(prior, names)
    return prior, inference


def under(model: Model, inference: Inference, own: Prior, wider: Prior) -> Inference:
    """A hypothesis whose ``own`` prior does not cut it, under a ``wider`` one. Only the normalisation changes."""
    before, after = (restricted(model, prior, inference.deviations) for prior in (own, wider))
    if before == after:
        return inference
    shift = float(np.mean(after.ln_density(inference.samples) - before.ln_density(inference.samples)))
    return replace(inference, ln_evidence=inference.ln_evidence + shift, information=inference.information - shift)


def _wider(prior: Prior, inference: Inference, automatic: Collection[str], attempt: int) -> dict[str, Distribution]:
    wider, samples = {}, inference.samples
    for name in (name for name in inference.deviations if name in automatic):
        values, bounds = samples[name], prior.bounds(name)
        crowded = outer_share(values, bounds, 0.5) > _OUTER_HALF or is_unconstrained(values, bounds)
        # A posterior that leaves GR behind may be a side peak of a larger deviation, so it gets a wider look. One that
        # still fills its range around GR after a widening is unconstrained, and so are the masses that follow it.
        if (crowded + excludes_gr(values, bounds)) > (attempt > 0):
            wider[name] = _about_zero(_WIDENING * bounds[1])
        elif crowded:
            return {}
    cuts = {(edge.name, edge.side) for edge in cutting_edges(samples, prior)}
    for name in (name for name in _SOURCE if name in automatic):
        low, high = prior.bounds(name)
        place = np.log(samples[name] / low) / np.log(high / low)
        below, above = (np.mean(side) > _OUTER_TWENTIETH for side in (place < 0.05, place > 0.95))
        below, above = (x or (name, side) in cuts for x, side in ((below, "lower"), (above, "upper")))
        step = min(high / low, _BAND_RATIO)
        if name != "mass_ratio" and (below or above):
            wider[name] = _distribution(name, low / step**below, high * step**above)
        elif name == "mass_ratio" and below and low > _LOWEST_RATIOS[-1]:
            wider[name] = _distribution(name, next(q for q in _LOWEST_RATIOS if q < low), high)
    return wider


def _bands(data: Data, prior: Prior) -> list[tuple[float, float]]:
    """Ranges of the chirp mass, heaviest first, down to where the segment holds too little of the signal."""
    if "chirp_mass" not in prior.automatic:
        lows, highs = prior.masses.chirp_bounds(np.linspace(*prior.masses.ratio_bounds, 34)[1:-1])
        return [(0.999 * float(np.min(lows)), 1.001 * float(np.max(highs)))]
    edges = _HEAVIEST / (SOLAR_MASS * data.band[0]) / _BAND_RATIO ** np.arange(_MOST_BANDS + 1)
    before = min((-each.segment[0] for each in data.observations if each.segment), default=np.inf)
    # Half of an inspiral's SNR² lies above about three times the lowest frequency.
    lengths = 5 / 256 * (edges * SOLAR_MASS) ** (-5 / 3) * (3 * pi * data.band[0]) ** (-8 / 3)
    return [(low, high) for high, low, length in zip(edges, edges[1:], lengths[1:], strict=False) if length < before]


def _furthest_distance(data: Data, source: dict[str, float]) -> float:
    """In Mpc: where this binary has its SNR when it is seen face-on, from the best of many directions."""
    plain, rng, count = IMRPhenomD(), np.random.default_rng(0), 64
    placing = {"longitude": 2 * pi * rng.random(count), "latitude": np.arcsin(rng.uniform(-1, 1, count))}
    fixed = dict.fromkeys(("theta_jn", "psi", "phase", "time"), 0.0) | {"luminosity_distance": 1000.0}
    sources = {name: np.full(count, value) for name, value in (source | fixed).items()} | placing
    return (
        1000.0 * float(np.linalg.norm(Whitened(plain, data, cells=64).signal(sources), axis=-1).max()) / source["snr"]
    )


def _typical(model: Model, data: Data, prior: Prior, source: dict[str, float]) -> Source:
    """A GR signal with these masses, spins and SNR, seen from no special direction."""
    values = {name: float(each.quantile(0.3)) for name, each in prior.distributions.items()} | prior.fixed
    values = {name: values[name] for name in values if name not in model.waveform.parameters and "mass" not in name}
    values |= {
        name: float(prior.distributions[name].quantile(0.5))
        for name in model.shape_names
        if name in prior.distributions
    }
    values |= dict.fromkeys(prior.automatic, 0.0) | {n: 0.0 for n in model.deviations if n in prior.distributions}
    values |= {name: source[name] for name in INTRINSIC} | {"mass_ratio": min(source["mass_ratio"], 0.8)}
    typical = as_source(model, data, values)
    typical["luminosity_distance"] *= data.power(signal(model, data, typical)) ** 0.5 / source["snr"]
    return typical


def _width(whitened: Whitened, prior: Prior, source: Source, name: str) -> float:
    """Half of a deviation's first range, from its Fisher width when it is the only one that is free."""
    model, plain, size = whitened.model, whitened.signal(source), 1e-42
    # Deviations come in any units, so the size at which this one shows at all is found first.
    while (change := np.linalg.norm(whitened.signal({**source, name: np.asarray(size)}) - plain)) < 1e-3:
        if (size := size * 1e3) > 1e40:
            return _WIDTHS  # it acts outside the band, and will prove unconstrained
    # The Fisher matrix needs a prior, and this one is far wider than any width that it could give.
    wide = restricted(model, prior, (name,)).replacing({name: _about_zero(1e5 * size / float(change))})
    return _WIDTHS * Fisher.at(whitened, wide, source).sigma_with_prior[name]


def _about_zero(reach: float) -> Distribution:
    """Uniform out to the next of 1, 2, 5, 10, … times a power of ten."""
    decade = floor(log10(reach))
    rounded = next(x for step in (1, 2, 5, 10) if (x := float(f"{step}e{decade}")) >= reach * (1 - 1e-9))
    return Uniform(-rounded, rounded)


def _distribution(name: str, low: float, high: float) -> Distribution:
    """That of a mass or of the distance, with its ends rounded outwards to a few figures."""
    if name != "mass_ratio":
        figures = max(1 - floor(log10(min(high / low - 1, 1))), 1)
        low, high = (
            round(outwards(end / 10**place) * 10.0**place, -place)
            for outwards, end in ((floor, low), (ceil, high))
            for place in [floor(log10(end)) - figures]
        )
    return _KINDS.get(name, UniformSourceFrame)(low, high)
