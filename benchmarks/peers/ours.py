"""fastact, called as a user would."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import fastact
from benchmarks.cells import Cell, Run

VERSION = f"{fastact.__version__} ({fastact.get_backend()})"


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    x, dy = cell.view(inputs["x"]), inputs.get("dy")
    if cell.group == "outliers":
        yield partial(fastact.preprocessing.outliers, x, method=cell.function)
        return
    f = getattr({"radial": fastact.rbf, "scaling": fastact.preprocessing}.get(cell.group, fastact), cell.function)
    others = [array for name, array in inputs.items() if name not in ("x", "dy")]
    options = (
        {"axis": cell.axis} if cell.group == "softmax" else {"activation": "gelu"} if cell.group == "dense" else {}
    )
    if cell.variant in ("out", "in place"):
        options["out"] = np.empty_like(x) if cell.variant == "out" else x
    if dy is None:
        x = pd.Series(x) if cell.variant == "series" else x
        yield partial(f.derivative if cell.part == "derivative" else f, x, *others, **options)
    elif others:
        yield partial(f.backward, dy, gate=x, value=others[0])
    else:
        yield partial(f.backward, dy, **{"x" if cell.part == "backward" else "y": x}, **options)
