"""Rules about rows and pictures that appear more than once."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from preflight.duplicates.clusters import first_equal
from preflight.message import FilePath, Message, Option, Text
from preflight.model.findings import Severity
from preflight.model.samples import Flags, Indices
from preflight.model.wording import quoted, shorten
from preflight.rules import needs
from preflight.rules.augmented import find_sources
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Hits, Note, Outcome
from preflight.rules.rule import Phase, rule

_MANY_DOWNLOADS = 5


class ClusterMembers(NamedTuple):
    """The cells, in kept rows, whose image belongs to a cluster. Sorted by row."""

    rows: Indices
    roles: Indices  # Into Evidence.roles, which starts with the images.
    items: Indices
    clusters: Indices

    def where(self, chosen: Flags) -> ClusterMembers:
        return ClusterMembers(*(column[chosen] for column in self))


def distinct_per_key(keys: Indices, values: Indices) -> Indices:
    """Count, for each entry, the distinct values that its key has."""
    pairs = np.unique(keys.astype(np.int64) << 32 | values.astype(np.uint32)) >> 32
    distinct, counts = np.unique(pairs, return_counts=True)
    return counts[np.searchsorted(distinct, keys)]


def _members(data: Evidence, cluster_of: Indices, among: Flags) -> ClusterMembers:
    grid = np.stack([role.items for role in data.roles_of("image")], axis=1)
    rows, roles = np.nonzero((cluster_of[grid] >= 0) & among[:, None])
    return ClusterMembers(rows, roles, grid[rows, roles], cluster_of[grid[rows, roles]])


def _copies(data: Evidence, cluster_of: Indices) -> ClusterMembers:
    """Find the members of clusters that still have several files, not all in one row."""
    members = _members(data, cluster_of, data.kept)
    if len(members.rows) and not data.is_ignored("placeholder", data.roles[0]):
        pictures = data.clusters.same_picture[members.items]
        members = members.where(~np.isin(pictures, list(_placeholders(data))))
    sample_of_row = data.samples.sample_of_row
    samples = members.rows if sample_of_row is None else sample_of_row[members.rows]
    within_row = first_equal(samples << 32 | members.clusters)
    most_in_a_row = np.zeros(len(cluster_of) + 1, np.int64)
    np.maximum.at(most_in_a_row, members.clusters, distinct_per_key(within_row, members.items))
    items = distinct_per_key(members.clusters, members.items)
    return members.where(items > most_in_a_row[members.clusters])


def _first_usable(members: ClusterMembers) -> Flags:
    """Flag the members to spare: the first file of each cluster, with all its rows."""
    if len(np.unique(members.rows)) == len(members.rows):
        return members.items == members.items[first_equal(members.clusters)]
    # A row with several images must be first for all of them. If it is dropped, it claims none.
    spared = np.zeros(len(members.rows), bool)
    owners: dict[int, set[int]] = {}
    clusters, items = members.clusters.tolist(), members.items.tolist()
    starts = np.flatnonzero(np.diff(members.rows, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(items)], strict=True):
        cells = list(zip(clusters[start:end], items[start:end], strict=True))
        if all(item in owners.get(cluster, (item,)) for cluster, item in cells):
            spared[start:end] = True
            for cluster, item in cells:
                owners.setdefault(cluster, set()).add(item)
    return spared


def _by_role(
    data: Evidence, members: ClusterMembers, messages: Sequence[Text], spared: Flags | None
) -> Iterator[Hits]:
    numbers = data.clusters.same_picture[members.items]
    for index, role in enumerate(data.roles_of("image")):
        chosen = np.flatnonzero(members.roles == index)
        texts = [messages[position] for position in chosen.tolist()]
        role_spared = None if spared is None else spared[chosen]
        yield Hits(members.rows[chosen], texts, role, numbers[chosen], role_spared)


def _copy_hits(data: Evidence, members: ClusterMembers, likeness: str) -> Iterator[Hits]:
    """Report each copy. The first file's message names the second, and the others the first."""
    partners = members.items[first_equal(members.clusters)]
    is_first = partners == members.items
    later = members.where(~is_first)
    seconds = np.zeros(len(data.paths) + 2, np.int64)
    seconds[later.clusters] = later.items[first_equal(later.clusters)]
    partners[is_first] = seconds[members.clusters[is_first]]
    sizes = distinct_per_key(members.clusters, members.items)
    size_by_partner = dict(zip(partners.tolist(), sizes.tolist(), strict=True))
    texts = {}
    for partner, size in size_by_partner.items():
        ending = f" and {size - 2:,} more." if size > 2 else "."
        path = FilePath(data.paths[partner])
        texts[partner] = Message(f"{likeness} as ", path, ending, remedy="Keep one of them.")
    messages = [texts[partner] for partner in partners.tolist()]
    return _by_role(data, members, messages, _first_usable(members))


@rule(
    "repeated-row",
    Severity.WARNING,
    Phase.REPEAT,
    meaning="Rows are identical in every cell. Different rows for one file, as for boxes, "
    "are normal.",
    why="The row counts twice, and a random split may put it on both sides.",
    remedy=[Option("error", "repeated-row"), " keeps the first of each."],
)
def repeated_row(data: Evidence) -> Iterator[Outcome]:
    # Identical rows name the same file, which spares most manifests a reading of every cell.
    rows = np.flatnonzero(data.kept)
    items = data.roles[0].items[rows] + 1
    rows = rows[np.bincount(items)[items] > 1]
    if not len(rows):
        return
    firsts = first_equal(data.table.row_digests()[rows])
    counts = np.bincount(firsts)[firsts]
    repeated = counts > 1
    rows, origins, counts = rows[repeated], rows[firsts][repeated], counts[repeated]
    lines = data.table.lines
    messages = []
    for origin, count in zip(origins.tolist(), counts.tolist(), strict=True):
        place = f"as row {origin}" if lines is None else f"on line {lines[origin]}"
        messages.append(f"The same row stands {count:,} times, first {place}.")
    yield Hits(rows, messages, data.roles[0], spared=rows == origins, remedy="Keep one.")


@rule(
    "duplicate",
    Severity.WARNING,
    Phase.DUPLICATE,
    meaning="Different files hold the same bytes.",
    why="The picture counts more than once, and a random split may put it on both sides.",
    remedy=[Option("error", "duplicate"), " keeps the first of each."],
)
def duplicate(data: Evidence) -> Iterator[Outcome]:
    return _copy_hits(data, _copies(data, data.clusters.same_bytes), "The same bytes")


@rule(
    "near-duplicate",
    Severity.WARNING,
    Phase.NEAR_DUPLICATE,
    meaning="Different files hold the same picture: resized, compressed, brightened, mirrored, "
    "turned or slightly cropped. Pictures whose objects differ are not copies, and an export's "
    "augmented copies within one split get one note instead.",
    why="The picture counts more than once, and a random split may put it on both sides.",
    remedy=[
        "Compare them in report.html; ",
        Option("error", "near-duplicate"),
        " keeps the first of each.",
    ],
)
def near_duplicate(data: Evidence) -> Iterator[Outcome]:
    members = _copies(data, data.clusters.same_picture)
    originals = data.clusters.same_bytes[members.items]
    contents = np.where(originals >= 0, originals, members.items)
    members = members.where(distinct_per_key(members.clusters, contents) > 1)
    is_augmented = _augmented(data, members)
    if is_augmented.any():
        files = np.unique(members.items[is_augmented])
        seen = Message(
            f"{len(files):,} files, such as ",
            FilePath(shorten(data.paths[files[0]])),
            ", are named as augmented copies of one another and stay within one split.",
        )
        yield Note(Message(seen, remedy="Keep them together if you split the set again."))
    yield from _copy_hits(data, members.where(~is_augmented), "The same picture")


def _augmented(data: Evidence, members: ClusterMembers) -> Flags:
    """Flag the clusters that hold only edits of one source, in one split."""
    asks_to_reject = "error" in data.settings.severities.get("near-duplicate", {}).values()
    if asks_to_reject or not len(members.rows):
        return np.zeros(len(members.rows), bool)
    paths = [data.paths[item] for item in members.items.tolist()]
    sources = find_sources(paths).firsts
    stems = first_equal(np.array([posixpath.splitext(path)[0] for path in paths], object))
    splits = data.split_codes().codes[members.rows]
    return (
        (distinct_per_key(members.clusters, sources) == 1)
        & (distinct_per_key(members.clusters, splits) == 1)
        & (distinct_per_key(members.clusters, stems) > 1)  # a.png beside a.jpg is no edit.
    )


@rule(
    "label-conflict",
    Severity.WARNING,
    Phase.CONFLICT,
    meaning="Copies of one picture have different labels. Several classes on one file, as for "
    "boxes, are no conflict. Nor is an edit that often parts the same two classes, as a turn does "
    "6 and 9.",
    why="At least one of the labels is wrong, and the model cannot satisfy both.",
    remedy="Look at the copies, and correct the labels.",
    needs=[needs.CLASSES],
)
def label_conflict(data: Evidence) -> Iterator[Outcome]:
    members, names = _conflicts(data, _copies(data, data.clusters.same_picture))
    texts = {
        cluster: Message(
            f"Copies of this picture have different labels: {quoted([*held])}.",
            remedy="Correct them.",
        )
        for cluster, held in names.items()
    }
    messages = [texts[cluster] for cluster in members.clusters.tolist()]
    yield from _by_role(data, members, messages, spared=None)


def _conflicts(
    data: Evidence, members: ClusterMembers
) -> tuple[ClusterMembers, dict[int, Counter[str]]]:
    """Find the labelled members of clusters whose files disagree, and count each label's files."""
    classes = data.classes
    if not classes or not len(members.rows):
        return members.where(np.zeros(len(members.rows), bool)), {}
    order = np.flatnonzero(np.isin(classes.rows, members.rows))
    order = order[np.argsort(classes.rows[order], kind="stable")]
    firsts = np.searchsorted(classes.rows[order], members.rows, "left")
    ends = np.searchsorted(classes.rows[order], members.rows, "right")
    # One entry for each label of each member.
    owners = np.repeat(np.arange(len(firsts)), ends - firsts)
    places = firsts[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)
    codes, clusters = classes.codes[order[places]], members.clusters[owners]
    # The files of a cluster agree only if each has every label that the cluster has.
    lacking = distinct_per_key(members.items[owners], codes) < distinct_per_key(clusters, codes)
    disputed = np.isin(clusters, clusters[lacking])
    seen: dict[int, Counter[str]] = defaultdict(Counter)
    entries = np.column_stack([clusters, members.items[owners], codes])[disputed]
    for cluster, _, code in dict.fromkeys(map(tuple, entries.tolist())):
        seen[cluster][classes.names[code]] += 1
    chosen = np.isin(np.arange(len(firsts)), owners[disputed])
    return members.where(chosen), seen


def _placeholders(data: Evidence) -> dict[int, str]:
    """Describe each cluster that is a placeholder. Rejected rows count as evidence too."""
    members = _members(data, data.clusters.same_picture, data.samples.checked)
    # A server sends the same bytes each time. Frames, forms and augmented copies only look alike.
    originals = data.clusters.same_bytes[members.items]
    is_repeated = (originals >= 0) & (distinct_per_key(originals, members.items) >= _MANY_DOWNLOADS)
    members = members.where(np.isin(members.clusters, members.clusters[is_repeated]))
    disputed, names = _conflicts(data, members)
    files = distinct_per_key(disputed.clusters, disputed.items)
    file_counts = dict(zip(disputed.clusters.tolist(), files.tolist(), strict=True))
    messages = {}
    for cluster, count in file_counts.items():
        labels = names[cluster]
        # It shows a label that all copies have, or all but one. The rest is for label-conflict.
        odd_files = count - max(labels.values())
        if count >= _MANY_DOWNLOADS and odd_files > 1:
            messages[cluster] = (
                f"{count:,} files hold this one picture, under {quoted(list(labels))}. "
                "It probably stands in for failed downloads or empty plots."
            )
    return messages


@rule(
    "placeholder",
    Severity.WARNING,
    Phase.CONFLICT,
    meaning="Five or more files hold the same bytes, and have no label in common. Raised in place "
    "of duplicate and label-conflict, and takes a severity that is set on either.",
    why='It is a "photo unavailable" notice or the like, which shows none of its classes.',
    remedy=["Download them again; ", Option("error", "placeholder"), " drops them all."],
    needs=[needs.CLASSES],
    replaces=["duplicate", "label-conflict"],
)
def placeholder(data: Evidence) -> Iterator[Outcome]:
    texts = _placeholders(data)
    members = _members(data, data.clusters.same_picture, data.kept)
    members = members.where(np.isin(members.clusters, list(texts)))
    messages = [texts[cluster] for cluster in members.clusters.tolist()]
    yield from _by_role(data, members, messages, spared=None)


RULES = (repeated_row, duplicate, near_duplicate, label_conflict, placeholder)
