"""Principal components of the deviations' posterior, with Monte Carlo errors and one joint significance."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import lgamma
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dephase.errors import InputError
from dephase.stats.near_zero import stops_at_zero
from dephase.stats.summary import effective_size, finite_column, normalised_weights, quantiles

#: Two directions count as mixed above this Monte Carlo angle (rad). Equal true widths exceed it 99.6% of the time.
MIXING_LIMIT = 0.15
#: Effective samples that must lie further out than GR for their share to be used as its tail probability.
_COUNTABLE = 30
_BATCH = 2**13


@dataclass(frozen=True, eq=False)
class PCA:
    """Components yᵢ = Σⱼ directions[i, j] δⱼ of the posterior's covariance, narrowest first. GR is y = 0."""

    names: tuple[str, ...]
    directions: np.ndarray  # (k, k): one unit vector a row, signed by with_stable_signs
    median: np.ndarray  # (k,)
    std: np.ndarray  # (k,)
    std_error: np.ndarray  # (k,) Monte Carlo
    distance_from_gr: np.ndarray  # (k,) median / std
    distance_error: np.ndarray  # (k,) Monte Carlo, the uncertainty of the direction included
    mixing: np.ndarray  # (k,) rad: Monte Carlo error of each direction, up to π/4, where it is arbitrary
    mixed_pairs: tuple[tuple[int, int], ...]  # components that the samples cannot tell apart
    mahalanobis: float  # √(mean · C⁻¹ · mean): GR's distance from the mean, the same in any linear basis
    joint_p_value: float  # posterior mass at a larger Mahalanobis distance than GR's
    joint_significance: float  # the same as a two-sided Gaussian sigma
    joint_extrapolated: bool  # GR lies beyond the samples, so the tail is that of a Gaussian
    effective_samples: float
    #: GR is on or beyond the prior's edge. Any posterior then lies to one side, so the p-value and sigma are NaN.
    gr_on_boundary: bool = False

    def project(self, samples: Mapping[str, ArrayLike]) -> np.ndarray:
        """The components of samples, shape (n, k), or of one point, shape (k,)."""
        return np.stack([np.asarray(samples[name], dtype=float) for name in self.names], axis=-1) @ self.directions.T

    def to_dict(self) -> dict[str, Any]:
        return {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}


def principal_components(
    samples: Mapping[str, ArrayLike],
    weights: ArrayLike | None = None,
    effective_samples: float | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
) -> PCA:
    """Diagonalise the covariance of every column of ``samples``.

    The errors take the rows as independent, unless ``effective_samples`` says that they are worth fewer.
    ``bounds`` gives the range of each column's prior. Without one, an edge at GR is recognised from the samples.
    """
    names = tuple(samples)
    columns = [finite_column(name, samples[name]) for name in names]
    if not columns:
        raise InputError("a PCA needs at least one parameter")
    if len({column.size for column in columns}) > 1:
        raise InputError(f"{', '.join(names)} have different numbers of samples")
    points = np.stack(columns)
    shares = normalised_weights(weights, points.shape[1])
    size = effective_size(shares, effective_samples)
    if size < len(names) + 1.5:
        raise InputError(f"a PCA of {len(names)} parameters needs more than {size:.3g} effective samples")
    weighty = slice(None) if shares.all() else shares > 0
    if fixed := [name for name, column in zip(names, columns, strict=True) if np.ptp(column[weighty]) == 0]:
        raise InputError(f"every sample has the same {', '.join(fixed)}; leave fixed parameters out of the PCA")

    mean = points @ shares
    points -= mean[:, None]
    # Temporary arrays of a few thousand samples stay in the processor's cache, which is quicker for a large posterior.
    batches = [slice(start, start + _BATCH) for start in range(0, points.shape[1], _BATCH)]
    triangles = [np.linalg.qr((points[:, rows] * np.sqrt(shares[rows])).T, mode="r") for rows in batches]
    std, directions = _axes(names, np.concatenate(triangles))
    centre = directions @ mean
    median = centre + np.array([quantiles(direction @ points, 0.5, weights) for direction in directions])
    chi_squared = float(np.sum((centre / std) ** 2))

    # Variance of each entry of the whitened sample covariance, Σ w² (zᵢ zⱼ - δᵢⱼ)², for any shape of posterior.
    noise = shares**2 / (shares @ shares) / size
    entry_variance, width_variance, beyond = np.zeros_like(directions), np.zeros_like(std), 0.0
    for rows in batches:
        squares = ((directions / std[:, None]) @ points[:, rows]) ** 2
        entry_variance += (squares * noise[rows]) @ squares.T
        width_variance += (squares - 1) ** 2 @ noise[rows]
        beyond += float(shares[rows] @ (squares.sum(axis=0) >= chi_squared))
    relative_error = np.sqrt(width_variance) / 2
    # First-order perturbation theory: direction i turns towards j by δCᵢⱼ / (λᵢ - λⱼ).
    with np.errstate(divide="ignore"):
        angles = np.sqrt(entry_variance) * np.outer(std, std) / np.abs(np.subtract.outer(std**2, std**2))
    angles = np.minimum(angles, np.pi / 4)
    np.fill_diagonal(angles, 0)
    # π/2n is the variance of a Gaussian's median.
    distance_variance = np.pi / 2 / size + ((median * relative_error) ** 2 + angles**2 @ median**2) / std**2

    extrapolated = beyond * size < min(_COUNTABLE, size / 10)
    ln_p = _ln_chi_squared_tail(chi_squared, len(names)) if extrapolated else np.log(min(beyond, 1.0))
    ranges = [(bounds or {}).get(name) for name in names]
    on_boundary = any(not r[0] < 0 < r[1] if r else stops_at_zero(c) for r, c in zip(ranges, columns, strict=True))
    if on_boundary:
        ln_p, extrapolated = np.nan, False
    return PCA(
        names=names,
        directions=directions,
        median=median,
        std=std,
        std_error=std * relative_error,
        distance_from_gr=median / std,
        distance_error=np.sqrt(distance_variance),
        mixing=np.minimum(np.linalg.norm(angles, axis=1), np.pi / 4),
        mixed_pairs=tuple((i, j) for i, j in np.argwhere(np.triu(angles) > MIXING_LIMIT).tolist()),
        mahalanobis=chi_squared**0.5,
        joint_p_value=float(np.exp(ln_p)),
        joint_significance=_two_sided_sigma(ln_p),
        joint_extrapolated=extrapolated,
        effective_samples=size,
        gr_on_boundary=on_boundary,
    )


def _axes(names: tuple[str, ...], factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Widths and directions of the covariance factorᵀ factor. Forming it would square the condition number."""
    triangle = np.linalg.qr(factor, mode="r")
    _, scale_free, combinations = np.linalg.svd(triangle / np.linalg.norm(triangle, axis=0))
    if scale_free[-1] < 1e-13:
        tied = [name for name, share in zip(names, combinations[-1], strict=True) if abs(share) > 1e-6]
        raise InputError(f"{', '.join(tied)} are linear functions of each other; leave one out of the PCA")
    _, std, directions = np.linalg.svd(triangle)
    return std[::-1], with_stable_signs(directions[::-1])


def with_stable_signs(directions: np.ndarray) -> np.ndarray:
    """Rows turned so that the first entry within 10% of the largest in size is positive.

    The margin stops Monte Carlo noise from flipping a direction such as (1, -1)/√2.
    """
    sizes = np.abs(directions)
    leading = np.argmax(sizes >= 0.9 * sizes.max(axis=1, keepdims=True), axis=1)
    return directions * np.sign(directions[np.arange(len(directions)), leading])[:, None]


def _ln_chi_squared_tail(value: float, dof: int) -> float:
    from scipy.special import chdtrc

    if (tail := chdtrc(dof, value)) > 1e-300:
        return float(np.log(tail))
    shape, half = dof / 2, value / 2
    return float((shape - 1) * np.log(half) - half - lgamma(shape) + np.log1p((shape - 1) / half))


def _two_sided_sigma(ln_p: float) -> float:
    from scipy.special import ndtri_exp

    return abs(float(ndtri_exp(ln_p - np.log(2))))
