"""What the programs are made of, in careful plain NumPy. The other libraries replace what they have their own way for.

A method may overwrite a product that it is given.
"""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from benchmarks import formulas, training
from examples.adam import corrected


@lru_cache(maxsize=1)
def causal_mask(queries: int, keys: int) -> Any:
    return np.triu(np.full((queries, keys), -np.inf, np.float32), keys - queries + 1)


class Library:
    version = np.__version__
    arrays: Any = np

    def __init__(self) -> None:
        self.matmul_seconds = 0.0

    def timed(self, product: Callable[..., Any], *operands: Any, out: Any = None) -> Any:
        start = time.perf_counter()
        result = product(*operands, out=out)
        self.matmul_seconds += time.perf_counter() - start
        return result

    def matmul(self, a: Any, b: Any, out: Any = None) -> Any:
        return self.timed(self.arrays.matmul, a, b, out=out)

    def array(self, array: np.ndarray) -> Any:
        return array.copy("K")

    def empty(self, *shape: int) -> Any:
        return self.arrays.empty(shape, dtype=self.arrays.float32)

    def linear(self, x: Any, weights: Any, bias: Any) -> Any:
        z = self.matmul(x, weights)
        z += bias
        return z

    def add_linear(self, residual: Any, x: Any, weights: Any, bias: Any = None) -> Any:
        residual += self.matmul(x, weights) if bias is None else self.linear(x, weights, bias)
        return residual

    def linear_gelu(self, x: Any, weights: Any, bias: Any, approximate: str) -> Any:
        z = self.linear(x, weights, bias)
        z *= 0.5 + 0.5 * (np.tanh(formulas.cubic(z)) if approximate == "tanh" else special.erf(z * 0.5**0.5))
        return z

    def swiglu(self, gate: Any, value: Any) -> Any:
        value *= gate / (1 + np.exp(-gate))
        return value

    def rms_norm(self, x: Any, weight: Any, eps: float) -> Any:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight

    def layer_norm(self, x: Any, weight: Any, bias: Any, eps: float) -> Any:
        y = self.rms_norm(x - x.mean(-1, keepdims=True), weight, eps)
        y += bias
        return y

    def rotate(self, x: Any, cos: Any, sin: Any) -> Any:
        """The rotary embedding of Su et al. (2021), in place. Each pair is an entry of either half of the last axis."""
        a, b = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
        a[...], b[...] = a * cos - b * sin, b * cos + a * sin
        return x

    def softmax(self, scores: Any, padding: Any) -> Any:
        """Causal, unless there is a padding mask to add."""
        if padding is not None or scores.shape[-2] > 1:
            scores += causal_mask(*scores.shape[-2:]) if padding is None else padding
        scores -= scores.max(-1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(-1, keepdims=True)
        return scores

    def attend(self, queries: Any, keys: Any, values: Any, padding: Any = None) -> Any:
        """From (batch, heads, tokens, size) to a row for each token. Queries come scaled, and may share keys."""
        batch, heads, tokens, size = queries.shape
        grouped, merged = (batch, keys.shape[1], -1, tokens, size), self.empty(batch, tokens, heads, size)
        shares = self.softmax(self.matmul(queries.reshape(grouped), keys[:, :, None].mT), padding)
        self.matmul(shares, values[:, :, None], out=merged.swapaxes(1, 2).reshape(grouped))
        return merged.reshape(batch * tokens, -1)

    def hidden_layer(self, x: Any, weights: Any, bias: Any) -> tuple[Any, Any]:
        """With GELU's tanh form. Also gives what its backward pass needs."""
        return training.ACTIVATIONS["gelu_tanh"](self.linear(x, weights, bias))

    def hidden_backward(self, kept: Any, dy: Any) -> Any:
        dy *= kept
        return dy

    def cross_entropy(self, logits: Any, labels: Any) -> tuple[Any, Any]:
        """The mean loss, and its gradient."""
        return formulas.cross_entropy(logits, labels)

    def lstm_cell(self, gates: list[Any], c: Any, h: Any) -> tuple[Any, Any]:
        """Writes h. Gives the new c, and what its backward pass needs."""
        i, f, o, g = *(formulas.sigmoid(gates[k]) for k in (0, 1, 3)), np.tanh(gates[2])
        new = f * c + i * g
        np.multiply(o, squashed := np.tanh(new), out=h)
        return new, (i, f, g, o, c, squashed)

    def lstm_cell_backward(self, kept: Any, dh: Any, dc: Any) -> tuple[Any, ...]:
        """The gradients of the four gates and of the old c."""
        i, f, g, o, c, squashed = kept
        dc = dc + dh * o * (1 - squashed * squashed)
        return dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o), dc * f

    def lstm(self, x: Any, weights: Any) -> tuple[Any, Callable[[Any], Any]]:
        """Each step's h, and a function from their gradients to the weights', whose rows meet x, a 1 and the last h."""
        (steps, batch, features), units = x.shape, weights.shape[1] // 4
        rows, history = self.empty(steps + 1, batch, len(weights)), []
        rows[:-1, :, :features], rows[:, :, features], rows[0, :, -units:] = x, 1, 0
        c = zeros = self.arrays.zeros_like(rows[0, :, -units:])
        for step in range(steps):
            z = self.matmul(rows[step], weights)
            c, kept = self.lstm_cell(
                [z[:, k * units : (k + 1) * units] for k in range(4)], c, rows[step + 1, :, -units:]
            )
            history.append(kept)

        def pullback(dhidden: Any) -> Any:
            dz, dc = self.empty(steps, batch, 4 * units), zeros
            for step in reversed(range(steps)):
                *dgates, dc = self.lstm_cell_backward(history[step], dhidden[step], dc)
                self.arrays.concatenate(dgates, axis=1, out=dz[step])
                if step:
                    self.add_linear(dhidden[step - 1], dz[step], weights[-units:].T)
            return self.matmul(rows[:-1].reshape(steps * batch, -1).T, dz.reshape(steps * batch, -1))

        return rows[1:, :, -units:], pullback

    def adam(self, value: Any, gradient: Any, mean: Any, square: Any, step: int, rate: float) -> None:
        mean *= 0.9
        mean += 0.1 * gradient
        square *= 0.999
        square += 0.001 * gradient**2
        value -= corrected(rate, step) * mean / (np.sqrt(square) + 1e-8)
