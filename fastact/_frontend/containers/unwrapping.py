"""Takes a container apart into numbers, labels and a mask."""

from typing import Any, NamedTuple

import numpy as np

from fastact._frontend.checks import as_array, check_real
from fastact._frontend.containers.kinds import Kind, kind_of, refusal
from fastact._frontend.containers.labels import Labels
from fastact._frontend.dtypes import DType, is_real, widest


class Held(NamedTuple):
    source: Any
    kind: Kind | None
    values: Any
    """An array, which may be masked or lazy; or the source, if that is no container."""
    labels: tuple[Labels, ...] = ()
    missing: Any = None
    """True where pandas or polars has no value. `values` has NaN there."""

    @property
    def is_lazy(self) -> bool:
        return kind_of(self.values) is Kind.DASK

    @property
    def is_masked(self) -> bool:
        return kind_of(self.values._meta if self.is_lazy else self.values) is Kind.MASKED


def is_nullable(dtype: Any) -> bool:
    """Whether a pandas type has NA, as opposed to NumPy's and the sparse ones."""
    return not isinstance(dtype, np.dtype) and not hasattr(dtype, "fill_value")


def numpy_dtype(name: str, dtype: Any) -> DType:
    """Of a pandas type, which must hold real numbers."""
    plain: DType = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    if isinstance(dtype, np.dtype):
        check_real(name, dtype)
    elif not isinstance(plain, np.dtype) or dtype.kind not in "iubf" or not is_real(plain):
        raise TypeError(f"{name} has dtype {dtype}, which is not a real number type")
    return plain


def column_dtypes(name: str, frame: Any) -> dict[Any, DType]:
    """Each type that the columns have, and NumPy's for it."""
    dtypes = frame.dtypes.tolist()
    return {one: numpy_dtype(f"column {frame.columns[dtypes.index(one)]!r} of {name}", one) for one in set(dtypes)}


def _from_pandas(name: str, value: Any, kind: Kind) -> Held:
    dtypes = column_dtypes(name, value) if kind is Kind.FRAME else {value.dtype: numpy_dtype(name, value.dtype)}
    labels = tuple(Labels(None, index) for index in value.axes) if kind is not Kind.PANDAS_ARRAY else ()
    is_plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if is_plain and len(dtypes) == 1:
        return Held(value, kind, value.to_numpy(), labels)
    missing = None if is_plain else np.asarray(value.isna(), bool)
    if set(dtypes.values()) == {np.dtype(bool)} and not np.any(missing):
        return Held(value, kind, np.asarray(value.to_numpy(dtype=bool)), labels, missing)
    dtype = widest(dtypes.values())
    return Held(value, kind, np.asarray(value.to_numpy(dtype=dtype, na_value=np.nan), dtype), labels, missing)


def _from_table(name: str, table: Any) -> Held:
    is_arrow = hasattr(table, "column_names")
    names = list(table.column_names if is_arrow else table.columns)
    columns = [
        _numbers_in(f"column {label!r} of {name}", column, column.null_count if is_arrow else column.null_count())
        for label, column in zip(names, table.columns if is_arrow else table.get_columns(), strict=True)
    ]
    dtypes = {column.dtype for column in columns}
    values = np.array(columns, dtypes.pop() if len(dtypes) == 1 else widest(dtypes)).reshape(len(names), len(table)).T
    return Held(table, Kind.TABLE, values, (Labels(), Labels(None, names)))


def _numbers_in(name: str, column: Any, nulls: int) -> Any:
    """Of a polars or Arrow column. Booleans with nulls come as Python objects."""
    array = np.asarray(column)
    if nulls and array.dtype.kind == "O" and set(map(type, array.flat)) <= {bool, type(None)}:
        array = array.astype(float)
    return as_array(name, array)


def unwrap(name: str, value: Any) -> Held:
    kind = kind_of(value)
    if kind is Kind.XARRAY:
        if not hasattr(value, "dtype"):
            raise TypeError(f"{name} is an xarray Dataset; pass one of its variables, or {name}.to_dataarray()")
        indexes = getattr(value, "indexes", {})
        labels = tuple(Labels(dim, indexes.get(dim)) for dim in value.dims)
        return unwrap(f"{name}.data", value.data)._replace(source=value, kind=kind, labels=labels)
    if kind in (Kind.FRAME, Kind.SERIES, Kind.PANDAS_ARRAY):
        return _from_pandas(name, value, kind)
    if kind is Kind.POLARS_SERIES:
        nulls = value.null_count()
        return Held(value, kind, _numbers_in(name, value, nulls), (), value.is_null().to_numpy() if nulls else None)
    if kind is Kind.TABLE:
        return _from_table(name, value)
    if kind is Kind.LABELLED:
        return Held(value, kind, value.values, value.labels)
    if kind is Kind.DASK_FRAME:
        raise TypeError(f"{name} is a lazy Dask frame; pass {name}.compute(), or use map_partitions")
    if kind is Kind.FOREIGN:
        raise refusal(name, value)
    if kind is Kind.DASK and kind_of(value._meta) is Kind.FOREIGN:
        raise refusal("chunk", value._meta)
    return Held(value, kind, np.asarray(value) if kind is Kind.WRAPPER else value)
