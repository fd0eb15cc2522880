"""Stratified folds that never part rows which belong together."""

import warnings
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from preflight.duplicates.clusters import first_equal
from preflight.errors import PreflightError, install_hint
from preflight.message import Message, Option
from preflight.model.samples import NO_ITEM, Flags, Indices, Samples
from preflight.model.settings import Settings
from preflight.model.splits import NO_FOLD, is_in_test_split
from preflight.model.wording import counted
from preflight.rules.augmented import find_sources
from preflight.rules.duplicates import distinct_per_key
from preflight.rules.engine import Verdict
from preflight.rules.evidence import Evidence

# A mask or a name that more images share is a generic one, such as blank.png.
_MOST_VARIANTS = 50
# StratifiedGroupKFold tries each group in each fold, and holds a count for each group and class.
_MOST_GROUPS, _MOST_COUNTS = 5_000, 5_000_000


def check_foldable(samples: Samples, settings: Settings) -> None:
    """Refuse all that can be refused before the scan."""
    if not settings.folds:
        return
    if not find_spec("sklearn"):
        hint = install_hint("learn", "scikit-learn")
        raise PreflightError(Option("folds"), " needs scikit-learn.", remedy=hint)
    if settings.sample:
        remedy = Message("Check every row, without ", Option("sample"), ".")
        raise PreflightError("A sample cannot be cut into folds.", remedy=remedy)
    if samples.groups and (samples.groups.codes >= 0).all():
        groups = np.unique(samples.groups.codes[~is_in_test_split(samples)])
        if len(groups) < settings.folds:
            raise _too_few(settings.folds, len(groups), f"from {counted(len(groups), 'group')}.")


def make_folds(verdict: Verdict) -> Indices | None:
    """Give each row's fold, or NO_FOLD if it is rejected or in a test split."""
    data = verdict.evidence
    count = data.settings.folds
    if not count:
        return None
    chosen = data.kept & ~is_in_test_split(data.samples)
    rows = np.flatnonzero(chosen)
    what = f"from {counted(len(rows), 'kept row')} outside a test split."
    rejected = int((data.samples.checked & ~data.kept).sum())
    if rejected:  # The run ends here, so nothing else will say so.
        what += f" The check rejected {counted(rejected, 'row')}."
    if len(rows) < count:
        raise _too_few(count, len(rows), what)
    _, groups = np.unique(_joined_groups(verdict, chosen)[rows], return_inverse=True)
    group_count = int(groups.max()) + 1
    if group_count < count:
        why = "Copies, rows that share a file and rows of one group must stay together"
        raise _too_few(count, group_count, f"{what} {why}, which leaves {group_count:,}.")
    classes = _rarest_classes(data, chosen)[rows]
    folds = np.full(len(chosen), NO_FOLD, np.int32)
    folds[rows] = _split(_largest_first(groups, data.settings.seed), classes, count)
    return folds


def _too_few(count: int, possible: int, what: str) -> PreflightError:
    remedy = Message("Run without ", Option("folds"), ".")
    if possible > 1:
        remedy = Message("Ask for fewer: ", Option("folds", possible))
    return PreflightError(f"Cannot make {count:,} folds {what}", remedy=remedy)


def _joined_groups(verdict: Verdict, chosen: Flags) -> Indices:
    """Give one number to all the rows that any chain of ties connects."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts, ends = [], []
    for rows, keys in _ties(verdict):
        is_tied = chosen[rows] & (keys >= 0)
        starts.append(rows[is_tied])
        ends.append(rows[is_tied][first_equal(keys[is_tied])])
    edges = np.concatenate(starts), np.concatenate(ends)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(chosen), len(chosen)))
    return connected_components(graph, directed=False)[1]


def _ties(verdict: Verdict) -> Iterator[tuple[Indices, Indices]]:
    """Yield rows, and a key for each. Rows with one key belong together, unless it is negative."""
    data = verdict.evidence
    samples = data.records.samples if data.records else data.samples
    rows = data.records.owners if data.records else np.arange(len(data.kept))
    if samples.groups:
        yield rows, samples.groups.codes
    if samples.cases is not None:
        yield rows, samples.cases
    pictures = [role.items for role in samples.roles if role.kind != "mask"]
    owners, items = np.tile(rows, len(pictures)), np.concatenate(pictures)
    yield owners, items
    yield owners, np.append(verdict.copy_clusters, [-1])[items]

    images = samples.roles[0].items
    sources = np.append(find_sources(data.paths).firsts, [NO_ITEM])
    masks = [role.items for role in samples.roles if role.kind == "mask"]
    for keys in (sources[images], *masks):
        yield rows, np.where(distinct_per_key(keys, images) <= _MOST_VARIANTS, keys, -1)


def _largest_first(groups: Indices, seed: int) -> Indices:
    """Renumber the groups so that small ones, which even out the folds, come last."""
    sizes = np.bincount(groups)
    lots = np.random.default_rng(seed).random(len(sizes))
    order = np.lexsort((lots, -sizes))
    return np.argsort(order)[groups]


def _rarest_classes(data: Evidence, chosen: Flags) -> Indices:
    """Give each row's rarest class, as its rank among the classes. Having none ranks last."""
    classes = data.classes
    if not classes:
        return np.zeros(len(chosen), np.int64)
    counts_here = data.kept_occurrences(classes) & chosen[classes.rows]
    ranks = np.argsort(np.argsort(classes.counts(counts_here), kind="stable"))
    rarest = np.full(len(chosen), len(ranks))
    np.minimum.at(rarest, classes.rows[counts_here], ranks[classes.codes[counts_here]])
    return rarest


def _split(groups: Indices, classes: Indices, count: int) -> Indices:
    """Give each row's fold. The groups are numbered from 0, the largest first."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    # A class in a single group cannot be spread, so all such classes count as one.
    strata = np.where(distinct_per_key(classes, groups) > 1, classes, -1)
    group_count = int(groups.max()) + 1
    is_affordable = (
        group_count <= _MOST_GROUPS and group_count * len(np.unique(strata)) <= _MOST_COUNTS
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About rare classes.
        if group_count < len(groups) and is_affordable:
            splits = StratifiedGroupKFold(count).split(groups, _spreadable(strata, count), groups)
            return _numbered(splits, len(groups))
        # Among so many groups their sizes even out, so each counts as one row of its rarest class.
        group_strata = np.full(group_count, strata.max())
        np.minimum.at(group_strata, groups, strata)
        splitter = StratifiedKFold(count, shuffle=True, random_state=0)  # Mixes the sizes.
        splits = splitter.split(group_strata, _spreadable(group_strata, count))
        return _numbered(splits, group_count)[groups]


def _spreadable(strata: Indices, count: int) -> Indices:
    """The splitters refuse strata of which none can reach every fold."""
    _, sizes = np.unique(strata, return_counts=True)
    return strata if sizes.max() >= count else np.zeros_like(strata)


def _numbered(splits: Iterator[tuple[Indices, Indices]], length: int) -> Indices:
    folds = np.empty(length, np.int32)
    for fold, (_, members) in enumerate(splits):
        folds[members] = fold
    return folds
