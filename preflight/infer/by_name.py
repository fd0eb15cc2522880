"""Find the images that another file's name, or a cell of a list, refers to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from preflight.model.vocabulary import case_of, split_extension, split_in_path
from preflight.storage.file_index import folder_of

# What a label file's name may add to its image's: gt_img_7.txt, img_7_boxes.json.
_FIRST_WORD, _LAST_WORD = re.compile(r"\A[^\W\d_]+[_-]"), re.compile(r"[_.-][^\W\d_]+\Z")


class ImagesByName:
    def __init__(self, images: Iterable[str]) -> None:
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        self._by_place: dict[str, dict[str, list[str]]] = {}
        self.count = 0
        for image in images:
            self._by_stem[split_extension(posixpath.basename(case_of(image)))[0]].append(image)
            self.count += 1

    def partners_of(self, path: str) -> list[str]:
        """The images that this file is named after."""
        name = posixpath.basename(path)
        stem, extension = split_extension(name)
        stem = stem if extension else posixpath.splitext(name)[0]
        bare = split_extension(stem)[0]  # As in 7.jpg.json.
        for each in (bare, _LAST_WORD.sub("", bare), _FIRST_WORD.sub("", bare)):
            if each in self._by_stem:
                return _with_name(self._nearest(each, folder_of(path)), stem)
        return []

    def named_by(self, cell: str, listed_in: str) -> list[str]:
        """The images that a cell names, by a path, a file name or a bare id."""
        path = cell.strip().replace("\\", "/").removeprefix("./")
        name = posixpath.basename(path)
        # A list such as train.csv says by its own name which split it is about.
        folder = folder_of(listed_in) + folder_of(path) if "/" in path else listed_in + "/"
        return _with_name(self._nearest(split_extension(name)[0], folder), name)

    def _nearest(self, stem: str, folder: str) -> list[str]:
        """Where several images have this stem, those whose folder is most like this one."""
        images = self._by_stem.get(stem, [])
        if len(images) < 2:
            return images
        if stem not in self._by_place:
            self._by_place[stem] = defaultdict(list)
            for image in images:
                for place in _places(folder_of(image)):
                    self._by_place[stem][place].append(image)
        by_place = self._by_place[stem]
        return next((by_place[place] for place in _places(folder) if place in by_place), images)


def _with_name(images: list[str], name: str) -> list[str]:
    """7.jpg does not name 7.png, unless there is no 7.jpg."""
    if len(images) != 2:  # Looking through many for each cell would be quadratic.
        return images
    return [image for image in images if posixpath.basename(image) == name] or images


def _places(folder: str) -> list[str]:
    """What two folders may have in common, the most telling first."""
    split, name = split_in_path(folder), posixpath.basename(folder.rstrip("/"))
    places = [f"folder {folder}", f"split and name {split}/{name}", f"name {name}"]
    return [*places, f"split {split}"] if split else places
