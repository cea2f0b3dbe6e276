"""Views arrays of any layout as (..., length, inner), with a contiguous inner axis, for the reductions."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastact._arguments import Array, DType
from fastact._runtime import memory, reductions

_PLANES = {"logsumexp": 1, "extent": 2, "moments": 6}
_SHORTEST_ROW = 8  # With fewer lanes in use, a copy is quicker.


class Layout(NamedTuple):
    """An order of axes in which the reduced ones are neighbours, from `first` up to `last`."""

    order: list[int]
    first: int
    last: int

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        array: Array = memory.empty(tuple(shape[axis] for axis in self.order), dtype)
        return array.transpose(sorted(range(len(shape)), key=self.order.__getitem__))

    def fits(self, array: Array) -> bool:
        """Each block of lines is contiguous, or at least has long contiguous rows at an even stride."""
        block = array.transpose(self.order)[(0,) * self.first + (...,)]
        if block.flags.c_contiguous:
            return True
        return self.last - self.first == 1 and block[0].size >= _SHORTEST_ROW and bool(block[0].flags.c_contiguous)

    def fitted(self, array: Array) -> Array:
        """`array`, or a copy that fits. An outer axis that is only broadcast stays so."""
        if self.fits(array):
            return array
        repeated = [axis for axis in self.order[: self.first] if array.strides[axis] == 0]
        part = array[tuple(slice(1) if axis in repeated else slice(None) for axis in range(array.ndim))]
        copy = self.empty(part.shape, array.dtype)
        np.copyto(copy, part)
        return np.broadcast_to(copy, array.shape) if repeated else copy

    def outer_shape(self, arrays: list[Array]) -> list[int]:
        """The outer axes, merged wherever every array allows it."""
        sizes: list[int] = []
        previous = None
        for axis in self.order[: self.first]:
            size = arrays[0].shape[axis]
            if size == 1:
                continue
            if previous is not None and all(a.strides[previous] == a.strides[axis] * size for a in arrays):
                size *= sizes.pop()
            sizes.append(size)
            previous = axis
        return sizes or [1]

    def lines(self, array: Array, outer: list[int]) -> Array:
        ordered = array.transpose(self.order)
        return ordered.reshape(*outer, math.prod(ordered.shape[self.first : self.last]), -1)


def layout_of(values: Array, axes: tuple[int, ...]) -> Layout:
    """Follows the order in memory if the reduced axes lie together there; otherwise they go last."""
    order = list(range(values.ndim))
    if not values.flags.c_contiguous:
        order.sort(key=lambda axis: -abs(values.strides[axis]) if values.strides[axis] else -math.inf)
    places = [place for place, axis in enumerate(order) if axis in axes]
    if places and places[-1] - places[0] < len(axes):
        return Layout(order, places[0], places[-1] + 1)
    order.sort(key=axes.__contains__)
    return Layout(order, values.ndim - len(axes), values.ndim)


def _overlaps_partly(a: Array, b: Array) -> bool:
    if not np.may_share_memory(a, b):
        return False
    return (a.ctypes.data, a.strides, a.itemsize) != (b.ctypes.data, b.strides, b.itemsize)


def reduce(
    name: str,
    values: Array,
    axes: tuple[int, ...],
    *,
    dtype: DType,
    working: DType,
    gradient: Array | None = None,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """The inputs are float arrays of one shape, not empty. One value a line comes as (planes, *kept shape)."""
    layout = layout_of(values, axes)
    inputs = [values, gradient, where]
    if name in _PLANES:
        shape = [1 if axis in axes else values.shape[axis] for axis in layout.order]
        planes = np.empty((_PLANES[name], *shape), dtype)
        result = planes.transpose(0, *(1 + layout.order.index(axis) for axis in range(values.ndim)))
    elif out is None or not (
        out.dtype.isnative
        and out.itemsize <= working.itemsize
        and layout.fits(out)
        and not any(array is not None and _overlaps_partly(array, out) for array in inputs)
    ):
        result = layout.empty(values.shape, dtype if out is None else out.dtype.newbyteorder("="))
    else:
        result = out
    is_free = name not in _PLANES and not (gradient is not None and np.may_share_memory(gradient, result))
    if is_free and result.dtype == values.dtype and not layout.fits(values):
        np.copyto(result, values)  # Working in place saves a second array.
        inputs[0] = result

    inputs = [None if array is None else layout.fitted(array) for array in inputs]
    outer = layout.outer_shape([a for a in (*inputs, None if name in _PLANES else result) if a is not None])
    target = planes.reshape(len(planes), *outer, 1, -1) if name in _PLANES else layout.lines(result, outer)
    views = [None if array is None else layout.lines(array, outer) for array in inputs]
    reductions.reduce(name, target, *views, temperature, working.itemsize == 8)
    if out is None or result is out:
        return result
    np.copyto(out, result)
    return out
