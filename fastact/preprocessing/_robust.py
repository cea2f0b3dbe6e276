"""Finding outliers and filling gaps. Statistics here skip both NaN and infinities."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastact._arguments import Array, check_choice, check_number, check_positive
from fastact._containers import rewrap
from fastact.preprocessing._columns import Axis, Columns, statistics

_THRESHOLDS = {"mad": 3.5, "iqr": 1.5, "zscore": 3.0}


class _Lines:
    """A float64 copy with one row for each column, NaN in place of infinities, that selection may reorder."""

    def __init__(self, columns: Columns) -> None:
        self.shape = columns.shape
        ordered = columns.values.transpose(*columns.kept, *columns.axes)
        self.rows = np.array(ordered, np.float64, order="C").reshape(math.prod(self.shape), -1)
        finite = np.isfinite(self.rows)
        self.counts = np.full(len(self.rows), self.rows.shape[1])
        if not finite.all():
            self.rows[~finite] = np.nan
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
        return result.reshape(self.shape)

    def mean_and_deviation(self) -> tuple[Array, Array]:
        planes = statistics("moments", self.rows, (1,))
        return planes[3].reshape(self.shape), planes[4].reshape(self.shape)


def _fences(lines: _Lines, method: str) -> tuple[Array, Array, Array]:
    """The ends of the ordinary values, and the unit in which a threshold reaches beyond them."""
    if method == "iqr":
        lower, upper = lines.quantile(0.25), lines.quantile(0.75)
        return lower, upper, upper - lower
    if method == "zscore":
        mean, deviation = lines.mean_and_deviation()
        return mean, mean, deviation
    median = lines.quantile(0.5)
    np.abs(np.subtract(lines.rows, median.reshape(-1, 1), out=lines.rows), out=lines.rows)
    return median, median, lines.quantile(0.5) / 0.6745


@np.errstate(all="ignore")
def _flag(columns: Columns, method: str, threshold: float | None) -> Array:
    check_choice("method", method, _THRESHOLDS)
    threshold = _THRESHOLDS[method] if threshold is None else check_positive("threshold", threshold)
    if not columns.values.size:
        return np.zeros(columns.values.shape, bool)
    lower, upper, unit = _fences(_Lines(columns), method)
    reach, largest = np.where(unit > 0, threshold * unit, np.inf), np.finfo(float).max
    # Finite fences leave every infinity outside.
    return np.asarray(
        (columns.values < np.fmax(lower - reach, -largest)) | (columns.values > np.fmin(upper + reach, largest))
    )


def outliers(x: ArrayLike, axis: Axis = 0, method: str = "mad", threshold: float | None = None) -> Any:
    """A boolean mask of the values that lie far from the rest of their column.

    "mad": 0.6745 |x - median| / MAD exceeds 3.5 (Iglewicz and Hoaglin, 1993). "iqr": x lies more than
    1.5 interquartile ranges outside the quartiles. "zscore": |z| exceeds 3. `threshold` replaces that number.
    An infinity is always an outlier and NaN never; a column without spread flags only infinities.
    """
    return rewrap(x, _flag(Columns(x, axis), method, threshold))


def inlier_rows(x: ArrayLike, method: str = "mad", threshold: float | None = None) -> Any:
    """True for each row that holds no outlier, for use as x[keep] and labels[keep]."""
    flags = _flag(Columns(x, 0), method, threshold)
    return rewrap(x, np.asarray(~flags.any(tuple(range(1, flags.ndim)))))


@np.errstate(all="ignore")
def clean(x: ArrayLike, fill: str | float = "median", *, axis: Axis = 0) -> Any:
    """A copy of x in which NaN and infinities become their column's "median" or "mean", or a number."""
    columns = Columns(x, axis)
    values = columns.values
    gaps = ~np.isfinite(values)
    if not isinstance(fill, str):
        filler = np.array(check_number("fill", fill)).astype(values.dtype)
        if not np.isfinite(filler):
            raise ValueError(f"fill={fill} does not fit in {values.dtype}")
    else:
        check_choice("fill", fill, ("median", "mean"))
        if not gaps.any():
            return rewrap(x, values.copy("K"))
        lines = _Lines(columns)
        if not lines.counts.all():
            empty = columns.first(lines.counts == 0)
            raise ValueError(f"{empty} has no finite value to take the {fill} of; pass a number as fill")
        filler = (lines.quantile(0.5) if fill == "median" else lines.mean_and_deviation()[0]).astype(values.dtype)
    return rewrap(x, np.where(gaps, filler, values))
