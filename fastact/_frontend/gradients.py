"""Gives a gradient the shape and type that it should have."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact._backends.selection import backend

#: For the caller: a gradient's name, a tuple of names, or None for all. In a body: a tuple.
Wrt = Any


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
