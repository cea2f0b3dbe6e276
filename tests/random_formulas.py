"""Seeded formulas of x and two parameters, in any library. Each stays finite, and reuses its own terms."""

from types import SimpleNamespace

import numpy as np
import scipy.special

import fastact as fa

SHARED = [
    "where",
    "clip",
    "abs",
    "minimum",
    "maximum",
    "square",
    "sqrt",
    "reciprocal",
    "exp",
    "expm1",
    "log",
    "log1p",
    "logaddexp",
    "sin",
    "cos",
    "arctan",
    "tanh",
]
NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in SHARED},
    **{name: getattr(scipy.special, name) for name in ("erf", "erfc", "expit")},
    **{name: fa.get(name) for name in ("silu", "mish", "elu", "softplus", "gelu_tanh")},
)
OPERATIONS = [
    lambda m, u, v: u + v,
    lambda m, u, v: 0.3 * u - v,
    lambda m, u, v: m.tanh(u) * v,
    lambda m, u, v: (u * 0.5 + 1) * m.expit(v) - 2,
    lambda m, u, v: u / (1 + m.square(v)),
    lambda m, u, v: m.reciprocal(2 + m.sin(u)) * -v,
    lambda m, u, v: m.sqrt(u * u + 1) + m.cos(3 * v),
    lambda m, u, v: m.exp(-m.abs(u - 0.123)) + m.expm1(m.arctan(v)),
    lambda m, u, v: m.log(1.5 + m.erf(u)) * m.log1p(m.erfc(v)),
    lambda m, u, v: m.logaddexp(u, v),
    lambda m, u, v: m.maximum(u, v + 0.0123) - m.minimum(v, 0.4567),
    lambda m, u, v: m.clip(u, -0.789, 1.234) ** 3,
    lambda m, u, v: (1 + m.expit(u)) ** m.tanh(v) + (2 + m.cos(v)) ** -1.5,
    lambda m, u, v: m.where((u > 0.0789) & ~(m.abs(v) >= 0.9123), m.sin(v), u / 2),
    lambda m, u, v: m.silu(u) - m.gelu_tanh(v),
    lambda m, u, v: m.mish(u - 1) * m.softplus(-m.square(v)),
    lambda m, u, v: m.elu(u - 0.0321, m.expit(v)),
]


def random_formula(seed):
    rng = np.random.default_rng(seed)
    steps = [(rng.integers(len(OPERATIONS)), rng.integers(3 + made)) for made in range(rng.integers(2, 7))]

    def formula(m, x, a, b):
        terms = [a, b, x]
        for operation, other in steps:
            operands = terms[-1], terms[other]
            terms.append(OPERATIONS[operation](m, *operands[:: 1 if other % 2 else -1]))
        return terms[-1]

    return formula
