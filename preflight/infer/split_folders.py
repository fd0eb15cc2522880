"""Which folders of a tree are splits."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from preflight.model.vocabulary.folders import class_and_split
from preflight.model.vocabulary.splits import is_split_folder, split_of, without_split
from preflight.model.vocabulary.words import is_like_pictures, only_says_pictures
from preflight.storage.listing import PathParts


def folder_splits(
    folders: Collection[PathParts], classes: Mapping[PathParts, str]
) -> dict[PathParts, str]:
    """For each folder, the innermost split on the way to it, or nothing."""
    named = split_folders(folders)
    splits = {}
    for folder in folders:
        on_the_way = [named.get(folder[:end], "") for end in range(1, len(folder) + 1)]
        if name := classes.get(folder):
            place = place_of_class(folder, name)
            # The class `train` is no split, while `cats_test` is in one.
            on_the_way[place] = "" if folder[place] == name else class_and_split(folder[place])[1]
        splits[folder] = next(filter(None, reversed(on_the_way)), "")
    return splits


def place_of_class(folder: PathParts, name: str) -> int:
    """Which of the folder's names is this class's, as the first of cats/train/images is."""
    own = (place for place, each in enumerate(folder) if name in (each, class_and_split(each)[0]))
    return max(own)


def with_training_split(splits: Sequence[str], homes: Sequence[PathParts | None]) -> list[str]:
    """Beside only a test or a validation split, the one labelled folder in none is for training.

    A row's home is its folder, or that of its class. It has none if nothing there is labelled.
    """
    named = set(map(split_of, set(splits) - {""}))
    if not named or not named <= {"val", "test"}:
        return list(splits)
    rows = list(zip(splits, homes, strict=True))
    unsplit = {home for split, home in rows if not split} - {None}
    if len(unsplit) > 1:  # As fit/ and tune/, which may be splits themselves.
        return list(splits)
    return [split or ("train" if home in unsplit else "") for split, home in rows]


def split_folders(folders: Collection[PathParts]) -> dict[PathParts, str]:
    """Those on the way to these folders that are splits. `valid` keeps its own spelling."""
    on_the_way = {folder[:end] for folder in folders for end in range(1, len(folder) + 1)}
    kinds = {folder: split_of(folder[-1]) for folder in on_the_way if split_of(folder[-1])}
    # A name such as seg_train is a split only beside a twin such as seg_test.
    twins = defaultdict(set)
    for folder, kind in kinds.items():
        twins[folder[:-1], without_split(folder[-1])].add(kind)
    # So is train_filtered beside val_clean, if nothing else lies there.
    only_splits = {
        parent
        for parent, members in families_of(on_the_way).items()
        if all(map(kinds.get, members)) and len(set(map(kinds.get, members))) > 1
    }
    splits = {}
    for folder, kind in kinds.items():
        parent, name = folder[:-1], folder[-1]
        has_twin = len(twins[parent, without_split(name)]) > 1
        if is_split_folder(name) or has_twin or parent in only_splits:
            splits[folder] = kind if without_split(name) else name
    return splits | {each: each[-1] for each in _like_training(on_the_way, splits)}


def _like_training(
    folders: Collection[PathParts], splits: Mapping[PathParts, str]
) -> Iterator[PathParts]:
    """Whatever its name, a folder beside train/ that holds the same classes is a split too."""
    families = families_of(folders)

    def inner(folder: PathParts) -> set[str]:
        return {each[-1] for each in families.get(folder, ()) if not is_like_pictures(each[-1])}

    for training in (folder for folder, name in splits.items() if split_of(name) == "train"):
        classes = inner(training)
        for other in families[training[:-1]] if len(classes) > 1 else ():
            if other not in splits and inner(other) == classes:
                yield other


def families_of(folders: Collection[PathParts]) -> dict[PathParts, list[PathParts]]:
    families = defaultdict(list)
    for folder in filter(None, folders):
        families[folder[:-1]].append(folder)
    return families


def without_plain_end(folder: PathParts) -> PathParts:
    """The folder without last names that only say pictures, so that cat/images gives cat."""
    while folder and only_says_pictures(folder[-1]) and not split_of(folder[-1]):
        folder = folder[:-1]
    return folder
