"""`pytest benchmarks`: fastact beside plain NumPy, a table for each cell."""

from types import ModuleType
from typing import Any

import numpy as np
import pytest

import fastact
from benchmarks.cells import HUGE, Cell, all_cells, is_quick
from benchmarks.inputs import inputs_of
from benchmarks.peers import numpy, ours

CELLS = [
    cell
    for cell in all_cells(fastact.names(), everyday=())
    if is_quick(cell) and cell.threads == "all" and cell.size < HUGE // 4 and cell.group not in ("16-bit", "usage")
]


@pytest.mark.benchmark(max_time=0.1, warmup=False)
@pytest.mark.parametrize("contestant", [ours, numpy], ids=["fastact", "numpy"])
@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_speed(benchmark: Any, cell: Cell, contestant: ModuleType) -> None:
    benchmark.group = str(cell)
    with np.errstate(all="ignore"):
        result = benchmark(next(contestant.spellings(cell, inputs_of(cell))))
        other = next((numpy if contestant is ours else ours).spellings(cell, inputs_of(cell)))()
    result, other = (one[0] if isinstance(one, tuple) else one for one in (result, other))
    np.testing.assert_allclose(result, other, rtol=1e-3, atol=1e-4)
