"""The callable made from a definition: its value, derivative and backward pass."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from fastact._arguments import is_extreme
from fastact._calls import COMPILED, BackwardCall, Call, ElementwiseCall, FunctionLike
from fastact._containers import is_plain_series, like_series
from fastact._elementwise import evaluate
from fastact._stored import FORMAT, load_activation
from fastact.activations._definition import FINITE, Definition, Properties, Rule

if COMPILED:
    from fastact._runtime.elementwise import Formula

_POSITIONAL, _KEYWORD = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
_X, _DY = inspect.Parameter("x", _POSITIONAL), inspect.Parameter("dy", _POSITIONAL)
_OPTIONS = {
    name: inspect.Parameter(name, _KEYWORD, default=True if name == "where" else None)
    for name in ("x", "y", "out", "where", "dtype")
}

_DERIVATIVE_DOC = """The slope of {name} at x.

x is the function's input, never its output: for code that has only the output, use backward(dy, y=y).
"""
_BACKWARD_DOC = "dy times the slope of {name} at the input x, in one pass."
_FROM_Y_DOC = "\n\nGive either x or the output y. From y, an output of 0 counts as the negative side."


class _Kernel:
    """Chooses and runs one of an activation's formulas: the value, the slope, or the slope from y."""

    def __init__(self, definition: Definition, values: Mapping[str, Any], suffix: str, label: str) -> None:
        self.definition, self.values, self.suffix, self.label = definition, values, suffix, label
        self.parameters = {p.name: p for p in definition.parameters if suffix or not p.slope_only}

    def resolve(self, *positional: Any, **keywords: Any) -> tuple[str, dict[str, Any]]:
        """The formula and its numeric parameters."""
        by_position = [name for name, parameter in self.parameters.items() if not parameter.slope_only]
        if len(positional) > len(by_position):
            takes = ", ".join(["x", *by_position])
            raise TypeError(f"{self.label} takes only {takes} by position; out= and the rest need their names")
        for name, value in zip(by_position, positional, strict=False):
            if name in keywords:
                raise TypeError(f"{self.label} got {name} twice")
            keywords[name] = value
        values = {
            **self.values,
            **check_parameters(self.definition, self.label, keywords, self.parameters, self.values),
        }
        if self.suffix.endswith("_y"):
            self._check_invertible(values)
        choose = self.definition.formula
        formula = choose(*self.definition.shaping(values)) if choose else self.definition.name
        return formula + self.suffix, {name: values[name] for name, p in self.parameters.items() if not p.choices}

    def _check_invertible(self, values: Mapping[str, Any]) -> None:
        rule = self.definition.from_y
        if isinstance(rule, Rule):
            if not np.all(rule.holds(self.definition.shaping(values)[0])):
                first = self.definition.parameters[0].name
                raise ValueError(f"{self.label} needs x=: the slope follows from y only if {first} is {rule.wording}")
        elif not rule:
            monotonic = _properties(self.definition, values).monotonic
            cause = (
                "has no formula for its slope from y"
                if monotonic
                else "is not monotonic, so its slope does not follow from y"
            )
            raise TypeError(f"{self.label} needs x=: {self.definition.name} {cause}")

    def shortcut(self, *positional: Any, **keywords: Any) -> Any:
        """The compiled form of a call with scalar parameters, or None to leave it to the general path."""
        if not COMPILED or not keywords.keys() <= self.parameters.keys():
            return None
        try:
            formula, parameters = self.resolve(*positional, **keywords)
        except (TypeError, ValueError):
            return None
        if all(isinstance(value, float) and not is_extreme(value) for value in parameters.values()):
            return Formula(formula, tuple(parameters.values()))
        return None

    def attach(self, call: Any) -> Any:
        call._kernel, call._formula_for = self, lru_cache(32, typed=True)(self.shortcut)
        call._prepare()
        first = next(iter(self.parameters.values()), None)
        if first and first.rule is FINITE and not (first.choices or first.slope_only or self.suffix):
            call._for_array = self.shortcut(2.0)  # Any value but a default picks the general formula.
        return call

    def signature(self, *, backward: bool = False) -> inspect.Signature:
        own = [
            inspect.Parameter(name, _KEYWORD if backward or p.slope_only else _POSITIONAL, default=self.values[name])
            for name, p in self.parameters.items()
        ]
        if backward:
            return inspect.Signature([_DY, _OPTIONS["x"], _OPTIONS["y"], _OPTIONS["out"], *own])
        return inspect.Signature([_X, *own, _OPTIONS["out"], _OPTIONS["where"], _OPTIONS["dtype"]])


def check_parameters(
    definition: Definition, label: str, given: Mapping[str, Any], known: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    for name in given.keys() - known.keys():
        raise TypeError(f"{label} has no parameter {name!r}; it has {', '.join(known) or 'none'}")
    checked = {name: known[name].checked(value) for name, value in given.items()}
    if checked and definition.check:
        definition.check(*definition.shaping({**defaults, **checked}))
    return checked


def _properties(definition: Definition, values: Mapping[str, Any]) -> Properties:
    if isinstance(definition.properties, Properties):
        return definition.properties
    shaping = [
        value if isinstance(value, str | bool) else np.asarray(value, float) for value in definition.shaping(values)
    ]
    with np.errstate(all="ignore"):
        return definition.properties(*shaping)


class _Elementwise(FunctionLike, ElementwiseCall):
    _kernel: _Kernel
    _formula_for: Any

    def _call(self, *arguments: Any, out: Any = None, where: Any = True, dtype: Any = None, **keywords: Any) -> Any:
        if not arguments and "x" not in keywords:
            raise TypeError(f"{self._kernel.label} needs its input, x")
        x = arguments[0] if arguments else keywords.pop("x")
        is_bare = len(arguments) == 1 and not keywords and out is dtype is None and where is True
        if is_bare and is_plain_series(x) and self._formula_for() is not None:
            return like_series(x, self(x.to_numpy()))
        formula, parameters = self._kernel.resolve(*arguments[1:], **keywords)
        return evaluate(formula, {"x": x}, parameters, out=out, where=where, dtype=dtype)


class _Method:
    _owner: Activation
    __name__: str

    def __reduce__(self) -> Any:
        return getattr, (self._owner, self.__name__)

    def __repr__(self) -> str:
        return f"{self._owner!r}.{self.__name__}"


class _Derivative(_Method, _Elementwise):
    pass


class _FromOutput(Call):
    _kernel: _Kernel


class _Backward(_Method, FunctionLike, BackwardCall):
    _kernel: _Kernel
    _from_y: _FromOutput

    def _call(self, dy: Any, *misplaced: Any, x: Any = None, y: Any = None, out: Any = None, **keywords: Any) -> Any:
        if misplaced or (x is None) == (y is None):
            raise TypeError(
                f"{self._kernel.label} takes dy and then one of x= (the input) and y= (the output), by name"
            )
        formula, parameters = (self._kernel if y is None else self._from_y._kernel).resolve(**keywords)
        return evaluate(formula, {"x": x, "dy": dy} if y is None else {"y": y, "dy": dy}, parameters, out=out)


class Activation(_Elementwise):
    """An elementwise activation, with `derivative`, `backward` and `properties`. Get one from `fastact.get`."""

    def __init__(self, definition: Definition, bound: Mapping[str, Any]) -> None:
        name = definition.name
        self._definition, self._bound = definition, dict(bound)
        values = {parameter.name: parameter.default for parameter in definition.parameters} | self._bound
        _Kernel(definition, values, "", name).attach(self)
        self._introduce(name, definition.doc, self._kernel.signature())

        slope = _Kernel(definition, values, "_slope", f"{name}.derivative")
        self.derivative: _Derivative = slope.attach(_Derivative())
        self.derivative._introduce(slope.label, _DERIVATIVE_DOC.format(name=name), slope.signature())

        slope = _Kernel(definition, values, "_slope", f"{name}.backward")
        self.backward: _Backward = slope.attach(_Backward())
        doc = _BACKWARD_DOC.format(name=name) + (_FROM_Y_DOC if definition.from_y else "")
        self.backward._introduce(slope.label, doc, slope.signature(backward=True))
        self.backward._from_y = _Kernel(definition, values, "_slope_from_y", slope.label).attach(_FromOutput())
        self.derivative._owner = self.backward._owner = self

    @property
    def name(self) -> str:
        """The name that `fastact.get` knows it by."""
        return self._definition.name

    @property
    def parameters(self) -> dict[str, Any]:
        """Its parameters, whether bound or default."""
        return dict(self._kernel.values)

    @property
    def properties(self) -> Properties:
        """Its output range, and whether it is monotonic, zero-centred and differentiable."""
        return _properties(self._definition, self._kernel.values)

    def __reduce__(self) -> Any:
        return load_activation, (FORMAT, self.name, self._bound)

    def __repr__(self) -> str:
        bound = "".join(f", {name}={value!r}" for name, value in self._bound.items())
        return f"fastact.get({self.name!r}{bound})" if bound else f"fastact.{self.name}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Activation):
            return NotImplemented
        ours, theirs = ([np.asarray(value).tolist() for value in one.parameters.values()] for one in (self, other))
        return self.name == other.name and ours == theirs

    def __hash__(self) -> int:
        return hash(self.name)
