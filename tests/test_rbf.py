"""The radial basis functions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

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

PROFILES = {
    fa.rbf.gaussian: lambda squared, sigma: np.exp(-squared / (2 * sigma**2)),
    fa.rbf.multiquadric: lambda squared, a: np.sqrt(squared + a**2),
    fa.rbf.inverse_multiquadric: lambda squared, a: 1 / np.sqrt(squared + a**2),
}
over_profiles = pytest.mark.parametrize("function", PROFILES, ids=lambda function: function.__name__)


@over_profiles
@pytest.mark.parametrize(("n", "m", "d"), [(1, 1, 1), (7, 19, 3), (130, 33, 37), (5, 70, 1100)])
def test_values_follow_the_distances(function, n, m, d, dtype, backend, rng):
    x, centers = normal(rng, (n, d), dtype, d**-0.5), normal(rng, (m, d), dtype, d**-0.5)
    spreads = rng.uniform(0.7, 2, m)
    exact = PROFILES[function](cdist(x.astype(float), centers.astype(float), "sqeuclidean"), spreads)
    result = function(x, centers, spreads)
    assert result.dtype == dtype
    assert_within_ulp(result, exact, 200 if dtype == np.float64 else 1)
    assert_same_bits(function(rearranged(rng, x), rearranged(rng, centers), spreads), result)


def test_timestamps_do_not_cancel(backend):
    assert fa.rbf.gaussian([1.7e9 + 1.5, 1.7e9], [1.7e9, 1.7e9 - 0.5]) == pytest.approx(np.exp(-1.25), rel=1e-15)


@over_profiles
@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_no_intermediate_leaves_the_range(function, scale, backend, rng):
    x, centers = normal(rng, (2, 4, 3), deviation=1)
    power = {fa.rbf.gaussian: 0, fa.rbf.multiquadric: 1, fa.rbf.inverse_multiquadric: -1}[function]
    np.testing.assert_allclose(
        function(x * scale, centers * scale, scale), function(x, centers) * scale**power, rtol=1e-13
    )


def test_special_values_stay_in_their_own_rows(backend):
    x = np.array([[np.inf, 0], [np.nan, 0], [0, 0]])
    assert_same(fa.rbf.gaussian(x, [0, 0]), [0, np.nan, 1])
    assert_same(fa.rbf.multiquadratic(x, [0, 0]), [np.inf, np.nan, 1])
    assert_same(fa.rbf.inverse_multiquadratic(x[1:], [0, 0]), [np.nan, 1])
    assert_same(fa.rbf.gaussian.backward(1.0, x=x, centers=[0, 0])[0], [[0, 0], [np.nan, np.nan], [0, 0]])


@over_profiles
def test_shapes(function, backend):
    for x, centers, shape in [
        ((2, 5, 3), (4, 3), (2, 5, 4)),
        ((5, 3), (3,), (5,)),
        ((3,), (3,), ()),
        ((0, 3), (4, 3), (0, 4)),
        ((2, 3), (0, 3), (2, 0)),
        ((2, 0), (4, 0), (2, 4)),
    ]:
        assert_same(function(np.ones(x, int), np.ones(centers, int)), np.ones(shape))
        gradients = function.backward(np.ones(shape), x=np.ones(x), centers=np.ones(centers))
        assert [np.shape(gradient) for gradient in gradients] == [x, centers, ()]


@over_profiles
@pytest.mark.parametrize("spread", [1.3, np.array([0.8, 1.0, 2.0])], ids=["one", "each"])
def test_backward_matches_finite_differences(function, spread, backend, rng):
    inputs, dy = [normal(rng, (2, 3, 2), deviation=1), normal(rng, (3, 2), deviation=1), spread], normal(rng, (2, 3, 3))
    name = "sigma" if function is fa.rbf.gaussian else "a"
    for i, gradient in enumerate(function.backward(dy, x=inputs[0], centers=inputs[1], **{name: spread})):
        expected = numeric_gradient(lambda v, i=i: np.sum(function(*inputs[:i], v, *inputs[i + 1 :]) * dy), inputs[i])
        np.testing.assert_allclose(gradient, expected, atol=1e-6)


@over_profiles
def test_large_backward_agrees_with_the_fallback(function, compiled_backend, rng):
    x, centers, dy = 1e9 + normal(rng, (1101, 5), deviation=1), 1e9 + normal(rng, (37, 5)), normal(rng, (1101, 37))
    expected = by_fallback(function.backward, dy, x=x, centers=centers)
    for gradient, reference in zip(function.backward(dy, x=x, centers=centers), expected, strict=True):
        np.testing.assert_allclose(gradient, reference, rtol=1e-10, atol=1e-11)
