"""Runs a function on the chunks of Dask arrays."""

import sys
from functools import partial
from typing import Any

import numpy as np

from fastact._frontend.dtypes import DType, is_python_number, widest
from fastact._frontend.gradients import sum_to_shape


def stand_in(lazy: Any) -> Any:
    """An array of that shape and type, so that errors come now, rather than when the result is computed."""
    return np.broadcast_to(np.ones((), lazy.dtype), [1 if size != size else size for size in lazy.shape])


def run_on_parts(function: Any, fixed: dict[str, Any], names: tuple[str, ...], which: int | None, *parts: Any) -> Any:
    """`function` with these parts of some operands. Its gradients are left unsummed, and `which` picks one."""
    values = fixed | dict(zip(names, parts, strict=True))
    gradients = function._declaration.wanted(values) if function._declaration.is_elementwise else ()
    shapes = {np.shape(values[operand.name]) for operand in function._arrays if values[operand.name] is not None}
    if gradients and len(shapes) > 1:
        typed = [values[operand.name] for operand in function._arrays if hasattr(values[operand.name], "dtype")]
        dtype, shape = widest(one.dtype for one in typed), np.broadcast_shapes(*shapes)
        values |= {name: _spread(values[name], shape, dtype) for name in gradients}
    result = function._run(values)
    return result if which is None else result[which]


def _spread(value: Any, shape: tuple[int, ...], dtype: DType) -> Any:
    if is_python_number(value):
        value = np.asarray(value, dtype)
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.array(np.broadcast_to(value.data, shape), mask=np.broadcast_to(value.mask, shape))
    return np.broadcast_to(value, shape)


def spread(array: Any, keys: tuple[Any, ...], ndim: int) -> Any:
    """With an axis for each of the leader's, so that it broadcasts plainly."""
    sizes = dict(zip(keys[len(keys) - array.ndim :], array.shape, strict=True))
    return array if keys == tuple(range(-ndim, 0)) else array.reshape([sizes.get(key, 1) for key in range(-ndim, 0)])


def run_lazily(
    function: Any,
    values: dict[str, Any],
    arrays: dict[str, Any],
    whole_axes: tuple[int, ...],
    dtype: DType,
    is_masked: bool,
) -> Any:
    """`arrays` are the operands to cut into chunks. Unless the function is elementwise, the first one leads."""
    dask, declaration = sys.modules["dask.array"], function._declaration
    lazy = [one if isinstance(one, dask.Array) else dask.from_array(one, -1, asarray=False) for one in arrays.values()]
    if not declaration.is_elementwise:
        leader = lazy[0].rechunk(dict.fromkeys(whole_axes, -1))
        if not isinstance(next(iter(arrays.values())), dask.Array):
            leader = leader.rechunk({axis: "auto" for axis in range(leader.ndim) if axis not in whole_axes})
        lazy[0] = leader
        for place, one in enumerate(lazy[1:], 1):
            lazy[place] = one.rechunk([1 if n == 1 else own for n, own in zip(one.shape, leader.chunks, strict=True)])
    ndim = max(one.ndim for one in lazy)
    indexed = [part for one in lazy for part in (one, tuple(range(ndim - one.ndim, ndim)))]
    meta = (np.ma.empty if is_masked else np.empty)((0,) * ndim, dtype)
    fixed = {name: value for name, value in values.items() if name not in arrays}

    def result(which: int | None) -> Any:
        on_chunks = partial(run_on_parts, function, fixed, tuple(arrays), which)
        return dask.blockwise(on_chunks, tuple(range(ndim)), *indexed, meta=meta, token=f"fastact_{declaration.name}")

    if not declaration.gradients:
        return result(None)
    wanted = enumerate(map(declaration.operand_for, declaration.wanted(values)))
    return tuple(sum_to_shape(result(i), np.shape(values[name])) for i, name in wanted)
