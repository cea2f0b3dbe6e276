"""Checks of arguments, and the rules for types, shared by every function and both backends."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]

PIECE = 8192
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)


def is_float(dtype: DType) -> bool:
    return dtype.char in "efd" or dtype.type.__name__ == "bfloat16"


def is_masked(value: Any) -> bool:
    return type(value) is not np.ndarray and isinstance(value, np.ndarray) and isinstance(value, np.ma.MaskedArray)


def as_array(name: str, value: Any) -> Array:
    """`value` as a plain array of floats, integers or booleans in the machine's byte order."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind == "O" and not hasattr(value, "dtype") and all(type(v) in (int, float) for v in array.flat):
        return array.astype(FLOAT64)  # Python integers beyond 64 bits
    if array.dtype.kind not in "iub" and not is_float(array.dtype):
        raise TypeError(
            f"{name} has dtype {array.dtype}; fastact takes float16, bfloat16, float32, float64, integers and booleans"
        )
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def float_dtype(*arrays: Array) -> DType:
    """The type of a result: the widest float type, with integers and booleans counting as float64."""
    dtypes = {array.dtype if is_float(array.dtype) else FLOAT64 for array in arrays}
    return dtypes.pop() if len(dtypes) == 1 else FLOAT64 if FLOAT64 in dtypes else FLOAT32


def as_floats(array: Array) -> Array:
    return array if is_float(array.dtype) else array.astype(FLOAT64)


def working_dtype(dtype: DType) -> DType:
    """The 16-bit types are storage only."""
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32


def pieces(array: Array) -> Iterable[Any]:
    """An array in parts, so that checking a large one needs no temporary of its size."""
    return (array,) if array.size <= PIECE else np.nditer(array, ["external_loop", "buffered"], buffersize=PIECE)


def is_extreme(value: float | Array) -> bool:
    """Whether a parameter is too far from 1 for float32 arithmetic to keep its intermediates in range."""
    if isinstance(value, float):
        return abs(math.frexp(value)[1]) > 24
    return any(np.count_nonzero(np.abs(np.frexp(piece)[1]) > 24) for piece in pieces(value))


def check_dtype(dtype: Any) -> DType:
    try:
        chosen: DType = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype {dtype!r} is not a data type") from None
    if not is_float(chosen):
        raise TypeError(f"dtype must be float16, bfloat16, float32 or float64, not {chosen}")
    return chosen.newbyteorder("=")


def check_out(out: Any, shape: tuple[int, ...] | None = None, *, sets_mask: bool = False) -> Array:
    if not sets_mask and is_masked(out):
        raise TypeError("out is a masked array, and this function would leave its mask stale; pass out.data")
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if not is_float(out.dtype):
        raise TypeError(f"out has dtype {out.dtype}; it must be float16, bfloat16, float32 or float64")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if shape is not None and out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    return np.asarray(out)


def check_where(where: Any) -> Array:
    mask = np.asarray(where)
    if mask.dtype != bool:
        raise TypeError(f"where has dtype {mask.dtype}; it must be boolean")
    return mask


def broadcast_shape(arrays: Iterable[tuple[str, Array]]) -> tuple[int, ...]:
    named = list(arrays)
    try:
        return np.broadcast(*(array for _, array in named)).shape
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in named)
        raise ValueError(f"shapes do not broadcast together: {shapes}") from None


def broadcast_to(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {array.shape}, which does not broadcast to {shape}") from None


def sum_to_shape(gradient: Array, shape: tuple[int, ...], dtype: DType) -> Array:
    """The gradient of an input that was broadcast from `shape` adds up over its copies."""
    padded = ((1,) * gradient.ndim + shape)[len(shape) :]
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.asarray(gradient.sum(axes, FLOAT64, keepdims=True)).astype(dtype, copy=False).reshape(shape)


def check_axis(axis: Any, ndim: int) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be an integer, not {axis!r}")
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return operator.index(axis) % ndim


def check_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """An integer, a tuple or None, as sorted axes."""
    if axis is None:
        return tuple(range(ndim))
    axes = sorted(check_axis(one, ndim) for one in (axis if isinstance(axis, tuple | list) else (axis,)))
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return tuple(axes)


def check_number(name: str, value: Any) -> float:
    array = as_array(name, value)
    if array.ndim or not math.isfinite(array):
        raise ValueError(f"{name} must be one finite number, not {value!r}")
    return float(array)


def check_positive(name: str, value: Any) -> float:
    number = check_number(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive, not {value!r}")
    return number


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
