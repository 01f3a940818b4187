"""The whitened signal and its derivatives with respect to every parameter, by forward automatic differentiation.

The dual numbers are NumPy's complex ones: with a step h so small that h² vanishes beside 1, the imaginary part of
y(x + ih) is h y'(x) to the last digit (Squire and Trapp 1998). Nothing is subtracted, and nothing is compiled, which
for jax.jacfwd takes 3 to 20 s for each model. It asks that real formulas avoid abs, and that complex values be held as
``Complex``. A waveform that cannot take such a step, as LAL's cannot, is differenced, and the result enters as one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dephase.arrays import Array, Complex
from dephase.data.observation import Data, Observation
from dephase.data.signal import as_source, received
from dephase.model import Model
from dephase.parameters import PARAMETERS
from dephase.waveforms.harmonics import Harmonic, Source

CELLS = 512
_STEP = 1e-60
#: A difference changes the phase by at most this many radians, and a parameter by at most this share of its size.
_PHASE_STEP, _RELATIVE_STEP = 1e-3, 1e-5
#: Two harmonics whose times differ by more than this share of a cell's 1/Δf are orthogonal within it.
_RESOLVED_BEAT = 0.25


class _Cells(NamedTuple):
    observation: Observation
    frequencies: np.ndarray  # (cells,) Hz
    root: np.ndarray  # (channels, cells): the root of each cell's weight
    together: np.ndarray  # (cells,): whether the harmonics add up there, or count apart


class Whitened:
    """Real vectors whose dot product is (a|b), on cells that each merge many bins.

    Products of signals that share their fast oscillation vary slowly, so this is exact to about 1e-4 for them. A model
    with several harmonics needs a ``source`` like those to come, to know where the harmonics beat too fast to
    interfere.
    """

    def __init__(self, model: Model, data: Data, source: Source | None = None, cells: int = CELLS) -> None:
        self.model, self.data, self._cells = model, data, []
        for each in data.observations:
            f = each.frequencies
            # Noise is summed over each cell along an inspiral's spectrum, so that narrow lines count properly.
            weights = each.weights * f ** (-7 / 3)
            cell = np.minimum((cells * np.log(f / f[0]) / np.log(f[-1] / f[0])).astype(int), cells - 1)
            total = weights.sum(axis=0) + 1e-300
            used = np.bincount(cell, minlength=cells) > 0
            centres = np.bincount(cell, total * f, cells)[used] / np.bincount(cell, total, cells)[used]
            root = np.sqrt([np.bincount(cell, row, cells)[used] for row in weights]) * centres ** (7 / 6)
            together = np.ones(len(centres), bool)
            orders = {*model.waveform.orders, *(data.injected_model or model).waveform.orders}
            if source is not None and len(orders) > 1:
                beats = np.ptp([model.time(source, centres, m) for m in orders], axis=0)
                together = (beats * np.gradient(centres) < _RESOLVED_BEAT) | (
                    np.bincount(cell, minlength=cells)[used] == 1
                )
            self._cells.append(_Cells(each, centres, root, together))

    def signal(self, source: Source) -> np.ndarray:
        """With shape (..., values), for sources of shape (...)."""
        return np.concatenate(
            [self._real(cells, _strains(self.model, cells, source, source)[0]) for cells in self._cells], axis=-1
        )

    def injected(self) -> np.ndarray:
        """``signal`` of the data's injection, which another model may have made."""
        model, injection = self.data.injected_model, self.data.injection
        assert injection is not None
        source, orders, parts = as_source(model, self.data, injection), self.model.waveform.orders, []
        for cells in self._cells:
            own = dict(zip(model.waveform.orders, _strains(model, cells, source, source)[0], strict=True))
            # A harmonic that this model lacks can be fitted only where it interferes with the dominant one.
            own[2] = own[2] + cells.together * sum(strain for m, strain in own.items() if m not in orders)
            parts.append(self._real(cells, np.array([own.get(m, 0 * own[2]) for m in orders])))
        return np.concatenate(parts)

    def derivatives(self, source: Source, names: Sequence[str], units: Mapping[str, float] | None = None) -> np.ndarray:
        """∂ signal/∂ name for one source, with shape (values, len(names)).

        ``units`` has a typical size of any parameter for which that is not 1, to set the steps of differences.
        """
        sizes = {name: max(abs(float(source[name])), (units or {}).get(name, 1.0)) for name in names}
        steps = dict(zip(names, 1j * _STEP * np.eye(len(names)), strict=True))
        moved, parts = {name: value + steps.get(name, 0) for name, value in source.items()}, []
        for cells in self._cells:
            strains, slopes = _strains(self.model, cells, source, moved, sizes)
            if "phase" in names:
                turning = 1j * self.model.waveform.handedness * np.array(self.model.waveform.orders)
                slopes[names.index("phase")] = strains[0] * turning[:, None, None]
            parts.append(self._real(cells, slopes))
        return np.concatenate(parts, axis=-1).T

    def _real(self, cells: _Cells, strains: np.ndarray) -> np.ndarray:
        strains = strains * cells.root
        parts = [strains[..., cells.together].sum(axis=-3), strains[..., ~cells.together]]
        flat = [part.reshape(*strains.shape[:-3], np.prod(part.shape[strains.ndim - 3 :])) for part in parts]
        return np.ascontiguousarray(np.concatenate(flat, axis=-1)).view(float)


def _strains(
    model: Model, cells: _Cells, source: Source, moved: Source, sizes: Mapping[str, float] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each harmonic in each channel, shape (..., harmonics, channels, cells), and the slope along each step."""
    observation, f = cells.observation, cells.frequencies
    if model.traceable or not sizes:
        harmonics = model.harmonics(moved, f, observation.response.moves)
    else:
        harmonics = _differenced(model, source, sizes, f)
    geometry, rows = observation.response.geometry(moved, observation.orientation), []
    for harmonic in harmonics:
        channels = received(observation.response, geometry, harmonic, f)
        rows.append([a * Complex.lagging(phase) * observation.sees(harmonic.m) for a, phase in channels])
    real, imag = (
        np.moveaxis(np.array([[getattr(h, part) for h in row] for row in rows]), (0, 1), (-3, -2))
        for part in ("real", "imag")
    )
    turns = model.turns(source["phase"])[..., None, None]
    return (real.real + 1j * imag.real) * turns, (real.imag + 1j * imag.imag) * (turns / _STEP)


def _differenced(model: Model, source: Source, typical: Mapping[str, float], f: np.ndarray) -> list[Harmonic]:
    """The harmonics of one source, with their central differences along each name as a complex step."""
    names, rows = list(typical), np.eye(len(typical))

    def moved(sizes: np.ndarray) -> dict[str, Array]:
        """The source moved both ways along each name, shape (2, names), without leaving any physical range."""
        values = dict(source)
        for name, row, size in zip(names, rows, sizes, strict=True):
            limits = (PARAMETERS[name].minimum, PARAMETERS[name].maximum) if name in PARAMETERS else (-np.inf, np.inf)
            values[name] = np.clip(source[name] + np.outer([size, -size], row), *limits)
        return values | model.intrinsic(values)

    sizes = _RELATIVE_STEP * np.array(list(typical.values()))
    ends = moved(sizes)
    changes = np.ptp(np.broadcast_to(model.phase(ends, f), (2, len(names), len(f))), axis=0).max(axis=1)
    ends = moved(sizes * np.minimum(_PHASE_STEP / (changes + 1e-300), 1))
    widths = np.array([ends[name][0, index] - ends[name][1, index] for index, name in enumerate(names)])[:, None]

    def stepped(centre: Array, pair: Array) -> np.ndarray:
        pair = np.broadcast_to(pair, (2, len(names), len(f)))
        return centre + 1j * _STEP * (pair[0] - pair[1]) / widths

    return [
        Harmonic(
            own.m,
            *(
                Complex(stepped(a.real, b.real), stepped(a.imag, b.imag))
                for a, b in zip(own[1:3], pair[1:3], strict=True)
            ),
            *map(stepped, own[3:], pair[3:], strict=False),
        )
        for own, pair in zip(model.harmonics(source, f, True), model.harmonics(ends, f, True), strict=True)
    ]
