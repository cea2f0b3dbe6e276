"""Where an activation says that it is monotonic, no rounding ever reverses two inputs."""

import math
from functools import cache

import ml_dtypes
import numpy as np
import pytest

import fastact as fa
from tests.support import VARIANTS
from tools.sweep import OTHER_PARAMETERS
from tools.ulp import count_inversions

MONOTONIC = [one for one in (*VARIANTS, *OTHER_PARAMETERS.values()) if one.properties.monotonic]
over_monotonic = pytest.mark.parametrize("activation", MONOTONIC, ids=lambda a: repr(a).removeprefix("fastact."))
# Where a formula changes its method or stops.
SEAMS = [0, 1e-20, 0.25, 1 / 3, 0.34375, 0.5, 1, 2, 21, 40, 42, 110, 170, 700, 750, 1400]


def rises(activation):
    return not activation(1e3) < activation(-1e3)


@cache
def runs_of_neighbours(dtype, scale):
    """Rows of adjacent floats: at the seams, where the power of two in exp changes, and all along the flattening."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    turns = (np.arange(1100) + 0.5) * math.log(2)
    binades = np.ldexp(1.0, np.arange(info.minexp - info.nmant, info.maxexp - 1))
    spread = [rng.uniform(0, high, 1500) for high in (0.1, 1, 3, 40)]
    logits = np.concatenate(
        [1 / (1 + 2.0 ** np.arange(0.5, 60)), (np.sqrt(2.25 + 12 * 0.5 ** np.arange(60)) - 1.5) / 6]
    )
    marks = np.concatenate([SEAMS, turns, turns[:130] / 2, *spread]) * scale
    centers = np.concatenate([marks, binades, logits, 1 - logits, np.exp(rng.uniform(-40, 40, 1000))]).astype(dtype)
    bits = centers.view(f"i{dtype.itemsize}")
    sizes = (np.maximum(bits - 12, 0)[:, None] + np.arange(24, dtype=bits.dtype)).view(dtype)
    across_zero = np.concatenate([-sizes[:1, 11::-1], sizes[:1, :12]], axis=1)
    return np.concatenate([sizes, -sizes[:, ::-1], across_zero])


@over_monotonic
def test_adjacent_inputs_keep_their_order(activation, wide_dtype, backend):
    parameters = activation.parameters
    scale = abs(parameters["alpha"] if activation.name == "celu" else 1 / (parameters.get("beta") or 1))
    assert count_inversions(activation(runs_of_neighbours(wide_dtype, scale)), rises(activation)) == 0


@over_monotonic
@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
@np.errstate(all="ignore")  # Casting a signalling NaN warns.
def test_every_16_bit_input_keeps_its_order(activation, narrow, backend):
    x = np.arange(2**16, dtype=np.uint16).view(narrow)
    assert count_inversions(activation(x[np.argsort(x.astype(float))]).astype(float), rises(activation)) == 0


def test_differences_of_the_sigmoid_are_probabilities(backend, rng):
    shares = np.diff(fa.sigmoid(np.linspace(-20, 20, 1001, dtype=np.float32)))
    assert abs(rng.choice(1000, 500, p=shares).mean() - 500) < 10
    assert fa.tanh(np.float32(8.48)) <= fa.tanh(np.float32(8.5))
