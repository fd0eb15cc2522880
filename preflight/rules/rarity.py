"""Rules about classes and groups that have too few rows to train on."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from preflight.message import FilePath, Message, Option
from preflight.model.findings import Severity
from preflight.model.labelling import Labelling
from preflight.model.samples import Flags, Indices
from preflight.model.splits import are_folds
from preflight.model.wording import counted, quoted, shorten, store_name
from preflight.rules import needs
from preflight.rules.classes import MOST_SPLITS, odd_names, unwanted_classes
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Outcome
from preflight.rules.rule import Phase, rule

_FEWEST_SPLITS = 2  # A set without splits will be parted into training and validation.
_FEWEST_IMAGES = 20
_MOST_RARE_SHARE = 0.1
_LEAST_USUAL_CLASS = 8
_LARGE_CLASS = 50
_FRACTION = re.compile(r"-?\d*\.\d*[1-9]\d*")

_FEWEST_GROUPS = 5
_ENOUGH_FOR_A_GROUP = 10
_TIMES_SMALLER = 3
_FULL_SPREAD = 1.2
# Such a name says that the rows were dealt out to files, and not that they belong together.
_PLAIN_SHARD = re.compile(r"shard|part|chunk|batch|data|train|val|test|-of-|^[\d_-]+\.", re.I)


@rule(
    "rare-class",
    Severity.WARNING,
    Phase.DATASET,
    meaning=[
        "A class or tag has too few images to be in every split. Or a ",
        Option("group"),
        ", or a slide's shard, has under 10 rows and far fewer than the others. Not raised where "
        "all classes are small, as with faces.",
    ],
    why="A stratified split raises, a random one may hide the class from training, and code that "
    "draws a fixed number from each group stops.",
    remedy="Add images, merge the class into another, or leave these rows out.",
    needs=[needs.every_row("a sample does not hold every row of a class")],
)
def rare_class(data: Evidence) -> Iterator[Outcome]:
    if data.classes:
        yield from _rare_classes(data, data.classes)
    yield from _small_groups(data) if data.samples.groups else _small_shards(data)


def _rare_classes(data: Evidence, classes: Labelling) -> Iterator[Hits]:
    if any(map(_FRACTION.fullmatch, classes.names)):  # They are measurements.
        return
    kept = data.kept_occurrences(classes)
    rows, codes = classes.rows[kept].astype(np.int64), classes.codes[kept]
    # Many objects of a class in one image all land in one split.
    images = data.roles[0].items[rows].astype(np.int64)
    pairs = np.unique(images << 32 | codes)
    counts = np.bincount(pairs & 0xFFFFFFFF, minlength=len(classes.names))
    needed = _splits_to_fill(data, rows)
    is_rare = (counts > 0) & (counts < needed)
    if not is_rare.any() or len(np.unique(images)) < _FEWEST_IMAGES:
        return
    if _are_small_by_nature(counts, is_rare):
        return
    reported = {*odd_names(data, classes), *unwanted_classes(data)}
    places = f"all {needed} splits" if needed > _FEWEST_SPLITS else "both training and validation"
    texts = {
        code: f"The class {quoted([classes.names[code]])} has only "
        f"{counted(int(counts[code]), 'image')}, so it cannot be in {places}."
        for code in np.flatnonzero(is_rare).tolist()
        if classes.names[code] not in reported
    }
    found = np.unique((rows << 32 | codes)[np.isin(codes, list(texts))])
    messages = [texts[code] for code in (found & 0xFFFFFFFF).tolist()]
    yield Hits(found >> 32, messages, data.roles[0], remedy="Add images, or merge the class.")


def _splits_to_fill(data: Evidence, labelled_rows: Indices) -> int:
    splits = data.samples.splits
    if not splits or are_folds(splits) or len(splits.names) > MOST_SPLITS:
        return _FEWEST_SPLITS
    codes = splits.codes[labelled_rows]
    return max(len(np.unique(codes[codes >= 0])), _FEWEST_SPLITS)


def _are_small_by_nature(counts: Indices, is_rare: Flags) -> bool:
    """Whether there are many small classes, as with people's faces or the words of a text."""
    if counts[is_rare].sum() > _MOST_RARE_SHARE * counts.sum():
        return True
    usual = np.median(counts[(counts > 0) & ~is_rare])
    return bool(usual < np.clip(np.count_nonzero(counts), _LEAST_USUAL_CLASS, _LARGE_CLASS))


def _far_smaller(sizes: Mapping[str, int]) -> dict[str, str]:
    """Describe the groups that are far smaller than most, in sentences without their subject."""
    if len(sizes) < _FEWEST_GROUPS:
        return {}
    usual = int(np.quantile(list(sizes.values()), 0.25, method="higher"))
    if usual < _ENOUGH_FOR_A_GROUP:
        return {}
    return {
        name: f"has only {counted(size, 'row')}, while most have {usual:,} or more."
        for name, size in sizes.items()
        if size < _ENOUGH_FOR_A_GROUP and _TIMES_SMALLER * size <= usual
    }


def _small_groups(data: Evidence) -> Iterator[DatasetHit]:
    groups = data.samples.groups
    assert groups
    codes = groups.codes[data.kept & (groups.codes >= 0)]
    sizes = Counter(groups.names[code] for code in codes.tolist())
    for name, fault in _far_smaller(sizes).items():
        seen = f"The group {quoted([name])} {fault}"
        yield DatasetHit(Message(seen, remedy="Add rows to it, or leave it out."))


def _small_shards(data: Evidence) -> Iterator[DatasetHit]:
    """Take each store for a group, such as the tiles of one slide, if its name allows that."""
    if not data.paths or store_name(data.paths[0]) == data.paths[0]:
        return
    items = data.distinct(data.roles[0].items[data.kept])
    stores = Counter(store_name(data.paths[item]) for item in items.tolist())
    by_folder: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for store, size in sorted(stores.items()):
        folder, name = posixpath.split(store)
        if not _PLAIN_SHARD.search(name):
            by_folder[folder][store] = size
    for sizes in by_folder.values():
        *earlier, last = sizes
        # A writer that fills each file to a limit leaves the remainder in the last.
        if earlier and max(sizes.values()) <= _FULL_SPREAD * min(map(sizes.__getitem__, earlier)):
            del sizes[last]
        for store, fault in _far_smaller(sizes).items():
            seen = Message(FilePath(shorten(store)), f" {fault}")
            yield DatasetHit(Message(seen, remedy="Write it again with more, or leave it out."))


RULES = (rare_class,)
