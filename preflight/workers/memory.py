"""How much memory this process could still use."""

import mmap
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# The controller's folder, then the names of its limit, its usage and its page cache.
# The kernel gives up active pages too before it kills; shared memory is on neither list.
_CGROUP_V2 = ("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file"))
_CGROUP_V1 = (
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)


def available_memory(system: Path = Path("/")) -> int:
    """Return the free bytes, within a container's limit. psutil alone reports the host's."""
    return min(psutil.virtual_memory().available, *_container_headroom(system), 1 << 62)


def resident_bytes(process: psutil.Process) -> int:
    """Each worker is asked 50 times a second, so on Linux this takes a quicker way than psutil."""
    if sys.platform == "linux":
        with suppress(OSError), open(f"/proc/{process.pid}/statm", "rb", buffering=0) as counts:
            return int(counts.read(200).split()[1]) * mmap.PAGESIZE
    return int(process.memory_info().rss)


def private_bytes(process: psutil.Process) -> int:
    """Return the resident bytes, without mapped files where the system tells them apart."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _container_headroom(system: Path) -> Iterator[int]:
    try:
        lines = (system / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        base, limit, usage, cached = _CGROUP_V1 if controllers else _CGROUP_V2
        own = Path(group.lstrip("/"))
        for folder in (system / base / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # No such group here, or its limit is "max".
                headroom = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counters = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(0, headroom + sum(int(counters.get(name, 0)) for name in cached))
