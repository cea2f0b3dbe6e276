"""Data as users hold it gives the result of a clean array."""

import ml_dtypes
import numpy as np
import pytest

import fastact as fa
from tests.support import assert_same, assert_same_bits, assert_within_ulp, by_fallback, normal, rearranged


def random_shape(rng):
    shape = list(rng.choice([0, 1, 1, 2, 3, 4, 5, 7], rng.integers(4), p=[0.02] + [0.14] * 7))
    return (*map(int, shape), int(rng.choice([1, 2, 9, 31, 64, 65, 95, 96, 130, 513, 1700])))[
        : rng.choice([0, 9, 9, 9, 9, 9])
    ]


def test_any_layout_and_broadcast_gives_the_same_bits(dtype, compiled_backend, rng):
    for _ in range(120):
        shape = random_shape(rng)
        narrowed = [tuple(n if rng.random() < 0.6 else 1 for n in shape)[rng.integers(2) :] for _ in range(2)]
        x, dy, beta = normal(rng, shape, dtype), normal(rng, narrowed[0], dtype), rng.uniform(0.5, 2, narrowed[1])
        flat = [np.broadcast_to(array, shape).ravel() for array in (dy, x, beta)]
        expected = fa.softplus.backward(flat[0], x=flat[1], beta=flat[2]).reshape(shape)
        out = rearranged(rng, np.zeros(shape, dtype)) if rng.random() < 0.5 else None
        beta = rearranged(rng, beta.astype(rng.choice(["f8", "f4" if dtype.itemsize < 8 else "f8"])))
        result = fa.softplus.backward(rearranged(rng, dy), x=rearranged(rng, x), beta=beta, out=out)
        assert_same_bits(result, expected)
        assert out is None or result is out
        assert_same_bits(fa.mish(rearranged(rng, x)), fa.mish(x.ravel()).reshape(shape))
        assert_within_ulp(
            result, by_fallback(fa.softplus.backward, dy, x=x, beta=beta), 8 + abs(beta * x.astype(float))
        )


def test_output_may_overlap_the_input_in_any_way(dtype, backend, rng):
    for _ in range(150):
        memory, size = normal(rng, 4000, dtype), int(rng.choice([1, 5, 64, 100, 700]))
        first, second = (
            slice(1800 + rng.integers(3) * rng.integers(70), None, rng.choice([1, 1, 2, -1])) for _ in "ab"
        )
        expected = memory.copy()
        expected[second][:size] = fa.tanh(memory[first][:size].copy())
        fa.tanh(memory[first][:size], out=memory[second][:size])
        assert_same_bits(memory, expected)


def test_output_may_be_a_transpose_a_gradient_or_a_parameter(backend, rng):
    x, dy = normal(rng, (2, 90, 90))
    expected = fa.gelu(x).T, fa.gelu.backward(dy, x=x), fa.leaky_relu(x, dy[0])
    assert_same_bits(fa.gelu(a := x.copy(), out=a.T).T, expected[0])
    assert_same_bits(fa.gelu.backward(a := dy.copy(), x=x, out=a), expected[1])
    assert_same_bits(fa.leaky_relu(x, (a := dy.copy())[0], out=a), expected[2])


def test_large_results_are_whole_at_any_alignment(wide_dtype, compiled_backend):
    """Beyond 24 MiB, stores bypass the cache and need their own alignment."""
    pattern = np.linspace(-4, 4, 1009, dtype=wide_dtype)
    x = np.tile(pattern, 26_000 // wide_dtype.itemsize)
    for offset in (0, 1, 5 * x.itemsize):
        out = np.zeros(x.nbytes + offset, np.uint8)[offset:].view(wide_dtype)
        assert (fa.silu(x, out=out).reshape(-1, 1009) == fa.silu(pattern)).all()


@pytest.mark.parametrize("kind", ["?", *np.typecodes["AllInteger"], ">i4"])
def test_integers_and_booleans_give_float64(kind, backend):
    x = (np.arange(-300, 300) ** 5).astype(kind).reshape(6, 100)
    for view in (x, x.T, x[:, ::3], x[0, 7]):
        assert_same_bits(fa.softsign(view), fa.softsign(view.astype(float)))


def test_any_nonzero_byte_is_true(backend):
    assert_same(fa.identity(np.array([0, 2, 255], np.uint8).view(bool)), [0.0, 1, 1])


def test_scalars_give_numpy_scalars(backend):
    for value, kind in [(2, np.float64), (2.0, np.float64), (True, np.float64), (np.float32(2), np.float32),
                        (np.array(2, np.float16), np.float16), (10**30, np.float64)]:  # fmt: skip
        result = fa.relu(value)
        assert type(result) is kind
        assert result == float(value)
    assert type(fa.relu(ml_dtypes.bfloat16(2))) is ml_dtypes.bfloat16


def test_lists_and_special_arrays(backend, rng, tmp_path):
    x = normal(rng, (30, 700), np.float32)
    expected = fa.elu(x)
    np.save(tmp_path / "x.npy", x)
    for held in (
        x.astype(">f4"),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
        np.broadcast_to(x, x.shape),
        memoryview(x),
    ):
        assert type(fa.elu(held)) is np.ndarray
        assert_same_bits(fa.elu(held), expected)
    assert_same_bits(fa.elu(x.tolist()), fa.elu(x.astype(float)))
    assert_same_bits(fa.elu(x, out=np.empty(x.shape, ">f4")).astype("f4"), expected)
    assert_same(fa.elu([]), np.empty(0))
    assert fa.elu(np.asfortranarray(x)).flags.f_contiguous


def test_result_types(backend):
    x = {size: np.ones(3, f"f{size}") for size in (2, 4, 8)}
    assert fa.elu(x[2], np.float64(2)).dtype == fa.elu(x[2], x[8]).dtype == np.float16
    assert fa.tanh.backward(x[8], x=x[4]).dtype == fa.tanh.backward(x[4], y=x[8]).dtype == np.float64
    assert fa.tanh.backward(1.0, x=x[4]).dtype == np.float32
    assert fa.tanh.backward(x[2].astype(ml_dtypes.bfloat16), x=x[2]).dtype == np.float32
    assert_same_bits(fa.tanh(x[4], dtype=float), fa.tanh(x[8]))
    assert_same_bits(fa.tanh(x[4], out=np.empty(3)), fa.tanh(x[8]))
    assert_same_bits(fa.tanh([1, 1, 1], dtype="float32"), fa.tanh(x[4]))
    assert_same_bits(fa.tanh(x[8], out=np.empty(3, "f4")), fa.tanh(x[8]).astype("f4"))
    assert_same_bits(fa.tanh(x[4], out=np.empty((2, 3), "f4")), np.tile(fa.tanh(x[4]), (2, 1)))


@pytest.mark.parametrize("limit", [0.1, 0.3, 0.7, 1e-9, 1e-60, 3e7 + 1, 1e60])
@np.errstate(over="ignore")
def test_a_threshold_is_compared_as_numpy_compares_it(limit, dtype, backend):
    near = dtype.type(limit)
    x = np.array([np.nextafter(near, dtype.type(-1)), near, np.nextafter(near, dtype.type(np.inf)), 1], dtype)
    above, wide = x > near, np.ones(4)  # Older ml_dtypes would not round a Python number first.
    for limits in (limit, [limit] * 4, [limit] * 3 + [limit * (1 + 1e-12)]):
        for value in (-1.0, -1e30, [-1, -1, -1, -1e30]):
            assert_same(fa.threshold(x, limits, value) == x, above)
            assert_same(fa.threshold(x, limits, value, out=np.empty(4)) == x, above)
            assert_same(fa.threshold.backward(wide, x=x, threshold=limits, value=value) == 1, above)
        assert_same(fa.hard_shrink.derivative(x, limits) == 1, abs(x) > near)
        assert_same(fa.soft_shrink.derivative(-x, limits) == 1, abs(x) > near)
        assert_same(fa.hard_tanh.derivative(x, -1e300, limits) == 1, x < near)


@pytest.mark.parametrize(("name", "key"), [("hard_sigmoid", "slope"), ("swish", "beta"), ("celu", "alpha")])
def test_an_extreme_parameter_changes_no_other_element(name, key, backend, rng):
    values = rng.uniform(0.1, 2, 300)
    x = (0.5 / values).astype(np.float32) * np.float32([[1], [-1]])  # The kinks of hard_sigmoid.
    for function in (fa.get(name), fa.get(name).derivative):
        expected = function(x, **{key: values})
        expected[:, 0] = function(x[:, 0], **{key: 1e-50})
        mixed = np.concatenate([[1e-50], values[1:]])
        assert_same_bits(function(x, **{key: mixed}), expected)
        assert_same_bits(function(out := x.copy(), out=out, **{key: mixed}), expected)


def test_python_numbers_take_the_type_of_the_arrays_beside_them(backend):
    x = np.ones((1, 1), np.float32)
    for number in (True, 1, 1.0):
        results = [fa.tanh.backward(number, x=x), fa.swiglu(x, number), fa.softmax.backward(number, y=x),
                   fa.dense(x, x, number), *fa.rbf.gaussian.backward(number, x=x, centers=x)]  # fmt: skip
        assert {result.dtype for result in results} == {x.dtype}


@pytest.mark.parametrize("shape", [(5,), (3, 130), (40, 700)])
def test_where_does_not_write_to_the_rest_of_out(shape, dtype, backend, rng):
    """Signalling NaNs would not survive being read and written back."""
    x, mask, word = normal(rng, shape, dtype), rng.random(shape) < 0.5, f"u{dtype.itemsize}"
    signalling = np.array(np.inf, dtype).view(word) + 1
    for out in (np.full(shape, signalling), np.full((*shape, 2), signalling)[..., 0]):
        fa.gelu(x, out=out.view(dtype), where=mask)
        np.testing.assert_array_equal(out, np.where(mask, fa.gelu(x).view(word), signalling))


def test_where_leaves_the_rest_of_out_alone(dtype, backend, rng):
    x, before = normal(rng, (2, 50, 400), dtype)
    slopes = rng.uniform(size=400)
    for mask in (rng.random(x.shape) < 0.5, rng.random(400) < 0.5, False, np.True_):
        out = rearranged(rng, before)
        assert fa.leaky_relu(x, slopes, out=out, where=mask) is out
        assert_same_bits(out, np.where(mask, fa.leaky_relu(x, slopes), before))
    expected = np.where(x.astype(float) > 0, fa.tanh(x), x)
    assert_same_bits(fa.tanh(x, out=x, where=x.astype(float) > 0), expected)
