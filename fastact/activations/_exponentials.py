"""The exponential, and the functions made from it."""

from math import inf

import numpy as np

from fastact._frontend.operands import FINITE, NONZERO, NOT_HUGE, NOT_TINY, Rule
from fastact.activations._definition import Definition, Parameter, shape, usually

DEFINITIONS = (
    Definition("exponential", "exp(x).", shape(0, inf), from_y=True),
    Definition("log1mexp", "log(1 - exp(-x)), as in JAX: -inf at 0, and NaN below it.", shape(-inf, 0)),
    Definition(
        "elu",
        "x if x > 0, else alpha * (exp(x) - 1) (Clevert et al., 2015). The slope at 0 is alpha.",
        lambda alpha: shape(np.minimum(-alpha, 0), inf, monotonic=alpha >= 0, smooth=alpha == 1),
        (Parameter("alpha", 1.0, (FINITE, NOT_HUGE)),),
        from_y=Rule("positive", 0.0, has_zero=False),
    ),
    Definition(
        "selu",
        "1.0507009873554805 * elu(x, 1.6732632423543772) (Klambauer et al., 2017).",
        shape(-1.7580993408473768, inf, smooth=False),
        from_y=True,
    ),
    Definition(
        "celu",
        "x if x > 0, else alpha * (exp(x / alpha) - 1) (Barron, 2017).",
        lambda alpha: shape(np.where(alpha > 0, -alpha, -inf), inf),
        (Parameter("alpha", 1.0, (NONZERO, NOT_TINY, NOT_HUGE)),),
        formula=usually(1.0, "elu", "celu"),
    ),
)
