"""Telling containers apart by their types, and refusing those whose meaning would be lost."""

from enum import Enum, auto
from functools import lru_cache
from typing import Any

import numpy as np

from fastact._frontend.containers.labels import Labelled


class Kind(Enum):
    """Among the operands of an elementwise call, the result takes the kind that comes first here."""

    XARRAY = auto()
    DASK_FRAME = auto()
    FRAME = auto()
    SERIES = auto()
    PANDAS_ARRAY = auto()  # an Index or an extension array
    DASK = auto()
    POLARS_SERIES = auto()
    MASKED = auto()
    WRAPPER = auto()  # anything else with __array_wrap__, such as a subclass of ndarray
    TABLE = auto()  # polars' or Arrow's
    LABELLED = auto()
    FOREIGN = auto()


_BY_ANCESTOR = {
    "xarray.DataArray": Kind.XARRAY,
    "xarray.Dataset": Kind.XARRAY,
    "xarray.Variable": Kind.XARRAY,
    "dask.FrameBase": Kind.DASK_FRAME,
    "dask.Array": Kind.DASK,
    "pandas.DataFrame": Kind.FRAME,
    "pandas.Series": Kind.SERIES,
    "pandas.Index": Kind.PANDAS_ARRAY,
    "pandas.ExtensionArray": Kind.PANDAS_ARRAY,
    "polars.Series": Kind.POLARS_SERIES,
    "polars.DataFrame": Kind.TABLE,
    "polars.LazyFrame": Kind.FOREIGN,
    "pyarrow.Table": Kind.TABLE,
    "pyarrow.RecordBatch": Kind.TABLE,
    "numpy.MaskedArray": Kind.MASKED,
    "scipy._spbase": Kind.FOREIGN,
}
# By an attribute that tells them: what would be lost, and what to pass instead.
_REFUSALS = {
    "unmasked": ("mask", "np.ma.array({0}.unmasked, mask={0}.mask)"),
    "to_value": ("unit", "{0}.value"),
    "magnitude": ("unit", "{0}.magnitude"),
    "toarray": ("sparsity", "{0}.toarray()"),
    "todense": ("sparsity", "{0}.todense()"),
    "collect": ("laziness", "{0}.collect()"),
    "map_batches": ("laziness", "the function to {0}.map_batches"),
}


@lru_cache(maxsize=256)
def _kind_of_type(cls: type) -> Kind | None:
    if cls is Labelled:
        return Kind.LABELLED
    if cls is np.ndarray or issubclass(cls, np.generic):
        return None
    for ancestor in cls.__mro__:
        if kind := _BY_ANCESTOR.get(f"{ancestor.__module__.partition('.')[0]}.{ancestor.__name__}"):
            return kind
    # A type that takes over NumPy's ufuncs has rules of its own.
    if getattr(cls, "__array_ufunc__", None) not in (None, np.ndarray.__array_ufunc__):
        return Kind.FOREIGN
    return Kind.WRAPPER if hasattr(cls, "__array_wrap__") else None


def kind_of(value: Any) -> Kind | None:
    cls: Any = type(value)
    return _kind_of_type(cls)


def is_container(value: Any) -> bool:
    return kind_of(value) is not None


def is_plain_series(value: Any) -> bool:
    return kind_of(value) is Kind.SERIES and isinstance(value.dtype, np.dtype)


def refusal(name: str, value: Any) -> TypeError:
    cls = type(value)
    lost, advice = next((v for key, v in _REFUSALS.items() if hasattr(cls, key)), ("meaning", "np.asarray({0})"))
    described = f"{cls.__module__.partition('.')[0]} {cls.__name__}"
    return TypeError(f"{name} is a {described}, and its {lost} would be lost here; pass {advice.format(name)}")
