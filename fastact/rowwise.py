"""softmax, log_softmax, logsumexp and sparsemax, with their backward passes."""

import sys
from operator import itemgetter
from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.dtypes import Array, Context, working_dtype
from fastact._frontend.function import function, with_backward
from fastact._frontend.gradients import Wrt, in_type, sum_to_shape
from fastact._frontend.lines import for_each_line, with_ones_at
from fastact._frontend.operands import FLAG, POSITIVE, Rule, Values, data, leader, parameter
from fastact._frontend.shapes import Axis

_NORMAL = Rule("a normal float64, at least 2.3e-308", smallest=sys.float_info.min)


def _whole_axes(values: dict[str, Any]) -> Any:
    """A causal row must know its place among the queries."""
    return (*values["axis"], values["axis"][0] - 1) if values["causal"] else values["axis"]


_OPTIONS: dict[str, Any] = {
    "temperature": parameter(POSITIVE, _NORMAL, axes="lines"),
    "bias": data(),
    "causal": FLAG,
    "whole_axes": _whole_axes,
}


def _hides_keys(x: Array, axis: Any) -> bool:
    """A lone query, as in decoding, sees them all."""
    if x.ndim < 2 or axis != (x.ndim - 1,):
        raise ValueError(f"causal=True needs the shape (..., queries, keys) and axis=-1, not {x.shape} and {axis}")
    return bool(x.shape[-2] > 1)


def _visible(x: Array) -> Array:
    """How many keys each query sees."""
    queries, keys = x.shape[-2:]
    visible = np.arange(keys - queries + 1.0, keys + 1.0)[:, None]
    return visible if queries <= keys else np.maximum(visible, 0)


def _normalizing(name: str, doc: str) -> Any:
    def forward(
        context: Context, x: Values, axis: Axis = -1, *, temperature: Values = 1.0, bias: Values = None,
        causal: bool = False, where: Values = None, out: Array | None = None,
    ) -> Any:  # fmt: skip
        causal = causal and _hides_keys(x, axis)
        if bias is None and type(temperature) is float and not causal and x.size:
            return backend.transform_lines(
                name, x, axis, context.dtype, context.is_double, None, where, temperature, out
            )
        return along_rows(name, context, x, axis, temperature, causal, {"bias": bias, "where": where, "out": out})

    def backward(
        context: Context, dy: Values, *, y: Values, axis: Axis = -1, temperature: Values = 1.0, bias: Values = None,
        causal: bool = False, where: Values = None, out: Array | None = None, wrt: Wrt = "x",
    ) -> Any:  # fmt: skip
        """The gradient with respect to x, from the output y. An entry that is masked or impossible gets 0.

        Only wrt="bias" needs the bias, for its shape.
        """
        dx = dbias = None
        causal = causal and _hides_keys(y, axis)
        if bias is not None and "bias" in wrt:
            working = Context(working_dtype(context.dtype), context.is_double)
            (dbias,) = in_type(context.dtype, sum_to_shape(by_x(working, dy, y, axis, 1.0, causal, where), bias.shape))
        if "x" in wrt:
            dx = by_x(context, dy, y, axis, temperature, causal, where, out)
        return dx, dbias

    def by_x(
        context: Context, dy: Array, y: Array, axis: Any, temperature: Any, causal: bool, where: Any, out: Any = None
    ) -> Any:
        if type(temperature) is float and not causal and y.size:
            return backend.transform_lines(
                kernel, y, axis, context.dtype, context.is_double, dy, where, temperature, out
            )
        return along_rows(kernel, context, y, axis, temperature, causal, {"gradient": dy, "where": where, "out": out})

    def along_rows(
        kernel: str, context: Context, x: Array, axis: Any, temperature: Any, causal: bool, operands: dict[str, Any]
    ) -> Any:
        if causal:
            operands["visible"] = _visible(x)
        if not x.size:
            return context.nothing(x, operands["out"])
        if type(temperature) is not float or temperature != 1:
            operands["temperature"] = for_each_line(temperature, x, axis)
        return backend.on_rows(kernel, x, axis, context.dtype, context.is_double, operands)[0]

    forward.__doc__, kernel = doc, f"{name}_backward"
    return with_backward(
        function(name, x=leader(), **_OPTIONS)(forward),
        function(f"{name}.backward", dy=data(), y=leader(), gradients=("x", "bias"), **_OPTIONS)(backward),
    )


softmax = _normalizing(
    "softmax",
    """exp(x / temperature + bias), scaled to sum to 1 over `axis`: an integer, a tuple or None.

    There may be a temperature for each row. With `causal`, of q queries and k keys, query i sees the keys up to
    i + k - q. Entries that are -inf, hidden, or where `where` is false, get exactly 0, even in a row that is masked
    wholly. A row that holds NaN or +inf, or only -inf, is NaN.
    """,
)
log_softmax = _normalizing(
    "log_softmax",
    """The logarithm of softmax, accurate even where softmax rounds to 0 or 1.

    Entries that are -inf, hidden by `causal`, or where `where` is false, get -inf.
    """,
)


@function("logsumexp", x=leader(), b=data(), return_sign=FLAG, result="reduced")
def _logsumexp(
    context: Context, x: Values, axis: Axis = None, *, b: Values = None, return_sign: bool = False,
    keepdims: bool = False, where: Values = None,
) -> Any:  # fmt: skip
    """log(sum(b * exp(x))) over `axis`, by default all axes, without overflow. An empty sum gives -inf.

    A negative sum gives NaN. With `return_sign`, it returns the logarithm of the sum's size, and its sign.
    """
    if not x.size:
        zeros = np.zeros(x.sum(axis, keepdims=bool(keepdims)).shape, context.dtype)
        return (np.full_like(zeros, -np.inf), zeros) if return_sign else np.full_like(zeros, -np.inf)
    if b is None and not return_sign:
        return backend.reduce_lines("logsumexp", x, axis, context.dtype, context.is_double, where, keepdims)
    operands, wanted = {"weight": np.ones((), bool) if b is None else b, "where": where}, (False, True, return_sign)
    results = backend.on_rows(
        "weighted_logsumexp", x, axis, context.dtype, context.is_double, operands, 0, wanted, keepdims
    )
    result, sign = in_type(context.dtype, *results[1:])
    return (result, sign) if return_sign else result


@function("logsumexp.backward", dy=data("reduced"), x=leader(), b=data(), gradients=("x", "b"))
def _logsumexp_backward(
    context: Context, dy: Values, *, x: Values, axis: Any = None, b: Values = None, where: Values = None, wrt: Wrt = "x"
) -> Any:
    """Without b, dy times softmax(x). dy has the shape of the result, with or without `keepdims`.

    A row of -inf gets 0.
    """
    dtype, working = context.dtype, working_dtype(context.dtype)
    if not x.size:
        return np.empty(x.shape, dtype), None if b is None else np.zeros(b.shape, dtype)
    dy, dx, db = with_ones_at(dy, axis, x.ndim) if 0 < dy.ndim < x.ndim else dy, None, None
    if b is None and "x" in wrt:
        shares = backend.transform_lines("shares", x, axis, working, context.is_double, None, where)
        operands = {"x": shares, "dy": dy, "out": shares if dtype == working else None}
        dx = backend.elementwise("identity", operands, dtype, context.is_double)
    elif b is not None:
        operands, wanted = {"weight": b, "where": where, "gain": dy}, (True, False, False)
        if "x" in wrt:
            dx = backend.on_rows("weighted_logsumexp", x, axis, dtype, context.is_double, operands, 0, wanted)[0]
        if "b" in wrt:
            db = backend.on_rows("weighted_logsumexp", x, axis, working, context.is_double, operands, 1, wanted)[0]
            db = sum_to_shape(db, b.shape)
    return in_type(dtype, dx, db)


@function("sparsemax", x=leader(), whole_axes=itemgetter("axis"))
def _sparsemax(context: Context, x: Values, axis: Axis = -1, *, where: Values = None, out: Array | None = None) -> Any:
    """The probabilities nearest to x (Martins and Astudillo, 2016). Entries 1 or more below the top get exactly 0.

    Masks and special values work as in softmax.
    """
    if not x.size:
        return context.nothing(x, out)
    return backend.on_rows("sparsemax", x, axis, context.dtype, context.is_double, {"where": where, "out": out})[0]


@function("sparsemax.backward", dy=data(), y=leader(), whole_axes=itemgetter("axis"))
def _sparsemax_backward(
    context: Context, dy: Values, *, y: Values, axis: Axis = -1, where: Values = None, out: Array | None = None
) -> Any:
    """The gradient with respect to x, from the output y: where y is positive, dy less its mean there."""
    if not y.size:
        return context.nothing(y, out)
    operands = {"gradient": dy, "where": where, "out": out}
    return backend.on_rows("sparsemax_backward", y, axis, context.dtype, context.is_double, operands)[0]


logsumexp = with_backward(_logsumexp, _logsumexp_backward)
sparsemax = with_backward(_sparsemax, _sparsemax_backward)
