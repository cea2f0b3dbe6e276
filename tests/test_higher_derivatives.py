"""The catalogue's higher derivatives, and the gradients of its parameters."""

import math

import numpy as np
import pytest

import fastact as fa
from tests.calls import CALLS
from tests.support import assert_same, assert_same_bits, assert_within_ulp, normal, numeric_gradient, over_catalogue
from tools.second_derivatives import BOUND, errors

LEARNABLE = [
    (call, name)
    for call in CALLS
    if call.name.removesuffix(".backward") in fa.names() and "dy" in call.operands
    for name in sorted(call.operands.keys() - {"x", "dy"})
    if name != "at_zero" or call.name.startswith("heaviside")
]


@over_catalogue
def test_second_derivatives_against_mpmath(activation, wide_dtype, compiled_backend):
    x, ulp = errors(activation, wide_dtype)
    assert ulp.max() <= BOUND, x[ulp.argmax()]


@over_catalogue
def test_each_order_is_the_slope_of_the_one_before(activation, backend):
    is_bounded = activation.name in ("logit", "log1mexp")
    x = np.array([0.21, 0.43, 0.77] if is_bounded else [-3.7, -1.3, -0.31, 0.17, 0.83, 2.2, 7.1])
    for order in range(2, 6):
        above, below = (activation.derivative(x + step, order=order - 1) for step in (1e-6, -1e-6))
        np.testing.assert_allclose(activation.derivative(x, order=order), (above - below) / 2e-6, rtol=1e-5, atol=1e-6)
    assert np.isnan(activation.derivative(np.nan, order=2))


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "gelu", "gelu_tanh", "mish", "silu", "softplus", "squareplus"])
def test_the_highest_order_vanishes_far_out(name, backend):
    for order in (2, 3, 8):
        assert_same(fa.get(name).derivative([-np.inf, -1e200, 1e200, np.inf], order=order), np.zeros(4))


def test_known_values(backend):
    assert fa.tanh.derivative(0.0, order=7) == pytest.approx(-272)
    assert_within_ulp(fa.sigmoid.derivative(np.float32(-60), order=4), math.exp(-60), 16)
    assert_same(
        fa.gelu.derivative(np.float32([1, 2]), "tanh", order=2), fa.gelu_tanh.derivative(np.float32([1, 2]), order=2)
    )


@pytest.mark.parametrize(("call", "name"), LEARNABLE, ids=[f"{call.name} {name}" for call, name in LEARNABLE])
def test_gradients_of_parameters_match_finite_differences(call, name, backend, rng):
    arrays, activation = call.arrays(rng), fa.get(call.name.partition(".")[0])
    arrays["x"][0, 0] *= activation.name != "heaviside"
    shaping = {key: value for key, value in arrays.items() if key != "dy" and (key != "at_zero" or key == name)}
    for value in (arrays[name], float(arrays[name][0]), activation.parameters[name]):
        if activation.name == "hard_tanh" and not np.ndim(value):
            shaping |= {"min_val": -0.9, "max_val": 0.95}
        operands = shaping | {name: value}
        expected = numeric_gradient(lambda v, o=operands: np.sum(activation(**o | {name: v}) * arrays["dy"]), value)
        gradient, dx = activation.backward(arrays["dy"], **operands, wrt=(name, "x"))
        np.testing.assert_allclose(gradient, expected, atol=1e-7)
        np.testing.assert_allclose(dx, activation.backward(arrays["dy"], **operands), rtol=1e-13)


@pytest.mark.parametrize("shape", [(), (30, 1, 1), (2, 1, 100, 100), (100,)])
def test_a_gradient_is_summed_accurately_to_its_shape(shape, dtype, backend, rng):
    x, slope = normal(rng, (2, 30, 100, 100), dtype, 0.05), np.full(shape, 0.25)
    dx, dslope = fa.leaky_relu.backward(1.0, x=x, negative_slope=slope, wrt=("x", "negative_slope"))
    assert_same_bits(dx, fa.leaky_relu.derivative(x, 0.25))
    padded = (1,) * (4 - len(shape)) + shape
    expected = np.minimum(x.astype(float), 0).sum(tuple(np.flatnonzero(np.equal(padded, 1)))).reshape(shape)
    assert np.asarray(dslope).dtype == dtype
    assert_within_ulp(dslope, expected, 1 if dtype.itemsize < 8 else 40)
