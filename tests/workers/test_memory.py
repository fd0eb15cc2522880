import psutil
import pytest

from preflight.workers.memory import available_memory

V2 = {
    "proc/self/cgroup": "0::/pod/job\n",
    "sys/fs/cgroup/pod/job/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "1000\n",
    "sys/fs/cgroup/pod/memory.current": "700\n",
    "sys/fs/cgroup/pod/memory.stat": "shmem 50\nfile 600\nactive_file 350\ninactive_file 200\n",
}
V1 = {
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "700\n",
    "sys/fs/cgroup/memory/memory.stat": "total_active_file 350\ntotal_inactive_file 200\n",
}


TIGHTER_INSIDE = V2 | {
    "sys/fs/cgroup/pod/job/memory.max": "400\n",
    "sys/fs/cgroup/pod/job/memory.current": "100\n",
    "sys/fs/cgroup/pod/job/memory.stat": "anon 100\n",
}
UNLIMITED = V2 | {"sys/fs/cgroup/pod/memory.max": "max\n"}


@pytest.mark.parametrize(
    ("files", "host", "expected"),
    [
        pytest.param(V1, 5000, 850, id="cgroup v1"),
        pytest.param(V2, 5000, 850, id="cgroup v2"),
        pytest.param(TIGHTER_INSIDE, 5000, 300, id="nested limits"),
        pytest.param(V2, 600, 600, id="a host with less than the limit"),
        pytest.param(UNLIMITED, 5000, 5000, id="no limit"),
        pytest.param({}, 5000, 5000, id="no container"),
    ],
)
def test_the_tightest_limit_counts_and_page_cache_is_free(
    tmp_path, monkeypatch, files, host, expected
):
    memory = psutil.virtual_memory()._replace(available=host, free=host // 2, total=host * 2)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == expected
