"""Data as columns: the lines along the chosen axes, each with statistics of its own."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastact import _containers
from fastact._arguments import FLOAT64, Array, as_floats, check_axes
from fastact._settings import backend

Axis = int | tuple[int, ...] | None


class Columns:
    def __init__(self, x: Any, axis: Axis, name: str = "x") -> None:
        self.original, self.name = x, name
        self.values = as_floats(_containers.unwrap(name, x))
        self.axes = check_axes(axis, self.values.ndim)
        self.kept = [a for a in range(self.values.ndim) if a not in self.axes]
        #: The shape of a statistic.
        self.shape = tuple(1 if a in self.axes else size for a, size in enumerate(self.values.shape))

    def labels(self) -> Any:
        return _containers.axis_labels(self.original, self.kept[-1]) if self.kept else None

    def first(self, flagged: Array) -> str:
        """Names the first column that `flagged`, a statistic, marks."""
        if not self.kept:
            return self.name
        position = np.unravel_index(np.argmax(flagged), self.shape)
        place, labels = [int(position[axis]) for axis in self.kept], self.labels()
        name = tuple(place) if len(place) > 1 else place[0] if labels is None else labels.tolist()[place[0]]
        return f"{'row' if self.axes == (1,) and self.kept == [0] else 'column'} {name!r} of {self.name}"

    def finite_statistics(self, name: str) -> Array:
        """The planes of "extent" or "moments", which start with the lows and the highs."""
        planes = statistics(name, self.values, self.axes)
        if (infinite := (planes[0] == -np.inf) | (planes[1] == np.inf)).any():
            raise ValueError(f"{self.first(infinite)} holds an infinity; replace it with fastact.preprocessing.clean")
        return planes


def statistics(name: str, values: Array, axes: tuple[int, ...]) -> Array:
    planes: Array = backend().reduce(name, values, axes, dtype=FLOAT64, working=FLOAT64)
    return planes
