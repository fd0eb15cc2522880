import re

import psutil
import pytest

from tests.support import REPOSITORY, SHARED, is_running, needs_shared, photo_set, wait_until

pytestmark = pytest.mark.slow

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
manager = pytest.importorskip("jupyter_client.manager")


def execute(notebook, folder):
    resources = {"metadata": {"path": str(folder)}}
    nbclient.NotebookClient(notebook, timeout=120, resources=resources).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def inline_report(outputs):
    pages = (output.get("data", {}).get("text/html", "") for output in outputs)
    (page,) = (page for page in pages if "data:image/" in page)
    assert len(page.encode()) < 2_000_000
    assert "<script" not in page
    return page


def printed(outputs, stream):
    return "".join(output["text"] for output in outputs if output.get("name") == stream)


def test_the_example_notebook_runs():
    folder = REPOSITORY / "examples"
    outputs = execute(nbformat.read(folder / "clean_a_manifest.ipynb", as_version=4), folder)
    assert "truncated" in inline_report(outputs)
    kept, total = map(int, re.match(r"(\d+) of (\d+) rows", printed(outputs, "stdout")).groups())
    assert 0 < kept < total
    assert not printed(outputs, "stderr")


@needs_shared
def test_the_raccoons_in_a_kernel():
    source = """
import cv2, pandas as pd, preflight
df = pd.read_csv("raccoon_labels.csv")
df.index = df.index * 3 + 1000
report = preflight.check(df, loader=lambda path: cv2.imread(path))
pd.testing.assert_frame_equal(report.cleaned, df.loc[report.cleaned.index])
print(len(report.cleaned))
report
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    outputs = execute(notebook, SHARED / "data/raccoon")
    assert printed(outputs, "stdout") == "189\n"
    assert "missing-file" in inline_report(outputs)


def test_interrupting_the_kernel_leaves_no_worker(tmp_path):
    photo_set(tmp_path, 4)
    kernel, client = manager.start_new_kernel(cwd=str(tmp_path))
    try:
        request = client.execute(
            "import pathlib, time, preflight\n"
            "def load(path):\n"
            "    pathlib.Path('busy').touch()\n"
            "    time.sleep(600)\n"
            "preflight.check('train.csv', loader=load, workers=2)"
        )
        wait_until((tmp_path / "busy").exists)
        workers = psutil.Process(kernel.provisioner.pid).children()
        kernel.interrupt_kernel()
        replies = iter(lambda: client.get_shell_msg(timeout=30), None)
        reply = next(each for each in replies if each["parent_header"]["msg_id"] == request)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert len(workers) == 2
        assert not any(map(is_running, workers))
        again = client.execute_interactive("assert preflight.check('train.csv').ok", timeout=60)
        assert again["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_the_progress_bar_is_one_output_that_is_wiped(tmp_path):
    source = """
from preflight.outputs import progress
progress._BAR_SECONDS = 1e-6
bar = progress.progress_bar(1000, True)
bars = [*globals().get('bars', []), bar]  # Or the first would end when it is collected.
update = bar.__enter__()
update(1, 0), update(500, 2);
"""
    cells = [nbformat.v4.new_code_cell(source + end) for end in ("", "bar.__exit__(*[None] * 3);")]
    running, done = execute(nbformat.v4.new_notebook(cells=cells), tmp_path)
    assert "500/1,000 files" in running["data"]["text/plain"]
    assert done["data"] == {"text/plain": ""}
