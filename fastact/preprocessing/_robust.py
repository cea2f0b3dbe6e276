"""Finding outliers and filling gaps. Statistics here skip both NaN and infinities."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastact._frontend.checks import check_axis, check_choice, check_number
from fastact._frontend.containers.columns import with_whole_columns_of
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function
from fastact._frontend.operands import FINITE, POSITIVE, Values, leader, parameter
from fastact._frontend.shapes import Axis
from fastact._runtime.stretches import stretches
from fastact.preprocessing._columns import Columns, rounding_noise, statistics

_THRESHOLDS = {"mad": 3.5, "iqr": 1.5, "zscore": 3.0}


class _Lines:
    """Float64 rows, one for each column, with NaN for what is skipped. Selection may reorder them."""

    def __init__(self, rows: Array) -> None:
        self.rows, self.counts = rows, np.full(len(rows), rows.shape[1])
        if not (finite := np.isfinite(rows)).all():
            rows[~finite] = np.nan
            self.counts = finite.sum(1)

    def quantile(self, share: float) -> Array:
        """Interpolated linearly. Selecting one rank is NumPy's vectorised case; NaN sorts last."""
        result = np.full(len(self.rows), np.nan)
        for count in np.unique(self.counts[self.counts > 0]):
            chosen = self.counts == count
            rows = self.rows if chosen.all() else self.rows[chosen]
            rank, fraction = divmod(share * (count - 1), 1)
            rows.partition(int(rank), axis=1)
            lower = rows[:, int(rank)]
            upper = np.fmin.reduce(rows[:, int(rank) + 1 :], axis=1) if fraction else lower
            result[chosen] = np.clip(lower * (1 - fraction) + upper * fraction, lower, upper)
        return result

    def moments(self) -> Array:
        """Low, high, count, mean and standard deviation."""
        return statistics("moments", self.rows, (1,))[:5, :, 0]

    def distances(self, center: Array) -> _Lines:
        """Turns these rows into their distances from `center`."""
        np.abs(np.subtract(self.rows, center[:, None], out=self.rows), out=self.rows)
        return self

    def usual_distance_of_others(self, chosen: Array, noise: Array) -> Array:
        """For chosen rows of distances: the median of those that exceed the noise, or NaN if none does."""
        rows = self.rows[chosen]
        rows[rows <= noise[chosen, None]] = np.nan
        return _Lines(rows).quantile(0.5)


def _by_column(columns: Columns, measure: Callable[[_Lines], Any]) -> Array:
    """Planes of statistics, from a copy of some columns at a time."""
    ordered = columns.values.transpose(*columns.kept, *columns.axes)
    ordered, length = ordered if columns.kept else ordered[None], math.prod(ordered.shape[len(columns.kept) :])
    parts = [
        np.array(measure(_Lines(np.array(ordered[part], np.float64, order="C").reshape(-1, length))))
        for part in stretches(len(ordered), ordered[0].size)
    ]
    return np.concatenate(parts, axis=1).reshape(-1, *columns.shape)


def _fences(method: str, lines: _Lines) -> tuple[Array, Array, Array]:
    """The ends of the ordinary values, and the unit in which a threshold reaches beyond them."""
    if method == "zscore":
        low, high, _, mean, deviation = lines.moments()
        return mean, mean, np.where(high - low > rounding_noise(mean), deviation, np.nan)
    if method == "iqr":
        lower, upper = lines.quantile(0.25), lines.quantile(0.75)
        unit = upper - lower
    else:
        lower = upper = lines.quantile(0.5)
        unit = lines.distances(lower).quantile(0.5)
    if (ties := unit <= (noise := rounding_noise(lower))).any():
        # The quartiles of a symmetric column lie twice its median distance apart.
        distances, factor = (lines.distances(lower), 2) if method == "iqr" else (lines, 1)
        unit[ties] = factor * distances.usual_distance_of_others(ties, noise)
    return lower, upper, unit if method == "iqr" else unit / 0.6745


@np.errstate(all="ignore")
def _flag(columns: Columns, method: str, threshold: float | None) -> Array:
    check_choice("method", method, _THRESHOLDS)
    threshold = _THRESHOLDS[method] if threshold is None else check_number("threshold", threshold, POSITIVE)
    flags = np.empty_like(columns.values, bool)
    if not flags.size:
        return flags
    lower, upper, unit = _by_column(columns, partial(_fences, method))
    reach, largest = np.where(unit > 0, threshold * unit, np.inf), np.finfo(float).max
    # Finite fences leave every infinity outside.
    np.less(columns.values, np.fmax(lower - reach, -largest), out=flags)
    flags |= columns.values > np.fmin(upper + reach, largest)
    return flags


@function("outliers", module=__name__, x=leader())
def outliers(context: Context, x: Values, axis: Axis = 0, method: str = "mad", threshold: float | None = None) -> Any:
    """A boolean mask of the values that lie far from the rest of their column.

    "mad": 0.6745 |x - median| / MAD exceeds 3.5 (Iglewicz and Hoaglin, 1993). "iqr": x lies more than
    1.5 interquartile ranges outside the quartiles. "zscore": |z| exceeds 3. `threshold` replaces that number.
    Where most of a column ties, the spread is that of its other values. An infinity is always an outlier, NaN never.
    """
    return _flag(Columns(context, x, axis), method, threshold)


@function("inlier_rows", module=__name__, x=leader(), result="first")
def inlier_rows(context: Context, x: Values, method: str = "mad", threshold: float | None = None) -> Any:
    """True for each row that holds no outlier, for use as x[keep] and labels[keep]."""
    flags = _flag(Columns(context, x, (check_axis(0, x.ndim),)), method, threshold)
    return np.asarray(~flags.any(tuple(range(1, flags.ndim))))


@function("_clean", module=__name__, x=leader(), fill=parameter(FINITE, axes="reduced"), needs_labels=True)
@np.errstate(all="ignore")
def _clean(context: Context, x: Values, axis: Axis, statistic: str | None = None, fill: Values = None) -> Any:
    columns, gaps = Columns(context, x, axis), ~np.isfinite(x)
    if statistic is None:
        kept_shape = [columns.shape[axis] for axis in columns.kept]
        spread = np.broadcast_to(fill, columns.shape if np.ndim(fill) == x.ndim else kept_shape)
        filler = spread.reshape(columns.shape).astype(context.dtype)
        if not np.isfinite(filler).all():
            raise ValueError(f"fill={fill} does not fit in {context.dtype}")
    if not gaps.any():
        return x.copy("K")
    if statistic is not None:
        (filler,) = _by_column(
            columns, lambda lines: [lines.quantile(0.5) if statistic == "median" else lines.moments()[3]]
        )
        if (empty := np.isnan(filler)).any():
            raise ValueError(
                f"{columns.first(empty)} has no finite value to take the {statistic} of; pass a number as fill"
            )
    return np.where(gaps, filler.astype(context.dtype), x)


def clean(x: ArrayLike, fill: str | ArrayLike = "median", *, axis: Axis = 0) -> Any:
    """A copy of x in which NaN and infinities become their column's "median" or "mean", or what `fill` gives.

    That is a number, or one for each column. A column without gaps comes back as it was, type included.
    """
    if isinstance(fill, str) or fill is None:
        check_choice("fill", fill, ("median", "mean"))
    return with_whole_columns_of(x, _clean(x, axis, fill) if isinstance(fill, str) else _clean(x, axis, None, fill))
