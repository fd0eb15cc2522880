"""The numbers behind the page's plots and tables. The templates draw them."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from preflight.model.result import Result
from preflight.model.samples import NO_ITEM
from preflight.model.summary import Summary
from preflight.outputs.sentences import class_totals

_BARS, _CLASSES, _SPLITS = 8, 40, 10
_PLOT_CELLS = 40


class Bar(NamedTuple):
    name: str
    length: float  # In percent of the room.
    value: str


def count_bars(counts: Mapping[str, int], total: int) -> list[Bar]:
    ranked = sorted(counts.items(), key=lambda item: -item[1])[:_BARS]
    if rest := total - sum(count for _, count in ranked):
        ranked.append(("others", rest))
    return [Bar(name or "unnamed", round(100 * n / total, 1), f"{n:,}") for name, n in ranked]


class Scatter(NamedTuple):
    width: int  # Where the axes end, in pixels of the images.
    height: int
    dots: list[tuple[float, float, float]]  # Across and up from 0 to 1, and the radius.


def size_scatter(result: Result, role_name: str) -> Scatter:
    """Width against height. Files that fall together are one larger dot, so the plot is bounded."""
    role = next(role for role in result.roles if role.name == role_name)
    records = result.facts.records
    named = np.zeros(len(records), bool)
    named[role.items[role.items != NO_ITEM]] = True
    named &= records["whole"]
    widths, heights = records["width"][named], records["height"][named]
    right, top = int(widths.max(initial=1)), int(heights.max(initial=1))
    across = np.rint(widths / right * _PLOT_CELLS).astype(np.int64)
    up = np.rint(heights / top * _PLOT_CELLS).astype(np.int64)
    cells, counts = np.unique(across * (_PLOT_CELLS + 1) + up, return_counts=True)
    radii = 2.5 + 5.5 * np.sqrt((counts - 1) / max(counts.max(initial=1), 10))
    dots = [
        (cell // (_PLOT_CELLS + 1) / _PLOT_CELLS, cell % (_PLOT_CELLS + 1) / _PLOT_CELLS, radius)
        for cell, radius in zip(cells.tolist(), radii.round(1).tolist(), strict=True)
    ]
    return Scatter(right, top, dots)


class ClassTable(NamedTuple):
    splits: list[str]
    lines: list[tuple[str, list[tuple[int, int]]]]  # Before and after, for each split.
    is_partial: bool


def class_table(summary: Summary) -> ClassTable:
    """Where there are too many classes, those that cleaning cut most are shown."""
    totals = class_totals(summary)
    shown = set(
        sorted(totals, key=lambda name: totals[name][1] / max(totals[name][0], 1))[:_CLASSES]
    )
    splits = list(summary.classes)[:_SPLITS]

    def counts(split: str, label: str) -> tuple[int, int]:
        found = summary.classes[split].get(label)
        return (found.before, found.after) if found else (0, 0)

    lines = [(name, [counts(split, name) for split in splits]) for name in totals if name in shown]
    return ClassTable(splits, lines, len(shown) < len(totals) or len(summary.classes) > _SPLITS)


def settings_lines(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in settings.items()
        if value not in (None, "", [], {}, ())
    ]
