"""Time fastact inside numba.njit, beside the formula written out with `math`. It needs the `numba` extra."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

import fastact as fa
from benchmarks.timing import best_seconds

PAIRS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "sigmoid": (lambda v: fa.sigmoid(v), lambda v: 1 / (1 + math.exp(-v))),
    "tanh": (lambda v: fa.tanh(v), lambda v: math.tanh(v)),
    "gelu": (lambda v: fa.gelu(v), lambda v: 0.5 * v * math.erfc(v * -0.7071067811865476)),
    "softplus": (lambda v: fa.softplus(v), lambda v: math.log1p(math.exp(v))),
    "relu": (lambda v: fa.relu(v), lambda v: max(v, 0)),
}


@numba.njit
def each(f: Any, x: Any, out: Any) -> None:
    for i in range(len(x)):
        out[i] = f(x[i])


@numba.njit
def chained(f: Any, x: Any, out: Any) -> None:
    """Each call waits for the one before, as in a recurrence."""
    state = x[0]
    for i in range(len(x)):
        out[i] = f(x[i] - state)
        state = out[i]


def main() -> None:
    print("| Nanoseconds an element | Loop: `math` | fastact | Recurrence: `math` | fastact | Whole array |")
    print("|---|" + "--:|" * 5)
    for name, pair in PAIRS.items():
        ours, theirs = map(numba.njit, pair)
        for dtype in ("float32", "float64"):
            x = (3 * np.random.default_rng(0).standard_normal(4000)).astype(dtype)
            runs = [partial(loop, f, x, np.empty_like(x)) for loop in (each, chained) for f in (theirs, ours)]
            seconds = np.min([[best_seconds(run) for run in (*runs, partial(ours, x))] for _ in range(5)], 0)
            print(f"| `{name}`, {dtype} | {' | '.join(f'{one / len(x) * 1e9:.2f}' for one in seconds)} |")


if __name__ == "__main__":
    main()
