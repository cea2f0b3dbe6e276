"""The memory limit: a plain copy that moves as many bytes as the cell must."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.cells import Cell, Run

VERSION = np.__version__


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    if cell.group not in ("core", "16-bit", "usage", "softmax", "rows", "gated", "formulas"):
        return
    arrays = 1 + ("dy" in inputs) + (cell.function != "logsumexp") + (cell.function == "sigmoid_cross_entropy")
    if cell.group == "gated":
        arrays = 3 if cell.part == "value" else 5
    source = np.ones(cell.size * arrays // 2, f"u{np.dtype(cell.dtype).itemsize}")
    if cell.variant in ("out", "in place") or cell.group == "rows":
        target = np.empty_like(source)
        yield lambda: np.copyto(target, source)
    else:
        yield source.copy
