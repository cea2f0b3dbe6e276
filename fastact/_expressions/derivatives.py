"""Differentiates a graph: forwards by one input, which keeps high orders small, or backwards by many."""

from collections.abc import Sequence
from typing import Any

from fastact._expressions.graph import Node, as_node, in_order, node, substituted, variable
from fastact._expressions.rules import CATALOGUE, ELEMENTARY, RECTIFIERS, flat

HIGHEST_ORDER = 8


def is_known(operation: str) -> bool:
    return operation in ELEMENTARY or operation.removesuffix("_slope") in CATALOGUE


def _slope_of(term: Node) -> Node:
    """The catalogue's own kernel, so that 1 - y * y never comes back."""
    if term.operation == "exponential":
        return term
    at_zero = [1.0 if term.detail is None else term.detail] if term.operation in RECTIFIERS else []
    return node(f"{term.operation}_slope", *term.arguments, *at_zero)


def _slope_by_parameter(formula: str, arguments: tuple[Node, ...], place: int) -> Node:
    """Of the formula's slope: the two derivatives may be taken in either order."""
    if formula in RECTIFIERS and place == len(arguments) - 1:
        return node("equal", arguments[0], 0)
    stand_ins = [variable(f"argument {i}") for i in range(len(arguments) - (formula in RECTIFIERS))]
    by_parameter = as_node(CATALOGUE[formula][1](*stand_ins)[place - 1])
    actual = {stand_in.detail: argument for stand_in, argument in zip(stand_ins, arguments, strict=False)}
    return substituted(derivatives([by_parameter], stand_ins[0]), actual)[0]


def _partial(term: Node, place: int) -> Any:
    operation, arguments = term.operation, term.arguments
    if operation in ELEMENTARY:
        return ELEMENTARY[operation](*arguments)[place]
    if operation in CATALOGUE:
        return CATALOGUE[operation][1](*arguments)[place - 1] if place else _slope_of(term)
    formula = operation.removesuffix("_slope")
    if place:
        return _slope_by_parameter(formula, arguments, place)
    bend = CATALOGUE[formula][0]
    return bend(*arguments) if bend else flat(arguments[0])


def derivatives(results: Sequence[Node], by: Node) -> list[Node]:
    zero, tangents = as_node(0), {by: as_node(1)}
    for term in in_order(results):
        moving = [tangents.get(argument, zero) for argument in term.arguments]
        if term.operation == "choose" and (moving[1] is not zero or moving[2] is not zero):
            tangents[term] = node("choose", term.arguments[0], *moving[1:])
        elif any(tangent is not zero for tangent in moving):
            parts = (tangent * _partial(term, place) for place, tangent in enumerate(moving) if tangent is not zero)
            total = sum(parts, zero)
            tangents[term] = zero if total.is_constant(0) else total
    return [tangents.get(result, zero) for result in results]


def gradients(results: Sequence[Node], upstream: Sequence[Node], by: Sequence[Node]) -> list[Node]:
    """The branch that is not taken gets a gradient of 0, which stops whatever its slope is."""
    nodes, zero, moving = in_order(results), as_node(0), set(by)
    for term in nodes:
        moving.update([term] * (not moving.isdisjoint(term.arguments)))
    totals: dict[Node, Node] = {}
    for result, dy in zip(results, upstream, strict=True):
        totals[result] = totals.get(result, zero) + dy
    for term in reversed(nodes):
        if (total := totals.get(term, zero)).is_constant(0):
            continue
        for place, argument in enumerate(term.arguments):
            if argument in moving and term.operation == "choose" and place:
                share = node("choose", term.arguments[0], *((total, 0) if place == 1 else (0, total)))
            else:
                share = total * _partial(term, place) if argument in moving else zero
            totals[argument] = totals.get(argument, zero) + share
    return [totals.get(one, zero) for one in by]
