"""The parts of report.json that follow from the tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.facts import MaskValues
from preflight.model.findings import Findings, Severity
from preflight.model.rows import Role
from preflight.rules.dataset import Dataset
from preflight.rules.pairs import value_name
from preflight.rules.shapes import mode_names, size_keys
from preflight.rules.wording import counted
from preflight.storage.locations import redact

_EXAMPLES, _SIZES, _MASK_VALUES = 5, 12, 256
_HOW_TO_LOAD = {
    "loader-risk": "Load them with a reader that keeps their values, such as tifffile, "
    "numpy.asarray(Image.open(path)) or cv2.IMREAD_UNCHANGED, and prove it with --loader.",
    "huge-image": "Load them with Image.MAX_IMAGE_PIXELS = None, "
    "or with OPENCV_IO_MAX_IMAGE_PIXELS raised.",
}


def row_counts(data: Dataset, findings: Findings) -> dict[str, int]:
    table = findings.table
    in_error = np.unique(table["row"][(table["severity"] == Severity.ERROR) & (table["row"] >= 0)])
    total, kept = int(data.checked.sum()), int(data.kept.sum())
    return {
        "total": total,
        "kept": kept,
        "rejected": total - kept,
        "unchecked": total - kept - len(in_error),
        "empty_lines": data.manifest.empty_lines if data.manifest else 0,
        "in_manifest": len(data.checked),
    }


def _of_rule(findings: Findings, name: str) -> NDArray[Any]:
    index = [rule.name for rule in findings.rules].index(name)
    return findings.table[findings.table["rule"] == index]


def rule_counts(data: Dataset, findings: Findings) -> dict[str, dict[str, Any]]:
    counts = {}
    for index in np.unique(findings.table["rule"]):
        found = _of_rule(findings, findings.rules[index].name)
        files, firsts = np.unique(found["file"], return_index=True)
        named = found["file"][np.sort(firsts[files >= 0])]
        examples = [data.paths[file] for file in named[:_EXAMPLES]] or [
            findings.folders[code]
            for code in found["message"][:_EXAMPLES]
            if code in findings.folders
        ]
        counts[findings.rules[index].name] = {
            "severity": Severity(found["severity"].max()).label,
            "rows": len(np.unique(found["row"][found["row"] >= 0])),
            "files": len(named),
            "findings": len(found),
            "examples": list(map(redact, examples)),
        }
    return dict(
        sorted(counts.items(), key=lambda item: -Severity[str(item[1]["severity"]).upper()])
    )


def notices(data: Dataset, findings: Findings) -> Iterator[str]:
    """What the verdict alone would leave unsaid."""
    for name, how_to_load in _HOW_TO_LOAD.items():
        rows = np.unique(_of_rule(findings, name)["row"])
        if count := int(data.kept[rows].sum()):
            way_out = (
                how_to_load if 2 * count > data.kept.sum() else f"To reject them: --error {name}"
            )
            yield (
                f"A usual loader may still fail on {counted(count, 'kept row')} ({name}). {way_out}"
            )
    garbled = _of_rule(findings, "garbled")
    for index, role in enumerate(data.roles):
        files = garbled["file"][
            (garbled["role"] == index) & (garbled["severity"] == Severity.ERROR)
        ]
        if 2 * len(np.unique(files)) > _found(data, role):
            yield (
                "Most files are garbled, so the camera's encoder may be the cause. "
                "If the pictures look right, keep them: --warn garbled"
            )
            break


def _found(data: Dataset, role: Role) -> int:
    return int(data.facts.records["found"][data.distinct(role.files)].sum())


def notes(data: Dataset) -> Iterator[str]:
    for role in data.roles:
        files = data.distinct(role.files)
        if len(files) > 1 and np.isin(files, data.observed("missing-file")).all():
            yield (
                f"None of the {len(files):,} {role.name} files exists. "
                f"Check --{role.kind} and --root."
            )
    if data.columns.has_annotations:
        yield "Boxes and run-length masks in the manifest are not checked."


def _most_common(values: NDArray[Any]) -> list[tuple[Any, int]]:
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return list(zip(distinct[order].tolist(), counts[order].tolist(), strict=True))


def seen(data: Dataset) -> dict[str, dict[str, Any]]:
    """Sizes, modes and formats of the files that decoded, by role."""
    records = data.facts.records
    by_role = {}
    for role in data.roles:
        files = data.distinct(role.files)
        if not len(files := files[data.usable[files]]):
            continue
        sizes = _most_common(size_keys(records, files))
        by_role[role.name] = {
            "files": len(files),
            "sizes": {f"{key >> 32}x{key & 0xFFFFFFFF}": count for key, count in sizes[:_SIZES]},
            "distinct_sizes": len(sizes),
            **{
                side: np.sort(records[side][files])[[0, len(files) // 2, -1]].tolist()
                for side in ("width", "height")
            },
            "modes": {name.decode(): n for name, n in _most_common(mode_names(records, files))},
            "formats": {name.decode(): n for name, n in _most_common(records["format"][files])},
        }
    return by_role


def mask_shares(data: Dataset) -> dict[str, dict[str, float]]:
    """Each value's share of the pixels of all the masks that decoded, by role."""
    shares = {}
    for role in data.roles_of("mask"):
        pixels: Counter[tuple[bool, float]] = Counter()
        total = 0
        for file in data.distinct(role.files).tolist():
            if file in data.facts.mask_values:
                mask = MaskValues.unpack(data.facts.mask_values[file])
                total += int(mask.counts.sum())
                # Photos given as masks would otherwise add thousands of colours each.
                common = np.argsort(-mask.counts, kind="stable")[:_MASK_VALUES]
                common = common[np.isfinite(mask.values[common])]
                for value, count in zip(
                    mask.values[common].tolist(), mask.counts[common].tolist(), strict=True
                ):
                    pixels[mask.colour_coded, value] += count
        if total:
            shown = sorted(pixels.most_common(_MASK_VALUES))
            shares[role.name] = {value_name(key[1], key[0]): count / total for key, count in shown}
            if rest := total - sum(count for _, count in shown):
                shares[role.name]["other"] = rest / total
    return shares
