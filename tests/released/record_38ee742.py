"""Store under written/38ee742 what that release offers and writes for the sets of annotated.py.

    python -m tests.released.record_38ee742 CHECKOUT /tmp/data

CHECKOUT holds that commit. The second folder must be new, and its path ends up in the stored files.
Never record another commit to make a test pass: the tests hold what users already rely on.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.released.annotated import RUNS, as_flags, make_photos, make_sets
from tests.released.promises import WRITTEN_LATER
from tests.support import run

_INTERFACE = """
import inspect, json, sys, preflight, preflight.cli

assert preflight.__file__.startswith(sys.argv[1]), preflight.__file__
options = [each for each in preflight.cli.check.params if each.opts[0].startswith("--")]
_, *keywords = inspect.signature(preflight.check).parameters.values()
members = {name: each for name, each in vars(preflight.Report).items() if name[0] != "_"}
interface = {
    "flags": {each.opts[0]: {"switch": each.is_flag, "repeats": each.multiple} for each in options},
    "keywords": {each.name: each.default for each in keywords},
    "properties": [name for name, each in members.items() if not callable(each)],
    "methods": {
        name: list(inspect.signature(each).parameters)
        for name, each in members.items()
        if callable(each)
    },
}
print(json.dumps(interface, indent=1))
"""


def record_interface(checkout, scratch):
    call = [sys.executable, "-c", _INTERFACE, str(checkout)]
    (WRITTEN_LATER / "interface.json").write_bytes(subprocess.check_output(call, cwd=scratch))
    (WRITTEN_LATER / "rules.txt").write_text(run("rules", cwd=scratch).stdout)


def record_outputs(scratch):
    make_sets(scratch)
    large = shutil.ignore_patterns("report.html", "grid.png")  # No program reads these.
    for name, options in RUNS.items():
        done = run("check", *as_flags(options), "--out", f"out/{name}", cwd=scratch)
        assert done.returncode == 1, done.stderr
        shutil.copytree(scratch / "out" / name, WRITTEN_LATER / name, ignore=large)


def record_exports(scratch):
    """Links are not stored, since the record names the target of each."""
    make_photos(scratch / "photos")
    for name, flags in (("links", []), ("copies", ["--export-copies"])):
        done = run("check", "photos/train.csv", "--no-write", "--export", name, *flags, cwd=scratch)
        assert done.returncode == 1, done.stderr
    for link in (scratch / "links/images").iterdir():
        link.unlink()
    shutil.copytree(scratch, WRITTEN_LATER / "exports")


if __name__ == "__main__":
    checkout, scratch = (Path(argument).resolve() for argument in sys.argv[1:])
    os.environ.update(PYTHONPATH=str(checkout), PREFLIGHT_CACHE_DIR=str(scratch / "cache"))
    scratch.mkdir()
    WRITTEN_LATER.mkdir()
    record_interface(checkout, scratch)
    record_outputs(scratch / "sets")
    record_exports(scratch / "exports")
