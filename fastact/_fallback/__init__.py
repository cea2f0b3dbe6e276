"""The pure-Python backend: textbook forms in float64, sharing no method with the kernels that it checks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy import empty

from fastact._arguments import Array, DType
from fastact._fallback import formulas
from fastact._fallback.pairs import radial, radial_backward
from fastact._fallback.reductions import reduce

__all__ = ["elementwise", "empty", "radial", "radial_backward", "reduce"]


@np.errstate(all="ignore")
def elementwise(
    formula: str,
    data: Sequence[Array],
    parameters: Sequence[float | Array],
    *,
    out: Array | None,
    dtype: DType,
    working: DType,
    bias: Array | None = None,
) -> Array:
    function = getattr(formulas, formula)
    x, *factors = (array.astype(np.float64) for array in data)
    if bias is not None:
        x = (x + bias).astype(working).astype(np.float64)
    # A threshold is compared in the working type, so that 0.1 means the same as it does in float32 data.
    rounded = [np.asarray(parameter, working).astype(np.float64) for parameter in parameters]
    result = function(x, *rounded[: function.__code__.co_argcount - 1])
    for factor in factors:
        result = result * factor
    if out is None:
        shape = np.broadcast(*data, *rounded).shape
        out = np.empty_like(data[0], dtype, shape=shape)
    out[...] = result
    return out
