"""Runs a formula as a kernel's loop would."""

from functools import partial
from typing import Any

import numpy as np

from fastact._backends.fallback import formulas


def operand_names(name: str) -> tuple[str, ...]:
    code = getattr(formulas, name).__code__
    return tuple(code.co_varnames[: code.co_argcount])


def _run_program(program: Any, working: type, *arguments: Any) -> Any:
    """Each operation is rounded to the working type, as a kernel's is."""
    inputs, values = dict(zip(program.names, arguments, strict=True)), dict[Any, Any]()
    last_reader = {argument: term for term in program.nodes for argument in term.arguments}
    for term in program.nodes:
        if term.arguments:
            value = getattr(formulas, term.operation)(*[values[argument] for argument in term.arguments])
        else:
            value = inputs[term.detail] if term.operation == "input" else term.detail
        values[term] = np.asarray(value).astype(working).astype(np.float64)
        for argument in set(term.arguments).difference(program.results):
            if last_reader[argument] is term:
                del values[argument]
    return tuple(values[result] for result in program.results)


@np.errstate(all="ignore")
def elementwise(
    name: Any, operands: dict[str, Any], dtype: Any, is_double: bool, parameters: tuple[Any, ...] = ()
) -> Any:
    """The formula `name`, or a Program, which takes its inputs and parameters by name from `operands`, or all its
    parameters in order from `parameters`.

    "bias" is added to the first input, and "dy" multiplies the result unless it is an input. "out" is an array, or a
    tuple for several results; "where" says where to write to it. Each of these may be missing or None.
    """
    working = np.float64 if is_double else np.float32
    formula = getattr(formulas, name) if isinstance(name, str) else partial(_run_program, name, working)
    names = operand_names(name) if isinstance(name, str) else name.names
    operands = operands | dict(zip(reversed(names), reversed(parameters), strict=False))
    arguments = [np.asarray(operands[key], working).astype(np.float64, copy=False) for key in names]
    if operands.get("bias") is not None and "bias" not in names:
        arguments[0] = (arguments[0] + np.asarray(operands["bias"], working)).astype(working).astype(np.float64)
    results = formula(*arguments)
    results = list(results) if isinstance(results, tuple) else [results]
    if operands.get("dy") is not None and "dy" not in names:
        arguments.append(np.asarray(operands["dy"], working).astype(np.float64))
        results = [formulas.chain(result, arguments[-1]) for result in results]
    out, where = operands.get("out"), operands.get("where")
    outs = [
        np.empty_like(arguments[0], dtype, shape=np.broadcast(*arguments).shape) if one is None else one
        for one in (
            out if isinstance(out, tuple) else [out, *(operands.get(f"out[{i}]") for i in range(1, len(results)))]
        )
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
