"""Gated linear units: an activation of one input times another, in one pass."""

from functools import cache
from typing import Any

from fastact._backends.selection import backend
from fastact._expressions.graph import node, variable
from fastact._expressions.planning import Program
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function, with_backward
from fastact._frontend.gradients import Wrt
from fastact._frontend.operands import ONE_AXIS, Values, data, leader
from fastact.activations._self_gated import APPROXIMATE, gelu_formula

_GATED: dict[str, Any] = {"gate": data(), "value": data()}
_BACKWARD: dict[str, Any] = {**_GATED, "dy": data(), "gradients": ("gate", "value")}


def _halves(x: Array, axes: Any) -> tuple[Array, Array]:
    """The gate, which is the second half, and the value."""
    (axis,) = axes
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"x has the odd length {x.shape[axis]} along axis {axis}, so glu cannot halve it")
    before = (slice(None),) * axis
    return x[(*before, slice(half, None))], x[(*before, slice(half))]


@function("glu", x=leader(), axis=ONE_AXIS, result="halved")
def _glu(context: Context, x: Values, axis: int = -1, *, out: Array | None = None) -> Any:
    """The first half of x along `axis`, times the sigmoid of the second half (Dauphin et al., 2017)."""
    gate, value = _halves(x, axis)
    return backend.elementwise("glu", {"gate": gate, "value": value, "out": out}, context.dtype, context.is_double)


@function("glu.backward", dy=data("halved"), x=leader(), axis=ONE_AXIS)
def _glu_backward(context: Context, dy: Values, *, x: Values, axis: int = -1) -> Any:
    """The gradient with respect to x."""
    gate, value = _halves(x, axis)
    dx = backend.empty(x.shape, context.dtype)
    operands = {"gate": gate, "value": value, "dy": dy, "out": _halves(dx, axis)}
    backend.elementwise("glu_backward", operands, context.dtype, context.is_double)
    return dx


@function("swiglu", kernel="swiglu", **_GATED)
def _swiglu(context: Context, gate: Values, value: Values, *, out: Array | None = None) -> Any:
    """silu(gate) * value (Shazeer, 2020)."""


@cache
def _backward_kernel(activation: str, wrt: tuple[str, ...]) -> str | Program:
    if len(wrt) == 2:
        return activation.replace("silu", "swiglu").replace("gelu", "geglu") + "_backward"
    gate, value, dy = map(variable, names := ("gate", "value", "dy"))
    slope = node("multiply", node(f"{activation}_slope", gate), value) if wrt == ("gate",) else node(activation, gate)
    return Program([node("chained", slope, dy)], names)


@function("swiglu.backward", kernel=lambda values: _backward_kernel("silu", values["wrt"]), **_BACKWARD)
def _swiglu_backward(context: Context, dy: Values, *, gate: Values, value: Values, wrt: Wrt = None) -> Any:
    """The gradients with respect to gate and value."""


def _geglu_kernel(values: dict[str, Any]) -> str | Program:
    activation = gelu_formula(values["approximate"])
    return _backward_kernel(activation, values["wrt"]) if "wrt" in values else activation.replace("gelu", "geglu")


@function("geglu", kernel=_geglu_kernel, approximate=APPROXIMATE.operand, **_GATED)
def _geglu(
    context: Context, gate: Values, value: Values, approximate: bool | str = False, *, out: Array | None = None
) -> Any:
    """gelu(gate, approximate) * value (Shazeer, 2020)."""


@function("geglu.backward", kernel=_geglu_kernel, approximate=APPROXIMATE.operand, **_BACKWARD)
def _geglu_backward(
    context: Context, dy: Values, *, gate: Values, value: Values, approximate: bool | str = False, wrt: Wrt = None
) -> Any:
    """The gradients with respect to gate and value."""


glu = with_backward(_glu, _glu_backward)
swiglu = with_backward(_swiglu, _swiglu_backward)
geglu = with_backward(_geglu, _geglu_backward)
