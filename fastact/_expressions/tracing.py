"""Runs a user's function on symbols, which record what it does to them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fastact._backends.fallback.evaluation import operand_names
from fastact._expressions.derivatives import is_known
from fastact._expressions.graph import MOST_NODES, Node, as_node, in_order, negated, node, substituted, variable
from fastact._expressions.planning import Program
from fastact._expressions.rules import RECTIFIERS, raised
from fastact._frontend.dtypes import is_extreme, is_real
from fastact._frontend.elementwise import kernel_for
from fastact._frontend.operands import Role
from fastact._frontend.plain import check_value

_ALLOWED = (
    "arithmetic, comparisons, fastact's activations, and where, clip, abs, sign, minimum, maximum, square, sqrt, "
    "reciprocal, exp, expm1, log, log1p, logaddexp, sin, cos, arctan, tanh, erf, erfc and expit"
)


class Untraceable(TypeError, AttributeError):
    """Also an AttributeError, so that `hasattr` can be asked of a symbol."""


def _refuse(what: str, advice: str = f"it may use {_ALLOWED}") -> NoReturn:
    raise Untraceable(f"a formula cannot use {what}; {advice}")


def _divided(a: Node, b: Node) -> Node:
    is_power_of_two = b.is_constant() and abs(math.frexp(b.detail)[0]) == 0.5 and 1e-30 < abs(b.detail) < 1e30
    return node("multiply", a, 1 / b.detail) if is_power_of_two else node("divide", a, b)


def _inverted(flag: Node) -> Node:
    return node("add", negated(flag), 1)


_SAME_NAME = "add absolute sign minimum maximum square expm1 log log1p logaddexp sin cos arctan tanh erf erfc"
_NUMERIC: dict[str, Callable[..., Node]] = {name: partial(node, name) for name in _SAME_NAME.split()} | {
    "subtract": lambda a, b: node("add", a, negated(b)),
    "multiply": lambda a, b: node("square", a) if a is b else node("multiply", a, b),
    "divide": _divided,
    "negative": negated,
    "positive": lambda x: x,
    "reciprocal": partial(node, "divide", 1),
    "power": raised,
    "fabs": partial(node, "absolute"),
    "sqrt": partial(node, "square_root"),
    "exp": partial(node, "exponential"),
    "expit": partial(node, "sigmoid"),
}
_COMPARING: dict[str, Callable[..., Node]] = {
    **{name: partial(node, name) for name in ("less", "less_equal", "greater", "greater_equal", "equal")},
    "not_equal": lambda a, b: _inverted(node("equal", a, b)),
}
# On flags, which are 0 or 1. NumPy's sum and product of booleans are among these.
_LOGICAL: dict[str, Callable[..., Node]] = {
    **dict.fromkeys(("bitwise_and", "logical_and", "multiply"), partial(node, "multiply")),
    **dict.fromkeys(("bitwise_or", "logical_or", "add"), partial(node, "maximum")),
    **dict.fromkeys(("invert", "logical_not"), _inverted),
}


def node_of(value: Any) -> Node:
    if isinstance(value, Symbol):
        return value._node
    if isinstance(value, int | float) or (
        (type(value) is np.ndarray or isinstance(value, np.generic)) and value.ndim == 0
    ):
        if isinstance(value, int | float) or is_real(value.dtype):
            return as_node(float(value))
    elif hasattr(value, "__len__") and not isinstance(value, str):
        _refuse("an array from outside, which could go stale", "make it an argument of the function")
    _refuse(f"a {type(value).__name__}", "it works on real numbers")


def _traced(function: Any, values: dict[str, Any]) -> Any:
    """A call of one of fastact's functions."""
    declaration = function._declaration
    if not declaration.is_elementwise or declaration.name.endswith("backward"):
        _refuse(declaration.name)
    for operand in declaration.operands:
        value = values[operand.name]
        if operand.role in (Role.OUT, Role.MASK, Role.DTYPE) and value is not operand.default:
            _refuse(f"{operand.name}= in {declaration.name}", "leave it out")
        if operand.role in (Role.PARAMETER, Role.CHOICE) and not isinstance(value, Symbol):
            values[operand.name] = value = check_value(operand, getattr(value, "values", value))
            if operand.rules and not operand.is_threshold and type(value) is float and is_extreme(value, (1e-30, 1e30)):
                _refuse(f"{operand.name}={value} in {declaration.name}", "scale x instead")
    kernel = kernel_for(declaration, values)
    if isinstance(kernel, Program):
        results = substituted(kernel.results, {name: node_of(values[name]) for name in kernel.names})
        return Symbol(results[0]) if len(results) == 1 else tuple(map(Symbol, results))
    if not is_known(kernel):
        _refuse(declaration.name, "spell it as a product")
    at_zero = node_of(function.parameters["at_zero"]).detail if kernel in RECTIFIERS else None
    return Symbol(node(kernel, *(node_of(values[name]) for name in operand_names(kernel)), detail=at_zero))


class Symbol(NDArrayOperatorsMixin):
    """Stands for an array while a formula is being defined."""

    __slots__ = ("_is_flag", "_node", "_operations")
    _trace_call = staticmethod(_traced)

    def __init__(self, term: Node, is_flag: bool = False, operations: int = 0) -> None:
        self._node, self._is_flag, self._operations = term, is_flag, operations

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Symbol:
        name = ufunc.__name__
        if method != "__call__":
            _refuse(f"{name}.{method}", "it works element by element, so reduce outside it")
        if options.keys() - {"out"} or not all(isinstance(out, Symbol) for out in options.get("out", ())):
            _refuse(f"{next(iter(options))}= in {name}", "leave it out")
        are_flags = all(isinstance(one, bool | np.bool_) or getattr(one, "_is_flag", False) for one in inputs)
        table = _LOGICAL if are_flags and name in _LOGICAL else _COMPARING if name in _COMPARING else _NUMERIC
        if name not in table:
            _refuse(f"{name} on numbers", "compare them first") if name in _LOGICAL else _refuse(name)
        # The longest chain, so that an endless loop ends.
        operations = 1 + max(getattr(one, "_operations", 0) for one in inputs)
        result = Symbol(table[name](*map(node_of, inputs)), table is not _NUMERIC, operations)
        if operations > MOST_NODES:
            raise ValueError(f"the formula has more than {MOST_NODES:,} operations; split it")
        for out in options.get("out", ()):  # As in y += 1, which every name for y then sees.
            out._node, out._is_flag, out._operations = result._node, result._is_flag, operations
            return out
        return result

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Symbol:
        if function is np.where and len(arguments) == 3:
            return Symbol(node("choose", *map(node_of, arguments)))
        if function is np.clip:
            return Symbol.clip(*arguments, **{name.removeprefix("a_"): bound for name, bound in keywords.items()})
        _refuse(f"np.{function.__name__}")

    def clip(self, min: Any = None, max: Any = None) -> Symbol:
        bounds = -math.inf if min is None else min, math.inf if max is None else max
        return Symbol(node("clamp", *map(node_of, (self, *bounds))))

    def __bool__(self) -> NoReturn:
        _refuse(
            "a Python `if`, `and`, `or`, `min` or `max` on its input", "write np.where, &, |, np.minimum or np.maximum"
        )

    def __float__(self) -> NoReturn:
        _refuse("the math module, or float(), on its input", "write NumPy's function, such as np.exp")

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse("its input as an array")

    def __getitem__(self, *index: Any) -> NoReturn:
        _refuse("indexing", "it works element by element, so pass the parts as arguments of fa.fuse, or write np.where")

    __setitem__ = __len__ = __iter__ = __getitem__

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(f".{name}", "it works element by element, so reduce or reshape outside it")


def trace(function: Callable[..., Any], by_position: Sequence[str], by_name: Sequence[str]) -> tuple[list[Node], bool]:
    """Its results, and whether they came as a tuple."""
    returned = function(*(Symbol(variable(name)) for name in by_position), **{n: Symbol(variable(n)) for n in by_name})
    is_tuple = isinstance(returned, tuple)
    if returned is None:
        raise TypeError("the formula returned None; it must return its result")
    results = list(map(node_of, returned if is_tuple else [returned]))
    for term in in_order(results):
        if term.operation == "input" and term.detail not in (*by_position, *by_name):
            _refuse(f"{term.detail} from another formula", "make it an argument of the function")
    return results, is_tuple
