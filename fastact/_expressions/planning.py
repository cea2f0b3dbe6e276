"""Turns a graph into steps. A step is one loop, with the cheap operations around it folded in:

    chain(kernel(first * scale * rescale + shift * weight, others) * factor * gain + addend, gradient)

Each operation is still rounded by itself, so folding changes no bits.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any

from fastact._expressions.graph import Node, in_order

MOST_TEMPORARIES = 200
MOST_SHARED = 32
# The parts of a step, in the order that they apply.
SCALE, RESCALE, SHIFT, WEIGHT, KERNEL, FACTOR, GAIN, ADDEND, GRADIENT = range(9)
_PARTS = {
    "multiply": (SCALE, RESCALE, FACTOR, GAIN),
    "stopping_product": (SCALE, FACTOR),
    "add": (SHIFT, ADDEND),
    "chained": (GRADIENT,),
}
# With its arguments the other way round.
_SWAPPED = {"divide": "divide_into", "maximum": "maximum", "minimum": "minimum", "logaddexp": "logaddexp"}
_SWAPPED |= {"less": "greater", "less_equal": "greater_equal", "equal": "equal"}
_SWAPPED |= {"greater": "less", "greater_equal": "less_equal"}


class Step:
    def __init__(self, first: Node) -> None:
        self.first, self.kernel, self.last_part = first, "identity", -1
        #: The parts in which a zero on either side makes the product 0.
        self.stopping: set[int] = set()
        self.others: Sequence[Node] = ()
        self.parts: dict[int, Node] = {}
        self.value: Node | None = None
        #: The number of the result that it writes, or else of its temporary.
        self.result: int | None = None
        self.temporary: int | None = None
        #: It reads only parameters, so if they are numbers it runs once for all elements.
        self.is_shared = False

    @property
    def sources(self) -> list[Node]:
        return [self.first, *self.others, *self.parts.values()]

    def room_for(self, operation: str) -> int | None:
        return next((part for part in _PARTS.get(operation, (KERNEL,)) if part > self.last_part), None)

    def extend(self, operation: str, others: Sequence[Node]) -> None:
        part = self.room_for(operation)
        assert part is not None
        if part == KERNEL:
            self.kernel, self.others = operation, others
        else:
            self.parts[part] = others[0]
        self.last_part = part
        self.stopping.update([part] * (operation == "stopping_product"))

    def copy(self) -> Step:
        twin = Step(self.first)
        twin.parts, twin.stopping, twin.last_part = dict(self.parts), set(self.stopping), self.last_part
        return twin


def _spellings(term: Node) -> list[tuple[str, tuple[Node, ...]]]:
    swapped = term.operation if term.operation in _PARTS.keys() - {"chained"} else _SWAPPED.get(term.operation)
    return [(term.operation, term.arguments), *([(swapped, term.arguments[::-1])] if swapped else [])]


def _is_bare_product(step: Step | None) -> bool:
    return step is not None and step.last_part == SCALE and not (step.stopping or step.is_shared)


def _folded(nodes: list[Node], results: Sequence[Node], parameters: Collection[str]) -> dict[Node, Step]:
    uses = Counter([*results, *(argument for term in nodes for argument in term.arguments)])
    shared = {term for term in nodes if term.is_constant() or (term.operation == "input" and term.detail in parameters)}
    steps: dict[Node, Step] = {}
    for term in (term for term in nodes if term.arguments):
        is_shared = shared.issuperset(term.arguments)
        shared.update([term] * is_shared)
        ranked = []
        for operation, (first, *others) in _spellings(term):
            earlier = steps.get(first) if (first in shared) == is_shared else None
            # What comes before a kernel costs less to repeat than to store.
            joins = earlier is not None and earlier.room_for(operation) is not None
            joins = joins and (uses[first] == 1 or operation not in _PARTS)
            is_weighted = operation == "add" and _is_bare_product(steps.get(others[0]))
            # A loop reads its first argument from memory, so a number there would have to be spread out.
            ranked.append(((joins, is_weighted, first not in shared, bool(first.arguments)), operation, first, others))
        (joins, *_), operation, first, others = max(ranked, key=lambda spelling: spelling[0])
        if operation == "square" and not joins:
            operation, others = "multiply", [first]
        step = Step(first) if not joins else steps.pop(first) if uses[first] == 1 else steps[first].copy()
        step.extend(operation, others)
        if step.last_part == SHIFT and _is_bare_product(steps.get(others[0])):
            step.parts[SHIFT], step.parts[WEIGHT] = steps[others[0]].sources
        steps[term], step.value, step.is_shared = step, term, is_shared
    needed = set(results)
    for term in reversed(steps):
        needed.update(steps[term].sources if term in needed else ())
    return {term: step for term, step in steps.items() if term in needed}


def _with_results(steps: dict[Node, Step], results: Sequence[Node], may_overlap: bool) -> list[Step]:
    """If a result may be an input, it is written only once every input has been read."""
    for result in results if may_overlap and len(results) > 1 else ():
        if result.operation == "input":
            copy = Node("copy", (), None)
            steps[copy] = Step(result)
            steps[copy].value = copy
            results = [copy if one is result else one for one in results]
    ordered = list(steps.values())
    read, copies = {source for step in ordered for source in step.sources}, []
    for number, result in enumerate(results):
        step = steps.get(result)
        is_final = result not in read and results.count(result) == 1
        if not (step and is_final and not step.is_shared and (step is ordered[-1] or not may_overlap)):
            copies.append(step := Step(result))
        step.result = number
    return ordered + copies


def _allot_temporaries(steps: list[Step]) -> int:
    """A shared step keeps its own, since its value must outlast the block."""
    last_reader = {source: step for step in steps for source in step.sources}
    fresh, free, held = count(), [], dict[Any, int]()
    for number, step in enumerate(step for step in steps if step.is_shared):
        step.is_shared = number < MOST_SHARED
        step.temporary = next(fresh) if step.is_shared else None
    for step in steps:
        free += [held.pop(source) for source in step.sources if last_reader[source] is step and source in held]
        if step.result is None and not step.is_shared:
            held[step.value] = step.temporary = free.pop() if free else next(fresh)
    if (total := next(fresh)) > MOST_TEMPORARIES:
        raise ValueError(f"the formula, or its derivative, keeps more than {MOST_TEMPORARIES} values at once; split it")
    return total


class Program:
    """What a backend runs in place of a named kernel. Of its inputs, `names`, the `parameters` are often numbers."""

    def __init__(
        self, results: Sequence[Node], names: Sequence[str], parameters: Collection[str] = (), may_overlap: bool = True
    ) -> None:
        self.results, self.names, self.nodes = list(results), tuple(names), in_order(results)
        self.steps = _with_results(_folded(self.nodes, results, parameters), self.results, may_overlap)
        self.temporaries = _allot_temporaries(self.steps)
        #: The compiled runtime's form of it.
        self.compiled: Any = None
