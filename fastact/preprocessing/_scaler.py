"""A normaliser with the statistics of its training data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fastact import _containers
from fastact._arguments import Array, as_array, check_out, float_dtype
from fastact._elementwise import compute
from fastact._stored import FORMAT, load_scaler
from fastact.preprocessing._columns import Columns

_STANDARD = ("unit", "center", "spread", "residual")
# Method: its formula, the inverse, and the statistics that both take.
_METHODS = {
    "minmax": ("to_range", "from_range", ("unit", "center", "spread", "low", "high")),
    "zscore": ("standardize", "unstandardize", _STANDARD),
    "sigmoidal": ("squash", "unsquash", _STANDARD),
    "log": ("shifted_log", "shifted_exp", ("offset",)),
}


def _frozen(value: Any, dtype: Any) -> Array:
    array = np.array(value, dtype)
    array.flags.writeable = False
    return array


def _same_labels(ours: list[Any], theirs: list[Any]) -> bool:
    return all(a is b or a == b or (a != a and b != b) for a, b in zip(ours, theirs, strict=True))


class Scaler:
    """Applies training statistics to new data with the same columns. Made by a normaliser's `fit`; immutable."""

    __slots__ = ("axes", "labels", "method", "shape", "statistics")
    method: str
    axes: tuple[int, ...]
    shape: tuple[int, ...]
    labels: Array | None
    statistics: Mapping[str, Array]

    def __init__(self, method: str, axes: Sequence[int], shape: Sequence[int], labels: Any, **statistics: Any) -> None:
        assign = partial(object.__setattr__, self)
        assign("method", method)
        assign("axes", tuple(map(int, axes)))
        assign("shape", tuple(map(int, shape)))
        assign("labels", None if labels is None else _frozen(labels, object))
        assign("statistics", MappingProxyType({name: _frozen(statistics[name], float) for name in _METHODS[method][2]}))

    def __call__(self, x: ArrayLike, *, out: Array | None = None) -> Any:
        """x, normalised with the training statistics. NaN stays in place."""
        if out is None and _containers.is_lazy(x):
            return self._lazily(self, x, "x")
        columns = self._columns(x, "x")
        if columns.values.size:
            self._check_domain(columns)
        return self._apply(columns, out)

    def inverse(self, z: ArrayLike, *, out: Array | None = None) -> Any:
        """The data that this scaler maps to z."""
        if out is None and _containers.is_lazy(z):
            return self._lazily(self.inverse, z, "z")
        return self._apply(self._columns(z, "z"), out, inverse=True)

    def _axes_in(self, x: Any, name: str) -> tuple[int, ...]:
        """The sample axes of x, which for one sample may be left out. Refuses other columns."""
        shape, kept = np.shape(x), tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes)
        axes = () if shape == kept else self.axes
        if shape != kept and (len(shape) != len(self.shape) or tuple(np.delete(shape, axes)) != kept):
            wanted = ", ".join("any" if axis in self.axes else str(size) for axis, size in enumerate(self.shape))
            raise ValueError(f"{name} has shape {shape}, but the scaler was fitted on columns of shape ({wanted})")
        if self.labels is not None:
            labels = _containers.axis_labels(x, max(axis for axis in range(len(shape)) if axis not in axes))
            if labels is not None and not _same_labels(labels.tolist(), self.labels.tolist()):
                raise ValueError(
                    f"{name} has the columns {labels.tolist()}, but the scaler was fitted on {self.labels.tolist()}"
                )
        return axes

    def _columns(self, x: Any, name: str) -> Columns:
        x = x if hasattr(x, "shape") else as_array(name, x)
        return Columns(x, self._axes_in(x, name), name)

    def _lazily(self, function: Any, x: Any, name: str) -> Any:
        axes = self._axes_in(x, name)
        dtype = float_dtype(as_array(name, np.empty(0, x.dtype)))
        return _containers.map_lazily(function, [axis for axis in range(x.ndim) if axis not in axes], dtype, x)

    def _check_domain(self, columns: Columns) -> None:
        lowest = columns.finite_statistics("extent")[0]
        if self.method == "log" and (invalid := lowest <= -self._parameters(columns)[0]).any():
            raise ValueError(
                f"{columns.first(invalid)} reaches {lowest[invalid].flat[0]}, where x + offset is not positive; "
                "raise the offset"
            )

    def _parameters(self, columns: Columns) -> list[Array]:
        return [value.reshape(columns.shape) if value.ndim else value for value in self.statistics.values()]

    def _apply(self, columns: Columns, out: Any, *, inverse: bool = False) -> Any:
        values = columns.values
        target = None if out is None else check_out(out, values.shape)
        formula = _METHODS[self.method][1] if inverse else _METHODS[self.method][0]
        result = compute(formula, [values], self._parameters(columns), target, values.dtype, double=True)
        return _containers.rewrap(columns.original, result) if out is None else out

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a Scaler is immutable; fit a new one")

    __delattr__ = __setattr__

    def __reduce__(self) -> Any:
        layout = {"axes": np.array(self.axes, int), "shape": np.array(self.shape, int), "labels": self.labels}
        return load_scaler, ({"version": FORMAT, "method": self.method, **layout, **self.statistics},)

    def __repr__(self) -> str:
        return f"<fastact {self.method} scaler for {int(np.prod(self.shape))} columns>"
