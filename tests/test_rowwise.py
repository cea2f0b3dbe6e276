"""softmax, log_softmax and logsumexp."""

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
    normal,
    numeric_gradient,
    rearranged,
)

INF = np.inf
NORMALIZING = pytest.mark.parametrize("function", [fa.softmax, fa.log_softmax], ids=repr)


def bound(x, axis=-1, temperature=1.0):
    """In ULP. The top entry's gap is that of the runner-up, which only log_softmax needs."""
    gap = (np.max(x.astype(float), axis, keepdims=True) - x.astype(float)) / temperature
    runner_up = np.min(gap, axis, keepdims=True, where=gap > 0, initial=1e6)
    return 1 if x.itemsize == 2 else 8 + 2 * np.maximum(gap, runner_up % 1e6)


def size_of_terms(function, y, dy, axis=-1, temperature=1.0, where=None):
    """The sum of the sizes of the terms in a gradient, which may cancel."""
    y = y.astype(float)
    dy = np.where((y > -INF) & (True if where is None else where), np.abs(dy.astype(float)), 0)
    if function is fa.softmax:
        return y * (dy + (y * dy).sum(axis, keepdims=True)) / temperature
    total, is_top = dy.sum(axis, keepdims=True), y > -0.34
    others = np.where(is_top, 0, dy).sum(axis, keepdims=True)
    return np.where(is_top, others - np.expm1(y) * total, dy + np.exp(y) * total) / temperature


def assert_within_backward_bound(result, exact, terms):
    """8 ULP of the terms. 16-bit results are those of float32, rounded."""
    if result.itemsize == 2:
        assert_within_ulp(result, exact, 1, terms * 2.0**-18 / float(ml_dtypes.finfo(result.dtype).eps))
    else:
        assert_within_ulp(result, exact, 8, terms)


def random_case(rng):
    sizes = [1, 2, 3, 5, 8, 10, 16, 17, 32, 33, 70]
    shape = [int(rng.choice(sizes[: 11 - 2 * i])) for i in range(rng.integers(1, 5))]
    if rng.random() < 0.3:
        shape = [int(rng.choice([300, 1100, 9000])), *shape[-2:]]
    shape = tuple(map(int, rng.permutation(shape)))
    several = tuple(int(axis) for axis in np.flatnonzero(rng.random(len(shape)) < 0.5))
    return shape, [int(rng.integers(len(shape))), -1, -1, several, None][rng.integers(5)]


def random_mask(rng, shape):
    kept = [size if rng.random() < 0.7 else 1 for size in shape]
    return rearranged(rng, rng.random(kept) < 0.7) if rng.random() < 0.4 else None


@pytest.mark.parametrize("temperature", [1.0, 0.7])
@pytest.mark.parametrize("length", [2, 7, 33, 500])
def test_accuracy_against_mpmath(length, temperature, wide_dtype, backend, rng):
    x = np.stack([normal(rng, length, wide_dtype, deviation) for deviation in (0.01, 1, 3, 12)])
    with mp.workprec(400):
        scaled = [[mpf(v) / temperature for v in row] for row in x.tolist()]
        totals = [mp.log(mp.fsum(map(mp.exp, row))) for row in scaled]
        logs = [[v - total for v in row] for row, total in zip(scaled, totals, strict=True)]
        shares = np.array([list(map(mp.exp, row)) for row in logs], float)
    gap = (x.max(1, keepdims=True) - x.astype(float)) / temperature
    assert_within_ulp(fa.softmax(x, temperature=temperature), shares, 8 + 2 * gap)
    assert_within_ulp(fa.log_softmax(x, temperature=temperature), np.array(logs, float), bound(x, -1, temperature))
    if temperature == 1:
        assert_within_ulp(fa.logsumexp(x, 1), np.array(totals, float), 8, np.abs(x.max(1)))


@NORMALIZING
@pytest.mark.parametrize("length", [2, 7, 33, 500])
def test_backward_against_mpmath(function, length, dtype, backend, rng):
    x = np.stack([normal(rng, length, dtype, deviation) for deviation in (0.01, 1, 3, 12, 25) * 2])
    y, dy = function(x, temperature=0.7), normal(rng, x.shape, dtype)
    dy[5:] = x[5:] == x[5:].max(1, keepdims=True)  # Of a cross-entropy, where the model is right.
    with mp.workprec(600):
        ys, dys = (np.vectorize(mpf)(array.astype(float)) for array in (y, dy))
        if function is fa.softmax:
            exact = ys * (dys - (ys * dys).sum(1, keepdims=True)) / 0.7
        else:
            exact = (dys - np.vectorize(mp.exp)(ys) * dys.sum(1, keepdims=True)) / 0.7
    result = function.backward(dy, y=y, temperature=0.7)
    assert_within_backward_bound(result, exact.astype(float), size_of_terms(function, y, dy, temperature=0.7))


@pytest.mark.parametrize("padding", [0, 70])
def test_an_impossible_entry_takes_no_part_in_a_gradient(padding, dtype, backend):
    x = np.array([0, -INF, 0] + [-INF] * padding).astype(dtype)
    dy = np.array([1, INF, 3] + [np.nan] * padding).astype(dtype)
    zeros = [0] * padding
    assert_same(fa.softmax.backward(dy, y=fa.softmax(x)), np.array([-0.5, 0, 0.5, *zeros], dtype))
    assert_within_ulp(fa.log_softmax.backward(dy, y=fa.log_softmax(x)), [-1, 0, 1, *zeros], 2, 2)
    entropy_gradient = fa.softmax.backward(-(fa.log_softmax(x) + dtype.type(1)), y=fa.softmax(x))
    assert_same(entropy_gradient, np.zeros_like(x))


def test_a_share_that_underflows_keeps_its_gradient(backend):
    assert_same(fa.log_softmax.backward(np.float32([0, -1]), y=np.float32([0, -500])), np.float32([1, -1]))


def test_subnormal_shares_are_rounded_once(wide_dtype, backend):
    low = -np.linspace(*((96, 104) if wide_dtype == np.float32 else (736, 745)), 200).astype(wide_dtype)
    x = np.stack([0 * low, 0 * low - 1, low], 1)
    assert_same(
        fa.softmax(x)[:, 2], np.array([mp.exp(v) / (1 + mp.exp(-1)) for v in low.tolist()], float).astype(x.dtype)
    )
    x = np.stack([0 * low, *[low] * 9], 1)
    assert_within_ulp(fa.logsumexp(x, 1), [float(9 * mp.exp(v)) for v in low.tolist()], 1 if backend != "python" else 5)


def test_logsumexp_near_zero_keeps_its_digits(wide_dtype, backend, rng):
    low = -rng.uniform(0, 80 if wide_dtype == np.float32 else 700, 300) * rng.random(300) ** 3
    x = np.stack([np.exp(low) * rng.choice([0, 0.3, 1], 300), low], 1).astype(wide_dtype)
    with mp.workprec(1200):
        exact = [float(mp.log(mp.exp(a) + mp.exp(b))) for a, b in x.tolist()]
    assert_within_ulp(fa.logsumexp(x, 1), exact, 8)


def test_any_axis_layout_and_mask_agrees_with_the_fallback(dtype, compiled_backend, rng):
    for _ in range(60):
        shape, axis = random_case(rng)
        x, mask = normal(rng, shape, dtype), random_mask(rng, shape)
        held = rearranged(rng, x) if rng.random() < 0.4 else x
        options = {"temperature": float(rng.choice([1, 1, 0.5])), "where": mask}
        allowed = 1 if dtype.itemsize == 2 else 8 + 2 * np.ptp(x.astype(float)) / options["temperature"]
        for function in (fa.softmax, fa.log_softmax):
            out = rearranged(rng, np.zeros_like(x)) if rng.random() < 0.3 else None
            exact = by_fallback(function, x.astype(float), axis, **options)
            assert_within_ulp(function(held, axis, out=out, **options), exact, allowed)

            y, dy = exact.astype(dtype), normal(rng, shape, dtype, 1)
            exact = by_fallback(function.backward, dy.astype(float), y=y.astype(float), axis=axis, **options)
            result = function.backward(rearranged(rng, dy), y=y, axis=axis, **options)
            assert_within_backward_bound(result, exact, size_of_terms(function, y, dy, axis, **options))
        exact = by_fallback(fa.logsumexp, x.astype(float), axis, where=mask)
        assert_within_ulp(fa.logsumexp(held, axis, where=mask), exact, 8, np.abs(x.astype(float)).max())


@pytest.mark.parametrize(
    ("shape", "axis"), [((2_000_003,), 0), ((150_001, 3), 0), ((20_000, 70), 0), ((3, 140_000), 1)]
)
@pytest.mark.parametrize("kind", ["constant", "dominated", "random"])
def test_long_lines_lose_nothing_to_the_sum(shape, axis, kind, wide_dtype, compiled_backend, rng):
    x = normal(rng, shape, wide_dtype) if kind == "random" else np.zeros(shape, wide_dtype)
    if kind != "random":
        np.moveaxis(x, axis, 0)[0] = 0.3 if kind == "constant" else -np.log(np.finfo(wide_dtype).eps) + 0.75
    gap = x.max(axis, keepdims=True) - x.astype(float)
    terms = np.exp(-gap)
    total = np.expand_dims(np.apply_along_axis(math.fsum, axis, terms), axis)
    assert_within_ulp(fa.softmax(x, axis), terms / total, 8 + 2 * gap)
    assert_within_ulp(fa.log_softmax(x, axis), by_fallback(fa.log_softmax, x.astype(float), axis), bound(x, axis))
    assert_within_ulp(fa.logsumexp(x, axis), by_fallback(fa.logsumexp, x.astype(float), axis), 8)


@pytest.mark.parametrize("padding", [0, 40])
@pytest.mark.parametrize("axis", [0, 1])
def test_special_rows(padding, axis, dtype, backend):
    rows = [[0, -INF, 0], [1, np.nan, 2], [INF, 1, 2], [-INF, -INF, -INF], [np.nan, INF, -INF], [-INF, 5, -INF]]
    x = np.pad(rows, [(0, 0), (0, padding)], constant_values=-INF).astype(dtype)
    x = x if axis else np.ascontiguousarray(x.T)
    nans = [[np.nan] * 3] * 4
    with np.errstate(all="raise"):
        shares, logs = (np.moveaxis(f(x, axis), axis, 1)[:, :3] for f in (fa.softmax, fa.log_softmax))
        totals = fa.logsumexp(x, axis)
    assert_within_ulp(shares, [[0.5, 0, 0.5], *nans, [0, 1, 0]], 0)
    assert_within_ulp(logs, [[-np.log(2), -INF, -np.log(2)], *nans, [-INF, 0, -INF]], 1)
    assert_within_ulp(totals, [np.log(2), np.nan, INF, -INF, np.nan, 5], 1)


def test_masked_entries_count_for_nothing(backend):
    x, mask = np.array([[1, np.nan, 1], [INF, 2, 3]]), np.array([[True, False, True], [False] * 3])
    assert_same(fa.softmax(x, where=mask), [[0.5, 0, 0.5], [0, 0, 0]])
    assert_same(fa.log_softmax(x, where=mask) == -INF, ~mask)
    assert_within_ulp(fa.logsumexp(x, 1, where=mask), [1 + np.log(2), -INF], 1)
    dy = np.where(mask, [1.0, 0, 3], np.nan)
    assert_same(fa.softmax.backward(dy, y=fa.softmax(x, where=mask), where=mask), [[-0.5, 0, 0.5], [0, 0, 0]])
    gradient = fa.log_softmax.backward(dy, y=fa.log_softmax(x, where=mask), where=mask)
    np.testing.assert_allclose(gradient, [[-1, 0, 1], [0, 0, 0]])
    assert_same(fa.logsumexp.backward([2, np.nan], x=x, axis=1, where=mask), [[1.0, 0, 1], [0, 0, 0]])


def test_extreme_values_and_temperatures(backend):
    x = np.array([3e38, -3e38], np.float32)
    assert_same(fa.softmax(x), np.float32([1, 0]))
    assert_within_ulp(fa.log_softmax(x, temperature=4), [0, -float(x[0]) / 2], 1)
    assert_same(fa.softmax(np.float32([1, 2, 2]), temperature=1e-60), np.float32([0, 0.5, 0.5]))
    assert_same(fa.softmax(np.float32([1, 2, -INF]), temperature=1e60), np.float32([0.5, 0.5, 0]))


@NORMALIZING
@pytest.mark.parametrize("shape", [(50, 5), (7, 100), (300_000,)])
def test_output_may_be_or_overlap_the_input(function, shape, dtype, backend, rng):
    memory = normal(rng, np.prod(shape) + 3, dtype)
    expected = function(memory[3:].reshape(shape).copy())
    for start in (3, 0):
        scratch = memory.copy()
        out = scratch[start:][: expected.size].reshape(shape)
        assert function(scratch[3:].reshape(shape), out=out) is out
        assert_same_bits(out, expected)
    dy = memory[3:].reshape(shape)
    assert_same_bits(function.backward(dy, y=expected), function.backward(dy, y=expected, out=dy))


@NORMALIZING
@pytest.mark.parametrize("axis", [-1, 0, (0, 2), None])
def test_backward_matches_finite_differences(function, axis, backend, rng):
    x, dy = normal(rng, (2, 3, 4, 5), deviation=1)
    options = {"axis": axis, "temperature": 0.6, "where": rng.random((4, 5)) < 0.8}
    expected = numeric_gradient(lambda v: np.sum(function(v, **options) * dy, where=options["where"]), x)
    np.testing.assert_allclose(function.backward(dy, y=function(x, **options), **options), expected, atol=1e-6)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [1, (0, 2), None])
def test_logsumexp_backward_matches_finite_differences(axis, keepdims, backend, rng):
    x = normal(rng, (3, 4, 5))
    dy = normal(rng, x.sum(axis, keepdims=keepdims).shape)
    expected = numeric_gradient(lambda v: np.sum(fa.logsumexp(v, axis, keepdims=keepdims) * dy), x)
    np.testing.assert_allclose(fa.logsumexp.backward(dy, x=x, axis=axis), expected, atol=1e-6)


def test_empty_scalar_and_integer_input(backend):
    for shape in [(0,), (0, 3), (3, 0)]:
        assert_same(fa.softmax(np.ones(shape, "f4")), np.ones(shape, "f4"))
        assert fa.log_softmax.backward(np.ones(shape), y=np.ones(shape)).shape == shape
        assert fa.logsumexp.backward(1.0, x=np.ones(shape)).shape == shape
    assert_same(fa.logsumexp(np.ones((2, 0)), 1), [-INF, -INF])
    assert_same(fa.softmax([[3, 3]]), [[0.5, 0.5]])
    assert (fa.softmax(3.0), fa.logsumexp(3.0), fa.logsumexp.backward(2.0, x=3.0)) == (1, 3, 2)
    assert type(fa.logsumexp(np.ones(3, ">f4"))) is np.float32
