"""Cross-entropies of logits, each with its gradient in the same pass. Options mean what they mean in PyTorch."""

import math
import operator
from functools import cache
from typing import Any, Literal

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.dtypes import Array, Context, DType
from fastact._frontend.function import function, with_backward
from fastact._frontend.lines import for_each_entry, for_each_line, shape_without
from fastact._frontend.operands import ONE_AXIS, Operand, Role, Rule, Values, choice, data, leader, parameter

type Reduction = Literal["mean", "sum", "none"]

_LOSS: dict[str, Any] = {"logits": leader(), "reduction": choice("mean", "sum", "none")}
_SOFTMAX: dict[str, Any] = _LOSS | {
    "targets": data("targets", is_weak=True),
    "axis": ONE_AXIS,
    "weight": data("chosen", is_weak=True),
    "label_smoothing": parameter(Rule("from 0 to 1", 0.0, 1.0), axes=""),
}
_SIGMOID: dict[str, Any] = _LOSS | dict.fromkeys(("targets", "weight", "pos_weight"), data(is_weak=True))
_BOTH: dict[str, Any] = {"gradients": ("logits",), "value_first": True, "out": Operand(Role.OUT)}


@cache
def _as_words(dtype: DType) -> tuple[DType, int]:
    """Read as unsigned words, the numbers from 0 to 1 are those up to 1's own."""
    words = np.dtype(f"u{dtype.itemsize}")
    return words, int(np.ones((), dtype).view(words))


def _check_probabilities(targets: Array) -> None:
    words, one = _as_words(targets.dtype)
    if targets.dtype == bool or np.maximum.reduce(targets.view(words), None, initial=0) <= one:
        return
    with np.errstate(invalid="ignore"):
        for extreme in (np.fmin.reduce(targets, None), np.fmax.reduce(targets, None)):
            if extreme < 0 or extreme > 1:
                raise ValueError(f"targets holds {extreme}, but a probability lies between 0 and 1")


def _one_number(dy: Array, reduction: str) -> float:
    if dy.size != 1:
        raise ValueError(f"dy has shape {dy.shape}, but with reduction={reduction!r} the loss is one number")
    return float(dy.item())


def _share(reduction: str, count: float) -> float:
    """What each loss is multiplied by. The mean of nothing is NaN."""
    return 1.0 if reduction != "mean" else 1 / count if count else math.nan


def _labels(targets: Array, classes: int, ignore_index: Any, weight: Array | None) -> tuple[Array, float]:
    """The labels as kernels take them, and their total weight."""
    if ignore_index is not None and (type(ignore_index) is bool or not hasattr(ignore_index, "__index__")):
        raise TypeError(f"ignore_index must be an integer or None, not {ignore_index!r}")
    ignored = None if ignore_index is None else operator.index(ignore_index)
    labels, total, wrong = backend.read_labels(targets, classes, ignored, weight)
    if wrong is not None:
        place = ", ".join(map(str, np.unravel_index(wrong, targets.shape))) or "()"
        raise ValueError(
            f"targets[{place}] is {targets.flat[wrong]}, which is not the index of one of {classes} classes; "
            "pass it as ignore_index if it marks padding"
        )
    return labels, total


def _softmax_loss(
    context: Context, logits: Array, targets: Array, axis: Any, reduction: str, weight: Any, ignore_index: Any,
    smoothing: float, wanted: tuple[bool, bool], dy: Array | None = None, out: Array | None = None,
) -> tuple[Any, Any]:  # fmt: skip
    """`wanted` says whether to compute the gradient, and the loss."""
    classes = logits.shape[axis[0]]
    if weight is not None and weight.size != classes:
        raise ValueError(f"weight has shape {weight.shape}, but there are {classes} classes")
    operands: dict[str, Any] = {"weight": for_each_entry(weight, logits, axis), "out": out}
    if targets.ndim < logits.ndim:
        labels, count = _labels(targets, classes, ignore_index, weight)
        operands["label"] = labels[..., None] if axis[0] == labels.ndim else np.expand_dims(labels, axis)
    elif ignore_index is not None:
        raise ValueError("ignore_index needs targets that are class indices, not probabilities")
    else:
        _check_probabilities(targets)
        operands["gradient"], count = targets, math.prod(shape_without(logits, axis))
    operands["gain"] = share = _share(reduction, count)
    if dy is not None:
        operands["gain"] = (
            for_each_line(dy, logits, axis) if reduction == "none" else _one_number(dy, reduction) * share
        )
    if logits.size:
        kernel = "soft_loss" if smoothing or "gradient" in operands else "hard_loss"
        gradient, losses = backend.on_rows(
            kernel, logits, axis, context.dtype, context.is_double, operands, smoothing, wanted
        )
    else:
        gradient, losses = context.nothing(logits, out), np.zeros(shape_without(logits, axis))
    if not wanted[1]:
        return None, gradient
    if reduction == "none":
        return backend.rounded(losses, context.dtype), gradient
    return backend.scaled_sum(losses, share, context.dtype), gradient


@function("softmax_cross_entropy", result="reduced", **_SOFTMAX)
def _softmax_value(
    context: Context, logits: Values, targets: Values, axis: int = -1, *, reduction: Reduction = "mean",
    weight: Values = None, ignore_index: int | None = None, label_smoothing: float = 0.0,
) -> Any:  # fmt: skip
    """-sum(targets * log_softmax(logits)) over `axis`, without a one-hot matrix.

    `targets` are class indices, in the logits' shape without `axis`, or probabilities in the logits' shape. `weight`
    has one for each class. With indices, the mean is weighted too, and leaves out those equal to `ignore_index`.
    """
    options = reduction, weight, ignore_index, label_smoothing
    return _softmax_loss(context, logits, targets, axis, *options, (False, True))[0]


@function("softmax_cross_entropy.value_and_grad", result="reduced", **_SOFTMAX, **_BOTH)
def _softmax_both(
    context: Context, logits: Values, targets: Values, axis: int = -1, *, reduction: Reduction = "mean",
    weight: Values = None, ignore_index: int | None = None, label_smoothing: float = 0.0, out: Array | None = None,
) -> Any:  # fmt: skip
    """The loss, and the gradient of its sum with respect to the logits. `out` is for the gradient."""
    options = reduction, weight, ignore_index, label_smoothing
    return _softmax_loss(context, logits, targets, axis, *options, (True, True), None, out)


@function("softmax_cross_entropy.backward", dy=data("lines"), **_SOFTMAX)
def _softmax_backward(
    context: Context, dy: Values, *, logits: Values, targets: Values, axis: int = -1, reduction: Reduction = "mean",
    weight: Values = None, ignore_index: int | None = None, label_smoothing: float = 0.0, out: Array | None = None,
) -> Any:  # fmt: skip
    """The gradient with respect to the logits. dy has the shape of the loss."""
    options = reduction, weight, ignore_index, label_smoothing
    return _softmax_loss(context, logits, targets, axis, *options, (True, False), dy, out)[1]


def _logistic_operands(logits: Array, targets: Array, weight: Any, pos_weight: Any, out: Any) -> dict[str, Any]:
    if targets.shape != logits.shape and targets.ndim:
        raise ValueError(f"targets has shape {targets.shape}; pass one for each logit, in the shape {logits.shape}")
    _check_probabilities(targets)
    weights = {"weight": 1.0 if weight is None else weight, "pos_weight": 1.0 if pos_weight is None else pos_weight}
    return {"logits": logits, "targets": targets, "out": out, **weights}


@function("sigmoid_cross_entropy", **_SIGMOID)
def _sigmoid_value(
    context: Context, logits: Values, targets: Values, *, reduction: Reduction = "mean", weight: Values = None,
    pos_weight: Values = None,
) -> Any:  # fmt: skip
    """-weight * (pos_weight * targets * log(p) + (1 - targets) * log(1 - p)), for p = sigmoid(logits).

    `targets` are probabilities or booleans in the logits' shape, or one number. Both weights broadcast to it.
    """
    operands = _logistic_operands(logits, targets, weight, pos_weight, None)
    if reduction == "none":
        return backend.elementwise("logistic_loss", operands, context.dtype, context.is_double)
    parts, _ = backend.summed_elementwise("logistic_loss", operands, context.dtype, context.is_double)
    return backend.scaled_sum(parts, _share(reduction, logits.size), context.dtype)


@function("sigmoid_cross_entropy.value_and_grad", **_SIGMOID, **_BOTH)
def _sigmoid_both(
    context: Context, logits: Values, targets: Values, *, reduction: Reduction = "mean", weight: Values = None,
    pos_weight: Values = None, out: Array | None = None,
) -> Any:  # fmt: skip
    """The loss, and the gradient of its sum with respect to the logits. `out` is for the gradient."""
    operands = _logistic_operands(logits, targets, weight, pos_weight, out)
    operands["gain"] = share = _share(reduction, logits.size)
    if reduction == "none":
        operands["out"] = None, out
        return backend.elementwise("logistic_both", operands, context.dtype, context.is_double)
    parts, gradient = backend.summed_elementwise("logistic_both", operands, context.dtype, context.is_double)
    return backend.scaled_sum(parts, share, context.dtype), gradient


@function("sigmoid_cross_entropy.backward", dy=data(), **_SIGMOID)
def _sigmoid_backward(
    context: Context, dy: Values, *, logits: Values, targets: Values, reduction: Reduction = "mean",
    weight: Values = None, pos_weight: Values = None, out: Array | None = None,
) -> Any:  # fmt: skip
    """The gradient with respect to the logits. dy has the shape of the loss."""
    operands = _logistic_operands(logits, targets, weight, pos_weight, out)
    operands["gain"] = dy if reduction == "none" else _one_number(dy, reduction) * _share(reduction, logits.size)
    return backend.elementwise("logistic_slope", operands, context.dtype, context.is_double)


softmax_cross_entropy = with_backward(_softmax_value, _softmax_backward, value_and_grad=_softmax_both)
sigmoid_cross_entropy = with_backward(_sigmoid_value, _sigmoid_backward, value_and_grad=_sigmoid_both)
