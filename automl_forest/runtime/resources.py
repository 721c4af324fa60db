"""What this machine, or the container on it, really allows."""

from pathlib import Path

import joblib
import psutil

_CGROUP_LIMITS = [Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]


def cores(n_jobs: int | None) -> int:
    """As in scikit-learn, except that None means all of them."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, joblib.cpu_count() + 1 + (n_jobs or -1))


def spare_memory(limit_gb: float | None) -> float:
    """The bytes that are left for workers."""
    used = psutil.Process().memory_info().rss
    if limit_gb is not None:
        return limit_gb * 2**30 - used
    quotas = [path.read_text().strip() for path in _CGROUP_LIMITS if path.exists()]
    return 0.9 * min([psutil.virtual_memory().available, *(int(each) - used for each in quotas if each.isdigit())])
