"""Fisher matrices, held as a square root and handled through its SVD.

Their condition numbers reach 1e18, where Γ = JᵀJ has lost every digit and J still has seven.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dephase.arrays import Array
from dephase.errors import InputError
from dephase.spelling import suggestion
from dephase.stats.pca import with_stable_signs

#: A singular value below this, with unit columns, is rounding error: a condition number of 1e24.
_DEGENERATE = 1e-12


def _triangle(root: np.ndarray) -> Array:
    """R of J = QR, which has the same Γ and no more rows than columns."""
    return np.linalg.qr(root, mode="r")


@dataclass(frozen=True, eq=False)
class FisherMatrix:
    """Γᵢⱼ = (∂ᵢh|∂ⱼh) over the parameters in ``names``, in their own units. Made by ``fisher``.

    ``root`` is any matrix J with Γ = JᵀJ. Adding two gives the matrix of both measurements, in which parameters of one
    name are shared: add them whole for one source in two detectors, or add their ``marginal`` for two sources.
    """

    names: tuple[str, ...]
    root: np.ndarray  # (rows, len(names))

    @property
    def matrix(self) -> np.ndarray:
        """Γ itself. Inverting it yourself loses twice the digits that ``covariance`` does."""
        return self.root.T @ self.root

    @property
    def covariance(self) -> np.ndarray:
        """Γ⁻¹. The entries that an exact degeneracy makes infinite are that."""
        factor, null = self._factors
        return np.where(np.abs(null) > 1e-8, np.copysign(np.inf, null), factor @ factor.T)

    @property
    def sigma(self) -> dict[str, float]:
        """The standard deviation of each parameter with the others marginalised; infinite in an exact degeneracy."""
        return dict(zip(self.names, np.sqrt(np.diag(self.covariance)).tolist(), strict=True))

    @property
    def degeneracies(self) -> list[tuple[str, ...]]:
        """Groups of parameters of which some combination leaves the signal unchanged, to first order."""
        linked = np.linalg.matrix_power(np.abs(self._factors[1]) > 1e-8, len(self.names))
        return sorted({tuple(np.array(self.names)[row].tolist()) for row in linked if row.any()})

    def with_priors(self, widths: Mapping[str, float]) -> FisherMatrix:
        """The matrix with a Gaussian prior of these standard deviations on some parameters."""
        self._places(widths)
        if not all(width > 0 for width in widths.values()):
            raise InputError("the width of a prior must be above 0; to hold a parameter still, use fixing")
        return self + FisherMatrix(tuple(widths), np.diag([1 / width for width in widths.values()]))

    def fixing(self, *names: str) -> FisherMatrix:
        """The matrix of the other parameters when these are known."""
        kept = np.delete(np.arange(len(self.names)), self._places(names))
        return FisherMatrix(tuple(self.names[index] for index in kept), self.root[:, kept])

    def marginal(self, *names: str) -> FisherMatrix:
        """The matrix of these parameters when the others are marginalised."""
        own, others = self.root[:, self._places(names)], self.fixing(*names).root
        basis, singular, _ = np.linalg.svd(others / (np.linalg.norm(others, axis=0) + 1e-300), full_matrices=False)
        basis = basis[:, singular > _DEGENERATE]
        left = own - basis @ (basis.T @ own)
        return FisherMatrix(names, left * (np.linalg.norm(left, axis=0) > _DEGENERATE * np.linalg.norm(own, axis=0)))

    def pca(self, *names: str) -> tuple[np.ndarray, np.ndarray]:
        """The principal components of these parameters, or of all: their widths, narrowest first, and their directions.

        The directions are unit vectors, one a row, in the order of ``names``.
        """
        _, singular, directions = np.linalg.svd(self.marginal(*names or self.names)._square)
        with np.errstate(divide="ignore"):
            return 1 / singular, with_stable_signs(directions)

    def ln_correlation_volume(self, names: Iterable[str]) -> float:
        """ln of these parameters' joint uncertainty volume over the product of their widths."""
        factor = self._factors[0][self._places(names)]
        unit_rows = factor / np.linalg.norm(factor, axis=1, keepdims=True)
        return float(np.log(np.linalg.svd(unit_rows, compute_uv=False)).sum())

    def __add__(self, other: FisherMatrix) -> FisherMatrix:
        names = tuple(dict.fromkeys((*self.names, *other.names)))
        roots = [each.root @ np.equal.outer(each.names, names) for each in (self, other)]
        return FisherMatrix(names, _triangle(np.vstack(roots)))

    def __radd__(self, zero: int) -> FisherMatrix:
        return self if zero == 0 else NotImplemented  # so that sum() works

    def __str__(self) -> str:
        return "\n".join(f"σ({name}) = {width:.4g}" for name, width in self.sigma.items())

    def _places(self, names: Iterable[str]) -> list[int]:
        for name in set(names) - set(self.names):
            raise InputError(f"the Fisher matrix has no parameter {name!r}; {suggestion(name, self.names)}")
        return [self.names.index(name) for name in names]

    @property
    def _square(self) -> np.ndarray:
        return _triangle(np.vstack([self.root, np.zeros((len(self.names),) * 2)]))

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """F with covariance F Fᵀ over the directions that the data fix, and the projector onto those they do not."""
        norms = np.linalg.norm(self.root, axis=0)
        norms = np.where(norms > 0, norms, np.inf)
        _, singular, rows = np.linalg.svd(self._square / norms)
        fixed = singular > _DEGENERATE * singular[0]
        return rows[fixed].T / singular[fixed] / norms[:, None], rows[~fixed].T @ rows[~fixed]
