"""Gives each of fastact's functions a Numba type, whose call has the parameters that it has in Python."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import errors, types
from numba.core import imputils
from numba.core.typing import templates
from numba.extending import NativeValue, models, register_jitable, register_model, typeof_impl, unbox

from fastact import rowwise
from fastact._frontend.function import Function
from fastact._frontend.operands import Rule
from fastact._numba import calls
from fastact.activations._activation import Activation
from fastact.activations._exported import EXPORTED, Export, export_name

_METHODS = ("derivative", "backward")
_holds = register_jitable(Rule.holds)


class FunctionType(types.Function):
    """One for each function, by its repr, which shows any bound parameters."""

    def __init__(self, function: Any, template: Any) -> None:
        super().__init__(template)
        self.function, self.name = function, repr(function)

    def __reduce__(self) -> Any:
        return _type_of, (self.function,)

    @property
    def key(self) -> str:
        return self.name


register_model(FunctionType)(models.OpaqueModel)
_types: dict[str, FunctionType] = {}


def _define(label: str, arguments: str, body: str, checks: Iterable[str] = (), **names: Any) -> Any:
    """Numba reads parameters from a function's code, so each signature needs a function of its own.

    The text comes from the catalogue. Compiled code is known by its label, also in Numba's cache.
    """
    namespace = {"__name__": "fastact", "calls": calls, "np": np, "inf": np.inf, **names}
    exec("\n    ".join([f"def {label}({arguments}):", *checks, f"return {body}"]), namespace)
    return namespace[label]


def _checks(export: Export) -> Iterator[str]:
    """Numba's code must raise, not Cython's, which crashes in a worker thread that Python does not know."""
    refuse = f"raise ValueError('{export.activation}: {{}}')".format
    for one in export.parameters:
        for rule in one.rules:
            fault = f"{one.name} must be {rule.wording}"
            yield f"if not holds({rule!r}, np.float64({one.name})): {refuse(fault)}"
    if export.definition.check is not None:
        yield f"if np.float64(min_val) > np.float64(max_val): {refuse('min_val must not exceed max_val')}"


def _constant(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    """An argument that is left out comes as its default, not as a type."""
    constant = getattr(value, "literal_value", getattr(value, "value", value))
    if not isinstance(constant, str | bool) or constant not in choices:
        raise errors.TypingError(f"in Numba, {name} must be written out as one of {', '.join(map(repr, choices))}")
    return constant


def _activation_overload(activation: Any, method: str) -> Any:
    definition, part = activation._definition, "derivative" if method else ""
    own = definition.parameters_of(part)
    named = [f"{parameter.name}={activation.parameters[parameter.name]!r}" for parameter in own]
    arguments = ["dy", "x", *named] if method == "backward" else ["x", *named, "out=None"]
    if method != "backward" and not definition.shaping(activation.parameters):
        arguments = ["x", "out=None", *named]

    def implement(given: dict[str, Any]) -> Any:
        choices = {one.name: _constant(one.name, given[one.name], one.choices) for one in own if one.choices}
        name = export = export_name(definition, part, choices)
        numbers = [parameter.name for parameter in EXPORTED[name].parameters]
        for number in numbers:
            if not isinstance(given[number], (*calls.REALS, types.Omitted, float)):
                raise errors.TypingError(f"in Numba, {number} must be one number, not {given[number]}")
        packed = "".join(f"np.float64({number}), " for number in numbers)
        body = f"calls.elementwise({name!r}, x, {'None' if method == 'backward' else 'out'}, ({packed}))"
        if method == "backward":
            name, body = f"{name}_backward", f"calls.chained({body}, dy)"
        return _define(name, ", ".join(arguments), body, _checks(EXPORTED[export]), Rule=Rule, holds=_holds)

    return _define(definition.name, ", ".join(arguments), "implement(locals())", implement=implement)


def _softmax_overload(name: str) -> Any:
    implementation = _define(name, "x, axis=-1", f"calls.along_axis('{name}_rows', x, axis)")
    return _define(name, "x, axis=-1", "implementation", implementation=implementation)


def _is_supported(activation: Any) -> bool:
    if not isinstance(activation, Activation) or activation._definition.expression:
        return False
    return all(isinstance(value, float | str | bool) for value in activation.parameters.values())


@typeof_impl.register(Function)
def _type_of(function: Any, context: Any = None) -> FunctionType:
    activation = getattr(function, "_owner", function)
    is_softmax = function is rowwise.softmax or function is rowwise.log_softmax
    if not (is_softmax or _is_supported(activation)):
        raise errors.TypingError(
            f"{function!r} does not work in Numba; softmax, log_softmax and the catalogue's activations do, with "
            "numbers for parameters"
        )
    if repr(function) not in _types:
        method = "" if activation is function else function.__name__
        implement = _softmax_overload(function.__name__) if is_softmax else _activation_overload(activation, method)
        template = templates.make_overload_template(implement, implement, {}, True, "never", prefer_literal=True)
        _types[repr(function)] = FunctionType(function, template)
    return _types[repr(function)]


@templates.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = FunctionType

    def generic_resolve(self, kind: FunctionType, name: str) -> FunctionType | None:
        return _type_of(getattr(kind.function, name)) if name in _METHODS and hasattr(kind.function, name) else None


# The type says everything, so the value is a dummy.
imputils.lower_getattr_generic(FunctionType)(lambda context, *_: context.get_dummy_value())
unbox(FunctionType)(lambda kind, value, unboxer: NativeValue(unboxer.context.get_dummy_value()))
