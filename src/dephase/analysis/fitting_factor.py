"""The best fit of a hypothesis to a noise-free signal, anywhere in its prior."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dephase.arrays import Array
from dephase.coordinates.space import Space
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, as_parameters, public_name, take
from dephase.evidence.draws import Workers
from dephase.evidence.hypothesis import Solution
from dephase.evidence.sampled_region import SampledRegion
from dephase.likelihood.compressed import FIRST_PANELS
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.fisher import Fisher
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.marginalisation import best_phase
from dephase.likelihood.reference import Reference
from dephase.parameters import MASSES, PARAMETERS
from dephase.priors import Prior
from dephase.samplers.importance import Proposal
from dephase.samplers.weights import normalised, tempered
from dephase.waveforms.harmonics import Source

_POINTS = 512
_LEAST_SNR = 25.0  # at which a fit is made
_SETTLED = 0.003  # nats, or less for a poor fit, whose match a nat changes more
_COOLING, _MOST_COOLINGS = 4.0, 20
_DAMPINGS = 10.0 ** np.arange(-1, 4)
_MOST_STEPS = 30
#: A best fit lies on an edge if it is nearer to it than this share of the posterior's width.
_ON_THE_EDGE = 0.15


@dataclass(frozen=True, eq=False)
class BestFit:
    """The source with the largest match, at its best amplitude and phase."""

    source: dict[str, Array]
    match: float
    edges: tuple[str, ...]  # of the prior, on which it lies
    ln_gain: float  # how much ln L rose when the angles were set free


def best_fit(
    solution: Solution, prior: Prior, true: Source, is_own: bool, whitened: Whitened, workers: Workers
) -> BestFit:
    """Cool the posterior onto its highest point; then let the angles move too, within ``prior``.

    ``true`` holds the signal's parameters, and ``is_own`` says whether the solution's own model made it.
    """
    model, data = solution.space.model, solution.space.data
    sources, ln_weights = solution.estimate.weighted()
    nodes = as_parameters(data, sources), normalised(ln_weights)
    if is_own and holds(prior, data, true):
        return BestFit(dict(true), 1.0, _edges(prior, data, true, *nodes), 0.0)
    # At its best amplitude, a source's ln L is (d|h)²/2(h|h).
    ln_likelihoods, snr = sources.pop("log_likelihood"), sources.pop("snr")
    # The best draw finds a maximum far from the signal, but often lies in a lesser mode of the sky.
    starts = take(sources, np.argmax(ln_likelihoods / snr + snr / 2)), true
    space = Space(model, data.with_noise_scaled(_noise_factor(data)), solution.space.prior, False)
    tops = [top for start in starts if (top := _cooled(space, start, workers))]
    held, ln_held = max((_matched(whitened, top) for top in tops or starts[:1]), key=lambda pair: pair[1])
    edges = _edges(prior, data, held, *nodes)
    source, ln_likelihood = held, ln_held
    if (moved := _with_free_angles(whitened, prior, held, edges)) is not held:
        source, ln_likelihood = max((held, ln_held), _matched(whitened, moved), key=lambda pair: pair[1])
    match = min(1.0, float(np.sqrt(-ln_likelihood / data.ln_noise_evidence)))
    return BestFit(source, match, edges, ln_likelihood - ln_held)


def holds(prior: Prior, data: Data, source: Source) -> bool:
    """Whether a source lies in a prior."""
    values = as_parameters(data, source)
    fixed = all(np.isclose(values.get(name, 0), value, rtol=1e-12, atol=0) for name, value in prior.fixed.items())
    inside = all(low <= values[name] <= high for name, (low, high) in prior.edges.items() if name in values)
    return fixed and inside and bool(np.isfinite(prior.ln_constrained_density(values)))


def _noise_factor(data: Data) -> float:
    """The factor on the PSD that raises a faint signal to ``_LEAST_SNR``.

    A match does not depend on the SNR, but a faint signal's ridge is too broad to lead to its top.
    """
    return min(1, -2 * data.ln_noise_evidence / _LEAST_SNR**2)


def _cooled(space: Space, start: Source, workers: Workers) -> dict[str, Array]:
    """Fit a mixture to prior × L^β at the start's angles while β rises, until the best ln L stops rising.

    The result is empty if no draw about the start lies in the prior.
    """
    region = SampledRegion.about(space, Reference(space.model, space.data, start), 2 * FIRST_PANELS)
    proposal, best, ln_best, beta = Proposal.of(region.broad[1]), {}, -np.inf, 1 / _COOLING**2
    for _ in range(_MOST_COOLINGS):
        draws = region.along_ridge(proposal.points(workers.uniforms, _POINTS), workers.rng)
        values = np.where(np.isfinite(draws.ln_density), draws.notes["ln_best"], -np.inf)
        if not np.isfinite(values).any():
            break
        if values.max() > ln_best:
            best, ln_best = take(draws.source, values.argmax()), values.max()
        if ln_best - np.sort(values)[-_POINTS // 50] < 3 * _SETTLED * min(1, ln_best / 200):
            break
        beta *= _COOLING
        ln_weights = draws.ln_density - proposal.ln_density(draws.z)
        ln_weights += max(beta - 1, 0) * np.maximum(values - ln_best, -1e30)
        proposal = proposal.refitted(draws.z, tempered(ln_weights, _POINTS / 6), 4)
    return best


def _matched(whitened: Whitened, source: Source) -> tuple[dict[str, Array], float]:
    """The source at its best phase and, where the phase does not depend on it, distance; and that ln L."""
    model = whitened.model
    overlaps = FullLikelihood(model, whitened.data).overlaps(take({**source, "phase": np.zeros(1)}, slice(None)))
    phase = best_phase(overlaps, model)[0]
    overlap, norm = (float(value[0].real) for value in overlaps.at(model.turns(phase)))
    scale = 1 if model.distance_scales(1.0) else norm / abs(overlap)
    best = {"phase": phase[0], "luminosity_distance": source["luminosity_distance"] * scale}
    return {**source, **best, "psi": source["psi"] + np.pi / 2 * (overlap < 0)}, overlap**2 / (2 * norm)


def _edges(
    prior: Prior, data: Data, source: Source, nodes: Mapping[str, np.ndarray], weights: np.ndarray
) -> tuple[str, ...]:
    """The prior's bounds that are much nearer to the best fit than the posterior is wide."""
    best, limits = as_parameters(data, source), dict(prior.edges)
    if prior.masses.ratio_is_free and prior.masses.ratio_bounds[1] == 1:
        limits.setdefault("mass_ratio", (-np.inf, 1.0))
    return tuple(
        name
        for name, bounds in limits.items()
        if name in best.keys() & nodes.keys() - {"luminosity_distance"}
        and min(abs(best[name] - bound) for bound in bounds)
        < _ON_THE_EDGE * np.sqrt(np.cov(nodes[name], aweights=weights))
    )


def _with_free_angles(
    whitened: Whitened, prior: Prior, source: dict[str, Array], edges: tuple[str, ...]
) -> dict[str, Array]:
    """The fit with its angles set free. The same object returns if nothing is to be gained."""
    data = whitened.data
    free = {name for name in ANGLES if public_name(name, data) in prior.distributions}
    if not free or (len(data.instrument.channels) == 1 and whitened.model.factorises):
        return source
    return polished(whitened, prior, source, edges, 5 * _SETTLED * _noise_factor(data))


def polished(
    whitened: Whitened, prior: Prior, source: dict[str, Array], edges: tuple[str, ...], least_gain: float
) -> dict[str, Array]:
    """Levenberg-Marquardt steps in all that is not on one of the ``edges``, while each adds ``least_gain`` to ln L."""
    data, fisher = whitened.data, Fisher.at(whitened, prior, source)
    held = {name for name in fisher.names if public_name(name, data) in edges}
    if set(edges) & {*MASSES, "chi_eff"} or not prior.masses.scale_is_free:
        held |= {"mass_ratio"} | ({"chirp_mass"} if set(edges) - {"mass_ratio"} else set())
    columns, goal = [index for index, name in enumerate(fisher.names) if name not in held], whitened.injected()
    for _ in range(_MOST_STEPS):
        residual = goal - whitened.signal(source)
        left, singular, right = np.linalg.svd(fisher.derivatives[:, columns], full_matrices=False)
        steps = (
            (singular / (singular**2 + _DAMPINGS[:, None] ** 2) * (residual @ left)) @ right * fisher.spreads[columns]
        )
        trials = source | {
            fisher.names[i]: source[fisher.names[i]] + step for i, step in zip(columns, steps.T, strict=True)
        }
        trials = _within(whitened, prior, trials)
        gains = (residual @ residual - np.sum((goal - whitened.signal(trials)) ** 2, axis=-1)) / 2
        if not np.nanmax(gains) > least_gain:
            break
        source = take(trials, np.nanargmax(gains))
        fisher = Fisher.at(whitened, prior, source)
    return source


def _within(whitened: Whitened, prior: Prior, source: dict[str, Array]) -> dict[str, Array]:
    """Sources moved back inside the prior's ranges. The distance is free, as a fitting factor ignores amplitude."""
    data, source = whitened.data, dict(source)
    source["mass_ratio"] = np.clip(source["mass_ratio"], *prior.masses.ratio_bounds)
    source["chirp_mass"] = np.clip(source["chirp_mass"], *prior.masses.chirp_bounds(source["mass_ratio"]))
    source["luminosity_distance"] = np.abs(source["luminosity_distance"])
    for name in source.keys() - {"luminosity_distance", *MASSES}:
        physical = (PARAMETERS[name].minimum, PARAMETERS[name].maximum) if name[:4] == "tilt" else None
        if bounds := prior.edges.get(public_name(name, data), physical):
            source[name] = np.clip(source[name], *(np.array(bounds) - (data.epoch if name == "time" else 0)))
    return source | whitened.model.intrinsic(source)
