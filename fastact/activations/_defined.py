"""Activations from users' own formulas."""

from collections.abc import Callable
from functools import partial
from typing import Any, overload

from fastact._expressions.planning import Program
from fastact._expressions.signatures import Traced, check_names, traced
from fastact._frontend.containers.binding import bound_value
from fastact._frontend.operands import NOT_NAN, REQUIRED
from fastact.activations._activation import Activation
from fastact.activations._definition import UNKNOWN, Definition, Parameter, Properties

_RESERVED = ("x", "y", "dy", "bias", "out", "where", "dtype", "order", "wrt")


def definition_of(formula: Traced, properties: Properties | None) -> Definition:
    if formula.is_tuple or len(formula.results) != 1:
        raise TypeError("an activation has one result; use fa.fuse for several")
    if properties is not None and not isinstance(properties, Properties):
        raise TypeError(f"properties must be a fastact.Properties, not {type(properties).__name__}")
    if next(iter(formula.defaults), None) != "x":
        raise ValueError("an activation's first argument is x")
    check_names(names := list(formula.defaults)[1:], _RESERVED)
    Program(formula.results, tuple(formula.defaults), names)  # It refuses a formula that is too large.
    parameters = [Parameter(name, formula.defaults[name], (NOT_NAN,)) for name in names]
    checked = [
        p if p.default is REQUIRED else p._replace(default=bound_value(p.operand, p.default)) for p in parameters
    ]
    return Definition(formula.name, formula.doc, properties or UNKNOWN, tuple(checked), expression=formula.results[0])


@overload
def define(function: Callable[..., Any], *, properties: Properties | None = None) -> Activation: ...
@overload
def define(*, properties: Properties | None = None) -> Callable[[Callable[..., Any]], Activation]: ...
def define(function: Any = None, *, properties: Properties | None = None) -> Any:
    """An activation from a function of x and any parameters, written with NumPy and fastact's activations.

    The function runs once, on symbols. The result runs fused, has exact derivatives, and can be pickled.
    Its `properties` are unknown unless they are given.
    """
    if function is None:
        return partial(define, properties=properties)
    return Activation(definition_of(traced(function, "x"), properties), {})
