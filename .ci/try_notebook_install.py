"""Run the documented %pip lines in IPython, and fail if they change a library that was there.

python .ci/try_notebook_install.py SOURCE
"""

import contextlib
import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell

REPOSITORY = Path(__file__).resolve().parents[1]
PROBE = f"""
import cv2, numpy, preflight
report = preflight.check({str(REPOSITORY / "sample_data/train.csv")!r}, cache=False)
assert len(report.cleaned) and report.grid().width
print(numpy.__version__, cv2.__version__)
"""


def installed() -> dict[str, str]:
    return {package.name: package.version for package in metadata.distributions()}


def pip_lines(page: str) -> list[str]:
    return re.findall(r"^%pip .*", (REPOSITORY / page).read_text(), re.MULTILINE)


def main(source: str) -> None:
    shell = InteractiveShell.instance(user_ns={"source": source, "wheels": "wheels"})
    shell.run_cell("import cv2, numpy").raise_error()
    loaded = [shell.user_ns[name].__version__ for name in ("numpy", "cv2")]
    before = installed()
    for lines in (pip_lines("docs/notebooks.md"), pip_lines("README.md")):
        for line in lines:
            shell.run_cell(line).raise_error()
        after = installed()
        assert before.items() <= after.items(), f"{lines} changed {before.items() - after.items()}"
        assert subprocess.check_output([sys.executable, "-c", PROBE], text=True).split() == loaded
        print(f"numpy {loaded[0]} and cv2 {loaded[1]} are kept by: {lines[-1]}")
        added = after.keys() - before.keys()
        subprocess.run([sys.executable, "-m", "pip", "uninstall", "-y", *added], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(sys.argv[1])
