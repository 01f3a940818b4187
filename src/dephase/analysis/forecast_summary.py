"""A forecast in words and tables, alone or beside a run."""

from typing import TYPE_CHECKING

from dephase.results.run_summary import verdict, with_unit
from dephase.results.summary import Check, Summary, Table

if TYPE_CHECKING:
    from dephase.analysis.forecast import Forecast
    from dephase.results.result import Result

METHODS = {
    "linear": "linear (Eq. 6)",
    "quadratic": "quadratic (Eq. 16)",
    "extended": "extended (Eq. 20)",
    "best": "best",
}
_BIASED = ("chirp_mass", "mass_ratio", "chi_1", "chi_2")


def summarise_forecast(forecast: "Forecast") -> Summary:
    best = forecast.ln_bayes_factor["best"]
    answer = (
        f"At SNR {forecast.snr:.4g} and without noise, the data {verdict(best, predicted=True)}: "
        f"ln B ≈ {best:.1f} (test over GR). The best GR waveform has a fitting factor of {forecast.fitting_factor:.5f}."
    )
    checks = [Check(None, "This is a prediction without sampling; `dephase run` gives the exact answer.")]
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
    tables = [
        Table(
            "Predicted ln B", ["method", "ln B"], [[METHODS[m], f"{forecast.ln_bayes_factor[m]:.2f}"] for m in METHODS]
        ),
        Table("Deviations", ["", "injected", "σ (Fisher)", "σ with the prior"], widths),
        Table("The bias of assuming GR", ["", "injected", "best GR fit", "bias"], biases),
    ]
    if len(forecast.deviations) > 1:
        pairs = zip(forecast.pca_std, forecast.pca_distance_from_gr, strict=True)
        rows = [[f"PC {i}", f"{width:.3g}", f"{distance:.2f}"] for i, (width, distance) in enumerate(pairs)]
        tables.append(Table("Principal components, narrowest first", ["", "width", "distance from GR"], rows))
    return Summary(answer, checks, tables)


def against_exact(forecast: "Forecast", result: "Result") -> Table:
    """Each predicted number beside the run's."""
    rows = [[f"ln B, {text}", forecast.ln_bayes_factor[m], result.ln_bayes_factor] for m, text in METHODS.items()]
    if result.fitting_factor:
        rows.append(["fitting factor", f"{forecast.fitting_factor:.5f}", f"{result.fitting_factor[0]:.5f}"])
    if result.pca is not None:
        names = result.deviations if len(result.deviations) == 1 else [f"PC {i}" for i in range(len(result.pca.std))]
        rows += [[f"width of {n}", *pair] for n, *pair in zip(names, forecast.pca_std, result.pca.std, strict=True)]
    noise = "" if result.noise_free else " (the prediction is for data without noise)"
    return Table(f"Predicted against exact{noise}", ["", "predicted", "exact"], rows)
