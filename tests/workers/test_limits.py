import os
import subprocess
import sys

import pytest

from tests.support import COMMAND, photo_set

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits"),
]

# The limit on processes does not bind root. This user may still read root's Python.
UNUSED_USER = "setpriv --reuid 54321 --inh-caps +dac_read_search --ambient-caps +dac_read_search"


def check_under(limit, folder):
    user = UNUSED_USER.split() if limit.startswith("-u") and os.getuid() == 0 else []
    if user and subprocess.run([*user, "true"]).returncode:
        pytest.skip("root may not hand on its right to read here")
    call = [*user, "bash", "-c", f'ulimit {limit}; exec "$@"', "bash", *COMMAND, "check"]
    call += [photo_set(folder, 4), "--no-write", "--no-cache", "--quiet", "--workers", "2"]
    return subprocess.run(call, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("limit", ["-v 150000", "-d 50000", "-u 1", "-u 10", "-n 12"])
def test_too_low_a_limit_is_one_message_that_names_it(tmp_path, limit):
    done = check_under(limit, tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert message.startswith("Error: ")
    assert "ulimit" in message
    assert limit in message


def test_a_modest_limit_on_addresses_is_enough(tmp_path):
    done = check_under("-v 500000", tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_system_without_semaphores_is_checked_in_silence(tmp_path):
    script = """
import _multiprocessing
class Absent(_multiprocessing.SemLock):
    def __new__(cls, *arguments, **options):
        raise OSError(38, "Function not implemented")
_multiprocessing.SemLock = Absent
from preflight.cli import main
main()
"""
    manifest = photo_set(tmp_path, 4)
    (tmp_path / "images/3.jpg").write_bytes(b"no picture")
    call = [sys.executable, "-c", script, "check", manifest, "--no-write", "--workers", "2"]
    done = subprocess.run([*call, "--quiet"], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (1, "")
    assert "not-an-image (1 row)" in done.stdout
