"""Every row kernel, in float64, on a matrix with a row for each line. An operand that is absent has its default."""

from functools import partial
from typing import Any

import numpy as np

from fastact._backends.fallback import lines
from fastact._backends.fallback.formulas import chain

# Arrays and numbers mix freely here.
type X = Any


def _sum(terms: X) -> X:
    return terms.sum(-1, keepdims=True)


def _softmax(name: str, x: X, option: float, where: X, temperature: X = 1.0, bias: X = None) -> X:
    if bias is not None:
        x, temperature = x / temperature + bias, 1.0
    return [lines.forward(name, x, where, temperature)]


def _softmax_backward(name: str, y: X, option: float, where: X, gradient: X, temperature: X = 1.0) -> X:
    return [lines.backward(name, y, gradient, where, temperature)]


def _weighted_logsumexp(x: X, by_weight: float, where: X, weight: X, gain: X = 1.0) -> X:
    """The slopes by x or by the weight, the logarithm of the sum's size, and its sign."""
    x, weight = np.where(where, x, -np.inf), np.where(where, weight, 0.0)
    top = np.fmax.reduce(np.where(weight == 0, -np.inf, x), -1, keepdims=True)
    is_top = (x == top) & (top > -np.inf)
    terms = np.exp(x - np.where(top == -np.inf, 0, top))
    apart, rest = _sum(np.where(is_top, weight, 0)), _sum(np.where(is_top, 0, chain(weight, terms)))
    rest[(top == np.inf) & (abs(apart) < _sum(np.where(is_top, abs(weight), 0)))] = np.nan
    size = np.where(abs(rest) < abs(apart), np.log(abs(apart)) + np.log1p(rest / apart), np.log(abs(apart + rest)))
    slopes = chain(chain(1 if by_weight else weight, terms), gain / (apart + rest))
    return [slopes, top + size, np.sign(apart + rest)]


def _sparsemax(x: X, option: float, where: X) -> X:
    gaps = (x := np.where(where, x, -np.inf)) - x.max(-1, keepdims=True)
    ordered = -np.sort(-gaps)
    thresholds = (ordered.cumsum(-1) - 1) / np.arange(1, x.shape[-1] + 1)
    threshold = thresholds.max(-1, keepdims=True)
    threshold += (_sum(np.maximum(gaps - threshold, 0)) - 1) / _sum(gaps > threshold)  # What cumsum lost
    return [np.where(where, np.maximum(gaps - threshold, 0), 0.0)]


def _sparsemax_backward(y: X, option: float, where: X, gradient: X) -> X:
    support = where & ~(y <= 0)
    return [np.where(support, gradient - _sum(np.where(support, gradient + 0 * y, 0)) / _sum(support), 0.0)]


def _loss(x: X, smoothing: float, where: X, gain: X, gradient: X = None, label: X = 0, weight: X = 1.0) -> X:
    """The gradient, and each row's loss. `gradient` holds the targets, if they are probabilities."""
    targets = np.arange(x.shape[-1]) == label if gradient is None else gradient
    parts = weight * ((1 - smoothing) * targets + smoothing / x.shape[-1])
    logs = lines.forward("log_softmax", x, where, 1.0)
    slopes = lines.backward("log_softmax_backward", np.maximum(logs, -1e300), -parts, where, 1.0)
    is_ignored = (label < 0) | ((_sum(abs(parts)) == 0) & (gradient is None and not smoothing))
    losses = _sum(chain(parts, -logs)) + 0 * logs.max(-1, keepdims=True)
    return [np.where(is_ignored | (gain == 0), 0.0, slopes * gain), np.where(is_ignored, 0.0, losses)]


def _scores(centers: bool, x: X, eps: float) -> tuple[X, X]:
    """And their slope by x. A row is first brought near 1, so that its squares neither overflow nor vanish."""
    largest = np.maximum(abs(x).max(-1, keepdims=True), np.sqrt(eps))
    exponent = np.frexp(np.where(np.isfinite(largest), largest, 1))[1]
    deviations = np.ldexp(x, -exponent)
    if centers:
        deviations -= np.median(deviations, -1, keepdims=True)  # A constant row then gives exact zeros.
        for _ in range(2):
            deviations -= deviations.mean(-1, keepdims=True)
    exponent *= deviations.any(-1, keepdims=True)
    spread = np.sqrt((deviations**2).mean(-1, keepdims=True) + np.ldexp(eps, -2 * exponent))
    return deviations / spread, np.ldexp(1 / spread, -exponent)


def _norm(centers: bool, x: X, eps: float, where: X, weight: X = 1.0, bias: X = 0.0) -> X:
    return [_scores(centers, x, eps)[0] * weight + bias]


def _norm_backward(centers: bool, x: X, eps: float, where: X, gradient: X, weight: X = 1.0) -> X:
    (scores, slope), weighted = _scores(centers, x, eps), gradient * weight
    dx = weighted - scores * (weighted * scores).mean(-1, keepdims=True)
    dx = (dx - weighted.mean(-1, keepdims=True) if centers else dx) * slope
    return [dx, *(np.ascontiguousarray(terms.T).sum(-1) for terms in (gradient * scores, gradient)[: 1 + centers])]


_KERNELS: dict[str, Any] = {
    **{name: partial(_softmax, name) for name in ("softmax", "log_softmax")},
    **{name: partial(_softmax_backward, name) for name in ("softmax_backward", "log_softmax_backward")},
    "weighted_logsumexp": _weighted_logsumexp,
    "sparsemax": _sparsemax,
    "sparsemax_backward": _sparsemax_backward,
    "hard_loss": _loss,
    "soft_loss": _loss,
    "layer_norm": partial(_norm, True),
    "layer_norm_backward": partial(_norm_backward, True),
    "rms_norm": partial(_norm, False),
    "rms_norm_backward": partial(_norm_backward, False),
}
_FOR_EACH_ROW = ("temperature", "visible", "label", "gain")


@np.errstate(all="ignore")
def on_rows(
    name: str, values: X, axes: tuple[int, ...], dtype: X, is_double: bool, operands: dict[str, X], option: float = 0,
    wanted: tuple[bool, ...] | None = None, keepdims: bool = False,
) -> list[X]:  # fmt: skip
    """The kernel's results, with None for those that are not wanted. `values` is not empty, and `operands` broadcast.

    The first has a value for each entry, and goes to operands["out"]. Another has a float64 for each line, or else
    a sum over the lines, with 1 for each other axis. "visible" says how many entries of a line count.
    """
    x, given = lines.as_rows(values, values, axes), {}
    for key in operands.keys() - {"out", "where"}:
        if operands[key] is not None:
            rows = lines.as_rows(
                operands[key], values, axes, np.float64 if is_double or key in _FOR_EACH_ROW else np.float32
            )
            given[key] = rows[:, :1] if key in _FOR_EACH_ROW else rows.astype(np.float64)
    where = lines.as_rows(operands.get("where"), values, axes, bool) & (
        np.arange(x.shape[1]) < given.pop("visible", np.inf)
    )
    entries, *others = _KERNELS[name](x, option, where, **given)
    wanted = wanted or (True,) * (1 + len(others))
    if name == "weighted_logsumexp" and not wanted[2]:
        others[0][others[1] < 0] = np.nan
    results = [lines.from_rows(entries, values, axes, dtype, operands.get("out")) if wanted[0] else None]
    for result, is_wanted in zip(others, wanted[1:], strict=True):
        if result.ndim == 1:
            shape = [size if axis in axes else 1 for axis, size in enumerate(values.shape)]
        else:
            shape = lines.shape_of_lines(values, axes, keepdims)
        results.append(result.reshape(shape) if is_wanted else None)
    return results


def read_labels(labels: X, classes: int, ignored: int | None, weights: X) -> tuple[X, float, int | None]:
    """The labels in float64, with -1 for those ignored; the others' total weight; and the first wrong one's place."""
    labels = labels.astype(np.float64)
    counts = np.asarray(labels != ignored)
    if (wrong := counts & ~((labels >= 0) & (labels < classes) & (labels == np.floor(labels)))).any():
        return labels, 0.0, int(wrong.argmax())
    total = counts.sum() if weights is None else weights.ravel()[labels[counts].astype(int)].sum(dtype=float)
    return np.where(counts, labels, -1.0), float(total), None


@np.errstate(all="ignore")
def scaled_sum(terms: X, factor: float, dtype: X) -> X:
    """factor * sum(terms), as an array without axes."""
    return np.array(terms.sum() * factor).astype(dtype)
