"""Cells that list several labels, such as `0|3` or `cat dog`."""

import re
from collections.abc import Collection

from preflight.model.majority import over_half

_FLAGS = frozenset(["0", "1", "0.0", "1.0"])
_LIST = re.compile(r"\[.*\]|\(.*,.*\)", re.DOTALL)
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"]+)""")


def split_labels(
    cells: list[str], stated: Collection[str], are_of_objects: bool = False
) -> list[tuple[str, ...]] | None:
    """Split each of a column's distinct cells into labels. Return None if each holds one."""
    separators = ["|", *(each for each in ";, " if _is_written_with(each, cells))]
    known = frozenset(stated)
    parts = [_labels(cell, separators, known) for cell in cells]
    # Flags have three places or more, so two stated classes show that the values are meant.
    if not are_of_objects and known != {"0", "1"} and _are_multi_hot(parts):
        return [tuple(str(n) for n, flag in enumerate(part) if float(flag)) for part in parts]
    is_any_split = any(part != (cell,) for part, cell in zip(parts, cells, strict=True))
    return parts if is_any_split else None


def _are_multi_hot(parts: list[tuple[str, ...]]) -> bool:
    """Whether each cell is three or more flags. Two values could be the labels 0 and 1."""
    lengths = set(map(len, parts))
    return len(lengths) == 1 and lengths.pop() > 2 and all(map(_FLAGS.issuperset, parts))


def _split(cell: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split(separator))))


def _labels(cell: str, separators: list[str], stated: frozenset[str]) -> tuple[str, ...]:
    if cell in stated:
        return (cell,)
    if _LIST.fullmatch(cell):
        return tuple("".join(groups) for groups in _LIST_ITEM.findall(cell[1:-1]))
    for separator in "|;, ":
        parts = _split(cell, separator) if separator in cell else ()
        if parts:
            if separator in separators or stated.issuperset(parts):
                return parts
            break
    return (cell,)


def _is_written_with(separator: str, cells: list[str]) -> bool:
    """Whether the separator stands between labels, and not inside a name such as `sea lion`."""
    several = [_split(cell, separator) for cell in cells if separator in cell]
    if not several:
        return False
    words = {word for parts in several for word in parts}
    alone = set(cells)
    if all(word.isdecimal() for word in words):
        return True
    of_known_labels = sum(map(alone.issuperset, several))
    if of_known_labels > 1 and over_half(of_known_labels, len(several)):
        return True
    # Labels that never stand alone still show: few words make many cells, of many lengths.
    lists = set(several)
    with_one_more = sum(parts[:-1] in lists for parts in lists)
    cells_per_word = 1 if with_one_more > 2 else 1.5
    return len(several) > cells_per_word * len(words) and len(set(map(len, several))) > 2
