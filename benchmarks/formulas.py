"""The quick, plain NumPy and SciPy spellings that people write. Several may compete for one function."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy import clip, exp, expm1, log1p, maximum, minimum, tanh
from scipy import special

from benchmarks.cells import SAME_AS, Cell

GAIN, FLOOR = 1.0507009873554805, 1.7580993408473766
Formulas = dict[str, list[Callable[..., Any]]]


def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(-x))


NUMPY = SimpleNamespace(**vars(np), erf=special.erf, sigmoid=sigmoid)


def cross_entropy(logits: Any, targets: Any) -> tuple[Any, Any]:
    """The mean loss and its gradient, in place and without a one-hot matrix."""
    rows, shifted = np.arange(len(logits)), logits - logits.max(1, keepdims=True)
    chosen, terms = shifted[rows, targets], np.exp(shifted, out=shifted)
    totals = terms.sum(1)
    terms /= (totals * len(rows))[:, None]
    terms[rows, targets] -= 1 / len(rows)
    return (np.log(totals) - chosen).sum() / len(rows), terms


def cubic(x: Any) -> Any:
    return x * (0.7978845608028654 + 0.035677408136300125 * x * x)


def like(x: Any, flags: Any) -> Any:
    return flags.astype(x.dtype)


def gelu_tanh_slope(x: Any) -> Any:
    t = tanh(cubic(x))
    return 0.5 * (1 + t + x * (1 - t * t) * (0.7978845608028654 + 0.10703222440890037 * x * x))


def mish_slope(x: Any) -> Any:
    e = exp(x)
    t = tanh(log1p(e))
    return t + x * (1 - t * t) * e / (1 + e)


VALUES: Formulas = {
    "identity": [np.positive],
    "heaviside": [lambda x: like(x, x >= 0)],
    "relu": [lambda x: maximum(x, 0)],
    "leaky_relu": [lambda x, slope=0.01: maximum(x, slope * x)],
    "relu6": [lambda x: clip(x, 0, 6)],
    "relu_squared": [lambda x: maximum(x, 0) * x],
    "hard_sigmoid": [lambda x: clip(x * (1 / 6) + 0.5, 0, 1)],
    "hard_swish": [lambda x: x * clip(x * (1 / 6) + 0.5, 0, 1)],
    "hard_tanh": [lambda x: clip(x, -1, 1)],
    "hard_shrink": [lambda x: x * like(x, abs(x) > 0.5)],
    "soft_shrink": [lambda x: x - clip(x, -0.5, 0.5)],
    "threshold": [lambda x: x * like(x, x > 1)],
    "sparse_plus": [lambda x: np.square(clip(x, -1, 1) + 1) * 0.25 + maximum(x - 1, 0)],
    "sparse_sigmoid": [lambda x: clip(x * 0.5 + 0.5, 0, 1)],
    "sigmoid": [sigmoid, special.expit],
    "tanh": [tanh],
    "normalizable_sigmoid": [lambda x: tanh(maximum(x, 0))],
    "softsign": [lambda x: x / (1 + abs(x))],
    "tanh_shrink": [lambda x: x - tanh(x)],
    "logit": [lambda x: np.log(x / (1 - x)), special.logit],
    "exponential": [exp],
    "log1mexp": [lambda x: np.log(-expm1(-x))],
    "elu": [lambda x: maximum(x, expm1(minimum(x, 0)))],
    "selu": [lambda x: GAIN * maximum(x, 0) + FLOOR * expm1(minimum(x, 0))],
    "softplus": [lambda x: log1p(exp(x))],
    "log_sigmoid": [lambda x: -log1p(exp(-x))],
    "squareplus": [lambda x: 0.5 * (x + np.sqrt(x * x + 4))],
    "silu": [lambda x: x / (1 + exp(-x))],
    "gelu": [lambda x: x * special.ndtr(x)],
    "gelu_tanh": [lambda x: 0.5 * x * (1 + tanh(cubic(x)))],
    "quick_gelu": [lambda x: x / (1 + exp(-1.702 * x))],
    "mish": [lambda x: x * tanh(log1p(exp(x)))],
}
SLOPES: Formulas = {
    "identity": [lambda x: 1],
    "heaviside": [lambda x: 0],
    "relu": [lambda x: x >= 0],
    "leaky_relu": [lambda x: maximum(like(x, x >= 0), 0.01)],
    "relu6": [lambda x: (x > 0) & (x < 6)],
    "relu_squared": [lambda x: 2 * maximum(x, 0)],
    "hard_sigmoid": [lambda x: like(x, abs(x) < 3) * (1 / 6)],
    "hard_swish": [lambda x: like(x, abs(x) < 3) * (x * (1 / 3) + 0.5) + like(x, x >= 3)],
    "hard_tanh": [lambda x: abs(x) < 1],
    "hard_shrink": [lambda x: abs(x) > 0.5],
    "soft_shrink": [lambda x: abs(x) > 0.5],
    "threshold": [lambda x: x > 1],
    "sparse_plus": VALUES["sparse_sigmoid"],
    "sparse_sigmoid": [lambda x: like(x, abs(x) < 1) * 0.5],
    "sigmoid": [lambda x: (s := sigmoid(x)) * (1 - s)],
    "tanh": [lambda x: 1 - np.square(tanh(x))],
    "normalizable_sigmoid": [lambda x: (1 - np.square(tanh(x))) * like(x, x >= 0)],
    "softsign": [lambda x: 1 / np.square(1 + abs(x))],
    "tanh_shrink": [lambda x: np.square(tanh(x))],
    "logit": [lambda x: 1 / (x * (1 - x))],
    "exponential": [exp],
    "log1mexp": [lambda x: 1 / expm1(x)],
    "quick_gelu": [lambda x: (s := sigmoid(z := 1.702 * x)) * (1 + z * (1 - s))],
    "elu": [lambda x: exp(minimum(x, 0))],
    "selu": [lambda x: exp(minimum(x, 0)) * (FLOOR + like(x, x > 0) * (GAIN - FLOOR))],
    "softplus": [sigmoid],
    "log_sigmoid": [lambda x: 1 / (1 + exp(x))],
    "squareplus": [lambda x: 0.5 + 0.5 * x / np.sqrt(x * x + 4)],
    "silu": [lambda x: (s := sigmoid(x)) * (1 + x * (1 - s))],
    "gelu": [lambda x: special.ndtr(x) + x * exp(-0.5 * x * x) * 0.3989422804014327],
    "gelu_tanh": [gelu_tanh_slope],
    "mish": [mish_slope],
}
#: Slopes that are cheaper from the output y, in a library `m`.
SLOPES_FROM_Y: dict[str, Callable[..., Any]] = {
    "sigmoid": lambda m, y, x: y * (1 - y),
    "tanh": lambda m, y, x: 1 - y * y,
    "normalizable_sigmoid": lambda m, y, x: (1 - y * y) * like(x, x >= 0),
    "softsign": lambda m, y, x: m.square(1 - abs(y)),
    "tanh_shrink": lambda m, y, x: m.square(x - y),
    "exponential": lambda m, y, x: y,
    "elu": lambda m, y, x: m.minimum(y + 1, 1),
    "selu": lambda m, y, x: m.minimum(y, 0) + FLOOR + like(y, y > 0) * (GAIN - FLOOR),
    "squareplus": lambda m, y, x: y / (2 * y - x),
}


def trains_from_y(cell: Cell) -> bool:
    return cell.is_training and cell.function in SLOPES_FROM_Y


def backward_from_y(name: str, m: Any = np) -> Callable[..., Any]:
    return lambda y, dy, x=None: dy * SLOPES_FROM_Y[name](m, y, x)


def elementwise(name: str, part: str) -> list[Callable[..., Any]]:
    """Functions of x; for "backward" of x and dy; and for "from y" of y, dy and x."""
    name = SAME_AS.get(name, name)
    if part == "from y":
        return [backward_from_y(name)]
    found = (VALUES if part == "value" else SLOPES)[name]
    return found if part != "backward" else [lambda x, dy, f=f: dy * f(x) for f in found]
