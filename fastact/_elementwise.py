"""The general path of every elementwise call: containers, checks, types, `where` and `out`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from fastact import _containers
from fastact._arguments import (
    FLOAT64,
    PIECE,
    Array,
    DType,
    as_array,
    broadcast_shape,
    check_dtype,
    check_out,
    check_where,
    float_dtype,
    is_extreme,
    is_float,
    is_masked,
    working_dtype,
)
from fastact._settings import backend


def evaluate(
    formula: str,
    data: Mapping[str, Any],
    parameters: Mapping[str, Any],
    *,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
) -> Any:
    """formula(the first of `data`, *parameters), times the rest of `data`. Keys name arguments in errors."""
    dtype = None if dtype is None else check_dtype(dtype)
    if where is not True and out is None:
        raise TypeError("where= needs out=, which supplies the values where it is false")
    names, inputs = [*data, *parameters], [*data.values(), *parameters.values()]
    if any(map(_containers.library_of, inputs)):
        if out is None:
            function = partial(_evaluate_unwrapped, formula, tuple(data), tuple(parameters), dtype)
            return _containers.map_elementwise(_containers.UfuncLike(function, formula, len(inputs)), names, inputs)
        inputs = [
            _containers.unwrap(n, v) if _containers.library_of(v) else v for n, v in zip(names, inputs, strict=True)
        ]

    named = {name: as_array(name, value) for name, value in zip(names, inputs, strict=True)}
    arrays = list(named.values())
    if dtype is None:
        # As in NumPy, a Python number beside an array does not widen the result.
        typed = [array for array, value in zip(arrays, data.values(), strict=False) if type(value) not in (float, int)]
        dtype = float_dtype(*typed) if typed else FLOAT64
    if where is not True:
        named["where"] = check_where(where)
    shape = broadcast_shape(named.items())
    target = None if out is None else check_out(out, sets_mask=True)
    if (
        target is not None
        and target.shape != shape
        and broadcast_shape([*named.items(), ("out", target)]) != target.shape
    ):
        check_out(target, shape)

    result = compute(formula, arrays[: len(data)], arrays[len(data) :], target, dtype, where=named.get("where"))
    return _wrap(result if out is None else out, inputs, out is not None, named.get("where", True))


def _evaluate_unwrapped(
    formula: str, data: tuple[str, ...], parameters: tuple[str, ...], dtype: DType | None, *inputs: Any
) -> Any:
    return evaluate(
        formula,
        dict(zip(data, inputs, strict=False)),
        dict(zip(parameters, inputs[len(data) :], strict=True)),
        dtype=dtype,
    )


def compute(
    formula: str,
    data: list[Array],
    parameters: list[Array],
    out: Array | None,
    dtype: DType,
    *,
    where: Array | None = None,
    double: bool = False,
    bias: Array | None = None,
) -> Array:
    """Runs a formula on checked arrays. A bias, added to the input, goes with a native `out` and no `where`."""
    # Kernels widen their input themselves; a narrower result type rounds the input first, as a ufunc would.
    data = [a if a.dtype == dtype or dtype == FLOAT64 or _widens(a.dtype, dtype) else a.astype(dtype) for a in data]
    working = FLOAT64 if double or (out is not None and out.dtype.itemsize == 8) else working_dtype(dtype)
    values = [float(p) if p.ndim == 0 else p for p in parameters]
    if working != FLOAT64 and any(map(is_extreme, values)):
        working = FLOAT64
    values = [v if isinstance(v, float) else v.astype(working, copy=False) for v in values]
    run = partial(backend().elementwise, formula, working=working)
    if out is None or (where is None and out.dtype.isnative):
        bias = None if bias is None else bias.astype(working, copy=False)
        result: Array = run(data, values, out=out, dtype=dtype if out is None else out.dtype, bias=bias)
        return result

    # NumPy's iterator hands over pieces, so that a mask or a byte-swapped output costs no full-size copy.
    operands = [*data, *(v for v in values if not isinstance(v, float)), np.True_ if where is None else where, out]
    modes: Any = [[mode, "overlap_assume_elementwise"] for mode in ["readonly"] * (len(operands) - 1) + ["readwrite"]]
    with np.nditer(
        operands, ["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"], modes, buffersize=PIECE
    ) as pieces:
        for *inputs, mask, target in pieces:
            arrays = iter(inputs[len(data) :])
            piece_values = [v if isinstance(v, float) else next(arrays) for v in values]
            piece = run(inputs[: len(data)], piece_values, out=None, dtype=out.dtype.newbyteorder("="))
            np.copyto(target, piece, where=mask)
    return out


def _widens(source: DType, target: DType) -> bool:
    return is_float(source) and source.itemsize < target.itemsize


def _wrap(result: Array, inputs: list[Any], is_out: bool, where: Any) -> Any:
    """Gives the result the subclass and the mask that a ufunc would."""
    masks = [np.ma.getmask(value) for value in inputs if is_masked(value)]
    if is_masked(result) or (masks and not is_out):
        mask = np.zeros(result.shape, bool)
        for part in masks:
            mask |= part
        if is_out:
            result.mask = np.where(where, mask, np.ma.getmaskarray(result))  # type: ignore[attr-defined]
            return result
        wrapped = next(filter(is_masked, inputs)).__array_wrap__(result)
        wrapped.unshare_mask().mask = mask
        return wrapped[()] if wrapped.ndim == 0 else wrapped
    if is_out:
        return result
    if isinstance(inputs[0], np.ndarray) and type(inputs[0]) is not np.ndarray:
        return inputs[0].__array_wrap__(result, None, result.ndim == 0)
    return result[()] if result.ndim == 0 else result
