"""The pure-Python backend: textbook forms in float64, sharing no method with the kernels that it checks."""

from numpy import empty

from fastact._backends.fallback.evaluation import (
    elementwise,
    may_hold_infinity,
    rounded,
    scale_sample,
    summed_elementwise,
)
from fastact._backends.fallback.lines import reduce_lines, transform_lines
from fastact._backends.fallback.pairs import rbf, rbf_backward
from fastact._backends.fallback.rows import on_rows, read_labels, scaled_sum

__all__ = [
    "elementwise",
    "empty",
    "may_hold_infinity",
    "on_rows",
    "rbf",
    "rbf_backward",
    "read_labels",
    "reduce_lines",
    "rounded",
    "scale_sample",
    "scaled_sum",
    "summed_elementwise",
    "transform_lines",
]
