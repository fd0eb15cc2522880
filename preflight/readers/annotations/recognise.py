"""Tell whether a folder, or a store, is laid out as an annotated dataset."""

from collections import Counter
from collections.abc import Callable

from preflight.infer.paths.templates import tidy
from preflight.model.dataset import Dataset
from preflight.model.issues import Issue
from preflight.model.stores import UNREAD_DATA
from preflight.model.vocabulary import is_like_masks, split_in_path
from preflight.model.wording import counted, shorten
from preflight.readers.annotations.annotated_set import AnnotatedSet, Origin
from preflight.readers.annotations.coco import read_coco_folder
from preflight.readers.annotations.folder import Tree, Unread, folder_of, images_in
from preflight.readers.annotations.voc import read_voc_folder
from preflight.readers.annotations.yolo import read_yaml_folder, read_yolo_folder

# The first that gives a dataset wins.
_READERS: tuple[Callable[[Origin, Tree], AnnotatedSet | None], ...] = (
    read_yaml_folder,
    read_coco_folder,
    read_voc_folder,
    read_yolo_folder,
)


def annotated_or(read_plain: Callable[[], Dataset], origin: Origin) -> Dataset:
    """Where annotations cannot be read, the images can still be checked."""
    tree = origin.folder.tree()
    refusals: list[Unread] = []
    dataset: Dataset | None = None
    for read in _READERS:
        try:
            annotated = read(origin, tree)
            if annotated and annotated.image:
                _account_for_the_rest(annotated, tree)
                dataset = annotated
                break
        except Unread as refusal:
            refusals.append(refusal)
    if dataset is None:
        dataset = read_plain()
    dataset.issues += [each.issue(origin.item(each.path)) for each in refusals]
    dataset.used += [origin.item(each.path) for each in refusals]
    dataset.folder_prefix = origin.item("/")[:-1]
    return dataset


def _account_for_the_rest(dataset: AnnotatedSet, tree: Tree) -> None:
    """One small annotated set must not stand for a large folder."""
    images, listed = images_in(tree), set(tidy(list(dataset.images)))
    rest = [image for image in images if image not in listed]
    covered = len(images) - len(rest)
    counts = Counter(map(folder_of, rest))
    unlabelled = {top for top in counts if split_in_path(top) == "test"}
    unlabelled |= set(filter(_holds_masks, counts))
    if rest and (not covered or sum(counts[top] for top in counts.keys() - unlabelled) > covered):
        raise Unread(
            f"It is {dataset.kind}, and covers only {counted(covered, 'image')} here, so it was "
            "not read. Name that file or its folder to check it.",
            dataset.labels_path,
        )
    used = set(map(folder_of, listed))  # In those, the rest is reported as unlisted.
    left_out = [top for top in counts if top not in used and not _holds_masks(top)]
    for top in filter(split_in_path, left_out):
        message = (
            f"No annotation names the {counted(counts[top], 'image')} here, so they are neither "
            "checked nor exported. Check this folder in a run of its own."
        )
        dataset.issues.append(Issue(UNREAD_DATA, message, dataset.origin.item(top.rstrip("/"))))
    others = {top for top in counts if top not in used and not split_in_path(top)}
    if rest := [image for image in rest if folder_of(image) in others]:
        dataset.notes.append(
            f"Not part of it, and not checked: {counted(len(rest), 'image')} in other folders, "
            f"such as {shorten(rest[0])}."
        )


def _holds_masks(top: str) -> bool:
    return any(map(is_like_masks, top.split("/")[-3:]))
