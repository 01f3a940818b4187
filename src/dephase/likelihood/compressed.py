"""The likelihood by relative binning, for whole sources near a reference and for any response."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dephase.arrays import Complex
from dephase.data.observation import Data, Observation
from dephase.data.signal import as_source, count_of, envelopes_and_phases, take
from dephase.likelihood import kernel
from dephase.likelihood.overlaps import Overlaps
from dephase.likelihood.panels import PANEL, Panels
from dephase.likelihood.reference import Reference, Rule
from dephase.model import Model
from dephase.waveforms.harmonics import Harmonic, Source

FIRST_PANELS = 8
_SOURCES_AT_ONCE = 1024  # without compiling, so that each temporary array stays in the processor's cache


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
        self._rules = reference.rules(self.panels)
        self._tables = [self._table(*pair) for pair in zip(data.observations, self._rules, strict=True)]

    def __call__(self, parameters: Mapping[str, Any]) -> Any:
        return self.ln_likelihood(as_source(self.model, self.data, parameters))

    def ln_likelihood(self, source: Source) -> Any:
        """ln L of sources, in the package's own names."""
        return self.overlaps(source).ln_likelihood(self.model, source)

    def overlaps(self, source: Source) -> Overlaps:
        """Of each harmonic, with the data and with the others."""
        shape = np.broadcast_shapes(*(np.shape(value) for value in source.values()))
        count, step = count_of(source), _SOURCES_AT_ONCE if self.data.has_constant_response else 8 * kernel.batch_size()
        parts = [self._sums(take(source, np.s_[i : i + step]), min(step, count - i)) for i in range(0, count, step)]
        overlap, norm = (np.concatenate(each) for each in zip(*parts, strict=True))
        return Overlaps(overlap.reshape(*shape, -1), norm.reshape(*shape, *norm.shape[1:])).checked(self.data, source)

    def refined_for(self, sources: Source) -> "CompressedLikelihood":
        """The likelihood with more panels where the signals of these sources are least like polynomials."""
        roughness, f = np.zeros(len(self.panels)), self.panels.frequencies
        for observation, rule in zip(self.data.observations, self._rules, strict=True):
            envelope, phase = envelopes_and_phases(self.model, observation, sources, f[rule.nodes])
            ratio = (
                envelope * np.exp(-1j * (phase - rule.carrier)) * self.model.turns(sources["phase"])[..., None, :, None]
            )
            weights = np.abs(rule.norm_weights[:, 0, 0]) * f[rule.nodes] ** (-7 / 3)
            sizes = np.repeat(np.sqrt(weights.reshape(len(weights), -1, PANEL).sum(axis=2)), PANEL, axis=1)
            change = np.zeros((*ratio.shape[:-1], len(f)), complex)
            change[..., rule.nodes] = (ratio - rule.envelope) * sizes[:, None] * f[rule.nodes] ** (7 / 6)
            roughness += self.panels.roughness(change) * len(weights)
        panels = self.panels.with_roughest_split(roughness, kernel.BLOCK // PANEL)
        return CompressedLikelihood(self.model, self.data, self.reference, panels)

    def _held(self, observation: Observation) -> list[int]:
        """The places among the waveform's harmonics of those that an observation holds."""
        return [index for index, m in enumerate(self.model.waveform.orders) if observation.sees(m)]

    def _table(self, observation: Observation, rule: Rule) -> list[np.ndarray]:
        """The kernel's rows: f, the widest phase across a panel, Φ₀ and W of each harmonic, then V for n ≤ m."""
        exact = np.repeat(self.panels.is_exact, PANEL)[rule.nodes]
        widest = np.where(exact | (not self.model.waveform.traceable), np.inf, kernel.WIDEST_PANEL)
        held, rows = self._held(observation), [self.panels.frequencies[rule.nodes], widest]
        for m in held:
            rows += [rule.carrier[:, m], rule.data_weights[:, m].real, rule.data_weights[:, m].imag]
        for place, m in enumerate(held):
            rows += [part(rule.norm_weights[:, m, n]) for n in held[:place] for part in (np.real, np.imag)]
            rows.append(rule.norm_weights[:, m, m].real)
        table, padding = np.stack(np.broadcast_arrays(*rows), axis=1), -len(widest) % kernel.BLOCK
        table = np.pad(table, ((0, 0), (0, 0), (0, padding)))
        table[:, 0, len(widest) :] = rows[0][-1]
        return [np.ascontiguousarray(block) for block in np.split(table, table.shape[2] // kernel.BLOCK, axis=2)]

    def _sums(self, source: Source, count: int) -> tuple[np.ndarray, np.ndarray]:
        model, f = self.model, self.panels.frequencies
        observations, orders = self.data.observations, len(self.model.waveform.orders)
        traced = model.traceable and not any(each.detector.calibration for each in observations)
        terms = model.terms(source) if traced else None
        harmonics = None if traced else model.harmonics(source, f, timed=True)
        overlap, norm = np.zeros((count, orders), complex), np.zeros((count, orders, orders), complex)
        for observation, rule, blocks in zip(observations, self._rules, self._tables, strict=True):
            if not (held := self._held(observation)):
                continue
            sampled = (
                self._sampled([harmonics[i] for i in held], observation, source, rule.nodes, count)
                if harmonics
                else None
            )
            tree = observation.response.geometry(source, observation.orientation), terms
            shared = model.waveform if traced else None, observation.response, tree
            if self.data.has_constant_response:
                tiles = [
                    None if sampled is None else sampled[..., i : i + kernel.BLOCK]
                    for i in range(0, len(blocks) * kernel.BLOCK, kernel.BLOCK)
                ]
                sums = iter(
                    np.sum([kernel.block_overlaps(*shared, *pair) for pair in zip(tiles, blocks, strict=True)], 0)
                )
            else:
                sums = iter(kernel.compiled_overlaps(*shared, sampled, blocks, count))
            for m in held:
                overlap[:, m] += next(sums) + 1j * next(sums)
            for place, m in enumerate(held):
                for n in held[:place]:
                    norm[:, m, n] += (cross := next(sums) + 1j * next(sums))
                    norm[:, n, m] += cross.conj()
                norm[:, m, m] += next(sums)
        return overlap, norm

    def _sampled(
        self, harmonics: list[Harmonic], observation: Observation, source: Source, nodes: slice, count: int
    ) -> np.ndarray:
        """Harmonics as the kernel takes them, with shape (harmonics, 6, count, nodes), padded to whole blocks."""
        f, calibration = self.panels.frequencies, observation.detector.calibration
        size = len(f[nodes])
        table = np.zeros((len(harmonics), 6, count, size + -size % kernel.BLOCK))
        for rows, (_, plus, cross, phase, time) in zip(table, harmonics, strict=True):
            if calibration is not None:
                plus, cross = (part * Complex.of(calibration.factor(source, f)) for part in (plus, cross))
            for row, values in zip(rows, (plus.real, plus.imag, cross.real, cross.imag, phase, time), strict=True):
                row[:, :size] = np.broadcast_to(values, (count, len(f)))[:, nodes]
        return table
