"""Measure the catalogue's second derivatives against mpmath, from the middle to where the tails underflow."""

from functools import cache
from typing import Any

import numpy as np
from mpmath import mp, mpf

import fastact
from tests.definitions import DEFINITIONS, Dual, dual
from tools.ulp import ulp_error

BOUND = 16
_CROSSES_ZERO = ("silu", "swish", "gelu", "gelu_tanh", "quick_gelu", "mish")


def _exact(activation: Any, x: float) -> float:
    """A difference of exact slopes. They may agree in the first thousand bits."""
    with mp.workprec(1500):
        step = mpf(x) * mpf(2) ** -100
        above, below = (
            dual(DEFINITIONS[activation.name](Dual(x + shift, 1), **activation.parameters)).slope
            for shift in (step, -step)
        )
        return float((above - below) / (2 * step))


@cache
def _table(activation: Any, dtype: Any, count: int) -> tuple[Any, Any]:
    rng, reach = np.random.default_rng(0), 100 if dtype == np.float32 else 720
    if activation.name == "logit":
        x = fastact.sigmoid(rng.uniform(-15, 15, 4 * count))
    else:
        sizes = [rng.uniform(0, high, count) for high in (5, reach**0.5 * 1.5, reach)] + [
            np.geomspace(1.1e-9, 1.1e9, count)
        ]
        x = np.concatenate(sizes) * rng.choice([-1, 1], 4 * count) / (activation.parameters.get("beta") or 1)
    x = abs(x) if activation.name == "log1mexp" else x
    is_unbounded = activation.name in ("exponential", "celu")  # Their definitions stop growing far out.
    x = (x[abs(x) < 1e4] if is_unbounded else x).astype(dtype)
    return x, np.array([_exact(activation, value) for value in x.tolist()])


@np.errstate(all="ignore")
def errors(activation: Any, dtype: Any, count: int = 25) -> tuple[Any, Any]:
    """Inputs, and the error at each in ULP: of 0.25 around a root, and of at least 2**20 smallest normal numbers."""
    (x, exact), beta = _table(activation, dtype, count), activation.parameters.get("beta", 1)
    is_near_root = (activation.name in _CROSSES_ZERO) & (abs(x * beta) <= 4)
    floor = np.where(is_near_root, 0.25 * abs(beta), float(np.finfo(dtype).smallest_normal) * 2**20)
    return x, ulp_error(activation.derivative(x, order=2), exact, floor)


def main() -> None:
    print("| Second derivative | float32 | float64 |\n|---|--:|--:|")
    for name in fastact.names():
        worst = []
        for dtype in (np.float32, np.float64):
            found = []
            for backend in fastact.available_backends()[:-1]:
                fastact.set_backend(backend)
                found.append(errors(fastact.get(name), dtype, 250)[1].max())
            worst.append(max(found))
        if max(worst) > 0.5:
            print(f"| `{name}` | {worst[0]:.1f} | {worst[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
