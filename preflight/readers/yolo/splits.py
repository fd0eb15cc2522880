"""From a data.yaml to its images and their label files, by Ultralytics' rules."""

import os
import posixpath
import re
from collections.abc import Callable
from functools import cache, partial
from itertools import chain, islice

from preflight.errors import PreflightError, did_you_mean
from preflight.message import FilePath, Message, Piece
from preflight.model.issues import Issue
from preflight.model.majority import spread
from preflight.model.observations import Failure
from preflight.model.usual_loaders import ULTRALYTICS, Habit
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import shorten
from preflight.readers.annotated import read_lines
from preflight.readers.habits import Habits
from preflight.readers.yolo.data_yaml import DataYaml
from preflight.storage.file_index import FileIndex, as_prefix, folder_of, without_suffix
from preflight.storage.locations import is_url
from preflight.storage.source import MAX_WHOLE_BYTES
from preflight.storage.system_paths import absolute

_PROBED_LINES = 50
_MOST_HINTS = 10  # Each takes a search of the whole folder.
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/")


def label_folder(folder: FileIndex, top: str) -> str:
    """Where Ultralytics looks for the labels of the images in this folder."""
    if "/images/" not in f"/{top}" and folder.location.is_on_disk:
        whole = as_prefix(absolute(folder.at(top)).replace(os.sep, "/"))
        top = whole if "/images/" in whole else top
    return "/labels/".join(f"/{top}".rsplit("/images/", 1))[1:]


def label_path(image: str) -> str:
    """Where Ultralytics looks for an image's labels, if no folder above this path is images/."""
    return "/labels/".join(f"/{without_suffix(image)}.txt".rsplit("/images/", 1))[1:]


class Splits:
    """The images of each split, as paths from the folder."""

    def __init__(
        self, name: str, folder: FileIndex, home: str, data: DataYaml, stays_home: bool
    ) -> None:
        """`home` is the YAML file's folder. A user who named a folder means the files in it."""
        self.images: list[str] = []
        self.splits: list[str] = []
        self.whole_folders: list[str] = []  # Those that a split takes every image of.
        self.lists: list[str] = []  # The files that list a split's images.
        self.issues: list[Issue] = []
        self._name, self._folder, self._home = name, folder, home
        own = ([each] if isinstance(each, str) else each for each in data.splits.values())
        self._sources = list(islice(chain.from_iterable(own), _PROBED_LINES))
        self._habits = Habits(self.issues)
        # A path from another machine gets a finding of its own.
        relative = (p for p in (data.path, *self._sources) if not _ABSOLUTE.match(_plain("", p)))
        if os.sep == "/" and any("\\" in path for path in relative):
            self._habits.add(Habit.BACKSLASHES, FilePath(name))
        self.base = self._find_base(data, stays_home)
        for split, sources in data.splits.items():
            for source in [sources] if isinstance(sources, str) else dict.fromkeys(sources):
                found = self._read(split, source, in_list=not isinstance(sources, str))
                self.images += found
                self.splits += [split] * len(found)

    def _fault(self, rule: str, *parts: Piece, remedy: str = "") -> None:
        message = Message("In ", FilePath(self._name), ", ", *parts, remedy=remedy)
        self.issues.append(Issue(rule, message))

    def _exists(self, path: str) -> bool:
        return self._folder.listing(path) is not None or self._folder.count_files([path]) > 0

    def _from_current_folder(self, path: str) -> str:
        """From the folder if it lies in there, and else absolute."""
        whole = absolute(path).replace(os.sep, "/")
        top = as_prefix(self._folder.root.replace(os.sep, "/"))
        return as_prefix(whole).removeprefix(top).rstrip("/")

    def _find_base(self, data: DataYaml, stays_home: bool) -> str:
        if not (path := _plain("", data.path)):
            return self._home
        usual = []
        if self._folder.location.is_on_disk:
            places = [path] if os.path.isdir(path) else self._in_datasets_dirs(path)
            usual = [as_prefix(self._from_current_folder(place)) for place in places]
        near = [as_prefix(_plain(self._home, path)), self._home]
        near = [base for base in near if not (stays_home and os.path.isabs(base))]
        bases = (
            base
            for base in (near + usual if stays_home else usual + near)
            if any(self._exists(_plain(base, each.removeprefix("../"))) for each in self._sources)
        )
        base = next(bases, usual[0] if usual else self._home)
        # Whoever writes `path: .` trains from the file's folder.
        if base not in usual and path != ".":
            self._fault(
                "annotation-risk",
                "path is ",
                _shown(data.path),
                ", but the splits were read from ",
                *(_shown(self._folder.at(base)), ", where Ultralytics may not look."),
                remedy="Correct path.",
            )
        return base

    def _in_datasets_dirs(self, path: str) -> list[str]:
        """Ultralytics' datasets_dir is by default in the project's folder, or beside that."""
        home = self._folder.at(self._home)
        projects = [".", "..", *(os.path.join(home, *[".."] * steps) for steps in range(3))]
        places = (os.path.normpath(os.path.join(each, "datasets", path)) for each in projects)
        return list(filter(os.path.isdir, places))

    def _read(self, split: str, source: str, in_list: bool) -> list[str]:
        # Training needs no test split, and exports often name one that they lack.
        rule = "annotation-risk" if split == "test" else "bad-annotation"
        said = Message(f"{split} names ", _shown(source))
        path = self._resolve(said, source, in_list)
        if path is None:
            hint = self._near(source, split) if len(self.issues) < _MOST_HINTS else ""
            self._fault(rule, said, f", which does not exist.{hint}")
            return []
        if self._folder.listing(path) is None:
            images = [path] if _names_image(path) else self._listed(path)
        else:
            path = self._past_links(as_prefix(path))
            files = sorted(self._folder.files(path).items())
            images = [top + name for top, names in files for name in names if _names_image(name)]
            self.whole_folders.append(path)
        if not images:
            self._fault(rule, said, ", which holds no image.")
        return images

    def _resolve(self, said: Message, source: str, in_list: bool) -> str | None:
        path = _plain(self.base, source)
        if os.path.isabs(path) and self._folder.location.is_on_disk:
            path = self._from_current_folder(path)
        if self._exists(path):
            return path
        plain = _plain("", source)
        # A path from another machine, or from the folder above, ends as the one here does.
        parts = plain.split("/")
        is_inside = parts[0] not in ("..", self._own_name()) and not _ABSOLUTE.match(plain)
        starts_here = self._exists(_plain(self.base, parts[0])) or split_in_path(parts[0])
        if is_inside and starts_here:
            return None
        taken = {_plain(self.base, each) for each in self._sources}  # No split fills another.
        for tail in ("/".join(parts[start:]) for start in range(1, len(parts))):
            for base in dict.fromkeys((self.base, self._home)):
                path = _plain(base, tail)
                if tail != "images" and path not in taken and self._exists(path):
                    if in_list or plain != f"../{tail}":
                        self._fault(
                            "annotation-risk",
                            said,
                            ", where Ultralytics finds nothing. ",
                            "It was read as ",
                            _shown(tail),
                            ".",
                            remedy="Correct it.",
                        )
                    return path
        return None

    def _own_name(self) -> str:
        return os.path.basename(self._folder.at(self._home))

    def _near(self, source: str, split: str) -> str:
        """Never another split's folder, since that advice would validate on training images."""
        tree = self._folder.files(self._home) if len(source) < 300 else {}
        lists = (top + name for top in list(tree)[:1] for name in tree[top][:1000])
        paths = [*(top[:-1] for top in list(tree)[:1000]), *lists]
        taken = {_plain(self.base, each) for each in self._sources}
        free = (path.removeprefix(self._home) for path in paths if path not in taken)
        return did_you_mean(source, (path for path in free if split_in_path(path) in ("", split)))

    def _past_links(self, top: str) -> str:
        """Ultralytics resolves a split's links first, which may lead it to other labels."""
        if not self._folder.location.is_on_disk:
            return top
        real = as_prefix(self._from_current_folder(os.path.realpath(self._folder.at(top))))
        homes = (self._folder.at(label_folder(self._folder, each)) for each in (top, real))
        return top if len(set(map(os.path.realpath, homes))) == 1 else real

    def _listed(self, path: str) -> list[str]:
        try:
            content = self._folder.content(path, MAX_WHOLE_BYTES)
        except Failure as failure:
            raise PreflightError("Cannot read ", _shown(path), ". ", failure.message) from None
        self.lists.append(path)
        if os.sep == "/" and b"\\" in content:
            self._habits.add(Habit.BACKSLASHES, _shown(path))
        # Ultralytics strips the whole text, but not its lines.
        if any(line.strip() not in (line, b"") for line in content.strip().splitlines()):
            self._habits.add(Habit.OUTER_SPACES, _shown(path))
        lines = [line.replace("\\", "/") for line in read_lines(content) if _names_image(line)]
        if url := next(filter(is_url, lines), None):
            raise PreflightError(_shown(path), " lists ", _shown(url), ", but YOLO reads no URL.")
        others = [line for line in lines if not line.startswith("./")]
        place = self._placing(path, spread(others, _PROBED_LINES))

        @cache
        def moved(top: str) -> str:
            return as_prefix(_plain(folder_of(path), top) if top.startswith("./") else place(top))

        return [moved(folder_of(line)) + line.rpartition("/")[2] for line in lines]

    def _placing(self, path: str, sample: list[str]) -> Callable[[str], str]:
        """Lines without ./ start from the current folder, which in training may be another."""

        def as_written(top: str) -> str:
            return (
                self._from_current_folder(top or ".") if self._folder.location.is_on_disk else top
            )

        def finds(place: Callable[[str], str]) -> int:
            paths = [as_prefix(place(folder_of(s))) + s.rpartition("/")[2] for s in sample]
            return self._folder.count_files(paths)

        if not sample or finds(as_written):
            if any(line.startswith("images/") and "/images/" not in line for line in sample):
                self._habits.add(Habit.BARE_IMAGES, _shown(path))
            return as_written
        depth = min(line.count("/") for line in sample)
        for start in range(max(depth, 1)):
            for base in dict.fromkeys((self.base, folder_of(path))):
                place = partial(_moved, base, start)
                if finds(place):
                    example = Message(", such as ", _shown(sample[0]))
                    self._habits.add(Habit.OTHER_BASE, _shown(path), aside=example)
                    return place
        return as_written


def _names_image(name: str) -> bool:
    return names_image(name) or ULTRALYTICS.takes_name(name)


def _moved(base: str, start: int, top: str) -> str:
    return _plain(base, "/".join(top.split("/")[start:]))


def _shown(path: str) -> FilePath:
    return FilePath(shorten(path))


def _plain(base: str, typed: str) -> str:
    if is_url(typed) or not typed:
        return typed or base
    path = typed.replace("\\", "/")
    # posixpath does not know that a path with a drive letter is absolute.
    return posixpath.normpath(path if os.path.isabs(path) else posixpath.join(base, path))
