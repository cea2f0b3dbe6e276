"""How a function declares its operands. Both the general and the compiled call path read this."""

import inspect
import sys
from collections.abc import Callable
from enum import IntEnum
from math import inf
from typing import Any, NamedTuple

from fastact._frontend.dtypes import MODERATE

REQUIRED = inspect.Parameter.empty
#: An operand, in a signature: anything array-like for the caller, and a plain array (or float) in the body.
type Values = Any


class Role(IntEnum):
    DATA = 0  # It sets the result's type.
    PARAMETER = 1  # It obeys rules, and leaves the type alone.
    MASK = 2
    OUT = 3
    AXIS = 4  # The body gets a sorted tuple.
    DTYPE = 5
    CHOICE = 6
    OPTION = 7  # Passed on as it is.
    WRT = 8  # The body gets a tuple of names, and gives None for the other gradients.


class Pattern(IntEnum):
    NAMED = 0
    REDUCED = 1  # The leader's axes without those of `axis`, or with ones in their place.
    HALVED = 2  # The leader's axes, with half of `axis`.
    CHOSEN = 3  # The leader's axes of `axis`, or with ones in the place of the others.
    LINES = 4  # One value a line: exactly the leader's axes without those of `axis`, or broadcast as NumPy would.
    TARGETS = 5  # Exactly the leader's axes, with or without those of `axis`.
    FIRST = 6  # The leader's first axis.
    COLUMNS = 7  # The leader's last axis, if it has several.


class Axes(NamedTuple):
    """Which of an operand's axes pair with which of the others'."""

    pattern: Pattern = Pattern.NAMED
    has_loop: bool = True
    names: tuple[str, ...] = ()
    optional: str | None = None

    @classmethod
    def parse(cls, text: str) -> Axes:
        """A pattern's name, or as for a generalised ufunc: "... in" is any axes, and then one called "in".

        An axis such as "out?" may be left out, in all operands at once.
        """
        if text.upper() in Pattern.__members__:
            return cls(Pattern[text.upper()])
        names = tuple(name.rstrip("?") for name in text.split() if name != "...")
        optional = next((name.rstrip("?") for name in text.split() if name.endswith("?")), None)
        return cls(Pattern.NAMED, text.startswith("..."), names, optional)

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != self.optional)

    def __str__(self) -> str:
        forms = [self.names, self.required] if self.optional else [self.names]
        return " or ".join(str(("...",) * self.has_loop + names).replace("'", "") for names in forms)


class Rule(NamedTuple):
    """The values that a parameter may have."""

    wording: str
    low: float = -sys.float_info.max
    high: float = sys.float_info.max
    smallest: float = 0.0  # of the sizes other than zero
    has_zero: bool = True

    def holds(self, value: Any) -> Any:
        is_sizeable = (abs(value) >= self.smallest) & (value != 0)
        return (value >= self.low) & (value <= self.high) & (is_sizeable | ((value == 0) & self.has_zero))


FINITE = Rule("finite")
NOT_NAN = Rule("a number", -inf, inf)
NONZERO = Rule("finite and not zero", has_zero=False)
NONNEGATIVE = Rule("finite and not negative", 0.0)
POSITIVE = Rule("positive and finite", 0.0, has_zero=False)
# Beyond these, an intermediate could leave float64 although the result does not.
NOT_HUGE = Rule("at most 1e100 in size", -1e100, 1e100)
NOT_TINY = Rule("at least 1e-100 in size", smallest=1e-100)


class Operand(NamedTuple):
    role: Role
    axes: Axes = Axes()
    leads: bool = False
    """Leaders settle the sizes of the axes, and the other operands broadcast to those."""
    rules: tuple[Rule, ...] = ()
    choices: tuple[Any, ...] = ()
    is_threshold: bool = False
    """It is compared with x, so it is rounded to x's type, as NumPy would round a Python number."""
    moderate: tuple[float, float] = MODERATE
    """A parameter whose size lies outside these is computed with in float64."""
    in_working_type: bool = False
    is_weak: bool = False
    """Although it is data, it leaves the type to the others."""
    is_weak_as_list: bool = False
    is_one_axis: bool = False
    # From the signature:
    name: str = ""
    default: Any = REQUIRED
    by_name: bool = False


def numbered(name: str, count: int) -> list[str]:
    """The operands that the items of a tuple become."""
    return [name, *(f"{name}[{place}]" for place in range(1, count))]


def leader(axes: str = "...", **facts: Any) -> Operand:
    return Operand(Role.DATA, Axes.parse(axes), leads=True, **facts)


def data(axes: str = "...", **facts: Any) -> Operand:
    return Operand(Role.DATA, Axes.parse(axes), **facts)


def parameter(*rules: Rule, axes: str = "...", **facts: Any) -> Operand:
    return Operand(Role.PARAMETER, Axes.parse(axes), rules=rules, **facts)


def choice(*choices: Any) -> Operand:
    return Operand(Role.CHOICE, choices=choices)


FLAG = choice(False, True)
ONE_AXIS = Operand(Role.AXIS, is_one_axis=True)
#: These names mean the same in every function.
USUAL = {"where": Role.MASK, "out": Role.OUT, "axis": Role.AXIS, "dtype": Role.DTYPE, "wrt": Role.WRT}


class Formula(NamedTuple):
    """The body of an elementwise function. All operands broadcast together, and the kernel takes them by name."""

    kernel: str | Callable[[dict[str, Any]], Any]
    """Its name, or a function that picks a name or a Program from the checked operands, and raises if they contradict
    each other."""


class Declaration(NamedTuple):
    name: str
    operands: tuple[Operand, ...]
    body: Formula | Callable[..., Any]
    """A function takes a Context, and then the checked operands."""
    result: Axes = Axes()
    gradients: tuple[str, ...] = ()
    """If given, there is a result for each of these operands, shaped and labelled like it. `wrt` picks among them."""
    value_first: bool = False
    """The function's own value comes before the gradients."""
    needs_labels: bool = False
    whole_axes: Callable[[dict[str, Any]], tuple[int, ...]] | None = None
    """The axes that a Dask chunk must hold whole. Without this, only an elementwise function takes lazy arrays."""
    check_labels: Callable[[dict[str, Any], tuple[Any, ...]], None] | None = None
    """Raises if the result's labels contradict labels that an option remembers."""

    @property
    def is_elementwise(self) -> bool:
        return isinstance(self.body, Formula)

    def operand_for(self, gradient: str) -> str:
        """Where only the output y is given, it has the shape and labels of x."""
        return gradient if any(operand.name == gradient for operand in self.operands) else "y"

    def wanted(self, values: dict[str, Any]) -> tuple[str, ...]:
        """The gradients that a call asks for, once `wrt` has been checked."""
        return values.get("wrt") or self.gradients

    @property
    def arrays(self) -> list[Operand]:
        """The operands that may be arrays. The first that is given, which is never dy, is the model for the result."""
        arrays = [operand for operand in self.operands if operand.role <= Role.OUT]
        return sorted(arrays, key=lambda operand: (operand.role, operand.name.partition("[")[0] == "dy"))
