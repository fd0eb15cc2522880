"""Stores as a manifest: a row for each record, and a column for each field."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from urllib.parse import unquote

import numpy as np

from preflight.errors import PreflightError
from preflight.model.dataset import Dataset, column_index
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.observations import Observation
from preflight.model.stores import COUNT_MISMATCH, UNREAD_LABELS, StoreFault
from preflight.model.vocabulary import names_image, split_words
from preflight.model.wording import counted, quoted, shorten
from preflight.readers.annotations.annotated_set import Origin
from preflight.readers.annotations.folder import Folder
from preflight.readers.annotations.recognise import annotated_or
from preflight.readers.declared import BY_INDEX, FIRST_COLUMNS
from preflight.readers.image_folder import read_archive
from preflight.readers.named import Named
from preflight.readers.picture_fields import (
    EITHER,
    are_labels,
    are_masks,
    choose_image,
    items_of,
    picture_fields,
)
from preflight.readers.stores import faults, unchecked
from preflight.readers.stores.boxes import with_objects
from preflight.readers.stores.partners import Partner, cells_of, find_partner, without_partners
from preflight.readers.stores.shards import Shard, Shards
from preflight.readers.stores.splits import split_of, withheld_labels
from preflight.readers.tables.delimited import compose
from preflight.storage.catalogue import ONE_PICTURE_EACH, Catalogue, Field
from preflight.storage.locations import inside, join, parent
from preflight.storage.storage import Storage
from preflight.storage.webdataset import as_samples

_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PROBED_CELLS = 20
_MOST_NEAR_MISSES = 3
_NO_RAW_PIXELS = "Raw pixels are not read, only files such as JPEGs and PNGs."


def read_stores(
    name: str, location: str, shards: Shards, named: Named, storage: Storage
) -> Dataset:
    if not shards.opened:
        store, failure = next(iter(shards.broken.items()))
        raise PreflightError(
            f"Cannot read {name if len(shards.broken) == 1 else store}. {failure.message}"
        )
    own, set_aside = without_partners(shards, named)
    shards = shards._replace(opened=list(_as_records(own, named)))
    if any(shard.catalogue.fields for shard in shards.opened):
        dataset = _Records(name, shards, named, storage).dataset(location)
    else:
        dataset = _read_archives(name, location, shards, storage)
    dataset.root = dataset.root or shards.root
    dataset.store_faults += faults.of_shards(shards)
    _account_for_stores(dataset, shards.opened, set_aside)
    catalogues = [shard.catalogue for shard in shards.opened]
    dataset.notes += dict.fromkeys(
        str(note) for each in catalogues for note in each.notes_and_refusals
    )
    return dataset


def _account_for_stores(dataset: Dataset, shards: list[Shard], set_aside: list[Shard]) -> None:
    """Says which stores give no rows, and warns of those that hold pictures or labels."""
    row_counts = Counter(dataset.column(0)) if len(shards) > 1 else {shards[0].name: len(dataset)}
    for shard in shards:
        dataset.store_faults += unchecked.of_archive(shard, gives_rows=shard.name in row_counts)
    if idle := [shard.name for shard in shards if shard.name not in row_counts]:
        dataset.notes.append(f"No picture was found in {quoted(idle)}.")
    if set_aside:
        dataset.notes.append(
            f"These stores are skipped: {quoted([each.name for each in set_aside])}. "
            "Name one that pairs with the rows as --mask, --target or --label."
        )
        counts = {len(dataset), *row_counts.values()}
        dataset.store_faults += unchecked.of_set_aside(set_aside, counts)


def _as_records(shards: list[Shard], named: Named) -> Iterator[Shard]:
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


def stays_a_table(shard: Shard, named: Named, storage: Storage) -> bool:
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


def _read_archives(name: str, location: str, shards: Shards, storage: Storage) -> Dataset:
    """A row for each picture, as for a folder."""
    archives = [each for each in shards.opened if any(map(names_image, each.catalogue.members))]
    if not archives:
        damage = shards.opened[0].catalogue.damage
        raise PreflightError(
            f"Cannot read {name}. {damage}"
            if damage
            else f"{name} holds no record, and no file with an image's extension. "
            "Give the folder or the store of the images, or a manifest that lists them. "
            "A store inside a store must be unpacked first."
        )
    parts = [read_archive(each.name, each.location, storage) for each in archives]
    dataset: Dataset = parts[0]
    if archives[0].location == location and dataset.column(0)[0] == archives[0].name:
        dataset.name = name
    else:
        rows = (
            [shard.name, *cells[1:]]
            for shard, part in zip(archives, parts, strict=True)
            for cells in part.cells(np.arange(len(part)))
        )
        dataset = _compose(name, location, parts[0].columns, rows)
    first = archives[0]
    origin = Origin(
        name, location, Folder(inside(first.location), storage), first.name, shards.root
    )
    if (annotated := annotated_or(lambda: dataset, origin)) is not dataset:
        if len(archives) == 1:
            return annotated
        message = "Its annotations are not checked. Name one archive at a time."
        dataset.store_faults.append(StoreFault(UNREAD_LABELS, first.name, message))
    if len(archives) > 1:
        dataset.folder_prefix = None
    # The lines for a tar that repeats a name also fit the others.
    fitting = next((each for each in archives if each.catalogue.repeated), first)
    dataset.recipe = fitting.catalogue.recipe.replace("IMAGE", "path")
    return dataset


def _compose(
    name: str, location: str, columns: list[str], rows: Iterator[Sequence[str]]
) -> Dataset:
    dataset = compose(name, location, chain([columns], rows), has_header=True)
    dataset.lines, dataset.kind = None, "the records of a store"
    return dataset


class _Records:
    def __init__(self, name: str, shards: Shards, named: Named, storage: Storage) -> None:
        self._name = name
        self._shards = shards.opened
        catalogues = [shard.catalogue for shard in shards.opened]
        self._known = list(dict.fromkeys(each for own in catalogues for each in own.fields))
        pictures = picture_fields(catalogues)
        texts = [*named.image, *named.mask, *named.target]
        for text in [*texts, named.label or ""]:
            if why := catalogues[0].refused.get(text):
                raise PreflightError(f"Cannot read '{shorten(text, 40)}' of {name}. {why}")
        self._roles = [field for text in texts if (field := self._field(text)) is not None]
        self._label = self._field(named.label) if named.label else None
        labels = (each.fields.get(self._label) for each in catalogues if self._label)
        if any(field and field.values is None for field in labels):
            raise PreflightError(
                f"The field '{shorten(self._label or '')}' of {name} holds no labels that "
                "preflight reads, which are numbers, text or short lists. Name another."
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
        self._withheld = withheld_labels(self._shards, plain, self._label)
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

    def _checked_fields(self, named: Named) -> set[str]:
        """The fields of pictures that have a role, and the stated label."""
        checked = [*self._roles, self._image or "", self._label or ""]
        if not named.image and not named.mask:
            checked += filter(are_masks, self._pictures)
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

    def dataset(self, location: str) -> Dataset:
        fields = self._shown_fields()
        splits = self._splits()
        columns = [
            *FIRST_COLUMNS,
            *map(_column_name, fields),
            *["split"] * bool(splits),
            *self._partners,
        ]
        rows = chain.from_iterable(self._rows(fields, splits))
        dataset = _compose(self._name, location, columns, rows)
        dataset.store_faults += self._faults(fields)
        unlabelled = np.repeat(list(map(bool, self._withheld)), self._counts)
        lost = (
            each
            for each in dataset.store_faults
            if each.rule in (Observation.DAMAGED_STORE, COUNT_MISMATCH)
        )
        unlabelled[[each.row for each in lost if each.row >= 0]] = True
        dataset.unlabelled_rows = np.flatnonzero(unlabelled)
        if self._image == "":
            dataset.templates[1] = BY_INDEX
        first = next((each for each in self._shards if each.catalogue.fields), self._shards[0])
        filled = (each for each, count in zip(self._shards, self._counts, strict=True) if count)
        if len(recipes := {each.catalogue.recipe for each in filled}) == 1:
            dataset.recipe = recipes.pop().replace('"IMAGE"', json.dumps(self._image))
        if (
            self._image
            and first.catalogue.is_shard
            and not first.catalogue.keys
            and not self._shows_pictures
        ):
            dataset.notes.append(f"'{shorten(self._image, 40)}' holds no picture. {_NO_RAW_PIXELS}")
        used = {part for each in fields for part in (each, *each.split(EITHER))}
        used.update(first.catalogue.refused)  # Each of those has a note of its own.
        if skipped := [each for each in self._known if each and each not in used]:
            dataset.notes.append(f"These fields are skipped: {quoted(skipped)}.")
            dataset.notes += islice(self._near_misses(skipped), _MOST_NEAR_MISSES)
        return dataset

    def _near_misses(self, skipped: list[str]) -> Iterator[str]:
        """An array of nearly the pictures' length may be their partner, and out of step."""
        own = [name for name in skipped if split_words(name) == split_words(self._image or "")]
        for shard, count in zip(self._shards, self._counts, strict=True):
            for name in filter(shard.catalogue.fields.__contains__, own):
                length = shard.catalogue.fields[name].length
                if length != count and unchecked.is_near(length, count):
                    yield (
                        f"{shorten(shard.name)} has {counted(count, 'row')}, but {quoted([name])} "
                        f"has {length:,}. If they belong together, they are out of step: "
                        "name it with --label, --mask or --target."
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
        splits = list(map(split_of, self._shards))
        is_telling = len(set(splits) - {""}) > 1 and column_index(self._known, "split") is None
        return splits if is_telling else []

    def _rows(self, fields: list[str], splits: list[str]) -> Iterator[Iterator[Sequence[str]]]:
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
            yield zip(repeat(shard.name), map(str, range(count)), *columns)
            first += count

    def _faults(self, shown: list[str]) -> Iterator[StoreFault]:
        used = {*self._roles, self._label or "", *filter(are_labels, shown)}
        # A mask of another length is no column, and so gets no role.
        columns = {part for name in shown for part in (name, *name.split(EITHER))}
        checked = self._checked & columns
        first = 0
        for shard, count, withheld in zip(self._shards, self._counts, self._withheld, strict=True):
            yield from unchecked.of_fields(shard, count, self._image or "", checked)
            yield from faults.of_records(shard, first, count, self._image or "", used)
            for name in dict.fromkeys([*self._roles, *filter(None, [self._label])]):
                if name in shard.catalogue.fields and not shard.catalogue.keys:
                    yield from faults.of_counts(shard, name, count, first)
            if self._label and self._label not in withheld:
                yield from faults.of_labels(shard, self._label, first, count)
            first += count
        for partner in self._partners.values():
            yield from faults.of_counts(partner.shard, partner.field, first)
            yield from faults.of_records(partner.shard, 0, first, partner.field, ())
            yield from faults.of_unread(partner.shard.name, partner.shard.catalogue)


def _no_pictures(name: str, catalogue: Catalogue, fields: list[str]) -> PreflightError:
    remedies = list(map(str, catalogue.notes_and_refusals))
    fields = [each for each in fields if each not in catalogue.refused]
    if any(fields):
        names = ", ".join(shorten(each, 40) for each in fields[:12])
        remedies.insert(0, f"Name it with --image. Its fields are: {names}.")
    if catalogue.is_shard and not all(field.is_plain for field in catalogue.fields.values()):
        remedies.append(_NO_RAW_PIXELS)
    if catalogue.is_one_sample and not catalogue.refused:
        remedies.append(str(ONE_PICTURE_EACH))
    return PreflightError(f"No field of {name} holds a picture for each row. {' '.join(remedies)}")


def _column_name(field: str) -> str:
    return f"record.{field}" if field.strip().casefold() in FIRST_COLUMNS else field
