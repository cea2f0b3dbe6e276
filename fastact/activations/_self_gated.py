"""Functions of the form x * gate(x). Each dips below zero on the left."""

from math import inf
from typing import Any

import numpy as np

from fastact._frontend.operands import FINITE, NOT_HUGE, NOT_TINY
from fastact.activations._definition import Definition, Parameter, Properties, shape, usually

APPROXIMATE = Parameter("approximate", False, choices=(False, True, "none", "tanh"))
_SILU_LOW = -0.278465
_GELUS = {"gelu": shape(-0.169972, inf, monotonic=False), "gelu_tanh": shape(-0.170041, inf, monotonic=False)}


def _swish_properties(beta: Any) -> Properties:
    low, high = np.where(beta > 0, _SILU_LOW / beta, -inf), np.where(beta < 0, _SILU_LOW / beta, inf)
    return shape(low, high, monotonic=beta == 0, odd=beta == 0)


def gelu_formula(approximate: bool | str) -> str:
    return "gelu_tanh" if approximate in (True, "tanh") else "gelu"


DEFINITIONS = (
    Definition("silu", "x * sigmoid(x) (Elfwing et al., 2017).", shape(_SILU_LOW, inf, monotonic=False)),
    Definition(
        "swish",
        "x * sigmoid(beta * x) (Ramachandran et al., 2017).",
        _swish_properties,
        (Parameter("beta", 1.0, (FINITE, NOT_TINY, NOT_HUGE)),),
        formula=usually(1.0, "silu", "swish"),
    ),
    Definition(
        "gelu",
        "x * Phi(x), where Phi is the normal distribution function (Hendrycks and Gimpel, 2016).\n\n"
        'approximate=True or "tanh" gives gelu_tanh.',
        lambda approximate: _GELUS[gelu_formula(approximate)],
        (APPROXIMATE,),
        formula=gelu_formula,
    ),
    Definition(
        "gelu_tanh",
        "GELU's tanh form, as in GPT-2: x * sigmoid(2 * sqrt(2 / pi) * (x + 0.044715 * x**3)).",
        _GELUS["gelu_tanh"],
    ),
    Definition(
        "quick_gelu", "GELU's sigmoid form, as in CLIP: x * sigmoid(1.702 * x).", shape(-0.163611, inf, monotonic=False)
    ),
    Definition("mish", "x * tanh(softplus(x)) (Misra, 2019).", shape(-0.308844, inf, monotonic=False)),
)
