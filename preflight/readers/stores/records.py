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
from preflight.model.usual_loaders import LayoutKind
from preflight.model.vocabulary.columns import is_annotation_field, is_class_field, is_mask_field
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.splits import spelled_split, split_in_path, split_words
from preflight.model.wording import counted, quoted, shorten
from preflight.readers.building import from_table
from preflight.readers.numbered import count_mismatches
from preflight.readers.protocol import Input
from preflight.readers.stores import faults, unchecked
from preflight.readers.stores.boxes import with_objects
from preflight.readers.stores.cleaned import FIRST_COLUMNS, item_template
from preflight.readers.stores.paired_stores import Partner, cells_of, find_partner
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


def as_records(shards: list[Shard], options: Settings) -> Iterator[Shard]:
    """Give each shard the fields that become columns.

    A plain tar is read as a WebDataset if others beside it are, or if an ending is named.
    """
    are_samples = any(shard.catalogue.keys for shard in shards) or any(
        ending.lower() in IMAGE_EXTENSIONS
        for text in options.image
        for ending in text.split(EITHER)
    )
    for shard in shards:
        catalogue = shard.catalogue
        is_plain_tar = catalogue.members and catalogue.is_shard and not catalogue.keys
        if are_samples and is_plain_tar:
            catalogue = as_samples(catalogue)
        else:
            catalogue = with_objects(_with_partitions(catalogue, shard.name), shard.name)
        yield shard._replace(catalogue=catalogue)


def _with_partitions(catalogue: Catalogue, shard_name: str) -> Catalogue:
    """Add the columns that only a folder's name holds, as in label=cat/part-0.parquet."""
    partitions = _PARTITION.findall(shard_name)
    if not partitions or not catalogue.is_shard or not catalogue.fields:
        return catalogue
    fields = dict(catalogue.fields)
    count = max(field.length for field in fields.values())
    for name, value in partitions:
        cell = "" if value == _NULL_PARTITION else unquote(value)
        fields.setdefault(name, Field(count, [cell] * count, is_plain=True))
    return replace(catalogue, fields=fields)


def stays_a_table(shard: Shard, options: Settings, storage: Storage) -> bool:
    """Whether a Parquet file is a table of paths. Paths that exist win over unnamed pictures."""
    fields = {name: field for name, field in shard.catalogue.fields.items() if field.has_bytes}
    pictures = [name for name in picture_fields([shard.catalogue]) if name in fields]
    refused = shard.catalogue.refused
    if options.image:
        blobs = [name for name, field in fields.items() if field.heads or field.holds_pictures]
        return column_index(blobs, options.image[0]) is None and options.image[0] not in refused
    cells = (each for field in fields.values() for each in (field.values or ())[:_PROBED_CELLS])
    paths = [
        cell for cell in cells if isinstance(cell, str) and names_image(cell) and "://" not in cell
    ]
    roots = (
        [os.path.expanduser(options.root)]
        if options.root
        else [parent(shard.location), os.getcwd()]
    )
    places = [join(root, path) for root in roots for path in paths]
    return not (pictures or refused) or any(storage.files_exist(places))


class RecordFields:
    """The fields of some shards, and which of them have which role."""

    def __init__(self, at: Input, shards: Shards) -> None:
        self._at, self._root = at, shards.root
        self._shards = shards.opened
        options = at.options
        catalogues = [shard.catalogue for shard in shards.opened]
        self._known = list(dict.fromkeys(name for each in catalogues for name in each.fields))
        role_texts = [*options.image, *options.mask, *options.target]
        self._require_readable([*role_texts, options.label or ""])
        self._roles = [field for field in map(self._field, role_texts) if field is not None]
        self._label = self._field(options.label) if options.label else None
        self._require_plain_labels()

        pictures = picture_fields(catalogues)
        self._image = self._image_field(pictures)
        self._shows_pictures = self._image in pictures
        self._pictures = list(dict.fromkeys([*pictures, *self._roles]))
        self._checked = self._checked_fields(options)
        self._counts = [self._count(shard) for shard in self._shards]
        plain = [name for name in self._known if name not in self._pictures]
        self._withheld = _withheld_labels(self._shards, plain, self._label)
        self._partners = self._find_partners(role_texts)

    def _require_readable(self, names: list[str]) -> None:
        for name in names:
            why = self._shards[0].catalogue.refused.get(name)
            if why:
                store = FilePath(self._at.name)
                raise PreflightError(f"Cannot read '{shorten(name, 40)}' of ", store, ". ", why)

    def _require_plain_labels(self) -> None:
        if not self._label:
            return
        fields = (shard.catalogue.fields.get(self._label) for shard in self._shards)
        if any(field and field.values is None for field in fields):
            raise PreflightError(
                f"The field '{shorten(self._label)}' of ",
                FilePath(self._at.name),
                " holds no labels that preflight reads, which are numbers, text or short lists.",
                remedy="Name another field.",
            )

    def _image_field(self, pictures: list[str]) -> str | None:
        """Choose the field of the images. None if the user gave a template or another store."""
        if self._at.options.image:
            return self._field(self._at.options.image[0])
        without_role = [name for name in pictures if name not in self._roles]
        if not without_role:
            raise _no_pictures(self._at.name, self._shards[0].catalogue, self._known)
        return choose_image(self._at.name, without_role)

    def _find_partners(self, role_texts: list[str]) -> dict[str, Partner]:
        """Open the other stores that the options name."""
        options = self._at.options
        texts = [*role_texts, options.label] if options.label else role_texts
        partners = {}
        for text in texts:
            if self._field(text) is not None or "{" in text:
                continue
            for_values = text not in role_texts
            partner = find_partner(text, for_values, options.root or self._root, self._at.here)
            if partner:
                partners[text] = partner
        return partners

    def _field(self, text: str) -> str | None:
        if EITHER in text and any(each in self._known for each in text.split(EITHER)):
            return text
        index = column_index(self._known, text)
        return None if index is None else self._known[index]

    def _checked_fields(self, options: Settings) -> set[str]:
        """Name the fields of pictures that have a role, and the stated label."""
        checked = [*self._roles, self._image or "", self._label or ""]
        if not options.image and not options.mask:
            checked += filter(is_mask_field, self._pictures)
        if any("{" in text for text in (*options.image, *options.mask, *options.target)):
            checked += self._pictures  # A template may name any of them.
        return _with_alternatives(checked)

    def _count(self, shard: Shard) -> int:
        """Count a shard's rows. A record that is cut off counts too."""
        catalogue = shard.catalogue
        if self._image is not None and self._image in catalogue.fields:
            return catalogue.fields[self._image].length
        blamed = (fault.record + 1 for fault in catalogue.faults)
        return max(chain((field.length for field in catalogue.fields.values()), blamed), default=0)

    def dataset(self) -> Dataset:
        at, fields, splits = self._at, self._shown_fields(), self._splits()
        columns = [*FIRST_COLUMNS, *map(_column_name, fields)]
        if splits:
            columns.append("split")
        columns += self._partners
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
        samples = replace(dataset.samples, unlabelled_rows=np.flatnonzero(unlabelled))
        if self._shows_pictures and any(shard.catalogue.keys for shard in self._shards):
            samples = replace(samples, layout=LayoutKind.SHARDS)
        return replace(
            dataset,
            samples=samples,
            issues=[*dataset.issues, *issues],
            notes=[*dataset.notes, *self._notes(fields)],
            recipe=self._recipe(),
        )

    def _recipe(self) -> str:
        """Return Python that reads the kept records, if one reader serves all the shards."""
        filled = (each for each, count in zip(self._shards, self._counts, strict=True) if count)
        recipes = {each.catalogue.recipe for each in filled}
        if len(recipes) != 1:
            return ""
        return recipes.pop().replace('"IMAGE"', json.dumps(self._image))

    def _notes(self, shown: list[str]) -> Iterator[Text]:
        first = next((each for each in self._shards if each.catalogue.fields), self._shards[0])
        has_features = first.catalogue.is_shard and not first.catalogue.keys
        if self._image and has_features and not self._shows_pictures:
            yield f"'{shorten(self._image, 40)}' holds no picture. {_NO_RAW_PIXELS}"
        used = _with_alternatives(shown)
        used.update(first.catalogue.refused)  # Each of those has a note of its own.
        skipped = [name for name in self._known if name and name not in used]
        if skipped:
            yield f"These fields are skipped: {quoted(skipped)}."
            yield from islice(self._near_misses(skipped), _MOST_NEAR_MISSES)

    def _near_misses(self, skipped: list[str]) -> Iterator[Message]:
        """Point out arrays of nearly the pictures' length, which may be out of step with them."""
        split = split_words(self._image or "")
        of_same_split = [name for name in skipped if split_words(name) == split]
        for shard, count in zip(self._shards, self._counts, strict=True):
            for name in filter(shard.catalogue.fields.__contains__, of_same_split):
                length = shard.catalogue.fields[name].length
                if length != count and unchecked.is_near(length, count):
                    yield Message(
                        FilePath(shorten(shard.name)),
                        f" has {counted(count, 'row')}, but {quoted([name])} has {length:,}. "
                        "If they belong together, they are out of step.",
                        remedy=_NAME_ITS_ROLE,
                    )

    def _shown_fields(self) -> list[str]:
        """Choose the columns. A field of another length or split counts only if it is named."""
        split = split_words(self._image or "")

        def fits(name: str) -> bool:
            if split and split_words(name) - split:
                return False
            for shard, count in zip(self._shards, self._counts, strict=True):
                field = shard.catalogue.fields.get(name)
                if field is None:
                    continue
                if field.length != count or not (field.is_plain or name in self._pictures):
                    return False
            return True

        merged = {part for name in self._pictures if EITHER in name for part in name.split(EITHER)}
        named = {*self._roles, self._label}
        names = dict.fromkeys([*self._pictures, *self._known])
        return [
            name
            for name in names
            if name and (name in named or (name not in merged and fits(name)))
        ]

    def _splits(self) -> list[str]:
        """Take each shard's split from its name, if there are several and no field has them."""
        splits = [spelled_split(shard.name) for shard in self._shards]
        is_telling = len(set(splits) - {""}) > 1 and column_index(self._known, "split") is None
        return splits if is_telling else []

    def _cells(self, fields: list[str], splits: list[str]) -> list[list[str]]:
        """Gather the cells of each column, over all the shards."""
        cells: list[list[str]] = []
        first = 0
        for place, (shard, count) in enumerate(zip(self._shards, self._counts, strict=True)):
            columns = [[shard.name] * count, list(map(str, range(count)))]
            for name in fields:
                if name in self._pictures:
                    columns.append(items_of(shard.catalogue, name, count))
                elif name in self._withheld[place]:
                    columns.append([""] * count)
                else:
                    columns.append(cells_of(shard.catalogue.fields.get(name), count))
            if splits:
                columns.append([splits[place]] * count)
            columns += [partner.cells(first, count) for partner in self._partners.values()]
            cells = cells or [[] for _ in columns]
            for column, more in zip(cells, columns, strict=True):
                column += more
            first += count
        return cells

    def _issues(self, shown: list[str]) -> Iterator[Issue]:
        batch_size = self._at.options.batch_size
        used = {*self._roles, self._label or "", *filter(is_annotation_field, shown)}
        # A mask of another length is no column, and so gets no role.
        columns = _with_alternatives(shown)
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


def _with_alternatives(names: list[str]) -> set[str]:
    """Return the names and, of one such as `jpg;png`, each alternative."""
    return {part for name in names for part in (name, *name.split(EITHER))}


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
