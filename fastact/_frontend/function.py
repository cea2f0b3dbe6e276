"""The callable that a declaration makes, and the decorators that declare one."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, cast

from fastact._backends.selection import COMPILED
from fastact._frontend.checks import check_wrt
from fastact._frontend.containers.kinds import is_container, is_plain_series
from fastact._frontend.containers.route import call_on_containers
from fastact._frontend.containers.wrapping import like_series
from fastact._frontend.dtypes import Context
from fastact._frontend.operands import REQUIRED, USUAL, Axes, Declaration, Formula, Operand, Role
from fastact._frontend.plain import check_call, run_checked

if COMPILED and not TYPE_CHECKING:
    from fastact._runtime.calls import CompiledCall
else:

    class CompiledCall:
        """Without compiled modules, every call takes the general path."""

        _general: Any

        def __call__(self, *arguments: Any, **keywords: Any) -> Any:
            return self._general(*arguments, **keywords)

        def _prepare(self, declaration: Declaration) -> None:
            """There is nothing to prepare."""

        def _attempt(self, values: dict[str, Any]) -> Any:
            return NotImplemented


class Function[**P](CompiledCall):
    """To help(), inspect and pickle, it looks like the function that it stands for."""

    if TYPE_CHECKING:

        def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> Any: ...

    def __init__(self, declaration: Declaration, doc: str | None, signature: inspect.Signature, module: str) -> None:
        self._declaration, self._arrays = declaration, declaration.arrays
        self.__name__, self.__qualname__ = declaration.name.rpartition(".")[2], declaration.name
        self.__module__, self.__doc__, self.__signature__ = module, doc, signature
        defaults = {type(operand.default) for operand in declaration.operands[1:]}
        self._needs_only_x = declaration.is_elementwise and defaults <= {type(None), bool, float, str}
        self._prepare(declaration)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self  # help() shows a signature only for descriptors.

    def __repr__(self) -> str:
        return f"{self.__module__}.{self.__qualname__}"

    def __reduce__(self) -> Any:
        return self.__qualname__

    def _general(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._needs_only_x and len(arguments) == 1 and not keywords and is_plain_series(x := arguments[0]):
            return like_series(x, cast(Any, self)(x.to_numpy()), x.name)  # The commonest container, a third sooner.
        values = _bind(self._declaration, arguments, keywords)
        is_one = isinstance(values.get("wrt"), str)
        if "wrt" in values:
            values["wrt"] = check_wrt(values["wrt"], self._declaration.gradients)
        result = call_on_containers(self, values) if self._has_container(values) else self._run_plain(values)
        return result[0] if is_one else result

    def _has_container(self, values: dict[str, Any]) -> bool:
        return any(is_container(values[operand.name]) for operand in self._arrays)

    def _run(self, values: dict[str, Any]) -> Any:
        """For the parts of containers, which may be containers again."""
        if self._has_container(values):
            return call_on_containers(self, values)
        result = self._attempt(values)
        return self._run_plain(values) if result is NotImplemented else result

    def _run_plain(self, values: dict[str, Any]) -> Any:
        return run_checked(self._declaration, *check_call(self._declaration, values))


class Differentiable[**P, **Q](Function[P]):
    if TYPE_CHECKING:

        @property
        def backward(self) -> Callable[Q, Any]: ...

        # Only the losses have the first, and only dense the second.
        @property
        def value_and_grad(self) -> Callable[..., tuple[Any, Any]]: ...

        @property
        def vjp(self) -> Callable[P, tuple[Any, Callable[..., Any]]]: ...


def _bind(declaration: Declaration, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """In Python's own words, which other libraries look for."""
    values = {operand.name: operand.default for operand in declaration.operands}
    by_position, called = [one.name for one in declaration.operands if not one.by_name], f"{declaration.name}()"
    if len(arguments) > len(by_position):
        by_name = ", ".join(f"{name}=" for name in values if name not in by_position)
        raise TypeError(
            f"{called} takes at most {len(by_position)} positional argument{'s' * (len(by_position) > 1)} but "
            f"{len(arguments)} were given" + f"; pass {by_name} by name" * bool(by_name)
        )
    for name in keywords:
        if name not in values:
            raise TypeError(f"{called} got an unexpected keyword argument {name!r}")
        if name in by_position[: len(arguments)]:
            raise TypeError(f"{called} got multiple values for argument {name!r}")
    values.update(zip(by_position, arguments, strict=False), **keywords)
    for name, value in values.items():
        if value is REQUIRED:
            raise TypeError(f"{called} missing required argument {name!r}")
    return values


def operands_of(signature: inspect.Signature, declared: dict[str, Operand], result: Axes) -> tuple[Operand, ...]:
    def operand(one: inspect.Parameter) -> Operand:
        usual = Operand(USUAL.get(one.name, Role.OPTION), result if one.name == "out" else Axes())
        by_name = one.kind is one.KEYWORD_ONLY
        return declared.get(one.name, usual)._replace(name=one.name, default=one.default, by_name=by_name)

    return tuple(map(operand, signature.parameters.values()))


def function[**P](
    name: str, *, result: str = "...", kernel: Any = None, module: str = "fastact", **facts: Any
) -> Callable[[Callable[Concatenate[Context, P], Any]], Function[P]]:
    """Declares the decorated body. `facts` are its operands, by name, and further fields of its Declaration.

    With `kernel` it is elementwise, and the body gives only the signature and the docstring.
    """

    def declare(body: Any) -> Function[P]:
        whole, axes = inspect.signature(body), Axes.parse(result)
        signature = whole.replace(parameters=list(whole.parameters.values())[1:])
        operands = operands_of(signature, facts, axes)
        fields = {key: value for key, value in facts.items() if key not in signature.parameters}
        declaration = Declaration(name, operands, body if kernel is None else Formula(kernel), axes, **fields)
        return Differentiable(declaration, body.__doc__, signature, module)

    return declare


def with_backward[**P, **Q](forward: Function[P], backward: Function[Q], **methods: Any) -> Differentiable[P, Q]:
    assert isinstance(forward, Differentiable)
    vars(forward).update(backward=backward, **methods)
    return forward
