"""Base classes of the public callables: compiled shortcuts where they were built, else plain forwarding."""

from __future__ import annotations

import inspect
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

COMPILED = find_spec("fastact._runtime.calls") is not None

if COMPILED and not TYPE_CHECKING:
    from fastact._runtime.calls import BackwardCall, Call, DenseCall, ElementwiseCall, GatedCall, RowCall
else:

    class Call:
        _call: Any

        def __call__(self, *arguments: Any, **keywords: Any) -> Any:
            return self._call(*arguments, **keywords)

        def _prepare(self, *arguments: Any) -> None:
            """There is no shortcut to prepare."""

    class BackwardCall(Call): ...

    class DenseCall(Call): ...

    class ElementwiseCall(Call): ...

    class GatedCall(Call): ...

    class RowCall(Call): ...


class FunctionLike:
    """Lets help(), inspect and pickle treat a callable object as the function it stands for."""

    __name__: str
    __qualname__: str
    __signature__: inspect.Signature

    def _introduce(self, name: str, doc: str | None, signature: inspect.Signature) -> None:
        self.__name__, self.__qualname__ = name.rpartition(".")[2], name
        self.__module__, self.__doc__, self.__signature__ = "fastact", doc, signature

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self  # help() shows a signature only for descriptors.

    def __repr__(self) -> str:
        return f"fastact.{self.__qualname__}"

    def __reduce__(self) -> Any:
        return self.__qualname__


def with_shortcut(base: type[Call], function: Any, *preparation: Any) -> Any:
    """`function` behind the compiled shortcut `base`."""
    wrapper = type("function", (FunctionLike, base), {})()
    wrapper._introduce(function.__name__, function.__doc__, inspect.signature(function))
    wrapper._call = function
    wrapper._prepare(*preparation)
    return wrapper


def with_backward(name: str, forward: Any, backward: Any, module: str = "fastact") -> Any:
    """Joins a function to its backward pass, and gives both the names that users, errors and pickles know."""
    for function, qualified in ((forward, name), (backward, f"{name}.backward")):
        getattr(function, "_call", function).__qualname__ = function.__qualname__ = qualified
        function.__name__, function.__module__ = qualified.rpartition(".")[2], module
    forward.backward = backward
    return forward
