"""The figures that are not ratios to a peer: threads, the matmul loop, call overhead, scale and import time."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial
from typing import Any

import numpy as np

import fastact as fa
from benchmarks.cells import Run
from benchmarks.formulas import NUMPY
from benchmarks.published import lstm_backward, lstm_cell
from benchmarks.timing import best_seconds


def normal(*shape: int) -> Any:
    return 3 * np.random.default_rng(0).standard_normal(shape, np.float32)


def report(name: str, figure: str) -> None:
    print(f"| {name} | {figure} |", flush=True)


def best_of_turns(*runs: Run, budget: float = 0.03) -> list[float]:
    """Taking turns spreads the machine's noise evenly."""
    return np.min([[best_seconds(run, budget) for run in runs] for _ in range(7)], axis=0).tolist()


def with_threads(count: int | None, run: Run) -> Run:
    return lambda: (fa.set_num_threads(count), run())


def thread_scaling() -> None:
    whole = normal(1024, 3072)
    for name, x in (("contiguous", whole[:, :1024].copy()), ("column slice", whole[:, 1024:2048])):
        one, two = best_of_turns(*(with_threads(count, lambda x=x: fa.gelu(x)) for count in (1, 2)))
        report(f"GELU, 1 million, two threads over one: {name}", f"{one / two:.2f}x")


def matmul_loop(label: str) -> None:
    """Whole loops are timed, stalls and all, and the median ratio of neighbouring loops is reported."""
    weights = normal(256, 1024) / 48
    figures = []
    for rows in (64, 512, 4096):
        x, seconds = normal(rows, 256), []
        for count in (None, 1) * 15:
            fa.set_num_threads(count)
            start = time.perf_counter()
            for _ in range(40_000 // rows):
                fa.gelu(x @ weights)
            seconds.append(time.perf_counter() - start)
        figures.append(f"{statistics.median(np.divide(seconds[::2], seconds[1::2])):.2f}x")
    report(f"`gelu(x @ w)`, default threads over one; 64, 512, 4096 rows; {label}", ", ".join(figures))


def small_calls() -> None:
    for dtype in ("float32", "float64"):
        x = normal(64).astype(dtype)
        runs = [lambda f=f, x=x: f(x) for f in (np.tanh, *map(fa.get, fa.names()))]
        tanh, *ours = best_of_turns(*runs, budget=0.004)
        slowest = f"{fa.names()[np.argmax(ours)]}, {max(ours) * 1e9:.0f} ns"
        report(f"64 {dtype} elements: slowest activation; `np.tanh`", f"{slowest}; {tanh * 1e9:.0f} ns")
    row = normal(10)
    report("softmax of 10 elements", f"{best_of_turns(lambda: fa.softmax(row))[0] * 1e9:.0f} ns")
    x, weights, bias = normal(1, 64), normal(64, 64), normal(64)
    product, layer = best_of_turns(lambda: x @ weights, lambda: fa.dense(x, weights, bias, "gelu"))
    report("`dense`, 1×64 by 64×64: time added to the matmul", f"{(layer - product) * 1e9:.0f} ns")


def fused_dense() -> None:
    ratios = []
    for rows, inner, columns in ((1, 64, 64), (32, 64, 10), (64, 256, 1024), (1000, 100, 333), (4096, 256, 1024)):
        x, w, b = normal(rows, inner), normal(inner, columns) / 48, normal(columns)
        fused, spelt = best_of_turns(
            lambda x=x, w=w, b=b: fa.dense(x, w, b, "gelu"), lambda x=x, w=w, b=b: fa.gelu(x @ w + b)
        )
        ratios.append(fused / spelt)
    report("`dense` over `gelu(x @ w + b)`, five shapes", f"{min(ratios):.2f}x to {max(ratios):.2f}x")


def own_formulas() -> None:
    own, ratios = fa.define(lambda x: x * fa.sigmoid(x)), []
    for x in (normal(size).astype(dtype) for size in (16_384, 1_048_576) for dtype in ("float32", "float64")):
        ratios.append(np.divide(*best_of_turns(partial(own, x), partial(fa.silu, x))))
    report("`define(lambda x: x * fa.sigmoid(x))` over `fa.silu`", f"{min(ratios):.2f}x to {max(ratios):.2f}x")
    code = "import time, numpy as np, fastact as fa; x = np.ones(64); start = time.perf_counter(); "
    code += "fa.define(lambda x, a=1.0: x + np.sin(a * x) ** 2 / a)(x); print(time.perf_counter() - start)"
    report("Defining Snake, and its first call", f"{min(float(python(code)) for _ in range(5)) * 1e3:.1f} ms")
    cell = fa.fuse(partial(lstm_cell, fa))
    for batch in (1, 128):
        inputs = dict(zip("ifgoc", [*np.split(normal(batch, 1024), 4, axis=1), normal(batch, 256)], strict=True))
        arrays, dy = list(inputs.values()), (normal(batch, 256), normal(batch, 256))
        times = best_of_turns(
            partial(lstm_cell, NUMPY, *arrays),
            partial(cell, *arrays),
            partial(lstm_backward, NUMPY, *dy, *arrays),
            partial(cell.backward, dy, **inputs),
        )
        figures = f"{times[0] / times[1]:.1f}x, {times[2] / times[3]:.1f}x"
        report(f"NumPy over a fused LSTM cell of 256 units, batch {batch}: forward, backward", figures)


def masks() -> None:
    x, causal = normal(2, 12, 256, 256), np.tri(256, dtype=bool)
    filled = [np.where(causal, x, fill) for fill in (-np.inf, -1e10)]
    plain, *masked = best_of_turns(
        *(lambda v=v: fa.softmax(v) for v in (x, *filled)), lambda: fa.softmax(x, where=causal)
    )
    report(
        "Attention softmax, masked over unmasked: -inf, -1e10, `where=`", ", ".join(f"{t / plain:.2f}x" for t in masked)
    )


def scale() -> None:
    small = normal(16_000_000)
    large = np.tile(small, 10)
    figures = []
    for function in (fa.relu, fa.gelu):
        short, long = best_of_turns(lambda f=function: f(small), lambda f=function: f(large))
        figures.append(f"{long / 10 / short:.2f}x")
    report("Time an element, 160 million over 16 million: ReLU, GELU", ", ".join(figures))


def python(code: str) -> str:
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.strip()


def main() -> None:
    print("| Measure | Figure |\n|---|--:|")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    code = "import numpy, time; start = time.perf_counter(); import fastact; print(time.perf_counter() - start)"
    report("`import fastact`, after NumPy", f"{min(float(python(code)) for _ in range(9)) * 1e3:.0f} ms")
    thread_scaling()
    fa.set_num_threads(None)
    for measure in (small_calls, masks, scale, fused_dense, own_formulas):
        measure()
    matmul_loop("alone")
    use_torch = "import torch; torch.ones(10**6).exp(); "
    print(python(use_torch + "from benchmarks import targets; targets.matmul_loop('after PyTorch')"))


if __name__ == "__main__":
    main()
