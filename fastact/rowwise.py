"""softmax, log_softmax and logsumexp, with their backward passes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastact import _containers
from fastact._arguments import (
    FLOAT64,
    Array,
    as_floats,
    broadcast_to,
    check_axes,
    check_out,
    check_positive,
    check_where,
    float_dtype,
    is_extreme,
    working_dtype,
)
from fastact._calls import RowCall, with_backward, with_shortcut
from fastact._settings import backend

Axis = int | tuple[int, ...] | None


class Normalizing(Protocol):
    """The type of softmax and log_softmax."""

    def __call__(
        self, x: ArrayLike, axis: Axis = -1, *, temperature: float = 1.0, where: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Any: ...  # fmt: skip

    def backward(
        self, dy: ArrayLike, *, y: ArrayLike, axis: Axis = -1, temperature: float = 1.0,
        where: ArrayLike | None = None, out: Array | None = None,
    ) -> Any: ...  # fmt: skip


class LogSumExp(Protocol):
    """The type of logsumexp."""

    def __call__(
        self, x: ArrayLike, axis: Axis = None, *, keepdims: bool = False, where: ArrayLike | None = None
    ) -> Any: ...

    def backward(self, dy: ArrayLike, *, x: ArrayLike, axis: Axis = None, where: ArrayLike | None = None) -> Any: ...


def _values(name: str, value: Any) -> Array:
    return as_floats(_containers.unwrap(name, value, f"{name}.data with where=~np.ma.getmaskarray({name})"))


def _mask(where: Any, name: str, model: Any, shape: tuple[int, ...]) -> Array | None:
    if where is None or where is True:
        return None
    _containers.check_same_labels("where", where, name, model)
    return broadcast_to("where", check_where(where), shape)


def _normalize(kernel: str, data: Mapping[str, Any], axis: Axis, temperature: float, where: Any, out: Any) -> Any:
    """`data` holds x, or for a backward pass y and dy."""
    temperature = check_positive("temperature", temperature)
    (name, model), *_ = data.items()
    if out is None and any(map(_containers.is_lazy, data.values())):
        block = partial(_normalize_block, kernel, tuple(data), axis, temperature)
        inputs = [*data.values(), *(() if where is None else (where,))]
        inputs = [value if _containers.is_lazy(value) else np.asanyarray(value) for value in inputs]
        # A trial on one element finds the type, and raises errors now rather than when the result is computed.
        trial = block(*(np.ones((1,) * inputs[0].ndim, value.dtype) for value in inputs))
        return _containers.map_lazily(block, check_axes(axis, trial.ndim), trial.dtype, *inputs)

    arrays = [_values(key, value) for key, value in data.items()]
    values, gradient, dtype = arrays[0], None, float_dtype(*arrays)
    if "dy" in data:
        _containers.check_same_labels("dy", data["dy"], name, model)
        gradient = broadcast_to("dy", arrays[1], values.shape)
    axes = () if values.ndim == 0 and axis in (-1, 0) else check_axes(axis, values.ndim)
    mask = _mask(where, name, model, values.shape)
    result = None if out is None else check_out(out, values.shape)
    if values.size:
        wide = is_extreme(temperature) or (result is not None and result.itemsize == 8)
        working = FLOAT64 if wide else working_dtype(dtype)
        result = backend().reduce(
            kernel, values, axes, dtype=dtype, working=working, gradient=gradient, where=mask,
            temperature=temperature, out=result,
        )  # fmt: skip
    if out is not None:
        return out
    return _containers.rewrap(model, np.empty(values.shape, dtype) if result is None else result)


def _normalize_block(kernel: str, names: tuple[str, ...], axis: Axis, temperature: float, *blocks: Array) -> Any:
    where = blocks[-1] if len(blocks) > len(names) else None
    return _normalize(kernel, dict(zip(names, blocks, strict=False)), axis, temperature, where, None)


def _normalizing(name: str, doc: str) -> Any:
    def forward(
        x: ArrayLike, axis: Axis = -1, *, temperature: float = 1.0, where: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Any:  # fmt: skip
        return _normalize(name, {"x": x}, axis, temperature, where, out)

    def backward(
        dy: ArrayLike, *, y: ArrayLike, axis: Axis = -1, temperature: float = 1.0, where: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Any:  # fmt: skip
        """The gradient with respect to x, from the output y. Entries that `where` masks get 0."""
        return _normalize(f"{name}_backward", {"y": y, "dy": dy}, axis, temperature, where, out)

    forward.__doc__ = doc
    return with_backward(
        name, with_shortcut(RowCall, forward, name), with_shortcut(RowCall, backward, f"{name}_backward")
    )


softmax: Normalizing = _normalizing(
    "softmax",
    """exp(x / temperature), scaled to sum to 1 over `axis`: an integer, a tuple or None.

    Entries that are -inf, or where `where` is false, get exactly 0, even in a row that `where` masks
    wholly. A row that holds NaN or +inf, or only -inf, is NaN.
    """,
)
log_softmax: Normalizing = _normalizing(
    "log_softmax",
    """The logarithm of softmax, accurate even where softmax rounds to 0 or 1.

    Entries that are -inf, or where `where` is false, get -inf.
    """,
)


def _logsumexp(x: ArrayLike, axis: Axis = None, *, keepdims: bool = False, where: ArrayLike | None = None) -> Any:
    """log(sum(exp(x))) over `axis`, by default all axes, without overflow. An empty sum gives -inf."""
    values = _values("x", x)
    axes, mask = check_axes(axis, values.ndim), _mask(where, "x", x, values.shape)
    if values.size:
        working = working_dtype(values.dtype)
        result = backend().reduce("logsumexp", values, axes, dtype=values.dtype, working=working, where=mask)[0, ...]
    else:
        result = np.full([1 if a in axes else size for a, size in enumerate(values.shape)], -np.inf, values.dtype)
    if keepdims:
        return _containers.rewrap(x, result, [None if a in axes else a for a in range(values.ndim)])
    return _containers.rewrap(x, result.squeeze(axes), [a for a in range(values.ndim) if a not in axes])


def _logsumexp_backward(dy: ArrayLike, *, x: ArrayLike, axis: Axis = None, where: ArrayLike | None = None) -> Any:
    """dy times softmax(x). dy has the shape of the result, with or without `keepdims`."""
    values, weights = _values("x", x), _values("dy", dy)
    axes = check_axes(axis, values.ndim)
    dtype = values.dtype if type(dy) in (float, int) else float_dtype(values, weights)
    if weights.ndim < values.ndim:
        kept = [a for a in range(values.ndim) if a not in axes]
        for own, theirs in zip(range(-1, -weights.ndim - 1, -1), reversed(kept), strict=False):
            _containers.check_paired("dy", dy, own, "x", x, theirs)
        weights = np.expand_dims(broadcast_to("dy", weights, tuple(values.shape[a] for a in kept)), axes)
    weights = broadcast_to("dy", weights, tuple(1 if a in axes else size for a, size in enumerate(values.shape)))
    mask, working = _mask(where, "x", x, values.shape), working_dtype(dtype)
    if not values.size:
        return _containers.rewrap(x, np.empty(values.shape, dtype))
    compute, weights = backend(), weights.astype(working)
    shares = compute.reduce("softmax", values, axes, dtype=working, working=working, where=mask)
    out = shares if dtype == working else None
    result = compute.elementwise("identity", [shares, weights], [], out=out, dtype=dtype, working=working)
    if mask is not None and not np.isfinite(weights).all():
        np.copyto(result, np.zeros((), dtype), where=~mask)
    return _containers.rewrap(x, result)


logsumexp: LogSumExp = with_backward("logsumexp", with_shortcut(RowCall, _logsumexp, "logsumexp"), _logsumexp_backward)
