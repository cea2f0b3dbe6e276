"""What no single kernel gives: users' formulas, higher derivatives, and the gradients of parameters."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from fastact._backends.fallback.evaluation import operand_names
from fastact._expressions.derivatives import derivatives
from fastact._expressions.graph import Node, node, substituted, variable
from fastact._expressions.planning import Program
from fastact.activations._definition import Definition


def _kernel_node(name: str) -> Node:
    return node(name, *map(variable, operand_names(name)))


@lru_cache(maxsize=256)
def _program(formula: Node | str, names: tuple[str, ...], order: int, wrt: tuple[str, ...], has_bias: bool) -> Program:
    """`formula` is an expression, or the name of the catalogue's kernel."""
    x, dy = variable("x"), variable("dy")
    value = _kernel_node(formula) if isinstance(formula, str) else formula
    results = [value]
    if order or "x" in wrt:
        results = [_kernel_node(f"{formula}_slope")] if isinstance(formula, str) else derivatives(results, x)
    for _ in range(1, order):
        results = derivatives(results, x)
    if wrt:
        slopes = [results[0] if by == "x" else derivatives([value], variable(by))[0] for by in wrt]
        results = [node("chained", slope, dy) for slope in slopes]
    if has_bias:
        results = substituted(results, {"x": node("add", x, variable("bias"))})
    return Program(results, ("x", *["dy"] * bool(wrt), *["bias"] * has_bias, *names), names, len(wrt) < 2)


def program_for(definition: Definition, part: str, order: int, values: Mapping[str, Any]) -> Program:
    """For the value (""), the "derivative" of this order or the "backward" pass, with these checked operands."""
    names = tuple(parameter.name for parameter in definition.parameters if not parameter.choices)
    wrt = tuple(name for name in ("x", *names) if name in values.get("wrt", ("x",))) if part == "backward" else ()
    if wrt and (values["x"] is None or values.get("y") is not None):
        raise TypeError(f"{definition.name}.backward takes dy and then x= (the input), by name")
    # A formula with a default built in has no slope by that parameter.
    formula = definition.expression or definition.kernel("", values, is_general=bool(wrt))
    return _program(formula, names, order, wrt, values.get("bias") is not None)
