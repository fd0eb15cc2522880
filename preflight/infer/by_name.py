"""Find the images that a cell of a list names."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

from preflight.model.vocabulary.files import case_of, split_extension
from preflight.model.vocabulary.splits import split_in_path
from preflight.storage.file_index import folder_of

_ONE_NUMBER = re.compile(r"\D*0*(\d+)\D*")


class ImagesByName:
    def __init__(self, images: Iterable[str]) -> None:
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        self._by_place: dict[str, dict[str, list[str]]] = {}
        self.count = 0
        for image in images:
            self._by_stem[split_extension(posixpath.basename(case_of(image)))[0]].append(image)
            self.count += 1

    def split_size(self, image: str) -> int:
        """How many images lie in this one's split, or like it in none."""
        return self._split_sizes[split_in_path(folder_of(image))]

    @cached_property
    def _split_sizes(self) -> Counter[str]:
        sizes: Counter[str] = Counter()
        images = chain.from_iterable(self._by_stem.values())
        for top, size in Counter(map(folder_of, images)).items():
            sizes[split_in_path(top)] += size
        return sizes

    @cached_property
    def _stems_by_number(self) -> dict[str, str]:
        """The id 7 may stand for 007.jpg or img_7.jpg."""
        matches = filter(None, map(_ONE_NUMBER.fullmatch, self._by_stem))
        return {match[1]: match[0] for match in matches}

    def named_by(self, cell: str, listed_in: str) -> list[str]:
        """The images that a cell names, by a path, a file name or a bare id."""
        path = cell.strip().replace("\\", "/").removeprefix("./")
        name = posixpath.basename(path)
        # A list such as train.csv says by its own name which split it is about.
        folder = folder_of(listed_in) + folder_of(path) if "/" in path else listed_in + "/"
        stem = split_extension(name)[0]
        if stem not in self._by_stem and path.isdecimal():
            stem = self._stems_by_number.get(path.lstrip("0") or "0", stem)
        return _with_name(self._nearest(stem, folder), name)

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
