"""Would this deviation be seen? The expected answer for a noise-free signal, without sampling."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dephase.analysis.fisher import Fisher
from dephase.analysis.fitting_factor import best_fit
from dephase.analysis.formulas import Formulas
from dephase.coordinates.angles import Angles
from dephase.coordinates.dephasing import Dephasing
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, as_parameters, as_source, public_name, signal
from dephase.errors import InputError
from dephase.evidence.cubature import Cubature, cubature
from dephase.evidence.inference import checked_prior
from dephase.likelihood.compressed import CompressedLikelihood
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.nodes import Reference
from dephase.model import INTRINSIC, Model
from dephase.parameters import DEVIATIONS
from dephase.priors import Prior
from dephase.priors.prior import ISOTROPIC
from dephase.samplers.weights import normalised
from dephase.stats.pca import principal_components

#: Effective lattice points: ln Z to about 0.03, and widths to about 4%.
_SIZE = 256
#: At equal masses ∂h/∂q vanishes. The widths are their limit from unequal masses, not those with q held fixed.
_NEARLY_EQUAL = 1 - 1e-4


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a run on the noise-free injection would find."""

    snr: float
    deviations: tuple[str, ...]
    injection: Mapping[str, float]
    fitting_factor: float
    best_gr: Mapping[str, float]
    bias: Mapping[str, float]  # best GR less injected, of the masses and spins
    edges: tuple[str, ...]  # of the prior, on which the best GR fit lies
    sigma: Mapping[str, float]  # Fisher widths without the prior; inf in a degeneracy
    sigma_with_prior: Mapping[str, float]
    degeneracies: tuple[tuple[str, ...], ...]
    ln_bayes_factor: Mapping[str, float]  # linear, quadratic, extended and best
    caveats: Mapping[str, list[str]]
    pca_std: np.ndarray  # narrowest first
    pca_directions: np.ndarray  # one component a row
    pca_distance_from_gr: np.ndarray
    #: Lattice points of each predicted posterior at the injected angles, with their "weight".
    test_nodes: Mapping[str, np.ndarray]
    gr_nodes: Mapping[str, np.ndarray]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the lattice points."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if not field.name.endswith("_nodes")}
        pca = {name[4:]: values.pop(name).tolist() for name in list(values) if name.startswith("pca_")}
        return values | {"pca": pca}

    def __str__(self) -> str:
        factors, tested = self.ln_bayes_factor, ", ".join(self.deviations)
        edges = f", on the prior's edge in {', '.join(self.edges)}" if self.edges else ""
        lines = [
            f"Predicted ln B = {factors['best']:.2f} for {tested} against GR, at SNR {self.snr:.1f}",
            f"Fitting factor {self.fitting_factor:.6f}{edges}",
            f"Closed forms: Eq. 6 {factors['linear']:.2f}, Eq. 16 {factors['quadratic']:.2f}, "
            f"Eq. {20 + (len(self.deviations) > 1)} {factors['extended']:.2f}",
            *(f"  {sentence}" for sentence in (*self.caveats["extended"], *self.caveats["best"])),
            *(
                f"σ({n}) = {self.sigma[n]:.3g}, or {self.sigma_with_prior[n]:.3g} with the prior"
                for n in self.deviations
            ),
        ]
        return "\n".join(lines)


def forecast(model: Model, data: Data, prior: Prior) -> Forecast:
    """The fitting factor, Fisher widths, predicted Bayes factors and principal components of an injection."""
    if data.injection is None:
        raise InputError("a forecast needs an [injection]; for recorded strain use run")
    if lacking := [name for name in DEVIATIONS if data.injection.get(name) and name not in model.deviations]:
        raise InputError(f"the injection has {lacking[0]}: add it to the model, and fix it at 0 in the prior")
    prior = checked_prior(model, data, prior)
    deviations = tuple(name for name in model.deviations if name in prior.distributions)
    if not deviations:
        raise InputError("a forecast needs a deviation to test: give one a range under [test]")
    with threadpool_limits(1):
        return _forecast(model, data, data.injection, prior, deviations)


def _forecast(
    model: Model, data: Data, injection: Mapping[str, float], prior: Prior, deviations: tuple[str, ...]
) -> Forecast:
    true = as_source(model, data, injection)
    if not data.noise_free:
        data = replace(data, strain=signal(model, data, true, data.frequencies), noise_free=True)
    reference, whitened = Reference(model, data, true), Whitened(model, data)
    if abs(reference.overlap / reference.norm - 1) > 1e-4:
        raise InputError(f"a forecast needs the model that made the injection, and this {model.name} is not it")
    dephasing = Dephasing(reference)
    angles = Angles(prior, reference, dephasing)
    nearest = angles.nearest(true)
    if len(data.instrument.channels) > 1 and (moved := [n for n in ANGLES if abs(nearest[n] - true[n]) > 1e-6]):
        raise InputError(f"a forecast needs the injected {public_name(moved[0], data)} inside its prior; use run")
    fisher = at_truth = Fisher.at(whitened, prior, true)
    if prior.masses.ratio_is_free and true["mass_ratio"] > _NEARLY_EQUAL:
        fisher = Fisher.at(whitened, prior, true := true | {"mass_ratio": np.asarray(_NEARLY_EQUAL)})
    any_phase = prior if angles.integrates_phase else prior.replacing({"phase": ISOTROPIC["phase"]})

    likelihood = CompressedLikelihood(model, data, reference)
    test = cubature(any_phase, likelihood, dephasing, _SIZE * (1 + len(deviations) // 3))
    gr = cubature(any_phase.fixing(dict.fromkeys(deviations, 0.0)), likelihood, dephasing, _SIZE)
    gr_fit = best_fit(gr, reference, whitened)
    if test.found.ln_best_likelihood.max() < reference.ln_likelihood - 5:
        test_fit = best_fit(test, reference, whitened)
        ln_angles = test_fit.ln_gain + test_fit.fisher.ln_angular_volume
    else:
        ln_angles = (fisher if any_phase is prior else Fisher.at(whitened, any_phase, true)).ln_angular_volume
    best = test.ln_value + ln_angles - (gr.ln_value + gr_fit.ln_gain + gr_fit.fisher.ln_angular_volume)

    sigma, bounds = fisher.sigma, {name: prior.bounds(name) for name in deviations}
    centres = {name: np.clip(injection.get(name, 0.0), *bounds[name]) for name in deviations}
    widths = {name: float(np.exp(-prior.distributions[name].ln_density(centres[name]))) for name in deviations}
    formulas = Formulas(reference.norm**0.5, gr_fit.match, len(fisher.names) - len(deviations), sigma, widths)
    cut = [name for name in deviations if np.abs(centres[name] - bounds[name]).min() < 2 * sigma[name]]
    measured = [name for name in deviations if np.isfinite(sigma[name])]
    caveats = formulas.caveats(gr_fit.edges, cut, fisher.ln_correlation_volume(measured) if len(measured) > 1 else 0)
    caveats["best"] = ["It takes the phase as uniform, whatever its prior."] * (not angles.integrates_phase)
    if not (near := prior.bounds("luminosity_distance"))[0] <= true["luminosity_distance"] <= near[1]:
        caveats["best"].append("The source lies outside the prior's range of distances, so the angles matter too.")

    test_nodes = _nodes(test)
    pca = principal_components({name: test_nodes[name] for name in deviations}, test_nodes["weight"])
    best_gr = {name: float(value) for name, value in as_parameters(data, gr_fit.source).items()}
    return Forecast(
        snr=formulas.snr,
        deviations=deviations,
        injection=dict(injection),
        fitting_factor=gr_fit.match,
        best_gr=best_gr,
        bias={name: best_gr[name] - injection[name] for name in ("mass_1", "mass_2", *INTRINSIC, "chi_eff")},
        edges=gr_fit.edges,
        sigma={public_name(name, data): value for name, value in sigma.items()},
        sigma_with_prior={public_name(name, data): value for name, value in fisher.sigma_with_prior.items()},
        degeneracies=tuple(tuple(public_name(name, data) for name in group) for group in at_truth.degeneracies),
        ln_bayes_factor=formulas.ln_bayes_factors | {"best": best},
        caveats=caveats,
        pca_std=pca.std,
        pca_directions=pca.directions,
        pca_distance_from_gr=pca.distance_from_gr,
        test_nodes=test_nodes,
        gr_nodes=_nodes(gr),
    )


def _nodes(integral: Cubature) -> dict[str, np.ndarray]:
    weights = normalised(integral.ln_weights)
    kept = np.flatnonzero(weights)
    columns = as_parameters(integral.posterior.likelihood.data, integral.found.in_phase(kept))
    return {name: np.full(len(kept), value) for name, value in columns.items()} | {"weight": weights[kept]}
