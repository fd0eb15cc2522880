"""Find images by their bare names, whatever their folders are called."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from itertools import islice

from preflight.model.majority import over_half
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.folders import is_by_product, is_models_output
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import is_split_folder, split_in_path
from preflight.storage.file_index import FilesByFolder, folder_parts
from preflight.storage.listing import PathParts


class FoldersByName:
    def __init__(self, files: FilesByFolder) -> None:
        self._tops: defaultdict[str, list[str]] = defaultdict(list)  # By a picture's name.
        self._splits: dict[str, str] = {}
        for top, names in files.items():
            if is_models_output(top) or any(map(is_like_masks, folder_parts(top))):
                continue
            pictures = list(filter(names_image, names))
            if pictures:
                self._splits[top] = split_in_path(top)
            for name in pictures:
                self._tops[name].append(top)
        classes = filter(_may_be_class, map(folder_parts, self._splits))
        self._class_counts = Counter(folder[:-1] for folder in classes)  # By parent.

    def holding(self, names: Sequence[str], splits: Container[str]) -> list[str]:
        """Each name's folder, in one of these splits. An absent name gets the commonest.

        The list is empty unless most names are there, each once, in one folder for each split.
        """
        homes = {}
        for name in names:
            fitting = (top for top in self._tops.get(name, ()) if self._splits[top] in splits)
            found = list(islice(fitting, 2))
            if len(found) > 1:
                return []
            if found:
                homes[name] = found[0]
        sizes = Counter(homes.values())
        is_one_for_each_split = len(set(map(self._splits.get, sizes))) == len(sizes)
        is_clear = is_one_for_each_split and not any(map(self._is_among_classes, sizes))
        if not (is_clear and over_half(len(homes), len(set(names)))):
            return []
        fullest = sizes.most_common(1)[0][0]
        return [homes.get(name, fullest) for name in names]

    def _is_among_classes(self, top: str) -> bool:
        """Beside defect/ with its boxes, good/ holds samples too."""
        folder = folder_parts(top)
        return _may_be_class(folder) and self._class_counts[folder[:-1]] > 1


def _may_be_class(folder: PathParts) -> bool:
    return bool(folder) and not (is_split_folder(folder[-1]) or is_by_product(folder[-1]))
