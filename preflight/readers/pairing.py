"""Find the label files of a folder's images, which share their stems."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from preflight.decode.labels import LARGEST_BYTES
from preflight.infer.join import join_paths
from preflight.infer.outsiders import find_outsiders
from preflight.infer.pixels import PROBED_PAIRS, Pixels
from preflight.infer.split_folders import tree_with_splits, with_training_split
from preflight.message import Option
from preflight.model.majority import SNIFFED_FILES, spread, under_half
from preflight.model.vocabulary.folders import is_models_output
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.model.vocabulary.words import is_like_pictures, only_says_pictures
from preflight.model.wording import common_start
from preflight.readers.protocol import Folder, Input, images_in
from preflight.readers.split_lists import find_split_lists, listed_splits
from preflight.storage.file_index import (
    FileIndex,
    FilesByFolder,
    folder_of,
    folder_parts,
    stem_of,
    without_suffix,
)

# Whether a file is of a format, given its path, its content and whether it lies beside its image.
Fits = Callable[[str, bytes, bool], bool]


@dataclass(frozen=True)
class Pairs:
    """Images in a folder with no label files at all, such as a test set, expect none."""

    images: list[str]
    labels: list[str]  # Per image, where its label file is or would be; empty if none is expected.
    present: set[str]  # Every label file in those folders.
    listed: dict[int, str] = field(default_factory=dict)  # The rows that a list puts in a split.

    def splits(self) -> list[str]:
        folders = {top: folder_parts(top) for top in set(map(folder_of, self.images))}
        tree = tree_with_splits(folders.values())
        splits = {top: tree[folder].split for top, folder in folders.items()}
        own = [
            self.listed.get(row) or splits[folder_of(image)]
            for row, image in enumerate(self.images)
        ]
        rows = zip(self.images, self.labels, strict=True)
        homes = [folders[folder_of(image)] if label else None for image, label in rows]
        return with_training_split(own, homes)

    def only(self, rows: list[int]) -> "Pairs":
        images, labels = [self.images[row] for row in rows], [self.labels[row] for row in rows]
        listed = {new: self.listed[old] for new, old in enumerate(rows) if old in self.listed}
        # The label files of the other rows are no orphans.
        present = self.present - set(self.labels).difference(labels)
        return Pairs(images, labels, present, listed)

    def add_row(self, image: str, label: str) -> int:
        self.images.append(image)
        self.labels.append(label)
        return len(self.images) - 1

    def put_in_split(self, splits: list[str], row: int, split: str, is_listed: bool) -> int:
        """Returns the image's row in that split. In a second split it gains a row of its own."""
        if not is_listed:
            splits[row] = split
            return row
        splits.append(split)
        return self.add_row(self.images[row], self.labels[row])

    def labels_folder(self) -> str:
        """The innermost folder that holds all the label files."""
        common = common_start([label for label in self.labels if label])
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
    if suffix not in at.pairings:
        at.pairings[suffix] = _pair(at, suffix)
    pairs: Pairs | None = at.pairings[suffix]
    if pairs is None or not _most_fit(at.folder.index, pairs, fits):
        return None
    pairs = _with_split_lists(pairs, at.folder.index, at.files)
    is_labelled = list(map(bool, pairs.labels))
    if _trains_on_others(pairs, at.pictures):
        return None
    outsiders = find_outsiders(pairs.images, pairs.splits(), is_labelled, at.pixels)
    rows = [row for row, image in enumerate(pairs.images) if image not in outsiders]
    return pairs.only(rows) if outsiders else pairs


def _trains_on_others(pairs: Pairs, pictures: list[str]) -> bool:
    """Whether the training list names only other pictures, whose labels are of another kind."""
    rows = [row for row, split in pairs.listed.items() if split_of(split) == "train"]
    if not rows or any(pairs.labels[row] for row in rows):
        return False
    return not set(pictures).isdisjoint(pairs.images[row] for row in rows)


def _with_split_lists(pairs: Pairs, index: FileIndex, files: FilesByFolder) -> Pairs:
    """An image that is listed for a second split gains a row of its own."""
    lists = find_split_lists(index, files, set(pairs.labels))
    splits = listed_splits(index, lists, pairs.images)
    found = Pairs(list(pairs.images), list(pairs.labels), pairs.present.difference(lists))
    for row, image in enumerate(pairs.images if splits else ()):
        for number, split in enumerate(splits.get(image, ())):
            listed_row = found.add_row(image, pairs.labels[row]) if number else row
            found.listed[listed_row] = split
    # A loader stops at a listed image that is absent, so it gains a row too.
    for image in sorted(splits.keys() - set(images_in(files))) if splits else ():
        found.listed[found.add_row(image, "")] = splits[image][0]
    return found


def _pair(at: Input, suffix: str) -> Pairs | None:
    stems: dict[str, dict[str, str]] = {}
    for top, files in at.files.items():
        if found := [name for name in files if name[-len(suffix) :].lower() == suffix]:
            stems[top] = {name[: -len(suffix)]: name for name in found}
    if not stems:
        return None
    pictures = _samples_by_folder(at)
    label_folder_of = _label_folders(pictures, stems)
    present = {top + name for top in label_folder_of.values() for name in stems[top].values()}
    pairs = Pairs([], [], present)
    labelled = {
        without_suffix(name): top + name for top in label_folder_of for name in pictures[top]
    }
    for top, names in pictures.items():
        if top in label_folder_of:
            label_folder = label_folder_of[top]
            for stem in map(without_suffix, names):
                pairs.labels.append(label_folder + stems[label_folder].get(stem, stem + suffix))
        elif not _holds_previews(top, names, labelled, at.pixels):
            pairs.labels.extend([""] * len(names))
        else:
            continue
        pairs.images.extend(top + name for name in names)
    return pairs


def _samples_by_folder(at: Input) -> FilesByFolder:
    """The names of the pictures that are neither masks nor previews."""
    masks = (column.files.values() for column in at.partners.columns if column.kind == "mask")
    others = set(at.partners.set_aside).union(*masks)
    pictures: FilesByFolder = {}
    for path in images_in(at.files):
        if path not in others:
            top = folder_of(path)
            pictures.setdefault(top, []).append(path[len(top) :])
    return pictures


def template_options(
    at: Input, folder: Folder, pairs: Pairs, splits: list[str], suffix: str
) -> list[Option]:
    """The option that names the label files, where one template gives them all."""
    if at.options.annotations:
        return []
    label_folder = folder_of(pairs.labels[0]).replace("{", "{{").replace("}", "}}")
    first_split = splits[0]
    parts = [
        "{split}" if name and name == first_split else name for name in label_folder.split("/")
    ]
    for top in (label_folder, "/".join(parts)):
        expected = (
            top.format(split=split) + stem_of(image) + suffix
            for split, image in zip(splits, pairs.images, strict=True)
        )
        if "*" not in top and all(map(str.__eq__, expected, pairs.labels)):
            return [Option("annotations", folder.item(top + "{path.stem}" + suffix))]
    return []


def _last_name(top: str) -> str:
    return top[:-1].rpartition("/")[2]


def _holds_previews(top: str, names: list[str], labelled: dict[str, str], pixels: Pixels) -> bool:
    """Whether these are copies of labelled images, on which a tool has drawn the labels."""
    is_named = split_in_path(top) or any(map(is_like_pictures, top.split("/")))
    if is_named or not all(without_suffix(name) in labelled for name in names):
        return False
    pairs = {labelled[without_suffix(name)]: top + name for name in names[:PROBED_PAIRS]}
    return pixels.show_same_scenes(list(pairs.items()))


def _label_folders(pictures: FilesByFolder, stems: dict[str, dict[str, str]]) -> dict[str, str]:
    """For each folder of images, the folder that has the most of its label files."""
    images = [top + name for top, names in pictures.items() for name in names]
    candidates = (top for top in stems if top in pictures or not is_models_output(top))
    labels = [top + name for top in candidates for name in stems[top].values()]
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for link in join_paths(images, labels):
        label_folder, stem = folder_of(link.path), stem_of(link.path)
        owners = [path for path in link.image_paths if stem_of(path) == stem]
        # Previews and crops have the images' names too.
        named = [path for path in owners if is_like_pictures(folder_of(path))]
        plain = [path for path in named if _is_plain_twin(folder_of(path), label_folder)]
        beside = [path for path in owners if folder_of(path) == label_folder]
        for image in beside or plain or named or owners:
            counts[folder_of(image)][label_folder] += 1
    label_folder_of = {}
    for top, shared in counts.items():
        if under_half(shared[top], len(pictures[top])):  # A few stray files beside the images.
            del shared[top]
        if shared:
            label_folder_of[top] = min(shared, key=partial(_preference, top, shared))
    return label_folder_of


def _is_plain_twin(top: str, label_folder: str) -> bool:
    """Whether it differs from the labels' folder only by names such as `images` and `train`."""
    return all(map(only_says_pictures, set(folder_parts(top)) - set(folder_parts(label_folder))))


def _preference(top: str, shared: Counter[str], label_folder: str) -> tuple[object, ...]:
    """KITTI's calib/ may have more files than its label_2/, so a folder's name comes first."""
    is_other_split = split_in_path(label_folder) != split_in_path(top)
    return (
        split_in_path(label_folder) not in ("", split_in_path(top)),
        label_folder != top and not is_like_masks(label_folder),
        -shared[label_folder],
        label_folder != "labels/".join(top.rsplit("images/", 1)),  # Where Ultralytics looks.
        label_folder != top,
        is_other_split,
        "labels" not in label_folder.split("/"),
        len(label_folder),
        label_folder,
    )


def _most_fit(index: FileIndex, pairs: Pairs, fits: Fits) -> bool:
    """Whether a third of some label files fit. Captions and other formats have such names too."""
    found = [
        pair for pair in zip(pairs.images, pairs.labels, strict=True) if pair[1] in pairs.present
    ]
    sample = spread(found, SNIFFED_FILES)
    contents = index.contents([label for _, label in sample], LARGEST_BYTES)
    votes = [
        fits(label, content, folder_of(label) == folder_of(image))
        for (image, label), content in zip(sample, contents, strict=True)
        if isinstance(content, bytes) and content.strip()
    ]
    return any(votes) and 3 * sum(votes) >= len(votes)
