"""Errors in units in the last place, as the accuracy promise defines them."""

from typing import Any

import ml_dtypes
import numpy as np

BOUNDS = {"value": 4, "derivative": 6}
_EXPONENT_BITS = np.uint64(0x7FF << 52)
_SLOPE_CROSSES_ZERO = ("silu", "swish", "gelu", "gelu_tanh", "quick_gelu", "mish")


def error_floor(name: str, part: str, x: Any) -> Any:
    """Where a derivative crosses zero, ULP are those of 0.25. For swish, x is beta * x."""
    if part == "derivative" and name in _SLOPE_CROSSES_ZERO:
        return np.where((x >= -2.5) & (x <= -0.25), 0.25, 0.0)
    return 0.0


def allowed_error(bound: float, exact: Any, dtype: Any) -> Any:
    """A subnormal result is rounded once, from a value that was within `bound` ULP at full precision."""
    smallest_normal = float(ml_dtypes.finfo(dtype).smallest_normal)
    share = np.minimum(np.abs(exact), smallest_normal) / smallest_normal
    return np.fmin(0.5 + 2 * bound * share, bound)


def count_inversions(y: Any, rising: bool = True) -> int:
    """How often y moves the wrong way along its last axis."""
    return int(np.count_nonzero(y[..., 1:] < y[..., :-1] if rising else y[..., 1:] > y[..., :-1]))


@np.errstate(all="ignore")
def ulp_error(result: Any, exact: Any, floor: Any = 0.0, correction: Any = 0.0) -> Any:
    """How far `result` is from `exact`, in ULP of the result's type. `correction` is in ULP of float64.

    An infinite result counts as one step past the largest number, unless `exact` is infinite too.
    """
    info = ml_dtypes.finfo(result.dtype)
    got, exact = result.astype(np.float64), np.asarray(exact, np.float64)
    size = np.clip(np.maximum(np.abs(exact), floor), float(info.smallest_normal), float(info.max))
    ulp = (np.asarray(size).view(np.uint64) & _EXPONENT_BITS).view(np.float64) * 2.0**-info.nmant
    error = (got - exact) / ulp
    if np.any(correction):
        last_place = np.frexp(np.maximum(np.abs(exact), np.finfo(float).smallest_normal))[1] - 53
        error -= correction * np.ldexp(1.0, last_place + 1 - np.frexp(ulp)[1])
    error = np.abs(error)
    if np.isfinite(error).all():
        return error
    short_of_infinity = np.maximum((float(info.max) - np.sign(got) * exact) / ulp + 1, 0)
    error = np.where(np.isinf(got) & np.isfinite(exact), short_of_infinity, error)
    agree = (np.isnan(got) & np.isnan(exact)) | (np.isinf(got) & (got == exact))
    return np.where(agree, 0.0, np.where(np.isnan(error), np.inf, error))
