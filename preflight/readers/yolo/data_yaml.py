"""What a YOLO data.yaml says. No tag is followed, and `download` is never looked at."""

import re
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from preflight.errors import PreflightError
from preflight.message import FilePath, Foreign, Message
from preflight.model.wording import shorten
from preflight.readers.tables.text_file import decoded

LARGEST_BYTES = 4 << 20
_MOST_CLASSES = 1_000_000
_NOTHING = ("", "~", "null", "Null", "NULL")
# Only the keys that Ultralytics reads, so fewer than the vocabulary's words for splits.
_SPLIT_KEYS = {"train": "train", "val": "val", "validation": "val", "valid": "val", "test": "test"}
_PASSED_ON = (
    *("kpt_shape", "kpt_names", "flip_idx", "kpt_oks_sigmas", "channels"),
    *("masks_dir", "label_mapping", "depth_scale", "max_depth"),
)
_LONGEST_VALUE, _MOST_VALUES = 200, 100_000
_FORM = "It needs train, val and names, as in 'train: images/train'."
_FALSE_SPACE = re.compile(r"(?m)(?:^ *|:)[\t\xa0]")
_SIGNS = (rb"(?:[Tt]rain|[Vv]al|[Vv]alidation)", rb"(?:names|nc)")


@dataclass
class DataYaml:
    path: str = ""
    splits: dict[str, str | list[str]] = field(default_factory=dict)
    names: list[str] | None = None
    keypoints: tuple[int, int] | None = None
    passed_on: dict[str, Any] = field(default_factory=dict)  # What a cleaned copy must repeat.
    problems: list[Message] = field(default_factory=list)  # Each stops Ultralytics.


def looks_like_data_yaml(content: bytes) -> bool:
    return all(re.search(rb"(?m)(?:^|[{,])\W{0,4}" + key + rb"\W?\s*:", content) for key in _SIGNS)


def parse_data_yaml(name: str, content: bytes, encoding: str | None = None) -> DataYaml:
    document = _load(name, content, encoding)
    file = FilePath(name)
    # CVAT writes its subsets' own names, such as Train.
    keys = {key.lower(): key for key in document} if isinstance(document, dict) else {}
    if keys.keys().isdisjoint(_SPLIT_KEYS):
        raise PreflightError(file, " is YAML, but not a YOLO dataset.", remedy=_FORM)
    given = {key: value for key, value in document.items() if value not in _NOTHING}
    data = DataYaml()
    path = given.get("path", "")
    if not isinstance(path, str):
        raise PreflightError("In ", file, ", path must be one folder.")
    data.path = path
    for key, split in _SPLIT_KEYS.items():
        value = given.get(key) or given.get(keys.get(key))
        if value:
            if not isinstance(value, str) and _texts(value) is None:
                raise PreflightError("In ", file, f", {key} must be a path or a list of paths.")
            data.splits.setdefault(split, value)
    for split, known in (("train", {"train"}), ("val", {"val", "validation"})):
        # The run that wrote these lists has said already that it had no images for val.
        is_cleaned = split == "val" and str(given.get("train")).startswith("cleaned.")
        if known.isdisjoint(given) and not is_cleaned:
            remedy = "Rename that split's key." if split in data.splits else ""
            problem = f" has no {split}, which Ultralytics requires."
            data.problems.append(Message(file, problem, remedy=remedy))
    _read_classes(file, given, data)
    _read_keypoints(file, given, data)
    data.passed_on = {key: _typed(given[key]) for key in _PASSED_ON if _is_flat(given.get(key))}
    return data


def _load(name: str, content: bytes, encoding: str | None) -> Any:
    import yaml  # It takes 20 ms, which other manifests need not wait for.

    if len(content) >= LARGEST_BYTES:
        raise PreflightError(
            FilePath(name), " is over 4 MB, which is the limit for YAML.", remedy=_FORM
        )
    text = decoded(name, content, encoding)
    if not text.strip():
        raise PreflightError(FilePath(name), " is empty.", remedy=_FORM)
    try:
        # This loader builds only text, lists and mappings, whatever the tags say.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1} of " if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", "it is too deep or odd")
        problem = Message(" is not valid YAML (", Foreign(shorten(cause)), ").")
        raise PreflightError(where, FilePath(name), problem, remedy=_space_remedy(text)) from None


def _space_remedy(text: str) -> str:
    """Point at the first character that looks like a space, where YAML needs a real one."""
    found = _FALSE_SPACE.search(text)
    if not found:
        return ""
    line = text.count("\n", 0, found.start()) + 1
    kind = "tab" if found[0].endswith("\t") else "non-breaking space"
    return f"Replace the {kind} on line {line} with ordinary spaces."


def _texts(value: object) -> list[str] | None:
    is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return value if is_list else None  # type: ignore[return-value]


def _whole_number(value: object) -> int | None:
    found = isinstance(value, str) and re.fullmatch(r"([0-9]{1,9})(?:\.0*)?", value)
    return int(found[1]) if found else None


def _numbers(value: object) -> list[int] | None:
    numbers = list(map(_whole_number, _texts(value) or [""]))
    return None if None in numbers else numbers  # type: ignore[return-value]


def _read_classes(file: FilePath, given: dict[str, Any], data: DataYaml) -> None:
    names, count = given.get("names"), _whole_number(given.get("nc"))
    if isinstance(names, dict):
        by_index = {_whole_number(key): value for key, value in names.items()}
        names = [by_index.get(index) for index in range(len(names))]
    data.names = _texts(names)
    if names is not None and data.names is None:
        data.problems.append(
            Message("In ", file, ", names must be a list, or a mapping from 0 with no gap.")
        )
    elif "nc" in given and (count is None or count > _MOST_CLASSES):
        data.problems.append(Message("In ", file, ", nc must be the number of classes."))
    elif data.names is None and count is None:
        data.problems.append(
            Message(file, " has neither names nor nc, and Ultralytics requires one.")
        )
    elif data.names is None:
        data.names = list(map(str, range(count or 0)))
    elif count not in (None, len(data.names)):
        problem = f", nc is {count} but names has {len(data.names)}. Ultralytics stops on that."
        data.problems.append(Message("In ", file, problem, remedy="Correct or remove nc."))


def _read_keypoints(file: FilePath, given: dict[str, Any], data: DataYaml) -> None:
    if "kpt_shape" not in given:
        return
    shape = _numbers(given["kpt_shape"])
    if not shape or len(shape) != 2 or not shape[0] or shape[1] not in (2, 3):
        raise PreflightError("In ", file, ", kpt_shape must be [keypoints, 2 or 3].")
    data.keypoints = shape[0], shape[1]
    flipped = _numbers(given.get("flip_idx"))
    if flipped and len(flipped) != shape[0]:
        problem = f", flip_idx has {len(flipped)} entries for {shape[0]} keypoints."
        data.problems.append(Message("In ", file, problem, " Ultralytics stops on that."))


def _is_flat(value: Any) -> bool:
    """Whether a value is small enough to copy. YAML's aliases can make a nested one enormous."""
    groups = value.values() if isinstance(value, dict) else [value]
    parts = chain.from_iterable(each if isinstance(each, list) else [each] for each in groups)
    first = list(islice(parts, _MOST_VALUES))
    are_short = all(isinstance(part, str) and len(part) <= _LONGEST_VALUE for part in first)
    return are_short and len(first) < _MOST_VALUES


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_typed(key): _typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    try:
        number = float(value)
    except ValueError:
        return value
    return int(number) if number.is_integer() else number
