"""Pairs the axes of a call's operands as they were declared, and refuses shapes that do not fit."""

from typing import Any, NamedTuple

import numpy as np

from fastact._frontend.checks import check_axes, check_axis
from fastact._frontend.operands import Axes, Declaration, Operand, Pattern, Role

type Shape = tuple[int, ...]
type Axis = int | tuple[int, ...] | None
#: Axes with one key pair with each other. A key is a declared name, or a place in "..." counted from its end.
type Key = str | int | None
HALF = "half"


class Pairing(NamedTuple):
    keys: dict[str, tuple[Key, ...]]
    """For the axes of each operand that is an array."""
    shapes: dict[str, Shape]
    """Of those operands, as they were given."""
    result_keys: tuple[Key, ...]
    result_shape: Shape


def check_broadcasts(name: str, shape: Shape, target: Shape) -> None:
    """As in an assignment, further leading axes of length 1 are allowed."""
    padded = (1,) * len(shape) + target
    if any(size not in (1, wanted) for size, wanted in zip(reversed(shape), reversed(padded), strict=False)):
        raise ValueError(f"{name} has shape {shape}, which does not broadcast to {target}")


def _check_out(shape: Shape, target: Shape) -> None:
    if shape != target:
        raise ValueError(f"out has shape {shape}, but the result has shape {target}")


def broadcast_shape(shapes: dict[str, Shape]) -> Shape:
    if len(distinct := set(shapes.values()) - {()}) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(f"shapes do not broadcast together: {listing}") from None


def _pair_elementwise(shapes: dict[str, Shape]) -> Pairing:
    shape = broadcast_shape(shapes)
    for name in shapes:
        if name.partition("[")[0] == "out":
            _check_out(shapes[name], shape)
    keys: dict[str, tuple[Key, ...]] = {name: tuple(range(-len(own), 0)) for name, own in shapes.items()}
    return Pairing(keys, shapes, tuple(range(-len(shape), 0)), shape)


class _Sizes:
    """What the leaders settle."""

    def __init__(self, leaders: list[Operand], shapes: dict[str, Shape]) -> None:
        self.named: dict[str, int] = {}
        self.keys: dict[str, tuple[Key, ...]] = {}
        self.loop: Shape = ()
        self.chosen: tuple[int, ...] = ()
        for operand in leaders:
            shape, names = shapes[operand.name], operand.axes.names
            if len(shape) < len(names):
                names = operand.axes.required
            extra = len(shape) - len(names)
            if extra < 0 or (extra and not operand.axes.has_loop):
                raise ValueError(f"{operand.name} must have shape {operand.axes}, not {shape}")
            if any(self.named.setdefault(name, size) != size for name, size in zip(names, shape[extra:], strict=True)):
                first = leaders[0]
                raise ValueError(
                    f"{first.name} has shape {shapes[first.name]}, but {operand.name} of shape {shape} need "
                    f"(..., {shape[extra + names.index(first.axes.names[-1])]})"
                )
            self.loop = shape[:extra] if operand.axes.has_loop else self.loop
            self.keys[operand.name] = (*range(-extra, 0), *names)

    def of_operand(self, axes: Axes, shape: Shape) -> tuple[tuple[Key, ...], Shape]:
        """Where a pattern has two forms, the one that `shape` is meant for."""
        if axes.pattern is Pattern.LINES:
            return self.of(axes, keepdims=shape != self.of(axes, keepdims=False)[1])
        if axes.pattern is Pattern.TARGETS:
            return self.of(Axes() if len(shape) >= len(self.loop) else axes, keepdims=False)
        is_chosen = axes.pattern is Pattern.CHOSEN
        return self.of(axes, keepdims=len(shape) > len(self.chosen) if is_chosen else len(shape) >= len(self.loop))

    def of(self, axes: Axes, keepdims: bool) -> tuple[tuple[Key, ...], Shape]:
        ndim = len(self.loop)
        pairs: list[tuple[Key, int]] = []
        for axis, size in enumerate(self.loop if axes.has_loop else ()):
            if axes.pattern is Pattern.FIRST or axes.pattern is Pattern.COLUMNS:
                is_kept = axis == 0 if axes.pattern is Pattern.FIRST else axis == ndim - 1 > 0
            else:
                is_kept = axes.pattern is Pattern.NAMED or (axis in self.chosen) == (axes.pattern is Pattern.CHOSEN)
            if is_kept:
                pairs.append((axis - ndim, size))
            elif axes.pattern is Pattern.HALVED:
                pairs.append((HALF, size // 2))
            elif keepdims:
                pairs.append((None, 1))
        pairs += [(name, self.named[name]) for name in axes.names if name in self.named]
        return tuple(key for key, _ in pairs), tuple(size for _, size in pairs)


def pair_axes(declaration: Declaration, values: dict[str, Any]) -> Pairing:
    """Also turns the value of `axis` into a sorted tuple, and drops the leading axes that an operand has too many."""
    given = [operand for operand in declaration.arrays if values[operand.name] is not None]
    shapes = {operand.name: np.shape(values[operand.name]) for operand in given}
    if declaration.is_elementwise:
        return _pair_elementwise(shapes)
    sizes = _Sizes([operand for operand in given if operand.leads], shapes)
    for operand in declaration.operands:
        if operand.role is Role.AXIS:
            axis, ndim = values[operand.name], len(sizes.loop)
            sizes.chosen = (check_axis(axis, ndim),) if operand.is_one_axis else check_axes(axis, ndim)
            values[operand.name] = sizes.chosen
    for operand in (operand for operand in given if not operand.leads):
        shape = shapes[operand.name]
        keys, target = sizes.of_operand(operand.axes, shape)
        if operand.role is Role.OUT:
            _check_out(shape, target)
        elif operand.axes.pattern is Pattern.TARGETS and shape != target:
            raise ValueError(
                f"{operand.name} has shape {shape}; pass class indices of shape {sizes.of(operand.axes, False)[1]}, "
                f"or probabilities of shape {sizes.loop}"
            )
        elif shape and operand.axes == Axes(has_loop=False):
            raise ValueError(f"{operand.name} must be one number, not an array of shape {shape}")
        check_broadcasts(operand.name, shape, target)
        if len(shape) > len(target):
            values[operand.name] = values[operand.name].reshape(shape[len(shape) - len(target) :])
        sizes.keys[operand.name] = ((None,) * len(shape) + keys)[len(keys) :]
    if values.get("reduction", "none") != "none":
        return Pairing(sizes.keys, shapes, (), ())
    return Pairing(sizes.keys, shapes, *sizes.of(declaration.result, bool(values.get("keepdims"))))
