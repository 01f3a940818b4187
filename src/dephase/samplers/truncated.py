"""A smooth map from the real line onto an interval, accurate far into the tails."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

_CLEAR = 60.0  # an edge whose x² exceeds z² by this much holds e⁻³⁰ of the mass beyond z


def truncated_normal(
    z: np.ndarray, mean: np.ndarray, scale: np.ndarray | float, low: np.ndarray | float, high: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The x whose quantile in Normal(mean, scale) cut to [low, high] is that of z in Normal(0, 1), and ln dx/dz."""
    lower, upper, x = np.broadcast_arrays((low - mean) / scale, (high - mean) / scale, z)
    x, ln_slope = x.copy(), np.zeros(len(z))
    cut = np.minimum(-lower, upper) < np.sqrt(z * z + _CLEAR)
    if cut.any():
        lower, upper, z = lower[cut], upper[cut], z[cut]
        # Work in whichever tail the answer lies, where Φ is small and its logarithm keeps every digit.
        side = np.where(np.clip(z, lower, upper) > 0, -1.0, 1.0)
        ln_low, ln_high = (log_ndtr(pick(side * lower, side * upper)) for pick in (np.minimum, np.maximum))
        x[cut] = side * ndtri_exp(
            np.logaddexp(ln_low + log_ndtr(-side * z), ln_high + log_ndtr(side * z)).clip(max=-1e-300)
        )
        with np.errstate(divide="ignore"):
            ln_slope[cut] = ln_high + np.log(-np.expm1(np.minimum(ln_low - ln_high, 0))) + (x[cut] ** 2 - z * z) / 2
    return np.clip(mean + scale * x, low, high), ln_slope + np.log(scale)


def untruncated(
    x: np.ndarray, mean: np.ndarray, scale: np.ndarray | float, low: np.ndarray | float, high: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of ``truncated_normal``: z at a value x within the range, and ln dx/dz."""
    lower, upper, z = np.broadcast_arrays((low - mean) / scale, (high - mean) / scale, (x - mean) / scale)
    z, ln_slope = z.copy(), np.zeros(len(z))
    cut = np.minimum(-lower, upper) < np.sqrt(z * z + _CLEAR)
    if cut.any():
        lower, upper, value = lower[cut], upper[cut], z[cut]
        below, above, whole = _ln_mass(lower, value), _ln_mass(value, upper), _ln_mass(lower, upper)
        z[cut] = np.where(below < above, 1.0, -1.0) * ndtri_exp((np.minimum(below, above) - whole).clip(max=-0.69))
        ln_slope[cut] = whole + (value * value - z[cut] ** 2) / 2
    return z, ln_slope + np.log(scale)


def _ln_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """ln of a unit normal's probability between two values, and never quite -inf."""
    side = np.where(low > 0, -1.0, 1.0)
    ln_low, ln_high = (log_ndtr(pick(side * low, side * high)) for pick in (np.minimum, np.maximum))
    return ln_high + np.log(1e-17 - np.expm1(np.minimum(ln_low - ln_high, 0)))
