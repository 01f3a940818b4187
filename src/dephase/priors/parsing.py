"""Distributions from text such as ``bilby.core.prior.Uniform(0, 2 * np.pi)``. Nothing in the text is ever run."""

import ast
import math
import operator
import warnings
from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, signature
from numbers import Real
from typing import Any

from dephase.cosmology import Cosmology
from dephase.errors import InputError
from dephase.priors import astrophysical, distributions, populations, source_frame
from dephase.priors.distributions import DeltaFunction, Distribution
from dephase.spelling import suggestion

_LONGEST_TEXT = 4000
_KINDS: dict[str, type[Distribution]] = {
    name: kind
    for name, kind in (vars(distributions) | vars(astrophysical) | vars(populations) | vars(source_frame)).items()
    if isinstance(kind, type)
    and issubclass(kind, Distribution)
    and name not in ("Distribution", "Tabulated")
    and name[0] != "_"
} | {"Normal": distributions.Gaussian, "TruncatedNormal": distributions.TruncatedGaussian}
_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "sqrt": math.sqrt,
    "log": math.log,
    "log10": math.log10,
    "exp": math.exp,
    "deg2rad": math.radians,
    "radians": math.radians,
    "float64": float,
}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
#: bilby's arguments that leave the density as it is, and the cosmology, which is the study's.
IGNORED_ARGUMENTS = {"name", "latex_label", "unit", "boundary", "equal_mass", "num_interp", "cosmology"}


def parse_distribution(text: str) -> Distribution:
    """The distribution that a text names. A bare number, or arithmetic on numbers, is a DeltaFunction."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"a distribution's text is limited to {_LONGEST_TEXT} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # LaTeX labels are full of invalid escape sequences
            value = _evaluate(ast.parse(text.strip().replace("−", "-"), mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ArithmeticError, ValueError, TypeError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise InputError(f"cannot read {text!r} as a number or a distribution like Uniform(0, 1): {cause}") from None
    return value if isinstance(value, Distribution) else DeltaFunction(value)


def as_distribution(name: str, value: Any, cosmology: Cosmology) -> Distribution:
    """The distribution of a parameter, given as a Distribution, its text, a bilby prior or a number."""
    try:
        if isinstance(value, Real) and not isinstance(value, bool):
            return DeltaFunction(float(value))
        distribution = value if isinstance(value, Distribution) else parse_distribution(str(value))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return _in_cosmology(distribution, cosmology)


def _in_cosmology(distribution: Any, cosmology: Cosmology) -> Distribution:
    if getattr(distribution, "cosmology", cosmology) == cosmology:
        return distribution
    inner = {"redshift": _in_cosmology(distribution.redshift, cosmology)} if hasattr(distribution, "redshift") else {}
    return replace(distribution, cosmology=cosmology, **inner)


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name() | ast.Attribute() if _last_name(node) in _CONSTANTS:
            return _CONSTANTS[_last_name(node)]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
        case ast.Call(function, [argument], []) if _last_name(function) in _FUNCTIONS:
            return _FUNCTIONS[_last_name(function)](_evaluate(argument))
        case ast.Call():
            return _construct(node)
        case ast.Tuple():
            raise ValueError("the decimal mark is a point, and a range needs a distribution's name")
    raise ValueError(f"{ast.unparse(node)} is not understood")


def _construct(call: ast.Call) -> Distribution:
    name = _last_name(call.func)
    kind = next((kind for known, kind in _KINDS.items() if known.lower() == name.lower()), None)
    if kind is None:
        raise InputError(f"unknown distribution {name!r}; {suggestion(name, _KINDS)}")
    expected = kind.argument_names()
    usage = f"write {kind.__name__}({', '.join(expected)})"
    # bilby's next positional arguments are a name, a label, a unit and a boundary.
    positional = [key for key in expected if signature(kind).parameters[key].kind != Parameter.KEYWORD_ONLY]
    extra = call.args[len(positional) :]
    if not all(isinstance(node, ast.Constant) and isinstance(node.value, str | None) for node in extra):
        raise InputError(f"{ast.unparse(call)} has too many arguments; {usage}")
    nodes = dict(zip(positional, call.args, strict=False))
    for keyword in call.keywords:
        key = "smallest" if keyword.arg == "minimum" and "smallest" in expected else keyword.arg
        if key in IGNORED_ARGUMENTS:
            continue
        if key not in expected or key in nodes:
            raise InputError(f"{name} has an unknown or repeated argument {key!r}; {usage}")
        nodes[key] = keyword.value
    try:
        return kind(**{key: _evaluate(node) for key, node in nodes.items()})
    except TypeError:
        raise InputError(f"{ast.unparse(call)} lacks an argument or has one of the wrong kind; {usage}") from None
