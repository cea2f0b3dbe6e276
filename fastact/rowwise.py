"""softmax, log_softmax and logsumexp, with their backward passes."""

from __future__ import annotations

import sys
from operator import itemgetter
from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.dtypes import Array, Context, working_dtype
from fastact._frontend.function import function, with_backward
from fastact._frontend.operands import POSITIVE, Rule, Values, data, leader, parameter

Axis = int | tuple[int, ...] | None

_NORMAL = Rule("a normal float64, at least 2.3e-308", smallest=sys.float_info.min)
_ALONG_ROWS: dict[str, Any] = {"temperature": parameter(POSITIVE, _NORMAL, axes=""), "whole_axes": itemgetter("axis")}


def _normalizing(name: str, doc: str) -> Any:
    def forward(
        context: Context, x: Values, axis: Axis = -1, *, temperature: float = 1.0, where: Values = None,
        out: Array | None = None,
    ) -> Any:  # fmt: skip
        if not x.size:
            return np.empty(x.shape, context.dtype) if out is None else out
        return backend.transform_lines(name, x, axis, context.dtype, context.is_double, None, where, temperature, out)

    def backward(
        context: Context, dy: Values, *, y: Values, axis: Axis = -1, temperature: float = 1.0, where: Values = None,
        out: Array | None = None,
    ) -> Any:  # fmt: skip
        """The gradient with respect to x, from the output y. An entry that is masked or impossible gets 0."""
        if not y.size:
            return np.empty(y.shape, context.dtype) if out is None else out
        return backend.transform_lines(kernel, y, axis, context.dtype, context.is_double, dy, where, temperature, out)

    forward.__doc__, kernel = doc, f"{name}_backward"
    return with_backward(
        function(name, x=leader(), **_ALONG_ROWS)(forward),
        function(f"{name}.backward", dy=data(), y=leader(), **_ALONG_ROWS)(backward),
    )


softmax = _normalizing(
    "softmax",
    """exp(x / temperature), scaled to sum to 1 over `axis`: an integer, a tuple or None.

    Entries that are -inf, or where `where` is false, get exactly 0, even in a row that `where` masks
    wholly. A row that holds NaN or +inf, or only -inf, is NaN.
    """,
)
log_softmax = _normalizing(
    "log_softmax",
    """The logarithm of softmax, accurate even where softmax rounds to 0 or 1.

    Entries that are -inf, or where `where` is false, get -inf.
    """,
)


@function("logsumexp", x=leader(), result="reduced")
def _logsumexp(context: Context, x: Values, axis: Axis = None, *, keepdims: bool = False, where: Values = None) -> Any:
    """log(sum(exp(x))) over `axis`, by default all axes, without overflow. An empty sum gives -inf."""
    if not x.size:
        return np.full(x.sum(axis, keepdims=bool(keepdims)).shape, -np.inf, context.dtype)
    return backend.reduce_lines("logsumexp", x, axis, context.dtype, context.is_double, where, keepdims)


@function("logsumexp.backward", dy=data("reduced"), x=leader())
def _logsumexp_backward(context: Context, dy: Values, *, x: Values, axis: Any = None, where: Values = None) -> Any:
    """dy times softmax(x). dy has the shape of the result, with or without `keepdims`. A row of -inf gets 0."""
    dtype, working = context.dtype, working_dtype(context.dtype)
    if not x.size:
        return np.empty(x.shape, dtype)
    if 0 < dy.ndim < x.ndim:
        sizes = [1] * (x.ndim - len(axis) - dy.ndim) + list(dy.shape)
        for one in axis:
            sizes.insert(one, 1)
        dy = dy.reshape(sizes)
    shares = backend.transform_lines("shares", x, axis, working, context.is_double, None, where)
    operands = {"x": shares, "dy": dy, "out": shares if dtype == working else None}
    return backend.elementwise("identity", operands, dtype, context.is_double)


logsumexp = with_backward(_logsumexp, _logsumexp_backward)
