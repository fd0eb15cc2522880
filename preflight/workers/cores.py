"""How many cores this process may use. joblib knows too, but is slow to import."""

import math
import os
from contextlib import suppress
from pathlib import Path

# In each version of cgroups, the files that hold a container's quota of time and its period.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # Another version, or the quota is "max".
            words = " ".join((cgroup / name).read_text() for name in names).split()
            quota, period = map(int, words)
            if quota > 0 and period > 0:
                return min(cores, math.ceil(quota / period))
    return cores
