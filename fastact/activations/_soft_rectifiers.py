"""Smooth, increasing approximations of ReLU."""

from math import inf

import numpy as np

from fastact._frontend.operands import NONNEGATIVE, NONZERO, NOT_HUGE, NOT_TINY
from fastact.activations._definition import Definition, Parameter, shape, usually

DEFINITIONS = (
    Definition(
        "softplus",
        "log(1 + exp(beta * x)) / beta, with no switch to the identity for large x.",
        lambda beta: shape(np.where(beta > 0, 0, -inf), np.where(beta > 0, inf, 0)),
        (Parameter("beta", 1.0, (NONZERO, NOT_TINY, NOT_HUGE)),),
        formula=usually(1.0, "standard_softplus", "softplus"),
        from_y=True,
    ),
    Definition("log_sigmoid", "log(sigmoid(x)) = -softplus(-x).", shape(-inf, 0), aliases=("log_expit",)),
    Definition(
        "squareplus",
        "(x + sqrt(x**2 + b)) / 2 (Barron, 2021).",
        lambda b: shape(0, inf, smooth=b > 0),
        (Parameter("b", 4.0, (NONNEGATIVE, NOT_TINY, NOT_HUGE)),),
        from_y=True,
    ),
)
