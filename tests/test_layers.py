"""Gated units and the dense layer."""

from unittest import mock

import numpy as np
import pytest

import fastact as fa
from fastact import layers
from tests.calls import CALLS
from tests.support import (
    assert_same,
    assert_same_bits,
    assert_within_ulp,
    by_fallback,
    normal,
    numeric_gradient,
    rearranged,
)

GATED = pytest.mark.parametrize(
    ("function", "activation", "options"),
    [(fa.swiglu, fa.silu, {}), (fa.geglu, fa.gelu, {}), (fa.geglu, fa.gelu_tanh, {"approximate": True})],
    ids=repr,
)
ACTIVATIONS = [None, "gelu", fa.get("leaky_relu", negative_slope=0.2), "softmax", fa.log_softmax]


@GATED
def test_gated_unit_is_the_activation_times_the_value(function, activation, options, dtype, backend, rng):
    both = normal(rng, (9, 300), dtype)
    gate, value = both[:, :150], both[:, 150:]
    exact = by_fallback(activation, gate.astype(float)) * value.astype(float)
    result = function(gate, value, **options)
    assert result.dtype == dtype
    assert_within_ulp(result, exact, {2: 1, 4: 6, 8: 4500}[dtype.itemsize])
    assert_same_bits(function(gate.copy(), value.copy(), **options), result)
    assert_same_bits(function(gate, value, out=gate, **options), result)


@GATED
@pytest.mark.parametrize("shapes", [((3, 4), (3, 4)), ((4,), (3, 4)), ((3, 4), (3, 1))])
def test_gated_backward_matches_finite_differences(function, activation, options, shapes, backend, rng):
    gate, value, dy = normal(rng, shapes[0]), normal(rng, shapes[1]), normal(rng, (3, 4))
    for_gate, for_value = function.backward(dy, gate=gate, value=value, **options)
    np.testing.assert_allclose(
        for_gate, numeric_gradient(lambda v: np.sum(activation(v) * value * dy), gate), atol=1e-6
    )
    np.testing.assert_allclose(
        for_value, numeric_gradient(lambda v: np.sum(activation(gate) * v * dy), value), atol=1e-6
    )


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_glu_gates_the_first_half_by_the_second(axis, backend, rng):
    x = rearranged(rng, normal(rng, (2, 4, 6)))
    value, gate = np.split(x, 2, axis)
    assert_same_bits(fa.glu(x, axis), value * fa.sigmoid(gate))
    dy = normal(rng, gate.shape)
    expected = numeric_gradient(lambda v: np.sum(fa.glu(v, axis) * dy), x)
    np.testing.assert_allclose(fa.glu.backward(dy, x=x, axis=axis), expected, atol=1e-6)


def test_gradients_keep_the_type(dtype, backend):
    x = np.ones((2, 2), dtype)
    gradients = [
        fa.glu.backward(x[:, :1], x=x),
        *fa.swiglu.backward(x, gate=x, value=x[0]),
        *fa.geglu.backward(1.0, gate=x, value=x),
        *fa.dense.backward(x, x=x, weights=x, bias=x[0], activation="tanh"),
        *fa.rbf.gaussian.backward(x, x=x, centers=x),
        fa.logsumexp.backward(x[0], x=x, axis=0),
    ]
    assert {gradient.dtype for gradient in gradients} == {dtype}


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=repr)
@pytest.mark.parametrize("shape", [(5,), (1, 5), (700, 5), (2, 3, 5)])
@pytest.mark.parametrize("width", [3, 130])
def test_dense_is_the_activation_of_the_product(activation, shape, width, dtype, compiled_backend, rng):
    x, weights, bias = normal(rng, shape, dtype, 1), normal(rng, (5, width), dtype, 1), normal(rng, width, dtype, 1)
    working = np.float64 if dtype == np.float64 else np.float32
    function = getattr(fa, activation or "identity") if isinstance(activation, str | None) else activation
    z = x.astype(working) @ weights.astype(working)
    expected = function(z + bias.astype(working)).astype(dtype)
    assert_same(fa.dense(x, weights, bias, activation), expected)
    assert_same(fa.dense(x, weights, activation=activation), function(z).astype(dtype))
    out = np.empty_like(expected)
    assert fa.dense(x, weights, bias=bias, activation=activation, out=out) is out
    assert_same(out, expected)


def test_dense_takes_data_as_users_hold_it(backend, rng):
    x, weights = rng.integers(-3, 4, (2, 4, 4, 4)), rng.integers(-3, 4, (4, 4))
    bias = rng.integers(-3, 4, 4)
    expected = np.maximum(x @ weights + bias, 0).astype(float)
    assert_same(fa.dense(x.tolist(), weights, bias.tolist(), "relu"), expected)
    for _ in range(20):
        assert_same(fa.dense(*(rearranged(rng, a.astype(float)) for a in (x, weights, bias)), "relu"), expected)
    assert_same(fa.dense(a := x.astype(float), weights, bias, "relu", out=a), expected)
    assert_same(fa.dense(x, weights[0], 0.5, fa.relu), np.maximum(x @ weights[0] + 0.5, 0))
    assert fa.dense([1, 2], [3, 4], [1]) == 12
    slopes = fa.get("leaky_relu", negative_slope=[0, 1, 0, 1])
    assert_same(fa.dense(x, weights, bias, slopes), slopes(x @ weights + bias))


def test_empty_arrays_work(backend):
    assert fa.glu(np.ones((3, 0))).shape == fa.swiglu(np.ones((3, 0)), np.ones((3, 0))).shape == (3, 0)
    assert fa.dense(np.ones((0, 3)), np.ones((3, 2)), np.ones(2), "tanh").shape == (0, 2)
    assert_same(fa.dense(np.ones((1, 0)), np.ones((0, 2)), np.array([-1.0, 2]), "relu"), [[0.0, 2]])
    gradients = fa.dense.backward(np.ones((0, 2)), x=np.ones((0, 3)), weights=np.ones((3, 2)), bias=np.ones(2))
    assert_same(gradients[1], np.zeros((3, 2)))


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=repr)
@pytest.mark.parametrize(("shape", "outputs"), [((4,), (3,)), ((2, 3, 4), (3,)), ((5, 4), ()), ((4,), ())])
def test_dense_backward_matches_finite_differences(activation, shape, outputs, backend, rng):
    if not outputs and activation in ("softmax", fa.log_softmax):
        outputs = (1,)
    inputs = {
        "x": normal(rng, shape),
        "weights": normal(rng, (4, *outputs), deviation=0.3),
        "bias": normal(rng, outputs),
    }
    dy = normal(rng, shape[:-1] + outputs)
    for name, gradient in zip(inputs, fa.dense.backward(dy, **inputs, activation=activation), strict=True):
        loss = lambda v, name=name: np.sum(fa.dense(**inputs | {name: v}, activation=activation) * dy)  # noqa: E731
        assert np.shape(gradient) == inputs[name].shape
        np.testing.assert_allclose(gradient, numeric_gradient(loss, inputs[name]), atol=1e-6)
    assert fa.dense.backward(dy, x=inputs["x"], weights=inputs["weights"])[2] is None


@pytest.mark.parametrize("activation", [None, "gelu", "softmax", "log_softmax"])
@pytest.mark.parametrize("shape", [(7,), (5, 7), (2, 3, 7), (0, 7), (300, 1, 7)])
def test_the_pullback_gives_what_backward_gives_without_a_second_product(activation, shape, dtype, backend, rng):
    x, weights, bias, dy = (normal(rng, one, dtype, 1) for one in (shape, (7, 60), 60, (*shape[:-1], 60)))
    expected = fa.dense.backward(dy, x=x, weights=weights, bias=bias, activation=activation)
    y, pullback = fa.dense.vjp(x, weights, bias, activation)
    is_rounded_twice = backend == "python" and dtype.itemsize == 2
    assert_within_ulp(y, fa.dense(x, weights, bias, activation).astype(float), int(is_rounded_twice))
    y[...] = 0  # The caller may reuse it.
    for wrt, products in ((None, 2), (("bias", "weights"), 1), (("bias",), 0), (None, 2)):
        with mock.patch.object(layers, "_product", wraps=layers._product) as product:
            gradients = pullback(dy, wrt=wrt)
        assert product.call_count == products
        for name, gradient in zip(wrt or ("x", "weights", "bias"), gradients, strict=True):
            assert_same_bits(gradient, expected[("x", "weights", "bias").index(name)])


def test_leading_axes_make_one_product(backend, rng):
    x, weights = normal(rng, (64, 1, 96), "f4"), normal(rng, (96, 80), "f4")
    expected = fa.dense(x[:, 0], weights)[:, None]
    assert_same_bits(fa.dense(x, weights), expected)
    for out in (np.empty((64, 1, 80), "f4"), np.empty((80, 1, 64), "f4").T):
        assert fa.dense(x, weights, out=out) is out
        assert_same_bits(out, expected)


def declaration_of(call):
    return getattr(getattr(call.function, "func", call.function), "_declaration", None)


WITH_WRT = [call for call in CALLS if len(getattr(declaration_of(call), "gradients", ())) > 1 and len(call.results) > 1]


@pytest.mark.parametrize("call", WITH_WRT, ids=lambda call: call.name)
def test_wrt_picks_gradients_by_name(call, backend, rng):
    arrays, names = call.arrays(rng), declaration_of(call).gradients
    everything = dict(zip(names, call.function(**arrays, wrt=None), strict=True))
    for name in names:
        assert_same_bits(call.function(**arrays, wrt=name), everything[name])
    for name, gradient in zip(names[::-1], call.function(**arrays, wrt=names[::-1]), strict=True):
        assert_same_bits(gradient, everything[name])
