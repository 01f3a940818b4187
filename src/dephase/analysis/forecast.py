"""Would this deviation be seen? The expected answer for a noise-free signal, from a short, fixed integral."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from dephase.analysis.fitting_factor import BestFit, best_fit, polished
from dephase.analysis.formulas import Formulas
from dephase.analysis.ranges import with_ranges
from dephase.coordinates.sky import nearest_angles
from dephase.data.observation import Data
from dephase.data.signal import ANGLES, as_parameters, as_source, public_name, signal
from dephase.errors import InputError
from dephase.evidence.draws import Workers
from dephase.evidence.hypothesis import Solution, solved
from dephase.evidence.inference import restricted, working
from dephase.evidence.integration import FAINT
from dephase.evidence.preconditions import checked_prior, completed_prior
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.likelihood.fisher import Fisher
from dephase.model import INTRINSIC, Model
from dephase.priors import Prior
from dephase.samplers.weights import normalised
from dephase.stats.pca import principal_components
from dephase.waveforms.harmonics import Source

#: Effective points of each integral: ln Z to about 0.03, and widths to about 3%.
_SIZE = 400
#: At equal masses ∂h/∂q vanishes. The widths are their limit from unequal masses, not those with q held fixed.
_NEARLY_EQUAL = 1 - 1e-4
#: Nats of ln L that a best fit may gain from other angles before its integral is taken again at those.
_OTHER_ANGLES = 1.0
#: A bias is scaled to any SNR, so its fit must settle to a share of the signal: to 1σ of one this loud.
_BIAS_SNR = 1e4
_SNR_SCALES = np.geomspace(1e-3, 1e4, 141)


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
    sigma_with_prior: Mapping[str, float]  # standard deviations of the predicted posterior
    degeneracies: tuple[tuple[str, ...], ...]
    ln_bayes_factor: Mapping[str, float]  # linear, quadratic, extended and best
    caveats: Mapping[str, list[str]]
    pca_std: np.ndarray  # narrowest first
    pca_directions: np.ndarray  # one component a row
    pca_distance_from_gr: np.ndarray
    #: Points of each predicted posterior, with their "weight".
    test_nodes: Mapping[str, np.ndarray]
    gr_nodes: Mapping[str, np.ndarray]
    #: If another model made the injection: deviation -> its "bias" at the test's best fit, its "sigma" there, and
    #: "snr_1_sigma" and "snr_3_sigma", at which the bias is that significant.
    systematics: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the points of the posteriors."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if not each.name.endswith("_nodes")}
        pca = {name[4:]: values.pop(name).tolist() for name in list(values) if name.startswith("pca_")}
        return values | {"pca": pca}

    def __str__(self) -> str:
        factors, tested = self.ln_bayes_factor, ", ".join(self.deviations)
        edges = f", on the prior's edge in {', '.join(self.edges)}" if self.edges else ""
        lines = [
            f"Predicted ln B = {factors['best']:.2f} for {tested} against GR, at SNR {self.snr:.1f}",
            f"Fitting factor {self.fitting_factor:.6f}{edges}",
            f"Closed forms: linear in 1 - FF {factors['linear']:.2f}, quadratic {factors['quadratic']:.2f}, "
            f"and with GR's wider posterior {factors['extended']:.2f}",
            *(f"  {text}" for key in ("extended", "best", "systematics") for text in self.caveats.get(key, ())),
            *(
                f"σ({n}) = {self.sigma[n]:.3g}, or {self.sigma_with_prior[n]:.3g} with the prior"
                for n in self.deviations
            ),
            *(
                f"The waveform model biases {name} by {each['bias']:.3g}, which reaches 1σ at SNR "
                f"{each['snr_1_sigma']:.0f} and 3σ at SNR {each['snr_3_sigma']:.0f}"
                for name, each in self.systematics.items()
            ),
        ]
        return "\n".join(lines)


def forecast(model: Model, data: Data, prior: Prior | Mapping[str, Any]) -> Forecast:
    """The fitting factor, Fisher widths, predicted Bayes factors and principal components of an injection.

    ``model`` is the waveform and the deviations with which the signal is analysed. ``data`` come from ``inject``, and
    any noise in them is ignored. If another model made them, the result's ``systematics`` gives the bias on each
    deviation. ``prior`` is that of the test, as for ``run``, and must leave at least one deviation free. There is no
    seed: the same arguments give the same numbers.
    """
    if data.injection is None:
        raise InputError("a forecast needs an [injection]; for recorded strain use run")
    prior = checked_prior(model, data, with_ranges(model, data, completed_prior(model, data, prior)))
    deviations = tuple(name for name in model.deviations if name in prior.distributions)
    if not deviations:
        raise InputError("a forecast needs a deviation to test: give one a range under [test]")
    if not data.noise_free:
        maker = data.injected_model
        data = data.with_strain(signal(maker, data, as_source(maker, data, data.injection)), noise_free=True)
    with working(model, 1 if model.waveform.traceable else None) as (shared, threads):
        return _forecast(shared, data, prior, deviations, Workers(np.random.default_rng(0), threads, lambda _: None))


def _forecast(model: Model, data: Data, prior: Prior, deviations: tuple[str, ...], workers: Workers) -> Forecast:
    injection = dict(data.injection or {})
    true, snr = as_source(model, data, injection), injection["snr"]
    angles = nearest_angles(ExtrinsicPrior(prior, data, model.waveform.orders), true)
    if moved := [name for name in ANGLES if abs(angles[name] - true[name]) > 1e-6]:
        raise InputError(f"a forecast needs the injected {public_name(moved[0], data)} inside its prior; use run")
    whitened = Whitened(model, data, true)
    is_own = (
        np.sum((whitened.signal(true) - whitened.injected()) ** 2) < 1e-8 * snr**2
        and model.name == data.injected_model.name
    )
    ln_test, test, test_fit = _evidence(
        model, data, prior, true, is_own, whitened, workers, _SIZE * (1 + len(deviations) // 4)
    )
    ln_gr, gr, gr_fit = _evidence(model, data, restricted(model, prior, ()), true, is_own, whitened, workers, _SIZE)

    centre = true if is_own else polished(whitened, prior, test_fit.source, test_fit.edges, (snr / _BIAS_SNR) ** 2 / 2)
    fisher = at_centre = Fisher.at(whitened, prior, centre)
    if prior.masses.ratio_is_free and centre["mass_ratio"] > _NEARLY_EQUAL:
        fisher = Fisher.at(whitened, prior, centre | {"mass_ratio": np.asarray(_NEARLY_EQUAL)})
    sigma, bounds = fisher.matrix.sigma, {name: prior.bounds(name) for name in deviations}
    centres = {name: np.clip(centre[name], *bounds[name]) for name in deviations}
    widths = {name: float(np.exp(-prior.distributions[name].ln_density(centres[name]))) for name in deviations}
    formulas = Formulas(snr, gr_fit.match, len(fisher.names) - len(deviations), sigma, widths)
    cut = [name for name in deviations if np.abs(centres[name] - bounds[name]).min() < 2 * sigma[name]]
    measured = [name for name in deviations if np.isfinite(sigma[name])]
    ln_correlation = fisher.matrix.ln_correlation_volume(measured) if len(measured) > 1 else 0
    caveats = formulas.caveats(gr_fit.edges, cut, ln_correlation, test_fit.match)
    near, far = prior.bounds("luminosity_distance")
    outside = not data.has_constant_response and not near <= true["luminosity_distance"] <= far
    caveats["best"] = ["The source lies outside the prior's range of distances, so the angles matter too."] * outside
    if not is_own and test_fit.edges:
        caveats["systematics"] = [
            f"The test's best fit lies on the prior's edge in {', '.join(test_fit.edges)}, so the bias depends on that "
            "edge, and the SNRs at which it shows are rough."
        ]

    test_nodes, gr_nodes = _nodes(test), _nodes(gr)
    pca = principal_components({name: test_nodes[name] for name in deviations}, test_nodes["weight"])
    best_gr = {name: float(value) for name, value in as_parameters(data, gr_fit.source).items()}
    spreads = {public_name(name, data): width for name, width in fisher.sigma_with_prior.items()}
    sampled = set(spreads) - {public_name(name, data) for name in (*ANGLES, "phase", "time", "luminosity_distance")}
    return Forecast(
        snr=snr,
        deviations=deviations,
        injection=injection,
        fitting_factor=gr_fit.match,
        best_gr=best_gr,
        bias={name: best_gr[name] - injection[name] for name in ("mass_1", "mass_2", *INTRINSIC, "chi_eff")},
        edges=gr_fit.edges,
        sigma={public_name(name, data): value for name, value in sigma.items()},
        sigma_with_prior=spreads
        | {n: float(np.sqrt(np.cov(test_nodes[n], aweights=test_nodes["weight"]))) for n in sampled},
        degeneracies=tuple(tuple(public_name(name, data) for name in group) for group in at_centre.matrix.degeneracies),
        ln_bayes_factor=formulas.ln_bayes_factors | {"best": ln_test - ln_gr},
        caveats=caveats,
        pca_std=pca.std,
        pca_directions=pca.directions,
        pca_distance_from_gr=pca.distance_from_gr,
        test_nodes=test_nodes,
        gr_nodes=gr_nodes,
        systematics={} if is_own else {n: _systematics(fisher, n, float(centre[n] - true[n]), snr) for n in deviations},
    )


def _evidence(
    model: Model, data: Data, prior: Prior, true: Source, is_own: bool, whitened: Whitened, workers: Workers, size: int
) -> tuple[float, Solution, BestFit]:
    """ln Z of one hypothesis, its integral and its best fit.

    A constant response is summed over the sky as in a run. Otherwise the angles are held at the best fit's and add
    Laplace's factor, whose error is nearly the same for every hypothesis. That fails for a faint signal, and for
    several harmonics, whose ratios tie the angles to the masses. There the angles are sampled.
    """
    if not data.has_constant_response and len(model.waveform.orders) == 1:
        ln_evidence, solution, fit = _at_best_angles(model, data, prior, true, is_own, whitened, workers, size)
        if ln_evidence > FAINT:
            return ln_evidence, solution, fit
    solution = solved(model, data, prior, [true], size, workers, checks=False)
    return solution.estimate.ln_value, solution, best_fit(solution, prior, true, is_own, whitened, workers)


def _at_best_angles(
    model: Model,
    data: Data,
    prior: Prior,
    true: Source,
    is_own: bool,
    whitened: Whitened,
    workers: Workers,
    size: int,
) -> tuple[float, Solution, BestFit]:
    """``_evidence`` with the angles held at the best fit's, and Laplace's factor for them."""
    source = true
    for _ in range(2):
        held = prior.fixing({public_name(name, data): source[name] for name in ANGLES})
        solution = solved(model, data, held, [source], size, workers, checks=False)
        fit = best_fit(solution, prior, true, is_own, whitened, workers)
        if fit.ln_gain < _OTHER_ANGLES:
            break
        source = fit.source
    ln_angles = fit.ln_gain + Fisher.at(whitened, prior, fit.source).ln_angular_volume
    return solution.estimate.ln_value + ln_angles, solution, fit


def _systematics(fisher: Fisher, name: str, bias: float, snr: float) -> dict[str, float]:
    """A bias that does not shrink with the SNR, against a Fisher width σ that does. The priors keep their widths.

    Under a prior of width s, the posterior moves by only 1 - σ²/s² of the bias, so a faint signal shows none of it.
    """
    scaled = (replace(fisher, derivatives=fisher.triangle * scale) for scale in _SNR_SCALES)
    sigmas, spread = (
        np.array([each.sigma_with_prior[name] for each in scaled]),
        fisher.spreads[fisher.names.index(name)],
    )
    significances = abs(bias) * np.maximum(1 - (sigmas / spread) ** 2, 0) / sigmas
    needed = np.exp(np.interp(np.log([1, 3]), np.log(significances + 1e-300), np.log(snr * _SNR_SCALES), right=np.inf))
    one, three = needed.tolist()
    return {"bias": bias, "sigma": fisher.sigma_with_prior[name], "snr_1_sigma": one, "snr_3_sigma": three}


def _nodes(solution: Solution) -> dict[str, np.ndarray]:
    sources, ln_weights = solution.estimate.weighted()
    placed = solution.space.extrinsic.in_range(sources, np.random.default_rng(0))
    return as_parameters(solution.space.data, placed) | {"weight": normalised(ln_weights)}
