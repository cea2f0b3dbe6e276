"""Time this build's vector kernels beside another's, such as: python -m benchmarks.builds wine python.exe"""

import json
import statistics
import subprocess
import sys
from functools import partial
from itertools import product

import numpy as np

import fastact as fa
from benchmarks.timing import best_seconds

ROUNDS = 3
_SERVE = ["-c", "import benchmarks.builds; benchmarks.builds.serve()"]


def serve() -> None:
    """On one thread, in the cache, and into memory that exists, so that only the kernels count."""
    fa.set_num_threads(1)
    seconds = {}
    for backend, dtype in product(set(fa.available_backends()) - {"baseline", "python"}, ("float32", "float64")):
        fa.set_backend(backend)
        x = fa.identity(np.random.default_rng(0).uniform(0.01, 0.99, (128, 512)).astype(dtype))  # on a cache line
        out = fa.identity(x)
        calls = {name: partial(getattr(fa, name), x, out=out) for name in (*fa.names(), "softmax", "layer_norm")}
        calls |= {f"{name}.backward": partial(fa.get(name).backward, x, x=x, out=out) for name in fa.names()}
        calls["softmax down"] = partial(fa.softmax, x, 0, out=out)
        calls["zscore"] = partial(fa.preprocessing.zscore, x, out=out)
        calls["gaussian"] = partial(fa.rbf.gaussian, x[:, :16], x[:, 16:32])
        seconds |= {f"{backend} {dtype} {name}": best_seconds(call, 0.004) for name, call in calls.items()}
    print(json.dumps(seconds))


def main() -> None:
    pythons = [sys.executable], sys.argv[1:]
    runs = [[json.loads(subprocess.check_output([*python, *_SERVE])) for python in pythons] for _ in range(ROUNDS)]
    ratios = {cell: min(run[1][cell] for run in runs) / min(run[0][cell] for run in runs) for cell in runs[0][0]}
    for backend in sorted({cell.split()[0] for cell in ratios}):
        own = {cell: ratio for cell, ratio in ratios.items() if cell.startswith(backend)}
        worst = ", ".join(f"{cell} {own[cell]:.2f}" for cell in sorted(own, key=own.get, reverse=True)[:4])
        print(
            f"{len(own)} cells take {statistics.geometric_mean(own.values()):.2f} times as long there. Worst: {worst}"
        )


if __name__ == "__main__":
    main()
