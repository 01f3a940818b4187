"""Evenly spread points that take the place of random numbers."""

import numpy as np

#: Further coordinates get plain random numbers, since in many dimensions a short lattice is less even than those.
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)


def shifted_lattice(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """The Kronecker sequence frac(n √p + shift), with one prime p and one random shift for each coordinate.

    Each point is uniform on its own, so averages stay unbiased, and they scatter less than those of random points.
    """
    points, strides = rng.random(shape), np.sqrt(_PRIMES[: shape[1]])
    points[:, : len(strides)] = (points[0, : len(strides)] + np.arange(shape[0])[:, None] * strides) % 1
    return points
