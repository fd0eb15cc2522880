"""Find the label files of a folder's images, which share their stems."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from preflight.decode.labels import LARGEST_BYTES
from preflight.infer.class_folders import folder_splits
from preflight.message import Option
from preflight.model.vocabulary import (
    SPLIT_WORDS,
    is_like_masks,
    is_like_pictures,
    names_image,
    split_in_path,
)
from preflight.readers.protocol import Folder, Input
from preflight.storage.file_index import (
    FileIndex,
    FilesByFolder,
    folder_of,
    without_suffix,
)

_LABEL_FOLDER = re.compile(r"ann|label|xml|box|yolo|voc|txt|\bgt\b", re.IGNORECASE)
_SNIFFED_FILES = 24

# Whether a file is of a format, given its path, its content and whether it lies beside its image.
Fits = Callable[[str, bytes, bool], bool]


@dataclass(frozen=True)
class Pairs:
    """Images in a folder with no label files at all, such as a test set, expect none."""

    images: list[str]
    labels: list[str]  # Per image, where its label file is or would be; empty if none is expected.
    present: set[str]  # Every label file in those folders.

    def splits(self) -> list[str]:
        trails = {top: tuple(top.split("/")[:-1]) for top in set(map(folder_of, self.images))}
        splits = folder_splits(trails.values(), {})
        return [splits[trails[folder_of(image)]] for image in self.images]

    def put_in_split(self, splits: list[str], row: int, split: str, is_listed: bool) -> int:
        """Returns the image's row in that split. In a second split it gains a row of its own."""
        if not is_listed:
            splits[row] = split
            return row
        self.images.append(self.images[row])
        self.labels.append(self.labels[row])
        splits.append(split)
        return len(splits) - 1

    def labels_folder(self) -> str:
        """The innermost folder that holds all the label files."""
        common = os.path.commonprefix([label for label in self.labels if label])  # noqa: RUF071
        return folder_of(common).rstrip("/") or "."

    def classes(self) -> list[str]:
        """A class folder tree may have boxes too."""
        names = {top: _last_name(top) for top in set(map(folder_of, self.images))}
        if len(set(names.values())) < 2 or any(map(is_like_pictures, names.values())):
            return []
        return [names[folder_of(image)] for image in self.images]


def pair_by_stem(at: Input, suffix: str, fits: Fits) -> Pairs | None:
    """Pair the folder's images with its files of this suffix, if a sample of those fits."""
    if at.folder is None:
        return None
    tree = at.files
    stems: dict[str, dict[str, str]] = {}
    for top, files in tree.items():
        if found := [name for name in files if name[-len(suffix) :].lower() == suffix]:
            stems[top] = {name[: -len(suffix)]: name for name in found}
    if not stems:
        return None
    pictures = {top: list(filter(names_image, tree[top])) for top in sorted(tree)}
    pictures = {top: names for top, names in pictures.items() if names}
    homes = _label_folders(pictures, stems)
    pairs = Pairs([], [], {top + name for top in homes.values() for name in stems[top].values()})
    labelled = {stem for home in homes.values() for stem in stems[home]}
    for top, names in pictures.items():
        if (home := homes.get(top)) is not None:
            own = stems[home]
            pairs.labels.extend(home + own.get(s, s + suffix) for s in map(without_suffix, names))
        elif not (_holds_masks(top, names) or _holds_previews(top, names, labelled)):
            pairs.labels.extend([""] * len(names))
        else:
            continue
        pairs.images.extend(top + name for name in names)
    return pairs if _most_fit(at.folder.index, pairs, fits) else None


def template_options(
    at: Input, folder: Folder, pairs: Pairs, splits: list[str], suffix: str
) -> list[Option]:
    """The option that names the label files, where one template gives them all."""
    if at.options.annotations:
        return []
    home = folder_of(pairs.labels[0]).replace("{", "{{").replace("}", "}}")
    for top in (home, "/".join("{split}" if n and n == splits[0] else n for n in home.split("/"))):
        stems = (without_suffix(image.rpartition("/")[2]) for image in pairs.images)
        filled = (
            top.format(split=split) + s + suffix for split, s in zip(splits, stems, strict=True)
        )
        if "*" not in top and all(map(str.__eq__, filled, pairs.labels)):
            return [Option("annotations", folder.item(top + "{path.stem}" + suffix))]
    return []


def _last_name(top: str) -> str:
    return top[:-1].rpartition("/")[2]


def _holds_masks(top: str, names: list[str]) -> bool:
    name = next((n for n in top.split("/")[::-1] if n and n.lower() not in SPLIT_WORDS), "")
    return is_like_masks(name) and not any(n.lower().endswith((".jpg", ".jpeg")) for n in names)


def _holds_previews(top: str, names: list[str], labelled: set[str]) -> bool:
    """Tools draw the labels on copies of the images. A split may merely number its own alike."""
    is_named = split_in_path(top) or any(map(is_like_pictures, top.split("/")))
    return not is_named and labelled.issuperset(map(without_suffix, names))


def _label_folders(pictures: FilesByFolder, stems: dict[str, dict[str, str]]) -> dict[str, str]:
    named: defaultdict[str, set[str]] = defaultdict(set)  # Folders named for labels, by parent.
    for top in stems:
        parts = top.split("/")[:-1]
        for depth, name in enumerate(parts):
            if _LABEL_FOLDER.search(name):
                named["".join(part + "/" for part in parts[:depth])].add(name)
    homes: dict[str, str] = {}
    # Folders named for pictures choose first, so that previews and crops get no labels.
    for is_first in (True, False):
        taken = set(homes.values())
        for top, names in pictures.items():
            if top in homes or is_first != any(map(is_like_pictures, top.split("/"))):
                continue
            own = set(map(without_suffix, names))
            others = () if _holds_masks(top, names) else _candidates(top, named)
            shared = {
                home: sum(stem in stems[home] for stem in own)
                for home in (top, *others)
                if home in stems and home not in taken
            }
            if 2 * shared.get(top, 0) < len(own):  # A few stray files beside the images.
                shared.pop(top, None)
            if any(shared.values()):
                split = split_in_path(top)
                homes[top] = max(shared, key=lambda at: (shared[at], split_in_path(at) == split))
    return homes


def _candidates(top: str, named: dict[str, set[str]]) -> Iterator[str]:
    """Nearest first. images/train/ gives labels/train/, then labels/."""
    parts, split = top.split("/")[:-1], split_in_path(top)
    for depth in range(len(parts), -1, -1):
        above = "".join(part + "/" for part in parts[:depth])
        for name in sorted(named.get(above, ()), key=lambda name: (name != "labels", name)):
            for below in (parts[depth + 1 :], parts[depth:], []):
                home = above + "".join(part + "/" for part in (name, *below))
                if not split or split_in_path(home) in ("", split):
                    yield home


def _most_fit(index: FileIndex, pairs: Pairs, fits: Fits) -> bool:
    """Captions, and the boxes of other formats, are kept in files of the same names."""
    found = [
        pair for pair in zip(pairs.images, pairs.labels, strict=True) if pair[1] in pairs.present
    ]
    sample = found[:: len(found) // _SNIFFED_FILES + 1]
    contents = index.contents([label for _, label in sample], LARGEST_BYTES)
    votes = [
        fits(label, content, folder_of(label) == folder_of(image))
        for (image, label), content in zip(sample, contents, strict=True)
        if isinstance(content, bytes) and content.strip()
    ]
    return any(votes) and 3 * sum(votes) >= len(votes)
