"""A call allocates its result and no more, stays inside its arrays, and leaks nothing."""

import ctypes
import gc
import mmap
import os
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

import fastact as fa
from fastact import preprocessing as pp
from tests.support import SANITIZED, assert_same_bits, linux_only, needs_compiled, normal, peak_bytes, run_python

pytestmark = needs_compiled
THOROUGH = os.environ.get("FASTACT_THOROUGH") == "1"
WHOLE = np.random.default_rng(0).standard_normal((2000, 3000), np.float32)
X, SLICE, SLOPES, MASK = WHOLE[:, :1000].copy(), WHOLE[:, 1000:2000], np.ones(1000), WHOLE[0, :1000] > 0
LABELS, IS_POSITIVE, TARGETS = np.arange(2000) % 1000, X > 0, (X > 1).astype(float)
CALLS = {
    "plain": lambda out: fa.gelu(X, out=out),
    "column slice": lambda out: fa.gelu(SLICE, out=out),
    "step": lambda out: fa.gelu(WHOLE[:, ::3], out=out),
    "backward": lambda out: fa.gelu.backward(X, x=SLICE, out=out),
    "array parameter": lambda out: fa.leaky_relu(X, SLOPES, out=out),
    "full-size parameter": lambda out: fa.leaky_relu(X, SLICE, out=out),
    "where": lambda out: fa.gelu(X, out=np.empty_like(X) if out is None else out, where=MASK),
    "glu": lambda out: fa.glu(WHOLE[:, :2000], out=out),
    "softmax": lambda out: fa.softmax(SLICE, where=MASK, out=out),
    "softmax down": lambda out: fa.softmax(X, 0, out=out),
    "softmax down a slice": lambda out: fa.softmax(SLICE, 0, out=out),
    "softmax of a step": lambda out: fa.softmax(WHOLE[:, ::3], out=out),
    "causal softmax": lambda out: fa.softmax(SLICE, causal=True, bias=X, out=out),
    "sparsemax down": lambda out: fa.sparsemax(X, 0, out=out),
    "layer norm": lambda out: fa.layer_norm(SLICE, X[0], X[1], out=out),
    "layer norm backward": lambda out: fa.layer_norm.backward(X, x=SLICE, weight=X[0], bias=X[1], out=out),
    "cross-entropy": lambda out: fa.softmax_cross_entropy.value_and_grad(X, LABELS, label_smoothing=0.1, out=out),
    "cross-entropy down": lambda out: fa.softmax_cross_entropy.value_and_grad(X, TARGETS, 0, out=out),
    "logistic loss": lambda out: fa.sigmoid_cross_entropy.value_and_grad(SLICE, TARGETS, weight=IS_POSITIVE, out=out),
    "dense": lambda out: fa.dense(X[:, :20], X[:20], X[0], "gelu", out=out),
    "zscore": lambda out: pp.zscore(X, out=out),
    "zscore of a slice": lambda out: pp.zscore(SLICE, out=out),
    "minmax": lambda out: pp.minmax(X, out=out),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_allocates_only_its_result(call):
    out = np.empty_like(X)
    assert X.nbytes <= peak_bytes(lambda: call(None)) < 1.15 * X.nbytes
    assert peak_bytes(lambda: call(out)) < 0.15 * X.nbytes


def test_a_loss_alone_allocates_nothing_of_the_size_of_its_logits():
    assert peak_bytes(lambda: fa.softmax_cross_entropy(X, LABELS)) < 0.02 * X.nbytes
    assert peak_bytes(lambda: fa.sigmoid_cross_entropy(X, IS_POSITIVE)) < 0.02 * X.nbytes


def test_radial_functions_hold_no_array_of_differences():
    assert peak_bytes(lambda: fa.rbf.gaussian(X[:, :16].copy(), X[:1000, :16])) < 1.15 * X.nbytes


@pytest.mark.parametrize("size", [20_000, 9_000_000])
def test_results_are_ordinary_arrays_that_never_share_memory(size):
    x = np.ones(size, np.float32)
    results = [fa.identity(x * k) for k in range(3)]
    del results[1]
    results += [fa.identity(x * k) for k in (3, 4)]
    assert [(result.min(), result.max()) for result in results] == [(k, k) for k in (0, 2, 3, 4)]
    grown = results.pop()
    assert grown.flags.owndata
    grown.resize(size + 100, refcheck=False)
    assert (grown[:size].min(), grown[size:].max()) == (4, 0)
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize("size", [11_000, 300_001, 9_000_003])
def test_large_results_start_on_a_cache_line_or_a_page(size):
    x = np.ones(2 * size + 1, np.float32)[1:]
    results = [fa.relu(x), fa.relu(x[::2]), fa.softmax(x), *fa.swiglu.backward(x, gate=x, value=x)]
    assert [result.ctypes.data % (64 if size < 2**17 else 4096) for result in results] == [0] * 5


@linux_only
def test_freed_results_are_reused_within_a_bound():
    code = """
        import numpy as np, fastact as fa
        memory, ones = fa._runtime.memory, np.broadcast_to(np.float32(1), 2**26)
        def result(mib):
            return fa.relu(ones[: mib << 18])
        def kept():
            return round(memory.kept_bytes() / 2**20)
        memory.set_budget(100 << 20)
        print(result(101).size and kept())  # too large
        address = result(60).ctypes.data
        print(kept(), result(41).ctypes.data == address, kept())  # Another size reuses it.
        held = [result(33) for _ in range(5)]
        while held:
            held.pop()
            assert kept() <= 100
        print(kept())
    """
    assert run_python(code).split() == ["0", "60", "True", "60", "93"]


@linux_only
@pytest.mark.parametrize("size", [2**18, 2**21])
def test_smaller_results_are_reused_within_a_bound(size):
    x = np.ones(size, np.float32)
    held = [fa.relu(x) for _ in range(40)]
    addresses = {result.ctypes.data for result in held}
    held.clear()
    assert 16 <= fa._runtime.memory.kept_bytes(x.nbytes) / x.nbytes < 17
    assert fa.relu(x[: 3 * size // 4]).ctypes.data in addresses


@linux_only
def test_growing_results_leave_one_block():
    code = """
        import numpy as np, fastact as fa
        for mib in range(2, 21):
            fa.relu(np.broadcast_to(np.float32(1), mib << 18))
        print(fa._runtime.memory.kept_bytes(2 << 20) >> 20)
    """
    assert run_python(code) == "20"


@linux_only
@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs its own address space")
def test_nothing_is_kept_when_addresses_are_limited():
    code = """
        import resource, numpy as np, fastact as fa
        fa.set_num_threads(1)
        x = np.ones(25_000_000, "f4")
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (250 << 20), -1))
        a, b = fa.tanh(x), fa.tanh(x)
        del a, b
        print(np.ones(50_000_000, "f4").size, fa._runtime.memory.kept_bytes())
    """
    assert run_python(code) == "50000000 0"


def ending_at_a_protected_page(count, dtype):
    memory = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(start + 2 * mmap.PAGESIZE), mmap.PAGESIZE, 0) == 0
    return np.frombuffer(memory, dtype, count, 2 * mmap.PAGESIZE - count * np.dtype(dtype).itemsize)


@linux_only
def test_arrays_may_end_at_a_protected_page(dtype, compiled_backend, rng):
    whole_x, whole_out = ending_at_a_protected_page(390, dtype), ending_at_a_protected_page(390, dtype)
    whole_mask = ending_at_a_protected_page(390, bool)
    whole_x[:], whole_mask[:] = normal(rng, 390, dtype), True
    for length in range(131):
        for shape in ((length,), (3, length), (length, 3)):
            x, out, mask = (whole[390 - np.prod(shape) :].reshape(shape) for whole in (whole_x, whole_out, whole_mask))
            assert_same_bits(fa.gelu.backward(x, x=x, out=out), fa.gelu.backward(x.copy(), x=x.copy()))
            for axis in (0, -1):
                assert_same_bits(fa.softmax(x, axis, where=mask, out=out), fa.softmax(x.copy(), axis))
                assert_same_bits(
                    fa.softmax.backward(x, y=x, axis=axis, out=out), fa.softmax.backward(x.copy(), y=x, axis=axis)
                )
                assert_same_bits(fa.layer_norm(x, axis=axis, out=out), fa.layer_norm(x.copy(), axis=axis))
                assert_same_bits(fa.sparsemax(x, axis, where=mask, out=out), fa.sparsemax(x.copy(), axis))
            assert_same_bits(fa.sigmoid_cross_entropy(x, mask), fa.sigmoid_cross_entropy(x.copy(), mask.copy()))
            assert_same_bits(pp.zscore(x, out=out), pp.zscore(x.copy()))
            assert_same_bits(fa.rbf.gaussian(x, x), fa.rbf.gaussian(x.copy(), x))


def test_more_than_two_billion_elements():
    """The quick form repeats one row; the thorough form takes 8 GiB."""
    row = np.linspace(-3, 3, 2**15 + 1).astype(np.float16)
    x = np.broadcast_to(row, (2**16, len(row)))
    assert x.size > 2**31
    assert (fa.logsumexp(x, 1) == fa.logsumexp(row)).all()
    if THOROUGH:
        flat = np.ascontiguousarray(x).ravel()
        result = fa.tanh(flat).reshape(x.shape)
        assert all((block == fa.tanh(row)).all() for block in np.split(result, 64))
        assert fa.logsumexp(flat) == pytest.approx(float(fa.logsumexp(row)) + np.log(2**16), rel=1e-3)


@linux_only
@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs its own address space")
def test_running_out_of_memory_is_a_memory_error():
    code = """
        import resource, numpy as np, fastact as fa
        huge = np.broadcast_to(np.float32(1), (2**20, 2**14))
        resource.setrlimit(resource.RLIMIT_AS, (2**34, 2**34))
        for call in (fa.gelu, fa.softmax, fa.preprocessing.outliers, lambda x: fa.rbf.gaussian(x[:, :1], x[:, :1])):
            try:
                call(huge)
            except MemoryError:
                print("refused", np._core.multiarray.get_handler_name(), fa.relu(np.ones(10**5)).sum())
    """
    assert run_python(code).splitlines() == ["refused default_allocator 100000.0"] * 4


def test_many_calls_leak_neither_memory_nor_references():
    arrays = [np.ones((2, size), np.float32) for size in (1, 6, 50, 700, 6000)]
    scalers = [pp.zscore.fit(x) for x in arrays]

    calls = [
        lambda x, i: fa.gelu(x),
        lambda x, i: fa.tanh.backward(x, y=x, out=x * 1),
        lambda x, i: fa.elu(x[:, ::2]),
        lambda x, i: fa.leaky_relu(x, 0.1 + i),
        lambda x, i: fa.leaky_relu(x, x[0]),
        lambda x, i: fa.softmax(x, i % 3),
        lambda x, i: fa.logsumexp(x[0]),
        lambda x, i: fa.dense(x, x.T, None, "relu"),
        lambda x, i: fa.rbf.gaussian(x, x),
        lambda x, i: fa.tanh(0.5),
        lambda x, i: scalers[i % 5](x),
        lambda x, i: fa.swiglu.backward(x, gate=x, value=x),
        lambda x, i: fa.gelu(x, out=x[0]),
        lambda x, i: fa.softplus(x, 0),
    ]

    def work(rounds):
        for i in range(rounds):
            for call in calls:
                with suppress(ValueError):
                    call(arrays[i % 5], i)

    def measure(rounds):
        work(rounds)
        gc.collect()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0], [sys.getrefcount(v) for v in (*arrays, arrays[0].dtype, fa.gelu)]

    tracemalloc.start()
    try:
        (before, references), (after, later_references) = measure(1500), measure(72_000 if THOROUGH else 1500)
    finally:
        tracemalloc.stop()
    assert after - before < 10_000
    assert later_references == references
