"""What the catalogue records about an activation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastact._arguments import as_array, check_choice, is_masked, pieces
from fastact._containers import library_of


class Properties(NamedTuple):
    """The shape of an activation. With array parameters, what holds for all of their values."""

    output_range: tuple[float, float]
    """Bounds on every result, rounded outwards where they are irrational."""
    monotonic: bool
    """It never rises or never falls."""
    zero_centered: bool
    """f(-x) = -f(x), so input that is symmetric about zero gives output of mean zero."""
    differentiable: bool
    """Everywhere in its domain."""


def shape(low: Any, high: Any, *, monotonic: Any = True, odd: Any = False, smooth: Any = True) -> Properties:
    """Properties from values that may be arrays."""
    flags = (bool(np.all(flag)) for flag in (monotonic, odd, smooth))
    return Properties((float(np.min(low)) + 0.0, float(np.max(high)) + 0.0), *flags)


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], Any]


FINITE = Rule("finite", np.isfinite)
NOT_NAN = Rule("a number", lambda value: value == value)
NONZERO = Rule("finite and not zero", lambda value: np.isfinite(value) & (value != 0))
NONNEGATIVE = Rule("finite and not negative", lambda value: np.isfinite(value) & (value >= 0))


class Parameter(NamedTuple):
    name: str
    default: Any
    rule: Rule = FINITE
    choices: tuple[Any, ...] = ()
    """If given, the parameter picks a formula, and the kernel does not see it."""
    slope_only: bool = False

    def checked(self, value: Any) -> Any:
        """A choice, a float, an array or a container."""
        if self.choices:
            check_choice(self.name, value, self.choices)
            return value
        array = as_array(self.name, value)
        for piece in pieces(value.compressed() if is_masked(value) else array):
            if np.count_nonzero(valid := self.rule.holds(piece)) < piece.size:
                raise ValueError(f"{self.name} must be {self.rule.wording}, not {piece[~valid].flat[0]}")
        if array.ndim == 0:
            return float(array) + 0.0
        return value if library_of(value) or is_masked(value) else array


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

    def shaping(self, values: Mapping[str, Any]) -> list[Any]:
        """The parameters that the function's values depend on."""
        chosen = (values[parameter.name] for parameter in self.parameters if not parameter.slope_only)
        return [np.asarray(value) if library_of(value) else value for value in chosen]


def usually(default: float, quick: str, general: str) -> Callable[[Any], str]:
    """Picks a formula with the default value built in, which is quicker and has no parameter to round."""
    return lambda value: quick if isinstance(value, float) and value == default else general
