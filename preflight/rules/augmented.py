"""Recognise by their names the copies that an export made on purpose."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preflight.duplicates.clusters import first_equal
from preflight.model.samples import Flags, Indices

_EXPORT_HASH = re.compile(r"\.rf\.[0-9a-z]+$")
_EDIT = r"(?:aug(?:ment(?:ed|ation))?|[hv]?flip(?:ped|lr|ud)?|mirror(?:ed)?|rot(?:ated?)?|bright)"
_EDIT_MARK = re.compile(rf"^{_EDIT}\d*[_-]|[_.-]{_EDIT}(?![a-z]).*")
_SUFFIX = re.compile(r"(.+)([_-][a-z0-9]+)")
_ACCIDENT = re.compile(r"cop[yi]|dup|bak|old")
_FEWEST_WITH_A_SUFFIX = 5


class Sources(NamedTuple):
    """What the names of some files tell of the pictures that they were made from."""

    firsts: Indices  # For each file, the place of the first one with the same source.
    is_edit: Flags  # Its name has the mark of an edit.


def find_sources(paths: Sequence[str]) -> Sources:
    stems = [posixpath.splitext(path.lower())[0] for path in paths]
    names = np.array(_source_names(stems), object)
    return Sources(first_equal(names), names != np.array(stems, object))


def _source_names(stems: Sequence[str]) -> list[str]:
    """Return each stem without the marks of an edit. Edits of one picture share that."""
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
