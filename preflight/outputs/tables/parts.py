"""The content of the composed tables, a part at a time, for CSV files and DataFrames alike.

A column is a list of text, or an array of numbers in which a negative one is an empty cell.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.findings import FULL_SCORE, Severity
from preflight.model.result import Result
from preflight.model.samples import NO_ITEM, Indices
from preflight.model.splits import NO_FOLD
from preflight.model.wording import redact

Columns = dict[str, list[str] | NDArray[Any]]
Clean = Callable[[str], str]  # Makes users' text fit for where it goes.

REASON_COLUMNS = ("preflight_rules", "preflight_message")
PART_LINES = 8192
_SEVERITIES = [severity.label for severity in Severity]


def _parts(length: int) -> Iterator[slice]:
    """Cut a table into parts. There is at least one, so that an empty table has its columns."""
    for start in range(0, max(length, 1), PART_LINES):
        yield slice(start, min(start + PART_LINES, length))


def looked_up(keys: NDArray[Any], text: Callable[[Any], str]) -> list[str]:
    """Give the text for each key, worked out once for each distinct one."""
    if len(keys) and (keys == keys[0]).all():
        return [text(keys[0].item())] * len(keys)
    listed = keys.tolist()
    return list(map({key: text(key) for key in set(listed)}.__getitem__, listed))


def finding_parts(result: Result, clean: Clean) -> Iterator[Columns]:
    findings, lines, paths = result.findings, result.table.lines, result.paths
    for part in _parts(len(findings.table)):
        table = findings.table[part]
        rows = table["row"]
        places = [
            findings.folders.get(message, "") if item == NO_ITEM else paths[item]
            for item, message in zip(table["item"].tolist(), table["message"].tolist(), strict=True)
        ]
        yield {
            "row": rows,
            "line": _lines_of(rows, lines),
            "role": looked_up(table["role"], lambda r: result.roles[r].name if r >= 0 else ""),
            "path": [clean(redact(place)) for place in places],
            "rule": looked_up(table["rule"], lambda rule: findings.rules[rule].name),
            "severity": looked_up(table["severity"], _SEVERITIES.__getitem__),
            "message": looked_up(
                table["message"], lambda m: clean(redact(str(findings.messages[m])))
            ),
            "cluster": table["cluster"],
            "object": looked_up(table["object"], partial(_object_id, result, clean)),
            "score": table["score"] / FULL_SCORE,
        }


def _lines_of(rows: Indices, lines: Indices | None) -> NDArray[np.int64]:
    if lines is None:
        return np.full(len(rows), -1)
    return np.where(rows < 0, -1, lines[rows].astype(np.int64))


def _object_id(result: Result, clean: Clean, index: int) -> str:
    objects = result.samples.objects
    return "" if index < 0 or objects is None else clean(objects.id_text(index))


def file_parts(result: Result, clean: Clean) -> Iterator[Columns]:
    table, rules = result.findings.table, result.findings.rules
    # Each array has a spare last entry, which takes whatever is said of NO_ITEM.
    count = len(result.paths) + 1
    roles = np.zeros(count, np.int16)
    for index, role in reversed(list(enumerate(result.roles))):
        roles[role.items] = index
    worst = np.zeros(count, np.uint8)
    # What did not open, though nothing was observed of it, was skipped.
    worst[:NO_ITEM][~result.facts.records["found"]] = Severity.UNCHECKED
    for observed in result.facts.observed.values():
        worst[list(observed)] = Severity.OK
    np.maximum.at(worst, table["item"], table["severity"])
    rule_bits = np.zeros((count, len(rules) // 8 + 1), np.uint8)
    np.bitwise_or.at(rule_bits, (table["item"], table["rule"] // 8), 1 << table["rule"] % 8)
    rule_sets = rule_bits.view(f"V{rule_bits.shape[1]}")[:, 0]

    def rule_names(packed: bytes) -> str:
        bits = int.from_bytes(packed, "little")
        return " ".join(rule.name for index, rule in enumerate(rules) if bits >> index & 1)

    for part in _parts(result.manifest_item_count):
        records = result.facts.records[part]
        yield {
            "path": [clean(redact(path)) for path in result.paths[part]],
            "role": looked_up(roles[part], lambda role: result.roles[role].name),
            "status": looked_up(worst[part], _SEVERITIES.__getitem__),
            "rules": looked_up(rule_sets[part], rule_names),
            "format": looked_up(records["format"], bytes.decode),
            **{name: _known(records[name]) for name in ("width", "height", "channels")},
            **{name: looked_up(records[name], bytes.decode) for name in ("dtype", "mode")},
            **{name: _known(records[name]) for name in ("frames", "levels")},
            "mpp": np.where(records["mpp"] > 0, records["mpp"], -1),
            "bytes": np.where(records["found"], records["bytes"].astype(np.int64), -1),
        }


def _known(numbers: NDArray[Any]) -> NDArray[np.int64]:
    return np.where(numbers > 0, numbers.astype(np.int64), -1)


def fold_parts(result: Result, clean: Clean) -> Iterator[Columns]:
    assert result.folds is not None
    folded = np.flatnonzero(result.folds != NO_FOLD)
    for part in _parts(len(folded)):
        rows = folded[part]
        items = result.roles[0].items[rows].tolist()
        paths = ["" if item == NO_ITEM else clean(redact(result.paths[item])) for item in items]
        yield {"row": rows, "path": paths, "fold": result.folds[rows]}


def rejected_rows(result: Result) -> Indices:
    return np.flatnonzero(result.samples.checked & ~result.kept)


def reasons(result: Result, clean: Clean) -> Iterator[tuple[str, str]]:
    """Give the rules and the messages that rejected each row, in order, without warnings."""
    findings, table = result.findings, result.findings.table
    rows = rejected_rows(result)
    rejecting = np.flatnonzero((table["severity"] >= Severity.UNCHECKED) & (table["row"] >= 0))
    rejecting = rejecting[~result.kept[table["row"][rejecting]]]  # --drop object keeps the row.
    bounds = np.searchsorted(table["row"][rejecting], np.append(rows, [len(result.kept)]))

    @lru_cache(PART_LINES)
    def explain(*causes: tuple[int, int, int]) -> tuple[str, str]:
        names = dict.fromkeys(findings.rules[rule].name for rule, _, _ in causes)
        messages = []
        for _, role, code in causes:
            if role >= 0 and len(result.roles) > 1:
                messages.append(f"{result.roles[role].name}:")
            messages.append(str(findings.messages[code]))
        return " ".join(names), clean(redact(" ".join(messages)))

    for part in _parts(len(rows)):
        edges = bounds[part.start : part.stop + 1]
        found = table[rejecting[edges[0] : edges[-1]]]
        causes = list(
            zip(*(found[name].tolist() for name in ("rule", "role", "message")), strict=True)
        )
        for start, end in pairwise((edges - edges[0]).tolist()):
            yield explain(*causes[start:end])


def surplus_columns(result: Result) -> list[str]:
    """Name the cells that ragged rejected rows have beyond the header."""
    table = result.table
    ragged = np.intersect1d(table.ragged_rows, rejected_rows(result)).astype(np.int64)
    filled = (
        max(index for index, cell in enumerate(["x", *cells]) if cell.strip())
        for cells in table.cells(ragged)
    )
    widest = max(filled, default=0) if len(ragged) else 0
    taken = set(table.columns)
    return [free_name(f"col{n + 1}", "extra_", taken) for n in range(len(table.columns), widest)]


def earlier_reasons(columns: list[Any]) -> dict[str, str]:
    """Rename the columns of reasons in a manifest that was itself a table of rejected rows."""
    taken = set(columns)
    return {name: free_name(name, "earlier_", taken) for name in REASON_COLUMNS if name in taken}


def free_name(name: str, prefix: str, taken: set[str]) -> str:
    while name in taken:
        name = prefix + name
    return name
