"""Start Chromium, and work the page as a person does."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support import wait_until

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    program = next(filter(None, found), None) or pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)
        yield launched
        launched.close()


def names(page, within="#cards"):
    titles = page.locator(f"{within} .frame").evaluate_all("all => all.map(one => one.title)")
    return [title.rpartition("/")[2] for title in titles]


def card(page, name):
    return page.locator("#cards .card", has=page.locator(f'[title$="{name}"]'))


def press(page, name, label):
    card(page, name).get_by_role("button", name=label, exact=True).click()


def answer(page, label):
    """Answers the page's question, and returns it."""
    question = page.locator("#question[open] p").inner_text()
    page.evaluate("""() => {
        const dialog = document.getElementById("question");
        window.answered = new Promise((done) => dialog.addEventListener("close", () => done()));
    }""")
    page.locator("#answers").get_by_text(label, exact=True).click()
    page.evaluate("window.answered")
    return question


def saved(page, folder, answering=None):
    with page.expect_download() as download:
        page.click("#save")
        if answering:
            answer(page, answering)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def load(page, path):
    with page.expect_file_chooser() as chooser:
        page.click("#load")
    chooser.value.set_files(path)
    page.locator("#said, #question[open]", has_text=path.name).first.wait_for()


def wait_until_stored(page):
    """The browser stores in the background. What a second tab sees has arrived."""
    stored = "JSON.stringify(Object.entries(localStorage).sort())"
    with page.context.new_page() as other:
        other.goto(page.url)
        expected = page.evaluate(stored)
        wait_until(lambda: other.evaluate(stored) == expected)
