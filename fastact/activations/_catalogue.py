"""Every activation by name."""

from collections.abc import Callable
from typing import Any

from fastact._frontend.containers.binding import bound_value
from fastact.activations import _exponentials, _piecewise, _self_gated, _sigmoids, _soft_rectifiers
from fastact.activations._activation import Activation
from fastact.activations._defined import define

_FAMILIES = (_piecewise, _sigmoids, _exponentials, _soft_rectifiers, _self_gated)
_ACTIVATIONS = [Activation(definition, {}) for family in _FAMILIES for definition in family.DEFINITIONS]

BY_NAME = {name: one for one in _ACTIVATIONS for name in (one.name, *one._definition.aliases)}
# In Hugging Face configurations, Keras and JAX. PyTorch's names differ from ours only in case and underscores.
_ELSEWHERE = {
    "gelu": ("gelu_python",),
    "gelu_tanh": ("gelu_new", "gelu_fast", "gelu_accurate", "gelu_pytorch_tanh", "gelu_python_tanh"),
    "relu_squared": ("relu2", "squared_relu"),
    "hard_swish": ("hard_silu",),
}


def _folded(name: str) -> str:
    return name.lower().replace("_", "")


_BY_SPELLING = {_folded(name): one for name, one in BY_NAME.items()} | {
    _folded(spelling): BY_NAME[name] for name, spellings in _ELSEWHERE.items() for spelling in spellings
}


def names() -> tuple[str, ...]:
    """The names of the elementwise activations, without their aliases."""
    return tuple(activation.name for activation in _ACTIVATIONS)


def get(name: str | Callable[..., Any], **parameters: Any) -> Activation:
    """The activation with this name or alias, with `parameters` as its defaults. It can be pickled.

    It knows other libraries' names too, such as "gelu_new" and "LeakyReLU". A plain function is defined as one first.
    """
    if not isinstance(name, str | Activation):
        if not callable(name):
            raise TypeError(f"an activation must be a name or a function, not {type(name).__name__}")
        name = define(name)
    if isinstance(name, str) and _folded(name) not in _BY_SPELLING:
        from difflib import get_close_matches

        close = get_close_matches(name.lower(), BY_NAME, 1, cutoff=0.75)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(names())}"
        raise ValueError(f"{name!r} is not the name of an elementwise activation; {hint}")
    activation = _BY_SPELLING[_folded(name)] if isinstance(name, str) else name
    if not parameters:
        return activation
    definition = activation._definition
    known = {parameter.name: parameter.operand for parameter in definition.parameters}
    for key in parameters.keys() - known.keys():
        raise TypeError(f"{definition.name} has no parameter {key!r}; it has {', '.join(known) or 'none'}")
    bound = {key: bound_value(known[key], value) for key, value in parameters.items()}
    activation = Activation(definition, activation._bound | bound)
    if definition.check:
        definition.check(*definition.shaping(activation.parameters))
    return activation
