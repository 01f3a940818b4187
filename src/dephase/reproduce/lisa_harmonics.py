"""The question that the LISA paper leaves open: what do higher harmonics do to its principal components?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from dephase.analysis.forecast import Forecast, forecast
from dephase.data.signal import as_source, public_name
from dephase.evidence.inference import restricted
from dephase.likelihood.derivatives import Whitened
from dephase.likelihood.fisher import free_spreads
from dephase.priors import Prior
from dephase.results.summary import Check, Table
from dephase.study import Study
from dephase.waveforms.harmonics import Source

#: The two share their dominant harmonic, so any difference between them is that of the higher ones.
DOMINANT, WHOLE = "IMRPhenomXAS", "IMRPhenomXHM"
_MOST_STEPS = 150


@dataclass(frozen=True, eq=False)
class Harmonics:
    """One GR source forecast without higher harmonics and with them, and fitted by templates that lack them."""

    test: str
    dominant: Forecast
    whole: Forecast
    false_deviations: np.ndarray  # at the best fit of templates that lack the signal's higher harmonics
    ln_gain: float  # of that fit's likelihood over GR's

    @classmethod
    def of(cls, test: str, study: Study) -> Harmonics:
        """For the study of a GR source in the ``test`` of "generation" or "propagation"."""
        dominant, whole = (study.with_values({"waveform.model": name}) for name in (DOMINANT, WHOLE))
        model, data, prior = dominant.model(), whole.data(), dominant.prior()
        source: Source = as_source(model, data, data.injection or {})
        whitened, misfits = Whitened(model, data, source), []
        for names in ((), study.tested):
            source, misfit = _nearest_fit(whitened, restricted(model, prior, names), source)
            misfits.append(misfit)
        first, second = (forecast(each.model(), each.data(), each.prior()) for each in (dominant, whole))
        return cls(test, first, second, np.array([source[name] for name in study.tested]), misfits[0] - misfits[1])

    def check(self) -> Check:
        """The answer in words."""
        ratios = self.whole.pca_std / self.dominant.pca_std
        return Check(
            None,
            f"Higher harmonics ({self.test}) multiply the components' widths by {ratios.min():.2f} to "
            f"{ratios.max():.2f}. Templates without them fit this GR source better with deviations, by at least "
            f"{self.ln_gain:,.0f} in ln L: a false violation of {np.sqrt(2 * self.ln_gain):.0f}σ.",
        )

    def table(self) -> Table:
        """Each component's widths, how nearly its direction is kept, and its false violation."""
        columns = [[f"{value:.3g}" for value in column] for column in self._columns.values()]
        header = ["component", f"width, {DOMINANT}", f"width, {WHOLE}", "cosine between them", "false value / width"]
        rows = [[index, *row] for index, row in enumerate(zip(*columns, strict=True))]
        return Table(f"Higher harmonics in the test of {self.test}", header, rows)

    def to_dict(self) -> dict[str, Any]:
        return self._columns | {"false_deviations": self.false_deviations, "ln_gain": self.ln_gain}

    @property
    def _columns(self) -> dict[str, np.ndarray]:
        return {
            "std_dominant": self.dominant.pca_std,
            "std_whole": self.whole.pca_std,
            "cosine": np.abs(np.sum(self.dominant.pca_directions * self.whole.pca_directions, axis=1)),
            "false_distance_from_gr": self.dominant.pca_directions @ self.false_deviations / self.dominant.pca_std,
        }


def _nearest_fit(whitened: Whitened, prior: Prior, start: Source) -> tuple[Source, float]:
    """The local maximum of the likelihood within the prior's ranges, and half the squared SNR of its residual.

    Such a fit leaves an SNR of hundreds and lies on several edges of the prior, where sampling takes many minutes.
    """
    spreads, goal = free_spreads(prior, whitened), whitened.injected()
    names, edges = list(spreads), prior.edges | {"mass_ratio": prior.masses.ratio_bounds}

    def at(values: np.ndarray) -> Source:
        return {**start, **dict(zip(names, map(np.asarray, values), strict=True))}

    fit = least_squares(
        lambda values: whitened.signal(at(values)) - goal,
        [start[name] for name in names],
        lambda values: whitened.derivatives(at(values), names, spreads),
        bounds=np.transpose([edges.get(public_name(name, whitened.data), (-np.inf, np.inf)) for name in names]),
        x_scale="jac",
        xtol=1e-14,
        max_nfev=_MOST_STEPS,
    )
    return at(fit.x), float(fit.cost)
