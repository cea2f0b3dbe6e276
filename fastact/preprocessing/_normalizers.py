"""The four normalisers. Each measures columns to make a Scaler; a direct call applies it at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastact._backends.selection import backend
from fastact._frontend.checks import as_array, check_number
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function
from fastact._frontend.operands import FINITE, Values, leader, parameter
from fastact._frontend.shapes import Axis
from fastact.preprocessing._columns import Columns, rounding_noise
from fastact.preprocessing._scaler import Scaler

type Measure = Callable[[Columns], dict[str, Any]]


def _unit(low: Array, high: Array) -> Any:
    """Below 1 only where a difference could overflow."""
    huge = np.maximum(high, -low) > 2.0**1021
    return np.where(huge, 0.25, 1.0) if huge.any() else 1.0


def _or_constant(spread: Array, low: Array, high: Array, unit: Any) -> Array:
    """A constant column has the scale 1. One that varies by rounding alone has at least its size, to hide that."""
    size = np.maximum(high, -low)
    return np.where(high - low > rounding_noise(size), spread, np.where(low < high, np.maximum(size, 1), 1) * unit)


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
        center, spread = (
            np.where(low <= high, low * unit, np.nan),
            _or_constant(high * unit - low * unit, low, high, unit),
        )
        return {"unit": unit, "center": center, "spread": spread, "low": ends[0], "high": ends[1]}

    return measure


def _moments(ddof: Any) -> Measure:
    lost = check_number("ddof", ddof)
    if lost < 0:
        raise ValueError(f"ddof must not be negative, not {ddof}")

    @np.errstate(all="ignore")
    def measure(columns: Columns) -> dict[str, Any]:
        low, high, count, mean, deviation, residual = columns.finite_statistics("moments")
        if (too_few := (high - low > rounding_noise(np.maximum(high, -low))) & (count <= lost)).any():
            raise ValueError(f"ddof={ddof} leaves no degrees of freedom in {columns.first(too_few)}")
        unit = _unit(low, high)
        spread = _or_constant(deviation * unit * np.sqrt(count / (count - lost)), low, high, unit)
        matters = (np.abs(residual) > deviation * 2.0**-52).any()
        return {"unit": unit, "center": mean * unit, "spread": spread, "residual": residual * unit if matters else 0.0}

    return measure


def _fitted(context: Context, x: Values, axis: Any, method: str, measure: Measure) -> Scaler:
    if not x.size:
        raise ValueError(f"x is empty, with shape {x.shape}, so there is nothing to fit")
    columns = Columns(context, x, axis)
    scaler = Scaler(method, columns.axes, columns.shape, columns.labels, **measure(columns))
    if method == "log":
        scaler._check_domain(context, x)
    return scaler


def _normalized(context: Context, x: Values, axis: Any, method: str, measure: Measure, out: Array | None = None) -> Any:
    if not x.size:
        return context.nothing(x, out)
    scaler = _fitted(context, x, axis, method, measure)  # It has checked x already.
    return backend.elementwise(
        scaler._forward[0], {"x": x, "out": out}, context.dtype, True, scaler._shaped(scaler.shape)
    )


def _by_last_axis(x: Array, offset: Any) -> tuple[tuple[int, ...], str, Measure]:
    def measure(columns: Columns) -> dict[str, Any]:
        return {"offset": np.broadcast_to(offset, columns.shape) if np.ndim(offset) else offset}

    return tuple(range(x.ndim - 1 if x.ndim > 1 else x.ndim)), "log", measure


_DECLARED: dict[str, Any] = {"x": leader(), "module": __name__, "needs_labels": True}
_fit = function("_fit", **_DECLARED)(_fitted)
_normalize = function("_normalize", **_DECLARED)(_normalized)


@function("_fit_log", offset=parameter(FINITE, axes="columns"), **_DECLARED)
def _fit_log(context: Context, x: Values, offset: Values) -> Any:
    return _fitted(context, x, *_by_last_axis(x, offset))


@function("_log", offset=parameter(FINITE, axes="columns"), **_DECLARED)
def _log(context: Context, x: Values, offset: Values, out: Array | None = None) -> Any:
    return _normalized(context, x, *_by_last_axis(x, offset), out)


class _MinMax:
    """Maps each column linearly onto `feature_range`. A constant column gives its low end."""

    def __call__(
        self, x: ArrayLike, axis: Axis = 0, feature_range: tuple[float, float] = (0, 1), *, out: Array | None = None
    ) -> Any:
        return _normalize(x, axis, "minmax", _range(feature_range), out)

    def fit(self, x: ArrayLike, axis: Axis = 0, feature_range: tuple[float, float] = (0, 1)) -> Scaler:
        """A scaler with the extent of x's columns."""
        return _fit(x, axis, "minmax", _range(feature_range))


class _ZScore:
    """(x - mean) / standard deviation, for each column. A constant column gives 0."""

    def __call__(self, x: ArrayLike, axis: Axis = 0, ddof: float = 0, *, out: Array | None = None) -> Any:
        return _normalize(x, axis, "zscore", _moments(ddof), out)

    def fit(self, x: ArrayLike, axis: Axis = 0, ddof: float = 0) -> Scaler:
        """A scaler with the means and deviations of x's columns."""
        return _fit(x, axis, "zscore", _moments(ddof))


class _Sigmoidal:
    """tanh(zscore / 2): nearly linear around the mean, and within [-1, 1] however far an outlier lies."""

    def __call__(self, x: ArrayLike, axis: Axis = 0, *, out: Array | None = None) -> Any:
        return _normalize(x, axis, "sigmoidal", _moments(0), out)

    def fit(self, x: ArrayLike, axis: Axis = 0) -> Scaler:
        """A scaler with the means and deviations of x's columns."""
        return _fit(x, axis, "sigmoidal", _moments(0))


class _Log:
    """log(x + offset), without rounding the sum: at offset 1 it is log1p. The offset may be one for each column."""

    def __call__(self, x: ArrayLike, offset: ArrayLike = 0.0, *, out: Array | None = None) -> Any:
        return _log(x, offset, out)

    def fit(self, x: ArrayLike, offset: ArrayLike = 0.0) -> Scaler:
        """A scaler that remembers the offset and x's columns."""
        return _fit_log(x, offset)


minmax, zscore, sigmoidal, log = _MinMax(), _ZScore(), _Sigmoidal(), _Log()
