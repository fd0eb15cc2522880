"""An option's value, from a flag's text or the natural Python value."""

import json
import math
import numbers
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from preflight.errors import PreflightError, did_you_mean

Size = tuple[int, int]
Parser = Callable[[str, Any], Any]  # Takes the flag, for its messages, and the value.

ROLE_KINDS = ("image", "mask", "target")
EVERY_ROLE = ""
MODES = "1 L LA P PA RGB RGBA RGBX CMYK YCbCr LAB HSV I I;16 I;16B I;16L F".split()  # noqa: SIM905
_ROLE = re.compile(rf"({'|'.join(ROLE_KINDS)})\d*")
_BYTE_UNITS = {
    "": 1,
    "b": 1,
    **{prefix + end: 1000**n for n, prefix in enumerate("kmgt", 1) for end in ("", "b")},
    **{prefix + "ib": 1024**n for n, prefix in enumerate("kmgt", 1)},
}


def _refuse(flag: str, wanted: str, value: object, hint: str = "") -> PreflightError:
    return PreflightError(f"{flag} takes {wanted}, not {repr(value)[:80]}.{hint}")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def text(flag: str, value: Any) -> str:
    # A DataFrame's columns may be numbered.
    if not isinstance(value, str | os.PathLike | numbers.Integral) or value == "":
        raise _refuse(flag, "text", value)
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def texts(flag: str, value: Any) -> tuple[str, ...]:
    return tuple(text(flag, item) for item in _listed(value))


def whole_number(least: int, most: float = math.inf) -> Parser:
    def parse(flag: str, value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", str(value).strip()) or int(value) < least:
            raise _refuse(flag, f"a whole number of at least {least}", value)
        if int(value) > most:
            raise _refuse(flag, f"at most {most:,}", value)
        return int(value)

    return parse


def positive_number(flag: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < math.inf:
        raise _refuse(flag, "a number above 0", value)
    return int(number) if number.is_integer() else number


def number_range(flag: str, value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, value.split("-") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < low <= high:
        raise _refuse(flag, "a rising range above 0, such as 0.2-0.55", value)
    return low, high


def byte_count(flag: str, value: Any) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _BYTE_UNITS or not float(match[1]):
        raise _refuse(flag, "an amount such as 2GB or 512MB", value)
    return math.ceil(float(match[1]) * _BYTE_UNITS[match[2]])


def switch(flag: str, value: Any) -> bool:
    if value not in (True, False):
        raise _refuse(flag, "true or false", value)
    return bool(value)


def cache(flag: str, value: Any) -> bool | str:
    return value if isinstance(value, bool) else text(flag, value)


def storage_options(flag: str, value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    options: dict[str, Any] = {}
    for item in _listed(value):
        key, equals, typed = str(item).partition("=")
        if not equals or not key:  # The value may be a secret, so the message leaves it out.
            raise PreflightError("--storage-option takes KEY=VALUE.")
        try:
            # Digits stay text, because a key or a password may consist of them.
            structured = typed.startswith(("{", "[")) or typed.lower() in ("true", "false")
            options[key] = (
                json.loads(typed if typed[0] in "{[" else typed.lower()) if structured else typed
            )
        except ValueError:
            options[key] = typed
    return options


def _role(flag: str, name: str) -> str:
    role = name.strip().lower()
    if not _ROLE.fullmatch(role):
        raise _refuse(
            flag, "image, mask or target before '='", name, did_you_mean(role, ROLE_KINDS)
        )
    return role


def _scoped(flag: str, value: Any, default_role: str) -> Iterator[tuple[str, Any]]:
    """Each item with its role. In "mask=L,P" the role holds for the rest of the list."""
    if isinstance(value, Mapping):
        for role, items in value.items():
            yield from _scoped(flag, items, _role(flag, str(role)))
    elif isinstance(value, str):
        role = default_role
        for part in filter(None, map(str.strip, value.split(","))):
            name, equals, item = part.rpartition("=")
            role = _role(flag, name) if equals else role
            yield role, item.strip()
    elif isinstance(value, list | tuple | set | frozenset) and not _is_numbers(value):
        for item in value:
            yield from _scoped(flag, item, default_role)
    else:
        yield default_role, value


def _is_numbers(items: Any) -> bool:
    return bool(items) and all(isinstance(item, numbers.Number) for item in items)


def sizes(flag: str, value: Any) -> dict[str, Size]:
    by_role: dict[str, Size] = {}
    for role, item in _scoped(flag, value, "image"):
        typed = "x".join(map(str, _listed(item)))
        match = re.fullmatch(r"([1-9]\d{0,9}) *[xX\N{MULTIPLICATION SIGN}] *([1-9]\d{0,9})", typed)
        if not match:
            raise _refuse(flag, "a width and a height, such as 640x480", value)
        size = (int(match[1]), int(match[2]))
        if by_role.setdefault(role, size) != size:
            raise PreflightError(f"{flag} gives two sizes for the role {role}. Keep one.")
    return by_role


def modes(flag: str, value: Any) -> dict[str, list[str]]:
    by_role: dict[str, list[str]] = {}
    for role, item in _scoped(flag, value, "image"):
        if (mode := str(item)) not in MODES:
            hint = did_you_mean("L" if mode.lower().startswith(("gray", "grey")) else mode, MODES)
            raise _refuse(flag, f"Pillow's modes ({', '.join(MODES)})", item, hint)
        by_role.setdefault(role, []).append(mode)
    return by_role


def loaders(flag: str, value: Any) -> dict[str, list[Any]]:
    by_role: dict[str, list[Any]] = {}
    for role, item in _scoped(flag, value, "image"):
        if not isinstance(item, str) and not callable(item):
            raise _refuse(flag, "a loader's name or a function", item)
        by_role.setdefault(role, []).append(item)
    return by_role


def value_ranges(flag: str, value: Any) -> tuple[tuple[int, int], ...]:
    if isinstance(value, range) and value and value.step == 1:
        return ((value[0], value[-1]),)
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return tuple(span for item in value for span in value_ranges(flag, item))
    ranges = []
    for part in str(value).split(","):
        match = re.fullmatch(r"(-?\d{1,18})(?: *- *(-?\d{1,18}))?", part.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise _refuse(flag, "values and rising ranges, such as 0-5,255", value)
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return tuple(ranges)


def one_of(*choices: str) -> Parser:
    def parse(flag: str, value: Any) -> str:
        if (choice := str(value).strip().lower()) not in choices:
            raise _refuse(
                flag, f"one of {', '.join(choices)}", value, did_you_mean(choice, choices)
            )
        return choice

    return parse


def column_list(flag: str, value: Any) -> str:
    return ",".join(texts(flag, value))


class ClassFile(tuple[str, ...]):
    """Class names that came from a file, which no output may replace."""

    path = ""


def classes(flag: str, value: Any) -> tuple[str, ...]:
    """A list, a count, or a file with one name a line."""
    if not isinstance(value, str | os.PathLike | numbers.Number) and hasattr(value, "__iter__"):
        names = list(map(str, value))
    elif (typed := text(flag, value)).strip().isdecimal():
        names = list(map(str, range(whole_number(1, 1_000_000)(flag, typed))))
    elif os.path.isfile(typed) or re.fullmatch(r"[^,]*\.(txt|names|csv|labels)", typed):
        from_file = ClassFile(classes(flag, _class_file(flag, typed)))
        from_file.path = os.path.abspath(typed)
        return from_file
    else:
        names = typed.split(",")
    if not (distinct := tuple(dict.fromkeys(filter(None, map(str.strip, names))))):
        raise _refuse(flag, "a list of classes, their count or a file of names", value)
    return distinct


def _class_file(flag: str, path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig") as handle:
            lines = list(filter(None, map(str.strip, handle)))
    except (OSError, ValueError) as error:
        raise PreflightError(
            f"{flag} cannot read {path}. Give a UTF-8 text file with one name a line."
        ) from error
    numbered = all(re.fullmatch(r".+,\d+", line) for line in lines)  # As keras-retinanet has it.
    return [line.rpartition(",")[0] for line in lines] if numbered else lines


def named_rules(flag: str, value: Any) -> list[tuple[str, str]]:
    """The (role, rule) pairs of --error, --warn or --ignore."""
    return [(role, str(rule)) for role, rule in _scoped(flag, value, EVERY_ROLE)]


def several(_: str, value: Any) -> tuple[Any, ...]:
    return tuple(_listed(value))


def as_given(_: str, value: Any) -> Any:
    return value
