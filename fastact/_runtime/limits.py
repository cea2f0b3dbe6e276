"""What a container or the system allows this process."""

import sys
from collections.abc import Iterator

MEMBERSHIP, ROOT = "/proc/self/cgroup", "/sys/fs/cgroup"


def read(path: str) -> str:
    if sys.platform != "linux":  # Wine shows the host's files, which do not describe this process.
        return ""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _settings(controller: str, files: dict[int, list[str]], membership: str, root: str) -> Iterator[list[int]]:
    """The numbers that this process's cgroup and its ancestors set. `files` has their names in versions 1 and 2."""
    for line in read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        parts = group.rstrip("/").split("/")
        for depth in range(len(parts)):
            folder = f"{root}/{controllers}" + "/".join(parts[: depth + 1])
            fields = " ".join(read(f"{folder}/{name}") for name in files[1 if controllers else 2]).split()
            if fields and fields[0].isdigit():
                yield list(map(int, fields))


def cpu_quota(membership: str = MEMBERSHIP, root: str = ROOT) -> int:
    """The tightest quota, in whole cores."""
    files = {1: ["cpu.cfs_quota_us", "cpu.cfs_period_us"], 2: ["cpu.max"]}
    return min((max(1, quota // period) for quota, period in _settings("cpu", files, membership, root)), default=2**16)


def spare_memory(membership: str = MEMBERSHIP, root: str = ROOT) -> int:
    """The tightest limit, in bytes, or 0 if the system counts even pages that it could take back."""
    if read("/proc/sys/vm/overcommit_memory").strip() == "2":
        return 0
    files = {1: ["memory.limit_in_bytes"], 2: ["memory.max"]}
    return min((limit for (limit,) in _settings("memory", files, membership, root)), default=2**62)
