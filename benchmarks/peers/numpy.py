"""NumPy, with SciPy and scikit-learn where they have the function."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy
import sklearn
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks import formulas
from benchmarks.cells import Cell, Run
from benchmarks.published import PUBLISHED

VERSION = f"{np.__version__}, SciPy {scipy.__version__}, scikit-learn {sklearn.__version__}"
type Functions = list[Callable[..., Any]]

WITH_OUT = {
    "sigmoid": lambda x, o: np.reciprocal(np.add(np.exp(np.negative(x, out=o), out=o), 1, out=o), out=o),
    "tanh": np.tanh,
    "gelu": lambda x, o: np.multiply(x, special.ndtr(x), out=o),
    "elu": lambda x, o: np.maximum(x, np.expm1(np.minimum(x, 0)), out=o),
}


def _softmax(name: str, part: str, axis: int) -> Functions:
    def total(x: Any) -> Any:
        return x.sum(axis, keepdims=True)

    def plain(x: Any) -> Any:
        top = x.max(axis, keepdims=True)
        shifted = x - top
        if name == "log_softmax":
            return np.subtract(shifted, np.log(total(np.exp(shifted))), out=shifted)
        terms = np.exp(shifted, out=shifted)
        return (
            np.divide(terms, total(terms), out=terms)
            if name == "softmax"
            else (top + np.log(total(terms))).squeeze(axis)
        )

    if part == "value":
        return [plain, partial(getattr(special, name), axis=axis)]
    return [lambda y, dy: y * (dy - total(dy * y))] if name == "softmax" else [lambda y, dy: dy - np.exp(y) * total(dy)]


def _scores(name: str, x: Any) -> tuple[Any, Any]:
    """And the inverse of each row's spread."""
    deviations = x - x.mean(-1, keepdims=True) if name == "layer_norm" else x
    inverse = (
        np.vecdot(deviations, deviations)[:, None] / x.shape[1] + (1e-5 if name == "layer_norm" else 1e-6)
    ) ** -0.5
    return np.multiply(deviations, inverse, out=None if deviations is x else deviations), inverse


def _norm(name: str, x: Any, weight: Any, bias: Any = None) -> Any:
    y = _scores(name, x)[0]
    y *= weight
    return y if bias is None else np.add(y, bias, out=y)


def _norm_backward(name: str, scores: Any, inverse: Any, x: Any, weight: Any, *others: Any) -> Any:
    dy, dx = others[-1], others[-1] * weight
    mean = dx.mean(-1, keepdims=True) if name == "layer_norm" else None
    dx -= scores * (np.vecdot(dx, scores)[:, None] / x.shape[1])
    if mean is not None:
        dx -= mean
    dx *= inverse
    return dx, np.einsum("ij,ij->j", dy, scores), mean is None or dy.sum(0)


def _sigmoid_cross_entropy(x: Any, targets: Any) -> Any:
    loss = np.log1p(np.exp(-abs(x))).sum() + np.maximum(x, 0).sum() - np.vdot(x, targets)
    return loss / x.size, (formulas.sigmoid(x) - targets) / x.size


def _on_rows(cell: Cell, x: Any) -> Functions:
    """A backward pass has what its forward pass saved."""
    name = cell.function
    if cell.is_softmax:
        return _softmax(name, cell.part, -1)
    if name == "causal_softmax":
        return [lambda x, mask: _softmax("softmax", "value", -1)[0](x + mask)]
    if cell.part == "both":
        return [formulas.cross_entropy if name == "softmax_cross_entropy" else _sigmoid_cross_entropy]
    return [partial(_norm, name) if cell.part == "value" else partial(_norm_backward, name, *_scores(name, x))]


def _published(cell: Cell) -> Functions:
    value, slope = (partial(formula, formulas.NUMPY) for formula in PUBLISHED[cell.function])
    return [value if cell.part == "value" else lambda x, dy: dy * slope(x)]


def _gated(name: str, part: str) -> Functions:
    gate = {"glu": "sigmoid", "swiglu": "silu", "geglu": "gelu"}[name]
    f, slope = formulas.VALUES[gate][0], formulas.SLOPES[gate][0]
    if name != "glu":
        return [lambda g, v: f(g) * v] if part == "value" else [lambda g, v, dy: (dy * v * slope(g), dy * f(g))]

    def glu(x: Any, dy: Any = None) -> Any:
        value, gate = np.split(x, 2, -1)
        s = f(gate)
        return s * value if dy is None else np.concatenate([dy * s, dy * value * s * (1 - s)], -1)

    return [glu]


def _radial(name: str) -> Functions:
    profile = {
        "gaussian": lambda s: np.exp(np.multiply(s, -0.5, out=s), out=s),
        "multiquadric": lambda s: np.sqrt(np.add(s, 1, out=s), out=s),
        "inverse_multiquadric": lambda s: np.reciprocal(np.sqrt(np.add(s, 1, out=s), out=s), out=s),
    }[name]
    expanded = (
        partial(rbf_kernel, gamma=0.5)
        if name == "gaussian"
        else lambda x, c: profile(euclidean_distances(x, c, squared=True))
    )
    return [lambda x, c: profile(cdist(x, c, "sqeuclidean")), expanded]


def _zscore(x: Any) -> Any:
    centered = x - x.mean(0)
    return np.divide(centered, x.std(0), out=centered)


def _minmax(x: Any) -> Any:
    low = x.min(0)
    shifted = x - low
    return np.divide(shifted, x.max(0) - low, out=shifted)


def _outside_quartiles(x: Any) -> Any:
    lower, upper = np.quantile(x, [0.25, 0.75], axis=0)
    return (x < lower - 1.5 * (upper - lower)) | (x > upper + 1.5 * (upper - lower))


SCALING: dict[str, Functions] = {
    "minmax": [_minmax, MinMaxScaler().fit_transform],
    "zscore": [_zscore, stats.zscore, StandardScaler().fit_transform],
    "sigmoidal": [lambda x: np.tanh(_zscore(x) * 0.5)],
}
OUTLIERS: dict[str, Functions] = {
    "mad": [lambda x: abs(x - np.median(x, 0)) > 3.5 / 0.6745 * stats.median_abs_deviation(x)],
    "iqr": [_outside_quartiles],
    "zscore": [lambda x: abs(stats.zscore(x)) > 3],
}


def enters(cell: Cell) -> bool:
    return True


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    x, *others = inputs.values()
    x = pd.Series(x) if cell.variant == "series" else cell.view(x)
    if cell.variant in ("out", "in place"):
        functions, others = [WITH_OUT[cell.function]], [np.empty_like(x) if cell.variant == "out" else x]
    else:
        functions = {
            "softmax": lambda: _softmax(cell.function, cell.part, cell.axis),
            "rows": lambda: _on_rows(cell, x),
            "formulas": lambda: _published(cell),
            "gated": lambda: _gated(cell.function, cell.part),
            "dense": lambda: [lambda x, w, b: formulas.VALUES["gelu"][0](x @ w + b)],
            "radial": lambda: _radial(cell.function),
            "scaling": lambda: SCALING[cell.function],
            "outliers": lambda: OUTLIERS[cell.function],
        }.get(cell.group, lambda: formulas.elementwise(cell.function, cell.part))()
    if formulas.trains_from_y(cell):
        yield partial(formulas.backward_from_y(cell.function), formulas.VALUES[cell.function][0](x), *others, x)
    for function in functions:
        yield partial(function, x, *others)
