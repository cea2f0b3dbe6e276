"""For elementwise functions: aligns labelled operands as their libraries would, and splits frames into columns."""

import sys
from functools import partial
from typing import Any

import numpy as np

from fastact._frontend.checks import as_array
from fastact._frontend.containers.kinds import Kind, is_plain_series, kind_of, refusal
from fastact._frontend.containers.lazy import run_on_parts
from fastact._frontend.containers.unwrapping import column_dtypes, unwrap
from fastact._frontend.containers.wrapping import like_frame, like_series
from fastact._frontend.dtypes import is_python_number
from fastact._frontend.gradients import sum_to_shape
from fastact._frontend.shapes import check_broadcasts

type Operands = dict[str, Any]


class _UfuncLike:
    """A function in the form that xarray's __array_ufunc__ expects. It can be pickled."""

    signature = None

    def __init__(self, function: Any, fixed: Operands, names: tuple[str, ...]) -> None:
        results = len(function._declaration.wanted(fixed))
        self.call = partial(run_on_parts, function, fixed, names, 0 if results == 1 else None)
        self.__name__, self.nin, self.nout = function.__name__, len(names), results or 1

    def __call__(self, *inputs: Any) -> Any:
        return self.call(*inputs)


def xarray_has_every_axis(arrays: Operands) -> bool:
    dims = {dim for value in arrays.values() if kind_of(value) is Kind.XARRAY for dim in value.dims}
    return all(kind_of(value) is Kind.XARRAY or np.ndim(value) <= len(dims) for value in arrays.values())


def map_xarray(function: Any, values: Operands, arrays: Operands) -> Any:
    """xarray aligns, broadcasts by name, and keeps coordinates, attrs and the variables of a Dataset."""
    labelled = {name: value for name, value in arrays.items() if kind_of(value) is Kind.XARRAY}
    fixed = {name: value for name, value in values.items() if name not in labelled}
    for name, value in labelled.items():
        if hasattr(value, "dtype") and kind_of(value.data) is Kind.FOREIGN:
            raise refusal(f"{name}.data", value.data)
    result = NotImplemented
    for one in labelled.values():  # A DataArray leaves a call with a Dataset to the Dataset.
        if result is NotImplemented:
            result = one.__array_ufunc__(_UfuncLike(function, fixed, tuple(labelled)), "__call__", *labelled.values())
    if not function._declaration.gradients:
        return result
    gradients = zip(result if type(result) is tuple else (result,), function._declaration.wanted(values), strict=True)
    return tuple(_summed_xarray(gradient, values[name]) for gradient, name in gradients)


def _summed_xarray(gradient: Any, operand: Any) -> Any:
    if kind_of(operand) is not Kind.XARRAY:
        is_whole = not hasattr(gradient, "shape") or gradient.shape == np.shape(operand)
        return gradient if is_whole else sum_to_shape(gradient.data, np.shape(operand))[()]
    extra = [dim for dim in gradient.dims if dim not in operand.dims]
    summed = gradient.sum(extra, skipna=False) if extra else gradient
    return summed.transpose(*operand.dims)


def _on_partitions(function: Any, fixed: Operands, names: tuple[str, ...], which: int | None, *parts: Any) -> Any:
    for name, part in zip(names, parts, strict=True):
        if not part.index.equals(parts[0].index):
            raise ValueError(f"{name} and {names[0]} have different labels in one partition; align them")
    result = function._run(fixed | dict(zip(names, parts, strict=True)))
    return result if which is None else result[which]


def map_dask_frames(function: Any, values: Operands, arrays: Operands) -> Any:
    lazy = {name: value for name, value in arrays.items() if kind_of(value) is Kind.DASK_FRAME}
    (first, model), gradients = next(iter(lazy.items())), function._declaration.wanted(values)
    for name, value in arrays.items():
        is_like = value.ndim == model.ndim if name in lazy else np.ndim(value) < model.ndim and name not in gradients
        if not is_like or kind_of(value) is Kind.DASK:
            raise TypeError(f"{name} does not pair with the rows of the Dask frame {first}; pass {first}.compute()")
    fixed = {name: value for name, value in values.items() if name not in lazy}
    results = []
    for which in range(len(gradients)) if gradients else (None,):
        on_partitions = partial(_on_partitions, function, fixed, tuple(lazy), which)
        meta = on_partitions(*(value._meta for value in lazy.values()))
        results.append(sys.modules["dask.dataframe"].map_partitions(on_partitions, *lazy.values(), meta=meta))
    return tuple(results) if gradients else results[0]


def _joined(name: str, index: Any, other: Any) -> Any:
    if index is other or index.equals(other):
        return index
    if not (index.is_unique and other.is_unique):
        raise ValueError(f"{name} has different labels from the other operands, and some repeat; align them")
    return index.union(other)


def align_pandas(arrays: Operands) -> Operands:
    """Frames, or else Series, are joined on their labels. A Series beside a frame pairs with its columns."""
    kind = Kind.FRAME if Kind.FRAME in map(kind_of, arrays.values()) else Kind.SERIES
    peers = {name: value for name, value in arrays.items() if kind_of(value) is kind}
    (first, model), aligned = next(iter(peers.items())), dict(arrays)
    axes = model.axes
    for name, value in peers.items():
        axes = [_joined(name, ours, theirs) for ours, theirs in zip(axes, value.axes, strict=True)]
    for name, value in arrays.items():
        if name in peers:
            for axis, index in enumerate(axes):
                value = value if value.axes[axis].equals(index) else value.reindex(index, axis=axis)
        elif kind_of(value) is Kind.SERIES and not value.index.equals(axes[1]):
            if set(value.index) != set(axes[1]) or not value.index.is_unique:
                raise ValueError(f"{name} is a Series whose index is not the frame's columns; pass {name}.to_numpy()")
            value = value.reindex(axes[1])
        elif kind_of(value) is not Kind.SERIES:
            sizes = zip(
                reversed(np.shape(unwrap(name, value).values)), reversed(axes), reversed(model.axes), strict=False
            )
            if any(size > 1 and not index.equals(own) for size, index, own in sizes):
                raise ValueError(
                    f"aligning moves the labels of {first}, and {name} has none to follow; align them first"
                )
        aligned[name] = value
    return aligned


def has_mixed_columns(arrays: Operands) -> bool:
    dtypes = [column_dtypes(name, value) for name, value in arrays.items() if kind_of(value) is Kind.FRAME]
    return any(len(found) > 1 or any(hasattr(dtype, "fill_value") for dtype in found) for found in dtypes)


def map_columns(function: Any, values: Operands, arrays: Operands) -> Any:
    """Each column keeps its own type. The operands have been aligned, and their labels checked."""
    model = next(value for value in arrays.values() if kind_of(value) is Kind.FRAME)

    def columns_of(name: str, value: Any) -> list[Any]:
        if kind_of(value) is Kind.FRAME:
            return [column for _, column in value.items()]
        held = unwrap(name, value)
        array = held.values if held.is_masked else as_array(name, held.values)
        check_broadcasts(name, array.shape, model.shape)
        mask = np.ma.getmask(array) if held.missing is None else held.missing
        spread = np.broadcast_to(array, model.shape)
        return list((np.ma.array(spread, mask=np.broadcast_to(mask, model.shape)) if np.any(mask) else spread).T)

    split = {name: columns_of(name, value) for name, value in arrays.items() if not is_python_number(value)}
    results = [function._run(values | {name: split[name][i] for name in split}) for i in range(model.shape[1])]
    if gradients := function._declaration.wanted(values):
        return tuple(
            like_frame(model, {i: one[k].array for i, one in enumerate(results)}) for k in range(len(gradients))
        )
    return like_frame(model, {i: result.array for i, result in enumerate(results)})


def map_series(function: Any, values: Operands, name: str) -> Any:
    """For a lone Series among numbers: quickly if it is plain, and on the stored values if it is sparse."""
    series = values[name]
    if is_plain_series(series):
        return like_series(series, function._run(values | {name: series.to_numpy()}), series.name)
    on_values = _UfuncLike(function, values | {name: None}, (name,))
    return like_series(series, series.array.__array_ufunc__(on_values, "__call__", series.array), series.name)
