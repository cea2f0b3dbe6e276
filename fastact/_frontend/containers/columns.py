"""Gives the columns of a filled frame or Series their own types back."""

from typing import Any

import numpy as np

from fastact._frontend.containers.kinds import Kind, kind_of
from fastact._frontend.containers.unwrapping import numpy_dtype, unwrap
from fastact._frontend.containers.wrapping import like_frame, like_series
from fastact._frontend.dtypes import widest


def _restored(original: Any, filled: Any) -> Any:
    if np.isfinite(unwrap("x", original).values).all():
        return original.array.copy()
    return filled.to_numpy(widest([numpy_dtype("x", original.dtype)]))


def with_whole_columns_of(original: Any, filled: Any) -> Any:
    """Each column that had no gap is a copy of the original. The others have the float type that suits them alone."""
    if kind_of(original) is Kind.SERIES:
        return like_series(original, _restored(original, filled), original.name)
    if kind_of(original) is not Kind.FRAME:
        return filled
    if len(dtypes := set(original.dtypes)) == 1 and isinstance(dtypes.pop(), np.dtype):
        return filled
    return like_frame(
        original, {i: _restored(original.iloc[:, i], filled.iloc[:, i]) for i in range(original.shape[1])}
    )
