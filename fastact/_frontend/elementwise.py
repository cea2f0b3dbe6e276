"""The general path's body for every elementwise function: what is rounded to which type before a kernel runs."""

from functools import reduce
from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.checks import pieces
from fastact._frontend.dtypes import FLOAT64, Array, Context, DType, is_extreme, is_float
from fastact._frontend.gradients import elementwise_gradients
from fastact._frontend.operands import Declaration, Formula, Role


def kernel_for(declaration: Declaration, values: dict[str, Any]) -> Any:
    assert isinstance(declaration.body, Formula)
    kernel = declaration.body.kernel
    return kernel if isinstance(kernel, str) else kernel(values)


def _narrowed(array: Array, dtype: DType) -> Array:
    """Kernels widen their input themselves; a narrower result type rounds the input first, as a ufunc would."""
    widens = dtype == FLOAT64 or (is_float(array.dtype) and array.itemsize < dtype.itemsize)
    return array if widens else array.astype(dtype, copy=False)


@np.errstate(over="ignore")
def _rounded(threshold: Any, x: Array) -> Any:
    if not is_float(x.dtype):
        return threshold
    return float(x.dtype.type(threshold)) if isinstance(threshold, float) else threshold.astype(x.dtype, copy=False)


@np.errstate(all="ignore")
def _in_both_precisions(kernel: Any, values: dict[str, Any], dtype: DType, extreme: Array) -> Any:
    """Only the elements whose own parameters are extreme are computed in float64."""
    out, where = values.get("out"), values.get("where")
    bare, dtype = values | {"out": None, "where": None}, dtype if out is None else out.dtype
    result = backend.elementwise(kernel, bare, dtype, False)
    backend.elementwise(kernel, bare | {"out": result, "where": extreme}, dtype, True)
    if out is None:
        return result
    np.copyto(out, result, where=True if where is None else where.copy())
    return out


def run_formula(declaration: Declaration, values: dict[str, Any], context: Context) -> Any:
    kernel, extremes = kernel_for(declaration, values), []
    given = [operand for operand in declaration.arrays if values[operand.name] is not None]
    for operand in given:
        value = values[operand.name]
        if operand.role is Role.DATA:
            values[operand.name] = _narrowed(value, context.dtype)
        elif operand.is_threshold:
            values[operand.name] = _rounded(value, values[given[0].name])
        elif operand.role is Role.PARAMETER and not context.is_double and not isinstance(value, float):
            extremes += [is_extreme(value)] if any(is_extreme(piece).any() for piece in pieces(value)) else []
    if declaration.gradients:
        wanted = declaration.wanted(values)
        computed = [name for name in declaration.gradients if name in wanted]
        arrays = {operand.name: values[operand.name] for operand in given}
        gradients = elementwise_gradients(kernel, arrays, computed, context.dtype, context.is_double or bool(extremes))
        return tuple(gradients[name] for name in wanted)
    if extremes:
        return _in_both_precisions(kernel, values, context.dtype, reduce(np.logical_or, extremes))
    return backend.elementwise(kernel, values, context.dtype, context.is_double)
