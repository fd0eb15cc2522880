"""Rules about what is in two splits at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from preflight.model.findings import Severity
from preflight.model.samples import NO_ITEM, Flags, Indices
from preflight.model.splits import sparing_order
from preflight.model.wording import quoted
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Hits, Note, Outcome, Skipped
from preflight.rules.rule import Phase, rule


class Leaks(NamedTuple):
    entries: Indices  # Into the keys that were given.
    spared: Flags
    places: list[str]  # Per entry, all the splits and manifests that hold its key.


def _find_leaks(
    data: Evidence, rows: Indices, keys: Indices, elsewhere: Sequence[Indices]
) -> Leaks:
    """Keys that are in two splits. Each --against manifest, with its keys, is one more split."""
    splits = data.split_codes()
    names = [*(splits.names if data.samples.splits else ["this manifest"])]
    names += [other.name for other in data.others]
    # Rows of --against are never rejected, so theirs is the side that stays.
    claims = np.array([*sparing_order(splits), *[-1] * len(data.others)])
    own = splits.codes[rows].astype(np.int64)
    own[own < 0] = len(names)  # In no split, and so no leak among splits; but one with --against.
    all_keys = np.concatenate([keys, *elsewhere]).astype(np.int64)
    foreign = [np.full(len(part), len(splits.names) + n) for n, part in enumerate(elsewhere)]
    codes = np.concatenate([own, *foreign])

    pair_keys, pair_codes = np.divmod(
        np.unique(all_keys * (len(names) + 1) + codes), len(names) + 1
    )
    pair_keys, pair_codes = pair_keys[pair_codes < len(names)], pair_codes[pair_codes < len(names)]
    spread = np.bincount(pair_keys, minlength=int(all_keys.max(initial=0)) + 1)
    is_foreign = np.isin(keys, all_keys[len(keys) :])
    entries = np.flatnonzero(is_foreign | ((spread[keys] > 1) & (own < len(names))))

    holders: dict[int, list[int]] = {}
    involved = np.isin(pair_keys, keys[entries])
    for key, code in zip(pair_keys[involved].tolist(), pair_codes[involved].tolist(), strict=True):
        holders.setdefault(key, []).append(code)
    winners = {key: min(held, key=claims.__getitem__) for key, held in holders.items()}
    places = {key: quoted([names[code] for code in held]) for key, held in holders.items()}
    leaked = keys[entries].tolist()
    spared = own[entries] == np.array([winners[key] for key in leaked], np.int64)
    return Leaks(entries, spared, [places[key] for key in leaked])


@rule(
    "split-leak",
    Severity.WARNING,
    Phase.SPLIT_LEAK,
    meaning="A file, or a copy of its picture, is in two splits or in an --against manifest too.",
    why="The model is tested on what it has seen, so its score is too good.",
    remedy="--error split-leak keeps it in one split: test, else validation, else the first.",
)
def split_leak(data: Evidence) -> Iterator[Outcome]:
    if not data.samples.splits and not data.others:
        yield Skipped("needs --split or --against")
        return
    clusters = data.clusters.same_picture

    def pictures(items: Indices) -> Indices:
        return np.where(clusters[items] >= 0, len(data.paths) + clusters[items], items)

    elsewhere = []
    for other in data.others:
        elsewhere.append(pictures(data.distinct(other.items)))
    images = data.roles_of("image")
    grid = np.stack([role.items for role in images], axis=1)
    rows, roles = np.nonzero((grid != NO_ITEM) & data.kept[:, None])
    leaks = _find_leaks(data, rows, pictures(grid[rows, roles]), elsewhere)
    texts = {place: f"This picture is in {place}. Keep it in one." for place in set(leaks.places)}
    for index, role in enumerate(images):
        chosen = np.flatnonzero(roles[leaks.entries] == index)
        leaked = rows[leaks.entries[chosen]]
        messages = [texts[leaks.places[position]] for position in chosen.tolist()]
        yield Hits(leaked, messages, role, clusters[role.items[leaked]], leaks.spared[chosen])


@rule(
    "group-leak",
    Severity.WARNING,
    Phase.GROUP_LEAK,
    meaning="A --group, such as a patient or a scene, "
    "is in two splits or in an --against manifest too.",
    why="The model can recognise the group instead of the class, so its score is too good.",
    remedy="Split by group; --error group-leak keeps each in test, else validation, "
    "else the first.",
)
def group_leak(data: Evidence) -> Iterator[Outcome]:
    groups = data.samples.groups
    if not groups or not (data.samples.splits or data.others):
        yield Skipped("needs --group, and --split or --against")
        return
    elsewhere = []
    for other in data.others:
        if other.groups is None:
            yield Note(
                f"{other.name} has no column '{groups.column}', so no group leak shows there."
            )
        elsewhere.append(np.flatnonzero([name in (other.groups or ()) for name in groups.names]))
    rows = np.flatnonzero(data.kept & (groups.codes >= 0))
    leaks = _find_leaks(data, rows, groups.codes[rows], elsewhere)
    codes = groups.codes[rows[leaks.entries]].tolist()
    texts = {
        code: f"The group {quoted([groups.names[code]])} is in {place}. Keep it in one."
        for code, place in dict(zip(codes, leaks.places, strict=True)).items()
    }
    messages = [texts[code] for code in codes]
    yield Hits(rows[leaks.entries], messages, data.roles[0], spared=leaks.spared)


RULES = (split_leak, group_leak)
