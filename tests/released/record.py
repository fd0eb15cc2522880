"""Store under written/ what the release, commit bb6f2a8, writes for the sets of datasets.py.

    python -m tests.released.record CHECKOUT /tmp/data

CHECKOUT holds that commit. The second folder must be new, and its path ends up in the stored files.
Never record another commit to make a test pass: the tests hold what users already rely on.
"""

import os
import shutil
import sys
from pathlib import Path

from tests.released.datasets import every_flag, make_paired_set, make_plain_set, running_servers
from tests.released.promises import WRITTEN
from tests.support import run


def record(scratch):
    paired, plain = scratch / "paired", scratch / "plain"
    scratch.mkdir()
    make_paired_set(paired)
    make_plain_set(plain, ".tsv")
    with running_servers() as servers:
        runs = [run("check", "train.csv", *every_flag(servers), cwd=paired)]
    runs.append(run("check", "train.tsv", cwd=plain))
    for done in runs:
        assert done.returncode == 1, done.stderr
    for name in ("paired", "plain"):
        shutil.rmtree(WRITTEN / name, ignore_errors=True)
    large = shutil.ignore_patterns("report.html", "grid.png")  # No program reads these.
    shutil.copytree(paired / "out", WRITTEN / "paired", ignore=large)
    shutil.copytree(plain / "preflight-report", WRITTEN / "plain", ignore=large)
    (WRITTEN / "rules.txt").write_text(run("rules", cwd=scratch).stdout)


if __name__ == "__main__":
    checkout, scratch = (Path(argument).resolve() for argument in sys.argv[1:])
    os.environ.update(PYTHONPATH=str(checkout), PREFLIGHT_CACHE_DIR=str(scratch / "cache"))
    sys.path.insert(0, str(checkout))  # For the cluster, which runs in this process.
    record(scratch)
