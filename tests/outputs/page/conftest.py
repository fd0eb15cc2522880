from functools import cache

import pytest

from tests.outputs.page.driving import chromium


@pytest.fixture(scope="package")
def browser():
    """One for the xdist group "page". Playwright's event loop must end before other tests run."""
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def window(browser):
    """Shared, since each costs Chromium over a second. The page stores decisions by dataset."""

    @cache
    def with_scripts(scripts):
        context = browser.new_context(java_script_enabled=scripts)
        context.set_default_timeout(120_000)
        return context

    return with_scripts


@pytest.fixture
def visit(window, tmp_path):
    """Shows markup from a file. It must request nothing else, and raise no error."""
    path, requests, errors, pages = tmp_path / "page.html", [], [], {}

    def show(markup, scripts=True):
        if scripts not in pages:
            page = pages[scripts] = window(scripts).new_page()
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", errors.append)
            page.on("console", errors.append)
        page = pages[scripts]
        path.write_text(markup, "utf-8")
        page.goto(path.as_uri())
        if scripts and "<script" in markup:
            page.wait_for_selector("main.ready")
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        return page

    yield show
    for page in pages.values():
        page.close()
    assert {url for url in requests if not url.startswith(("data:", "blob:"))} == {path.as_uri()}
    assert not errors
