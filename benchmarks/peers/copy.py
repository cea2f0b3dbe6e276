"""The memory limit: a plain copy, into memory that exists, that moves as many bytes as the cell must."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from benchmarks.cells import Cell, Run
from benchmarks.inputs import placed

VERSION = np.__version__


@lru_cache(maxsize=1)
def _memory() -> Any:
    return placed(np.ones((2, 240_000_000), np.uint8))


def enters(cell: Cell) -> bool:
    return cell.group in ("core", "16-bit", "usage", "softmax", "rows", "gated", "formulas")


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    arrays = 1 + ("dy" in inputs) + (cell.function != "logsumexp") + (cell.function == "sigmoid_cross_entropy")
    if cell.group == "gated":
        arrays = (3 if cell.part == "value" else 5) / (2 if cell.function == "glu" else 1)  # Its x is both inputs.
    yield partial(np.copyto, *_memory()[:, : int(cell.view(inputs["x"]).nbytes * arrays / 2)])
