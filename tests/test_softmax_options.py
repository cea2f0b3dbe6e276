"""Softmax with a bias, a causal mask and a temperature for each row; logsumexp with weights; sparsemax."""

import dask.array as da
import numpy as np
import pytest
import scipy.special
from mpmath import mp, mpf

import fastact as fa
from tests.support import (
    assert_same,
    assert_same_bits,
    assert_within_ulp,
    by_fallback,
    exact,
    needs_compiled,
    normal,
    numeric_gradient,
    rearranged,
)
from tests.test_rowwise import NORMALIZING, random_case, random_mask

INF = np.inf


@pytest.mark.parametrize("length", [2, 7, 33, 500])
def test_bias_and_temperatures_against_mpmath(length, wide_dtype, backend, rng):
    x, bias, temperature = normal(rng, (4, length), wide_dtype), normal(rng, length, wide_dtype), [0.3, 1, 1.7, 40]
    with mp.workprec(200):
        terms = np.vectorize(mp.exp)(exact(x) / exact(temperature)[:, None] + exact(bias))
        shares = (terms / terms.sum(1, keepdims=True)).astype(float)
    sizes = (np.abs(x) / np.array(temperature)[:, None] + np.abs(bias)).max(1, keepdims=True)
    assert_within_ulp(fa.softmax(x, temperature=temperature, bias=bias), shares, 8 + 6 * sizes)
    assert_within_ulp(fa.log_softmax(x, temperature=temperature, bias=bias), np.log(shares), 8 + 6 * sizes, 1)


@NORMALIZING
@pytest.mark.parametrize("axis", [0, 1, (0, 2)])
def test_each_row_has_its_own_temperature(function, axis, backend, rng):
    x = normal(rng, (20, 20, 20))
    temperature = rng.uniform(0.5, 2, x.sum(axis, keepdims=True).shape)
    result = function(x, axis, temperature=temperature)
    np.testing.assert_allclose(result, function(x / temperature, axis), rtol=1e-13)
    assert_same_bits(function(x, axis, temperature=temperature.squeeze()), result)
    expected = function.backward(x, y=result, axis=axis) / temperature
    np.testing.assert_allclose(function.backward(x, y=result, axis=axis, temperature=temperature), expected, atol=1e-13)


def test_temperatures_broadcast_as_in_a_division(backend, rng):
    x, for_each_head = normal(rng, (3, 3, 3, 20)), np.array([0.5, 1, 2])[:, None, None]
    np.testing.assert_allclose(fa.softmax(x, temperature=for_each_head), fa.softmax(x / for_each_head), rtol=1e-13)
    assert_same(fa.softmax(np.float32([[1, 2], [1, 2]]), temperature=[1e-60, 1e60]), np.float32([[0, 1], [0.5, 0.5]]))


@NORMALIZING
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (5, 5), (3, 70), (70, 70), (9, 4), (2, 5000)])
def test_causal_hides_the_later_keys(function, queries, keys, dtype, backend, rng):
    x, dy = normal(rng, (2, 3, queries, keys), dtype)
    seen = np.tri(queries, keys, keys - queries, bool)
    x[:, ~seen] = dy[:, ~seen] = np.nan
    y = function(x, causal=True)
    assert_within_ulp(y, by_fallback(function, x.astype(float), where=seen), 1 if x.itemsize == 2 else 64)
    assert_same_bits(function(x, causal=True, out=x), y)
    expected = by_fallback(function.backward, dy.astype(float), y=y.astype(float), where=seen)
    assert_within_ulp(function.backward(dy, y=y, causal=True), expected, 8, np.nansum(abs(dy.astype(float)), 2).max())


def test_options_stay_lazy(rng):
    x, temperature = normal(rng, (4, 6, 6)), rng.uniform(1, 2, (4, 6))
    options = {"temperature": temperature, "bias": x[0], "causal": True}
    assert_same_bits(fa.softmax(da.from_array(x, 2), **options).compute(scheduler="sync"), fa.softmax(x, **options))


def test_any_axis_and_layout_agrees_with_the_fallback(dtype, compiled_backend, rng):
    for _ in range(25):
        shape, axis = random_case(rng)
        x, mask = normal(rng, shape, dtype, 1), random_mask(rng, shape)
        other = normal(rng, [size if rng.random() < 0.6 else 1 for size in shape], dtype, 1)
        for function, options in (
            (fa.softmax, {"bias": other}),
            (fa.log_softmax, {"bias": other}),
            (fa.sparsemax, {}),
            (fa.logsumexp, {"b": abs(other)}),
        ):
            expected = by_fallback(function, x.astype(float), axis, where=mask, **options)
            held = {name: rearranged(rng, array) for name, array in options.items()}
            held |= {"out": rearranged(rng, x)} if function is not fa.logsumexp and rng.random() < 0.5 else {}
            assert_within_ulp(function(rearranged(rng, x), axis, where=mask, **held), expected, 32, 1)


@pytest.mark.parametrize("length", [2, 33, 500])
def test_weighted_logsumexp_against_mpmath(length, wide_dtype, backend, rng):
    x, b = normal(rng, (2, 8, length), wide_dtype)
    with mp.workprec(200):
        terms = np.vectorize(mp.exp)(exact(x)) * exact(b)
        logs = np.vectorize(mp.log)(abs(terms.sum(1))).astype(float)
        cancelling = (abs(terms).sum(1) / abs(terms.sum(1))).astype(float)
    result, sign = fa.logsumexp(x, 1, b=b, return_sign=True)
    assert_within_ulp(result, logs, 8, np.maximum(abs(x.max(1)), cancelling))
    assert_same(sign, np.sign(terms.sum(1).astype(wide_dtype)))


@np.errstate(all="ignore")
def test_weights_mean_what_they_mean_in_scipy(backend):
    x = np.array([[1, 2], [1, 1], [INF, 2], [INF, 2], [INF, INF], [np.nan, 1], [0, -INF], [1000, 1], [0, -50]])
    b = np.array([[1, -1], [1, -1], [0, 3], [-2, 1], [2, -1], [1, 1], [2, -1], [0, 2], [1, 2]])
    logs = scipy.special.logsumexp(x, 1, b, return_sign=True)[0]
    signs = np.array([-1, 0, 1, -1, np.nan, np.nan, 1, 1, 1])  # SciPy 1.15 gives -2 * inf the wrong one.
    logs[4] = np.nan  # inf - inf
    result, sign = fa.logsumexp(x, 1, b=b, return_sign=True)
    np.testing.assert_allclose([result, sign], [logs, signs], rtol=1e-14)
    np.testing.assert_allclose(fa.logsumexp(x, 1, b=b), np.where(signs < 0, np.nan, logs), rtol=1e-14)
    assert fa.logsumexp([0, 0], return_sign=True) == (np.log(2), 1)
    assert fa.logsumexp([], b=[], return_sign=True) == (-INF, 0)


def test_weighted_logsumexp_backward_matches_finite_differences(backend, rng):
    x, b, dy = normal(rng, (3, 5), deviation=1), np.array([1, -0.2, 0, 2, 0.5]), normal(rng, 3)
    dx, db = fa.logsumexp.backward(dy, x=x, axis=1, b=b, wrt=("x", "b"))
    loss = lambda x, b: fa.logsumexp(x, 1, b=b, return_sign=True)[0] @ dy  # noqa: E731
    np.testing.assert_allclose(dx, numeric_gradient(lambda v: loss(v, b), x), atol=1e-6)
    np.testing.assert_allclose(db, numeric_gradient(lambda v: loss(x, v), b), atol=1e-6)


@pytest.mark.parametrize("length", [1, 2, 33, 3000])
def test_sparsemax_against_mpmath(length, dtype, backend, rng):
    x = np.stack([normal(rng, length, dtype, deviation) for deviation in (0, 1e-4, 0.01, 0.3, 3)])
    x[-1] += dtype.type(100)
    with mp.workprec(200):
        ordered = exact(-np.sort(-x.astype(float)))
        thresholds = ((ordered.cumsum(1) - 1) / np.arange(1, length + 1).astype(object)).max(1, keepdims=True)
        shares = np.maximum(exact(x) - thresholds, mpf(0)).astype(float)
    assert_within_ulp(fa.sparsemax(x), shares, 4, shares.max(1, keepdims=True))


def test_sparsemax_has_exact_zeros_and_the_special_rows_of_softmax(backend):
    x = [[2, 1, -INF], [0.5, 0, -3], [1, np.nan, 0], [INF, 0, 0], [-INF] * 3, [np.nan] * 3]
    expected = [[1, 0, 0], [0.75, 0.25, 0], *[[np.nan] * 3] * 3, [0, 0, 0]]
    assert_same(fa.sparsemax(x, where=np.arange(6)[:, None] < 5), np.array(expected))
    dx = fa.sparsemax.backward([[1, 3, INF]], y=np.array([[0.75, 0.25, 0], [0, 0, 0], [np.nan] * 3]))
    assert_same(dx, [[-1, 1, 0], [0, 0, 0], [np.nan] * 3])


def test_sparsemax_backward_matches_finite_differences(backend, rng):
    x, dy = normal(rng, (2, 40, 3), deviation=0.2)
    expected = numeric_gradient(lambda v: np.sum(fa.sparsemax(v, 0) * dy), x)
    np.testing.assert_allclose(fa.sparsemax.backward(dy, y=fa.sparsemax(x, 0), axis=0), expected, atol=1e-8)


@pytest.mark.parametrize("length", [11, 64, 100, 700, 4200])
def test_a_rows_bits_do_not_depend_on_its_neighbours(length, wide_dtype, compiled_backend, rng):
    x = normal(rng, (101, length), wide_dtype) + np.arange(101, dtype=wide_dtype)[:, None] % 3
    for function in (fa.softmax, fa.log_softmax, fa.sparsemax, fa.layer_norm, fa.rms_norm):
        assert_same_bits(function(x), np.stack([function(row) for row in x]))


@needs_compiled
def test_large_results_are_streamed_to_the_same_bits(rng):
    x = normal(rng, (300, 768), np.float32)
    large = np.broadcast_to(x, (30, *x.shape))
    for function in (fa.softmax, fa.log_softmax, fa.layer_norm):
        assert np.array_equal(function(large), np.broadcast_to(function(x), large.shape))
