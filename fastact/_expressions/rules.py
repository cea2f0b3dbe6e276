"""The slope of each operation by each of its arguments, in forms that keep their relative accuracy in the tails."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from fastact._expressions.graph import Node, node

type Rule = Callable[..., tuple[Any, ...]]


class _Kernels:
    def __getattr__(self, name: str) -> Callable[..., Node]:
        return partial(node, name)


k = _Kernels()
_CUBIC_GAIN = 2 * math.sqrt(2 / math.pi)


def flat(x: Node) -> Node:
    """0, but NaN where x is."""
    return k.heaviside_slope(x, 0)


def _on_left(x: Node, slope: Node) -> Node:
    return k.choose(k.greater(x, 0), 0, slope)


def _on_right(x: Node, slope: Node) -> Node:
    return k.choose(k.less(x, 0), 0, slope)


def _bounds(x: Node, low: Node, high: Node) -> tuple[Any, ...]:
    """x has slope 1 at both bounds."""
    above = k.maximum(k.greater(x, high), k.greater(low, high))
    return k.greater_equal(x, low) * (1 - above), k.less(x, low) * (1 - above), above


def _power(x: Node, y: Node) -> tuple[Any, ...]:
    return y * raised(x, y - 1), k.power(x, y) * k.log(x)


def raised(x: Node, y: Node) -> Node:
    """By multiplying, as far as that stays within 4 ULP."""
    simple: dict[float, Callable[[], Node]] = {
        1: lambda: x,
        2: lambda: k.square(x),
        3: lambda: k.multiply(k.square(x), x),
        4: lambda: k.square(k.square(x)),
        0.5: lambda: k.square_root(x),
        -1: lambda: k.divide(1, x),
        -2: lambda: k.square(k.divide(1, x)),
    }
    return simple[y.detail]() if y.is_constant() and y.detail in simple else k.power(x, y)


ELEMENTARY: dict[str, Rule] = {
    "add": lambda a, b: (1, 1),
    "multiply": lambda a, b: (b, a),
    "stopping_product": lambda a, b: (b, a),
    "divide": lambda a, b: (1 / b, -a / b / b),
    "square": lambda x: (2 * x,),
    "square_root": lambda x: (0.5 / k.square_root(x),),
    "power": _power,
    "absolute": lambda x: (k.sign(x),),
    "maximum": lambda a, b: (k.heaviside(a - b, 0.5), k.heaviside(b - a, 0.5)),
    "minimum": lambda a, b: (k.heaviside(b - a, 0.5), k.heaviside(a - b, 0.5)),
    "clamp": _bounds,
    "choose": lambda condition, yes, no: (0, 0, 0),  # Its tangent is chosen too.
    "sign": lambda x: (0,),
    **dict.fromkeys(("less", "less_equal", "greater", "greater_equal", "equal"), lambda a, b: (0, 0)),
    "log": lambda x: (1 / x,),
    "log1p": lambda x: (1 / (1 + x),),
    "expm1": lambda x: (k.exponential(x),),
    "logaddexp": lambda a, b: (k.sigmoid(a - b), k.sigmoid(b - a)),
    "sin": lambda x: (k.cos(x),),
    "cos": lambda x: (-k.sin(x),),
    "arctan": lambda x: (1 / (1 + x * x),),
    "erf": lambda x: (2 / math.sqrt(math.pi) * k.bell(x, -1),),
    "erfc": lambda x: (-2 / math.sqrt(math.pi) * k.bell(x, -1),),
    "bell": lambda x, rate: (2 * rate * x * k.bell(x, rate), x * x * k.bell(x, rate)),
    "cubic_bell": lambda x: (-k.cubic_bell(x) * _cubic_pull(x),),
    "quick_bell": lambda x: (k.quick_bell(x) * _quick_pull(x),),
}


def _cubic_rate(x: Node) -> Node:
    return _CUBIC_GAIN + 3 * 0.044715 * _CUBIC_GAIN * (x * x)


def _cubic_pull(x: Node) -> Node:
    return k.tanh(x * (_CUBIC_GAIN / 2 + 0.044715 * _CUBIC_GAIN / 2 * (x * x))) * _cubic_rate(x)


def _quick_pull(x: Node) -> Node:
    return k.tanh(x * -0.851) * 1.702


def _sigmoid_bend(x: Node) -> Node:
    return k.sigmoid_slope(x) * k.tanh(x * -0.5)


def _tanh_bend(x: Node) -> Node:
    return k.tanh_slope(x) * (k.tanh(x) * -2)


def _silu_bend(x: Node) -> Node:
    return k.sigmoid_slope(x) * (2 + x * k.tanh(x * -0.5))


def _mish_bend(x: Node) -> Node:
    rest = k.sigmoid(-x)  # exp(-softplus(x)), without the rounding of softplus
    spread = 1 + rest * rest
    turn = 2 + x * (rest - 2 * k.tanh(k.standard_softplus(x)) * k.sigmoid(x))
    return 4 * k.sigmoid_slope(x) * turn * k.divide(rest, spread * spread)


def _softplus_by_beta(x: Node, beta: Node) -> tuple[Node]:
    size = k.absolute(x * beta)
    return (-(size * k.sigmoid(-size) + k.standard_softplus(-size)) / (beta * beta),)


def _celu_by_alpha(x: Node, alpha: Node) -> tuple[Node]:
    z = k.divide(k.clamp(x, -math.inf, 0), alpha)
    return (k.expm1(z) - z * k.exponential(z),)


def _none(x: Node) -> tuple[()]:
    return ()


#: For each formula of the catalogue: its second derivative (None if that is 0), and its slopes by its parameters.
CATALOGUE: dict[str, tuple[Any, Rule]] = {
    **dict.fromkeys(("identity", "relu", "relu6", "standard_hard_sigmoid", "sparse_sigmoid"), (None, _none)),
    "heaviside": (None, lambda x, at_zero: (k.equal(x, 0),)),
    "leaky_relu": (None, lambda x, slope: (-k.relu(-x),)),
    "hard_sigmoid": (None, lambda x, slope: (x * k.divide(k.hard_sigmoid_slope(x, slope), slope),)),
    "hard_tanh": (None, lambda x, low, high: (k.less_equal(x, low) * k.less(x, high), k.greater_equal(x, high))),
    "hard_shrink": (None, lambda x, lambd: (0,)),
    "soft_shrink": (None, lambda x, lambd: (-k.sign(x) * k.soft_shrink_slope(x, lambd),)),
    "threshold": (None, lambda x, limit, value: (0, 1 - k.threshold_slope(x, limit, value))),
    "relu_squared": (lambda x: 2 * k.heaviside(x, 0), _none),
    "hard_swish": (lambda x: 2 * k.standard_hard_sigmoid_slope(x), _none),
    "sparse_plus": (k.sparse_sigmoid_slope, _none),
    "sigmoid": (_sigmoid_bend, _none),
    "tanh": (_tanh_bend, _none),
    "rectified_sigmoid": (lambda x: _on_right(x, _sigmoid_bend(x)), _none),
    "rectified_tanh": (lambda x: _on_right(x, _tanh_bend(x)), _none),
    "softsign": (lambda x: k.divide(-2 * k.sign(x) * k.softsign_slope(x), 1 + k.absolute(x)), _none),
    "tanh_shrink": (lambda x: -_tanh_bend(x), _none),
    "logit": (lambda x: (2 * x - 1) * k.logit_slope(x) * k.logit_slope(x), _none),
    "exponential": (k.exponential, _none),
    "log1mexp": (lambda x: -k.log1mexp_slope(x) * (1 + k.log1mexp_slope(x)), _none),
    "elu": (lambda x, alpha: _on_left(x, k.elu_slope(x, alpha)), lambda x, alpha: (_on_left(x, k.elu(x, 1)),)),
    "selu": (lambda x: _on_left(x, k.selu_slope(x)), _none),
    "celu": (lambda x, alpha: _on_left(x, k.divide(k.celu_slope(x, alpha), alpha)), _celu_by_alpha),
    "standard_softplus": (k.sigmoid_slope, _none),
    "softplus": (lambda x, beta: beta * k.sigmoid_slope(x * beta), _softplus_by_beta),
    "log_sigmoid": (lambda x: -k.sigmoid_slope(x), _none),
    "squareplus": (
        lambda x, b: 0.5 * b / (x * x + b) / k.square_root(x * x + b) + flat(x),
        lambda x, b: (0.25 / k.square_root(x * x + b),),
    ),
    "silu": (_silu_bend, _none),
    "swish": (
        lambda x, beta: beta * _silu_bend(x * beta) + flat(x),
        lambda x, beta: (x * (x * k.sigmoid_slope(x * beta)),),
    ),
    "gelu": (lambda x: k.bell(x, -0.5) * ((2 - x * x) * (2 * math.pi) ** -0.5), _none),
    "gelu_tanh": (
        lambda x: k.cubic_bell(x) * (4 * _cubic_rate(x) - 2 * _CUBIC_GAIN - x * _cubic_rate(x) * _cubic_pull(x)),
        _none,
    ),
    "quick_gelu": (lambda x: k.quick_bell(x) * ((2 + x * _quick_pull(x)) * 1.702), _none),
    "mish": (_mish_bend, _none),
}
#: Their slope kernels take `at_zero` after the other parameters.
RECTIFIERS = ("relu", "leaky_relu")
