"""The programs on PyTorch's own kernels, without autograd's bookkeeping."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.peers.torch import cross_entropy
from benchmarks.programs import with_numpy

aten = torch.ops.aten


class Library(with_numpy.Library):
    """`addmm` adds a bias or a residual inside the matmul, so that counts as matmul time."""

    version = torch.__version__
    arrays = torch

    def array(self, array: np.ndarray) -> Any:
        return torch.tensor(array)

    def linear(self, x: Any, weights: Any, bias: Any) -> Any:
        return self.timed(torch.addmm, bias, x, weights)

    def add_linear(self, residual: Any, x: Any, weights: Any, bias: Any = None) -> Any:
        if bias is None:
            return self.timed(torch.addmm, residual, x, weights, out=residual)
        return residual.add_(self.linear(x, weights, bias))

    def linear_gelu(self, x: Any, weights: Any, bias: Any, approximate: str) -> Any:
        return torch._C._nn.gelu_(self.linear(x, weights, bias), approximate=approximate)

    def swiglu(self, gate: Any, value: Any) -> Any:
        return functional.silu(gate, inplace=True).mul_(value)

    def rms_norm(self, x: Any, weight: Any, eps: float) -> Any:
        return torch.rms_norm(x, weight.shape, weight, eps)

    def layer_norm(self, x: Any, weight: Any, bias: Any, eps: float) -> Any:
        return torch.layer_norm(x, weight.shape, weight, bias, eps)

    def rotate(self, x: Any, cos: Any, sin: Any) -> Any:
        a, b = x.chunk(2, -1)
        turned = a * sin
        a.mul_(cos).addcmul_(b, sin, value=-1)
        torch.addcmul(turned, b, cos, out=b)
        return x

    def softmax(self, scores: Any, padding: Any) -> Any:
        if padding is not None or scores.shape[-2] > 1:
            scores += torch.from_numpy(with_numpy.causal_mask(*scores.shape[-2:])) if padding is None else padding
        return torch.softmax(scores, -1, out=scores)

    def hidden_layer(self, x: Any, weights: Any, bias: Any) -> tuple[Any, Any]:
        z = self.linear(x, weights, bias)
        return functional.gelu(z, approximate="tanh"), z

    def hidden_backward(self, kept: Any, dy: Any) -> Any:
        return aten.gelu_backward.grad_input(dy, kept, approximate="tanh", grad_input=dy)

    def cross_entropy(self, logits: Any, labels: Any) -> tuple[Any, Any]:
        return cross_entropy(logits, labels)

    def lstm_cell(self, gates: list[Any], c: Any, h: Any) -> tuple[Any, Any]:
        i, f, g, o = gates[0].sigmoid_(), gates[1].sigmoid_(), gates[2].tanh_(), gates[3].sigmoid_()
        new = (f * c).addcmul_(i, g)
        torch.mul(o, squashed := new.tanh(), out=h)
        return new, (i, f, g, o, c, squashed)

    def lstm_cell_backward(self, kept: Any, dh: Any, dc: Any) -> tuple[Any, ...]:
        (i, f, g, o, c, squashed), sigmoid, tanh = kept, aten.sigmoid_backward.default, aten.tanh_backward.default
        dc = tanh(dh * o, squashed).add_(dc)
        return sigmoid(dc * g, i), sigmoid(dc * c, f), tanh(dc * i, g), sigmoid(dh * squashed, o), dc * f

    def adam(self, value: Any, gradient: Any, mean: Any, square: Any, step: int, rate: float) -> None:
        # The others add eps before they correct the bias.
        torch._fused_adam_(
            [value], [gradient], [mean], [square], [], [torch.tensor(float(step))], lr=rate, beta1=0.9, beta2=0.999,
            weight_decay=0.0, eps=1e-8 / (1 - 0.999**step) ** 0.5, amsgrad=False, maximize=False,
        )  # fmt: skip


class Fused(Library):
    """With PyTorch's own attention and LSTM. Their matmuls cannot be timed apart, so this counts only for the whole."""

    def attend(self, queries: Any, keys: Any, values: Any, padding: Any = None) -> Any:
        mask, is_causal = None if padding is None else padding[:, 0], padding is None and queries.shape[2] > 1
        heads = functional.scaled_dot_product_attention(
            queries, keys, values, mask, 0, is_causal, scale=1, enable_gqa=True
        )
        return heads.transpose(1, 2).flatten(2).flatten(0, 1)

    def lstm(self, x: Any, weights: Any) -> tuple[Any, Callable[[Any], Any]]:
        (_, batch, features), units = x.shape, weights.shape[1] // 4
        parts = weights[:features].T, weights[-units:].T, weights[features], torch.zeros(4 * units)
        parts, zeros = [part.contiguous().requires_grad_() for part in parts], torch.zeros(1, batch, units)
        hidden = torch.lstm(x, (zeros, zeros), parts, True, 1, 0.0, True, False, False)[0]

        def pullback(dhidden: Any) -> Any:
            dinput, drecurrent, dbias = torch.autograd.grad(hidden, parts[:3], dhidden)
            return torch.cat([dinput.T, dbias[None], drecurrent.T])

        return hidden.detach(), pullback
