"""Gated linear units: an activation of one input times another, in one pass."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastact import _containers
from fastact._arguments import Array, broadcast_to, check_axis, float_dtype, sum_to_shape, working_dtype
from fastact._calls import GatedCall, with_backward, with_shortcut
from fastact._elementwise import evaluate
from fastact._settings import backend
from fastact.activations import get


class Glu(Protocol):
    def __call__(self, x: ArrayLike, axis: int = -1, *, out: Array | None = None) -> Any: ...
    def backward(self, dy: ArrayLike, *, x: ArrayLike, axis: int = -1) -> Any: ...


class SwiGlu(Protocol):
    def __call__(self, gate: ArrayLike, value: ArrayLike, *, out: Array | None = None) -> Any: ...
    def backward(self, dy: ArrayLike, *, gate: ArrayLike, value: ArrayLike) -> tuple[Any, Any]: ...


class GeGlu(Protocol):
    def __call__(
        self, gate: ArrayLike, value: ArrayLike, approximate: bool | str = False, *, out: Array | None = None
    ) -> Any: ...
    def backward(
        self, dy: ArrayLike, *, gate: ArrayLike, value: ArrayLike, approximate: bool | str = False
    ) -> tuple[Any, Any]: ...


def _halves(x: Array, axis: int) -> tuple[Array, Array]:
    axis = check_axis(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"x has the odd length {x.shape[axis]} along axis {axis}, so glu cannot halve it")
    before = (slice(None),) * axis
    return x[(*before, slice(half))], x[(*before, slice(half, None))]


def _times_sigmoid(gate: Array, value: Array, *, out: Array | None = None) -> Any:
    return evaluate("sigmoid", {"half of x": gate, "its other half": value}, {}, out=out)


def _glu(x: ArrayLike, axis: int = -1, *, out: Array | None = None) -> Any:
    """The first half of x along `axis`, times the sigmoid of the second half (Dauphin et al., 2017)."""
    value, gate = _halves(_containers.unwrap("x", x), axis)
    result = _sigmoid_gated(gate, value) if out is None else _sigmoid_gated(gate, value, out=out)
    return _containers.rewrap(x, result) if out is None else out


def _glu_backward(dy: ArrayLike, *, x: ArrayLike, axis: int = -1) -> Any:
    """The gradient with respect to x."""
    whole, weights = _containers.unwrap("x", x), _containers.unwrap("dy", dy)
    value, gate = _halves(whole, axis)
    for other in set(range(whole.ndim)) - {axis % whole.ndim} if weights.ndim == whole.ndim else ():
        _containers.check_paired("dy", dy, other, "x", x, other)
    dtype = float_dtype(whole) if type(dy) in (float, int) else float_dtype(whole, weights)
    weights = broadcast_to("dy", weights.astype(dtype, copy=False), gate.shape)
    dx = backend().empty(whole.shape, dtype)
    for_value, for_gate = _halves(dx, axis)
    run, working = backend().elementwise, working_dtype(dtype)
    run("sigmoid", [gate, weights], [], out=for_value, dtype=dtype, working=working)
    run("sigmoid_slope", [gate, value, weights], [], out=for_gate, dtype=dtype, working=working)
    return _containers.rewrap(x, dx)


def _summed_to(gradient: Any, name: str, value: Any) -> Any:
    shape = np.shape(value)
    if np.shape(gradient) == shape:
        return gradient
    if _containers.library_of(value) == "xarray":
        return gradient.sum([dim for dim in gradient.dims if dim not in value.dims], skipna=False)
    whole = _containers.unwrap(name, gradient)
    return _containers.rewrap(value, sum_to_shape(whole, shape, whole.dtype))


def _gradients(formula: str, dy: Any, gate: Any, value: Any) -> tuple[Any, Any]:
    for_gate = evaluate(f"{formula}_slope", {"gate": gate, "value": value, "dy": dy}, {})
    if np.shape(for_gate) != np.shape(dy) and not _containers.library_of(dy):
        dy = np.broadcast_to(np.asanyarray(dy, getattr(for_gate, "dtype", None)), np.shape(for_gate), subok=True)
    dtype = for_gate.dtype if isinstance(for_gate, np.ndarray | np.generic) else None
    for_value = evaluate(formula, {"gate": gate, "dy": dy}, {}, dtype=dtype)
    return _summed_to(for_gate, "gate", gate), _summed_to(for_value, "value", value)


def _swiglu(gate: ArrayLike, value: ArrayLike, *, out: Array | None = None) -> Any:
    """silu(gate) * value (Shazeer, 2020)."""
    return evaluate("silu", {"gate": gate, "value": value}, {}, out=out)


def _swiglu_backward(dy: ArrayLike, *, gate: ArrayLike, value: ArrayLike) -> tuple[Any, Any]:
    """The gradients with respect to gate and value."""
    return _gradients("silu", dy, gate, value)


def _gelu_formula(approximate: bool | str) -> str:
    return get("gelu")._kernel.resolve(approximate)[0]


def _geglu(gate: ArrayLike, value: ArrayLike, approximate: bool | str = False, *, out: Array | None = None) -> Any:
    """gelu(gate, approximate) * value (Shazeer, 2020)."""
    return evaluate(_gelu_formula(approximate), {"gate": gate, "value": value}, {}, out=out)


def _geglu_backward(
    dy: ArrayLike, *, gate: ArrayLike, value: ArrayLike, approximate: bool | str = False
) -> tuple[Any, Any]:
    """The gradients with respect to gate and value."""
    return _gradients(_gelu_formula(approximate), dy, gate, value)


_sigmoid_gated = with_shortcut(GatedCall, _times_sigmoid, "sigmoid")
glu: Glu = with_backward("glu", _glu, _glu_backward)
swiglu: SwiGlu = with_backward(
    "swiglu", with_shortcut(GatedCall, _swiglu, "silu"), with_shortcut(GatedCall, _swiglu_backward, "silu", True)
)
geglu: GeGlu = with_backward(
    "geglu", with_shortcut(GatedCall, _geglu, "gelu"), with_shortcut(GatedCall, _geglu_backward, "gelu", True)
)
