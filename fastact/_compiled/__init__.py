"""The compiled backends, behind the same functions as the fallback. Arguments have been checked."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastact._arguments import Array, DType
from fastact._compiled.lines import reduce
from fastact._runtime import elementwise as _elementwise
from fastact._runtime import radial as _radial
from fastact._runtime.memory import empty

__all__ = ["elementwise", "empty", "radial", "radial_backward", "reduce"]


def elementwise(
    formula: str,
    data: Sequence[Array],
    parameters: Sequence[float | Array],
    *,
    out: Array | None,
    dtype: DType,
    working: DType,
    bias: Array | None = None,
) -> Array:
    result: Array = _elementwise.apply(
        formula, data[0], tuple(parameters), tuple(data[1:]), bias, out, dtype, working.itemsize == 8
    )
    return result


def radial(profile: str, points: Array, centers: Array, spreads: Array, dtype: DType) -> Array:
    out: Array = empty((len(points), len(centers)), dtype)
    _radial.forward(profile, np.ascontiguousarray(points), centers, spreads, out)
    return out


def radial_backward(profile: str, points: Array, centers: Array, spreads: Array, dy: Array) -> tuple[Array, ...]:
    return tuple(_radial.backward(profile, np.ascontiguousarray(points), centers, spreads, np.ascontiguousarray(dy)))
