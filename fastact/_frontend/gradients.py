"""Gives a gradient the shape and type that it should have."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.dtypes import FLOAT32, FLOAT64

#: For the caller: a gradient's name, a tuple of names, or None for all. In a body: a tuple.
type Wrt = Any
#: The most elements of a gradient that are held before they are summed.
PIECE = 2**17


def copied_axes(ndim: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Those along which `shape` is repeated in broadcasting to `ndim` axes."""
    added = ndim - len(shape)
    return (
        (*range(added), *[added + axis for axis, size in enumerate(shape) if size == 1])
        if 1 in shape
        else tuple(range(added))
    )


def sum_to_shape(gradient: Any, shape: tuple[int, ...]) -> Any:
    """Adds up over the operand's copies, in float64, and rounds once. The gradient may be lazy."""
    if gradient.shape == shape:
        return gradient
    axes = copied_axes(gradient.ndim, shape)
    if type(gradient) is np.ndarray and gradient.size:
        return backend.reduce_lines("total", gradient, axes, gradient.dtype, True).reshape(shape)
    return gradient.sum(axes, float, keepdims=True).astype(gradient.dtype).reshape(shape)


def in_type(dtype: Any, *gradients: Any) -> tuple[Any, ...]:
    return tuple([one if one is None or one.dtype == dtype else backend.rounded(one, dtype) for one in gradients])


def _pieces(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """They depend on the shape alone, so the thread count changes no bits."""
    axis = next((axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= PIECE), 0)
    step, rest = PIECE // max(1, math.prod(shape[axis + 1 :])), [slice(None)] * len(shape[axis + 1 :])
    for leading in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*(slice(i, i + 1) for i in leading), slice(start, start + step), *rest)


def _part(value: Any, piece: tuple[slice, ...]) -> Any:
    if not np.ndim(value):
        return value
    return value[tuple(s if n > 1 else slice(None) for s, n in zip(piece[-value.ndim :], value.shape, strict=True))]


def elementwise_gradients(kernel: Any, operands: dict[str, Any], names: list[str], dtype: Any, is_double: bool) -> Any:
    """By name, from a kernel that gives them in this order. None is held whole, or rounded, before it is summed."""
    shapes = {name: np.shape(value) for name, value in operands.items()}
    shape = np.broadcast_shapes(*shapes.values())
    summed = [name for name in names if shapes[name] != shape]
    if not summed or not math.prod(shape) or (math.prod(shape) <= PIECE and dtype.itemsize > 2):
        results = backend.elementwise(kernel, operands, dtype, is_double)
        pairs = zip(names, results if type(results) is tuple else [results], strict=True)
        return {name: sum_to_shape(result, shapes[name]) for name, result in pairs}
    totals = {name: np.zeros(shapes[name]) if name in summed else backend.empty(shape, dtype) for name in names}
    for piece in _pieces(shape):
        parts = {name: _part(value, piece) for name, value in operands.items()}
        parts["out"] = tuple(None if name in summed else totals[name][piece] for name in names)
        results = backend.elementwise(kernel, parts, FLOAT64 if is_double else FLOAT32, is_double)
        for name, result in zip(names, results if type(results) is tuple else [results], strict=True):
            if name in summed:
                total = _part(totals[name], piece)
                sums = backend.reduce_lines("total", result, copied_axes(len(shape), total.shape), FLOAT64, True)
                with np.errstate(all="ignore"):
                    total += sums.reshape(total.shape)
    return {name: backend.rounded(total, dtype) for name, total in totals.items()}
