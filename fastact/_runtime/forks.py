"""OpenMP in a forked child waits for ever for any workers that the parent had, even another library's."""

import os

from fastact._runtime import threads
from fastact._runtime.limits import read


def _was_forked() -> bool:
    """Whether this process was forked and has not run a new program since: PF_FORKNOEXEC in proc(5)."""
    fields = read("/proc/self/stat").rpartition(")")[2].split()
    return bool(fields) and bool(int(fields[6]) & 0x40)


def keep_children_serial() -> None:
    if _was_forked():
        threads.forbid()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=threads.before_fork, after_in_child=threads.forbid)
