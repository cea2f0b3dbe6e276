"""What holds for every activation, whatever its formula."""

import copy
import inspect
import pickle
import pydoc
import re

import numpy as np
import pandas as pd
import pytest

import fastact as fa
from tests.definitions import DEFINITIONS, exact
from tests.support import (
    assert_same,
    assert_same_bits,
    assert_within_ulp,
    awkward_values,
    by_fallback,
    normal,
    over_catalogue,
)
from tools.ulp import error_floor

ALIASES = {"linear": "identity", "expit": "sigmoid", "logistic": "sigmoid", "log_expit": "log_sigmoid"}


def test_names_and_aliases_lead_to_the_exported_functions():
    assert sorted(fa.names()) == sorted(DEFINITIONS)
    for name in (*fa.names(), *ALIASES):
        assert fa.get(name) is getattr(fa, name) is getattr(fa, ALIASES.get(name, name))
        assert isinstance(fa.get(name), fa.Activation)
        assert name in fa.__all__


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("gelu", "GELU gelu_python"),
        ("gelu_tanh", "gelu_new gelu_fast gelu_accurate gelu_pytorch_tanh"),
        ("quick_gelu", "QuickGELU"),
        ("relu_squared", "relu2 squared_relu"),
        ("leaky_relu", "LeakyReLU"),
        ("hard_swish", "hardswish Hardswish hard_silu"),
        ("hard_sigmoid", "hardsigmoid"),
        ("hard_tanh", "hardtanh"),
        ("soft_shrink", "softshrink"),
        ("tanh_shrink", "tanhshrink"),
        ("log_sigmoid", "logsigmoid LogSigmoid"),
        ("softsign", "soft_sign"),
    ],
)
def test_get_knows_other_libraries_names(name, spellings):
    assert all(fa.get(spelling) is getattr(fa, name) for spelling in spellings.split())


@pytest.mark.parametrize("activation", [fa.tanh, fa.relu, fa.relu.derivative, fa.define(np.sin)], ids=repr)
def test_without_parameters_out_comes_second(activation, backend):
    x, out = np.array([-1.0, 2.0]), np.zeros(2)
    assert activation(x, out) is activation(pd.Series(x), out) is out
    assert_same(out, activation(x))
    with pytest.raises(TypeError, match="multiple values for argument 'out'"):
        activation(x, out, out=out)


@over_catalogue
def test_backends_agree_with_the_fallback(activation, dtype, compiled_backend, rng):
    x = np.concatenate([awkward_values(dtype), normal(rng, 500, dtype)])
    floor = error_floor(
        activation.name, "derivative", np.clip(x.astype(float), -1e9, 1e9) * activation.parameters.get("beta", 1)
    )
    tolerance = 4500 if dtype == np.float64 else 7 if dtype == np.float32 else 1  # 4500 ULP is the fallback's 1e-12.
    tiny = 1e-290 if dtype == np.float64 else 0
    assert_within_ulp(activation(x), by_fallback(activation, x), tolerance, tiny, at=x)
    assert_within_ulp(activation.derivative(x), by_fallback(activation.derivative, x), tolerance, floor + tiny, at=x)


@over_catalogue
def test_result_does_not_depend_on_position(activation, dtype, compiled_backend):
    x = awkward_values(dtype)
    for function in (activation, activation.derivative):
        alone = np.array([function(value) for value in x], dtype)
        assert_same_bits(function(np.tile(x, 15)), np.tile(alone, 15))
        assert_same_bits(function(np.repeat(x, 3)[::-3]), alone[::-1])


@over_catalogue
def test_a_python_float_gives_what_an_array_would(activation, backend):
    x = awkward_values(float)
    for function in (activation, activation.derivative):
        results = [function(value) for value in x.tolist()]
        assert {type(result) for result in results} == {np.float64}
        assert_same(results, function(x))


@over_catalogue
def test_nan_stays_and_infinities_give_the_limit(activation, dtype, backend):
    x = np.array([np.nan, np.inf, -np.inf], dtype)
    far = [exact(activation.name, activation.parameters, sign * 1e300) for sign in (1, -1)]
    for function, limits in zip((activation, activation.derivative), zip(*far, strict=True), strict=True):
        limits = [float(v) * np.inf if abs(v) > 1e200 else 0 if abs(v) < 1e-200 else float(v) for v in limits]
        with np.errstate(all="raise"):
            result = function(x)
        assert_within_ulp(result, [np.nan, *limits], 0.51 if dtype.itemsize < 8 else 1, at=x)


@over_catalogue
def test_backward_is_dy_times_the_derivative(activation, wide_dtype, compiled_backend, rng):
    x = np.concatenate([awkward_values(wide_dtype), normal(rng, 100, wide_dtype)])
    dy = normal(rng, x.shape, wide_dtype)
    with np.errstate(all="ignore"):
        slope = activation.derivative(x)
        assert_same_bits(activation.backward(dy, x=x), np.where(slope == 0, 0, dy * slope))


@over_catalogue
@pytest.mark.parametrize("gradient", [np.inf, -np.inf, np.nan])
def test_a_zero_slope_stops_any_gradient_but_nan_in_x_stays(activation, gradient, dtype, backend):
    x = np.array([-np.inf, -7, -0.25, 0.25, 7, np.inf, np.nan], dtype)
    slope = activation.derivative(x.astype(float))
    with np.errstate(all="ignore"):
        assert_same(activation.backward(gradient, x=x), np.where(slope == 0, 0, slope * gradient).astype(dtype))


def test_a_zero_slope_stops_any_gradient_in_every_family(backend):
    inf, x = np.inf, np.array([-1.0, 4.0])
    assert_same(fa.relu.backward([inf, 0.25], x=x), [0, 0.25])  # of sqrt(relu(x))
    assert_same(fa.relu.backward([np.nan, 2], y=[0, 4]), [0.0, 2])
    assert_same(fa.tanh.backward(inf, y=[-1, 1]), [0.0, 0])
    assert_same(fa.swiglu.backward(inf, gate=[-inf], value=[2]), [[0.0], [0]])
    assert_same(fa.geglu.backward(inf, gate=[1], value=[0]), [[0], [inf]])
    assert_same(fa.glu.backward(inf, x=[3, -inf]), [0.0, 0])
    assert_same(fa.dense.backward([[inf, 1]], x=[[1]], weights=[x], activation="relu")[1], [[0.0, 1]])
    assert_same(fa.rbf.gaussian.backward([inf, 0], x=[0], centers=[[100], [1]])[0], [0.0])
    assert_same(fa.logsumexp.backward([1, inf], x=[[0, 0], [-inf, -inf]], axis=1), [[0.5, 0.5], [0, 0]])
    assert_same(fa.logsumexp.backward(inf, x=[0, -inf]), [inf, 0])
    assert_same(fa.logsumexp.backward(1, x=[np.nan, -inf]), [np.nan, np.nan])


@over_catalogue
def test_backward_from_y_agrees_or_asks_for_x(activation, backend, rng):
    x, dy = normal(rng, (2, 200), deviation=1)
    parameters = activation.parameters
    if activation.name not in (
        "identity",
        "relu",
        "leaky_relu",
        "sigmoid",
        "tanh",
        "softplus",
        "elu",
        "selu",
        "exponential",
        "normalizable_sigmoid",
        "softsign",
        "squareplus",
    ):
        with pytest.raises(TypeError, match=f"{activation.name}.backward needs x="):
            activation.backward(dy, y=x)
    elif parameters.get("negative_slope", 0) < 0 or parameters.get("alpha", 1) <= 0:
        with pytest.raises(ValueError, match="needs x="):
            activation.backward(dy, y=x)
    else:
        np.testing.assert_allclose(activation.backward(dy, y=activation(x)), activation.backward(dy, x=x), rtol=1e-9)
        assert np.isnan(activation.backward(1.0, y=np.nan))


@over_catalogue
def test_properties_describe_the_function(activation):
    wide = np.geomspace(8, 1e6, 4000)
    x = np.concatenate([-wide[::-1], np.arange(-8 * 2**12 + 1, 8 * 2**12) / 2**12, wide])
    y, properties = activation(x), activation.properties
    inside = np.isfinite(y)
    steps = np.diff(y[inside])
    assert properties.monotonic == bool((steps >= 0).all() or (steps <= 0).all())
    assert properties.zero_centered == np.allclose(y, -y[::-1], rtol=1e-14, atol=0)

    reached = np.concatenate([y, activation([-np.inf, np.inf, 1e-300, -1e-300])])
    np.testing.assert_allclose([np.nanmin(reached), np.nanmax(reached)], properties.output_range, rtol=2e-5, atol=3e-4)

    near = x[inside & (np.abs(x) < 8)]
    left, right = near - 1e-13, near + 1e-13
    jumps = [not np.allclose(f(left), f(right), rtol=1e-6, atol=1e-6) for f in (activation, activation.derivative)]
    assert properties.differentiable == (not any(jumps))


def test_properties_cover_all_values_of_an_array_parameter():
    assert fa.get("leaky_relu", negative_slope=[0, -1]).properties == ((0, np.inf), False, False, False)
    assert fa.get("elu", alpha=[1, 3]).properties.output_range == (-3, np.inf)


def test_slope_at_zero_can_be_chosen(backend):
    zeros, dy = np.array([0.0, -0.0]), np.array([2.0, 2.0])
    assert_same(fa.relu.derivative(zeros), [1.0, 1.0])
    assert_same(fa.relu.derivative(zeros, at_zero=0), [0.0, 0.0])
    assert_same(fa.leaky_relu.backward(dy, x=zeros, negative_slope=0.25), dy)
    assert_same(fa.get("leaky_relu", at_zero=0.25).backward(dy, x=zeros), dy / 4)
    assert_same(fa.leaky_relu.backward(dy, y=zeros, negative_slope=0.25), dy / 4)
    assert_same(fa.relu.backward(dy, y=zeros), [0.0, 0.0])


@over_catalogue
def test_array_parameters_act_like_their_scalars(activation, dtype, backend, rng):
    x = normal(rng, (3, 5, 70), dtype)
    for name, value in activation.parameters.items():
        if isinstance(value, float) and (name != "at_zero" or activation.name == "heaviside"):
            for axis in range(3):
                values = value * (0.75 + np.arange(x.shape[axis]) / 512)
                parts = [activation(x.take(i, axis), **{name: v}) for i, v in enumerate(values)]
                spread = values.reshape(-1, *[1] * (2 - axis))
                assert_same(activation(x, **{name: spread}), np.stack(parts, axis))
                if name == next(iter(activation.parameters)) and dtype.itemsize > 2:
                    assert_same(activation(x, spread.astype(dtype)), np.stack(parts, axis))


def test_bound_parameters_are_defaults_and_are_copied():
    slopes = np.array([0.5, 0.25])
    activation = fa.get("leaky_relu", negative_slope=slopes)
    slopes[:] = 9
    assert_same(activation([-4, -4]), [-2.0, -1.0])
    assert activation(-4, 0.125) == activation(-4, negative_slope=0.125) == -0.5
    assert fa.leaky_relu(-100) == -1
    alone = fa.get("leaky_relu", negative_slope=[0.5])
    assert_same([alone(-4.0), alone(-4.0)], [[-2.0], [-2.0]])


@over_catalogue
def test_pickles_and_copies_behave_alike(activation):
    x = np.linspace(-2, 2, 9)
    for function in (activation, activation.derivative):
        assert_same(pickle.loads(pickle.dumps(function))(x), function(x))
    assert_same(pickle.loads(pickle.dumps(activation.backward))(x, x=x), activation.backward(x, x=x))
    assert copy.deepcopy(activation) == activation
    assert b"_runtime" not in pickle.dumps(activation)


def test_other_functions_pickle_by_name():
    for function in (fa.softmax, fa.log_softmax, fa.logsumexp, fa.dense, fa.glu, fa.swiglu, fa.rbf.multiquadric):
        assert pickle.loads(pickle.dumps(function)) is function
        assert pickle.loads(pickle.dumps(function.backward)) is function.backward


def test_signatures_and_help_show_the_real_parameters():
    assert str(inspect.signature(fa.elu)) == "(x, alpha=1.0, *, out=None, where=True, dtype=None)"
    assert (
        str(inspect.signature(fa.relu.derivative)) == "(x, out=None, *, at_zero=1.0, where=True, dtype=None, order=1)"
    )
    assert (
        str(inspect.signature(fa.get("elu", alpha=2).backward))
        == "(dy, *, x=None, y=None, out=None, alpha=2.0, wrt=None)"
    )
    page = pydoc.plain(pydoc.render_doc(fa.gelu))
    assert "gelu(x, approximate=False, *, out=None" in page
    assert "normal distribution function" in page
    assert re.search(r"temperature: \S+ = 1.0", pydoc.plain(pydoc.render_doc(fa.softmax.backward)))
