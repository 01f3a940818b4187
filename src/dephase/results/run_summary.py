"""A run's result in words and tables."""

from collections.abc import Iterator
from math import hypot, log
from typing import TYPE_CHECKING

from dephase.parameters import PARAMETERS
from dephase.results.inference import POOR_FIT, Inference
from dephase.results.pca_summary import deviation_table, interval_cells, pca_checks, pca_table, significance
from dephase.results.summary import Check, Summary, Table, plus_minus
from dephase.results.verdict import is_suspect

if TYPE_CHECKING:
    from dephase.results.result import Result

#: Kass and Raftery's scale for |ln B|.
_STRENGTHS = ((5.0, "very strongly"), (3.0, "strongly"), (1.0, "mildly"))
_LARGEST_LIKELIHOOD_ERROR = 0.1
_LARGEST_EVIDENCE_ERROR = 0.3
_LARGEST_MISSED_SHARE = 0.02
_LISTED_HYPOTHESES = 16
_MAIN = (
    "chirp_mass",
    "mass_ratio",
    "mass_1",
    "mass_2",
    "chi_eff",
    "chi_p",
    "lambda_tilde",
    "luminosity_distance",
    "snr",
)


def verdict(ln_bayes_factor: float, predicted: bool = False) -> str:
    """The predicate of "the data ...", for a Bayes factor of the test over GR that was found or is predicted."""
    for threshold, strength in _STRENGTHS:
        if abs(ln_bayes_factor) >= threshold:
            side = "a deviation over GR" if ln_bayes_factor > 0 else "GR over a deviation"
            return f"{'would ' * predicted}{strength} favour {side}"
    return f"{'could not' if predicted else 'cannot'} tell GR from a deviation"


def with_unit(name: str) -> str:
    unit = PARAMETERS[name].unit if name in PARAMETERS else ""
    return f"{name} [{unit}]" if unit else name


def summarise_run(result: Result) -> Summary:
    vetted = result.vetting.checks() if result.vetting else []
    checks = [*vetted, *_numerical_checks(result), *_edge_checks(result)]  # the gravest first
    tables = [source_table(result), _evidence_table(result)]
    if result.pca is None:
        evidence = plus_minus(result.gr.ln_evidence, result.gr.ln_evidence_error)
        answer = f"No deviation was tested. The evidence for a GR signal over noise is ln Z = {evidence}."
    else:
        ln_b = plus_minus(result.ln_bayes_factor, result.ln_bayes_factor_error)
        found = f"{significance(result.pca)} of {len(result.deviations)} deviations"
        if len(result.deviations) == 1:
            median, low, high = interval_cells(result.test.samples[result.deviations[0]])
            found = f"{result.deviations[0]} = {median} (90%: {low} to {high}), and {significance(result.pca)}"
        else:
            tables.insert(0, pca_table(result.pca))
        answer = f"{_opening(result)}: ln B = {ln_b} (test over GR{_automatic_ranges(result)}); {found}."
        if len(result.hypotheses) > 2 and result.tiger_odds:
            answer += f" Over all sub-hypotheses, TIGER's odds are ln O = {plus_minus(*result.tiger_odds)}."
        checks += [_savage_dickey_check(result), _prior_width_check(result), *pca_checks(result.pca)]
        tables.insert(0, deviation_table(result.deviation_samples, injection=result.injection))
    if result.fitting_factor:
        fit = "{:.6f} ± {:.1g}".format(*result.fitting_factor)
        checks.append(Check(None, f"By the largest likelihood, GR matches the signal with a fitting factor of {fit}."))
    tables += result.vetting.tables() if result.vetting else []
    bounds = (result.dispersion_bounds, result.theory_bounds)
    checks.sort(key=lambda check: (False, True, None).index(check.passed))
    return Summary(answer, checks, tables, [each.summary() for each in bounds if each])


def _opening(result: Result) -> str:
    if result.vetting and result.verdict == "explained":
        return f"An apparent deviation is explained within GR, most probably by {result.vetting.cause}"
    if result.vetting and result.verdict == "deviation":
        return f"The data {verdict(result.deciding_ln_bayes_factor)}, and no ordinary cause that was tried explains it"
    if is_suspect(result) and (result.vetting or result.recorded):
        return "The data hint at a deviation, but " + (
            "vetting is inconclusive" if result.vetting else "it has not been vetted"
        )
    if set(result.deviations) & set(result.automatic) and result.verdict == "gr":
        return "The data agree with GR"  # how strongly they favour it would depend on the range
    if set(result.deviations) <= set(result.automatic) & set(result.unconstrained):
        return f"The data cannot constrain {', '.join(result.deviations)}"
    return f"The data {verdict(result.deciding_ln_bayes_factor)}"


def _automatic_ranges(result: Result) -> str:
    ranges = [f"{n} within ±{result.prior.bounds(n)[1]:g}" for n in result.deviations if n in result.automatic]
    return f", for the automatic range of {', '.join(ranges)}" if ranges else ""


def _numerical_checks(result: Result) -> Iterator[Check]:
    inferences = result.hypotheses.values()
    if not result.has_signal:
        best = max(each.ln_evidence for each in inferences)
        yield Check(False, f"No signal stands out from the noise (ln Z = {best:.1f}), so this says little about GR.")
    if blind := [each.blind_snr for each in inferences if each.blind_snr]:
        yield Check(
            False, f"The prior is too large to rule out another signal in it with an SNR below {max(blind):.0f}."
        )
    if (error := max(each.ln_evidence_error for each in inferences)) > _LARGEST_EVIDENCE_ERROR:
        yield Check(False, f"An evidence is uncertain by {error:.2g} nats. Raise effective_samples.")
    yield _completeness_check(list(inferences))
    shortfall = result.test.max_ln_likelihood - result.gr.max_ln_likelihood
    if shortfall > POOR_FIT and "a_1" in result.prior.distributions:
        yield Check(
            False,
            f"GR's best ln L is {shortfall:.0f} below the test's. So poor a fit has many narrow modes of strong "
            "precession, and its ln Z may be too low by more than its error.",
        )
    error = max(each.compression_error for each in inferences)
    yield Check(
        error <= _LARGEST_LIKELIHOOD_ERROR,
        f"On posterior samples, the fast likelihood is within {error:.1g} of the full frequency grid's ln L.",
    )


def _completeness_check(inferences: list[Inference]) -> Check:
    methods, missed = {each.completeness for each in inferences}, max(each.missed_share for each in inferences)
    if None in methods:
        return Check(None, "No second search of the prior was made for maxima that the sampler might have missed.")
    templates = sum(each.templates for each in inferences)
    look = f"A second search of each prior ({templates:,} templates in all)"
    look = look if methods == {"search"} else "A second descent from each whole prior"
    if missed > _LARGEST_MISSED_SHARE:
        return Check(False, f"{look} found maxima with {missed:.0%} of the evidence that the posterior leaves out.")
    return Check(True, f"{look} found nothing of weight that the posterior leaves out.")


def _savage_dickey_check(result: Result) -> Check:
    ratio = result.savage_dickey
    if ratio.ln_bayes_factor is None or ratio.error is None:
        return Check(None, f"The Savage-Dickey ratio gives no cross-check: {ratio.reason}.")
    agrees = abs(ratio.ln_bayes_factor - result.ln_bayes_factor) < 3 * hypot(ratio.error, result.ln_bayes_factor_error)
    text = f"The Savage-Dickey ratio {'agrees' if agrees else 'disagrees'}: ln B = "
    advice = "." if agrees else ". Compare with another seed, or with the other sampler."
    return Check(bool(agrees), text + plus_minus(ratio.ln_bayes_factor, ratio.error) + advice)


def _prior_width_check(result: Result) -> Check:
    halved, count = result.ln_bayes_factor_halved_prior, len(result.deviations)
    cut = any(edge.name in result.deviations for edge in result.edges["test"])
    narrower = "would leave out nearly all of the posterior" if halved is None else f"gives {halved:.2f}"
    doubled = result.ln_bayes_factor - count * log(2)
    return Check(
        None,
        f"ln B depends on the prior's width. Halving {'the' if count == 1 else 'each'} deviation's range {narrower}; "
        f"spreading the prior over twice the range gives {'at least ' if cut else ''}{doubled:.2f}.",
    )


def _edge_checks(result: Result) -> Iterator[Check]:
    if not any(result.edges.values()):
        yield Check(True, "No edge of the prior cuts a posterior.")
    for hypothesis, edges in result.edges.items():
        ends: dict[str, list[str]] = {}
        # The deviations and the time come first: a cut there changes the answer, or means that the trigger is wrong.
        for edge in sorted(edges, key=lambda edge: edge.name not in result.deviations and "time" not in edge.name):
            ends.setdefault(edge.name, []).append(f"{edge.value:.12g}")
        if ends:
            listed = "; ".join(f"{name} = {' and '.join(values)}" for name, values in ends.items())
            whose = "GR" if hypothesis == "gr" else "the test"
            yield Check(False, f"The prior cuts the posterior of {whose} at {listed}. Other limits would change it.")


def source_table(result: Result) -> Table:
    """The main parameters of the source under GR and under the test."""
    rows, injection = [], result.injection
    for name in (name for name in _MAIN if name in result.gr.samples):
        cells = [interval_cells(each.samples[name]) for each in result.main_hypotheses.values()]
        texts = [median if low == high else f"{median} ({low}, {high})" for median, low, high in cells]
        rows.append(
            [with_unit(name), *texts, *([f"{injection[name]:.7g}" if name in injection else None] if injection else [])]
        )
    header = ["", "GR", *(["test"] if result.deviations else []), *(["injected"] if result.injection else [])]
    return Table("Source: median and 90% interval (masses in the detector's frame)", header, rows)


def _evidence_table(result: Result) -> Table:
    shown, caption = list(result.hypotheses.values()), f"Evidences relative to noise ({result.gr.sampler} sampling)"
    if len(shown) > _LISTED_HYPOTHESES:
        shown = [result.gr, *sorted(shown[1:], key=lambda each: -each.ln_evidence)[: _LISTED_HYPOTHESES - 1]]
        caption += f": GR and the best {len(shown) - 1} of {len(result.hypotheses) - 1} sub-hypotheses"
    rows = [
        [
            "test" if each is result.test and each.deviations else " + ".join(each.deviations) or "GR",
            plus_minus(each.ln_evidence, each.ln_evidence_error),
            f"{each.ln_evidence - result.gr.ln_evidence:.2f}",
            f"{each.information:.1f}",
            f"{each.max_ln_likelihood:.2f}",
            f"{each.effective_samples:,.0f}",
        ]
        for each in shown
    ]
    return Table(caption, ["", "ln Z", "ln B", "H [nats]", "max ln L", "effective samples"], rows)
