"""Find the folder that the file names of an annotation file start from."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from preflight.infer.paths.templates import normalize_paths
from preflight.message import FilePath, Message
from preflight.model.issues import Issue
from preflight.model.majority import at_least_half, over_half, spread
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.vocabulary.words import is_like_pictures
from preflight.model.wording import shorten
from preflight.readers.file_per_set.protocol import AnnotationFile
from preflight.storage.file_index import FileIndex, as_prefix, without_suffix
from preflight.storage.locations import is_url

_PROBED_NAMES = 50
_MOST_FOLDERS = 30


def find_images(
    index: FileIndex, file: AnnotationFile, home: str, path: str, may_rise: bool
) -> str | None:
    """`home` is the file's folder, and `path` a name for the file that may tell its split."""
    # The later candidates take a look at all the folders beside this one, and are seldom needed.
    tops = partial(_candidates, index, home, path, may_rise)
    written = file.file_names
    if file.subsets:
        in_subsets = list(map(posixpath.join, file.subsets, written))
        top, _ = _best_folder(index, in_subsets, tops())
        if top is not None:
            file.file_names = in_subsets
            return top
    top, _ = _best_folder(index, written, tops())
    if top is not None:
        return top
    # Labelling tools write the paths of their own machine, and the files lie in one folder.
    names = [name.replace("\\", "/").rpartition("/")[2] for name in written]
    if names == written or len(set(names)) < len(set(written)):
        return None
    top, holds_half = _best_folder(index, names, tops())
    if top is None or not holds_half:  # A few may be namesakes by chance.
        return None
    message = Message(
        FilePath(file.name),
        " names files such as ",
        FilePath(shorten(written[0])),
        ", where loaders find nothing. They were found by their last parts.",
        remedy="Shorten each name to that.",
    )
    file.file_names = names
    issues = [Issue("annotation-risk", message), *file.objects.issues]
    file.objects = replace(file.objects, issues=issues)
    return top


def _candidates(index: FileIndex, home: str, path: str, may_rise: bool) -> Iterator[str]:
    """Likeliest first. Splits often number their images alike, so no other split's is tried."""
    stem, split = without_suffix(path.rpartition("/")[2]), split_in_path(path)
    ending = stem.rpartition("_")[2]

    def inner(top: str, wanted: Sequence[str]) -> list[str]:
        listing = index.listing(top)
        names = listing.folders if listing else wanted
        fitting = (name for name in names if not split or split_in_path(name) in ("", split))
        likely = [name for name in fitting if name in wanted or is_like_pictures(name)]
        likely.sort(key=lambda name: (name not in (stem, ending), not split_in_path(name)))
        return [f"{top}{name}/" for name in likely[:_MOST_FOLDERS]]

    above = as_prefix(posixpath.normpath(home + ".."))
    for base in [home, above] if may_rise else [home]:
        yield base
        for top in inner(base, (stem, ending, "images")):
            yield top
            yield from inner(top, (stem, ending))


def _best_folder(
    index: FileIndex, names: list[str], tops: Iterator[str]
) -> tuple[str | None, bool]:
    """The folder that holds the most of these files, and whether that is at least half."""
    sample = [name for name in normalize_paths(spread(names, _PROBED_NAMES)) if not is_url(name)]
    best, most = None, 0
    for top in tops:
        count = index.count_files([posixpath.join(top, name) for name in sample])
        if count > most:
            best, most = top, count
        if over_half(most, len(sample)):
            break
    return best, at_least_half(most, len(sample))
