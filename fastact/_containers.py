"""Keeping labels, masks and laziness: pandas, xarray, Dask and masked arrays. None of them is imported here."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastact._arguments import Array, DType, as_array, broadcast_to, float_dtype, is_float, is_masked


@lru_cache(maxsize=64)
def _library_of_type(kind: type) -> str | None:
    for ancestor in kind.__mro__:
        library = ancestor.__module__.partition(".")[0]
        if library in ("pandas", "xarray", "dask") and hasattr(kind, "__array_ufunc__") and hasattr(kind, "__len__"):
            return library
    return None


def library_of(value: Any) -> str | None:
    kind: Any = type(value)
    return _library_of_type(kind)


def is_frame(value: Any) -> bool:
    return library_of(value) == "pandas" and value.ndim == 2


def is_lazy(value: Any) -> bool:
    return library_of(value.data if library_of(value) == "xarray" and hasattr(value, "dtype") else value) == "dask"


class UfuncLike:
    """An elementwise function in the form that a container's __array_ufunc__ expects."""

    nout = 1
    signature = None

    def __init__(self, function: Callable[..., Any], name: str, nin: int) -> None:
        self.function, self.__name__, self.nin = function, f"fastact_{name}", nin

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def map_elementwise(function: UfuncLike, names: Sequence[str], inputs: Sequence[Any]) -> Any:
    """Lets the outermost container among `inputs` unwrap them, call `function` and wrap its result."""
    libraries = [library_of(value) for value in inputs]
    outermost = next(library for library in ("xarray", "dask", "pandas") if library in libraries)
    if outermost == "pandas" and any(map(is_frame, inputs)):
        return _map_frame(function, names, inputs)
    container = inputs[libraries.index(outermost)]
    for name, value in zip(names, inputs, strict=True):
        if library_of(value) and hasattr(value, "dtype"):
            _check_numeric(name, value.dtype)
    result = container.__array_ufunc__(function, "__call__", *inputs)
    if result is NotImplemented:
        raise TypeError(f"{' and '.join(names)} are containers that do not combine; convert one with np.asarray")
    return result


def is_plain_series(value: Any) -> bool:
    is_series = library_of(value) == "pandas" and isinstance(value, sys.modules["pandas"].Series)
    return is_series and isinstance(value.dtype, np.dtype)


def like_series(series: Any, values: Array) -> Any:
    """What the Series' own __array_ufunc__ would give, in a third of the time."""
    return series._constructor(values, series.index, name=series.name, copy=False).__finalize__(series)


def _check_numeric(name: str, dtype: Any) -> None:
    if not (dtype.kind in "iub" or (is_float(dtype) if isinstance(dtype, np.dtype) else dtype.kind == "f")):
        raise TypeError(f"{name} has dtype {dtype}, which is not a real number type")


def _has_one_numpy_dtype(name: str, frame: Any) -> bool:
    dtypes = frame.dtypes
    distinct = set(dtypes)
    for dtype in distinct:
        _check_numeric(f"column {dtypes.index[list(dtypes).index(dtype)]!r} of {name}", dtype)
    return len(distinct) <= 1 and all(isinstance(dtype, np.dtype) for dtype in distinct)


def _map_frame(function: UfuncLike, names: Sequence[str], inputs: Sequence[Any]) -> Any:
    """Frames are aligned on their labels, and each column keeps its own type."""
    pandas = sys.modules["pandas"]
    model, *others = filter(is_frame, inputs)
    for other in others:
        model = model.align(other)[0]
    aligned, uniform = [], True
    for name, value in zip(names, inputs, strict=True):
        if is_frame(value):
            value = value.align(model, join="right")[0] if others else value
            uniform &= _has_one_numpy_dtype(name, value)
        elif library_of(value) and hasattr(value, "index"):
            if set(value.index) != set(model.columns):
                raise ValueError(f"{name} is a Series whose index is not the frame's columns; pass {name}.to_numpy()")
            value = value.reindex(model.columns).to_numpy()
        if not is_frame(value) and np.ndim(value):
            value = broadcast_to(name, as_array(name, value), model.shape)
        aligned.append(value)
    if uniform:
        values = function(*(value.to_numpy() if is_frame(value) else value for value in aligned))
        return pandas.DataFrame(values, index=model.index, columns=model.columns, copy=False)

    def column(value: Any, i: int) -> Any:
        return value.iloc[:, i].array if is_frame(value) else value[:, i] if np.ndim(value) else value

    columns = {i: function(*(column(value, i) for value in aligned)) for i in range(model.shape[1])}
    return pandas.DataFrame(columns, index=model.index, copy=False).set_axis(model.columns, axis=1)


def unwrap(name: str, value: Any, instead_of_mask: str = "") -> Array:
    """The numbers in `value`, for a function that is not elementwise. pandas' NA becomes NaN."""
    if type(value) is np.ndarray:
        return as_array(name, value)
    if is_masked(value):
        advice = instead_of_mask or f"{name}.filled(np.nan)"
        raise TypeError(f"{name} is a masked array, and its mask would be lost here; pass {advice}")
    if is_lazy(value):
        raise TypeError(f"{name} is a lazy Dask array; pass {name}.compute(), or use map_blocks for each chunk")
    if library_of(value) != "pandas":
        return as_array(name, value)
    if value.ndim == 1:
        _check_numeric(name, value.dtype)
    if isinstance(value.dtype, np.dtype) if value.ndim == 1 else _has_one_numpy_dtype(name, value):
        return as_array(name, value.to_numpy())
    dtypes = [value.dtype] if value.ndim == 1 else set(value.dtypes)
    samples = [np.empty(0, getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))) for dtype in dtypes]
    return as_array(name, value.to_numpy(dtype=float_dtype(*samples), na_value=np.nan))


def axis_labels(value: Any, axis: int) -> Any:
    """The pandas index along an axis, or None."""
    if library_of(value) == "pandas" and hasattr(value, "axes"):
        return value.axes[axis]
    return getattr(value, "indexes", {}).get(value.dims[axis]) if library_of(value) == "xarray" else None


def check_paired(name: str, value: Any, axis: int, other_name: str, other: Any, other_axis: int) -> None:
    """Refuses to pair two axes by position when their labels say otherwise."""
    if library_of(value) and library_of(other) and value.ndim and other.ndim:
        ours, theirs = axis_labels(value, axis), axis_labels(other, other_axis)
        if ours is not None and theirs is not None and not ours.equals(theirs):
            raise ValueError(f"{name} and {other_name} have different labels; align them, or pass np.asarray({name})")


def check_same_labels(name: str, value: Any, model_name: str, model: Any) -> None:
    """For an operand that is broadcast against `model`."""
    if library_of(value) == library_of(model) == "xarray" and value.dims != model.dims[model.ndim - value.ndim :]:
        raise ValueError(f"{name} and {model_name} have different dims; broadcast them, or pass np.asarray({name})")
    for axis in range(-min(value.ndim, model.ndim), 0) if library_of(value) and library_of(model) else ():
        check_paired(name, value, axis, model_name, model, axis)


def rewrap(model: Any, result: Array, axes: Sequence[int | None] | None = None) -> Any:
    """`result` in the container of `model`; axis i takes the labels of the model's `axes[i]`."""
    library = library_of(model)
    if result.ndim == 0 or library is None:
        return result[()] if result.ndim == 0 else result
    axes = range(result.ndim) if axes is None else axes
    if library == "xarray":
        dims = [f"dim_{i}" if axis is None else model.dims[axis] for i, axis in enumerate(axes)]
        if not hasattr(model, "coords"):
            return type(model)(dims, result)
        kept = model.isel({model.dims[a]: slice(result.shape[i]) for i, a in enumerate(axes) if a is not None})
        names = {model.dims[axis] for axis in axes if axis is not None}
        coordinates = {name: values for name, values in kept.coords.items() if set(values.dims) <= names}
        return type(model)(result, coordinates, dims, name=model.name)
    pandas = sys.modules["pandas"]
    if not hasattr(model, "axes"):
        return result
    labels = [None if axis is None else model.axes[axis][:size] for axis, size in zip(axes, result.shape, strict=True)]
    if result.ndim == 1:
        return pandas.Series(result, *labels, name=model.name if model.ndim == 1 else None, copy=False)
    return pandas.DataFrame(result, *labels, copy=False)


def map_lazily(function: Callable[..., Any], axes: Sequence[int], dtype: DType, first: Any, *others: Any) -> Any:
    """`function` on chunks that hold the whole of `axes`. The result has the shape of `first`."""
    dask_array = sys.modules["dask.array"]
    data = dask_array.asarray(first.data if library_of(first) == "xarray" else first).rechunk(dict.fromkeys(axes, -1))
    rest = [
        dask_array.broadcast_to(other.data if library_of(other) == "xarray" else other, data.shape).rechunk(data.chunks)
        for other in others
    ]
    result = dask_array.map_blocks(function, data, *rest, meta=np.empty((0,) * data.ndim, dtype))
    return first.copy(data=result) if library_of(first) == "xarray" else result
