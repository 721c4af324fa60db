"""What this machine, or the container on it, really allows."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import joblib
import psutil

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
USABLE_MEMORY = 0.9


def cores(n_jobs: int | None) -> int:
    """As in scikit-learn, except that None means all of them."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, joblib.cpu_count() + 1 + (n_jobs or -1))


def spare_memory(limit_gb: float | None) -> float:
    """The bytes that are left for workers."""
    used = psutil.Process().memory_info().rss
    if limit_gb is not None:
        return max(0.0, limit_gb * 2**30 - used)
    left = [psutil.virtual_memory().available, *(quota - used for quota in _memory_quotas())]
    return USABLE_MEMORY * max(0, min(left))


def _memory_quotas() -> Iterator[int]:
    """The limits of this process's control group and of every group above it, in either version of cgroups."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = PurePosixPath(group).relative_to("/")
        for file in (root / each / name for each in (own, *own.parents)):
            if file.exists() and (quota := file.read_text().strip()).isdigit():
                yield int(quota)
