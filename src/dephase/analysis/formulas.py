"""The closed-form Bayes factors of Del Pozzo, Grover, Mandel and Vecchio (arXiv:1408.2356), and their limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, log, pi


@dataclass(frozen=True)
class Formulas:
    """ln B from the SNR ρ, GR's fitting factor FF and the Occam term W of the deviations."""

    snr: float
    fitting_factor: float
    gr_parameters: int  # N - k: how many are free
    sigma: Mapping[str, float]  # of each deviation, without the prior
    widths: Mapping[str, float]  # of each deviation's prior

    @property
    def ln_occam(self) -> float:
        """W = Σ ln(√(2π) σ/Δ), over deviations with Fisher widths σ and prior ranges Δ."""
        return sum(log((2 * pi) ** 0.5 * self.sigma[name] / width) for name, width in self.widths.items())

    @property
    def ln_bayes_factors(self) -> dict[str, float]:
        """ρ²(1 - FF) + W; ρ²(1 - FF²)/2 + W; and the latter plus N ln FF, for N free parameters of GR.

        They are the paper's Eq. 6, its Eq. 16 with the same Occam term, and its Eq. 20 (21 for several deviations).
        """
        match = self.fitting_factor
        quadratic = self.snr**2 * (1 - match**2) / 2 + self.ln_occam
        return {
            "linear": self.snr**2 * (1 - match) + self.ln_occam,
            "quadratic": quadratic,
            "extended": quadratic + self.gr_parameters * log(match),
        }

    def caveats(
        self, edges: Sequence[str], cut: Sequence[str], ln_correlation: float, test_match: float = 1.0
    ) -> dict[str, list[str]]:
        """For each formula, a sentence on each of its assumptions that fails.

        ``edges`` hold the best GR fit, ``cut`` are deviations injected near or past an end of their prior, and
        ``ln_correlation`` is ln of the deviations' joint uncertainty volume over the product of their widths.
        ``test_match`` is the test's own fitting factor, which the formulas take to be 1.
        """
        shared = []
        if (misfit := self.snr**2 * (1 - test_match**2) / 2) > 1:
            shared.append(f"The test cannot fit the signal either, which makes the formula {misfit:.0f} nats too high.")
        loss = self.snr**2 * (1 - self.fitting_factor**2)
        if blind := [name for name in self.widths if self.sigma[name] == inf]:
            shared.append(f"{', '.join(blind)} cannot be told from other parameters, so the formula has no value.")
        elif wide := [name for name, width in self.widths.items() if (2 * pi) ** 0.5 * self.sigma[name] > width / 2]:
            shared.append(f"The prior, not the data, limits {', '.join(wide)}, so the Occam term is too large.")
        if cut:
            shared.append(f"The prior's edge cuts the posterior of {', '.join(cut)}, which the formula takes as whole.")
        if edges:
            shared.append(f"The best GR fit lies on the prior's edge in {', '.join(edges)}; the formula assumes none.")
        if ln_correlation < -0.5:
            shared.append(
                f"The deviations are correlated: the product of their widths overstates their joint volume by "
                f"{-ln_correlation:.1f} nats."
            )
        if loss > 4 * self.gr_parameters:
            shared.append(
                f"ρ²(1 - FF²) = {loss:.0f} is far above N, so GR's posterior need not be shaped as the test's."
            )
        if self.snr < 12:
            shared.append(f"At SNR {self.snr:.1f} the signal is not linear in its parameters across the posterior.")
        shrinkage = -self.gr_parameters * log(self.fitting_factor)
        curvature = self.snr**2 * (1 - self.fitting_factor) ** 2 / 2
        widths = [f"It leaves out GR's wider posterior, worth {shrinkage:.1f} nats."] * (shrinkage > 0.3)
        linear = [f"It assumes a fitting factor near 1, which adds {curvature:.1f} nats here."] * (curvature > 0.3)
        return {"linear": linear + widths + shared, "quadratic": widths + shared, "extended": shared}
