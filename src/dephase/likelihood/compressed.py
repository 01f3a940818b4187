"""The likelihood on a few nodes, for batches of sources near a reference."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.data.observation import Data
from dephase.data.signal import Source, as_parameters, as_source, prepared, take
from dephase.errors import InputError
from dephase.likelihood.nodes import Reference
from dephase.model import Model

FIRST_NODES = 64
#: Radians of phase across a panel beyond which its eight Gauss nodes no longer integrate an oscillation to 1%.
_WIDEST_PANEL = 18.0
_SOURCES_AT_ONCE = 4096


class CompressedLikelihood:
    """ln L relative to noise, exact at the reference and accurate near it. See ``likelihood.nodes`` for the rule.

    ``reference`` holds one source's parameters. Further from it more ``nodes`` are needed:
    ``likelihood.refinement`` finds how many and where, as in every run. Far from it this likelihood errs low.
    """

    def __init__(
        self,
        model: Model,
        data: Data,
        reference: Mapping[str, Any] | Reference,
        nodes: int = FIRST_NODES,
        straying: np.ndarray | None = None,
    ) -> None:
        from dephase.likelihood import kernel

        if not isinstance(reference, Reference):
            reference = Reference(model, data, as_source(model, data, reference))
        self.model, self.data, self.reference, self._kernel = model, data, reference, kernel
        self.rule = rule = reference.nodes(-(-nodes // kernel.BLOCK) * kernel.BLOCK, straying)
        self.nodes, self.placed = len(rule.frequencies), straying is not None
        padding = ((0, 0), (0, -self.nodes % kernel.BLOCK))
        places = [np.pad(row, padding, "edge") for row in np.broadcast_arrays(rule.frequencies, rule.carrier)]
        weights = [np.pad(row, padding) for row in (rule.data_weights.real, rule.data_weights.imag, rule.norm_weights)]
        table = np.stack(places + weights, axis=1)
        self._blocks = [kernel.jax.device_put(b) for b in np.split(table, table.shape[2] // kernel.BLOCK, axis=2)]
        self._widest = kernel.jax.device_put(np.float64(np.inf if rule.exact else _WIDEST_PANEL))

    def __call__(self, parameters: Mapping[str, Any]) -> Any:
        overlap, norm = self.overlaps(as_source(self.model, self.data, parameters))
        return overlap.real - norm / 2

    def overlaps(self, source: Source) -> tuple[Any, Any]:
        """The complex 4 Σ d* h Δf/S and the real (h|h)."""
        shape = np.broadcast_shapes(*(np.shape(value) for value in source.values()))
        count = int(np.prod(shape))
        starts = range(0, count, _SOURCES_AT_ONCE)
        pieces = [(slice(start, start + _SOURCES_AT_ONCE), min(_SOURCES_AT_ONCE, count - start)) for start in starts]
        sums = np.concatenate([self._sums(take(source, rows), size) for rows, size in pieces], axis=1)
        if not np.isfinite(sums).all():
            culprit = as_parameters(self.data, take(source, np.argmin(np.isfinite(sums).all(axis=0))))
            values = ", ".join(f"{name} = {value:.6g}" for name, value in culprit.items())
            raise InputError(f"the waveform is not finite at {values}")
        real, imag, norm = sums.reshape(3, *shape)
        return (real + 1j * imag) * np.exp(-2j * source["phase"]), norm

    def _sums(self, source: Source, count: int) -> np.ndarray:
        layout, tables = self._kernel.packed(prepared(self.model, self.data, source), count)
        overlaps = self._kernel.block_overlaps(self.model, self.data.instrument.response, layout)
        parts = [[overlaps(table, block, self._widest) for block in self._blocks] for table in tables]
        return np.concatenate([sum(np.asarray(part) for part in row) for row in parts], axis=1)[:, :count]
