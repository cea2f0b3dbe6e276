"""Adam (Kingma and Ba, 2015) as one fused pass, which the other examples train with."""

from typing import Any

import numpy as np

import fastact as fa


@fa.fuse
def update(value: Any, gradient: Any, mean: Any, square: Any, rate: Any) -> Any:
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
    return value - rate * mean / (np.sqrt(square) + 1e-8), mean, square


def corrected(rate: float, step: int) -> float:
    """The rate that makes up for both moments having started at zero."""
    return rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)


class Adam:
    def __init__(self, parameters: list[Any], rate: float) -> None:
        self.states = [(value, np.zeros_like(value), np.zeros_like(value)) for value in parameters]
        self.rate, self.steps = rate, 0

    def step(self, gradients: list[Any]) -> None:
        self.steps += 1
        rate = corrected(self.rate, self.steps)
        for (value, mean, square), gradient in zip(self.states, gradients, strict=True):
            update(value, gradient, mean, square, rate, out=(value, mean, square))
