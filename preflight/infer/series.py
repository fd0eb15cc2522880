"""Reduce each file's name to its sample's key, by removing what varies regularly.

`img_7_sat.jpg` and `gt_7_mask.png` both have the key 7. Files whose paths differ only in their keys
are a series.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from preflight.model.vocabulary.files import channel_of, split_extension
from preflight.model.vocabulary.roles import is_role_word, is_usual_word, role_of
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.vocabulary.words import words
from preflight.storage.file_index import folder_parts

ANY_KEY = "*"  # Stands for the key in the name of a folder that holds one sample.

_LEAST_COUNT, _LEAST_SHARE = 3, 0.05  # Of the names that a regular word is in.
_MOST_FILES_OF_A_SAMPLE = 16
# A scale is a token even where nothing separates it, as in babyx2.
_TOKEN = re.compile(r"[^\W_]+?(?=[xX][2348](?![^\W_]))|[^\W_]+")
_GLUED = re.compile(r"([^\W\d]*)(\d+)([^\W\d]*)")
_NUMBER_AND_WORD = re.compile(r"\d+([^\W\d]{3,})")
_WORD_AND_CAMERA = re.compile(r"([^\W\d_]+)(?:[01][^\W\d_]*)?")
_COUNTER = re.compile(r"\d\d|[3-9]")


@dataclass(eq=False)
class Series:
    folder: tuple[str, ...]
    tokens: tuple[str, ...]  # What the names have beside their keys.
    extension: str
    is_keyed_by_folder: bool = False
    files: dict[str, str] = field(default_factory=dict)  # The path of each key.

    @cached_property
    def marks(self) -> frozenset[str]:
        """All that may set it apart from another series. A folder's name ends with a slash."""
        return frozenset([*(f"{name}/" for name in self.folder), *self.tokens, self.extension])

    @cached_property
    def words(self) -> frozenset[str]:
        """Whole names count too, since the words of an id or a code say little."""
        names = self.folder if self.is_keyed_by_folder else (*self.folder, *self.tokens)
        return frozenset(chain(map(str.lower, names), *map(words, names)))

    @cached_property
    def name_tokens(self) -> frozenset[str]:
        """Its tokens, spelled apart from its words: test/7.png is not named as test7.png is."""
        return frozenset(() if self.is_keyed_by_folder else (f"_{each}" for each in self.tokens))

    @cached_property
    def identifying_words(self) -> frozenset[str]:
        """The words that may say whose files these are. `mask` and `image` say what they are."""
        return frozenset(
            word for word in self.words - {"image", "images"} if not is_role_word(word)
        )

    @cached_property
    def split(self) -> str:
        return split_in_path("/".join(self.folder))


def group_series(*groups: Collection[str]) -> list[list[Series]]:
    """Return the series of each group of paths. All groups lose the same regular words."""
    tokens: dict[str, list[str]] = {}
    counts: Counter[str] = Counter()
    regular: set[str] = set()
    for paths in groups:
        stems = {_split_name(path.rpartition("/")[2])[0] for path in paths}
        tokens.update((stem, _TOKEN.findall(stem)) for stem in stems)
        group_counts = Counter(chain.from_iterable(map(tokens.__getitem__, stems)))
        least = max(_LEAST_COUNT, _LEAST_SHARE * len(stems))
        regular.update(token for token, count in group_counts.items() if count >= least)
        regular.update(_regular_endings(group_counts, least))
        counts.update(group_counts)
    namer = _Namer(tokens, counts, regular)
    return [namer.series_of(paths) for paths in groups]


def _regular_endings(tokens: Iterable[str], least: float) -> list[str]:
    """The words that many numbers have glued to them, as in 007cell and 007dots."""
    endings = Counter(match[1] for match in map(_NUMBER_AND_WORD.fullmatch, tokens) if match)
    return [word for word, count in endings.items() if count >= least]


def _split_name(name: str) -> tuple[str, str]:
    """The stem and the extension, which is twofold in 7.jpg.json and 7.nii.gz."""
    stem, extension = split_extension(name)
    if not extension and "." in name:
        stem = split_extension(name.rpartition(".")[0])[0]
    return stem, name[len(stem) :]


class _Namer:
    def __init__(
        self, tokens: dict[str, list[str]], counts: Counter[str], regular: set[str]
    ) -> None:
        self._tokens, self._counts, self._regular = tokens, counts, regular

    def series_of(self, paths: Iterable[str]) -> list[Series]:
        by_folder: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            by_folder[path[: path.rfind("/") + 1]].append(path)
        found: dict[tuple[object, ...], Series] = {}
        for top, folder_paths in by_folder.items():
            names = [_split_name(path[len(top) :]) for path in folder_paths]
            folder = folder_parts(top)
            stems = [stem for stem, _ in names]
            is_one_sample = _name_only_roles(stems)
            reduced: list[tuple[str, tuple[str, ...]]]
            if is_one_sample:
                key = next((name for name in reversed(folder) if not is_usual_word(name)), "")
                reduced = [(key, (stem,)) for stem in stems]
            else:
                reduced = [self._reduce(stem, folder) for stem in stems]
            folder = _without_key(folder, {key for key, _ in reduced})
            for path, (_, extension), (key, rest) in zip(folder_paths, names, reduced, strict=True):
                identity = folder, rest, extension
                if identity not in found:
                    found[identity] = Series(folder, rest, extension, is_one_sample)
                found[identity].files.setdefault(key, path)
        return list(found.values())

    def _reduce(self, stem: str, folder: Sequence[str]) -> tuple[str, tuple[str, ...]]:
        """Return the key, and the other tokens."""
        if stem.isdecimal():
            return stem, ()
        tokens = self._tokens[stem]
        channel = channel_of(folder[-1], stem) if folder else ""
        key, rest = "", []
        is_after_role = False
        for gap, token in zip(_TOKEN.split(stem), tokens[:-1] if channel else tokens, strict=False):
            if token.isdecimal():  # In 7_mask_2, only the first number is the sample's.
                key_part, others = ("", [token]) if is_after_role else (token, [])
            else:
                key_part, others = self._key_and_rest(token)
                is_after_role = bool(key and not key_part and role_of(token))
            rest += others
            if key_part and key:  # The gaps tell 1_2 from 1-2, and tile_1 from tile_-1.
                key += gap + key_part
            elif key_part:
                key = "-" + key_part if gap[1:].endswith("-") else key_part
        if not key:  # In a small set, even a sample's own name is in a good share of the names.
            unusual = [token for token in rest if not is_usual_word(token)]
            if not unusual:
                return stem, ()
            key = min(unusual, key=self._counts.__getitem__)
            rest.remove(key)
        return key, (*rest, channel) if channel else tuple(rest)

    def _key_and_rest(self, token: str) -> tuple[str, list[str]]:
        """Split a token that has letters. Of img7, only the 7 is the sample's own."""
        if token in self._regular or is_usual_word(token):
            return "", [token]
        glued = _GLUED.fullmatch(token)
        if glued and (glued[1] or glued[3] in self._regular or is_usual_word(glued[3])):
            return glued[2], [word for word in (glued[1], glued[3]) if word]
        return token, []


def _name_only_roles(stems: Sequence[str]) -> bool:
    """Whether these are the files of one sample, such as image and mask, or im0, im1 and disp0."""
    if len(stems) > _MOST_FILES_OF_A_SAMPLE or any(map(_COUNTER.search, stems)):
        return False
    matches = filter(None, map(_WORD_AND_CAMERA.fullmatch, stems))
    bare = [match[1] for match in matches if is_usual_word(match[1])]
    return len(bare) == len(stems) == 1 or any(map(role_of, bare))


def _without_key(folder: tuple[str, ...], keys: set[str]) -> tuple[str, ...]:
    """Make one series of the files that each lie in their own sample's folder."""
    if len(keys) != 1:
        return folder
    (key,) = keys
    key_tokens = set(_TOKEN.findall(key))

    def holds_key(name: str) -> bool:
        return bool(key_tokens) and key_tokens <= {*_TOKEN.findall(name), *re.findall(r"\d+", name)}

    return tuple(ANY_KEY if holds_key(name) else name for name in folder)
