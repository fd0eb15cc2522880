"""Masks that no column and no flag names, in a folder beside the images."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace

from preflight.infer.partners import unread_masks
from preflight.infer.paths.nearby_masks import NearbyMasks, find_nearby_masks, split_store
from preflight.infer.paths.placement import Placement
from preflight.infer.paths.row_sample import PROBED_ROWS, RowSample
from preflight.infer.paths.search import Search
from preflight.infer.paths.templates import STEM, Field, Template
from preflight.model.vocabulary.words import only_says_pictures
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import Location, is_url

_RELATED_COLUMNS = 50


def guess_masks(search: Search, image: Placement, others: Iterable[Placement]) -> Placement | None:
    """The placement of the masks beside these images, unless another role has those files."""
    table, known = search.sample.table, search.sample.known
    # The whole sample is not worth reading for a set without masks.
    few = Search(RowSample(table, known, 2 * PROBED_ROWS), search.tree)
    rows = few.sample.probed_rows(image.column, 2 * PROBED_ROWS)
    nearby = _find(few, few.paths(image, rows))
    if not nearby:
        return None
    masks = replace(image, masks=nearby, unread=tuple(unread_masks(nearby.unread)))
    paths = few.paths(masks, rows)
    mask_paths = set(paths) - {""}
    if not mask_paths or any(mask_paths.intersection(few.paths(each, rows)) for each in others):
        return None
    if template := _template(few.sample, image, rows, paths):
        plain = Placement(template, image.column, unread=masks.unread)
        every = search.sample.probed_rows(image.column, len(table))
        if search.paths(plain, every) == search.paths(masks, every):
            return plain
    return masks


def _find(search: Search, paths: list[str]) -> NearbyMasks | None:
    root = search.tree.root
    paths = [path for path in paths if path and not is_url(path)]
    if not paths:
        return None
    store = split_store(paths[0])[0]
    images = list(dict.fromkeys(split_store(path)[1] for path in paths))

    top = tuple(root.replace("\\", "/").rstrip("/").split("/"))
    # Absolute paths into the root must not lead further out of it than relative ones.
    is_part = only_says_pictures(top[-1])
    root_prefix = "/".join(top) + "/"
    is_fenced = not is_part and any(each.startswith(root_prefix) for each in images)

    def is_fenced_off(place: PathParts) -> bool:
        is_above_root = 0 < len(place) < len(top) and top[: len(place)] == place
        return is_fenced and is_above_root

    def list_folders(folders: list[PathParts]) -> list[Listing | None]:
        places = [(store, *folder) if store else folder for folder in folders]
        listings = search.tree.listings(places)
        return [None if is_fenced_off(place) else listings[place] for place in places]

    is_plain = Location.parse(root).is_on_disk and not store and not posixpath.isabs(paths[0])
    return find_nearby_masks(images, list_folders, top[-1] if is_plain and is_part else "")


def _template(
    sample: RowSample, image: Placement, rows: list[int], paths: list[str]
) -> Template | None:
    """A template that gives these paths of the rows, if there is one.

    It is built from the left: a column where every path goes on with its cell, or else a letter.
    """
    fields = [part for part in image.template.parts if isinstance(part, Field)]
    related = range(min(len(sample.columns), _RELATED_COLUMNS))
    for column in dict.fromkeys([image.column, *related]):
        fields += [Field(column), Field(column, (STEM,))]
    cells = sample.cells({field.column for field in fields}, rows)
    texts = {}
    for field in fields:
        values = field.apply(cells[field.column])
        if all(values) and (len(set(values)) > 1 or field.column == image.column):
            texts[field] = values
    parts: list[str | Field] = []
    while any(paths):
        fitting = [field for field in texts if all(map(str.startswith, paths, texts[field]))]
        if fitting:
            longest = max(fitting, key=lambda field: sum(map(len, texts[field])))
            parts.append(longest)
            paths = list(map(str.removeprefix, paths, texts[longest]))
        elif len({path[:1] for path in paths}) == 1 and paths[0][0] != "*":
            parts.append(paths[0][0])
            paths = [path[1:] for path in paths]
        else:
            return None
    template = Template.joining(parts)
    return template if image.column in template.columns else None
