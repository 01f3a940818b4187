"""Deviations that users write themselves."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from dephase.arrays import Array, double_precision
from dephase.cosmology import Cosmology
from dephase.deviations.deviation import Deviation
from dephase.deviations.formula import CONSTANTS, FUNCTIONS, SPEEDS, Formula
from dephase.errors import InputError
from dephase.parameters import PARAMETERS, derived, in_source_frame
from dephase.spelling import suggestion
from dephase.waveforms.harmonics import Source

Function = Callable[[Array, Mapping[str, Array]], Array]
_RESERVED = ("longitude", "latitude", "time", "weight", "f", "m", "eta", "helicity", "model", "file")
_UNSEEN = ("longitude", "latitude", "time", "psi", "phase", "theta_jn")
#: JAX compiles a program for each shape, so a function written with it sees blocks of sources and frequencies.
_BLOCK = (128, 64)
#: A function is tried on these binaries, of stellar and of LISA's masses, to learn how it grows with its parameters and
#: with distance. ``Model.check`` then tests what was learnt on the prior's own sources.
_TRIAL = {"chirp_mass": np.array([2.0, 20.0, 2e5]), "mass_ratio": 0.4, "chi_1": 0.4, "chi_2": 0.2}
_TRIAL_FREQUENCIES, _TRIAL_VALUE, _TRIAL_DISTANCE = np.array([1e-3, 12.0, 150.0]), 1e-8, 1000.0


@dataclass(frozen=True, init=False)
class OwnDeviation(Deviation):
    """Your own change of the signal: h → h (1 + amplitude) exp(-i phase), at all frequencies of every harmonic.

    ``names`` are its parameters that are zero in GR, and ``shapes`` those that need not be, such as an exponent or a
    frequency at which it sets in. Each needs a prior. A shape is never counted as a deviation.

    ``phase``, in radians, and ``amplitude`` are each the text of a ``Formula``, or a ``function(f, source)`` written
    with numpy or jax.numpy. f is in Hz. ``source`` has those parameters; every mass in M☉, in the detector's frame and
    as NAME_source; eta, the spins, redshift and luminosity_distance in Mpc; the harmonic's ``m``; and ``helicity``,
    which is 1 for the right-handed wave and -1 for the left-handed one. All broadcast against f.
    """

    names: tuple[str, ...]
    shape_names: tuple[str, ...]
    functions: tuple[Function | None, Function | None]  # the phase and the amplitude
    acts_on_grid = True

    def __init__(
        self,
        *names: str,
        phase: Function | str | None = None,
        amplitude: Function | str | None = None,
        shapes: Iterable[str] = (),
    ) -> None:
        shapes = (shapes,) if isinstance(shapes, str) else tuple(shapes)
        if not names or (phase is None and amplitude is None):
            raise InputError("a deviation of your own needs a parameter, and a phase or an amplitude")
        functions = tuple(Formula(each) if isinstance(each, str) else each for each in (phase, amplitude))
        for name in (*names, *shapes):
            check_own_name(name, any(isinstance(each, Formula) for each in functions))
        for key, value in (("names", names), ("shape_names", shapes), ("functions", functions)):
            object.__setattr__(self, key, value)

    def phase(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> Array:
        right, left = self._both(0, f, source, m, cosmology)
        return right if right is left else (right + left) / 2

    def factors(self, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        right, left = (1 + each for each in self._both(1, f, source, m, cosmology))
        if "helicity" not in self._read[0]:
            return right, left
        turn = np.exp(0.5j * np.subtract(*self._both(0, f, source, m, cosmology)))
        return right / turn, left * turn

    @property
    def is_birefringent(self) -> bool:
        return any("helicity" in names for names in self._read)

    @cached_property
    def degrees(self) -> Mapping[str, float]:
        found = {}
        for name in self.names:
            once, twice = (self._size(name, k * _TRIAL_VALUE, _TRIAL_DISTANCE, Cosmology()) for k in (1, 2))
            if once > 0 and abs((degree := np.log2(twice / once)) - round(degree)) < 1e-3 and degree > 1.5:
                found[name] = float(round(degree))
        return found

    def distance_scales(self, distance: Array, cosmology: Cosmology) -> dict[str, Array]:
        sizes = {name: self._size(name, _TRIAL_VALUE, distance, cosmology) for name in self._growing}
        return {name: size ** (1 / self.degrees.get(name, 1.0)) for name, size in sizes.items()}

    def check(self, sources: Source, f: np.ndarray, cosmology: Cosmology) -> None:
        title, in_gr = self.names[0], {**sources, **dict.fromkeys(self.names, np.zeros(()))}
        for index, kind in enumerate(("phase", "amplitude")):
            values = np.add(*self._both(index, f, sources, 2, cosmology)) + 0 * sources["chirp_mass"][:, None]
            if np.iscomplexobj(values):
                raise InputError(f"the {kind} term {title} is complex, but a {kind} must be real")
            if not np.isfinite(values).all():
                row = np.argmin(np.isfinite(values).all(axis=1))
                shown = (*self.names, *self.shape_names, "chirp_mass", "mass_ratio", "chi_1", "chi_2")
                at = ", ".join(f"{n} = {np.broadcast_to(sources[n], len(values))[row]:.6g}" for n in shown)
                raise InputError(f"the {kind} term {title} is not finite at {at}")
            if not all(np.all(np.abs(each) < 1e-12) for each in self._both(index, f, in_gr, 2, cosmology)):
                raise InputError(f"the {kind} term {title} must vanish when {' = '.join(self.names)} = 0, which is GR")

    def check_names(self, further: Iterable[str] = ()) -> None:
        """Refuse formulas that read an unknown name, or leave out a parameter. ``further`` are the waveform's own."""
        known = [*self._seen(self._trial(self.names[0], 0, 1.0), 2, 1, Cosmology(), True), *further]
        for name in sorted(set.union(*self._read) - set(known)):
            hint = suggestion(name, [*known, "f", *SPEEDS, *CONSTANTS])
            raise InputError(f"the term {self.names[0]} asks for {name!r}, which a source lacks; {hint}")
        if all(each is None or isinstance(each, Formula) for each in self.functions):
            for name in sorted({*self.names, *self.shape_names} - set.union(*self._read)):
                raise InputError(f"no formula of {self.names[0]} uses its parameter {name}")

    def on(self, waveform: Any) -> Any:
        self.check_names((*waveform.parameters, *["chi_p"] * ("a_1" in waveform.parameters)))
        return waveform

    @cached_property
    def _read(self) -> list[set[str]]:
        """The names that each function reads from a source."""
        records = [_Record(), _Record()]
        for function, record in zip(self.functions, records, strict=True):
            try:
                with np.errstate(all="ignore"):
                    function and function(np.ones(2), record)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"the term {self.names[0]} cannot be evaluated on arrays ({str(error).splitlines()[0]}): use numpy "
                    "or jax.numpy in place of math, and their where in place of if"
                ) from error
        return [set(record) for record in records]

    @cached_property
    def _sees_distance(self) -> bool:
        return any(n in ("redshift", "luminosity_distance") or n.endswith("_source") for n in set.union(*self._read))

    @cached_property
    def _growing(self) -> tuple[str, ...]:
        """The parameters whose effect changes with the distance."""
        far = np.array([_TRIAL_DISTANCE, 10 * _TRIAL_DISTANCE])
        sizes = {name: self._size(name, _TRIAL_VALUE, far, Cosmology()) for name in self.names if self._sees_distance}
        return tuple(name for name, size in sizes.items() if size.all() and np.ptp(size) > 1e-9 * size[0])

    def _size(self, name: str, value: float, distance: Array, cosmology: Cosmology) -> np.ndarray:
        """The norm of one parameter's effect on the trial binaries, with the shape of ``distance``."""
        source, total = self._trial(name, value, np.asarray(distance)[..., None]), np.zeros(np.shape(distance))
        source |= {key: np.asarray(0.5) for key in set.union(*self._read) - self._seen(source, 2, 1, cosmology).keys()}
        shape = (*total.shape, len(source["chirp_mass"]), len(_TRIAL_FREQUENCIES))
        for index, m in ((index, m) for index in (0, 1) for m in (2, 1, 3, 4) if m == 2 or "m" in self._read[index]):
            values = np.broadcast_to(self._both(index, _TRIAL_FREQUENCIES, source, m, cosmology)[0], shape)
            total = total + np.nan_to_num(np.abs(values), posinf=0).sum(axis=(-2, -1))
        return total

    def _trial(self, name: str, value: float, distance: Array) -> dict[str, Array]:
        own = dict.fromkeys(self.names, 0.0) | dict.fromkeys(self.shape_names, 1.0) | {name: value}
        return {key: np.asarray(x) for key, x in (_TRIAL | own | {"luminosity_distance": distance}).items()}

    def _both(self, index: int, f: np.ndarray, source: Source, m: int, cosmology: Cosmology) -> tuple[Array, Array]:
        """One function's values for the right-handed and the left-handed wave, as one object if they are the same."""
        if (function := self.functions[index]) is None:
            return (zero := np.zeros(())), zero
        right = evaluated(function, f, self._seen(source, m, 1, cosmology))
        is_same = "helicity" not in self._read[index]
        return right, right if is_same else evaluated(function, f, self._seen(source, m, -1, cosmology))

    def _seen(self, source: Source, m: int, helicity: int, cosmology: Cosmology, whole: bool = False) -> Source:
        seen = derived({name: np.asarray(value) for name, value in source.items() if name not in _UNSEEN})
        seen |= in_source_frame(seen, cosmology) if whole or self._sees_distance else {}
        return seen | {"eta": seen["symmetric_mass_ratio"], "m": np.asarray(m), "helicity": np.asarray(helicity)}


class PhaseTerm(OwnDeviation):
    """Your own δΨ(f) with one parameter, ``name``, that is zero in GR: ``OwnDeviation(name, phase=function)``."""

    def __init__(self, name: str, function: Function | str) -> None:
        super().__init__(name, phase=function)


class _Record(dict[str, Array]):
    """A source that has every name, and keeps those that were asked for."""

    def __missing__(self, name: str) -> Array:
        return self.setdefault(name, np.full((2, 1), 0.5))

    def get(self, name: str, default: Any = None) -> Array:
        return self[name]


def check_own_name(name: str, in_formula: bool) -> None:
    """Refuse a name for a new parameter that already means something, or that a formula could not hold."""
    if name in (*PARAMETERS, *_RESERVED) or (in_formula and name in (*CONSTANTS, *FUNCTIONS, *SPEEDS)):
        raise InputError(f"{name!r} already names a parameter or a constant; give yours another name")
    if in_formula and not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise InputError(f"a parameter's name is a letter and up to 39 letters, digits or _, in lower case: {name!r}")
    with suppress(InputError):
        if in_formula:
            Formula(name)
        return
    raise InputError(f"{name!r} cannot stand in a formula, as Python reserves it; write {name}_ or another name")


def evaluated(function: Function, f: np.ndarray, source: Source) -> np.ndarray:
    """A user's function at frequencies of shape (n,) and sources of shape (...), with shape (..., n)."""
    with double_precision() if "jax" in sys.modules else nullcontext(), np.errstate(all="ignore"):
        if not _uses_jax(function):
            return np.asarray(function(f, {name: np.asarray(value)[..., None] for name, value in source.items()}))
        columns = np.broadcast_arrays(*source.values())
        count, (rows, bins) = columns[0].size, _BLOCK
        table = np.pad(np.reshape(columns, (len(columns), count, 1)), ((0, 0), (0, -count % rows), (0, 0)), "edge")
        grid, compiled = np.pad(f, (0, -len(f) % bins), "edge").reshape(-1, bins), _compiled(function, tuple(source))
        blocks = [[np.asarray(compiled(x, part)) for x in grid] for part in np.split(table, -(-count // rows), axis=1)]
        return np.block(blocks)[:count, : len(f)].reshape(*columns[0].shape, len(f))


@cache
def _uses_jax(function: Function) -> bool:
    return not isinstance(function(np.ones(1), _Record()), np.ndarray | float | int)


@cache
def _compiled(function: Function, names: tuple[str, ...]) -> Any:
    import jax

    return jax.jit(lambda f, table: jax.numpy.broadcast_to(function(f, dict(zip(names, table, strict=True))), _BLOCK))
