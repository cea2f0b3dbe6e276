"""Measure vanishing gradients and dying ReLUs in a deep stack, and plot them to the file given."""

import sys
from typing import Any

import numpy as np
from matplotlib import pyplot

import fastact as fa

DEPTH, WIDTH = 12, 64
RATES = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1)


def new_stack(activation: str) -> tuple[Any, Any, Any, Any]:
    """Inputs, targets, weights and biases. Rectifiers get He's initial scale, and the rest LeCun's."""
    rng = np.random.default_rng(0)
    gain = 2 if "relu" in activation else 1
    x = rng.standard_normal((256, WIDTH))
    return x, np.sin(x), rng.standard_normal((DEPTH, WIDTH, WIDTH)) * (gain / WIDTH) ** 0.5, np.zeros((DEPTH, WIDTH))


def gradients(activation: str, x: Any, target: Any, weights: Any, biases: Any) -> tuple[list[Any], Any, Any]:
    """Each layer's input, and the gradients of the squared error."""
    inputs = [x]
    for w, b in zip(weights, biases, strict=True):
        inputs.append(fa.dense(inputs[-1], w, b, activation))
    dy, dweights, dbiases = (inputs.pop() - target) / len(x), np.empty_like(weights), np.empty_like(biases)
    for i in reversed(range(DEPTH)):
        dy, dweights[i], dbiases[i] = fa.dense.backward(
            dy, x=inputs[i], weights=weights[i], bias=biases[i], activation=activation
        )
    return inputs, dweights, dbiases


def gradient_sizes(activation: str) -> Any:
    """The size of each layer's gradient before training, as a share of the last layer's."""
    sizes = np.linalg.norm(gradients(activation, *new_stack(activation))[1], axis=(1, 2))
    return sizes / sizes[-1]


def dead_share(activation: str, rate: float) -> float:
    """The share of all units that are dead after ten steps along the gradient's sign, like Adam's first steps."""
    x, target, weights, biases = new_stack(activation)
    for _ in range(10):
        inputs, dweights, dbiases = gradients(activation, x, target, weights, biases)
        weights, biases = weights - rate * np.sign(dweights), biases - rate * np.sign(dbiases)
    inputs = gradients(activation, x, target, weights, biases)[0]
    layers = zip(inputs, weights, biases, strict=True)
    return float(np.mean([fa.diagnose(activation, fa.dense(h, w, b)).dead for h, w, b in layers]))


def draw(path: str) -> None:
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for activation, color in (("sigmoid", "C0"), ("tanh", "C1"), ("relu", "C2")):
        left.semilogy(range(1, DEPTH + 1), gradient_sizes(activation), "o-", color=color, label=activation)
    left.set(title="Gradient, relative to the last layer's", xlabel="layer")
    for activation, color in (("relu", "C2"), ("leaky_relu", "C3")):
        shares = [100 * dead_share(activation, rate) for rate in RATES]
        right.plot(list(map(str, RATES)), shares, "o-", color=color, label=activation)
    right.set(title="Dead units after ten steps (%)", xlabel="learning rate")
    left.legend()
    right.legend()
    figure.savefig(path, dpi=100)
    pyplot.close(figure)


if __name__ == "__main__":
    draw(sys.argv[1] if len(sys.argv) > 1 else "deep_stack.png")
