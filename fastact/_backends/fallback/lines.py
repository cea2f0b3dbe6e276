"""The softmax family and column statistics, in float64."""

import math
from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]


def _log_sum(is_top: Array, terms: Array) -> Array:
    """log(sum(terms)), where the top terms are 1. log1p keeps a small remainder."""
    return np.asarray(
        np.log1p(np.where(is_top, 0.0, terms).sum(-1, keepdims=True) + (is_top.sum(-1, keepdims=True) - 1))
    )


def forward(name: str, x: Array, mask: Array, temperature: Any) -> Array:
    x = np.where(mask, x, -np.inf)
    top = x.max(-1, keepdims=True)
    if name == "logsumexp":
        rest = np.where(abs(top) < 1, np.exp(x) / np.exp(top), np.exp(x - top))
        return np.where(np.isinf(top), top, top + _log_sum(x == top, rest))[None]
    if name == "shares":
        mask = mask & (top != -np.inf)
    shifted = (x / 2 - top / 2) / (temperature / 2)
    if name == "log_softmax":
        return np.where(mask, shifted - _log_sum(shifted == 0, np.exp(shifted)), -np.inf)
    roots = np.exp(shifted / 2)  # Multiplying last rounds a subnormal share once.
    total = np.exp(shifted).sum(-1, keepdims=True)
    return np.where(mask, np.where(shifted < -700, roots / total * roots, np.exp(shifted) / total), 0.0)


def _total(terms: Array, counted: Array) -> Array:
    return np.asarray(np.where(counted, terms, 0.0).sum(-1, keepdims=True))


def backward(name: str, y: Array, dy: Array, mask: Array, temperature: Any) -> Array:
    counted = mask & (y != (0 if name == "softmax_backward" else -np.inf))
    if name == "softmax_backward":
        dx = y * (dy - _total(dy * y, counted))
    else:
        # The top entry's share is near 1, so take what it lacks.
        is_top = counted & (np.arange(y.shape[-1]) == np.where(counted, y, -np.inf).argmax(-1, keepdims=True))
        total, others = _total(dy, counted), _total(dy, counted & ~is_top)
        dx = np.where(is_top & (y > -0.7), -others - np.expm1(y) * total, dy - np.exp(y) * total)
    return np.where(counted, dx / temperature, 0.0)


def _statistics(name: str, x: Array) -> Array:
    if name == "total":
        return np.asarray(x.sum(-1)[None])
    low = np.fmin.reduce(x, -1, keepdims=True, initial=np.inf)
    high = np.fmax.reduce(x, -1, keepdims=True, initial=-np.inf)
    if name == "extent":
        return np.stack([low, high])
    count = (~np.isnan(x)).sum(-1, keepdims=True)
    exponent = np.frexp(np.maximum(high, -low))[1]
    scaled = np.ldexp(x, -exponent)
    mean = np.clip(np.nansum(scaled, -1, keepdims=True) / count, np.ldexp(low, -exponent), np.ldexp(high, -exponent))
    residual = np.nansum(scaled - mean, -1, keepdims=True) / count
    deviation = np.sqrt(np.nansum((scaled - mean - residual) ** 2, -1, keepdims=True) / count)
    return np.stack([low, high, count, *np.ldexp([mean, deviation, residual], exponent)])


def _order(ndim: int, axes: tuple[int, ...]) -> list[int]:
    return [axis for axis in range(ndim) if axis not in axes] + list(axes)


def as_rows(array: Array | None, values: Array, axes: tuple[int, ...], dtype: type = np.float64) -> Array:
    """NumPy sums pairwise only along a contiguous axis."""
    if array is None:
        return np.ones(1, bool)
    ordered = np.broadcast_to(array, values.shape).transpose(_order(values.ndim, axes))
    return np.ascontiguousarray(ordered, dtype).reshape(-1, math.prod(values.shape[axis] for axis in axes))


def from_rows(rows: Array, values: Array, axes: tuple[int, ...], dtype: Any, out: Array | None) -> Array:
    out = np.empty_like(values, dtype) if out is None else out
    target = out.transpose(_order(values.ndim, axes))
    target[...] = rows.reshape(target.shape)
    return out


def shape_of_lines(values: Array, axes: tuple[int, ...], keepdims: bool) -> list[int]:
    return [1 if axis in axes else size for axis, size in enumerate(values.shape) if keepdims or axis not in axes]


@np.errstate(all="ignore")
def transform_lines(
    name: str,
    values: Array,
    axes: tuple[int, ...],
    dtype: Any,
    is_double: bool,
    gradient: Array | None = None,
    where: Array | None = None,
    temperature: float = 1.0,
    out: Array | None = None,
) -> Array:
    """A result for each entry. `values` is not empty, and `gradient` and `where` broadcast to it."""
    rows, mask = as_rows(values, values, axes), as_rows(where, values, axes, bool)
    if gradient is None:
        result = forward(name, rows, mask, temperature)
    else:
        result = backward(name, rows, as_rows(gradient, values, axes), mask, temperature)
    return from_rows(result, values, axes, dtype, out)


@np.errstate(all="ignore")
def reduce_lines(
    name: str,
    values: Array,
    axes: tuple[int, ...],
    dtype: Any,
    is_double: bool,
    where: Array | None = None,
    keepdims: bool = True,
) -> Array:
    """A result for each line, or several such planes along a new first axis. `values` is not empty."""
    rows, mask = as_rows(values, values, axes), as_rows(where, values, axes, bool)
    planes = forward(name, rows, mask, 1.0) if name == "logsumexp" else _statistics(name, rows)
    shape = shape_of_lines(values, axes, keepdims)
    return planes.reshape([len(planes), *shape] if len(planes) > 1 else shape).astype(dtype)
