"""layer_norm and rms_norm."""

import math

import ml_dtypes
import numpy as np
import pytest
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
    rearranged,
)
from tests.test_rowwise import assert_within_backward_bound, random_case

NORMS = pytest.mark.parametrize("norm", [fa.layer_norm, fa.rms_norm], ids=repr)


def hard_rows(rng, length, dtype):
    """Ordinary ones; a mean that dwarfs the spread; squares that overflow or vanish; one outlier; one odd entry."""
    info, noise = ml_dtypes.finfo(dtype), rng.standard_normal((9, length))
    largest, eps, first = float(info.max), float(info.eps), np.arange(length) == 0
    rows = [
        noise[0],
        noise[1] + 0.4,
        noise[2] + 3,
        (1 + 30 * eps * noise[3]) * 1000,
        np.tanh(noise[4]) * largest,
        (0.9 + 0.01 * noise[5]) * largest,
        noise[6] * float(info.smallest_normal) * 8,
        noise[7] + 300 * first,
        1.7 + 2 * eps * first,
    ]
    return np.array(rows).astype(dtype)


def exact_scores(norm, x, eps):
    deviations = exact(x) - (exact(x).sum(1, keepdims=True) / x.shape[1] if norm is fa.layer_norm else 0)
    spread = np.vectorize(mp.sqrt)((deviations**2).sum(1, keepdims=True) / x.shape[1] + mpf(eps))
    return deviations / spread, spread


@NORMS
@pytest.mark.parametrize("eps", [1e-5, 0])
@pytest.mark.parametrize("length", [3, 33, 1100])
def test_against_mpmath(norm, eps, length, dtype, backend, rng):
    x, (weight, bias) = hard_rows(rng, length, dtype), normal(rng, (2, length), dtype, 1)
    affine = (weight, bias) if norm is fa.layer_norm else (weight,)
    with mp.workprec(200):
        scores = exact_scores(norm, x, eps)[0]
        expected = (scores * exact(weight) + (exact(bias) if norm is fa.layer_norm else 0)).astype(float)
    terms = (abs(scores.astype(float)) + 1) * abs(weight.astype(float)) + abs(bias.astype(float))
    assert_within_backward_bound(norm(x, *affine, eps=eps), expected, terms if norm is fa.layer_norm else 0.0)


@NORMS
@pytest.mark.parametrize("length", [3, 33, 1100])
def test_backward_against_mpmath(norm, length, dtype, backend, rng):
    x, weight = hard_rows(rng, length, dtype), normal(rng, length, dtype, 1)
    dy, centers = normal(rng, x.shape, dtype, 1), norm is fa.layer_norm
    with mp.workprec(200):
        scores, spread = exact_scores(norm, x, 1e-5)
        weighted, mean = exact(dy) * exact(weight), lambda terms: terms.sum(1, keepdims=True) / length
        expected = (weighted - centers * mean(weighted) - scores * mean(weighted * scores)) / spread
        sizes = abs(scores) + 1
        terms = (abs(weighted) + mean(abs(weighted)) + sizes * mean(abs(weighted) * sizes)) / spread
        by_weight, its_terms = (exact(dy) * scores).sum(0), (abs(exact(dy)) * sizes).sum(0)
    dx, dweight = norm.backward(dy, x=x, weight=weight, eps=1e-5, wrt=("x", "weight"))
    assert_within_backward_bound(dx, expected.astype(float), terms.astype(float))
    assert_within_backward_bound(dweight, by_weight.astype(float), its_terms.astype(float))


def test_totals_over_many_rows_lose_nothing(wide_dtype, backend):
    x = np.broadcast_to(np.array([-1, 1] * 6, wide_dtype), (300_000, 12))
    tenth = wide_dtype.type(0.1)
    _, dweight, dbias = fa.layer_norm.backward(tenth, x=x, weight=x[0], bias=x[0], eps=0)
    total = math.fsum([float(tenth)] * len(x))
    assert_within_ulp(dbias, np.full(12, total), 8)
    assert_within_ulp(dweight, x[0].astype(float) * total, 8)


@NORMS
def test_any_axis_and_layout_agrees_with_the_fallback(norm, dtype, compiled_backend, rng):
    for _ in range(30):
        shape, axis = random_case(rng)
        axes = np.atleast_1d(np.arange(len(shape))[slice(None) if axis is None else list(np.atleast_1d(axis))])
        (x, dy), weight = normal(rng, (2, *shape), dtype, 1), normal(rng, [shape[one] for one in axes], dtype, 1)
        operands = {"x": x, "weight": weight} | ({"bias": weight} if norm is fa.layer_norm else {})
        wide, options = {name: array.astype(float) for name, array in operands.items()}, {"axis": axis, "eps": 0.1}
        held = {name: rearranged(rng, array) for name, array in operands.items()}
        out = rearranged(rng, x) if rng.random() < 0.4 else None
        assert_within_backward_bound(norm(**held, **options, out=out), by_fallback(norm, **wide, **options), 10)
        expected = by_fallback(norm.backward, dy.astype(float), **wide, **options)
        gradients = norm.backward(rearranged(rng, dy), **held, **options, out=out)
        assert out is None or gradients[0] is out
        for gradient, wanted in zip(gradients, expected, strict=True):
            assert_within_backward_bound(gradient, wanted, 30 + 2 * x.size / gradient.size)


def test_the_weight_has_the_shape_of_the_chosen_axes(backend, rng):
    x, weight = normal(rng, (4, 4, 4, 4)), normal(rng, 4)
    expected = fa.layer_norm(x, axis=1) * weight[:, None, None]
    for shape in ((4,), (4, 1, 1), (1, 4, 1, 1)):
        assert_same(fa.layer_norm(x, weight.reshape(shape), axis=1), expected)
        assert fa.layer_norm.backward(x, x=x, weight=weight.reshape(shape), axis=1, wrt="weight").shape == shape
    assert fa.layer_norm.backward(np.ones_like(x), x=x, bias=0.0)[1:] == (None, x.size)


def test_constant_and_special_rows(dtype, backend):
    largest = float(ml_dtypes.finfo(dtype).max)
    x = np.array([[0] * 40, [0.1] * 40, [-largest] * 40, [np.nan] + [1] * 39, [np.inf] + [1] * 39]).astype(dtype)
    assert_same(fa.layer_norm(x), np.array([[0] * 40] * 3 + [[np.nan] * 40] * 2).astype(dtype))
    dy = np.array([1, -1] * 20, dtype)
    assert_within_ulp(fa.layer_norm.backward(dy, x=x[:3], eps=0.25, wrt="x"), np.tile(2 * dy.astype(float), (3, 1)), 1)
    assert_within_ulp(fa.rms_norm(x[[0, 2, 3]]), [[0] * 40, [-1] * 40, [np.nan] * 40], 2)


@NORMS
def test_in_place_and_empty(norm, dtype, backend, rng):
    x, dy = normal(rng, (2, 50, 5000), dtype)
    expected, gradient = norm(x), norm.backward(dy, x=x, wrt="x")
    assert_same_bits(norm.backward(dy, x=x, wrt="x", out=dy), gradient)
    assert_same_bits(norm(x, out=x), expected)
    dx, dweight, *_ = norm.backward(x[:0], x=x[:0], weight=x[0])
    assert_same(dweight, np.zeros(5000, dtype))
    assert dx.shape == norm(x[:0]).shape == (0, 5000)


@needs_compiled
def test_totals_that_take_several_rounds_count_each_row_once():
    rows, row = 2**17 + 77, np.linspace(-1, 1, 4096, dtype=np.float32)
    x = np.broadcast_to(row, (rows, row.size))
    assert_same(fa.layer_norm.backward(x[:, :1] * 0 + 1, x=x, bias=row, wrt="bias"), np.full_like(row, rows))
