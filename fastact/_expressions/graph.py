"""A formula is a graph of nodes, each of which a kernel computes. Equal nodes are one object, so terms are shared."""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

MOST_NODES = 10_000
_COMMUTATIVE = ("add", "multiply", "stopping_product")
_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_serials = count()


class Node:
    """`operation` is "input", "constant", or a kernel that takes `arguments` in order.

    `detail` is an input's name, a constant's value, or a rectifier's slope at 0. Operators serve the rules for
    derivatives: they drop zeros and ones, gather constant factors, and a factor of 0 stops even an infinity.
    """

    __slots__ = ("__weakref__", "arguments", "detail", "operation", "serial")

    def __init__(self, operation: str, arguments: tuple[Node, ...], detail: Any) -> None:
        self.operation, self.arguments, self.detail, self.serial = operation, arguments, detail, next(_serials)

    def is_constant(self, value: float | None = None) -> bool:
        return self.operation == "constant" and (value is None or self.detail == value)

    def __add__(self, other: Term) -> Node:
        other = as_node(other)
        if self.is_constant() and other.is_constant():
            return as_node(self.detail + other.detail)
        return other if self.is_constant(0) else self if other.is_constant(0) else node("add", self, other)

    def __mul__(self, other: Term) -> Node:
        (first, a), (second, b) = _split(self), _split(as_node(other))
        factor = first * second if first and second else 0.0
        if factor and not 1e-20 < abs(factor) < 1e20:  # Together, they might not fit float32.
            return node("stopping_product", self, other)
        product = a or b if a is None or b is None else node("square", a) if a is b else node("stopping_product", a, b)
        return (
            as_node(factor)
            if product is None or not factor
            else product
            if factor == 1
            else node("multiply", product, factor)
        )

    def __neg__(self) -> Node:
        return self * -1

    def __sub__(self, other: Term) -> Node:
        return self + -as_node(other)

    def __rsub__(self, other: Term) -> Node:
        return -self + other

    def __truediv__(self, other: Term) -> Node:
        return self * (1 / as_node(other))

    def __rtruediv__(self, other: Term) -> Node:
        return (as_node(1 / self.detail) if self.is_constant() and self.detail else node("divide", 1, self)) * other

    __radd__, __rmul__ = __add__, __mul__


type Term = Node | float


def node(operation: str, *terms: Term, detail: Any = None) -> Node:
    arguments = tuple(map(as_node, terms))
    serials = [argument.serial for argument in arguments]
    # repr tells 0.0 from -0.0, and makes NaN equal itself.
    key = (operation, repr(detail), *(sorted(serials) if operation in _COMMUTATIVE else serials))
    return _nodes.get(key) or _nodes.setdefault(key, Node(operation, arguments, detail))


def as_node(term: Term) -> Node:
    return term if isinstance(term, Node) else node("constant", detail=float(term))


def variable(name: str) -> Node:
    return node("input", detail=name)


def _split(term: Node) -> tuple[float, Node | None]:
    """A constant factor, and the rest."""
    if term.is_constant():
        return term.detail, None
    other, factor = sorted(term.arguments, key=Node.is_constant) if term.operation == "multiply" else (term, term)
    return (factor.detail, other) if factor.is_constant() else (1.0, term)


def negated(term: Node) -> Node:
    """Exactly, and within a constant factor if there is one."""
    factor, other = _split(term)
    return as_node(-factor) if other is None else other if factor == -1 else node("multiply", other, -factor)


def in_order(results: Iterable[Node]) -> list[Node]:
    """Every node that the results need, each after its arguments."""
    done: dict[Node, None] = {}
    waiting = list(results)[::-1]
    while waiting:
        if missing := [argument for argument in waiting[-1].arguments if argument not in done]:
            waiting += missing[::-1]
        else:
            done[waiting.pop()] = None
        if len(done) > MOST_NODES:
            raise ValueError(f"the formula, or its derivative, has more than {MOST_NODES:,} operations; split it")
    return list(done)


def substituted(results: Iterable[Node], inputs: Mapping[str, Node]) -> list[Node]:
    new: dict[Node, Node] = {}
    for old in in_order(results := list(results)):
        same = node(old.operation, *map(new.__getitem__, old.arguments), detail=old.detail)
        new[old] = inputs.get(old.detail, old) if old.operation == "input" else same
    return [new[result] for result in results]
