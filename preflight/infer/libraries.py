"""A library that was cloned into a dataset's folder brings its own examples, with their labels."""

from collections import defaultdict

from preflight.model.vocabulary.files import builds_code, is_code, may_label_one_image, names_image
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.storage.file_index import FilesByFolder, folder_parts, stem_of
from preflight.storage.listing import PathParts

_MOST_EXAMPLES = 20  # With more, the user may have put data where the library looks for it.
_FEWEST_SOURCES = 3
_TIMES_LARGER = 4  # The set itself, against all the examples.


def library_examples(files: FilesByFolder) -> set[str]:
    """Their pictures, and the label files there that are named after those."""
    inner = (top for top in files if top and not split_in_path(top))
    libraries = {folder_parts(top) for top in inner if any(map(builds_code, files[top]))}
    if not libraries:
        return set()
    members: defaultdict[PathParts, list[str]] = defaultdict(list)
    for top, names in files.items():
        folder = folder_parts(top)
        outer = (folder[:end] for end in range(len(folder) + 1))
        members[next(filter(libraries.__contains__, outer), ())] += (top + name for name in names)
    set_size = sum(map(names_image, members.pop((), [])))
    examples: set[str] = set()
    for paths in members.values():
        pictures = list(filter(names_image, paths))
        if len(pictures) <= _MOST_EXAMPLES and sum(map(is_code, paths)) >= _FEWEST_SOURCES:
            # test.txt is a list of the user's, even beside test.jpg.
            stems = {stem for stem in map(stem_of, pictures) if not split_of(stem)}
            labels = (path for path in paths if may_label_one_image(path))
            examples.update(pictures, (path for path in labels if stem_of(path) in stems))
    return examples if _TIMES_LARGER * sum(map(names_image, examples)) <= set_size else set()
