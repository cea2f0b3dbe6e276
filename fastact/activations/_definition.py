"""What the catalogue records about an activation."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastact._expressions.graph import Node
from fastact._frontend.operands import FINITE, Operand, Rule, choice, parameter


class Properties(NamedTuple):
    """The shape of an activation. With array parameters, what holds for all of their values. None is unknown."""

    output_range: tuple[float, float] = (-np.inf, np.inf)
    """Bounds on every result, rounded outwards where they are irrational."""
    monotonic: bool | None = None
    """It never rises or never falls."""
    zero_centered: bool | None = None
    """f(-x) = -f(x), so input that is symmetric about zero gives output of mean zero."""
    differentiable: bool | None = None
    """Everywhere in its domain."""


UNKNOWN = Properties()


def shape(low: Any, high: Any, *, monotonic: Any = True, odd: Any = False, smooth: Any = True) -> Properties:
    """Properties from values that may be arrays."""
    flags = (bool(np.all(flag)) for flag in (monotonic, odd, smooth))
    return Properties((float(np.min(low)) + 0.0, float(np.max(high)) + 0.0), *flags)


class Parameter(NamedTuple):
    name: str
    default: Any
    rules: tuple[Rule, ...] = (FINITE,)
    choices: tuple[Any, ...] = ()
    """If given, the parameter picks a formula, and the kernel does not see it."""
    slope_only: bool = False
    is_threshold: bool = False

    @property
    def operand(self) -> Operand:
        operand = choice(*self.choices) if self.choices else parameter(*self.rules, is_threshold=self.is_threshold)
        return operand._replace(name=self.name)


class Definition(NamedTuple):
    """Kernels are called `<formula>`, `<formula>_slope` and `<formula>_slope_from_y`."""

    name: str
    doc: str
    properties: Properties | Callable[..., Properties]
    parameters: tuple[Parameter, ...] = ()
    aliases: tuple[str, ...] = ()
    formula: Callable[..., str] | None = None
    """Picks the formula from the parameters. Without it, the formula has the activation's name."""
    from_y: bool | Rule = False
    """Whether the slope follows from the output; a rule says for which values of the first parameter."""
    check: Callable[..., None] | None = None
    """Raises if the parameters contradict each other."""
    expression: Node | None = None
    """A user's formula, which has no kernel of its own."""

    def parameters_of(self, part: str) -> list[Parameter]:
        """Those that the value (""), the "derivative" or the "backward" pass takes."""
        return [parameter for parameter in self.parameters if part or not parameter.slope_only]

    def shaping(self, values: Mapping[str, Any]) -> list[Any]:
        """The parameters that the function's values depend on."""
        return [values[parameter.name] for parameter in self.parameters if not parameter.slope_only]

    def properties_with(self, values: Mapping[str, Any]) -> Properties:
        if isinstance(self.properties, Properties):
            return self.properties
        shaping = [
            value if isinstance(value, str | bool) else np.asarray(value, float) for value in self.shaping(values)
        ]
        with np.errstate(all="ignore"):
            return self.properties(*shaping)

    def kernel(self, part: str, values: Mapping[str, Any], is_general: bool = False) -> str:
        """For the value (""), the "derivative" or the "backward" pass, with these checked operands."""
        if self.check:
            self.check(*self.shaping(values))
        name = self.name
        if self.formula:
            name = self.formula(*[None if is_general and type(one) is float else one for one in self.shaping(values)])
        if part != "backward":
            return name + "_slope" if part else name
        if (values["x"] is None) == (values.get("y") is None):
            raise TypeError(
                f"{self.name}.backward takes dy and then one of x= (the input) and y= (the output), by name"
            )
        if values["x"] is not None:
            return name + "_slope"
        self._check_invertible(values)
        return name + "_slope_from_y"

    def _check_invertible(self, values: Mapping[str, Any]) -> None:
        needs_x = f"{self.name}.backward needs x="
        if isinstance(self.from_y, Rule):
            first = self.parameters[0].name
            value = values[first]  # The rule is a lower bound.
            if not self.from_y.holds(value if isinstance(value, float) else float(value.min()) if value.size else 1.0):
                raise ValueError(f"{needs_x}: the slope follows from y only if {first} is {self.from_y.wording}")
        elif not self.from_y and self.properties_with(values).monotonic:
            raise TypeError(f"{needs_x}: {self.name} has no formula for its slope from y")
        elif not self.from_y:
            raise TypeError(f"{needs_x}: {self.name} is not monotonic, so its slope does not follow from y")


def usually(default: float, quick: str, general: str) -> Callable[[Any], str]:
    """Picks a formula with the default value built in, which is quicker and has no parameter to round."""
    return lambda value: quick if isinstance(value, float) and value == default else general
