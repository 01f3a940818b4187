"""The likelihood by relative binning, for whole sources near a reference and for any response."""

from collections.abc import Mapping
from copy import copy
from itertools import combinations
from typing import Any

import numpy as np

from dephase.arrays import Array, Complex
from dephase.data.observation import Data
from dephase.data.signal import as_source, count_of, envelopes_and_phases, take
from dephase.likelihood import kernel
from dephase.likelihood.expansion import Expansion
from dephase.likelihood.modes import has_aligned_modes
from dephase.likelihood.overlaps import Overlaps
from dephase.likelihood.panels import PANEL, Panels
from dephase.likelihood.reference import Reference, Rule
from dephase.model import Model
from dephase.waveforms.harmonics import Harmonic, Source

FIRST_PANELS = 8
_SOURCES_AT_ONCE = 1024  # without compiling, so that each temporary array stays in the processor's cache
_DEGREES = (3, 4)  # of an expansion, in the order in which they are tried
_FEWEST_TO_EXPAND = 16  # different sources


class CompressedLikelihood:
    """ln L relative to noise, exact at the reference and accurate near it. See ``reference.Rule`` for the sums.

    ``reference`` holds one source's parameters. Further from it more ``panels`` are needed: ``likelihood.refinement``
    finds how many and where, as in every run. Far from it this likelihood errs low.
    """

    def __init__(
        self, model: Model, data: Data, reference: Mapping[str, Any] | Reference, panels: Panels | int = FIRST_PANELS
    ) -> None:
        if not isinstance(reference, Reference):
            reference = Reference(model, data, as_source(model, data, reference))
        self.model, self.data, self.reference = model, data, reference
        self.panels = panels if isinstance(panels, Panels) else reference.smooth_panels(panels)
        #: What stands in for the waveform at the sources that it covers. See ``expanded_for``.
        self.expansion: Expansion | None = None
        self._rules = reference.rules(self.panels)
        self._tables = [self._blocks(rule) for rule in self._rules]
        self._is_calibrated = not any(each.detector.calibration for each in data.observations)

    def __call__(self, parameters: Mapping[str, Any]) -> Any:
        return self.ln_likelihood(as_source(self.model, self.data, parameters))

    def ln_likelihood(self, source: Source) -> Any:
        """ln L of sources, in the package's own names."""
        return self.overlaps(source).ln_likelihood(self.model, source)

    def overlaps(self, source: Source) -> Overlaps:
        """Of each harmonic, with the data and with the others."""
        shape, count = np.broadcast_shapes(*(np.shape(value) for value in source.values())), count_of(source)
        orders = len(self.model.waveform.orders)
        step = _SOURCES_AT_ONCE if self.data.has_constant_response else 8 * kernel.batch_size(orders)
        overlap, norm = np.empty((count, orders), complex), np.empty((count, orders, orders), complex)
        covered = np.broadcast_to(self.expansion.covers(source) if self.expansion else False, count)
        for expansion, rows in ((self.expansion, np.flatnonzero(covered)), (None, np.flatnonzero(~covered))):
            for part in (rows[first : first + step] for first in range(0, len(rows), step)):
                overlap[part], norm[part] = self._sums(take(source, part), len(part), expansion)
        return Overlaps(overlap.reshape(*shape, -1), norm.reshape(*shape, orders, orders)).checked(self.data, source)

    def refined_for(self, sources: Source) -> CompressedLikelihood:
        """The likelihood with more panels where the signals of these sources are least like polynomials."""
        roughness, f = np.zeros(len(self.panels)), self.panels.frequencies
        for rule in self._rules:
            envelope, phase = envelopes_and_phases(self.model, rule.observation, sources, f[rule.nodes])
            ratio = (
                envelope * np.exp(-1j * (phase - rule.carrier)) * self.model.turns(sources["phase"])[..., None, :, None]
            )
            weights = np.abs(np.einsum("cmmk->cmk", rule.norm_weights)) * f[rule.nodes] ** (-7 / 3)
            sizes = np.repeat(np.sqrt(weights.reshape(*weights.shape[:2], -1, PANEL).sum(axis=-1)), PANEL, axis=-1)
            change = np.zeros((*ratio.shape[:-1], len(f)), complex)
            change[..., rule.nodes] = (ratio - rule.envelope) * sizes * f[rule.nodes] ** (7 / 6)
            roughness += self.panels.roughness(change) * len(weights)
        panels = self.panels.with_roughest_split(roughness, kernel.BLOCK // PANEL)
        return CompressedLikelihood(self.model, self.data, self.reference, panels)

    def expanded_for(self, sources: Source, tolerance: Array) -> CompressedLikelihood | None:
        """The likelihood with an ``Expansion`` in place of a costly waveform, around a flat batch of sources.

        There is none unless it reproduces ln L at all of those to within ``tolerance`` nats. Sources far from them
        still get the waveform itself.
        """
        if not self.may_expand or len(np.unique(sources["chirp_mass"])) < _FEWEST_TO_EXPAND:
            return None
        exact, expanded = self.ln_likelihood(sources), copy(self)
        for degree in _DEGREES:
            expanded.expansion = Expansion(self.model, sources, self.panels.frequencies, degree)
            if np.all(np.abs(expanded.ln_likelihood(sources) - exact) < tolerance):
                return expanded
        return None

    @property
    def may_expand(self) -> bool:
        """Whether the waveform is of the kind that an ``Expansion`` can stand in for."""
        return has_aligned_modes(self.model) and self._is_calibrated

    def _blocks(self, rule: Rule) -> list[np.ndarray]:
        """The kernel's rows: f, the widest phase across a panel, each harmonic's Φ₀, W and V, then each pair's V."""
        exact = np.repeat(self.panels.is_exact, PANEL)[rule.nodes]
        widest = np.where(exact | (not self.model.waveform.traceable), np.inf, kernel.WIDEST_PANEL)
        rows = [self.panels.frequencies[rule.nodes], widest]
        own = np.einsum("cmmk->cmk", rule.norm_weights).real
        for values in (rule.carrier, rule.data_weights.real, rule.data_weights.imag, own):
            rows += list(values.swapaxes(0, 1))
        for m, n in combinations(range(own.shape[1]), 2):
            rows += [rule.norm_weights[:, m, n].real, rule.norm_weights[:, m, n].imag]
        table, padding = np.stack(np.broadcast_arrays(*rows), axis=1), -len(widest) % kernel.BLOCK
        table = np.pad(table, ((0, 0), (0, 0), (0, padding)))
        table[:, 0, len(widest) :] = rows[0][-1]
        return [np.ascontiguousarray(block) for block in np.split(table, table.shape[2] // kernel.BLOCK, axis=2)]

    def _sums(self, source: Source, count: int, expansion: Expansion | None) -> tuple[np.ndarray, np.ndarray]:
        """zₘ and Nₘₙ of a flat batch of sources."""
        model, orders, sums = self.model, len(self.model.waveform.orders), np.zeros(())
        traced = model.traceable and self._is_calibrated
        moves = any(rule.observation.response.moves for rule in self._rules)
        terms = model.terms(source) if traced else None
        expanded = expansion.filler(source, count) if expansion else None
        harmonics = [] if traced or expanded else model.harmonics(source, self.panels.frequencies, moves)
        for rule, blocks in zip(self._rules, self._tables, strict=True):
            response = rule.observation.response
            waveform = model.waveform if traced else expanded or self._filler(harmonics, rule, source, count)
            tree = response.geometry(source, rule.observation.orientation), terms
            sums = sums + kernel.summed_overlaps(waveform, response, tree, blocks, rule.nodes, (orders, count))
        real, imag, own = sums[: 3 * orders].reshape(3, orders, count).swapaxes(1, 2)
        norm, (m, n) = own[..., None] * np.eye(orders, dtype=complex), np.triu_indices(orders, 1)
        norm[:, m, n] = (sums[3 * orders :: 2] + 1j * sums[3 * orders + 1 :: 2]).T
        norm[:, n, m] = norm[:, m, n].conj()
        return real + 1j * imag, norm

    def _filler(self, harmonics: list[Harmonic], rule: Rule, source: Source, count: int) -> kernel.Fill:
        """What fills the kernel's tiles from harmonics on all the nodes, with a detector's calibration."""
        f, calibration = self.panels.frequencies, rule.observation.detector.calibration
        factor = None if calibration is None else Complex.of(calibration.factor(source, f))
        parts = []
        for _, plus, cross, phase, time in harmonics:
            plus, cross = (plus, cross) if factor is None else (plus * factor, cross * factor)
            rows = (plus.real, plus.imag, cross.real, cross.imag, phase, 0.0 if time is None else time)
            parts.append([np.broadcast_to(values, (count, len(f))) for values in rows])

        def fill(tile: np.ndarray, sources: slice, nodes: slice) -> None:
            for rows, own in zip(tile.swapaxes(0, 1), parts, strict=True):
                for row, values in zip(rows, own, strict=True):
                    row[...] = values[sources, nodes]

        return fill
