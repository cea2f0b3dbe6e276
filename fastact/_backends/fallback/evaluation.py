"""Runs a formula as a kernel's loop would."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact._backends.fallback import formulas


@np.errstate(all="ignore")
def elementwise(
    name: str, operands: dict[str, Any], dtype: Any, is_double: bool, parameters: dict[str, Any] | None = None
) -> Any:
    """The formula `name`, which takes its inputs and parameters by name, from `operands` and `parameters`.

    "bias" is added to the first input, and "dy" multiplies the result unless it is an input. "out" is an array, or a
    tuple for several results; "where" says where to write to it. Each of these may be missing or None.
    """
    operands = operands | (parameters or {})
    formula, working = getattr(formulas, name), np.float64 if is_double else np.float32
    names = formula.__code__.co_varnames[: formula.__code__.co_argcount]
    arguments = [np.asarray(operands[key], working).astype(np.float64, copy=False) for key in names]
    if operands.get("bias") is not None:
        arguments[0] = (arguments[0] + np.asarray(operands["bias"], working)).astype(working).astype(np.float64)
    results = formula(*arguments)
    results = list(results) if isinstance(results, tuple) else [results]
    if operands.get("dy") is not None and "dy" not in names:
        arguments.append(np.asarray(operands["dy"], working).astype(np.float64))
        results = [formulas.chain(result, arguments[-1]) for result in results]
    out, where = operands.get("out"), operands.get("where")
    if out is None:
        out = tuple(np.empty_like(arguments[0], dtype, shape=np.broadcast(*arguments).shape) for _ in results)
    outs = out if isinstance(out, tuple) else (out,)
    for target, result in zip(outs, results, strict=True):
        np.copyto(target, result, "unsafe", True if where is None else where.copy())
    return outs if len(outs) > 1 else outs[0]
