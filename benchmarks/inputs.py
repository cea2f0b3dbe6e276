"""The arrays that a cell is timed on. Every contestant makes the same ones."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import ml_dtypes  # noqa: F401  (names bfloat16 to NumPy)
import numpy as np

from benchmarks.cells import Cell

CACHE_LINE = 64
#: How far past a cache line a large NumPy array starts, with glibc.
NUMPY_OFFSET = 16
# Drawing takes longer than timing, so arrays are cut from the front of a pool of one of these sizes.
_POOLS = (2**16, 2**22, 23_000_000)


def placed(array: Any, offset: int = 0) -> Any:
    """The array, or a copy, starting this far past a cache line. The peers' own arrays start on one."""
    if array.ctypes.data % CACHE_LINE == offset:
        return array
    memory = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, (offset - memory.ctypes.data) % CACHE_LINE)
    copy[...] = array
    return copy


@lru_cache(maxsize=8)
def _pool(offset: int, size: int, dtype: str, deviation: float | None, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    drawn = rng.uniform(0.01, 0.99, size) if deviation is None else deviation * rng.standard_normal(size, np.float32)
    return placed(drawn.astype(dtype, copy=False), offset)


def _drawn(offset: int, shape: tuple[int, ...], dtype: str, deviation: float | None, seed: int = 0) -> Any:
    """Normal, or without a deviation, probabilities."""
    size = math.prod(shape)
    return _pool(offset, next(pool for pool in _POOLS if pool >= size), dtype, deviation, seed)[:size].reshape(shape)


def _row_inputs(cell: Cell, drawn: Callable[..., Any]) -> dict[str, Any]:
    shape, dtype, name = cell.shape, cell.dtype, cell.function
    inputs = {"x": drawn(shape, dtype, 3, 0)}
    if name == "causal_softmax":  # Peers get their mask ready made.
        inputs["mask"] = np.where(np.tri(*shape[1:], shape[2] - shape[1], bool), 0, -np.inf).astype(dtype)
    elif name == "softmax_cross_entropy":
        inputs["targets"] = np.random.default_rng(0).integers(shape[1], size=shape[0])
    elif name == "sigmoid_cross_entropy":
        inputs["targets"] = (drawn(shape, dtype, 1, 1) > 0).astype(dtype)
    else:
        inputs["weight"] = 1 + drawn(shape[1:], dtype, 0.1, 2)
        inputs |= {"bias": inputs["weight"][::-1] - 1} if name == "layer_norm" else {}
    return inputs | ({"dy": drawn(shape, dtype, 1, 1)} if cell.part == "backward" else {})


def inputs_of(cell: Cell, offset: int = NUMPY_OFFSET) -> dict[str, Any]:
    """NumPy arrays, by argument name. `x` is stored whole; `cell.view` selects from it."""
    shape, dtype, variant, drawn = cell.shape, cell.dtype, cell.variant, partial(_drawn, offset)
    if cell.group == "rows" and not cell.is_softmax:
        return _row_inputs(cell, drawn)
    if cell.group == "dense":
        rows, inner, columns = shape
        weights, bias = drawn((inner, columns), dtype, 0.1, 1), drawn((columns,), dtype, 1, 2)
        return {"x": drawn((rows, inner), dtype, 1, 0), "weights": weights, "bias": bias}
    if cell.group == "radial":
        points, centers, d = shape
        return {"x": drawn((points, d), dtype, d**-0.5, 0), "centers": drawn((centers, d), dtype, d**-0.5, 1)}
    stored = {"misaligned": (cell.size + 2,), "series": (cell.size,), "transpose": shape[::-1]}.get(variant, shape)
    if variant in ("column slice", "step 2") or cell.function == "glu":
        stored = (shape[0], shape[1] * (3 if variant == "column slice" else 2))
    deviation = float(variant.split()[1]) if variant.startswith("deviation") else 3.0
    is_share = cell.function == "logit" or cell.part == "from y"
    x = drawn(stored, "int64" if variant == "integers" else dtype, None if is_share else deviation)
    if cell.function == "log1mexp":
        x = abs(x)
    if cell.part == "from y" and cell.is_softmax:
        x = x / x.sum(cell.axis, keepdims=True)
        x = np.log(x) if cell.function == "log_softmax" else x
    if variant.startswith("attention -"):
        masked = 0 if cell.part == "from y" and cell.function == "softmax" else float(variant.split()[1])
        x = np.where(np.tri(shape[-1], dtype=bool), x, masked)
    inputs = {"x": x.copy() if variant == "in place" else x}
    if cell.function in ("swiglu", "geglu"):
        inputs["value"] = drawn(shape, dtype, 1, 2)
    if variant.startswith("slope"):
        inputs["slope"] = drawn((shape[1],) if variant.endswith("column") else (shape[0], 1), dtype, None)
    if cell.part in ("backward", "from y"):
        inputs["dy"] = drawn(shape, dtype, 1, 1)
        if variant == "attention -inf":  # Peers would count the gradient of an impossible entry.
            inputs["dy"] = np.tril(inputs["dy"])
    return inputs
