"""The data as a search sees them: each channel filtered on its own with the dominant harmonic."""

from functools import cached_property
from math import pi

import numpy as np

from dephase.arrays import Complex, phasor
from dephase.coordinates.cube import Cube
from dephase.data.observation import Observation
from dephase.detectors.orbits import ORBIT_RADIUS
from dephase.detectors.sites import EARTH_RADIUS
from dephase.likelihood.panels import CoarseGrid, Panels
from dephase.likelihood.series import channel_positions, sites_of
from dephase.waveforms.harmonics import Source

_PILOT_SIZE = 96
#: The step in the unit cube for derivatives. No signal's phase changes by as much as a radian over it.
_STEP = 1e-7
#: The top of the band is left out as far as it holds this share of any template's SNR².
_NEGLIGIBLE_TAIL = 2e-3


class MatchedFilter:
    """The statistic is Σ |z|²/N over channels, at arrival times within the light's travel time of each other.

    It needs no sky position, so it holds for any response that changes little while the signal is loud. If any
    detector is on the ground, those in space are left out: they saw the source long before, and far less well.
    """

    def __init__(self, cube: Cube, rng: np.random.Generator) -> None:
        self.cube, self.model, data = cube, cube.space.model, cube.space.data
        self.f, self.coarse = data.frequencies, CoarseGrid.of(data.frequencies)
        in_space = all(each.detector.in_space for each in data.observations)
        weighted, norms = [], []
        for each in data.observations:
            gain = (
                _typical_gain(each)
                * each.frequencies ** (-7 / 6)
                * (each.sees(2) and each.detector.in_space == in_space)
            )
            weighted += list(data.on_common_grid(each, each.weights * each.strain.conj() * gain))
            norms += list(data.on_common_grid(each, each.weights * gain**2))
        used = np.flatnonzero([norm.any() for norm in norms])
        self._level = float(np.sum(norms)) ** -0.5
        #: 4 d* Δf/S and 4 Δf/S of each channel, for templates of ``scaled`` amplitude. Shape (channels, n).
        self.weighted = (np.array(weighted)[used] * self._level).astype(np.complex64)
        self.norms = np.array(norms)[used] * self._level**2
        sites = [site for site in sites_of(data) if np.isin(site, used).any()]
        #: Shape (channels, sites): 1 where a channel stands at a site.
        self.membership = np.array([np.isin(used, site) for site in sites], np.float32).T
        #: For each of the data's channels, the site whose arrival time it takes.
        self.site_of = [
            next((i for i, site in enumerate(sites) if channel in site), 0) for channel in range(len(norms))
        ]
        places = channel_positions(data)[[site[0] for site in sites]]
        self.light_times = np.linalg.norm(places[:, None] - places, axis=2)
        earliest, latest = cube.space.extrinsic.bounds("time")
        reach = 1.02 * ORBIT_RADIUS if in_space else EARTH_RADIUS
        #: The earliest and latest arrival time that the prior allows, in seconds after the epoch.
        self.window = earliest - reach, latest + reach
        self.pilot = rng.random((_PILOT_SIZE, cube.dimension))

    def scaled(self, amplitude: np.ndarray, f: np.ndarray) -> np.ndarray:
        """An amplitude without the inspiral's f^(-7/6), in units that single precision can hold."""
        return (amplitude * (f ** (7 / 6) / self._level)).astype(
            np.complex64 if np.iscomplexobj(amplitude) else np.float32
        )

    def slopes(self, unit: np.ndarray, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled |h|, shape (n, f), and ∂ ln h/∂ point, shape (n, dimension, f), at points of the cube."""
        steps = np.where(unit < 0.5, _STEP, -_STEP)
        moved = unit[:, None] + np.eye(unit.shape[1] + 1)[:, 1:] * steps[:, None]
        amplitude, phase = np.broadcast_arrays(*self.model.face_on(self.cube.from_unit(moved), f))
        own = amplitude[:, :1]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.where((own != 0) & (amplitude[:, 1:] != 0), amplitude[:, 1:] / own, 1)
        turn = phase[:, :1] - phase[:, 1:] + (np.angle(ratio) if np.iscomplexobj(ratio) else 0)
        return np.abs(self.scaled(own[:, 0], f)), (np.abs(ratio) - 1 + 1j * turn) / steps[..., None]

    @cached_property
    def pilot_slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """For some templates across the cube, the share of SNR² and ``slopes`` at each coarse frequency."""
        amplitude, slopes = self.slopes(self.pilot, self.coarse.frequencies)
        power = amplitude.astype(float) ** 2 * self.coarse.summed(self.norms.sum(axis=0))
        return power / (power.sum(axis=1, keepdims=True) + 1e-300), slopes

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The largest share of its SNR² that any of those templates has at each coarse frequency."""
        return self.pilot_slopes[0].max(axis=0)

    @cached_property
    def bandwidth(self) -> float:
        """In Hz: the largest standard deviation of frequency of those templates, which sets how sharp a peak is."""
        power, f = self.pilot_slopes[0], self.coarse.frequencies
        return float(np.sqrt(np.max(power @ f**2 - (power @ f) ** 2)))

    @cached_property
    def band(self) -> tuple[int, int]:
        """The first index into the data's frequencies that matters, and one past the last."""
        tails = np.cumsum(self.pilot_slopes[0][:, ::-1], axis=1).max(axis=0)[::-1]
        last = min(int(np.sum(tails > _NEGLIGIBLE_TAIL)), len(tails) - 1)
        return int(np.argmax(self.norms.any(axis=0))), int(self.coarse.indices[last]) + 1

    @property
    def time_resolution(self) -> float:
        """Seconds by which a time from ``best_times`` may differ from any site's own."""
        return float(self.light_times.max() + 1 / (pi * self.bandwidth))

    def coarse_phase(self, sources: Source) -> np.ndarray:
        """An approximate Ψ on the coarse frequencies."""
        return self.model.approximation.phase(sources, self.coarse.frequencies)

    def best_times(self, sources: Source, carrier: Source, panels: Panels) -> tuple[np.ndarray, np.ndarray]:
        """The largest statistic of each of a batch of templates, and its time, on panels about a carrier's phase."""
        step, f = 1 / (2 * pi * self.bandwidth), panels.frequencies
        block = max(int(np.ceil(self.light_times.max() / step / 2)), 1)
        times = self.window[0] + step * np.arange(-(-np.ptp(self.window) // (step * block) - 1) * block)
        summaries = panels.projected_series(self.weighted * phasor(self.model.phase(carrier, self.f)), times)
        norms, own = panels.projected(self.norms).astype(np.float32), self.model.phase(carrier, f)
        count, rows = len(sources["chirp_mass"]), max(2**17 // max(len(f), len(times)), 16)
        best, arrival = np.empty(count), np.empty(count)
        for part in (slice(first, first + rows) for first in range(0, count, rows)):
            amplitude, phase = self.model.face_on({n: x[part] if np.ndim(x) else x for n, x in sources.items()}, f)
            amplitude = self.scaled(amplitude, f)
            series = np.abs((phasor(phase - own) * amplitude) @ summaries) ** 2
            series /= (np.maximum(norms @ (np.abs(amplitude) ** 2).T, 0) + np.float32(1e-20))[..., None]
            power = np.tensordot(self.membership.T, series, 1)
            # Three blocks in a row span every pair of times that the light can join.
            power = np.maximum.reduce([power[..., offset::block] for offset in range(block)])
            nearby = np.pad(power, ((0, 0), (0, 0), (1, 1)))
            total = np.maximum(np.maximum(nearby[..., :-2], nearby[..., 2:]), power).sum(axis=0) + 1e-3 * power.sum(
                axis=0
            )
            best[part], arrival[part] = total.max(axis=1), times[block // 2 :: block][total.argmax(axis=1)]
        return best, arrival


def projected_slopes(slopes: np.ndarray, weights: np.ndarray, f: np.ndarray) -> np.ndarray:
    """Slopes of ln h, shape (..., dimension, f), less what a change of amplitude, phase and time can absorb."""
    shares = weights / (weights.sum(axis=-1, keepdims=True) + 1e-300)
    slopes = slopes - slopes @ shares[..., None]
    offsets = f - (shares @ f)[..., None]
    return slopes - 1j * (slopes.imag @ time_lever(weights, f)[..., None]) * offsets[..., None, :]


def time_lever(weights: np.ndarray, f: np.ndarray) -> np.ndarray:
    """The row that gives the weighted least-squares slope of a phase against f."""
    offsets = f - (weights @ f / (weights.sum(axis=-1) + 1e-300))[..., None]
    return weights * offsets / (np.sum(weights * offsets**2, axis=-1, keepdims=True) + 1e-300)


def fisher_matrix(slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Re Σ w s sᵀ*, for ``projected_slopes`` and each frequency's SNR²."""
    whitened = np.ascontiguousarray(slopes * np.sqrt(weights)[..., None, :]).view(float)
    return whitened @ whitened.swapaxes(-1, -2)


def _typical_gain(observation: Observation) -> np.ndarray | float:
    """How the size of each channel's response changes with frequency, as its root mean square over some directions."""
    if not observation.detector.in_space:
        return 1.0
    turns, f = np.arange(24) + 0.5, np.geomspace(observation.frequencies[0], observation.frequencies[-1], 128)
    sky = {"longitude": turns * 2.4, "latitude": np.arcsin(turns / 12 - 1), "psi": turns, "time": np.zeros(())}
    geometry = observation.response.geometry(sky, observation.orientation)
    gains = observation.response(geometry, f, np.zeros(1), Complex(1.0, 0.0), Complex(0.0, -1.0))[0]
    sizes = (np.log(np.mean(np.abs(gain.joined()) ** 2, axis=0)) / 2 for gain in gains)
    return np.exp([np.interp(np.log(observation.frequencies), np.log(f), size) for size in sizes])
