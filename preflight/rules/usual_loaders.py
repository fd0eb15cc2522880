"""Hold the images against the table of the loaders that read their layout."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from preflight.message import FilePath, Message, Text
from preflight.model.majority import over_half
from preflight.model.usual_loaders import (
    EVERYDAY_ENDINGS,
    Harm,
    Objection,
    UsualLoader,
    ending_of,
    loaders_of,
)
from preflight.model.wording import counted, listed, shorten
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Note

_CONVERT = "Convert it."
_ENDINGS_SHOWN = 4


class Misfits:
    """The images that a loader of the layout does not take as they are.

    The user's loader is seldom known. So it is only a note that one passes over some files, or
    minds most of them, unless that loader is the only one for the layout.
    """

    def __init__(self, data: Evidence) -> None:
        self.risks: dict[int, Text] = {}  # By item.
        self.notes: list[Note] = []
        self._data = data
        loaders = likely_loaders(data)
        self._items: list[int] = data.whole_items(data.roles[0]).tolist() if loaders else []
        if self._are_for_specialists(loaders):
            return
        passed_over: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
        for loader in loaders:
            for objection, items in objections(data, loader, self._items).items():
                if loader.owns_layout or objection.harm != Harm.PASSES_OVER:
                    self._report(loader, objection, items)
            if not loader.owns_layout and loader.on_other_ending == Harm.PASSES_OVER:
                unread = _with_other_endings(data, loader, self._items)
                passed_over[tuple(unread)].append(loader.name)
                self._report_emptied_classes(loader, unread)
        self.notes += [self._passed_over(names, list(i)) for i, names in passed_over.items() if i]

    def _are_for_specialists(self, loaders: Sequence[UsualLoader]) -> bool:
        """Nobody expects these loaders to read a folder of slides or scans."""
        if any(loader.owns_layout for loader in loaders):
            return False
        known = {*EVERYDAY_ENDINGS, *(ending for each in loaders for ending in each.endings)}
        usual, paths = tuple(sorted(known)), self._data.paths
        return not any(paths[item].lower().endswith(usual) for item in self._items)

    def _report(self, loader: UsualLoader, objection: Objection, items: list[int]) -> None:
        seen = f"{loader.name} {objection.harm} {shorten(objection.what)}"
        if loader.owns_layout or not over_half(len(items), len(self._items)):
            self.risks |= dict.fromkeys(items, Message(f"{seen}.", remedy=_CONVERT))
        else:
            share = f"{len(items):,} of the {counted(len(self._items), 'image')}"
            self.notes.append(Note(Message(f"{seen}: {share}, such as ", self._first(items), ".")))

    def _report_emptied_classes(self, loader: UsualLoader, unread: list[int]) -> None:
        if not (loader.needs_every_class and unread) or over_half(len(unread), len(self._items)):
            return
        data, labels = self._data, self._data.samples.labels
        assert labels is not None
        items = data.roles[0].items
        folders = labels.codes * (len(data.split_codes().names) + 1) + data.split_codes().codes
        is_unread = np.isin(items, unread)
        is_emptied = (labels.codes >= 0) & ~np.isin(folders, folders[data.kept & ~is_unread])
        message = Message(
            f"{loader.name} takes no file of this class for its ending, and stops on that.",
            remedy=_CONVERT,
        )
        self.risks |= dict.fromkeys(items[is_unread & is_emptied].tolist(), message)

    def _passed_over(self, loaders: list[str], items: list[int]) -> Note:
        endings = dict.fromkeys(ending_of(self._data.paths[item]) for item in items)
        return Note(
            Message(
                f"{counted(len(items), 'image')} named {listed(endings, _ENDINGS_SHOWN, shorten)}, "
                "such as ",
                self._first(items),
                f", would be passed over by {' and by '.join(loaders)}.",
            )
        )

    def _first(self, items: list[int]) -> FilePath:
        return FilePath(shorten(self._data.paths[items[0]]))


def likely_loaders(data: Evidence) -> list[UsualLoader]:
    """Those of the layout, without any that the user's --loader rules out."""
    loaders = loaders_of(data.samples.layout)
    named = data.loaders_of(data.roles[0]) if loaders else ()
    return [
        loader
        for loader in loaders
        if loader.owns_layout or not named or any(name in named for name in loader.decoders)
    ]


def objections(data: Evidence, loader: UsualLoader, items: list[int]) -> dict[Objection, list[int]]:
    by_item = dict(_content_objections(data, loader, items))
    for item in _with_other_endings(data, loader, items):
        objection = loader.name_objection(data.paths[item])
        if objection:
            by_item[item] = objection
    found = defaultdict(list)
    for item, objection in by_item.items():
        found[objection].append(item)
    return found


def _with_other_endings(data: Evidence, loader: UsualLoader, items: list[int]) -> list[int]:
    paths, endings = data.paths, loader.endings
    unlike = [item for item in items if not paths[item].endswith(endings)] if endings else []
    return [item for item in unlike if not loader.takes_name(paths[item])]


def _content_objections(
    data: Evidence, loader: UsualLoader, items: list[int]
) -> Iterator[tuple[int, Objection]]:
    if not (loader.formats or loader.least_side or loader.refused_quirks):
        return
    records = data.facts.records
    formats, quirks = records["format"][items].tolist(), records["quirks"][items].tolist()
    # All sides that are long enough are alike, so that few kinds of picture are left to judge.
    sides = np.minimum(records["width"], records["height"])[items].clip(max=loader.least_side)

    @cache
    def objection_to(format: bytes, quirks: int, side: int) -> Objection | None:
        return loader.content_objection(format.decode(), quirks, side)

    objections = map(objection_to, formats, quirks, sides.tolist())
    for item, objection in zip(items, objections, strict=True):
        if objection:
            yield item, objection
