"""Published activations that the catalogue lacks, as their papers spell them, in any library `m`.

Each has its value, and for libraries without automatic differentiation its slope.
"""

from collections.abc import Callable
from typing import Any

type Formula = Callable[[Any, Any], Any]


def _softplus(m: Any, x: Any) -> Any:
    return m.log1p(m.exp(x))


def _sigmoid(m: Any, x: Any) -> Any:
    return 1 / (1 + m.exp(-x))


PUBLISHED: dict[str, tuple[Formula, Formula]] = {
    "snake": (lambda m, x: x + m.sin(1.5 * x) ** 2 / 1.5, lambda m, x: 1 + m.sin(3 * x)),
    "siren": (lambda m, x: m.sin(30 * x), lambda m, x: 30 * m.cos(30 * x)),
    "soft_cap": (lambda m, x: 30 * m.tanh(x / 30), lambda m, x: 1 - m.tanh(x / 30) ** 2),
    "star_relu": (lambda m, x: 0.8944 * m.maximum(x, 0) ** 2 - 0.4472, lambda m, x: 1.7888 * m.maximum(x, 0)),
    "tanh_exp": (lambda m, x: x * m.tanh(m.exp(x)), lambda m, x: (t := m.tanh(e := m.exp(x))) + x * e * (1 - t * t)),
    "lisht": (lambda m, x: x * m.tanh(x), lambda m, x: (t := m.tanh(x)) + x * (1 - t * t)),
    "serf": (
        lambda m, x: x * m.erf(_softplus(m, x)),
        lambda m, x: m.erf(s := _softplus(m, x)) + 1.1283791671 * x * m.exp(-s * s) * _sigmoid(m, x),
    ),
    "gaussian_bump": (lambda m, x: m.exp(-(x**2)), lambda m, x: -2 * x * m.exp(-(x**2))),
    "isru": (lambda m, x: x / m.sqrt(1 + x**2), lambda m, x: 1 / ((q := 1 + x**2) * m.sqrt(q))),
    # The engine was not tuned to those below.
    "bent_identity": (lambda m, x: (m.sqrt(x**2 + 1) - 1) / 2 + x, lambda m, x: x / (2 * m.sqrt(x**2 + 1)) + 1),
    "growing_cosine": (lambda m, x: x * m.cos(x), lambda m, x: m.cos(x) - x * m.sin(x)),
    "logish": (
        lambda m, x: x * m.log1p(_sigmoid(m, x)),
        lambda m, x: m.log1p(s := _sigmoid(m, x)) + x * s * (1 - s) / (1 + s),
    ),
    "arctan": (lambda m, x: m.arctan(x), lambda m, x: 1 / (1 + x**2)),
}


def lstm_cell(m: Any, i: Any, f: Any, g: Any, o: Any, c: Any) -> Any:
    c = m.sigmoid(f) * c + m.sigmoid(i) * m.tanh(g)
    return m.sigmoid(o) * m.tanh(c), c


def lstm_backward(m: Any, dh: Any, dc: Any, i: Any, f: Any, g: Any, o: Any, c: Any) -> Any:
    i, f, g, o = m.sigmoid(i), m.sigmoid(f), m.tanh(g), m.sigmoid(o)
    squashed = m.tanh(f * c + i * g)
    dc = dc + dh * o * (1 - squashed * squashed)
    return dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o), dc * f
