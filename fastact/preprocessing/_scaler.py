"""A normaliser with the statistics of its training data."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fastact._backends.selection import backend
from fastact._frontend.containers.labels import Labels, is_named
from fastact._frontend.dtypes import Array, Context, DType
from fastact._frontend.function import function
from fastact._frontend.operands import Values, leader
from fastact.preprocessing._columns import Columns

type Statistics = tuple[Any, ...]

_STANDARD = ("unit", "center", "spread", "residual")
# Method: its formula, the inverse, and the statistics that both take.
_METHODS = {
    "minmax": ("to_range", "from_range", ("unit", "center", "spread", "low", "high")),
    "zscore": ("standardize", "unstandardize", _STANDARD),
    "sigmoidal": ("squash", "unsquash", _STANDARD),
    "log": ("shifted_log", "shifted_exp", ("offset",)),
}


def _frozen(value: Any) -> Array:
    array = np.array(value, float, order="C")
    array.flags.writeable = False
    return array


class Scaler:
    """Applies training statistics to new data with the same columns. Made by a normaliser's `fit`; immutable."""

    __slots__ = ("_by_ndim", "_forward", "_inverse", "_kept", "_labels", "axes", "method", "shape", "statistics")
    method: str
    axes: tuple[int, ...]
    shape: tuple[int, ...]
    statistics: Mapping[str, Array]
    _labels: tuple[Labels, ...]
    # A formula, with the shape and statistics of one sample.
    _forward: tuple[str, tuple[int, ...], Statistics]
    _inverse: tuple[str, tuple[int, ...], Statistics]
    _kept: tuple[int, ...]
    _by_ndim: dict[int, tuple[list[int], Statistics]]

    def __init__(
        self, method: str, axes: Sequence[int], shape: Sequence[int], labels: Sequence[Labels], **statistics: Any
    ) -> None:
        assign = partial(object.__setattr__, self)
        assign("method", method)
        assign("axes", tuple(map(int, axes)))
        assign("shape", tuple(map(int, shape)))
        assign("statistics", MappingProxyType({name: _frozen(statistics[name]) for name in _METHODS[method][2]}))
        assign("_labels", tuple(one.remembered() for one in labels))
        kept = [axis for axis in range(len(shape)) if axis not in self.axes]
        assign("_kept", tuple(self.shape[axis] for axis in kept))
        # For many samples, and for one, whose sample axes are left out: the axes that are kept, and the statistics.
        layouts = {self.shape: kept, self._kept: list(range(len(kept)))}
        assign("_by_ndim", {len(shape): (axes, self._shaped(shape)) for shape, axes in layouts.items()})
        assign("_forward", (_METHODS[method][0], self._kept, self._by_ndim[len(kept)][1]))
        assign("_inverse", (_METHODS[method][1], *self._forward[1:]))

    def _shaped(self, shape: tuple[int, ...]) -> Statistics:
        return tuple(value.reshape(shape) if value.ndim else float(value) for value in self.statistics.values())

    @property
    def labels(self) -> Array | None:
        """The labels of the columns that it was fitted on, if they had any."""
        return self._labels[-1].index if self._labels else None

    def __call__(self, x: ArrayLike, *, out: Array | None = None) -> Any:
        """x, normalised with the training statistics. NaN stays in place."""
        return _scale(x, self, out)

    def inverse(self, z: ArrayLike, *, out: Array | None = None) -> Any:
        """The data that this scaler maps to z. For `sigmoidal`, -1 and 1 give the nearest values that map there."""
        return _unscale(z, self, out)

    def _layout_of(self, shape: tuple[int, ...], name: str) -> tuple[list[int], Statistics]:
        """Refuses other columns."""
        layout = self._by_ndim.get(len(shape))
        if layout is None or (shape != self._kept and tuple([shape[axis] for axis in layout[0]]) != self._kept):
            wanted = ", ".join("any" if axis in self.axes else str(size) for axis, size in enumerate(self.shape))
            raise ValueError(f"{name} has shape {shape}, but the scaler was fitted on columns of shape ({wanted})")
        return layout

    def _check_domain(self, context: Context, x: Array) -> None:
        kept, statistics = self._layout_of(x.shape, "x")
        columns = Columns(context, x, tuple(axis for axis in range(x.ndim) if axis not in kept))
        lowest = columns.finite_statistics("extent")[0]
        if self.method == "log" and (invalid := lowest <= -statistics[0]).any():
            raise ValueError(
                f"{columns.first(invalid)} reaches {lowest[invalid].flat[0]}, where x + offset is not positive; "
                "raise the offset"
            )

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a Scaler is immutable; fit a new one")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"<fastact {self.method} scaler for {math.prod(self.shape)} columns>"


def _kept_axes(name: str, values: dict[str, Any]) -> tuple[int, ...]:
    return tuple(values["scaler"]._layout_of(values[name].shape, name)[0])


def _check_labels(name: str, values: dict[str, Any], axes: tuple[Labels, ...]) -> None:
    for axis, fitted in zip(_kept_axes(name, values), values["scaler"]._labels, strict=True):
        given = axes[axis]
        if given.has_other_dim(fitted) and is_named(given.dim) and is_named(fitted.dim):
            raise ValueError(f"{name} has the dim {given.dim!r} where the scaler was fitted on {fitted.dim!r}")
        if given.has_other_index(fitted):
            raise ValueError(
                f"{name} has the columns {given.as_list()}, but the scaler was fitted on {fitted.as_list()}"
            )


def _declared(name: str) -> dict[str, Any]:
    hooks = {"whole_axes": partial(_kept_axes, name), "check_labels": partial(_check_labels, name)}
    return {name: leader(), "module": __name__, "needs_labels": True, **hooks}


@function("_scale", **_declared("x"))
def _scale(context: Context, x: Values, scaler: Scaler, out: Array | None = None) -> Any:
    if scaler.method != "log" and (z := backend.scale_sample(scaler._forward, x, context.dtype, out)) is not None:
        return z
    if (backend.may_hold_infinity(x) or scaler.method == "log") and x.size:
        scaler._check_domain(context, x)
    statistics = scaler._layout_of(x.shape, "x")[1]
    return backend.elementwise(scaler._forward[0], {"x": x, "out": out}, context.dtype, True, statistics)


@cache
def _saturation(dtype: DType) -> Statistics:
    """The score from which tanh(score / 2) rounds to 1 in this type, and the type's limits."""
    one, two, infinity = np.array([1, 2, np.inf], dtype)
    epsilon = float(np.nextafter(one, two)) - 1
    return math.log(8 / epsilon), epsilon, float(np.nextafter(infinity, one))


@function("_unscale", **_declared("z"))
def _unscale(context: Context, z: Values, scaler: Scaler, out: Array | None = None) -> Any:
    if scaler.method != "sigmoidal" and (x := backend.scale_sample(scaler._inverse, z, context.dtype, out)) is not None:
        return x
    statistics = scaler._layout_of(z.shape, "z")[1] + (
        _saturation(context.dtype) if scaler.method == "sigmoidal" else ()
    )
    return backend.elementwise(scaler._inverse[0], {"x": z, "out": out}, context.dtype, True, statistics)
