"""The pictures of a folder as samples. Its folders may be classes, splits and roles."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import groupby

from preflight.errors import PreflightError
from preflight.infer.class_folders import places_of
from preflight.infer.partners import unread_masks
from preflight.message import FilePath, Message, Option, Text
from preflight.model.issues import Issue
from preflight.model.vocabulary.files import split_extension
from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import is_like_pictures
from preflight.model.wording import counted, quoted, quoted_paths, shorten
from preflight.readers.folders.strays import find_strays
from preflight.readers.protocol import Folder, Input
from preflight.readers.sample_list import SampleList
from preflight.storage.file_index import FileIndex, folder_of, folder_parts
from preflight.storage.listing import Listing, PathParts

_MANY_PARTNERS = 3
_MOST_ROLES = 4  # More folders of like pictures are classes, filmed in one place.


class ImageTree:
    def __init__(self, at: Input, folder: Folder, outsiders: Container[str] = ()) -> None:
        self._folder, self._files = folder, at.files
        self._listings = _complete_listings(folder.index)
        self.pictures, self.partners = at.pictures, at.partners
        self._outsiders = outsiders
        self._images = [image for image in at.partners.images if image not in outsiders]
        self._names = {
            folder_parts(top): [image[len(top) :] for image in images]
            for top, images in groupby(self._images, folder_of)
        }
        columns = self.partners.columns
        paired = {folder_of(image) for column in columns for image in column.files}
        self._places = places_of(self._names, set(map(folder_parts, paired)))

    def rows(self) -> SampleList:
        images = self._images
        places = [self._places[folder] for folder, names in self._names.items() for _ in names]
        labels, splits = [each.label for each in places], [each.split for each in places]
        rows = SampleList(list(images), labels, splits)
        for column in self.partners.columns:
            rows.add_partner(column.kind, [column.files.get(image, "") for image in images])
        return rows

    def expect_partners(self, rows: SampleList) -> None:
        """Fill in where absent partners should be, once the tables have given the splits."""
        if not self.partners.columns:
            return
        # Only some classes may have masks, as only the faulty parts have in anomaly detection.
        groups, present = list(zip(rows.labels, rows.splits, strict=True)), set(self.pictures)
        for column, cells in zip(self.partners.columns, rows.partners.values(), strict=False):
            expected = column.paths(rows.paths, groups, present)
            cells[:] = [cell or path for cell, path in zip(cells, expected, strict=True)]

    def needs_no_label(self, image: str, split: str) -> bool:
        """It lies apart from the class folders, as a test set or a README's figure does."""
        is_beside_classes = folder_parts(folder_of(image)) in self._class_parents
        return not is_beside_classes and split_of(split) not in ("train", "val")

    def home_of(self, top: str) -> PathParts:
        """The folder itself or, if it is a class, the one that holds the classes."""
        folder = folder_parts(top)
        return self._places[folder].home if folder in self._places else folder

    def is_among_classes(self, top: str) -> bool:
        """Whether a loader of class folders reads this folder, or passes over it in silence."""
        folder = folder_parts(top)
        return any(folder[:end] in self._class_parents for end in range(len(folder) + 1))

    @cached_property
    def _class_parents(self) -> set[PathParts]:
        return {place.home for place in self._places.values() if place.label}

    def issues(self) -> Iterator[Issue]:
        item = self._folder.item
        orphan = Message(
            "No image goes with this file.", remedy="Restore the image, or remove the file."
        )
        for path in self.partners.orphans:
            yield Issue("orphan-annotation", orphan, path=item(path))
        yield from unread_masks(list(map(item, self.partners.unread)))

    def notes(self) -> Iterator[Text]:
        if previews := self.partners.previews:
            count = counted(len(previews), "picture")
            lead = f"Taken for previews of the images, and not checked: {count}, such as "
            yield Message(lead, FilePath(shorten(previews[0])), ".")
        labels = {place.label for place in self._places.values()}
        outer = {folder[-1] for folder in self._class_parents if folder}
        outer = {name for name in outer if not is_like_pictures(name) and not split_of(name)}
        if len(outer) > 1 or not outer.isdisjoint(labels):
            yield (
                "The innermost folders were read as the classes. ImageFolder and Keras would take "
                f"outer ones, such as {quoted(sorted(outer))}."
            )
        yield from self._several_sets()
        yield from self._may_be_classes()
        may_be_roles = len(labels) <= _MOST_ROLES
        images = set(self._images if self.partners.lookalikes and may_be_roles else ())
        for image, other in list(filter(images.issuperset, self.partners.lookalikes))[:1]:
            yield _second_reading(image, other)

    def _may_be_classes(self) -> Iterator[Text]:
        """Kinds of noise or of weather are often made from one set of photos."""
        columns = self.partners.columns
        if len(columns) >= _MANY_PARTNERS and all(each.kind != "mask" for each in columns):
            image = next(iter(columns[0].files))
            paths = [image, *(each.files.get(image, "") for each in columns)]
            tops = sorted(set(map(posixpath.dirname, paths)))
            if len(tops) == len(paths) and len(set(map(posixpath.dirname, tops))) == 1:
                yield Message(
                    "The files of one name in ",
                    quoted_paths(tops),
                    " were read as one sample.",
                    remedy=["If those folders are classes, pass ", Option("files_only", True), "."],
                )

    def _several_sets(self) -> Iterator[Text]:
        splits = defaultdict(set)
        for place in self._places.values():
            if place.top is not None:
                splits["/".join(place.top) or "."].add(place.split)
        tops = sorted(top for top in splits if len(splits[top]) > 1)
        if len(tops) > 1:
            yield Message(
                f"{len(tops):,} folders have splits of their own, and were checked as one set: ",
                quoted_paths(tops),
                ".",
                remedy="If you train on one of them, check that folder alone.",
            )

    def strays(self) -> list[Issue]:
        pictures = (path for path in self.pictures if path not in self._outsiders)
        with_pictures = map(folder_parts, set(map(folder_of, pictures)))
        filled = [*with_pictures, *filter(self._holds_outputs, self._listings)]
        accounted = {folder[:end] for folder in filled for end in range(len(folder) + 1)}
        classes = [top for top, place in self._places.items() if top[-1:] == (place.label,)]
        found = find_strays(classes, self._listings, accounted, self._list)
        return [Issue("stray-entry", message, path="/".join(folder)) for folder, message in found]

    def _holds_outputs(self, folder: PathParts) -> bool:
        top = "".join(f"{name}/" for name in folder)
        return (
            "report.json" in self._listings[folder].files and "report.json" not in self._files[top]
        )

    def _list(self, folders: list[PathParts]) -> list[Listing | None]:
        listings = self._folder.index.listings(folders)
        return [listings[folder] for folder in folders]


def _second_reading(image: str, other: str) -> Message:
    first, second = (posixpath.dirname(path) or "." for path in (image, other))
    extension = split_extension(other)[1]
    template = f"{posixpath.relpath(second, first)}/{{path.stem}}{extension}"
    return Message(
        FilePath(shorten(first)),
        " and ",
        FilePath(shorten(second)),
        " hold pictures of the same names, which may be pairs. Each picture was read as a sample.",
        remedy=[
            "If so, check ",
            FilePath(shorten(first)),
            " with ",
            Option("target", template),
            ".",
        ],
    )


def _complete_listings(index: FileIndex) -> dict[PathParts, Listing]:
    """Refuse a folder that cannot be listed, since its images would be lost without a word."""
    listings = {}
    for folder, listing in index.walk().items():
        if listing is None:
            name = FilePath(shorten(index.at("/".join(folder))))
            raise PreflightError(
                "The folder ", name, " cannot be listed.", remedy="Check its permissions."
            )
        listings[folder] = listing
    return listings
