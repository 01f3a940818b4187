"""A hypothesis with a glitch, or with an error of calibration. Their linear amplitudes are integrated out.

For a signal θ with the residual r = d - h(θ), and a nuisance Aa with a Gaussian prior of width σ on each amplitude,

    ln B(θ) = ½ bᵀ(G + 1/σ²)⁻¹b - ½ ln det(1 + σ²G),    b = (A|r),    G = (A|A).

The best nuisance g is taken from the data and the hypothesis is computed again. Its samples then carry the evidence
over: Z is that on d - g, times their mean of B(θ) exp(-½ (r|r) + ½ (r - g|r - g)).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log

import numpy as np

from dephase.analysis.vetting.fits import Fit, whitened_strain
from dephase.analysis.vetting.residuals import loudest_wavelet, place
from dephase.data.artefacts import Wavelet, coloured, spline_basis
from dephase.data.observation import Data, Observation

#: A glitch is sought under this share of the signal's SNR², for these seconds at most, and this margin on each side.
_SHARE, _LONGEST, _MARGIN = 0.99, 128.0, 0.2
#: The widths of the prior of a wavelet's amplitudes, as an SNR. Each is equally likely.
_GLITCH_WIDTHS = (3.0, 10.0, 30.0)
#: The number of distinct wavelets in two seconds of one detector, and of those within this many lengths of a given one.
_PLACES, _NEIGHBOURS, _NEAR = 2000, 100, 4.0
_MOST_WAVELETS = 8
#: The width of a calibration's error, in relative amplitude and in radians. The LVK's envelopes are narrower.
CALIBRATION_WIDTH, _CALIBRATION_NODES = 0.1, 8
#: A signal may move this many times as far as its posterior samples do, along their leading principal components,
#: while a nuisance is fitted.
_FLEXIBILITY, _COMPONENTS = 5.0, 10
_MOST_FITS = 3
#: Another fit is made if the last one gained this many nats.
_WORTH_REFITTING = 2.0

#: Some data -> the hypothesis computed on them.
Refit = Callable[[Data], Fit]


@dataclass(frozen=True, eq=False)
class Nuisance:
    """One choice of nuisance, and its best amplitudes for some fit of the signal."""

    #: One sample's whitened signal -> A, with shape (amplitudes, values). All observations are joined in one row.
    basis: Callable[[np.ndarray], np.ndarray]
    widths: tuple[float, ...]
    ln_prior: float  # of this choice
    best: np.ndarray  # (values,): g
    detector: str | None = None
    wavelets: tuple[Wavelet, ...] = ()
    #: Whether wavelets pay for their place in another detector too, as they do for a signal that the model misfits.
    is_shared: bool = False


@dataclass(frozen=True, eq=False)
class Removed:
    """A nuisance, ln B of a hypothesis with it over that without, and the hypothesis once it has been taken out."""

    nuisance: Nuisance
    ln_bayes_factor: float
    cleaned: Fit


def removed(
    find: Callable[[Data, Fit], Nuisance | None], plain: Fit, refit: Refit, start: Fit | None = None
) -> Removed | None:
    """Fit a nuisance and the signal in turn, for as long as that raises the evidence. None if ``find`` sees none.

    ``plain`` is the hypothesis without a nuisance. The first is sought beside its signal, or beside that of ``start``.
    """
    data, fit, best = plain.data, start or plain, None
    for _ in range(_MOST_FITS):
        if (nuisance := find(data, fit)) is None:
            break
        pieces = zip(data.observations, _split(data, nuisance.best), strict=True)
        fit = refit(data.with_strain([each.strain - coloured(each, piece) for each, piece in pieces]))
        found = Removed(nuisance, _ln_probability(data, fit, nuisance) - plain.ln_probability, fit)
        gain = found.ln_bayes_factor - (best.ln_bayes_factor if best else 0.0)
        best = found if best is None or gain > 0 else best
        if gain < _WORTH_REFITTING:
            break
    return best


def glitch(data: Data, fit: Fit) -> Nuisance | None:
    """The wavelets in one interferometer that best fit what a signal leaves of the data, by matching pursuit."""
    residual, flexes = _joined(whitened_strain(data)) - _joined(fit.mean), _flexes(fit)
    arrivals, (start, end) = place(fit, _SHARE, _LONGEST)
    window = arrivals.min() + start - _MARGIN, arrivals.max() + end + _MARGIN
    found = [
        _pursued(data, index, residual, flexes, window)
        for index, each in enumerate(data.observations)
        if len(each.strain) == 1
    ]
    best = max(found, key=lambda each: each[0])[1] if found else None
    return best and replace(best, is_shared=sum(ln_gain > 0 for ln_gain, _ in found) > 1)


def calibration_error(data: Data, fit: Fit) -> Nuisance:
    """A smooth error of amplitude and phase in each detector."""
    tents = np.zeros((len(data.observations) * _CALIBRATION_NODES, sum(each.strain.size for each in data.observations)))
    for index, (each, own) in enumerate(zip(data.observations, _split(data, tents), strict=True)):
        own[index * _CALIBRATION_NODES : (index + 1) * _CALIBRATION_NODES] = spline_basis(each, _CALIBRATION_NODES)[
            :, None
        ]

    def basis(signal: np.ndarray) -> np.ndarray:
        return np.concatenate([tents * signal, tents * (1j * signal)])

    mean = _joined(fit.mean)
    amplitudes = _fitted(basis(mean), CALIBRATION_WIDTH, _joined(whitened_strain(data)) - mean, _flexes(fit))[0]
    return Nuisance(basis, (CALIBRATION_WIDTH,), 0.0, amplitudes @ basis(mean))


def _pursued(
    data: Data, index: int, residual: np.ndarray, flexes: np.ndarray, window: tuple[float, float]
) -> tuple[float, Nuisance | None]:
    """Wavelets in one observation for as long as each pays for its place, and roughly the nats that they gain.

    The first is kept even if it does not, since the signal may have taken up a part of it.
    """
    observation, wavelets, left = data.observations[index], list[Wavelet](), residual
    best: tuple[float, Nuisance | None] = (-np.inf, None)
    ln_prior, places = -log(len(data.observations)), _PLACES * max(np.ptp(window) / 2, 1)
    while len(wavelets) < _MOST_WAVELETS:
        own = _split(data, left)[index][0]
        wavelets.append(_refined(loudest_wavelet(data, observation, own, window), observation, own))
        basis = np.zeros((2 * len(wavelets), len(residual)), complex)
        _split(data, basis)[index][:, 0] = [turn * each.whitened(observation) for each in wavelets for turn in (1, 1j)]
        amplitudes, left, ln_gain = max(
            (_fitted(basis, width, residual, flexes) for width in _GLITCH_WIDTHS), key=lambda x: x[2]
        )
        ln_prior -= log(_NEIGHBOURS if any(_are_near(each, wavelets[-1]) for each in wavelets[:-1]) else places)
        if ln_gain + ln_prior <= best[0]:
            break
        sized = zip(wavelets, amplitudes.view(complex), strict=True)
        found = tuple(replace(each, snr=float(abs(size)), phase=float(np.angle(size))) for each, size in sized)
        nuisance = Nuisance(
            _fixed(basis), _GLITCH_WIDTHS, ln_prior, amplitudes @ basis, observation.detector.name, found
        )
        best = ln_gain + ln_prior, nuisance
    return best


def _are_near(first: Wavelet, second: Wavelet) -> bool:
    lengths = sum(each.quality / (2 * np.pi * each.frequency) for each in (first, second))
    widths = sum(each.frequency / each.quality for each in (first, second))
    return bool(
        np.hypot((first.time - second.time) / lengths, (first.frequency - second.frequency) / widths) < _NEAR / 2
    )


def _fixed(basis: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return lambda signal: basis


def _refined(start: Wavelet, observation: Observation, whitened: np.ndarray) -> Wavelet:
    """The wavelet of unit SNR near a tile that overlaps some whitened values most."""
    from scipy.optimize import minimize

    length, band = start.quality / (2 * np.pi * start.frequency), observation.frequencies[[0, -1]]

    def at(x: np.ndarray) -> Wavelet:
        frequency = np.clip(start.frequency * np.exp(x[1] / start.quality), *band)
        return Wavelet(
            float(start.time + x[0] * length), float(frequency), float(start.quality * np.exp(np.clip(x[2], -1, 1)))
        )

    options = {"initial_simplex": np.vstack([np.zeros(3), np.eye(3) / 2]), "xatol": 0.05, "fatol": 0.01}
    return at(
        minimize(
            lambda x: -abs(np.vdot(at(x).whitened(observation), whitened)),
            np.zeros(3),
            method="Nelder-Mead",
            options=options,
        ).x
    )


def _fitted(
    basis: np.ndarray, width: float, residual: np.ndarray, flexes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The best amplitudes while the signal may move too, what is then left, and ln B of the nuisance."""
    both = np.concatenate([basis * width, flexes])
    amplitudes, ln_both = _marginalised(both, residual)
    return amplitudes[: len(basis)] * width, residual - amplitudes @ both, ln_both - _marginalised(flexes, residual)[1]


def _marginalised(basis: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, float]:
    """The best amplitudes and ln B, for priors of unit width."""
    precision, pull = (basis @ basis.conj().T).real + np.eye(len(basis)), (basis @ residual.conj()).real
    amplitudes = np.linalg.solve(precision, pull)
    return amplitudes, float(pull @ amplitudes - np.linalg.slogdet(precision)[1]) / 2


def _ln_probability(data: Data, cleaned: Fit, nuisance: Nuisance) -> float:
    strain, best, terms = _joined(whitened_strain(data)), nuisance.best, []
    for signal in _joined(cleaned.signals):
        residual, basis = strain - signal, nuisance.basis(signal)
        ln_factors = [_marginalised(basis * width, residual)[1] for width in nuisance.widths]
        terms += [x - np.vdot(residual, best).real + np.vdot(best, best).real / 2 for x in ln_factors]
    return cleaned.ln_probability + nuisance.ln_prior + float(np.logaddexp.reduce(terms)) - log(len(terms))


def _flexes(fit: Fit) -> np.ndarray:
    """The directions in which the signal can move, with shape (components, values)."""
    signals = _joined(fit.signals)
    scatter = (signals - signals.mean(axis=0)) / len(signals) ** 0.5
    return _FLEXIBILITY * np.linalg.eigh((scatter @ scatter.conj().T).real)[1][:, -_COMPONENTS:].T @ scatter


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Arrays of shape (..., channels, n) as one of shape (..., values)."""
    return np.concatenate([part.reshape(*part.shape[:-2], -1) for part in parts], axis=-1)


def _split(data: Data, joined: np.ndarray) -> list[np.ndarray]:
    """The inverse of ``_joined``, as views."""
    pieces = np.split(joined, np.cumsum([each.strain.size for each in data.observations])[:-1], axis=-1)
    return [x.reshape(*x.shape[:-1], *each.strain.shape) for x, each in zip(pieces, data.observations, strict=True)]
