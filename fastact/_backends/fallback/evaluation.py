"""Runs a formula as a kernel's loop would."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact._backends.fallback import formulas


@np.errstate(all="ignore")
def elementwise(
    name: str, operands: dict[str, Any], dtype: Any, is_double: bool, parameters: tuple[Any, ...] = ()
) -> Any:
    """The formula `name`, which takes its inputs and parameters by name from `operands`, or all its parameters
    in order from `parameters`.

    "bias" is added to the first input, and "dy" multiplies the result unless it is an input. "out" is an array, or a
    tuple for several results; "where" says where to write to it. Each of these may be missing or None.
    """
    formula, working = getattr(formulas, name), np.float64 if is_double else np.float32
    names = formula.__code__.co_varnames[: formula.__code__.co_argcount]
    operands = operands | dict(zip(reversed(names), reversed(parameters), strict=False))
    arguments = [np.asarray(operands[key], working).astype(np.float64, copy=False) for key in names]
    if operands.get("bias") is not None:
        arguments[0] = (arguments[0] + np.asarray(operands["bias"], working)).astype(working).astype(np.float64)
    results = formula(*arguments)
    results = list(results) if isinstance(results, tuple) else [results]
    if operands.get("dy") is not None and "dy" not in names:
        arguments.append(np.asarray(operands["dy"], working).astype(np.float64))
        results = [formulas.chain(result, arguments[-1]) for result in results]
    out, where = operands.get("out"), operands.get("where")
    outs = [
        np.empty_like(arguments[0], dtype, shape=np.broadcast(*arguments).shape) if one is None else one
        for one in (out if isinstance(out, tuple) else [out] * len(results))
    ]
    for target, result in zip(outs, results, strict=True):
        np.copyto(target, result, "unsafe", True if where is None else where.copy())
    return tuple(outs) if len(outs) > 1 else outs[0]


def summed_elementwise(name: str, operands: dict[str, Any], dtype: Any, is_double: bool) -> tuple[Any, Any]:
    """Some float64 numbers whose sum is that of the first result, and the second result if there is one.

    "out" is for the second. All operands broadcast to the first input.
    """
    results = elementwise(name, operands | {"out": None}, np.float64, is_double)
    if not isinstance(results, tuple):
        return results.ravel(), None
    return results[0].ravel(), elementwise("identity", {"x": results[1], "out": operands.get("out")}, dtype, True)


@np.errstate(all="ignore")
def rounded(array: Any, dtype: Any) -> Any:
    """astype, without a copy if there is nothing to do, and without a warning."""
    return array.astype(dtype, copy=False)


def may_hold_infinity(values: Any) -> bool:
    """False only if it holds none."""
    return bool(np.isinf(values).any())


def scale_sample(plan: tuple[str, tuple[int, ...], tuple[Any, ...]], x: Any, dtype: Any, out: Any) -> Any:
    """`plan` is a formula, a shape and the parameters. None unless x has that shape, and surely no infinity."""
    name, shape, statistics = plan
    if x.shape != shape or may_hold_infinity(x):
        return None
    return elementwise(name, {"x": x, "out": out}, dtype, True, statistics)
