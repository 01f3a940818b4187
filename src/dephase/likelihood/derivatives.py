"""The whitened signal and its derivatives with respect to every parameter, by forward automatic differentiation.

The dual numbers are NumPy's complex ones: with a step h so small that h² vanishes beside 1, the imaginary part of
y(x + ih) is h y'(x) to the last digit. Nothing is subtracted, and nothing is compiled, which for jax.jacfwd takes
3 to 20 s for each model. It asks that real formulas avoid abs, and that complex values be held as ``Complex``.
"""

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import Source, channel_strains, prepared, signal
from dephase.model import Model

_CELLS = 512
_STEP = 1e-60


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
        steps = dict(zip(names, 1j * _STEP * np.eye(len(names)), strict=True))
        batch = prepared(self.model, self.data, {name: value + steps.get(name, 0) for name, value in source.items()})
        channels = channel_strains(self.model, self.data.instrument.response, batch, self._f)
        slopes = np.zeros((len(names), *self._root.shape), complex)
        for channel, h in enumerate(channels):
            slopes[:, channel] = (h.real.imag + 1j * h.imag.imag) * (np.exp(-2j * source["phase"]) / _STEP)
        if "phase" in names:
            slopes[names.index("phase")] = -2j * signal(self.model, self.data, source, self._f)
        return self._real(slopes).T

    def _real(self, strain: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(strain * self._root).view(float).reshape(*strain.shape[:-2], 2 * self._root.size)
