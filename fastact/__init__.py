"""Fast, accurate activation functions and their derivatives for NumPy arrays."""

from fastact import _stored, activations, preprocessing, rbf, special  # noqa: F401  (_stored registers the pickling)
from fastact._backends.selection import COMPILED as _COMPILED
from fastact._backends.selection import available_backends, get_backend, get_num_threads, set_backend, set_num_threads
from fastact.activations import *  # noqa: F403
from fastact.diagnosis import Diagnosis, diagnose
from fastact.fused import Fused, fuse
from fastact.gated import geglu, glu, swiglu
from fastact.layers import dense
from fastact.losses import sigmoid_cross_entropy, softmax_cross_entropy
from fastact.norms import layer_norm, rms_norm
from fastact.plotting import plot
from fastact.rowwise import log_softmax, logsumexp, softmax, sparsemax

if _COMPILED:  # Where `cimport fastact` looks for what __init__.pxd declares.
    from fastact._exports import __pyx_capi__  # noqa: F401

__version__ = "0.2.0"
__all__ = [
    "Diagnosis",
    "Fused",
    "available_backends",
    "dense",
    "diagnose",
    "fuse",
    "geglu",
    "get_backend",
    "get_num_threads",
    "glu",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "plot",
    "preprocessing",
    "rbf",
    "rms_norm",
    "set_backend",
    "set_num_threads",
    "sigmoid_cross_entropy",
    "softmax",
    "softmax_cross_entropy",
    "sparsemax",
    "special",
    "swiglu",
]
__all__ += activations.__all__
