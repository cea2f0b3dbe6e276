"""The radial functions in float64, one centre at a time. No square is taken before scaling, so any range works."""

import math
from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]


def _profile(profile: str, gaps: Array, spread: float) -> Array:
    distance = np.hypot.reduce(gaps, axis=1, initial=0.0)
    distance[np.isnan(gaps).any(1)] = np.nan  # hypot lets an infinity outrank NaN.
    if profile == "gaussian":
        return np.asarray(np.exp(-((distance / spread) ** 2) / 2))
    root: Array = np.hypot(distance, spread)
    return root if profile == "multiquadric" else 1 / root


def _as_matrices(x: Array, centers: Array, spreads: Any) -> tuple[Array, ...]:
    points, rows = (np.asarray(a, np.float64).reshape(math.prod(a.shape[:-1]), a.shape[-1]) for a in (x, centers))
    return points, rows, np.full(len(rows), spreads, np.float64)


@np.errstate(all="ignore")
def rbf(profile: str, x: Array, centers: Array, spreads: Any, dtype: Any) -> Array:
    """x is (..., d), `centers` (m, d) or (d,), and `spreads` one number or m."""
    points, rows, spreads = _as_matrices(x, centers, spreads)
    out = np.empty((len(points), len(rows)), dtype)
    for j, (center, spread) in enumerate(zip(rows, spreads, strict=True)):
        out[:, j] = _profile(profile, points - center, spread)
    return out.reshape(x.shape[:-1] + centers.shape[:-1])


@np.errstate(all="ignore")
def rbf_backward(
    profile: str, x: Array, centers: Array, spreads: Any, dy: Array, wanted: tuple[bool, ...]
) -> tuple[Any, ...]:
    """The gradients of x, of the centres and of each centre's spread, in float64, or None if not wanted.

    dy has the result's shape.
    """
    shape = centers.shape
    points, centers, spreads = _as_matrices(x, centers, spreads)
    dy = dy.reshape(len(points), len(centers))
    for_points, for_centers, for_spreads = np.zeros(points.shape), np.empty(centers.shape), np.empty(len(centers))
    for j, (center, spread) in enumerate(zip(centers, spreads, strict=True)):
        gaps = points - center
        value = _profile(profile, gaps, spread)[:, None]
        if profile == "gaussian":
            ratio = np.where(value == 0, 0.0, gaps / spread)
            by_point, by_spread = -ratio * value / spread, (ratio**2).sum(1, keepdims=True) * value / spread
        elif profile == "multiquadric":
            by_point = np.where(
                np.isinf(gaps) & (np.isinf(gaps).sum(1, keepdims=True) == 1), np.sign(gaps), gaps / value
            )
            by_spread = spread / value
        else:
            by_point = np.where(value == 0, 0.0, -gaps * value * value * value)
            by_spread = -spread * value * value * value
        weight = np.where(value == 0, 0.0, dy[:, j, None].astype(np.float64))
        for_points += weight * by_point
        for_centers[j], for_spreads[j] = -(weight * by_point).sum(0), (weight * by_spread).sum()
    gradients = for_points.reshape(x.shape), for_centers.reshape(shape), for_spreads
    return tuple(gradient if is_wanted else None for gradient, is_wanted in zip(gradients, wanted, strict=True))
