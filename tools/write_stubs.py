"""Write the stub from which type checkers learn each activation's parameters."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from fastact.activations._catalogue import BY_NAME

TARGET = Path(__file__).parents[1] / "fastact" / "activations" / "__init__.pyi"
OPTIONS = ["out: NDArray[Any] | None = ...", "where: ArrayLike = ...", "dtype: DTypeLike | None = ..."]
BACKWARD = ["x: ArrayLike | None = ...", "y: ArrayLike | None = ...", "out: NDArray[Any] | None = ..."]
WRT = "wrt: str | tuple[str, ...] | None = ..."
HEADER = """\
# Written by tools/write_stubs.py: change the catalogue, not this.
from collections.abc import Callable
from typing import Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastact.activations._definition import Properties

class Activation:
    name: str
    parameters: dict[str, Any]
    properties: Properties
    _bound: dict[str, Any]
    _defaults: dict[str, Any]
    def __call__(self, x: ArrayLike, *args: Any, **kwargs: Any) -> Any: ...
    def derivative(self, x: ArrayLike, *args: Any, **kwargs: Any) -> Any: ...
    def backward(self, dy: ArrayLike, *args: Any, **kwargs: Any) -> Any: ...

@overload
def define(function: Callable[..., Any], *, properties: Properties | None = ...) -> Activation: ...
@overload
def define(*, properties: Properties | None = ...) -> Callable[[Callable[..., Any]], Activation]: ...
def get(name: str | Callable[..., Any], **parameters: Any) -> Activation: ...
def names() -> tuple[str, ...]: ...
"""


def declaration(parameter: Any) -> str:
    kind = f"Literal[{', '.join(map(repr, parameter.choices))}]" if parameter.choices else "ArrayLike"
    return f"{parameter.name}: {kind} = {parameter.default!r}"


def class_source(name: str, parameters: tuple[Any, ...]) -> str:
    shaping = [declaration(p) for p in parameters if not p.slope_only]
    slope_only = [declaration(p) for p in parameters if p.slope_only]
    methods = {
        "__call__": ["x: ArrayLike", *shaping, "*", *OPTIONS],
        "derivative": ["x: ArrayLike", *shaping, "*", *slope_only, *OPTIONS, "order: int = ..."],
        "backward": ["dy: ArrayLike", "*", *BACKWARD, *shaping, *slope_only, WRT],
    }
    lines = [f"    def {method}(self, {', '.join(arguments)}) -> Any: ..." for method, arguments in methods.items()]
    return "\n".join([f"class {name}(Activation):", *lines, ""])


def source() -> str:
    classes: dict[tuple[Any, ...], str] = {(): "_Plain"}
    for activation in BY_NAME.values():
        classes.setdefault(activation._definition.parameters, "_" + activation.name.title().replace("_", ""))
    instances = [f"{name}: {classes[activation._definition.parameters]}" for name, activation in BY_NAME.items()]
    exported = ["Activation", "Properties", "define", "get", "names", *sorted(BY_NAME)]
    bodies = [class_source(name, parameters) for parameters, name in classes.items()]
    return "\n".join([HEADER, *bodies, *instances, "", f"__all__ = {exported!r}", ""])


if __name__ == "__main__":
    TARGET.write_text(source())
