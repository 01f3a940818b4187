"""Relative binning (Zackay, Dai and Venumadhav, arXiv:1806.08792), with a polynomial on each bin in place of a line.

A template divided by the phase of a similar one varies slowly with frequency. The band is cut into panels, and on each
a polynomial in ln f through eight Gauss nodes reproduces that ratio u. With ℓₖ the Lagrange polynomials, any sum over
the data's frequencies becomes a sum over nodes:

    Σ w(f) u(f) = Σ Wₖ u(fₖ),      Wₖ = Σ w(f) ℓₖ(f)
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import factorial

import numpy as np
from numpy.polynomial import legendre

from dephase.arrays import phasor

PANEL = 8  # nodes
_GAUSS, _GAUSS_WEIGHTS = legendre.leggauss(PANEL)
#: Row j holds the coefficient of Legendre's Pⱼ in each Lagrange polynomial.
_LAGRANGE = (np.arange(PANEL) + 0.5)[:, None] * legendre.legvander(_GAUSS, PANEL - 1).T * _GAUSS_WEIGHTS
#: Row j holds the coefficient of xʲ in each.
_POWERS = np.linalg.inv(np.vander(_GAUSS, increasing=True))
#: Neighbouring frequencies further apart than this ratio belong to different bands, as those of space and ground do.
_GAP = 1.5
#: Radians of exp(-2πift) across a panel on which a time series is summed. The polynomial then errs by 5e-6.
_SERIES_RADIANS = 3.0
_COARSE_CELLS = 64


def interpolation_error(radians: np.ndarray) -> np.ndarray:
    """The relative error of the polynomial for an oscillation that turns this far across a panel."""
    return np.minimum(2 * (radians / 4) ** PANEL / factorial(PANEL), 1.0)


def radians_allowed(error: np.ndarray | float) -> np.ndarray:
    """The inverse of ``interpolation_error``."""
    return 4 * (np.minimum(error, 1.0) * factorial(PANEL) / 2) ** (1 / PANEL)


@dataclass(frozen=True, eq=False)
class Panels:
    """Consecutive runs of a grid's frequencies. A panel of eight or fewer has them as its nodes, and is exact."""

    grid: np.ndarray  # (n,) Hz, increasing
    edges: np.ndarray  # (panels + 1,) indices into the grid

    @classmethod
    def following(cls, grid: np.ndarray, measure: np.ndarray, first: int = 0, last: int | None = None) -> Panels:
        """One panel for each unit of a ``measure`` that rises along the grid, between two indices."""
        last = len(grid) if last is None else last
        steps = np.minimum(np.diff(measure[first:last], prepend=measure[first]), 1 / PANEL)
        total = np.cumsum(steps)
        count = max(int(np.ceil(total[-1] - 1e-6)), 1)
        edges = first + np.searchsorted(total, np.arange(1, count) * (total[-1] / count))
        gaps = first + 1 + np.flatnonzero(grid[first + 1 : last] > _GAP * grid[first : last - 1])
        return cls(grid, np.unique(np.concatenate([[first, last], edges, gaps])))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def is_exact(self) -> np.ndarray:
        """For each panel, whether its nodes are the grid's own frequencies."""
        return np.diff(self.edges) <= PANEL

    @cached_property
    def limits(self) -> np.ndarray:
        """ln f of each panel's first and last frequency, shape (2, panels)."""
        return np.log(self.grid[[self.edges[:-1], self.edges[1:] - 1]])

    @cached_property
    def frequencies(self) -> np.ndarray:
        """The nodes in Hz, shape (8 × panels,). An exact panel with fewer than eight repeats its last."""
        gauss = np.exp(self.limits.mean(axis=0)[:, None] + np.diff(self.limits, axis=0).T / 2 * _GAUSS)
        own = self.grid[np.minimum(self.edges[:-1, None] + np.arange(PANEL), self.edges[1:, None] - 1)]
        return np.where(self.is_exact[:, None], own, gauss).ravel()

    def projected(self, values: np.ndarray, power: float = 0.0) -> np.ndarray:
        """The weights Wₖ of values over the grid, shape (..., n), for a u that falls roughly as f^-power."""
        basis = self._basis.astype(values.real.dtype, copy=False)
        values = values[..., self.edges[0] : self.edges[-1]]
        if power:
            values = values * (self.grid[self.edges[0] : self.edges[-1]] ** -power).astype(basis.dtype)
        rows = values.reshape(-1, values.shape[-1])
        parts = [rows[:, a:b] @ basis[a:b] for a, b in pairwise((self.edges - self.edges[0]).tolist())]
        weights = np.concatenate(parts, axis=1).reshape(*values.shape[:-1], -1)
        return weights * (self.frequencies**power).astype(basis.dtype) if power else weights

    def projected_series(self, values: np.ndarray, times: np.ndarray, centre: float = 0.0) -> np.ndarray:
        """``projected`` for values exp(-2πi(f - centre)t) at each of the times, with shape (rows, nodes, times).

        ``values`` has shape (rows, n). The result is in single precision.
        """
        middle, reach = (times[0] + times[-1]) / 2, (times[-1] - times[0]) / 2
        widths = np.diff(np.exp(self.limits), axis=0)[0]
        fine = self.split(np.maximum(np.ceil(2 * np.pi * reach * widths / _SERIES_RADIANS), 2))
        weights = fine.projected(values * phasor(2 * np.pi * (self.grid - centre) * middle)).astype(np.complex64)
        starts = PANEL * np.searchsorted(fine.edges, self.edges)
        basis = self._basis_at(fine.frequencies, np.repeat(np.arange(len(self)), np.diff(starts)))
        weighted = weights[:, None] * basis.T.astype(np.float32)
        turns = phasor(2 * np.pi * np.outer(fine.frequencies - centre, times - middle))
        return np.concatenate([weighted[..., a:b] @ turns[a:b] for a, b in pairwise(starts.tolist())], axis=1)

    def roughness(self, values: np.ndarray) -> np.ndarray:
        """For each panel, the mean square of the highest polynomials in values at the nodes, shape (..., nodes).

        It is large where the next polynomials, which the panel leaves out, are large too.
        """
        highest = values.reshape(-1, len(self), PANEL) @ _LAGRANGE[-2:].T
        return np.mean(np.abs(highest) ** 2 @ [0.1, 1.0], axis=0) * ~self.is_exact

    def split(self, pieces: np.ndarray | float) -> Panels:
        """With each panel cut into this many, but into no more than make it exact."""
        sizes = np.diff(self.edges)
        counts = np.minimum(pieces, -(-sizes // PANEL)).astype(int)
        panel = np.repeat(np.arange(len(self)), counts)
        place = np.arange(len(panel)) - (np.cumsum(counts) - counts)[panel]
        return Panels(self.grid, np.append(self.edges[panel] + sizes[panel] * place // counts[panel], self.edges[-1]))

    def with_roughest_split(self, roughness: np.ndarray, multiple: int = 1) -> Panels:
        """With the panels halved that hold most of the roughness, and more to make their number a ``multiple``."""
        order = np.argsort(-roughness)
        count = 1 + int(np.searchsorted(np.cumsum(roughness[order]), 0.8 * roughness.sum()))
        count += -(len(self) + count) % multiple
        return self.split(1 + np.isin(np.arange(len(self)), order[:count]))

    @cached_property
    def _basis(self) -> np.ndarray:
        panel = np.repeat(np.arange(len(self)), np.diff(self.edges))
        return self._basis_at(self.grid[self.edges[0] : self.edges[-1]], panel)

    def _basis_at(self, f: np.ndarray, panel: np.ndarray) -> np.ndarray:
        """The eight Lagrange polynomials of these panels at frequencies inside them, with shape (n, 8)."""
        low, high = self.limits
        x = (np.log(f) - ((low + high) / 2)[panel]) * (2 / (high - low + 1e-300))[panel]
        powers = np.ones((PANEL, len(f)))
        for row in range(1, PANEL):
            np.multiply(powers[row - 1], x * ~self.is_exact[panel] if row == 1 else powers[1], out=powers[row])
        basis, exact = powers.T @ _POWERS, self.is_exact[panel]
        basis[exact] = np.eye(PANEL)[np.searchsorted(self.grid, f[exact]) - self.edges[panel[exact]]]
        return basis


@dataclass(frozen=True, eq=False)
class CoarseGrid:
    """A few dozen frequencies, about evenly spaced in ln f, on which the phases of two sources are compared."""

    grid: np.ndarray  # (n,) Hz: the data's frequencies
    indices: np.ndarray  # of the coarse frequencies in it

    @classmethod
    def of(cls, grid: np.ndarray) -> CoarseGrid:
        """For the data's increasing frequencies."""
        length = np.cumsum(np.diff(np.log(grid), prepend=np.log(grid[0])).clip(max=np.log(_GAP) / 4))
        indices = np.searchsorted(length, np.linspace(0, length[-1], _COARSE_CELLS + 1))
        return cls(grid, np.unique(np.minimum(indices, len(grid) - 1)))

    @cached_property
    def frequencies(self) -> np.ndarray:
        """In Hz, from the data's first to its last."""
        return self.grid[self.indices]

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Values over the data's frequencies, shape (..., n), each added to the nearest coarse frequency."""
        return np.add.reduceat(values, np.append(0, (self.indices[1:] + self.indices[:-1] + 1) // 2), axis=-1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A cumulative quantity at the coarse frequencies, interpolated to the data's."""
        return np.interp(np.arange(len(self.grid)), self.indices, values)

    def smooth_measure(self, power: np.ndarray, panels: float) -> np.ndarray:
        """A measure for this many ``Panels``: narrow ones where a signal has its power, but some everywhere."""
        widths = np.diff(np.log(self.frequencies)).clip(max=np.log(_GAP))
        density = ((power[1:] + power[:-1]) / widths) ** 0.25
        measure = np.append(0, np.cumsum((density + 0.3 * density.max() + 1e-300) * widths))
        return self.spread(measure * (panels / measure[-1]))

    def dephasing_measure(self, phases: np.ndarray, power: np.ndarray, tolerance: float) -> np.ndarray:
        """A measure for ``Panels`` that follow each of some phases, shape (sources, coarse frequencies), in radians.

        ``power`` is the SNR² at each coarse frequency, of each source or of all. The error of ln L is then about
        ``tolerance``. The ends of the band that hold too little power to matter are left out.
        """
        below = np.cumsum(power, axis=-1)
        matters = np.minimum(below[..., 1:], below[..., -1:] - below[..., :-1] + power[..., :-1]) > tolerance**2
        size = np.sqrt((power[..., 1:] + power[..., :-1]) * power.shape[-1] / 2) + 1e-300
        steps = np.abs(np.diff(phases)) * matters / radians_allowed(tolerance / size)
        return self.spread(np.append(0, np.cumsum(np.atleast_2d(steps).max(axis=0))))
