import json
import os
import shutil
import subprocess
import time

import pytest

import preflight
from tests.support import COMMAND, photo_set, rows_by_rule


@pytest.mark.skipif(
    not shutil.which("setpriv") or os.geteuid(), reason="needs the right to change groups"
)
def test_a_cached_file_is_unreadable_once_its_group_is_left(tmp_path):
    manifest = photo_set(tmp_path, 2)
    os.chown(tmp_path / "images/1.jpg", 4321, 4321)
    os.chmod(tmp_path / "images/1.jpg", 0o640)
    time.sleep(2.2)  # A newer file is read again in any case.

    def check(groups):
        as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", groups]
        command = [*as_a_user, *COMMAND, "check", manifest, "--no-write", "--format", "json"]
        report = json.loads(subprocess.run(command, capture_output=True).stdout)
        return list(report["rules"]), report["scan"]["cached"]

    assert check("--groups=4321") == ([], 0)
    assert check("--clear-groups") == (["unreadable-file"], 1)


@pytest.mark.processes
def test_a_cached_file_is_held_to_opencvs_limit_of_today(tmp_path, monkeypatch):
    pytest.importorskip("cv2")
    manifest = photo_set(tmp_path, 1)
    assert preflight.check(manifest, loader="opencv").ok
    monkeypatch.setenv("OPENCV_IO_MAX_IMAGE_PIXELS", "100")
    assert rows_by_rule(preflight.check(manifest, loader="opencv")) == {"loader-failed": [0]}
