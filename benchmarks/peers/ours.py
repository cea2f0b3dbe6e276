"""fastact, called as a user would."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import fastact
from benchmarks.cells import Cell, Run

VERSION = f"{fastact.__version__} ({fastact.get_backend()})"


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    x, dy = cell.view(inputs["x"]), inputs.get("dy")
    if cell.group == "outliers":
        yield lambda: fastact.preprocessing.outliers(x, method=cell.function)
        return
    f = getattr({"radial": fastact.rbf, "scaling": fastact.preprocessing}.get(cell.group, fastact), cell.function)
    f = f.derivative if cell.part == "derivative" else f if cell.part == "value" else f.backward
    others = [array for name, array in inputs.items() if name not in ("x", "dy")]
    if cell.group == "softmax":
        axis = cell.axis
        yield (lambda: f(x, axis)) if dy is None else (lambda: f(dy, y=x, axis=axis))
    elif cell.group == "dense":
        weights, bias = others
        yield lambda: f(x, weights, bias, "gelu")
    elif others:
        (other,) = others
        yield (lambda: f(x, other)) if dy is None else (lambda: f(dy, gate=x, value=other))
    elif dy is not None:
        yield (lambda: f(dy, x=x)) if cell.part == "backward" else (lambda: f(dy, y=x))
    elif cell.variant in ("out", "in place"):
        out = np.empty_like(x) if cell.variant == "out" else x
        yield lambda: f(x, out=out)
    else:
        x = pd.Series(x) if cell.variant == "series" else x
        yield lambda: f(x)
