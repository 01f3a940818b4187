"""The best fit of a hypothesis to a noise-free signal, anywhere in its prior."""

from dataclasses import dataclass

import numpy as np

from dephase.analysis.fisher import Fisher
from dephase.arrays import Array
from dephase.data.signal import ANGLES, Source, as_parameters, public_name, take
from dephase.evidence.cubature import Cubature
from dephase.evidence.exploration import along_ridge
from dephase.evidence.marginal import Evaluation
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.full import FullLikelihood
from dephase.likelihood.nodes import Reference
from dephase.parameters import MASSES
from dephase.priors import Prior
from dephase.samplers.importance import Proposal
from dephase.samplers.lattice import Lattice
from dephase.samplers.weights import normalised, tempered

_POINTS = 512
_SETTLED = 0.003  # nats, or less for a quiet signal, whose match a nat changes more
_DAMPINGS = 10.0 ** np.arange(-1, 4)


@dataclass(frozen=True, eq=False)
class BestFit:
    """The source with the largest match, at its best amplitude and phase."""

    source: dict[str, Array]
    match: float
    edges: tuple[str, ...]  # of the prior, on which it lies
    ln_gain: float  # how much ln L rose when the angles were set free
    fisher: Fisher


def best_fit(cubature: Cubature, reference: Reference, whitened: Whitened) -> BestFit:
    """Cool the posterior, with all its modes, onto its highest point; then let the angles move too.

    ``reference`` is the signal.
    """
    prior, full = cubature.posterior.prior, FullLikelihood(reference.model, reference.data)
    held, ln_held = _matched(full, _cooled(cubature))
    edges = _edges(cubature, held)
    fisher = Fisher.at(whitened, prior, held)
    source, ln_likelihood = held, ln_held
    if (moved := _with_free_angles(whitened, prior, reference.source, held, fisher, edges)) is not held:
        source, ln_likelihood = max((held, ln_held), _matched(full, moved), key=lambda pair: pair[1])
        fisher = Fisher.at(whitened, prior, source)
    match = min(1.0, float(np.sqrt(2 * ln_likelihood / reference.norm)))
    if _holds(prior, reference):
        source, match, edges = dict(reference.source), 1.0, _edges(cubature, reference.source)
    return BestFit(source, match, edges, ln_likelihood - ln_held, fisher)


def _holds(prior: Prior, reference: Reference) -> bool:
    """Whether the signal itself lies in the prior, and is therefore its own best fit."""
    values = as_parameters(reference.data, reference.source)
    fixed = all(np.isclose(values[name], value, rtol=1e-12, atol=0) for name, value in prior.fixed.items())
    inside = all(low <= values[name] <= high for name, (low, high) in prior.edges.items())
    return fixed and inside and bool(np.isfinite(prior.ln_constrained_density(values)))


def _cooled(cubature: Cubature) -> dict[str, Array]:
    """Fit a mixture to prior × L^β while β triples, until the best ln L stops rising."""
    evaluate, lattice = along_ridge(cubature.posterior), Lattice()
    proposal = Proposal.of(cubature.posterior.broad[1])
    points, found, ln_weights = cubature.points, cubature.found, cubature.ln_weights

    def ln_likelihood(found: Evaluation) -> np.ndarray:
        return np.where(np.isfinite(found.ln_density), found.ln_best_likelihood, -np.inf)

    best, ln_best, beta = {}, -np.inf, 1.0
    for _ in range(20):
        values = ln_likelihood(found)
        if values.max() > ln_best:
            best, ln_best = take(found.source, values.argmax()), values.max()
        if ln_best - np.sort(values)[-_POINTS // 50] < 3 * _SETTLED * min(1, ln_best / 200):
            break
        beta *= 4
        proposal = proposal.refitted(points, tempered(ln_weights + (beta - 1) * (values - ln_best), _POINTS / 6), 4)
        points = proposal.points(lattice, _POINTS)
        found = evaluate(points)
        ln_weights = found.ln_density - proposal.ln_density(points)
    return best


def _matched(full: FullLikelihood, source: Source) -> tuple[dict[str, Array], float]:
    """The source at its best phase and, where the phase does not depend on it, distance; and that ln L."""
    overlap, norm = full.overlaps(source)
    scale = 1 if full.model.distance_scales(1.0) else norm / abs(overlap)
    best = {
        "phase": source["phase"] + np.angle(overlap) / 2,
        "luminosity_distance": source["luminosity_distance"] * scale,
    }
    return {**source, **best}, float(abs(overlap) ** 2 / (2 * norm))


def _edges(cubature: Cubature, source: Source) -> tuple[str, ...]:
    """The prior's bounds that are much nearer to the best fit than the posterior is wide."""
    data, prior = cubature.posterior.likelihood.data, cubature.posterior.prior
    best, nodes = as_parameters(data, source), as_parameters(data, cubature.found.source)
    weights, limits = normalised(cubature.ln_weights), dict(prior.edges)
    if prior.masses.ratio_is_free and prior.masses.ratio_bounds[1] == 1:
        limits.setdefault("mass_ratio", (-np.inf, 1.0))
    limits.pop("luminosity_distance", None)
    return tuple(
        name
        for name, bounds in limits.items()
        if np.ndim(nodes[name])
        and min(abs(best[name] - bound) for bound in bounds) < 0.15 * np.sqrt(np.cov(nodes[name], aweights=weights))
    )


def _with_free_angles(
    whitened: Whitened, prior: Prior, signal: Source, source: dict[str, Array], fisher: Fisher, edges: tuple[str, ...]
) -> dict[str, Array]:
    """Levenberg-Marquardt steps in all that is not on an edge. The same object returns if nothing is to be gained."""
    data, goal = whitened.data, whitened.signal(signal)
    held = {name for name in fisher.names if public_name(name, data) in edges}
    if set(edges) & {*MASSES, "chi_eff"} or not prior.masses.scale_is_free:
        held |= {"mass_ratio"} | ({"chirp_mass"} if set(edges) - {"mass_ratio"} else set())
    columns = [index for index, name in enumerate(fisher.names) if name not in held]
    if not set(fisher.names) & set(ANGLES) or len(data.instrument.channels) == 1:
        return source
    for _ in range(30):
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
        if not np.nanmax(gains) > 5 * _SETTLED:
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
        if bounds := prior.edges.get(public_name(name, data)):
            source[name] = np.clip(source[name], *(np.array(bounds) - (data.epoch if name == "time" else 0)))
    return source
