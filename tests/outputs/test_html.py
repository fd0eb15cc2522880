import shutil

import pytest

from preflight.outputs.page import html
from tests.outputs.conftest import MARKUP, result_of

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
NOTEBOOK = '<!DOCTYPE html><meta charset="utf-8"><body style="{}"><p id="outside">text</p>{}'


@pytest.fixture(scope="module")
def browser():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    program = next(filter(None, found), None) or pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def show(markup, width=1280):
        path = tmp_path / "page.html"
        path.write_text(markup, "utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
        return page

    yield show
    page.close()


def in_notebook(result, style=""):
    return NOTEBOOK.format(style, html.render_inline(result))


@pytest.mark.parametrize("render", [html.render_page, in_notebook])
@pytest.mark.parametrize("report", ["sample_report", "odd_text_report"])
def test_it_fits_the_screen_and_shows_its_pictures(visit, request, render, report):
    markup = render(result_of(request.getfixturevalue(report)))
    for width in (1280, 360):
        page = visit(markup, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 4
        assert min(widths) > 0
        assert page.locator("script").count() == 0


@pytest.mark.parametrize("render", [html.render_page, in_notebook])
def test_markup_in_names_stays_text(visit, odd_text_report, render):
    page = visit(render(result_of(odd_text_report)))
    assert page.locator("#injected, [onerror]").count() == 0
    text = page.inner_text("body")
    assert f"{MARKUP}.png" in text
    assert r"red\x1b[31m\x07\u202egpj.png" in text


def test_the_page_explains_each_rule_and_the_run(visit, sample_report):
    result = result_of(sample_report)
    page = visit(html.render_page(result))
    for rule in result.findings.rules:
        if rule.name in result.summary.rules:
            text = page.inner_text(f"article#{rule.name}")
            assert rule.meaning in text
            assert rule.remedy in text
    assert page.locator("#split-leak .pf-strip").first.locator("img").count() == 2
    assert page.locator("tr", has_text="tissue").inner_text().split() == [
        *("tissue", "2", "→", "1", "1", "→", "1")
    ]
    text = page.inner_text("body")
    for expected in ("share of the pixels", "batches of 4", "not the model", "Versions"):
        assert expected in text


def test_inline_styles_follow_the_theme_and_stay_inside(visit, sample_report):
    page = visit(in_notebook(result_of(sample_report), "background:#111;color:rgb(230,230,230)"))
    colours = page.evaluate(
        """[...document.querySelectorAll('.preflight *:not(.pf-badge)')]
           .map(element => getComputedStyle(element).color)"""
    )
    assert set(colours) == {"rgb(230, 230, 230)"}
    selectors = page.evaluate(
        "[...document.styleSheets[0].cssRules].map(rule => rule.selectorText)"
    )
    assert all(part.strip().startswith(".preflight") for s in selectors for part in s.split(","))


def test_sizes_are_bounded(crowded_report):
    result = result_of(crowded_report)
    assert len(result.findings.table) >= 100_000
    page, inline = html.render_page(result), html.render_inline(result)
    assert page.count("<img") >= 300
    assert len(page.encode()) < 10_000_000
    assert "findings.csv" in page
    assert inline.count("<img") >= 128
    assert len(inline.encode()) < 2_000_000
