"""JAX, compiled by XLA for each cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax import nn

from benchmarks.cells import Cell, Run
from benchmarks.published import PUBLISHED

VERSION = jax.__version__
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

LIBRARY = SimpleNamespace(**vars(jnp), erf=jax.scipy.special.erf)
VALUES: dict[str, Callable[..., Any]] = {
    "identity": lambda x: x * 1,
    "heaviside": lambda x: (x >= 0).astype(x.dtype),
    "relu_squared": lambda x: nn.relu(x) ** 2,
    "hard_shrink": lambda x: jnp.where(abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - jnp.clip(x, -0.5, 0.5),
    "threshold": lambda x: jnp.where(x > 1, x, 0),
    "normalizable_sigmoid": lambda x: jnp.tanh(nn.relu(x)),
    "softsign": nn.soft_sign,
    "tanh_shrink": lambda x: x - jnp.tanh(x),
    "logit": jax.scipy.special.logit,
    "exponential": jnp.exp,
    "gelu": partial(nn.gelu, approximate=False),
    "gelu_tanh": partial(nn.gelu, approximate=True),
    "quick_gelu": lambda x: x * nn.sigmoid(1.702 * x),
    "swiglu": lambda gate, value: nn.silu(gate) * value,
    "geglu": lambda gate, value: nn.gelu(gate, approximate=False) * value,
    "dense": lambda x, w, b: nn.gelu(x @ w + b, approximate=False),
    "causal_softmax": lambda x, mask: nn.softmax(x + mask),
    "layer_norm": lambda x, weight, bias: nn.standardize(x, epsilon=1e-5) * weight + bias,
    "rms_norm": lambda x, weight: x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight,
    "softmax_cross_entropy": lambda x, t: (nn.logsumexp(x, -1) - jnp.take_along_axis(x, t[:, None], -1)[:, 0]).mean(),
    "sigmoid_cross_entropy": lambda x, t: (nn.softplus(x) - t * x).mean(),
}


def value_of(name: str) -> Callable[..., Any]:
    return VALUES.get(name) or getattr(nn, name)


def _function(cell: Cell) -> Callable[..., Any]:
    if cell.group == "formulas":
        value, slope = (partial(formula, LIBRARY) for formula in PUBLISHED[cell.function])
        return value if cell.part == "value" else lambda x, dy: dy * slope(x)
    f = partial(value_of(cell.function), axis=cell.axis) if cell.is_softmax else value_of(cell.function)
    if cell.part == "from y":
        return {
            "sigmoid": lambda y, dy: dy * y * (1 - y),
            "tanh": lambda y, dy: dy * (1 - y * y),
            "elu": lambda y, dy: dy * jnp.minimum(y + 1, 1),
            "softmax": lambda y, dy: y * (dy - (dy * y).sum(cell.axis, keepdims=True)),
            "log_softmax": lambda y, dy: dy - jnp.exp(y) * dy.sum(cell.axis, keepdims=True),
        }[cell.function]
    if cell.part == "both":
        return jax.value_and_grad(f)
    if cell.part == "derivative":
        return jax.grad(lambda x: f(x).sum())
    if cell.part == "backward":
        return lambda *arrays: jax.vjp(f, *arrays[:-1])[1](arrays[-1])[slice(None) if len(arrays) > 2 else 0]
    return lambda x, *others: f(cell.view(x).astype(cell.dtype), *others)


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    if cell.group in ("radial", "scaling", "outliers") or cell.variant == "out":  # JAX has no out=.
        return
    arrays = [jnp.array(array) for array in inputs.values()]
    if cell.variant == "in place":
        donating = jax.jit(_function(cell), donate_argnums=0)
        yield lambda: (arrays.append(donating(arrays.pop()).block_until_ready()), arrays[0])[1]
        return
    compiled = jax.jit(_function(cell))
    if (len(arrays) > 2 and cell.part == "backward") or cell.part == "both":
        yield lambda: jax.block_until_ready(compiled(*arrays))
    else:
        yield lambda: compiled(*arrays).block_until_ready()
