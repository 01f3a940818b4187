"""Deviations that users write themselves."""

import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from dephase.arrays import Array, double_precision
from dephase.cosmology import Cosmology
from dephase.deviations.deviation import Deviation
from dephase.errors import InputError
from dephase.parameters import PARAMETERS, derived
from dephase.spelling import suggestion
from dephase.waveforms.harmonics import Source

Function = Callable[[Array, Mapping[str, Array]], Array]
_RESERVED = ("longitude", "latitude", "time", "weight")
_EXTRINSIC = ("longitude", "latitude", "time", "psi", "phase", "theta_jn", "luminosity_distance")
#: JAX compiles a program for each shape, so a function written with it sees blocks of sources and frequencies.
_BLOCK = (128, 64)


@dataclass(frozen=True)
class PhaseTerm(Deviation):
    """Your own δΨ(f), added to every harmonic at all frequencies, with a parameter ``name`` that is zero in GR.

    ``function(f, source)`` gets frequencies in Hz and a mapping with the term's own value under ``name``, every mass
    parameter in solar masses, chi_1, chi_2 and chi_eff, shaped to broadcast against f. It returns radians, where
    h = A exp(-iΨ). Write it with arithmetic and numpy or jax.numpy.
    """

    name: str
    function: Function
    acts_on_grid = True

    def __post_init__(self) -> None:
        if self.name in PARAMETERS or self.name in _RESERVED:
            raise InputError(f"{self.name!r} already names a parameter; give the phase term another name")
        object.__setattr__(self, "names", (self.name,))

    def phase(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> Array:
        return evaluated(self.function, f, self._seen(source))

    def check(self, sources: Source, f: np.ndarray, cosmology: Cosmology) -> None:
        seen = self._seen(sources)
        try:
            phase = evaluated(self.function, f, seen) + 0 * seen["chirp_mass"][:, None]
        except KeyError as error:
            hint = suggestion(str(error.args[0]), seen)
            raise InputError(f"the phase term {self.name} asks for {error}, which a source lacks; {hint}") from None
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the phase term {self.name} cannot be evaluated on arrays ({str(error).splitlines()[0]}): use numpy "
                "or jax.numpy in place of math, and their where in place of if"
            ) from error
        if np.iscomplexobj(phase):
            raise InputError(f"the phase term {self.name} is complex, but a phase must be real")
        if not np.isfinite(phase).all():
            row = np.argmin(np.isfinite(phase).all(axis=1))
            shown = (self.name, "chirp_mass", "mass_ratio", "chi_1", "chi_2")
            values = ", ".join(f"{name} = {seen[name][row]:.6g}" for name in shown)
            raise InputError(f"the phase term {self.name} is not finite at {values}")
        if not np.all(np.abs(evaluated(self.function, f, seen | {self.name: 0 * seen[self.name]})) < 1e-12):
            raise InputError(f"the phase term {self.name} must vanish when {self.name} = 0, which is GR")

    def _seen(self, source: Source) -> dict[str, Array]:
        return derived({name: np.asarray(value) for name, value in source.items() if name not in _EXTRINSIC})


def evaluated(function: Function, f: np.ndarray, source: Source) -> np.ndarray:
    """A user's function at frequencies of shape (n,) and sources of shape (...), with shape (..., n)."""
    with double_precision() if "jax" in sys.modules else nullcontext(), np.errstate(all="ignore"):
        if not _uses_jax(function, tuple(source)):
            return np.asarray(function(f, {name: np.asarray(value)[..., None] for name, value in source.items()}))
        columns = np.broadcast_arrays(*source.values())
        count, (rows, bins) = columns[0].size, _BLOCK
        table = np.pad(np.reshape(columns, (len(columns), count, 1)), ((0, 0), (0, -count % rows), (0, 0)), "edge")
        grid, compiled = np.pad(f, (0, -len(f) % bins), "edge").reshape(-1, bins), _compiled(function, tuple(source))
        blocks = [[np.asarray(compiled(x, part)) for x in grid] for part in np.split(table, -(-count // rows), axis=1)]
        return np.block(blocks)[:count, : len(f)].reshape(*columns[0].shape, len(f))


@cache
def _uses_jax(function: Function, names: tuple[str, ...]) -> bool:
    return not isinstance(function(np.ones(1), dict.fromkeys(names, np.full((1, 1), 0.5))), np.ndarray | float | int)


@cache
def _compiled(function: Function, names: tuple[str, ...]) -> Any:
    import jax

    return jax.jit(lambda f, table: jax.numpy.broadcast_to(function(f, dict(zip(names, table, strict=True))), _BLOCK))
