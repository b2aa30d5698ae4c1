"""The limits that a container, or any other cgroup, sets on this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def memory_limits() -> list[int]:
    """Return each limit on memory, in bytes."""
    return [size for (size,) in _limits("memory", "max", ["limit_in_bytes"])]


@cache
def core_limits() -> list[int]:
    """Return each limit on processor time, in whole cores."""
    shares = _limits("cpu", "max", ["cfs_quota_us", "cfs_period_us"])
    return [math.ceil(quota / period) for quota, period in shares if quota > 0]


def _limits(controller: str, version_2: str, version_1: list[str]) -> Iterator[list[int]]:
    """Read a controller's files in this process's cgroup and in those above, which bind it too."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, names = (_CGROUPS / controller, version_1) if controllers else (_CGROUPS, [version_2])
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            paths = [root / folder / f"{controller}.{name}" for name in names]
            # A container sees only its own part of the tree, and the word "max" means no limit.
            with suppress(OSError, ValueError):
                yield [int(word) for path in paths for word in path.read_bytes().split()]
