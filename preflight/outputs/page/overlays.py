"""Objects, damage and legends of masks, as the page's script draws them."""

from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from preflight.model.facts import MaskValues
from preflight.model.geometry import Outline
from preflight.model.result import Result
from preflight.outputs.colours import FAULT, class_colour, css, mask_legend
from preflight.outputs.lookup import Lookup, Scene
from preflight.outputs.thumbnails import open_preview
from preflight.rules.pairs import value_name

_STEPS = 1000  # Coordinates are thousandths of a side.
_RUN_SIDE, _POLYGON_POINTS, _LEGEND_KEYS = 256, 120, 40
_ALL_NUMBERS, _BOX_NUMBERS = 1_000_000, 4


def scenes(lookup: Lookup) -> dict[int, Any]:
    """Pack each pictured image's objects, in an equal share of the numbers the page can hold."""
    result, objects = lookup.result, lookup.result.samples.objects
    if objects is None:
        return {}
    packed = {}
    for item in result.previews:
        if scene := lookup.scene(item):
            shapes = _shapes(scene, _ALL_NUMBERS // len(result.previews))
            for shape, outline in zip(shapes[: scene.faulty], scene.outlines, strict=False):
                shape["name"] = f"! {outline.name[:40]} #{objects.id_text(outline.index)[:24]}"
            packed[item] = {
                "turn": scene.orientation,
                "grid": _run_grid(scene.size),
                "shapes": shapes,
                "total": scene.total,
            }
    return packed


def damage(lookup: Lookup) -> dict[int, list[list[int]]]:
    """List the damaged areas of each pictured file."""
    result = lookup.result
    items = filter(result.facts.damage.__contains__, result.previews)
    return {item: (lookup.damage(item) * _STEPS).round().astype(int).tolist() for item in items}


def _shapes(scene: Scene, room: int) -> list[dict[str, Any]]:
    shapes: list[dict[str, Any]] = []
    for place, outline in enumerate(scene.outlines):
        faulty = place < scene.faulty
        polygons = [one[:: len(one) // _POLYGON_POINTS + 1] for one in outline.polygons]
        runs = _runs(outline)
        numbers = sum(one.size for one in polygons) + len(runs)
        if numbers > room and outline.box:
            polygons, runs, numbers = [], [], 0
        if room < 0:
            break
        room -= numbers + _BOX_NUMBERS
        shapes.append(
            {
                "name": outline.name[:40],
                "colour": css(FAULT if faulty else class_colour(scene.classes[place])),
                "faulty": faulty,
                "box": outline.box,
                "polygons": polygons,
                "runs": runs,
            }
        )
    boxed = [shape for shape in shapes if shape["box"]]
    boxes = _in_steps([shape["box"] for shape in boxed], scene.size)
    for shape, box in zip(boxed, boxes, strict=True):
        shape["box"] = box
    converted = _in_steps([one for shape in shapes for one in shape["polygons"]], scene.size)
    for shape in shapes:
        shape["polygons"] = list(islice(converted, len(shape["polygons"])))
    return shapes


def _in_steps(figures: list[Any], size: tuple[int, int]) -> Iterator[list[int]]:
    """Convert the points of boxes or polygons, all in one step."""
    flat = list(map(np.ravel, figures))
    points, sides = np.concatenate([np.empty(0), *flat]).reshape(-1, 2), np.array(size, float)
    steps = np.rint(points.clip(-sides, 2 * sides) * (_STEPS / sides)).astype(int).ravel().tolist()
    for start, end in pairwise(accumulate(map(len, flat), initial=0)):
        yield steps[start:end]


def _run_grid(size: tuple[int, int]) -> list[int]:
    return [max(round(side * min(_RUN_SIDE / max(size), 1)), 1) for side in size]


def _runs(outline: Outline) -> list[int]:
    """Give the runs' starts and ends on a small grid, down its columns, so that they are few."""
    if outline.spans is None:
        return []
    (width, height), (across, down) = outline.frame, _run_grid(outline.frame)
    xs = ((np.arange(across) + 0.5) * width / across).astype(np.int64)
    ys = ((np.arange(down) + 0.5) * height / down).astype(np.int64)
    cells = (xs[:, None] * height + ys).ravel()
    spans = np.column_stack([cells.searchsorted(edges) for edges in outline.spans])
    return list(spans[spans[:, 0] < spans[:, 1]].ravel().tolist())


def mask_legends(result: Result) -> dict[int, list[tuple[str, str]]]:
    """List the values of each pictured mask, with their colours."""
    legends = {}
    for item in filter(result.facts.mask_values.__contains__, result.previews):
        mask = MaskValues.unpack(result.facts.mask_values[item])
        preview = result.previews[item]
        if mask.colour_coded and len(mask.values) == 1 and preview and _is_gray(preview):
            legends[item] = [("drawn from its alpha channel", "")]
            continue
        total, common = int(mask.counts.sum()), np.sort(np.argsort(-mask.counts)[:_LEGEND_KEYS])
        values, counts = mask.values[common].tolist(), mask.counts[common].tolist()
        shares = {
            value_name(value, mask.colour_coded): count / total
            for value, count in zip(values, counts, strict=True)
        }
        shares["other"] = (total - sum(counts)) / max(total, 1)
        legends[item] = [(key.text, css(key.colour)) for key in mask_legend(shares, _LEGEND_KEYS)]
    return legends


def _is_gray(preview: bytes) -> bool:
    return open_preview(preview).mode == "L"
