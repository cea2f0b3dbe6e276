"""JAX, compiled by XLA for each cell."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax import nn

from benchmarks.cells import NUMPY_ONLY, Cell, Run
from benchmarks.formulas import backward_from_y, trains_from_y
from benchmarks.inputs import placed
from benchmarks.published import PUBLISHED

VERSION = jax.__version__
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

LIBRARY = SimpleNamespace(**vars(jnp), erf=jax.scipy.special.erf)
OWN: dict[str, Callable[..., Any]] = vars(nn) | {
    "softsign": nn.soft_sign,
    "logit": jax.scipy.special.logit,
    "exponential": jnp.exp,
    "gelu": partial(nn.gelu, approximate=False),
    "gelu_tanh": partial(nn.gelu, approximate=True),
}
VALUES: dict[str, Callable[..., Any]] = OWN | {
    "identity": lambda x: x * 1,
    "heaviside": lambda x: (x >= 0).astype(x.dtype),
    "relu_squared": lambda x: nn.relu(x) ** 2,
    "hard_shrink": lambda x: jnp.where(abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - jnp.clip(x, -0.5, 0.5),
    "threshold": lambda x: jnp.where(x > 1, x, 0),
    "normalizable_sigmoid": lambda x: jnp.tanh(nn.relu(x)),
    "tanh_shrink": lambda x: x - jnp.tanh(x),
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


def _function(cell: Cell) -> Callable[..., Any]:
    if cell.group == "formulas":
        value, slope = (partial(formula, LIBRARY) for formula in PUBLISHED[cell.function])
        return value if cell.part == "value" else lambda x, dy: dy * slope(x)
    f = partial(VALUES[cell.function], axis=cell.axis) if cell.is_softmax else VALUES[cell.function]
    if cell.part == "from y":
        return {
            "softmax": lambda y, dy: y * (dy - (dy * y).sum(cell.axis, keepdims=True)),
            "log_softmax": lambda y, dy: dy - jnp.exp(y) * dy.sum(cell.axis, keepdims=True),
        }.get(cell.function) or backward_from_y(cell.function, jnp)
    if cell.part == "both":
        return jax.value_and_grad(f)
    if cell.part == "derivative":
        return jax.grad(lambda x: f(x).sum())
    if cell.part == "backward":
        return lambda *arrays: jax.vjp(f, *arrays[:-1])[1](arrays[-1])[slice(None) if len(arrays) > 2 else 0]
    return lambda x, *others: f(cell.view(x).astype(cell.dtype), *others)


def enters(cell: Cell) -> bool:
    return cell.group not in NUMPY_ONLY and cell.variant != "out"  # JAX has no out=.


def spellings(cell: Cell, inputs: dict[str, Any]) -> Iterator[Run]:
    arrays = [jax.device_put(placed(array), may_alias=True) for array in inputs.values()]
    if cell.variant == "in place":
        donating, arrays = jax.jit(_function(cell), donate_argnums=0), [jnp.array(inputs["x"])]
        yield lambda: (arrays.append(donating(arrays.pop()).block_until_ready()), arrays[0])[1]
        return
    if trains_from_y(cell):
        (x, dy), from_y = arrays, jax.jit(backward_from_y(cell.function, jnp))
        y = jax.jit(VALUES[cell.function])(x)
        yield lambda: from_y(y, dy, x).block_until_ready()
    compiled = jax.jit(_function(cell))
    if (len(arrays) > 2 and cell.part == "backward") or cell.part == "both":
        yield lambda: jax.block_until_ready(compiled(*arrays))
    else:
        yield lambda: compiled(*arrays).block_until_ready()
