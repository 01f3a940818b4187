"""Coordinates that straighten the thin, curved ridge on which masses, spins, deviations and time trade off.

The map is triangular, so its Jacobian is exact whatever the quality of the approximations that shape it:

1. The mass ratio and χ₁ - χ₂ follow their own coordinates.
2. The common spin and then the chirp mass are measured from where they best fit the data's phase, given those. Each
   source takes its own Gauss-Newton steps, as the slopes change too much along the ridge to be shared.
3. The phase is linear in the deviations and the time. They follow their conditional Gaussian, one after another,
   each cut to its prior range.

Near the reference the posterior is then close to a unit normal in all but the first two coordinates.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from dephase.arrays import Array
from dephase.coordinates.dephasing import Dephasing
from dephase.data.signal import Source, public_name
from dephase.likelihood.nodes import Reference
from dephase.priors import Distribution, Prior
from dephase.samplers.truncated import truncated_normal

SPINS = ("chi_1", "chi_2")
_LN_CHIRP_MASS = "ln_chirp_mass"
_STEP = 1e-3  # of a prior's spread, for differences of the phase


def spread_of(prior: Distribution) -> float:
    """A width from the central 68% of a prior, scaled to equal a uniform one's standard deviation."""
    return 0.4245 * float(np.ptp(prior.quantile(np.array([0.16, 0.84]))))


@dataclass(frozen=True)
class _Axis:
    """A parameter's range, and the Gaussian that stands in for its prior while later parameters are integrated out."""

    name: str
    low: float
    high: float
    centre: float
    spread: float

    @classmethod
    def of(cls, name: str, prior: Distribution, origin: float = 0.0, stretch: Array = 1.0) -> "_Axis":
        ends = np.outer(stretch, [prior.minimum - origin, prior.maximum - origin])
        return cls(name, ends.min(), ends.max(), float(prior.quantile(np.array(0.5))) - origin, spread_of(prior))

    @property
    def is_flat(self) -> bool:
        """Whether cutting to the range describes the prior better than the Gaussian does."""
        return self.high - self.low < 4.5 * self.spread


class Ridge:
    """Normal coordinates -> intrinsic parameters, deviations and time, always within the prior's ranges.

    Sources come out at the reference's distance. A deviation that grows with distance holds the value that gives its
    phase there.
    """

    def __init__(self, prior: Prior, reference: Reference, dephasing: Dephasing) -> None:
        model, data, self._centre = reference.model, reference.data, reference.source
        self._prior, self._dephasing = prior, dephasing
        distance = self._centre["luminosity_distance"]
        self._fixed = {
            name: np.asarray(prior.fixed[name]) for name in (*SPINS, *model.deviations) if name in prior.fixed
        }
        self._fixed["luminosity_distance"] = distance
        self._spins = [name for name in SPINS if name in prior.distributions]
        self._slow = ["mass_ratio"] * prior.masses.ratio_is_free + ["spin_difference"] * (len(self._spins) == 2)

        self._curved = [_Axis.of(name, prior.distributions[name]) for name in self._spins[:1]]
        if prior.masses.scale_is_free:
            lows, highs = np.log(prior.masses.chirp_bounds(np.linspace(*prior.masses.ratio_bounds, 66)[1:-1]))
            low, high = lows.min(), highs.max()
            self._curved.append(_Axis(_LN_CHIRP_MASS, low, high, (low + high) / 2, (high - low) / 12**0.5))

        here = model.distance_scales(distance)
        anywhere = model.distance_scales(np.geomspace(*prior.bounds("luminosity_distance"), 1000))
        free = [name for name in model.deviations if name in prior.distributions]
        linear = [_Axis.of(n, prior.distributions[n], 0, anywhere[n] / here[n] if n in here else 1.0) for n in free]
        if (time := public_name("time", data)) in prior.distributions:
            linear.append(_Axis.of("time", prior.distributions[time], data.epoch))
        else:
            self._fixed["time"] = np.asarray(prior.fixed[time] - data.epoch)
        self._linear = self._loosest_first(linear)

        axes = self._curved + self._linear
        _, slopes = self._linearised(self._start(), axes)
        rotation, triangle = np.linalg.qr(np.vstack([slopes.T, np.eye(len(axes))])[:, ::-1], "complete")
        self._room = np.maximum(np.abs(np.diag(triangle))[::-1], 1)
        # What the linear parameters cannot absorb is taken to be the same everywhere as at the reference.
        unabsorbed = np.delete(rotation, slopes.shape[-1] + np.arange(len(self._curved)), axis=0)[:, len(linear) :]
        self._unabsorbed = unabsorbed[: slopes.shape[-1]]
        self._pull = np.array(_offsets(self._centre, self._linear)) @ unabsorbed[slopes.shape[-1] :]
        self.dimension = len(self._slow) + len(axes)

    def broad(self) -> np.ndarray:
        """Widths of nested Gaussians, from the ridge itself out to the whole prior. Shape (scales, dimension)."""
        room = self._room
        scales = np.geomspace(1, room.max(initial=1), 2 + int(np.log(room.max(initial=1)) / np.log(4)))
        # Half of the draws stay near the ridge, where the posterior nearly always is.
        scales = np.concatenate([np.resize([1.0, 2.0], len(scales)), scales])
        return np.hstack([np.ones((len(scales), len(self._slow))), np.minimum(scales[:, None], room)])

    def at(self, z: np.ndarray, angles: Source) -> tuple[dict[str, Array], np.ndarray]:
        """Sources at coordinates of shape (n, dimension), and ln |∂ parameters/∂z|."""
        columns, count = list(z.T), len(z)
        source, ranges, ln_jacobian = self._slow_parameters(columns, count)
        response = self._dephasing.from_angles(angles)
        if self._curved:
            ln_jacobian += self._follow_curved(source, response, ranges, [columns.pop(0) for _ in self._curved])
        source = self._physical(source)
        if self._linear:
            phase, slopes = self._linearised(source, self._linear)
            system = _triangular(slopes, self._dephasing.whitened(phase + response), _offsets(source, self._linear))
            ln_jacobian += _follow(source, self._linear, system, {}, columns)
        return source, ln_jacobian

    def _follow_curved(
        self, source: dict[str, Array], response: Array, ranges: Source, draws: list[np.ndarray]
    ) -> np.ndarray:
        """Set the common spin and the chirp mass. Returns ln Jacobian."""

        def system(axes: list[_Axis]) -> np.ndarray:
            phase, slopes = self._linearised(source, axes)
            residual = self._dephasing.whitened(phase + response) @ self._unabsorbed + self._pull
            return _triangular(slopes @ self._unabsorbed, residual, _offsets(source, axes))

        for _ in self._curved:
            _follow(source, self._curved, system(self._curved), ranges, [])
        ln_jacobian = _follow(source, self._curved, system(self._curved), ranges, draws[:1])
        if len(self._curved) == 2:
            # The phase is not linear in the spin, so the chirp mass is fitted again to the spin that was drawn.
            ln_jacobian += _follow(source, self._curved[1:], system(self._curved[1:]), ranges, draws[1:])
        return ln_jacobian + source.get(_LN_CHIRP_MASS, 0)

    def _start(self) -> dict[str, Array]:
        source = {name: value for name, value in self._centre.items() if name != "chirp_mass"}
        return source | {_LN_CHIRP_MASS: np.log(self._centre["chirp_mass"])}

    def _slow_parameters(
        self, columns: list[np.ndarray], count: int
    ) -> tuple[dict[str, Array], dict[str, Array], np.ndarray]:
        """Sources with q and χ₁ - χ₂ set and the rest near the reference's, and the ranges that these two leave."""
        ln_jacobian = np.zeros(count)

        def uniform(low: float, high: float) -> np.ndarray:
            z = columns.pop(0)
            ln_jacobian[:] += np.log((high - low) / np.sqrt(2 * np.pi)) - z * z / 2
            return np.clip(low + (high - low) * ndtr(z), low + 1e-9 * (high - low), high)

        masses, centre = self._prior.masses, self._centre
        q = uniform(*masses.ratio_bounds) if masses.ratio_is_free else np.full(count, masses.ratio_bounds[0])
        source = {name: centre[name] for name in ("chi_1", "chi_2", "time", *(axis.name for axis in self._linear))}
        source |= {**self._fixed, "mass_ratio": q}
        low, high = np.log(np.broadcast_arrays(*masses.chirp_bounds(q), q)[:2])
        ranges = {_LN_CHIRP_MASS: (low, high)}
        source[_LN_CHIRP_MASS] = np.clip(np.log(centre["chirp_mass"]), low, high)
        if len(self._spins) == 2:
            (low_1, high_1), (low_2, high_2) = (self._prior.bounds(name) for name in SPINS)
            difference = source["spin_difference"] = uniform(low_1 - high_2, high_1 - low_2)
            ranges["chi_1"] = (np.maximum(low_1, low_2 + difference), np.minimum(high_1, high_2 + difference))
            effective = (centre["chi_1"] + centre["mass_ratio"] * centre["chi_2"]) / (1 + centre["mass_ratio"])
            source["chi_1"] = np.clip(effective + difference * q / (1 + q), *ranges["chi_1"])
        return source, ranges, ln_jacobian

    def _physical(self, source: Source) -> dict[str, Array]:
        physical = {name: value for name, value in source.items() if name not in (_LN_CHIRP_MASS, "spin_difference")}
        if "spin_difference" in source:
            physical["chi_2"] = source["chi_1"] - source["spin_difference"]
        if _LN_CHIRP_MASS in source:
            physical["chirp_mass"] = np.exp(source[_LN_CHIRP_MASS])
        return physical

    def _linearised(self, source: Source, axes: list[_Axis]) -> tuple[np.ndarray, np.ndarray]:
        """Ψ, and its whitened slope along each axis in units of that axis's spread, shape (axes, ..., nodes)."""
        moved, shape = dict(source), (-1,) + (1,) * np.ndim(source["mass_ratio"])
        for axis, row in zip(axes, np.eye(len(axes) + 1)[1:], strict=True):
            for name in self._spins if axis.name in SPINS else [axis.name]:
                moved[name] = source[name] + _STEP * axis.spread * row.reshape(shape)
        phases = self._dephasing.phase(self._physical(moved))
        phases = np.broadcast_to(phases, (len(axes) + 1, *np.shape(source["mass_ratio"]), phases.shape[-1]))
        return phases[0], self._dephasing.whitened(phases[1:] - phases[0]) / _STEP

    def _loosest_first(self, axes: list[_Axis]) -> list[_Axis]:
        """Parameters that the prior limits go first, so that the well-measured ones can make up for their cuts."""
        slopes = self._linearised(self._start(), axes)[1].T
        left, order = list(range(len(axes))), []
        while left:
            spreads = np.linalg.norm(np.linalg.pinv(np.vstack([slopes[:, left], np.eye(len(left))])), axis=1)
            order.append(axes[left.pop(int(np.argmax(spreads)))])
        return order


def _offsets(source: Source, axes: list[_Axis]) -> list[Array]:
    return [(source[axis.name] - axis.centre) / axis.spread for axis in axes]


def _triangular(slopes: np.ndarray, residual: np.ndarray, offsets: list[Array]) -> np.ndarray:
    """(R | g) of each source, with |R s - g|² = |slopes · s + residual|² + |s + offsets|² + const.

    The shape is (axes, axes + 1, n), with the axes in reverse. Modified Gram-Schmidt works on all sources at once.
    """
    size, (count, nodes) = len(offsets), residual.shape
    columns = np.zeros((size + 1, count, nodes + size))
    columns[:size, :, :nodes], columns[size, :, :nodes] = slopes[::-1], -residual
    for index, offset in enumerate(offsets[::-1]):
        columns[index, :, nodes + index], columns[size, :, nodes + index] = 1, -offset
    system = np.zeros((size, size + 1, count))
    for index in range(size):
        products = np.einsum("nr,knr->kn", columns[index], columns[index:])
        system[index, index:] = products / np.sqrt(products[0])
        if index + 1 < size:
            columns[index + 1 :] -= (products[1:] / products[0])[..., None] * columns[index]
    return system


def _follow(
    source: dict[str, Array], axes: list[_Axis], system: np.ndarray, ranges: Source, draws: list[np.ndarray]
) -> np.ndarray:
    """Back-substitute through a system of ``_triangular``, updating the source. Returns ln Jacobian.

    An axis that has a draw takes that quantile of its conditional, and any other takes its conditional mean.
    """
    goal, ln_jacobian = system[:, -1], np.zeros(system.shape[2])
    for index, axis in enumerate(axes):
        row, start = len(axes) - 1 - index, source[axis.name]
        precision = system[row, row] ** 2
        mean = start + axis.spread * goal[row] / system[row, row]
        limits = ranges.get(axis.name, (axis.low, axis.high))
        if index >= len(draws):
            source[axis.name] = np.clip(mean, *limits)
        else:
            # The cut itself now stands for a flat prior, so all but a trace of its Gaussian is taken out again.
            removed = 0.97 * axis.is_flat
            mean = (precision * mean - removed * axis.centre) / (precision - removed)
            source[axis.name], ln_slope = truncated_normal(
                draws[index], mean, axis.spread / np.sqrt(precision - removed), *limits
            )
            ln_jacobian += ln_slope
        goal = goal - system[:, row] * ((source[axis.name] - start) / axis.spread)
    return ln_jacobian
