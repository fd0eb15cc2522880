import json
import os
import secrets
import subprocess
import sys

import pytest

from tests.support import REPOSITORY, wait_until

pytest.importorskip("jupyterlab")
nbformat = pytest.importorskip("nbformat")

pytestmark = pytest.mark.slow

SOURCE = f"import preflight\npreflight.check({str(REPOSITORY / 'sample_data/train.csv')!r})"
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
]


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in a JupyterLab of its own."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SOURCE)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "check.ipynb")
    settings = tmp_path / "lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    quiet = {"fetchNews": "false", "checkForUpdates": False}
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(quiet))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    token = secrets.token_hex()
    environment = os.environ | dict.fromkeys(folders, str(tmp_path)) | {"JUPYTER_TOKEN": token}
    options = [
        "--ip=127.0.0.1",
        "--port=0",
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
    ]
    call = [sys.executable, "-m", "jupyterlab", *options, *OFFLINE]
    with subprocess.Popen(call, cwd=tmp_path, env=environment) as server:
        try:
            started = wait_until(
                lambda: "".join(path.read_text() for path in tmp_path.glob("jpserver-*.json")), 120
            )
            yield f"{json.loads(started)['url']}lab/tree/check.ipynb?token={token}"
        finally:
            server.terminate()


def brightness(colour):
    return sum(map(float, colour.partition("(")[2].rstrip(")").split(",")[:3])) / 3


def test_the_inline_view_reads_well_in_light_and_dark(browser, lab):
    page = browser.new_page(viewport={"width": 1280, "height": 1400})
    page.set_default_timeout(120_000)
    page.goto(lab)
    page.get_by_text("(ipykernel) | Idle").wait_for()
    page.click(".jp-Cell .cm-content")
    page.keyboard.press("Shift+Enter")
    view = page.locator(".jp-OutputArea .preflight")
    assert "report.html" in view.inner_text()
    assert page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count() == 0
    assert "errors: " not in page.inner_text(".jp-OutputArea")
    assert view.locator("script").count() == 0
    decoded = view.locator("img").evaluate_all("all => Promise.all(all.map(one => one.decode()))")
    assert len(decoded) > 20
    assert view.locator(".pf-frame").first.bounding_box()["width"] == pytest.approx(108)
    for theme in ("Light", "Dark"):
        command = "theme => void jupyterapp.commands.execute('apputils:change-theme', { theme })"
        page.evaluate(command, f"JupyterLab {theme}")
        page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        paper = page.locator(".jp-Notebook").evaluate(
            "one => getComputedStyle(one).backgroundColor"
        )
        inks = view.locator(":not(.pf-badge, style)").evaluate_all(
            "all => all.map(one => getComputedStyle(one).color)"
        )
        assert (brightness(paper) < 128) == (theme == "Dark")
        assert all(abs(brightness(ink) - brightness(paper)) > 150 for ink in set(inks))
    page.close()
