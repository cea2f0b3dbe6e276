"""What pickles call. Users' files name this module and these functions, so they never move."""

from __future__ import annotations

from typing import Any

FORMAT = 1


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise ValueError(f"this pickle has format {version}, but this fastact reads up to {FORMAT}; upgrade fastact")


def load_activation(version: int, name: str, parameters: dict[str, Any]) -> Any:
    from fastact.activations import get

    _check_format(version)
    return get(name, **parameters)


def load_scaler(state: dict[str, Any]) -> Any:
    from fastact.preprocessing import Scaler

    _check_format(state["version"])
    return Scaler(**{key: value for key, value in state.items() if key != "version"})
