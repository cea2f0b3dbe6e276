"""Reads the arguments of a user's function, and traces it."""

import inspect
import keyword
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastact._expressions.graph import Node
from fastact._expressions.tracing import trace
from fastact._frontend.operands import REQUIRED

MOST_ARGUMENTS, MOST_RESULTS = 12, 4


class Traced(NamedTuple):
    name: str
    doc: str
    defaults: dict[str, Any]
    """Of every argument, in order."""
    results: list[Node]
    is_tuple: bool = False


def check_names(names: Iterable[Any], reserved: Collection[str]) -> None:
    for name in (names := list(names)):
        if not (type(name) is str and name.isidentifier()) or keyword.iskeyword(name) or name in reserved:
            raise ValueError(f"a formula cannot have an argument called {name!r}; rename it")
    if len(names) > MOST_ARGUMENTS:
        raise ValueError(f"a formula may have at most {MOST_ARGUMENTS} arguments, not {len(names)}")


def _arguments(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """An argument whose default is None, a string or a boolean keeps it."""
    if isinstance(function, np.ufunc):
        return [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in "xyz"[: function.nin]]
    # Its annotations may name what is imported only for a type checker.
    arguments = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    for one in arguments:
        if one.kind is one.VAR_POSITIONAL:
            raise TypeError(f"a formula must name its arguments, so it cannot have *{one.name}")
    return [
        one for one in arguments if one.kind is not one.VAR_KEYWORD and not isinstance(one.default, str | bool | None)
    ]


def traced(function: Callable[..., Any], first: str | None = None) -> Traced:
    """With `first`, its first argument takes that name."""
    if not callable(function):
        raise TypeError(f"a formula must be a function, not {type(function).__name__}")
    if not (arguments := _arguments(function)):
        raise TypeError("a formula must have an argument")
    names = [first or arguments[0].name, *(one.name for one in arguments[1:])]
    check_names(names[1:], names[:1])
    positional = max(1, sum(one.kind is one.POSITIONAL_ONLY for one in arguments))
    results, is_tuple = trace(function, names[:positional], names[positional:])
    defaults = dict(zip(names, (REQUIRED, *(one.default for one in arguments[1:])), strict=True))
    name = str(getattr(function, "__name__", "formula")).strip("<>")
    return Traced(name, inspect.getdoc(function) or "", defaults, results, is_tuple)
