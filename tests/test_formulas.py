"""Users' formulas: define and fuse."""

import copy
import math
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.special
import xarray as xr
from matplotlib import pyplot

import fastact as fa
from examples.learnable_snake import snake
from examples.lstm import lstm_cell
from fastact import _stored
from tests.random_formulas import NUMPY, random_formula
from tests.support import (
    assert_same,
    assert_same_bits,
    assert_within_ulp,
    awkward_values,
    by_fallback,
    needs_compiled,
    normal,
    numeric_gradient,
    peak_bytes,
    rearranged,
    run_python,
)

INF, OUTSIDE = np.inf, np.ones(3)


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_agree_with_numpy_in_any_layout(seed, backend, rng):
    formula = random_formula(seed)
    defined, fused = (
        fa.define(lambda x, a, b=0.7: formula(NUMPY, x, a, b)),
        fa.fuse(lambda p, q, r: formula(NUMPY, p, q, r)),
    )
    for shape in ((3,), (7, 50), (3, 1500)):
        x, a = normal(rng, shape, deviation=1), rng.uniform(0.5, 2, shape[-1] if seed % 2 else ())
        expected = np.broadcast_to(formula(NUMPY, x, a, 0.7), shape)
        result = defined(rearranged(rng, x), a)
        np.testing.assert_allclose(result, expected, rtol=1e-10, atol=1e-11)
        assert_same_bits(fused(x, rearranged(rng, a), 0.7, out=rearranged(rng, x)), result)
        assert_same_bits(
            defined(x.astype("f4"), a.astype("f4"), dtype=float), defined(x.astype("f4").astype(float), a.astype("f4"))
        )
        assert np.median(abs(defined(x.astype("f4"), a) - expected)) < 1e-5 * (1 + np.median(abs(expected)))
        assert_same_bits(defined(x, a, out=x), result)


@np.errstate(all="ignore")
def test_exact_operations_give_numpys_own_results(wide_dtype, backend):
    x, y = np.meshgrid(*[awkward_values(wide_dtype)] * 2)
    for formula in (
        lambda x, y: (x * y + x, x * x - y * y, 3 * x / y - 1, -(x / 4) * (y + 0.1)),
        lambda x, y: (np.maximum(x, y), np.minimum(2, y), np.clip(x, y, 3), np.clip(y, None, x)),
        lambda x, y: (np.sqrt(x), abs(x) * np.sign(y), np.reciprocal(y), y),
        lambda x, y: (np.where((x > y) & ~(y <= 0) | (x == 3), x, 7), (x != y) * y, ((x >= 1) + (y < 1)) * y),
    ):
        for result, expected in zip(fa.fuse(formula)(x, y), formula(x, y), strict=True):
            assert_same(result, expected)


def test_16_bit_data_is_computed_in_float32(dtype, backend, rng):
    x, a = normal(rng, (5, 3000), dtype), rng.uniform(0.5, 2, 3000).astype(dtype)
    wide = np.promote_types(np.float32, dtype)
    assert_same_bits(snake(x, a), snake(x.astype(wide), a.astype(wide)).astype(dtype))
    mask, out = rng.random(x.shape) < 0.5, np.zeros_like(x)
    assert_same(snake(x, a, out=out, where=mask), np.where(mask, snake(x, a), 0 * x))
    for gradient, expected in zip(
        *(snake.backward(v, x=v, a=1.5, wrt=("x", "a")) for v in (x / 8, (x / 8).astype(wide))), strict=True
    ):
        assert_within_ulp(np.asarray(gradient, dtype), expected, 1)


def test_several_results_may_replace_the_inputs(dtype, backend, rng):
    z, c = normal(rng, (70, 4 * 90), dtype), normal(rng, (70, 90), dtype)
    gates = np.split(z, 4, axis=1)
    expected = lstm_cell(*gates, c)
    assert_within_ulp(expected[0], by_fallback(lstm_cell, *(one.astype(float) for one in (*gates, c)))[0], 16, 1)
    results = lstm_cell(*gates, c, out=(gates[0], c))
    assert results[1] is c
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)
    a, b = np.zeros(5000, dtype), np.ones(5000, dtype)
    fa.fuse(lambda a, b: (b, a))(a, b, out=(a, b))
    assert (a.min(), b.max()) == (1, 0)
    outs = np.zeros(()), np.zeros(())
    assert all(result is out for result, out in zip(lstm_cell(1, 1, 1, 1, 1, out=outs), outs, strict=True))


def test_fused_gradients_match_finite_differences(backend, rng):
    inputs = {
        name: normal(rng, shape, deviation=1)
        for name, shape in zip("ifgoc", [(2, 3), (3,), (2, 1), (2, 3), ()], strict=True)
    }
    dh, dc = normal(rng, (2, 2, 3))
    for name, gradient in zip(inputs, lstm_cell.backward((dh, dc), **inputs), strict=True):
        expected = numeric_gradient(
            lambda v, n=name: np.sum(np.array(lstm_cell(**inputs | {n: v})) * [dh, dc]), inputs[name]
        )
        np.testing.assert_allclose(gradient, expected, atol=1e-7)
        assert_same_bits(lstm_cell.backward((dh, dc), **inputs, wrt=name), gradient)
    assert fa.fuse(np.sin).backward(2.0, x=0.0) == 2


def test_a_branch_that_is_not_taken_spoils_no_gradient(backend):
    f = fa.define(lambda x: np.where(x > 0, np.sqrt(x) * np.log(x), np.exp(x)))
    assert_same(f.derivative([-INF, 0, 1]), [0.0, 1, 1])
    assert_same(f.derivative([-INF, 0, 1], order=2), [0.0, 1, 0])
    assert_same(
        fa.define(lambda x: np.sqrt(fa.relu(x))).backward([1, INF, 1, 1], x=[-1, -1, 4, np.nan]), [0, 0, 0.25, np.nan]
    )


def test_ties_take_the_documented_slopes(backend):
    slopes = [fa.define(f).derivative(0.0) for f in (abs, lambda x: np.maximum(x, 0), lambda x: np.clip(x, 0, 1))]
    assert slopes == [0, 0.5, 1]
    assert fa.define(lambda x: fa.get("relu", at_zero=0.25)(x) + fa.relu(x)).derivative(0.0) == 1.25


def test_formulas_nest(backend, rng):
    x = normal(rng, 100)
    nested = fa.define(lambda x, s=2.0: snake(x, s) * snake.derivative(x, order=2) + fa.hard_tanh.derivative(x, -s, s))
    assert_same(nested(x), snake(x, 2) * snake.derivative(x, order=2) + fa.hard_tanh.derivative(x, -2, 2))
    assert_same(fa.define(lambda x: lstm_cell(x, x, 1, x, -x)[0])(x), lstm_cell(x, x, 1, x, -x)[0])
    assert_same(fa.define(fa.gelu).derivative(x), fa.gelu.derivative(x))
    assert_same(fa.define(lambda x: 2)(x), np.full(100, 2.0))


def test_it_is_an_activation_like_any_other(backend, rng):
    x, w, b = normal(rng, (30, 5)), normal(rng, (5, 4)), normal(rng, 4)
    slow = fa.get(snake, a=0.5)
    assert_same(fa.dense(x, w, b, slow), snake(x @ w + b, 0.5))
    assert_same(fa.dense(x, w, b, np.sin), fa.define(np.sin)(x @ w + b))
    np.testing.assert_allclose(fa.dense.vjp(x, w, b, slow)[1](1.0, "bias"), slow.derivative(x @ w + b).sum(0))
    assert len(fa.diagnose(lambda x: np.exp(-x * x), x + 20).stalled_units) == 5
    assert (snake.name, snake.__doc__, snake.properties.monotonic) == ("snake", "Periodic, with a linear trend.", None)
    assert fa.define(properties=fa.Properties((-1, 1), True))(np.tanh).properties.monotonic
    assert fa.define(np.sin) == fa.define(np.sin) != fa.get(np.cos)


def test_a_name_stays_text_in_a_plot():
    def function(x):
        return x

    function.__name__ = "_$^$"
    ax = fa.plot(function, snake)
    ax.figure.canvas.draw()
    assert len(ax.get_legend().texts) == 4
    pyplot.close("all")


def test_containers_keep_their_labels(rng):
    values = normal(rng, 3)
    series = pd.Series(values, list("abc"))
    h, c = lstm_cell(series, series[::-1], 1.0, 0.0, series)
    assert_same([h.to_numpy(), c.to_numpy()], lstm_cell(values, values, 1.0, 0.0, values))
    frame = pd.DataFrame([values, values], columns=list("abc"))
    _, by_a = snake.backward(frame, x=frame, a=series, wrt=("x", "a"))
    assert_same(by_a[list("abc")].to_numpy(), snake.backward(frame.values, x=frame.values, a=values, wrt="a"))
    labelled = xr.DataArray(frame.values, dims=["row", "unit"])
    assert snake.backward(1.0, x=labelled, a=labelled[0], wrt="a").dims == ("unit",)
    lazy = pickle.loads(pickle.dumps(snake.derivative(lstm_cell(da.from_array(values, 2), 1, 1, 1, 1)[1], order=2)))
    assert_same(lazy.compute(scheduler="sync"), snake.derivative(lstm_cell(values, 1, 1, 1, 1)[1], order=2))


@needs_compiled
def test_a_call_allocates_only_its_results(rng):
    x, a = normal(rng, (4000, 1000), "f4"), np.ones(1000, "f4")
    assert peak_bytes(lambda: snake.derivative(x, a, order=3)) < 1.1 * x.nbytes
    assert peak_bytes(lambda: snake.backward(x, x=x, a=a, wrt=("x", "a"))) < 1.1 * x.nbytes
    assert peak_bytes(lambda: fa.leaky_relu.backward(x, x=x, wrt="negative_slope")) < 0.1 * x.nbytes
    assert peak_bytes(lambda: lstm_cell(x, x, x, a, x)) < 2.1 * x.nbytes


def long_chain(x):
    while True:
        x = x + 1


def wide(x):
    terms = [np.sin(x + shift) for shift in range(300)]
    return sum(terms) * math.prod(terms)


@pytest.mark.parametrize(
    ("formula", "kind", "message"),
    [
        (lambda x: x if x > 0 else 0, TypeError, "a Python `if`.*np.where"),
        (lambda x: max(x, 0), TypeError, "np.maximum"),
        (lambda x: math.exp(x), TypeError, "the math module"),
        (lambda x: x - x.mean(), TypeError, r"\.mean; it works element by element"),
        (lambda x: x / np.sum(x), TypeError, "np.sum"),
        (lambda x: np.add.reduce(x), TypeError, "add.reduce"),
        (lambda x: x[0], TypeError, "indexing"),
        (lambda x: np.cosh(x), TypeError, "cannot use cosh; it may use"),
        (lambda x: scipy.special.gamma(x), TypeError, "gamma"),
        (lambda x: x % 2, TypeError, "remainder"),
        (lambda x: x & 1, TypeError, "compare them first"),
        (lambda x: x * 1j, TypeError, "a complex"),
        (lambda x: x * OUTSIDE, TypeError, "an array from outside"),
        (lambda x: fa.elu(x, OUTSIDE), TypeError, "an array from outside"),
        (lambda x: fa.softmax(x), TypeError, "cannot use softmax"),
        (lambda x: fa.softplus(x, 0), ValueError, "beta must be"),
        (lambda x: None, TypeError, "returned None"),
        (lambda x: (x, x), TypeError, "use fa.fuse"),
        (lambda x, out=1: x, ValueError, "an argument called 'out'"),
        (lambda *x: x[0], TypeError, "must name its arguments"),
        ("sin", TypeError, "must be a function"),
        (long_chain, ValueError, "more than 10,000 operations"),
        (wide, ValueError, "more than 200 values at once"),
    ],
)
def test_what_cannot_be_traced_is_named_at_definition(formula, kind, message):
    with pytest.raises(kind, match=message):
        fa.define(formula)


def test_bad_calls_write_nothing(backend):
    out = np.zeros(3)
    for call, kind, message in [
        (lambda: snake.derivative(OUTSIDE, order=9, out=out), ValueError, "order must be from 1 to 8"),
        (lambda: snake.derivative(OUTSIDE, order=2.0, out=out), TypeError, "order must be an integer"),
        (lambda: snake.backward(OUTSIDE, y=OUTSIDE, out=out), TypeError, "x= \\(the input\\)"),
        (lambda: snake.backward(OUTSIDE, x=OUTSIDE, wrt="b"), ValueError, "wrt must be one of 'x', 'a'"),
        (lambda: snake.backward(OUTSIDE, x=OUTSIDE, wrt="a", out=out), TypeError, "out= only for the gradient of x"),
        (lambda: fa.fuse(lambda x: (x,)), TypeError, "without a tuple"),
        (lambda: lstm_cell(*[OUTSIDE] * 5, out=out), TypeError, "out must be a tuple of 2"),
        (lambda: lstm_cell(*[OUTSIDE] * 5, out=(out, np.zeros(2))), ValueError, r"out\[1\] \(2,\)"),
        (lambda: lstm_cell.backward(OUTSIDE, i=1, f=1, g=1, o=1, c=1), TypeError, "dy must be a tuple of 2"),
    ]:
        with pytest.raises(kind, match=message):
            call()
    assert not out.any()


def test_pickles_open_without_the_source(tmp_path):
    bound = fa.get(fa.define(lambda x, a, b=OUTSIDE: np.sin(a * x) * b), a=2)
    (tmp_path / "formulas").write_bytes(pickle.dumps([bound, bound.derivative, lstm_cell]))
    code = """
        import pickle, sys
        f, slope, cell = pickle.load(open(sys.argv[1], "rb"))
        print(f(0.25)[0], slope(0.0)[0], *cell(1, 2, 3, 4, 5), "examples" in sys.modules)
    """
    expected = [bound(0.25)[0], 2.0, *lstm_cell(1, 2, 3, 4, 5), False]
    assert run_python(code, str(tmp_path / "formulas")).split() == list(map(str, expected))


def test_stored_formulas_still_open():
    stored, cell = pickle.loads((Path(__file__).parent / "stored" / "format_2_formulas.pickle").read_bytes())
    assert (stored.name, stored.parameters, stored(1.0)) == ("snake", {"a": 0.5}, snake(1.0, 0.5))
    assert cell(1, 2, 3, 4, 5) == lstm_cell(1, 2, 3, 4, 5)


@pytest.mark.parametrize(
    "row",
    [
        ("standardize", [0] * 5, None),
        ("sin", [0, 0], None),
        ("sin", [99], None),
        ("input", [], "z"),
        ("constant", [], "1"),
        7,
    ],
)
def test_a_damaged_pickle_is_refused(row):
    state = copy.deepcopy(_stored._as_state(lstm_cell._formula))
    state["nodes"][3] = row
    with pytest.raises(ValueError, match="damaged at its operation 3"):
        _stored.load_fused(state)


def test_annotations_need_not_be_defined():
    def doubled(x: Tensor) -> Tensor:  # noqa: F821
        return 2 * x

    assert fa.define(doubled)(3.0) == fa.fuse(doubled)(3.0) == 6
