import pytest

from preflight.outputs.page import html
from tests.outputs.conftest import MARKUP, result_of

NOTEBOOK = '<!DOCTYPE html><meta charset="utf-8"><body style="{}"><p id="outside">text</p>{}'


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
        assert render is html.render_page or page.locator("script").count() == 0


@pytest.mark.parametrize("render", [html.render_page, in_notebook])
def test_markup_in_names_stays_text(visit, odd_text_report, render):
    page = visit(render(result_of(odd_text_report)))
    if render is html.render_page:
        page.click("#cards .frame")
    assert page.locator("#injected, [onerror]").count() == 0
    text = page.inner_text("body")
    assert f"{MARKUP}.png" in text
    assert r"red\x1b[31m\x07\u202egpj.png" in text


def test_without_scripts_the_page_explains_each_rule_and_the_run(visit, sample_report):
    result = result_of(sample_report)
    page = visit(html.render_page(result), scripts=False)
    assert "Next: train on cleaned.csv" in page.inner_text(".pf-verdict")
    assert page.locator("button:visible").count() == 0
    assert "val\t9 of 9\t320x240 (" in page.inner_text("#splits")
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
    assert len(page.encode()) < 25_000_000
    assert "findings.csv" in page
    assert inline.count("<img") >= 128
    assert len(inline.encode()) < 2_000_000
