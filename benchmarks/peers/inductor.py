"""`torch.compile`, on PyTorch's spelling of each cell."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import torch

from benchmarks.cells import NUMPY_ONLY, SMALL, Cell, Run
from benchmarks.peers import torch as eager
from benchmarks.published import PUBLISHED

VERSION = torch.__version__
torch._inductor.config.cpp.dynamic_threads = True  # Both thread counts share a kernel, which halves the compiling.


class _Library:
    exp, log1p, sin, cos, tanh, sqrt = torch.exp, torch.log1p, torch.sin, torch.cos, torch.tanh, torch.sqrt
    erf, arctan, maximum = torch.erf, torch.arctan, torch.clamp_min


def _spelling(cell: Cell, inputs: dict[str, Any]) -> partial[Any]:
    if cell.is_training and cell.function in ("hard_shrink", "soft_shrink"):  # It cannot compile PyTorch's own.
        return partial(lambda x, dy: torch.where(x.abs() > 0.5, dy, 0), *map(eager.tensor, inputs.values()))
    if cell.group != "formulas":
        return next(eager.spellings(cell, inputs))
    value, slope = PUBLISHED[cell.function]
    function = (lambda x: value(_Library, x)) if cell.part == "value" else lambda x, dy: dy * slope(_Library, x)
    return partial(function, *map(eager.tensor, inputs.values()))


def enters(cell: Cell) -> bool:
    return cell.group not in NUMPY_ONLY and cell.size > SMALL  # There, its guards alone take longer than NumPy.


@lru_cache(maxsize=1)
def _start_afresh(cell: Cell) -> None:
    """Once for a cell's batches. Otherwise a call would pay for the guards of earlier cells."""
    torch.compiler.reset()


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    """Compiled for the cell's own shape, but for the axis whose length varies."""
    _start_afresh(cell)
    run = _spelling(cell, inputs)
    if len(cell.batches) > 1:
        length = inputs["x"].shape[cell.varying_axis]
        for tensor in filter(torch.is_tensor, run.args):
            torch._dynamo.maybe_mark_dynamic(tensor, [axis for axis, own in enumerate(tensor.shape) if own == length])
    yield partial(torch.compile(run.func, fullgraph=True), *run.args, **run.keywords)
