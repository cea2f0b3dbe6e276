"""A call with containers among its operands: align, unwrap, pair the labels, run on the numbers, and wrap."""

from functools import reduce
from typing import Any

import numpy as np

from fastact._frontend.checks import as_array
from fastact._frontend.containers import alignment, lazy
from fastact._frontend.containers.kinds import Kind, kind_of
from fastact._frontend.containers.labels import Labels, Pairs
from fastact._frontend.containers.unwrapping import Held, is_nullable, unwrap
from fastact._frontend.containers.wrapping import wrap_elementwise, wrap_labelled
from fastact._frontend.dtypes import is_python_number
from fastact._frontend.elementwise import kernel_for
from fastact._frontend.gradients import copied_axes
from fastact._frontend.operands import Declaration, Operand, Role
from fastact._frontend.plain import check_call, outs_of, run_checked
from fastact._frontend.shapes import HALF, Key, Pairing

_LABELLED = {Kind.XARRAY, Kind.DASK_FRAME, Kind.FRAME, Kind.SERIES, Kind.TABLE, Kind.LABELLED}


def _given(function: Any, values: dict[str, Any]) -> list[Operand]:
    return [
        one
        for one in function._arrays
        if values[one.name] is not None and (values[one.name] is not True or one.role is not Role.MASK)
    ]


def call_on_containers(function: Any, values: dict[str, Any]) -> Any:
    declaration: Declaration = function._declaration
    arrays = {one.name: values[one.name] for one in _given(function, values)}
    for value in arrays.values():
        if trace_call := getattr(type(value), "_trace_call", None):  # A formula is being defined.
            return trace_call(function, values)
    # With out=, positions count, so labels must agree as they stand.
    if not declaration.is_elementwise or "out" in arrays:
        return _Call(function, values).result()
    (first, *others), gradients = arrays, declaration.wanted(values)
    is_alone = not gradients and all(is_python_number(arrays[name]) for name in others)
    if is_alone and kind_of(arrays[first]) is Kind.SERIES and not is_nullable(arrays[first].dtype):
        return alignment.map_series(function, values, first)
    kinds = set(map(kind_of, arrays.values()))
    if kinds & _LABELLED == {Kind.XARRAY} and alignment.xarray_has_every_axis(arrays):
        return alignment.map_xarray(function, values, arrays)
    if Kind.DASK_FRAME in kinds and Kind.XARRAY not in kinds:
        return alignment.map_dask_frames(function, values, arrays)
    if kinds & {Kind.FRAME, Kind.SERIES}:
        values = values | (arrays := alignment.align_pandas(arrays))
    call = _Call(function, values)
    by_column = all(kind_of(arrays[name]) is Kind.FRAME for name in gradients) and Kind.XARRAY not in kinds
    if by_column and not call.is_lazy and alignment.has_mixed_columns(arrays):
        return alignment.map_columns(function, values, arrays)
    return call.result()


def _mask_of(held: Held) -> Any:
    return np.ma.getmaskarray(held.values) if held.is_masked and not held.is_lazy else held.missing


def _refuse_mask(declaration: Declaration, name: str) -> TypeError:
    if name == "out":
        return TypeError("out is a masked array, and this function would leave its mask stale; pass out.data")
    advice = f"{name}.astype(float).filled(np.nan)"
    if any(operand.role is Role.MASK for operand in declaration.operands) and name in ("x", "y"):
        advice = f"{name}.data with where=~np.ma.getmaskarray({name})"
    return TypeError(f"{name} is a masked array, and its mask would be lost here; pass {advice}")


class _Call:
    """Unwraps and checks a call, and pairs its labels."""

    def __init__(self, function: Any, given: dict[str, Any]) -> None:
        self.function, self.given = function, given
        self.declaration: Declaration = function._declaration
        operands = _given(function, given)
        self.held = {one.name: unwrap(one.name, given[one.name]) for one in operands}
        self.is_lazy = any(held.is_lazy for held in self.held.values())
        self.plain = given | {one.name: self._numbers(one, self.held[one.name]) for one in operands}
        self.values, self.context, self.pairing = check_call(self.declaration, self.plain)
        self.pairs = self._paired_labels(self.pairing)

    def _numbers(self, operand: Operand, held: Held) -> Any:
        name, declaration, mask = operand.name, self.declaration, _mask_of(held)
        if operand.role is Role.OUT and not isinstance(held.source, np.ndarray):
            return held.source  # To be refused.
        if operand.role is Role.MASK and mask is not None and mask.any():
            raise ValueError("where has missing values; say what they mean, as with where.fillna(False)")
        if held.is_masked and operand.role is not Role.MASK:
            out = self.given.get("out")
            if not declaration.is_elementwise:
                raise _refuse_mask(declaration, name)
            if out is not None and kind_of(out) is not Kind.MASKED:
                raise TypeError(f"{name} is a masked array, and out cannot hold its mask; pass a masked array as out")
        if held.is_lazy:
            if self.given.get("out") is not None or not self._can_be_lazy():
                raise TypeError(f"{name} is a lazy Dask array; pass {name}.compute(), or use map_blocks for each chunk")
            return lazy.stand_in(held.values)
        numbers = np.asarray(held.values) if held.is_masked else held.values
        if operand.role is Role.PARAMETER and declaration.is_elementwise and mask is not None and mask.any():
            return np.where(mask, as_array(name, numbers)[~mask].flat[0] if not mask.all() else 1, numbers)
        return numbers

    def _can_be_lazy(self) -> bool:
        """Of gradients along rows, only the first has the shape of the chunks."""
        declaration = self.declaration
        if declaration.is_elementwise:
            return True
        return declaration.whole_axes is not None and declaration.wanted(self.given) == declaration.gradients[:1]

    def _paired_labels(self, pairing: Pairing) -> Pairs:
        pairs = Pairs()
        for place, (name, held) in enumerate(self.held.items()):
            pairs.add(name, pairing.keys.get(name, ()), held.labels)
            if (
                place == 0
                and held.labels
                and any(HALF in keys for keys in (pairing.result_keys, *pairing.keys.values()))
            ):
                dim, index = held.labels[self.values["axis"][0]]
                pairs.add(name, (HALF,), (Labels(dim, None if index is None else index[: len(index) // 2]),))
        if self.declaration.check_labels:
            self.declaration.check_labels(self.values, tuple(pairs[key] for key in pairing.result_keys))
        return pairs

    def result(self) -> Any:
        declaration, model = self.declaration, next(iter(self.held))
        if self.is_lazy:
            result = self._lazily()
        else:
            labels = self.held[model].labels if declaration.needs_labels else ()
            result = run_checked(declaration, dict(self.values), self.context._replace(labels=labels), self.pairing)
        if type(result) is not tuple:
            return self._finished(result, None)
        gradients = [declaration.operand_for(name) for name in declaration.wanted(self.values)]
        names = [None] * (len(result) - len(gradients)) + gradients
        return tuple(self._finished(one, name) for one, name in zip(result, names, strict=True))

    def _finished(self, result: Any, gradient_of: str | None) -> Any:
        for name in outs_of(self.declaration, self.values):
            if result is self.values[name]:
                return self._finished_out(self.held[name].source)
        if not (isinstance(result, np.ndarray | np.generic) or self.is_lazy):
            return result
        if gradient_of is None:
            return self._wrapped(result, next(iter(self.held)), self.pairing.result_keys, is_gradient=False)
        return self._wrapped(result, gradient_of, self.pairing.keys[gradient_of], is_gradient=True)

    def _lazily(self) -> Any:
        declaration = self.declaration
        is_masked = declaration.is_elementwise and any(held.is_masked for held in self.held.values())
        if declaration.is_elementwise and not any(held.is_lazy for held in self._in_role(Role.PARAMETER)):
            kernel_for(declaration, self.values)
        arrays = {
            name: held.values if held.is_lazy or (held.is_masked and is_masked) else self.values[name]
            for name, held in self.held.items()
            if held.is_lazy
            or np.ndim(self.values[name])
            or (name == next(iter(self.held)) and not declaration.is_elementwise)
        }
        if not declaration.is_elementwise:
            ndim = len(self.pairing.keys[next(iter(self.held))])
            arrays = {name: lazy.spread(array, self.pairing.keys[name], ndim) for name, array in arrays.items()}
        whole_axes = declaration.whole_axes(self.values) if declaration.whole_axes else ()
        return lazy.run_lazily(self.function, self.plain | arrays, arrays, whole_axes, self.context.dtype, is_masked)

    def _in_role(self, role: Role) -> list[Held]:
        return [self.held[one.name] for one in self.function._arrays if one.role is role and one.name in self.held]

    def _missing(self) -> Any:
        """Where any operand of an elementwise call lacks a value, or None if none can."""
        masks = [_mask_of(held) for held in (*self._in_role(Role.DATA), *self._in_role(Role.PARAMETER))]
        masks = [mask for mask in masks if mask is not None]
        return reduce(np.logical_or, masks, np.zeros(self.pairing.result_shape, bool)) if masks else None

    def _finished_out(self, out: Any) -> Any:
        missing = self._missing() if self.declaration.is_elementwise else None
        where = True if self.values.get("where") is None else self.values["where"]
        if kind_of(out) is Kind.MASKED:
            out.mask = np.where(where, False if missing is None else missing, np.ma.getmaskarray(out))
        elif missing is not None:
            np.asarray(out)[missing & where] = np.nan
        return out

    def _wrapped(self, result: Any, name: str, keys: tuple[Key, ...], is_gradient: bool) -> Any:
        model = self.held[name]
        if not self.declaration.is_elementwise:
            if self.is_lazy and model.kind is not Kind.XARRAY:
                return self._unlabelled(result, name)
            own_keys = self.pairing.keys[name]
            half = self.values["axis"][0] if HALF in keys else None
            own = [
                half if key == HALF else own_keys.index(key) if key in own_keys and key is not None else None
                for key in keys
            ]
            if is_gradient:
                return wrap_labelled(model, result, model.labels, range(len(keys)))
            return wrap_labelled(model, result, [self.pairs[key] for key in keys], own)
        operands = [*self._in_role(Role.DATA), *self._in_role(Role.PARAMETER)]
        missing = None if self.is_lazy else self._missing()
        is_whole = not is_gradient or self.pairing.shapes[name] == self.pairing.result_shape
        if is_whole and not (is_gradient and model.kind in _LABELLED):
            model = min(self._possible_models(), key=lambda held: held.kind.value if held.kind else len(Kind) + 1)
        elif missing is not None:
            shape = self.pairing.shapes[name]
            missing = np.asarray(missing.any(copied_axes(missing.ndim, shape))).reshape(shape)
            model = (
                next((held for held in operands if held.kind is Kind.MASKED), model) if model.kind is None else model
            )
        if self.is_lazy and model.kind is not Kind.XARRAY:
            return self._unlabelled(result, next(key for key, held in self.held.items() if held is model))
        return wrap_elementwise(model, result, missing, operands)

    def _possible_models(self) -> list[Held]:
        """A labelled operand that is only broadcast, such as a slope for each column, cannot label the result."""
        return [
            held
            for place, (name, held) in enumerate(self.held.items())
            if place == 0
            or held.kind in (Kind.MASKED, Kind.WRAPPER)
            or self.pairing.shapes[name] == self.pairing.result_shape
        ]

    def _unlabelled(self, lazy_result: Any, name: str) -> Any:
        if self.held[name].kind in (Kind.FRAME, Kind.SERIES):
            other = next(key for key, held in self.held.items() if held.is_lazy)
            raise TypeError(
                f"{other} is a lazy Dask array, which cannot take the labels of {name}; pass {other}.compute()"
            )
        return lazy_result
