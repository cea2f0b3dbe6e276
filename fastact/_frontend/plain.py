"""The general path for operands that are not containers: it checks them, chooses the type and runs the body."""

from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend import checks
from fastact._frontend.dtypes import Context, is_extreme, is_python_number, widest, working_dtype
from fastact._frontend.elementwise import run_formula
from fastact._frontend.operands import Declaration, Operand, Role
from fastact._frontend.shapes import Pairing, pair_axes


def check_value(operand: Operand, value: Any) -> Any:
    """What a body takes for this value."""
    name, role = operand.name, operand.role
    if value is None and (operand.default is None or role is Role.MASK):
        return None
    if role is Role.DATA:
        return checks.as_array(name, value)
    if role is Role.PARAMETER:
        return checks.check_parameter(name, value, operand.rules)
    if role is Role.MASK:
        return None if value is True else checks.check_where(value)
    if role is Role.OUT:
        return checks.check_out(value)
    if role is Role.DTYPE:
        return checks.check_dtype(value)
    if role is Role.CHOICE:
        checks.check_choice(name, value, operand.choices)
    return value


def outs_of(declaration: Declaration, values: dict[str, Any]) -> list[str]:
    return [one.name for one in declaration.operands if one.role is Role.OUT and values[one.name] is not None]


def check_call(declaration: Declaration, given: dict[str, Any]) -> tuple[dict[str, Any], Context, Pairing]:
    values, dtypes, is_double = {}, [], False
    for operand in declaration.operands:
        raw = given[operand.name]
        values[operand.name] = value = check_value(operand, raw)
        if operand.role is Role.DATA and value is not None:
            is_weak = (
                operand.is_weak or is_python_number(raw) or (operand.is_weak_as_list and isinstance(raw, list | tuple))
            )
            dtypes += [] if is_weak else [value.dtype]
        elif operand.role is Role.PARAMETER and isinstance(value, float) and not operand.is_threshold:
            is_double |= is_extreme(value, operand.moderate)
        elif operand.role is Role.PARAMETER and value is not None and not declaration.is_elementwise:
            is_double |= any(is_extreme(piece, operand.moderate).any() for piece in checks.pieces(value))
    out, dtype = values.get("out"), widest(dtypes) if values.get("dtype") is None else values["dtype"]
    if declaration.is_elementwise and values.get("where") is not None and out is None:
        raise TypeError("where= needs out=, which supplies the values where it is false")
    if out is not None and "wrt" in values and declaration.gradients[0] not in values["wrt"]:
        raise ValueError(f"out is for the gradient of {declaration.gradients[0]}, which wrt leaves out")
    is_double |= dtype.itemsize == 8 or any(values[name].itemsize == 8 for name in outs_of(declaration, values))
    return values, Context(dtype, is_double), pair_axes(declaration, values)


def _run_body(declaration: Declaration, values: dict[str, Any], context: Context, pairing: Pairing) -> Any:
    for operand in declaration.arrays:
        value = values[operand.name]
        if operand.in_working_type and value is not None:
            values[operand.name] = backend.rounded(value, working_dtype(context.dtype))
    assert callable(declaration.body)
    result = declaration.body(context, **values)
    if not declaration.gradients or declaration.value_first:
        return result
    gradients = {name: result[declaration.gradients.index(name)] for name in declaration.wanted(values)}
    shapes = [pairing.shapes.get(declaration.operand_for(name)) for name in gradients]
    return tuple(
        one if one is None or one.shape == shape else one.reshape(shape)
        for one, shape in zip(gradients.values(), shapes, strict=True)
    )


def run_checked(declaration: Declaration, values: dict[str, Any], context: Context, pairing: Pairing) -> Any:
    outs = {name: values[name] for name in outs_of(declaration, values)}
    swapped = {name: out for name, out in outs.items() if not out.dtype.isnative}
    for name, out in swapped.items():
        # Swapping in place twice costs no copy, and keeps what `where` leaves alone.
        values[name] = out.byteswap(inplace=True).view(out.dtype.newbyteorder())
    try:
        if declaration.is_elementwise:
            result = run_formula(declaration, values, context)
        else:
            result = _run_body(declaration, values, context, pairing)
    finally:
        for out in swapped.values():
            out.byteswap(inplace=True)
    given = {id(values[name]): out for name, out in outs.items()}
    if type(result) is tuple:
        return tuple(given.get(id(one), _unboxed(one)) for one in result)
    return outs["out"] if outs else _unboxed(result)


def _unboxed(result: Any) -> Any:
    return result[()] if type(result) is np.ndarray and result.ndim == 0 else result
