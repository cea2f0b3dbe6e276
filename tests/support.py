"""What several test modules need."""

import os
import subprocess
import sys
import textwrap
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from mpmath import mpf

import fastact as fa
from tools.ulp import ulp_error

SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
#: Each activation at its defaults, then parameters that reach other formulas and branches.
VARIANTS = [fa.get(name) for name in fa.names()] + [
    fa.get(name, **parameters)
    for name, parameters in [
        ("heaviside", {"at_zero": 0.5}),
        ("leaky_relu", {"negative_slope": 2.5}),
        ("leaky_relu", {"negative_slope": 0.0}),
        ("leaky_relu", {"negative_slope": -0.5}),
        ("leaky_relu", {"negative_slope": 1.0}),
        ("normalizable_sigmoid", {"base": "sigmoid"}),
        ("gelu", {"approximate": "tanh"}),
        ("swish", {"beta": 2.0}),
        ("swish", {"beta": -(2.0**-10)}),
        ("swish", {"beta": 0.0}),
        ("softplus", {"beta": 2.0**-10}),
        ("softplus", {"beta": -4.0}),
        ("elu", {"alpha": -1.5}),
        ("elu", {"alpha": 1024.0}),
        ("celu", {"alpha": 64.0}),
        ("celu", {"alpha": -0.25}),
        ("hard_sigmoid", {"slope": 0.25}),
        ("hard_sigmoid", {"slope": -2.0}),
        ("hard_tanh", {"min_val": -0.5, "max_val": 2.0}),
        ("soft_shrink", {"lambd": 0.0}),
        ("threshold", {"threshold": -1.0, "value": 3.0}),
        ("squareplus", {"b": 0.0}),
        ("squareplus", {"b": 2.0**-12}),
    ]
]
over_catalogue = pytest.mark.parametrize("activation", VARIANTS, ids=lambda a: repr(a).removeprefix("fastact."))
needs_compiled = pytest.mark.skipif(fa.get_backend() == "python", reason="a promise of the compiled backends")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process interfaces")


def awkward_values(dtype):
    info = ml_dtypes.finfo(dtype)
    extremes = [float(value) for value in (info.smallest_subnormal, info.smallest_normal, info.eps, info.max)]
    sizes = np.array([0, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 3, 6, 9, 14, 17, 21, 42, 88, 103, 170, 720, np.inf, *extremes])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def normal(rng, shape, dtype=np.float64, deviation=3.0):
    return np.asarray(deviation * rng.standard_normal(shape)).astype(dtype)


def exact(values):
    """As an array of mpmath's numbers."""
    return np.vectorize(mpf)(np.asarray(values).astype(float))


def assert_same(result, expected):
    """The same type, shape and values, with NaN equal to NaN."""
    result, expected = np.asarray(result), np.asarray(expected)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(result.astype(float), expected.astype(float))


def assert_same_bits(result, expected):
    assert_same(result, expected)
    numbers = ~np.isnan(np.asarray(expected, float))
    assert np.asarray(result)[numbers].tobytes() == np.asarray(expected)[numbers].tobytes()


def assert_within_ulp(result, exact, bound, floor=0.0, correction=0.0, at=None):
    result = np.asarray(result)
    assert result.shape == np.shape(exact)
    errors = np.asarray(ulp_error(result, exact, floor, correction))
    if result.size and (errors > bound).any():
        worst = np.unravel_index(np.argmax(errors - bound), errors.shape)
        place = worst if at is None else repr(at[worst])
        pytest.fail(f"{errors[worst]:.3g} ULP at {place}: got {result[worst]!r}, not {np.asarray(exact)[worst]!r}")


def by_fallback(function, *arguments, **keywords):
    chosen = fa.get_backend()
    fa.set_backend("python")
    try:
        return function(*arguments, **keywords)
    finally:
        fa.set_backend(chosen)


def rearranged(rng, values):
    """The same values in a random layout: any order of axes, steps, direction and alignment."""
    order = rng.permutation(values.ndim)
    steps = rng.choice([1, 1, 1, 2, -1, -3], values.ndim)
    padded = [values.shape[axis] * abs(steps[axis]) + rng.integers(2) for axis in order]
    offset = rng.choice([0, 0, values.itemsize, 1])
    memory = np.zeros(int(np.prod(padded)) * values.itemsize + offset, np.uint8)[offset:]
    whole = memory.view(values.dtype).reshape(padded).transpose(np.argsort(order))
    view = whole[(*(slice(None, None, step) for step in steps), ...)][(*map(slice, values.shape), ...)]
    view[...] = values
    return view


def peak_bytes(function):
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def numeric_gradient(loss, x, step=1e-6):
    gradient = np.zeros(np.shape(x))
    for index in np.ndindex(gradient.shape):
        nudge = np.zeros(gradient.shape)
        nudge[index] = step
        gradient[index] = (loss(x + nudge) - loss(x - nudge)) / (2 * step)
    return gradient


def run_python(code, *arguments, **environment):
    """What a fresh interpreter prints. It must finish, and without error."""
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", textwrap.dedent(code), *arguments]
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
