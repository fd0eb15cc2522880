"""Stores as the manifest: one store, a pattern of shards, or a folder of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.infer.paths.known import Known
from preflight.message import FilePath, Message, Option, Text
from preflight.model.dataset import Dataset
from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.settings import Settings
from preflight.model.vocabulary.files import names_image
from preflight.readers.building import from_table, listing_table
from preflight.readers.folders import reader as folder
from preflight.readers.folders.image_tree import ImageTree
from preflight.readers.manifest_file import ManifestFile
from preflight.readers.protocol import Folder, Input
from preflight.readers.stores import faults, shards, unchecked
from preflight.readers.stores.cleaned import item_template
from preflight.readers.stores.paired_stores import without_partners
from preflight.readers.stores.records import RecordFields, as_records, stays_a_table
from preflight.readers.stores.shards import Shard, Shards, quoted_stores
from preflight.storage.file_index import FileIndex
from preflight.storage.finder import container_kind
from preflight.storage.locations import Location, inside


def detect(at: Input) -> Shards | None:
    if at.location is None or (at.folder and at.folder.archive):
        return None
    root = at.options.root
    if at.folder:
        return _shards_in_folder(at, at.location)
    if at.file:
        return _store_in_file(at, at.file, at.location)
    if not shards.is_glob(at.location):
        return shards.one_store(at.location.rstrip("/"), root, at.here)
    found = shards.matching(at.location, root, at.here)
    if not found.opened and not found.broken:
        raise PreflightError(
            "The pattern ",
            FilePath(at.name),
            " matches no store.",
            remedy="Correct it, or give a folder of images.",
        )
    return found


def _shards_in_folder(at: Input, location: str) -> Shards | None:
    found = shards.in_folder(location, at.options.root, at.here)
    if found.opened or found.broken:
        return found
    if found.set_aside:
        raise PreflightError(
            FilePath(at.name),
            " holds no file with an image's extension, and no store of many pictures.",
            remedy=[
                "Name one store or, if each is one sample, list them in a table and give ",
                Option("image", "{file}"),
                ", or '{file}::image' for an array inside.",
            ],
        )
    return None


def _store_in_file(at: Input, file: ManifestFile, location: str) -> Shards | None:
    """Open a file as a store, unless it is a workbook, a table of paths, or inside a store."""
    if Location.parse(location).member is not None:
        return None
    if not file.is_parquet and container_kind(file.source) is None:
        return None
    if file.is_zip and (
        file.suffix == ".xlsx" or "[Content_Types].xml" in (at.here.members(location) or ())
    ):
        return None
    found = shards.one_store(location, at.options.root, at.here)
    if file.is_parquet and (
        not found.opened or stays_a_table(found.opened[0], at.options, at.here)
    ):
        return None
    return found


def read(found: Shards, at: Input) -> Dataset:
    if not found.opened:
        store, failure = next(iter(found.broken.items()))
        name = at.name if len(found.broken) == 1 else store
        raise PreflightError("Cannot read ", FilePath(name), ". ", failure.message)
    with_rows, set_aside = without_partners(found, at.options)
    found = found._replace(opened=list(as_records(with_rows, at.options)))
    if any(shard.catalogue.fields for shard in found.opened):
        dataset = RecordFields(at, found).dataset()
    else:
        dataset = _read_archives(at, found)

    row_counts = Counter(dataset.table.column(0))
    issues = [*dataset.issues, *faults.of_shards(found)]
    for shard in found.opened:
        issues += unchecked.of_archive(shard, gives_rows=shard.name in row_counts)
    issues += unchecked.of_set_aside(set_aside, {len(dataset.table), *row_counts.values()})
    idle = [shard.name for shard in found.opened if shard.name not in row_counts]
    notes = [*dataset.notes, *_notes(found.opened, idle, set_aside)]
    return replace(dataset, issues=issues, notes=list(dict.fromkeys(notes)))


def _notes(opened: list[Shard], idle: list[str], set_aside: list[Shard]) -> Iterator[Text]:
    if idle:
        yield Message("No picture was found in ", quoted_stores(idle), ".")
    if set_aside:
        yield Message(
            "These stores are skipped: ",
            quoted_stores([each.name for each in set_aside]),
            ".",
            remedy=[
                "Name one that pairs with the rows as ",
                Option("mask"),
                ", ",
                Option("target"),
                " or ",
                Option("label"),
                ".",
            ],
        )
    for shard in opened:
        yield from shard.catalogue.notes_and_refusals


def _read_archives(at: Input, found: Shards) -> Dataset:
    """One archive is read as the folder that it holds. Several give a row for each picture."""
    archives = [each for each in found.opened if any(map(names_image, each.catalogue.members))]
    if not archives:
        damage = found.opened[0].catalogue.damage
        if damage:
            raise PreflightError("Cannot read ", FilePath(at.name), ". ", damage)
        raise PreflightError(
            FilePath(at.name),
            " holds no record, and no file with an image's extension.",
            remedy="Give the folder or the store of the images, or a manifest that lists them. "
            "A store inside a store must be unpacked first.",
        )

    def as_folder(archive: Shard) -> Input:
        index = FileIndex(inside(archive.location), at.here)
        return replace(at, file=None, folder=Folder(index, archive.name, found.root))

    first = as_folder(archives[0])
    if len(archives) == 1:
        dataset = at.read_again(first)
    else:
        dataset = _joined_archives(at, list(map(as_folder, archives)), found.root)
        alone = at.read_again(replace(first, options=Settings(root=at.options.root)))
        if alone.kind != folder.KIND:
            message = Message(
                "Its annotations are not checked.", remedy="Name one archive at a time."
            )
            unread = Issue(UNREAD_LABELS, message, path=archives[0].name)
            dataset = replace(dataset, issues=[*dataset.issues, unread])
    if dataset.kind != folder.KIND:
        return dataset
    # The lines for a tar that repeats a name, or for a zip with odd names, also fit the others.
    longest = max(archives, key=lambda each: len(each.catalogue.recipe))
    fitting = next((each for each in archives if each.catalogue.repeated), longest)
    return replace(dataset, recipe=fitting.catalogue.recipe.replace("IMAGE", "path"))


def _joined_archives(at: Input, inputs: list[Input], root: str) -> Dataset:
    stores: list[str] = []
    cells: list[list[str]] = [[], [], []]
    for each in inputs:
        assert each.folder is not None
        files_only = replace(each, options=replace(each.options, files_only=True))
        rows = ImageTree(files_only, each.folder).rows()
        columns = rows.paths, rows.labels, rows.splits
        stores += [each.folder.archive] * len(columns[0])
        for column, more in zip(cells, columns, strict=True):
            column += more
    known = Known(root, templates={2: item_template(2)})
    return from_table(folder.KIND, listing_table(at, cells, stores), at, known)
