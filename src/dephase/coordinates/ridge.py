"""Coordinates that straighten the thin, curved ridge on which masses, spins, deviations and time trade off.

The map is triangular, so its Jacobian is exact whatever the quality of the approximations that shape it:

1. The mass ratio, χ₁ - χ₂ and the shapes of deviations follow their own coordinates.
2. The common spin and then the chirp mass are measured from where they best fit the data's phase, given those. Each
   source takes its own Gauss-Newton steps, as the slopes change too much along the ridge to be shared.
3. The phase is linear in the tides, the deviations and the time. They follow their conditional Gaussian, one after
   another, each cut to its prior range.

Near the reference the posterior is then close to a unit normal in all but the first two coordinates.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dephase.arrays import Array
from dephase.coordinates.dephasing import Dephasing
from dephase.coordinates.space import Space, from_quantile, to_quantile
from dephase.data.signal import take
from dephase.likelihood.reference import Reference
from dephase.parameters import ALIGNED_SPINS
from dephase.priors import Distribution, Uniform
from dephase.priors.distributions import spread_of
from dephase.samplers.mixture import Mixture
from dephase.samplers.truncated import truncated_normal, untruncated
from dephase.waveforms.harmonics import Source

_LN_CHIRP_MASS, _DIFFERENCE = "ln_chirp_mass", "spin_difference"
#: Of a prior's spread, for differences of the phase: along an axis in which it is linear, and along a curved one.
_STEP, _CURVED_STEP = 1e-3, 1e-6
_NESTING = 4.0  # the ratio of widths of the Gaussians that cover the coordinates
_TRIALS, _DEEPEST, _MOST_STEPS = 96, 8, 8  # points on which a ridge is tried out, their nestings, and their steps
_ACROSS = 2.0  # the width of a reference's neighbourhood, in those of the ridge
_FAR_ACROSS = 4.0, 8.0  # the same, for what lies well off the ridge
_OFF_THE_RIDGE = 25.0  # of χ² above the least
#: An approximate phase is given up if a quarter of the ridge strays from the true one by this χ².
_STRAYED = 9.0
#: A cut to the range stands for a flat prior, so this share of the Gaussian that stood in for it is taken out again.
_REMOVED = 0.97


@dataclass(frozen=True)
class _Axis:
    """A parameter's range, and the Gaussian that stands in for its prior while later parameters are integrated out."""

    name: str
    low: float
    high: float
    centre: float
    spread: float

    @classmethod
    def of(cls, name: str, prior: Distribution, origin: float = 0.0) -> _Axis:
        median = float(prior.quantile(np.array(0.5)))
        return cls(name, prior.minimum - origin, prior.maximum - origin, median - origin, spread_of(prior))

    @property
    def is_flat(self) -> bool:
        """Whether cutting to the range describes the prior better than the Gaussian does."""
        return self.high - self.low < 4.5 * self.spread


class _Walk:
    """One pass through the triangular map, which takes each parameter from its coordinate or, in reverse, finds the
    coordinate of a ``known`` value. Either way it adds up ln |∂ parameters/∂z|.
    """

    def __init__(self, z: np.ndarray, known: Source | None = None) -> None:
        self.z, self.ln_jacobian, self._known, self._column = z, np.zeros(len(z)), known, 0

    def quantile(self, name: str, prior: Distribution) -> np.ndarray:
        """The next parameter, which follows a distribution."""
        return self._next(name, lambda z: from_quantile(prior, z), lambda x: to_quantile(prior, x))

    def normal(self, name: str, *shape: Array) -> np.ndarray:
        """The next parameter, which follows a Gaussian with this mean and width, cut to these limits."""
        return self._next(name, lambda z: truncated_normal(z, *shape), lambda x: untruncated(x, *shape))

    def _next(self, name: str, forward: Any, backward: Any) -> np.ndarray:
        if self._known is None:
            value, ln_slope = forward(self.z[:, self._column])
        else:
            value = self._known[name]
            self.z[:, self._column], ln_slope = backward(value)
        self.ln_jacobian += ln_slope
        self._column += 1
        return value


class Ridge:
    """Normal coordinates <-> the core of a Space, always within the prior's ranges.

    If the reference is a whole source, the time of merger is a coordinate too, and the ridge follows given angles.
    """

    def __init__(self, space: Space, reference: Reference) -> None:
        self._space, masses, extrinsic = space, space.masses, space.extrinsic
        self._centre = space.at_distance(reference.source, extrinsic.distance)[0]
        self._fixed = dict(space.fixed)
        self._slow = {"mass_ratio": Uniform(*masses.ratio_bounds)} if masses.ratio_is_free else {}
        if len(space.spins) == 2:
            first, second = space.spins.values()
            self._slow[_DIFFERENCE] = Uniform(first.minimum - second.maximum, first.maximum - second.minimum)
        self._slow |= space.shapes  # type: ignore[arg-type]

        self._curved = [_Axis.of(*item) for item in list(space.spins.items())[:1]]
        if masses.scale_is_free:
            lows, highs = np.log(masses.chirp_bounds(np.linspace(*masses.ratio_bounds, 66)[1:-1]))
            low, high = lows.min(), highs.max()
            self._curved.append(_Axis(_LN_CHIRP_MASS, low, high, (low + high) / 2, (high - low) / 12**0.5))

        linear = [self._linear_axis(name, reference) for name in space.linear]
        if reference.arrivals is None and "time" in extrinsic.free:
            linear.append(_Axis.of("time", extrinsic.free["time"], reference.data.epoch))
        else:
            self._fixed["time"] = extrinsic.fixed["time"] if reference.arrivals is None else np.zeros(())
        sizes = {"chirp_mass": float(self._centre["chirp_mass"]), "mass_ratio": 1.0, **dict.fromkeys(space.spins, 1.0)}
        sizes |= {axis.name: axis.spread / _STEP for axis in linear if axis.name != "time"}
        on_ridge = self._lay_out(reference, linear, sizes)
        # A whole source's polynomial also follows each mode, which the waveform's own phase would not.
        if reference.arrivals is not None:
            strayed = self.dephasing.error(on_ridge) > _STRAYED
            if strayed.sum() > len(strayed) / 4:
                self._lay_out(reference, linear, None)

    def _lay_out(self, reference: Reference, linear: list[_Axis], sizes: dict[str, float] | None) -> Source:
        """Fit the map to the phase that ``Dephasing`` gives for these ``sizes``. Returns some sources on the ridge."""
        self.dephasing = Dephasing(reference, self._centre, sizes)
        self._linear = self._loosest_first(linear)
        axes = self._curved + self._linear
        _, slopes = self._linearised(self._start(), axes)
        rotation, triangle = np.linalg.qr(np.vstack([slopes.T, np.eye(len(axes))])[:, ::-1], "complete")
        self._room = np.maximum(np.abs(np.diag(triangle))[::-1], 1)
        # What the linear parameters cannot absorb is taken to be the same everywhere as at the reference.
        unabsorbed = np.delete(rotation, slopes.shape[-1] + np.arange(len(self._curved)), axis=0)[:, len(linear) :]
        self._unabsorbed = unabsorbed[: slopes.shape[-1]]
        self._pull = np.array(_offsets(self._centre, self._linear)) @ unabsorbed[slopes.shape[-1] :]
        self.names = [*self._slow, *(axis.name for axis in axes)]
        self.dimension = len(self.names)
        own = {**self._centre, _DIFFERENCE: self._centre["chi_1"] - self._centre["chi_2"]}
        self._own_place = np.array([to_quantile(prior, own[name])[0] for name, prior in self._slow.items()]).clip(-4, 4)
        self._steps, self._depth, on_ridge = self._calibrate(reference.source if reference.arrivals is None else None)
        return on_ridge

    def broad(self, further: int) -> Mixture:
        """Nested Gaussians, from the reference's own place on the ridge out to the whole prior.

        They have ``further`` coordinates after the ridge's own, in which each is a unit normal.
        """
        room, slow = self._room, len(self._slow)
        scales = np.geomspace(1, room.max(initial=1), 2 + int(np.log(room.max(initial=1)) / np.log(_NESTING)))
        # Half of the draws stay near the ridge, where the posterior nearly always is.
        scales = np.concatenate([np.resize([1.0, 2.0], len(scales)), scales])
        close = np.repeat(_NESTING ** -np.arange(1.0, 1 + self._depth), 1 + len(scales) // (2 * self._depth + 1))
        widths = np.ones((len(scales) + len(close), self.dimension + further))
        widths[: len(scales), slow : self.dimension], widths[len(scales) :, :slow] = (
            np.minimum(scales[:, None], room),
            close[:, None],
        )
        means = np.zeros_like(widths)
        means[len(scales) :, :slow] = self._own_place
        return Mixture.concentric(widths, means)

    def near(self, means: np.ndarray, widths: np.ndarray, along: float) -> Mixture:
        """One Gaussian about the reference's own place, with further coordinates of these ``means`` and ``widths``.

        It spans the share ``along`` of the ridge's length.
        """
        slow, fast = len(self._slow), self.dimension - len(self._slow)
        own = np.repeat([along * _NESTING**-self._depth, _ACROSS], [slow, fast])
        return Mixture.concentric(np.r_[own, widths][None], np.r_[self._own_place, np.zeros(fast), means])

    def beside(self, means: np.ndarray, widths: np.ndarray) -> Mixture:
        """Like ``near``, but along the whole ridge and well off it, where a poor fit may lie."""
        slow, fast = len(self._slow), self.dimension - len(self._slow)
        rows = [np.r_[np.ones(slow), np.full(fast, across), widths] for across in _FAR_ACROSS]
        return Mixture.concentric(np.array(rows), np.r_[np.zeros(self.dimension), means])

    def typical(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Coordinates along the whole ridge and, if it is short, as many near the reference."""
        z = 1.3 * rng.standard_normal((count, self.dimension))
        if self._depth:
            z[::2, : len(self._slow)] = self._own_place + z[::2, : len(self._slow)] * _NESTING**-self._depth
        return z

    def _calibrate(self, angles: Source | None) -> tuple[int, int, Source]:
        """The Gauss-Newton steps that the ridge needs, and by how many nestings it is shorter than the prior allows.

        The last entry holds the trial sources that lie on it, along its whole length.
        """
        slow, depths = len(self._slow), np.arange(_TRIALS) % _DEEPEST
        z = np.zeros((_TRIALS, self.dimension))
        z[:, :slow] = np.random.default_rng(0).standard_normal((_TRIALS, slow)) * _NESTING ** -depths[:, None]
        z[depths > 0, :slow] += self._own_place
        misfits = []
        for self._steps in range(_MOST_STEPS + 1):
            source = self.at(z, angles)[0]
            residual = self.dephasing.whitened(self.dephasing.phase(source) + self.dephasing.from_angles(angles))
            misfits.append(np.sum(residual * residual, axis=-1))
            close = misfits[-1] < misfits[-1].min() + _OFF_THE_RIDGE
            if self._steps and np.all((misfits[-2] - misfits[-1])[close] < 1):
                break
        fitting = np.bincount(depths, close) / np.bincount(depths)
        depth = int(np.argmax(np.append(fitting[:-1] > 0.2, True)))
        return self._steps - 1, depth, take(source, close & (depths <= depth))

    def at(self, z: np.ndarray, angles: Source | None = None) -> tuple[dict[str, Array], np.ndarray]:
        """Sources at coordinates of shape (n, dimension), and ln |∂ parameters/∂z|."""
        walk = _Walk(z)
        return self._walked(walk, angles), walk.ln_jacobian

    def inverse(self, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates of a batch of sources at the fiducial distance, and the same Jacobian."""
        own = {_LN_CHIRP_MASS: np.log(source["chirp_mass"]), _DIFFERENCE: source["chi_1"] - source["chi_2"]}
        walk = _Walk(np.empty((len(source["chirp_mass"]), self.dimension)), {**source, **own})
        self._walked(walk, None)
        return walk.z, walk.ln_jacobian

    def _walked(self, walk: _Walk, angles: Source | None) -> dict[str, Array]:
        source, ranges = self._slow_parameters(walk)
        response = self.dephasing.from_angles(angles)
        if self._curved:
            self._follow_curved(source, response, ranges, walk)
        source = self._physical(source)
        if self._linear:
            phase, slopes = self._linearised(source, self._linear)
            system = _triangular(slopes, self.dephasing.whitened(phase + response), _offsets(source, self._linear))
            _follow(source, self._linear, system, {}, walk, len(self._linear))
        return source

    def _linear_axis(self, name: str, reference: Reference) -> _Axis:
        """A parameter that grows with distance has a far wider range than its prior allows at any one distance."""
        space, own = self._space, _Axis.of(name, self._space.prior.distributions[name])
        distance = np.clip(reference.source["luminosity_distance"], *space.extrinsic.bounds("luminosity_distance"))
        here, there = (space.model.distance_scales(d).get(name, 1.0) for d in (space.extrinsic.distance, distance))
        return replace(
            _Axis.of(name, space.linear[name]), centre=own.centre * there / here, spread=own.spread * there / here
        )

    def _follow_curved(self, source: dict[str, Array], response: Array, ranges: Source, walk: _Walk) -> None:
        """Set the common spin and the chirp mass."""

        def system(axes: list[_Axis]) -> np.ndarray:
            phase, slopes = self._linearised(source, axes)
            residual = self.dephasing.whitened(phase + response) @ self._unabsorbed + self._pull
            return _triangular(slopes @ self._unabsorbed, residual, _offsets(source, axes))

        for _ in range(self._steps):
            _follow(source, self._curved, system(self._curved), ranges, walk, 0)
        _follow(source, self._curved, system(self._curved), ranges, walk, 1)
        if len(self._curved) == 2:
            # The phase is not linear in the spin, so the chirp mass is fitted again to the spin that was drawn.
            _follow(source, self._curved[1:], system(self._curved[1:]), ranges, walk, 1)
        walk.ln_jacobian += source[_LN_CHIRP_MASS] * self._space.masses.scale_is_free

    def _start(self) -> dict[str, Array]:
        source = {name: value for name, value in self._centre.items() if name != "chirp_mass"}
        return source | {_LN_CHIRP_MASS: np.log(self._centre["chirp_mass"])}

    def _slow_parameters(self, walk: _Walk) -> tuple[dict[str, Array], dict[str, Array]]:
        """Sources with q and χ₁ - χ₂ set and the rest near the reference's, and the ranges that these two leave."""
        masses, centre = self._space.masses, self._centre
        source = {name: centre[name] for name in (*ALIGNED_SPINS, *(axis.name for axis in self._linear))}
        source |= {**self._fixed, "mass_ratio": np.full(len(walk.z), masses.ratio_bounds[0])}
        source |= {name: walk.quantile(name, prior) for name, prior in self._slow.items()}
        q = source["mass_ratio"]
        low, high = np.log(np.broadcast_arrays(*masses.chirp_bounds(q), q)[:2])
        ranges = {_LN_CHIRP_MASS: (low, high)}
        source[_LN_CHIRP_MASS] = np.clip(np.log(centre["chirp_mass"]), low, high)
        if _DIFFERENCE in source:
            (first, second), difference = self._space.spins.values(), source[_DIFFERENCE]
            lowest, highest = second.minimum + difference, second.maximum + difference
            ranges["chi_1"] = (np.maximum(first.minimum, lowest), np.minimum(first.maximum, highest))
            effective = (centre["chi_1"] + centre["mass_ratio"] * centre["chi_2"]) / (1 + centre["mass_ratio"])
            source["chi_1"] = np.clip(effective + difference * q / (1 + q), *ranges["chi_1"])
        return source, ranges

    def _physical(self, source: Source) -> dict[str, Array]:
        physical = {name: value for name, value in source.items() if name not in (_LN_CHIRP_MASS, _DIFFERENCE)}
        if _DIFFERENCE in source:
            physical["chi_2"] = source["chi_1"] - source[_DIFFERENCE]
        if _LN_CHIRP_MASS in source:
            physical["chirp_mass"] = np.exp(source[_LN_CHIRP_MASS])
        # A difference may step past an extremal spin, which LAL refuses.
        return physical | {name: np.clip(physical[name], -1, 1) for name in self._space.spins}

    def _linearised(self, source: Source, axes: list[_Axis]) -> tuple[np.ndarray, np.ndarray]:
        """Ψ, and its whitened slope along each axis in units of that axis's spread, shape (axes, ..., nodes)."""
        moved, shape = dict(source), (-1,) + (1,) * np.ndim(source["mass_ratio"])
        steps = np.array([_CURVED_STEP if axis in self._curved else _STEP for axis in axes])
        for axis, row, step in zip(axes, np.eye(len(axes) + 1)[1:], steps, strict=True):
            for name in self._space.spins if axis.name in ALIGNED_SPINS else [axis.name]:
                moved[name] = source[name] + step * axis.spread * row.reshape(shape)
        phases = self.dephasing.phase(self._physical(moved))
        phases = np.broadcast_to(phases, (len(axes) + 1, *np.shape(source["mass_ratio"]), phases.shape[-1]))
        return phases[0], self.dephasing.whitened(phases[1:] - phases[0]) / steps.reshape(*shape, 1)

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
    source: dict[str, Array], axes: list[_Axis], system: np.ndarray, ranges: Source, walk: _Walk, drawn: int
) -> None:
    """Back-substitute through a system of ``_triangular``, updating the source.

    The first ``drawn`` axes take their place in the walk, and any other takes its conditional mean.
    """
    goal = system[:, -1]
    for index, axis in enumerate(axes):
        row, start = len(axes) - 1 - index, source[axis.name]
        precision = system[row, row] ** 2
        mean = start + axis.spread * goal[row] / system[row, row]
        limits = ranges.get(axis.name, (axis.low, axis.high))
        if index >= drawn:
            source[axis.name] = np.clip(mean, *limits)
        else:
            removed = _REMOVED * axis.is_flat
            mean = (precision * mean - removed * axis.centre) / (precision - removed)
            source[axis.name] = walk.normal(axis.name, mean, axis.spread / np.sqrt(precision - removed), *limits)
        goal = goal - system[:, row] * ((source[axis.name] - start) / axis.spread)
