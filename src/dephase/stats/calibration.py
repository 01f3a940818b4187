"""P-P tests: for sources drawn from the prior, the posterior mass below each true value is uniform on (0, 1)."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dephase.errors import InputError
from dephase.stats.summary import finite_column

PASS_LEVEL = 0.01


@dataclass(frozen=True)
class Calibration:
    """Kolmogorov-Smirnov p-values of each parameter's ranks, and their combination."""

    injections: int
    p_values: Mapping[str, float]
    #: Fisher's method, as in bilby. It takes the parameters as independent, so correlated ones make it stricter.
    combined_p: float

    @property
    def passed(self) -> bool:
        return self.combined_p > PASS_LEVEL

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "passed": self.passed}


def pp_test(ranks: Mapping[str, ArrayLike]) -> Calibration:
    """Test {parameter: posterior mass below the true value, one for each injection}."""
    from scipy.stats import combine_pvalues, kstest

    columns = {name: finite_column(name, values) for name, values in ranks.items()}
    count = min((column.size for column in columns.values()), default=0)
    if count == 0:
        raise InputError("a P-P test needs at least one finished injection")
    p_values = {name: float(kstest(column, "uniform").pvalue) for name, column in columns.items()}
    combined = combine_pvalues(np.maximum(list(p_values.values()), np.finfo(float).tiny)).pvalue
    return Calibration(count, p_values, float(combined))


def pp_band(injections: int, levels: ArrayLike, coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """The binomial interval that holds a calibrated P-P curve at each level with probability ``coverage``."""
    from scipy.stats import binom

    low, high = binom.interval(coverage, injections, levels)
    return low / injections, high / injections
