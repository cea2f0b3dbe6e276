"""The elementwise activations. Type checkers read their signatures from the stub beside this file."""

from fastact.activations._activation import Activation
from fastact.activations._catalogue import BY_NAME, get, names
from fastact.activations._defined import define
from fastact.activations._definition import Properties

globals().update(BY_NAME)
__all__ = ["Activation", "Properties", "define", "get", "names"]
__all__ += BY_NAME
