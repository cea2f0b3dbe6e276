"""Layer normalisation and RMS normalisation, with their backward passes."""

from operator import itemgetter
from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function, with_backward
from fastact._frontend.gradients import Wrt, in_type, sum_to_shape
from fastact._frontend.lines import for_each_entry
from fastact._frontend.operands import NONNEGATIVE, Values, data, leader, parameter
from fastact._frontend.shapes import Axis

_RMS: dict[str, Any] = {
    "x": leader(),
    "weight": data("chosen"),
    "eps": parameter(NONNEGATIVE, axes="", moderate=(1e-30, 1e30)),
    "whole_axes": itemgetter("axis"),
}
_LAYER: dict[str, Any] = _RMS | {"bias": data("chosen")}


def _forward(kernel: str, context: Context, x: Array, weight: Any, bias: Any, axis: Any, eps: float, out: Any) -> Any:
    if not x.size:
        return context.nothing(x, out)
    operands = {"weight": for_each_entry(weight, x, axis), "bias": for_each_entry(bias, x, axis), "out": out}
    return backend.on_rows(kernel, x, axis, context.dtype, context.is_double, operands, eps)[0]


def _gradient_of(operand: Any, totals: Array | None, x: Array, axis: Any) -> Any:
    if totals is None:
        return None
    if totals.size != operand.size:
        totals = sum_to_shape(totals, np.shape(for_each_entry(operand, x, axis)))
    return totals.reshape(operand.shape)


def _backward(
    kernel: str,
    context: Context,
    dy: Array,
    x: Array,
    affine: dict[str, Any],
    axis: Any,
    eps: float,
    out: Any,
    wrt: Wrt,
) -> Any:
    wanted = ("x" in wrt, *[operand is not None and name in wrt for name, operand in affine.items()])
    if x.size:
        operands = {"gradient": dy, "weight": for_each_entry(affine["weight"], x, axis), "out": out}
        dx, *totals = backend.on_rows(kernel, x, axis, context.dtype, context.is_double, operands, eps, wanted)
    else:
        dx = context.nothing(x, out)
        totals = [np.zeros(x.shape) if is_wanted else None for is_wanted in wanted[1:]]
    pairs = zip(affine.values(), totals, strict=True)
    return dx, *in_type(context.dtype, *[_gradient_of(operand, total, x, axis) for operand, total in pairs])


@function("layer_norm", **_LAYER)
def _layer_norm(
    context: Context, x: Values, weight: Values = None, bias: Values = None, *, axis: Axis = -1, eps: float = 1e-5,
    out: Array | None = None,
) -> Any:  # fmt: skip
    """(x - mean) / sqrt(variance + eps) * weight + bias, over `axis` (Ba, Kiros and Hinton, 2016).

    The weight and the bias have the shape of those axes.
    """
    return _forward("layer_norm", context, x, weight, bias, axis, eps, out)


@function("layer_norm.backward", dy=data(), gradients=("x", "weight", "bias"), **_LAYER)
def _layer_norm_backward(
    context: Context, dy: Values, *, x: Values, weight: Values = None, bias: Values = None, axis: Axis = -1,
    eps: float = 1e-5, out: Array | None = None, wrt: Wrt = None,
) -> Any:  # fmt: skip
    """The gradients with respect to x, weight and bias. One is None if its argument is. `out` is for the first."""
    return _backward("layer_norm_backward", context, dy, x, {"weight": weight, "bias": bias}, axis, eps, out, wrt)


@function("rms_norm", **_RMS)
def _rms_norm(
    context: Context, x: Values, weight: Values = None, *, axis: Axis = -1, eps: float = 1e-6, out: Array | None = None
) -> Any:
    """x / sqrt(mean(x**2) + eps) * weight, over `axis` (Zhang and Sennrich, 2019).

    The weight has the shape of those axes.
    """
    return _forward("rms_norm", context, x, weight, None, axis, eps, out)


@function("rms_norm.backward", dy=data(), gradients=("x", "weight"), **_RMS)
def _rms_norm_backward(
    context: Context, dy: Values, *, x: Values, weight: Values = None, axis: Axis = -1, eps: float = 1e-6,
    out: Array | None = None, wrt: Wrt = None,
) -> Any:  # fmt: skip
    """The gradients with respect to x and weight. The second is None if the weight is. `out` is for the first."""
    return _backward("rms_norm_backward", context, dy, x, {"weight": weight}, axis, eps, out, wrt)


layer_norm = with_backward(_layer_norm, _layer_norm_backward)
rms_norm = with_backward(_rms_norm, _rms_norm_backward)
