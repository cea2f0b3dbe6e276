"""The four normalisers. Each measures columns to make a Scaler; a direct call applies it at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastact._arguments import Array, as_array, broadcast_to, check_number, check_out
from fastact._containers import check_paired, rewrap, unwrap
from fastact.preprocessing._columns import Axis, Columns
from fastact.preprocessing._scaler import Scaler

Measure = Callable[[Columns], dict[str, Any]]


def _unit(low: Array, high: Array) -> Any:
    """Below 1 only where a difference could overflow."""
    huge = np.maximum(high, -low) > 2.0**1021
    return np.where(huge, 0.25, 1.0) if huge.any() else 1.0


def _range(feature_range: Any) -> Measure:
    ends = as_array("feature_range", feature_range)
    if ends.shape != (2,) or not 0 < float(ends[1]) - float(ends[0]) < np.inf:
        raise ValueError(
            f"feature_range must be a lower and a higher number, a finite way apart, not {feature_range!r}"
        )

    @np.errstate(all="ignore")
    def measure(columns: Columns) -> dict[str, Any]:
        low, high = columns.finite_statistics("extent")
        unit = _unit(low, high)
        center, spread = np.where(low <= high, low * unit, np.nan), np.where(low < high, high * unit - low * unit, unit)
        return {"unit": unit, "center": center, "spread": spread, "low": ends[0], "high": ends[1]}

    return measure


def _moments(ddof: Any) -> Measure:
    lost = check_number("ddof", ddof)
    if lost < 0:
        raise ValueError(f"ddof must not be negative, not {ddof}")

    @np.errstate(all="ignore")
    def measure(columns: Columns) -> dict[str, Any]:
        low, high, count, mean, deviation, residual = columns.finite_statistics("moments")
        if (too_few := (low < high) & (count <= lost)).any():
            raise ValueError(f"ddof={ddof} leaves no degrees of freedom in {columns.first(too_few)}")
        unit = _unit(low, high)
        spread = np.where(deviation > 0, deviation * unit * np.sqrt(count / (count - lost)), unit)
        matters = (np.abs(residual) > deviation * 2.0**-52).any()
        return {"unit": unit, "center": mean * unit, "spread": spread, "residual": residual * unit if matters else 0.0}

    return measure


def _offset(offset: Any) -> Measure:
    offsets = unwrap("offset", offset).astype(float)
    if not np.isfinite(offsets).all():
        raise ValueError(f"offset must be finite, not {offset!r}")

    def measure(columns: Columns) -> dict[str, Any]:
        check_paired("offset", offset, -1, "x", columns.original, -1)
        return {"offset": broadcast_to("offset", offsets, columns.shape) if offsets.ndim else offsets}

    return measure


def _fit(method: str, columns: Columns, measure: Measure) -> Scaler:
    if not columns.values.size:
        raise ValueError(f"x is empty, with shape {columns.values.shape}, so there is nothing to fit")
    scaler = Scaler(method, columns.axes, columns.shape, columns.labels(), **measure(columns))
    if method == "log":
        scaler._check_domain(columns)
    return scaler


def _normalize(method: str, columns: Columns, measure: Measure, out: Any) -> Any:
    if out is not None:
        check_out(out, columns.values.shape)
    if columns.values.size:
        return _fit(method, columns, measure)._apply(columns, out)
    return rewrap(columns.original, columns.values.copy()) if out is None else out


def _by_last_axis(x: Any) -> Columns:
    ndim = Columns(x, None).values.ndim if not hasattr(x, "ndim") else x.ndim
    return Columns(x, tuple(range(ndim - 1)) if ndim > 1 else None)


class _MinMax:
    """Maps each column linearly onto `feature_range`. A constant column gives its low end."""

    def __call__(
        self, x: ArrayLike, axis: Axis = 0, feature_range: tuple[float, float] = (0, 1), *, out: Array | None = None
    ) -> Any:
        return _normalize("minmax", Columns(x, axis), _range(feature_range), out)

    def fit(self, x: ArrayLike, axis: Axis = 0, feature_range: tuple[float, float] = (0, 1)) -> Scaler:
        """A scaler with the extent of x's columns."""
        return _fit("minmax", Columns(x, axis), _range(feature_range))


class _ZScore:
    """(x - mean) / standard deviation, for each column. A constant column gives 0."""

    def __call__(self, x: ArrayLike, axis: Axis = 0, ddof: float = 0, *, out: Array | None = None) -> Any:
        return _normalize("zscore", Columns(x, axis), _moments(ddof), out)

    def fit(self, x: ArrayLike, axis: Axis = 0, ddof: float = 0) -> Scaler:
        """A scaler with the means and deviations of x's columns."""
        return _fit("zscore", Columns(x, axis), _moments(ddof))


class _Sigmoidal:
    """tanh(zscore / 2): nearly linear around the mean, and within [-1, 1] however far an outlier lies."""

    def __call__(self, x: ArrayLike, axis: Axis = 0, *, out: Array | None = None) -> Any:
        return _normalize("sigmoidal", Columns(x, axis), _moments(0), out)

    def fit(self, x: ArrayLike, axis: Axis = 0) -> Scaler:
        """A scaler with the means and deviations of x's columns."""
        return _fit("sigmoidal", Columns(x, axis), _moments(0))


class _Log:
    """log(x + offset), without rounding the sum: at offset 1 it is log1p. The offset may be one for each column."""

    def __call__(self, x: ArrayLike, offset: ArrayLike = 0.0, *, out: Array | None = None) -> Any:
        return _normalize("log", _by_last_axis(x), _offset(offset), out)

    def fit(self, x: ArrayLike, offset: ArrayLike = 0.0) -> Scaler:
        """A scaler that remembers the offset and x's columns."""
        return _fit("log", _by_last_axis(x), _offset(offset))


minmax, zscore, sigmoidal, log = _MinMax(), _ZScore(), _Sigmoidal(), _Log()
