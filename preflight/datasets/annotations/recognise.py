"""Tell whether a folder, or a store, is laid out as an annotated dataset."""

from collections import Counter
from collections.abc import Callable

from preflight.datasets.annotations.annotated_set import AnnotatedSet, Origin
from preflight.datasets.annotations.coco import only_fault, read_coco_folder
from preflight.datasets.annotations.folder import Tree, folder_of, images_in, split_named_in
from preflight.datasets.annotations.json_text import InvalidJson
from preflight.datasets.annotations.voc import read_voc_folder
from preflight.datasets.annotations.yolo import read_yaml_folder, read_yolo_folder
from preflight.datasets.locate.templates import tidy
from preflight.datasets.names import is_like_masks
from preflight.errors import PreflightError
from preflight.model.dataset import Dataset
from preflight.model.wording import counted, shorten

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
    notes, broken = [], ""
    for read in _READERS:
        try:
            if (dataset := read(origin, tree)) and dataset.image:
                _account_for_the_rest(dataset, tree)
                break
        except InvalidJson as error:
            broken = str(error)
        except PreflightError as error:
            notes.append(f"Not read as annotations: {' '.join(str(error).split())}")
    else:
        plain = read_plain()
        plain.notes += notes
        plain.annotations = only_fault(broken) if broken else None
        return plain
    dataset.notes += [*notes, f"Not read as annotations: {broken}"] if broken else notes
    return dataset


def _account_for_the_rest(dataset: AnnotatedSet, tree: Tree) -> None:
    """One small annotated set must not stand for a large folder."""
    images, listed = images_in(tree), set(tidy(list(dataset.images)))
    rest = [image for image in images if image not in listed]
    covered = len(images) - len(rest)
    counts = Counter(map(folder_of, rest))
    unlabelled = {top for top in counts if split_named_in(top) == "test"}
    unlabelled |= {top for top in counts if any(map(is_like_masks, top.split("/")[-3:]))}
    if rest and (not covered or sum(counts[top] for top in counts.keys() - unlabelled) > covered):
        raise PreflightError(
            f"{dataset.notes[-1].removeprefix('Read as ').rstrip('.')}, which covers only "
            f"{counted(covered, 'image')} here. Name that file or its folder to check it."
        )
    used = set(map(folder_of, listed))  # In those, the rest is reported as unlisted.
    if rest := [image for image in rest if folder_of(image) not in used]:
        dataset.notes.append(
            f"Not part of it, and not checked: {counted(len(rest), 'image')} in other folders, "
            f"such as {shorten(rest[0])}."
        )
