"""What the scoreboard times."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from benchmarks.published import PUBLISHED

type Run = Callable[[], Any]

PIECEWISE_LINEAR = (
    "identity", "heaviside", "relu", "leaky_relu", "relu6", "hard_sigmoid", "hard_tanh", "hard_shrink",
    "soft_shrink", "threshold", "sparse_sigmoid",
)  # fmt: skip
#: At their default parameters these run another's kernel, so they have no cells of their own.
SAME_AS = {"swish": "silu", "celu": "elu"}
#: Groups whose functions only NumPy, SciPy and scikit-learn have.
NUMPY_ONLY = ("everyday", "radial", "scaling", "outliers")
FLOATS = ("float32", "float64")
SMALL, MEDIUM, LARGE, HUGE = 64, 16_384, 1_048_576, 16_777_216
# Sizes that nothing was tuned to.
UNTUNED = ((57, 354), (1021, 1274))
LAYOUTS = (
    "misaligned",
    "out",
    "in place",
    "column slice",
    "transpose",
    "step 2",
    "series",
    "deviation 0.1",
    "deviation 30",
)
# Batches of 4 to 20 MB, as shares of the largest, in the order that they come.
BATCHES = (0.52, 0.2, 0.87, 0.33, 1.0, 0.61, 0.26, 0.74, 0.45, 0.93, 0.38, 0.68)
# From this many elements a result cannot stay in the cache, and a cell runs on these shares of its size in turn.
VARIES_FROM, SHARES = 4_000_000, (0.55, 1.0, 0.8)
ROWS = {
    "2 classes": ((1_000_000, 2), -1),
    "5 classes": ((1_000_000, 5), -1),
    "10 classes": ((1_000_000, 10), -1),
    "16 classes": ((1_000_000, 16), -1),
    "attention": ((2, 12, 256, 256), -1),
    "attention -inf": ((2, 12, 256, 256), -1),
    "attention -1e10": ((2, 12, 256, 256), -1),
    "vocabulary": ((1, 50_257), -1),
    "long row": ((1, 10_000_000), -1),
    "middle axis": ((4, 4, 16, 8400), 2),
    "axis 0": ((1000, 3000), 0),
}
ROW_LENGTHS = (64, 100, 389, 768, 1024, 4096, 50_257)
# Bytes of input.
ROW_SIZES = {"in cache": 2**20, "out of cache": 48 * 2**20}
ROW_PARTS = {
    "softmax": ("value", "from y"),
    "log_softmax": ("value", "from y"),
    "logsumexp": ("value",),
    "causal_softmax": ("value",),
    "layer_norm": ("value", "backward"),
    "rms_norm": ("value", "backward"),
    "softmax_cross_entropy": ("both",),
    "sigmoid_cross_entropy": ("both",),
}


class Cell(NamedTuple):
    group: str
    function: str
    part: str
    dtype: str
    shape: tuple[int, ...]
    variant: str = ""
    threads: str = "one"

    @classmethod
    def from_json(cls, fields: list[Any]) -> Cell:
        return cls(*fields)._replace(shape=tuple(fields[4]))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_softmax(self) -> bool:
        return self.function in ("softmax", "log_softmax", "logsumexp")

    @property
    def is_training(self) -> bool:
        """An activation's backward pass, which may use the output that its forward pass left."""
        return self.part == "backward" and self.group in ("core", "16-bit")

    @property
    def axis(self) -> int:
        return ROWS[self.variant][1] if self.variant in ROWS else -1

    @property
    def varying_axis(self) -> int:
        return next(axis for axis, length in enumerate(self.shape) if length > 1)

    @property
    def batches(self) -> list[Cell]:
        """What one turn runs: this cell, or in a large one several that differ along `varying_axis`."""
        if self.group != "batches" and (self.size < VARIES_FROM or self.group in ("dense", "radial", "outliers")):
            return [self]
        shape, axis = self.shape, self.varying_axis
        lengths = (max(1, round(share * shape[axis])) for share in (BATCHES if self.group == "batches" else SHARES))
        return [self._replace(shape=(*shape[:axis], length, *shape[axis + 1 :])) for length in lengths]

    def view(self, array: Any) -> Any:
        """The part of the stored array that the function is given, in any library."""
        if self.variant == "misaligned":
            return array[1:]
        if self.variant == "column slice":
            return array[:, self.shape[1] : 2 * self.shape[1]]
        if self.variant == "step 2":
            return array[:, ::2]
        return array.T if self.variant == "transpose" else array

    def __str__(self) -> str:
        shape = "x".join(map(str, self.shape))
        return " ".join(filter(None, [self.function, self.part, self.dtype, shape, self.variant, f"({self.threads})"]))


def _row_cells() -> Iterator[Cell]:
    for dtype, (variant, size), length in product(FLOATS, ROW_SIZES.items(), ROW_LENGTHS):
        rows = size // (length * np.dtype(dtype).itemsize)
        # Whole squares where they fit; otherwise the last queries, as with a key cache.
        attention = (rows // length, length, length) if rows >= length else (1, rows, length)
        for name, parts in ROW_PARTS.items():
            shape = attention if name == "causal_softmax" else (rows, length)
            yield from (Cell("rows", name, part, dtype, shape, variant) for part in parts)


def _single_threaded(names: Iterable[str]) -> Iterator[Cell]:
    names, parts = [name for name in names if name not in SAME_AS], ("value", "backward")
    for dtype, size, name, part in product(FLOATS, (SMALL, MEDIUM, LARGE, HUGE), names, parts):
        yield Cell("core", name, part, dtype, (size,))
    for dtype, size, name, part in product(("float16", "bfloat16"), (MEDIUM, LARGE), names, parts):
        yield Cell("16-bit", name, part, dtype, (size,))
    for dtype, shape in product(FLOATS, UNTUNED):
        for name in ("sigmoid", "tanh", "gelu", "elu"):
            yield from (Cell("usage", name, "value", dtype, shape, variant) for variant in LAYOUTS)
            yield Cell("usage", name, "derivative", dtype, shape)
            if name != "gelu":
                yield Cell("usage", name, "from y", dtype, shape)
            if dtype == "float64":
                yield Cell("usage", name, "value", dtype, shape, "integers")
        for variant in ("slope per column", "slope per row"):
            yield Cell("usage", "leaky_relu", "value", dtype, shape, variant)
    for dtype, variant in product(FLOATS, ("sizes vary", "results kept")):
        yield Cell("batches", "tanh", "value", dtype, (20_000_000 // np.dtype(dtype).itemsize,), variant)
    for dtype, (variant, (shape, _)) in product(FLOATS, ROWS.items()):
        yield from (
            Cell("softmax", name, "value", dtype, shape, variant) for name in ("softmax", "log_softmax", "logsumexp")
        )
        yield from (Cell("softmax", name, "from y", dtype, shape, variant) for name in ("softmax", "log_softmax"))
    yield from _row_cells()
    for dtype, shape, name, part in product(
        FLOATS, ((16, 1024), (512, 2048), (4096, 2752)), ("glu", "swiglu", "geglu"), parts
    ):
        yield Cell("gated", name, part, dtype, shape)
    for dtype, shape in product(FLOATS, ((1, 64, 64), (64, 256, 1024), (512, 256, 1024))):
        yield Cell("dense", "dense", "value", dtype, shape)
    for dtype, d, name in product(FLOATS, (2, 16, 32, 64, 512), ("gaussian", "multiquadric", "inverse_multiquadric")):
        yield Cell("radial", name, "value", dtype, (2000, 500, d))
    tables = ((1_000_000, 8), (100_000, 100), (1000, 10_000))
    for dtype, shape, name in product(FLOATS, tables, ("minmax", "zscore", "sigmoidal")):
        yield Cell("scaling", name, "value", dtype, shape)
    for shape, name in product(tables, ("mad", "iqr", "zscore")):
        yield Cell("outliers", name, "value", "float64", shape)


def all_cells(names: tuple[str, ...], everyday: Iterable[str]) -> list[Cell]:
    small = [Cell("everyday", name, "", "", (200,), threads="all") for name in everyday]
    sizes, parts = (SMALL, MEDIUM, LARGE), ("value", "backward")
    own = [
        Cell("formulas", name, part, dtype, (size,), threads="all")
        for name, part, dtype, size in product(PUBLISHED, parts, FLOATS, sizes)
    ]
    return (
        small + own + [cell._replace(threads=threads) for threads in ("one", "all") for cell in _single_threaded(names)]
    )


def is_quick(cell: Cell) -> bool:
    """A sample of every group."""
    if cell.group in ("core", "16-bit"):
        common = cell.function in ("relu", "sigmoid", "tanh", "silu", "gelu", "gelu_tanh", "softplus", "elu")
        return common and cell.dtype != "bfloat16" and (cell.size < HUGE or cell.part == "value")
    if cell.group in ("everyday", "batches"):
        return True
    if cell.group == "formulas":
        return cell.function == "snake" and cell.dtype == "float32"
    if cell.group == "rows":
        return cell.dtype == "float32" and cell.shape[-1] == 768 and cell.variant == "in cache"
    if cell.group == "outliers":
        return cell.shape[1] == 100 and cell.threads == "one"
    return cell.dtype == "float32" and cell.function in ("gelu", "softmax", "swiglu", "dense", "gaussian", "zscore")
