"""Account for the pictures of a folder that are in no row of its dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from preflight.infer.outsiders import leftovers
from preflight.message import FilePath, Message, Text
from preflight.model.dataset import Dataset
from preflight.model.issues import UNREAD_DATA, Issue
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import is_in_test_set, split_in_path
from preflight.model.wording import counted, shorten
from preflight.readers.protocol import Input, Unread
from preflight.storage.file_index import folder_of


@dataclass(frozen=True)
class OtherPictures:
    set_aside: Sequence[str] = ()  # Spelled as items.
    issues: Sequence[Issue] = ()
    notes: Sequence[Text] = ()

    def added_to(self, dataset: Dataset) -> Dataset:
        return replace(
            dataset,
            set_aside=[*dataset.set_aside, *self.set_aside],
            issues=[*dataset.issues, *self.issues],
            notes=[*dataset.notes, *self.notes],
        )


def other_pictures(kind: str, at: Input, paths: Iterable[str], labels_from: str) -> OtherPictures:
    """For annotations that name these paths. Raises Unread if they are a small part of it all."""
    if at.folder is None:
        return OtherPictures()
    listed = set(paths).intersection(at.pictures)
    others = [image for image in at.pictures if image not in listed]
    left_over = leftovers(listed, others, at.pixels) if listed else set()
    counts = Counter(folder_of(image) for image in others if image not in left_over)
    could_have_labels = [top for top in counts if not _holds_masks(top)]
    # The pool that the set was drawn from also holds pictures that were never labelled.
    pools = set(map(folder_of, left_over))
    rivals = [top for top in could_have_labels if top not in pools and split_in_path(top) != "test"]
    is_outnumbered = sum(counts[top] for top in rivals) > len(listed)
    used = set(map(folder_of, listed))
    is_only_split_set = len(_splits_of(used)) > 1 and not _splits_of(rivals)
    if others and (not listed or (is_outnumbered and not is_only_split_set)):
        covered = counted(len(listed), "image")
        raise Unread(
            labels_from,
            f"It is {kind}, and covers only {covered} here, so it was not read.",
            remedy="Name that file or its folder to check it.",
        )
    # In a folder that the set uses, other images are reported as unlisted.
    unread_folders = sorted(filter(_is_split, set(could_have_labels) - used))
    if is_outnumbered:  # So many pictures may be another set, so the largest folder is named.
        unread_folders.append(max(rivals, key=counts.__getitem__))
    issues = []
    for top in unread_folders:
        message = Message(
            f"The annotations that were read leave out the {counted(counts[top], 'image')} here, "
            "so nothing here is checked or exported.",
            remedy="Check this folder in a run of its own.",
        )
        issues.append(Issue(UNREAD_DATA, message, path=at.folder.item(top.rstrip("/") or ".")))
    reported = used.union(unread_folders)
    previews = set(at.partners.previews if others else ())
    outsiders = [each for each in others if folder_of(each) not in reported or each in previews]
    return replace(set_aside(at, outsiders), issues=issues)


def set_aside(at: Input, outsiders: Sequence[str]) -> OtherPictures:
    """One note accounts for all the pictures that are no part of the dataset."""
    if at.folder is None or not outsiders:
        return OtherPictures()
    count = counted(len(outsiders), "image")
    note = Message(
        f"Not part of it, and not checked: {count} in other folders, such as ",
        FilePath(shorten(outsiders[0])),
        ".",
    )
    return OtherPictures(list(map(at.folder.item, outsiders)), notes=[note])


def foreign_note(at: Input, dataset: Dataset) -> OtherPictures:
    """The files that no reader saw, but for those that a list names all the same."""
    if at.folder is None or not at.foreign:
        return OtherPictures()
    items = sorted(set(map(at.folder.item, at.foreign)).difference(dataset.path_columns[0].paths))
    pictures = list(filter(names_image, items))
    note = Message(
        "Taken for a library's or an earlier version's, and not checked: ",
        f"{counted(len(items), 'file')}, such as ",
        FilePath(shorten(next(iter(pictures or items), ""))),
        ".",
    )
    return OtherPictures(pictures, notes=[note] if items else [])


def _splits_of(tops: Iterable[str]) -> set[str]:
    return set(map(split_in_path, tops)) - {""}


def _is_split(top: str) -> bool:
    return split_in_path(top) in ("train", "val") or is_in_test_set(top)


def _holds_masks(top: str) -> bool:
    return any(map(is_like_masks, top.split("/")[-3:]))
