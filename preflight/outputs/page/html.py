"""report.html, and the report that a notebook shows."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from preflight.model.findings import RuleText
from preflight.model.result import Result
from preflight.model.wording import counted
from preflight.outputs import colours, escaping, gallery, sentences
from preflight.outputs.captions import captions
from preflight.outputs.examples import examples, raised_rules, row_name
from preflight.outputs.lookup import Lookup
from preflight.outputs.page import charts
from preflight.outputs.page.embedding import Embedder

_LONGEST_TEXT = 600
_LISTED_EXAMPLES = 5
_FLAG = re.compile(r"(?<!\S)--(?:(?:error|warn|ignore) [a-z-]{3,20}|[a-z-]{3,20})")


def render_page(result: Result) -> str:
    flagged, sample = gallery.flagged(result), gallery.sample(result, max_tiles=400)
    embedder = Embedder(Lookup(result), flagged + sample, edge=256, total_bytes=7_000_000)
    return _render("page.html", result, flagged, sample, embedder)


def render_inline(result: Result) -> str:
    flagged, sample = gallery.flagged(result, 36), gallery.sample(result, max_tiles=128)
    embedder = Embedder(Lookup(result), flagged + sample, edge=160, total_bytes=1_000_000)
    return _render("inline.html", result, flagged, sample, embedder)


def compile_page() -> None:
    """Compiling is most of a page's cost, and needs no result."""
    for template in ("page.html", "parts.html", "report.css"):
        _environment().get_template(template)


def _render(
    template: str,
    result: Result,
    flagged: list[gallery.Strip],
    sample: list[gallery.Strip],
    embedder: Embedder,
) -> str:
    return (
        _environment()
        .get_template(template)
        .render(
            result=result,
            summary=result.summary,
            rules=[_section(result, rule, flagged) for rule in raised_rules(result)],
            sample=sample,
            picture=embedder.picture,
            captions=captions(Lookup(result), flagged + sample, 40),
            row_name=lambda row: row_name(result, row),
        )
    )


def _section(result: Result, rule: RuleText, flagged: list[gallery.Strip]) -> dict[str, Any]:
    """A gallery of a rule's examples or, where none has a picture, a list."""
    strips = [strip for strip in flagged if strip.rule == rule.name]
    if not any(tile.item in result.previews for strip in strips for tile in strip.tiles):
        strips = []
    return {
        "text": rule,
        "counts": result.summary.rules[rule.name],
        "strips": strips,
        "unpictured": [] if strips else examples(result, rule, _LISTED_EXAMPLES),
    }


def _with_flags(sentence: str) -> Markup:
    """Set flags as code, so that a line never breaks between their hyphens."""
    escaped = str(escape(_shown(sentence)))
    return Markup(_FLAG.sub(r'<code class="pf-flag">\g<0></code>', escaped))


def _shown(value: Any) -> Any:
    """Every value passes here, so none can be unbounded or hold a control code."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return escaping.short_sentence(value, _LONGEST_TEXT)
    return value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template is rendered once, so compiling is most of its cost.
    )
    environment.globals.update(sentences=sentences, charts=charts, colours=colours, counted=counted)
    environment.filters.update(
        name=escaping.short_name, with_flags=_with_flags, number="{:,}".format
    )
    return environment
