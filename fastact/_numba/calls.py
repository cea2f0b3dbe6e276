"""Calls the entry points that Cython uses from Numba's code, on its numbers and arrays."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import errors, types, vectorize
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic, overload

from fastact.activations._exported import EXPORTED

REALS = (types.Float, types.Integer, types.Boolean)


def _symbol(name: str, dtype: Any) -> str:
    return f"fastact_{name}_{dtype}"


def publish_symbols() -> None:
    for name in (*EXPORTED, "softmax_rows", "log_softmax_rows"):
        for number, dtype in enumerate((types.float32, types.float64)):
            address = get_cython_function_address("fastact._exports", f"__pyx_fuse_{number}{name}")
            binding.add_symbol(_symbol(name, dtype), address)


def _emit_call(builder: Any, name: str, dtype: Any, arguments: list[Any]) -> None:
    """By name rather than by address, so that cache=True works. With checked arguments, it cannot fail."""
    kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, _symbol(name, dtype)), arguments)


@intrinsic(prefer_literal=True)
def _on_scalar(_: Any, name: Any, x: Any, numbers: Any) -> Any:
    dtype = _result_type(x)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, count = cgutils.alloca_once_value(builder, values[1]), context.get_constant(types.intp, 1)
        arguments = [place, place, count, *cgutils.unpack_tuple(builder, values[2])]
        _emit_call(builder, name.literal_value, dtype, arguments)
        return builder.load(place)

    return dtype(name, dtype, numbers), emit


@intrinsic(prefer_literal=True)
def _on_arrays(_: Any, name: Any, x: Any, out: Any, numbers: Any) -> Any:
    """Both are contiguous. `numbers` are the sizes, and then the parameters."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = [context.make_array(signature.args[i])(context, builder, values[i]).data for i in (1, 2)]
        _emit_call(builder, name.literal_value, x.dtype, [*data, *cgutils.unpack_tuple(builder, values[3])])
        return context.get_dummy_value()

    return types.none(name, x, out, numbers), emit


def _result_type(x: Any) -> Any:
    kind = x.dtype if isinstance(x, types.Array) else x
    if not isinstance(kind, REALS) or kind == types.float16:
        raise errors.TypingError(f"in Numba, x must be a number or an array of float32, float64 or integers, not {x}")
    return types.float32 if kind == types.float32 else types.float64


def _is_direct(array: Any, dtype: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.aligned and array.dtype == dtype


def _readable(x: Any) -> Any:
    """x, and room for the result. An array that a kernel cannot read is copied to that room."""


@overload(_readable, strict=False)
def _(x: Any) -> Any:
    dtype = _result_type(x)
    if _is_direct(x, dtype):
        return lambda x: (x, np.empty(x.shape, dtype))

    def copied(x: Any) -> Any:
        room = np.empty(x.shape, dtype)
        room[...] = x
        return room, room

    return copied


def elementwise(name: Any, x: Any, out: Any, numbers: Any) -> Any:
    """The export `name`, with the parameters `numbers`."""


@overload(elementwise, prefer_literal=True, strict=False)
def _(name: Any, x: Any, out: Any, numbers: Any) -> Any:
    dtype = _result_type(x)

    def in_new_array(name: Any, x: Any, out: Any, numbers: Any) -> Any:
        source, result = _readable(x)
        _on_arrays(name, source, result, (x.size,) + numbers)  # noqa: RUF005  (Numba has no starred tuples.)
        return result

    def through_copy(name: Any, x: Any, out: Any, numbers: Any) -> Any:
        out[...] = elementwise(name, x, None, numbers)
        return out

    def in_out(name: Any, x: Any, out: Any, numbers: Any) -> Any:
        if x.shape == out.shape:
            _on_arrays(name, x, out, (x.size,) + numbers)  # noqa: RUF005
        else:
            out[...] = elementwise(name, x, None, numbers)
        return out

    if out != types.none:
        if not (isinstance(out, types.Array) and isinstance(out.dtype, types.Float) and out.mutable):
            raise errors.TypingError(f"out must be a writable array of floats, not {out}")
        return in_out if _is_direct(x, dtype) and _is_direct(out, dtype) and x.ndim == out.ndim else through_copy
    if not isinstance(x, types.Array):
        return lambda name, x, out, numbers: _on_scalar(name, x, numbers)
    if x.ndim == 0:
        return lambda name, x, out, numbers: _on_scalar(name, x.item(), numbers)
    if x.layout == "F" and x.ndim > 1:
        return lambda name, x, out, numbers: elementwise(name, x.T, None, numbers).T
    return in_new_array


@vectorize
def chained(slope: Any, dy: Any) -> Any:
    return slope * dy if slope != 0 else abs(slope)


def along_axis(name: Any, x: Any, axis: Any) -> Any:
    """The export `name`, which takes rows."""


@overload(along_axis, prefer_literal=True, strict=False)
def _(name: Any, x: Any, axis: Any) -> Any:
    if not (isinstance(x, types.Array) and x.ndim and isinstance(axis, types.Integer)):
        raise errors.TypingError(f"in Numba, x must be an array and axis one integer, not {x} and {axis}")

    def on_rows(name: Any, x: Any, axis: Any) -> Any:
        if not -x.ndim <= axis < x.ndim:
            raise ValueError("axis is out of bounds for x")
        is_last = axis % x.ndim == x.ndim - 1
        if is_last:
            source, result = _readable(x)
        else:
            source, result = _readable(np.swapaxes(x, axis, -1))
        _on_arrays(name, source, result, (x.size // max(x.shape[axis], 1), x.shape[axis]))
        return result if is_last else np.ascontiguousarray(np.swapaxes(result, axis, -1))

    return on_rows
