"""An MLP's forward and backward step, beside careful plain NumPy: two hidden layers, and ten classes."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

import fastact as fa
from benchmarks.formulas import cross_entropy
from benchmarks.timing import best_seconds

type Layers = list[tuple[Any, Any]]
SHAPES = ((32, 64), (256, 256))


def _relu(z: Any) -> tuple[Any, Any]:
    return np.maximum(z, 0, out=z), z > 0


def _tanh(z: Any) -> tuple[Any, Any]:
    np.tanh(z, out=z)
    return z, np.subtract(1, slope := z * z, out=slope)


def _gelu(z: Any) -> tuple[Any, Any]:
    squares = z * z
    gate = np.tanh(z * (0.7978845608 + 0.0356774081 * squares))
    gate *= 0.5
    gate += 0.5
    y = z * gate
    return y, gate + y * (1 - gate) * (1.5957691216 + 0.2140644488 * squares)


#: Each gives its value and its slope, and may overwrite its input.
ACTIVATIONS = {"relu": _relu, "tanh": _tanh, "gelu_tanh": _gelu}


def with_numpy(activation: str, layers: Layers, x: Any, labels: Any) -> tuple[Any, Layers]:
    kept, slope, gradients = [], None, []
    for weights, bias in layers:
        kept.append((x, slope))
        x = x @ weights
        x += bias
        if len(kept) < len(layers):
            x, slope = ACTIVATIONS[activation](x)
    loss, dz = cross_entropy(x, labels)
    for (weights, _), (x, slope) in zip(reversed(layers), reversed(kept), strict=True):
        gradients.append((x.T @ dz, dz.sum(0)))
        if slope is not None:
            dz = dz @ weights.T
            dz *= slope
    return loss, gradients


def with_fastact(activation: str, layers: Layers, x: Any, labels: Any) -> tuple[Any, Layers]:
    hidden, first = fa.dense.vjp(x, *layers[0], activation)
    hidden, second = fa.dense.vjp(hidden, *layers[1], activation)
    logits, last = fa.dense.vjp(hidden, *layers[2])
    loss, dlogits = fa.softmax_cross_entropy.value_and_grad(logits, labels, out=logits)
    dhidden, dw3, db3 = last(dlogits)
    dhidden, dw2, db2 = second(dhidden)
    return loss, [(dw3, db3), (dw2, db2), first(dhidden, wrt=("weights", "bias"))]


def problem(batch: int, width: int) -> tuple[Layers, Any, Any]:
    rng = np.random.default_rng(0)
    layers = [
        (rng.standard_normal((width, units), np.float32) * width**-0.5, rng.standard_normal(units, np.float32) / 10)
        for units in (width, width, 10)
    ]
    return layers, rng.standard_normal((batch, width), np.float32), rng.integers(10, size=batch)


def seconds_for(step: Any, activation: str, batch: int, width: int) -> float:
    """In a fresh process, since what one side frees would spare the other fresh pages."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_time, step, activation, batch, width).result()


def _time(step: Any, activation: str, batch: int, width: int) -> float:
    return best_seconds(partial(step, activation, *problem(batch, width)), 0.4, 20)


def main() -> None:
    print(f"| NumPy's time over ours | {' | '.join(f'`{name}`' for name in ACTIVATIONS)} |\n|---|--:|--:|--:|")
    for batch, width in SHAPES:
        figures = []
        for name in ACTIVATIONS:
            turns = [[seconds_for(step, name, batch, width) for step in (with_numpy, with_fastact)] for _ in range(3)]
            theirs, ours = np.min(turns, axis=0)
            figures.append(f"{theirs / ours:.2f}x")
        print(f"| Batch {batch}, width {width} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
