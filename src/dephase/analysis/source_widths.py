"""How well single sources of a population measure each deviation: by Fisher matrix, by forecast and by exact run.

Each deviation is tested alone. One that enters to a power p, as √α does to the fourth, is measured as its p-th power.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from dephase.analysis.ranges import with_ranges
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, as_source, public_name
from dephase.evidence.draws import Workers
from dephase.evidence.hypothesis import solved
from dephase.evidence.inference import infer, restricted, working
from dephase.evidence.preconditions import checked_prior
from dephase.likelihood.batched_fisher import differenced_names, step_for
from dephase.likelihood.derivatives import Whitened
from dephase.model import Model
from dephase.parameters import ALIGNED_SPINS, PARAMETERS, PRECESSING_SPINS, Frame
from dephase.priors import PowerLaw, Prior, Uniform
from dephase.priors.distributions import spread_of
from dephase.samplers.weights import normalised
from dephase.stats.summary import quantiles
from dephase.waveforms.harmonics import Source

_LAST = (*ANGLES, "phase", "luminosity_distance", "time")
#: The parameters of GR whose widths are listed.
_LISTED = ("chirp_mass", "mass_ratio", *ALIGNED_SPINS, "luminosity_distance", "theta_jn")
#: A deviation's range for one source reaches this many of its Fisher widths.
_REACH = 12.0
#: Effective points of a forecast and of an exact run, which fix a width to about 4% and 3%.
_FORECAST_POINTS, _RUN_POINTS = 400, 1000


def matrix_names(model: Model, precessing: bool) -> tuple[str, ...]:
    """The parameters of a source's Γ, in order. Without precession they are those of ``fisher_matrices``."""
    own = differenced_names(model)
    return (
        *(name for name in own if not (precessing and name in ALIGNED_SPINS)),
        *PRECESSING_SPINS * precessing,
        *_LAST,
    )


def single_matrix(model: Model, data: Data, names: Sequence[str]) -> np.ndarray:
    """Γ of the GR source that is injected in some data, for any model and detectors."""
    source = as_source(model, data, data.injection or {})
    whitened, plain = Whitened(model, data, source), [name for name in names if name not in model.deviations]
    spins = {f"{kind}_{b}": f(source[f"chi_{b}"]) for b in "12" for kind, f in (("a", np.abs), ("tilt", np.angle))}
    source = {name: spins.get(name, np.zeros(())) for name in plain} | source
    columns, signal = dict(zip(plain, whitened.derivatives(source, plain).T, strict=True)), whitened.signal(source)
    for name in model.deviations:

        def change(step: float, name: str = name) -> np.ndarray:
            return whitened.signal(source | {name: np.asarray(step)}) - signal

        # The signal is far from linear in a phase, so this step is a thousandth of one that suits the phase itself.
        degree = model.degrees.get(name, 1.0)
        step = step_for(lambda x: 1e3 * float(np.linalg.norm(change(x)) / np.linalg.norm(signal)), 1e-30, degree)
        columns[name] = (4 * change(step) - change(step * 2 ** (1 / degree))) / (2 * step**degree)
    root = np.array([columns[name] for name in names])
    return root @ root.T


def fisher_widths(
    matrices: np.ndarray, names: Sequence[str], sources: Source, prior: Prior, frame: Frame, tested: Sequence[str]
) -> dict[str, np.ndarray]:
    """Columns of the population's table, from Γ with shape (sources, parameters, parameters).

    A Gaussian stands in for the ``prior`` of each parameter of GR, and the deviations get none. A source is "gaussian"
    if its ellipsoid, out to two widths, stays where the mass ratio and the spins are allowed to be.
    """
    public, distance = {name: vars(frame).get(name, name) for name in names}, sources["luminosity_distance"]
    spreads: dict[str, Any] = {
        n: spread_of(prior.distributions[p]) for n, p in public.items() if p in prior.distributions
    }
    # The masses are free unless both are fixed. The phase is periodic, so its range limits nothing.
    spreads |= {"chirp_mass": sources["chirp_mass"]} if prior.masses.scale_is_free else {}
    spreads |= {"mass_ratio": np.ptp(prior.masses.ratio_bounds) / 12**0.5} if prior.masses.ratio_is_free else {}
    spreads |= {name: x for name, x in (("luminosity_distance", distance), ("phase", 1e4)) if name in spreads}
    free = [name for name in names if name in spreads and name not in tested]
    gr, own = [names.index(name) for name in free], [names.index(name) for name in tested]
    priors = np.transpose([np.broadcast_to(spreads[name], len(matrices)) ** -2.0 for name in free])
    inner = matrices[:, gr][:, :, gr] + priors[:, None] * np.eye(len(gr))
    scales = np.einsum("nii->ni", inner) ** -0.5
    cross = matrices[:, gr][:, :, own] * scales[..., None]
    identity = np.broadcast_to(np.eye(len(gr)), inner.shape)
    solution = np.linalg.solve(inner * scales[:, None] * scales[..., None], np.concatenate([cross, identity], axis=2))
    alone = matrices[:, own, own]
    information = alone - np.sum(cross * solution[..., : len(own)], axis=1)
    covariance = solution[..., len(own) :] * scales[:, None] * scales[..., None]
    sigma = dict(zip(free, np.sqrt(np.einsum("nii->in", covariance)), strict=True))
    columns = {"snr": np.sqrt(matrices[:, -2, -2]) * distance}
    with np.errstate(divide="ignore"):
        # What is left below rounding error of a term that GR can imitate is no information.
        columns |= zip(
            (f"sigma_{name}" for name in tested), (information * (information > 1e-13 * alone)).T ** -0.5, strict=True
        )
    columns |= {f"sigma_{name}": sigma[name] for name in _LISTED if name in sigma}
    if {"longitude", "latitude"} <= sigma.keys():
        sky = [free.index(name) for name in ("longitude", "latitude")]
        area = np.sqrt(np.abs(np.linalg.det(covariance[:, sky][:, :, sky]))) * np.cos(sources["latitude"])
        columns["sky_area"] = -2 * np.pi * np.log(0.1) * np.degrees(1) ** 2 * area
    limits = {
        name: prior.edges.get(name, (0.0, 1.0))
        for name in ("mass_ratio", *ALIGNED_SPINS, "a_1", "a_2")
        if name in sigma
    }
    inside = [np.abs(np.subtract.outer(sources[n], ends)).min(axis=-1) > 2 * sigma[n] for n, ends in limits.items()]
    return columns | {"gaussian": np.all([np.ones(len(matrices), bool), *inside], axis=0)}


def posterior_width(model: Model, data: Data, prior: Prior, name: str, fisher_width: float, exact: bool) -> float:
    """Half the central 68% of a deviation's posterior for a source without noise, or its 68% limit if it has one sign.

    The prior on the deviation is flat, in its power if it enters as one, and reaches far beyond its ``fisher_width``.
    """
    degree = model.degrees.get(name, 1.0)
    reach, has_one_sign = (_REACH * fisher_width) ** (1 / degree), degree != 1 or is_positive(name)
    flat = PowerLaw(degree - 1, 0, reach) if has_one_sign else Uniform(-reach, reach)
    prior = checked_prior(
        model, data, with_ranges(model, data, restricted(model, prior, (name,)).replacing({name: flat}))
    )
    samples: Mapping[str, np.ndarray]
    if exact:
        samples = infer(model, data, prior, [(name,)], effective_samples=_RUN_POINTS, threads=1)[name,].samples
        weights = np.ones(len(samples[name]))
    else:
        # As in any forecast of a loud signal, the angles are held still unless higher harmonics tie them to the masses.
        angles = (public_name(angle, data) for angle in ANGLES if len(model.waveform.orders) == 1)
        held = prior.fixing({key: (data.injection or {})[key] for key in angles})
        with working(model, 1) as (shared, threads):
            known, workers = (
                [as_source(model, data, data.injection or {})],
                Workers(np.random.default_rng(0), threads, lambda _: None),
            )
            samples, ln_weights = solved(
                shared, data, held, known, _FORECAST_POINTS, workers, False
            ).estimate.weighted()
        weights = normalised(ln_weights)
    values, tail = samples[name] ** round(degree), ndtr(-1)
    if has_one_sign:
        return float(quantiles(values, 1 - 2 * tail, weights))
    return float(np.ptp(quantiles(values, np.array([tail, 1 - tail]), weights)) / 2)


def is_positive(name: str) -> bool:
    """Whether a deviation cannot be negative."""
    return name in PARAMETERS and PARAMETERS[name].minimum == 0
