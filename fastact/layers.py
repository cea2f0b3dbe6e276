"""The dense layer: NumPy's matmul, then bias and activation in one pass over its result."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastact._frontend.containers.binding import check_bound_labels
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function, with_backward
from fastact._frontend.gradients import sum_to_shape
from fastact._frontend.operands import Values, data, leader
from fastact._frontend.shapes import check_broadcasts
from fastact._runtime.stretches import MULTIPLICATIONS, stretches
from fastact.activations._activation import Activation
from fastact.activations._catalogue import BY_NAME, get
from fastact.rowwise import log_softmax, softmax

AnyActivation = str | Callable[..., Any] | None

_IDENTITY = BY_NAME["identity"]
_NAMED: dict[Any, Any] = {None: _IDENTITY, "softmax": softmax, "log_softmax": log_softmax, **BY_NAME}
_SMALL_OUTPUT = 4096  # Below this, a temporary product costs less than looking for overlap with `out`.
_SMALL_PRODUCT = 2**17  # Up to this many multiplications, dot is quicker than matmul, for the same result.


def _activation(activation: Any, x: Array, weights: Array) -> Any:
    if activation is None or type(activation) is str:
        activation = _NAMED.get(activation) or get(activation or "")
    elif activation is not softmax and activation is not log_softmax:
        activation = get(activation)
        for name, value in activation._array_parameters.items():
            if value.ndim > len(shape := x.shape[:-1] + weights.shape[1:]):
                raise ValueError(f"{name} has shape {value.shape}, but the result has shape {shape}")
            check_broadcasts(name, value.shape, shape)
    if weights.ndim == 1 and not isinstance(activation, Activation):
        raise ValueError(
            f"activation {activation.__name__} needs weights of shape (in, out): one output has nothing to share"
        )
    return activation


def _check_labels(values: dict[str, Any], axes: tuple[Any, ...]) -> None:
    if isinstance(values["activation"], Activation):
        check_bound_labels(values["activation"]._bound, "the layer's output", axes)


def _product(a: Array, b: Array, out: Array | None = None) -> Array:
    """a @ b, where b has one or two axes."""
    work = a.size * b.shape[-1]
    if work <= _SMALL_PRODUCT and out is None and a.ndim == 2:
        return a.dot(b)
    if work <= MULTIPLICATIONS or a.ndim == 1 or b.ndim == 1:
        return np.asarray(np.matmul(a, b, out=out))
    if out is not None and (np.may_share_memory(out, a) or np.may_share_memory(out, b)):
        np.copyto(out, _product(a, b))
        return out
    out = np.empty(a.shape[:-1] + b.shape[1:], a.dtype) if out is None else out
    for part in stretches(len(a), work // len(a), MULTIPLICATIONS):
        if a.ndim > 2 and part.stop == part.start + 1:
            _product(a[part.start], b, out[part.start])
        else:
            np.matmul(a[part], b, out=out[part])
    return out


def _gradients_of_product(dz: Array, x: Array, weights: Array) -> tuple[Array, Array]:
    if x.ndim == weights.ndim == 2:
        return _product(dz, weights.T), _product(x.T, dz)
    samples, features, units = math.prod(x.shape[:-1]), len(weights), math.prod(weights.shape[1:])
    matrices = dz.reshape(samples, units), x.reshape(samples, features), weights.reshape(features, units)
    dx, dweights = _gradients_of_product(*matrices)
    return dx.reshape(x.shape), dweights.reshape(weights.shape)


def _plus(product: Array, bias: Array | None) -> Array:
    if bias is not None:
        _IDENTITY._of_sum(product, bias, out=product)
    return product


_LAYER: dict[str, Any] = {
    "x": leader("... in", in_working_type=True),
    "weights": leader("in out?", in_working_type=True),
    "bias": data("... out?", in_working_type=True),
    "result": "... out?",
    "check_labels": _check_labels,
}


@function("dense", **_LAYER)
def _dense(
    context: Context, x: Values, weights: Values, bias: Values = None, activation: AnyActivation = None, *,
    out: Array | None = None,
) -> Any:  # fmt: skip
    """activation(x @ weights + bias), for x of shape (..., in) and weights of shape (in, out) or (in,).

    `activation` is a name, an Activation, softmax or log_softmax. 16-bit input is multiplied in
    float32 and rounded once.
    """
    finish = _activation(activation, x, weights)
    if out is None or out.size < _SMALL_OUTPUT or out.dtype != x.dtype:
        product = _product(x, weights)
    else:
        bias = bias.copy() if bias is not None and np.may_share_memory(bias, out) else bias
        product = _product(x, weights, out)
    if out is None:
        out = product if context.dtype.itemsize > 2 else np.empty_like(product, context.dtype)
    if type(finish) is Activation:
        return finish._of_sum(product, bias, out=out)
    return finish(_plus(product, bias), out=out)


@function("dense.backward", dy=data("... out?", in_working_type=True), gradients=("x", "weights", "bias"), **_LAYER)
def _dense_backward(
    context: Context, dy: Values, *, x: Values, weights: Values, bias: Values = None, activation: AnyActivation = None
) -> Any:
    """The gradients with respect to x, weights and bias. The last is None if there is no bias."""
    finish = _activation(activation, x, weights)
    if finish is _IDENTITY:
        dz = dy if dy.shape == (shape := x.shape[:-1] + weights.shape[1:]) else np.broadcast_to(dy, shape)
    elif type(finish) is Activation:
        dz = finish._backward_of_sum(dy, x=(z := _product(x, weights)), bias=bias, out=z)
    else:
        z = _plus(_product(x, weights), bias)
        dz = finish.backward(dy, y=finish(z, out=z), out=z)
    dx, dweights = _gradients_of_product(dz, x, weights)
    dbias = None if bias is None else dz.copy() if bias.shape == dz.shape else sum_to_shape(dz, bias.shape)
    if context.dtype.itemsize > 2:
        return dx, dweights, dbias
    return tuple(None if gradient is None else gradient.astype(context.dtype) for gradient in (dx, dweights, dbias))


dense = with_backward(_dense, _dense_backward)
