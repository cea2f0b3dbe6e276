"""Small calls as programs really spell them, about 200 elements each, beside the plain NumPy line."""

from itertools import cycle

import numpy as np

import fastact as fa
from benchmarks.cells import Run
from benchmarks.formulas import SLOPES, VALUES, sigmoid
from fastact import preprocessing as pp

gelu_tanh, gelu_slope = VALUES["gelu_tanh"][0], SLOPES["gelu"][0]


def softmax(x: np.ndarray, axis: int = -1) -> np.ndarray:
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def logsumexp(x: np.ndarray) -> np.ndarray:
    top = x.max(-1, keepdims=True)
    return top + np.log(np.exp(x - top).sum(-1, keepdims=True))


def calls() -> dict[str, tuple[Run, Run]]:
    """By name: fastact's call, and NumPy's."""
    rng = np.random.default_rng(0)
    x, v, dy = rng.standard_normal((3, 10, 20), np.float32)
    w, b, slopes = rng.standard_normal((20, 20), np.float32) / 4, x[0].copy(), np.abs(v[0])
    out, mask, y, p = np.zeros_like(x), rng.random(x.shape) < 0.8, np.tanh(x), softmax(x)
    log_p, wide, row_gradient = np.log(softmax(x, 0)), np.hstack([x, v]), dy[:, 0].copy()
    numbers, nested, integers = x.ravel().tolist(), x.tolist(), np.arange(-100, 100)
    table, centers, point = rng.standard_normal((50, 200)), rng.standard_normal((25, 8)), rng.standard_normal(8)
    scaler, mean, deviation, row = pp.zscore.fit(table), table.mean(0), table.std(0), table[0]
    ours_changing, theirs_changing = map(cycle, [rng.uniform(0.1, 0.3, 1000).tolist()] * 2)

    def dense_backward() -> tuple[np.ndarray, ...]:
        dz = dy * (x @ w + b >= 0)
        return dz @ w.T, x.T @ dz, dz.sum(0)

    def glu_backward() -> np.ndarray:
        s = sigmoid(wide[:, 20:])
        return np.concatenate([dy * s, dy * wide[:, :20] * s * (1 - s)], -1)

    def swiglu_backward() -> tuple[np.ndarray, ...]:
        s = sigmoid(x)
        return dy * v * s * (1 + x * (1 - s)), dy * x * s

    def rbf_backward() -> tuple[np.ndarray, ...]:
        gaps = point - centers
        squares = (gaps * gaps).sum(1)
        weights = row[:25] * np.exp(-0.5 * squares)
        return -weights @ gaps, weights[:, None] * gaps, weights @ squares

    return {
        "tanh(out=)": (lambda: fa.tanh(x, out=out), lambda: np.tanh(x, out=out)),
        "tanh(out=, where=)": (lambda: fa.tanh(x, out=out, where=mask), lambda: np.tanh(x, out=out, where=mask)),
        "tanh(dtype=)": (lambda: fa.tanh(x, dtype=np.float64), lambda: np.tanh(x, dtype=np.float64)),
        "tanh(x.T)": (lambda: fa.tanh(x.T), lambda: np.tanh(x.T)),
        "sigmoid(x[:, ::2])": (lambda: fa.sigmoid(wide[:, ::2]), lambda: sigmoid(wide[:, ::2])),
        "sigmoid(list)": (lambda: fa.sigmoid(numbers), lambda: sigmoid(np.array(numbers))),
        "relu(nested list)": (lambda: fa.relu(nested), lambda: np.maximum(nested, 0)),
        "sigmoid(integers)": (lambda: fa.sigmoid(integers), lambda: sigmoid(integers)),
        "gelu(approximate=)": (lambda: fa.gelu(x, approximate="tanh"), lambda: gelu_tanh(x)),
        "leaky_relu(changing slope)": (
            lambda: fa.leaky_relu(x, next(ours_changing)),
            lambda: np.maximum(x, next(theirs_changing) * x),
        ),
        "hard_tanh(min_val, max_val)": (lambda: fa.hard_tanh(x, -0.3, 0.7), lambda: np.clip(x, -0.3, 0.7)),
        "PReLU": (lambda: fa.leaky_relu(x, negative_slope=slopes), lambda: np.where(x < 0, slopes * x, x)),
        "PReLU backward": (
            lambda: fa.leaky_relu.backward(dy, x=x, negative_slope=slopes),
            lambda: np.where(x < 0, slopes * dy, dy),
        ),
        "relu.backward": (lambda: fa.relu.backward(dy, x=x), lambda: dy * (x >= 0)),
        "tanh.backward(y=, out=)": (
            lambda: fa.tanh.backward(dy, y=y, out=out),
            lambda: np.multiply(dy, 1 - y * y, out=out),
        ),
        "gelu.backward(number)": (lambda: fa.gelu.backward(0.5, x=x), lambda: 0.5 * gelu_slope(x)),
        "swiglu(out=)": (lambda: fa.swiglu(x, v, out=out), lambda: np.divide(x * v, 1 + np.exp(-x), out=out)),
        "swiglu.backward": (lambda: fa.swiglu.backward(dy, gate=x, value=v), swiglu_backward),
        'geglu(g, v, "tanh")': (lambda: fa.geglu(x, v, "tanh"), lambda: gelu_tanh(x) * v),
        "glu": (lambda: fa.glu(wide), lambda: wide[:, :20] / (1 + np.exp(-wide[:, 20:]))),
        "glu.backward": (lambda: fa.glu.backward(dy, x=wide), glu_backward),
        "softmax(where=)": (lambda: fa.softmax(x, where=mask), lambda: softmax(np.where(mask, x, -np.inf))),
        "softmax(x.T)": (lambda: fa.softmax(x.T), lambda: softmax(x.T)),
        "softmax(axis=0)": (lambda: fa.softmax(x, axis=0), lambda: softmax(x, 0)),
        "softmax(list)": (lambda: fa.softmax(numbers), lambda: softmax(np.array(numbers))),
        "softmax(temperature=2)": (lambda: fa.softmax(x, temperature=2), lambda: softmax(x / 2)),
        "softmax.backward": (
            lambda: fa.softmax.backward(dy, y=p),
            lambda: p * (dy - (dy * p).sum(-1, keepdims=True)),
        ),
        "log_softmax.backward(axis=0)": (
            lambda: fa.log_softmax.backward(dy, y=log_p, axis=0),
            lambda: dy - np.exp(log_p) * dy.sum(0),
        ),
        "logsumexp(keepdims=True)": (lambda: fa.logsumexp(x, -1, keepdims=True), lambda: logsumexp(x)),
        "logsumexp.backward": (
            lambda: fa.logsumexp.backward(row_gradient, x=x, axis=1),
            lambda: row_gradient[:, None] * softmax(x),
        ),
        "dense": (lambda: fa.dense(x, w, b, "relu"), lambda: np.maximum(x @ w + b, 0)),
        "dense(out=)": (lambda: fa.dense(x, w, b, "tanh", out=out), lambda: np.tanh(x @ w + b, out=out)),
        'dense(..., "softmax")': (lambda: fa.dense(x, w, b, "softmax"), lambda: softmax(x @ w + b)),
        "dense.backward": (lambda: fa.dense.backward(dy, x=x, weights=w, bias=b, activation="relu"), dense_backward),
        "scaler(row)": (lambda: scaler(row), lambda: (row - mean) / deviation),
        "scaler.inverse(row)": (lambda: scaler.inverse(row), lambda: row * deviation + mean),
        "rbf.gaussian(point)": (
            lambda: fa.rbf.gaussian(point, centers, 2.0),
            lambda: np.exp(((point - centers) ** 2).sum(1) / -8.0),
        ),
        "rbf.gaussian.backward(point)": (
            lambda: fa.rbf.gaussian.backward(row[:25], x=point, centers=centers),
            rbf_backward,
        ),
    }
