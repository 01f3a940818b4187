"""Sums of powers and logarithms: a batch of them on a frequency grid is one matrix product."""

from collections.abc import Mapping

from dephase.arrays import Array, namespace

#: (p, l) -> c in Σ c xᵖ (ln x)ˡ, with l = 0 or 1. Each c is a number or an array over sources.
Series = Mapping[tuple[float, int], Array]


def added[Key](*series: Mapping[Key, Array]) -> dict[Key, Array]:
    """The sum of several series."""
    total: dict[Key, Array] = {}
    for terms in series:
        for key, coefficient in terms.items():
            total[key] = total[key] + coefficient if key in total else coefficient
    return total


def derivative(series: Series) -> Series:
    """d/dx of a series."""
    powers = {(p - 1, log): p * c for (p, log), c in series.items() if p}
    return added(powers, {(p - 1, 0): c for (p, log), c in series.items() if log})


def rescaled(series: Series, factor: Array) -> Series:
    """The series in y, where x = factor · y."""
    xp = namespace(factor)
    ln_factor = xp.log(factor)
    scaled = {(p, log): c * xp.exp(p * ln_factor) if p else c for (p, log), c in series.items()}
    return added(scaled, {(p, 0): c * ln_factor for (p, log), c in scaled.items() if log})


def value_and_slope(series: Series, x: Array) -> tuple[Array, Array]:
    """The series and its derivative at one x for each source."""
    xp = namespace(x)
    ln_x = xp.log(x)
    value, slope = 0.0, 0.0
    for (p, log), coefficient in series.items():
        power = xp.exp(p * ln_x) if p else 1.0
        value = value + coefficient * (power * ln_x if log else power)
        slope = slope + coefficient * (power * (p * ln_x + 1 if log else p) / x)
    return value, slope


def on_grid(series: Series, x: Array) -> Array:
    """The series of every source, shape (...), at every x, shape (n,). The result has shape (..., n)."""
    xp = namespace(x, *series.values())
    ln_x = xp.log(x)
    basis = xp.exp(xp.asarray([p for p, _ in series])[:, None] * ln_x)
    basis = xp.where(xp.asarray([log == 1 for _, log in series])[:, None], basis * ln_x, basis)
    return xp.moveaxis(xp.stack(xp.broadcast_arrays(*series.values())), 0, -1) @ basis


def line(value: Array, slope: Array, x: Array) -> Series:
    """The straight line with this value and slope at x."""
    return {(0.0, 0): value - slope * x, (1.0, 0): slope}
