"""The pure-Python backend: textbook forms in float64, sharing no method with the kernels that it checks."""

from numpy import empty

from fastact._backends.fallback.evaluation import elementwise, may_hold_infinity, scale_sample
from fastact._backends.fallback.lines import reduce_lines, transform_lines
from fastact._backends.fallback.pairs import rbf, rbf_backward

__all__ = [
    "elementwise",
    "empty",
    "may_hold_infinity",
    "rbf",
    "rbf_backward",
    "reduce_lines",
    "scale_sample",
    "transform_lines",
]
