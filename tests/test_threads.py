"""Threads change no bits, respect every limit, and never hang."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import permutations
from pathlib import Path

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastact as fa
from fastact import preprocessing as pp
from fastact._runtime.limits import cpu_quota, spare_memory
from tests.support import SANITIZED, assert_same_bits, linux_only, needs_compiled, normal, run_python

pytestmark = needs_compiled
threads = pytest.importorskip("fastact._runtime.threads")
needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs PyTorch")
has_teams = pytest.mark.skipif(
    os.environ.get("FASTACT_OPENMP") == "0" or sys.platform == "darwin" or joblib.cpu_count() < 2,
    reason="needs OpenMP and two cores",
)


def needs_openmp(test):
    return has_teams(linux_only(test))


CALLS = [
    fa.gelu,
    lambda x: fa.mish.backward(x[:, 1:], x=x[:, :-1]),
    lambda x: fa.leaky_relu(x.reshape(-1, 10), np.arange(10)),
    fa.softmax,
    lambda x: fa.log_softmax(x, 0),
    lambda x: fa.softmax(x, None),
    fa.logsumexp,
    lambda x: fa.softmax(x, causal=True, bias=x[0]),
    lambda x: fa.sparsemax(x, 0),
    lambda x: fa.mish.derivative(x, order=3),
    lambda x: np.vstack(fa.swish.backward(x[::-1], x=x, beta=x[0], wrt=("x", "beta"))),
    lambda x: np.vstack(fa.layer_norm.backward(x[::-1], x=x, weight=x[0], bias=x[1])),
    lambda x: np.append(*fa.softmax_cross_entropy.value_and_grad(x, x.argmin(1))),
    lambda x: np.append(*fa.sigmoid_cross_entropy.value_and_grad(x[:, :77], x[:, 1:78] > 0)),
    lambda x: pp.zscore(x.reshape(-1, 5)),
    lambda x: fa.rbf.gaussian(x[:, :3], x[:400, :3]),
    lambda x: fa.rbf.gaussian.backward(x, x=x[:, :3], centers=x[:700, :3])[1],
]
# Counts the threads that fastact adds to the process. Only one kind runs at a time.
COUNT_WORKERS = """
    import os, time, numpy as np, fastact as fa
    def kinds():
        names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
        return np.array([sum(("guest" in name) == is_guest for name in names) for is_guest in (False, True)])
    def added(calls):
        x = np.ones(2 * 10**6)
        time.sleep(0.5)  # BLAS's threads spin for a while after they start.
        before = kinds()
        for _ in range(calls):
            fa.gelu(x, out=x)
        time.sleep(0.2)  # A guest takes its name once it runs.
        return kinds() - before
    def workers():
        return added(3).max()
"""


@pytest.fixture
def forced_teams():
    threads.force_teams(True)
    yield
    threads.force_teams(False)


@has_teams
@pytest.mark.parametrize("of_guests", [False, True])
def test_results_do_not_depend_on_the_thread_count(wide_dtype, compiled_backend, of_guests, forced_teams, rng):
    threads.force_teams(True, of_guests)
    x = normal(rng, (1001, 700), wide_dtype)
    for call in CALLS:
        fa.set_num_threads(1)
        teams, serial = threads.count_teams(), call(x)
        assert threads.count_teams() == teams
        for count in (2, 3):
            fa.set_num_threads(count)
            teams = threads.count_teams()
            assert_same_bits(call(x), serial)
            assert threads.count_teams() > teams


@needs_openmp
def test_teams_rest_after_a_loss_and_then_come_back():
    code = """
    threads, x = fa._runtime.threads, np.ones(2 * 10**6)
    def teams():
        before = threads.count_teams()
        fa.gelu(x)
        return threads.count_teams() - before
    time.sleep(0.5)
    print(threads.record_saving(5) == threads.record_saving(-0.009) == 0)  # Savings cover losses, up to 10 ms.
    print(0.9 < threads.record_saving(-0.026) <= 1, teams())
    print(1.9 < threads.record_saving(-100) <= 2)
    time.sleep(2)
    print(teams())
    """
    assert run_python(COUNT_WORKERS + code).split() == ["True", "True", "0", "True", "1"]


@needs_openmp
@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs its own address space")
@pytest.mark.parametrize("of_guests", [False, True])
def test_a_thread_that_cannot_start_leaves_the_work_to_the_caller(of_guests):
    code = f"""
    import resource
    x, threads = np.ones(10**6, "f4"), fa._runtime.threads
    threads.force_teams(True, {of_guests})
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 2**20, -1))  # No room for a stack.
    print(fa.relu(x, out=x).min(), threads.count_teams())
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    print(fa.relu(x, out=x).min(), threads.count_teams())
    """
    assert run_python(COUNT_WORKERS + code).split() == ["1.0", "0", "1.0", "1"]


@needs_openmp
def test_teams_work_after_a_subinterpreter_has_existed():
    code = """
    from concurrent import interpreters
    interpreters.create().close()
    fa._runtime.threads.force_teams(True)
    print(fa.relu(np.ones(10**6)).min(), fa._runtime.threads.count_teams())
    """
    assert run_python(COUNT_WORKERS + code) == "1.0 1"


@linux_only
@pytest.mark.parametrize(
    "call",
    [
        "fa.gelu(endless, out=np.lib.stride_tricks.as_strided(row.copy(), endless.shape, endless.strides))",
        "fa.logsumexp(endless, 1)",
        "fa.logsumexp(endless, 0)",
        "fa.layer_norm.backward(1.0, x=endless, weight=row, wrt='weight')",
        "fa.sigmoid_cross_entropy(endless[:2**21], 1)",
        "fa.preprocessing.zscore.fit(endless)",
        "fa.preprocessing.outliers(endless[:2**19], 1)",
        "fa.rbf.gaussian(wide, wide)",
        "fa.rbf.gaussian.backward(np.broadcast_to(np.float16(1), (8000, 8000)), x=wide, centers=wide)",
        "fa.dense(np.ones((40_000, 4000), 'f4'), np.ones((4000, 8000), 'f4'))",
    ],
)
def test_ctrl_c_ends_a_long_call(call):
    """Each would take from several seconds to hours. CPU time is counted, which a busy machine does not stretch."""
    code = f"""
        import signal, time, numpy as np, fastact as fa
        row = np.linspace(0, 1, 4096)
        endless, wide = np.broadcast_to(row, (2**24, 4096)), np.ones((8000, 2000))
        fa.set_num_threads(1)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, 0.5)
        try:
            {call}
        except KeyboardInterrupt:
            print(time.process_time() - start)
    """
    assert float(run_python(code, OPENBLAS_NUM_THREADS="1")) < 3


@needs_openmp
@pytest.mark.parametrize(
    ("setup", "environment", "expected"),
    [
        ("", {"OMP_NUM_THREADS": "2"}, "2 1"),
        ("", {"OMP_NUM_THREADS": "1"}, "1 0"),
        ("fa.set_num_threads(1)", {}, "1 0"),
        ("fa.set_num_threads(2)", {"OMP_NUM_THREADS": "1"}, "2 1"),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}, "1 0"),
        ("import threadpoolctl; fa.set_num_threads(2); threadpoolctl.threadpool_limits(1)", {}, "1 0"),
        ("fa._runtime.threads.set_quota(1)", {}, "1 0"),
    ],
)
def test_limits_are_respected(setup, environment, expected):
    assert (
        run_python(f"{COUNT_WORKERS}\n    {setup}\n    print(fa.get_num_threads(), workers())", **environment)
        == expected
    )


@needs_openmp
def test_no_thread_starts_while_python_threads_fill_the_cores():
    code = """
    import hashlib, threading
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 10**9), daemon=True).start()
    print(workers(), flush=True)
    os._exit(0)
    """
    assert run_python(COUNT_WORKERS + code) == "0"


@needs_openmp
def test_only_a_guest_joins_a_thread_that_spins_as_blas_does():
    code = """
    import ctypes
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    libc, lock = ctypes.CDLL(None), ctypes.byref(ctypes.c_long())
    libc.pthread_spin_init(lock, 0), libc.pthread_spin_lock(lock)
    libc.pthread_create(ctypes.byref(ctypes.c_void_p()), None, libc.pthread_spin_lock, lock)
    print(*added(20), flush=True)
    os._exit(0)
    """
    assert run_python(COUNT_WORKERS + code) == "0 1"


@needs_openmp
def test_a_lone_call_has_guests_who_leave_before_a_fork_and_come_back():
    code = """
    fa.set_num_threads(2)
    print(*added(1))
    if not os.fork():
        os._exit(0)
    time.sleep(2)
    print(kinds()[1], added(1)[1])
    """
    assert run_python(COUNT_WORKERS + code).split() == ["0", "1", "0", "1"]


@needs_openmp
def test_threadpoolctl_lowers_a_chosen_count():
    limit = 2 * os.cpu_count() + 1
    fa.set_num_threads(limit + 1)
    with threadpool_limits(limit, "openmp"):
        assert fa.get_num_threads() == limit


@linux_only
def test_no_link_asks_for_openmp_5():
    """The libgomp that another library has loaded may be older."""
    assert b"OMP_5." not in Path(threads.__file__).read_bytes()


@linux_only
def test_a_limit_from_threadpoolctl_is_temporary():
    before = fa.get_num_threads()
    with threadpool_limits(1):
        assert fa.get_num_threads() == 1
    assert fa.get_num_threads() == before


@linux_only
@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        (
            "5:memory:/a\n4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            3,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 2**16),
    ],
)
def test_cgroup_quotas_are_read(membership, files, cores, tmp_path):
    assert cpu_quota(*cgroups(tmp_path, membership, files)) == cores


@linux_only
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/memory.max": "4096", "a/b/memory.max": "max"}),
        ("5:memory:/a\n4:cpu:/", {"memory/memory.limit_in_bytes": "9999", "memory/a/memory.limit_in_bytes": "4096"}),
    ],
)
def test_cgroup_memory_limits_are_read(membership, files, tmp_path):
    assert spare_memory(*cgroups(tmp_path, membership, files)) == 4096


def cgroups(root, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return str(root / "membership"), str(root)


def test_other_python_threads_run_during_a_call():
    x, seen, done = np.zeros(20_000_000, np.float32), [], threading.Event()

    def watch():
        while not done.is_set() and not seen:
            if x[0] != x[-1]:  # True only while a call is half way through.
                seen.append(True)

    fa.set_num_threads(1)
    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(50):
        if not seen:
            fa.softplus(x, out=x)
    done.set()
    watcher.join()
    assert seen


@has_teams
def test_the_environment_limits_the_threads():
    code = "import fastact; print(fastact.get_num_threads())"
    assert [run_python(code, OMP_NUM_THREADS=count) for count in "12"] == ["1", "2"]


@pytest.mark.parametrize("of_guests", [False, True])
def test_threads_that_have_led_teams_may_end(of_guests, forced_teams):
    threads.force_teams(True, of_guests)
    x = np.ones(10**5)
    for _ in range(40):
        with ThreadPoolExecutor(8) as pool:
            assert all(result.min() == 1 for result in pool.map(fa.relu, [x] * 16))


def test_eight_threads_call_while_settings_change(forced_teams, rng):
    x = normal(rng, (750, 700), np.float32)
    backends, expected = fa.available_backends()[:-1], []
    for backend in backends:
        fa.set_backend(backend)
        expected.append([call(x).tobytes() for call in CALLS[:7]])

    def work(seed):
        for i in np.random.default_rng(seed).integers(7, size=25):
            fa.set_num_threads(int(i % 3 + 1))
            fa.set_backend(backends[i % len(backends)])
            assert CALLS[i](x).tobytes() in [results[i] for results in expected]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()])
def test_multiprocessing_gives_the_serial_bits(method, rng):
    parts = list(normal(rng, (3, 500_000)))
    activation = fa.get("swish", beta=2)
    expected = list(map(activation, parts))
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert_same_bits(pool.map_async(activation, parts).get(120), expected)


@pytest.mark.parametrize("kind", ["loky", "threading"])
def test_joblib_gives_the_serial_bits(kind, rng):
    parts = list(normal(rng, (3, 500_000)))
    results = joblib.Parallel(2, backend=kind, timeout=120)(map(joblib.delayed(fa.softmax), parts))
    assert_same_bits(results, list(map(fa.softmax, parts)))


USES = """
    import os, signal, sys, time, numpy as np
    def fastact():
        import fastact
        fastact._runtime.threads.force_teams(True)
        assert all((fastact.relu(np.ones(10**6)) == 1).all() for _ in range(3))
    def torch():
        import torch
        assert torch.ones(10**6).relu().sum() == 10**6
    def sklearn():
        from sklearn.cluster import KMeans
        KMeans(2, n_init=1).fit(np.arange(4000.0).reshape(-1, 2))
    def fork():
        if os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        signal.alarm(60)
    for step in sys.argv[1:]:
        globals()[step]()
    print("done")
"""


@linux_only
@pytest.mark.parametrize(
    "steps",
    [
        "fastact fork fastact fork fastact",
        *(
            pytest.param(steps, marks=[needs_torch, pytest.mark.peers])
            for steps in (
                "torch fork fastact",
                "fastact fork torch fastact",
                *(" ".join(order) + " fork fastact" for order in permutations(["fastact", "torch", "sklearn"])),
            )
        ),
    ],
)
def test_no_order_of_use_and_fork_hangs(steps):
    assert run_python(USES, *steps.split()) == "done"


@needs_torch
@pytest.mark.peers
def test_workers_follow_the_callers_flush_to_zero_and_leave_it_alone():
    code = """
        import time, numpy as np, torch, fastact as fa
        x = np.full(4 * 10**6, -95, np.float32)
        fa._runtime.threads.force_teams(True)
        for flush in (False, True, False):
            flush = torch.set_flush_denormal(flush) and flush
            zeros = np.mean([fa.sigmoid(x).view(np.int32) == 0 for _ in range(3)])
            assert zeros == flush and (np.float32(1e-30) * np.float32(1e-10)).view(np.int32).astype(bool) != flush
        print("done")
    """
    assert run_python(code) == "done"
