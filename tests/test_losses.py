"""softmax_cross_entropy and sigmoid_cross_entropy."""

import math

import numpy as np
import pytest
from mpmath import mp

import fastact as fa
from tests.support import assert_same, assert_same_bits, assert_within_ulp, by_fallback, exact, normal, rearranged
from tests.test_rowwise import random_case

INF = np.inf
softmax_loss, sigmoid_loss = fa.softmax_cross_entropy, fa.sigmoid_cross_entropy


@pytest.mark.parametrize("kind", ["classes", "one-hot", "smoothed"])
@pytest.mark.parametrize("length", [2, 7, 33, 500])
def test_softmax_loss_against_mpmath(kind, length, dtype, backend, rng):
    x = np.stack([normal(rng, length, dtype, deviation) for deviation in (0.01, 1, 3, 12) * 2])
    labels, weight = np.concatenate([x[:4].argmax(1), rng.integers(length, size=4)]), rng.random(length).astype(dtype)
    smoothing, one_hot = 0.125 * (kind == "smoothed"), np.eye(length)[labels]
    with mp.workprec(400):
        terms = np.vectorize(mp.exp)(exact(x))
        shares = terms / terms.sum(1, keepdims=True)
        parts = (exact(one_hot) * (1 - smoothing) + mp.mpf(smoothing) / length) * exact(weight)
        losses, total = -(parts * np.vectorize(mp.log)(shares)).sum(1), parts.sum(1, keepdims=True)
        slopes, sizes = (shares * total - parts).astype(float), (shares * total + parts).astype(float)
    options = {"reduction": "none", "weight": weight, "label_smoothing": smoothing}
    loss, gradient = softmax_loss.value_and_grad(x, one_hot if kind == "one-hot" else labels, **options)
    gaps = x.astype(float).max(1, keepdims=True) - x.astype(float)
    runner_up = np.sort(gaps)[:, 1:2]
    assert_within_ulp(loss, losses.astype(float), 1 if dtype.itemsize == 2 else 8 + 2 * runner_up[:, 0])
    bound = 1 if dtype.itemsize == 2 else 8 + 2 * np.maximum(gaps, runner_up)
    assert_within_ulp(gradient, slopes, bound, sizes * (kind == "smoothed"))


def test_sigmoid_loss_against_mpmath(dtype, backend, rng):
    x = np.concatenate([normal(rng, 300, dtype, deviation) for deviation in (0.01, 3, 30)])
    targets = rng.choice([0, 1, 0.25], x.shape)
    with mp.workprec(400):
        odds, yes, no = np.vectorize(mp.exp)(exact(x)), 3 * exact(targets), 1 - exact(targets)
        losses = yes * np.vectorize(mp.log1p)(1 / odds) + no * np.vectorize(mp.log1p)(odds)
        up, down = no * odds / (1 + odds), yes / (1 + odds)
    loss, gradient = sigmoid_loss.value_and_grad(x, targets, reduction="none", pos_weight=3)
    assert_within_ulp(loss, losses.astype(float), 1 if dtype.itemsize == 2 else 8)
    assert_within_ulp(gradient, (up - down).astype(float), 1 if dtype.itemsize == 2 else 8, (up + down).astype(float))


def test_a_confident_row_keeps_its_digits(backend):
    loss, gradient = softmax_loss.value_and_grad(np.float32([30, 2, 1]), 0)
    assert (f"{loss:.4g}", f"{gradient[0]:.4g}", type(loss)) == ("9.458e-13", "-9.458e-13", np.float32)


def test_the_three_ways_agree_on_any_axis_and_layout(dtype, compiled_backend, rng):
    for _ in range(25):
        shape, _ = random_case(rng)
        x, axis = normal(rng, shape, dtype, 1), int(rng.integers(len(shape)))
        options = {"reduction": str(rng.choice(["mean", "none"]))}
        labels = rng.integers(shape[axis], size=x.sum(axis).shape).astype(rng.choice(["i8", "u2", "f4"]))
        weight, flags = rng.random(shape[axis]) + 0.5, rng.random(shape) < 0.3
        for loss, targets, more in (
            (softmax_loss, labels, {"axis": axis, "weight": weight}),
            (softmax_loss, flags / shape[axis], {"axis": axis, "label_smoothing": 0.1}),
            (sigmoid_loss, flags.astype(rng.choice(["?", "i8", "f2", "f8"])), {"weight": rng.random(shape[-1])}),
        ):
            expected = by_fallback(loss.value_and_grad, x.astype(float), targets, **options, **more)
            held, out = {"logits": rearranged(rng, x), "targets": rearranged(rng, targets)}, rearranged(rng, x)
            value, gradient = loss.value_and_grad(**held, **options, **more, out=out)
            assert gradient is out
            assert_within_ulp(value, expected[0], 24)
            assert_within_ulp(loss(**held, **options, **more), expected[0], 24)
            assert_within_ulp(gradient, expected[1], 24, 1 / np.size(labels) if options["reduction"] == "mean" else 1)
            assert_same(loss.backward(np.ones_like(value), **held, **options, **more), gradient)


def test_a_mean_over_many_loses_nothing(wide_dtype, backend):
    zeros = np.zeros((400_001, 2), wide_dtype)
    assert_within_ulp(softmax_loss(zeros, np.ones(len(zeros), int)), math.log(2), 8)
    assert_within_ulp(sigmoid_loss(zeros, zeros), math.log(2), 8)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_ignored_rows_count_for_nothing(smoothing, backend):
    x, options = np.array([[1, 2, 0], [np.nan, INF, 0]]), {"ignore_index": -100, "label_smoothing": smoothing}
    loss, gradient = softmax_loss.value_and_grad(x, [1, -100], **options)
    alone = softmax_loss.value_and_grad(x[0], 1, **options)
    assert loss == alone[0]
    assert_same(gradient, [alone[1], [0, 0, 0]])
    loss, gradient = softmax_loss.value_and_grad(x, [-100, -100], **options)
    assert np.isnan(loss)
    assert_same(gradient, np.zeros((2, 3)))


@pytest.mark.parametrize("padding", [0, 600])
@pytest.mark.parametrize("is_one_hot", [False, True])
def test_impossible_classes(padding, is_one_hot, backend):
    x = np.pad([[0, -INF, 0], [0, -INF, 0], [0, np.nan, 0], [INF, 0, 0]], [(0, 0), (0, padding)], constant_values=-INF)
    targets = np.eye(3 + padding)[[0, 1, 0, 0]] if is_one_hot else [0, 1, 0, 0]
    loss, gradient = softmax_loss.value_and_grad(x, targets, reduction="none")
    assert_within_ulp(loss, [math.log(2), INF, np.nan, np.nan], 1)
    assert_within_ulp(gradient[:, :3], [[-0.5, 0, 0.5], [0.5, -1, 0.5], [np.nan] * 3, [np.nan] * 3], 1)


def test_infinite_logits_and_zero_weights_in_the_sigmoid_loss(backend):
    x, targets, weight = [INF, -INF, INF, -INF, np.nan, np.nan], [1, 0, 0, 1, 1, 1], [1, 1, 1, 1, 1, 0]
    loss, gradient = sigmoid_loss.value_and_grad(x, targets, weight=weight, reduction="none")
    assert_same(loss, [0, 0, INF, INF, np.nan, 0])
    assert_same(gradient, [0, 0, 1, -1, np.nan, 0])
    assert sigmoid_loss(x[:4], targets[:4]) == INF


@pytest.mark.parametrize("classes", [10, 5000])
def test_the_gradient_may_replace_the_logits(classes, dtype, backend, rng):
    x, labels = normal(rng, (40, classes), dtype), rng.integers(classes, size=40)
    for loss, targets in (
        (softmax_loss, labels),
        (softmax_loss, np.eye(classes, dtype=bool)[labels]),
        (sigmoid_loss, x > 1),
    ):
        expected, logits = loss.value_and_grad(x, targets), x.copy()
        assert loss.value_and_grad(logits, targets, out=logits)[0] == expected[0]
        assert_same_bits(logits, expected[1])


def test_empty_batches(backend):
    for loss, targets in ((softmax_loss, np.zeros(0, int)), (sigmoid_loss, np.zeros((0, 3)))):
        value, gradient = loss.value_and_grad(np.ones((0, 3), "f4"), targets, reduction="sum")
        assert (value, type(value), gradient.shape) == (0, np.float32, (0, 3))
        assert np.isnan(loss(np.ones((0, 3)), targets))
