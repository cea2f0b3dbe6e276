"""The callable made from a definition: its value, derivative and backward pass."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastact._frontend.containers.labels import Labelled
from fastact._frontend.function import Function, operands_of
from fastact._frontend.operands import Axes, Declaration, Formula, data
from fastact.activations._definition import Definition, Properties

_POSITIONAL, _KEYWORD = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
_X, _DY, _BIAS = (inspect.Parameter(name, _POSITIONAL) for name in ("x", "dy", "bias"))
_BY_NAME = {
    name: inspect.Parameter(name, _KEYWORD, default=True if name == "where" else None)
    for name in ("x", "y", "bias", "out", "where", "dtype")
}
_DATA = dict.fromkeys(("x", "y", "dy", "bias"), data())

_DERIVATIVE_DOC = """The slope of {name} at x.

x is the function's input, never its output: for code that has only the output, use backward(dy, y=y).
"""
_BACKWARD_DOC = "dy times the slope of {name} at the input x, in one pass. A slope of 0 gives 0, whatever dy is."
_FROM_Y_DOC = "\n\nGive either x or the output y. From y, an output of 0 counts as the negative side."


def _declare(
    function: Function[Any], owner: Activation, part: str, doc: str, before: list[inspect.Parameter], options: str
) -> None:
    """`part` is "", "derivative" or "backward". The parameters come after `before`, and `options` are by name."""
    definition, is_backward = owner._definition, part == "backward"
    own = [
        inspect.Parameter(
            p.name, _KEYWORD if is_backward or p.slope_only else _POSITIONAL, default=owner._defaults[p.name]
        )
        for p in definition.parameters
        if part or not p.slope_only
    ]
    named = [_BY_NAME[name] for name in options.split()]
    signature = inspect.Signature([*before, *named, *own] if is_backward else [*before, *own, *named])
    operands = operands_of(signature, _DATA | {p.name: p.operand for p in definition.parameters}, Axes())
    kernel: Any = partial(definition.kernel, part)
    if not (is_backward or definition.formula or definition.check):
        kernel = kernel({})
    name = ".".join(filter(None, [definition.name, part]))
    Function.__init__(function, Declaration(name, operands, Formula(kernel)), doc, signature, "fastact")


class _Method(Function[Any]):
    def __init__(self, owner: Activation, *declared: Any) -> None:
        self._owner = owner
        _declare(self, owner, *declared)

    def __reduce__(self) -> Any:
        return getattr, (self._owner, self.__name__)

    def __repr__(self) -> str:
        return f"{self._owner!r}.{self.__name__}"


class Activation(Function[Any]):
    """An elementwise activation, with `derivative`, `backward` and `properties`. Get one from `fastact.get`."""

    def __init__(self, definition: Definition, bound: Mapping[str, Any]) -> None:
        self._definition, self._bound = definition, dict(bound)
        self._defaults = {parameter.name: parameter.default for parameter in definition.parameters} | self._bound
        #: Those that must fit the shape of the input.
        self._array_parameters = {k: v for k, v in self.parameters.items() if isinstance(v, np.ndarray)}
        name = definition.name
        _declare(self, self, "", definition.doc, [_X], "out where dtype")
        self.derivative = _Method(self, "derivative", _DERIVATIVE_DOC.format(name=name), [_X], "out where dtype")
        doc = _BACKWARD_DOC.format(name=name) + (_FROM_Y_DOC if definition.from_y else "")
        self.backward = _Method(self, "backward", doc, [_DY], "x y out")

    @cached_property
    def _of_sum(self) -> Function[Any]:
        """f(x, bias, out=): the activation of x + bias, in one pass. The bias may be None."""
        return _Method(self, "", "", [_X, _BIAS.replace(default=None)], "out")

    @cached_property
    def _backward_of_sum(self) -> Function[Any]:
        """f(dy, x=, bias=, out=)"""
        return _Method(self, "backward", "", [_DY], "x bias out")

    @property
    def name(self) -> str:
        """The name that `fastact.get` knows it by."""
        return self._definition.name

    @property
    def parameters(self) -> dict[str, Any]:
        """Its parameters, whether bound or default."""
        return {name: value.values if isinstance(value, Labelled) else value for name, value in self._defaults.items()}

    @property
    def properties(self) -> Properties:
        """Its output range, and whether it is monotonic, zero-centred and differentiable."""
        return self._definition.properties_with(self.parameters)

    def __repr__(self) -> str:
        bound = "".join(f", {name}={self.parameters[name]!r}" for name in self._bound)
        return f"fastact.get({self.name!r}{bound})" if bound else f"fastact.{self.name}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Activation):
            return NotImplemented
        ours, theirs = ([np.asarray(value).tolist() for value in one.parameters.values()] for one in (self, other))
        return self.name == other.name and ours == theirs

    def __hash__(self) -> int:
        return hash(self.name)
