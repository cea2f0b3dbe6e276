"""The callable made from a definition: its value, derivative and backward pass."""

import inspect
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from fastact._expressions.derivatives import HIGHEST_ORDER
from fastact._frontend.containers.labels import Labelled
from fastact._frontend.function import Function, operands_of
from fastact._frontend.operands import REQUIRED, Axes, Declaration, Formula, data
from fastact.activations._definition import Definition, Properties
from fastact.activations._programs import program_for

_POSITIONAL, _KEYWORD = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
_X, _DY, _BIAS = (inspect.Parameter(name, _POSITIONAL) for name in ("x", "dy", "bias"))
_BY_NAME = {
    name: inspect.Parameter(name, _KEYWORD, default=True if name == "where" else None)
    for name in ("x", "y", "bias", "out", "where", "dtype", "wrt")
}
_DATA = dict.fromkeys(("x", "y", "dy", "bias"), data())

_DERIVATIVE_DOC = """The slope of {name} at x, or with `order` a higher derivative.

x is the function's input, never its output: for code that has only the output, use backward(dy, y=y).
"""
_BACKWARD_DOC = """dy times the slope of {name} at the input x, in one pass. A slope of 0 gives 0, whatever dy is.

`wrt` names x or a parameter, or is a tuple of names. Each gradient is then summed to its argument's shape.
"""
_FROM_Y_DOC = "\nGive either x or the output y. From y, an output of 0 counts as the negative side."
# Shown in a method's signature. A call that gives one goes to a variant of the method.
_EXTRA = {
    "derivative": inspect.Parameter("order", _KEYWORD, default=1),
    "backward": inspect.Parameter("wrt", _KEYWORD, default=None),
}


def _declare(
    function: Function[Any], owner: Activation, part: str, doc: str, before: list[inspect.Parameter], options: str,
    order: int = 0,
) -> None:  # fmt: skip
    """`part` is "", "derivative" or "backward". The parameters come after `before`, and `options` are by name."""
    definition, is_backward = owner._definition, part == "backward"
    own = [
        inspect.Parameter(
            p.name, _KEYWORD if is_backward or p.slope_only else _POSITIONAL, default=owner._defaults[p.name]
        )
        for p in definition.parameters_of(part)
    ]
    # Binding one parameter may leave a later one without a default, which must then be given by name.
    for place, (earlier, one) in enumerate(zip([before[-1], *own], own, strict=False)):
        if one.default is REQUIRED is not earlier.default:
            own[place:] = [later.replace(kind=_KEYWORD) for later in own[place:]]
    named = [_BY_NAME[name] for name in options.split()]
    if before == [_X] and not definition.shaping(owner._defaults):  # As in np.tanh(x, out).
        before = [_X, named.pop(0).replace(kind=_POSITIONAL)]
    signature = inspect.Signature([*before, *named, *own] if is_backward else [*before, *own, *named])
    operands = operands_of(signature, _DATA | {p.name: p.operand for p in definition.parameters}, Axes())
    kernel: Any = partial(program_for, definition, part, order)
    if not (order > 1 or "wrt" in options or definition.expression):
        varies = is_backward or definition.formula or definition.check
        kernel = partial(definition.kernel, part) if varies else definition.kernel(part, {})
    learnable = [p.name for p in definition.parameters if not (p.choices or p.slope_only)]
    name, gradients = ".".join(filter(None, [definition.name, part])), ("x", *learnable) if "wrt" in options else ()
    if part in _EXTRA and "wrt" not in options:
        signature = signature.replace(parameters=[*signature.parameters.values(), _EXTRA[part]])
    Function.__init__(
        function, Declaration(name, operands, Formula(kernel), gradients=gradients), doc, signature, "fastact"
    )


class _Variant(Function[Any]):
    """A derivative of a higher order, or with order 0 the backward pass that takes `wrt`."""

    def __init__(self, owner: Activation, order: int) -> None:
        self._owner, self._order = owner, order
        if order:
            _declare(self, owner, "derivative", "", [_X], "out where dtype", order)
        else:
            _declare(self, owner, "backward", "", [_DY], "x wrt")

    def __reduce__(self) -> Any:
        return Activation._variant, (self._owner, self._order)


class _Method(Function[Any]):
    def __init__(self, owner: Activation, *declared: Any) -> None:
        self._owner = owner
        _declare(self, owner, *declared)

    def _general(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self.__name__ == "derivative" and "order" in keywords:
            order = _check_order(keywords.pop("order"))
            return (self if order == 1 else self._owner._variant(order))(*arguments, **keywords)
        if self.__name__ == "backward" and "wrt" in keywords:
            return self._with_wrt(keywords.pop("wrt"), arguments, keywords)
        return super()._general(*arguments, **keywords)

    def _with_wrt(self, wrt: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        plain = [name for name in ("y", "out") if keywords.get(name) is not None]
        if wrt is None or (plain and isinstance(wrt, str) and wrt == "x"):
            return cast(Any, self)(*arguments, **keywords)
        if plain:
            raise TypeError(f"{self.__qualname__} takes {plain[0]}= only for the gradient of x alone")
        others = {name: value for name, value in keywords.items() if name not in ("y", "out")}
        return self._owner._variant(0)(*arguments, **others, wrt=wrt)

    def __reduce__(self) -> Any:
        return getattr, (self._owner, self.__name__)

    def __repr__(self) -> str:
        return f"{self._owner!r}.{self.__name__}"


def _check_order(order: Any) -> int:
    if isinstance(order, bool) or not hasattr(order, "__index__"):
        raise TypeError(f"order must be an integer, not {order!r}")
    if not 1 <= order <= HIGHEST_ORDER:
        raise ValueError(f"order must be from 1 to {HIGHEST_ORDER}, not {order}")
    return int(order)


class Activation(Function[Any]):
    """An elementwise activation, with `derivative`, `backward` and `properties`.

    Get one from `fastact.get`, or make one with `fastact.define`.
    """

    def __init__(self, definition: Definition, bound: Mapping[str, Any]) -> None:
        self._definition, self._bound = definition, dict(bound)
        self._defaults = {parameter.name: parameter.default for parameter in definition.parameters} | self._bound
        #: Those that must fit the shape of the input.
        self._array_parameters = {k: v for k, v in self.parameters.items() if isinstance(v, np.ndarray)}
        self._variants: dict[int, Any] = {}
        name = definition.name
        _declare(self, self, "", definition.doc, [_X], "out where dtype")
        self.derivative = _Method(self, "derivative", _DERIVATIVE_DOC.format(name=name), [_X], "out where dtype", 1)
        doc = _BACKWARD_DOC.format(name=name) + (_FROM_Y_DOC if definition.from_y else "")
        self.backward = _Method(self, "backward", doc, [_DY], "x y out")

    def _variant(self, order: int) -> Any:
        return self._variants.get(order) or self._variants.setdefault(order, _Variant(self, order))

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
        """The name that `fastact.get` knows it by, or that of the function it was defined from."""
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
        if self._definition.expression:
            return f"<fastact activation {self.name}{bound}>"
        return f"fastact.get({self.name!r}{bound})" if bound else f"fastact.{self.name}"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Activation):
            return NotImplemented
        ours, theirs = ([np.asarray(value).tolist() for value in one.parameters.values()] for one in (self, other))
        return (
            self.name == other.name and self._definition.expression is other._definition.expression and ours == theirs
        )

    def __hash__(self) -> int:
        return hash(self.name)
