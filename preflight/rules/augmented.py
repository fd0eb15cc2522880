"""Recognise by their names the copies that an export made on purpose."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

_EXPORT_HASH = re.compile(r"\.rf\.[0-9a-z]+$")
_EDIT = r"(?:aug(?:ment(?:ed|ation))?|[hv]?flip(?:ped|lr|ud)?|mirror(?:ed)?|rot(?:ated?)?|bright)"
_EDIT_MARK = re.compile(rf"^{_EDIT}\d*[_-]|[_.-]{_EDIT}(?![a-z]).*")
_SUFFIX = re.compile(r"(.+)([_-][a-z0-9]+)")
_ACCIDENT = re.compile(r"cop[yi]|dup|bak|old")
_FEWEST_WITH_A_SUFFIX = 5


def source_names(paths: Sequence[str]) -> list[str]:
    """For each file, its path without the marks of an edit. Edits of one picture share that."""
    stems = [posixpath.splitext(path.lower())[0] for path in paths]
    # A suffix is regular if it stands on many names that also occur without it.
    present = set(stems)
    matches = [_SUFFIX.fullmatch(stem) for stem in stems]
    suffixed = {match[0]: match for match in matches if match and match[1] in present}
    uses = Counter(match[2] for match in suffixed.values() if not _ACCIDENT.search(match[2]))
    sources = []
    for stem in stems:
        match = suffixed.get(stem)
        is_regular = match is not None and uses[match[2]] >= _FEWEST_WITH_A_SUFFIX
        folder, name = posixpath.split(match[1] if match and is_regular else stem)
        sources.append(posixpath.join(folder, _EDIT_MARK.sub("", _EXPORT_HASH.sub("", name))))
    return sources
