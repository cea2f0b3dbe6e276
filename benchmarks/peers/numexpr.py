"""numexpr, for formulas that the catalogue lacks."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numexpr
from numexpr import expressions

from benchmarks.cells import Cell, Run
from benchmarks.published import PUBLISHED

VERSION = numexpr.__version__


def enters(cell: Cell) -> bool:
    return cell.group == "formulas" and cell.function != "serf"  # It has no erf.


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    kind = "float" if cell.dtype == "float32" else "double"
    x, dy = (expressions.VariableNode(name, kind) for name in ("x", "dy"))
    library, (value, slope) = SimpleNamespace(**expressions.functions), PUBLISHED[cell.function]
    signature = [(name, float if kind == "float" else numexpr.necompiler.double) for name in inputs]
    compiled = numexpr.NumExpr(value(library, x) if cell.part == "value" else dy * slope(library, x), signature)
    yield partial(compiled, *inputs.values(), ex_uses_vml=False)
