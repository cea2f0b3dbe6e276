"""fastact inside numba.njit, found through Numba's hook alone. These need the `numba` extra."""

import numpy as np
import pytest

import fastact as fa
from fastact.activations._exported import EXPORTED
from tests.support import VARIANTS, assert_same_bits, awkward_values, needs_compiled, normal, rearranged, run_python

numba = pytest.importorskip("numba")
pytestmark = [pytest.mark.peers, needs_compiled]


@numba.njit(nogil=True)
def one_by_one(f, x):
    values, slopes = np.empty_like(x), np.empty_like(x)
    for i in range(len(x)):
        values[i], slopes[i] = f(x[i]), f.derivative(x[i])
    return values, slopes, f(x), f.derivative(x)


@pytest.mark.parametrize("activation", VARIANTS, ids=repr)
def test_numbers_and_arrays_have_pythons_bits(activation, rng):
    for dtype in (np.float32, np.float64) if activation in VARIANTS[::8] else (np.float32,):
        x = np.concatenate([awkward_values(dtype), normal(rng, 100, dtype)])
        for backend in fa.available_backends()[:-1]:
            fa.set_backend(backend)
            assert_same_bits(one_by_one(activation, x), [activation(x), activation.derivative(x)] * 2)


SPELLINGS = [
    lambda x: fa.gelu(x),
    lambda x: fa.gelu.derivative(x),
    lambda x: fa.gelu(x, approximate="tanh"),
    lambda x: fa.gelu.derivative(x, True),
    lambda x: fa.normalizable_sigmoid(x, base="sigmoid"),
    lambda x: fa.hard_tanh(x, max_val=2),
    lambda x: fa.relu.derivative(x - x, at_zero=0),
    lambda x: fa.swish(x, 1 + x.size),
    lambda x: fa.tanh.backward(x, x=x),
    lambda x: fa.elu.backward(x, x=x, alpha=2.0),
    lambda x: fa.tanh(x, np.empty_like(x)),
    lambda x: fa.elu(x[0], out=np.empty_like(x)),
    lambda x: fa.sigmoid(x[0, 0]),
    lambda x: fa.sigmoid(x.T),
    lambda x: fa.sigmoid(x[:0]),
    lambda x: fa.softmax(x),
    lambda x: fa.log_softmax(x[0], axis=0),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(spelling, rng):
    x = normal(rng, (5, 40), np.float32)
    assert_same_bits(np.float32(numba.njit(spelling)(x)), spelling(x))


@pytest.mark.parametrize("kind", ["f4", "f8", "i2", "?"])
def test_data_as_users_hold_it(kind, rng):
    both = numba.njit(lambda x: (fa.mish(x), fa.softmax(x, 0)))
    x = normal(rng, (3, 20)).astype(kind)
    frozen = x.copy()
    frozen.flags.writeable = False
    for held in (np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], frozen, rearranged(rng, x).copy("K")):
        values, shares = both(held)
        assert_same_bits(values, fa.mish(x))
        np.testing.assert_allclose(shares, fa.softmax(x, 0), rtol=1e-6)
    alone = numba.njit(lambda v: fa.mish(v))
    assert alone(x[0, 0]) == alone(np.array(x[0, 0])) == fa.mish(x[0, 0])


def test_out_may_overlap_x(rng):
    x = normal(rng, 100)
    expected = fa.tanh(x[:-1])
    numba.njit(lambda x: fa.tanh(x[:-1], out=x[1:]))(x)
    assert_same_bits(x[1:], expected)


def test_prange(rng):
    @numba.njit(parallel=True, nogil=True)
    def network(x, beta):
        y = np.empty_like(x)
        for i in numba.prange(len(x)):
            y[i] = fa.softmax(fa.softplus(x[i], beta)) * fa.sigmoid(x[i, 0])
        return y

    x = normal(rng, (64, 50))
    assert_same_bits(network(x, 2), fa.softmax(fa.softplus(x, 2)) * fa.sigmoid(x[:, :1]))
    with pytest.raises((ValueError, SystemError)):  # Numba wraps what a worker raises.
        network(x, 0)


@pytest.mark.parametrize("name", [name for name, export in EXPORTED.items() if export.parameters and not export.part])
def test_numba_refuses_what_python_does(name):
    activation, first = fa.get(name), EXPORTED[name].parameters[0].name
    compiled = numba.njit(lambda v, parameter: activation(v, parameter))
    for value in (0.0, -0.0, 1e-200, -2.0, 2.0, 1e200, np.inf, -np.inf, np.nan):
        try:
            expected = activation(0.5, value)
        except ValueError as error:
            with pytest.raises(ValueError, match=f"{name}: {first} must ") as raised:
                compiled(0.5, value)
            assert str(raised.value).removeprefix(f"{name}: ") in str(error)  # noqa: PT017
        else:
            assert_same_bits(np.float64(compiled(0.5, value)), expected)


def test_bad_parameters_are_named():
    with pytest.raises(ValueError, match="softplus: beta must be finite and not zero"):
        numba.njit(lambda v, beta: fa.softplus(v, beta))(1.0, 0.0)
    with pytest.raises(ValueError, match="axis is out of bounds"):
        numba.njit(lambda x: fa.softmax(x, 1))(np.ones(2))


OWN = fa.define(lambda x: x * x)


@pytest.mark.parametrize(
    ("spelling", "fault"),
    [
        (lambda x: fa.tanh(x * 1j), "x must be a number or an array of float32"),
        (lambda x: fa.leaky_relu(x, x), "negative_slope must be one number"),
        (lambda x: fa.gelu(x, x[0] > 0), "approximate must be written out"),
        (lambda x: fa.tanh(x, out=np.zeros(2, np.int64)), "out must be a writable array of floats"),
        (lambda x: fa.layer_norm(x), "layer_norm does not work in Numba"),
        (lambda x: OWN(x), "does not work in Numba"),
    ],
)
def test_what_it_lacks_is_named(spelling, fault):
    with pytest.raises(numba.TypingError, match=fault):
        numba.njit(spelling)(np.ones(2))


def test_a_cached_function_runs_in_a_new_process(tmp_path):
    (tmp_path / "user.py").write_text(
        "import numba, fastact as fa\n"
        "@numba.njit(cache=True)\n"
        "def cached(x): return fa.relu(x).sum() + fa.relu.backward(2.0, x=x[0])\n"
    )
    code = """
        import sys, numpy as np
        sys.path.insert(0, sys.argv[1])
        from user import cached, fa, numba
        if len(sys.argv) > 2:
            numba.njit(lambda x: fa.tanh(x))(np.ones(2))
        print(cached(np.array([3.0, -1])), len(cached.stats.cache_hits))
    """
    runs = [run_python(code, str(tmp_path), *more) for more in ([], [], ["after another"])]
    assert runs == ["5.0 0", "5.0 1", "5.0 1"]
