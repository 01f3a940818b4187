"""Cubature nodes: fixed, evenly spread points that take the place of random numbers."""

import numpy as np


class Lattice:
    """Successive points of the Kronecker sequence frac(n √p), with one prime p for each coordinate."""

    def __init__(self) -> None:
        self._used = 0

    def __call__(self, shape: tuple[int, int]) -> np.ndarray:
        count, dimension = shape
        primes = [n for n in range(2, 8 * dimension + 2) if all(n % m for m in range(2, n))][:dimension]
        self._used += count
        return (0.5 + np.arange(self._used - count + 1, self._used + 1)[:, None] * np.sqrt(primes)) % 1
