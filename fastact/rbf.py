"""Radial basis functions of the distance from each point to each centre.

x is (..., d). `centers` is (m, d), giving (..., m), or (d,), giving (...). The spread is a number or
one for each centre. Coordinates are subtracted before they are squared, in float64 for every dtype.
"""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastact import _containers, _fallback
from fastact._arguments import FLOAT64, Array, DType, as_floats, broadcast_to, float_dtype, sum_to_shape
from fastact._calls import with_backward
from fastact._settings import backend

__all__ = ["gaussian", "inverse_multiquadratic", "inverse_multiquadric", "multiquadratic", "multiquadric"]

Gradients = tuple[Any, Any, Any]
# Within this range, no power that the kernels take leaves float64.
_LARGEST = 1e90


class Gaussian(Protocol):
    def __call__(self, x: ArrayLike, centers: ArrayLike, sigma: ArrayLike = 1.0) -> Any: ...
    def backward(self, dy: ArrayLike, *, x: ArrayLike, centers: ArrayLike, sigma: ArrayLike = 1.0) -> Gradients: ...


class Multiquadric(Protocol):
    def __call__(self, x: ArrayLike, centers: ArrayLike, a: ArrayLike = 1.0) -> Any: ...
    def backward(self, dy: ArrayLike, *, x: ArrayLike, centers: ArrayLike, a: ArrayLike = 1.0) -> Gradients: ...


class _Pairs(NamedTuple):
    points: Array
    centers: Array
    spreads: Array
    dtype: DType
    shape: tuple[int, ...]

    def backend(self) -> ModuleType:
        """Extreme or infinite values go to the fallback, which scales before it squares."""
        if not (self.points.size and self.centers.size) or self.spreads.min() < 1 / _LARGEST:
            return _fallback
        for array in (self.points, self.centers, self.spreads):
            if array.itemsize == 2:
                array = array.astype(np.float32)
            if not -_LARGEST < float(array.min()) <= float(array.max()) < _LARGEST and _has_huge(array):
                return _fallback
        return backend()


def _has_huge(array: Array) -> bool:
    """The slower test, which looks past NaN."""
    return float(np.fmax.reduce(np.abs(array), None)) >= _LARGEST


def _pairs(profile: str, x: Any, centers: Any, spread: Any) -> _Pairs:
    name = "sigma" if profile == "gaussian" else "a"
    points, middles = _containers.unwrap("x", x), _containers.unwrap("centers", centers)
    spreads = _containers.unwrap(name, spread).astype(FLOAT64)
    if middles.ndim not in (1, 2):
        raise ValueError(f"centers must have shape (m, d) or (d,), not {middles.shape}")
    d, m = middles.shape[-1], math.prod(middles.shape[:-1])
    if points.ndim == 0 or points.shape[-1] != d:
        raise ValueError(f"x has shape {points.shape}, but centers of shape {middles.shape} need (..., {d})")
    _containers.check_paired("centers", centers, -1, "x", x, -1)
    if middles.ndim == 2:
        _containers.check_paired(name, spread, 0, "centers", centers, 0)
    if spreads.shape not in ((), (1,), (m,)):
        raise ValueError(f"{name} must be a number or one for each of the {m} centres, not of shape {spreads.shape}")
    if not (valid := (spreads > 0) & (spreads < np.inf)).all():
        raise ValueError(f"{name} must be positive and finite, not {spreads[~valid].flat[0]}")
    return _Pairs(
        as_floats(points).reshape(math.prod(points.shape[:-1]), d),
        middles.astype(FLOAT64, copy=False).reshape(m, d),
        np.full(m, spreads),
        # Centres written as a list are parameters, and leave the type to x.
        float_dtype(points) if isinstance(centers, list | tuple) else float_dtype(points, middles),
        points.shape[:-1] + middles.shape[:-1],
    )


def _forward(profile: str, x: Any, centers: Any, spread: Any) -> Any:
    pairs = _pairs(profile, x, centers, spread)
    result = pairs.backend().radial(profile, *pairs[:4]).reshape(pairs.shape)
    if not _containers.library_of(x):
        return _containers.rewrap(x, result)
    labelled = _containers.rewrap(x, result, [*range(x.ndim - 1), None][: result.ndim])
    if _containers.is_frame(labelled) and _containers.is_frame(centers):
        labelled.columns = centers.index
    return labelled


def _backward(profile: str, dy: Any, x: Any, centers: Any, spread: Any) -> Gradients:
    pairs, upstream = _pairs(profile, x, centers, spread), as_floats(_containers.unwrap("dy", dy))
    dtype = pairs.dtype if type(dy) in (float, int) else float_dtype(np.empty(0, pairs.dtype), upstream)
    if np.ndim(x) > 1:
        _containers.check_paired("dy", dy, 0, "x", x, 0)
    matrix = broadcast_to("dy", upstream, pairs.shape).reshape(len(pairs.points), len(pairs.centers))
    dx, dcenters, dspread = pairs.backend().radial_backward(profile, *pairs[:3], matrix)
    with np.errstate(all="ignore"):
        return (
            _containers.rewrap(x, dx.astype(dtype, copy=False).reshape(np.shape(x))),
            _containers.rewrap(centers, dcenters.astype(dtype).reshape(np.shape(centers))),
            _containers.rewrap(spread, sum_to_shape(dspread, np.shape(spread), dtype)),
        )


def _gaussian(x: ArrayLike, centers: ArrayLike, sigma: ArrayLike = 1.0) -> Any:
    """exp(-|x - c|**2 / (2 * sigma**2)) for each point x and centre c."""
    return _forward("gaussian", x, centers, sigma)


def _gaussian_backward(dy: ArrayLike, *, x: ArrayLike, centers: ArrayLike, sigma: ArrayLike = 1.0) -> Gradients:
    """The gradients with respect to x, centers and sigma."""
    return _backward("gaussian", dy, x, centers, sigma)


def _multiquadric(profile: str, formula: str) -> Any:
    def forward(x: ArrayLike, centers: ArrayLike, a: ArrayLike = 1.0) -> Any:
        return _forward(profile, x, centers, a)

    def backward(dy: ArrayLike, *, x: ArrayLike, centers: ArrayLike, a: ArrayLike = 1.0) -> Gradients:
        """The gradients with respect to x, centers and a."""
        return _backward(profile, dy, x, centers, a)

    forward.__doc__ = f"{formula} for each point x and centre c (Hardy, 1971)."
    return with_backward(profile, forward, backward, __name__)


gaussian: Gaussian = with_backward("gaussian", _gaussian, _gaussian_backward, __name__)
multiquadric: Multiquadric = _multiquadric("multiquadric", "sqrt(|x - c|**2 + a**2)")
inverse_multiquadric: Multiquadric = _multiquadric("inverse_multiquadric", "1 / sqrt(|x - c|**2 + a**2)")
multiquadratic = multiquadric
inverse_multiquadratic = inverse_multiquadric
