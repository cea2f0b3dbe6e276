"""Users' formulas with several inputs and results."""

import inspect
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from operator import or_
from typing import Any

from fastact._expressions.derivatives import gradients
from fastact._expressions.graph import variable
from fastact._expressions.planning import Program
from fastact._expressions.signatures import MOST_RESULTS, Traced, check_names, traced
from fastact._frontend.checks import check_number
from fastact._frontend.containers.kinds import is_container
from fastact._frontend.function import Function
from fastact._frontend.operands import REQUIRED, Declaration, Formula, Operand, Role, data, numbered


def _signature(operands: list[Operand]) -> inspect.Signature:
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    shown = [operand for operand in operands if operand.name.isidentifier()]
    return inspect.Signature([inspect.Parameter(one.name, kinds[one.by_name], default=one.default) for one in shown])


def _spread(name: str, value: Any, count: int) -> dict[str, Any]:
    if not isinstance(value, tuple | list) or len(value) != count:
        raise TypeError(f"{name} must be a tuple of {count} arrays, one for each result")
    return dict(zip(numbered(name, count), value, strict=True))


class _Backward(Function[Any]):
    def __init__(self, owner: Fused) -> None:
        self._owner, formula = owner, owner._formula
        upstream = numbered("dy", len(formula.results))
        operands = [data()._replace(name=name) for name in upstream]
        operands += [
            data()._replace(name=name, default=value, by_name=True) for name, value in formula.defaults.items()
        ]
        only = next(iter(formula.defaults)) if len(formula.defaults) == 1 else None
        operands.append(Operand(Role.WRT, name="wrt", default=only, by_name=True))

        @lru_cache(maxsize=64)
        def program(wrt: tuple[str, ...]) -> Program:
            wanted = [variable(name) for name in formula.defaults if name in wrt]
            results = gradients(formula.results, list(map(variable, upstream)), wanted)
            return Program(results, (*formula.defaults, *upstream), owner._parameters, may_overlap=False)

        body, names = Formula(lambda values: program(values["wrt"])), tuple(formula.defaults)
        declaration = Declaration(f"{formula.name}.backward", tuple(operands), body, gradients=names)
        super().__init__(declaration, None, _signature(operands), "fastact")

    def __reduce__(self) -> Any:
        return getattr, (self._owner, "_backward")


class Fused(Function[Any]):
    """A formula of several inputs, which broadcast together. Made by `fastact.fuse`."""

    def __init__(self, formula: Traced) -> None:
        check_names(formula.defaults, ("dy", "out", "where", "dtype", "wrt"))
        if not 0 < len(formula.results) <= MOST_RESULTS:
            raise ValueError(f"a formula may have from 1 to {MOST_RESULTS} results, not {len(formula.results)}")
        if formula.is_tuple and len(formula.results) == 1:
            raise TypeError("a formula with one result must return it without a tuple")
        defaults = {name: v if v is REQUIRED else check_number(name, v) for name, v in formula.defaults.items()}
        self._formula = formula._replace(defaults=defaults, is_tuple=len(formula.results) > 1)
        self._parameters = [name for name, default in defaults.items() if default is not REQUIRED]
        # Python allows a required argument after an optional one only by name.
        is_late = accumulate((a is not REQUIRED is b for a, b in pairwise([REQUIRED, *defaults.values()])), or_)
        operands = [
            data()._replace(name=n, default=defaults[n], by_name=late)
            for n, late in zip(defaults, is_late, strict=True)
        ]
        operands += [
            Operand(Role.OUT, name=n, default=None, by_name=True) for n in numbered("out", len(formula.results))
        ]
        program = Program(formula.results, tuple(defaults), self._parameters)
        declaration = Declaration(formula.name, tuple(operands), Formula(lambda values: program))
        super().__init__(declaration, formula.doc, _signature(operands), "fastact")

    @cached_property
    def _backward(self) -> _Backward:
        return _Backward(self)

    @cached_property
    def _each_result(self) -> list[Fused]:
        return [Fused(self._formula._replace(results=[result], is_tuple=False)) for result in self._formula.results]

    def backward(self, dy: Any, **inputs: Any) -> Any:
        """The gradient of each input, or of those that `wrt=` names. With several results, dy is a tuple."""
        if not self._formula.is_tuple:
            return self._backward(dy, **inputs)
        if type(dy) is not tuple or len(dy) != len(self._formula.results):
            dy = _spread("dy", dy, len(self._formula.results)).values()
        return self._backward(*dy, **inputs)

    def _general(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._formula.is_tuple and "out[1]" not in keywords:
            if (out := keywords.pop("out", None)) is not None:
                return self(*arguments, **keywords, **_spread("out", out, len(self._formula.results)))
            if any(map(is_container, (*arguments, *keywords.values()))):  # Their libraries expect one result.
                return tuple(one(*arguments, **keywords) for one in self._each_result)
        return super()._general(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<fastact formula {self.__name__}{self.__signature__}>"


def fuse(function: Callable[..., Any]) -> Fused:
    """One pass for a function of several arrays, written with NumPy and fastact's activations.

    It may return a tuple. The function runs once, on symbols. The result takes `out=`, has a `backward` with exact
    gradients, and can be pickled.
    """
    return Fused(traced(function))
