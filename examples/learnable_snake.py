"""Fit a wave with a network of Snake units (Ziyin, Hartwig and Ueda, 2020), each of which learns its frequency."""

from typing import Any

import numpy as np

import fastact as fa
from examples.adam import Adam


@fa.define
def snake(x: Any, a: Any = 1.0) -> Any:
    """Periodic, with a linear trend."""
    return x + np.sin(a * x) ** 2 / a


def fit(learns_frequencies: bool = True, steps: int = 600, units: int = 8) -> float:
    """Returns the mean squared error."""
    rng = np.random.default_rng(0)
    x = np.linspace(-2, 2, 200)[:, None]
    target = np.sin(4 * x[:, 0]) + x[:, 0] / 2
    w1, b1, a, w2 = rng.normal(0, 0.7, (1, units)), rng.normal(0, 1, units), np.ones(units), np.zeros(units)
    adam = Adam([w1, b1, a, w2], rate=0.02)
    for _ in range(steps):
        z, through_first = fa.dense.vjp(x, w1, b1)
        y, through_second = fa.dense.vjp(snake(z, a), w2)
        dhidden, dw2, _ = through_second(2 * (y - target) / len(x))
        dz, da = snake.backward(dhidden, x=z, a=a, wrt=("x", "a"))
        adam.step([*through_first(dz, wrt=("weights", "bias")), da * learns_frequencies, dw2])
    return float(np.mean((y - target) ** 2))


if __name__ == "__main__":
    print(f"mean squared error: {fit(False):.2g} with fixed frequencies, {fit():.2g} with learnt ones")
