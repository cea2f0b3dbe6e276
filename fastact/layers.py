"""The dense layer: NumPy's matmul, then bias and activation in one pass over its result."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastact import _containers
from fastact._arguments import Array, DType, broadcast_to, check_out, float_dtype, sum_to_shape, working_dtype
from fastact._calls import DenseCall, with_backward, with_shortcut
from fastact._elementwise import compute
from fastact.activations import Activation, get
from fastact.activations._catalogue import BY_NAME
from fastact.rowwise import Normalizing, log_softmax, softmax

AnyActivation = str | Activation | Normalizing | None


class Dense(Protocol):
    def __call__(
        self, x: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None, activation: AnyActivation = None, *,
        out: Array | None = None,
    ) -> Any: ...  # fmt: skip

    def backward(
        self, dy: ArrayLike, *, x: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None,
        activation: AnyActivation = None,
    ) -> tuple[Any, Any, Any]: ...  # fmt: skip


class _Layer(NamedTuple):
    """Checked arguments, in the type that the product is taken in."""

    x: Array
    weights: Array
    bias: Array | None
    activation: Any
    dtype: DType
    shape: tuple[int, ...]

    def product(self, out: Array | None = None) -> Array:
        return np.asarray(np.matmul(self.x, self.weights, out=out))

    def biased(self, product: Array) -> Array:
        if self.bias is not None:
            compute("identity", [product], [], product, product.dtype, bias=self.bias)
        return product


def _activation(activation: Any, weights: Array) -> Any:
    for name, rowwise in (("softmax", softmax), ("log_softmax", log_softmax)):
        if activation is rowwise or (isinstance(activation, str) and activation == name):
            if weights.ndim == 1:
                raise ValueError(f"activation {name} needs weights of shape (in, out): one output has nothing to share")
            return rowwise
    return get("identity" if activation is None else activation)


def _layer(x: Any, weights: Any, bias: Any, activation: Any, *also_typed: Array) -> _Layer:
    inputs, matrix = _containers.unwrap("x", x), _containers.unwrap("weights", weights)
    offsets = None if bias is None else _containers.unwrap("bias", bias)
    if matrix.ndim not in (1, 2):
        raise ValueError(f"weights must have shape (in, out) or (in,), not {matrix.shape}")
    if inputs.ndim == 0 or inputs.shape[-1] != len(matrix):
        raise ValueError(f"x has shape {inputs.shape}, but weights of shape {matrix.shape} need (..., {len(matrix)})")
    _containers.check_paired("weights", weights, 0, "x", x, -1)
    if matrix.ndim == 2:
        _containers.check_paired("bias", bias, -1, "weights", weights, 1)
    typed = [] if offsets is None or type(bias) in (float, int) else [offsets]
    dtype = float_dtype(inputs, matrix, *typed, *also_typed)
    working, shape = working_dtype(dtype), inputs.shape[:-1] + matrix.shape[1:]
    if offsets is not None:
        offsets = offsets.astype(working, copy=False)
        if not (matrix.ndim == 1 and offsets.shape == (1,)):
            broadcast_to("bias", offsets, shape)
        elif not shape:
            offsets = offsets.reshape(())
    activation = _activation(activation, matrix)
    if isinstance(activation, Activation):
        for name, value in activation.parameters.items():
            broadcast_to(name, np.asarray(value), shape)
    return _Layer(
        inputs.astype(working, copy=False), matrix.astype(working, copy=False), offsets, activation, dtype, shape
    )


def _dense(
    x: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None, activation: AnyActivation = None, *,
    out: Array | None = None,
) -> Any:  # fmt: skip
    """activation(x @ weights + bias), for x of shape (..., in) and weights of shape (in, out) or (in,).

    `activation` is a name, an Activation, softmax or log_softmax. 16-bit input is multiplied in
    float32 and rounded once.
    """
    layer = _layer(x, weights, bias, activation)
    working = layer.x.dtype
    target = None if out is None else check_out(out, layer.shape)
    holds_product = target is not None and target.dtype == working
    if holds_product and layer.bias is not None and np.may_share_memory(layer.bias, out):
        layer = layer._replace(bias=layer.bias.copy())
    product = layer.product(target if holds_product else None)
    if target is None:
        target = product if layer.dtype == working else np.empty_like(product, layer.dtype)

    if isinstance(layer.activation, Activation) and target.dtype.isnative and target.itemsize <= working.itemsize:
        formula, parameters = layer.activation._kernel.resolve()
        compute(formula, [product], list(map(np.asarray, parameters.values())), target, working, bias=layer.bias)
    else:
        layer.activation(layer.biased(product), out=target)
    if out is not None:
        return out
    result = _containers.rewrap(x, target, [*range(layer.x.ndim - 1), None][: target.ndim])
    if _containers.is_frame(result) and _containers.is_frame(weights):
        result.columns = _containers.axis_labels(weights, 1)
    return result


def _dense_backward(
    dy: ArrayLike, *, x: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None, activation: AnyActivation = None
) -> tuple[Any, Any, Any]:
    """The gradients with respect to x, weights and bias. The last is None if there is no bias."""
    upstream = _containers.unwrap("dy", dy)
    layer = _layer(x, weights, bias, activation, *([] if type(dy) in (float, int) else [upstream]))
    if layer.x.ndim > 1:
        _containers.check_paired("dy", dy, 0, "x", x, 0)
    dz = broadcast_to("dy", upstream.astype(layer.x.dtype, copy=False), layer.shape)
    if layer.activation is not get("identity"):
        z = layer.biased(layer.product())
        if isinstance(layer.activation, Activation):
            dz = layer.activation.backward(dz, x=z, out=z)
        else:
            dz = layer.activation.backward(dz, y=layer.activation(z, out=z), out=z)
    samples, features = math.prod(layer.x.shape[:-1]), len(layer.weights)
    rows = dz.reshape(samples, math.prod(layer.weights.shape[1:]))
    dx = (rows @ layer.weights.reshape(features, rows.shape[1]).T).reshape(layer.x.shape)
    dweights = (layer.x.reshape(samples, features).T @ rows).reshape(layer.weights.shape)
    return (
        _containers.rewrap(x, dx.astype(layer.dtype, copy=False)),
        _containers.rewrap(weights, dweights.astype(layer.dtype, copy=False)),
        None if bias is None else _containers.rewrap(bias, sum_to_shape(dz, np.shape(bias), layer.dtype)),
    )


dense: Dense = with_backward(
    "dense", with_shortcut(DenseCall, _dense, {None: get("identity"), **BY_NAME}), _dense_backward
)
