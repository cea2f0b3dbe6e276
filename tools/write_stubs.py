"""Write the declarations of each activation: the stub for type checkers, and the .pxd for Cython."""

from pathlib import Path
from typing import Any

from fastact.activations._catalogue import BY_NAME
from fastact.activations._exported import EXPORTED

TARGET = Path(__file__).parents[1] / "fastact" / "activations" / "__init__.pyi"
PXD_TARGET = TARGET.parents[1] / "__init__.pxd"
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
PXD_HEADER = """\
# fastact for Cython. Written by tools/write_stubs.py: change the catalogue, not this.
#
# Each function reads `count` contiguous floats or doubles from x, and writes as many to out, which may overlap x.
# It runs on the calling thread. A bad parameter raises ValueError before anything is written.

from cython cimport floating

"""


def declaration(parameter: Any) -> str:
    kind = f"Literal[{', '.join(map(repr, parameter.choices))}]" if parameter.choices else "ArrayLike"
    return f"{parameter.name}: {kind} = {parameter.default!r}"


def class_source(name: str, parameters: tuple[Any, ...]) -> str:
    shaping = [declaration(p) for p in parameters if not p.slope_only]
    slope_only = [declaration(p) for p in parameters if p.slope_only]
    second, options = (shaping, OPTIONS) if shaping else (OPTIONS[:1], OPTIONS[1:])
    methods = {
        "__call__": ["x: ArrayLike", *second, "*", *options],
        "derivative": ["x: ArrayLike", *second, "*", *slope_only, *options, "order: int = ..."],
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


def pxd_source() -> str:
    def line(name: str, *arguments: str) -> str:
        head, listed = f"cdef int {name}(", ", ".join(["const floating* x", "floating* out", *arguments])
        fits = len(head + listed) <= 103
        return head + "\n    " * (not fits) + listed + ") except -1 nogil\n"

    count = "Py_ssize_t count"
    lines = [line(name, count, *(f"double {p.name}" for p in one.parameters)) for name, one in EXPORTED.items()]
    lines.append("\n# Over one row of `count` entries, or over several that follow each other.\n")
    for name in ("softmax", "log_softmax"):
        lines += [line(name, count), line(f"{name}_rows", "Py_ssize_t rows", count)]
    return PXD_HEADER + "".join(lines)


if __name__ == "__main__":
    PXD_TARGET.write_text(pxd_source())
    TARGET.write_text(source())
