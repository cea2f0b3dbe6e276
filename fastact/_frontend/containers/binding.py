"""Values that are kept for later calls, with their labels."""

from typing import Any

import numpy as np

from fastact._frontend.containers.labels import Labelled, Labels, Pairs
from fastact._frontend.containers.unwrapping import unwrap
from fastact._frontend.operands import Operand
from fastact._frontend.plain import check_value


def bound_value(operand: Operand, value: Any) -> Any:
    """A checked copy that cannot change, so that the checks stay true."""
    name, held = operand.name, unwrap(operand.name, value)
    if held.is_lazy:
        raise TypeError(f"{name} is a lazy Dask array; pass {name}.compute()")
    if held.is_masked:
        raise TypeError(f"{name} is a masked array, and its mask would be lost here; pass it in each call")
    checked = check_value(operand, held.values)
    if not isinstance(checked, np.ndarray):
        return checked
    checked = checked.copy()
    checked.flags.writeable = False
    return Labelled(checked, tuple(labels.remembered() for labels in held.labels)) if held.labels else checked


def check_bound_labels(bound: dict[str, Any], name: str, axes: tuple[Labels, ...]) -> None:
    """For bound values that will be broadcast against an array called `name`."""
    pairs = Pairs()
    pairs.add(name, tuple(range(-len(axes), 0)), axes)
    for key, value in bound.items():
        if isinstance(value, Labelled):
            pairs.add(key, tuple(range(-len(value.labels), 0)), value.labels)
