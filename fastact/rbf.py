"""Radial basis functions of the distance from each point to each centre.

x is (..., d). `centers` is (m, d), giving (..., m), or (d,), giving (...). The spread is a number or
one for each centre. Coordinates are subtracted before they are squared, in float64 for every dtype.
"""

from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.dtypes import Context
from fastact._frontend.function import function, with_backward
from fastact._frontend.gradients import Wrt, in_type, sum_to_shape
from fastact._frontend.operands import POSITIVE, Values, data, leader, parameter

__all__ = ["gaussian", "inverse_multiquadratic", "inverse_multiquadric", "multiquadratic", "multiquadric"]


def _declared(spread: str, is_backward: bool = False) -> dict[str, Any]:
    # Centres written as a list are parameters, and leave the type to x.
    operands = {
        "x": leader("... d"),
        "centers": leader("m? d", is_weak_as_list=True),
        spread: parameter(POSITIVE, axes="m?"),
    }
    backward = {"dy": data("... m?"), "gradients": tuple(operands)} if is_backward else {}
    return {**operands, **backward, "result": "... m?", "module": __name__}


def _gradients(profile: str, context: Context, dy: Any, x: Any, centers: Any, spread: Any, wrt: Any) -> Any:
    shape, wanted = x.shape[:-1] + centers.shape[:-1], ("x" in wrt, "centers" in wrt, "sigma" in wrt or "a" in wrt)
    dx, dcenters, dspreads = backend.rbf_backward(
        profile, x, centers, spread, dy if dy.shape == shape else np.broadcast_to(dy, shape), wanted
    )
    dspread = None if dspreads is None else sum_to_shape(dspreads, getattr(spread, "shape", ()))
    return in_type(context.dtype, dx, dcenters, dspread)


@function("gaussian", **_declared("sigma"))
def _gaussian(context: Context, x: Values, centers: Values, sigma: Values = 1.0) -> Any:
    """exp(-|x - c|**2 / (2 * sigma**2)) for each point x and centre c."""
    return backend.rbf("gaussian", x, centers, sigma, context.dtype)


@function("gaussian.backward", **_declared("sigma", is_backward=True))
def _gaussian_backward(
    context: Context, dy: Values, *, x: Values, centers: Values, sigma: Values = 1.0, wrt: Wrt = None
) -> Any:
    """The gradients with respect to x, centers and sigma."""
    return _gradients("gaussian", context, dy, x, centers, sigma, wrt)


def _multiquadric(profile: str, formula: str) -> Any:
    def forward(context: Context, x: Values, centers: Values, a: Values = 1.0) -> Any:
        return backend.rbf(profile, x, centers, a, context.dtype)

    def backward(context: Context, dy: Values, *, x: Values, centers: Values, a: Values = 1.0, wrt: Wrt = None) -> Any:
        """The gradients with respect to x, centers and a."""
        return _gradients(profile, context, dy, x, centers, a, wrt)

    forward.__doc__ = f"{formula} for each point x and centre c (Hardy, 1971)."
    return with_backward(
        function(profile, **_declared("a"))(forward),
        function(f"{profile}.backward", **_declared("a", is_backward=True))(backward),
    )


gaussian = with_backward(_gaussian, _gaussian_backward)
multiquadric = _multiquadric("multiquadric", "sqrt(|x - c|**2 + a**2)")
inverse_multiquadric = _multiquadric("inverse_multiquadric", "1 / sqrt(|x - c|**2 + a**2)")
multiquadratic = multiquadric
inverse_multiquadratic = inverse_multiquadric
