"""The orbital phase and the distance, which cost no further waveform.

With s = d₀/d for a template computed at d₀, ln L = s Z(φ) - ½ s² N(φ). That is Gaussian in s, and Z and N are short
Fourier series in φ. Each source gets one draw of both from a density close to their posterior, and the importance
weight of that draw. Its mean is the likelihood marginalised over both, whatever their priors. With one harmonic and a
uniform phase the integral over φ is exact: it turns exp(sZ) into I₀(s|z|).
"""

from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy.special import expit, i0e

from dephase.arrays import phasor
from dephase.likelihood.extrinsic import ExtrinsicPrior
from dephase.likelihood.overlaps import Overlaps
from dephase.model import Model
from dephase.samplers.truncated import truncated_normal, untruncated

#: Below this matched-filter SNR, far sources that the data hardly see can hold some of the evidence.
_FAINT_SNR = 7.0
_LEAST_PRIOR_SHARE, _MOST_PRIOR_SHARE = 0.15, 0.9  # of a faint source's draws, which come from the distance's prior
_NEWTON_STEPS = 3
_WIDENING = 1.25  # of the variance of each draw, which keeps the weights bounded


class Placed(NamedTuple):
    """One draw for each template."""

    ln_weight: np.ndarray  # ln of L times the prior over the density of the draw
    phase: np.ndarray
    flipped: np.ndarray  # whether π/2 is to be added to psi
    distance: np.ndarray  # Mpc
    ln_likelihood: np.ndarray
    snr: np.ndarray  # optimal


def rough_masses(size: np.ndarray, norm: np.ndarray, prior: ExtrinsicPrior) -> tuple[np.ndarray, np.ndarray]:
    """Roughly ln of the marginal likelihood near the best distance, and among typical distances, from |z| and N."""
    scale = np.clip(size / norm, *prior.scales)
    ln_width = np.minimum(prior.ln_scale_density(scale) + log(2.5) - np.log(scale * scale * norm) / 2, 0)
    near = scale * (size - scale * norm / 2) - np.log1p(2 * pi * scale * size) / 2 + ln_width
    return near, size - norm / 2 - np.log1p(2 * pi * size) / 2 - log(2)


def placed(overlaps: Overlaps, model: Model, prior: ExtrinsicPrior, rng: np.random.Generator) -> Placed:
    """A phase and a distance for each of a flat batch of templates at the prior's fiducial distance."""
    count = len(overlaps.data)
    if overlaps.data.shape[1] == 1 and "phase" in prior.whole:
        size, norm = np.abs(overlaps.data[:, 0]), np.maximum(overlaps.norm[:, 0, 0].real, 1e-12)
        scale, ln_weight = _scale(size, norm, prior, rng)
        offset, flipped = rng.vonmises(0, scale * size), (rng.random(count) < 0.5) & prior.folds_psi
        phase = (offset - np.angle(overlaps.data[:, 0]) + pi * flipped) / (2 * model.waveform.handedness)
        ln_weight += scale * (size - scale * norm / 2) + np.log(i0e(scale * size))
        ln_likelihood = scale * (size * np.cos(offset) - scale * norm / 2)
    else:
        phase, flipped, ln_phase = _phase(overlaps, model, prior, rng)
        overlap, norm = overlaps.at(model.turns(phase))
        size, norm = np.where(flipped, -overlap.real, overlap.real), np.maximum(norm, 1e-12)
        scale, ln_weight = _scale(size, norm, prior, rng)
        ln_likelihood = scale * (size - scale * norm / 2)
        ln_weight += ln_phase + ln_likelihood
    distance = np.clip(prior.distance / scale, *prior.bounds("luminosity_distance"))
    return Placed(ln_weight, phase, flipped, distance, ln_likelihood, scale * np.sqrt(norm))


def best_phase(overlaps: Overlaps, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The phase at which each template fits best, with either sign, and its ln L there at the best amplitude."""
    if overlaps.data.shape[1] == 1:
        ln_best = np.abs(overlaps.data[:, 0]) ** 2 / (2 * overlaps.norm[:, 0, 0].real + 1e-300)
        return -np.angle(overlaps.data[:, 0]) / (2 * model.waveform.handedness), ln_best
    centres, _, heights, _ = _peaks(overlaps, model, True, (0.0, np.inf))
    return centres[heights.argmax(axis=0), np.arange(heights.shape[1])], heights.max(axis=0)


def _scale(
    size: np.ndarray, norm: np.ndarray, prior: ExtrinsicPrior, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """s, from its Gaussian or, for a faint source, sometimes from its prior; and ln of the prior over that density."""
    name, count = "luminosity_distance", len(size)
    if name in prior.fixed:
        return np.ones(count), np.zeros(count)
    width, normal = np.sqrt(1.05 / norm), rng.standard_normal(count)
    # The prior grows with distance, which moves the posterior by about four times the variance over s.
    mean = size / norm * (1 - 4 / (8 + size * size / norm))
    scale, ln_slope = truncated_normal(normal, mean, width, *prior.scales)
    share = np.zeros(count)
    if (faint := np.flatnonzero(size < _FAINT_SNR * np.sqrt(norm))).size:
        near, typical = rough_masses(np.abs(size[faint]), norm[faint], prior)
        share[faint] = np.clip(expit(typical - near), _LEAST_PRIOR_SHARE, _MOST_PRIOR_SHARE)
        far = faint[rng.random(len(faint)) < share[faint]]
        scale[far] = np.clip(prior.distance / prior.quantile(name, rng.random(len(far))), *prior.scales)
        normal[far], ln_slope[far] = untruncated(scale[far], mean[far], width[far], *prior.scales)
    distance = np.clip(prior.distance / scale, *prior.bounds(name))
    ln_prior = prior.ln_density(name, distance) + np.log(distance / scale)
    ln_gaussian = np.log1p(-share) - (normal * normal + log(2 * pi)) / 2 - ln_slope
    with np.errstate(divide="ignore", invalid="ignore"):
        return scale, -np.logaddexp(np.log(share), ln_gaussian - ln_prior)


def _phase(
    overlaps: Overlaps, model: Model, prior: ExtrinsicPrior, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """φ, whether the sign is flipped, and ln of their prior over the density from which they were drawn."""
    count, signs = len(overlaps.data), 1 + prior.folds_psi
    if "phase" in prior.fixed:
        phase = np.full(count, prior.fixed["phase"])
        flipped = (overlaps.at(model.turns(phase))[0].real < 0) ^ (unlikely := rng.random(count) < 0.1 * (signs - 1))
        return phase, flipped & prior.folds_psi, -np.log(np.where(unlikely, 0.2, 1.8)) * (signs - 1)
    centres, precisions, heights, flips = _peaks(overlaps, model, prior.folds_psi, prior.scales)
    shares = np.exp(0.8 * (heights - heights.max(axis=0)))
    # A restricted prior may exclude every peak, so it then supplies half of the draws.
    from_prior = 0.03 if "phase" in prior.whole else 0.5
    shares *= (1 - from_prior) / shares.sum(axis=0)
    choice = np.sum(np.cumsum(shares, axis=0) < rng.random(count), axis=0)
    peak, columns, own = np.minimum(choice, len(shares) - 1), np.arange(count), choice < len(shares)
    other = 2 * pi * rng.random(count) if "phase" in prior.whole else prior.quantile("phase", rng.random(count))
    phase = np.where(own, rng.vonmises(centres[peak, columns], precisions[peak, columns]), other)
    flipped = np.where(own, flips[peak], rng.random(count) * signs >= 1)
    densities = shares * np.exp(-2 * precisions * np.sin((phase - centres) / 2) ** 2) / (2 * pi * i0e(precisions))
    density = np.sum(densities * (flips[:, None] == flipped), axis=0)
    prior_density = (1 / (2 * pi) if "phase" in prior.whole else np.exp(prior.ln_density("phase", phase))) / signs
    with np.errstate(divide="ignore"):
        return phase, flipped, np.log(prior_density / (density + from_prior * prior_density + 1e-300))


def _peaks(overlaps: Overlaps, model: Model, flips: bool, scales: tuple[float, float]) -> tuple[np.ndarray, ...]:
    """The phase, curvature and height of each maximum of ln L, shape (peaks, n), and whether each flips the sign.

    The dominant harmonic has a maximum every half turn, and one of the other sign in between. Newton's method moves
    each to where the other harmonics put it.
    """
    orders, sense = model.waveform.orders, model.waveform.handedness
    quarters = np.arange(0, 4, 1 if flips else 2)
    sign, angle = (-1.0) ** quarters[:, None], pi / 2 * quarters[:, None] - np.angle(overlaps.data[:, 0]) / 2
    beats = np.zeros((max(orders) + 1, len(overlaps.data)), complex)
    for i, m in enumerate(orders):
        for j, n in enumerate(orders):
            if m >= n:
                beats[m - n] += overlaps.norm[:, i, j] * (1 + (m > n))
    stiffness = sum(m * m * overlaps.norm[:, i, i].real for i, m in enumerate(orders))
    for step in range(_NEWTON_STEPS + 1):
        turn, power = phasor(-angle).astype(complex), np.ones(angle.shape, complex)
        turn /= np.abs(turn)  # single precision would cost a loud signal's ln L a nat
        size, norm, size_slope, norm_slope = 0.0, beats[0].real + 1e-12, 0.0, 0.0
        for m in range(1, len(beats)):
            power = power * turn
            if m in orders:
                term = sign * power * overlaps.data[:, orders.index(m)]
                size, size_slope = size + term.real, size_slope - m * term.imag
            if m <= max(orders) - min(orders):
                term = power * beats[m]
                norm, norm_slope = norm + term.real, norm_slope - m * term.imag
        scale = np.clip(size / np.maximum(norm, 1e-12), *scales)
        precision = scale * np.maximum(size, 0) * stiffness / np.maximum(norm, 1e-12) + 1e-9
        if step < _NEWTON_STEPS:
            angle = angle + np.clip(scale * (size_slope - scale * norm_slope / 2) / precision, -0.4, 0.4)
    return sense * angle, precision / _WIDENING, scale * (size - scale * norm / 2), quarters % 2 == 1
