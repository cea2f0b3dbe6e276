"""`torch.compile`, on PyTorch's spelling of each cell."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from benchmarks.cells import NUMPY_ONLY, SMALL, Cell, Run
from benchmarks.peers import torch as eager
from benchmarks.published import PUBLISHED

VERSION = torch.__version__
# One kernel serves all sizes and thread counts, or compiling would take hours. Short axes stay fixed, as that pays.
torch._inductor.config.cpp.dynamic_threads = True
torch._dynamo.config.automatic_dynamic_shapes = False
LONGEST_FIXED = 16
# Past its limit, Dynamo would run PyTorch's own kernels without a word.
torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000


class _Library:
    exp, log1p, sin, cos, tanh, sqrt = torch.exp, torch.log1p, torch.sin, torch.cos, torch.tanh, torch.sqrt
    erf, arctan, maximum = torch.erf, torch.arctan, torch.clamp_min


def _spelling(cell: Cell, inputs: dict[str, Any]) -> partial[Any]:
    if cell.group != "formulas":
        return next(eager.spellings(cell, inputs))
    value, slope = PUBLISHED[cell.function]
    function = (lambda x: value(_Library, x)) if cell.part == "value" else lambda x, dy: dy * slope(_Library, x)
    return partial(function, *map(eager.tensor, inputs.values()))


def enters(cell: Cell) -> bool:
    return cell.group not in NUMPY_ONLY and cell.size > SMALL  # There, its guards alone take longer than NumPy.


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    run = _spelling(cell, inputs)
    for tensor in filter(torch.is_tensor, (*run.args, *run.keywords.values())):
        torch._dynamo.maybe_mark_dynamic(tensor, [i for i, length in enumerate(tensor.shape) if length > LONGEST_FIXED])
    yield partial(torch.compile(run.func, fullgraph=True), *run.args, **run.keywords)
