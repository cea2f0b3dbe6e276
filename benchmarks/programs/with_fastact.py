"""The programs with fastact for everything between NumPy's matmuls."""

from typing import Any

import fastact as fa
from benchmarks.programs import with_numpy
from examples import adam, lstm

add = fa.fuse(lambda a, b: a + b)
add_three = fa.fuse(lambda residual, z, bias: residual + z + bias)
rotated = fa.fuse(lambda a, b, cos, sin: (a * cos - b * sin, b * cos + a * sin))
BIASED_GELU = {
    "none": fa.fuse(lambda z, bias: fa.gelu(z + bias)),
    "tanh": fa.fuse(lambda z, bias: fa.gelu_tanh(z + bias)),
}


class Library(with_numpy.Library):
    version = f"{fa.__version__} ({fa.get_backend()})"

    def linear(self, x: Any, weights: Any, bias: Any) -> Any:
        z = self.matmul(x, weights)
        return add(z, bias, out=z)

    def add_linear(self, residual: Any, x: Any, weights: Any, bias: Any = None) -> Any:
        z = self.matmul(x, weights)
        return add(residual, z, out=residual) if bias is None else add_three(residual, z, bias, out=residual)

    def linear_gelu(self, x: Any, weights: Any, bias: Any, approximate: str) -> Any:
        z = self.matmul(x, weights)
        return BIASED_GELU[approximate](z, bias, out=z)

    def swiglu(self, gate: Any, value: Any) -> Any:
        return fa.swiglu(gate, value, out=value)

    def rms_norm(self, x: Any, weight: Any, eps: float) -> Any:
        return fa.rms_norm(x, weight, eps=eps)

    def layer_norm(self, x: Any, weight: Any, bias: Any, eps: float) -> Any:
        return fa.layer_norm(x, weight, bias, eps=eps)

    def rotate(self, x: Any, cos: Any, sin: Any) -> Any:
        a, b = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
        rotated(a, b, cos, sin, out=(a, b))
        return x

    def softmax(self, scores: Any, padding: Any) -> Any:
        return fa.softmax(scores, bias=padding, causal=padding is None, out=scores)

    def hidden_layer(self, x: Any, weights: Any, bias: Any) -> tuple[Any, Any]:
        z = self.linear(x, weights, bias)
        return fa.gelu_tanh(z), z

    def hidden_backward(self, kept: Any, dy: Any) -> Any:
        return fa.gelu_tanh.backward(dy, x=kept, out=dy)

    def cross_entropy(self, logits: Any, labels: Any) -> tuple[Any, Any]:
        return fa.softmax_cross_entropy.value_and_grad(logits, labels, out=logits)

    def lstm_cell(self, gates: list[Any], c: Any, h: Any) -> tuple[Any, Any]:
        return lstm.lstm_cell(*gates, c, out=(h, self.empty(*c.shape)))[1], (*gates, c)

    def lstm_cell_backward(self, kept: Any, dh: Any, dc: Any) -> tuple[Any, ...]:
        i, f, g, o, c = kept
        return lstm.lstm_cell.backward((dh, dc), i=i, f=f, g=g, o=o, c=c)

    def adam(self, value: Any, gradient: Any, mean: Any, square: Any, step: int, rate: float) -> None:
        adam.update(value, gradient, mean, square, adam.corrected(rate, step), out=(value, mean, square))
