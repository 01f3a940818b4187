"""The inner loop of ``CompressedLikelihood``: overlaps of a batch of sources on one block of nodes.

A response that changes along the signal takes hundreds of operations at each node, so JAX compiles the loop for it.
Shapes are fixed and everything else is an argument, so a new source, seed, prior or number of nodes compiles nothing.
"""

from functools import cache
from typing import Any

import numpy as np

from dephase.arrays import Complex, double_precision, namespace
from dephase.data.signal import received
from dephase.detectors.response import Response
from dephase.likelihood.panels import PANEL
from dephase.waveforms.harmonics import Harmonic, Waveform

# Splitting so small a program between cores costs more than it gains. Callers split the batches instead.
_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

BLOCK = 32  # nodes
#: Radians of phase across a panel beyond which its eight Gauss nodes no longer integrate an oscillation to 1%.
WIDEST_PANEL = 18.0


@cache
def batch_size() -> int:
    """The number of sources that a compiled kernel takes."""
    import jax

    return 512 if jax.default_backend() == "cpu" else 4096


def compiled_overlaps(
    waveform: Waveform | None,
    response: Response,
    tree: Any,
    sampled: np.ndarray | None,
    blocks: list[np.ndarray],
    count: int,
) -> np.ndarray:
    """``block_overlaps`` summed over blocks, for ``count`` sources whose geometry and terms are the ``tree``.

    ``sampled`` has shape (harmonics, 6, count, nodes).
    """
    import jax

    (leaves, layout), batch = jax.tree.flatten(tree), batch_size()
    table = np.empty((len(leaves), count + -count % batch))
    for row, leaf in zip(table, leaves, strict=True):
        row[:count] = leaf
    table[:, count:] = table[:, :1]
    compiled, rows = _compiled(waveform, response, layout), []
    with double_precision():
        for first in range(0, count, batch):
            part, sums = jax.device_put(table[:, first : first + batch].copy()), []
            for index, block in enumerate(blocks):
                tile = None
                if sampled is not None:
                    own = sampled[..., first : first + batch, index * BLOCK : (index + 1) * BLOCK]
                    tile = np.zeros((*own.shape[:2], batch, BLOCK))
                    tile[..., : own.shape[2], : own.shape[3]] = own
                sums.append(compiled(part, tile, block))
            rows.append(sums)
    return np.concatenate([sum(map(np.asarray, sums)) for sums in rows], axis=1)[:, :count]


@cache
def _compiled(waveform: Waveform | None, response: Response, layout: Any) -> Any:
    import jax

    def overlaps(table: Any, sampled: Any, block: Any) -> Any:
        return block_overlaps(waveform, response, layout.unflatten(list(table)), sampled, block)

    return jax.jit(overlaps, compiler_options=_OPTIONS)


def block_overlaps(waveform: Waveform | None, response: Response, tree: Any, sampled: Any, block: Any) -> Any:
    """The real and imaginary parts of zₘ, then those of Nₘₙ for n ≤ m, with shape (parts, sources).

    ``tree`` holds the response's geometry and the terms of the ``waveform``. Without a waveform, ``sampled`` holds the
    harmonics on the nodes instead, with shape (harmonics, 6, sources, nodes): the two parts of plus and of cross, then
    Ψ and t_f. ``block`` has shape (channels, rows, nodes), with the rows of ``CompressedLikelihood._table``.

    A panel across which the phase strays from the reference's by more than the block allows adds nothing to the
    overlap. Its true share oscillates away, while its nodes would alias into a likelihood that is not there.
    """
    (geometry, terms), xp, f, widest = tree, namespace(block), block[0, 0], block[0, 1, ::PANEL]
    if waveform is None:
        harmonics = [Harmonic(0, Complex(*row[:2]), Complex(*row[2:4]), row[4], row[5]) for row in sampled]
    else:
        harmonics = waveform.harmonics(terms, f, response.moves)
    # XLA vectorises products with constant matrices, where it does not vectorise sums over short axes.
    panels, ones = np.kron(np.eye(len(f) // PANEL), np.ones((PANEL, 1))), np.ones(len(f))
    steps = np.diff(np.eye(len(f)), append=0, axis=1) * (np.arange(len(f)) % PANEL < PANEL - 1)
    rows, sums, ratios = iter(block.swapaxes(0, 1)[2:]), [], []
    for harmonic in harmonics:
        channels, carrier = received(response, geometry, harmonic, f), next(rows)
        ratios.append([a * Complex.lagging(phase - own) for (a, phase), own in zip(channels, carrier, strict=True)])
        overlap = _weighted(ratios[-1], next(rows), next(rows))
        strayed = xp.abs((channels[0][1] - carrier[0]) @ steps) @ panels > widest
        sums += [xp.where(strayed, 0, part @ panels).sum(axis=-1) for part in (overlap.real, overlap.imag)]
    for m, first in enumerate(ratios):
        for second in ratios[:m]:
            norm = _weighted([a * b.conjugate() for a, b in zip(first, second, strict=True)], next(rows), next(rows))
            sums += [norm.real @ ones, norm.imag @ ones]
        sums.append(sum((a.real * a.real + a.imag * a.imag) * w for a, w in zip(first, next(rows), strict=True)) @ ones)
    return xp.stack(sums)


def _weighted(values: list[Complex], real: Any, imag: Any) -> Complex:
    """The sum over channels of values times complex weights."""
    products = [value * Complex(a, b) for value, a, b in zip(values, real, imag, strict=True)]
    return sum(products[1:], products[0])
