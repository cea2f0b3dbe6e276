"""The radial functions in float64, one centre at a time. No square is taken before scaling, so any range works."""

from __future__ import annotations

import numpy as np

from fastact._arguments import Array, DType


def _profile(profile: str, gaps: Array, spread: float) -> Array:
    distance = np.hypot.reduce(gaps, axis=1, initial=0.0)
    distance[np.isnan(gaps).any(1)] = np.nan  # hypot lets an infinity outrank NaN.
    if profile == "gaussian":
        return np.asarray(np.exp(-((distance / spread) ** 2) / 2))
    root: Array = np.hypot(distance, spread)
    return root if profile == "multiquadric" else 1 / root


@np.errstate(all="ignore")
def radial(profile: str, points: Array, centers: Array, spreads: Array, dtype: DType) -> Array:
    out = np.empty((len(points), len(centers)), dtype)
    for j, (center, spread) in enumerate(zip(centers, spreads, strict=True)):
        out[:, j] = _profile(profile, points.astype(np.float64, copy=False) - center, spread)
    return out


@np.errstate(all="ignore")
def radial_backward(profile: str, points: Array, centers: Array, spreads: Array, dy: Array) -> tuple[Array, ...]:
    for_points, for_centers, for_spreads = np.zeros(points.shape), np.empty(centers.shape), np.empty(len(centers))
    for j, (center, spread) in enumerate(zip(centers, spreads, strict=True)):
        gaps = points.astype(np.float64, copy=False) - center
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
    return for_points, for_centers, for_spreads
