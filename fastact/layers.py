"""The dense layer: NumPy's matmul, then bias and activation in one pass over its result."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.containers.binding import check_bound_labels
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function, with_backward
from fastact._frontend.gradients import Wrt, in_type, sum_to_shape
from fastact._frontend.operands import Values, data, leader
from fastact._frontend.shapes import check_broadcasts
from fastact._runtime.stretches import MULTIPLICATIONS, stretches
from fastact.activations._activation import Activation
from fastact.activations._catalogue import BY_NAME, get
from fastact.rowwise import log_softmax, softmax

type AnyActivation = str | Callable[..., Any] | None

_IDENTITY = BY_NAME["identity"]
_NAMED: dict[Any, Any] = {None: _IDENTITY, "softmax": softmax, "log_softmax": log_softmax, **BY_NAME}
_SMALL_OUTPUT = 4096  # Below this, a temporary product costs less than looking for overlap with `out`.
_LARGE_OUTPUT = 16384  # From this size, our allocator saves a product fresh pages.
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
        check_bound_labels(values["activation"]._defaults, "the layer's output", axes)


def _product(a: Array, b: Array, out: Array | None = None) -> Array:
    """a @ b, where b has one or two axes. Leading axes make one product, which is much quicker than many.

    `out` is only room that it may use.
    """
    work = a.size * b.shape[-1]
    if work <= _SMALL_PRODUCT and out is None and a.ndim == 2:
        return a.dot(b)
    if a.ndim > 2:
        rows = math.prod(a.shape[:-1])
        flat = out.reshape(rows, *b.shape[1:]) if out is not None and out.flags.c_contiguous else None
        return _product(a.reshape(rows, len(b)), b, flat).reshape(a.shape[:-1] + b.shape[1:])
    if out is None and a.ndim == b.ndim == 2 and len(a) * b.shape[1] >= _LARGE_OUTPUT:
        out = backend.empty((len(a), b.shape[1]), a.dtype)
    if work <= MULTIPLICATIONS or a.ndim == 1 or b.ndim == 1:
        return np.asarray(np.matmul(a, b, out=out))
    if out is None or np.may_share_memory(out, a) or np.may_share_memory(out, b):
        out = np.empty(a.shape[:-1] + b.shape[1:], a.dtype)
    for part in stretches(len(a), work // len(a), MULTIPLICATIONS):
        np.matmul(a[part], b, out=out[part])
    return out


def _gradients(context: Context, dz: Array, x: Array, weights: Array, bias: Array | None, wrt: Wrt) -> Any:
    """From dz, the gradient of the activation's input."""
    if bias is None or "bias" not in wrt:
        dbias = None
    elif dz.ndim == 2 and dz.size and bias.shape == dz.shape[1:]:  # The usual case, in half the time.
        dbias = backend.reduce_lines("total", dz, (0,), dz.dtype, True, None, False)
    else:
        dbias = dz.copy() if bias.shape == dz.shape else sum_to_shape(dz, bias.shape)
    if x.ndim == weights.ndim == 2:
        dx, dweights = _product(dz, weights.T) if "x" in wrt else None, _product(x.T, dz) if "weights" in wrt else None
    else:
        samples, features, units = math.prod(x.shape[:-1]), len(weights), math.prod(weights.shape[1:])
        dz = dz.reshape(samples, units)
        dx = _product(dz, weights.reshape(features, units).T).reshape(x.shape) if "x" in wrt else None
        dweights = _product(x.reshape(samples, features).T, dz).reshape(weights.shape) if "weights" in wrt else None
    return (dx, dweights, dbias) if context.dtype.itemsize > 2 else in_type(context.dtype, dx, dweights, dbias)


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


def _kept(finish: Any, x: Array, weights: Array, bias: Array | None) -> Array | None:
    """What the backward pass needs: the product, or for the softmax family the output."""
    if finish is _IDENTITY:
        return None
    z = _product(x, weights)
    return z if type(finish) is Activation else finish(_plus(z, bias), out=z)


def _through(finish: Any, dy: Array, kept: Any, x: Array, weights: Array, bias: Any, out: Array | None) -> Any:
    if finish is _IDENTITY:
        return dy if dy.shape == (shape := x.shape[:-1] + weights.shape[1:]) else np.broadcast_to(dy, shape)
    if type(finish) is Activation:
        return finish._backward_of_sum(dy, x=kept, bias=bias, out=out)
    return finish.backward(dy, y=kept, out=out)


_BACKWARD: dict[str, Any] = _LAYER | {
    "dy": data("... out?", in_working_type=True),
    "gradients": ("x", "weights", "bias"),
}


@function("dense.backward", **_BACKWARD)
def _dense_backward(
    context: Context, dy: Values, *, x: Values, weights: Values, bias: Values = None, activation: AnyActivation = None,
    wrt: Wrt = None,
) -> Any:  # fmt: skip
    """The gradients with respect to x, weights and bias. The last is None if there is no bias.

    It takes the product again. `dense.vjp` does not.
    """
    finish = _activation(activation, x, weights)
    kept = _kept(finish, x, weights, bias)
    return _gradients(context, _through(finish, dy, kept, x, weights, bias, kept), x, weights, bias, wrt)


@function("dense.vjp", **_LAYER)
def _forward_keeping(
    context: Context, x: Values, weights: Values, bias: Values = None, activation: AnyActivation = None
) -> Any:
    """What is kept comes in a list, so that it gets no labels. It is never the output, which the caller may change."""
    finish = _activation(activation, x, weights)
    kept = _kept(finish, x, weights, bias)
    if kept is None:
        y = _plus(_product(x, weights), bias)
    else:
        y = np.asarray(finish._of_sum(kept, bias)) if type(finish) is Activation else kept.copy()
    return y if context.dtype.itemsize > 2 else backend.rounded(y, context.dtype), [finish, kept]


@function("pullback", **_BACKWARD)
def _pullback(
    context: Context, kept: Any, activation: AnyActivation, x: Values, weights: Values, bias: Values = None,
    dy: Values = None, wrt: Wrt = None,
) -> Any:  # fmt: skip
    if dy is None:
        raise TypeError("pullback() missing required argument 'dy'")
    dz = _through(kept[0], dy, kept[1], x, weights, bias, None)
    return _gradients(context, dz if dz.ndim else np.asarray(dz), x, weights, bias, wrt)


def vjp(x: Values, weights: Values, bias: Values = None, activation: AnyActivation = None) -> tuple[Any, Any]:
    """The layer's output, and `pullback(dy, wrt=None)`, which is `dense.backward` without a second product.

    The pullback reads x, the weights and the bias again, so call it before you update them in place.
    """
    y, kept = _forward_keeping(x, weights, bias, activation)
    return y, partial(_pullback, kept, activation, x, weights, bias)


dense = with_backward(_dense, _dense_backward, vjp=vjp)
