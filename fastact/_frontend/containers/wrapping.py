"""Puts a result into the container that an operand came in."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastact._frontend.containers.kinds import Kind
from fastact._frontend.containers.labels import Labels
from fastact._frontend.containers.unwrapping import Held, is_nullable


def _labelled_xarray(model: Any, result: Any, axes: Sequence[Labels], own: Sequence[int | None]) -> Any:
    dims = [None if axis is None else model.dims[axis] for axis in own]
    for place, labels in enumerate(axes):
        if dims[place] is None:
            dims[place] = f"dim_{place}" if labels.dim is None or labels.dim in (*model.dims, *dims) else labels.dim
    if not hasattr(model, "coords"):
        return type(model)(dims, result)
    sizes = {dim: size for dim, size, axis in zip(dims, result.shape, own, strict=True) if axis is not None}
    kept = model.isel({dim: slice(size) for dim, size in sizes.items()})
    coordinates = {name: values for name, values in kept.coords.items() if set(values.dims) <= sizes.keys()}
    for dim, labels in zip(dims, axes, strict=True):
        if dim not in sizes and labels.index is not None:
            coordinates[dim] = (dim, np.asarray(labels.index))
    return type(model)(result, coordinates, dims, name=model.name)


def wrap_labelled(model: Held, result: Any, axes: Sequence[Labels], own: Sequence[int | None]) -> Any:
    """For a function that is not elementwise. Axis i has the labels `axes[i]`, and is the model's axis `own[i]`."""
    source = model.source
    if not axes or model.kind not in (Kind.XARRAY, Kind.FRAME, Kind.SERIES):
        return result
    if model.kind is Kind.XARRAY:
        if list(own) == list(range(source.ndim)) and (model.is_lazy or result.shape == source.shape):
            return source.copy(deep=False, data=result)
        return _labelled_xarray(source, result, axes, own)
    pandas, indexes = sys.modules["pandas"], [labels.index for labels in axes]
    if len(axes) == 1:
        return pandas.Series(result, *indexes, name=source.name if source.ndim == 1 else None, copy=False)
    return pandas.DataFrame(result, *indexes, copy=False)


def like_series(series: Any, values: Any, name: Any) -> Any:
    """With its subclass and attrs, as its own __array_ufunc__ would give."""
    wrapped = series._constructor(values, series.index, copy=False).__finalize__(series)
    if wrapped.name is not name:
        wrapped.name = name
    return wrapped


def like_frame(frame: Any, values: Any) -> Any:
    """`values` is a matrix, or a dict of columns by position."""
    if isinstance(values, dict):
        wrapped = frame._constructor(values, frame.index, copy=False).set_axis(frame.columns, axis=1)
    else:
        wrapped = frame._constructor(values, frame.index, frame.columns, copy=False)
    return wrapped.__finalize__(frame)


def _nullable(column: Any, missing: Any, operands: Sequence[Held]) -> Any:
    """In the extension type of the first operand that has one."""
    pandas = sys.modules["pandas"]
    sources = [held.source for held in operands if held.missing is not None and held.kind is not Kind.POLARS_SERIES]
    dtypes = [one for source in sources for one in (source.dtypes if source.ndim == 2 else [source.dtype])]
    extension = next((one for one in dtypes if is_nullable(one) and hasattr(one, "numpy_dtype")), None)
    if extension is None:
        return column
    column = column.astype(np.float32) if column.itemsize == 2 else column  # Extension types have no 16 bits.
    is_arrow, is_double = isinstance(extension, pandas.ArrowDtype), column.itemsize == 8
    array = pandas.array(column, (("Float32", "Float64"), ("float[pyarrow]", "double[pyarrow]"))[is_arrow][is_double])
    if missing.any():
        array[missing] = pandas.NA
    return array


def _masked(model: Any, result: Any, missing: Any) -> Any:
    wrapped = model.__array_wrap__(result)
    wrapped.unshare_mask().mask = missing
    return wrapped[()] if wrapped.ndim == 0 else wrapped


def wrap_elementwise(model: Held, result: Any, missing: Any, operands: Sequence[Held]) -> Any:
    """Keeps what a ufunc would. Values that are `missing` are masked, or null, or else NaN."""
    source, kind = model.source, model.kind
    if kind is Kind.MASKED:
        return _masked(source, np.asarray(result), False if missing is None else missing)
    if missing is not None:
        result = np.asarray(result)
        result[missing] = np.nan
    if kind is Kind.WRAPPER and isinstance(source, np.ndarray):
        return source.__array_wrap__(np.asarray(result), None, result.ndim == 0)
    if kind is Kind.WRAPPER:
        return source.__array_wrap__(np.asarray(result))
    if kind in (None, Kind.DASK, Kind.TABLE, Kind.LABELLED):
        return result
    if np.shape(result) != np.shape(model.values) and not model.is_lazy:
        raise ValueError(
            f"the result has shape {result.shape}, which a {type(source).__name__} of shape {source.shape} cannot "
            "label; pass arrays"
        )
    if kind is Kind.XARRAY:
        return source.copy(deep=False, data=result)
    if kind is Kind.POLARS_SERIES:
        series = type(source)(source.name, result)
        return series if missing is None else series.scatter(np.flatnonzero(missing), None)
    if kind is Kind.FRAME:
        if missing is None:
            return like_frame(source, result)
        return like_frame(source, {i: _nullable(result[:, i], missing[:, i], operands) for i in range(result.shape[1])})
    values = result if missing is None else _nullable(result, missing, operands)
    if kind is Kind.SERIES:
        names = [held.source.name for held in operands if held.kind is Kind.SERIES]
        return like_series(source, values, source.name if all(name == source.name for name in names) else None)
    pandas = sys.modules["pandas"]
    return pandas.Index(values, name=source.name) if isinstance(source, pandas.Index) else pandas.array(values)
