"""A contestant in a process of its own, frozen between turns so that its idle threads cannot spin."""

from __future__ import annotations

import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cells import BATCHES, Cell, Run, inputs_of
from benchmarks.timing import best_seconds


class Contestant:
    def __init__(self, name: str, threads: str, environment: dict[str, str]) -> None:
        cores = sorted(os.sched_getaffinity(0))[: 1 if threads == "one" else None]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.contestant", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | environment | {"OMP_NUM_THREADS": str(len(cores))},
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        self.version = self._answer()

    def _answer(self) -> Any:
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args[-1]} failed; is the `bench` extra installed?")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def time(self, cell: Cell) -> tuple[float, float] | None:
        """Seconds a call, and a summary of the result; None if it cannot do this cell."""
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(cell), file=self.process.stdin, flush=True)
        return self._answer()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def _summary(result: Any) -> float:
    """The mean size of some finite results, to catch a peer that computes something else."""
    result = result[0] if isinstance(result, tuple | list) else result
    result = result.float() if hasattr(result, "float") else result
    whole = np.atleast_1d(np.asarray(result.numpy() if hasattr(result, "numpy") else result))
    values = np.abs(whole[: max(1, len(whole) // 64)].astype(float))
    return float(values.mean(where=values < 1e9))


def _in_turn(runs: tuple[Run, ...], keeps_results: bool) -> Any:
    kept = []
    for run in runs:
        if not keeps_results:
            kept.clear()
        kept.append(run())
    return kept[-1]


def _spellings(name: str, peer: Any, cell: Cell) -> Iterable[Run]:
    if cell.group == "everyday":
        sides = ("ours", "numpy")
        everyday = importlib.import_module("benchmarks.everyday") if name in sides else None
        return [everyday.calls()[cell.function][sides.index(name)]] if everyday else []
    if cell.group != "batches":
        return peer.spellings(cell, inputs_of(cell))
    whole, batches = inputs_of(cell)["x"], []
    for size in (int(share * cell.size) for share in BATCHES):
        batches.append(
            list(peer.spellings(cell._replace(group="core", shape=(size,), variant=""), {"x": whole[:size]}))
        )
    return [partial(_in_turn, runs, cell.variant == "results kept") for runs in zip(*batches, strict=True)]


def _serve(name: str) -> None:
    peer = importlib.import_module(f"benchmarks.peers.{name}")
    print(json.dumps(peer.VERSION), flush=True)
    for line in sys.stdin:
        cell = Cell(*(tuple(field) if isinstance(field, list) else field for field in json.loads(line)))
        timings = []
        for run in _spellings(name, peer, cell):
            # Checking the small form of a cell is enough, and spares the huge one's time.
            summary = _summary(run()) if cell.size < 16_000_000 and name != "copy" else 0.0
            timings.append((best_seconds(run), summary))
        print(json.dumps(min(timings, default=None)), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
