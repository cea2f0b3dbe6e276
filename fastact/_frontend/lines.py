"""Reshapes an operand that has only some of x's axes, so that it broadcasts to x as kernels expect."""

from typing import Any

from fastact._frontend.dtypes import Array


def shape_without(x: Array, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([size for axis, size in enumerate(x.shape) if axis not in axes])


def with_ones_at(array: Array, axes: tuple[int, ...], ndim: int) -> Array:
    """`array` has the other axes, or the last of them."""
    sizes = [1] * (ndim - len(axes) - array.ndim) + list(array.shape)
    for axis in axes:
        sizes.insert(axis, 1)
    return array.reshape(sizes)


def for_each_line(value: Any, x: Array, axes: tuple[int, ...]) -> Any:
    """Of the pattern "lines"."""
    if type(value) is float or value.ndim != x.ndim - len(axes) or value.shape != shape_without(x, axes):
        return value
    return with_ones_at(value, axes, x.ndim)


def for_each_entry(array: Array | None, x: Array, axes: tuple[int, ...]) -> Any:
    """Of the pattern "chosen"."""
    if array is None or not 0 < array.ndim <= len(axes) or axes[-array.ndim] == x.ndim - array.ndim:
        return array
    return with_ones_at(array, tuple([axis for axis in range(x.ndim) if axis not in axes]), x.ndim)
