"""PyTorch's own kernels, called without autograd's bookkeeping."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.cells import NUMPY_ONLY, Cell
from benchmarks.formulas import FLOOR, GAIN
from benchmarks.inputs import placed

VERSION = torch.__version__
aten, nn = torch.ops.aten, torch._C._nn
type Table = dict[str, Callable[..., Any]]

HALF = torch.tensor(0.5)
OWN: Table = {
    "identity": torch.clone,
    "relu": torch.relu,
    "leaky_relu": nn.leaky_relu,
    "relu6": nn.relu6,
    "hard_sigmoid": nn.hardsigmoid,
    "hard_swish": nn.hardswish,
    "hard_tanh": nn.hardtanh,
    "hard_shrink": functional.hardshrink,
    "soft_shrink": functional.softshrink,
    "threshold": lambda x: torch.threshold(x, 1.0, 0.0),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softsign": functional.softsign,
    "tanh_shrink": functional.tanhshrink,
    "logit": torch.logit,
    "exponential": torch.exp,
    "elu": nn.elu,
    "selu": torch.selu,
    "celu": torch.celu,
    "softplus": functional.softplus,
    "log_sigmoid": functional.logsigmoid,
    "silu": nn.silu,
    "swish": nn.silu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "mish": nn.mish,
}
VALUES: Table = OWN | {
    "heaviside": lambda x: (x >= 0).to(x.dtype),
    "relu_squared": lambda x: torch.relu(x).square(),
    "sparse_plus": lambda x: torch.where(x >= 1, x, torch.relu(x + 1).square() * 0.25),
    "sparse_sigmoid": lambda x: nn.hardtanh_(torch.add(HALF, x, alpha=0.5), 0, 1),
    "normalizable_sigmoid": lambda x: torch.tanh(x.clamp(min=0)),
    "log1mexp": lambda x: torch.log(-torch.expm1(-x)),
    "squareplus": lambda x: (x + (x * x + 4).sqrt()) * 0.5,
    "quick_gelu": lambda x: x * torch.sigmoid(1.702 * x),
}
# As in autograd, which keeps the output for these.
FROM_Y: Table = {
    "sigmoid": lambda y, dy, x=None: aten.sigmoid_backward.default(dy, y),
    "tanh": lambda y, dy, x=None: aten.tanh_backward.default(dy, y),
    "elu": lambda y, dy, x=None: aten.elu_backward.default(dy, 1, 1, 1, True, y),
    "selu": lambda y, dy, x: aten.elu_backward.default(dy, FLOOR / GAIN, GAIN, 1, True, y),
    "normalizable_sigmoid": lambda y, dy, x: aten.threshold_backward.default(aten.tanh_backward.default(dy, y), x, 0),
    "softsign": lambda y, dy, x: y.abs().sub_(1).square_().mul_(dy),
    "tanh_shrink": lambda y, dy, x: (x - y).square_().mul_(dy),
    "exponential": lambda y, dy, x: dy * y,
    "squareplus": lambda y, dy, x: (dy * y).div_(torch.sub(x, y, alpha=2).neg_()),
}
BACKWARD: Table = {
    "identity": lambda x, dy: dy.clone(),
    "heaviside": lambda x, dy: dy * 0,
    "relu": lambda x, dy: aten.threshold_backward.default(dy, x, 0),
    "leaky_relu": lambda x, dy: aten.leaky_relu_backward.default(dy, x, 0.01, False),
    "relu6": lambda x, dy: aten.hardtanh_backward.default(dy, x, 0, 6),
    "relu_squared": lambda x, dy: torch.relu(x).mul_(dy).mul_(2),
    "hard_sigmoid": lambda x, dy: aten.hardsigmoid_backward.default(dy, x),
    "hard_swish": lambda x, dy: aten.hardswish_backward.default(dy, x),
    "hard_tanh": lambda x, dy: aten.hardtanh_backward.default(dy, x, -1, 1),
    "hard_shrink": lambda x, dy: aten.hardshrink_backward.default(dy, x, 0.5),
    "soft_shrink": lambda x, dy: aten.softshrink_backward.default(dy, x, 0.5),
    "threshold": lambda x, dy: aten.threshold_backward.default(dy, x, 1),
    "sparse_plus": lambda x, dy: nn.hardsigmoid(x * 3).mul_(dy),
    "sparse_sigmoid": lambda x, dy: aten.hardtanh_backward.default(dy, x, -1, 1).mul_(0.5),
    "sigmoid": lambda x, dy: FROM_Y["sigmoid"](torch.sigmoid(x), dy),
    "tanh": lambda x, dy: FROM_Y["tanh"](torch.tanh(x), dy),
    "normalizable_sigmoid": lambda x, dy: aten.threshold_backward.default(FROM_Y["tanh"](torch.tanh(x), dy), x, 0),
    "softsign": lambda x, dy: dy / x.abs().add_(1).square_(),
    "tanh_shrink": lambda x, dy: torch.tanh(x).square_().mul_(dy),
    "logit": lambda x, dy: aten.logit_backward.default(dy, x),
    "exponential": lambda x, dy: torch.exp(x).mul_(dy),
    "log1mexp": lambda x, dy: dy / torch.expm1(x),
    "elu": lambda x, dy: aten.elu_backward.default(dy, 1, 1, 1, False, x),
    "selu": lambda x, dy: aten.elu_backward.default(dy, FLOOR / GAIN, GAIN, 1, False, x),
    "softplus": lambda x, dy: aten.softplus_backward.default(dy, x, 1, 20),
    "log_sigmoid": lambda x, dy: torch.neg(x).sigmoid_().mul_(dy),
    "squareplus": lambda x, dy: (x * x).add_(4).rsqrt_().mul_(x).add_(1).mul_(0.5).mul_(dy),
    "silu": lambda x, dy: aten.silu_backward.default(dy, x),
    "gelu": lambda x, dy: aten.gelu_backward.default(dy, x),
    "gelu_tanh": lambda x, dy: aten.gelu_backward.default(dy, x, approximate="tanh"),
    "quick_gelu": lambda x, dy: aten.silu_backward.default(dy, 1.702 * x),
    "mish": lambda x, dy: aten.mish_backward.default(dy, x),
}


def _function(cell: Cell, x: Any) -> Callable[..., Any]:
    name, forward = cell.function, cell.part == "value"
    if cell.is_softmax:
        backward = torch._softmax_backward_data if name == "softmax" else torch._log_softmax_backward_data
        axis = cell.axis
        return partial(getattr(torch, name), dim=axis) if forward else lambda y, dy: backward(dy, y, axis, y.dtype)
    if name == "glu":
        return functional.glu if forward else lambda x, dy: aten.glu_backward.default(dy, x, -1)
    if cell.group == "gated":
        f, slope = (table["silu" if name == "swiglu" else "gelu"] for table in (VALUES, BACKWARD))
        return (lambda g, v: f(g).mul_(v)) if forward else lambda g, v, dy: (slope(g, dy).mul_(v), f(g).mul_(dy))
    if name == "dense":
        return lambda x, w, b: functional.gelu(torch.addmm(b, x, w))
    if cell.variant.startswith("slope"):
        if cell.variant.endswith("column"):
            return torch.prelu
        return lambda x, slope: torch.prelu(x[None], slope[:, 0])[0]
    if cell.variant in ("out", "in place"):
        return partial(VALUES[name], out=torch.empty_like(x) if cell.variant == "out" else x)
    if cell.variant == "integers":
        return lambda x: VALUES[name](x.double())
    if cell.part == "derivative":
        return partial(BACKWARD[name], dy=torch.ones_like(x))
    return (VALUES if forward else FROM_Y if cell.part == "from y" else BACKWARD)[name]


def tensor(array: Any) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(placed(array).view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(placed(array))


def _with_gradient(loss: Callable[..., Any], x: Any, targets: Any) -> Any:
    value = loss(x := x.detach().requires_grad_(), targets)
    return value.detach(), torch.autograd.grad(value, x)


def cross_entropy(x: Any, targets: Any) -> Any:
    logs = torch.log_softmax(x, -1)
    loss = functional.nll_loss(logs, targets)
    return loss, logs.exp_().scatter_add_(1, targets[:, None], x.new_full((len(x), 1), -1)).div_(len(x))


def _rms_norm_backward(x: Any, weight: Any, dy: Any, inverse: Any) -> Any:
    scores, dx = x * inverse, dy * weight
    return dx.sub_(scores * (dx * scores).mean(-1, keepdim=True)).mul_(inverse), (dy * scores).sum(0)


def _on_rows(cell: Cell, x: Any, *others: Any) -> Iterator[partial[Any]]:
    """A backward pass has what its forward pass saved."""
    name, shape = cell.function, x.shape[-1:]
    if name == "causal_softmax":
        yield partial(lambda x, mask: torch.softmax(x + mask, -1), x, *others)
    elif name == "softmax_cross_entropy":
        yield partial(cross_entropy, x, *others)
        yield partial(_with_gradient, functional.cross_entropy, x, *others)
    elif name == "sigmoid_cross_entropy":
        loss = functional.binary_cross_entropy_with_logits
        yield partial(lambda x, targets: (loss(x, targets), torch.sigmoid(x).sub_(targets).div_(x.numel())), x, *others)
    elif cell.part == "value":
        yield partial(getattr(torch, name), x, shape, *others, 1e-5 if name == "layer_norm" else 1e-6)
    elif name == "layer_norm":
        *affine, dy = others
        _, mean, inverse = torch.native_layer_norm(x, shape, *affine, 1e-5)
        yield partial(aten.native_layer_norm_backward.default, dy, x, shape, mean, inverse, *affine, [True] * 3)
    else:
        yield partial(_rms_norm_backward, x, *others, (torch.linalg.vecdot(x, x)[:, None] / shape[0] + 1e-6).rsqrt())
        leaves = [x.detach().requires_grad_(), others[0].detach().requires_grad_()]
        y = torch.rms_norm(leaves[0], shape, leaves[1], 1e-6)
        yield partial(torch.autograd.grad, y, leaves, others[1], True)


def enters(cell: Cell) -> bool:
    return cell.group not in (*NUMPY_ONLY, "formulas")


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[partial[Any]]:
    """The first is the one that `torch.compile` is given."""
    x, *others = map(tensor, inputs.values())
    if cell.group == "rows" and not cell.is_softmax:
        yield from _on_rows(cell, x, *others)
        return
    if cell.is_training and cell.function in FROM_Y:
        yield partial(FROM_Y[cell.function], VALUES[cell.function](x), *others, x)
    yield partial(_function(cell, cell.view(x)), cell.view(x), *others)
