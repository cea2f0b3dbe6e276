"""Data as columns: the lines along the chosen axes, each with statistics of its own."""

from typing import Any

import numpy as np

from fastact._backends.selection import backend
from fastact._frontend.containers.labels import Labels
from fastact._frontend.dtypes import FLOAT64, Array, Context


class Columns:
    def __init__(self, context: Context, values: Array, axes: Any, name: str = "x") -> None:
        self.values, self.dtype, self.axes, self.name = values, context.dtype, axes, name
        self.kept = [a for a in range(values.ndim) if a not in axes]
        #: The shape of a statistic.
        self.shape = tuple(1 if a in axes else size for a, size in enumerate(values.shape))
        self.labels = tuple(context.labels[axis] if context.labels else Labels() for axis in self.kept)

    def first(self, flagged: Array) -> str:
        """Names the first column that `flagged`, a statistic, marks."""
        if not self.kept:
            return self.name
        position = np.unravel_index(np.argmax(flagged), self.shape)
        place = [int(position[axis]) for axis in self.kept]
        names = [
            i if labels.index is None else labels.as_list()[i] for i, labels in zip(place, self.labels, strict=True)
        ]
        kind = "row" if self.axes == (1,) and self.kept == [0] else "column"
        return f"{kind} {tuple(names) if len(names) > 1 else names[0]!r} of {self.name}"

    def finite_statistics(self, name: str) -> Array:
        """The planes of "extent" or "moments", which start with the lows and the highs."""
        planes = statistics(name, self.values, self.axes)
        if (infinite := (planes[0] == -np.inf) | (planes[1] == np.inf)).any():
            raise ValueError(f"{self.first(infinite)} holds an infinity; replace it with fastact.preprocessing.clean")
        return planes


def statistics(name: str, values: Array, axes: tuple[int, ...]) -> Array:
    planes: Array = backend.reduce_lines(name, values, axes, FLOAT64, True)
    return planes


def rounding_noise(size: Array) -> Array:
    """Values of this size that differ by no more than this differ only by rounding."""
    noise: Array = 8 * np.spacing(np.abs(size) / 2)  # 4 ULP. The largest number has no spacing.
    return noise
