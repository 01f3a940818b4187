"""Arithmetic formulas from a study file. They are parsed into a tree of NumPy operations, and never run as Python."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from math import pi
from typing import Any

import numpy as np

from dephase.arrays import Array
from dephase.cosmology import MEGAPARSEC, SOLAR_MASS, SPEED_OF_LIGHT
from dephase.deviations.couplings import KILOMETRE, YEAR
from dephase.errors import InputError
from dephase.spelling import suggestion

_LONGEST, _DEEPEST = 2000, 100
#: With G = c = 1, the units are in seconds. ``c`` alone is in m/s.
CONSTANTS = {"pi": pi, "msun": SOLAR_MASS, "mpc": MEGAPARSEC, "km": KILOMETRE, "year": YEAR, "c": SPEED_OF_LIGHT}
_ONE_ARGUMENT = ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "arctan", "sinh", "cosh", "tanh", "abs", "sign")
#: Each function, and how many arguments it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Array], int]] = {name: (getattr(np, name), 1) for name in _ONE_ARGUMENT}
FUNCTIONS |= {"min": (np.minimum, 2), "max": (np.maximum, 2), "where": (np.where, 3)}
_OPERATORS: dict[type, Callable[..., Array]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal},
}
#: The orbital speed v = (πMF)^⅓ and u = (π Mc F)^⅓, where F = 2f/m is the dominant harmonic's frequency.
SPEEDS = {"v": "total_mass", "u": "chirp_mass"}
Step = Callable[[Array, Mapping[str, Array]], Array]


@dataclass(frozen=True)
class Formula:
    """A function of f, in Hz, and of a source's values, such as ``"beta * u**-7 * (1 + redshift)"``.

    It has numbers, names in any letter case, + - * / and ** or ^, comparisons that count as 0 or 1, and ``FUNCTIONS``.
    """

    text: str

    def __post_init__(self) -> None:
        _compiled(self.text)

    def __call__(self, f: Array, source: Mapping[str, Array]) -> Array:
        return _compiled(self.text)(f, source)


@cache
def _compiled(text: str) -> Step:
    if len(text) > _LONGEST:
        raise InputError(f"a formula is limited to {_LONGEST:,} characters")
    try:
        plain = " ".join(text.lower().replace("^", "**").replace("−", "-").split())
        return _step(ast.parse(plain, mode="eval").body, 0)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        cause = f"{error.msg}. Write each product with *" if isinstance(error, SyntaxError) else str(error)
        raise InputError(f"cannot read the formula {text[:80]!r}: {cause}") from None


def _step(node: ast.expr, depth: int) -> Step:
    """What computes one node of the tree. Whatever is not listed here is refused."""

    def applied(function: Callable[..., Array], *nodes: ast.expr) -> Step:
        steps = [_step(each, depth + 1) for each in nodes]
        return lambda f, source: function(*(step(f, source) for step in steps)) * 1.0

    if depth > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = float(number)
            return lambda f, source: value
        case ast.Name(id=name):
            return lambda f, source: _value(name, f, source)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return applied(_OPERATORS[type(op)], operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return applied(_OPERATORS[type(op)], left, right)
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):

            def chained(*values: Any) -> Array:
                return reduce(np.logical_and, (_OPERATORS[type(op)](*values[i : i + 2]) for i, op in enumerate(ops)))

            return applied(chained, left, *others)
        case ast.Call(ast.Name(id=name), arguments, []):
            if name not in FUNCTIONS:
                raise ValueError(f"there is no function {name!r}; {suggestion(name, FUNCTIONS)}")
            if len(arguments) != FUNCTIONS[name][1]:
                raise ValueError(f"{name} takes {FUNCTIONS[name][1]} argument(s)")
            return applied(FUNCTIONS[name][0], *arguments)
    raise ValueError(f"{ast.unparse(node)[:40]} is not arithmetic on numbers and names")


def _value(name: str, f: Array, source: Mapping[str, Array]) -> Array:
    if name in SPEEDS:
        return np.cbrt(pi * SOLAR_MASS * source[SPEEDS[name]]) * np.cbrt(2 * f / source["m"])
    return f if name == "f" else CONSTANTS[name] if name in CONSTANTS else source[name]
