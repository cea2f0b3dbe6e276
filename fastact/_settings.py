"""The choice of backend and of the number of threads."""

from __future__ import annotations

import math
import operator
import os
import threading
import warnings
from types import ModuleType

from fastact import _fallback
from fastact._calls import COMPILED

if COMPILED:
    from fastact import _compiled
    from fastact._runtime import dispatch, threads

_lock = threading.Lock()
_name = "python"


def available_backends() -> tuple[str, ...]:
    """The backends that this machine can run, fastest first."""
    return (*dispatch.AVAILABLE, "python") if COMPILED else ("python",)


def get_backend() -> str:
    """The name of the backend in use."""
    return _name


def set_backend(name: str) -> None:
    """Use the backend `name`, one of `available_backends()`, in every thread."""
    _select(name, "backend")


def _select(name: str, argument: str) -> None:
    global _name
    if not isinstance(name, str) or name not in available_backends():
        is_known = isinstance(name, str) and name in ("avx512", "avx2", "neon", "baseline")
        cause = "is unknown" if not is_known else "is not supported by this CPU" if COMPILED else "was not built"
        raise ValueError(f"{argument} {name!r} {cause}; choose from {', '.join(available_backends())}")
    with _lock:
        if COMPILED:
            dispatch.activate(name)
        _name = name


def backend() -> ModuleType:
    """The module that does the computing. Both offer the same functions."""
    return _fallback if _name == "python" else _compiled


def get_num_threads() -> int:
    """The most threads that a call from this thread may use."""
    return int(threads.get_count()) if COMPILED else 1


def set_num_threads(count: int | None) -> None:
    """Use at most `count` threads. None follows OMP_NUM_THREADS, CPU affinity and the cgroup quota again."""
    if count is not None:
        if isinstance(count, bool) or not hasattr(count, "__index__"):
            raise TypeError(f"count must be an integer or None, not {type(count).__name__}")
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
    if COMPILED:
        threads.set_count(0 if count is None else min(operator.index(count), 256))


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def cpu_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """The tightest quota, in whole cores, of this process's cgroup (version 1 or 2) and its ancestors."""
    cores = 2**16
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = group.rstrip("/").split("/")
        for depth in range(len(parts)):
            folder = f"{root}/{controllers}" + "/".join(parts[: depth + 1])
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            fields = " ".join(_read(f"{folder}/{name}") for name in names).split()
            if len(fields) == 2 and fields[0].isdigit():
                cores = min(cores, max(1, math.floor(int(fields[0]) / int(fields[1]))))
    return cores


def _was_forked() -> bool:
    """Whether this process was forked and has not run a new program since: PF_FORKNOEXEC in proc(5)."""
    fields = _read("/proc/self/stat").rpartition(")")[2].split()
    return bool(fields) and bool(int(fields[6]) & 0x40)


def _after_fork_in_child() -> None:
    global _lock
    _lock = threading.Lock()
    threads.forbid()


if COMPILED:
    threads.set_quota(cpu_quota())
    # OpenMP in a forked child waits for ever for any workers that the parent had, even another library's.
    if _was_forked():
        threads.forbid()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=threads.before_fork, after_in_child=_after_fork_in_child)
    _select(available_backends()[0], "backend")
elif os.environ.get("FASTACT_BACKEND") != "python":
    warnings.warn(
        "fastact's compiled modules are missing, so it is using the slow pure-Python backend. Reinstall it "
        "with a C++ compiler at hand, or set FASTACT_BACKEND=python to accept this.",
        RuntimeWarning,
        stacklevel=2,
    )
if os.environ.get("FASTACT_BACKEND"):
    _select(os.environ["FASTACT_BACKEND"], "FASTACT_BACKEND")
