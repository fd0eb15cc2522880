"""Give each picture the mode and the depth of its set."""

from collections import Counter
from typing import NamedTuple

from preflight.model.majority import over_half
from preflight.model.observations import Observation
from preflight.model.samples import Role
from preflight.model.settings import for_role
from preflight.rules.loader_risks import hidden_colours
from preflight.rules.repairs.draft import NO_PLAIN_PICTURE, Draft
from preflight.rules.shapes import AGREEMENT

_FOR_IMAGES = ("RGB", "L", "RGBA")
_FOR_MASKS = ("L", "P")
_MEAN_OF_12_BITS = 1 / 16  # A picture of 16 bits that is darker may use only some of them.
_NO_SCALE = "Its values could be scaled in more than one way."


class _Wanted(NamedTuple):
    mode: str
    rule: str
    allowed: tuple[str, ...]


def plan_modes(draft: Draft) -> None:
    data = draft.data
    for role in data.roles:
        items = data.whole_items(role).tolist()
        wanted = _wanted(draft, role, items)
        if wanted and not data.is_ignored(wanted.rule, role):
            for item in _differing(draft, items, wanted):
                _convert(draft, role, item, wanted)
        if role.kind == "image" and not data.is_ignored("loader-risk", role):
            _flatten(draft, role, len(items))


def _wanted(draft: Draft, role: Role, items: list[int]) -> _Wanted | None:
    """Any picture can become RGB. Other modes lose colour, so nearly all must have them."""
    possible = _FOR_MASKS if role.kind == "mask" else _FOR_IMAGES
    records = draft.data.facts.records
    shallow = [item for item in items if draft.is_shallow[item]]
    counts = Counter(draft.file(item).mode or records["mode"][item].decode() for item in shallow)
    stated = tuple(for_role(draft.data.settings.mode, role.name) or ())
    if stated:
        modes = [mode for mode in stated if mode in possible]
        return _Wanted(max(modes, key=counts.__getitem__), "wrong-mode", stated) if modes else None
    mode = max(possible, key=counts.__getitem__)
    is_lossless = mode == "RGB" or role.kind == "mask"
    is_usual = counts[mode] >= AGREEMENT * len(items) or (
        is_lossless and over_half(counts[mode], len(items))
    )
    return _Wanted(mode, "odd-mode", (mode,)) if items and is_usual else None


def _differing(draft: Draft, items: list[int], wanted: _Wanted) -> list[int]:
    modes = draft.data.facts.records["mode"][items].tolist()
    # A stated mode says nothing of the depth, which Pillow's names leave out for colour.
    minds_depth = wanted.rule == "odd-mode"
    return [
        item
        for item, mode in zip(items, modes, strict=True)
        if mode.decode() not in wanted.allowed or (minds_depth and not draft.is_shallow[item])
    ]


def _convert(draft: Draft, role: Role, item: int, wanted: _Wanted) -> None:
    facts = draft.data.facts
    record = facts.records[item]
    reason = "" if draft.is_picture[item] else NO_PLAIN_PICTURE
    if role.kind == "mask":
        mask = draft.data.mask_of(item)
        are_bytes = mask is not None and 0 <= mask.values[0] <= mask.values[-1] <= 255
        are_ids = are_bytes and mask and not mask.colour_coded and not (mask.values % 1).any()
        if not (are_ids or draft.file(item).mask_ids):
            reason = "It does not hold one small id for each pixel."
    elif not (draft.is_shallow[item] or (role.kind == "image" and _fills_16_bits(draft, item))):
        reason = _NO_SCALE
    if reason:
        draft.leave(wanted.rule, item, reason)
        return
    draft.edit_file(item, mode=wanted.mode, holds_values=role.kind == "mask")
    if wanted.rule == "odd-mode" and draft.file(item).mask_ids:  # That repair says it all.
        return
    depth = "" if draft.is_shallow[item] else f" of {record['dtype'].decode()}"
    action = f"converted from {record['mode'].decode()}{depth} to {wanted.mode}"
    draft.did(wanted.rule, action, item)
    risks = (Observation.DEPTH_RISK, Observation.PALETTE_RISK, Observation.LOADER_RISK)
    if any(item in facts.observed.get(risk, ()) for risk in risks):
        draft.did("loader-risk", action, item)


def _fills_16_bits(draft: Draft, item: int) -> bool:
    facts = draft.data.facts
    is_light = facts.measures["means"][item][:3].max() > _MEAN_OF_12_BITS
    return bool(facts.records["dtype"][item] == b"uint16" and is_light)


def _flatten(draft: Draft, role: Role, count: int) -> None:
    hiding = hidden_colours(draft.data, draft.data.whole_items(role))
    for item in hiding:
        if over_half(len(hiding), count) and not draft.file(item).mode:
            reason = "Most pictures hide colours, so their fourth channel may be no transparency."
            draft.leave("loader-risk", item, reason)
        elif draft.is_editable(item):
            draft.edit_file(item, flattens=True)
            draft.did("loader-risk", "transparent pixels painted white", item)
