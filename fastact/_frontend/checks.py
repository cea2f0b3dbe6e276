"""Checks of one value, and the words for what is wrong with it."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastact._frontend.dtypes import FLOAT64, FLOATS, Array, DType, is_float, is_real
from fastact._frontend.operands import Rule

_PIECE = 8192


def as_array(name: str, value: Any) -> Array:
    """`value` as a plain array of floats, integers or booleans in the machine's byte order."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind == "O":
        strange = next(([v] for v in array.flat if not isinstance(v, int | float | np.number | np.bool_)), [])
        for culprit in strange:
            what = "None" if culprit is None else f"a {type(culprit).__name__}"
            raise TypeError(f"{name} {'holds' if array.ndim or hasattr(value, 'dtype') else 'is'} {what}, not a number")
        if hasattr(value, "dtype") or any(isinstance(v, np.complexfloating) for v in array.flat):
            raise TypeError(f"{name} holds its numbers as Python objects; pass np.asarray({name}, float)")
        return array.astype(FLOAT64)  # Python integers beyond 64 bits
    check_real(name, array.dtype)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def check_real(name: str, dtype: DType) -> None:
    if dtype.kind == "O":
        raise TypeError(f"{name} holds Python objects; convert it with .astype(float)")
    if not is_real(dtype):
        raise TypeError(f"{name} has dtype {dtype}; fastact takes integers, booleans and {FLOATS}")


def pieces(array: Array) -> Iterable[Any]:
    """An array's values in float64 parts, so that checking a large one needs no temporary of its size."""
    array = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    parts = (array,) if array.size <= _PIECE else np.nditer(array, ["external_loop", "buffered"], buffersize=_PIECE)
    return (np.asarray(part, FLOAT64) for part in parts)


def check_parameter(name: str, value: Any, rules: Iterable[Rule]) -> float | Array:
    """A float, or an array with at least one axis."""
    if type(value) is not float:
        array = as_array(name, value)
        value = array if array.ndim else float(array)
    for rule in rules:
        for piece in (value,) if type(value) is float else pieces(value):
            if (valid := rule.holds(piece)) is not True and not np.all(valid):
                raise ValueError(f"{name} must be {rule.wording}, not {np.extract(np.logical_not(valid), piece)[0]}")
    checked: float | Array = value + 0.0 if type(value) is float else value
    return checked


def check_number(name: str, value: Any, *rules: Rule) -> float:
    array = as_array(name, value)
    if array.ndim or not math.isfinite(array):
        raise ValueError(f"{name} must be one finite number, not {value!r}")
    return float(check_parameter(name, array, rules))


def check_dtype(dtype: Any) -> DType:
    try:
        chosen: DType = np.dtype(dtype)
    except TypeError, ValueError:
        raise TypeError(f"dtype {dtype!r} is not a data type") from None
    if not is_float(chosen):
        raise TypeError(f"dtype must be {FLOATS}, not {chosen}")
    return chosen.newbyteorder("=")


def check_out(out: Any) -> Array:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if not is_float(out.dtype):
        raise TypeError(f"out has dtype {out.dtype}; it must be {FLOATS}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    return out


def check_where(where: Any) -> Array:
    mask = as_array("where", where)
    if mask.dtype != bool:
        raise TypeError(f"where has dtype {mask.dtype}; it must be boolean")
    return mask


def check_axis(axis: Any, ndim: int) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be an integer, not {axis!r}")
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return operator.index(axis) % ndim


def check_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """An integer, a tuple or None, as sorted axes."""
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    axes = sorted(check_axis(one, ndim) for one in (axis if isinstance(axis, tuple | list) else (axis,)))
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return tuple(axes)


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_wrt(wrt: Any, gradients: tuple[str, ...]) -> tuple[str, ...]:
    names = gradients if wrt is None else tuple(wrt) if isinstance(wrt, tuple | list) else (wrt,)
    if not (names and all(isinstance(name, str) and name in gradients for name in names)):
        raise ValueError(f"wrt must be one of {', '.join(map(repr, gradients))}, or a tuple of them, not {wrt!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"wrt names a gradient twice: {wrt!r}")
    return names
