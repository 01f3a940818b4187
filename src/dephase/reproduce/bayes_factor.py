"""Figures 1-4 and Eq. 12 of the Bayes-factor paper."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from dephase.errors import ComputationError
from dephase.reproduce import bayes_factor_comparisons as comparisons
from dephase.reproduce.reproduction import Reproduction
from dephase.results.summary import Check, Summary, Table, plus_minus
from dephase.study import example_path, load_study
from dephase.study.scan import Scan, scan

if TYPE_CHECKING:
    from dephase.report.page import Section

TITLE = (
    "Testing general relativity with compact coalescing binaries: "
    "comparing exact and predictive methods to compute the Bayes factor"
)
DEVIATIONS = (-0.5, -0.4, -0.3, -0.25, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4, 0.425, 0.45, 0.5)
SNRS = (10, 20, 30, 40)
FORMULAS = {"linear": "linear", "quadratic": "quadratic", "extended": "extended", "best": "best"}
#: As printed: the fitting factor of Figure 2, and the exponent of Eq. 12 with its error.
PAPER_FITTING_FACTOR, PAPER_EXPONENT = 0.992, (1.95, 0.4)


def reproduce(seed: int = 1, progress: Callable[[str], None] | None = None) -> Reproduction:
    """Forecast and run the paper's source over its range of deviations and of SNRs."""
    study = load_study(example_path("bayes-factor")).with_values({"seed": seed})
    deviation = comparisons.deviation_at(study, PAPER_FITTING_FACTOR)
    by_deviation = scan(study, "injection.dchi_3", DEVIATIONS, exact=True, progress=progress)
    at_fixed_fit = study.with_values({"injection.dchi_3": deviation})
    by_snr = scan(at_fixed_fit, "injection.snr", SNRS, exact=True, progress=progress)
    if errors := [row["error"] for row in (*by_deviation.rows, *by_snr.rows) if "error" in row]:
        raise ComputationError(errors[0])
    law, law_error = power_law(*(by_snr.column(name) for name in ("value", "exact", "exact_error")))
    misses = {name: float(max(abs(by_deviation.column(name) - by_deviation.column("exact")))) for name in FORMULAS}
    signs = comparisons.both_signs(study, comparisons.FITTING_FACTORS, progress)
    scatter = comparisons.noise_scatter(at_fixed_fit, comparisons.REALISATIONS, progress)
    summary = Summary(
        f"The largest error in ln B is {misses['linear']:.1f} for the paper's formula that is linear in 1 - FF (its "
        f"Eq. 6), {misses['quadratic']:.1f} for the quadratic one (Eq. 16), {misses['extended']:.1f} for the one "
        "extended "
        f"by GR's wider posterior (Eq. 20), and {misses['best']:.2f} for dephase's own prediction. "
        f"ln B grows as SNR to the power {plus_minus(law[1], law_error[1])}.",
        [signs.check, scatter.check, *_claims(by_deviation, misses, law[1], law_error[1])],
        [
            _table("Figures 3 and 4: SNR 20", by_deviation),
            _table(f"Figure 2: dchi_3 = {deviation:.4f}, where FF = {PAPER_FITTING_FACTOR}", by_snr),
            Table(
                "Eq. 12: ln B = α SNR^β + γ",
                ["parameter", "here", "paper"],
                [
                    [name, plus_minus(value, error), "{} ± {}".format(*PAPER_EXPONENT) if name == "β" else None]
                    for name, value, error in zip("αβγ", law, law_error, strict=True)
                ],
            ),
            signs.table,
            scatter.table,
        ],
    )
    values = {
        "by_deviation": by_deviation.to_dict(),
        "by_snr": by_snr.to_dict() | {"dchi_3": deviation},
        "largest_error": misses,
        "both_signs": signs.values,
        "noise_scatter": scatter.values,
        "power_law": dict(zip(("alpha", "beta", "gamma"), law, strict=True)) | {"beta_error": law_error[1]},
    }

    def sections() -> list[Section]:
        from dephase.reproduce.bayes_factor_figures import figure_sections

        return figure_sections(study, by_deviation, by_snr, law)

    return Reproduction(f"Reproduction of “{TITLE}”", summary, values, sections)


def power_law(snr: np.ndarray, ln_b: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(α, β, γ) of ln B = α SNR^β + γ and their errors, which grow by √χ² per degree of freedom if the fit is poor."""
    from scipy.optimize import curve_fit

    def law(snr: np.ndarray, alpha: float, beta: float, gamma: float) -> np.ndarray:
        return alpha * snr**beta + gamma

    best, covariance = curve_fit(law, snr, ln_b, [0.01, 2, 0], error, absolute_sigma=True)
    misfit = np.sum(((law(snr, *best) - ln_b) / error) ** 2) / (len(snr) - 3)
    return best, np.sqrt(np.diag(covariance) * max(misfit, 1))


def _claims(rows: Scan, misses: dict[str, float], exponent: float, error: float) -> list[Check]:
    """Each claim of the paper, marked by whether the new numbers bear it out."""
    fit, exact = rows.column("fitting_factor"), rows.column("exact")
    edged = np.array([bool(row["edges"]) for row in rows.rows])
    shares = {name: abs(rows.column(name) / exact - 1) for name in FORMULAS}
    far = fit < 0.9
    close_miss = max(abs(rows.column("linear") - exact)[~far])
    extended_miss = max(shares["extended"][far & (fit > 0.7)])
    return [
        Check(
            abs(exponent - PAPER_EXPONENT[0]) < np.hypot(error, PAPER_EXPONENT[1]),
            f"Paper: the exponent of Eq. 12 is {PAPER_EXPONENT[0]} ± {PAPER_EXPONENT[1]}. Here it is {exponent:.2f}.",
        ),
        Check(
            bool(np.all(rows.column("linear")[far] > exact[far])),
            f"Paper: Eq. 6 holds down to FF ≈ 0.9 and is too high below. Here it is within {close_miss:.1f} above 0.9, "
            f"and off by {min(shares['linear'][far]):.0%} to {max(shares['linear'][far]):.0%} below.",
        ),
        Check(
            misses["linear"] > misses["quadratic"] > misses["extended"],
            "Paper: Eq. 16 improves on Eq. 6, and Eq. 20 holds down to FF ≈ 0.7. Here Eq. 20 is within "
            f"{extended_miss:.1%} for FF between 0.7 and 0.9.",
        ),
        Check(
            min(fit) >= 0.695,
            f"Paper: dchi_3 within ±0.5 gives FF from 0.7 to 1. Here its ends give {fit[0]:.2f} and {fit[-1]:.2f}.",
        ),
        Check(
            not edged.any(),
            f"Paper: the source is far from the prior's edges. Here the best GR fit lies on one for {edged.sum()} of "
            f"{len(fit)} deviations, with FF up to {max(fit[edged], default=0):.3f}.",
        ),
        Check(
            None,
            "The paper leaves some choices open. Here the noise curve is LIGO-T0900288, the time prior is ±0.1 s, "
            "distances run from 1 to 1000 Mpc, and Eq. 20 counts 9 GR parameters.",
        ),
    ]


def _table(caption: str, rows: Scan) -> Table:
    cells = [
        [
            row["value"],
            f"{row['fitting_factor']:.4f}",
            *(f"{row[name]:.2f}" for name in (*FORMULAS, "exact", "exact_error")),
            row["edges"] or None,
        ]
        for row in rows.rows
    ]
    header = [rows.key.removeprefix("injection."), "FF", *FORMULAS.values(), "exact", "±", "GR fit on the edge of"]
    return Table(f"ln B for {caption}", header, cells)
