"""The sum over sky position, time and orientation for each template: the coherent score of Olsen et al. (2022).

Many cheap draws are weighted by an approximate likelihood of the dominant harmonic, and a few are picked from them in
proportion. Only those get the exact likelihood, and the approximation is divided out again. So the estimate of each
template's marginal likelihood is noisy but unbiased, which is all that importance sampling needs.
"""

from dataclasses import dataclass, field, replace
from math import pi
from typing import NamedTuple

import numpy as np

from dephase.arrays import Array
from dephase.detectors.sites import EARTH_ROTATION
from dephase.likelihood.arrival_times import Real, arrivals, by_timing
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.likelihood.marginalisation import rough_masses
from dephase.likelihood.polarisation import Cap, form
from dephase.likelihood.series import SeriesLikelihood, Templates, channel_positions, interferometers_of

#: The two uniform numbers behind a sky position are themselves drawn from a histogram with these cells, which is
#: learnt.
_CELLS = (8, 24)
#: No cell falls below this share of an even histogram, so learning cannot lose a mode.
_EVEN_SHARE = 0.25
_LOTS = 2**13
#: A lattice in six dimensions, whose random shifts spread each template's draws more evenly than random numbers would.
_STRIDES = np.sqrt([2, 3, 5, 7, 11, 13]) % 1
#: Draws are picked in proportion to their approximate weight, with this much spread evenly over all that are allowed.
_EVEN_PICKS = 0.01
#: Added to each handedness's norm, as a share of the other's, so that one which is faint or redundant fits nothing.
_ALIKE = 0.003
MOST_DRAWS = 4096


class Picks(NamedTuple):
    """J places for each of n templates."""

    placing: dict[str, np.ndarray]  # longitude, latitude, psi, time and, if the template lacks it, theta_jn
    #: (n, J). The sum of exp(ln_weight) L over a template's picks estimates its likelihood marginalised over them.
    ln_weight: np.ndarray
    cell: np.ndarray  # (n, J): of the histogram
    noise: np.ndarray  # (n,): Σw²/(Σw)² of the approximate weights, which is about the estimate's relative variance


@dataclass(frozen=True, eq=False)
class CoherentScore:
    """How the places of templates are drawn. ``order`` lists the sites from the loudest down."""

    prior: ExtrinsicPrior
    order: tuple[int, ...]
    draws: int  # K, for each template
    picks: int  # J
    histogram: np.ndarray = field(default_factory=lambda: np.ones(np.prod(_CELLS)))

    def adapted(self, cells: np.ndarray, weights: np.ndarray) -> CoherentScore:
        """With its histogram fitted to the cells of some weighted posterior samples."""
        counts: np.ndarray = np.bincount(cells, weights / weights.sum(), len(self.histogram)).reshape(_CELLS)
        counts = (2 * counts + np.roll(counts, 1, axis=1) + np.roll(counts, -1, axis=1)) / 4
        # Few samples pin down only the histogram's two marginals.
        trust = 1 / (1 + counts.size * (weights @ weights) / weights.sum() ** 2)
        counts = trust * counts + (1 - trust) * np.outer(counts.sum(axis=1), counts.sum(axis=0))
        return replace(self, histogram=(1 - _EVEN_SHARE) * counts.ravel() + _EVEN_SHARE / counts.size)

    def picked(self, likelihood: SeriesLikelihood, templates: Templates, rng: np.random.Generator) -> Picks:
        """Places for a batch of templates."""
        count, prior = len(templates.shift), self.prior
        unit = (np.arange(self.draws) * _STRIDES[:, None, None] % 1).astype(Real) + rng.random((6, count, 1), Real)
        unit -= np.floor(unit)
        lots = np.searchsorted(np.cumsum(self.histogram) / self.histogram.sum(), (np.arange(_LOTS) + 0.5) / _LOTS)
        cell = lots.take((unit[5] * _LOTS).astype(np.intp), mode="clip")
        volume = (_LOTS / len(self.histogram) / np.maximum(np.bincount(lots, minlength=len(self.histogram)), 1)).astype(
            Real
        )[cell]
        for row, places, cells in zip(unit[1:3], np.indices(_CELLS, Real).reshape(2, -1), _CELLS, strict=True):
            row[:] = np.minimum((row + places[cell]) / cells, 1 - 1e-7)

        sky, direction, time, ln_prior = self._sky(likelihood, templates, unit, volume)
        sums = self._sums(likelihood, templates, direction, time)
        angles, size, norm, volume = self._orientation(likelihood, sums, unit[3:5])
        with np.errstate(divide="ignore", invalid="ignore"):
            ln_prior = np.where(sums.inside, ln_prior + np.log(volume), -np.inf).astype(Real)
            ln_rough = np.nan_to_num(ln_prior + _log_add(*rough_masses(size, norm, prior)), nan=-1e30, neginf=-1e30)
        weights = np.exp(ln_rough - ln_rough.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        noise = np.einsum("nk,nk->n", weights, weights)
        cumulative = np.cumsum(weights + Real(_EVEN_PICKS / self.draws) * np.isfinite(ln_prior), axis=1, dtype=float)
        rows = np.arange(count)[:, None]
        levels = (np.arange(self.picks) + rng.random((count, 1))) / self.picks + rows
        index = np.searchsorted((cumulative / cumulative[:, -1:] + rows).ravel(), levels, "right")
        index = np.clip(index, rows * self.draws, (rows + 1) * self.draws - 1)

        def of_picks(values: Array) -> np.ndarray:
            return np.broadcast_to(values, weights.shape).take(index).astype(float)

        chance = (of_picks(weights) + _EVEN_PICKS / self.draws) / cumulative[:, -1:]
        placing = {name: of_picks(values) for name, values in (sky | angles).items()}
        placing |= {name: np.full(index.shape, prior.fixed[name]) for name in placing.keys() & prior.fixed.keys()}
        placing["time"] = prior.fixed.get("time", of_picks(time) - templates.shift[:, None]) + np.zeros(index.shape)
        if not sky:
            placing |= _celestial(np.array([of_picks(axis) for axis in direction]), placing["time"], likelihood)
        return Picks(placing, of_picks(ln_prior) - np.log(chance * (self.draws * self.picks)), cell.take(index), noise)

    def _sky(
        self, likelihood: SeriesLikelihood, templates: Templates, unit: np.ndarray, volume: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        """The sky's angles if they come from their prior, the direction, the series time, and ln prior over density."""
        prior, sites = self.prior, [likelihood.sites[site] for site in self.order]
        windows = [likelihood.windows[site] for site in self.order]
        powers = [np.sum([_power(likelihood, templates, channel) for channel in site], axis=0) for site in sites[:3]]
        positions = channel_positions(likelihood.data)[[site[0] for site in sites]]
        sky, direction = {}, None
        if not by_timing(prior, len(sites)):
            sky = {"latitude": prior.quantile("latitude", unit[1]), "longitude": prior.quantile("longitude", unit[2])}
            turned = (
                likelihood.data.observations[0].orientation + EARTH_ROTATION * (windows[0].start + windows[0].end) / 2
            )
            hour, latitude = (sky["longitude"] - turned).astype(Real), sky["latitude"].astype(Real)
            direction = np.array([np.cos(latitude) * np.cos(hour), np.cos(latitude) * np.sin(hour), np.sin(latitude)])
        drawn = arrivals(powers, windows[:3], positions, templates.shift, unit, prior, direction)
        time = drawn.time - templates.shift[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            ln_prior = np.log(volume * drawn.volume) + (prior.ln_density("time", time) if "time" in prior.free else 0)
            if not sky and prior.whole_sky:
                ln_prior -= np.log(4 * pi)
            elif not sky:
                angles = _celestial(drawn.direction, time, likelihood)
                ln_prior += sum(prior.ln_density(*item) for item in angles.items()) - np.log(np.cos(angles["latitude"]))
        return sky, drawn.direction, drawn.time, ln_prior

    def _sums(
        self, likelihood: SeriesLikelihood, templates: Templates, direction: np.ndarray, time: np.ndarray
    ) -> _Sums:
        """The dominant harmonic's overlap and norm, summed over channels, for each handedness at psi = 0."""
        x, y, z = direction
        cosine = np.sqrt(x * x + y * y) + Real(1e-12)
        x, y = x / cosine, y / cosine
        # e = p - i r, for the polarisation axes p (west) and r (north). A channel's F₊ - i F× is ½ ((x·e)² - (y·e)²).
        axes = np.zeros((3, *x.shape), np.complex64)
        axes[0].real, axes[1].real, axes[0].imag, axes[1].imag, axes[2].imag = y, -x, z * x, z * y, -cosine
        channels = interferometers_of(likelihood.data)
        origin, hands = likelihood.windows[self.order[0]].start, 1 if likelihood.model.factorises else 2
        time, rows = (time - origin).astype(Real), np.arange(len(time))[:, None]
        right = left = power_right = power_left = mixed = np.zeros((), Real)
        inside = np.array(True)
        for channel, (each, window) in enumerate(zip(channels, likelihood.channel_windows, strict=True)):
            arms = np.tensordot(
                np.array([np.subtract(each.x_arm, each.y_arm), np.add(each.x_arm, each.y_arm) / 2], Real),
                axes.view(Real),
                1,
            ).view(np.complex64)
            gain, arrival = arms[0] * arms[1], time - np.tensordot(np.array(each.vertex, Real), direction, 1)
            place = (arrival - Real(window.start - origin)) / Real(window.step)
            if any(channel == site[0] for site in likelihood.sites):
                inside = inside & (place >= -1e-4) & (place <= window.size - 1 + 1e-4)
            series, norms = templates.series[channel], templates.norms[channel]
            place = np.clip(place + (window.margin + 0.5), 1, series.shape[2] - 1.01)
            whole = np.floor(place)
            index, offset = rows * series[0].size + whole.astype(np.intp), place - whole - Real(0.5)
            angle, turn = Real(-2 * pi * likelihood.centre) * arrival, np.empty(gain.shape, np.complex64)
            turn.real, turn.imag = np.cos(angle), np.sin(angle)
            values = [turn * _parabola(series.ravel(), index + hand * series.shape[2], offset) for hand in range(hands)]
            right, left = right + gain * values[0], left + gain.conj() * values[-1]
            strength, own = gain.real**2 + gain.imag**2, norms[:, None, :hands, :hands]
            power_right, power_left = (
                power_right + strength * own[..., 0, 0].real,
                power_left + strength * own[..., -1, -1].real,
            )
            mixed = mixed + (gain * gain).conj() * own[..., -1, 0]
        return _Sums(right, left, power_right + Real(1e-12), power_left + Real(1e-12), mixed, inside)

    def _orientation(
        self, likelihood: SeriesLikelihood, sums: _Sums, unit: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray, Array]:
        """psi and, if the templates lack it, theta_jn; |z| and N there; and their prior over the density drawn from."""
        prior, factorises = self.prior, likelihood.model.factorises
        draws_inclination = factorises and "theta_jn" in prior.free
        angles: dict[str, Array] = {}
        left: Array = 0.5 if not factorises or draws_inclination else float(np.sin(prior.fixed["theta_jn"] / 2) ** 2)
        volume: Array = 1.0
        cap = (
            sums.cap(factorises)
            if len(likelihood.channel_windows) > 1 and (draws_inclination or prior.folds_psi)
            else None
        )
        if draws_inclination:
            low, high = (np.sin(np.array(prior.bounds("theta_jn")) / 2) ** 2).tolist()
            left, volume = cap.inclination(unit[0], low, high) if cap else (low + (high - low) * unit[0], high - low)
            angles["theta_jn"] = 2 * np.arcsin(np.sqrt(np.clip(left, 1e-12, 1)))
            if prior.isotropic_inclination:
                volume = volume / (high - low)
            else:
                volume = (
                    volume * np.exp(prior.ln_density("theta_jn", angles["theta_jn"])) * 2 / np.sin(angles["theta_jn"])
                )
        elif factorises:
            angles["theta_jn"] = prior.fixed["theta_jn"]
        if cap and prior.folds_psi:
            angles["psi"], slope = cap.polarisation(unit[1], cap.concentration(left))
            volume = volume * slope
        else:
            angles["psi"] = pi / 2 * unit[1] if prior.folds_psi else prior.quantile("psi", unit[1])
        angle, turn = (-4 * angles["psi"]).astype(Real), np.empty(unit[0].shape, np.complex64)
        turn.real, turn.imag = np.cos(angle), np.sin(angle)
        weights = ((1 - left) * (1 - left), left * left) if factorises else (1.0, 1.0)
        norm = weights[0] ** 2 * sums.power_right + weights[1] ** 2 * sums.power_left
        norm = np.maximum(norm + 2 * weights[0] * weights[1] * (sums.mixed * turn).real, 1e-5 * norm)
        return angles, np.abs(sums.right * weights[0] + sums.left * turn * weights[1]), norm, volume


class _Sums(NamedTuple):
    """For circular amplitudes R and L, the overlap is R right + L left, and the norm a Hermitian form in them."""

    right: np.ndarray
    left: np.ndarray
    power_right: np.ndarray
    power_left: np.ndarray
    mixed: np.ndarray
    inside: np.ndarray  # whether every arrival time lies in its window

    def cap(self, whole_sphere: bool) -> Cap:
        """The polarisations that fit nearly as well as any; unless ``whole_sphere``, among those with |R| = |L|."""
        scale = 1 / (self.power_right + self.power_left)
        power = form(self.power_right, self.power_left, self.mixed) * scale
        signal = form(np.abs(self.right) ** 2, np.abs(self.left) ** 2, self.right.conj() * self.left) * scale
        power[1], signal[1] = power[1] * whole_sphere, signal[1] * whole_sphere
        # The largest SNR² of any polarisation. A little is added to the norm, which is singular for aligned detectors.
        softened = Real(1.001) * power[0]
        best = 2 * (softened * signal[0] - np.sum(power[1:] * signal[1:], axis=0))
        best /= softened * softened - np.sum(power[1:] * power[1:], axis=0)
        misfit = best * power - signal
        misfit[0] += Real(0.001) * best * power[0]
        return Cap.of(power, misfit)


def _power(likelihood: SeriesLikelihood, templates: Templates, channel: int) -> np.ndarray:
    """The SNR² of the dominant harmonic in a channel at each time of its window, for its best polarisation."""
    margin, norms = likelihood.channel_windows[channel].margin, templates.norms[channel][..., None]
    series, first = templates.series[channel][..., margin:-margin], norms[:, 0, 0].real + 1e-30
    if likelihood.model.factorises:
        return np.abs(series[:, 0]) ** 2 / first
    # The left-handed wave adds only its part that is unlike the right-handed one, which is none without precession.
    first = first + _ALIKE * norms[:, 1, 1].real
    second = (1 + _ALIKE) * norms[:, 1, 1].real + _ALIKE * first - np.abs(norms[:, 1, 0]) ** 2 / first
    return (
        np.abs(series[:, 0]) ** 2 / first + np.abs(series[:, 1] - norms[:, 1, 0] / first * series[:, 0]) ** 2 / second
    )


def _parabola(values: np.ndarray, index: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The parabola through three neighbouring values, at an offset from the middle one."""
    before, middle, after = values.take(index - 1), values.take(index), values.take(index + 1)
    return middle + (Real(0.5) * offset) * (after - before + offset * (after + before - 2 * middle))


def _log_add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """numpy.logaddexp, which is not vectorised."""
    return np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))


def _celestial(direction: np.ndarray, time: np.ndarray, likelihood: SeriesLikelihood) -> dict[str, np.ndarray]:
    """Right ascension and declination of an Earth-fixed direction at a time after the epoch."""
    turned = likelihood.data.observations[0].orientation + EARTH_ROTATION * time
    longitude = np.arctan2(direction[1], direction[0]) + turned
    return {"longitude": longitude, "latitude": np.arctan2(direction[2], np.hypot(direction[0], direction[1]))}
