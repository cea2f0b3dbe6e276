"""How activations, formulas and scalers are pickled. Users' files name this module and its loaders, so they never move.

Format 2 adds the labels of a bound parameter, and those of every axis that a scaler keeps, and users' formulas.
"""

import copyreg
from typing import Any

import numpy as np

from fastact._expressions.signatures import Traced
from fastact._expressions.storing import as_data, from_data
from fastact._frontend.containers.labels import Labelled, Labels
from fastact._frontend.operands import REQUIRED
from fastact.activations._activation import Activation
from fastact.activations._catalogue import BY_NAME
from fastact.activations._defined import definition_of
from fastact.activations._definition import Properties
from fastact.fused import Fused
from fastact.preprocessing._scaler import Scaler

FORMAT = 2


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise ValueError(f"this pickle has format {version}, but this fastact reads up to {FORMAT}; upgrade fastact")


def _restored(axes: Any) -> tuple[Labels, ...]:
    return tuple(Labels(*pair).remembered() for pair in axes)


def _without_labels(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    labels = {name: list(map(tuple, value.labels)) for name, value in values.items() if isinstance(value, Labelled)}
    return {name: value.values if name in labels else value for name, value in values.items()}, labels


def _with_labels(parameters: dict[str, Any], labels: dict[str, Any] | None) -> dict[str, Any]:
    bound = {}
    for key, value in parameters.items():
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
        bound[key] = Labelled(value, _restored(labels[key])) if labels and key in labels else value
    return bound


def _store_activation(activation: Activation) -> Any:
    definition = activation._definition
    if definition.expression is None:
        return load_activation, (FORMAT, activation.name, *_without_labels(activation._bound))
    defaults = {"x": REQUIRED} | {parameter.name: parameter.default for parameter in definition.parameters}
    formula = _as_state(Traced(definition.name, definition.doc, defaults, [definition.expression]))
    return load_defined, (formula, tuple(activation.properties), *_without_labels(activation._bound))


def load_activation(version: int, name: str, parameters: dict[str, Any], labels: dict[str, Any] | None = None) -> Any:
    """The parameters are checked when it is called, so that a limit added later cannot keep a file from opening."""
    _check_format(version)
    bound = _with_labels(parameters, labels)
    return Activation(BY_NAME[name]._definition, bound) if bound else BY_NAME[name]


def _as_state(formula: Traced) -> dict[str, Any]:
    defaults, labels = _without_labels({name: v for name, v in formula.defaults.items() if v is not REQUIRED})
    described = {"name": formula.name, "doc": formula.doc, "arguments": list(formula.defaults)}
    return {"version": FORMAT, **described, "defaults": defaults, "labels": labels, **as_data(formula.results)}


def _from_state(state: dict[str, Any]) -> Traced:
    _check_format(state["version"])
    given = _with_labels(state["defaults"], state["labels"])
    defaults = {name: given.get(name, REQUIRED) for name in state["arguments"]}
    return Traced(str(state["name"]), str(state["doc"]), defaults, from_data(state, state["arguments"]))


def load_defined(state: dict[str, Any], properties: Any, parameters: dict[str, Any], labels: dict[str, Any]) -> Any:
    return Activation(definition_of(_from_state(state), Properties(*properties)), _with_labels(parameters, labels))


def load_fused(state: dict[str, Any]) -> Fused:
    return Fused(_from_state(state))


def _store_scaler(scaler: Scaler) -> Any:
    layout = {"axes": np.array(scaler.axes, int), "shape": np.array(scaler.shape, int)}
    labels = list(map(tuple, scaler._labels))
    return load_scaler, ({"version": FORMAT, "method": scaler.method, **layout, "labels": labels, **scaler.statistics},)


def load_scaler(state: dict[str, Any]) -> Scaler:
    _check_format(state["version"])
    labels = state["labels"]
    if state["version"] == 1:  # It has the labels of the last axis that is kept, or None.
        kept = len(state["shape"]) - len(state["axes"])
        labels = [(None, labels if place == kept - 1 else None) for place in range(kept)]
    return Scaler(labels=_restored(labels), **{key: state[key] for key in state.keys() - {"version", "labels"}})


copyreg.pickle(Activation, _store_activation)
copyreg.pickle(Fused, lambda fused: (load_fused, (_as_state(fused._formula),)))
copyreg.pickle(Scaler, _store_scaler)
