"""fastact, called as a user would."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import fastact
from benchmarks.cells import Cell, Run
from benchmarks.formulas import NUMPY
from benchmarks.published import PUBLISHED

VERSION = f"{fastact.__version__} ({fastact.get_backend()})"
FROM_Y = ("sigmoid", "tanh", "exponential", "elu", "selu", "normalizable_sigmoid", "softsign", "squareplus")


def _on_rows(cell: Cell, x: Any, dy: Any = None, mask: Any = None, **others: Any) -> Run:
    if cell.function == "causal_softmax":
        return partial(fastact.softmax, x, causal=True)
    f = getattr(fastact, cell.function)
    if cell.part == "backward":
        return partial(f.backward, dy, x=x, **others)
    return partial(f.value_and_grad if cell.part == "both" else f, x, *others.values())


def enters(cell: Cell) -> bool:
    return True


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    x, dy = cell.view(inputs["x"]), inputs.get("dy")
    if cell.group == "formulas":
        own = fastact.define(partial(PUBLISHED[cell.function][0], NUMPY))
        yield partial(own, x) if dy is None else lambda: own.backward(dy, x=x)
        return
    if cell.group == "outliers":
        yield partial(fastact.preprocessing.outliers, x, method=cell.function)
        return
    if cell.group == "rows" and not cell.is_softmax:
        yield _on_rows(cell, **inputs)
        return
    f = getattr({"radial": fastact.rbf, "scaling": fastact.preprocessing}.get(cell.group, fastact), cell.function)
    others = [array for name, array in inputs.items() if name not in ("x", "dy")]
    options = {"axis": cell.axis} if cell.is_softmax else {"activation": "gelu"} if cell.group == "dense" else {}
    if cell.variant in ("out", "in place"):
        options["out"] = np.empty_like(x) if cell.variant == "out" else x
    if dy is None:
        x = pd.Series(x) if cell.variant == "series" else x
        yield partial(f.derivative if cell.part == "derivative" else f, x, *others, **options)
    elif others:
        yield partial(f.backward, dy, gate=x, value=others[0])
    elif cell.part == "from y":
        yield partial(f.backward, dy, y=x, **options)
    elif cell.is_training and cell.function in FROM_Y:
        y = f(x)
        yield lambda: f.backward(dy, y=y)
    else:
        yield lambda: f.backward(dy, x=x)  # partial would pass the keyword in a dict, which a plain call does not.
