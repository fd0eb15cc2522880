"""Stores as a manifest: a row for each record, and a column for each field."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from urllib.parse import unquote

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.paths.known import Known
from preflight.infer.picture_fields import EITHER, choose_image, items_of, picture_fields
from preflight.message import FilePath, Message, Option, Text, joined
from preflight.model.dataset import Dataset
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.issues import COUNT_MISMATCH, Issue
from preflight.model.observations import Observation
from preflight.model.settings import Settings
from preflight.model.table import column_index
from preflight.model.vocabulary import (
    is_annotation_field,
    is_class_field,
    is_mask_field,
    names_image,
    spelled_split,
    split_in_path,
    split_words,
)
from preflight.model.wording import counted, quoted, shorten
from preflight.readers.building import from_table
from preflight.readers.numbered import count_mismatches
from preflight.readers.protocol import Input
from preflight.readers.stores import faults, unchecked
from preflight.readers.stores.boxes import with_objects
from preflight.readers.stores.cleaned import FIRST_COLUMNS, item_template
from preflight.readers.stores.partners import Partner, cells_of, find_partner
from preflight.readers.stores.shards import Shard, Shards
from preflight.readers.tables.columns import ColumnTable
from preflight.storage.catalogue import ONE_PICTURE_EACH, Catalogue, Field
from preflight.storage.locations import join, parent
from preflight.storage.storage import Storage
from preflight.storage.webdataset import as_samples

_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PROBED_CELLS = 20
_MOST_NEAR_MISSES = 3
_NO_RAW_PIXELS = "Raw pixels are not read, only files such as JPEGs and PNGs."
_NAME_ITS_ROLE = Message(
    "Name it with ", Option("label"), ", ", Option("mask"), " or ", Option("target"), "."
)


def as_records(shards: list[Shard], named: Settings) -> Iterator[Shard]:
    """A plain tar is a WebDataset's if others beside it are, or if an ending is named."""
    are_samples = any(shard.catalogue.keys for shard in shards) or any(
        ending.lower() in IMAGE_EXTENSIONS for text in named.image for ending in text.split(EITHER)
    )
    for shard in shards:
        own = shard.catalogue
        is_plain_tar = own.members and own.is_shard and not own.keys
        yield shard._replace(
            catalogue=as_samples(own)
            if are_samples and is_plain_tar
            else with_objects(_with_partitions(own, shard.name), shard.name)
        )


def _with_partitions(catalogue: Catalogue, shard_name: str) -> Catalogue:
    """In label=cat/part-0.parquet, the folder stands for a column that the file leaves out."""
    partitions = _PARTITION.findall(shard_name)
    if not partitions or not catalogue.is_shard or not catalogue.fields:
        return catalogue
    fields = dict(catalogue.fields)
    count = max(field.length for field in fields.values())
    for name, value in partitions:
        cell = "" if value == _NULL_PARTITION else unquote(value)
        fields.setdefault(name, Field(count, [cell] * count, is_plain=True))
    return replace(catalogue, fields=fields)


def stays_a_table(shard: Shard, named: Settings, storage: Storage) -> bool:
    """Of a Parquet file: unless it is the pictures that are named, paths that resolve win."""
    fields = {name: field for name, field in shard.catalogue.fields.items() if field.has_bytes}
    pictures = [name for name in picture_fields([shard.catalogue]) if name in fields]
    refused = shard.catalogue.refused
    if named.image:
        blobs = [name for name, field in fields.items() if field.heads or field.holds_pictures]
        return column_index(blobs, named.image[0]) is None and named.image[0] not in refused
    cells = (each for field in fields.values() for each in (field.values or ())[:_PROBED_CELLS])
    paths = [
        cell for cell in cells if isinstance(cell, str) and names_image(cell) and "://" not in cell
    ]
    roots = (
        [os.path.expanduser(named.root)] if named.root else [parent(shard.location), os.getcwd()]
    )
    places = [join(root, path) for root in roots for path in paths]
    return not (pictures or refused) or any(storage.files_exist(places))


class RecordFields:
    """The fields of some shards, and which of them have which role."""

    def __init__(self, at: Input, shards: Shards) -> None:
        name, named, storage = at.name, at.options, at.here
        self._at, self._root = at, shards.root
        self._shards = shards.opened
        catalogues = [shard.catalogue for shard in shards.opened]
        self._known = list(dict.fromkeys(each for own in catalogues for each in own.fields))
        pictures = picture_fields(catalogues)
        texts = [*named.image, *named.mask, *named.target]
        for text in [*texts, named.label or ""]:
            if why := catalogues[0].refused.get(text):
                raise PreflightError(
                    f"Cannot read '{shorten(text, 40)}' of ", FilePath(name), ". ", why
                )
        self._roles = [field for text in texts if (field := self._field(text)) is not None]
        self._label = self._field(named.label) if named.label else None
        labels = (each.fields.get(self._label) for each in catalogues if self._label)
        if any(field and field.values is None for field in labels):
            raise PreflightError(
                f"The field '{shorten(self._label or '')}' of ",
                FilePath(name),
                " holds no labels that preflight reads, which are numbers, text or short lists.",
                remedy="Name another field.",
            )
        if named.image:
            self._image = self._field(named.image[0])
        elif unnamed := [each for each in pictures if each not in self._roles]:
            self._image = choose_image(name, unnamed)
        else:
            raise _no_pictures(name, catalogues[0], self._known)
        self._shows_pictures = self._image in pictures
        self._pictures = list(dict.fromkeys([*pictures, *self._roles]))
        self._checked = self._checked_fields(named)
        self._counts = [self._count(shard) for shard in self._shards]
        plain = [name for name in self._known if name not in self._pictures]
        self._withheld = _withheld_labels(self._shards, plain, self._label)
        self._partners: dict[str, Partner] = {}
        for text in [*texts, *filter(None, [named.label])]:
            if self._field(text) is None and "{" not in text:
                root = named.root or shards.root
                if partner := find_partner(text, text not in texts, root, storage):
                    self._partners[text] = partner

    def _field(self, text: str) -> str | None:
        if EITHER in text and any(each in self._known for each in text.split(EITHER)):
            return text
        index = column_index(self._known, text)
        return None if index is None else self._known[index]

    def _checked_fields(self, named: Settings) -> set[str]:
        """The fields of pictures that have a role, and the stated label."""
        checked = [*self._roles, self._image or "", self._label or ""]
        if not named.image and not named.mask:
            checked += filter(is_mask_field, self._pictures)
        if any("{" in text for text in (*named.image, *named.mask, *named.target)):
            checked += self._pictures  # A template may name any of them.
        return {part for name in checked for part in (name, *name.split(EITHER))}

    def _count(self, shard: Shard) -> int:
        """A record that is cut may be all that is known of a shard."""
        catalogue = shard.catalogue
        if self._image is not None and self._image in catalogue.fields:
            return catalogue.fields[self._image].length
        blamed = (fault.record + 1 for fault in catalogue.faults)
        return max(chain((field.length for field in catalogue.fields.values()), blamed), default=0)

    def dataset(self) -> Dataset:
        at, fields, splits = self._at, self._shown_fields(), self._splits()
        columns = [*FIRST_COLUMNS, *map(_column_name, fields)]
        columns += ["split", *self._partners] if splits else self._partners
        table = ColumnTable(at.name, at.location, columns, self._cells(fields, splits))
        items = [2 + n for n, name in enumerate(fields) if name in self._pictures]
        if self._image == "":  # The records of a lone array have no field.
            items.append(1)
        known = Known(self._root, templates={column: item_template(column) for column in items})
        dataset = from_table("the records of a store", table, at, known)

        issues = list(self._issues(fields))
        unlabelled = np.repeat(list(map(bool, self._withheld)), self._counts)
        lost = (i.row for i in issues if i.rule in (Observation.DAMAGED_STORE, COUNT_MISMATCH))
        unlabelled[[row for row in lost if row >= 0]] = True
        return replace(
            dataset,
            samples=replace(dataset.samples, unlabelled_rows=np.flatnonzero(unlabelled)),
            issues=[*dataset.issues, *issues],
            notes=[*dataset.notes, *self._notes(fields)],
            recipe=self._recipe(),
        )

    def _recipe(self) -> str:
        """The lines that read the kept records, if one reader serves all the shards."""
        filled = (each for each, count in zip(self._shards, self._counts, strict=True) if count)
        recipes = {each.catalogue.recipe for each in filled}
        return (
            recipes.pop().replace('"IMAGE"', json.dumps(self._image)) if len(recipes) == 1 else ""
        )

    def _notes(self, shown: list[str]) -> Iterator[Text]:
        first = next((each for each in self._shards if each.catalogue.fields), self._shards[0])
        has_features = first.catalogue.is_shard and not first.catalogue.keys
        if self._image and has_features and not self._shows_pictures:
            yield f"'{shorten(self._image, 40)}' holds no picture. {_NO_RAW_PIXELS}"
        used = {part for each in shown for part in (each, *each.split(EITHER))}
        used.update(first.catalogue.refused)  # Each of those has a note of its own.
        if skipped := [each for each in self._known if each and each not in used]:
            yield f"These fields are skipped: {quoted(skipped)}."
            yield from islice(self._near_misses(skipped), _MOST_NEAR_MISSES)

    def _near_misses(self, skipped: list[str]) -> Iterator[Message]:
        """An array of nearly the pictures' length may be their partner, and out of step."""
        own = [name for name in skipped if split_words(name) == split_words(self._image or "")]
        for shard, count in zip(self._shards, self._counts, strict=True):
            for name in filter(shard.catalogue.fields.__contains__, own):
                length = shard.catalogue.fields[name].length
                if length != count and unchecked.is_near(length, count):
                    yield Message(
                        FilePath(shorten(shard.name)),
                        f" has {counted(count, 'row')}, but {quoted([name])} has {length:,}. "
                        "If they belong together, they are out of step.",
                        remedy=_NAME_ITS_ROLE,
                    )

    def _shown_fields(self) -> list[str]:
        """Those of another length or another split count only if they are named."""
        split = split_words(self._image or "")

        def fits(name: str) -> bool:
            if split and split_words(name) - split:
                return False
            pairs = zip(self._shards, self._counts, strict=True)
            own = [(each.catalogue.fields.get(name), count) for each, count in pairs]
            return all(
                field.length == count and (field.is_plain or name in self._pictures)
                for field, count in own
                if field
            )

        merged = {part for name in self._pictures if EITHER in name for part in name.split(EITHER)}
        named = {*self._roles, self._label}
        names = dict.fromkeys([*self._pictures, *self._known])
        return [
            name
            for name in names
            if name and (name in named or (name not in merged and fits(name)))
        ]

    def _splits(self) -> list[str]:
        """From the names of the shards, where they tell several apart and no field does."""
        splits = [spelled_split(shard.name) for shard in self._shards]
        is_telling = len(set(splits) - {""}) > 1 and column_index(self._known, "split") is None
        return splits if is_telling else []

    def _cells(self, fields: list[str], splits: list[str]) -> list[list[str]]:
        """The cells of each column, over all the shards."""
        cells: list[list[str]] = []
        first = 0
        for place, (shard, count) in enumerate(zip(self._shards, self._counts, strict=True)):
            own = shard.catalogue
            columns = [
                items_of(own, name, count)
                if name in self._pictures
                else cells_of(
                    None if name in self._withheld[place] else own.fields.get(name), count
                )
                for name in fields
            ]
            columns += [[splits[place]] * count] if splits else []
            columns += [each.cells(first, count) for each in self._partners.values()]
            columns = [[shard.name] * count, list(map(str, range(count))), *columns]
            cells = cells or [[] for _ in columns]
            for column, more in zip(cells, columns, strict=True):
                column += more
            first += count
        return cells

    def _issues(self, shown: list[str]) -> Iterator[Issue]:
        batch_size = self._at.options.batch_size
        used = {*self._roles, self._label or "", *filter(is_annotation_field, shown)}
        # A mask of another length is no column, and so gets no role.
        columns = {part for name in shown for part in (name, *name.split(EITHER))}
        checked = self._checked & columns
        first = 0
        for shard, count, withheld in zip(self._shards, self._counts, self._withheld, strict=True):
            yield from unchecked.of_fields(shard, count, self._image or "", checked)
            yield from faults.of_records(shard, first, count, self._image or "", used)
            for name in dict.fromkeys([*self._roles, *filter(None, [self._label])]):
                if name in shard.catalogue.fields and not shard.catalogue.keys:
                    yield from count_mismatches(
                        shard.name, shard.catalogue, name, count, batch_size, first
                    )
            if self._label and self._label not in withheld:
                yield from faults.of_labels(shard, self._label, first, count)
            first += count
        for partner in self._partners.values():
            store = partner.shard
            yield from count_mismatches(
                store.name, store.catalogue, partner.field, first, batch_size
            )
            yield from faults.of_records(partner.shard, 0, first, partner.field, ())
            yield from faults.of_unread(partner.shard.name, partner.shard.catalogue)


def _withheld_labels(shards: list[Shard], names: list[str], stated: str | None) -> list[set[str]]:
    """Name each shard's secret labels. A test set gives -1 for them, or has no labels at all."""
    labels = [stated] if stated else list(filter(is_class_field, names))
    tests = [shard for shard in shards if split_in_path(shard.name) == "test"]
    tests_have_labels = any(name in shard.catalogue.fields for shard in tests for name in labels)

    def is_withheld(field: Field | None) -> bool:
        if not tests_have_labels:
            return True
        return bool(field and field.values and all(value == -1 for value in field.values))

    withheld = {
        shard.name: {name for name in labels if is_withheld(shard.catalogue.fields.get(name))}
        for shard in tests
    }
    return [withheld.get(shard.name, set()) for shard in shards]


def _no_pictures(name: str, catalogue: Catalogue, fields: list[str]) -> PreflightError:
    remedies: list[Text] = [note.whole() for note in catalogue.notes_and_refusals]
    fields = [each for each in fields if each not in catalogue.refused]
    if any(fields):
        names = ", ".join(shorten(each, 40) for each in fields[:12])
        remedies.insert(0, Message("Name it with ", Option("image"), f". Its fields are: {names}."))
    if catalogue.is_shard and not all(field.is_plain for field in catalogue.fields.values()):
        remedies.append(_NO_RAW_PIXELS)
    if catalogue.is_one_sample and not catalogue.refused:
        remedies.append(ONE_PICTURE_EACH)
    return PreflightError(
        "No field of ",
        FilePath(name),
        " holds a picture for each row.",
        remedy=joined(" ", remedies),
    )


def _column_name(field: str) -> str:
    return f"record.{field}" if field.strip().casefold() in FIRST_COLUMNS else field
