"""report.html, and the report that a notebook shows."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from preflight.model.result import Result
from preflight.outputs import charts, gallery, text, wording
from preflight.outputs.captions import caption
from preflight.outputs.embedding import Embedder
from preflight.outputs.examples import examples, raised_rules, row_name

_LONGEST_TEXT = 600


def render_page(result: Result) -> str:
    flagged, sample = gallery.flagged(result), gallery.sample(result, max_tiles=400)
    embedder = Embedder(result, flagged + sample, edge=256, total_bytes=7_000_000)
    return _render("page.html", result, flagged, sample, embedder)


def render_inline(result: Result) -> str:
    flagged, sample = gallery.flagged(result, 36), gallery.sample(result, max_tiles=128)
    embedder = Embedder(result, flagged + sample, edge=160, total_bytes=1_000_000)
    return _render("inline.html", result, flagged, sample, embedder)


def _render(
    template: str,
    result: Result,
    flagged: list[gallery.Strip],
    sample: list[gallery.Strip],
    embedder: Embedder,
) -> str:
    rules = []
    for rule in raised_rules(result):
        strips = [strip for strip in flagged if strip.rule == rule.name]
        counts = result.summary["rules"][rule.name]
        # Findings about the whole dataset have no picture.
        remarks = [] if counts["rows"] else examples(result, rule, 5)
        rules.append({"text": rule, "counts": counts, "strips": strips, "remarks": remarks})
    return (
        _environment()
        .get_template(template)
        .render(
            result=result,
            summary=result.summary,
            rules=rules,
            sample=sample,
            picture=embedder.picture,
            caption=lambda tile: caption(result, tile),
            row_name=lambda row: row_name(result, row),
        )
    )


def _shown(value: Any) -> Any:
    """Every value passes here, so none can be unbounded or hold a control code."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return text.short_sentence(value, _LONGEST_TEXT)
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
    environment.globals.update(wording=wording, charts=charts, counted=text.counted)
    environment.filters.update(name=text.short_name, number="{:,}".format)
    return environment
