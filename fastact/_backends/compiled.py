"""The compiled backends. The fallback documents what each function does."""

from typing import Any

from fastact._backends import fallback
from fastact._runtime import rbf as _rbf
from fastact._runtime.elementwise import elementwise, rounded, summed_elementwise
from fastact._runtime.lines import reduce_lines, transform_lines
from fastact._runtime.losses import read_labels, scaled_sum
from fastact._runtime.memory import empty
from fastact._runtime.rows import on_rows
from fastact._runtime.scaling import may_hold_infinity, scale_sample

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


def rbf(profile: str, x: Any, centers: Any, spreads: Any, dtype: Any) -> Any:
    """Extreme or infinite values go to the fallback, which scales before it squares."""
    result = _rbf.forward(profile, x, centers, spreads, dtype) if x.size and centers.size else None
    return fallback.rbf(profile, x, centers, spreads, dtype) if result is None else result


def rbf_backward(profile: str, x: Any, centers: Any, spreads: Any, dy: Any, wanted: tuple[bool, ...]) -> Any:
    gradients = _rbf.backward(profile, x, centers, spreads, dy, wanted) if x.size and centers.size else None
    return gradients or fallback.rbf_backward(profile, x, centers, spreads, dy, wanted)
