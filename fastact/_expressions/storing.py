"""A graph as plain data. The operations' names are part of the pickle format."""

from collections.abc import Sequence
from typing import Any

from fastact._backends.fallback.evaluation import operand_names
from fastact._expressions.derivatives import is_known
from fastact._expressions.graph import MOST_NODES, Node, in_order, node
from fastact._expressions.rules import RECTIFIERS


def as_data(results: Sequence[Node]) -> dict[str, Any]:
    places = {term: place for place, term in enumerate(in_order(results))}
    nodes = [(term.operation, [places[one] for one in term.arguments], term.detail) for term in places]
    return {"nodes": nodes, "results": [places[result] for result in results]}


def _are_earlier(places: Any, count: int) -> bool:
    return type(places) is list and all(type(place) is int and 0 <= place < count for place in places)


def _is_valid(row: Any, earlier: int, names: Sequence[str]) -> bool:
    if not (type(row) is tuple and len(row) == 3 and type(row[0]) is str and _are_earlier(row[1], earlier)):
        return False
    operation, arguments, detail = row
    if operation == "input":
        return not arguments and type(detail) is str and detail in names
    is_right = type(detail) is float if operation == "constant" or operation in RECTIFIERS else detail is None
    if operation == "constant":
        return is_right and not arguments
    return is_right and is_known(operation) and len(arguments) == len(operand_names(operation))


def from_data(data: dict[str, Any], names: Sequence[str]) -> list[Node]:
    nodes: list[Node] = []
    if len(data["nodes"]) > MOST_NODES:
        raise ValueError(f"this pickled formula has more than {MOST_NODES:,} operations")
    for row in data["nodes"]:
        if not _is_valid(row, len(nodes), names):
            raise ValueError(f"this pickled formula is damaged at its operation {len(nodes)}: {row!r:.80}")
        nodes.append(node(row[0], *(nodes[place] for place in row[1]), detail=row[2]))
    if not (data["results"] and _are_earlier(data["results"], len(nodes))):
        raise ValueError("this pickled formula is damaged: its results are not among its operations")
    return [nodes[place] for place in data["results"]]
