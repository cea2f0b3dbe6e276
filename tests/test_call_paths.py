"""The compiled call path takes every valid call on plain operands, and gives what the general path gives."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import fastact as fa
from fastact import preprocessing as pp
from fastact._frontend.function import Function
from fastact._frontend.operands import REQUIRED, Role
from tests.calls import CALLS
from tests.support import assert_same_bits, needs_compiled, rearranged

pytestmark = needs_compiled
DTYPES = ["f4", "f4", "f8", "f8", "f2", ml_dtypes.bfloat16, "i8", "u1", "?", ">f4"]
OPTIONS = {
    "axis": [-1, 0, 1, None, (0, 1), [1], (), 2, -3, (0, 0), 1.0, True, np.int64(1)],
    "dtype": [None, None, "f4", float, np.float16, ml_dtypes.bfloat16, int, ">f4", "nonsense"],
    "keepdims": [False, True],
    "activation": [None, "gelu", "softmax", fa.log_softmax, fa.get("elu", alpha=[1, 2, 3, 4]), "hard_tanh", "rlu"],
    "temperature": [1.0, 0.7, 2, np.float32(3), 1e-9, 0, np.nan, [1.0], [1, 2, 3, 1e-9], [[1], [2], [3], [4]]],
    "wrt": [None, "x", ("x",), ["x"], ("bias", "x"), "bias", "weight", ("value", "gate"), "gate", "centers", (), 1],
    "eps": [0, 1e-12, 1e-35, 0.5, -1, [1e-5]],
    "label_smoothing": [0, 0.1, 1, 2],
    "ignore_index": [None, 3, np.int64(0), "3"],
}
NUMBERS = [0.3, 0.7, 1, 1.0, True, 0, -0.0, -2.5, 1 / 6, 1e-9, 3e7, 1e-60, 1e60, 1e200, np.inf, np.nan, 10**30]


def declared_function(call):
    function = call.function.func if isinstance(call.function, partial) else call.function
    return function if isinstance(function, Function) else None


DECLARED = [call for call in CALLS if declared_function(call) and call.name != "second derivative"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def respelt(rng, array, is_data):
    """Usually the same numbers held in another way; now and then another shape, or nonsense."""
    kind = rng.integers(16)
    if kind < 5 or (array.dtype == bool and kind < 9):
        return rearranged(rng, array) if kind % 2 else array
    if kind < 9:
        return (array * pick(rng, [1, 1, 9])).astype(pick(rng, DTYPES))
    if kind < 11:
        return pick(rng, [array.tolist(), tuple(array.tolist()), np.asfortranarray(array)])
    if kind < 14:
        return pick(rng, [*NUMBERS[: 7 if is_data else None], array.flat[0], np.float32(0.3), np.array(0.4)])
    return pick(
        rng, [array[0], array[..., :1], array[None], array[:3], array[:0], array * 1e-40, None, "1", array * 1j]
    )


def random_call(rng, call, function):
    dtype = pick(rng, DTYPES[:6])
    arrays = {name: a if a.dtype == bool else a.astype(dtype) for name, a in call.arrays(rng).items()}
    keywords = dict(getattr(call.function, "keywords", {}))
    for operand in function._declaration.operands:
        name, is_changed = operand.name, rng.random() < 0.35
        if name in arrays and (operand.default is REQUIRED or operand.role is Role.DATA or rng.random() < 0.6):
            keywords[name] = respelt(rng, arrays[name], operand.role is Role.DATA) if is_changed else arrays[name]
        elif is_changed and (name in OPTIONS or operand.choices):
            keywords[name] = pick(rng, OPTIONS.get(name) or [*operand.choices, "other", 1])
        elif is_changed and name == "where":
            keywords[name] = pick(rng, [True, False, None, [True, False] * 2, rng.random((4, 4)) < 0.5, [1, 0, 1, 0]])
        elif is_changed and name == "out":
            keywords[name] = np.zeros(pick(rng, [(4, 4)] * 5 + [(4,), (2, 4, 4)]), pick(rng, [dtype] * 9 + DTYPES))
    by_position = [operand.name for operand in function._declaration.operands if not operand.by_name]
    arguments = []
    while by_position and by_position[0] in keywords and rng.random() < 0.7:
        arguments.append(keywords.pop(by_position.pop(0)))
    return arguments, keywords | ({"surplus": 1} if rng.random() < 0.01 else {})


def outcome(path, arguments, keywords):
    if keywords.get("out") is not None:
        keywords = keywords | {"out": keywords["out"].copy()}
    try:
        results = path(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        assert not np.any(keywords.get("out"))
        return type(error), str(error)
    results = list(results) if isinstance(results, tuple) else [results]
    assert keywords.get("out") is None or any(result is keywords["out"] for result in results)
    return results


@pytest.mark.parametrize("call", DECLARED, ids=lambda call: call.name)
@np.errstate(all="ignore")
def test_both_paths_give_the_same_bits_types_and_errors(call, rng):
    function, valid = declared_function(call), 0
    for _ in range(250):
        arguments, keywords = random_call(rng, call, function)
        compiled, general = (outcome(path, arguments, keywords) for path in (function, function._general))
        if isinstance(general, tuple):
            assert compiled == general
            continue
        valid += 1
        assert list(map(type, compiled)) == list(map(type, general)), (arguments, keywords)
        for ours, theirs in zip(compiled, general, strict=True):
            if ours is not None:
                assert_same_bits(ours, theirs)
    assert valid > 40


@contextmanager
def only_the_compiled_path():
    with mock.patch.object(Function, "_general", lambda self, *_, **__: pytest.fail(f"{self} took the general path")):
        yield


@pytest.mark.parametrize("call", [call for call in DECLARED if call.name != "inlier_rows"], ids=lambda call: call.name)
def test_plain_operands_take_the_compiled_path(call, dtype, rng):
    if dtype.itemsize == 2 and ".backward by j" in call.name:
        pytest.skip("a 16-bit gradient that must be summed is computed in pieces, by the general path")
    arrays = {name: a if a.dtype == bool else a.astype(dtype) for name, a in call.arrays(rng).items()}
    with only_the_compiled_path():
        for hold in (np.asarray, np.ndarray.tolist, np.asfortranarray, partial(rearranged, rng)):
            call.function(**{name: hold(array) for name, array in arrays.items()})


def test_every_keyword_takes_the_compiled_path(rng):
    x, mask = rng.standard_normal((4, 4), np.float32), np.tri(4, dtype=bool)
    out, scaler = np.empty_like(x), pp.zscore.fit(x)
    with only_the_compiled_path():
        fa.gelu(x, "tanh", out=out, where=mask, dtype="f4")
        fa.leaky_relu(2, negative_slope=rng.random())
        fa.threshold(x, 0.1, -1e30)
        fa.geglu(x, x, "tanh", out=out)
        fa.swiglu.backward(1.0, gate=x, value=x[0])
        fa.softmax(x.T, (0, 1), temperature=2, where=[True] * 4, out=out)
        fa.logsumexp(x, keepdims=True)
        fa.logsumexp.backward(x[:1], x=x, axis=0)
        fa.glu(x, 0, out=out[:2])
        fa.dense(x, x, 1, "softmax", out=out)
        fa.dense(x[0], x[0], activation=fa.get("elu", alpha=2))
        fa.rbf.gaussian(x[0], x, sigma=[1, 2, 3, 4])
        scaler.inverse(scaler(x[0].tolist()), out=out[0])


@pytest.mark.parametrize("size", [3, 64, 5000])
def test_a_repeated_call_still_checks_what_it_is_given(size, rng):
    """After one valid call, the next with the same operands takes a shortcut."""
    x, dy = rng.standard_normal((2, size), np.float32)
    frozen, whole = x.copy(), np.append(x, np.float32(1))
    frozen.flags.writeable = False
    y, dx = fa.elu(x, out=x.copy()), fa.elu.backward(dy, x=x)
    assert_same_bits(fa.elu(x, out=x.copy()), y)
    assert_same_bits(fa.elu.backward(dy, x=x), dx)
    assert_same_bits(fa.elu(whole[:-1], out=whole[1:]), y)
    assert_same_bits(fa.elu(x[::-1], out=x.copy()), y[::-1])
    assert_same_bits(fa.elu(x, out=np.empty(size)), fa.elu(x.astype(float)))
    assert_same_bits(fa.elu.backward(dy[None], x=x), dx[None])
    assert_same_bits(fa.elu.backward(dy.astype(">f4"), x=x), dx)
    with pytest.raises(ValueError, match="out"):
        fa.elu(x, out=frozen)
    with pytest.raises(TypeError, match="dy"):
        fa.elu.backward(None, x=x)
    with pytest.raises(ValueError, match="shape"):
        fa.elu.backward(dy[1:], x=x)
