"""A forecast in words and tables, alone or beside a run."""

from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING

from dephase.results.run_summary import verdict, with_unit
from dephase.results.summary import Check, Summary, Table

if TYPE_CHECKING:
    from dephase.analysis.forecast import Forecast
    from dephase.results.result import Result

#: Each prediction of ln B by its JSON key -> its label in a figure or a table.
METHODS = {
    "linear": "linear in FF",
    "quadratic": "quadratic in FF",
    "extended": "extended by N ln FF",
    "best": "best (integrated)",
}
_FORMULAS = {
    "linear": "ρ²(1 - FF) + W",
    "quadratic": "ρ²(1 - FF²)/2 + W",
    "extended": "ρ²(1 - FF²)/2 + W + N ln FF",
    "best": "both evidences, integrated over the prior",
}
_SYMBOLS = "ρ: SNR; FF: fitting factor; W: Occam term; N: free parameters of GR"
_BIASED = ("chirp_mass", "mass_ratio", "chi_1", "chi_2")


def summarise_forecast(forecast: Forecast) -> Summary:
    best = forecast.ln_bayes_factor["best"]
    answer = (
        f"At SNR {forecast.snr:.4g} and without noise, the data {verdict(best, predicted=True)}: "
        f"ln B ≈ {best:.1f} (test over GR). The best GR waveform has a fitting factor of {forecast.fitting_factor:.5f}."
    )
    checks = [Check(None, "This is a prediction from a short integral; `dephase run` gives the exact answer.")]
    checks += _systematics_checks(forecast)
    if forecast.edges:
        text = f"The best GR fit lies on the prior's edge in {', '.join(forecast.edges)}, so that edge affects ln B."
        checks.append(Check(False, text))
    else:
        checks.append(Check(True, "The best GR fit lies inside the prior."))
    for group in forecast.degeneracies:
        harmless = set(group).isdisjoint(forecast.deviations)
        checks.append(Check(None if harmless else False, f"The data cannot separate {', '.join(group)}."))
    methods: dict[str, list[str]] = {}
    for method, sentences in forecast.caveats.items():
        for sentence in sentences:
            methods.setdefault(sentence, []).append(method)
    checks += [
        Check(False if "best" in names else None, f"{', '.join(names)}: {text}") for text, names in methods.items()
    ]
    text = "ln B depends on the prior's width: doubling a range that already holds the posterior lowers it by 0.69."
    checks.append(Check(None, text))

    widths = [
        [name, forecast.injection.get(name, 0.0), forecast.sigma[name], forecast.sigma_with_prior[name]]
        for name in forecast.deviations
    ]
    biases = [
        [with_unit(name), f"{forecast.injection[name]:.7g}", f"{forecast.best_gr[name]:.7g}", forecast.bias[name]]
        for name in _BIASED
        if name in forecast.bias
    ]
    predictions = [[method, text, f"{forecast.ln_bayes_factor[method]:.2f}"] for method, text in _FORMULAS.items()]
    tables = [
        Table(f"Predicted ln B ({_SYMBOLS})", ["method", "formula", "ln B"], predictions),
        Table("Deviations", ["", "injected", "σ (Fisher)", "σ with the prior"], widths),
        Table("The bias of assuming GR", ["", "injected", "best GR fit", "bias"], biases),
    ]
    if forecast.systematics:
        tables.append(_systematics_table(forecast))
    if len(forecast.deviations) > 1:
        pairs = zip(forecast.pca_std, forecast.pca_distance_from_gr, strict=True)
        rows = [[f"PC {i}", f"{width:.3g}", f"{distance:.2f}"] for i, (width, distance) in enumerate(pairs)]
        tables.append(Table("Principal components, narrowest first", ["", "width", "distance from GR"], rows))
    return Summary(answer, checks, tables)


def _systematics_checks(forecast: Forecast) -> Iterator[Check]:
    """Whether the difference between the injection's model and the analysis's imitates a deviation at this SNR."""
    if biased := [name for name, each in forecast.systematics.items() if each["snr_1_sigma"] <= forecast.snr]:
        yield Check(False, f"At this SNR, the difference of the two models biases {', '.join(biased)} by 1σ or more.")
    elif forecast.systematics:
        yield Check(True, "At this SNR, the difference of the two models biases no deviation by as much as 1σ.")


def _systematics_table(forecast: Forecast) -> Table:
    rows = [
        [name, each["bias"], each["sigma"]]
        + [f"{each[key]:.0f}" if isfinite(each[key]) else "never" for key in ("snr_1_sigma", "snr_3_sigma")]
        for name, each in forecast.systematics.items()
    ]
    header = ["", "bias", "σ (Fisher, with the prior)", "SNR for 1σ", "SNR for 3σ"]
    return Table("The bias from the waveform model: the test's best fit less the injected value", header, rows)


def against_exact(forecast: Forecast, result: Result) -> Table:
    """Each predicted number beside the run's."""
    rows = [[f"ln B, {text}", forecast.ln_bayes_factor[m], result.ln_bayes_factor] for m, text in METHODS.items()]
    if result.fitting_factor:
        rows.append(["fitting factor", f"{forecast.fitting_factor:.5f}", f"{result.fitting_factor[0]:.5f}"])
    if result.pca is not None:
        names = result.deviations if len(result.deviations) == 1 else [f"PC {i}" for i in range(len(result.pca.std))]
        rows += [[f"width of {n}", *pair] for n, *pair in zip(names, forecast.pca_std, result.pca.std, strict=True)]
    noise = "" if result.noise_free else " (the prediction is for data without noise)"
    return Table(f"Predicted against exact{noise}", ["", "predicted", "exact"], rows)
