"""Bounds on theories of gravity from the posterior, exact or forecast, of one phase term."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.analysis import reweighting
from dephase.cosmology import SOLAR_MASS, Cosmology
from dephase.deviations.couplings import THEORIES, Bodies, Theory, zeta
from dephase.errors import InputError
from dephase.parameters import DEVIATIONS, POST_NEWTONIAN, chirp_mass_and_ratio, per_chirp_mass
from dephase.priors import Prior
from dephase.results.theory_bounds import EXPONENTS, TheoryBound, TheoryBounds
from dephase.stats.summary import effective_size, quantiles
from dephase.waveforms.binary import Binary
from dephase.waveforms.series import added

#: If more of the posterior than this is blind to the coupling, no bound follows.
_BLIND_SHARE = 0.05


def theory_bounds(
    samples: Mapping[str, Any],
    *,
    weights: np.ndarray | None = None,
    prior: Prior | None = None,
    cosmology: Cosmology | None = None,
    dchi_scales: str = "nonspinning",
    level: float = 0.9,
    neutron_star_limit: float = 3.0,
) -> TheoryBounds:
    """Bound every theory whose leading term is free in ``samples``.

    For a run pass ``result.test.samples``, and for a forecast ``{**forecast.injection, **forecast.test_nodes}``, with
    the ``prior``, and the model's ``cosmology`` and ``dchi_scales``. The samples hold detector-frame masses, spins,
    luminosity_distance and perhaps a "weight"; a constant may be a number. Bodies below ``neutron_star_limit`` (M☉,
    source frame) count as neutron stars.

    A deviation d is g k(θ), for a coupling g and source parameters θ. The samples are reweighted by |dx/dd|/π(d), which
    makes the prior flat in the reported quantity x and independent of θ.
    """
    if not 0 < level < 1:
        raise InputError(f"a credible level lies between 0 and 1, but is {level}")
    free = [name for name in samples if name in (*DEVIATIONS, *EXPONENTS) and np.ptp(samples[name]) > 0]
    measuring = {exponent: name for name, exponent in EXPONENTS.items() if name in free}
    if not measuring:
        return TheoryBounds((), level)
    binary = _binary(samples, cosmology or Cosmology(), neutron_star_limit)
    bounds = []
    for key, theory in THEORIES.items():
        if name := measuring.get(theory.exponent):
            slope = theory.beta(binary) / beta_per_deviation(name, binary, dchi_scales)
            values, shares = reweighting.weighted_column(samples, name, weights)
            bounds.append(_bound(key, name, values, shares, np.broadcast_to(slope, values.shape), binary, prior, level))
    notes = [
        "Each bound uses the theory's leading phase term alone. The first interval has a prior flat in the quantity "
        "shown, by the Jacobian from the deviation; the second keeps the deviation's own prior.",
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


def _binary(samples: Mapping[str, Any], cosmology: Cosmology, neutron_star_limit: float) -> Bodies:
    if missing := [name for name in ("chi_1", "chi_2", "luminosity_distance") if name not in samples]:
        raise InputError(f"bounds on theories need samples of {', '.join(missing)}")
    columns = {name: np.asarray(column) for name, column in samples.items()}
    pair: dict[str, Any] = {name: columns[name] for name in ("chirp_mass", "mass_ratio") if name in columns}
    chirp_mass, q = chirp_mass_and_ratio(pair if len(pair) == 2 else columns)
    heavier = chirp_mass * per_chirp_mass("mass_1", q) * SOLAR_MASS
    heavier = heavier / (1 + cosmology.redshift(columns["luminosity_distance"]))
    return Bodies(heavier, q * heavier, columns["chi_1"], columns["chi_2"], neutron_star_limit * SOLAR_MASS)


def _bound(
    key: str,
    name: str,
    values: np.ndarray,
    weights: np.ndarray,
    slope: np.ndarray,
    binary: Bodies,
    prior: Prior | None,
    level: float,
) -> TheoryBound:
    theory = THEORIES[key]
    heading = (key, name, theory.quantity, theory.unit)
    blind = abs(slope) <= 1e-12 * abs(slope).max()
    if weights[blind].sum() > _BLIND_SHARE:
        share = weights[blind].sum()
        return TheoryBound(
            *heading, caveats=(f"does not apply. It needs {theory.requires}; {share:.0%} of the posterior lacks that.",)
        )
    kept = ~blind & (weights > 0) & (theory.signed | (values * slope > 0))
    if reweighting.too_few(weights[kept]):
        return TheoryBound(*heading, caveats=(f"too few samples have the sign of {name} that the theory predicts.",))
    couplings = values[kept] / slope[kept]
    quantities = np.sign(couplings) * abs(couplings) ** theory.power
    flat = reweighting.without_prior(values, name, weights, prior)[kept]
    flat = reweighting.flat_in_power(abs(values[kept]), flat, theory.power) / abs(slope[kept]) ** theory.power
    interval, as_sampled = (_interval(theory, quantities, w, level) for w in (flat, weights[kept]))
    largest = max(map(abs, interval)) ** (1 / theory.power)

    def at_bound(per_coupling: Any) -> float:
        return float(largest * quantiles(np.broadcast_to(per_coupling, values.shape), 0.5, weights))

    expansion, effective = at_bound(theory.expansion(binary)), effective_size(flat)
    total_zeta = at_bound(zeta(binary.mass)) if theory.quantity == "√α" else None
    caveats = []
    if expansion >= 1:
        caveats.append(
            f"the small-coupling limit fails, so this is no bound on the theory: {theory.expansion_name} is "
            f"{expansion:.2g}" + (f" and ζ is {total_zeta:.2g}." if total_zeta else ".")
        )
    if reweighting.too_few(flat) or effective < 0.05 * effective_size(weights[kept]):
        caveats.append(
            f"the posterior reaches sources that are nearly blind to the coupling, and {effective:.0f} effective "
            "samples of them set the bound. The true one may be far weaker."
        )
    if reweighting.cut_by_prior(values, name, weights, prior):
        caveats.append(f"the prior on {name} cuts the posterior, so the bound reflects that prior. Widen it.")
    return TheoryBound(*heading, interval, as_sampled, effective, expansion, total_zeta, expansion < 1, tuple(caveats))


def _interval(theory: Theory, quantities: np.ndarray, weights: np.ndarray, level: float) -> tuple[float, float]:
    if not theory.signed:
        return 0.0, float(quantiles(quantities, level, weights))
    low, high = quantiles(quantities, [(1 - level) / 2, (1 + level) / 2], weights)
    return float(low), float(high)
