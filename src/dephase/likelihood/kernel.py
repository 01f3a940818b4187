"""The compiled inner loop: overlaps of a batch of sources on one block of nodes.

Shapes are fixed and everything else is an argument, so a new source, seed, prior or number of nodes compiles nothing.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dephase.arrays import Complex, enable_float64
from dephase.data.signal import harmonic
from dephase.detectors.response import Response
from dephase.likelihood.nodes import PANEL
from dephase.model import Model

enable_float64()
if jax.config.values["jax_compilation_cache_dir"] is None:
    _cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dephase"
    jax.config.update("jax_compilation_cache_dir", str(_cache))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

# Splitting so small a program between cores costs more than it gains. Callers split the batches instead.
_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

BLOCK = 64  # nodes
BATCH = 256 if jax.default_backend() == "cpu" else 4096  # sources


def packed(batch: Any, count: int) -> tuple[Any, np.ndarray]:
    """The layout of a tree of arrays over sources, and its leaves as one array of shape (batches, leaves, BATCH)."""
    leaves, layout = jax.tree.flatten(batch)
    table = np.empty((len(leaves), -(-count // BATCH) * BATCH))
    for row, leaf in zip(table, leaves, strict=True):
        row[:count] = leaf
    table[:, count:] = table[:, :1]
    return layout, np.ascontiguousarray(table.reshape(len(leaves), -1, BATCH).swapaxes(0, 1))


@cache
def block_overlaps(model: Model, response: Response, layout: Any) -> Any:
    """(table, block, widest) -> Re Σ W u, Im Σ W u and Σ V |u|², with shape (3, BATCH).

    A panel across which the phase strays from the reference's by more than ``widest`` radians adds nothing to the
    overlap. Its true share oscillates away, while its nodes would alias into a likelihood that is not there.
    """

    def overlaps(table: Any, block: Any, widest: Any) -> Any:
        amplitude, gains, phases = harmonic(model, response, layout.unflatten(list(table)), block[0, 0])
        overlap, norm = Complex(0.0, 0.0), 0.0
        for gain, phase, (_, carrier, real, imag, weights) in zip(gains, phases, block, strict=True):
            overlap = overlap + gain * Complex(real, imag) * Complex.lagging(phase - carrier)
            norm = norm + (gain.real * gain.real + gain.imag * gain.imag) * weights
        parts = [overlap.real * amplitude, overlap.imag * amplitude]
        panels = np.kron(np.eye(BLOCK // PANEL), np.ones((PANEL, 1)))
        steps = np.diff(np.eye(BLOCK), append=0, axis=1) * (np.arange(BLOCK) % PANEL < PANEL - 1)
        strayed = jnp.abs((phases[0] - block[0, 1]) @ steps) @ panels > widest
        sums = [jnp.where(strayed, 0, part @ panels).sum(axis=1) for part in parts]
        return jnp.stack([*sums, jnp.broadcast_to(norm * amplitude * amplitude, (BATCH, BLOCK)) @ np.ones(BLOCK)])

    return jax.jit(overlaps, compiler_options=_OPTIONS)
