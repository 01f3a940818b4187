"""Bounds on theories of gravity from the posterior, exact or forecast, of one phase term."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.analysis import reweighting
from dephase.analysis.prior_edges import limiting_edge, starts_at_gr
from dephase.analysis.reweighting import Coupling, credible_interval
from dephase.cosmology import SOLAR_MASS, Cosmology
from dephase.deviations.couplings import THEORIES, Bodies, zeta
from dephase.errors import InputError
from dephase.parameters import COUPLINGS, DEVIATIONS, POST_NEWTONIAN, chirp_mass_and_ratio, per_chirp_mass
from dephase.priors import Prior, Uniform
from dephase.results.theory_bounds import EXPONENTS, TheoryBound, TheoryBounds
from dephase.stats.summary import effective_size, quantiles
from dephase.waveforms.binary import Binary
from dephase.waveforms.series import added

#: If more of the posterior than this is blind to the coupling, no bound follows.
BLIND_SHARE = 0.05
#: A slope this far below the largest is zero but for rounding.
_ROUNDING = 1e-12
#: Lighter bodies count as neutron stars, in M☉ in the source frame.
NEUTRON_STAR_LIMIT = 3.0
_SET_BY_THE_PRIOR = "no bound, since the prior on {} would set it, and not the data. Widen that prior."
_LARGE_COUPLING = "the small-coupling limit fails, so this is no bound on the theory"


def theory_bounds(
    samples: Mapping[str, Any],
    *,
    weights: np.ndarray | None = None,
    prior: Prior | None = None,
    cosmology: Cosmology | None = None,
    dchi_scales: str = "nonspinning",
    level: float = 0.9,
    neutron_star_limit: float = NEUTRON_STAR_LIMIT,
) -> TheoryBounds:
    """Bound every theory whose leading term is free in ``samples``.

    For a run pass ``result.test.samples``, and for a forecast ``{**forecast.injection, **forecast.test_nodes}``, with
    the ``prior``, and the model's ``cosmology`` and ``dchi_scales``. The samples hold detector-frame masses, spins,
    luminosity_distance and perhaps a "weight"; a constant may be a number. Bodies below ``neutron_star_limit`` (M☉,
    source frame) count as neutron stars.

    A deviation d is g k(θ), for a coupling g and source parameters θ. The samples are reweighted by |dx/dd|/π(d), which
    makes the prior flat in the reported quantity x and independent of θ. Each interval holds the share ``level``, and
    carries its Monte Carlo error. There is none where an edge of the prior would set it, or the samples cannot.
    """
    if not 0 < level < 1:
        raise InputError(f"a credible level lies between 0 and 1, but is {level}")
    free = [name for name in samples if name in (*DEVIATIONS, *EXPONENTS) and np.ptp(samples[name]) != 0]
    measuring = {exponent: name for name, exponent in EXPONENTS.items() if name in free}
    if not measuring and not (sampled := [name for name in free if name in COUPLINGS]):
        return TheoryBounds((), level)
    binary = bodies(samples, cosmology or Cosmology(), neutron_star_limit)
    if not measuring:
        direct = tuple(_sampled_bound(name, samples, weights, binary, prior, level) for name in sampled)
        return TheoryBounds(direct, level, ("Each coupling was sampled itself, with its theory's leading phase term.",))
    bounds = []
    for key, theory in THEORIES.items():
        if name := measuring.get(theory.exponent):
            slope = theory.beta(binary) / beta_per_deviation(name, binary, dchi_scales)
            bounds.append(_bound(key, name, samples, weights, slope, binary, prior, level))
    notes = [
        "Each bound uses the theory's leading phase term alone. The first interval has a prior flat in the quantity "
        "shown, by the Jacobian from the deviation; the second keeps the deviation's own prior. Errors are those "
        "of sampling.",
        f"Bodies below {neutron_star_limit:g} M☉ in the source frame are taken to be neutron stars.",
    ]
    if len(free) > 1:
        notes.append("The other free deviations are marginalised, which weakens the bounds.")
    return TheoryBounds(tuple(bounds), level, tuple(notes))


def beta_per_deviation(name: str, binary: Bodies, dchi_scales: str = "nonspinning") -> Any:
    """β/d: 1 for a ppE term, and (3/128) η^(-n/5) φₙ for dchi_n, with φₙ = 1 where GR has no term."""
    if name.startswith("ppe"):
        return 1.0
    spins = {"chi_1": binary.chi_1, "chi_2": binary.chi_2}
    series = Binary({"chirp_mass": 1.0, "mass_ratio": binary.mass_2 / binary.mass_1, **spins})
    order, orders = POST_NEWTONIAN[name], series.orbital_orders
    if dchi_scales == "whole":
        orders = added(orders, series.spin_orders(third_order_spin_spin=False))
    return 3 / 128 * binary.eta ** (-order[0] / 5) * orders.get(order, 1.0)


def is_blind(slopes: np.ndarray) -> np.ndarray:
    """Which samples have a deviation that does not depend on the coupling, given its slope with it in each."""
    return abs(slopes) <= _ROUNDING * abs(slopes).max()


def bodies(samples: Mapping[str, Any], cosmology: Cosmology, neutron_star_limit: float = NEUTRON_STAR_LIMIT) -> Bodies:
    """Each sample's source-frame masses, from its own distance, and its aligned spins."""
    if missing := [name for name in ("chi_1", "chi_2", "luminosity_distance") if name not in samples]:
        raise InputError(f"bounds on theories need samples of {', '.join(missing)}")
    columns = {name: np.asarray(column) for name, column in samples.items()}
    pair: dict[str, Any] = {name: columns[name] for name in ("chirp_mass", "mass_ratio") if name in columns}
    chirp_mass, q = chirp_mass_and_ratio(pair if len(pair) == 2 else columns)
    heavier = chirp_mass * per_chirp_mass("mass_1", q) * SOLAR_MASS
    heavier = heavier / (1 + cosmology.redshift(columns["luminosity_distance"]))
    return Bodies(heavier, q * heavier, columns["chi_1"], columns["chi_2"], neutron_star_limit * SOLAR_MASS)


def _sampled_bound(
    name: str, samples: Mapping[str, Any], weights: np.ndarray | None, binary: Bodies, prior: Prior | None, level: float
) -> TheoryBound:
    """That of a coupling which was the sampled parameter, under the prior that it was given."""
    theory = THEORIES[key := COUPLINGS[name]]
    heading, (values, weights) = (
        (key, name, theory.quantity, theory.unit),
        reweighting.weighted_column(samples, name, weights),
    )
    if edge := limiting_edge(samples, name, weights, prior):
        return TheoryBound(*heading, caveats=(_SET_BY_THE_PRIOR.format(edge),))
    from_zero = not theory.signed or starts_at_gr(values, name, weights, prior)
    if (found := credible_interval(lambda shares: (values, shares), weights, level, from_zero)) is None:
        return TheoryBound(*heading, caveats=("no bound, since too few samples would set it.",))
    is_flat = prior is None or isinstance(prior.distributions[name], Uniform)
    per_coupling = quantiles(np.broadcast_to(theory.expansion(binary), values.shape), 0.5, weights)
    expansion = float(max(map(abs, found.ends)) ** (1 / theory.power) * per_coupling)
    return TheoryBound(
        *heading,
        interval=found.ends if is_flat else None,
        interval_error=found.errors if is_flat else None,
        interval_as_sampled=found.ends,
        interval_as_sampled_error=found.errors,
        effective_samples=effective_size(weights),
        expansion=expansion,
        small_coupling=expansion < 1,
        caveats=() if expansion < 1 else (f"{_LARGE_COUPLING}: {theory.expansion_name} is {expansion:.2g}.",),
    )


def _bound(
    key: str,
    name: str,
    samples: Mapping[str, Any],
    weights: np.ndarray | None,
    slope: Any,
    binary: Bodies,
    prior: Prior | None,
    level: float,
) -> TheoryBound:
    theory = THEORIES[key]
    heading = (key, name, theory.quantity, theory.unit)
    values, weights = reweighting.weighted_column(samples, name, weights)
    slope = np.broadcast_to(slope, values.shape)

    def none(reason: str) -> TheoryBound:
        return TheoryBound(*heading, caveats=(reason,))

    blind = is_blind(slope)
    if (share := weights[blind].sum()) > BLIND_SHARE:
        return none(f"does not apply. It needs {theory.requires}; {share:.0%} of the posterior lacks that.")
    flat = reweighting.without_prior(values, name, weights, prior) * ~blind * (theory.signed | (values * slope > 0))
    kept = flat > 0
    if reweighting.too_few(weights[kept]):
        return none(f"too few samples have the sign of {name} that the theory predicts.")
    if edge := limiting_edge(samples, name, flat, prior):
        return none(_SET_BY_THE_PRIOR.format(edge))
    coupling, sampled = (Coupling.of(values[kept], slope[kept], w[kept], theory.power) for w in (flat, weights))
    from_zero = not theory.signed or starts_at_gr(values, name, flat, prior)
    interval = credible_interval(coupling.flat_in_quantity, coupling.weights, level, from_zero)
    as_sampled = credible_interval(sampled.as_sampled, sampled.weights, level, from_zero)
    undetermined = (
        "no bound, since the samples do not determine one. It would rest on too few of them, or on sources that are "
        "nearly blind to the coupling, for which any value of it fits."
    )
    if as_sampled is None:
        return none(undetermined)
    if coupling.rests_on_few_samples:
        interval = None
    # Nearly blind sources only weaken a bound, so one that they leave open fails wherever the sampled one does.
    largest = max(map(abs, (interval or as_sampled).ends)) ** (1 / theory.power)

    def at_bound(per_coupling: Any) -> float:
        return float(largest * quantiles(np.broadcast_to(per_coupling, values.shape), 0.5, weights))

    expansion = at_bound(theory.expansion(binary))
    total_zeta = at_bound(zeta(binary.mass)) if theory.quantity == "√α" else None
    failure = f"{_LARGE_COUPLING}: {theory.expansion_name} is {expansion:.2g}" + (
        f" and ζ is {total_zeta:.2g}." if total_zeta else "."
    )
    if interval is None:
        if expansion < 1:
            return none(undetermined)
        return TheoryBound(
            *heading, expansion=expansion, zeta=total_zeta, small_coupling=False, caveats=(undetermined, failure)
        )
    return TheoryBound(
        *heading,
        interval=interval.ends,
        interval_error=interval.errors,
        interval_as_sampled=as_sampled.ends,
        interval_as_sampled_error=as_sampled.errors,
        effective_samples=effective_size(coupling.weights),
        expansion=expansion,
        zeta=total_zeta,
        small_coupling=expansion < 1,
        caveats=() if expansion < 1 else (failure,),
    )
