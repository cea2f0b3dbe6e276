"""Solve u'' = -pi**2 sin(pi x), with u(0) = u(1) = 0, by training a network on the equation itself.

The loss holds the activation's second derivative, so its gradient needs the third (Lagaris, Likas and Fotiadis, 1998).
"""

import numpy as np

import fastact as fa
from examples.adam import Adam


def solve(activation: fa.Activation = fa.tanh, steps: int = 2000, units: int = 16) -> float:
    """Returns the largest distance from the true solution, sin(pi x)."""
    rng = np.random.default_rng(0)
    x, ends = np.linspace(0, 1, 50)[:, None], np.array([[0.0], [1.0]])
    source = -(np.pi**2) * np.sin(np.pi * x[:, 0])
    w, b, v = rng.normal(0, 2, units), rng.normal(0, 1, units), np.zeros(units)
    adam = Adam([w, b, v], rate=0.01)
    for _ in range(steps):
        second, third = (activation.derivative(x * w + b, order=order) for order in (2, 3))
        residual = (second @ (v * w * w) - source) / len(x)
        at_ends = activation(ends * w + b)
        miss = at_ends @ v
        inside, outside = residual[:, None] * third * v * w * w, activation.backward(miss[:, None] * v, x=ends * w + b)
        dw = (inside * x).sum(0) + 2 * v * w * (residual @ second) + outside[1]
        adam.step([dw, inside.sum(0) + outside.sum(0), w * w * (residual @ second) + miss @ at_ends])
    return float(np.abs(activation(x * w + b) @ v - np.sin(np.pi * x[:, 0])).max())


if __name__ == "__main__":
    print(f"largest error: {solve():.2g}")
