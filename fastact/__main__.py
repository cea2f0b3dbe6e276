"""Prints the backend, the threads, and a live table of speed and error beside plain NumPy."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import fastact
from fastact._backends.fallback import formulas

_NUMPY: dict[str, Callable[[Any], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * (np.exp(x) - 1)),
}


def _nanoseconds(function: Callable[[Any], Any], x: Any) -> float:
    return min(timeit.repeat(lambda: function(x), number=1, repeat=15)) / x.size * 1e9


def _worst_ulp(result: Any, exact: Any) -> float:
    return float(np.max(np.abs(result - exact) / np.spacing(np.abs(exact).astype(np.float32))))


def main() -> None:
    x = 3 * np.random.default_rng(0).standard_normal(1_000_000, np.float32)
    print(f"fastact {fastact.__version__}: backend {fastact.get_backend()}, threads {fastact.get_num_threads()}")
    print("One million float32 values; nanoseconds an element, and the worst error in ULP.\n")
    print(f"{'':10}{'fastact':>9}{'NumPy':>8}{'speed-up':>10}{'fastact error':>15}{'NumPy error':>13}")
    for name, plain in _NUMPY.items():
        ours, exact = fastact.get(name), getattr(formulas, name)(x.astype(float))
        fast, slow = _nanoseconds(ours, x), _nanoseconds(plain, x)
        errors = f"{_worst_ulp(ours(x), exact):15.1f}{_worst_ulp(plain(x), exact):13,.0f}"
        print(f"{name:10}{fast:9.2f}{slow:8.2f}{slow / fast:9.1f}x{errors}")


if __name__ == "__main__":
    main()
