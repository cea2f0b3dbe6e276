"""Which types are taken, which type a result has, and in which precision it is computed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type DType = np.dtype[Any]

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
FLOATS = "float16, bfloat16, float32 or float64"
#: With a parameter whose size lies outside these, float32 arithmetic could not keep its intermediates in range.
MODERATE = (2.0**-25, 2.0**24)


class Context(NamedTuple):
    """What a function's body is told besides its operands."""

    dtype: DType
    """The type of its results."""
    is_double: bool
    """Whether to compute in float64. Otherwise it is float32: the 16-bit types are storage only."""
    labels: tuple[Any, ...] = ()
    """If it asks for them, those of the first operand's axes. Empty if there are none."""

    def nothing(self, x: Array, out: Array | None) -> Array:
        """The result for an empty x."""
        return np.empty(x.shape, self.dtype) if out is None else out


def is_float(dtype: DType) -> bool:
    """By the scalar type: ml_dtypes gives other types the letters of NumPy's floats."""
    kind = dtype.type
    return kind in (np.float32, np.float64, np.float16) or (kind.__module__, kind.__name__) == ("ml_dtypes", "bfloat16")


def is_real(dtype: DType) -> bool:
    return is_float(dtype) or (dtype.kind in "iub" and issubclass(dtype.type, np.integer | np.bool_))


def is_python_number(value: Any) -> bool:
    """As in NumPy, such a number takes the type of the arrays beside it."""
    return type(value) in (float, int, bool)


def widest(dtypes: Iterable[DType]) -> DType:
    """The type of a result: the widest float type, with integers and booleans counting as float64."""
    floats = {dtype if is_float(dtype) else FLOAT64 for dtype in dtypes} or {FLOAT64}
    return floats.pop() if len(floats) == 1 else FLOAT64 if FLOAT64 in floats else FLOAT32


def working_dtype(dtype: DType) -> DType:
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32


def is_extreme(value: Any, moderate: tuple[float, float] = MODERATE) -> Any:
    size = abs(value) if isinstance(value, float) else np.abs(value, dtype=FLOAT64)
    return (size > moderate[1]) | ((size < moderate[0]) & (size > 0))
