"""The choice of backend and of the number of threads."""

import operator
import os
import threading
import warnings
from importlib.util import find_spec
from types import ModuleType

from fastact._backends import fallback

COMPILED = find_spec("fastact._runtime.calls") is not None
if COMPILED:
    from fastact._backends import compiled
    from fastact._runtime import dispatch, forks, threads

#: The functions of the backend in use, and its name. Their arguments must have been checked.
backend = ModuleType("backend")  # Python finds a module's functions sooner than any other object's.
_lock = threading.Lock()


def available_backends() -> tuple[str, ...]:
    """The backends that this machine can run, fastest first."""
    return (*dispatch.AVAILABLE, "python") if COMPILED else ("python",)


def get_backend() -> str:
    """The name of the backend in use."""
    return str(backend.name)


def set_backend(name: str) -> None:
    """Use the backend `name`, one of `available_backends()`, in every thread."""
    _select(name, "backend")


def _select(name: str, argument: str) -> None:
    if not isinstance(name, str) or name not in available_backends():
        is_known = isinstance(name, str) and name in ("avx512", "avx2", "neon", "baseline")
        cause = "is unknown" if not is_known else "is not supported by this CPU" if COMPILED else "was not built"
        raise ValueError(f"{argument} {name!r} {cause}; choose from {', '.join(available_backends())}")
    module = fallback if name == "python" else compiled
    with _lock:
        if COMPILED:
            dispatch.activate(name)
        vars(backend).update({function: getattr(module, function) for function in fallback.__all__}, name=name)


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


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
if COMPILED:
    forks.keep_children_serial()
elif os.environ.get("FASTACT_BACKEND") != "python":
    warnings.warn(
        "fastact's compiled modules are missing, so it is using the slow pure-Python backend. Reinstall it "
        "with a C++ compiler at hand, or set FASTACT_BACKEND=python to accept this.",
        RuntimeWarning,
        stacklevel=2,
    )
_select(os.environ.get("FASTACT_BACKEND") or available_backends()[0], "FASTACT_BACKEND")
