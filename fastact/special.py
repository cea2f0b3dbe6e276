"""Stand-ins for scipy.special's functions, with SciPy's signatures, defaults, result types and containers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastact import rowwise
from fastact._frontend.checks import as_array, check_axes
from fastact._frontend.containers.kinds import Kind, kind_of
from fastact._frontend.containers.unwrapping import unwrap
from fastact._frontend.dtypes import FLOAT32, FLOAT64, Array, DType, is_float, is_python_number
from fastact._frontend.shapes import broadcast_shape
from fastact.activations._catalogue import BY_NAME

__all__ = ["expit", "log_expit", "log_softmax", "logit", "logsumexp", "softmax", "softplus"]

_WIDE = frozenset((FLOAT32, FLOAT64))


def _as_expit_would(dtype: DType) -> DType:
    """SciPy tries its loop for float32 first."""
    return FLOAT32 if np.can_cast(dtype, FLOAT32) else FLOAT64


def _as_logit_would(dtype: DType) -> DType:
    """SciPy tries its loop for float64 first."""
    return FLOAT32 if dtype.type is np.float32 else FLOAT64


def _as_numpy_would(dtype: DType) -> DType:
    """The narrowest float type that holds the values."""
    if is_float(dtype):
        return dtype.newbyteorder("=")
    return FLOAT64 if dtype.kind == "b" else np.promote_types(dtype, np.float16)


def _applied(activation: Any, typed: Any, x: Any) -> Any:
    """In x's container, and in the type that `typed` gives for x's, or for each column's."""
    if (kind := kind_of(x)) is None:
        x = as_array("x", x)
    elif kind is Kind.FOREIGN:  # A formula's symbol is traced, and the rest are refused.
        return activation(x)
    elif kind is Kind.FRAME and len(set(x.dtypes)) > 1:
        result = x.copy(deep=False)
        for place in range(x.shape[1]):
            result.isetitem(place, _applied(activation, typed, x.iloc[:, place]))
        return result
    elif hasattr(x, "data_vars"):  # xarray's Dataset
        return x.map(lambda variable: _applied(activation, typed, variable), keep_attrs=True)
    own = getattr(x, "dtype", None)
    if not isinstance(own, np.dtype):
        own = unwrap("x", x).values.dtype
    return activation(x) if own.kind not in "biufV" or own == typed(own) else activation(x, dtype=typed(own))


def _as_ufunc(activation: Any, typed: Any, x: Any, out: Any, options: dict[str, Any]) -> Any:
    if type(out) is tuple and len(out) == 1:
        (out,) = out
    is_plain_out = type(out) is np.ndarray and out.dtype in _WIDE
    if is_plain_out and type(x) is np.ndarray and x.dtype in _WIDE and options.keys() <= {"where"}:
        return activation(x, out=out, **options)
    dtype = options.get("dtype")
    result = _applied(activation, typed, x) if dtype is None else activation(x, dtype=dtype)
    if out is None and options.keys() <= {"dtype"}:
        return result
    return np.positive(result, out=out, **options)  # NumPy knows what a ufunc's other keywords mean.


def _ufunc(name: str, activation: Any, typed: Callable[[DType], DType], formula: str) -> Callable[..., Any]:
    def function(x: Any, /, out: Any = None, **options: Any) -> Any:
        if out is None and not options and (isinstance(x, float) or (type(x) is np.ndarray and x.dtype in _WIDE)):
            return activation(x)
        return _as_ufunc(activation, typed, x, out, options)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{formula}. It takes a ufunc's keywords, such as `where` and `dtype`."
    return function


expit = _ufunc("expit", BY_NAME["sigmoid"], _as_expit_would, "1 / (1 + exp(-x))")
log_expit = _ufunc("log_expit", BY_NAME["log_sigmoid"], _as_expit_would, "log(expit(x))")
logit = _ufunc("logit", BY_NAME["logit"], _as_logit_would, "log(x / (1 - x))")
_softplus = _ufunc("softplus", BY_NAME["softplus"], _as_numpy_would, "log(1 + exp(x))")


def softplus(x: Any, **kwargs: Any) -> Any:
    """log(1 + exp(x)). It takes a ufunc's keywords, such as `out` and `where`."""
    if kind_of(x) is Kind.FRAME:  # pandas widens a frame that meets the 0 of SciPy's logaddexp(0, x).
        kwargs.setdefault("dtype", FLOAT64)
    return _softplus(x, **kwargs)


def _numbers(name: str, value: Any) -> Array:
    """Without labels, as SciPy's reductions take them. But a mask or a unit is refused, where SciPy would drop it."""
    if kind_of(value) is not None:
        held = unwrap(name, value)
        if held.is_masked and np.ma.is_masked(value):
            raise TypeError(f"{name} has masked entries, and its mask would be lost here; pass {name}.filled(-np.inf)")
        value = held.values
    return as_array(name, value)


def _floats(x: Any) -> Array:
    if type(x) is np.ndarray and x.dtype in _WIDE:
        return x
    x = _numbers("x", x)
    return x.astype(_as_numpy_would(x.dtype), copy=False)


def softmax(x: Any, axis: Any = None) -> Any:
    """exp(x), scaled to sum to 1 over `axis`, by default over the whole array."""
    return rowwise.softmax(_floats(x), axis)


def log_softmax(x: Any, axis: Any = None) -> Any:
    """The logarithm of softmax over `axis`, by default over the whole array."""
    result = rowwise.log_softmax(x := _floats(x), axis)
    if x.size > 1 and _has_nan_row(result, axis):
        # SciPy gives -inf beside a +inf, where fastact's whole row is NaN.
        result[(x < np.inf) & (x.max(axis, keepdims=True) == np.inf)] = -np.inf
    return result


def _has_nan_row(result: Array, axis: Any) -> bool:
    """Such a row is NaN throughout, so its first entry tells."""
    if axis is None or result.ndim == 1:
        return math.isnan(result.item(0))
    axes = (axis % result.ndim,) if type(axis) is int else check_axes(axis, result.ndim)
    return bool(np.isnan(result[tuple([0 if one in axes else slice(None) for one in range(result.ndim)])]).any())


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False) -> Any:
    """log(sum(b * exp(a))) over `axis`, by default over all axes. With `return_sign`, also the sum's sign."""
    if b is not None or type(a) is not np.ndarray or a.dtype not in _WIDE or not a.ndim:
        a, b = _promoted(a, b)
    result = rowwise.logsumexp(a, axis, b=b, keepdims=keepdims, return_sign=bool(return_sign))
    return (result[0], np.sign(result[0])) if return_sign and not a.size else result


def _promoted(a: Any, b: Any) -> tuple[Array, Array | None]:
    """In one float type, with a in the shape of both, and with at least one axis."""
    given = {"a": a} if b is None else {"a": a, "b": b}
    arrays = {name: _numbers(name, value) for name, value in given.items()}
    dtype = np.result_type(*(value if is_python_number(value) else arrays[name] for name, value in given.items()))
    a, *weights = (array.astype(dtype if is_float(dtype) else FLOAT64, copy=False) for array in arrays.values())
    if weights and weights[0].shape != a.shape:
        a = np.broadcast_to(a, broadcast_shape({"a": a.shape, "b": weights[0].shape}))
    return np.atleast_1d(a), weights[0] if weights else None
