"""Polynomials in a source's parameters, fitted to a waveform that is costly to compute."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from dephase.arrays import Array
from dephase.parameters import PARAMETERS
from dephase.waveforms.harmonics import Source

_POINTS_PER_MONOMIAL = 2.5


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions P₀(x) + Σ yₙ Pₙ(x) of a source near a ``centre``.

    x is the offset in the ``curved`` parameters, in units of ``axes``: a matrix whose rows are the principal axes of
    the ellipsoid on which the fit is made. P₀ has the given ``degree``. Each yₙ is the offset in a parameter in which
    the function is linear, over its entry of ``steps``, and its Pₙ has one degree less.
    """

    centre: Source
    curved: tuple[str, ...]
    axes: np.ndarray
    steps: Mapping[str, float]
    degree: int

    @cached_property
    def design(self) -> dict[str, Array]:
        """The sources to compute, with shape (1 + linear parameters, points). Each row after the first takes a step."""
        size, count, rng = len(self.curved), self._points, np.random.default_rng(0)
        # Points crowd towards the surface, where a polynomial's error would otherwise be largest.
        x = rng.standard_normal((count, size))
        x *= rng.random((count, 1)) ** (0.5 / max(size, 1)) / np.linalg.norm(x, axis=1, keepdims=True)
        sources, rows = dict(self.centre), np.eye(1 + len(self.steps))[:, :, None]
        for name, offset in zip(self.curved, (x @ self.axes).T, strict=True):
            # A point beyond a physical limit is reflected in it.
            value, limits = self.centre[name] + offset, PARAMETERS[name]
            sources[name] = 2 * np.clip(value, limits.minimum, limits.maximum) - value + 0 * rows[0]
        for (name, step), row in zip(self.steps.items(), rows[1:], strict=True):
            sources[name] = self.centre[name] + step * row + np.zeros(count)
        return sources

    def offsets(self, source: Source) -> np.ndarray:
        """x, with shape (..., curved parameters)."""
        offsets = np.broadcast_arrays(np.zeros(()), *(source[name] - self.centre[name] for name in self.curved))
        return np.stack(offsets, axis=-1)[..., 1:] @ self._inverse

    def features(self, source: Source) -> np.ndarray:
        """The terms, with shape (..., terms). Those of P₀ come first."""
        monomials = self._monomials(source)
        linear = [(source[name] - self.centre[name]) / step for name, step in self.steps.items()]
        shape = np.broadcast_shapes(monomials.shape[1:], *map(np.shape, linear))
        monomials = np.expand_dims(monomials, tuple(range(1, len(shape) + 2 - monomials.ndim)))
        parts = [monomials, *(monomials[: self._sizes[-2]] * y for y in linear)]
        return np.moveaxis(np.concatenate([np.broadcast_to(p, (len(p), *shape)) for p in parts]), 0, -1)

    def fitted(self, values: np.ndarray, changes: np.ndarray | None = None) -> np.ndarray:
        """The coefficient of each term, with shape (terms, ...).

        ``values``, with shape (points, ...), are those at the first row of the ``design``. ``changes``, with shape
        (linear parameters, points, ...), are what each step adds to them. Without these, only P₀ is fitted.
        """
        whole, lower = self._solvers
        parts = [np.tensordot(lower, change, 1) for change in (() if changes is None else changes)]
        # The fit is to differences, so that its rounding is not that of a phase of millions of radians.
        first = np.tensordot(whole, values - values[0], 1)
        first[0] += values[0]
        return np.concatenate([first, *parts])

    @property
    def _points(self) -> int:
        return int(_POINTS_PER_MONOMIAL * self._sizes[-1])

    @cached_property
    def _sizes(self) -> list[int]:
        """The number of monomials up to each degree."""
        return [sum(len(powers) <= degree for powers in self._powers) for degree in range(self.degree + 1)]

    @cached_property
    def _powers(self) -> list[tuple[int, ...]]:
        """Each monomial as the places of its factors in x, in order of degree."""
        places = range(len(self.curved))
        return [each for degree in range(self.degree + 1) for each in combinations_with_replacement(places, degree)]

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.axes)

    @cached_property
    def _solvers(self) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares solvers for P₀ and for each Pₙ."""
        first = self._monomials({name: self.design[name][0] for name in self.curved})
        monomials = np.broadcast_to(first.T, (self._points, self._sizes[-1]))
        return np.linalg.pinv(monomials), np.linalg.pinv(monomials[:, : self._sizes[-2]])

    def _monomials(self, source: Source) -> np.ndarray:
        """With shape (monomials, ...)."""
        x = np.moveaxis(self.offsets(source), -1, 0)
        values: dict[tuple[int, ...], np.ndarray] = {(): np.ones(x.shape[1:])}
        for powers in self._powers[1:]:
            values[powers] = values[powers[:-1]] * x[powers[-1]]
        return np.array(list(values.values()))
