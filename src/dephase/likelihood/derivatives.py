"""The whitened signal and its derivatives with respect to every parameter, by forward automatic differentiation."""

from functools import cache
from typing import Any

import numpy as np

from dephase.detectors.data import Data
from dephase.detectors.response import Response
from dephase.likelihood.signal import EXTRINSIC, Source, channel_strains, signal
from dephase.waveforms.model import INTRINSIC, Model

_CELLS = 512


class Whitened:
    """Real vectors whose dot product is (a|b), on cells that each merge many bins.

    Products of signals that share their fast oscillation vary slowly, so this is exact to about 1e-4 for them.
    """

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data = model, data
        f = data.frequencies
        # Noise is summed over each cell along an inspiral's spectrum, so that narrow lines count properly.
        weights = data.weights * f ** (-7 / 3)
        cell = np.minimum((_CELLS * np.log(f / f[0]) / np.log(f[-1] / f[0])).astype(int), _CELLS - 1)
        total = weights.sum(axis=0) + 1e-300
        mass = np.bincount(cell, total, _CELLS)
        self._f = np.where(mass > 0, np.bincount(cell, total * f, _CELLS) / np.where(mass > 0, mass, 1), f[0])
        self._root = np.sqrt([np.bincount(cell, row, _CELLS) for row in weights]) * self._f ** (7 / 6)

    def signal(self, source: Source) -> np.ndarray:
        """Shape (..., 2 × channels × cells)."""
        return self._real(signal(self.model, self.data, source, self._f))

    def derivatives(self, source: Source, names: list[str]) -> np.ndarray:
        """∂ signal/∂ name for one source, with shape (2 × channels × cells, len(names))."""
        every = (*INTRINSIC, *self.model.deviations, *EXTRINSIC)
        compiled = _compiled(self.model, self.data.instrument.response, every)
        slopes = np.asarray(compiled(np.array([source[name] for name in every]), self.data.orientation, self._f))
        slopes = (slopes[0] + 1j * slopes[1]).transpose(2, 0, 1) * np.exp(-2j * source["phase"])
        slopes[every.index("phase")] = -2j * signal(self.model, self.data, source, self._f)
        return self._real(slopes[[every.index(name) for name in names]]).T

    def _real(self, strain: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(strain * self._root).view(float).reshape(*strain.shape[:-2], 2 * self._root.size)


@cache
def _compiled(model: Model, response: Response, names: tuple[str, ...]) -> Any:
    from dephase.likelihood.kernel import jax, jnp

    def strains(values: Any, orientation: Any, f: Any) -> Any:
        source = dict(zip(names, values, strict=True))
        batch = {"terms": model.terms(source), "geometry": response.geometry(source, orientation)}
        channels = channel_strains(model, response, batch, f)
        return jnp.array([[h.real for h in channels], [h.imag for h in channels]])

    return jax.jit(jax.jacfwd(strains))
