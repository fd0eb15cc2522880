"""The join on names: which images a mask, a label file or any other file belongs to."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from preflight.infer.series import Series, group_series
from preflight.model.majority import at_least_half
from preflight.model.vocabulary.words import is_like_pictures

_MOST_NAMESAKES = 64  # With more, a key says nothing unless the folders' names help.


class Link(NamedTuple):
    """A file and the images that it is equally near to, of which the likeliest comes first."""

    series: Series
    key: str
    images: list[Series]

    @property
    def path(self) -> str:
        return self.series.files[self.key]

    @property
    def image_paths(self) -> list[str]:
        return [each.files[self.key] for each in self.images]


def join_paths(images: Collection[str], others: Collection[str]) -> Iterator[Link]:
    if not others:
        return
    image_series, other_series = group_series(images, others)
    join = Join(image_series)
    for series in other_series:
        yield from join.links(series)


class Join:
    """Of the images with its key, a file belongs to those whose path is most like its own."""

    def __init__(self, images: Iterable[Series]) -> None:
        self._by_key: defaultdict[str, list[Series]] = defaultdict(list)
        self._by_word: defaultdict[str, list[Series]] = defaultdict(list)
        for series in images:
            for key in series.files:
                self._by_key[key].append(series)
            for word in series.words:
                self._by_word[word].append(series)

    def links(self, series: Series) -> Iterator[Link]:
        """Yield a link for each of its files that has an image."""

        @cache
        def likeness(image: Series) -> int:
            shared_words = series.identifying_words & image.words
            shared_tokens = series.name_tokens & image.name_tokens
            is_in_its_split = bool(series.split) and series.split == image.split
            is_beside = series.folder == image.folder
            return len(shared_words) + len(shared_tokens) + is_in_its_split + is_beside

        # Most keys have the same rivals, which are then ranked once.
        keys_by_rivals: defaultdict[tuple[Series, ...], list[str]] = defaultdict(list)
        for key in series.files:
            keys_by_rivals[tuple(self.namesakes(series, key))].append(key)
        # masks/cat/1.png does not go to dog/1.jpg, even where cat/1.jpg is absent.
        best = max((likeness(each) for rivals in keys_by_rivals for each in rivals), default=0)
        # Masks that serve a training split serve its validation split, before any other folder.
        serves_train = any(each.split == "train" for rivals in keys_by_rivals for each in rivals)
        claims = ["train", "val", "", "test"] if serves_train else ["", "val", "test"]
        shared_keys: Counter[tuple[str, ...]] = Counter()  # With each folder of images.
        for rivals, keys in keys_by_rivals.items():
            shared_keys.update(dict.fromkeys((each.folder for each in rivals), len(keys)))
        winners = []
        won_keys: Counter[tuple[str, ...]] = Counter()
        for rivals, keys in keys_by_rivals.items():
            if nearest := [each for each in rivals if likeness(each) == best]:
                images = _fullest(_plainest(nearest, claims), shared_keys)
                winners.append((images, keys))
                won_keys.update(dict.fromkeys((each.folder for each in images), len(keys)))
        # Where images/6.jpg is absent, masks/6.png is not for val/6.jpg, which counts alike.
        for images, keys in winners:
            if at_least_half(won_keys[images[0].folder], shared_keys[images[0].folder]):
                yield from (Link(series, key, images) for key in keys)

    @property
    def has_shared_keys(self) -> bool:
        return any(len(holders) > 1 for holders in self._by_key.values())

    def namesakes(self, series: Series, key: str) -> list[Series]:
        """Return the series of images that have this key, and may be in the same split."""
        images = self._by_key.get(key, [])
        if len(images) > _MOST_NAMESAKES:
            by_word = (
                self._by_word[word] for word in series.identifying_words if word in self._by_word
            )
            shortlist = min(by_word, key=len, default=[])
            is_short = len(shortlist) <= _MOST_NAMESAKES
            images = [each for each in shortlist if key in each.files] if is_short else []
        return [each for each in images if _may_share_split(series, each)]


def _may_share_split(one: Series, other: Series) -> bool:
    return not one.split or not other.split or one.split == other.split


def _plainest(images: list[Series], claims: list[str]) -> list[Series]:
    """Of equally near images, those in the first split that have no extra word in their paths.

    So 7_mask goes to 7 and not to 7_flipped, and masks/7 to train/7 and not to test/7.
    """
    if len(images) == 1:
        return images
    first_split = min((each.split for each in images), key=claims.index)
    words_of = {
        each: {*filter(str.isalnum, each.words), *each.name_tokens}
        for each in images
        if each.split == first_split
    }

    def has_extra_words(series: Series) -> bool:
        return any(other < words_of[series] for other in words_of.values())

    plain = [each for each in words_of if not has_extra_words(each)]
    return sorted(plain, key=_likeliest_image_first)


def _fullest(images: list[Series], shared_keys: Counter[tuple[str, ...]]) -> list[Series]:
    """A folder that has only a few of the numbers that another has, has them by chance."""
    most = max(shared_keys[each.folder] for each in images)
    return [each for each in images if at_least_half(shared_keys[each.folder], most)]


def _likeliest_image_first(series: Series) -> tuple[object, ...]:
    is_named = is_like_pictures(" ".join((*series.folder[-1:], *series.tokens)))
    return not is_named, series.folder, series.tokens, series.extension


class PathRule(NamedTuple):
    """Turns an image's path into its partner's. It also says where an absent partner should be."""

    depth: int  # Of the folders that change.
    old_folders: tuple[str, ...]
    new_folders: tuple[str, ...]
    old_head: str
    old_tail: str  # Without the extension, which may differ from image to image.
    head: str
    ending: str  # With the extension.

    @classmethod
    def between(cls, image: str, partner: str, key: str) -> "PathRule":
        *old, old_name = image.split("/")
        *new, new_name = partner.split("/")
        depth = _shared_start(old, new)
        shared_end = _shared_start(old[depth:][::-1], new[depth:][::-1])
        old_folders = tuple(old[depth : len(old) - shared_end])
        new_folders = tuple(new[depth : len(new) - shared_end])
        return cls(
            depth, old_folders, new_folders, *_renaming(_without_extension(old_name), new_name, key)
        )

    def apply(self, image: str) -> str:
        """Return the partner's path, or nothing if the rule is not about this image."""
        *folders, name = image.split("/")
        stem, end = _without_extension(name), self.depth + len(self.old_folders)
        if len(folders) < end or tuple(folders[self.depth : end]) != self.old_folders:
            return ""
        if not (stem.startswith(self.old_head) and stem.endswith(self.old_tail)):
            return ""
        core = stem[len(self.old_head) : len(stem) - len(self.old_tail)]
        folders[self.depth : end] = self.new_folders
        return "/".join([*folders, self.head + core + self.ending])


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """How many letters or folders the two have in common before they differ."""
    for position, (ours, theirs) in enumerate(zip(one, other, strict=False)):
        if ours != theirs:
            return position
    return min(len(one), len(other))


def _without_extension(name: str) -> str:
    """The stem of a file's name, where .nii.gz counts as one extension."""
    return posixpath.splitext(name.removesuffix(".gz"))[0]


def _renaming(stem: str, name: str, key: str) -> tuple[str, str, str, str]:
    """The head and tail to cut from an image's stem, then those to add for its partner's name.

    From img_7 and gt_7_mask.png with the key 7, they are `img`, nothing, `gt` and `_mask.png`.
    """
    token = next(iter(re.findall(r"[^\W_]+", key)), key)
    first_token = re.compile(rf"(?<!\d){re.escape(token)}(?!\d)")
    ours, theirs = first_token.search(stem), first_token.search(name)
    if not (key and ours and theirs):
        return stem, "", "", name
    start, new_start = ours.start(), theirs.start()
    before = _shared_start(stem[:start][::-1], name[:new_start][::-1])
    after = _shared_start(stem[start:], name[new_start:])
    return (
        stem[: start - before],
        stem[start + after :],
        name[: new_start - before],
        name[new_start + after :],
    )
