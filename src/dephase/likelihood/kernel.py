"""The inner loop of ``CompressedLikelihood``: overlaps of a batch of sources on one block of nodes.

A response that changes along the signal takes hundreds of operations at each node, so JAX compiles the loop for it.
Shapes are fixed and everything else is an argument, so a new source, seed, prior or number of nodes compiles nothing.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations, cycle
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Complex, double_precision, namespace
from dephase.detectors.response import Response
from dephase.likelihood.panels import PANEL
from dephase.waveforms.harmonics import Harmonic, Waveform

# Splitting so small a program between cores costs more than it gains. Callers split the batches instead.
COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

BLOCK = 32  # nodes
#: Radians of phase across a panel beyond which its eight Gauss nodes no longer integrate an oscillation to 1%.
WIDEST_PANEL = 18.0
_ALIGNMENT = 64  # bytes. XLA reads an array that starts on such a boundary in place, and copies any other.

#: Fills a tile of shape (6, harmonics, sources, nodes), given which sources of a batch and which nodes. Its rows are
#: the two parts of plus and of cross, then Ψ and t_f.
Fill = Callable[[np.ndarray, slice, slice], None]


@cache
def batch_size(harmonics: int = 1) -> int:
    """The number of sources that a compiled kernel takes, so that its arrays stay in the processor's cache."""
    import jax

    return 512 // harmonics if jax.default_backend() == "cpu" else 4096


def summed_overlaps(
    waveform: Waveform | Fill,
    response: Response,
    tree: Any,
    blocks: list[np.ndarray],
    nodes: slice,
    shape: tuple[int, int],
) -> np.ndarray:
    """``block_overlaps`` summed over the ``blocks`` that hold some ``nodes``, for a ``shape`` of (harmonics, sources).

    ``tree`` holds the sources' geometry and their terms of the ``waveform``. A function that fills tiles may take the
    place of a waveform that cannot be traced. A constant response is cheap, and is not compiled.
    """
    fill, traced = (waveform, None) if callable(waveform) else (None, waveform)
    (harmonics, count), parts = shape, []
    batch = count if response.is_constant else batch_size(harmonics)
    # One tile serves every call, each of which has ended before the next begins.
    values = _aligned((6, harmonics, batch if fill else 0, BLOCK))

    def tile(rows: slice, index: int) -> np.ndarray | None:
        if fill is None:
            return None
        first = nodes.start + index * BLOCK
        height, width = min(rows.stop, count) - rows.start, min(nodes.stop - first, BLOCK)
        fill(values[..., :height, :width], rows, slice(first, first + width))
        values[..., height:, :] = values[..., width:] = 0
        return values

    if response.is_constant:
        each = (block_overlaps(traced, response, tree, tile(slice(0, count), i), b) for i, b in enumerate(blocks))
        return sum(each, np.zeros(()))

    import jax

    leaves, layout = jax.tree.flatten(tree)
    table = np.empty((len(leaves), count + -count % batch))
    for row, leaf in zip(table, leaves, strict=True):
        row[:count] = leaf
    table[:, count:] = table[:, :1]
    compiled = _compiled(traced, response, layout)
    with double_precision():
        for rows in (slice(first, first + batch) for first in range(0, count, batch)):
            part = jax.device_put(table[:, rows].copy())
            sums = (compiled(part, tile(rows, index), block) for index, block in enumerate(blocks))
            parts.append(sum(map(np.asarray, sums)))
    return np.concatenate(parts, axis=1)[:, :count]


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    size = int(np.prod(shape))
    memory = np.empty(size + _ALIGNMENT // 8)
    first = -memory.ctypes.data % _ALIGNMENT // 8
    return memory[first : first + size].reshape(shape)


@cache
def _compiled(waveform: Waveform | None, response: Response, layout: Any) -> Any:
    import jax

    def overlaps(table: Any, tile: Any, block: Any) -> Any:
        return block_overlaps(waveform, response, layout.unflatten(list(table)), tile, block)

    return jax.jit(overlaps, compiler_options=COMPILER_OPTIONS)


def block_overlaps(waveform: Waveform | None, response: Response, tree: Any, tile: Any, block: Any) -> Any:
    """Re zₘ, Im zₘ and Nₘₘ of each harmonic, then Re Nₘₙ and Im Nₘₙ of each pair m < n; shape (parts, sources).

    ``tree`` holds the response's geometry and the terms of the ``waveform``, which has one harmonic. Without a
    waveform, the ``tile`` of a ``Fill`` holds the harmonics. ``block`` has shape (channels, rows, nodes), with the rows
    of ``CompressedLikelihood._blocks``.

    A panel across which the phase strays from the reference's by more than the block allows adds nothing to the
    overlap. Its true share oscillates away, while its nodes would alias into a likelihood that is not there.
    """
    (geometry, terms), xp, f, widest = tree, namespace(block), block[0, 0], block[0, 1, ::PANEL]
    if waveform is None:
        harmonic, count = Harmonic(0, Complex(*tile[:2]), Complex(*tile[2:4]), tile[4], tile[5]), tile.shape[1]
    else:
        (harmonic,), count = waveform.harmonics(terms, f, response.moves), 1
    # Each has shape (channels, harmonics, 1, nodes).
    carriers, real, imag, weights = (block[:, 2 + k * count : 2 + (k + 1) * count, None] for k in range(4))
    # XLA vectorises products with constant matrices, where it does not vectorise sums over short axes.
    panels, ones = np.kron(np.eye(len(f) // PANEL), np.ones((PANEL, 1))), np.ones(len(f))
    steps = np.diff(np.eye(len(f)), append=0, axis=1) * (np.arange(len(f)) % PANEL < PANEL - 1)
    envelopes, delays = response(geometry, f, harmonic.time, harmonic.plus, harmonic.cross)
    # The channels of a mission share one delay.
    delays = delays[:1] if delays[0] is delays[-1] else delays
    offsets = [harmonic.phase + 2 * pi * f * delay - own for delay, own in zip(delays, carriers, strict=False)]
    ratios = [_stored(a * turn) for a, turn in zip(envelopes, cycle(map(Complex.lagging, offsets)))]
    overlap, strayed = _weighted(ratios, real, imag), xp.abs(offsets[0] @ steps) @ panels > widest
    sums = [xp.where(strayed, 0, part @ panels).sum(axis=-1) for part in (overlap.real, overlap.imag)]
    sums.append(sum((a.real * a.real + a.imag * a.imag) * w for a, w in zip(ratios, weights, strict=True)) @ ones)
    rows = iter(block.swapaxes(0, 1)[2 + 4 * count :])
    for m, n in combinations(range(count), 2):
        products = [Complex(a.real[m], a.imag[m]) * Complex(a.real[n], -a.imag[n]) for a in ratios]
        norm = _weighted(products, next(rows), next(rows))
        sums += [(norm.real @ ones)[None], (norm.imag @ ones)[None]]
    return xp.concatenate(sums)


def _stored(value: Complex) -> Complex:
    """The same value. XLA keeps the result of a division, but computes a product anew for each of its users."""
    if namespace(value.real) is np:
        return value
    return Complex(*(part / (1 + 0 * part) for part in (value.real, value.imag)))


def _weighted(values: list[Complex], real: Any, imag: Any) -> Complex:
    """The sum over channels of values times complex weights."""
    products = [value * Complex(a, b) for value, a, b in zip(values, real, imag, strict=True)]
    return sum(products[1:], products[0])
