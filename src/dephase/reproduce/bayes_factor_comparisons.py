"""Two statements of the Bayes-factor paper that it gives no figure for: the sign of dchi_3, and the effect of noise."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from dephase.analysis.detection import detectability
from dephase.analysis.forecast import forecast
from dephase.analysis.run import run
from dephase.results.summary import Check, Table
from dephase.study import Study
from dephase.study.running import run_study

FITTING_FACTORS = (0.992, 0.95, 0.9)
REALISATIONS = 50
#: Nats within which two values of ln B count as the same. The paper's own errors are about this large.
_SAME = 0.2
Progress = Callable[[str], None] | None


class Comparison(NamedTuple):
    """The paper's claim marked by whether it holds, with the numbers as a table and as plain values."""

    check: Check
    table: Table
    values: Any


def deviation_at(study: Study, fitting_factor: float, sign: int = 1) -> float:
    """The dchi_3 of a ``sign`` with this fitting factor. The root is that of √(1 - FF), which is nearly linear."""

    def excess(size: float) -> float:
        each = study.with_values({"injection.dchi_3": sign * size})
        found = forecast(each.model(), each.data(), each.prior()).fitting_factor
        return np.sqrt(1 - found) - np.sqrt(1 - fitting_factor)

    return sign * brentq(excess, 0.1, 0.5, xtol=1e-4)


def both_signs(study: Study, fitting_factors: Sequence[float], progress: Progress) -> Comparison:
    """Exact Bayes factors for the negative and the positive dchi_3 that share each fitting factor."""
    rows = []
    for fitting_factor in fitting_factors:
        row = {"fitting_factor": fitting_factor}
        for name, sign in (("negative", -1), ("positive", 1)):
            if progress:
                progress(f"A {name} dchi_3 with FF = {fitting_factor}")
            each = study.with_values({"injection.dchi_3": (deviation := deviation_at(study, fitting_factor, sign))})
            row |= {f"dchi_3_{name}": deviation, f"ln_b_{name}": run_study(each, each.data()).ln_bayes_factor}
        rows.append(row)
    apart = max(abs(row["ln_b_positive"] - row["ln_b_negative"]) for row in rows)
    text = f"Paper: both signs of dchi_3 give one ln B at equal FF. Here they differ by up to {apart:.2f}."
    header = ["FF", "negative dchi_3", "its ln B", "positive dchi_3", "its ln B"]
    table = Table("Both signs at SNR 20", header, [[f"{value:.3f}" for value in row.values()] for row in rows])
    return Comparison(Check(apart < _SAME, text), table, rows)


def noise_scatter(study: Study, realisations: int, progress: Progress) -> Comparison:
    """The standard deviation of exact ln B over Gaussian noise, against Vallisneri's √2 ρ √(1 - FF) and a forecast."""
    model, prior, noisy, ln_b = study.model(), study.prior(), study.with_values({"data.noise": "gaussian"}), []
    for index in range(realisations):
        if progress:
            progress(f"Noise realisation {index + 1} of {realisations}")
        ln_b.append(run(model, noisy.data((study.seed, index)), prior, effective_samples=300).ln_bayes_factor)
    predicted, std = forecast(model, study.data(), prior), float(np.std(ln_b, ddof=1))
    formula = predicted.snr * np.sqrt(2 * (1 - predicted.fitting_factor))
    # The error of a standard deviation follows from the fourth moment, as ln B is far from Gaussian.
    error = float(np.std(np.subtract(ln_b, np.mean(ln_b)) ** 2) / (2 * std * np.sqrt(realisations)))
    forecasted = detectability(model, study.data(), prior, predicted).spread["std"]
    text = f"Paper: noise scatters ln B by √2 ρ √(1 - FF), which is {formula:.2f}. Here it is {std:.2f} ± {error:.2f}."
    rows = [["√2 ρ √(1 - FF)", formula], ["dephase's forecast", forecasted], [f"{realisations} exact runs", std]]
    table = Table(
        f"Scatter of ln B at SNR {predicted.snr:.0f}, FF = {predicted.fitting_factor:.3f}", ["from", "σ"], rows
    )
    values = {"formula": formula, "forecast": forecasted, "std": std, "std_error": error, "ln_bayes_factors": ln_b}
    return Comparison(Check(bool(abs(std - formula) < 3 * error), text), table, values)
