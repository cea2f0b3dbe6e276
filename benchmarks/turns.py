"""One contestant's turn at a cell of the scoreboard: it tries each of its spellings, and the quickest counts."""

import importlib
import sys
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np

from benchmarks.cells import Cell, Run
from benchmarks.contestant import serve
from benchmarks.inputs import NUMPY_OFFSET, inputs_of
from benchmarks.timing import best_seconds

#: A spelling that twice takes this many times as long as another peer, on a large cell's first batch, is not timed.
HOPELESS = 2


def summary(result: Any) -> float:
    """The mean size of some finite results, to catch a peer that computes something else."""
    result = result[0] if isinstance(result, tuple | list) else result
    result = result.float() if "bfloat16" in str(getattr(result, "dtype", "")) and hasattr(result, "float") else result
    whole = np.asarray(result.numpy() if hasattr(result, "numpy") else result)
    values = np.abs(whole.flat[:20_000].astype(float))
    return float(values.mean(where=values < 1e9))


def _in_turn(runs: tuple[Run, ...], keeps_results: bool) -> None:
    kept = []
    for run in runs:
        if not keeps_results:
            kept.clear()
        kept.append(run())


class Turns:
    def __init__(self, name: str) -> None:
        self.name, self.peer = name, importlib.import_module(f"benchmarks.peers.{name}")
        self.quickest: Run | None = None

    def spellings(self, cell: Cell, batch: Cell) -> list[Run]:
        if not self.peer.enters(cell):
            return []
        if cell.group == "everyday":
            everyday = importlib.import_module("benchmarks.everyday")  # It would bring fastact into every process.
            return [everyday.calls()[cell.function][self.name == "numpy"]]
        offset = NUMPY_OFFSET if self.name in ("ours", "numpy", "numexpr") else 0
        return list(self.peer.spellings(cell, inputs_of(batch, offset)))

    def answer(
        self, fields: list[Any] | None = None, to_beat: float = np.inf
    ) -> tuple[float, list[float]] | float | None:
        """Seconds, and a summary of each spelling's result. Without a cell, it times the last quickest again."""
        if fields is None:
            return best_seconds(self.quickest)
        self.quickest, cell = None, Cell.from_json(fields)
        first, *others = cell.batches
        runs = self.spellings(cell, first)
        summaries = [summary(run()) for run in runs if self.name != "copy"]
        if others:
            limit = HOPELESS * to_beat * first.size / sum(batch.size for batch in cell.batches)
            hopeful = [i for i, run in enumerate(runs) if any(timeit(run, number=1) < limit for _ in range(2))]
            turns = list(zip(runs, *(self.spellings(cell, batch) for batch in others if hopeful), strict=True))
            runs = [partial(_in_turn, turns[i], cell.variant == "results kept") for i in hopeful]
        if not runs:
            return None
        seconds = [best_seconds(run) for run in runs]
        self.quickest = runs[np.argmin(seconds)]
        return min(seconds), summaries


if __name__ == "__main__":
    np.seterr(all="ignore")
    turns = Turns(sys.argv[1])
    serve(turns.peer.VERSION, turns.answer)
