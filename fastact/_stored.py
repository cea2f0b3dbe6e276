"""How activations and scalers are pickled. Users' files name this module and its loaders, so they never move.

Format 2 adds the labels of a bound parameter, and those of every axis that a scaler keeps.
"""

from __future__ import annotations

import copyreg
from typing import Any

import numpy as np

from fastact._frontend.containers.labels import Labelled, Labels
from fastact.activations._activation import Activation
from fastact.activations._catalogue import BY_NAME
from fastact.preprocessing._scaler import Scaler

FORMAT = 2


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise ValueError(f"this pickle has format {version}, but this fastact reads up to {FORMAT}; upgrade fastact")


def _restored(axes: Any) -> tuple[Labels, ...]:
    return tuple(Labels(*pair).remembered() for pair in axes)


def _store_activation(activation: Activation) -> Any:
    bound = activation._bound.items()
    labels = {name: list(map(tuple, value.labels)) for name, value in bound if isinstance(value, Labelled)}
    parameters = {name: value.values if name in labels else value for name, value in bound}
    return load_activation, (FORMAT, activation.name, parameters, labels)


def load_activation(version: int, name: str, parameters: dict[str, Any], labels: dict[str, Any] | None = None) -> Any:
    """The parameters are checked when it is called, so that a limit added later cannot keep a file from opening."""
    _check_format(version)
    bound = {}
    for key, value in parameters.items():
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
        bound[key] = Labelled(value, _restored(labels[key])) if labels and key in labels else value
    return Activation(BY_NAME[name]._definition, bound) if bound else BY_NAME[name]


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
copyreg.pickle(Scaler, _store_scaler)
