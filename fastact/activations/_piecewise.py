"""Functions made of straight lines and parabolas."""

from math import inf
from typing import Any

import numpy as np

from fastact._frontend.operands import NONNEGATIVE, NONZERO, NOT_HUGE, NOT_NAN, NOT_TINY, Rule
from fastact._frontend.shapes import broadcast_shape
from fastact.activations._definition import Definition, Parameter, shape, usually

_SLOPE_AT_ZERO = Parameter("at_zero", 1.0, slope_only=True)
_LAMBDA = Parameter("lambd", 0.5, (NONNEGATIVE,), is_threshold=True)


def _bound(name: str, default: float) -> Parameter:
    return Parameter(name, default, (NOT_NAN,), is_threshold=True)


def _check_order(min_val: Any, max_val: Any) -> None:
    if isinstance(min_val, np.ndarray) and isinstance(max_val, np.ndarray):
        broadcast_shape({"min_val": min_val.shape, "max_val": max_val.shape})
    are_numbers = isinstance(min_val, float | np.ndarray) and isinstance(max_val, float | np.ndarray)  # not symbols
    if are_numbers and (exceeds := min_val > max_val) is not False and np.any(exceeds):
        raise ValueError(f"min_val must not exceed max_val, but they are {min_val} and {max_val}")


DEFINITIONS = (
    Definition("identity", "x, as a new float array.", shape(-inf, inf, odd=True), aliases=("linear",), from_y=True),
    Definition(
        "heaviside",
        "The step: 0 below zero, 1 above, and `at_zero` at zero. Its derivative is 0.",
        lambda at: shape(np.minimum(at, 0), np.maximum(at, 1), monotonic=(at >= 0) & (at <= 1), smooth=False),
        (Parameter("at_zero", 1.0),),
    ),
    Definition(
        "relu",
        "max(x, 0).\n\nThe slope at 0 is 1; `derivative` and `backward` take `at_zero=` for another (PyTorch's is 0).",
        shape(0, inf, smooth=False),
        (_SLOPE_AT_ZERO,),
        from_y=True,
    ),
    Definition(
        "leaky_relu",
        "x if x >= 0, else negative_slope * x. With a slope for each channel, this is PReLU.\n\n"
        "The slope at 0 is 1; `derivative` and `backward` take `at_zero=` for another (PyTorch's is negative_slope).",
        lambda a: shape(np.where(a > 0, -inf, 0), inf, monotonic=a >= 0, odd=a == 1, smooth=a == 1),
        (Parameter("negative_slope", 0.01), _SLOPE_AT_ZERO),
        from_y=Rule("not negative", 0.0),
    ),
    Definition("relu6", "clip(x, 0, 6). The slope at both kinks is 0.", shape(0, 6, smooth=False)),
    Definition("relu_squared", "max(x, 0)**2 (So et al., 2021).", shape(0, inf)),
    Definition(
        "hard_sigmoid",
        "clip(slope * x + 1/2, 0, 1). The slope at both kinks is 0.",
        shape(0, 1, smooth=False),
        (Parameter("slope", 1 / 6, (NONZERO, NOT_TINY, NOT_HUGE)),),
        formula=usually(1 / 6, "standard_hard_sigmoid", "hard_sigmoid"),
    ),
    Definition(
        "hard_swish",
        "x * hard_sigmoid(x) (Howard et al., 2019). The slope is 0 at -3 and 1 at 3.",
        shape(-0.375001, inf, monotonic=False, smooth=False),
    ),
    Definition(
        "hard_tanh",
        "clip(x, min_val, max_val). The slope at both kinks is 0.",
        lambda low, high: shape(low, high, odd=low == -high, smooth=(low == high) | (np.isinf(low) & np.isinf(high))),
        (_bound("min_val", -1.0), _bound("max_val", 1.0)),
        check=_check_order,
    ),
    Definition(
        "hard_shrink",
        "x if |x| > lambd, else 0.",
        lambda lambd: shape(-inf, inf, odd=True, smooth=lambd == 0),
        (_LAMBDA,),
    ),
    Definition(
        "soft_shrink",
        "x moved towards zero by lambd, and 0 if |x| <= lambd.",
        lambda lambd: shape(-inf, inf, odd=True, smooth=lambd == 0),
        (_LAMBDA,),
    ),
    Definition(
        "threshold",
        "x if x > threshold, else value.",
        lambda limit, value: shape(np.minimum(limit, value), inf, monotonic=value <= limit, smooth=False),
        (_bound("threshold", 1.0), Parameter("value", 0.0, (NOT_NAN,))),
    ),
    Definition("sparse_plus", "0 up to -1, (x + 1)**2 / 4 up to 1, then x.", shape(0, inf)),
    Definition("sparse_sigmoid", "clip((x + 1) / 2, 0, 1). The slope at both kinks is 0.", shape(0, 1, smooth=False)),
)
